use super::draft::Draft;
use super::select::absent_names;
use crate::finding::{Code, Finding};
use crate::input::Command;
use crate::model::{Entity, Name, RecordId, Snapshot};
use crate::plan::tolerance::RequestKind;
use crate::text::quoted;

pub fn judge(draft: &mut Draft, command: &Command, hits: &[RecordId]) {
    let faults = absent_names(draft.state, &command.selector, hits);
    report(draft, command, faults, !hits.is_empty());
}

/// `faults` are the errors about the absent names. `has_hits` tells whether other names match.
pub fn report(draft: &mut Draft, command: &Command, faults: Vec<Finding>, has_hits: bool) {
    if faults.is_empty() {
        return;
    }
    let is_skipped = if draft.tolerance.absent_names {
        !has_hits || !command.sets_limit() || draft.is_adding
    } else {
        // A sync script may list someone who has left already, and a batch must run twice.
        draft.is_deleting && (has_hits || draft.kind == RequestKind::Batch)
    };
    draft.result.line.matches_nothing = !has_hits;
    draft.result.line.skips_names = has_hits && (is_skipped || !command.sets_limit());
    for fault in faults {
        draft.report(if is_skipped {
            fault.into_warning(Code::SKIPPED)
        } else {
            fault
        });
    }
}

/// Refuses `delete user cy chem`, where the key `account=` was forgotten.
pub fn refuse_mistaken_names(draft: &mut Draft, command: &Command) {
    if !draft.result.line.skips_names {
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
        let mut finding =
            Finding::new(Code::NO_MATCH, why).help("give it its key, or leave it out");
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

/// Says what else has this name. Returns `None` if it is a name of the command's own entity, or of nothing.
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
    fn only_a_delete_skips_an_absent_name_in_a_batch_or_beside_present_ones() {
        for (line, severity) in [
            ("delete user ada,gone", Warning),
            ("delete user ada account=chem,gone", Warning),
            ("delete user gone\n", Warning),
            ("delete coordinator account=chem names=ada,gone", Warning),
            ("delete user gone", Error),
            ("modify user ada,gone set Fairshare=3", Error),
            ("modify user ada,gone set Fairshare=3\n", Error),
            ("modify user ada,bo account=chem set Fairshare=3", Error),
            ("add user dee account=chem,gone", Error),
            ("add coordinator account=chem names=ada,gone", Error),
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
