//! Reads a scope of the accounting database into a snapshot, with all queries at once.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result};

use super::rows::Layout;
use super::{Slurm, at_once};
use crate::model::{AssocId, Name, Record, RecordId, Release, Scope, Snapshot, Tres, Unit};

/// With more bytes of names than this, reading everything is as fast, and no argument grows too long.
const MAX_FILTER_BYTES: usize = 24_000;
/// So few users share the query for the accounts, which saves a process. Not where their accounts
/// are known: that condition makes the query ten times as fast on a large site.
const FEW_USERS: usize = 4;

/// sacctmgr takes 5 kB for each association that it lists, so a whole site is read in parts.
const PARTS: usize = 4;

/// The columns that are no limits, and that planning and the rules follow.
const OF_ASSOC: &[&str] = &["ParentName", "QOS", "DefaultQOS", "Fairshare", "Priority"];
const OF_QOS: &[&str] = &["Description", "Flags", "PreemptMode", "Priority"];

/// One query's share of a snapshot.
enum Part {
    Records(Vec<(RecordId, Record)>),
    Columns(Vec<(RecordId, Vec<String>)>),
    Tres(Vec<(u32, Tres)>),
    Tracked(String),
    Config(String),
    Dump(String),
}

type Query<'a> = Box<dyn FnOnce() -> Result<Part> + Send + 'a>;

/// The names that completion offers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NameList {
    Users,
    Accounts,
    Clusters,
    Qos,
    Tres,
    Partitions,
}

impl Slurm {
    /// All that planning needs.
    pub fn snapshot(&self, scope: &Scope) -> Result<Snapshot> {
        let mut queries = self.record_queries(scope, OF_ASSOC, OF_QOS);
        if scope.all_tres {
            queries.push(Box::new(|| self.tres().map(Part::Tres)));
        }
        // Its status is no guide: it exits 0 without slurmdbd, and 1 for some who may not see all of it.
        queries.push(Box::new(|| {
            Ok(Part::Config(
                self.run_sacctmgr(&["show", "config"].map(String::from), self.timeout)?
                    .stdout,
            ))
        }));
        if scope.tracked {
            queries.push(Box::new(|| {
                self.show("cluster", &[], "format=Cluster,TRES")
                    .map(Part::Tracked)
            }));
        }
        if !scope.columns.1.is_empty() {
            let (qos, columns) = &scope.columns;
            for conditions in if *qos {
                vec![Vec::new()]
            } else {
                assoc_conditions(scope)
            } {
                queries.push(Box::new(move || {
                    self.columns(*qos, columns, &conditions).map(Part::Columns)
                }));
            }
        }
        if let Some(cluster) = &scope.dump {
            // A cluster that is not there yet has no dump. Then every line counts as edited.
            queries.push(Box::new(move || {
                Ok(Part::Dump(
                    self.ask(&[
                        "dump".into(),
                        format!("cluster={cluster}"),
                        "file=/dev/stdout".into(),
                    ])
                    .unwrap_or_default(),
                ))
            }));
        }
        let mut snapshot = self.assemble(queries, scope, Snapshot::default())?;
        if scope.account_rows {
            // 26.05 tells only administrators its PrivateData.
            let sees_root = snapshot
                .records()
                .any(|(id, _)| id.assoc().is_some_and(AssocId::is_root));
            snapshot.private |= !sees_root;
        }
        if snapshot.private && scope.account_rows {
            self.add_hidden_parents(&mut snapshot, scope)?;
        }
        Ok(snapshot)
    }

    /// Every record: the accounts first, then their users in parts.
    pub fn whole_site(&self) -> Result<Snapshot> {
        let scope = Scope {
            account_rows: true,
            qos: true,
            tracked: true,
            ..Scope::default()
        };
        let snapshot = self.snapshot(&scope)?;
        let accounts: BTreeSet<&Name> = snapshot
            .records()
            .filter_map(|(id, _)| Some(&id.assoc()?.account))
            .collect();
        let bytes: usize = accounts.iter().map(|name| name.len() + 1).sum();
        if snapshot.private
            || bytes > MAX_FILTER_BYTES * PARTS / 2
            || !accounts.iter().all(|name| name.is_addressable())
        {
            return self.snapshot(&Scope { all: true, ..scope });
        }
        let part = |first: usize| Scope {
            members_of: accounts
                .iter()
                .skip(first)
                .step_by(PARTS)
                .copied()
                .cloned()
                .collect(),
            ..Scope::default()
        };
        let queries = (0..PARTS)
            .flat_map(|first| self.record_queries(&part(first), OF_ASSOC, OF_QOS))
            .collect();
        self.assemble(queries, &scope, snapshot)
    }

    /// PrivateData may hide an account, and still show what its children inherit from it.
    fn add_hidden_parents(&self, snapshot: &mut Snapshot, scope: &Scope) -> Result<()> {
        let hidden_parent = |id: &RecordId, record: &Record| {
            record
                .parent_of(id)
                .filter(|parent| !snapshot.contains(parent))
        };
        let orphans: HashMap<RecordId, RecordId> = snapshot
            .records()
            .filter_map(|(id, record)| Some((id.clone(), hidden_parent(id, record)?)))
            .collect();
        let layout = Layout::of_records(false, &["QOS", "DefaultQOS"]);
        for conditions in assoc_conditions(scope)
            .into_iter()
            .filter(|_| !orphans.is_empty())
        {
            for (id, mut shown) in
                layout.records(&self.show("assoc", &conditions, &layout.format())?)?
            {
                let Some(parent) = orphans.get(&id) else {
                    continue;
                };
                shown
                    .own
                    .retain(|limit, _| snapshot.own(&id, limit).is_none());
                shown.own.extend(
                    snapshot
                        .get(parent)
                        .into_iter()
                        .flat_map(|known| known.own.clone()),
                );
                snapshot.insert(
                    parent.clone(),
                    Record {
                        hidden: true,
                        ..shown
                    },
                );
            }
        }
        Ok(())
    }

    /// Only the limits. `earlier` lends its TRES list and release.
    pub fn read_back(&self, scope: &Scope, earlier: &Snapshot) -> Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        (snapshot.tres, snapshot.release) = (earlier.tres.clone(), earlier.release);
        self.assemble(self.record_queries(scope, &[], &[]), scope, snapshot)
    }

    fn record_queries<'a>(
        &'a self,
        scope: &Scope,
        of_assoc: &'a [&'static str],
        of_qos: &'a [&'static str],
    ) -> Vec<Query<'a>> {
        let query = |qos: bool, mut conditions: Vec<String>| -> Query<'a> {
            Box::new(move || {
                let layout = Layout::of_records(qos, if qos { of_qos } else { of_assoc });
                if !qos {
                    conditions.splice(0..0, ["WOPLimits", "WithRawQOSLevel"].map(String::from));
                }
                Ok(Part::Records(layout.records(&self.show(
                    if qos { "qos" } else { "assoc" },
                    &conditions,
                    &layout.format(),
                )?)?))
            })
        };
        let assocs = assoc_conditions(scope)
            .into_iter()
            .map(|conditions| query(false, conditions));
        assocs
            .chain(scope.qos.then(|| query(true, Vec::new())))
            .collect()
    }

    fn assemble(
        &self,
        queries: Vec<Query>,
        scope: &Scope,
        mut snapshot: Snapshot,
    ) -> Result<Snapshot> {
        for part in at_once(queries)? {
            match part {
                Part::Records(records) => records
                    .into_iter()
                    .for_each(|(id, record)| snapshot.insert(id, record)),
                Part::Columns(columns) => snapshot.columns.extend(columns),
                Part::Tres(tres) => snapshot.tres = tres,
                Part::Dump(text) => snapshot.dump = text,
                Part::Config(text) => read_config(&text, &mut snapshot)?,
                Part::Tracked(text) => {
                    for (cluster, list) in text
                        .lines()
                        .filter_map(|line| line.rsplit_once('|'))
                        .filter(|(_, list)| !list.is_empty())
                    {
                        let keys = list
                            .split(',')
                            .filter_map(|item| item.split('=').next())
                            .map(Tres::new);
                        snapshot.tracked.insert(Name::new(cluster), keys.collect());
                    }
                }
            }
        }
        if snapshot.tres.is_empty() {
            snapshot.tres = self.enough_tres(&snapshot, scope)?;
        }
        self.make_exact(&mut snapshot, &scope.exact);
        Ok(snapshot)
    }

    pub(super) fn show(&self, entity: &str, conditions: &[String], format: &str) -> Result<String> {
        self.ask(
            &[
                &["-nP", "show", entity].map(String::from),
                conditions,
                &[format.to_owned()],
            ]
            .concat(),
        )
    }

    /// Columns as plain `show` prints them, inherited values included.
    pub fn columns(
        &self,
        qos: bool,
        columns: &[&'static str],
        conditions: &[String],
    ) -> Result<Vec<(RecordId, Vec<String>)>> {
        let layout = Layout::of_columns(qos, columns);
        let mut rows = Vec::new();
        layout.rows(
            &self.show(
                if qos { "qos" } else { "assoc" },
                conditions,
                &layout.format(),
            )?,
            |id, _, cells, _| {
                rows.push((id, cells.iter().map(|cell| (*cell).to_owned()).collect()));
                Ok(())
            },
        )?;
        Ok(rows)
    }

    /// Saves a call where each key is built in or tracked. Only sizes need their id, so the others get 0.
    fn enough_tres(&self, snapshot: &Snapshot, scope: &Scope) -> Result<Vec<(u32, Tres)>> {
        let counts = snapshot
            .tracked
            .values()
            .flatten()
            .filter(|tres| !tres.is_built_in() && tres.unit() == Unit::Count);
        let known = Vec::from_iter(
            (1..)
                .zip(Tres::BUILT_IN.map(Tres::new))
                .chain(counts.map(|tres| (0, tres.clone()))),
        );
        let mut keys = scope.exact.iter().filter_map(|limit| limit.tres.as_ref());
        if keys.all(|key| known.iter().any(|(_, tres)| tres == key)) {
            Ok(known)
        } else {
            self.tres()
        }
    }

    fn tres(&self) -> Result<Vec<(u32, Tres)>> {
        let read = |line: &str| {
            let (id, name) = line.split_once('|')?;
            Some((
                id.parse().ok()?,
                Tres::new(&name.trim_end_matches('|').replacen('|', "/", 1)),
            ))
        };
        let list: Option<Vec<_>> = self
            .show("tres", &[], "format=ID,Type,Name")?
            .lines()
            .map(read)
            .collect();
        list.filter(|list| !list.is_empty())
            .context("sacctmgr show tres printed no list of TRES")
    }

    pub fn names(&self, list: NameList) -> Result<Vec<String>> {
        let text = match list {
            NameList::Tres => {
                return Ok(self
                    .tres()?
                    .into_iter()
                    .map(|(_, tres)| tres.to_string())
                    .collect());
            }
            NameList::Users => self.show("user", &[], "format=User")?,
            NameList::Accounts => self.show("account", &[], "format=Account")?,
            NameList::Clusters => self.show("cluster", &[], "format=Cluster")?,
            NameList::Qos => self.show("qos", &[], "format=Name")?,
            NameList::Partitions => self.ask_controller("sinfo", &["-a", "-h", "-o", "%R"])?,
        };
        Ok(text.lines().map(str::to_owned).collect())
    }
}

/// The conditions of each `show assoc` that the scope takes.
fn assoc_conditions(scope: &Scope) -> Vec<Vec<String>> {
    let list = |key: &str, names: &BTreeSet<Name>| {
        Some(format!("{key}={}", Name::join(names))).filter(|_| !names.is_empty())
    };
    let mut queries: Vec<Vec<String>> = Vec::new();
    let (users, in_accounts) = (
        list("user", &scope.users),
        list("account", &scope.user_accounts).filter(|_| !scope.users_anywhere),
    );
    // An empty user name picks the accounts' own associations.
    let mut accounts = scope.account_rows.then(|| vec!["user=".to_owned()]);
    match (users, &mut accounts) {
        (None, _) => {}
        (Some(users), Some(accounts))
            if scope.users.len() <= FEW_USERS && in_accounts.is_none() =>
        {
            accounts.push(users)
        }
        (Some(users), _) if users.len() > MAX_FILTER_BYTES && in_accounts.is_some() => {
            queries.push(Vec::from_iter(in_accounts))
        }
        (Some(users), _) => queries.push([users].into_iter().chain(in_accounts).collect()),
    }
    queries.extend(accounts);
    queries.extend(list("account", &scope.members_of).map(|accounts| vec![accounts]));
    queries.extend(
        list("account", &scope.subtrees)
            .map(|accounts| vec![accounts, "WithSubAccounts".to_owned()]),
    );
    // slurmdbd makes one join for each subtree.
    let too_wide = scope.subtrees.len() > 50
        || scope.subtrees.contains("root")
        || queries
            .iter()
            .flatten()
            .any(|word| word.len() > MAX_FILTER_BYTES);
    if scope.all || too_wide {
        vec![Vec::new()]
    } else {
        queries
    }
}

/// `Key = value` lines, as both `sacctmgr show config` and `scontrol show config` print them.
pub(super) fn settings<'a>(text: &'a str, key: &'a str) -> impl Iterator<Item = &'a str> {
    text.lines()
        .filter_map(|line| line.split_once('='))
        .filter(move |(name, _)| name.trim() == key)
        .map(|(_, value)| value.trim())
}

fn read_config(text: &str, snapshot: &mut Snapshot) -> Result<()> {
    let setting = |key| settings(text, key).next();
    let (host, port) = setting("AccountingStorageHost")
        .zip(setting("AccountingStoragePort"))
        .context("sacctmgr show config does not name slurmdbd's host")?;
    // The same slurmdbd is localhost on one node and has a name on the next.
    let own_name = rustix::system::uname()
        .nodename()
        .to_string_lossy()
        .into_owned();
    let host = if matches!(host, "localhost" | "::1") || host.starts_with("127.") {
        &own_name
    } else {
        host
    };
    let short = host
        .split('.')
        .next()
        .filter(|label| label.parse::<u8>().is_err())
        .unwrap_or(host);
    snapshot.site = format!("{}:{port}", short.to_ascii_lowercase());
    snapshot.release = setting("SLURMDBD_VERSION")
        .or(setting("SLURM_VERSION"))
        .and_then(Release::parse);
    snapshot.private = settings(text, "PrivateData")
        .any(|value| value.contains("users") || value.contains("accounts"));
    Ok(())
}
