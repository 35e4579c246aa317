//! Plays the transaction log from its start. The log has no old values, so each is what the rows before left.

use std::collections::{BTreeSet, HashSet};

use super::columns::{Ids, SIGNED_QOS, attribute_in};
use super::filter::Filter;
use super::logged::{Logged, LoggedChange, LoggedValue, PlainWrite, Transaction};
use super::rows::Rows;
use super::sql::{self, SqlAssignment, SqlRow};
use crate::model::{AssocId, Attribute, Key, Kind, Name, Names, Record, RecordId, Value};
use crate::text::only;

/// `log` is in the order of its numbers. Returns the writes that may fit the filter's records.
pub fn replay(log: &[Transaction], ids: Ids, filter: &Filter) -> Vec<PlainWrite> {
    let filter = &filter.widened();
    let mut replay = Replay {
        ids,
        filter,
        rows: Rows::default(),
        coordinators: Names::new(),
        deleted: HashSet::new(),
        changes: Vec::new(),
    };
    replay.name_erased_qos(log);
    let told = log.iter().filter_map(|transaction| {
        replay.take(transaction);
        let changes = Vec::from_iter(replay.changes.drain(..).filter(|it| filter.fits_logged(it)));
        (!changes.is_empty()).then(|| PlainWrite {
            number: transaction.number,
            time: transaction.time,
            actor: transaction.actor.clone(),
            changes,
        })
    });
    told.collect()
}

pub fn renames(log: &[Transaction]) -> impl DoubleEndedIterator<Item = (Name, Name)> {
    log.iter().filter_map(rename_in)
}

fn rename_in(transaction: &Transaction) -> Option<(Name, Name)> {
    if transaction.action != "Modify Users" {
        return None;
    }
    let from = only(sql::names(&transaction.condition))?;
    let row = row_of(&sql::assignments(&transaction.info).0);
    Some((
        Name::new(from),
        Name::new(row.get("name").filter(|it| !it.is_empty())?),
    ))
}

fn row_of(assignments: &[SqlAssignment]) -> SqlRow {
    let mut row = SqlRow::added();
    assignments.iter().for_each(|it| row.assign(it));
    row
}

struct Replay<'a> {
    ids: Ids,
    filter: &'a Filter,
    rows: Rows,
    coordinators: Names,
    /// Some releases log an add or a delete twice.
    deleted: HashSet<RecordId>,
    /// The changes of the transaction at hand.
    changes: Vec<Logged>,
}

impl Replay<'_> {
    /// An add has a QOS's name, and a delete has its id. Where the log is whole and only one QOS is in doubt, they
    /// match.
    fn name_erased_qos(&mut self, log: &[Transaction]) {
        let is_whole = log.first().is_some_and(|it| it.number == 1);
        let known = Names::from_iter(self.ids.qos.values().cloned());
        let mut in_doubt = Names::new();
        for transaction in log {
            let condition = &transaction.condition;
            let (id, name) = match transaction.action.as_str() {
                "Add QOS" => {
                    in_doubt.extend(Some(Name::new(condition)).filter(|it| !known.contains(it)));
                    continue;
                }
                "Modify QOS" => {
                    let all = sql::assignments(&transaction.info).0;
                    (
                        all.iter().find_map(|it| it.only_for),
                        only(sql::names(condition)).map(Name::new),
                    )
                }
                "Remove QOS" if is_whole => {
                    (only(sql::numbers(condition)), only(&in_doubt).cloned())
                }
                _ => continue,
            };
            if let Some((id, name)) = id
                .zip(name)
                .filter(|(id, _)| !self.ids.qos.contains_key(id))
            {
                in_doubt.remove(&name);
                self.ids.qos.insert(id, name);
            }
        }
    }

    fn take(&mut self, transaction: &Transaction) {
        let Some((verb, noun)) = transaction.action.split_once(' ') else {
            return;
        };
        let kind = match noun {
            "Associations" => Kind::Association,
            "Users" => Kind::User,
            "Accounts" => Kind::Account,
            "QOS" => Kind::Qos,
            "Clusters" => Kind::Cluster,
            "Account Coord" | "Account Coords" => return self.rights(transaction, verb == "Add"),
            _ => return,
        };
        match verb {
            "Add" => self.add(transaction, kind),
            "Modify" => self.modify(transaction, kind),
            "Remove" => (self.hit(transaction, kind).iter()).for_each(|(id, _)| self.remove(id)),
            _ => {}
        }
    }

    fn tell(&mut self, id: &RecordId, what: LoggedChange) {
        let id = id.clone();
        self.changes.push(Logged { id, what });
    }

    /// The records that the condition names, each with its id if that is known.
    fn hit(&self, transaction: &Transaction, kind: Kind) -> Vec<(RecordId, Option<u32>)> {
        let (condition, ids) = (&transaction.condition, &self.ids);
        let numbers = sql::numbers(condition);
        match kind {
            Kind::Association => {
                let assoc = |id| ids.assocs.get(&(transaction.cluster.clone(), id)).cloned();
                numbers
                    .filter_map(|id| Some((assoc(id)?, Some(id))))
                    .collect()
            }
            Kind::Qos if transaction.action.starts_with("Remove") => numbers
                .filter_map(|id| Some((RecordId::Qos(ids.qos.get(&id)?.clone()), Some(id))))
                .collect(),
            _ => sql::names(condition)
                .map(|name| (RecordId::named(kind, Name::new(name)), None))
                .collect(),
        }
    }

    fn add(&mut self, transaction: &Transaction, kind: Kind) {
        let row = row_of(&sql::assignments(&transaction.info).0);
        let mut id = RecordId::named(kind, Name::new(&transaction.condition));
        if kind == Kind::Association {
            let [account, user, partition] =
                ["acct", "user", "partition"].map(|it| Name::new(row.get(it).unwrap_or_default()));
            let cluster = transaction.cluster.clone();
            let numbered =
                only(sql::numbers(&transaction.condition)).map(|it| (cluster.clone(), it));
            id = AssocId {
                cluster,
                account,
                user,
                partition,
            }
            .into();
            self.ids.assocs.extend(numbered.map(|it| (it, id.clone())));
        }
        // A cluster's values are those of its root.
        if let RecordId::Cluster(cluster) = &id {
            self.create(&AssocId::root(cluster).into(), &row);
        }
        self.create(&id, &row);
        // Some releases do not log that a user's first association is the default.
        let is_first = id.assoc().is_some_and(|assoc| {
            let user = self.rows.get(&assoc.owner());
            user.is_some_and(|it| it.get(&default_column(assoc)) == Some(""))
        });
        if is_first || row.get("is_def") == Some("1") {
            self.make_default(&id);
        }
    }

    fn create(&mut self, id: &RecordId, row: &SqlRow) {
        if !self.filter.may_fit(id) {
            return;
        }
        self.deleted.remove(id);
        let before = self.rows.get(id).cloned();
        *self.rows.entry(id) = row.clone();
        if before.is_none() {
            self.tell(id, LoggedChange::Created);
        }
        self.compare(
            id,
            &before.unwrap_or_else(SqlRow::added),
            Attribute::of(id.kind()),
        );
    }

    fn modify(&mut self, transaction: &Transaction, kind: Kind) {
        let mut hit = self.hit(transaction, kind);
        let is_single = hit.len() == 1;
        hit.retain(|(id, _)| {
            self.filter.may_fit(id) || kind == Kind::Association && self.filter.may_fit_owner(id)
        });
        if let Some((from, to)) = rename_in(transaction) {
            return self.rename(&from, &to);
        }
        if hit.is_empty() {
            return;
        }
        let (mut all, is_read) = sql::assignments(&transaction.info);
        let is_cut = !is_read || transaction.lacks_values();
        // A part of the last assignment may read as a whole one.
        all.truncate(all.len().saturating_sub(is_cut.into()));
        let last_listed = all.last().and_then(|it| it.only_for);
        for (id, number) in hit {
            let is_own = |listed: u32| match number {
                Some(number) => number == listed,
                None => is_single || self.ids.qos.get(&listed) == Some(id.name()),
            };
            let own = Vec::from_iter(all.iter().filter(|it| it.only_for.is_none_or(is_own)));
            let is_complete = own
                .iter()
                .any(|it| it.only_for.is_some() && it.only_for != last_listed);
            let row = self.rows.entry(&id);
            let before = row.clone();
            if is_cut && !is_complete {
                *row = SqlRow::default();
                self.tell(&id, LoggedChange::Unreadable);
                continue;
            }
            own.iter().for_each(|it| row.assign(it));
            let is_default =
                own.iter().any(|it| it.column == "is_def") && row.get("is_def") == Some("1");
            let attributes = own.iter().filter_map(|it| attribute_in(it.column, kind));
            self.compare(&id, &before, BTreeSet::from_iter(attributes));
            if is_default {
                self.make_default(&id);
            }
        }
    }

    fn compare(
        &mut self,
        id: &RecordId,
        before: &SqlRow,
        attributes: impl IntoIterator<Item = Attribute>,
    ) {
        for attribute in attributes {
            let read = |row| self.ids.read(row, attribute, id.kind());
            let (old, new) = (read(before), self.rows.get(id).and_then(read));
            let keys = [&old, &new]
                .into_iter()
                .flatten()
                .flat_map(|it| it.own.keys().cloned());
            let mut keys = BTreeSet::from_iter(keys);
            if keys.is_empty() {
                keys.insert(attribute.into());
            }
            for key in keys {
                let reading = |side: &Option<Record>| {
                    (side.as_ref()).map_or(LoggedValue::Unknown, |it| {
                        LoggedValue::Own(it.own.get(&key).cloned())
                    })
                };
                let (before, after) = (reading(&old), reading(&new));
                self.tell_value(id, key, before, after);
            }
        }
    }

    fn tell_value(&mut self, id: &RecordId, key: Key, before: LoggedValue, after: LoggedValue) {
        if before != after || !before.is_known() {
            self.tell(id, LoggedChange::Value { key, before, after });
        }
    }

    fn make_default(&mut self, id: &RecordId) {
        let Some(assoc) = id
            .assoc()
            .filter(|it| it.is_user() && self.filter.may_fit_owner(id))
        else {
            return;
        };
        let column = default_column(assoc);
        let row = self.rows.entry(&assoc.owner());
        let reading =
            |name: &str| LoggedValue::Own((!name.is_empty()).then(|| Value::Name(Name::new(name))));
        let before = row.get(&column).map_or(LoggedValue::Unknown, reading);
        row.set(&column, Some(assoc.account.to_string()));
        let key = Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster);
        self.tell_value(&assoc.owner(), key, before, reading(&assoc.account));
    }

    /// Each delete of a user or an account logs the end of its rights, whether it had any or not.
    fn rights(&mut self, transaction: &Transaction, is_added: bool) {
        let of = |column: &str| {
            let parts = transaction
                .condition
                .split("&&")
                .filter(|it| it.contains(column));
            Names::from_iter(parts.flat_map(sql::names).map(Name::new))
        };
        let (mut users, accounts) = match is_added {
            true => (
                [Name::new(&transaction.condition)].into(),
                [Name::new(&transaction.info)].into(),
            ),
            false => (of("user="), of("acct=")),
        };
        let is_certain = !users.is_empty() && !accounts.is_empty();
        let column = Attribute::Coordinator.database_column(Kind::User);
        if is_added {
            self.coordinators.extend(users.iter().cloned());
        } else if users.is_empty() {
            users.clone_from(&self.coordinators);
        }
        for id in users.into_iter().map(RecordId::User) {
            let Some(row) = self.filter.may_fit(&id).then(|| self.rows.entry(&id)) else {
                continue;
            };
            let mut before = Names::from_iter(Name::list(row.get(column).unwrap_or_default()));
            if is_certain && !is_added {
                before.extend(accounts.iter().cloned());
            }
            let after = match is_added {
                true => &before | &accounts,
                false if accounts.is_empty() => Names::new(),
                false => &before - &accounts,
            };
            row.set(column, Some(Name::join(&after)));
            let [before, after] = [before, after].map(|it| LoggedValue::Own(Value::set(it)));
            self.tell_value(&id, Attribute::Coordinator.into(), before, after);
        }
    }

    fn rename(&mut self, from: &Name, to: &Name) {
        for id in self.ids.assocs.values_mut() {
            if let Some(assoc) = id.assoc().filter(|it| it.user == *from) {
                *id = assoc.with_user(to).into();
            }
        }
        self.rows.rename(from, to);
        self.coordinators
            .extend(self.coordinators.contains(from).then(|| to.clone()));
        self.tell(
            &RecordId::User(from.clone()),
            LoggedChange::Renamed(to.clone()),
        );
    }

    /// What goes with a deleted record has no row in the log.
    fn remove(&mut self, id: &RecordId) {
        if !self.deleted.insert(id.clone()) {
            return;
        }
        self.tell(id, LoggedChange::Deleted);
        for other in self.rows.remove(id) {
            self.tell(&other, LoggedChange::Deleted);
            self.deleted.insert(other);
        }
        if let RecordId::Qos(name) = id {
            self.unlist(name);
        }
    }

    fn unlist(&mut self, qos: &Name) {
        let is_it = |item: &str| sql::numbers(item).any(|id| self.ids.qos.get(&id) == Some(qos));
        for row in self.rows.all() {
            for column in ["qos", SIGNED_QOS, "preempt"] {
                if let Some(list) = row.get(column).filter(|list| is_it(list)) {
                    let kept =
                        Vec::from_iter(list.split(',').filter(|item| !is_it(item))).join(",");
                    row.set(column, Some(if kept == "," { String::new() } else { kept }));
                }
            }
        }
    }
}

fn default_column(assoc: &AssocId) -> String {
    Attribute::DefaultAccount
        .database_column(Kind::User)
        .to_owned()
        + &assoc.cluster
}
