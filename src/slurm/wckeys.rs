//! Reads users' wckeys. No column of `show user` lists them, and its default is that of one cluster.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use super::client::Slurm;
use super::conditions::Conditions;
use crate::model::{Attribute, Key, Kind, Name, Names, RecordId, Value};
use crate::text::quoted;

/// The id stands after each name, as in `rows`.
pub const FORMAT: &str = "format=ID%98,Cluster,User,ID%1,Name,ID%99";

pub type UserValues = Vec<(RecordId, Key, Option<Value>)>;

impl Slurm {
    /// Reads the rows of `show wckey`, and asks for the defaults. `users` is the condition that picked them.
    pub(super) fn wckeys(&self, rows: &str, users: &Conditions) -> Result<UserValues> {
        let mut by_cluster: BTreeMap<Name, BTreeMap<Name, Names>> = BTreeMap::new();
        for line in rows.lines() {
            let [cluster, user, wckey] = read_row(line).with_context(|| {
                format!("sacctmgr printed an unexpected wckey: {}", quoted(line))
            })?;
            // slurmdbd makes these wckeys by itself, to charge the jobs that named none.
            if !wckey.is_empty() && !wckey.starts_with('*') {
                by_cluster
                    .entry(cluster)
                    .or_default()
                    .entry(user)
                    .or_default()
                    .insert(wckey);
            }
        }
        let mut values = UserValues::new();
        for (cluster, wckeys) in by_cluster {
            let [list, default] = [Attribute::WCKeys, Attribute::DefaultWCKey]
                .map(|it| Key::on_cluster(it, &cluster));
            let conditions = [&users[..], &[format!("cluster={cluster}")]].concat();
            for (id, cells) in self.cells(Kind::User, &conditions, &["DefaultWCKey"])? {
                let wckey = wckeys
                    .get(id.name())
                    .and_then(|all| all.get(&Name::new(&cells.concat())));
                values.extend(wckey.map(|it| (id, default.clone(), Some(Value::Name(it.clone())))));
            }
            values.extend(
                wckeys
                    .into_iter()
                    .map(|(user, all)| (RecordId::User(user), list.clone(), Value::set(all))),
            );
        }
        Ok(values)
    }
}

fn read_row(line: &str) -> Option<[Name; 3]> {
    let (id, rest) = line.split_once('|')?;
    let (cluster, rest) = rest.strip_suffix(&format!("|{id}"))?.split_once('|')?;
    let (user, wckey) = rest.split_once(&format!("|{id}|"))?;
    Some([cluster, user, wckey].map(Name::new))
}
