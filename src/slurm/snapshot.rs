//! Reads a scope of the accounting database into a snapshot, with all queries at once.

use std::collections::{BTreeSet, HashMap, HashSet};

use anyhow::Result;

use super::client::Slurm;
use super::conditions::{self, Conditions, MAX_FILTER_BYTES};
use super::lineages;
use super::query::{Query, Reply};
use super::show::Cells;
use super::show_config::ShownConfig;
use crate::model::{
    Amounts, AssocId, Attribute, Key, Kind, Name, Names, Quirk, Record, RecordId, Scope, SiteTres,
    Snapshot, Tres, Unit, Value, shown,
};

/// sacctmgr takes 5 kB for each association that it lists, so a whole site is read in parts.
const PARTS: usize = 4;
const FEW_ACCOUNTS: usize = 2 * PARTS;

impl Slurm {
    pub fn snapshot(&self, scope: &Scope) -> Result<Snapshot> {
        let slurm = self.in_session();
        let first = slurm.read(slurm.with_lookalikes(scope)?)?;
        match (slurm.with_renamed_users(&first)?).or_else(|| lineages::with_misplaced_users(&first))
        {
            Some(wider) => slurm.read(wider),
            None => Ok(first),
        }
    }

    pub fn whole_site(&self) -> Result<Snapshot> {
        let mut scope = Scope {
            all_assocs: true,
            lineages: true,
            ..Scope::default()
        };
        scope.add_context(true);
        self.snapshot(&scope)
    }

    /// Reads only the records. The TRES list and the release are taken from `earlier`.
    pub fn read_back(&self, scope: &Scope, earlier: &Snapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        snapshot.tres.clone_from(&earlier.tres);
        snapshot.release = earlier.release;
        snapshot.client_release = earlier.client_release;
        let slurm = self.in_session();
        slurm.assemble(slurm.answers(scope, Query::for_records)?, scope, snapshot)
    }

    fn answers(
        &self,
        scope: &Scope,
        queries: fn(&Scope, &[Conditions]) -> Vec<Query>,
    ) -> Result<Vec<Reply>> {
        let (mut slurm, mut assocs) = (self.clone(), conditions::of_assocs(scope));
        if assocs.iter().any(Conditions::is_empty) {
            let accounts = self.names_of(Kind::Account)?;
            assocs = in_parts(&accounts);
            // Long answers come sooner side by side, and a sacctmgr that ends gives their memory back.
            if accounts.len() >= FEW_ACCOUNTS {
                slurm = self.outside_session();
            }
        }
        let queries = queries(scope, &assocs);
        let words = Vec::from_iter(queries.iter().map(|query| query.words(scope)));
        slurm.run_reads(&words, |at, output| {
            queries[at].answer(scope, &words[at], output)
        })
    }

    fn read(&self, mut scope: Scope) -> Result<Snapshot> {
        // sacctmgr ends at a column that it does not know, so its release is asked first.
        let release = self.client_release();
        scope.attributes.retain(|it| {
            !it.row()
                .absent_with
                .is_some_and(|quirk| quirk.is_in(release))
        });
        scope.lineages &= !Quirk::LacksLineage.is_in(release);

        let answers = self.answers(&scope, Query::for_planning)?;
        let mut snapshot = self.assemble(answers, &scope, Snapshot::default())?;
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

    fn assemble(
        &self,
        answers: Vec<Reply>,
        scope: &Scope,
        mut snapshot: Snapshot,
    ) -> Result<Snapshot> {
        snapshot.scope = scope.clone();
        for answer in answers {
            match answer {
                Reply::Records(rows) => rows
                    .into_iter()
                    .for_each(|(id, record)| snapshot.insert(id, record)),
                Reply::Clusters(clusters) => add_clusters(&mut snapshot, clusters),
                Reply::Defaults(assocs) => {
                    add_hidden_users(&mut snapshot);
                    add_default_accounts(&mut snapshot, &assocs);
                }
                Reply::Lineages(cells) => lineages::add_stale(&mut snapshot, cells),
                Reply::WcKeys(None) => {
                    snapshot.hides_wckeys = true;
                    snapshot.scope.attributes.retain(|it| !it.is_of_wckeys());
                }
                Reply::WcKeys(Some(rows)) => {
                    for (id, key, value) in self.wckeys(&rows, &conditions::of_users(scope))? {
                        snapshot
                            .get_mut(&id)
                            .into_iter()
                            .for_each(|user| user.set(&key, value.clone()));
                    }
                }
                Reply::Tres(tres) => snapshot.tres = tres,
                Reply::Config(text) => ShownConfig(&text).describe(&mut snapshot)?,
                Reply::Dump(text) => snapshot.dump = text,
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
            for (id, mut inherited) in shown {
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

/// The conditions of each `show assoc` that together list a site with these accounts.
pub fn in_parts(accounts: &[Name]) -> Vec<Conditions> {
    let bytes: usize = accounts.iter().map(|name| name.len() + 1).sum();
    // Without root, PrivateData has cut the list.
    if accounts.len() < FEW_ACCOUNTS
        || !accounts.contains(&Name::root())
        || bytes > MAX_FILTER_BYTES * PARTS / 2
        || !accounts
            .iter()
            .all(|it| it.is_addressable() && it.is_ascii() && it.trim() == it.as_str())
    {
        return vec![Conditions::new()];
    }
    let parts = (0..PARTS)
        .map(|first| Names::from_iter(accounts.iter().skip(first).step_by(PARTS).cloned()));
    parts
        .filter_map(|part| Some(vec![conditions::list("account", &part)?]))
        .collect()
}

fn add_clusters(snapshot: &mut Snapshot, clusters: Cells) {
    for (id, cells) in clusters {
        // The list is empty for a cluster that never registered.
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
