//! The one path to a write.

mod advice;
mod approval;
mod execute;
mod prompt;
mod run;
mod signals;

pub use run::run;
