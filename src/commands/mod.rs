//! One file for each of our commands, and the way to it from a command line.

mod audit;
mod change;
mod dispatch;
mod export;
mod hand_over;
mod history;
mod limits;

pub use dispatch::run;
