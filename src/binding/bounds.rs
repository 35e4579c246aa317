//! For each field and key, the first of partition QOS, job QOS and association wins, larger or smaller.

use super::Facts;
use crate::model::{Field, Limit, Load, Measure, Partition, RecordId, UsageKey};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    Own,
    Ancestor,
    JobQos,
    PartitionQos(String),
}

/// A value that holds jobs back.
#[derive(Clone, Debug)]
pub struct Bound<'a> {
    pub holder: &'a RecordId,
    pub limit: &'a Limit,
    pub value: u64,
    pub origin: Origin,
    /// The LimitFactor that is in `value`.
    pub factor: Option<f64>,
    /// Only where Slurm keeps a sum.
    pub used: Option<u64>,
    pub overrides: Vec<Bound<'a>>,
}

impl Bound<'_> {
    pub fn described(&self) -> String {
        format!("{} on {}", self.limit.with(self.value), self.holder.brief())
    }

    fn replaces(&self, later: &Bound) -> bool {
        let (field, other) = (self.limit.field, later.limit.field);
        self.limit.tres == later.limit.tres
            && match (self.holder.is_qos(), later.holder.is_qos()) {
                (true, true) => field == other,
                (true, false) => other.qos_namesakes().contains(&field),
                // Each ancestor's Grp limit binds by itself.
                (false, _) => field == other && !field.is_group(),
            }
    }
}

/// Where a job would run.
pub struct Setting<'a, 'b> {
    pub facts: &'b Facts<'a>,
    pub load: Option<&'a Load>,
    pub id: &'a RecordId,
    pub job_qos: &'b str,
    pub partition: Option<&'b Partition>,
}

impl<'a> Setting<'a, '_> {
    pub fn bounds(&self) -> Vec<Bound<'a>> {
        let state = self.facts.state;
        let of_job = state.qos(self.job_qos).map(|qos| {
            (
                qos,
                if self.id.is_qos() {
                    Origin::Own
                } else {
                    Origin::JobQos
                },
            )
        });
        let of_partition = self.partition.and_then(|partition| {
            let qos = state.qos(
                partition
                    .qos
                    .as_ref()
                    .filter(|name| &***name != self.job_qos)?,
            )?;
            Some((qos, Origin::PartitionQos(partition.name.clone())))
        });
        let job_first = of_job
            .as_ref()
            .is_some_and(|((_, record), _)| record.has_flag("OverPartQOS"));
        let qos = Vec::from_iter(
            if job_first {
                [of_job, of_partition]
            } else {
                [of_partition, of_job]
            }
            .into_iter()
            .flatten(),
        );
        let factor = qos
            .iter()
            .find_map(|((id, _), _)| self.facts.factors.get(id))
            .copied();
        let assocs = state
            .lineage(self.id)
            .filter(|(id, _)| !id.is_qos())
            .map(|it| {
                (
                    it,
                    if it.0 == self.id {
                        Origin::Own
                    } else {
                        Origin::Ancestor
                    },
                )
            });

        let mut bounds: Vec<Bound> = Vec::new();
        for ((holder, record), origin) in qos.into_iter().chain(assocs) {
            // Slurm stores MaxTRESRunMins on an association, and never enforces it.
            for (limit, &value) in record
                .own
                .iter()
                .filter(|(limit, _)| limit.field != Field::MaxTRESRunMins)
            {
                let factor = factor.filter(|_| {
                    !holder.is_qos()
                        && matches!(
                            limit.field,
                            Field::GrpTRES | Field::MaxTRES | Field::MaxTRESPerNode
                        )
                });
                let value = factor.map_or(value, |factor| (value as f64 * factor) as u64);
                let bound = Bound {
                    holder,
                    limit,
                    value,
                    origin: origin.clone(),
                    factor,
                    used: self.used(holder, limit),
                    overrides: Vec::new(),
                };
                match bounds.iter_mut().find(|earlier| earlier.replaces(&bound)) {
                    Some(winner) => winner.overrides.push(bound),
                    None => bounds.push(bound),
                }
            }
        }
        bounds
    }

    fn used(&self, holder: &RecordId, limit: &Limit) -> Option<u64> {
        let (field, assoc) = (limit.field, self.id.assoc());
        let key = if field.is_group() {
            UsageKey::Record(holder.clone())
        } else if field.is_per_user() {
            UsageKey::QosUser(
                holder.name().clone(),
                assoc.filter(|assoc| assoc.is_user())?.user.clone(),
            )
        } else if field.is_per_account() {
            UsageKey::QosAccount(holder.name().clone(), assoc?.account.clone())
        } else if limit.field.measure() == Measure::Jobs && self.id.is_user() {
            UsageKey::Record(self.id.clone())
        } else {
            return None;
        };
        Some(
            self.load?
                .usage
                .get(&key)
                .and_then(|usage| usage.used.get(limit))
                .copied()
                .unwrap_or(0),
        )
    }
}
