use super::absent;
use super::draft::Draft;
use crate::finding::{Code, Finding, Fix};
use crate::input::Command;
use crate::model::{Attribute, Entity, Name, Names, RecordId, Selector, Value};

use super::select::{unknown, whole_records};

pub fn grant(draft: &mut Draft, command: &Command) {
    let (users, accounts) = present(draft, command);
    refuse_clusters(draft, "add", command, &accounts);
    for user in &users {
        edit_rights(draft, user, |rights| rights | &accounts);
    }
}

pub fn revoke(draft: &mut Draft, command: &Command) {
    let (users, accounts) = present(draft, command);
    let mut taken = Names::new();
    for user in &users {
        edit_rights(draft, user, |rights| {
            let kept = if command.selector.accounts.is_empty() {
                Names::new()
            } else {
                rights - &accounts
            };
            taken.extend(rights - &kept);
            kept
        });
    }
    refuse_clusters(draft, "delete", command, &taken);

    if taken.is_empty() && draft.result.findings.is_empty() {
        let why = format!("nobody has such a right: {}", command.selector.brief());
        let help = "a right that comes from a parent account goes only there";
        draft.report(Finding::new(Code::SKIPPED, why).help(help));
    }
}

/// Returns the named users and accounts that exist.
fn present(draft: &mut Draft, command: &Command) -> (Vec<RecordId>, Names) {
    let (
        state,
        Selector {
            names, accounts, ..
        },
    ) = (draft.state, &command.selector);
    let users = whole_records(state, &Selector::named(Entity::User, names.clone()));
    let known = accounts
        .iter()
        .filter(|name| state.contains(&RecordId::Account((*name).clone())));
    let known: Names = known.cloned().collect();
    let faults = [
        unknown(state, Entity::User, names),
        unknown(state, Entity::Account, accounts),
    ];
    let has_hits = !users.is_empty() && (accounts.is_empty() || !known.is_empty());
    absent::report(
        draft,
        command,
        faults.into_iter().flatten().collect(),
        has_hits,
    );
    absent::refuse_mistaken_names(draft, command);
    // sacctmgr refuses the whole line for one unknown name.
    draft.result.line.needs_repair |= draft.result.line.skips_names;
    (users, known)
}

fn edit_rights(draft: &mut Draft, user: &RecordId, edit: impl FnOnce(&Names) -> Names) {
    if let Some(record) = draft.get_mut(user) {
        let rights = edit(record.members(Attribute::Coordinator));
        record.set(&Attribute::Coordinator.into(), Value::set(rights));
    }
}

/// A right holds on every cluster. `cluster=` is harmless only where the accounts are on no other cluster.
fn refuse_clusters(draft: &mut Draft, verb: &str, command: &Command, accounts: &Names) {
    let (state, selector) = (draft.state, &command.selector);
    let others: Names = (accounts.iter().map(|name| RecordId::Account(name.clone())))
        .flat_map(|account| state.assocs_of(&account))
        .map(|assoc| assoc.cluster.clone())
        .filter(|cluster| !selector.clusters.contains(cluster))
        .collect();
    if selector.clusters.is_empty() || others.is_empty() {
        return;
    }
    let why = format!(
        "a coordinator belongs to no cluster, so this would count on {} too",
        Name::join(&others)
    );
    let mut words = vec![verb.to_owned(), "coordinator".to_owned()];
    words.extend(
        Selector {
            clusters: Vec::new(),
            ..selector.clone()
        }
        .words(),
    );
    let finding =
        Finding::new(Code::IGNORED_CONDITION, why).help("if that is meant, leave out cluster=");
    draft.report(finding.fix(Fix::command(words)));
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn users_with_the_same_change_share_a_call() {
        let site = TestSite::seeded().with("user/cy", "Coordinator=chem");
        assert_eq!(
            site.calls("add coordinator account=physics,chem names=ada,bo,cy"),
            [
                "add coordinator name=ada,bo account=chem,physics",
                "add coordinator name=cy account=physics"
            ]
        );
    }

    #[test]
    fn a_delete_takes_one_right_or_all_of_a_user_or_an_account() {
        let site = TestSite::seeded().after("add coordinator account=physics,chem names=ada,bo");
        for (conditions, call) in [
            ("account=chem name=ada", "name=ada account=chem"),
            ("name=ada", "name=ada account=chem,physics"),
            ("account=chem", "name=ada,bo account=chem"),
        ] {
            assert_eq!(
                site.calls(&format!("delete coordinator {conditions}")),
                [format!("delete coordinator {call}")]
            );
        }
    }

    #[test]
    fn a_cluster_is_refused_where_the_right_would_reach_another() {
        let site = TestSite::seeded();
        assert_eq!(
            site.fixes("add coordinator account=physics name=ada cluster=beta"),
            ["add coordinator name=ada account=physics"]
        );
        assert!(
            site.findings("add coordinator account=chem name=ada cluster=alpha")
                .is_empty()
        );
    }

    #[test]
    fn a_right_goes_with_its_account() {
        let site = TestSite::seeded()
            .with("user/bo", "Coordinator=chem,physics")
            .after("delete user cy");
        assert_eq!(
            site.calls("delete account chem"),
            ["delete account name=chem"]
        );
        assert!(
            site.after("delete account chem")
                .own("user/bo")
                .ends_with("Coordinator=physics")
        );
    }
}
