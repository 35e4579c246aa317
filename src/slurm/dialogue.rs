//! A sacctmgr or scontrol that stays at its own prompt, and answers one line after another.
//!
//! There it gives no status for each command, and its input passes through readline. So it gets only
//! plain words, and an answer counts only if nothing is amiss with it.

use std::process::Command;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::process::{Child, Ended, Output};

/// These variables turn off readline's key bindings and escapes, and its scrolling of a long line.
const READLINE: [(&str, &str); 3] = [
    ("INPUTRC", "/dev/null"),
    ("TERM", "dumb"),
    ("COLUMNS", "10000"),
];
/// A longer line would not fit into the buffer of a program that was built without readline.
const MAX_LINE_BYTES: usize = 4000;
/// The program gets this long to close its connection before it is killed.
const TIME_TO_END: Duration = Duration::from_millis(250);

/// The programs that stay for later reads. Each is started when it is first needed.
#[derive(Default)]
pub struct Session {
    pub sacctmgr: Mutex<Option<Dialogue>>,
    pub scontrol: Mutex<Option<Dialogue>>,
}

impl Drop for Session {
    /// Both programs are told to end before we wait for either.
    fn drop(&mut self) {
        for program in [&mut self.sacctmgr, &mut self.scontrol] {
            if let Ok(Some(dialogue)) = program.get_mut() {
                dialogue.child.close_stdin();
            }
        }
    }
}

pub struct Dialogue {
    child: Child,
    prompt: String,
    state: State,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Starting,
    AtPrompt,
    /// Something was amiss with an answer, so the program is asked nothing more.
    Spent,
}

impl Dialogue {
    /// The answer to `first_line` shows how quick the program is, and that no wrapper script holds lines back.
    pub fn start(program: &str, mut command: Command, first_line: &str) -> Option<Self> {
        command.envs(READLINE);
        let mut child = Child::start(program, command).ok()?;
        child.tell(&format!("{first_line}\n"));
        Some(Self {
            child,
            prompt: format!("{program}: "),
            state: State::Starting,
        })
    }

    /// Whether the program has answered its first line within that time. Without readline, it never does.
    pub fn is_ready_within(&mut self, time: Duration) -> bool {
        let deadline = Instant::now() + time;
        while self.state == State::Starting && self.child.await_prompt(&self.prompt, deadline) {
            if self.child.printed().matches(&self.prompt).count() > 1 {
                let greeting = self.child.take_output();
                let is_clean =
                    greeting.stdout.starts_with(&self.prompt) && greeting.stderr.is_empty();
                self.state = if is_clean {
                    State::AtPrompt
                } else {
                    State::Spent
                };
            }
        }
        self.state == State::AtPrompt
    }

    /// Waits for a program that is late, unless it has read its line without showing a prompt. Such a program has no
    /// readline, or a wrapper script holds its output back.
    pub fn is_ready_late(&mut self, time: Duration) -> bool {
        let has_read_line = !self.child.has_unread_input();
        self.is_ready_within(Duration::ZERO)
            || (!has_read_line || !self.child.printed().is_empty()) && self.is_ready_within(time)
    }

    /// Gives what these words would print on their own, or `None` if they have to be run on their own.
    pub fn ask(&mut self, words: &[&str], timeout: Duration) -> Option<Output> {
        let line = line_of(words)?;
        if self.state != State::AtPrompt {
            return None;
        }
        self.state = State::Spent;
        let deadline = Instant::now() + timeout;
        self.child.tell(&line);
        if !self.child.await_prompt(&self.prompt, deadline) {
            self.child.kill();
            // Asking again after a timeout would double the wait.
            return (Instant::now() >= deadline)
                .then(|| Output::new(Ended::TimedOut(timeout), &[], &[]));
        }
        let mut output = self.child.take_output();
        output.stdout = answer_in(&output.stdout, &line, &self.prompt)?.to_owned();
        // After one complaint, the program's connection may be gone.
        output.stderr.is_empty().then(|| {
            self.state = State::AtPrompt;
            output
        })
    }
}

impl Drop for Dialogue {
    fn drop(&mut self) {
        self.child.close_stdin();
        // No prompt holds this byte, so the wait lasts until the program ends.
        self.child.await_prompt("\0", Instant::now() + TIME_TO_END);
    }
}

fn line_of(words: &[&str]) -> Option<String> {
    let is_plain = |word: &&str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || b"=,%._-@".contains(&it))
    };
    let line = words.join(" ") + "\n";
    (words.iter().all(is_plain) && line.len() < MAX_LINE_BYTES).then_some(line)
}

/// Takes the echo of the line and the next prompt off. Gives `None` if a name or a text holds a prompt too.
fn answer_in<'a>(printed: &'a str, line: &str, prompt: &str) -> Option<&'a str> {
    let answer = printed
        .strip_prefix(line)
        .unwrap_or(printed)
        .strip_suffix(prompt)?;
    let is_whole = answer.is_empty() || answer.ends_with('\n');
    (is_whole && !answer.contains(prompt) && !answer.contains(line)).then_some(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(script: &str) -> Dialogue {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        Dialogue::start("sh", command, "ok").unwrap()
    }

    #[test]
    fn an_answer_is_taken_with_or_without_an_echo_and_never_by_guess() {
        for (printed, wanted) in [
            ("show qos\na|b\nsacctmgr: ", Some("a|b\n")),
            ("show qos\nsacctmgr: ", Some("")),
            ("a|b\nsacctmgr: ", Some("a|b\n")),
            ("show qos\na|sacctmgr: b\nsacctmgr: ", None),
            ("show qos\na|sacctmgr: ", None),
            ("\x1b[Hshow qos\nsacctmgr: ", None),
            ("show qos\na|b\n1|cp", None),
            ("", None),
        ] {
            assert_eq!(
                answer_in(printed, "show qos\n", "sacctmgr: "),
                wanted,
                "{printed}"
            );
        }
    }

    #[test]
    fn only_plain_words_go_in() {
        assert_eq!(
            line_of(&["show", "assoc", "user=a,b"]).unwrap(),
            "show assoc user=a,b\n"
        );
        for word in [
            "user=a b",
            "user=a\ndelete",
            "user=a\t",
            "",
            &"a".repeat(MAX_LINE_BYTES),
        ] {
            assert_eq!(line_of(&["show", "assoc", word]), None, "{word}");
        }
    }

    #[test]
    fn a_late_program_is_waited_for_unless_it_has_read_its_line_without_a_prompt() {
        let long = Duration::from_secs(60);
        for script in [
            "sleep 0.2; while printf 'sh: '; read -r line; do :; done",
            "while printf 'sh: '; read -r line; do sleep 0.2; done",
        ] {
            assert!(start(script).is_ready_late(long), "{script}");
        }
        let mut held_back = start("read -r line; sleep 20; printf 'sh: sh: '; cat >/dev/null");
        while held_back.child.has_unread_input() {
            std::thread::sleep(Duration::from_millis(5));
        }
        assert!(!held_back.is_ready_late(long));
    }

    #[test]
    fn a_program_that_has_complained_or_shows_no_prompt_is_asked_nothing() {
        let long = Duration::from_secs(60);
        let mut dialogue = start(
            "while printf 'sh: '; read -r verb word; do [ $verb != bad ] || echo no >&2; echo $word; done",
        );
        assert!(dialogue.is_ready_within(long));
        let answers = [["ok", "a"], ["bad", "b"], ["ok", "c"]]
            .map(|it| Some(dialogue.ask(&it, long)?.stdout));
        assert_eq!(answers, [Some("a\n".into()), None, None]);
        assert!(!start("echo no >&2; printf 'sh: sh: '; cat >/dev/null").is_ready_within(long));

        let mut silent = start("printf 'sh: '; cat >/dev/null");
        assert!(
            !silent.is_ready_within(Duration::from_millis(20))
                && silent.ask(&["ok"], long).is_none()
        );

        let mut stuck = start("printf 'sh: sh: '; cat >/dev/null");
        let short = Duration::from_millis(20);
        assert!(stuck.is_ready_within(long));
        assert_eq!(
            stuck.ask(&["ok"], short).unwrap().ended,
            Ended::TimedOut(short)
        );
    }
}
