//! The limits that hold for a job, each with those that it overrides.

use super::precedence::{outranks_partition, replaced_in_qos_by};
use crate::model::{
    Attribute, Held, Key, Load, Name, Partition, RecordId, Shape, Snapshot, Sum, UsageKey,
};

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
    pub key: &'a Key,
    pub amount: u64,
    pub origin: Origin,
    /// The LimitFactor that is in `amount`.
    pub factor: Option<f64>,
    /// Only where Slurm keeps a sum.
    pub used: Option<u64>,
    pub overrides: Vec<Bound<'a>>,
}

impl Bound<'_> {
    pub fn described(&self) -> String {
        format!(
            "{} on {}",
            self.key.word_for(self.amount),
            self.holder.brief()
        )
    }

    fn replaces(&self, later: &Bound) -> bool {
        if self.holder.is_qos() {
            replaced_in_qos_by(later.holder, later.key).contains(self.key)
        } else {
            self.key == later.key && self.key.attribute.row().is_inherited
        }
    }
}

/// A job of one record, in one QOS.
pub struct JobSetting<'a> {
    pub state: &'a Snapshot,
    /// `None` if slurmctld did not give it.
    pub load: Option<&'a Load>,
    pub id: &'a RecordId,
    pub qos: Name,
}

impl<'a> JobSetting<'a> {
    pub fn bounds(&self, partition: Option<&Partition>) -> Vec<Bound<'a>> {
        let holders = self.holders(partition);
        let limit_factor = holders.iter().find_map(|((_, record), _)| {
            record
                .amount(&Attribute::LimitFactor.into())
                .filter(|factor| *factor > 0)
        });
        let mut bounds: Vec<Bound> = Vec::new();
        for ((holder, record), origin) in holders {
            // Slurm stores MaxTRESRunMins on an association, and never enforces it.
            for (key, amount) in record
                .limits()
                .filter(|(key, _)| key.attribute != Attribute::MaxTRESRunMins)
            {
                let mut bound = Bound {
                    holder,
                    key,
                    amount,
                    origin: origin.clone(),
                    factor: None,
                    used: self.used(holder, key),
                    overrides: Vec::new(),
                };
                if let Some(millionths) = limit_factor
                    && !holder.is_qos()
                    && key.shape() == Shape::TresList
                {
                    let factor = millionths as f64 / Shape::ONE as f64;
                    bound.amount = (amount as f64 * factor) as u64;
                    bound.factor = Some(factor);
                }
                match bounds.iter_mut().find(|earlier| earlier.replaces(&bound)) {
                    Some(winner) => winner.overrides.push(bound),
                    None => bounds.push(bound),
                }
            }
        }
        bounds
    }

    /// In the order in which they win.
    fn holders(&self, partition: Option<&Partition>) -> Vec<(Held<'a>, Origin)> {
        let mut holders = Vec::new();
        if let Some(partition) = partition
            && let Some(name) = partition.qos.as_ref().filter(|name| **name != self.qos)
            && let Some(qos) = self.state.qos(name)
        {
            holders.push((qos, Origin::PartitionQos(partition.name.clone())));
        }
        if let Some(qos) = self.state.qos(&self.qos) {
            let origin = if self.id.is_qos() {
                Origin::Own
            } else {
                Origin::JobQos
            };
            let place = if outranks_partition(qos.1) {
                0
            } else {
                holders.len()
            };
            holders.insert(place, (qos, origin));
        }
        for assoc in self.state.lineage(self.id).filter(|(id, _)| !id.is_qos()) {
            holders.push((
                assoc,
                if assoc.0 == self.id {
                    Origin::Own
                } else {
                    Origin::Ancestor
                },
            ));
        }
        holders
    }

    fn used(&self, holder: &RecordId, key: &Key) -> Option<u64> {
        let qos = holder.name().clone();
        let owner = match (key.attribute.row().sum, self.id.assoc()) {
            (Some(Sum::Subtree), _) => UsageKey::Record(holder.clone()),
            (Some(Sum::PerUser), Some(assoc)) if assoc.is_user() => {
                UsageKey::QosUser(qos, assoc.user.clone())
            }
            (Some(Sum::PerAccount), Some(assoc)) => {
                UsageKey::QosAccount(qos, assoc.account.clone())
            }
            (None, Some(assoc)) if assoc.is_user() && key.shape() == Shape::Count => {
                UsageKey::Record(self.id.clone())
            }
            _ => return None,
        };
        Some(self.load?.used(&owner, key).unwrap_or(0))
    }
}
