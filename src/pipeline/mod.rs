//! The one path to a write.

mod advice;
mod approval;
mod echo;
mod execute;
mod piped;
mod prompt;
mod run;
mod signals;

pub use run::run;
