//! The conditions of the `show` commands that read a scope.

use crate::model::collation::is_unusual;
use crate::model::{Name, Names, Scope};

/// With more bytes of names than this, reading everything is as fast, and no argument grows too long.
pub const MAX_FILTER_BYTES: usize = 24_000;
/// So few users share the query for the accounts, which saves a process. They do not where their accounts are known,
/// since that condition makes the query ten times as fast on a large site.
const FEW_USERS: usize = 4;
/// slurmdbd makes one join for each subtree.
const MAX_SUBTREES: usize = 50;

/// The conditions of one `show`. With none, it lists everything.
pub type Conditions = Vec<String>;

pub fn list(key: &str, names: &Names) -> Option<String> {
    (!names.is_empty()).then(|| format!("{key}={}", Name::join(names)))
}

/// With an unusual name, everything is read. A Latin-1 database fails the whole query for a name that it cannot hold,
/// and the twin of a long name would not be found.
pub fn is_usable(condition: &str) -> bool {
    condition.len() <= MAX_FILTER_BYTES && !condition.split(['=', ',']).any(is_unusual)
}

/// Returns the conditions of each `show assoc` that the scope needs.
pub fn of_assocs(scope: &Scope) -> Vec<Conditions> {
    let mut queries: Vec<Conditions> = Vec::new();
    let in_accounts = if scope.users_anywhere {
        None
    } else {
        list("account", &scope.user_accounts)
    };
    // An empty user name picks the accounts' own associations.
    let mut of_accounts = scope.account_assocs.then(|| vec!["user=".to_owned()]);
    match (list("user", &scope.users), in_accounts, &mut of_accounts) {
        (None, ..) => {}
        (Some(users), None, Some(of_accounts)) if scope.users.len() <= FEW_USERS => {
            of_accounts.push(users)
        }
        (Some(users), None, _) => queries.push(vec![users]),
        (Some(users), Some(accounts), _) if users.len() > MAX_FILTER_BYTES => {
            queries.push(vec![accounts])
        }
        (Some(users), Some(accounts), _) => queries.push(vec![users, accounts]),
    }
    queries.extend(of_accounts);
    queries.extend(list("account", &scope.members_of).map(|accounts| vec![accounts]));
    queries.extend(
        list("account", &scope.subtrees)
            .map(|accounts| vec![accounts, "WithSubAccounts".to_owned()]),
    );
    let is_too_wide = scope.subtrees.len() > MAX_SUBTREES
        || scope.subtrees.contains("root")
        || queries.iter().flatten().any(|word| !is_usable(word));
    if scope.all_assocs || is_too_wide {
        vec![Conditions::new()]
    } else {
        queries
    }
}

/// The conditions for `show user`, and for the users' default associations.
pub fn of_users(scope: &Scope) -> Conditions {
    match list("user", &scope.users) {
        Some(users) if !scope.all_users && is_usable(&users) => vec![users],
        _ => Conditions::new(),
    }
}
