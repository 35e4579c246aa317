//! One file for each of our commands, and the way to it from a command line.

mod audit;
mod budgets;
mod change;
mod confirm;
mod dispatch;
mod doctor;
mod expire;
mod explain;
mod export;
mod gpus;
mod hand_over;
mod history;
mod job;
mod limits;
mod members;
mod move_user;
mod prompt;
mod stale;
mod submission;
mod subtree;
mod undo;

pub use dispatch::run;
