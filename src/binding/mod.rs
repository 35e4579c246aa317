//! Which limits bind a user, account or QOS, and how much one job can get. No I/O.

mod bounds;
mod room;

use std::collections::HashMap;

pub use bounds::{Bound, Origin};
pub use room::{Ceiling, Room};

use crate::finding::{Code, Finding};
use crate::model::{AssocId, Controller, Job, Load, Name, Partition, RecordId, Snapshot};
use crate::plan::select;
use crate::request::{Entity, Filter, Selector};
use crate::rules::{job_records, reachable};
use crate::text::quoted;
use bounds::Setting;

/// The conditions of `limits`.
pub struct Question {
    pub selector: Selector,
    partition: Option<Name>,
    qos: Option<Name>,
}

/// All that is known of the site.
pub struct Facts<'a> {
    pub state: &'a Snapshot,
    pub controller: Option<&'a Controller>,
    /// `None` if slurmctld did not give it.
    pub load: Option<&'a Load>,
    /// LimitFactor, by QOS.
    pub factors: &'a HashMap<RecordId, f64>,
}

/// The answer for one record.
pub struct View<'a> {
    pub id: &'a RecordId,
    /// The QOS of the jobs in question.
    pub qos: Option<Name>,
    pub qos_is_allowed: bool,
    pub other_qos: Vec<&'a str>,
    pub bounds: Vec<Bound<'a>>,
    pub rooms: Vec<Room>,
    pub pending: Vec<&'a Job>,
}

impl Question {
    /// From conditions that were read as those of a user.
    pub fn new(mut selector: Selector, caller: Option<String>) -> Result<Self, Box<Finding>> {
        let usage = |why: &str| {
            Finding::new(Code::Usage, why)
                .help("for example: limits user=NAME account=NAME [cluster= partition= qos=]")
        };
        let mut qos = selector
            .filters
            .extract_if(.., |(filter, _)| *filter == Filter::Qos)
            .next()
            .unwrap_or((Filter::Qos, Vec::new()))
            .1;
        let mut partitions = std::mem::take(&mut selector.partitions);
        if selector.names.is_empty() && !selector.accounts.is_empty() {
            (selector.entity, selector.names) =
                (Entity::Account, std::mem::take(&mut selector.accounts));
        } else if selector.names.is_empty() && !qos.is_empty() {
            selector = Selector {
                entity: Entity::Qos,
                names: std::mem::take(&mut qos),
                ..Selector::default()
            };
        } else if selector.names.is_empty() {
            selector.names.push(Name::new(
                &caller.ok_or_else(|| usage("limits needs a user, an account or a QOS"))?,
            ));
        }
        if qos.len() > 1 || partitions.len() > 1 {
            return Err(usage("limits takes one partition and one job QOS at a time").into());
        }
        Ok(Self {
            selector,
            partition: partitions.pop(),
            qos: qos.pop(),
        })
    }

    /// The records that it is about.
    pub fn records<'a>(
        &self,
        state: &'a Snapshot,
        controller: Option<&Controller>,
    ) -> Result<Vec<&'a RecordId>, Vec<Finding>> {
        let (mut ids, mut faults) = select(state, &self.selector);
        if let Some(qos) = self.qos.as_ref().filter(|qos| state.qos(qos).is_none()) {
            faults.push(
                Finding::new(Code::NoMatch, format!("there is no QOS {}", quoted(qos)))
                    .help("check the spelling with sacctmgr show qos"),
            );
        }
        if let Some(partition) = &self.partition {
            // A job uses the association of its partition, or else the plain one.
            let all = ids.clone();
            let in_partition = |id: &RecordId| {
                id.assoc().map(|at| {
                    AssocId {
                        partition: partition.clone(),
                        ..at.clone()
                    }
                    .into()
                })
            };
            ids.retain(|id| {
                in_partition(id).is_none_or(|twin| {
                    twin == *id
                        || !all.contains(&twin)
                            && id.assoc().is_some_and(|at| at.partition.is_empty())
                })
            });
            let is_local = |controller: &&Controller| {
                self.selector
                    .clusters
                    .iter()
                    .all(|cluster| *cluster == controller.cluster)
            };
            let unknown = controller.filter(is_local).is_some_and(|it| {
                !partition.is_empty()
                    && !it
                        .partitions
                        .iter()
                        .any(|known| known.name.eq_ignore_ascii_case(partition))
            });
            if faults.is_empty() && (unknown || ids.is_empty()) {
                faults.push(
                    Finding::new(
                        Code::NoMatch,
                        format!("no such job can run in a partition {}", quoted(partition)),
                    )
                    .help("sinfo lists the partitions"),
                );
            }
        }
        if faults.is_empty() {
            Ok(ids
                .iter()
                .filter_map(|id| Some(state.lineage(id).next()?.0))
                .collect())
        } else {
            Err(faults)
        }
    }

    pub fn view<'a>(&self, facts: &Facts<'a>, id: &'a RecordId) -> View<'a> {
        let state = facts.state;
        let allowed = state.allowed_qos(id);
        let name = if id.is_qos() {
            id.name().clone()
        } else {
            self.qos
                .clone()
                .unwrap_or_else(|| Name::new(state.default_qos(id)))
        };
        let controller = facts.controller.filter(|controller| {
            id.assoc()
                .is_none_or(|assoc| assoc.cluster == controller.cluster)
        });
        let mut partitions = controller
            .map(|controller| reachable(state, controller, id))
            .unwrap_or_default();
        let is_asked = |partition: &Partition| {
            self.partition
                .as_ref()
                .is_none_or(|asked| asked.is_empty() || partition.name.eq_ignore_ascii_case(asked))
        };
        partitions.retain(|partition| {
            is_asked(partition) && (id.is_qos() || partition.admits_qos(&name))
        });
        let load = facts.load.filter(|_| controller.is_some());
        let bounds_in = |partition: Option<&Partition>| {
            Setting {
                facts,
                load,
                id,
                job_qos: &name,
                partition,
            }
            .bounds()
        };

        // One table: a partition's QOS adds its rows, and replaces others only if every partition has it.
        let shared = partitions.first().copied().filter(|first| {
            partitions
                .iter()
                .all(|partition| partition.qos == first.qos)
        });
        let mut bounds = bounds_in(shared);
        let mut rooms = Vec::new();
        for partition in &partitions {
            let here = bounds_in(Some(partition));
            rooms.push(Room::of(
                partition,
                &here,
                controller.and_then(|controller| controller.release),
            ));
            bounds.extend(here.into_iter().filter(|bound| {
                shared.is_none() && matches!(bound.origin, Origin::PartitionQos(_))
            }));
        }
        bounds.sort_by_key(|bound| {
            (
                bound.limit.gpu_type().is_none(),
                !bound.limit.is_gpu(),
                bound.limit.tres.is_none(),
                bound.limit.key(),
                bound.limit.field,
            )
        });

        let is_ours = |job: &&Job| {
            !job.running
                && controller
                    .is_some_and(|controller| job_records(state, controller, job).contains(&id))
        };
        View {
            id,
            qos_is_allowed: id.is_qos() || allowed.is_empty() || allowed.contains(&*name),
            other_qos: allowed
                .into_iter()
                .filter(|other| *other != &*name)
                .collect(),
            qos: state.qos(&name).map(|_| name.clone()),
            bounds,
            rooms,
            pending: load
                .iter()
                .flat_map(|load| &load.jobs)
                .filter(is_ours)
                .collect(),
        }
    }
}
