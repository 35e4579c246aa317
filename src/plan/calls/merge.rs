//! Joins tasks into few calls, each of which hits only the records that it is for.

use std::collections::{BTreeMap, HashMap};

use super::call::{Call, Operation};
use super::stage::Stage;
use super::task::{Extent, Phase, Task, TreeStep, Work};
use crate::model::{AssocId, Entity, Key, Name, Names, RecordId, Selector, Settings, Snapshot};
use crate::plan::simulate::select::hits;

/// The calls that do the same work for some records.
pub struct Merged<'a> {
    pub calls: Vec<Call>,
    pub ids: Vec<&'a RecordId>,
}

/// Tasks with the same work take the place of the first of them. `state` is the state after the stage.
pub fn merge<'a>(tasks: &'a [Task], stage: &Stage, state: &Snapshot) -> Vec<Merged<'a>> {
    // What is deleted later is still there to be hit, and `state` does not show it.
    let state_shows_all = tasks
        .iter()
        .all(|task| !matches!(task.work, Work::Delete(_) | Work::DeleteMember(_)));
    let mut merged = Vec::new();
    for group in groups(tasks) {
        let first = group[0];
        let ids: Vec<&RecordId> = group.iter().map(|task| task.id).collect();
        let assocs: Vec<&AssocId> = ids.iter().filter_map(|id| id.assoc()).collect();
        let selectors = match &first.work {
            _ if assocs.is_empty() => vec![by_names(&ids, &first.work)],
            Work::Modify(_) if state_shows_all => safe_product(&assocs, state).map_or_else(
                || exact_products(assocs.iter().copied().cloned()),
                |all| vec![all],
            ),
            Work::Delete(extent) | Work::DeleteMember(extent) => for_deletion(&assocs, *extent),
            _ => exact_products(assocs.into_iter().cloned()),
        };
        let hidden = ids.iter().find(|id| state.is_hidden(id));
        let calls = selectors
            .iter()
            .flat_map(|selector| operations(first, selector, stage))
            .map(|operation| Call {
                is_independent: first.sets_limits() && first.id.is_user_assoc(),
                is_unverifiable: hidden.is_some(),
                unchecked: hidden.map(|id| format!("the values of {id}, whom PrivateData hides")),

                place: first.origin.place.clone(),
                ..Call::new(operation)
            });
        merged.push(Merged {
            calls: calls.collect(),
            ids,
        });
    }
    merged
}

fn groups<'a, 'b>(tasks: &'a [Task<'b>]) -> Vec<Vec<&'a Task<'b>>> {
    let mut groups: Vec<Vec<&Task>> = Vec::new();
    let mut known = HashMap::new();
    for task in tasks {
        let alone = match task.work {
            Work::Modify(_) if task.id.is_qos() => Some(task.id.name()),
            // Each release has a fault in moving several accounts with one call.
            Work::Modify(_) if matches!(task.phase, Phase::Tree(_, TreeStep::AddOrMove)) => {
                Some(task.id.name())
            }
            _ => None,
        };
        let likeness = (
            task.phase,
            task.id.kind(),
            Entity::of(task.id),
            &task.work,
            alone,
        );
        let at = *known.entry(likeness).or_insert(groups.len());
        if at == groups.len() {
            groups.push(Vec::new());
        }
        groups[at].push(task);
    }
    groups
}

fn operations(task: &Task, selector: &Selector, stage: &Stage) -> Vec<Operation> {
    let series = match &task.work {
        Work::Add(settings) => {
            return vec![Operation::Add {
                selector: selector.clone(),
                settings: settings.clone(),
            }];
        }
        Work::Delete(_) => return vec![Operation::Delete(selector.clone())],
        Work::DeleteMember(_) => return vec![Operation::DeleteMembers(selector.clone())],
        Work::DeleteWcKeys(_, wckeys) => {
            return vec![Operation::DeleteWcKeys(selector.clone(), wckeys.clone())];
        }
        Work::Grant(_) => return vec![Operation::Grant(selector.clone())],
        Work::Revoke(_) => return vec![Operation::Revoke(selector.clone())],
        Work::Modify(series) => series.iter().cloned(),
    };
    let RecordId::Qos(name) = task.id else {
        return series
            .map(|settings| Operation::Modify {
                selector: selector.clone(),
                settings,
            })
            .collect();
    };
    let was = stage
        .touched
        .get(task.id)
        .and_then(|edits| edits.start.clone())
        .unwrap_or_default();
    series
        .map(|settings| Operation::ModifyQos {
            name: name.clone(),
            was: was.clone(),
            settings,
        })
        .collect()
}

fn by_names(ids: &[&RecordId], work: &Work) -> Selector {
    let mut selector = Selector::named(
        Entity::of(ids[0]),
        ids.iter().map(|id| id.name().clone()).collect(),
    );
    if let Work::Grant(accounts) | Work::Revoke(accounts) = work {
        selector.accounts.extend(accounts.iter().cloned());
    }
    let series = match work {
        Work::Add(settings) => std::slice::from_ref(settings),
        Work::Modify(series) => series,
        _ => &[],
    };
    let clusters: Names = series
        .iter()
        .flat_map(Settings::keys)
        .filter_map(Key::cluster)
        .cloned()
        .collect();
    selector.clusters.extend(clusters);
    if let Work::DeleteWcKeys(cluster, _) = work {
        selector.clusters.push(cluster.clone());
    }
    selector
}

/// Every combination of some users, accounts, clusters and partitions.
#[derive(Default)]
struct Product {
    users: Names,
    accounts: Names,
    clusters: Names,
    partitions: Names,
}

impl Product {
    fn around(assocs: &[&AssocId]) -> Self {
        let mut product = Self::default();
        for assoc in assocs {
            product.users.insert(assoc.user.clone());
            product.accounts.insert(assoc.account.clone());
            product.clusters.insert(assoc.cluster.clone());
            product.partitions.insert(assoc.partition.clone());
        }
        product
    }

    fn is_of_accounts(&self) -> bool {
        self.users.contains("")
    }

    fn selector(self) -> Selector {
        let is_of_accounts = self.is_of_accounts();
        let [users, accounts, clusters, partitions] =
            [self.users, self.accounts, self.clusters, self.partitions].map(Vec::from_iter);
        if is_of_accounts {
            Selector {
                clusters,
                ..Selector::named(Entity::Account, accounts)
            }
        } else {
            Selector {
                accounts,
                clusters,
                partitions,
                ..Selector::named(Entity::User, users)
            }
        }
    }
}

/// Returns one selector for all the associations, if it is known to hit no other association.
fn safe_product(assocs: &[&AssocId], state: &Snapshot) -> Option<Selector> {
    let mut product = Product::around(assocs);
    if assocs.len() < 2
        || !product.is_of_accounts() && !state.scope.covers(&product.users, &product.accounts)
    {
        return None;
    }
    // sacctmgr cannot take the empty partition in a list.
    if product.partitions.len() > 1 && product.partitions.contains("") {
        product.partitions.clear();
    }
    let selector = product.selector();
    (hits(state, &selector).len() == assocs.len()).then_some(selector)
}

/// Returns selectors in which every combination of names is one of these associations.
pub fn exact_products(assocs: impl Iterator<Item = AssocId>) -> Vec<Selector> {
    let mut users: BTreeMap<(Name, Name, Name), Names> = BTreeMap::new();
    for AssocId {
        cluster,
        account,
        user,
        partition,
    } in assocs
    {
        users
            .entry((partition, cluster, account))
            .or_default()
            .insert(user);
    }
    let mut accounts: BTreeMap<(Name, Name, Names), Names> = BTreeMap::new();
    for ((partition, cluster, account), users) in users {
        accounts
            .entry((partition, cluster, users))
            .or_default()
            .insert(account);
    }
    let mut clusters: BTreeMap<(Name, Names, Names), Names> = BTreeMap::new();
    for ((partition, cluster, users), accounts) in accounts {
        clusters
            .entry((partition, users, accounts))
            .or_default()
            .insert(cluster);
    }
    clusters
        .into_iter()
        .map(|((partition, users, accounts), clusters)| Product {
            users,
            accounts,
            clusters,
            partitions: [partition].into(),
        })
        .map(Product::selector)
        .collect()
}

fn for_deletion(assocs: &[&AssocId], extent: Extent) -> Vec<Selector> {
    match extent {
        Extent::Record => exact_products(assocs.iter().copied().cloned()),
        Extent::AllPartitions => exact_products(
            assocs
                .iter()
                .map(|assoc| assoc.with_partition(&Name::default())),
        )
        .into_iter()
        .map(|selector| Selector {
            partitions: Vec::new(),
            ..selector
        })
        .collect(),
        Extent::WholeUser => {
            let Product {
                users, accounts, ..
            } = Product::around(assocs);
            vec![
                Product {
                    users,
                    accounts,
                    ..Product::default()
                }
                .selector(),
            ]
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn records_with_the_same_values_share_a_call() {
        assert_eq!(
            TestSite::seeded().calls(
                "modify user ada set MaxJobs=5\nmodify user bo cluster=alpha set MaxJobs=5\n"
            ),
            ["modify user where name=ada,bo account=chem,physics cluster=alpha set MaxJobs=5"]
        );
    }

    #[test]
    fn not_if_that_would_hit_another() {
        assert_eq!(
            TestSite::seeded()
                .calls(
                    "modify user ada set MaxJobs=6\nmodify user cy account=physics set MaxJobs=6\n"
                )
                .len(),
            2
        );
    }

    #[test]
    fn nor_one_that_was_not_read() {
        const LINES: &str = "modify user ada set MaxJobs=5\nmodify user bo cluster=alpha partition= set MaxJobs=5\n";
        let mut site = TestSite::seeded();
        assert_eq!(site.calls(LINES).len(), 1);
        site.0.scope.all_assocs = false;
        assert_eq!(site.calls(LINES).len(), 2);
    }

    #[test]
    fn nor_one_that_is_deleted_later() {
        let calls = TestSite::seeded()
            .calls("delete user cy account=chem\nmodify user ada,cy set MaxJobs=6\n");
        assert!(
            calls.len() == 3 && calls.iter().all(|call| !call.contains("ada,cy")),
            "{calls:#?}"
        );
    }

    #[test]
    fn adds_share_a_call_and_each_qos_is_modified_alone() {
        assert_eq!(
            TestSite::seeded().calls("add qos a\nadd qos b\n"),
            ["add qos name=a,b"]
        );
        assert_eq!(
            TestSite::seeded()
                .calls("modify qos normal,workgroup set GrpJobs=1")
                .len(),
            2
        );
    }

    #[test]
    fn only_limits_of_users_may_be_sent_side_by_side() {
        let plan = TestSite::seeded().plan("modify user ada set MaxJobs=1\nmodify user cy set MaxJobs=2\nmodify account chem set MaxJobs=3\nmodify user bo set Fairshare=2\n");
        let independent: Vec<bool> = plan.calls.iter().map(|call| call.is_independent).collect();
        assert_eq!(independent, [false, true, false, false]);
    }
}
