//! `delete`, and what goes with a record.

use std::collections::BTreeSet;

use super::draft::Draft;
use crate::finding::{Code, Finding};
use crate::model::{
    AssocId, Attribute, Entity, Key, Kind, Name, Names, RecordId, Selector, Shape, Value, qos_list,
};
use crate::plan::select::hits;

pub fn delete(draft: &mut Draft, selector: &Selector) {
    let state = draft.state;
    let hits = hits(state, selector);
    let mut ids: BTreeSet<RecordId> = match selector.entity {
        Entity::User | Entity::Qos => hits.iter().cloned().collect(),
        Entity::Account | Entity::Cluster => (state.records().map(|(id, _)| id))
            .filter(|id| {
                state
                    .lineage(id)
                    .any(|(above, _)| hits.binary_search(above).is_ok())
            })
            .cloned()
            .collect(),
    };
    // With any other condition, only associations go.
    if selector.has_only_names() {
        ids.extend(
            selector
                .names
                .iter()
                .map(|name| selector.entity.record(name))
                .filter(|id| state.contains(id)),
        );
    }
    if ids.is_empty() {
        let note = format!("{} matches nothing", selector.command("delete"));
        return draft.report(Finding::new(Code::Skipped, note));
    }
    for id in &ids {
        draft.remove(id.clone());
    }
    for assoc in ids
        .iter()
        .filter_map(RecordId::assoc)
        .filter(|assoc| assoc.is_user())
    {
        leave_account(draft, assoc, selector.entity);
    }
    if selector.entity == Entity::Qos {
        leave_lists(draft, &ids.iter().map(|id| id.name().clone()).collect());
    }
}

/// A default goes with its association. `delete user` also takes a user who has none left.
fn leave_account(draft: &mut Draft, assoc: &AssocId, deleting: Entity) {
    let user = assoc.owner();
    let Some(record) = draft.get(&user) else {
        return;
    };
    let default = Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster);
    let was_default = record.own.get(&default).and_then(Value::name) == Some(&assoc.account);
    let mut left = draft
        .state
        .of_user(&assoc.user)
        .filter(|other| draft.contains(&(*other).clone().into()))
        .peekable();
    let has_none_left = left.peek().is_none();
    let loses_default = was_default && !left.any(|other| other.is_sibling_of(assoc));
    drop(left);
    if has_none_left && deleting == Entity::User {
        draft.remove(user);
    } else if loses_default && let Some(record) = draft.get_mut(&user) {
        record.set(&default, None);
    }
}

fn leave_lists(draft: &mut Draft, deleted: &Names) {
    for (id, record) in draft.state.records() {
        for (key, value) in &record.own {
            let left = without_qos(key, Some(value), deleted);
            if left.as_ref() != Some(value)
                && let Some(record) = draft.get_mut(id)
            {
                record.set(key, left);
            }
        }
    }
}

/// What a value becomes when these QOS are deleted.
pub fn without_qos(key: &Key, value: Option<&Value>, deleted: &Names) -> Option<Value> {
    let shape = key.shape();
    if !shape.is_set() || shape.refers_to() != Some(Kind::Qos) {
        return value.cloned();
    }
    let kept = Value::members(value)
        .iter()
        .filter(|item: &&Name| match shape {
            Shape::QosList => !deleted.contains(qos_list::qos_of(item)),
            _ => !deleted.contains(*item),
        });
    Value::set(kept.cloned().collect())
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_user_goes_with_the_last_association() {
        let site = TestSite::seeded().after("delete user ada,cy account=chem");
        assert!(!site.has("user/ada") && site.has("user/cy") && site.has("alpha/physics/cy"));
    }

    #[test]
    fn a_default_goes_with_the_last_association_in_its_account() {
        assert_eq!(
            TestSite::seeded()
                .after("delete user bo partition=short")
                .own("user/bo"),
            "DefaultAccount=alpha=physics,beta=physics"
        );
        assert_eq!(
            TestSite::seeded()
                .after("delete user bo cluster=alpha")
                .own("user/bo"),
            "DefaultAccount=beta=physics"
        );
    }

    #[test]
    fn an_account_takes_its_subtree_and_leaves_users_and_sub_accounts() {
        let site = TestSite::seeded().after("delete account science");
        assert_eq!(site.0.assocs().count(), 4);
        assert!(!site.has("account/science") && site.has("account/chem"));
        assert_eq!(site.own("user/ada"), "");
    }

    #[test]
    fn with_a_cluster_the_accounts_record_stays() {
        let site = TestSite::seeded().after("delete account chem cluster=alpha");
        assert!(site.has("account/chem") && !site.has("alpha/chem"));
    }

    #[test]
    fn a_cluster_takes_its_associations() {
        let site = TestSite::seeded().after("delete cluster beta");
        assert!(
            !site.has("cluster/beta")
                && !site.has("beta/physics/bo")
                && site.has("alpha/physics/bo")
        );
    }

    #[test]
    fn a_qos_leaves_every_list() {
        let site = TestSite::seeded()
            .with("alpha/chem", "QOS=normal,workgroup")
            .with("alpha/chem/cy", "QOS=-workgroup")
            .with("qos/gpu_normal", "Preempt=workgroup")
            .after("delete qos workgroup");
        assert_eq!(
            ["alpha/chem", "alpha/chem/cy", "qos/gpu_normal"].map(|path| site.own(path)),
            ["Parent=science QOS=normal", "", "MaxTRESPU=gres/gpu=4"]
        );
    }

    #[test]
    fn nothing_to_delete_is_a_note() {
        assert_eq!(
            TestSite::seeded().findings("delete user nobody"),
            ["skipped: delete user name=nobody matches nothing"]
        );
    }
}
