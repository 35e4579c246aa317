//! The records as the transaction log has left them so far.

use std::collections::{BTreeSet, HashMap};

use super::sql::SqlRow;
use crate::model::{AssocId, Name, RecordId};

#[derive(Default)]
pub struct Rows {
    rows: HashMap<RecordId, SqlRow>,
    /// The associations of each user, account and cluster. Some may have gone.
    assocs: HashMap<RecordId, Vec<AssocId>>,
}

impl Rows {
    pub fn get(&self, id: &RecordId) -> Option<&SqlRow> {
        self.rows.get(id)
    }

    /// Nothing is known of a record that is not in the rows yet.
    pub fn entry(&mut self, id: &RecordId) -> &mut SqlRow {
        if let Some(assoc) = id.assoc()
            && !self.rows.contains_key(id)
        {
            let user = assoc.is_user().then(|| assoc.owner());
            let others = [
                RecordId::Account(assoc.account.clone()),
                RecordId::Cluster(assoc.cluster.clone()),
            ];
            for holder in user.into_iter().chain(others) {
                self.assocs.entry(holder).or_default().push(assoc.clone());
            }
        }
        self.rows.entry(id.clone()).or_default()
    }

    pub fn all(&mut self) -> impl Iterator<Item = &mut SqlRow> {
        self.rows.values_mut()
    }

    /// Removes the record, and returns the associations that go with it.
    pub fn remove(&mut self, id: &RecordId) -> BTreeSet<RecordId> {
        self.rows.remove(id);
        let gone = match id.assoc() {
            None => self.assocs.remove(id).unwrap_or_default(),
            Some(assoc) if assoc.is_user() => Vec::new(),
            Some(assoc) => {
                let of_account = self.assocs.get(&assoc.owner()).into_iter().flatten();
                of_account
                    .filter(|it| it.cluster == assoc.cluster)
                    .cloned()
                    .collect()
            }
        };
        let ids = gone.into_iter().map(RecordId::from);
        ids.filter(|it| self.rows.remove(it).is_some()).collect()
    }

    pub fn rename(&mut self, from: &Name, to: &Name) {
        let user = RecordId::User(from.clone());
        let assocs = self.assocs.remove(&user).unwrap_or_default().into_iter();
        let assocs = assocs.map(|it| (it.clone().into(), it.with_user(to).into()));
        for (old, new) in assocs.chain([(user, RecordId::User(to.clone()))]) {
            if let Some(row) = self.rows.remove(&old) {
                *self.entry(&new) = row;
            }
        }
    }
}
