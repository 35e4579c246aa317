//! What only slurmctld knows. It describes one cluster.

use std::collections::BTreeMap;

use super::activity::{Activity, UsageKey};
use super::attribute::Attribute;
use super::id::RecordId;
use super::key::Key;
use super::name::Name;
use super::partition::{Node, Partition};
use super::quirk::Quirk;
use super::release::Release;
use super::rights::Rights;
use super::snapshot::Snapshot;
use super::stale::{Comparison, Mismatch};
use super::value::Value;

/// Slurm's own job submit plugins that never look at a job's GPUs.
const PLAIN_SUBMIT_PLUGINS: [&str; 7] = [
    "all_partitions",
    "defaults",
    "logging",
    "partition",
    "pbs",
    "require_timelimit",
    "throttle",
];

/// All that slurmctld told us. The rules work without any of it, and then say what they could not check.
#[derive(Debug, Default)]
pub struct Live {
    pub controller: Option<Controller>,
    pub activity: Activity,
    /// Why there is no controller, or else why there is no activity.
    pub failure: Option<String>,
    /// The caller's rights, or `None` if the caller is an administrator or they are not known.
    pub rights: Option<Rights>,
    /// The users who have no Unix account, or why that is not known. It is `None` if nobody was looked up.
    pub unknown_users: Option<Result<Vec<Name>, String>>,
    /// A character of the plan that the database cannot store.
    pub unstorable: Option<char>,
    /// What the slurmctld of each other cluster told us. We ask them only where a plan could harm jobs there.
    pub others: BTreeMap<Name, Live>,
    /// Where slurmctld differs from the database. Only the reports ask for this.
    pub comparison: Comparison,
}

impl Snapshot {
    pub fn with_local(mut self, controller: Option<&Controller>) -> Self {
        self.local_cluster = controller.map(|it| it.cluster.clone());
        self
    }
}

impl Live {
    pub fn new(controller: anyhow::Result<Controller>) -> Self {
        let failure = controller.as_ref().err().map(|error| format!("{error:#}"));
        Self {
            controller: controller.ok(),
            failure,
            ..Self::default()
        }
    }

    pub fn add_activity(&mut self, activity: anyhow::Result<Activity>) {
        match activity {
            Ok(activity) => self.activity = activity,
            Err(error) => self.failure = self.failure.take().or(Some(format!("{error:#}"))),
        }
    }

    /// Whether slurmctld gave the usage and the jobs of the record's cluster.
    pub fn has_activity_for(&self, id: &RecordId) -> bool {
        self.controller_for(id).is_some() && self.failure.is_none()
    }

    /// Under PrivateData, an association without a row may be busy. A QOS always has one.
    pub fn hides_usage(&self, owner: &UsageKey) -> bool {
        matches!(owner, UsageKey::Record(id) if !id.is_qos() && self.has_activity_for(id))
            && self.controller.iter().any(|it| it.keeps_private("usage"))
            && !self.activity.usage.contains_key(owner)
    }

    /// Lists the values of a record that this cluster's slurmctld does not hold as they are stored, each with what it
    /// holds. With no cluster, any slurmctld counts.
    pub fn stale_values<'a>(
        &'a self,
        id: &RecordId,
        cluster: Option<&Name>,
    ) -> impl Iterator<Item = (&'a Key, Option<&'a Value>)> {
        let stale = self.comparison.stale.iter();
        let own =
            stale.filter(move |it| it.id == *id && cluster.is_none_or(|own| it.cluster == *own));
        own.filter_map(|it| match &it.what {
            Mismatch::Value { key, held, .. } => Some((key, held.as_ref())),
            Mismatch::Missing | Mismatch::Kept => None,
        })
    }

    /// Returns the controller if the record's limits apply on that controller's cluster.
    pub fn controller_for(&self, id: &RecordId) -> Option<&Controller> {
        let controller = self.controller.as_ref()?;
        let is_local = id
            .assoc()
            .is_none_or(|assoc| assoc.cluster == controller.cluster);
        is_local.then_some(controller)
    }
}

#[derive(Clone, Debug, Default)]
pub struct Controller {
    pub cluster: Name,
    pub release: Option<Release>,
    /// The words of AccountingStorageEnforce.
    pub enforce: Vec<Name>,
    pub submit_plugins: Vec<Name>,
    /// Whether PriorityType is `priority/basic`, with which no usage is added up.
    pub has_basic_priority: bool,
    pub priority_flags: Vec<Name>,
    pub private_data: Vec<Name>,
    pub gres_types: Vec<Name>,
    /// Whether a job over a partition's limits is rejected, and not only held.
    pub enforces_partition_limits: bool,
    /// PriorityDecayHalfLife in minutes, or `None` if usage does not decay.
    pub half_life: Option<u64>,
    /// PriorityUsageResetPeriod, or `None` if usage is never reset.
    pub reset_period: Option<Name>,
    pub partitions: Vec<Partition>,
}

impl Controller {
    pub fn enforces(&self, word: &str) -> bool {
        self.enforce
            .iter()
            .any(|set| [word, "all"].contains(&set.as_str()))
    }

    /// slurmctld counts what jobs hold only where it enforces limits. Past usage is added up in any case.
    pub fn counts_usage_of(&self, limit: Attribute) -> bool {
        self.enforces("limits") || matches!(limit, Attribute::GrpTRESMins | Attribute::GrpWall)
    }

    /// Whether Slurm stores this limit, and never enforces it.
    pub fn ignores(&self, limit: Attribute) -> bool {
        match limit {
            Attribute::MaxTRESRunMins => true,
            Attribute::MaxTRESRunMinsPU | Attribute::MaxTRESRunMinsPA => {
                self.has(Quirk::IgnoresQosRunMins)
            }
            _ => false,
        }
    }

    /// Whether a job is ended when it reaches a minutes limit.
    pub fn kills_at_limits(&self) -> bool {
        self.enforces("limits") && !self.enforces("safe")
    }

    /// Whether PrivateData keeps others' `jobs` or `usage` from ordinary users.
    pub fn keeps_private(&self, what: &str) -> bool {
        self.private_data.iter().any(|set| set.as_str() == what)
    }

    pub fn has_priority_flag(&self, flag: &str) -> bool {
        self.priority_flags.contains(&Name::new(flag))
    }

    /// A job submit plugin that may change or reject a request for GPUs, in a way that we cannot see.
    pub fn opaque_plugin(&self) -> Option<&Name> {
        self.submit_plugins.iter().find(|plugin| {
            !PLAIN_SUBMIT_PLUGINS.contains(&plugin.trim_start_matches("job_submit/"))
        })
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        quirk.is_in(self.release)
    }

    pub fn partition(&self, name: &Name) -> Option<&Partition> {
        self.partitions.iter().find(|it| it.is_named(name))
    }

    /// Lists each node once, though it may be in several partitions.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        let all = self.partitions.iter().flat_map(|it| &it.nodes);
        let by_name: BTreeMap<&str, &Node> = all.map(|node| (&*node.name, node)).collect();
        by_name.into_values()
    }
}
