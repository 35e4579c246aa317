//! Reads that run at once. On old releases each spends most of its time waiting.

use std::thread;

use anyhow::{Context, Result, anyhow};

pub type Read<'a, T> = Box<dyn FnOnce() -> Result<T> + Send + 'a>;

/// Runs both functions at once or, without a thread to spare, one after the other.
pub fn join<A, B: Send>(first: impl FnOnce() -> A, second: impl Fn() -> B + Sync) -> (A, B) {
    thread::scope(|scope| {
        let thread = thread::Builder::new().spawn_scoped(scope, &second);
        let first = first();
        (
            first,
            thread
                .ok()
                .and_then(|thread| thread.join().ok())
                .unwrap_or_else(&second),
        )
    })
}

/// Runs the tasks at once, and returns the results in the order of the tasks.
pub fn join_all<T: Send>(tasks: Vec<Read<T>>) -> Result<Vec<T>> {
    let mut tasks = tasks.into_iter();
    let first = tasks.next();
    thread::scope(|scope| {
        let threads =
            Vec::from_iter(tasks.map(|task| thread::Builder::new().spawn_scoped(scope, task)));
        let mut results = Vec::from_iter(first.map(|task| task()).transpose()?);
        for thread in threads {
            let result = thread.context("cannot start a thread")?.join();
            results.push(result.map_err(|_| anyhow!("a reader failed"))??);
        }
        Ok(results)
    })
}
