//! What a delete would take that came after the plan was made. We look for it while sacctmgr waits at its question, so
//! nothing can come between the look and the delete.

use crate::model::{Entity, LikePatterns, Name, Quirk, RecordId, Scope, Selector, Snapshot};
use crate::plan::calls::call::{Call, Operation};
use crate::plan::planned::Plan;
use crate::plan::simulate::select::hits;

impl Call {
    /// The conditions of a call that deletes users, accounts or their associations.
    pub fn deletes_assocs(&self) -> Option<&Selector> {
        match &self.operation {
            Operation::Delete(selector)
            | Operation::DeleteMembers(selector)
            | Operation::DeleteAsTyped(selector) => {
                Some(selector).filter(|it| matches!(it.entity, Entity::User | Entity::Account))
            }
            _ => None,
        }
    }
}

impl Plan {
    /// The associations that a delete with these conditions could take.
    pub fn delete_scope(&self, selector: &Selector) -> Scope {
        let mut scope = Scope::default();
        scope.add_selector(selector);
        if self.before.has(Quirk::DeletesByLineage) {
            let has_wildcard = |names: &[Name]| names.iter().any(|name| name.contains('_'));
            match selector.entity {
                Entity::User => {
                    scope.deleted_users.extend(selector.names.iter().cloned());
                    scope.users_anywhere |= has_wildcard(&selector.accounts);
                }
                _ => scope.all_assocs |= has_wildcard(&selector.names),
            }
        }
        scope
    }

    /// Finds an association of `now` that the plan does not know, and that the delete would take.
    pub fn latecomer<'a>(&self, selector: &Selector, now: &'a Snapshot) -> Option<&'a RecordId> {
        // A rename hides which name an association had at the time of the call.
        let is_renamed = |id: &RecordId| self.renamed().any(|(from, _)| from == id.name());
        let mut unknown = now
            .records()
            .map(|(id, _)| id)
            .filter(|id| {
                id.assoc().is_some()
                    && !self.before.contains(id)
                    && !self.targets.contains_key(id)
                    && !is_renamed(id)
            })
            .peekable();
        unknown.peek()?;
        let named = hits(now, selector);
        let [names, accounts]: [LikePatterns<()>; 2] = [&selector.names, &selector.accounts]
            .map(|names| names.iter().map(|name| (name.to_string(), ())).collect());
        let is_like = |likes: &LikePatterns<()>, name: &Name| likes.matching(name).next().is_some();
        unknown.find(|id| {
            now.lineage(id)
                .filter_map(|(id, _)| id.assoc().zip(Some(id)))
                .any(|(assoc, above)| {
                    let looks_alike = Entity::of(above) == selector.entity
                        && is_like(&names, above.name())
                        && (selector.accounts.is_empty() || is_like(&accounts, &assoc.account))
                        && !(selector.names.contains(above.name())
                            && (selector.accounts.is_empty()
                                || selector.accounts.contains(&assoc.account)));
                    named.binary_search(above).is_ok()
                        || looks_alike && self.before.has(Quirk::DeletesByLineage)
                })
        })
    }
}
