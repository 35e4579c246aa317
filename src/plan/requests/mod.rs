//! Any input as requests, in order. Tables, dumps and undo are compared with the snapshot here.

mod dump;
mod lines;
mod request;
mod scope;
mod source;
mod table;
mod undo;

pub use request::{Manner, Request};
pub use source::Source;
pub use undo::Reversal;
