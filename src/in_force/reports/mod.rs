//! The answers of `limits`, `limits job=N` and `gpus`, which ask the simulator.

pub mod caveats;
pub mod gpus;
pub mod question;
pub mod reason;
pub mod remedy;
pub mod waiting;
