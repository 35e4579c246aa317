//! A fix as a command to paste.

use crate::finding::Fix;
use crate::model::{Key, Selector, setting_words};
use crate::text::our_command;

pub fn command(fix: &Fix) -> String {
    match fix {
        Fix::Corrected(words) => our_command(words),
        Fix::Set(id, settings) => {
            let selector = Selector::of(id);
            let mut words = vec!["modify".to_owned(), selector.entity.word().to_owned()];
            words.extend(selector.words());
            words.push("set".to_owned());
            words.extend(setting_words(settings, Key::display));
            our_command(words)
        }
    }
}
