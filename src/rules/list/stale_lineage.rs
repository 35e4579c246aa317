//! On some releases, plain sacctmgr moves an account and leaves the lineages below its children as they were.

use std::collections::BTreeMap;

use crate::finding::{Code, Finding, Fix};
use crate::model::{Attribute, Name, RecordId, Selector, Snapshot};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::counted;

pub const CODE: Code = Code::warning(
    "stale-lineage",
    "A move has left the old lineage on deep associations",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Audit(check)]);

fn check(site: &Site) -> Vec<Finding> {
    let state = site.state;
    let mut by_move: BTreeMap<(&RecordId, Name), Vec<&RecordId>> = BTreeMap::new();
    for (id, lineage) in &state.stale_lineages {
        if let Some(found) = move_behind(state, id, lineage) {
            by_move.entry(found).or_default().push(id);
        }
    }
    let findings = by_move.into_iter().filter_map(|((moved, old_parent), ids)| {
        let why = format!(
            "{} below it, such as {}, kept the lineage from under {old_parent}. Changes to the accounts above them do not reach slurmctld for them",
            counted(ids.len(), "association"),
            ids.iter().min()?
        );
        let parent = state.get(moved)?.name(Attribute::Parent)?;
        let moves = [&old_parent, parent].map(|it| Selector::of(moved).modify_words(vec![format!("Parent={it}")]));
        let help = "move the account back to its old parent, and then here again, with this program. If the old parent is gone, add it for that time";
        Some(Finding::new(CODE, why).help(help).about(moved).fix(Fix::Several(moves.into())))
    });
    findings.collect()
}

/// Finds the lowest account above the association whose parent is another in the stale lineage, with that parent.
fn move_behind<'a>(
    state: &'a Snapshot,
    id: &RecordId,
    lineage: &str,
) -> Option<(&'a RecordId, Name)> {
    let accounts = lineage
        .split("/0-")
        .next()?
        .split('/')
        .filter(|it| !it.is_empty());
    let old = Vec::from_iter([Name::root()].into_iter().chain(accounts.map(Name::new)));
    let accounts = state.lineage(id).filter(|(id, _)| id.is_account_assoc());
    let mut parents = accounts.zip(old.into_iter().rev().skip(1));
    let ((moved, _), old_parent) = parents
        .find(|((_, record), old)| record.name(Attribute::Parent).is_some_and(|it| it != old))?;
    Some((moved, old_parent))
}

#[cfg(test)]
mod tests {
    use crate::testing::{Advised, id};

    #[test]
    fn the_audit_finds_the_move_and_offers_to_make_it_again() {
        let mut rule = Advised::by(super::CODE);
        assert_eq!(rule.in_audit(), [""; 0]);
        let stale = [
            ("alpha/chem/ada", "/old/science/chem/0-ada/"),
            ("alpha/physics/bo/short", "/old/science/physics/0-bo/short/"),
        ];
        (rule.site.0.stale_lineages)
            .extend(stale.map(|(path, lineage)| (id(path), lineage.to_owned())));
        let told = rule.in_audit();
        let [there, back] = ["old", "root"]
            .map(|it| format!("modify account name=science cluster=alpha set Parent={it}"));
        assert!(
            told.len() == 1 && told[0].contains("2 associations"),
            "{told:?}"
        );
        assert!(
            told[0].ends_with(&format!("{there} && safe-sacctmgr {back}")),
            "{told:?}"
        );
    }
}
