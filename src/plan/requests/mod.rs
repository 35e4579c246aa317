//! Any input as requests, in order. Tables, dumps and undo are compared with the snapshot here.

mod dump;
mod lines;
mod omitted;
mod request;
mod scope;
mod source;
mod table;
mod undo;

pub use request::Request;
pub use source::Source;
pub use undo::Reversal;
