//! Values to text and JSON. No I/O.

mod export;
pub mod fix;
pub mod json;
mod text;

pub use export::export;
pub use text::{Look, audit, diff, entry, findings, gpus, history, job, limits, outcome};
