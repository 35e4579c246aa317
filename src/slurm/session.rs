//! Several small reads from one sacctmgr or scontrol, fed on its stdin. Where slurmdbd answers at once, starting a
//! process is most of what a read costs.
//!
//! That mode has no status for each command, and passes its input through readline. So it takes only
//! plain words, and if anything is amiss each read is made again on its own.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::client::{Mode, Slurm, answer_of};
use super::dialogue::{Dialogue, Kept, Waiting};
use super::join::Task;
use super::process::Output;
use crate::model::{Quirk, Release};

const HINT: &str = "is-quick";
const OPTIONS: [&str; 2] = ["--readonly", "-nP"];
/// Without readline, sacctmgr takes lines of up to 4,096 bytes.
const MAX_BYTES: usize = 4000;
/// No key bindings, no escapes, and no scrolling of a long line.
const READLINE: [(&str, &str); 3] = [
    ("INPUTRC", "/dev/null"),
    ("TERM", "dumb"),
    ("COLUMNS", "10000"),
];

impl Slurm {
    pub fn caching_in(mut self, folder: Option<PathBuf>) -> Self {
        self.cache_folder = folder;
        self.is_quick = self.recall(HINT).is_some_and(|(text, _)| text == "true");
        self
    }

    /// One whose sacctmgr and scontrol stay after a read, for the next.
    pub fn keeping_processes(&self) -> Self {
        self.in_mode(Mode::Keeping(Arc::default()))
    }

    /// Before a write. One that `may_alter_tables` would wait for an idle sacctmgr's open transaction.
    pub fn release_processes(&self, may_alter_tables: bool) {
        if let Mode::Keeping(kept) = &self.mode {
            kept.scontrol.dismiss();
            if may_alter_tables {
                kept.sacctmgr.end();
            }
        }
    }

    pub fn has_scontrol_waiting(&self) -> bool {
        self.kept().is_some_and(|kept| kept.scontrol.is_there())
    }

    pub fn afresh(&self) -> Self {
        self.in_mode(Mode::Direct)
    }

    /// One whose first reads come from the sacctmgr that was kept, or from one that starts now.
    pub fn with_standby(&self) -> Option<Self> {
        let standby = Waiting::default();
        standby.put(
            self.is_quick
                .then(|| self.waiting().or_else(|| self.start_dialogue()))??,
        );
        Some(self.in_mode(Mode::Standby(Arc::new(standby))))
    }

    fn waiting(&self) -> Option<Dialogue> {
        match &self.mode {
            Mode::Keeping(kept) => kept.sacctmgr.take(),
            Mode::Standby(standby) => standby.take(),
            _ => None,
        }
    }

    fn kept(&self) -> Option<&Kept> {
        match &self.mode {
            Mode::Keeping(kept) => Some(kept),
            _ => None,
        }
    }

    fn start_dialogue(&self) -> Option<Dialogue> {
        let child = self.start(&OPTIONS, &READLINE).ok()?;
        Some(Dialogue::new(child, "sacctmgr: "))
    }

    /// As `scontrol -a -o` gives them. `None` if each is to be asked on its own.
    pub(super) fn ask_scontrol(&self, lines: &[String]) -> Option<Result<Vec<String>>> {
        if !self.is_quick || !lines.iter().all(|it| it.len() < MAX_BYTES) {
            return None;
        }
        let waiting = self.kept().map(|kept| &kept.scontrol);
        let start = || {
            let child = (lines.len() > 1)
                .then(|| self.start_companion("scontrol", &["-a", "-o"], &READLINE));
            Some(Dialogue::new(child?.ok()?, "scontrol: "))
        };
        let dialogue = waiting.and_then(Waiting::take).or_else(start)?;
        let outputs = dialogue.ask(lines, self.controller_timeout, waiting)?;
        Some(
            outputs
                .into_iter()
                .map(|it| answer_of("scontrol", it))
                .collect(),
        )
    }

    /// A `show` that `-a` does not change.
    pub(super) fn scontrol_question<'a>(&'a self, words: Vec<&'a str>) -> Task<'a, String> {
        Box::new(move || {
            let is_plain = words.iter().all(|word| is_plain(word));
            match is_plain
                .then(|| self.ask_scontrol(&[words.join(" ")]))
                .flatten()
            {
                Some(answers) => Ok(answers?.concat()),
                None => self.ask_controller("scontrol", &[&["-o"], &words[..]].concat()),
            }
        })
    }

    /// One that has the answers to the first call of each task, if it pays to ask for them together.
    pub(super) fn prefetching<T>(
        &self,
        tasks: impl for<'a> FnOnce(&'a Slurm) -> Vec<Task<'a, T>>,
    ) -> Slurm {
        if !self.is_quick {
            return self.clone();
        }
        let asked = Arc::new(Mutex::default());
        let listing = self.in_mode(Mode::Listing(Arc::clone(&asked)));
        tasks(&listing).into_iter().for_each(|task| drop(task()));
        let asked = asked.lock().map(|it| it.clone()).unwrap_or_default();
        self.in_mode(Mode::Answered(
            self.answers(asked).unwrap_or_default().into(),
        ))
    }

    /// The release is known only after a read, so it is kept for the next run.
    pub(super) fn note_release(&self, client: Option<Release>, server: Option<Release>) {
        // Delayed requests overlap only in separate processes.
        let is_quick = server.is_some() && !Quirk::DelaysRequests.is_in(client);
        if is_quick != self.is_quick {
            self.keep(HINT, &is_quick.to_string());
        }
    }

    fn answers(&self, mut asked: Vec<Vec<String>>) -> Option<HashMap<Vec<String>, Output>> {
        asked.retain(|words| line(words).is_some());
        let lines = Vec::from_iter(asked.iter().filter_map(|words| line(words)));
        if lines.is_empty() || lines.iter().map(|line| line.len() + 1).sum::<usize>() > MAX_BYTES {
            return None;
        }
        let start = || (lines.len() > 1).then(|| self.start_dialogue())?;
        let waiting = self.kept().map(|kept| &kept.sacctmgr);
        let outputs = self
            .waiting()
            .or_else(start)?
            .ask(&lines, self.timeout, waiting)?;
        Some(asked.into_iter().zip(outputs).collect())
    }
}

/// `None` for anything but a `show` in plain words.
fn line(words: &[String]) -> Option<String> {
    let words = match words {
        [options, words @ ..] if options == "-nP" => words,
        [_, entity] if entity == "config" => words,
        _ => return None,
    };
    (words.first()? == "show" && words.iter().all(|word| is_plain(word))).then(|| words.join(" "))
}

fn is_plain(word: &str) -> bool {
    !word.is_empty()
        && word
            .bytes()
            .all(|it| it.is_ascii_alphanumeric() || b"=,%._-@".contains(&it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_show_in_plain_words_goes_in() {
        let line = |text: &str| line(&Vec::from_iter(text.split(';').map(String::from)));
        assert_eq!(
            line("-nP;show;assoc;user=a,b").unwrap(),
            "show assoc user=a,b"
        );
        for text in [
            "-nP;show;assoc;user=a b",
            "-nP;show;assoc;user=a\ndelete",
            "-nP;show;assoc;user=a\t",
            "-nP;dump;a",
            "--json;show;qos",
        ] {
            assert_eq!(line(text), None, "{text}");
        }
    }
}
