use std::collections::BTreeMap;

use serde::Serialize;

use super::document::{Document, Record};
use super::limits::{Bound, amounts, bound};
use super::temporary::Temporary;
use crate::finding::Finding;
use crate::in_force::reports::attempt::Verdict;
use crate::in_force::reports::submission::SubmissionAnswer;
use crate::in_force::{self, Ask, JobAnswer, Outlook};
use crate::model::Name;
use crate::render::fix;
use crate::temporary::Ends;

#[derive(Serialize)]
pub struct Body<'a> {
    job: Job<'a>,
    temporary: Vec<Temporary>,
}

#[derive(Serialize)]
struct Job<'a> {
    id: &'a str,
    state: &'a str,
    tasks: &'a BTreeMap<&'a str, u64>,
    record: Option<Record>,
    reason: Option<&'a str>,
    outlook: Option<&'static str>,
    partitions: Vec<Chance<'a>>,
    suspects: Vec<Bound<'a>>,
}

#[derive(Serialize)]
struct Chance<'a> {
    name: &'a str,
    qos: &'a str,
    outlook: &'static str,
    tres: BTreeMap<&'a str, u64>,
    minutes: Option<u64>,
    barrier: Option<&'a str>,
    holds: Vec<Hold<'a>>,
    /// Each key is a TRES, `minutes`, or `exclusive` with the value 0.
    starts_with: BTreeMap<&'a str, u64>,
    starts_in_qos: Vec<&'a str>,
}

#[derive(Serialize)]
struct Hold<'a> {
    #[serde(flatten)]
    limit: Bound<'a>,
    asked: Option<u64>,
    lasting: bool,
    slurms_reason: bool,
    jobs: Vec<Share<'a>>,
    least_value: Option<u64>,
    fix: Option<String>,
}

#[derive(Serialize)]
struct Share<'a> {
    id: &'a str,
    user: &'a str,
    amount: u64,
}

pub fn job<'a>(
    answer: &'a JobAnswer,
    ends: &Ends,
    findings: &'a [Finding],
) -> Document<'a, Body<'a>> {
    let waiting = answer.waiting.as_ref();
    let job = Job {
        id: answer.job.map_or(&answer.id, |job| &job.id),
        state: &answer.state,
        tasks: &answer.tasks,
        record: waiting.map(|it| it.assoc.into()),
        reason: (answer.job.filter(|job| !job.running)).map(|job| job.reason.as_str()),
        outlook: (answer.job.filter(|job| !job.running))
            .map(|_| outlook(waiting.map_or(Outlook::Unknown, |it| it.outlook))),
        partitions: waiting
            .iter()
            .flat_map(|it| &it.chances)
            .map(chance)
            .collect(),
        suspects: waiting
            .iter()
            .flat_map(|it| &it.suspects)
            .map(bound)
            .collect(),
    };
    let temporary = Temporary::of_ends(ends);
    Document::new("listed", Body { job, temporary }, findings)
}

#[derive(Serialize)]
pub struct SubmissionBody<'a> {
    submission: Submission<'a>,
}

#[derive(Serialize)]
struct Submission<'a> {
    user: &'a str,
    account: &'a str,
    verdict: &'static str,
    /// What decides, in words, or `None` if nothing holds the job.
    cause: Option<String>,
    /// The limit that decides, if a limit does.
    limit: Option<Bound<'a>>,
    most_tasks: Option<u64>,
    partitions: Vec<Chance<'a>>,
    starts_in: Vec<Alternative<'a>>,
    not_judged: &'a [String],
}

#[derive(Serialize)]
struct Alternative<'a> {
    account: &'a str,
    qos: &'a str,
}

pub fn submission<'a>(
    answer: &'a SubmissionAnswer,
    not_judged: &'a [String],
    findings: &'a [Finding],
) -> Document<'a, SubmissionBody<'a>> {
    let best = answer.attempts.first();
    let (rejected_by, barrier) = (
        best.and_then(|it| it.rejected_by.as_ref()),
        best.and_then(|it| it.chance.barrier.as_ref()),
    );
    let held_by = best
        .and_then(|it| it.chance.holds.first())
        .map(|it| &it.hold.bound);
    let limit = rejected_by.or(if barrier.is_none() { held_by } else { None });
    let submission = Submission {
        user: &answer.user,
        account: &answer.account,
        verdict: match answer.verdict {
            Verdict::Starts => "starts",
            Verdict::Unknown => "unknown",
            Verdict::DependsOnNodes => "depends-on-nodes",
            Verdict::CannotRun => "cannot-run",
            Verdict::Waits => "waits",
            Verdict::NeverStarts => "never-starts",
            Verdict::Rejected => "rejected",
        },
        cause: limit
            .map(|it| it.described())
            .or_else(|| barrier.or(answer.refusal.as_ref()).cloned()),
        limit: limit.map(bound),
        most_tasks: best.and_then(|it| it.most_tasks),
        partitions: answer
            .attempts
            .iter()
            .map(|it| chance(&it.chance))
            .collect(),
        starts_in: Vec::from_iter(
            answer
                .alternatives
                .iter()
                .map(|(account, qos)| Alternative { account, qos }),
        ),
        not_judged,
    };
    Document::new("listed", SubmissionBody { submission }, findings)
}

fn outlook(outlook: Outlook) -> &'static str {
    match outlook {
        Outlook::Free => "free",
        Outlook::Later => "later",
        Outlook::Unknown => "unknown",
        Outlook::Never => "never",
    }
}

fn chance<'a>(it: &'a in_force::Chance) -> Chance<'a> {
    let asks = it.asks.iter().map(|ask| match ask {
        Ask::Tres(tres, count) => (tres.as_str(), *count),
        Ask::SharedNodes => ("exclusive", 0),
        Ask::Minutes(minutes) => ("minutes", *minutes),
    });
    Chance {
        name: &it.partition.name,
        qos: &it.qos,
        outlook: outlook(it.outlook()),
        tres: amounts(&it.demand.tres),
        minutes: it.demand.minutes,
        barrier: it.barrier.as_deref(),
        holds: it.holds.iter().map(hold).collect(),
        starts_with: asks.collect(),
        starts_in_qos: it.free_in.iter().map(Name::as_str).collect(),
    }
}

fn hold<'a>(it: &'a in_force::Holding) -> Hold<'a> {
    let jobs = it.jobs.iter().map(|(job, amount)| Share {
        id: &job.id,
        user: &job.user,
        amount: *amount,
    });
    Hold {
        limit: bound(&it.hold.bound),
        asked: (!it.hold.is_endless).then_some(it.hold.asked),
        lasting: it.hold.is_lasting(),
        slurms_reason: it.is_slurms_reason,
        jobs: jobs.collect(),
        least_value: it.least_limit,
        fix: it.fix.as_ref().map(fix::command),
    }
}
