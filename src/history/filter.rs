use jiff::{Timestamp, ZonedDateTime};

use super::logged::{Logged, LoggedChange, PlainWrite};
use crate::finding::{Code, Finding};
use crate::input::word::unquoted;
use crate::input::{names, when};
use crate::journal::Entry;
use crate::model::{Key, Name, Names, RecordId, Value};
use crate::temporary::Part;
use crate::text::{PROGRAM, quoted, starts_with_ignoring_case};

const SYNOPSIS: &str = "[ID | user= account= qos= cluster= actor= start= temporary]";

/// What `history` is to list. Each list is empty, or holds the names of which one must fit.
#[derive(Clone, Default)]
pub struct Filter {
    pub users: Names,
    pub accounts: Names,
    pub qos: Names,
    pub clusters: Names,
    actors: Names,
    pub start: Option<Timestamp>,
    pub temporary: bool,
    is_wide: bool,
}

impl Filter {
    pub fn parse(words: &[String], now: &ZonedDateTime) -> Result<Self, Box<Finding>> {
        let mut filter = Self::default();
        for word in words.iter().filter(|it| !it.eq_ignore_ascii_case("where")) {
            let (key, value) = word.split_once('=').unzip();
            // As in sacctmgr, a key may be cut short.
            let is = |name: &str, least: usize| {
                let key = key.unwrap_or(word);
                key.len() >= least && starts_with_ignoring_case(name, key)
            };
            let list = match value.map(unquoted) {
                None if is("temporary", 4) => {
                    filter.temporary = true;
                    continue;
                }
                Some(value) if is("starttime", 1) || is("since", 5) => {
                    filter.start = Some(when::start(value, now)?);
                    continue;
                }
                Some(_) if is("users", 1) => &mut filter.users,
                Some(_) if is("accounts", 3) || is("acct", 4) => &mut filter.accounts,
                Some(_) if is("qos", 1) => &mut filter.qos,
                Some(_) if is("clusters", 1) => &mut filter.clusters,
                Some(_) if is("actors", 3) => &mut filter.actors,
                _ => {
                    let why = format!("history does not take {}", quoted(word));
                    let help = format!("write {PROGRAM} history {SYNOPSIS}");
                    return Err(Finding::new(Code::USAGE, why).help(help).into());
                }
            };
            let names = names::expand(unquoted(value.unwrap_or_default()))?;
            list.extend(names.iter().map(|name| Name::new(name)));
        }
        Ok(filter)
    }

    pub fn names_records(&self) -> bool {
        self.names_more_than_clusters() || !self.clusters.is_empty()
    }

    fn names_more_than_clusters(&self) -> bool {
        !(self.users.is_empty() && self.accounts.is_empty() && self.qos.is_empty())
    }

    /// Returns a filter that takes each change of a list, whichever names move, since a write may get there by a
    /// detour.
    pub(super) fn widened(&self) -> Self {
        Self {
            is_wide: true,
            ..self.clone()
        }
    }

    /// This must be called for the latest rename first.
    pub fn follow_rename(&mut self, from: Name, to: &Name) {
        if self.users.contains(to) {
            self.users.insert(from);
        }
    }

    /// `named` are the records that come or go in the value, since a grant is about its QOS too.
    fn fits(&self, id: &RecordId, named: &[RecordId]) -> bool {
        let own = |id: &RecordId| match id {
            RecordId::Assoc(assoc) => RecordId::Account(assoc.account.clone()),
            _ => id.clone(),
        };
        let about = || named.iter().cloned().chain([own(id)]);
        let has_account =
            about().any(|it| matches!(it, RecordId::Account(it) if self.accounts.contains(&it)));
        let has_qos = about().any(|it| matches!(it, RecordId::Qos(it) if self.qos.contains(&it)));
        self.fits_user_and_cluster(id)
            && (self.accounts.is_empty() || has_account)
            && (self.qos.is_empty() || has_qos)
    }

    fn fits_user_and_cluster(&self, id: &RecordId) -> bool {
        let (user, cluster) = match id {
            RecordId::Assoc(assoc) => (Some(&assoc.user), Some(&assoc.cluster)),
            RecordId::User(user) => (Some(user), None),
            RecordId::Cluster(cluster) => (None, Some(cluster)),
            _ => (None, None),
        };
        let on_cluster = cluster.map_or(self.names_more_than_clusters(), |it| {
            self.clusters.contains(it)
        });
        (self.users.is_empty() || user.is_some_and(|it| self.users.contains(it)))
            && (self.clusters.is_empty() || on_cluster)
    }

    pub(super) fn may_fit(&self, id: &RecordId) -> bool {
        let elsewhere = |account| !self.accounts.is_empty() && !self.accounts.contains(account);
        self.fits_user_and_cluster(id)
            && !id
                .assoc()
                .is_some_and(|it| it.is_user() && elsewhere(&it.account))
    }

    pub(super) fn may_fit_owner(&self, id: &RecordId) -> bool {
        id.assoc().is_some_and(|it| self.may_fit(&it.owner()))
    }

    fn fits_value(&self, id: &RecordId, key: &Key, sides: [Option<&Value>; 2]) -> bool {
        if (key.cluster())
            .is_some_and(|it| !self.clusters.is_empty() && !self.clusters.contains(it))
        {
            return false;
        }
        if self.is_wide {
            let names = self.qos.iter().chain(&self.accounts);
            return self.fits(
                id,
                &Vec::from_iter(names.filter_map(|it| key.shape().record_named(it))),
            );
        }
        let moved = match key.shape().is_set() {
            true => [
                Value::set(Value::members(sides[0]) ^ Value::members(sides[1])),
                None,
            ],
            false => sides.map(Option::<&Value>::cloned),
        };
        self.fits(
            id,
            &Vec::from_iter(moved.iter().flatten().flat_map(|it| key.named_in(it))),
        )
    }

    pub(super) fn fits_logged(&self, Logged { id, what }: &Logged) -> bool {
        match what {
            LoggedChange::Value { key, before, after } => {
                self.fits_value(id, key, [before.value(), after.value()])
            }
            _ => self.fits(id, &[]),
        }
    }

    /// Returns the entry with only its changes that fit, if any do.
    pub(super) fn narrowed(&self, mut entry: Entry) -> Option<Entry> {
        if !self.names_records() {
            return Some(entry);
        }
        let intent = &mut entry.intent;
        intent.changes.retain(|it| match it.key() {
            Some(key) => {
                let [before, after] = [&it.before, &it.after].map(|it| it.as_ref()?.value(&key));
                self.fits_value(&it.record.id(), &key, [before.as_ref(), after.as_ref()])
            }
            None => self.fits(&it.record.id(), &[]),
        });
        intent.repeats.retain(|it| {
            it.slot().is_some_and(|slot| match &slot.part {
                Part::Member(key, name) => {
                    self.fits(&slot.id, key.shape().record_named(name).as_slice())
                }
                _ => self.fits(&slot.id, &[]),
            })
        });
        let is_named = |name: &str| self.fits(&RecordId::User(Name::new(name)), &[]);
        intent
            .renamed
            .retain(|it| is_named(&it.from) || is_named(&it.to));
        intent.unchecked.clear();
        let mut count = intent.changes.len() + intent.repeats.len() + intent.renamed.len();
        for list in [
            &mut intent.created,
            &mut intent.deleted,
            &mut intent.usage_reset,
        ] {
            list.retain(|it| self.fits(&it.id(), &[]));
            count += list.len();
        }
        if let Some(ending) = &mut entry.ending {
            ending
                .differences
                .retain(|it| self.fits(&it.record.id(), &[]));
            count += ending.differences.len();
        }
        (count > 0).then_some(entry)
    }

    fn fits_who_and_when<'a>(
        &self,
        mut actors: impl Iterator<Item = &'a String>,
        time: Option<Timestamp>,
    ) -> bool {
        (self.actors.is_empty() || actors.any(|it| self.actors.contains(&Name::new(it))))
            && time.is_none_or(|time| Some(time) >= self.start)
    }

    pub(super) fn fits_author(&self, entry: &Entry) -> bool {
        let intent = &entry.intent;
        self.fits_who_and_when(
            intent.user.iter().chain(&intent.sudo_user),
            intent.time.parse().ok(),
        )
    }

    pub(super) fn fits_actor(&self, outside: &PlainWrite) -> bool {
        self.fits_who_and_when([&outside.actor].into_iter(), Some(outside.time))
    }
}
