//! The answer of `limits user=U -- SBATCH-OPTIONS`: what Slurm would do with a job that has not been submitted.

use std::collections::BTreeSet;

use super::attempt::{Attempt, Verdict};
use super::waiting::Case;
use crate::in_force::admission::jobs::usable_qos;
use crate::in_force::admission::queue::Queue;
use crate::model::{
    AssocId, Controller, Job, Live, Name, Partition, RecordId, Snapshot, Submission,
};
use crate::text::{quoted, some_of};

pub struct SubmissionAnswer<'a> {
    pub user: Name,
    pub account: Name,
    pub verdict: Verdict,
    /// Why sbatch fails before it looks at any limit.
    pub refusal: Option<String>,
    /// One attempt for each of the job's partitions and QOS, with the best first.
    pub attempts: Vec<Attempt<'a>>,
    /// The other accounts and QOS of the user in which the job would start.
    pub alternatives: Vec<(Name, Name)>,
}

pub struct Judge<'a> {
    state: &'a Snapshot,
    live: &'a Live,
    controller: &'a Controller,
    queue: Queue<'a>,
    user: Name,
}

impl<'a> Judge<'a> {
    pub fn new(state: &'a Snapshot, live: &'a Live, user: Name) -> Option<Self> {
        Some(Self {
            state,
            live,
            controller: live.controller.as_ref()?,
            queue: Queue::new(state, live),
            user,
        })
    }

    pub fn answer(&self, job: &Submission) -> SubmissionAnswer<'a> {
        let mut answer = self.without_alternatives(job);
        if answer.verdict == Verdict::Starts {
            return answer;
        }
        let own = self
            .state
            .of_user(&self.user)
            .filter(|it| it.cluster == self.controller.cluster);
        let choices = own.flat_map(|assoc| {
            let usable = usable_qos(self.state, Some(self.controller), &assoc.clone().into());
            usable.into_iter().map(|qos| (assoc.account.clone(), qos))
        });
        answer.alternatives = Vec::from_iter(BTreeSet::from_iter(choices).into_iter().filter(
            |(account, qos)| {
                let other = Submission {
                    account: Some(account.clone()),
                    qos: vec![qos.clone()],
                    ..job.clone()
                };
                self.without_alternatives(&other).verdict == Verdict::Starts
            },
        ));
        answer
            .alternatives
            .sort_by_key(|(account, _)| *account != answer.account);
        answer
    }

    fn without_alternatives(&self, job: &Submission) -> SubmissionAnswer<'a> {
        let record = self.state.get(&RecordId::User(self.user.clone()));
        let default = record.and_then(|it| it.default_account(&self.controller.cluster));
        let account = job
            .account
            .as_ref()
            .or(default)
            .cloned()
            .unwrap_or_default();
        let (mut attempts, refusal) = match self.attempts(job, &account) {
            Ok(attempts) => (attempts, None),
            Err(why) => (Vec::new(), Some(why)),
        };
        attempts.sort_by_key(|it| it.verdict);
        // Slurm checks the limits at submission in each partition, and one that rejects the job decides.
        if let Some(at) = attempts.iter().position(|it| it.rejected_by.is_some()) {
            attempts[..=at].rotate_right(1);
        }
        SubmissionAnswer {
            user: self.user.clone(),
            account,
            verdict: attempts.first().map_or(Verdict::Rejected, |it| it.verdict),
            refusal,
            attempts,
            alternatives: Vec::new(),
        }
    }

    fn attempts(&self, job: &Submission, account: &Name) -> Result<Vec<Attempt<'a>>, String> {
        let (user, all) = (&self.user, &self.controller.partitions);
        let named = job.partitions.iter().map(|name| {
            let partition = all.iter().find(|it| it.name == *name);
            partition.ok_or_else(|| {
                format!(
                    "the cluster has no partition {}; it has {}",
                    quoted(name),
                    some_of(all.iter().map(|it| &it.name), 10)
                )
            })
        });
        let mut partitions: Vec<&Partition> = named.collect::<Result<_, _>>()?;
        if partitions.is_empty() {
            partitions.push(
                all.iter()
                    .find(|it| it.is_default)
                    .ok_or("the cluster has no default partition, and the job names none")?,
            );
        }
        if account.is_empty() {
            return Err(format!(
                "user {user} has no default account on this cluster, and the job names none"
            ));
        }
        // The association is that of the first partition.
        let plain = AssocId::of_account(&self.controller.cluster, account).with_user(user);
        let candidates = [plain.with_partition(&Name::new(&partitions[0].name)), plain];
        let assoc = candidates
            .into_iter()
            .find_map(|it| Some(self.state.entry(&it.into())?.0));
        let assoc = assoc.ok_or_else(|| {
            format!(
                "user {user} has no association in account {} for partition {}",
                quoted(account),
                partitions[0].name
            )
        })?;
        let qos = if job.qos.is_empty() {
            vec![self.state.job_qos(assoc)]
        } else {
            job.qos.clone()
        };
        let usable = usable_qos(self.state, Some(self.controller), assoc);
        if let Some(other) = qos.iter().find(|it| {
            !usable.contains(*it) && (!usable.is_empty() || self.state.qos(it).is_none())
        }) {
            return Err(format!(
                "{assoc} may not use QOS {}; it has {}",
                quoted(other),
                some_of(usable.iter().map(Name::as_str), 10)
            ));
        }
        let queued = Job {
            user: user.clone(),
            account: account.clone(),
            ..Job::default()
        };
        let case = Case::new(self.state, self.live, &self.queue, &queued, assoc);
        let pairs = partitions
            .iter()
            .flat_map(|partition| qos.iter().map(move |qos| (*partition, qos)));
        Ok(pairs
            .filter_map(|(partition, qos)| {
                Some(Attempt::new(&case, &case.policy(partition, qos)?, qos, job))
            })
            .collect())
    }
}
