//! Usage cannot be put back, so fair share and the minutes limits start again from 0.

use std::collections::HashSet;

use super::site::Site;
use crate::finding::{Code, Finding};
use crate::model::RecordId;
use crate::plan::Plan;

pub fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let mut findings = Vec::new();
    for id in &plan.resets {
        let amount = match site.live.load.raw_usage(id) {
            0 => String::new(),
            raw => format!(" (RawUsage={raw})"),
        };
        let below = if id.is_account_assoc() {
            ", with that of all under it"
        } else {
            ""
        };
        findings.push(finding(
            id,
            format!("the usage of {id}{amount} is reset{below}"),
        ));
    }
    for id in topmost_deleted(plan) {
        if let raw @ 1.. = site.live.load.raw_usage(id) {
            findings.push(finding(
                id,
                format!("the usage of {id} (RawUsage={raw}) goes with it"),
            ));
        }
    }
    let count = findings.len();
    findings
        .into_iter()
        .next()
        .map(|first| Finding { count, ..first })
}

fn finding(id: &RecordId, why: String) -> Finding {
    Finding::new(Code::NotReversible, why)
        .help("undo cannot bring usage back")
        .about(id)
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
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::NotReversible)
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
}
