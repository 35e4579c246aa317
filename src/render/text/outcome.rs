use std::collections::HashSet;

use super::appearance::{Appearance, GREEN, RED};
use super::records;
use crate::finding::{Finding, dangers};
use crate::model::RecordId;
use crate::outcome::{Conclusion, Enforcement, Outcome, Report};
use crate::plan::{Difference, Plan, Readback, Unplanned};
use crate::text::{PROGRAM, counted, plain};

const MAX_LISTED: usize = 100;

pub fn outcome(report: &Report, look: Appearance) -> String {
    let id = report.conclusion.id;
    let revert = id.map_or("The journal has no entry for it.".to_owned(), |id| {
        format!("To revert: {PROGRAM} undo {id}")
    });
    let (verdict, next_step) = match report.conclusion.outcome {
        Outcome::Stored => {
            return report
                .plan()
                .map(|plan| stored(plan, &report.conclusion, &revert, look))
                .unwrap_or_default();
        }
        Outcome::Unchanged => return "Nothing to change.\n".to_owned(),
        Outcome::Pending => return "Dry run: nothing was changed.\n".to_owned(),
        Outcome::Checked => {
            return look.line(
                "",
                "No fault found. Names were not checked: that takes Slurm and --dry-run.",
            );
        }
        Outcome::Refused => return how_to_accept(report, look) + "Nothing was changed.\n",
        Outcome::Failed | Outcome::NotConfirmed => return "Nothing was changed.\n".to_owned(),
        Outcome::NotEnforced if id.is_none() => {
            return look.paint(RED, "It is stored already, but not enforced.") + "\n";
        }
        Outcome::NotEnforced => {
            return format!(
                "{} {revert}\n",
                look.paint(RED, "Stored, but not enforced.")
            );
        }
        Outcome::Partial => (
            "Partly applied.",
            format!(
                " {revert}\nTo finish, fix the cause and run it again; += and -= would count twice."
            ),
        ),
        Outcome::Differs => (
            "What Slurm stored differs from the diff.",
            format!(" {revert}"),
        ),
        Outcome::Unknown => (
            "The result is unknown: the change may have been stored, or may still be.",
            format!(
                "\nWhen Slurm answers, run it again with --dry-run to see what is left.\n{revert}"
            ),
        ),
    };
    let mut text = String::new();
    if let (Some(plan), Some(readback)) = (report.plan(), &report.conclusion.readback) {
        text = details(plan, readback, look);
    }
    for (title, is_done) in [
        ("usage reset on cluster ", true),
        ("usage not reset on cluster ", false),
    ] {
        let clusters = report
            .conclusion
            .usage
            .iter()
            .filter(|it| it.is_done == is_done);
        text += &look.lines(
            title,
            &Vec::from_iter(clusters.map(|it| it.cluster.as_str())),
            MAX_LISTED,
        );
    }
    text += &look.lines(
        "failed or not sent: ",
        &report.conclusion.unsent,
        MAX_LISTED,
    );
    format!("{text}{}{next_step}\n", look.paint(RED, verdict))
}

fn stored(
    plan: &Plan,
    Conclusion {
        id,
        usage,
        enforcement,
        ..
    }: &Conclusion,
    revert: &str,
    look: Appearance,
) -> String {
    if plan.calls.is_empty() {
        return format!("Noted in the journal. {revert}\n");
    }
    let is_usage_verified = !usage.is_empty() && usage.iter().all(|it| it.is_verified);
    if plan.changes().next().is_none() {
        let entry = id
            .map(|id| format!(" It is journal entry {id}."))
            .unwrap_or_default();
        return match is_usage_verified && plan.unchecked().is_empty() {
            true => format!(
                "{}{entry}\n",
                look.paint(GREEN, "slurmctld has the new usage.")
            ),
            false => format!("Sent, and sacctmgr reports no failure.{entry}\n"),
        };
    }
    let is_whole = plan.unchecked().is_empty() && (plan.resets.is_empty() || is_usage_verified);
    let extent = match enforcement {
        _ if !is_whole => ", but for what is not checked".to_owned(),
        Enforcement::Enforced => ", and enforced".to_owned(),
        Enforcement::AsFarAsShown => ", and enforced as far as slurmctld shows".to_owned(),
        Enforcement::NoLimits => "; no limit changes".to_owned(),
        Enforcement::StoredOnly(_) => String::new(),
    };
    let verdict = match enforcement {
        Enforcement::StoredOnly(why) => format!(
            "Stored and verified{extent}; stored only, since {}.",
            plain(why)
        ),
        _ => format!("Stored and verified{extent}."),
    };
    // A terminal would break the command in two.
    let is_too_long = look.wrap && verdict.len() + revert.len() >= look.width.into();
    let gap = if is_too_long { "\n" } else { " " };
    format!("{}{gap}{revert}\n", look.paint(GREEN, &verdict))
}

fn how_to_accept(report: &Report, look: Appearance) -> String {
    let codes: Vec<&str> = dangers(report.findings())
        .into_iter()
        .map(|code| code.name)
        .collect();
    if codes.is_empty() || report.findings().any(Finding::is_error) {
        return String::new();
    }
    look.line(
        "",
        &format!("If this is meant, add --allow {}", codes.join(",")),
    )
}

fn details(
    plan: &Plan,
    Readback {
        differences,
        applied,
    }: &Readback,
    look: Appearance,
) -> String {
    let differing: HashSet<&RecordId> = differences
        .iter()
        .map(|difference| &difference.id)
        .collect();
    let as_planned: Vec<&RecordId> = plan
        .changed()
        .map(|diff| diff.id)
        .filter(|id| !differing.contains(id))
        .collect();
    let mut text = records::heading("applied: ", &as_planned, look);
    for title in [
        "not created: ",
        "not deleted: ",
        "gone: ",
        "there unplanned: ",
    ] {
        let of_title = differences
            .iter()
            .filter(|difference| record_title(plan, difference) == Some(title));
        let ids: Vec<&RecordId> = of_title.map(|difference| &difference.id).collect();
        text += &records::heading(title, &ids, look);
    }
    for (title, untouched) in [("not applied: ", true), ("stored differently: ", false)] {
        let values: Vec<String> = differences
            .iter()
            .filter(|it| it.untouched == untouched)
            .filter_map(value_line)
            .collect();
        text += &look.lines(title, &values, MAX_LISTED);
    }
    let total = counted(applied + differences.len(), "change");
    if *applied == 0 && differences.is_empty() {
        return text;
    }
    text + &look.line("", &format!("As planned: {applied} of {total}."))
}

fn record_title(plan: &Plan, difference: &Difference) -> Option<&'static str> {
    match (&difference.what, plan.before.contains(&difference.id)) {
        (Unplanned::Absent, true) if !difference.untouched => Some("gone: "),
        (Unplanned::Absent, _) => Some("not created: "),
        (Unplanned::Present, true) => Some("not deleted: "),
        (Unplanned::Present, false) => Some("there unplanned: "),
        (Unplanned::Value { .. }, _) => None,
    }
}

fn value_line(difference: &Difference) -> Option<String> {
    let Unplanned::Value {
        key,
        planned,
        stored,
        ..
    } = &difference.what
    else {
        return None;
    };
    let [stored, planned] = [stored, planned].map(|value| key.display_own(value.as_ref()));
    Some(format!(
        "{}: {key} is {stored}, and should be {planned}",
        difference.id
    ))
}
