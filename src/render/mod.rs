//! Turns values into text and JSON. This folder does no I/O.

mod check;
mod export;
pub mod fix;
pub mod json;
mod text;

pub use check::Check;
pub use export::export;
#[cfg(any(test, fuzzing))]
pub use text::diff;
pub use text::{
    Appearance, MAX_ENTRIES, audit, budgets, codes, doctor, entry, events, explained, findings,
    gpus, history, job, limits, outcome, pointer, proposal, submission,
};
