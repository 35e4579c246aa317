//! The table of rules, and what each is run on.

use std::collections::BTreeSet;

use super::site::{Occasion, Site, Subject};
use super::{
    below_usage, inherited_limit, kills_running_jobs, limits_not_enforced, not_checked,
    partition_defaults, partition_sibling, qos_overrides, rounded_value, tighter_limit_applies,
    tiny_memory, untracked_tres, untyped_gpu_escape, untyped_usage, wrapped_negative, zero_limit,
};
use crate::finding::Finding;
use crate::model::{Held, InForce, Key, Live, RecordId, Snapshot};
use crate::plan::{Effect, Existence, Plan, RecordDiff};

enum Rule {
    /// Each limit that a plan brings into force, however it does. In an audit: each own one.
    Limit(fn(&Site, &Subject) -> Option<Finding>),
    /// Each record that a plan hits.
    Record(fn(&Site, &RecordDiff) -> Vec<Finding>),
    /// Once in an audit.
    Site(fn(&Site) -> Vec<Finding>),
}

const RULES: &[Rule] = &[
    Rule::Limit(wrapped_negative::check),
    Rule::Limit(tiny_memory::check),
    Rule::Limit(zero_limit::check),
    Rule::Limit(untyped_gpu_escape::check),
    Rule::Limit(untracked_tres::check),
    Rule::Site(untracked_tres::on_nodes),
    Rule::Limit(untyped_usage::check),
    Rule::Limit(limits_not_enforced::check),
    Rule::Site(limits_not_enforced::on_cluster),
    Rule::Limit(qos_overrides::check),
    Rule::Limit(tighter_limit_applies::check),
    Rule::Limit(below_usage::check),
    Rule::Limit(kills_running_jobs::check),
    Rule::Limit(partition_sibling::check),
    Rule::Limit(partition_defaults::check),
    Rule::Record(rounded_value::check),
    Rule::Record(inherited_limit::check),
];

pub fn about_plan(plan: &Plan, live: &Live, occasion: Occasion) -> Vec<Finding> {
    let site = Site::new(&plan.after, live, Some(plan), occasion);
    let mut findings = Vec::new();
    let mut judged = Vec::new();
    for diff in plan
        .diffs()
        .filter(|diff| diff.existence != Existence::Deleted)
    {
        let mut of_record = Vec::new();
        for effect in plan.effects(&diff) {
            let Some(limit) = effect.after else { continue };
            let lineage: Vec<Held> = plan.after.lineage(judged_on(diff.id, limit)).collect();
            judge(
                &site,
                &Subject::new(&lineage, limit, effect.before),
                &mut of_record,
            );
            judged.push(diff.id);
        }
        for rule in RULES {
            if let Rule::Record(check) = rule {
                of_record.extend(check(&site, &diff));
            }
        }
        // Two values of one record may lead to the same remark.
        let mut seen = BTreeSet::new();
        of_record.retain(|finding| seen.insert(finding.message.clone()));
        findings.extend(of_record.into_iter().map(|finding| finding.at(diff.place)));
    }
    findings.extend(not_checked::of_advice(live, judged));
    findings
}

pub fn about_site(state: &Snapshot, live: &Live) -> Vec<Finding> {
    let site = Site::new(state, live, None, Occasion::Audit);
    let mut findings = Vec::new();
    for rule in RULES {
        if let Rule::Site(check) = rule {
            findings.extend(check(&site));
        }
    }
    for (source, record) in state
        .records()
        .filter(|(_, record)| record.limits().next().is_some())
    {
        let lineage: Vec<Held> = state.lineage(source).collect();
        for (key, value) in record.own.iter().filter(|(key, _)| key.is_limit()) {
            judge(
                &site,
                &Subject::new(&lineage, InForce { source, key, value }, None),
                &mut findings,
            );
        }
    }
    findings.extend(not_checked::of_advice(
        live,
        state.limit_holders().map(|(id, _)| id),
    ));
    findings
}

fn judge(site: &Site, subject: &Subject, findings: &mut Vec<Finding>) {
    for rule in RULES {
        if let Rule::Limit(check) = rule {
            findings.extend(check(site, subject).map(|finding| finding.about(subject.id)));
        }
    }
}

/// A Grp limit binds its holder's whole subtree as one.
fn judged_on<'a>(id: &'a RecordId, limit: InForce<'a>) -> &'a RecordId {
    if limit.key.attribute.is_group() {
        limit.source
    } else {
        id
    }
}

/// The limits whose usage and jobs matter: those that get tighter on the controller's cluster.
pub fn lowered<'a>(plan: &'a Plan, live: &Live) -> Vec<(&'a RecordId, &'a Key)> {
    let mut lowered = Vec::new();
    for diff in plan
        .diffs()
        .filter(|diff| diff.existence == Existence::Kept && live.controller_for(diff.id).is_some())
    {
        for Effect { before, after, .. } in plan.effects(&diff) {
            if let Some(after) =
                after.filter(|after| before.is_none_or(|before| after.amount() < before.amount()))
            {
                lowered.push((judged_on(diff.id, after), after.key));
            }
        }
    }
    lowered
}
