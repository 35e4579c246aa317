//! The last lines of a run.

use std::collections::HashSet;

use super::{GREEN, Look, RED, own_value, records};
use crate::finding::Severity;
use crate::model::RecordId;
use crate::outcome::Outcome;
use crate::pipeline::Report;
use crate::plan::Difference;
use crate::text::{PROGRAM, counted};

const MAX_LISTED: usize = 100;

pub fn outcome(report: &Report, look: Look) -> String {
    let id = report.id.unwrap_or(0);
    let revert = format!("To revert: {PROGRAM} undo {id}");
    match report.outcome {
        Outcome::Stored => {
            let (limits, unchecked) = report
                .plan
                .as_ref()
                .map_or((false, false), |plan| (plan.changed().next().is_some(), plan.unchecked().next().is_some()));
            match (limits, unchecked) {
                (false, _) => "Sent. No limit changed, so nothing was read back.\n".to_owned(),
                (true, false) => format!("{} {revert}\n", look.paint(GREEN, "Stored and verified.")),
                (true, true) => {
                    format!("{} To revert the limits: {PROGRAM} undo {id}\n", look.paint(GREEN, "Stored and verified."))
                }
            }
        }
        Outcome::Unchanged => "Nothing to change.\n".to_owned(),
        Outcome::Pending => "Dry run: nothing was changed.\n".to_owned(),
        Outcome::Checked => look.line("", "No fault found. Names were not checked: that takes Slurm and --dry-run."),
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
            let verdict = look.paint(RED, "The result is unknown: the change may have been stored.");
            format!(
                "{}{verdict}\nWhen Slurm answers, run it again with --dry-run to see what is left.\n{revert}\n",
                details(report, look)
            )
        }
    }
}

fn how_to_accept(report: &Report, look: Look) -> String {
    let findings = || report.findings.iter().chain(&report.late);
    let mut dangers = Vec::from_iter(
        findings().filter(|finding| finding.severity == Severity::Danger).map(|finding| finding.code.name()),
    );
    dangers.dedup();
    if dangers.is_empty() || findings().any(|finding| finding.is_error()) {
        return String::new();
    }
    look.line("", &format!("If this is meant, add --allow {}", dangers.join(",")))
}

fn details(report: &Report, look: Look) -> String {
    let mut text = String::new();
    if let Some((plan, readback)) = report.plan.as_ref().zip(report.readback.as_ref()) {
        let (untouched, wrong): (Vec<&Difference>, Vec<&Difference>) =
            readback.differences.iter().partition(|it| it.untouched);
        let off: HashSet<&RecordId> = readback.differences.iter().map(|it| &it.id).collect();
        text += &records::heading(
            "applied: ",
            &Vec::from_iter(plan.changed().map(|diff| &diff.id).filter(|id| !off.contains(id))),
            look,
        );
        for (title, list) in [("not applied: ", &untouched), ("stored differently: ", &wrong)] {
            text.extend(list.iter().take(look.at_most(MAX_LISTED)).map(|it| look.line(title, &difference(it))));
            text += &look.left_out(list.len(), MAX_LISTED);
        }
        let total = readback.applied + readback.differences.len();
        text += &look.line("", &format!("As planned: {} of {}.", readback.applied, counted(total, "change")));
    }
    text.extend(
        report.unsent.iter().take(look.at_most(MAX_LISTED)).map(|what| look.line("failed or not sent: ", what)),
    );
    text + &look.left_out(report.unsent.len(), MAX_LISTED)
}

fn difference(it: &Difference) -> String {
    match &it.limit {
        Some(limit) => format!(
            "{}: {limit} is {}, and should be {}",
            it.id,
            own_value(limit, it.stored),
            own_value(limit, it.planned)
        ),
        None if it.untouched => format!("{} was not created or deleted", it.id),
        None => format!("{} is gone", it.id),
    }
}
