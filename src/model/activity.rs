//! What is running and queued now, and what has been used.

use std::collections::HashMap;

use super::attribute::{Attribute, Sum};
use super::id::{AssocId, RecordId};
use super::key::{Key, Limits};
use super::name::Name;
use super::shape::Shape;
use super::tres::Amounts;

/// The owner of some usage: a record, or one user or account inside a QOS.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum UsageKey {
    Record(RecordId),
    QosUser(Name, Name),
    QosAccount(Name, Name),
}

impl UsageKey {
    /// The owner of the sum that a job of this association counts against, for a limit that `holder` has.
    pub fn of_limit(holder: &RecordId, key: &Key, assoc: Option<&AssocId>) -> Option<Self> {
        let qos = holder.name().clone();
        Some(match (key.attribute.row().sum, assoc) {
            (Some(Sum::Subtree), _) => Self::Record(holder.clone()),
            (Some(Sum::PerUser), Some(assoc)) if assoc.is_user() => {
                Self::QosUser(qos, assoc.user.clone())
            }
            (Some(Sum::PerAccount), Some(assoc)) => Self::QosAccount(qos, assoc.account.clone()),
            (None, Some(assoc)) if assoc.is_user() && key.shape() == Shape::Count => {
                Self::Record(assoc.clone().into())
            }
            _ => return None,
        })
    }

    pub fn member(&self) -> Option<&Name> {
        match self {
            Self::Record(_) => None,
            Self::QosUser(_, member) | Self::QosAccount(_, member) => Some(member),
        }
    }

    /// Whether the usage belongs to a user or an account inside the QOS `id`.
    pub fn is_member_of(&self, id: &RecordId) -> bool {
        matches!(self, Self::QosUser(qos, _) | Self::QosAccount(qos, _) if id.is_qos() && qos == id.name())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Usage {
    pub used: Limits,
    /// The RawUsage, from which fair share is worked out.
    pub raw: u64,
    /// slurmctld's copy of the limits, which is exact to the megabyte.
    pub limits: Limits,
}

#[derive(Clone, Debug, Default)]
pub struct Job {
    /// The job's plain number. Each task of an array that has left the queue has a number of its own.
    pub number: String,
    /// The job id as squeue prints it: `12`, `12_3` or `12_[4-9]`.
    pub id: String,
    /// How many jobs this line of squeue stands for. The pending tasks of an array are one line.
    pub tasks: u64,
    pub state: String,
    /// Whether the job is running or suspended.
    pub running: bool,
    pub user: Name,
    pub uid: Name,
    pub account: Name,
    pub partitions: Vec<Name>,
    /// The job's QOS, which may be a list while the job is pending.
    pub qos: Name,
    pub elapsed: u64,
    /// The time limit in minutes, which is also the unit of `elapsed`.
    pub time_limit: Option<u64>,
    /// The TRES that the job holds or, while it is pending, asks for.
    pub tres: Amounts,
    pub reason: String,
}

impl Job {
    pub fn amount(&self, tres: &str) -> u64 {
        self.tres.get(tres).copied().unwrap_or(0)
    }

    pub fn minutes_left(&self) -> Option<u64> {
        Some(self.time_limit?.saturating_sub(self.elapsed))
    }
}

/// One run of a job, as the accounting database has it. The times are seconds since 1970.
#[derive(Clone, Debug, Default)]
pub struct PastJob {
    pub number: u32,
    pub user: Name,
    pub account: Name,
    pub partition: Name,
    pub qos: Name,
    pub submit: u32,
    /// The start, or `None` if the job never ran.
    pub start: Option<u32>,
    /// The end, which is the present for a job that has not ended.
    pub end: u32,
    pub time_limit: Option<u64>,
    pub requested: Amounts,
    pub allocated: Amounts,
}

#[derive(Clone, Debug, Default)]
pub struct Activity {
    pub usage: HashMap<UsageKey, Usage>,
    pub jobs: Vec<Job>,
}

impl Activity {
    pub fn used(&self, owner: &UsageKey, key: &Key) -> Option<u64> {
        self.usage.get(owner)?.used.get(key).copied()
    }

    pub fn has_usage(&self, id: &RecordId) -> bool {
        self.usage.contains_key(&UsageKey::Record(id.clone()))
    }

    /// Whether slurmctld counts no queued or running job for these records, nor for any other user that it showed.
    pub fn has_no_jobs(&self, ids: &[&RecordId]) -> bool {
        let submitted = Key::from(Attribute::GrpSubmitJobs);
        let is_of_user =
            |owner: &&UsageKey| matches!(owner, UsageKey::Record(id) if id.is_user_assoc());
        ids.iter().all(|id| self.has_usage(id))
            && (self.usage.keys().filter(is_of_user)).all(|it| self.used(it, &submitted).is_none())
    }

    pub fn raw_usage(&self, id: &RecordId) -> u64 {
        let usage = self.usage.get(&UsageKey::Record(id.clone()));
        usage.map_or(0, |usage| usage.raw)
    }

    /// Slurm 22.05 gives the users of a QOS by uid alone, so their names are taken from their jobs.
    pub fn new(usage: HashMap<UsageKey, Usage>, jobs: Vec<Job>) -> Self {
        let names: HashMap<&Name, &Name> = jobs.iter().map(|job| (&job.uid, &job.user)).collect();
        let mut named = HashMap::new();
        for (mut key, usage) in usage {
            if let UsageKey::QosUser(_, user) = &mut key
                && let Some(name) = names.get(user)
            {
                *user = (*name).clone();
            }
            named.insert(key, usage);
        }
        Self { usage: named, jobs }
    }
}
