//! What to make of a name that matches nothing.

use super::draft::{Draft, Miss};
use crate::finding::{Code, Finding};
use crate::input::Command;
use crate::model::{Entity, Name, RecordId, Snapshot};
use crate::plan::manner::Manner;
use crate::plan::select::absent_names;
use crate::text::quoted;

/// `hits` are what the command's conditions hit.
pub fn judge(draft: &mut Draft, command: &Command, hits: &[RecordId]) {
    let faults = absent_names(draft.state, &command.selector, hits);
    report(draft, command, faults, !hits.is_empty());
}

/// A sync script may list someone who has left already, so the rest goes on.
pub fn report(draft: &mut Draft, command: &Command, faults: Vec<Finding>, has_hits: bool) {
    if faults.is_empty() {
        return;
    }
    let is_lenient = match draft.manner {
        Manner::AsSacctmgr | Manner::Link => !has_hits || !command.sets_limit() || draft.is_adding,
        _ => has_hits && !command.sets_limit(),
    };
    if !is_lenient {
        return draft.step.findings.extend(faults);
    }
    draft.step.miss = (!has_hits).then_some(Miss::NoMatch);
    draft.step.skips_names = has_hits;
    let skipped = faults
        .into_iter()
        .map(|fault| fault.into_warning(Code::Skipped));
    draft.step.findings.extend(skipped);
}

/// A delete of what is gone already is no fault, so that a batch can run twice.
pub fn nothing_to_delete(draft: &mut Draft, note: String) {
    draft.step.miss = draft.manner.is_as_sacctmgr().then_some(Miss::AlreadyGone);
    draft.report(Finding::new(Code::Skipped, note));
}

/// Refuses `delete user cy chem`, where the key `account=` was forgotten.
pub fn refuse_mistaken_names(draft: &mut Draft, command: &Command) {
    if !draft.step.skips_names {
        return;
    }
    let entity = command.selector.entity;
    for name in &command.selector.names {
        let Some(noun) = what_else(draft.state, command, name) else {
            continue;
        };
        let why = format!(
            "{} is the name of {} {noun}, and of no {}: sacctmgr would skip it, and hit more than was meant",
            quoted(name),
            if noun == "account" { "an" } else { "a" },
            entity.noun()
        );
        let mut finding = Finding::new(Code::NoMatch, why).help("give it its key, or leave it out");
        let is_condition = match entity {
            Entity::User => matches!(noun, "account" | "cluster" | "partition"),
            _ => entity == Entity::Account && noun == "cluster",
        };
        let word = command.later_names.iter().find(|(later, _)| later == name);
        if let (Some((_, word)), true) = (word, is_condition) {
            finding = finding.edit(*word, 0..0, format!("{noun}="));
        }
        draft.report(finding);
    }
}

/// `None` if it is a name of the command's own entity, or of nothing.
fn what_else(state: &Snapshot, command: &Command, name: &Name) -> Option<&'static str> {
    if state.knows(&command.selector.entity.record(name)) {
        return None;
    }
    let other = Entity::ALL
        .into_iter()
        .find(|other| state.knows(&other.record(name)));
    other.map(Entity::noun).or_else(|| {
        let first = command.selector.names.first()?;
        state
            .of_user(first)
            .any(|assoc| assoc.partition == *name)
            .then_some("partition")
    })
}

#[cfg(test)]
mod tests {
    use crate::finding::Severity::{self, Error, Warning};
    use crate::testing::TestSite;

    fn worst(text: &str) -> Option<Severity> {
        let findings = TestSite::seeded().planned(text).findings;
        findings.iter().map(|finding| finding.severity).max()
    }

    #[test]
    fn an_absent_name_beside_present_ones_is_skipped_unless_a_limit_is_set() {
        for (line, severity) in [
            ("delete user ada,gone", Warning),
            ("delete user ada account=chem,gone", Warning),
            ("modify user ada,gone set Fairshare=3", Warning),
            ("modify user ada,bo account=chem set Fairshare=3", Warning),
            ("add user dee account=chem,gone", Warning),
            ("add coordinator account=chem names=ada,gone", Warning),
            ("modify user ada,gone set MaxJobs=3", Error),
            ("modify user gone set Fairshare=3", Error),
            ("add user dee account=chem DefaultAccount=gone", Error),
        ] {
            assert_eq!(worst(line), Some(severity), "{line}");
        }
    }

    #[test]
    fn the_name_of_something_else_is_refused_with_its_key() {
        for (line, fix) in [
            ("delete user cy chem", Some("delete user cy account=chem")),
            (
                "delete user bo short",
                Some("delete user bo partition=short"),
            ),
            (
                "delete account physics beta",
                Some("delete account physics cluster=beta"),
            ),
            (
                "modify user cy chem set Priority=1",
                Some("modify user cy account=chem set Priority=1"),
            ),
            ("delete account chem ada", None),
            ("delete user cy,workgroup", None),
        ] {
            assert_eq!(worst(line), Some(Error), "{line}");
            assert_eq!(
                TestSite::seeded().fixes(line).first().map(String::as_str),
                fix
            );
        }
    }
}
