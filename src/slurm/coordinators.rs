//! A coordinator's own rights. `show user` lists them together with those that come from a parent
//! account, or from the flag UsersAreCoords.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value as Json;

use super::client::{Slurm, is_denial};
use super::conditions;
use crate::model::{Attribute, Kind, Name, Names, Quirk, RecordId, Rights, Snapshot, Value};

impl Slurm {
    pub(super) fn keep_own_rights(&self, snapshot: &mut Snapshot) -> Result<()> {
        let shown: HashMap<Name, Names> = (snapshot.records())
            .map(|(id, record)| (id.name(), record.members(Attribute::Coordinator)))
            .filter(|(_, rights)| !rights.is_empty())
            .map(|(user, rights)| (user.clone(), rights.clone()))
            .collect();
        if shown.is_empty() {
            return Ok(());
        }
        let mut own = HashMap::new();
        if !snapshot.has(Quirk::LacksJson) {
            let mut words = vec!["user", "WithCoord"];
            let users = conditions::list("user", &shown.keys().cloned().collect());
            words.extend(
                users
                    .as_deref()
                    .filter(|users| conditions::is_usable(users)),
            );
            own.extend(
                self.json_list("users", &words)
                    .iter()
                    .filter_map(direct_rights),
            );
        }
        if shown.keys().any(|user| !own.contains_key(user)) {
            own = self.inferred_rights(snapshot, shown)?;
        }
        for (user, rights) in own {
            if let Some(record) = snapshot.get_mut(&RecordId::User(user)) {
                record.set(&Attribute::Coordinator.into(), Value::set(rights));
            }
        }
        Ok(())
    }

    pub fn is_operator(&self, user: &str) -> bool {
        let users = self.records(
            Kind::User,
            &[format!("name={user}")],
            &[Attribute::AdminLevel],
        );
        users
            .iter()
            .flatten()
            .any(|(_, record)| record.get(Attribute::AdminLevel).is_some())
    }

    /// Gives `None` for an administrator, and for a user of whom slurmdbd shows no record, as it often is for SlurmUser.
    pub fn rights_of(&self, user: &str) -> Option<Rights> {
        let conditions = [format!("name={user}"), "WithCoord".to_owned()];
        let attributes = [Attribute::AdminLevel, Attribute::Coordinator];
        let users = self.records(Kind::User, &conditions, &attributes).ok()?;
        let (_, record) = users.first()?;
        let level = record.name(Attribute::AdminLevel);
        level
            .is_none_or(|it| *it == Name::new("Operator"))
            .then(|| Rights {
                user: Name::new(user),
                is_operator: level.is_some(),
                accounts: record.members(Attribute::Coordinator).clone(),
            })
    }

    /// Whether slurmdbd denies the caller a read that is for operators or, with `is_for_administrators`, for
    /// administrators. A name proves nothing, since SlurmUser, a token and a wrapper script all give more rights.
    pub fn denies_read(&self, is_for_administrators: bool) -> bool {
        let words: &[&str] = match is_for_administrators {
            true => &["-nP", "show", "stats"],
            false => &["-nP", "show", "wckey", "user=root"],
        };
        let is_denied = |said: &str| is_denial(said) || said.contains("doesn't have privilege");
        self.run_alone(words).is_ok_and(|it| is_denied(&it.stderr))
    }

    /// A right is an own right unless the user has it on a parent too. If it is both, the releases without JSON list
    /// the user twice.
    fn inferred_rights(
        &self,
        snapshot: &Snapshot,
        mut shown: HashMap<Name, Names>,
    ) -> Result<HashMap<Name, Names>> {
        let lists = self.cells(Kind::Account, &["WithCoord".to_owned()], &["Coordinators"])?;
        let lists: HashMap<&Name, Vec<Name>> = lists
            .iter()
            .map(|(id, cells)| (id.name(), Name::list(&cells.concat())))
            .collect();
        for (user, rights) in &mut shown {
            let all = rights.clone();
            rights.retain(|account| {
                let listed = lists
                    .get(account)
                    .into_iter()
                    .flatten()
                    .filter(|it| *it == user);
                listed.count() > 1 || !parents(snapshot, account).any(|parent| all.contains(parent))
            });
        }
        Ok(shown)
    }
}

fn direct_rights(user: &Json) -> Option<(Name, Names)> {
    let direct = user["coordinators"]
        .as_array()?
        .iter()
        .filter(|right| right["direct"] == true);
    let accounts = direct
        .filter_map(|right| right["name"].as_str())
        .map(Name::new);
    Some((Name::new(user["name"].as_str()?), accounts.collect()))
}

fn parents<'a>(snapshot: &'a Snapshot, account: &Name) -> impl Iterator<Item = &'a Name> {
    let assocs = snapshot
        .assocs_of(&RecordId::Account(account.clone()))
        .into_iter();
    assocs.filter_map(|assoc| snapshot.get(&assoc.clone().into())?.name(Attribute::Parent))
}
