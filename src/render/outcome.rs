//! The last lines of a run.

use std::collections::HashMap;

use super::{GREEN, Look, RED, own_value, records};
use crate::finding::Severity;
use crate::model::RecordId;
use crate::outcome::{Outcome, Report};
use crate::plan::{Difference, Fate, Plan, RecordDiff};
use crate::text::{PROGRAM, counted};

const MAX_LISTED: usize = 100;

pub fn outcome(report: &Report, look: Look) -> String {
    let id = report.id.unwrap_or(0);
    let revert = format!("To revert: {PROGRAM} undo {id}");
    match report.outcome {
        Outcome::Stored => stored(report, id, look),
        Outcome::Unchanged => "Nothing to change.\n".to_owned(),
        Outcome::Pending => "Dry run: nothing was changed.\n".to_owned(),
        Outcome::Checked => look.line(
            "",
            "No fault found. Names were not checked: that takes Slurm and --dry-run.",
        ),
        Outcome::Refused => how_to_accept(report, look) + "Nothing was changed.\n",
        Outcome::Failed | Outcome::NotConfirmed => "Nothing was changed.\n".to_owned(),
        Outcome::Partial => {
            let verdict = look.paint(RED, "Partly applied.");
            format!(
                "{}{verdict} {revert}\nTo finish, mend the cause and run it again; += and -= would count twice.\n",
                details(report, look)
            )
        }
        Outcome::Differs => format!(
            "{}{} {revert}\n",
            details(report, look),
            look.paint(RED, "What Slurm stored differs from the diff.")
        ),
        Outcome::Unknown => {
            let verdict = look.paint(
                RED,
                "The result is unknown: the change may have been stored.",
            );
            format!(
                "{}{verdict}\nWhen Slurm answers, run it again with --dry-run to see what is left.\n{revert}\n",
                details(report, look)
            )
        }
    }
}

/// undo reverts only the limits of records that stay.
fn stored(report: &Report, id: u64, look: Look) -> String {
    let changed = || report.plan.iter().flat_map(Plan::changed);
    let verified = look.paint(GREEN, "Stored and verified.");
    let more = report
        .plan
        .iter()
        .flat_map(Plan::unchecked)
        .next()
        .is_some()
        || changed().any(|diff| diff.fate != Fate::Kept);
    if changed().any(|diff| diff.fate == Fate::Kept) {
        format!(
            "{verified} To revert{}: {PROGRAM} undo {id}\n",
            if more { " the limits" } else { "" }
        )
    } else if changed().next().is_some() {
        format!("{verified} It is journal entry {id}.\n")
    } else {
        format!("Sent as typed; no limit changed. It is journal entry {id}.\n")
    }
}

fn how_to_accept(report: &Report, look: Look) -> String {
    let findings = || report.findings.iter().chain(&report.late);
    let mut dangers = Vec::from_iter(
        findings()
            .filter(|finding| finding.severity == Severity::Danger)
            .map(|finding| finding.code.name()),
    );
    dangers.dedup();
    if dangers.is_empty() || findings().any(|finding| finding.is_error()) {
        return String::new();
    }
    look.line(
        "",
        &format!("If this is meant, add --allow {}", dangers.join(",")),
    )
}

fn details(report: &Report, look: Look) -> String {
    let mut text = String::new();
    if let Some((plan, readback)) = report.plan.as_ref().zip(report.readback.as_ref()) {
        // Whether it is the whole record that is off.
        let off: HashMap<&RecordId, bool> = readback
            .differences
            .iter()
            .map(|it| (&it.id, it.limit.is_none()))
            .collect();
        let ids = |wanted: &dyn Fn(&RecordDiff) -> bool| {
            Vec::from_iter(
                plan.changed()
                    .filter(|diff| wanted(diff))
                    .map(|diff| &diff.id),
            )
        };
        text += &records::heading("applied: ", &ids(&|diff| !off.contains_key(&diff.id)), look);
        for (title, fate) in [
            ("not created: ", Fate::Created),
            ("not deleted: ", Fate::Deleted),
            ("gone: ", Fate::Kept),
        ] {
            text += &records::heading(
                title,
                &ids(&|diff| diff.fate == fate && off.get(&diff.id) == Some(&true)),
                look,
            );
        }
        for (title, untouched) in [("not applied: ", true), ("stored differently: ", false)] {
            let list = Vec::from_iter(
                readback
                    .differences
                    .iter()
                    .filter(|it| it.untouched == untouched)
                    .filter_map(difference),
            );
            text.extend(
                list.iter()
                    .take(look.at_most(MAX_LISTED))
                    .map(|line| look.line(title, line)),
            );
            text += &look.left_out(list.len(), MAX_LISTED);
        }
        let total = readback.applied + readback.differences.len();
        text += &look.line(
            "",
            &format!(
                "As planned: {} of {}.",
                readback.applied,
                counted(total, "change")
            ),
        );
    }
    text.extend(
        report
            .unsent
            .iter()
            .take(look.at_most(MAX_LISTED))
            .map(|what| look.line("failed or not sent: ", what)),
    );
    text + &look.left_out(report.unsent.len(), MAX_LISTED)
}

fn difference(it: &Difference) -> Option<String> {
    let limit = it.limit.as_ref()?;
    Some(format!(
        "{}: {limit} is {}, and should be {}",
        it.id,
        own_value(limit, it.stored),
        own_value(limit, it.planned)
    ))
}
