//! A journal entry that is to be reverted, and what that reads and writes.

use std::collections::BTreeSet;

use crate::finding::Finding;
use crate::model::{Attribute, Entity, Kind, Owner, RecordId, Scope, Selector};
use crate::plan::calls::call::FormerUsage;
use crate::plan::change::Change;

/// Why an entry is reverted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum UndoKind {
    #[default]
    Undo,
    /// The undo of a temporary entry before it has ended.
    Cancel,
    Expiry,
}

#[derive(Default)]
pub struct Reversal {
    pub id: u64,
    pub owner: Owner,
    pub role: UndoKind,
    /// The temporary entries whose values the entry replaced, and which a revert brings back.
    pub overrides: Vec<u64>,
    /// Whether the entry, or an earlier try to revert it, stopped halfway and may have left values unset.
    pub is_resumed: bool,
    pub site: String,
    /// What the entry did, as far as that can be undone. Users have the names that the entry gave them.
    pub changes: Vec<Change>,
    /// The usage that the entry reset, or that went with a record.
    pub usage: Vec<FormerUsage>,
    pub left: Vec<Finding>,
}

impl Reversal {
    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        for change in &self.changes {
            match change {
                Change::Update(id, updates) => {
                    if id.kind().holds_limits() {
                        scope.add_selector(&Selector::of(id));
                    } else {
                        scope.add_record(id);
                    }
                    for update in updates {
                        scope.add_key(&update.key);
                    }
                }
                Change::Create(id, _) | Change::Delete(id, _) if Entity::of(id) == Entity::User => {
                    scope.add_record(&RecordId::User(id.name().clone()));
                    scope.deleted_users.insert(id.name().clone());
                }
                Change::Create(..) | Change::Delete(..) => scope.all_users = true,
                Change::Rename { from, to } => {
                    for user in [from, to] {
                        scope.add_record(&RecordId::User(user.clone()));
                    }
                }
            }
        }
        scope
            .kinds
            .extend(self.usage.first().map(|_| Kind::Cluster));
        scope.lineages = scope.all_users || scope.has(Attribute::Parent);
        if scope.all_users {
            scope.add_site();
        } else if self.changes.iter().any(Change::is_of_whole_record) {
            scope.add_all_values();
        }
        if scope.has(Attribute::Coordinator) {
            scope.kinds.insert(Kind::Account);
        }
        scope
    }

    pub fn tables_written(&self) -> BTreeSet<Kind> {
        // Even an expiry that writes nothing must not cross another run that works on the same temporary values.
        if self.role != UndoKind::Undo {
            return [Kind::Qos, Kind::Association].into();
        }
        let tables = self.changes.iter().flat_map(|change| match change {
            Change::Update(RecordId::Qos(_), _) => &[Kind::Qos][..],
            _ if change.id().is_some_and(RecordId::is_qos) => &[Kind::Qos, Kind::Association],
            _ => &[Kind::Association],
        });
        tables
            .copied()
            .chain(self.usage.iter().map(|it| it.id.kind()))
            .collect()
    }
}

/// Compares two `host:port` texts. A host may be given without its domain, on some nodes and in older entries.
pub fn is_same_site(one: &str, other: &str) -> bool {
    let [(host, port), (other_host, other_port)] =
        [one, other].map(|site| site.rsplit_once(':').unwrap_or((site, "")));
    let mut labels = host.split('.').zip(other_host.split('.'));
    port == other_port && labels.all(|(label, other)| label == other)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_differ_by_their_domain_where_both_have_one() {
        for (other, is_same) in [
            ("slurm.test.example.org:6819", true),
            ("slurm:6819", true),
            ("slurm.prod.example.org:6819", false),
            ("slurm2:6819", false),
            ("slurm:7819", false),
        ] {
            assert_eq!(
                is_same_site("slurm.test.example.org:6819", other),
                is_same,
                "{other}"
            );
        }
        assert!(!is_same_site("10.0.0.1:6819", "10.0.0.10:6819"));
    }
}
