use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::iter;

use super::{AssocId, Field, Limit, Name, Record, RecordId, Tres};

/// A Slurm release, such as 22.05.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release(pub u8, pub u8);

impl Release {
    pub fn parse(version: &str) -> Option<Self> {
        let mut parts = version.trim().split('.');
        Some(Self(
            parts.next()?.parse().ok()?,
            parts.next()?.parse().ok()?,
        ))
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{:02}", self.0, self.1)
    }
}

/// A value as `show assoc` gives it, with the record that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Effective<'a> {
    pub value: u64,
    pub source: &'a RecordId,
}

/// The part of the accounting database that was read, or what a plan makes of it.
#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    records: BTreeMap<RecordId, Record>,
    by_user: HashMap<Name, BTreeSet<AssocId>>,
    /// Which slurmdbd this came from.
    pub site: String,
    /// That slurmdbd's release.
    pub release: Option<Release>,
    /// PrivateData may hide associations from the caller.
    pub private: bool,
    /// The TRES that sacctmgr accepts, retired ones too, with their ids. Whole only under `Scope::all_tres`.
    pub tres: Vec<(u32, Tres)>,
    /// What each registered cluster tracks today.
    pub tracked: BTreeMap<Name, Vec<Tres>>,
    /// The cells of `Scope::columns`.
    pub columns: HashMap<RecordId, Vec<String>>,
    /// The text of `Scope::dump`.
    pub dump: String,
}

/// Deeper than any real tree. Ends the walk if a batch makes an account its own ancestor.
const MAX_DEPTH: usize = 256;

impl Snapshot {
    pub fn get(&self, id: &RecordId) -> Option<&Record> {
        self.records.get(id)
    }

    pub fn get_mut(&mut self, id: &RecordId) -> Option<&mut Record> {
        self.records.get_mut(id)
    }

    pub fn contains(&self, id: &RecordId) -> bool {
        self.records.contains_key(id)
    }

    pub fn insert(&mut self, id: RecordId, record: Record) {
        if let Some(assoc) = id.assoc().filter(|assoc| assoc.is_user()) {
            self.by_user
                .entry(assoc.user.clone())
                .or_default()
                .insert(assoc.clone());
        }
        self.records.insert(id, record);
    }

    pub fn remove(&mut self, id: &RecordId) -> Option<Record> {
        if let Some(assoc) = id.assoc()
            && let Some(of_user) = self.by_user.get_mut(&assoc.user)
        {
            of_user.remove(assoc);
        }
        self.records.remove(id)
    }

    pub fn records(&self) -> impl Iterator<Item = (&RecordId, &Record)> {
        self.records.iter()
    }

    pub fn all_qos(&self) -> impl Iterator<Item = (&RecordId, &Record)> {
        self.records.iter().take_while(|(id, _)| id.is_qos())
    }

    pub fn of_user(&self, user: &Name) -> impl Iterator<Item = &AssocId> {
        self.by_user.get(user).into_iter().flatten()
    }

    /// The associations from `first` on, in the order of their fields.
    pub fn assocs_from(&self, first: AssocId) -> impl Iterator<Item = &AssocId> {
        self.records
            .range(RecordId::Assoc(first)..)
            .filter_map(|(id, _)| id.assoc())
    }

    /// An account's own association, then its users'.
    pub fn in_account<'a>(
        &'a self,
        cluster: &'a Name,
        account: &'a Name,
    ) -> impl Iterator<Item = &'a AssocId> {
        self.assocs_from(AssocId::of_account(cluster, account))
            .take_while(move |assoc| assoc.cluster == *cluster && assoc.account == *account)
    }

    pub fn clusters(&self) -> Vec<Name> {
        let first_after = |cluster: &str| {
            let start = AssocId {
                cluster: Name::new(&format!("{cluster}\0")),
                ..AssocId::default()
            };
            self.assocs_from(start)
                .next()
                .map(|assoc| assoc.cluster.clone())
        };
        iter::successors(first_after(""), |cluster| first_after(cluster)).collect()
    }

    /// The record, then its ancestors up to `root`.
    pub fn lineage<'a>(
        &'a self,
        id: &RecordId,
    ) -> impl Iterator<Item = (&'a RecordId, &'a Record)> + use<'a> {
        let mut first = Some(self.records.get_key_value(id));
        let mut last: Option<(&RecordId, &Record)> = None;
        // Lazy, unlike `successors`: most callers stop at the first record.
        iter::from_fn(move || {
            last = first.take().unwrap_or_else(|| {
                let (id, record) = last?;
                self.records.get_key_value(&record.parent_of(id)?)
            });
            last
        })
        .take(MAX_DEPTH)
    }

    pub fn own(&self, id: &RecordId, limit: &Limit) -> Option<u64> {
        self.get(id)?.own.get(limit).copied()
    }

    /// The own value or, for a Max field, the nearest ancestor's.
    pub fn effective(&self, id: &RecordId, limit: &Limit) -> Option<Effective<'_>> {
        self.lineage(id)
            .take(if limit.field.is_group() { 1 } else { MAX_DEPTH })
            .find_map(|(source, record)| {
                Some(Effective {
                    value: *record.own.get(limit)?,
                    source,
                })
            })
    }

    /// The limits of a field that have an effective value on the record.
    pub fn keys(&self, id: &RecordId, field: Field) -> BTreeSet<&Limit> {
        self.lineage(id)
            .take(if field.is_group() { 1 } else { MAX_DEPTH })
            .flat_map(|(_, record)| record.own.keys().filter(|limit| limit.field == field))
            .collect()
    }

    /// The QOS names that an association may use. A list replaces the parent's; `+a` and `-a` amend it.
    pub fn allowed_qos(&self, id: &RecordId) -> BTreeSet<&str> {
        let lineage: Vec<&Record> = self.lineage(id).map(|(_, record)| record).collect();
        let mut allowed = BTreeSet::new();
        for record in lineage.into_iter().rev() {
            let items = record
                .other("QOS")
                .split(',')
                .filter(|item| !item.is_empty());
            if items.clone().any(|item| !item.starts_with(['+', '-'])) {
                allowed.clear();
            }
            for item in items {
                match item.strip_prefix('-') {
                    Some(removed) => allowed.remove(removed),
                    None => allowed.insert(item.trim_start_matches('+')),
                };
            }
        }
        allowed
    }

    /// The QOS of a job that names none.
    pub fn default_qos(&self, id: &RecordId) -> &str {
        let set = self
            .lineage(id)
            .map(|(_, record)| record.other("DefaultQOS"))
            .find(|name| !name.is_empty());
        let allowed = self.allowed_qos(id);
        set.or(allowed.first().copied().filter(|_| allowed.len() == 1))
            .unwrap_or("normal")
    }

    pub fn qos(&self, name: &str) -> Option<(&RecordId, &Record)> {
        self.records.get_key_value(&RecordId::Qos(Name::new(name)))
    }
}
