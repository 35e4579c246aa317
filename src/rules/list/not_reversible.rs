//! What undo cannot put back: usage, and for a coordinator, a limit that was higher.

use std::collections::HashSet;

use crate::finding::{Code, Finding, Severity};
use crate::model::{InForce, Quirk, RecordId};
use crate::plan::{Existence, Plan};
use crate::rules::rule::{Check, Rule, Site};

pub const CODE: Code = Code::warning(
    "not-reversible",
    "Usage is reset, or goes with a deleted record",
);
pub const RULE: Rule = Rule::new(
    CODE,
    &[
        Check::Plan(check),
        Check::Plan(for_coordinator),
        Check::Plan(with_until),
    ],
);

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let mut findings = Vec::new();
    // An undo that brings usage back loses nothing where none has been added since.
    let takes_nothing = |id: &RecordId| site.run.is_undo && site.live.activity.raw_usage(id) == 0;
    for id in plan.resets.iter().filter(|id| !takes_nothing(id)) {
        let amount = match site.live.activity.raw_usage(id) {
            0 => String::new(),
            raw => format!(" (RawUsage={raw})"),
        };
        let below = if id.is_account_assoc() {
            ", with that of all under it"
        } else {
            ""
        };
        findings.push(finding(
            plan,
            id,
            format!("the usage of {id}{amount} is reset{below}"),
        ));
    }
    for id in topmost_deleted(plan) {
        if let raw @ 1.. = site.live.activity.raw_usage(id) {
            let is_moved = plan.moved.iter().any(|(from, _)| from == id);
            let fate = if is_moved {
                "stays behind"
            } else {
                "goes with it"
            };
            findings.push(finding(
                plan,
                id,
                format!("the usage of {id} (RawUsage={raw}) {fate}"),
            ));
        }
    }
    let count = findings.len();
    findings
        .into_iter()
        .next()
        .map(|first| Finding { count, ..first })
}

fn for_coordinator(site: &Site, plan: &Plan) -> Option<Finding> {
    if !site.live.rights.as_ref()?.is_only_coordinator() {
        return None;
    }
    let (id, was) = lowered_for_good(plan)?;
    let why = format!(
        "Slurm lets a coordinator lower a limit and never raise it, so you cannot go back to {} on {}",
        was.key.word_for(was.amount()),
        id.brief()
    );
    let help = "only an operator can undo this";
    Some(Finding::new(CODE, why).help(help).about(id))
}

/// The first limit that a coordinator could not raise again, with the value that it had.
fn lowered_for_good(plan: &Plan) -> Option<(&RecordId, InForce<'_>)> {
    if !plan.before.has(Quirk::BindsCoordinators) {
        return None;
    }
    let mut kept = plan
        .changed()
        .filter(|it| it.existence == Existence::Kept && !it.id.is_qos());
    kept.find_map(|diff| {
        let effects = diff.updates.iter().map(|it| plan.effect(diff.id, &it.key));
        let mut pairs = effects.filter_map(|effect| effect.before.zip(effect.after));
        let (before, _) = pairs.find(|(before, after)| after.amount() < before.amount())?;
        Some((diff.id, before))
    })
}

/// Refuses `--until` for a plan that cannot be reversed.
fn with_until(site: &Site, plan: &Plan) -> Option<Finding> {
    if !site.run.has_until {
        return None;
    }
    let why = (check(site, plan).as_ref().map(Finding::with_count))
        .or_else(|| {
            Some(format!(
                "undo does not cover what is sent unchecked: {}",
                plan.unchecked().first()?
            ))
        })
        .or_else(|| never_cleared(plan))?;
    let finding = Finding::new(
        CODE,
        format!("--until needs a change that can be reversed, and {why}"),
    );
    Some(Finding {
        severity: Severity::Error,
        ..finding.help("make that part a command of its own, without --until")
    })
}

/// A first default account goes with its association.
fn never_cleared(plan: &Plan) -> Option<String> {
    let mut kept = plan.changed().filter(|it| it.existence == Existence::Kept);
    kept.find_map(|diff| {
        let update = diff.settings.iter().find(|it| {
            it.before.is_none()
                && it.key.attribute.row().cleared_by.is_none()
                && it.key.cluster().is_none()
        })?;
        Some(format!(
            "sacctmgr cannot clear the {} of {} again",
            update.key, diff.id
        ))
    })
}

fn finding(plan: &Plan, id: &RecordId, why: String) -> Finding {
    let help = match id.is_qos() && !plan.before.has(Quirk::OnlyResetsQosUsage) {
        true => {
            "undo brings back its RawUsage, but not the minutes that count against GrpTRESMins and GrpWall"
        }
        false => "undo cannot bring usage back",
    };
    Finding::new(CODE, why).help(help).about(id)
}

/// An account's usage includes that of all under it.
pub fn topmost_deleted(plan: &Plan) -> Vec<&RecordId> {
    let deleted: HashSet<&RecordId> = plan.deleted().collect();
    let mut ids: Vec<&RecordId> = plan
        .deleted()
        .filter(|id| id.kind().holds_limits())
        .collect();
    ids.retain(|id| {
        plan.before
            .lineage(id)
            .nth(1)
            .is_none_or(|(parent, _)| !deleted.contains(parent))
    });
    ids
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
            .with_raw_usage("alpha/chem/ada", 90)
            .with_raw_usage("alpha/science", 95)
    }

    #[test]
    fn a_delete_warns_only_where_there_is_usage() {
        rule().says(
            "delete user ada",
            &["warning", "(RawUsage=90) goes with it"],
        );
        rule().says(
            "delete account science",
            &["account science, cluster alpha (RawUsage=95)"],
        );
        rule().says(
            "delete user ada\nadd user ada account=chem\n",
            &["RawUsage=90"],
        );
        rule().is_silent("delete user cy");
    }

    #[test]
    fn a_reset_always_warns() {
        rule().says(
            "modify account chem set RawUsage=0",
            &["is reset, with that of all under it"],
        );
    }

    #[test]
    fn a_coordinator_cannot_raise_a_limit_again() {
        const LINE: &str = "modify user ada set MaxTRES=cpu=8";
        let mut rule = rule();
        rule.is_silent(LINE);
        rule.live.rights = Some(crate::model::Rights {
            accounts: [crate::model::Name::new("chem")].into(),
            ..Default::default()
        });
        rule.says(LINE, &["cannot go back to MaxTRES=cpu=40"]);
        rule.is_silent("modify user ada set MaxJobs=8");
        rule.on_release(23, 11).is_silent(LINE);
    }
}
