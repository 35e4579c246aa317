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

mod address_space;
mod cli;
mod commands;
mod complete;
mod finding;
mod history;
mod in_force;
mod input;
mod journal;
mod link;
mod logins;
mod model;
mod outcome;
mod pipeline;
mod plan;
mod process;
mod render;
mod rules;
mod slurm;
mod temporary;
#[cfg(any(test, fuzzing))]
#[cfg_attr(fuzzing, allow(unused))]
mod testing;
mod text;

#[cfg(fuzzing)]
pub use testing::fuzz;

pub fn main() -> std::process::ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    address_space::conserve(&arguments);
    commands::run(&arguments).into()
}
