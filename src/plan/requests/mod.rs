//! Any input as requests, in order. Tables, dumps and undo are compared with the snapshot here.

mod dump;
mod lines;
mod omitted;
mod pruning;
mod repeated;
mod request;
mod reversal;
mod row_edits;
mod scope;
mod source;
mod stale_rows;
mod table;
mod tree;
mod undo;
mod unreadable;

pub use request::Request;
pub use reversal::{Reversal, Role, is_same_site};
pub use source::Source;
