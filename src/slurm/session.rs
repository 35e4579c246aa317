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
use super::join::Task;
use super::process::{Ended, Output};
use crate::model::Release;

/// Older ones take 180 ms for each read, and those overlap only in separate processes.
pub(super) const FIRST_QUICK: Release = Release(24, 11);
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

    /// One whose first reads come from a sacctmgr that starts now, while something else is done.
    pub fn with_standby(&self) -> Option<Self> {
        let child = self
            .is_quick
            .then(|| self.start(&OPTIONS, &READLINE))?
            .ok()?;
        Some(self.in_mode(Mode::Standby(Arc::new(Mutex::new(Some(child))))))
    }

    /// `None` if each is to be asked on its own.
    pub(super) fn ask_scontrol(
        &self,
        options: &[&str],
        lines: &[String],
    ) -> Option<Result<Vec<String>>> {
        let input = self.is_quick.then(|| lines.join("\n") + "\n")?;
        let output = self
            .run_companion("scontrol", options, &input, &READLINE)
            .ok()?;
        let outputs = outputs_in(&output, "scontrol: ", lines)?.into_iter();
        Some(outputs.map(|it| answer_of("scontrol", it)).collect())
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
        let is_quick = client.min(server) >= Some(FIRST_QUICK);
        if is_quick != self.is_quick {
            self.keep(HINT, &is_quick.to_string());
        }
    }

    fn answers(&self, mut asked: Vec<Vec<String>>) -> Option<HashMap<Vec<String>, Output>> {
        asked.retain(|words| line(words).is_some());
        let lines = Vec::from_iter(asked.iter().filter_map(|words| line(words)));
        let input = lines.join("\n") + "\n";
        let standby = match &self.mode {
            Mode::Standby(child) => child.lock().ok()?.take(),
            _ => None,
        };
        if lines.len() + usize::from(standby.is_some()) < 2 || input.len() > MAX_BYTES {
            return None;
        }
        let child = standby.or_else(|| self.start(&OPTIONS, &READLINE).ok())?;
        let output = child.finish(&input, self.timeout).ok()?;
        Some(
            asked
                .into_iter()
                .zip(outputs_in(&output, "sacctmgr: ", &lines)?)
                .collect(),
        )
    }
}

/// What each line would have given on its own.
fn outputs_in(output: &Output, prompt: &str, lines: &[String]) -> Option<Vec<Output>> {
    let texts = match output.ended {
        Ended::Status(0) if output.stderr.is_empty() => split(&output.stdout, prompt, lines)?,
        // Asking again would double the wait.
        Ended::TimedOut(_) => vec![""; lines.len()],
        _ => return None,
    };
    let outputs = texts.into_iter().map(|text| Output {
        ended: output.ended,
        stdout: text.to_owned(),
        stderr: String::new(),
    });
    Some(outputs.collect())
}

/// `None` for anything but a `show` in plain words.
fn line(words: &[String]) -> Option<String> {
    let words = match words {
        [options, words @ ..] if options == "-nP" => words,
        [_, entity] if entity == "config" => words,
        _ => return None,
    };
    let is_plain = |word: &String| {
        !word.is_empty()
            && word
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"=,%._-@".contains(&it))
    };
    (words.first()? == "show" && words.iter().all(is_plain)).then(|| words.join(" "))
}

/// A prompt stands before each answer and after the last. `None` if a name or a text has one too.
fn split<'a>(output: &'a str, prompt: &str, lines: &[String]) -> Option<Vec<&'a str>> {
    let parts = Vec::from_iter(output.split(prompt));
    let ["", answers @ .., last] = &parts[..] else {
        return None;
    };
    let without_echo = |(answer, line): (&&'a str, &String)| {
        let echo = format!("{line}\n");
        answer
            .strip_prefix(&echo)
            .or((!answer.contains(line.as_str())).then_some(answer))
    };
    (answers.len() == lines.len() && last.trim().is_empty())
        .then(|| answers.iter().zip(lines).map(without_echo).collect())?
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn answers_are_split_with_or_without_an_echo_and_never_by_guess() {
        let lines = ["show qos", "show tres"].map(String::from);
        for (output, wanted) in [
            (
                "sacctmgr: show qos\na|b\nsacctmgr: show tres\nsacctmgr: \n",
                Some(["a|b\n", ""]),
            ),
            ("sacctmgr: a|b\nsacctmgr: sacctmgr: \n", Some(["a|b\n", ""])),
            (
                "sacctmgr: show qos\na|sacctmgr: b\nsacctmgr: show tres\nsacctmgr: \n",
                None,
            ),
            (
                "sacctmgr: \x1b[Hshow qos\nsacctmgr: show tres\nsacctmgr: \n",
                None,
            ),
            ("sacctmgr: show qos\na|b\nsacctmgr: show tres\n1|cp", None),
            ("", None),
        ] {
            assert_eq!(
                split(output, "sacctmgr: ", &lines),
                wanted.map(Vec::from),
                "{output}"
            );
        }
    }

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
