//! The limits that a change brings to the jobs of one user, account, partition and QOS.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::in_force::admission::bounds::{Bound, JobSetting};
use crate::in_force::admission::jobs::{job_assoc, usable_qos};
use crate::in_force::admission::policy::Policy;
use crate::model::{
    AssocId, Attribute, Job, Key, Live, Name, Partition, RecordId, Snapshot, UsageKey,
};

/// The site on both sides of a plan, as one cluster's slurmctld sees it.
pub struct BeforeAndAfter<'a> {
    pub before: &'a Snapshot,
    pub after: &'a Snapshot,
    pub live: &'a Live,
    /// Jobs have the old name of a user whom the plan renames, and both snapshots have the new one.
    pub new_names: HashMap<&'a Name, &'a Name>,
}

/// What happens to a job, with the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Fate {
    Rejected,
    NeverStarts,
    /// The job names no time limit, and Slurm gives it one that is shorter than it ran.
    EndedEarly,
    Waits,
    /// The job is running, and holds more than the limit allows.
    OverLimit,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Cause {
    Limit {
        holder: RecordId,
        key: Key,
        amount: u64,
    },
    LostQos(Name),
    LostAssociation(Name),
}

impl Cause {
    pub fn of(bound: &Bound) -> Self {
        Self::Limit {
            holder: bound.holder.clone(),
            key: bound.key.clone(),
            amount: bound.amount,
        }
    }

    pub fn described(&self) -> String {
        match self {
            Self::Limit {
                holder,
                key,
                amount,
            } => format!("{} on {}", key.word_for(*amount), holder.brief()),
            Self::LostQos(qos) => format!("no QOS {qos}"),
            Self::LostAssociation(account) => format!("not in account {account}"),
        }
    }
}

/// All jobs of one kind meet the same limits.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct JobKind {
    pub user: Name,
    pub account: Name,
    pub partition: Name,
    pub qos: Name,
}

pub struct NewLimits<'a> {
    pub policy: Policy<'a>,
    /// The limits in `policy` that are new, or have another amount.
    pub changed: Vec<ChangedLimit<'a>>,
    /// What the jobs need, and no longer have.
    pub loss: Option<Cause>,
    /// The owners of all the sums that such a job adds to.
    pub owners: Vec<UsageKey>,
}

pub struct ChangedLimit<'a> {
    pub holder: &'a RecordId,
    pub key: &'a Key,
    pub is_tighter: bool,
    /// The owner of the sum, for a limit on jobs together.
    pub owner: Option<UsageKey>,
}

impl NewLimits<'_> {
    pub fn change_of(&self, bound: &Bound) -> Option<&ChangedLimit<'_>> {
        self.changed
            .iter()
            .find(|it| (it.holder, it.key) == (bound.holder, bound.key))
    }
}

impl<'a> BeforeAndAfter<'a> {
    /// Gives the old policy and the new limits, or `None` if the site has neither the account nor the QOS.
    pub fn limits_of(&self, kind: &JobKind) -> Option<(Policy<'a>, NewLimits<'a>)> {
        /// This stands in for a partition that the cluster no longer has.
        static GONE: LazyLock<Partition> = LazyLock::new(Partition::default);
        let controller = self.live.controller.as_ref()?;
        let partition = controller.partition(&kind.partition).unwrap_or(&GONE);
        let job = Job {
            user: self
                .new_names
                .get(&kind.user)
                .copied()
                .unwrap_or(&kind.user)
                .clone(),
            account: kind.account.clone(),
            partitions: vec![kind.partition.clone()],
            ..Job::default()
        };
        let setting = |state| JobSetting::of_job(state, self.live, &job, &kind.qos);
        let old_setting = setting(self.before)?;
        let new_setting = setting(self.after).or_else(|| setting(self.before))?;
        let (old, policy) = (
            Policy::new(&old_setting, partition)?,
            Policy::new(&new_setting, partition)?,
        );

        let assoc = match new_setting.id.assoc() {
            Some(own) if own.is_user() => own.clone(),
            _ => AssocId::of_account(&controller.cluster, &job.account).with_user(&job.user),
        };
        let mut owners = vec![UsageKey::Record(assoc.clone().into())];
        for ((id, _), _) in new_setting
            .holders(Some(partition))
            .into_iter()
            .filter(|it| !it.0.0.is_user_assoc())
        {
            owners.push(UsageKey::Record(id.clone()));
            if id.is_qos() {
                owners.push(UsageKey::QosUser(id.name().clone(), assoc.user.clone()));
                owners.push(UsageKey::QosAccount(
                    id.name().clone(),
                    assoc.account.clone(),
                ));
            }
        }
        let changed = policy.in_force().filter_map(|bound| {
            let earlier = old.in_force().find(|it| is_counterpart(it, bound));
            let is_tighter = earlier.is_none_or(|it| {
                (bound.amount < it.amount) != (bound.key.attribute == Attribute::MinTRES)
            });
            earlier
                .is_none_or(|it| it.amount != bound.amount)
                .then(|| ChangedLimit {
                    holder: bound.holder,
                    key: bound.key,
                    is_tighter,
                    owner: UsageKey::of_limit(bound.holder, bound.key, Some(&assoc)),
                })
        });
        let changed = changed.collect();
        let loss = self.loss(&job, &kind.qos);
        Some((
            old,
            NewLimits {
                policy,
                changed,
                loss,
                owners,
            },
        ))
    }

    fn loss(&self, job: &Job, qos: &Name) -> Option<Cause> {
        let controller = self.live.controller.as_ref()?;
        let [before, after] = [self.before, self.after].map(|state| {
            let assoc = job_assoc(state, controller, job).filter(|it| it.is_user_assoc())?;
            Some(usable_qos(state, Some(controller), assoc).contains(qos))
        });
        match (before?, after) {
            (_, None) if controller.enforces("associations") => {
                Some(Cause::LostAssociation(job.account.clone()))
            }
            (true, Some(false)) => Some(Cause::LostQos(qos.clone())),
            _ => None,
        }
    }
}

/// Whether the new limit takes the place of the old one. A Grp limit on another record counts other jobs.
fn is_counterpart(old: &Bound, new: &Bound) -> bool {
    let is_same = |one: &Bound, other: &Bound| (one.holder, one.key) == (other.holder, other.key);
    let replaces = |one: &Bound, other: &Bound| one.overrides.iter().any(|it| is_same(it, other));
    is_same(old, new)
        || !new.key.attribute.is_group()
            && (old.key == new.key || replaces(old, new) || replaces(new, old))
}
