//! What Slurm would do with a job that has not been submitted.

use super::appearance::Appearance;
use super::job::chance;
use crate::in_force::reports::attempt::{Attempt, Verdict};
use crate::in_force::reports::submission::SubmissionAnswer;
use crate::text::{counted, some_of};

const MAX_ALTERNATIVES: usize = 3;

pub fn submission(answer: &SubmissionAnswer, unjudged: &[String], look: Appearance) -> String {
    let verdict = match answer.verdict {
        Verdict::Starts => "would start, as far as the limits go",
        Verdict::Unknown => "cannot be judged for certain",
        Verdict::DependsOnNodes => "would start or wait, depending on the nodes that it gets",
        Verdict::Waits => "would wait",
        Verdict::CannotRun => "can never run: it would be rejected, or wait for ever",
        Verdict::NeverStarts => "would wait, and never start as it is",
        Verdict::Rejected => "would be rejected",
    };
    let account = answer
        .account
        .unless_empty()
        .map(|it| format!(" in account {it}"))
        .unwrap_or_default();
    let mut text = look.heading(&format!(
        "This job of user {}{account} {verdict}.",
        answer.user
    ));
    text.extend(
        answer
            .refusal
            .as_ref()
            .map(|why| look.fold("  ", &format!("The reason is that {why}."))),
    );
    for attempt in &answer.attempts {
        text.extend(rejection(attempt).map(|it| look.fold("  ", &it)));
    }
    text.extend(answer.attempts.iter().map(|it| chance(&it.chance, look)));
    if !answer.alternatives.is_empty() {
        let options =
            answer
                .alternatives
                .iter()
                .map(|(account, qos)| match *account == answer.account {
                    true => format!("--qos={qos}"),
                    false => format!("--account={account} --qos={qos}"),
                });
        let options = some_of(options, look.at_most(MAX_ALTERNATIVES)).replace(", ", ", or with ");
        text += &look.fold("", &format!("It would start with {options}."));
    }
    if !unjudged.is_empty() {
        text += &look.fold("", &format!("Not judged: {}.", unjudged.join(", ")));
    }
    text
}

fn rejection(attempt: &Attempt) -> Option<String> {
    let bound = attempt.rejected_by.as_ref()?;
    let queued = counted(bound.used.unwrap_or(0) as usize, "job");
    let why = match attempt.most_tasks {
        None => "Slurm does not queue a job over a limit, since the QOS has DenyOnLimit".to_owned(),
        Some(0) if bound.amount == 0 => "no job may be submitted".to_owned(),
        Some(0) => format!("with {queued} in the queue, one must end first"),
        Some(most) => format!(
            "with {queued} in the queue, there is room for an array of {}",
            counted(most as usize, "task")
        ),
    };
    Some(format!("It is rejected by {}: {why}.", bound.described()))
}
