//! The engine behind the three completion scripts. It is given the line up to the cursor.

mod answer;
mod cache;
mod offer;
mod offers;
mod reply;

pub use answer::{VERB, answer};
pub use offer::SCRIPTS;
