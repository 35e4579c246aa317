//! Makes one call of a plan.

use anyhow::Result;

use super::arguments::arguments;
use super::client::Slurm;
use super::process::{Ended, Output, one_line};
use crate::model::{Name, RecordId, Selector};
use crate::outcome::{Answer, Echo};
use crate::plan::{Call, Plan};

/// For a key that we don't check, "it is so already" comes as status 1, with one of these.
const NOTHING_TO_DO: [&str; 4] = [
    "Nothing modified",
    "Nothing new added",
    "didn't affect anything",
    "Nothing deleted",
];

/// With one of these, sacctmgr has sent a request and got no answer. slurmdbd may still carry it out.
const LOST_CONTACT: [&str; 5] = [
    "Getting response to message",
    "Sending message type",
    "Error committing changes",
    "Socket timed out",
    "Zero Bytes were transmitted",
];

/// sacctmgr says this when it cannot open its connection, before it has sent a request.
const NO_CONNECTION: &str = "Sending PersistInit msg";

/// A wrapper script exits so when `timeout` or a signal has ended its sacctmgr.
const STATUSES_OF_A_KILL: [std::ops::RangeInclusive<u32>; 2] = [124..=124, 129..=192];

/// sacctmgr lists the users that go with their last association under this heading.
const BARE_USERS: &str = " Deleting users (No Associations)...";

/// More than the questions that any one command asks.
const QUESTIONS: usize = 8;

/// How sacctmgr is called.
#[derive(Clone, Debug, Default)]
pub struct Style {
    /// The letters of the caller's own options, where the caller gets sacctmgr's text.
    pub options: String,
    /// The caller's answer, `y` or `n`, where that text is to have sacctmgr's question.
    pub answer: Option<char>,
}

/// How a call went, as far as sacctmgr tells. Only reading back shows what was stored.
#[derive(Clone)]
pub struct Sent {
    pub answer: Answer,
    /// `modify qos`.
    pub command: String,
    /// Its complaints, in one line.
    pub said: String,
    /// The text of each run that came to its end.
    pub echoes: Vec<Echo>,
    /// An earlier run of the call did its work, and a later one failed.
    pub is_partial: bool,
}

impl Sent {
    pub fn was_denied(&self) -> bool {
        self.said.contains("denied")
    }

    pub(super) fn without_echo(command: &str, answer: Answer, said: String) -> Self {
        Self {
            answer,
            command: command.to_owned(),
            said,
            echoes: Vec::new(),
            is_partial: false,
        }
    }

    /// What a sacctmgr that was started has made of these words.
    pub(super) fn of(words: &[&str], output: Result<Output>) -> Self {
        let output = match output {
            Ok(output) => output,
            Err(error) => {
                return Self::without_echo(
                    &command_in(words),
                    Answer::CutOff,
                    format!("{error:#}"),
                );
            }
        };
        let says = |text: &str| output.stderr.contains(text);
        let answer = match output.ended {
            Ended::Signal(_) | Ended::TimedOut(_) => Answer::CutOff,
            Ended::Status(status) if STATUSES_OF_A_KILL.iter().any(|it| it.contains(&status)) => {
                Answer::CutOff
            }
            Ended::Status(_) if LOST_CONTACT.into_iter().any(says) => Answer::CutOff,
            Ended::Status(0) => Answer::Success,
            Ended::Status(_) if says(NO_CONNECTION) && output.stdout.is_empty() => Answer::NotSent,
            Ended::Status(_) => Answer::Failure,
        };
        let said = match output.ended {
            Ended::Status(0) => one_line(output.stderr.lines()),
            _ => output.complaint(),
        };
        let mut sent = Self::without_echo(&command_in(words), answer, said);
        if let Ended::Status(status) = output.ended {
            sent.echoes.push(Echo {
                stdout: output.stdout,
                stderr: output.stderr,
                status: status as u8,
            });
        }
        sent
    }
}

fn command_in(words: &[&str]) -> String {
    words[..words.len().min(2)].join(" ")
}

impl Slurm {
    /// A call can take several runs of sacctmgr. The first that fails ends it.
    pub fn send(&self, call: &Call, plan: &Plan, style: &Style) -> Sent {
        let mut whole = Sent::without_echo("", Answer::NothingToDo, String::new());
        for words in arguments(call, plan) {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let mut part = match call.deletes_assocs() {
                Some(selector) if style.answer != Some('n') => {
                    self.delete(&words, selector, plan, style)
                }
                _ => self.write(&words, style),
            };
            let is_so_already = NOTHING_TO_DO.iter().any(|text| part.said.contains(text));
            if part.answer == Answer::Failure
                && call.is_unverifiable
                && is_so_already
                && !part.was_denied()
            {
                part.answer = Answer::NothingToDo;
            }
            whole.echoes.append(&mut part.echoes);
            if !part.answer.is_done() {
                return Sent {
                    echoes: whole.echoes,
                    is_partial: whole.answer == Answer::Success,
                    ..part
                };
            }
            if part.answer == Answer::Success {
                whole.answer = Answer::Success;
            }
            if whole.said.is_empty() {
                (whole.command, whole.said) = (part.command, part.said);
            }
        }
        whole
    }

    fn write(&self, words: &[&str], style: &Style) -> Sent {
        let options = format!("-{}", style.options);
        let mut start = Vec::from_iter(style.answer.is_none().then_some("-i"));
        start.extend((!style.options.is_empty()).then_some(options.as_str()));
        // Without line ends, which would be a "no" to the next question.
        let answers = String::from_iter(style.answer).repeat(QUESTIONS);
        match self.start(&[&start[..], &["--"], words].concat()) {
            Ok(child) => Sent::of(words, child.finish(&answers, self.timeout)),
            Err(error) => {
                Sent::without_echo(&command_in(words), Answer::NotSent, format!("{error:#}"))
            }
        }
    }

    /// Commits a delete only if it takes nothing that the plan does not know.
    fn delete(&self, words: &[&str], selector: &Selector, plan: &Plan, style: &Style) -> Sent {
        let options = format!("-{}", style.options);
        let start = Vec::from_iter((!style.options.is_empty()).then_some(options.as_str()));
        let child = match self.start_held(&[&start[..], &["--"], words].concat()) {
            Ok(child) => child,
            Err(error) => {
                return Sent::without_echo(
                    &command_in(words),
                    Answer::NotSent,
                    format!("{error:#}"),
                );
            }
        };
        let object =
            |printed: &str| other_user(printed, plan).or_else(|| self.latecomer(selector, plan));
        match self.commit_unless(child, object) {
            Ok(held) if held.missed_the_answer() => self.write(words, style),
            Ok(held) => match (&held.objection, style.answer) {
                (Some(why), _) => Sent::without_echo(
                    &command_in(words),
                    Answer::Failure,
                    format!("not committed, since {why}"),
                ),
                (None, Some(_)) => Sent::of(words, Ok(held.output)),
                (None, None) => Sent::of(words, Ok(held.without_question())),
            },
            Err(error) => Sent::of(words, Err(error)),
        }
    }

    fn latecomer(&self, selector: &Selector, plan: &Plan) -> Option<String> {
        let reader = self.outside_session().in_session();
        let now = (reader.with_lookalikes(&plan.delete_scope(selector)))
            .and_then(|scope| reader.read_back(&scope, &plan.before));
        match now {
            Ok(now) => plan.latecomer(selector, &now).map(|id| {
                format!("it would also delete {id}, which was added a moment ago; run the command again to see the new diff")
            }),
            Err(error) => Some(format!("what it would take could not be checked: {error:#}")),
        }
    }
}

/// sacctmgr may take one user's name for that of another, who has no association.
fn other_user(printed: &str, plan: &Plan) -> Option<String> {
    let listed = printed
        .lines()
        .skip_while(|line| *line != BARE_USERS)
        .skip(1);
    let mut users = listed
        .map_while(|line| line.strip_prefix("  "))
        .map(Name::new);
    let is_cut_from_another = |user: &Name| {
        let mut names = plan.targets.keys().map(RecordId::name);
        !plan.targets.contains_key(&RecordId::User(user.clone()))
            && names.any(|name| {
                name.is_cut_after_delete()
                    && name.len() > user.len()
                    && name.to_ascii_lowercase().starts_with(user.as_str())
            })
    };
    let user = users.find(is_cut_from_another)?;
    Some(format!(
        "sacctmgr would also delete the user {user}, who has no association; give that user one first"
    ))
}
