//! The answers of `limits`, `gpus` and `budgets`, which ask the simulator.

pub mod attempt;
pub mod budgets;
pub mod caveats;
pub mod gpus;
pub mod question;
pub mod reason;
pub mod remedy;
pub mod submission;
pub mod waiting;
