//! Values to text and JSON. No I/O.

pub mod fix;
pub mod json;
mod text;

pub use text::{Look, audit, diff, entry, findings, history, limits, outcome};
