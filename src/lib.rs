//! A guarded front end for Slurm's `sacctmgr`. The command line is the interface; this library
//! only holds its entry point. `docs/architecture.md` maps the modules.

#![cfg_attr(
    not(test),
    deny(
        clippy::unwrap_used,
        clippy::expect_used,
        clippy::panic,
        clippy::print_stdout,
        clippy::print_stderr
    )
)]

mod batch;
mod binding;
mod cli;
mod commands;
mod complete;
mod config;
mod console;
mod finding;
#[cfg(test)]
mod fuzz;
mod input;
mod invocation;
mod journal;
mod model;
mod outcome;
mod pipeline;
mod plan;
mod render;
mod request;
mod rules;
mod slurm;
mod text;

/// Runs the program on the arguments of this process.
pub fn main() -> std::process::ExitCode {
    commands::run(std::env::args_os().collect()).into()
}
