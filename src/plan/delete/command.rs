use std::collections::BTreeSet;

use crate::finding::{Code, Finding, Fix};
use crate::input::Command;
use crate::model::{AssocId, Attribute, Entity, Key, Name, Quirk, RecordId, Selector, Snapshot};
use crate::plan::simulate::draft::Draft;
use crate::plan::simulate::select::{hits, whole_records};
use crate::plan::simulate::{absent, wckeys};
use crate::text::only;

/// Each of the first faults comes with its own command, and the rest are counted.
const MAX_FAULTS: usize = 20;

pub fn delete(draft: &mut Draft, command: &Command) {
    let (state, selector) = (draft.state, &command.selector);
    if selector.is_unconditional() {
        return;
    }
    let mut named = hits(state, selector);
    let mut ids: BTreeSet<RecordId> = match selector.entity {
        Entity::User | Entity::Qos => named.iter().cloned().collect(),
        Entity::Account | Entity::Cluster => (state.records().map(|(id, _)| id))
            .filter(|id| {
                state
                    .lineage(id)
                    .any(|(above, _)| named.binary_search(above).is_ok())
            })
            .cloned()
            .collect(),
    };
    if !command.keeps_users {
        named.extend(whole_records(state, selector));
        ids.extend(named.iter().cloned());
    }

    absent::judge(draft, command, &named);
    absent::refuse_mistaken_names(draft, command);

    let mut faults = Vec::from_iter(refused_root(selector, &ids));
    if state.has(Quirk::KeepsDefaultAccounts)
        && (selector.entity == Entity::Account || command.keeps_users)
    {
        faults.extend(refused_default(state, &named, &ids));
    }
    take_out(
        draft,
        &ids,
        selector.entity == Entity::User && !command.keeps_users,
    );
    let mut needed = Vec::new();
    if !state.allows_no_default {
        needed.extend(users_without_default(draft, &ids));
    }
    needed.extend(defaults_without_qos(draft, &ids));
    needed.extend(marks_that_must_stay(draft, &ids));
    if needed.len() > MAX_FAULTS {
        needed[MAX_FAULTS - 1].count += needed.len() - MAX_FAULTS;
        needed.truncate(MAX_FAULTS);
    }
    draft
        .result
        .findings
        .extend(faults.into_iter().chain(needed));
}

/// Removes the records, and their names from all lists. With `takes_users`, a user with no association left goes too.
pub fn take_out(draft: &mut Draft, ids: &BTreeSet<RecordId>, takes_users: bool) {
    for id in ids {
        draft.remove(id.clone());
        if let RecordId::Cluster(cluster) = id {
            wckeys::leave_cluster(draft, cluster);
        }
    }
    for assoc in ids
        .iter()
        .filter_map(RecordId::assoc)
        .filter(|assoc| assoc.is_user())
    {
        // A hidden user may have associations that we do not see.
        let may_go = takes_users && !draft.state.is_hidden(&assoc.owner());
        if may_go && left_of_user(draft, &assoc.user).next().is_none() {
            draft.remove(assoc.owner());
        } else if loses_default(draft, assoc)
            && let Some(user) = draft.get_mut(&assoc.owner())
        {
            user.set(
                &Key::on_cluster(Attribute::DefaultAccount, &assoc.cluster),
                None,
            );
        }
    }
    if ids
        .iter()
        .any(|id| matches!(id, RecordId::Qos(_) | RecordId::Account(_)))
    {
        leave_lists(draft, ids);
    }
}

fn left_of_user<'a>(draft: &'a Draft, user: &Name) -> impl Iterator<Item = &'a AssocId> + use<'a> {
    draft
        .state
        .of_user(user)
        .filter(|other| draft.contains(&(*other).clone().into()))
}

/// A default goes with the last association in its account.
fn loses_default(draft: &Draft, assoc: &AssocId) -> bool {
    draft.state.is_default(assoc)
        && !left_of_user(draft, &assoc.user).any(|other| other.is_sibling_of(assoc))
}

fn leave_lists(draft: &mut Draft, deleted: &BTreeSet<RecordId>) {
    for (id, record) in draft.state.records() {
        for (key, value) in record.own.iter().filter(|(key, _)| key.shape().is_set()) {
            let left = key.without(Some(value), deleted);
            if left.as_ref() != Some(value)
                && let Some(record) = draft.get_mut(id)
            {
                record.set(key, left);
            }
        }
    }
}

fn refused_root(selector: &Selector, ids: &BTreeSet<RecordId>) -> Option<Finding> {
    let is_named = selector.entity == Entity::Account && selector.names.contains(&Name::root());
    (is_named || ids.contains(&RecordId::Account(Name::root()))).then(|| {
        Finding::new(Code::BAD_NAME, "the account root cannot be deleted")
            .help("to remove a cluster, write delete cluster NAME")
    })
}

fn refused_default(
    state: &Snapshot,
    named: &[RecordId],
    ids: &BTreeSet<RecordId>,
) -> Option<Finding> {
    let accounts: BTreeSet<&Name> = named
        .iter()
        .filter_map(|id| Some(&id.assoc()?.account))
        .collect();
    let assoc = (ids.iter().filter_map(RecordId::assoc))
        .find(|assoc| accounts.contains(&assoc.account) && state.is_default(assoc))?;
    let why = format!(
        "{} is the default account of {}, so this release of Slurm does not delete it",
        assoc.account, assoc.user
    );
    let help = format!(
        "first run delete user account={}, or give its users other defaults",
        assoc.account
    );
    Some(Finding::new(Code::IN_USE, why).help(help))
}

/// Slurm refuses to leave a user without a default, but 22.05 does not always notice.
fn users_without_default(draft: &Draft, ids: &BTreeSet<RecordId>) -> Vec<Finding> {
    let mut lost: Vec<&AssocId> = (ids.iter().filter_map(RecordId::assoc))
        .filter(|assoc| assoc.is_user() && loses_default(draft, assoc))
        .collect();
    lost.dedup_by(|one, other| one.is_sibling_of(other));
    lost.into_iter()
        .filter_map(|assoc| without_default(draft, assoc))
        .collect()
}

fn without_default(
    draft: &Draft,
    AssocId {
        cluster,
        account,
        user,
        ..
    }: &AssocId,
) -> Option<Finding> {
    let others = left_of_user(draft, user).filter(|other| other.cluster == *cluster);
    let others: BTreeSet<&Name> = others.map(|other| &other.account).collect();
    let why = format!(
        "{account} is the default account of {user} on cluster {cluster}, who stays in {}",
        Name::join(others.iter().copied())
    );
    let words = [
        "modify",
        "user",
        user,
        &format!("cluster={cluster}"),
        "set",
        &format!("DefaultAccount={}", others.first()?),
    ];
    let help = match only(&others) {
        Some(_) => "move the default first",
        None => "move the default first, to this account or another",
    };
    Some(
        Finding::new(Code::IN_USE, why)
            .help(help)
            .fix(Fix::command(words.map(str::to_owned).into())),
    )
}

fn marks_that_must_stay(draft: &Draft, ids: &BTreeSet<RecordId>) -> Vec<Finding> {
    if !draft.state.has(Quirk::KeepsMarkedSiblings) {
        return Vec::new();
    }
    let marked = ids.iter().filter(|id| {
        id.assoc().is_some_and(|assoc| {
            draft.state.has_default_mark(assoc) && !loses_default(draft, assoc)
        })
    });
    let findings = marked.map(|id| {
        let why = format!("{id} is the user's default association, which this release of Slurm deletes only as the last");
        Finding::new(Code::IN_USE, why).help("first make another account the default, or delete all partitions").about(id)
    });
    findings.collect()
}

fn defaults_without_qos(draft: &Draft, ids: &BTreeSet<RecordId>) -> Vec<Finding> {
    if !ids.iter().any(RecordId::is_qos) {
        return Vec::new();
    }
    let holders = draft.state.records().filter_map(|(id, record)| {
        let qos = record.name(Attribute::DefaultQOS)?;
        ids.contains(&RecordId::Qos(qos.clone()))
            .then_some((id, qos))
    });
    let findings = holders.map(|(id, qos)| {
        Finding::new(Code::IN_USE, format!("QOS {qos} is the DefaultQOS of {id}"))
            .help("clear or change that first")
            .about(id)
            .fix(Fix::clear(id, &Attribute::DefaultQOS.into()))
    });
    findings.collect()
}

#[cfg(test)]
mod tests {
    use crate::finding::{Code, Severity};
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
    fn an_accounts_condition_on_users_leaves_the_users_themselves() {
        let site = TestSite::seeded().after("delete account chem user=ada");
        assert!(site.has("user/ada") && site.has("alpha/chem/cy") && !site.has("alpha/chem/ada"));
        assert_eq!(
            TestSite::seeded().calls("delete account chem user=ada"),
            ["delete account name=chem cluster=alpha user=ada"]
        );
    }

    #[test]
    fn a_filter_on_users_counts_only_where_sacctmgr_applies_it() {
        let site = TestSite::seeded();
        assert_eq!(
            site.calls("delete user defaultaccount=chem"),
            ["delete user name=ada account=chem"]
        );
        assert_eq!(
            site.calls("delete user bo adminlevel=n"),
            ["delete user name=bo account=physics"]
        );
        for line in [
            "delete user defaultaccount=chem cluster=alpha",
            "modify account organization=science set Fairshare=2",
        ] {
            assert!(
                site.findings(line)[0].starts_with("ignored-condition"),
                "{line}"
            );
        }
    }

    #[test]
    fn a_default_must_move_before_it_goes() {
        for line in ["delete user cy account=physics", "delete account physics"] {
            assert_eq!(
                TestSite::seeded().fixes(line),
                ["modify user cy cluster=alpha set DefaultAccount=chem"]
            );
        }
        let site = TestSite::seeded().with("alpha/chem", "DefaultQOS=normal");
        assert!(
            site.findings("delete qos normal")[0]
                .starts_with("in-use: QOS normal is the DefaultQOS of account chem")
        );
    }

    #[test]
    fn root_is_refused_and_on_20_11_a_default_account() {
        assert!(
            TestSite::seeded().findings("delete account root cluster=beta")[0]
                .contains("root cannot")
        );
        let old = TestSite::seeded().on_release(20, 11);
        assert!(old.findings("delete account chem")[0].contains("default account of ada"));
        assert!(old.findings("delete account science").is_empty());
    }

    #[test]
    fn an_absent_name_is_skipped_only_in_a_batch_or_beside_present_ones() {
        let codes = |text| {
            let findings = TestSite::seeded().planned(text).findings;
            Vec::from_iter(findings.iter().map(|it| (it.code, it.severity)))
        };
        assert_eq!(
            codes("delete user nobody"),
            [(Code::NO_MATCH, Severity::Error)]
        );
        for text in [
            "delete user ada,nobody",
            "delete user ada\ndelete user nobody\n",
        ] {
            assert_eq!(codes(text), [(Code::SKIPPED, Severity::Warning)], "{text}");
        }
    }
}
