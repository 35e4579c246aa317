//! From the journal entry on, a signal asks to stop between writes.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use anyhow::{Context, Result};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};

use crate::cli::{RunningWork, watched};

/// The handlers stay, so a run of several changes must see a signal between them.
static HAS_COME: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

pub fn was_interrupted() -> bool {
    HAS_COME.load(Ordering::SeqCst)
}

/// A file over its size limit then gives an error, and does not end the program.
pub fn survive_size_limit() {
    drop(signal_hook::flag::register(SIGXFSZ, Arc::default()));
}

pub fn catch() -> Result<()> {
    let mut signals = vec![SIGINT, SIGTERM];
    // Under nohup, a hangup stays ignored.
    if !is_ignored(SIGHUP) {
        signals.push(SIGHUP);
    }
    for signal in signals {
        signal_hook::flag::register(signal, Arc::clone(&HAS_COME))
            .context("cannot catch signals")?;
    }
    Ok(())
}

fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Runs `work`. If a signal comes and the work goes on, calls `tell` once, since a write can hang for a minute.
pub fn watching<T>(tell: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
    let watch = |work: &RunningWork| {
        while work.outlasts(Duration::from_millis(500)) {
            if was_interrupted() {
                return tell();
            }
        }
    };
    watched(work, watch)
}
