//! The jobs that a change hurts, and those that it would have hurt.

use jiff::Timestamp;
use serde::Serialize;

use super::document::Address;
use crate::in_force::impact::{self, Cause, Fate};

#[derive(Serialize)]
pub struct HurtJob<'a> {
    cluster: &'a str,
    id: &'a str,
    tasks: u64,
    user: &'a str,
    account: &'a str,
    #[serde(flatten)]
    verdict: Verdict,
}

#[derive(Serialize)]
struct Verdict {
    fate: &'static str,
    cause: String,
    /// The limit that decides, or `None` if the job loses its QOS or its association.
    limit: Option<Limit>,
}

#[derive(Serialize)]
struct Limit {
    #[serde(flatten)]
    address: Address,
    value: u64,
}

#[derive(Serialize)]
pub struct Impact<'a> {
    since: Timestamp,
    /// How many jobs that ran were read.
    jobs: u64,
    /// Whether limits on jobs together were replayed.
    estimate: bool,
    users: Vec<UserImpact<'a>>,
}

#[derive(Serialize)]
struct UserImpact<'a> {
    cluster: &'a str,
    user: &'a str,
    jobs: u64,
    gpu_hours: f64,
    #[serde(flatten)]
    verdict: Verdict,
    estimate: bool,
    examples: &'a [u32],
}

impl Verdict {
    fn new(fate: Fate, cause: &Cause) -> Self {
        Self {
            fate: match fate {
                Fate::Rejected => "rejected",
                Fate::NeverStarts => "never-starts",
                Fate::EndedEarly => "ended-early",
                Fate::Waits => "waits",
                Fate::OverLimit => "over-limit",
            },
            cause: cause.described(),
            limit: match cause {
                Cause::Limit {
                    holder,
                    key,
                    amount,
                } => Some(Limit {
                    address: Address::new(holder, Some(key)),
                    value: *amount,
                }),
                Cause::LostQos(_) | Cause::LostAssociation(_) => None,
            },
        }
    }
}

impl<'a> From<&'a impact::HurtJob> for HurtJob<'a> {
    fn from(it: &'a impact::HurtJob) -> Self {
        Self {
            cluster: &it.cluster,
            id: &it.job.id,
            tasks: it.job.tasks,
            user: &it.job.user,
            account: &it.job.account,
            verdict: Verdict::new(it.fate, &it.cause),
        }
    }
}

impl<'a> Impact<'a> {
    pub fn new((since, clusters): &'a (Timestamp, Vec<impact::PastImpact>)) -> Self {
        let users = clusters.iter().flat_map(|on| {
            on.rows.iter().map(|row| UserImpact {
                cluster: &on.cluster,
                user: &row.user,
                jobs: row.jobs,
                gpu_hours: row.gpu_seconds as f64 / 3600.0,
                verdict: Verdict::new(row.fate, &row.cause),
                estimate: row.is_estimate,
                examples: &row.examples,
            })
        });
        Self {
            since: *since,
            jobs: clusters.iter().map(|it| it.jobs).sum(),
            estimate: clusters.iter().any(|it| it.has_replay),
            users: users.collect(),
        }
    }
}
