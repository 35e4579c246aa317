//! The one path to a write.

mod advice;
mod approval;
mod echo;
mod execute;
mod its_question;
mod prompt;
mod run;
mod sender;
mod signals;
mod term;
mod usage;

pub use prompt::{ask, is_possible as can_ask};
pub use run::run;
pub use signals::{survive_size_limit, was_interrupted};
