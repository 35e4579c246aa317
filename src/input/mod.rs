//! The syntax of words, scripts, tables and dumps. This folder does no I/O, and looks nothing up.

mod action;
mod amount;
pub mod cells;
pub mod command;
mod decode;
pub mod dump;
pub mod dump_syntax;
pub mod export_marks;
mod format;
pub mod keywords;
mod limits;
mod load_args;
pub mod names;
pub mod options;
mod rows;
mod script;
pub mod shell;
mod size;
mod strictness;
pub mod table;
mod table_header;
mod tres_key;
mod value;
pub mod when;
pub mod word;

pub use action::{Action, Assignment, Command, Op, SetEdit, Spellings};
pub use decode::MAX_INPUT_BYTES;
pub use format::{Input, load, recognise};
pub use limits::LimitReader;
pub use load_args::LoadArgs;
pub use script::{Line, Script, after_program, only_reads};
pub use size::{MAX_MODIFIED, Size};
pub use strictness::{Pruning, Strictness};
pub use table_header::Column;
pub use tres_key::KnownTres;
