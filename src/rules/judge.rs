use std::collections::BTreeSet;

use super::fixes;
use super::list::{
    RULES, below_usage, inherited_limit, qos_overrides, tighter_limit_applies, zero_limit,
};
use super::rule::{Check, RunFacts, Site, Subject};
use crate::finding::{Code, Finding};
use crate::in_force::admission::caps::Caps;
use crate::model::{InForce, Live, RecordId, RecordRef, Snapshot};
use crate::plan::Plan;

pub fn codes() -> impl Iterator<Item = Code> {
    let of_rules = RULES
        .iter()
        .map(|rule| rule.code)
        .filter(|it| !Code::SHARED.contains(it));
    Code::SHARED.iter().copied().chain(of_rules)
}

/// The place of a code among the findings of one severity.
pub fn rank(code: Code) -> (usize, &'static str) {
    let place = RULES.iter().position(|rule| rule.code == code);
    (place.unwrap_or(RULES.len()), code.name)
}

fn checks() -> impl Iterator<Item = &'static Check> {
    RULES.iter().flat_map(|rule| rule.checks)
}

pub fn about_plan(plan: &Plan, live: &Live, run: RunFacts) -> Vec<Finding> {
    let site = Site::new(&plan.after, live, Some(plan), run);
    let mut findings = Vec::new();
    let earlier = Caps {
        state: &plan.before,
        live,
    };

    let mut of_grants = BTreeSet::new();
    for diff in plan.diffs() {
        let mut of_record = Vec::new();
        let mut reported = Reported::new();
        for effect in plan.judged_effects(&diff) {
            let Some(limit) = effect.after else { continue };
            let lineage: Vec<RecordRef> = plan.after.lineage(effect.judged_on(diff.id)).collect();
            let before = effect.before.and_then(|it| earlier.of(it));
            if let Some(cap) = site.caps().of(limit) {
                let subject = Subject::new(&lineage, cap, before.map(|it| it.amount));
                of_record.extend(judge(&site, &subject, &mut reported));
            }
        }
        // One QOS may go to thousands of associations, so each of its limits is reported once.
        let granted = plan
            .qos_effects(&diff)
            .into_iter()
            .filter_map(|effect| effect.after);
        let told = granted.flat_map(|limit| judge_grant(&site, diff.id, limit));
        of_record.extend(told.filter(|finding| {
            of_grants.insert((
                finding.code.name,
                finding.record.clone(),
                finding.topic.clone(),
            ))
        }));
        for rule in checks() {
            if let Check::Record(check) = rule {
                of_record.extend(check(&site, &diff));
            }
        }
        findings.extend(of_record.into_iter().map(|finding| finding.at(diff.place)));
    }
    for rule in checks() {
        match rule {
            Check::Plan(check) => findings.extend(check(&site, plan)),
            Check::Whole(check) => findings.extend(check(&site)),
            _ => {}
        }
    }
    // The only limits that a roster sets are the blocks for leavers, which have a warning of their own.
    let of_blocks = [
        zero_limit::CODE,
        below_usage::CODE,
        qos_overrides::CODE,
        tighter_limit_applies::CODE,
        inherited_limit::CODE,
    ];
    findings.retain(|it| !run.is_roster || !of_blocks.contains(&it.code));
    findings.sort_by_cached_key(|finding| rank(finding.code));
    fixes::keep_harmless(&site, &mut findings);
    findings
}

/// The QOS comes before the association, as it does for a job.
fn judge_grant(site: &Site, id: &RecordId, limit: InForce) -> Vec<Finding> {
    let Some(cap) = site.caps().of(limit) else {
        return Vec::new();
    };
    let lineage: Vec<RecordRef> = site
        .state
        .lineage(limit.source)
        .chain(site.state.lineage(id))
        .collect();
    let subject = Subject::new(&lineage, cap, None);
    let findings = checks().filter_map(|rule| match rule {
        Check::Grant(check) => check(site, &subject),
        _ => None,
    });
    findings
        .map(|finding| finding.about(limit.source).on(limit.key))
        .collect()
}

pub fn about_site(state: &Snapshot, live: &Live, run: RunFacts) -> Vec<Finding> {
    let site = Site::new(state, live, None, run);
    let mut findings = Vec::new();
    for rule in checks() {
        if let Check::Audit(check) | Check::Whole(check) = rule {
            findings.extend(check(&site));
        }
    }
    for (source, record) in state
        .records()
        .filter(|(_, record)| record.limits().next().is_some())
    {
        let lineage: Vec<RecordRef> = state.lineage(source).collect();
        for (key, value) in record.own.iter().filter(|(key, _)| key.is_limit()) {
            if let Some(cap) = site.caps().of(InForce { source, key, value }) {
                let subject = Subject::new(&lineage, cap, None);
                findings.extend(judge(&site, &subject, &mut Reported::new()));
            }
        }
    }

    fixes::keep_harmless(&site, &mut findings);
    findings
}

/// Each check, by its place in the list, with a record and a limit that it has reported on.
type Reported = BTreeSet<(usize, RecordId, Option<Box<str>>)>;

/// Two limits of one record may lead a check to the same finding, which is then reported once.
fn judge<'a>(site: &Site<'a>, subject: &Subject<'a>, reported: &mut Reported) -> Vec<Finding> {
    let findings = checks().enumerate().filter_map(|(place, check)| {
        let Check::Limit(check) = check else {
            return None;
        };
        let mut finding = check(site, subject)?.about(subject.id);
        finding
            .topic
            .get_or_insert_with(|| subject.key.to_string().into());
        let is_new = reported.insert((place, subject.id.clone(), finding.topic.clone()));
        is_new.then_some(finding)
    });
    findings.collect()
}
