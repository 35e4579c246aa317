//! From the journal entry on, a signal asks to stop between writes.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

pub fn catch() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok())
        .unwrap_or(0);
    // Under nohup, a hangup stays ignored. SIGXFSZ is a journal over its size limit.
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGXFSZ]
        .into_iter()
        .filter(|signal| *signal != SIGHUP || ignored >> (SIGHUP - 1) & 1 == 0)
    {
        signal_hook::flag::register(signal, Arc::clone(&stop)).context("cannot catch signals")?;
    }
    Ok(stop)
}

/// Runs `work`. If a signal comes and the work goes on, calls `tell` once: a write can hang for a minute.
pub fn watching<T>(stop: &AtomicBool, tell: impl Fn() + Sync, work: impl FnOnce() -> T) -> T {
    let (working, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        let tell = &tell;
        let _ = thread::Builder::new().spawn_scoped(scope, move || {
            while ended.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout) {
                if stop.load(Ordering::SeqCst) {
                    return tell();
                }
            }
        });
        let _working = working;
        work()
    })
}
