use anyhow::Result;

use super::arguments::arguments;
use super::client::{Slurm, is_denial};
use super::question::CallStyle;
use crate::model::{Name, RecordId, Selector};
use crate::outcome::{Answer, Printed};
use crate::plan::{Call, Plan};
use crate::process::{Ended, Output, one_line};

/// For a key that we do not check, "it is so already" comes as status 1, with one of these texts.
const NOTHING_TO_DO: [&str; 4] = [
    "Nothing modified",
    "Nothing new added",
    "didn't affect anything",
    "Nothing deleted",
];

/// With one of these texts, sacctmgr has sent a request and got no answer. slurmdbd may still carry it out.
const LOST_CONTACT: [&str; 5] = [
    "Getting response to message",
    "Sending message type",
    "Error committing changes",
    "Socket timed out",
    "Zero Bytes were transmitted",
];

/// sacctmgr says this when it cannot open its connection, before it has sent a request.
const NO_CONNECTION: &str = "Sending PersistInit msg";

/// A wrapper script exits with these statuses when `timeout` or a signal has ended its sacctmgr.
const STATUSES_OF_A_KILL: [std::ops::RangeInclusive<u32>; 2] = [124..=124, 129..=192];

/// sacctmgr lists the users that go with their last association under this heading.
const BARE_USERS: &str = " Deleting users (No Associations)...";

/// This starts the three lines of a question that comes before any change is made. `-i` skips it.
const NO_UID: &str = "There is no uid for user";
/// No command asks as many questions as this.
const QUESTIONS: usize = 8;

/// How a call went, as far as sacctmgr tells. Only reading back shows what was stored.
#[derive(Clone)]
pub struct Sent {
    pub answer: Answer,
    /// The first two words of the call, such as `modify qos`.
    pub command: String,
    /// sacctmgr's complaints, in one line.
    pub said: String,
    pub printed: Vec<Printed>,
    /// Whether an earlier run of the call did its work, and a later run failed.
    pub is_partial: bool,
}

impl Sent {
    pub fn was_denied(&self) -> bool {
        self.said.contains("denied")
    }

    pub(super) fn without_text(command: &str, answer: Answer, said: String) -> Self {
        Self {
            answer,
            command: command.to_owned(),
            said,
            printed: Vec::new(),
            is_partial: false,
        }
    }

    pub(super) fn has_done_nothing(&self) -> bool {
        let says = |text: &str| NOTHING_TO_DO.iter().any(|it| text.contains(it));
        self.printed
            .iter()
            .any(|it| says(&it.stdout) || says(&it.stderr))
    }

    pub(super) fn not_started(words: &[&str], error: &anyhow::Error) -> Self {
        Self::without_text(&command_in(words), Answer::NotSent, format!("{error:#}"))
    }

    pub(super) fn of(words: &[&str], output: Result<Output>) -> Self {
        let output = match output {
            Ok(output) => output,
            Err(error) => {
                return Self::without_text(
                    &command_in(words),
                    Answer::CutOff,
                    format!("{error:#}"),
                );
            }
        };
        let says = |text: &str| output.stderr.contains(text);
        // After a denial slurmdbd hangs up, which rolls the call back. sacctmgr's goodbye may then get no answer.
        let is_goodbye = |line: &str| is_denial(&output.stderr) && line.contains("DBD_FINI");
        let has_lost_contact = (output.stderr.lines())
            .any(|line| LOST_CONTACT.iter().any(|it| line.contains(it)) && !is_goodbye(line));
        let answer = match output.ended {
            Ended::Signal(_) | Ended::TimedOut(_) => Answer::CutOff,
            Ended::Status(status) if STATUSES_OF_A_KILL.iter().any(|it| it.contains(&status)) => {
                Answer::CutOff
            }
            Ended::Status(_) if has_lost_contact => Answer::CutOff,
            Ended::Status(0) => Answer::Success,
            Ended::Status(_) if says(NO_CONNECTION) && output.stdout.is_empty() => Answer::NotSent,
            Ended::Status(_) => Answer::Failure,
        };
        let said = match output.ended {
            Ended::Status(0) => one_line(output.stderr.lines()),
            _ => output.complaint(),
        };
        let mut sent = Self::without_text(&command_in(words), answer, said);
        if let Ended::Status(status) = output.ended {
            sent.printed.push(Printed {
                stdout: output.stdout,
                stderr: output.stderr,
                status: status as u8,
            });
        }
        sent
    }
}

pub(super) fn command_in(words: &[&str]) -> String {
    words[..words.len().min(2)].join(" ")
}

impl Slurm {
    pub fn send(&self, call: &Call, plan: &Plan, style: &CallStyle) -> Sent {
        let Some(parking) = &call.parking else {
            return self.send_runs(call, plan, style);
        };
        if let Some(failure) = self.first_failure(&parking.before, plan) {
            return failure;
        }
        let sent = self.send_runs(call, plan, style);
        // The pipeline looks for a sub-account that has not come back, and brings it back or says so.
        self.first_failure(&parking.after, plan);
        sent
    }

    /// Makes the calls in order, and stops at the first that fails.
    pub fn first_failure(&self, calls: &[Call], plan: &Plan) -> Option<Sent> {
        let mut results = calls
            .iter()
            .map(|call| self.send_runs(call, plan, &CallStyle::default()));
        results.find(|sent| !sent.answer.is_done())
    }

    /// A call can take several runs of sacctmgr. The first run that fails ends the call.
    fn send_runs(&self, call: &Call, plan: &Plan, style: &CallStyle) -> Sent {
        let mut whole = Sent::without_text("", Answer::NothingToDo, String::new());
        for (nth, words) in arguments(call, plan).iter().enumerate() {
            let words: Vec<&str> = words.iter().map(String::as_str).collect();
            let mut part = match call.deletes_assocs() {
                Some(selector) => self.delete(&words, selector, plan, style),
                None if nth == 0 && !call.expects.is_empty() => {
                    self.swap(&words, &call.expects, &plan.before, style)
                }
                None => self.write(&words, style),
            };
            let is_so_already = NOTHING_TO_DO.iter().any(|text| part.said.contains(text));
            if part.answer == Answer::Failure
                && call.is_unverifiable
                && is_so_already
                && !part.was_denied()
            {
                part.answer = Answer::NothingToDo;
            }
            whole.printed.append(&mut part.printed);
            if !part.answer.is_done() {
                return Sent {
                    printed: whole.printed,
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

    pub(super) fn write(&self, words: &[&str], style: &CallStyle) -> Sent {
        let mut arguments = style.before(words);
        // The answers have no line ends, each of which would be a "no" to the next question.
        let answers = if style.with_question {
            "y".repeat(QUESTIONS)
        } else {
            String::new()
        };
        arguments.splice(0..0, (!style.with_question).then_some("-i"));
        match self.start(&arguments) {
            Ok(child) => Sent::of(words, child.finish(&answers, self.timeout)),
            Err(error) => Sent::not_started(words, &error),
        }
    }

    /// Sends a line without `-i`, and answers the question to commit with no, so that nothing is stored.
    /// Returns what sacctmgr printed, and whether it got a no.
    pub fn decline(
        &self,
        words: &[String],
        style: &CallStyle,
        skips_uid_question: bool,
    ) -> Option<(Printed, bool)> {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let child = self.start_held(&style.before(&words)).ok()?;
        let is_about_uid = |printed: &str| {
            printed
                .lines()
                .nth_back(2)
                .is_some_and(|it| it.starts_with(NO_UID))
        };
        let object =
            |printed: &str| (!skips_uid_question || !is_about_uid(printed)).then(String::new);
        let mut held = self.commit_unless(child, object).ok()?;
        let mut lines = Vec::from_iter(held.output.stdout.split_inclusive('\n'));
        while skips_uid_question
            && let Some(at) = lines.iter().position(|it| it.starts_with(NO_UID))
        {
            lines.drain(at..lines.len().min(at + 3));
        }
        held.output.stdout = lines.concat();
        let printed = Sent::of(&words, Ok(held.output)).printed.pop()?;
        Some((printed, held.objection.is_some()))
    }

    /// Commits a delete only if it takes nothing that the plan does not know.
    fn delete(&self, words: &[&str], selector: &Selector, plan: &Plan, style: &CallStyle) -> Sent {
        let child = match self.start_held(&style.before(words)) {
            Ok(child) => child,
            Err(error) => return Sent::not_started(words, &error),
        };
        let object =
            |printed: &str| other_user(printed, plan).or_else(|| self.latecomer(selector, plan));
        match self.commit_unless(child, object) {
            Ok(held) if held.missed_the_answer() => self.write(words, style),
            Ok(held) => match &held.objection {
                Some(why) => Sent::without_text(
                    &command_in(words),
                    Answer::Failure,
                    format!("not committed, since {why}"),
                ),
                None => Sent::of(words, Ok(held.output_in(style))),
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
