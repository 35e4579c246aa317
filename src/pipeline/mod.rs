//! The one path to a write.

mod advice;
mod approval;
mod digest;
mod enforce;
mod execute;
mod impact;
mod question;
mod repair;
mod run;
mod sender;
mod signals;
mod stopped;
mod temporary;
mod usage;
mod voice;

pub use advice::unknown_users;
pub use question::{ask, is_possible as can_ask};
pub use run::run;
pub use signals::{survive_size_limit, was_interrupted};
pub use stopped::finish_all as finish_stopped_repairs;
pub use voice::{OwnVoice, Voice, nobody_to_ask};
