//! The words of one command, read as sacctmgr reads them.

mod conditions;
mod kind;
pub mod other_writes;
mod parse;
mod reader;
mod repair;
mod settings;
mod unknown_key;

pub use kind::{CommandKind, clause_word, is_guarded, kind, object, verb};
pub use parse::{Parsed, parse, parse_conditions, rejoin};
pub use repair::{Repaired, repaired};
pub use unknown_key::{needs_each_user, unknown_key};
