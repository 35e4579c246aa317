//! The part of the accounting database that was read, or what a plan makes of it.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::iter;
use std::sync::Arc;

use super::attribute::Attribute;
use super::collation::{self, FoldedNames};
use super::id::{AssocId, RecordId};
use super::name::Name;
use super::quirk::{Program, Quirk};
use super::record::Record;
use super::release::Release;
use super::scope::Scope;
use super::tres::{Amounts, SiteTres, Tres};

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    /// The records are shared, so that a copy to plan on costs little.
    records: BTreeMap<RecordId, Arc<Record>>,
    by_user: HashMap<Name, BTreeSet<AssocId>>,
    /// The unusual names, and the names that the plan deleted. Their twins can be found in no other way.
    folded: FoldedNames,
    /// What was read. Outside the scope, a record or a value may exist and not be here.
    pub scope: Scope,
    pub site: String,
    /// The release of slurmdbd.
    pub release: Option<Release>,
    /// The release of sacctmgr, which may be older than slurmdbd.
    pub client_release: Option<Release>,
    /// The QOS list that slurmdbd gives a new cluster, if that is not `normal`.
    pub default_qos: Vec<Name>,
    /// The cluster of the slurmctld that answers on this host.
    pub local_cluster: Option<Name>,
    /// Whether slurmdbd has PreserveCaseUser. Some releases tell only an administrator.
    pub preserves_user_case: Option<bool>,
    pub allows_no_default: bool,
    /// Whether PrivateData may hide associations from the caller.
    pub private: bool,
    /// slurmdbd shows wckeys only to operators and administrators.
    pub hides_wckeys: bool,
    /// The TRES that sacctmgr accepts, including retired ones. The list is whole only under `Scope::all_tres`.
    pub tres: Vec<SiteTres>,
    /// What each registered cluster tracks today, with how much it has of each.
    pub tracked: BTreeMap<Name, Amounts>,
    /// The lineages in slurmdbd that do not fit the tree. They are read only under `Scope::lineages`.
    pub stale_lineages: HashMap<RecordId, String>,
    /// What `sacctmgr dump` printed for the cluster in `Scope::dump`.
    pub dump: String,
}

impl Snapshot {
    /// For a quirk of slurmctld, slurmdbd's release stands in, since no cluster is newer than that.
    /// The release of slurmdbd, if it has told that itself. It tells PreserveCaseUser in the same answer.
    pub fn told_release(&self) -> Option<Release> {
        self.preserves_user_case.and(self.release)
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        quirk.is_in(match quirk.row().program {
            Program::Sacctmgr => self.client_release.or(self.release),
            Program::Slurmdbd | Program::Slurmctld => self.release,
        })
    }

    /// Returns the first release with this key, if the site's release is older.
    pub fn release_needed_for(&self, attribute: Attribute) -> Option<Release> {
        let quirk = attribute.row().absent_with?;
        self.has(quirk).then(|| quirk.end())
    }

    pub fn add_drops(&self, attribute: Attribute) -> bool {
        attribute
            .row()
            .dropped_by
            .is_some_and(|quirk| self.has(quirk))
    }

    pub fn cuts_name_of(&self, tres: &Tres) -> bool {
        self.has(Quirk::CutsTresAtHyphen) && tres.as_str().contains('-')
    }

    pub fn get(&self, id: &RecordId) -> Option<&Record> {
        self.shared(id).map(Arc::as_ref)
    }

    pub fn shared(&self, id: &RecordId) -> Option<&Arc<Record>> {
        self.records.get(id)
    }

    /// Returns the record with the snapshot's own copy of the id, which lives as long as the snapshot.
    pub fn entry(&self, id: &RecordId) -> Option<(&RecordId, &Record)> {
        let (id, record) = self.records.get_key_value(id)?;
        Some((id, record))
    }

    pub fn get_mut(&mut self, id: &RecordId) -> Option<&mut Record> {
        self.records.get_mut(id).map(Arc::make_mut)
    }

    pub fn is_hidden(&self, id: &RecordId) -> bool {
        self.get(id).is_some_and(|record| record.hidden)
    }

    pub fn contains(&self, id: &RecordId) -> bool {
        self.records.contains_key(id)
    }

    pub fn insert(&mut self, id: RecordId, record: impl Into<Arc<Record>>) {
        if collation::is_unusual(id.name()) {
            self.folded.insert(&id.owner());
        }
        if let Some(assoc) = id.assoc().filter(|assoc| assoc.is_user()) {
            self.by_user
                .entry(assoc.user.clone())
                .or_default()
                .insert(assoc.clone());
        }
        self.records.insert(id, record.into());
    }

    pub fn remove(&mut self, id: &RecordId) -> Option<Arc<Record>> {
        // Slurm may only mark the record as deleted, and an add of its twin would then bring it back.
        if id.assoc().is_none() {
            self.folded.insert(id);
        }
        if let Some(assoc) = id.assoc()
            && let Some(of_user) = self.by_user.get_mut(&assoc.user)
        {
            of_user.remove(assoc);
        }
        self.records.remove(id)
    }

    /// Whether the site has this user, account, cluster or QOS, as far as the snapshot shows.
    pub fn knows(&self, id: &RecordId) -> bool {
        match id {
            _ if self.contains(id) => true,
            RecordId::Cluster(cluster) => self.clusters().contains(cluster),
            RecordId::Account(account) => (self.clusters().iter())
                .any(|cluster| self.in_account(cluster, account).next().is_some()),
            RecordId::User(user) => self.of_user(user).next().is_some(),
            RecordId::Qos(_) | RecordId::Assoc(_) => false,
        }
    }

    /// Finds another name of the same kind whose first `length` characters are the same for the database.
    pub fn twin_of(&self, id: &RecordId, length: usize) -> Option<Name> {
        let plain = collation::plain_forms(id.name())
            .filter(|name| self.knows(&RecordId::named(id.kind(), name.clone())));
        let mut candidates = self.folded.like(id).cloned().chain(plain);
        candidates.find(|name| collation::are_twins(name, id.name(), length))
    }

    /// The user's name in the letter case in which Slurm holds it.
    pub fn stored_user(&self, user: &Name) -> Option<&Name> {
        let own = self
            .entry(&RecordId::User(user.clone()))
            .map(|(id, _)| id.name());
        own.or_else(|| Some(&self.of_user(user).next()?.user))
    }

    pub fn records(&self) -> impl Iterator<Item = (&RecordId, &Record)> {
        self.records
            .iter()
            .map(|(id, record)| (id, record.as_ref()))
    }

    pub fn limit_holders(&self) -> impl Iterator<Item = (&RecordId, &Record)> {
        self.records().filter(|(id, _)| id.kind().holds_limits())
    }

    pub fn all_qos(&self) -> impl Iterator<Item = (&RecordId, &Record)> {
        self.records
            .range(RecordId::Qos(Name::default())..RecordId::Account(Name::default()))
            .map(|(id, record)| (id, record.as_ref()))
    }

    pub fn qos(&self, name: &Name) -> Option<(&RecordId, &Record)> {
        self.entry(&RecordId::Qos(name.clone()))
    }

    pub fn of_user(&self, user: &Name) -> impl Iterator<Item = &AssocId> + use<'_> {
        self.by_user.get(user).into_iter().flatten()
    }

    /// The user's associations in the same account that have a partition.
    pub fn partition_siblings<'a>(&'a self, assoc: &AssocId) -> impl Iterator<Item = &'a AssocId> {
        let plain = assoc.with_partition(&Name::default());
        let later = (self.by_user.get(&assoc.user)).map(|all| all.range(&plain..));
        (later.into_iter().flatten())
            .take_while(move |other| other.is_sibling_of(&plain))
            .filter(|other| !other.partition.is_empty())
    }

    /// Whether the association is in its user's default account on its cluster.
    pub fn is_default(&self, assoc: &AssocId) -> bool {
        self.get(&assoc.owner())
            .is_some_and(|user| user.default_account(&assoc.cluster) == Some(&assoc.account))
    }

    pub fn has_default_mark(&self, assoc: &AssocId) -> bool {
        self.is_default(assoc)
            && self
                .get(&assoc.clone().into())
                .is_some_and(|it| !it.lacks_default_mark)
    }

    pub fn assocs_of(&self, owner: &RecordId) -> Vec<&AssocId> {
        match owner {
            RecordId::User(user) => self.of_user(user).collect(),
            RecordId::Account(account) => (self.clusters().iter())
                .filter_map(|cluster| self.entry(&AssocId::of_account(cluster, account).into()))
                .filter_map(|(id, _)| id.assoc())
                .collect(),
            RecordId::Cluster(cluster) => self
                .assocs_from(AssocId::of_account(cluster, &Name::default()))
                .take_while(|assoc| assoc.cluster == *cluster)
                .collect(),
            RecordId::Qos(_) | RecordId::Assoc(_) => Vec::new(),
        }
    }

    pub fn assocs(&self) -> impl Iterator<Item = &AssocId> {
        self.assocs_from(AssocId::default())
    }

    /// The associations from `first` on, in the order of their fields.
    pub fn assocs_from(&self, first: AssocId) -> impl Iterator<Item = &AssocId> {
        self.records
            .range(RecordId::Assoc(first)..)
            .filter_map(|(id, _)| id.assoc())
    }

    /// Lists an account's own association, and then those of its users.
    pub fn in_account<'a>(
        &'a self,
        cluster: &'a Name,
        account: &'a Name,
    ) -> impl Iterator<Item = &'a AssocId> {
        self.assocs_from(AssocId::of_account(cluster, account))
            .take_while(move |assoc| assoc.cluster == *cluster && assoc.account == *account)
    }

    pub fn clusters(&self) -> Vec<Name> {
        iter::successors(self.cluster_after(""), |cluster| {
            self.cluster_after(cluster)
        })
        .collect()
    }

    /// The clusters that have a slurmctld: the local one, and each that has ever registered with slurmdbd.
    pub fn controlled_clusters(&self) -> BTreeSet<&Name> {
        self.tracked.keys().chain(&self.local_cluster).collect()
    }

    /// A command that names no cluster is about every cluster.
    pub fn named_or_all_clusters(&self, named: &[Name]) -> Vec<Name> {
        if named.is_empty() {
            self.clusters()
        } else {
            named.to_vec()
        }
    }

    fn cluster_after(&self, cluster: &str) -> Option<Name> {
        let just_after = Name::new(&format!("{cluster}\0"));
        let next = self
            .assocs_from(AssocId::of_account(&just_after, &Name::default()))
            .next()?;
        Some(next.cluster.clone())
    }
}
