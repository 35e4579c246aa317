//! One run as its caller set it up: flags, route, site config and console.

pub mod config;
mod console;
pub mod flags;
pub mod help;
mod invocation;
#[cfg(test)]
mod man_pages;
pub mod pages;
mod routing;
mod watch;

pub use console::Console;
pub use invocation::Invocation;
pub use routing::{CommandLine, Route, needs_dump, usage};
pub use watch::{RunningWork, watched};
