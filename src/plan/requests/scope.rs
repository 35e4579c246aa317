//! What must be read to simulate an action, and which tables it writes.

use crate::input::{Action, Command};
use crate::model::{Attribute, Entity, Kind, Name, RecordId, Scope, Selector};

pub fn add_action(scope: &mut Scope, action: &Action) {
    match action {
        Action::Add(command) => {
            add_own_records(scope, &command.selector);
            // The user root gets a default account there.
            if command.selector.entity == Entity::Cluster {
                add_own_records(scope, &Selector::named(Entity::User, vec![Name::root()]));
            }
            add_values(scope, command);
        }
        Action::Modify(command) => {
            scope.add_selector(&command.selector);
            add_values(scope, command);
            add_namesakes(scope, command);
            // A cluster's record tells whether its slurmctld, which keeps the usage, has ever registered.
            scope.kinds.extend(command.raw_usage.map(|_| Kind::Cluster));
            scope.lineages |= command.name_for(Attribute::Parent).is_some();
        }
        Action::DeleteWcKeys(command) => add_values(scope, command),
        Action::Delete(Command { selector, .. }) if selector.entity == Entity::User => {
            scope.add_whole_users(selector);
            scope.deleted_users.extend(selector.names.iter().cloned());
            scope.lineages |= selector.names.is_empty();
            scope.add_all_values();
        }
        // Any user may lose a default account with the deleted record, and any list may lose a QOS.
        Action::Delete(Command { selector, .. }) => {
            scope.add_site();
            scope.lineages |= selector.entity == Entity::Account;
        }
        Action::Set(..) | Action::Amend(..) | Action::Remove(_) => scope.add_site(),
        Action::Grant(Command { selector, .. }) | Action::Revoke(Command { selector, .. }) => {
            scope.kinds.extend([Kind::User, Kind::Account]);
            scope.all_users |= selector.names.is_empty();
            scope.add_users(&selector.names, &[]);
            scope.attributes.insert(Attribute::Coordinator);
        }
        Action::PassOn(_) => scope.account_assocs = true,
    }
}

/// A name that matches nothing may be that of something else.
fn add_namesakes(scope: &mut Scope, command: &Command) {
    if command.selector.names.len() > 1 && !command.sets_limit() {
        scope.add_users(&command.selector.names, &[]);
        scope.account_assocs = true;
    }
}

fn add_own_records(scope: &mut Scope, selector: &Selector) {
    if selector.entity == Entity::User {
        scope.add_whole_users(selector);
        scope.attributes.insert(Attribute::DefaultAccount);
    } else {
        scope.kinds.insert(selector.entity.kind());
    }
}

fn add_values(scope: &mut Scope, command: &Command) {
    for assignment in &command.assignments {
        scope.add_key(&assignment.key);
    }
    if command.sets_owner() {
        add_own_records(scope, &command.selector);
    }
    if let Some(name) = &command.new_name {
        scope.add_record(&RecordId::User(name.clone()));
    }
}

pub fn tables_written(action: &Action) -> &'static [Kind] {
    const BOTH: &[Kind] = &[Kind::Qos, Kind::Association];
    let entity = match action {
        Action::Add(command) | Action::Modify(command) => command.selector.entity,
        Action::Set(id, _) | Action::Amend(id, _) => Entity::of(id),
        Action::Delete(command) if command.selector.entity != Entity::Qos => Entity::User,
        Action::DeleteWcKeys(_) | Action::Grant(_) | Action::Revoke(_) => Entity::User,
        Action::Delete(_) | Action::Remove(_) | Action::PassOn(_) => return BOTH,
    };
    if entity == Entity::Qos {
        &[Kind::Qos]
    } else {
        &[Kind::Association]
    }
}

#[cfg(test)]
mod tests {
    use super::Kind;
    use crate::testing::TestSite;

    #[test]
    fn a_limit_of_one_user_reads_little() {
        let scope = TestSite::source("modify user ada account=chem set MaxJobs=1").scope();
        assert!(
            !scope.all_assocs && !scope.users_anywhere && !scope.all_tres && scope.account_assocs
        );
        assert_eq!(scope.kinds, [Kind::Cluster, Kind::Qos].into());
    }

    #[test]
    fn a_rename_or_a_users_own_value_reads_all_of_the_user() {
        for setting in ["NewName=di", "AdminLevel=Operator"] {
            let scope =
                TestSite::source(&format!("modify user ada account=chem set {setting}")).scope();
            assert!(
                scope.users_anywhere && scope.kinds.contains(&Kind::User),
                "{setting}"
            );
        }
    }

    #[test]
    fn the_records_of_a_corrected_line_are_read_too() {
        let scope = TestSite::source("modify user set MaxJobs=1 name=ada").scope();
        assert!(scope.users.contains("ada") && scope.all_tres);
    }

    #[test]
    fn deleting_a_qos_locks_the_associations_too() {
        assert_eq!(
            TestSite::source("modify qos normal set GrpJobs=1").tables_written(),
            [Kind::Qos].into()
        );
        assert_eq!(
            TestSite::source("delete qos normal").tables_written(),
            [Kind::Qos, Kind::Association].into()
        );
    }
}
