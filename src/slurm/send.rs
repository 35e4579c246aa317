//! Makes one call of a plan.

use super::arguments::arguments;
use super::client::Slurm;
use super::process::{Ended, one_line};
use crate::outcome::Answer;
use crate::plan::{Call, Plan};

/// For a key that we don't check, "it is so already" comes as status 1, with one of these.
const NOTHING_TO_DO: [&str; 4] = [
    "Nothing modified",
    "Nothing new added",
    "didn't affect anything",
    "Nothing deleted",
];

/// How a call went, as far as sacctmgr tells. Only reading back shows what was stored.
pub struct Sent {
    pub answer: Answer,
    /// `modify qos`.
    pub command: String,
    /// Its complaints, in one line.
    pub said: String,
}

impl Sent {
    pub fn was_denied(&self) -> bool {
        self.said.contains("denied")
    }
}

impl Slurm {
    /// A call can take several runs of sacctmgr. The first that fails ends it.
    pub fn send(&self, call: &Call, plan: &Plan) -> Sent {
        let mut whole = Sent {
            answer: Answer::NothingToDo,
            command: String::new(),
            said: String::new(),
        };
        for words in arguments(call, plan) {
            let part = self.write(&words, call.is_unverifiable);
            if !part.answer.is_done() {
                return part;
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

    fn write(&self, words: &[String], may_be_so_already: bool) -> Sent {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (answer, said) = match self.run_sacctmgr(&[&["-i", "--"], &words[..]].concat()) {
            Err(error) => (Answer::Failure, format!("{error:#}")),
            Ok(output) => match output.ended {
                Ended::Status(0) => (Answer::Success, one_line(output.stderr.lines())),
                Ended::Status(_) => (Answer::Failure, output.complaint()),
                Ended::Signal(_) | Ended::TimedOut(_) => (Answer::CutOff, output.complaint()),
            },
        };
        let mut sent = Sent {
            answer,
            command: words[..words.len().min(2)].join(" "),
            said,
        };
        if answer == Answer::Failure
            && may_be_so_already
            && !sent.was_denied()
            && NOTHING_TO_DO.iter().any(|text| sent.said.contains(text))
        {
            sent.answer = Answer::NothingToDo;
        }
        sent
    }
}
