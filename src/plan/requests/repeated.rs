//! A file gives a user's or an account's own values on the lines of its associations, and so may
//! give them several times.

use std::collections::BTreeMap;

use super::request::Request;
use crate::finding::{Code, Finding, Place};
use crate::input::{Action, Assignment, Command, Op};
use crate::model::{Key, RecordId, Snapshot};
use crate::plan::simulate::assign::holder;

/// What one line gives the owner of `hit`.
pub struct OwnerValue<'a> {
    pub hit: RecordId,
    pub assignment: Assignment,
    pub place: &'a Place,
}

/// With `may_edit_one`, where lines disagree, the one that differs from Slurm is taken for the edit.
pub fn requests<'a>(
    owner_values: Vec<OwnerValue>,
    state: &Snapshot,
    may_edit_one: bool,
) -> Vec<Request<'a>> {
    let mut by_value: BTreeMap<(RecordId, Key), Vec<OwnerValue>> = BTreeMap::new();
    for owner_value in owner_values {
        if let Some(value) = holder(&owner_value.hit, &owner_value.assignment.key) {
            by_value.entry(value).or_default().push(owner_value);
        }
    }
    let mut requests = Vec::new();
    for ((id, key), owner_values) in &by_value {
        // Edits of a set add up.
        if key.shape().is_set() {
            requests.extend(owner_values.iter().map(OwnerValue::request));
            continue;
        }
        let stored = state.get(id).and_then(|record| record.own.get(key));
        let is_edit = |owner_value: &&OwnerValue| match &owner_value.assignment.op {
            Op::Set(value) => !key.is_same(stored, Some(value)),
            _ => stored.is_some() || !state.contains(id),
        };
        let Some(edit) = owner_values.iter().find(is_edit) else {
            continue;
        };
        let mut others = (owner_values.iter()).filter(|it| it.assignment.op != edit.assignment.op);
        let rival = others.clone().find(is_edit);
        let conflict = rival.or(others.next()).map(|other| {
            let why = format!(
                "line {} gives {id} another {}",
                other.place.line,
                key.attribute.name()
            );
            let finding = Finding::new(Code::CONFLICTING_VALUES, why);
            match may_edit_one && rival.is_none() {
                true => finding
                    .help("change that line too, or the next run changes the value back")
                    .into_warning(Code::SKIPPED),
                false => finding.help("give it once, or the same on each line"),
            }
        });
        requests.push(Request {
            findings: Vec::from_iter(conflict),
            ..edit.request()
        });
    }
    requests
}

impl OwnerValue<'_> {
    pub fn request<'a>(&self) -> Request<'a> {
        let command = Command::assigning(vec![self.assignment.clone()]);
        Request::new(Action::Amend(self.hit.clone(), command), Some(self.place))
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    fn dump(in_chem: &str, in_physics: &str) -> String {
        format!(
            "Cluster - 'alpha'\nParent - 'chem'\nUser - 'cy':{in_chem}\nParent - 'physics'\nUser - 'cy':{in_physics}\n"
        )
    }

    #[test]
    fn an_edit_of_one_line_counts_with_a_warning_unless_the_file_is_to_be_exact() {
        let site = TestSite::seeded();
        let [old, new] = ["DefaultAccount='physics'", "DefaultAccount='chem'"];
        for text in [dump(old, new), dump(new, old)] {
            assert!(site.after(&text).own("user/cy").ends_with("=chem"));
            assert!(
                site.findings(&text)
                    .concat()
                    .contains("another DefaultAccount")
            );
            assert!(
                site.applied(&text, true, false)
                    .findings
                    .iter()
                    .any(|it| it.is_error())
            );
        }
    }

    #[test]
    fn two_new_values_are_refused() {
        let findings =
            TestSite::seeded().findings(&dump("AdminLevel=Operator", "AdminLevel=Admin"));
        assert!(
            findings.contains(
                &"conflicting-values: line 5 gives user cy another AdminLevel".to_owned()
            ),
            "{findings:?}"
        );
    }
}
