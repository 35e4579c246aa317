//! Turns any input into requests, in order. Tables, dumps and undo are compared with the snapshot here.

pub mod dump;
pub mod lines;
pub mod omitted;
pub mod oversize;
pub mod repeated;
pub mod request;
pub mod roster;
pub mod row_edits;
pub mod scope;
pub mod source;
pub mod stale_rows;
pub mod table;
pub mod tree;
pub mod unreadable;
pub mod user_move;
