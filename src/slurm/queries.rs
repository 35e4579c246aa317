//! Reads a scope of the accounting database into a snapshot, with all queries at once.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::client::Slurm;
use super::conditions::{self, Conditions, MAX_FILTER_BYTES};
use super::join::{Task, join_all};
use super::lineages;
use super::show::{Cells, Records};
use super::show_config::ShownConfig;
use super::wckeys::UserValues;
use crate::model::{
    Amounts, AssocId, Attribute, Key, Kind, Name, Names, Record, RecordId, Scope, SiteTres,
    Snapshot, Tres, Unit, Value, shown,
};

/// sacctmgr takes 5 kB for each association that it lists, so a whole site is read in parts.
const PARTS: usize = 4;

/// One query's share of a snapshot.
enum Part {
    Records(Records),
    /// With the TRES that each tracks.
    Clusters(Cells),
    /// Each user's default association on each cluster.
    Defaults(Cells),
    Lineages(Cells),
    WcKeys(Option<UserValues>),
    Tres(Vec<SiteTres>),
    Config(String),
    Dump(String),
}

type Query<'a> = Task<'a, Part>;

impl Slurm {
    /// All that planning needs.
    pub fn snapshot(&self, scope: &Scope) -> Result<Snapshot> {
        let first = self.read(&self.with_lookalikes(scope)?)?;
        match self.with_renamed_users(&first)? {
            Some(wider) => self.read(&wider),
            None => Ok(first),
        }
    }

    /// Every QOS and association.
    pub fn whole_site(&self) -> Result<Snapshot> {
        let mut scope = Scope {
            all_assocs: true,
            kinds: [Kind::Cluster].into(),
            ..Scope::default()
        };
        scope.add_context(true);
        self.snapshot(&scope)
    }

    /// Only the records. `earlier` lends its TRES list and release.
    pub fn read_back(&self, scope: &Scope, earlier: &Snapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        snapshot.tres.clone_from(&earlier.tres);
        snapshot.release = earlier.release;
        snapshot.client_release = earlier.client_release;
        let parts = self.gather(scope, |slurm, assocs| slurm.record_queries(scope, assocs))?;
        self.assemble(parts, scope, snapshot)
    }

    /// `queries` gets the conditions of each `show assoc`.
    fn gather(
        &self,
        scope: &Scope,
        queries: impl for<'a> Fn(&'a Slurm, Vec<Conditions>) -> Vec<Query<'a>>,
    ) -> Result<Vec<Part>> {
        let assocs = conditions::of_assocs(scope);
        if assocs.iter().any(Conditions::is_empty) {
            return join_all(queries(self, self.site_in_parts()?));
        }
        let slurm = self.prefetching(|slurm| queries(slurm, assocs.clone()));
        join_all(queries(&slurm, assocs))
    }

    pub(super) fn site_in_parts(&self) -> Result<Vec<Conditions>> {
        let accounts = self.names_of(Kind::Account)?;
        let bytes: usize = accounts.iter().map(|name| name.len() + 1).sum();
        // Without root, PrivateData has cut the list.
        if accounts.len() < 2 * PARTS
            || !accounts.contains(&Name::root())
            || bytes > MAX_FILTER_BYTES * PARTS / 2
            || !accounts
                .iter()
                .all(|it| it.is_addressable() && it.is_ascii() && it.trim() == it.as_str())
        {
            return Ok(vec![Conditions::new()]);
        }
        let parts = (0..PARTS)
            .map(|first| Names::from_iter(accounts.iter().skip(first).step_by(PARTS).cloned()));
        Ok(parts
            .filter_map(|part| Some(vec![conditions::list("account", &part)?]))
            .collect())
    }

    fn all_queries<'a>(&'a self, scope: &Scope, assocs: Vec<Conditions>) -> Vec<Query<'a>> {
        let mut queries = self.record_queries(scope, assocs.clone());
        if scope.all_tres {
            queries.push(Box::new(|| self.tres().map(Part::Tres)));
        }
        // Its status is no guide: it exits 0 without slurmdbd, and 1 for some who may not see all of it.
        queries.push(Box::new(|| {
            Ok(Part::Config(self.run_sacctmgr(&["show", "config"])?.stdout))
        }));
        for conditions in assocs.into_iter().filter(|_| scope.lineages) {
            queries.push(Box::new(move || {
                self.lineages(&conditions).map(Part::Lineages)
            }));
        }
        if let Some(cluster) = scope.dump.clone() {
            // A cluster that is not there yet has no dump. Then every line counts as edited.
            queries.push(Box::new(move || {
                let dump = self.ask(&["dump", &format!("cluster={cluster}"), "file=/dev/stdout"]);
                Ok(Part::Dump(dump.unwrap_or_default()))
            }));
        }
        queries
    }

    fn read(&self, scope: &Scope) -> Result<Snapshot> {
        let parts = self.gather(scope, |slurm, assocs| slurm.all_queries(scope, assocs))?;
        // For a caller who may not see slurmdbd's own config, a shared sacctmgr would always fail.
        let server = parts.iter().find_map(|part| match part {
            Part::Config(text) => ShownConfig(text).server_release(),
            _ => None,
        });
        let mut snapshot = self.assemble(parts, scope, Snapshot::default())?;
        self.note_release(snapshot.client_release, server);
        if scope.account_assocs {
            // 26.05 tells only administrators its PrivateData.
            let sees_root = snapshot.assocs().any(|assoc| assoc.is_root());
            snapshot.private |= !sees_root;
            if snapshot.private {
                self.add_hidden_parents(&mut snapshot)?;
            }
        }
        Ok(snapshot)
    }

    fn record_queries<'a>(&'a self, scope: &Scope, assocs: Vec<Conditions>) -> Vec<Query<'a>> {
        let mut queries = Vec::new();
        for mut conditions in assocs {
            conditions.splice(0..0, ["WOPLimits", "WithRawQOSLevel"].map(String::from));
            queries.push(self.record_query(Kind::Association, conditions, scope));
        }
        for &kind in &scope.kinds {
            let mut conditions = Conditions::new();
            if kind == Kind::User {
                conditions = conditions::of_users(scope);
                conditions.extend(
                    scope
                        .has(Attribute::Coordinator)
                        .then(|| "WithCoord".to_owned()),
                );
            }
            // The query below tells which clusters there are.
            if kind != Kind::Cluster || Attribute::of(kind).any(|attribute| scope.has(attribute)) {
                queries.push(self.record_query(kind, conditions, scope));
            }
        }
        if scope.kinds.contains(&Kind::Cluster) {
            queries.push(Box::new(|| {
                self.cells(Kind::Cluster, &[], &["TRES"])
                    .map(Part::Clusters)
            }));
        }
        if scope.kinds.contains(&Kind::User) && scope.has(Attribute::DefaultAccount) {
            let conditions =
                [vec!["OnlyDefaults".to_owned()], conditions::of_users(scope)].concat();
            queries.push(Box::new(move || {
                self.cells(Kind::Association, &conditions, &[])
                    .map(Part::Defaults)
            }));
        }
        if scope.kinds.contains(&Kind::User) && scope.has(Attribute::WCKeys) {
            let users = conditions::of_users(scope);
            queries.push(Box::new(move || self.wckeys(&users).map(Part::WcKeys)));
        }
        queries
    }

    fn record_query<'a>(&'a self, kind: Kind, conditions: Conditions, scope: &Scope) -> Query<'a> {
        let attributes: Vec<Attribute> = scope.attributes.iter().copied().collect();
        Box::new(move || {
            self.records(kind, &conditions, &attributes)
                .map(Part::Records)
        })
    }

    /// A part that adds to records comes after the part that has them.
    fn assemble(
        &self,
        parts: Vec<Part>,
        scope: &Scope,
        mut snapshot: Snapshot,
    ) -> Result<Snapshot> {
        snapshot.scope = scope.clone();
        for part in parts {
            match part {
                Part::Records(Records { rows, unknown }) => {
                    rows.into_iter()
                        .for_each(|(id, record)| snapshot.insert(id, record));
                    snapshot
                        .scope
                        .attributes
                        .retain(|attribute| !unknown.contains(attribute));
                }
                Part::Clusters(clusters) => add_clusters(&mut snapshot, clusters),
                Part::Defaults(assocs) => {
                    add_hidden_users(&mut snapshot);
                    add_default_accounts(&mut snapshot, &assocs);
                }
                Part::Lineages(cells) => lineages::add_stale(&mut snapshot, cells),
                Part::WcKeys(None) => {
                    snapshot.hides_wckeys = true;
                    snapshot.scope.attributes.retain(|it| !it.is_of_wckeys());
                }
                Part::WcKeys(Some(values)) => {
                    for (id, key, value) in values {
                        snapshot
                            .get_mut(&id)
                            .into_iter()
                            .for_each(|user| user.set(&key, value.clone()));
                    }
                }
                Part::Tres(tres) => snapshot.tres = tres,
                Part::Config(text) => ShownConfig(&text).describe(&mut snapshot)?,
                Part::Dump(text) => snapshot.dump = text,
            }
        }
        if snapshot.tres.is_empty() {
            snapshot.tres = self.enough_tres(&snapshot)?;
        }
        self.make_exact(&mut snapshot);
        self.keep_own_rights(&mut snapshot)?;
        Ok(snapshot)
    }

    /// Saves a call where each TRES in the scope is built in, or a count that a cluster tracks.
    /// Only sizes, and names that sacctmgr would cut, need their id.
    fn enough_tres(&self, snapshot: &Snapshot) -> Result<Vec<SiteTres>> {
        let built_in = (1..).zip(Tres::BUILT_IN).map(|(id, name)| SiteTres {
            id: Some(id),
            tres: Tres::new(name),
        });
        let tracked: BTreeSet<&Tres> = snapshot.tracked.values().flat_map(Amounts::keys).collect();
        let counts = tracked
            .into_iter()
            .filter(|tres| !tres.is_built_in() && tres.unit() == Unit::Count);
        let known: Vec<SiteTres> = built_in
            .chain(counts.map(|tres| SiteTres {
                id: None,
                tres: tres.clone(),
            }))
            .collect();
        let mut wanted = snapshot.scope.exact.iter().filter_map(Key::tres);
        let mut tracked = known.iter().map(|known| &known.tres);
        if wanted.all(|tres| known.iter().any(|known| known.tres == *tres))
            && !tracked.any(|tres| snapshot.cuts_name_of(tres))
        {
            Ok(known)
        } else {
            self.tres()
        }
    }

    /// PrivateData may hide an account, and still show what its children inherit from it.
    fn add_hidden_parents(&self, snapshot: &mut Snapshot) -> Result<()> {
        let orphans: HashMap<RecordId, RecordId> = (snapshot.records())
            .filter_map(|(id, record)| Some((id.clone(), record.parent_of(id)?)))
            .filter(|(_, parent)| !snapshot.contains(parent))
            .collect();
        if orphans.is_empty() {
            return Ok(());
        }
        for conditions in conditions::of_assocs(&snapshot.scope) {
            let shown = self.records(
                Kind::Association,
                &conditions,
                &[Attribute::QOS, Attribute::DefaultQOS],
            )?;
            for (id, mut inherited) in shown.rows {
                let (Some(parent), Some(child)) = (orphans.get(&id), snapshot.get(&id)) else {
                    continue;
                };
                inherited
                    .own
                    .retain(|key, _| !key.is_limit() || !child.own.contains_key(key));
                inherited.own.extend(
                    snapshot
                        .get(parent)
                        .into_iter()
                        .flat_map(|known| known.own.clone()),
                );
                snapshot.insert(
                    parent.clone(),
                    Record {
                        hidden: true,
                        ..inherited
                    },
                );
            }
        }
        Ok(())
    }
}

fn add_clusters(snapshot: &mut Snapshot, clusters: Cells) {
    for (id, cells) in clusters {
        // Empty for a cluster that never registered.
        if let Some(list) = cells.first().filter(|list| !list.is_empty()) {
            let tracked = shown::read_amounts(list);
            snapshot.tracked.insert(id.name().clone(), tracked);
        }
        if !snapshot.contains(&id) {
            snapshot.insert(id, Record::default());
        }
    }
}

/// PrivateData may show a coordinator the associations of a user, and not the user.
fn add_hidden_users(snapshot: &mut Snapshot) {
    let users = snapshot
        .assocs()
        .filter(|assoc| assoc.is_user() && snapshot.scope.has_user(&assoc.user));
    let hidden: Vec<RecordId> = users
        .map(AssocId::owner)
        .filter(|user| !snapshot.contains(user))
        .collect();
    for user in hidden {
        snapshot.insert(
            user,
            Record {
                hidden: true,
                ..Record::default()
            },
        );
    }
}

fn add_default_accounts(snapshot: &mut Snapshot, assocs: &Cells) {
    for assoc in assocs
        .iter()
        .filter_map(|(id, _)| id.assoc())
        .filter(|assoc| assoc.is_user())
    {
        if let Some(user) = snapshot.get_mut(&assoc.owner()) {
            let key = Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster);
            user.set(&key, Some(Value::Name(assoc.account.clone())));
        }
    }
    let marked: HashSet<&RecordId> = assocs.iter().map(|(id, _)| id).collect();
    let in_default_account = snapshot
        .assocs()
        .filter(|assoc| assoc.is_user() && snapshot.is_default(assoc));
    let unmarked: Vec<RecordId> = in_default_account
        .map(|assoc| assoc.clone().into())
        .filter(|id| !marked.contains(id))
        .collect();
    for id in unmarked {
        if let Some(record) = snapshot.get_mut(&id) {
            record.lacks_default_mark = true;
        }
    }
}
