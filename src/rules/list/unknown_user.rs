//! A user without a Unix account can run no job. Plain sacctmgr asks before it adds one, unless it has `-i`.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::model::{Name, RecordId, Snapshot};
use crate::plan::{Existence, Plan};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{quoted, some_of};

pub const CODE: Code = Code::warning("unknown-user", "A user has no Unix account on this host");
pub const RULE: Rule = Rule::new(CODE, &[Check::Whole(check)]);

/// More names than this would bury the message.
const MAX_LISTED: usize = 50;

/// The users to ask the name service about: the new ones of a plan, or else all.
pub fn names_to_check<'a>(state: &'a Snapshot, plan: Option<&'a Plan>) -> BTreeSet<&'a Name> {
    let Some(plan) = plan else {
        return state
            .assocs()
            .filter(|it| it.is_user())
            .map(|it| &it.user)
            .collect();
    };
    let new = plan.diffs().filter(|it| it.existence == Existence::Created);
    let users = new
        .filter(|it| matches!(it.id, RecordId::User(_)))
        .map(|it| it.id.name());
    users.chain(plan.renamed().map(|(_, to)| to)).collect()
}

fn check(site: &Site) -> Vec<Finding> {
    let unknown = match &site.live.unknown_users {
        None => return Vec::new(),
        Some(Ok(unknown)) => unknown,
        Some(Err(why)) => {
            let why = format!(
                "not checked: whether the users have Unix accounts, since the name service did not answer ({why})"
            );
            return vec![Finding::new(Code::NOT_CHECKED, why)];
        }
    };
    let finding = |names: &[Name], help: &str| {
        let (users, have) = if names.len() == 1 {
            ("user", "has")
        } else {
            ("users", "have")
        };
        let listed = some_of(names.iter().map(|it| quoted(it)), MAX_LISTED);
        let why = format!("{users} {listed} {have} no Unix account on this host");
        Some(
            Finding::new(CODE, why)
                .help(help)
                .about(&RecordId::User(names.first()?.clone())),
        )
    };
    match site.is_audit() {
        true => Vec::from_iter(
            unknown
                .chunks(1)
                .filter_map(|it| finding(it, "if they have left, delete user NAME removes them")),
        ),
        false => Vec::from_iter(finding(
            unknown,
            "check the spelling; Slurm takes the name, and no job can run under it until the login exists",
        )),
    }
}
