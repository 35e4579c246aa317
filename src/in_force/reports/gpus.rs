//! The answer of `gpus`: who may have the GPUs, who has them, and who waits.

use std::collections::{BTreeMap, BTreeSet};

use crate::in_force::admission::caps::Caps;
use crate::in_force::admission::jobs::reachable_partitions;
use crate::in_force::admission::queue::Queue;
use crate::model::{
    Amounts, AssocId, Attribute, InForce, Job, Key, Live, MAX_DEPTH, MAX_TRES, Name, Names,
    RecordId, RecordRef, Shape, Snapshot, Subtree, Tres, UsageKey,
};

pub struct GpuSite<'a> {
    pub cluster: Name,
    /// The account that was asked for, unless that is the whole cluster.
    pub top: Option<&'a RecordId>,
    /// One row for all GPUs, and then one for each type.
    pub hardware: Vec<GpuHardware>,
    /// Each account comes before the accounts under it.
    pub accounts: Vec<GpuRecord<'a>>,
    pub qos: Vec<GpuRecord<'a>>,
}

pub struct GpuHardware {
    pub tres: Tres,
    pub count: Option<u64>,
    pub is_tracked: bool,
    pub in_use: Option<u64>,
    pub waiting: Option<u64>,
    /// The sum of the topmost GrpTRES of the accounts.
    pub account_caps: u64,
    pub qos_caps: u64,
}

pub struct GpuRecord<'a> {
    pub id: &'a RecordId,
    /// How far the record is under the top of the tree.
    pub depth: usize,
    /// One row for all GPUs, and then one for each type that the record limits, uses or waits for.
    pub gpus: Vec<GpuUse<'a>>,
}

pub struct GpuUse<'a> {
    pub tres: Tres,
    /// The record's own limits, with GrpTRES first.
    pub caps: Vec<GpuCap<'a>>,
    /// The GPUs in use, or `None` where PrivateData hides them or slurmctld did not answer.
    pub in_use: Option<u64>,
    pub waiting: Option<u64>,
    /// The sum of the topmost GrpTRES under the record.
    pub caps_below: u64,
    /// How many GPUs of the type the cluster has.
    hardware: Option<u64>,
}

pub struct GpuCap<'a> {
    pub holder: &'a RecordId,
    pub key: &'a Key,
    pub amount: u64,
    /// Whether a request without a type gets past the cap, or `None` if a submit plugin may stop that.
    pub is_escaped: Option<bool>,
}

impl GpuUse<'_> {
    pub fn is_past(&self, cap: u64) -> bool {
        self.hardware.is_some_and(|has| cap > has)
    }

    /// The cap for all jobs together.
    pub fn group_cap(&self) -> Option<u64> {
        let cap = self.caps.iter().find(|it| it.key.attribute.is_group());
        cap.map(|cap| cap.amount)
    }
}

impl GpuRecord<'_> {
    pub fn is_blank(&self) -> bool {
        (self.gpus.iter()).all(|it| it.caps.is_empty() && it.in_use.max(it.waiting) <= Some(0))
    }
}

struct Survey<'a> {
    state: &'a Snapshot,
    live: &'a Live,
    queue: Queue<'a>,
    cluster: Option<Name>,
    /// Whether the slurmctld that answers is this cluster's.
    is_local: bool,
    has: BTreeMap<Tres, Option<u64>>,
    children: BTreeMap<RecordId, Vec<&'a RecordId>>,
}

impl<'a> GpuSite<'a> {
    /// `allocated` is what the nodes say is in use.
    pub fn of(
        state: &'a Snapshot,
        live: &'a Live,
        subtree: &Subtree,
        allocated: Option<&Amounts>,
    ) -> Self {
        let root = RecordId::from(AssocId::root(&subtree.cluster));
        let survey = Survey::new(state, live, &root);
        let whole = survey.tree(survey.tops(&subtree.cluster));
        let accounts_caps =
            |tres: &Tres| sum_of_topmost(whole.iter().filter(|it| it.depth == 0), tres);
        let qos: Vec<GpuRecord> = state
            .all_qos()
            .map(|it| survey.record(it, 0, &[]))
            .collect();
        let tracked = state.tracked.get(&subtree.cluster);
        let hardware = survey.has.iter().map(|(tres, count)| GpuHardware {
            tres: tres.clone(),
            count: *count,
            is_tracked: tracked.is_none_or(|tracked| tracked.contains_key(tres)),
            in_use: allocated.map(|allocated| tres.amount_in(allocated)),
            waiting: (survey.is_local && state.all_qos().all(|(id, _)| survey.queue.is_whole(id)))
                .then(|| total(live.activity.jobs.iter(), false, tres)),
            account_caps: accounts_caps(tres),
            qos_caps: sum_of_topmost(&qos, tres),
        });
        let hardware = hardware.collect();
        let mut site = Self {
            cluster: subtree.cluster.clone(),
            top: None,
            hardware,
            accounts: whole,
            qos,
        };
        if let Some((top, _)) = state
            .entry(&subtree.top_id())
            .filter(|(top, _)| **top != root)
        {
            site.top = Some(top);
            site.accounts = survey.tree(vec![top]);
            let usable = survey.qos_of(&site.accounts);
            site.accounts
                .retain(|it| !it.id.is_user_assoc() || !it.is_blank());
            site.qos.retain(|it| usable.contains(it.id.name()));
        }
        site
    }

    pub fn has_unknown_use(&self) -> bool {
        let mut all = self
            .accounts
            .iter()
            .chain(&self.qos)
            .flat_map(|it| &it.gpus);
        all.any(|gpus| gpus.in_use.is_none() || gpus.waiting.is_none())
    }
}

impl<'a> Survey<'a> {
    fn new(state: &'a Snapshot, live: &'a Live, root: &RecordId) -> Self {
        let cluster = root.assoc().map(|root| &root.cluster);
        let mut children: BTreeMap<RecordId, Vec<&RecordId>> = BTreeMap::new();
        for (id, record) in state.records() {
            if id.assoc().map(|assoc| &assoc.cluster) == cluster {
                let parent = record.parent_of(id);
                parent
                    .into_iter()
                    .for_each(|it| children.entry(it).or_default().push(id));
            }
        }
        let tracked = cluster.and_then(|cluster| state.tracked.get(cluster));
        let mut has: BTreeMap<Tres, Option<u64>> = [(Tres::new(Tres::GPU), None)].into();
        match live.controller_for(root) {
            Some(controller) => {
                let types = controller.nodes().flat_map(|node| node.gpus.keys());
                has.extend(types.map(|tres| (tres.clone(), None)));
                for (tres, count) in &mut has {
                    *count = Some(controller.nodes().map(|node| node.gpus_of(tres)).sum());
                }
            }
            None => has.extend(
                (tracked.into_iter().flatten())
                    .filter(|(tres, count)| tres.is_gpu() && **count > 0)
                    .map(|(tres, count)| (tres.clone(), Some(*count))),
            ),
        }
        Self {
            state,
            live,
            queue: Queue::new(state, live),
            cluster: cluster.cloned(),
            is_local: live.has_activity_for(root),
            has,
            children,
        }
    }

    /// The account root or, where PrivateData hides that, the highest accounts that it shows.
    fn tops(&self, cluster: &Name) -> Vec<&'a RecordId> {
        let accounts = self.state.records().filter(|(id, record)| {
            id.assoc()
                .is_some_and(|it| it.cluster == *cluster && !it.is_user())
                && (record.parent_of(id)).is_none_or(|parent| !self.state.contains(&parent))
        });
        accounts.map(|(id, _)| id).collect()
    }

    /// The QOS that the jobs of these associations may name or have named, and those of their partitions.
    fn qos_of(&self, records: &[GpuRecord]) -> Names {
        let mut names = Names::new();
        for id in records.iter().map(|it| it.id) {
            names.extend(self.state.allowed_qos(id));
            names.extend(
                self.queue
                    .under(id)
                    .iter()
                    .flat_map(|job| Name::list(&job.qos)),
            );
            let partitions = self
                .live
                .controller_for(id)
                .map(|it| reachable_partitions(self.state, it, id));
            names.extend(
                partitions
                    .into_iter()
                    .flatten()
                    .filter_map(|it| it.qos.clone()),
            );
        }
        names
    }

    fn tree(&self, tops: Vec<&'a RecordId>) -> Vec<GpuRecord<'a>> {
        tops.into_iter()
            .flat_map(|id| self.subtree(id, 0))
            .collect()
    }

    fn subtree(&self, id: &'a RecordId, depth: usize) -> Vec<GpuRecord<'a>> {
        let (Some(held), true) = (self.state.entry(id), depth < MAX_DEPTH) else {
            return Vec::new();
        };
        let mut children = self.children.get(id).cloned().unwrap_or_default();
        children.sort_by_key(|child| !child.is_user_assoc());
        let below: Vec<GpuRecord> = (children.into_iter())
            .flat_map(|child| self.subtree(child, depth + 1))
            .collect();
        let own = self.record(held, depth, &below);
        [own].into_iter().chain(below).collect()
    }

    fn record(
        &self,
        (id, record): RecordRef<'a>,
        depth: usize,
        below: &[GpuRecord],
    ) -> GpuRecord<'a> {
        let lineage: Vec<RecordRef> = self.state.lineage(id).collect();
        let stale = Vec::from_iter(self.live.stale_values(id, self.cluster.as_ref()));
        let stored = record
            .own
            .iter()
            .filter(|(key, _)| stale.iter().all(|(it, _)| it != key));
        let held = stale
            .iter()
            .filter_map(|(key, value)| Some((*key, (*value)?)));
        let own = stored.chain(held).filter(|(key, value)| {
            key.is_gpu()
                && key.shape() == Shape::TresList
                && key.attribute != Attribute::MinTRES
                && value.number() <= Some(MAX_TRES)
        });
        let caps: Vec<GpuCap> = own
            .filter_map(|(key, value)| {
                self.cap(
                    &lineage,
                    InForce {
                        source: id,
                        key,
                        value,
                    },
                )
            })
            .collect();
        let limited = caps.iter().filter_map(|cap| cap.key.tres());
        let types: BTreeSet<Tres> = self.has.keys().chain(limited).cloned().collect();
        let mut caps_by_type: BTreeMap<&str, Vec<GpuCap>> = BTreeMap::new();
        for cap in caps {
            caps_by_type.entry(cap.key.item()).or_default().push(cap);
        }
        let mut gpus = Vec::new();
        for tres in types {
            let children = below.iter().filter(|it| it.depth == depth + 1);
            let all = self.has.get(Tres::GPU).copied().flatten();
            let gpu = GpuUse {
                caps: caps_by_type.remove(tres.as_str()).unwrap_or_default(),
                in_use: self.in_use(id, &tres),
                waiting: self.count(id, false, &tres),
                caps_below: sum_of_topmost(children, &tres),
                hardware: self.has.get(&tres).map_or(all.map(|_| 0), |count| *count),
                tres,
            };
            if gpu.tres.gpu_type().is_none()
                || !gpu.caps.is_empty()
                || gpu.in_use.max(gpu.waiting).max(Some(gpu.caps_below)) > Some(0)
            {
                gpus.push(gpu);
            }
        }
        GpuRecord { id, depth, gpus }
    }

    fn cap(&self, lineage: &[RecordRef<'a>], limit: InForce<'a>) -> Option<GpuCap<'a>> {
        let caps = Caps {
            state: self.state,
            live: self.live,
        };
        let (key, amount) = (limit.key, caps.of(limit)?.amount);
        let generic = caps.on_untyped(lineage, key.attribute);
        let is_open = key.gpu_type().is_some() && generic.is_none_or(|cap| cap.amount > amount);
        let controller = self.live.controller_for(limit.source);
        let is_known = controller.is_some_and(|it| it.opaque_plugin().is_none());
        Some(GpuCap {
            holder: limit.source,
            key,
            amount,
            is_escaped: (!is_open || is_known && self.is_local).then_some(is_open),
        })
    }

    fn in_use(&self, id: &RecordId, tres: &Tres) -> Option<u64> {
        let activity = &self.live.activity;
        self.count(id, true, tres).or_else(|| {
            let key = Key::new(Attribute::GrpTRES, Some(tres.clone()));
            let used = activity.used(&UsageKey::Record(id.clone()), &key);
            (self.is_local && activity.has_usage(id)).then(|| used.unwrap_or(0))
        })
    }

    fn count(&self, id: &RecordId, running: bool, tres: &Tres) -> Option<u64> {
        let jobs = self.queue.under(id).iter().copied();
        (self.is_local && self.queue.is_whole(id)).then(|| total(jobs, running, tres))
    }
}

fn total<'a>(jobs: impl Iterator<Item = &'a Job>, running: bool, tres: &Tres) -> u64 {
    (jobs.filter(|job| job.running == running))
        .map(|job| tres.amount_in(&job.tres).saturating_mul(job.tasks))
        .fold(0, u64::saturating_add)
}

/// Adds up each record's GrpTRES or, where it has none, the GrpTRES under it.
fn sum_of_topmost<'a, 'b: 'a>(
    records: impl IntoIterator<Item = &'a GpuRecord<'b>>,
    tres: &Tres,
) -> u64 {
    (records.into_iter().flat_map(|record| &record.gpus))
        .filter(|gpu| gpu.tres == *tres)
        .map(|gpu| gpu.group_cap().unwrap_or(gpu.caps_below))
        .fold(0, u64::saturating_add)
}
