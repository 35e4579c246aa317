//! Whether the limits let a job start in one partition.

use super::bounds::{Bound, Force, JobSetting};
use super::placement::Demand;
use crate::model::Attribute::*;
use crate::model::{Controller, Partition, Record, Shape, shown};

/// What Slurm counts with for a job that has no time limit.
const ENDLESS: u64 = u32::MAX as u64;

/// All that decides on a job of one record, in one QOS and one partition.
pub struct Policy<'a> {
    pub bounds: Vec<Bound<'a>>,
    pub partition: &'a Partition,
    pub controller: &'a Controller,
    job_qos: Option<&'a Record>,
    /// Whether the job's QOS or the partition's QOS has DenyOnLimit.
    denies: bool,
}

#[derive(Clone, Debug)]
pub struct Hold<'a> {
    pub bound: Bound<'a>,
    /// What the job counts against the limit.
    pub asked: u64,
    /// What other jobs count against the limit.
    pub taken: u64,
    /// Whether `asked` is for a job without a time limit.
    pub is_endless: bool,
}

impl Hold<'_> {
    pub fn is_floor(&self) -> bool {
        self.bound.key.attribute == MinTRES
    }

    pub fn is_held(&self) -> bool {
        match self.is_floor() {
            true => self.asked < self.bound.amount,
            false => self.asked > 0 && self.asked.saturating_add(self.taken) > self.bound.amount,
        }
    }

    /// Whether the limit holds the job even when nothing else is in use.
    pub fn is_lasting(&self) -> bool {
        self.is_floor() || self.asked > self.bound.amount
    }
}

impl<'a> Policy<'a> {
    pub fn new(setting: &JobSetting<'a>, partition: &'a Partition) -> Option<Self> {
        let mut holders = setting.holders(Some(partition)).into_iter();
        Some(Self {
            bounds: setting.bounds(Some(partition)),
            partition,
            controller: setting.controller()?,
            job_qos: setting.state.qos(&setting.qos).map(|(_, record)| record),
            denies: holders.any(|((_, record), _)| record.has_qos_flag("DenyOnLimit")),
        })
    }

    /// Returns the policy of an idle cluster, where only the usage of past jobs is left.
    pub fn when_idle(mut self) -> Self {
        for bound in &mut self.bounds {
            bound.reserved = 0;
            if !matches!(bound.key.attribute, GrpTRESMins | GrpWall) {
                bound.used = None;
            }
        }
        self
    }

    pub fn in_force(&self) -> impl Iterator<Item = &Bound<'a>> {
        self.bounds.iter().filter(|it| it.force == Force::Holds)
    }

    pub fn holds(&self, demand: &Demand) -> impl Iterator<Item = Hold<'a>> {
        self.in_force()
            .filter_map(|bound| self.weigh(bound, demand))
            .filter(Hold::is_held)
    }

    /// Returns `None` for a limit that has no say in when a job starts.
    pub fn weigh(&self, bound: &Bound<'a>, demand: &Demand) -> Option<Hold<'a>> {
        let is_safe = self.controller.enforces("safe");
        let minutes = self.charged(demand.minutes.unwrap_or(ENDLESS));
        let count = demand.amount(bound.key.item());
        let mut taken = bound.used.unwrap_or(0);
        let asked = match bound.key.attribute {
            GrpTRES | MaxTRES | MaxTRESPU | MaxTRESPA | MinTRES => count,
            // Slurm divides the whole, and rounds down: 5 GPUs on 2 nodes pass a limit of 2.
            MaxTRESPerNode => count / demand.amount("node").max(1),
            GrpJobs | MaxJobs | MaxJobsPU | MaxJobsPA => 1,
            // Slurm shortens a time limit that it set itself.
            MaxWall if demand.is_timed_by_slurm => {
                self.charged(demand.minutes.unwrap_or(ENDLESS).min(bound.amount))
            }
            MaxWall => minutes,
            GrpWall if is_safe => minutes.max(1),
            GrpWall => 1,
            GrpTRESMins if is_safe => {
                taken = taken.saturating_add(bound.reserved);
                count.saturating_mul(minutes)
            }
            GrpTRESMins => count.saturating_mul(minutes).min(1),
            _ if bound.key.shape() == Shape::TresMinutes => count.saturating_mul(minutes),
            _ => return None,
        };
        let is_free = self.usage_factor() == 0.0 && bound.key.attribute != MaxTRESRunMinsPU;
        if is_free && bound.key.shape() == Shape::TresMinutes {
            taken = 0;
        }
        Some(Hold {
            bound: Bound {
                overrides: Vec::new(),
                origin: bound.origin.clone(),
                ..*bound
            },
            asked,
            taken,
            is_endless: demand.minutes.is_none()
                && matches!(bound.key.shape(), Shape::Minutes | Shape::TresMinutes)
                && asked > 1,
        })
    }

    /// The limit for which `sbatch` fails. `submitted` is the job before any nodes are picked.
    pub fn rejection(&self, submitted: &Demand) -> Option<&Bound<'a>> {
        self.rejections(submitted).next()
    }

    pub fn rejections(&self, submitted: &Demand) -> impl Iterator<Item = &Bound<'a>> {
        let minutes = submitted.minutes.unwrap_or(ENDLESS);
        self.checked_at_submission().filter(move |bound| {
            let count = submitted.amount(bound.key.item());
            match (bound.key.attribute, bound.key.shape()) {
                (limit, _) if limit.counts_submitted_jobs() => bound.amount == 0,
                _ if !self.denies => false,
                (MinTRES, _) => count < bound.amount,
                (MaxTRESPerNode, _) => count / submitted.amount("node").max(1) > bound.amount,
                (_, Shape::TresList) => count > bound.amount,
                (_, Shape::TresMinutes) => count.saturating_mul(minutes) > bound.amount,
                (_, Shape::Minutes) => minutes > bound.amount,
                _ => false,
            }
        })
    }

    /// Among the minutes limits of the associations, only the nearest for each key is checked at submission.
    fn checked_at_submission(&self) -> impl Iterator<Item = &Bound<'a>> {
        self.in_force().filter(|bound| {
            !matches!(bound.key.shape(), Shape::TresMinutes | Shape::Minutes)
                || (self.in_force().find(|nearest| nearest.key == bound.key))
                    .is_some_and(|nearest| nearest.holder == bound.holder)
        })
    }

    /// The time limit that the limits give a job without one, where the partition has no DefaultTime.
    pub fn minutes_from_limits(&self, submitted: &Demand) -> Option<u64> {
        let longest = |bound: &Bound| match bound.key.shape() {
            Shape::Minutes => Some(bound.amount),
            Shape::TresMinutes if self.denies => {
                (bound.amount).checked_div(submitted.amount(bound.key.item()))
            }
            _ => None,
        };
        let all = self.checked_at_submission();
        if self.denies {
            return all.filter_map(longest).min().map(|it| it.max(1));
        }
        let (of_qos, mut of_assocs): (Vec<&Bound>, Vec<&Bound>) =
            all.partition(|bound| bound.holder.is_qos());
        // The first limit that Slurm comes to counts: an own GrpWall, then MaxWall, then an ancestor's GrpWall.
        of_assocs.sort_by_key(|it| match it.key.attribute {
            GrpWall if it.holder.is_user_assoc() => 0,
            MaxWall => 1,
            _ => 2,
        });
        let by_qos = of_qos.into_iter().filter_map(longest).min();
        by_qos.or(of_assocs.into_iter().find_map(longest))
    }

    /// What the partition itself has against a job.
    pub fn barrier(&self, demand: &Demand) -> Option<String> {
        let partition = self.partition;
        let nodes = demand.amount("node");
        if let Some(state) = &partition.closed_as {
            return Some(format!("the partition is {state}"));
        }
        // The flag PartitionMaxNodes frees a job from MaxNodes only for the nodes that the job names.
        let mut most = self.max_nodes();
        if demand.adds_nodes {
            most = most.or(partition.max_nodes);
        }
        if let Some(most) = most.filter(|most| nodes > *most) {
            return Some(format!("MaxNodes={most} of the partition"));
        }
        if nodes < self.min_nodes() {
            return Some(format!("MinNodes={} of the partition", self.min_nodes()));
        }
        let most = self.max_time()?;
        let minutes = demand.minutes.unwrap_or(if demand.is_timed_by_slurm {
            most
        } else {
            ENDLESS
        });
        (minutes > most).then(|| {
            let most = shown::minutes(most);
            format!("MaxTime={most} of the partition")
        })
    }

    pub fn max_nodes(&self) -> Option<u64> {
        match self.has_flag("PartitionMaxNodes") {
            true => None,
            false => self.partition.max_nodes,
        }
    }

    pub fn min_nodes(&self) -> u64 {
        match self.has_flag("PartitionMinNodes") {
            true => 1,
            false => self.partition.min_nodes.max(1),
        }
    }

    pub fn max_time(&self) -> Option<u64> {
        match self.has_flag("PartitionTimeLimit") {
            true => None,
            false => self.partition.max_time,
        }
    }

    fn has_flag(&self, flag: &str) -> bool {
        self.job_qos.is_some_and(|qos| qos.has_qos_flag(flag))
    }

    pub fn usage_factor(&self) -> f64 {
        (self.job_qos.and_then(|qos| qos.factor(UsageFactor))).unwrap_or(1.0)
    }

    fn charged(&self, minutes: u64) -> u64 {
        match self.has_flag("UsageFactorSafe") {
            true => (minutes as f64 * self.usage_factor()) as u64,
            false => minutes,
        }
    }
}
