//! The table of rules, and what each is run on.

use std::collections::BTreeSet;

use super::site::{Occasion, Site, Subject};
use super::{
    above_capacity, below_usage, breaks_controller, collateral_delete, fixes, in_use,
    inherited_limit, kills_running_jobs, limits_not_enforced, needs, not_checked, not_reversible,
    partition_defaults, partition_sibling, qos_overrides, rounded_value, shared_gpu_escape,
    stale_lineage, strands_jobs, tighter_limit_applies, tiny_memory, unknown_partition,
    unstorable_text, untracked_tres, untyped_gpu_escape, untyped_usage, wrapped_negative,
    zero_limit,
};
use crate::finding::Finding;
use crate::in_force::caps::Caps;
use crate::model::{Held, InForce, Live, RecordId, Snapshot};
use crate::plan::{Plan, RecordDiff};

enum Rule {
    /// Each limit that a plan brings into force, however it does. In an audit: each own one.
    Limit(for<'a> fn(&Site<'a>, &Subject<'a>) -> Option<Finding>),
    /// Each limit of a QOS that a plan gives to an association.
    Grant(for<'a> fn(&Site<'a>, &Subject<'a>) -> Option<Finding>),
    /// Once for a plan.
    Plan(fn(&Site, &Plan) -> Option<Finding>),
    /// Each record that a plan hits.
    Record(fn(&Site, &RecordDiff) -> Vec<Finding>),
    /// Once for a plan, and once in an audit.
    Whole(fn(&Site) -> Vec<Finding>),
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
    Rule::Limit(qos_overrides::on_qos),
    Rule::Limit(tighter_limit_applies::check),
    Rule::Limit(below_usage::check),
    Rule::Whole(kills_running_jobs::check),
    Rule::Limit(above_capacity::check),
    Rule::Limit(shared_gpu_escape::check),
    Rule::Whole(unknown_partition::check),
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
    Rule::Plan(not_reversible::for_coordinator),
    Rule::Plan(unstorable_text::check),
    Rule::Plan(not_checked::of_newer_values),
];

pub fn about_plan(plan: &Plan, live: &Live, occasion: Occasion) -> Vec<Finding> {
    let site = Site::new(&plan.after, live, Some(plan), occasion);
    let mut findings = Vec::new();
    let earlier = Caps {
        state: &plan.before,
        live,
    };
    let mut judged = Vec::new();
    let mut of_grants = BTreeSet::new();
    for diff in plan.diffs() {
        let mut of_record = Vec::new();
        for effect in plan.judged_effects(&diff) {
            let Some(limit) = effect.after else { continue };
            let lineage: Vec<Held> = plan.after.lineage(effect.judged_on(diff.id)).collect();
            let before = effect.before.and_then(|it| earlier.of(it));
            if let Some(cap) = site.caps().of(limit) {
                let subject = Subject::new(&lineage, cap, before.map(|it| it.amount));
                judge(&site, &subject, &mut of_record);
            }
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
        match rule {
            Rule::Plan(check) => findings.extend(check(&site, plan)),
            Rule::Whole(check) => findings.extend(check(&site)),
            _ => {}
        }
    }
    judged.extend(needs::losers(plan).chain(&plan.resets));
    judged.extend(unknown_partition::subjects(plan));
    findings.extend(not_checked::of_dangers(&site, plan));
    findings.extend(not_checked::of_advice(live, judged));
    fixes::keep_harmless(&site, &mut findings);
    findings
}

/// The QOS comes before the association, as it does for a job.
fn judge_grant(site: &Site, id: &RecordId, limit: InForce) -> Vec<Finding> {
    let Some(cap) = site.caps().of(limit) else {
        return Vec::new();
    };
    let lineage: Vec<Held> = site
        .state
        .lineage(limit.source)
        .chain(site.state.lineage(id))
        .collect();
    let subject = Subject::new(&lineage, cap, None);
    let findings = RULES.iter().filter_map(|rule| match rule {
        Rule::Grant(check) => check(site, &subject),
        _ => None,
    });
    findings
        .map(|finding| finding.about(limit.source))
        .collect()
}

pub fn about_site(state: &Snapshot, live: &Live) -> Vec<Finding> {
    let site = Site::new(state, live, None, Occasion::Audit);
    let mut findings = Vec::new();
    for rule in RULES {
        if let Rule::Site(check) | Rule::Whole(check) = rule {
            findings.extend(check(&site));
        }
    }
    for (source, record) in state
        .records()
        .filter(|(_, record)| record.limits().next().is_some())
    {
        let lineage: Vec<Held> = state.lineage(source).collect();
        for (key, value) in record.own.iter().filter(|(key, _)| key.is_limit()) {
            if let Some(cap) = site.caps().of(InForce { source, key, value }) {
                judge(&site, &Subject::new(&lineage, cap, None), &mut findings);
            }
        }
    }
    findings.extend(not_checked::of_advice(
        live,
        state.limit_holders().map(|(id, _)| id),
    ));
    findings.extend(not_checked::of_hidden(&site));
    fixes::keep_harmless(&site, &mut findings);
    findings
}

fn judge<'a>(site: &Site<'a>, subject: &Subject<'a>, findings: &mut Vec<Finding>) {
    for rule in RULES {
        if let Rule::Limit(check) = rule {
            let finding = check(site, subject);
            findings.extend(finding.map(|it| it.about(subject.id).on(subject.key)));
        }
    }
}
