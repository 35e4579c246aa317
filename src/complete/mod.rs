//! The engine behind the three completion scripts, and behind Tab at our own prompt. It is given the line up to the cursor.

mod answer;
mod cache;
mod columns;
mod offer;
mod offers;
mod prompt;
mod reply;
mod sacctmgr_words;

pub use answer::{VERB, answer};
pub use offer::SCRIPTS;
pub use prompt::PromptHelper;
