//! `modify`, and the values of one known record.

use std::collections::BTreeSet;
use std::slice;

use super::add::create;
use super::assign::{assign, missing_account};
use super::draft::Draft;
use crate::finding::{Code, Finding};
use crate::input::{Action, Command};
use crate::model::{AssocId, Attribute, Name, RecordId, Selector, Settings};
use crate::plan::call::{Call, Operation};
use crate::plan::change::Change;
use crate::plan::select::select;
use crate::text::{only, quoted, shell_line};

/// The danger of a `modify` with no condition. It needs no snapshot.
pub fn unconditional(action: &Action) -> Option<Finding> {
    let Action::Modify(Command { selector, .. }) = action else {
        return None;
    };
    if !selector.is_unconditional() {
        return None;
    }
    let why = format!(
        "there is no condition, so this changes every {}",
        selector.entity.noun()
    );
    Some(
        Finding::new(Code::AllRecords, why)
            .help("if a shell variable was meant to name one, it is unset"),
    )
}

pub fn modify(draft: &mut Draft, command: &Command) {
    let (hits, faults) = select(draft.state, &command.selector);
    draft.step.findings.extend(faults);
    assign_all(draft, &hits, &command.selector, command);
    if let Some(name) = &command.new_name {
        rename(draft, &hits, name);
    }
    if !command.passed_on.is_empty() {
        let operation = Operation::Modify {
            selector: command.selector.clone(),
            settings: Settings::new(),
        };
        draft.step.call_before = Some(Call::new(operation).passing_on(&command.passed_on));
    }
}

pub fn set(draft: &mut Draft, id: &RecordId, command: &Command) {
    if !draft.contains(id) {
        let parent = command.name_for(Attribute::Parent);
        if let Some(assoc) = id.assoc().filter(|assoc| !assoc.is_root()) {
            let above = parent.unwrap_or(&assoc.account);
            if !draft.contains(&AssocId::of_account(&assoc.cluster, above).into()) {
                return draft.report(
                    missing_account(above, &assoc.cluster).help("check the Parent line above"),
                );
            }
        }
        create(draft, id, parent);
    }
    assign_all(draft, slice::from_ref(id), &Selector::of(id), command);
}

fn assign_all(draft: &mut Draft, hits: &[RecordId], selector: &Selector, command: &Command) {
    draft
        .step
        .findings
        .extend(hits.iter().filter_map(unaddressable));
    for assignment in &command.assignments {
        assign(draft, hits, assignment);
    }
    if !command.other_words.is_empty() {
        let words = shell_line(&command.other_words);
        draft.step.unchecked =
            Some(format!("{words} on {} {}", selector.entity.noun(), selector.brief()).into());
    }
}

fn unaddressable(id: &RecordId) -> Option<Finding> {
    let of_assoc = id
        .assoc()
        .into_iter()
        .flat_map(|assoc| [&assoc.account, &assoc.partition]);
    let name = of_assoc
        .chain([id.name()])
        .find(|name| !name.is_addressable())?;
    let why = format!("sacctmgr cannot address {} by name", quoted(name));
    Some(Finding::new(Code::BadName, why).help("rename it, or use sacctmgr with id="))
}

/// Slurm renames the user everywhere, whatever the other conditions say.
fn rename(draft: &mut Draft, hits: &[RecordId], to: &Name) {
    let users: BTreeSet<&Name> = hits.iter().map(RecordId::name).collect();
    if users.is_empty() {
        return;
    }
    let Some(from) = only(users) else {
        return draft.report(
            Finding::new(
                Code::Usage,
                "NewName renames one user, and the conditions match several",
            )
            .help("name that user"),
        );
    };
    if from == to {
        return;
    }
    if draft.contains(&RecordId::User(to.clone())) {
        let why = format!(
            "{from} cannot be renamed: there is a user {} already",
            quoted(to)
        );
        return draft.report(Finding::new(Code::AlreadyExists, why).help("choose another name"));
    }
    draft.step.changes.push(Change::Rename {
        from: from.clone(),
        to: to.clone(),
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn no_condition_is_a_danger() {
        assert!(
            TestSite::seeded().findings("modify qos set GrpJobs=1")[0].starts_with("all-records")
        );
    }

    #[test]
    fn a_rename_covers_all_accounts_and_later_lines_use_the_new_name() {
        let site = TestSite::seeded().after("modify user cy account=chem set NewName=di\nmodify user di account=chem set MaxJobs=7\n");
        assert_eq!(site.own("alpha/chem/di"), "MaxJobs=7");
        assert_eq!(
            site.own("alpha/physics/di"),
            "GrpTRES=gres/gpu:a100=2,mem=1536G"
        );
        assert!(!site.has("user/cy"));
    }

    #[test]
    fn a_rename_takes_one_user_and_a_free_name() {
        assert!(
            TestSite::seeded().findings("modify user ada,cy set NewName=di")[0]
                .contains("match several")
        );
        assert!(
            TestSite::seeded().findings("modify user ada set NewName=cy")[0]
                .starts_with("already-exists")
        );
        assert!(
            TestSite::seeded().findings("delete user cy\nmodify user ada set NewName=cy\n")[0]
                .contains("whom this batch deletes")
        );
    }

    #[test]
    fn what_we_cannot_read_is_passed_on_before_the_limits() {
        assert_eq!(
            TestSite::seeded().calls("modify qos normal set MaxJobsPU=4 Flags=Bogus"),
            [
                "modify qos where name=normal set Flags=Bogus",
                "modify qos where name=normal set MaxJobsPU=4"
            ]
        );
    }

    #[test]
    fn a_name_that_no_condition_can_hold_is_refused() {
        assert!(
            TestSite::seeded()
                .with("alpha/chem/a,b", "")
                .findings("modify user account=chem set MaxJobs=1")[0]
                .starts_with("bad-name")
        );
    }
}
