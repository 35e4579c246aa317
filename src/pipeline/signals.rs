//! From the journal entry on, a signal asks to stop between writes.

use std::fs;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

pub fn catch() -> Result<Arc<AtomicBool>> {
    let stop = Arc::new(AtomicBool::new(false));
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let ignored =
        status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok()).unwrap_or(0);
    // Under nohup, a hangup stays ignored. SIGXFSZ is a journal over its size limit.
    for signal in [SIGINT, SIGTERM, SIGHUP, SIGXFSZ]
        .into_iter()
        .filter(|signal| *signal != SIGHUP || ignored >> (SIGHUP - 1) & 1 == 0)
    {
        signal_hook::flag::register(signal, Arc::clone(&stop)).context("cannot catch signals")?;
    }
    Ok(stop)
}
