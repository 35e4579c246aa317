//! The table of rules, and what each is run on.

use std::collections::BTreeSet;

use super::site::{Occasion, Site, Subject};
use super::{
    below_usage, breaks_controller, collateral_delete, in_use, inherited_limit, kills_running_jobs,
    limits_not_enforced, not_checked, not_reversible, partition_defaults, partition_sibling,
    qos_overrides, rounded_value, stale_lineage, strands_jobs, tighter_limit_applies, tiny_memory,
    untracked_tres, untyped_gpu_escape, untyped_usage, wrapped_negative, zero_limit,
};
use crate::finding::Finding;
use crate::model::{Held, InForce, Live, RecordId, Snapshot};
use crate::plan::{Effect, Existence, Plan, RecordDiff};

enum Rule {
    /// Each limit that a plan brings into force, however it does. In an audit: each own one.
    Limit(fn(&Site, &Subject) -> Option<Finding>),
    /// Each limit of a QOS that a plan gives to an association.
    Grant(fn(&Site, &Subject) -> Option<Finding>),
    /// Once for a plan.
    Plan(fn(&Site, &Plan) -> Option<Finding>),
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
    Rule::Grant(zero_limit::check),
    Rule::Grant(untyped_gpu_escape::check),
    Rule::Record(qos_overrides::on_grant),
    Rule::Record(breaks_controller::check),
    Rule::Plan(in_use::check),
    Rule::Plan(collateral_delete::check),
    Rule::Plan(stale_lineage::check),
    Rule::Plan(strands_jobs::check),
    Rule::Plan(not_reversible::check),
    Rule::Plan(not_checked::of_wckeys),
];

pub fn about_plan(plan: &Plan, live: &Live, occasion: Occasion) -> Vec<Finding> {
    let site = Site::new(&plan.after, live, Some(plan), occasion);
    let mut findings = Vec::new();
    let mut judged = Vec::new();
    let mut of_grants = BTreeSet::new();
    for diff in plan.diffs() {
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
        // The same QOS may go to thousands.
        let granted = plan
            .qos_effects(&diff)
            .into_iter()
            .filter_map(|effect| effect.after);
        let told = granted.flat_map(|limit| judge_grant(&site, diff.id, limit));
        of_record.extend(told.filter(|finding| of_grants.insert(finding.message.clone())));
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
    for rule in RULES {
        if let Rule::Plan(check) = rule {
            findings.extend(check(&site, plan));
        }
    }
    judged.extend(losers(plan).chain(&plan.resets));
    findings.extend(not_checked::of_advice(live, judged));
    findings
}

/// The QOS comes before the association, as it does for a job.
fn judge_grant(site: &Site, id: &RecordId, limit: InForce) -> Vec<Finding> {
    let lineage: Vec<Held> = site
        .state
        .lineage(limit.source)
        .chain(site.state.lineage(id))
        .collect();
    let subject = Subject::new(&lineage, limit, None);
    let findings = RULES.iter().filter_map(|rule| match rule {
        Rule::Grant(check) => check(site, &subject),
        _ => None,
    });
    findings
        .map(|finding| finding.about(limit.source))
        .collect()
}

/// The QOS and associations that are deleted, or lose a QOS.
fn losers(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let lose_qos = plan
        .changed()
        .filter(|diff| diff.existence == Existence::Kept && !plan.qos_change(diff).lost.is_empty());
    not_reversible::topmost_deleted(plan)
        .into_iter()
        .chain(lose_qos.map(|diff| diff.id))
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

/// The records whose jobs, and those whose usage, the rules need of the controller's cluster.
#[derive(Default)]
pub struct LiveNeeds<'a> {
    pub jobs: Vec<&'a RecordId>,
    pub usage: Vec<&'a RecordId>,
}

pub fn live_needs<'a>(plan: &'a Plan, live: &Live) -> LiveNeeds<'a> {
    let mut needs = LiveNeeds::default();
    for diff in plan
        .diffs()
        .filter(|diff| diff.existence == Existence::Kept)
    {
        for Effect { before, after, .. } in plan.effects(&diff) {
            if let Some(after) =
                after.filter(|after| before.is_none_or(|before| after.amount() < before.amount()))
            {
                let id = judged_on(diff.id, after);
                needs.jobs.push(id);
                needs
                    .usage
                    .extend(after.key.attribute.row().sum.is_some().then_some(id));
            }
        }
    }
    needs.jobs.extend(losers(plan));
    needs.usage.extend(
        not_reversible::topmost_deleted(plan)
            .into_iter()
            .chain(&plan.resets),
    );
    for ids in [&mut needs.jobs, &mut needs.usage] {
        ids.retain(|id| live.controller_for(id).is_some());
    }
    needs
}
