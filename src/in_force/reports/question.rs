use std::mem;

use crate::finding::{Code, Finding};
use crate::in_force::admission::bounds::{Bound, JobSetting, Origin};
use crate::in_force::admission::capacity::JobCapacity;
use crate::in_force::admission::jobs::{job_records, reachable_partitions, usable_qos};
use crate::in_force::admission::policy::Policy;
use crate::model::{
    Attribute, Controller, Entity, Filter, Job, Key, Live, Name, Partition, RecordId, Selector,
    Snapshot,
};
use crate::plan::select;
use crate::text::quoted;

pub struct Question {
    pub selector: Selector,
    partition: Option<Name>,
    qos: Option<Name>,
}

/// The answer of `limits` for one record.
pub struct View<'a> {
    pub id: &'a RecordId,
    pub qos: Option<Name>,
    pub qos_is_allowed: bool,
    pub other_qos: Vec<Name>,
    pub bounds: Vec<Bound<'a>>,
    pub capacities: Vec<JobCapacity>,
    pub pending: Vec<&'a Job>,
}

impl Question {
    /// `selector` holds conditions that were read as those of a user.
    pub fn new(mut selector: Selector, caller: Option<String>) -> Result<Self, Box<Finding>> {
        let mut qos = selector
            .filters
            .remove(&Filter::Value(Attribute::QOS))
            .unwrap_or_default();
        let mut partitions = mem::take(&mut selector.partitions);
        if selector.names.is_empty() && !selector.accounts.is_empty() {
            selector.entity = Entity::Account;
            selector.names = mem::take(&mut selector.accounts);
        } else if selector.names.is_empty() && !qos.is_empty() {
            selector = Selector::named(Entity::Qos, mem::take(&mut qos));
        } else if selector.names.is_empty() {
            let caller = caller.ok_or_else(|| usage("limits needs a user, an account or a QOS"))?;
            selector.names.push(Name::new(&caller));
        }
        if qos.len() > 1 || partitions.len() > 1 {
            return Err(usage(
                "limits takes one partition and one job QOS at a time",
            ));
        }
        Ok(Self {
            selector,
            partition: partitions.pop(),
            qos: qos.pop(),
        })
    }

    pub fn records<'a>(
        &self,
        state: &'a Snapshot,
        live: &Live,
    ) -> Result<Vec<&'a RecordId>, Vec<Finding>> {
        let (mut ids, mut faults) = select(state, &self.selector);
        if let Some(qos) = self.qos.as_ref().filter(|qos| state.qos(qos).is_none()) {
            let finding = Finding::new(Code::NO_MATCH, format!("there is no QOS {}", quoted(qos)));
            faults.push(
                finding
                    .help("check the spelling with sacctmgr show qos")
                    .lacking(RecordId::Qos(qos.clone())),
            );
        }
        if let Some(partition) = &self.partition {
            ids = ids
                .iter()
                .filter(|id| is_used_in(partition, id, &ids))
                .cloned()
                .collect();
            let is_unknown = live
                .controller
                .as_ref()
                .is_some_and(|controller| self.lacks(controller, partition));
            if faults.is_empty() && (is_unknown || ids.is_empty()) {
                let why = format!("no such job can run in a partition {}", quoted(partition));
                faults.push(Finding::new(Code::NO_MATCH, why).help("sinfo lists the partitions"));
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        Ok(ids
            .iter()
            .filter_map(|id| Some(state.entry(id)?.0))
            .collect())
    }

    fn lacks(&self, controller: &Controller, partition: &Name) -> bool {
        self.selector
            .clusters
            .iter()
            .all(|cluster| *cluster == controller.cluster)
            && !partition.is_empty()
            && !controller
                .partitions
                .iter()
                .any(|known| known.is_named(partition))
    }

    pub fn view<'a>(&self, state: &'a Snapshot, live: &'a Live, id: &'a RecordId) -> View<'a> {
        let qos = match id {
            RecordId::Qos(name) => name.clone(),
            _ => self.qos.clone().unwrap_or_else(|| state.job_qos(id)),
        };
        let controller = live.controller_for(id);
        let setting = JobSetting {
            state,
            live,
            id,
            qos,
        };
        let partitions = controller
            .map(|it| self.partitions(&setting, it))
            .unwrap_or_default();
        let allowed = usable_qos(state, controller, id);
        View {
            id,
            qos: state.qos(&setting.qos).map(|(id, _)| id.name().clone()),
            qos_is_allowed: id.is_qos() || allowed.is_empty() || allowed.contains(&setting.qos),
            other_qos: allowed
                .into_iter()
                .filter(|other| *other != setting.qos)
                .collect(),
            bounds: one_table(&setting, &partitions),
            capacities: partitions
                .iter()
                .filter_map(|it| Policy::new(&setting, it).map(JobCapacity::of))
                .collect(),
            pending: controller
                .map(|it| pending_jobs(state, it, &live.activity.jobs, id))
                .unwrap_or_default(),
        }
    }

    fn partitions<'a>(
        &self,
        setting: &JobSetting,
        controller: &'a Controller,
    ) -> Vec<&'a Partition> {
        let mut partitions = reachable_partitions(setting.state, controller, setting.id);
        if let Some(asked) = self.partition.as_ref().filter(|asked| !asked.is_empty()) {
            partitions.retain(|partition| partition.is_named(asked));
        }
        partitions.retain(|partition| setting.id.is_qos() || partition.admits_qos(&setting.qos));
        partitions
    }
}

fn usage(why: &str) -> Box<Finding> {
    let help = "for example: limits user=NAME account=NAME [cluster= partition= qos=]";
    Finding::new(Code::USAGE, why).help(help).into()
}

/// A job uses the association of its partition, or else the one without a partition.
fn is_used_in(partition: &Name, id: &RecordId, all: &[RecordId]) -> bool {
    let Some(assoc) = id.assoc() else { return true };
    assoc.partition == *partition
        || assoc.partition.is_empty() && !all.contains(&assoc.with_partition(partition).into())
}

/// A partition's QOS adds its rows. It replaces other rows only if every partition has that QOS.
fn one_table<'a>(setting: &JobSetting<'a>, partitions: &[&Partition]) -> Vec<Bound<'a>> {
    let shared = partitions
        .first()
        .copied()
        .filter(|first| partitions.iter().all(|other| other.qos == first.qos));
    let mut bounds = setting.bounds(shared);
    if shared.is_none() {
        let of_partitions = partitions
            .iter()
            .flat_map(|partition| setting.bounds(Some(partition)));
        bounds
            .extend(of_partitions.filter(|bound| matches!(bound.origin, Origin::PartitionQos(_))));
    }
    bounds.sort_by_key(|bound| gpus_first(bound.key));
    bounds
}

pub fn gpus_first(key: &Key) -> impl Ord + use<'_> {
    (
        key.gpu_type().is_none(),
        !key.is_gpu(),
        key.tres().is_none(),
        key.item(),
        key.attribute,
    )
}

fn pending_jobs<'a>(
    state: &Snapshot,
    controller: &Controller,
    jobs: &'a [Job],
    id: &RecordId,
) -> Vec<&'a Job> {
    jobs.iter()
        .filter(|job| !job.running && job_records(state, controller, job).contains(&id))
        .collect()
}
