//! Lets a second thread say something while work takes long.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::thread;
use std::time::Duration;

pub struct RunningWork(Receiver<()>);

impl RunningWork {
    /// Waits that long, or until the work ends.
    pub fn outlasts(&self, time: Duration) -> bool {
        self.0.recv_timeout(time) == Err(RecvTimeoutError::Timeout)
    }
}

/// Runs `watch` beside `work`, if a thread can be had.
pub fn watched<T>(work: impl FnOnce() -> T, watch: impl FnOnce(&RunningWork) + Send) -> T {
    let (working, ended) = mpsc::channel();
    thread::scope(|scope| {
        let _ = thread::Builder::new().spawn_scoped(scope, || watch(&RunningWork(ended)));
        let _working = working;
        work()
    })
}
