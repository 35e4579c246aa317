//! The records on which a plan changes what slurmctld must enforce.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{
    Attribute, Key, Names, Quirk, RecordId, Scope, Selector, Snapshot, Value, qos_list,
};
use crate::plan::calls::call::Operation;
use crate::plan::change::Change;
use crate::plan::planned::Plan;
use crate::plan::simulate::select::hits;

#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The associations and QOS that the plan changes, or that it gives a limit which they have already.
    pub records: BTreeSet<RecordId>,
    /// The accounts among those whose descendants inherit the value.
    pub subtrees: BTreeSet<RecordId>,
    pub lists: BTreeMap<RecordId, ListWrite>,
    /// The accounts that were sent a DefaultQOS.
    pub defaults: BTreeSet<RecordId>,
    /// Whether a move has reached every association whose list allows no QOS, wherever that stands.
    pub has_empty_lists: bool,
    /// Whether the plan was checked for the running jobs that it could end, and agreed to.
    pub may_end_jobs: bool,
}

/// What a write has done to slurmctld's copy of one association's QOS list, from the least harm to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ListWrite {
    /// Items such as `+a` and `-b` were sent, which amend the lists below.
    Signs,
    /// A whole list or an empty one was sent. That replaces the lists below, and drops their own signs.
    Whole,
    /// slurmctld may not have the right list even for the association itself.
    Missed,
}

impl Reach {
    pub fn of(plan: &Plan, may_end_jobs: bool) -> Self {
        let mut reach = Self {
            may_end_jobs,
            ..Self::default()
        };
        let is_handed_down =
            |key: &Key| key.attribute.row().is_inherited || key.attribute == Attribute::Parent;
        for (id, target) in &plan.targets {
            let loses_cluster = id.assoc().is_some_and(|it| {
                let cluster = RecordId::Cluster(it.cluster.clone());
                plan.before.contains(&cluster) && !plan.after.contains(&cluster)
            });
            if !id.kind().holds_limits() || loses_cluster {
                continue;
            }
            reach.records.insert(id.clone());
            let updates = target.changes.iter().flat_map(Change::updates);
            let mut keys = updates.map(|it| it.key).chain(target.named.keys().cloned());
            if id.is_account_assoc()
                && plan.before.contains(id)
                && keys.any(|it| is_handed_down(&it))
            {
                reach.subtrees.insert(id.clone());
            }
        }
        for (_, user) in plan.renamed() {
            let assocs = plan.after.of_user(user).cloned();
            reach.records.extend(assocs.map(RecordId::from));
        }
        reach.has_empty_lists = plan.before.has(Quirk::MoveRefillsEmptyLists)
            && reach.subtrees.iter().any(|id| plan.is_moved(id));
        reach.add_lists(plan);
        reach
    }

    /// The calls count here, and not the diff, since even a list that ends as it began may have been sent.
    fn add_lists(&mut self, plan: &Plan) {
        if plan.single_call.is_some() {
            for id in &plan.line.given_qos_lists {
                self.add_list(plan, id, ListWrite::Whole);
            }
        }
        for call in &plan.calls {
            let Operation::Modify { selector, settings } = &call.operation else {
                continue;
            };
            for (key, value) in settings {
                if ![Attribute::QOS, Attribute::DefaultQOS, Attribute::Parent]
                    .contains(&key.attribute)
                {
                    continue;
                }
                let ids = BTreeSet::from_iter(hits(&plan.after, selector));
                for id in &ids {
                    // Within one call, slurmdbd goes by the old values of the accounts above.
                    let is_nested = plan
                        .after
                        .lineage(id)
                        .skip(1)
                        .any(|(it, _)| ids.contains(it));
                    match key.attribute {
                        Attribute::Parent if !keeps_old_qos(plan, id) => {}
                        Attribute::Parent => self.add_list(plan, id, ListWrite::Missed),
                        _ if is_nested => self.add_list(plan, id, ListWrite::Missed),
                        Attribute::QOS => self.add_list(plan, id, sent(plan, id, value.as_ref())),
                        _ => self
                            .defaults
                            .extend(id.is_account_assoc().then(|| id.clone())),
                    }
                    if is_nested && key.attribute == Attribute::DefaultQOS {
                        self.defaults.insert(id.clone());
                    }
                }
            }
        }
    }

    fn add_list(&mut self, plan: &Plan, id: &RecordId, write: ListWrite) {
        if plan.after.contains(id) && (id.is_account_assoc() || write == ListWrite::Missed) {
            let known = self.lists.entry(id.clone()).or_insert(write);
            *known = write.max(*known);
        }
    }

    /// Whether the plan may need a repair that running it again would not bring about.
    pub fn goes_below(&self) -> bool {
        !self.subtrees.is_empty() || self.has_qos_writes()
    }

    pub fn has_qos_writes(&self) -> bool {
        !self.lists.is_empty() || !self.defaults.is_empty() || self.has_empty_lists
    }

    pub fn ids<'a>(&'a self, state: &'a Snapshot) -> BTreeSet<&'a RecordId> {
        let below = state.at_or_below(&self.subtrees);
        self.records.iter().chain(below).collect()
    }

    /// What must be read to compare all of it, and to repair it.
    pub fn scope(&self) -> Scope {
        let mut scope = Scope {
            lineages: true,
            all_assocs: self.has_empty_lists,
            ..Scope::default()
        };
        scope.add_context(true);
        let tops = self.subtrees.iter().chain(self.lists.keys());
        for id in tops.chain(&self.defaults) {
            scope.add_selector(&Selector::of(id));
        }
        self.records.iter().for_each(|id| scope.add_record(id));
        scope
    }
}

/// slurmctld keeps the signs of an association that was added while it ran as they are, and does not resolve
/// them. An opposite sign then finds nothing to take away.
fn sent(plan: &Plan, id: &RecordId, list: Option<&Value>) -> ListWrite {
    let items = Value::members(list);
    if items.is_empty() || qos_list::replaces_parents(items) {
        return ListWrite::Whole;
    }
    let is_opposed = |state| opposing(state, id, items).next().is_some();
    if is_opposed(&plan.before) || is_opposed(&plan.after) {
        ListWrite::Missed
    } else {
        ListWrite::Signs
    }
}

/// Whether slurmctld would keep a QOS list or a default that the moved account inherited at its old place.
fn keeps_old_qos(plan: &Plan, id: &RecordId) -> bool {
    let handed_down = |state: &Snapshot| {
        let above = state.lineage(id).skip(1);
        let lists = above.map(|(_, record)| record.members(Attribute::QOS).clone());
        let default = state.in_force(id, &Attribute::DefaultQOS.into());
        (
            Vec::from_iter(lists.filter(|list| !list.is_empty())),
            default.map(|it| it.value.clone()),
        )
    };
    plan.before.has(Quirk::MoveKeepsOldValues)
        && handed_down(&plan.before) != handed_down(&plan.after)
}

/// The association and those above it whose own signs say the opposite of one of these items.
pub(super) fn opposing<'a>(
    state: &'a Snapshot,
    id: &RecordId,
    items: &'a Names,
) -> impl Iterator<Item = &'a RecordId> + use<'a> {
    let lists = state
        .lineage(id)
        .map(|(id, it)| (id, it.members(Attribute::QOS)));
    lists
        .take_while(|(_, list)| !qos_list::replaces_parents(list))
        .filter(|(_, list)| qos_list::contradict(list, items))
        .map(|(id, _)| id)
}
