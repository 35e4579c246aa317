//! A sacctmgr or scontrol that answers lines on its stdin, and may stay for more.

use std::sync::Mutex;
use std::time::Duration;

use super::process::{Child, Ended, Output};

/// Where answers take longer, one more start does not matter. And without readline, they come only at its end.
const PATIENCE: Duration = Duration::from_millis(100);

pub struct Dialogue {
    child: Child,
    prompt: &'static str,
    /// All that it was asked.
    lines: Vec<String>,
}

/// Where one waits for its next use.
#[derive(Default)]
pub struct Waiting(Mutex<Option<Dialogue>>);

#[derive(Default)]
pub struct Kept {
    pub sacctmgr: Waiting,
    pub scontrol: Waiting,
}

impl Dialogue {
    pub fn new(child: Child, prompt: &'static str) -> Self {
        Self {
            child,
            prompt,
            lines: Vec::new(),
        }
    }

    /// `None` if anything is amiss. After quick and clean answers, it stays in `waiting`.
    pub fn ask(
        mut self,
        lines: &[String],
        timeout: Duration,
        waiting: Option<&Waiting>,
    ) -> Option<Vec<Output>> {
        let (earlier, prompt) = (self.lines.len(), self.prompt);
        self.lines.extend_from_slice(lines);
        self.child.tell(&(lines.join("\n") + "\n"));
        let last = format!("{prompt}{}\n", lines.last()?);
        let is_whole = |heard: &[u8]| {
            heard.ends_with(prompt.as_bytes()) && {
                let text = String::from_utf8_lossy(heard);
                text.contains(&last) && split(&text, prompt, &self.lines).is_some()
            }
        };
        let heard = waiting.and_then(|_| self.child.listen(PATIENCE.min(timeout), is_whole));
        let mut outputs = match waiting.zip(heard) {
            Some((waiting, output)) => {
                let outputs = outputs_in(&output, prompt, &self.lines);
                waiting.put(self);
                outputs
            }
            None => outputs_in(&self.child.finish("", timeout).ok()?, prompt, &self.lines),
        }?;
        Some(outputs.split_off(earlier))
    }
}

impl Waiting {
    pub fn put(&self, dialogue: Dialogue) {
        drop(self.0.lock().map(|mut it| it.replace(dialogue)));
    }

    pub fn take(&self) -> Option<Dialogue> {
        self.0.lock().ok()?.take()
    }

    pub fn is_there(&self) -> bool {
        self.0.lock().is_ok_and(|it| it.is_some())
    }

    /// It then ends by itself, while other work goes on.
    pub fn dismiss(&self) {
        drop((self.0.lock()).map(|mut it| it.as_mut().map(|it| it.child.close_stdin())));
    }

    /// Lets it close its connection, before it is killed.
    pub fn end(&self) {
        drop(self.take().map(|it| it.child.finish("", PATIENCE)));
    }
}

impl Drop for Waiting {
    fn drop(&mut self) {
        self.end();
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
}
