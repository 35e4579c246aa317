//! Makes one call of a plan.

use super::arguments::arguments;
use super::client::Slurm;
use super::process::{Ended, one_line};
use crate::outcome::{Answer, Echo};
use crate::plan::{Call, Plan};

/// For a key that we don't check, "it is so already" comes as status 1, with one of these.
const NOTHING_TO_DO: [&str; 4] = [
    "Nothing modified",
    "Nothing new added",
    "didn't affect anything",
    "Nothing deleted",
];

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
    /// Of each run that came to its end.
    pub echoes: Vec<Echo>,
}

impl Sent {
    pub fn was_denied(&self) -> bool {
        self.said.contains("denied")
    }
}

impl Slurm {
    /// A call can take several runs of sacctmgr. The first that fails ends it.
    pub fn send(&self, call: &Call, plan: &Plan, style: &Style) -> Sent {
        let mut whole = Sent {
            answer: Answer::NothingToDo,
            command: String::new(),
            said: String::new(),
            echoes: Vec::new(),
        };
        for words in arguments(call, plan) {
            let mut part = self.write(&words, call.is_unverifiable, style);
            whole.echoes.append(&mut part.echoes);
            if !part.answer.is_done() {
                return Sent {
                    echoes: whole.echoes,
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

    fn write(&self, words: &[String], may_be_so_already: bool, style: &Style) -> Sent {
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let options = format!("-{}", style.options);
        let mut start = Vec::from_iter(style.answer.is_none().then_some("-i"));
        start.extend((!style.options.is_empty()).then_some(options.as_str()));
        // Without line ends, which would be a "no" to the next question.
        let answers = String::from_iter(style.answer).repeat(QUESTIONS);
        let mut echoes = Vec::new();
        let (answer, said) = match self
            .run_answering(&[&start[..], &["--"], &words].concat(), &answers)
        {
            Err(error) => (Answer::Failure, format!("{error:#}")),
            Ok(output) => {
                let told = match output.ended {
                    Ended::Status(0) => (Answer::Success, one_line(output.stderr.lines())),
                    Ended::Status(_) => (Answer::Failure, output.complaint()),
                    Ended::Signal(_) | Ended::TimedOut(_) => (Answer::CutOff, output.complaint()),
                };
                if let Ended::Status(status) = output.ended {
                    echoes.push(Echo {
                        stdout: output.stdout,
                        stderr: output.stderr,
                        status: status as u8,
                    });
                }
                told
            }
        };
        let mut sent = Sent {
            answer,
            command: words[..words.len().min(2)].join(" "),
            said,
            echoes,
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
