//! The words of a call: full keywords, whole megabytes and minutes, and exact names, which every
//! release reads alike.

use super::detours;
use crate::input::Spellings;
use crate::model::{Entity, Name, Selector, Settings, Value, setting_words};
use crate::plan::{Call, Operation, Plan};

/// The most bytes of names in one argument. Linux allows 128 KiB, but slurmdbd slows down well before that.
const MAX_LIST_BYTES: usize = 16_000;

pub fn arguments(call: &Call, plan: &Plan) -> Vec<Vec<String>> {
    let mut runs: Vec<Vec<String>> = match &call.operation {
        Operation::Add { selector, settings } => parts(selector)
            .iter()
            .flat_map(|part| add(part, settings, plan))
            .collect(),
        Operation::Modify { selector, settings } => parts(selector)
            .iter()
            .map(|part| modify(part, settings, plan))
            .collect(),
        Operation::ModifyQos {
            name,
            was,
            settings,
        } => {
            let selector = Selector::named(Entity::Qos, vec![name.clone()]);
            let steps = detours::qos_steps(&plan.before, was, settings);
            steps
                .iter()
                .map(|settings| modify(&selector, settings, plan))
                .collect()
        }
        Operation::Delete(selector) => parts(selector).into_iter().map(delete).collect(),
        Operation::DeleteMembers(selector) => {
            parts(selector).into_iter().map(delete_members).collect()
        }
        Operation::DeleteWcKeys(selector, wckeys) => (parts(selector).into_iter())
            .map(|part| [delete(part), vec![format!("wckeys={}", Name::join(wckeys))]].concat())
            .collect(),
        Operation::Grant(selector) => coordinator("add", selector),
        Operation::Revoke(selector) => coordinator("delete", selector),
        Operation::Rename { from, to } => {
            let user = Selector::named(Entity::User, vec![from.clone()]);
            let mut words = modify(&user, &Settings::new(), plan);
            words.push(format!("NewName={to}"));
            vec![words]
        }
        Operation::AsTyped(_) | Operation::DeleteAsTyped(_) | Operation::Other => vec![Vec::new()],
    };
    for words in &mut runs {
        words.extend_from_slice(&call.passed_on);
    }
    runs
}

fn start(verb: &str, selector: &Selector) -> Vec<String> {
    vec![verb.to_owned(), selector.entity.word().to_owned()]
}

fn delete(mut selector: Selector) -> Vec<String> {
    // sacctmgr refuses root by name. Root goes only where all of a cluster's associations go.
    if selector.entity == Entity::Account
        && selector.names == [Name::root()]
        && !selector.clusters.is_empty()
    {
        selector.names.clear();
    }
    [start("delete", &selector), selector.words()].concat()
}

fn delete_members(selector: Selector) -> Vec<String> {
    let users = format!("user={}", Name::join(&selector.names));
    let mut accounts = Selector {
        entity: Entity::Account,
        names: selector.accounts.clone(),
        accounts: Vec::new(),
        ..selector
    };
    // sacctmgr refuses root by name, and these users are to leave every account anyway.
    if accounts.names.contains(&Name::root()) {
        accounts.names.clear();
    }
    [start("delete", &accounts), accounts.words(), vec![users]].concat()
}

fn coordinator(verb: &str, selector: &Selector) -> Vec<Vec<String>> {
    let start = vec![verb.to_owned(), "coordinator".to_owned()];
    parts(selector)
        .iter()
        .map(|part| [start.clone(), part.words()].concat())
        .collect()
}

fn modify(selector: &Selector, settings: &Settings, plan: &Plan) -> Vec<String> {
    let mut words = start("modify", selector);
    words.push("where".to_owned());
    words.extend(selector.words());
    words.extend(detours::without_members(
        &plan.before,
        selector.entity,
        settings,
    ));
    words.push("set".to_owned());
    words.extend(values(settings, plan));
    words
}

fn add(selector: &Selector, settings: &Settings, plan: &Plan) -> Vec<Vec<String>> {
    let spellings = &plan.spellings;
    let places = Selector {
        names: Vec::new(),
        partitions: Vec::new(),
        ..selector.clone()
    };
    let mut rest = places.words();
    if selector
        .partitions
        .iter()
        .any(|partition| !partition.is_empty())
    {
        rest.push(format!(
            "partition={}",
            spelled(&selector.partitions, spellings)
        ));
    }
    rest.extend(values(settings, plan));
    let at_once = if selector.entity == Entity::Cluster {
        1
    } else {
        usize::MAX
    };
    let names = selector
        .names
        .chunks(at_once)
        .map(|names| match selector.entity {
            // The plan has a user's name in the letter case that Slurm is to store.
            Entity::User => format!("name={}", Name::join(names)),
            _ => format!("name={}", spelled(names, spellings)),
        });
    names
        .map(|names| [start("add", selector), vec![names], rest.clone()].concat())
        .collect()
}

fn spelled(names: &[Name], spellings: &Spellings) -> String {
    Name::join(&Vec::from_iter(
        names.iter().map(|name| spellings.as_typed(name)),
    ))
}

pub fn values(settings: &Settings, plan: &Plan) -> Vec<String> {
    let settings = detours::with_safe_names(&plan.before, settings);
    setting_words(&settings, |key, value| match value {
        Value::Number(megabytes) if key.item() == "mem" => format!("{megabytes}M"),
        Value::Number(number) if key.is_limit() => number.to_string(),
        Value::Set(members) => plan
            .spellings
            .lists
            .get(members)
            .cloned()
            .unwrap_or_else(|| key.display(value)),
        _ => key.display(value),
    })
}

/// Splits a selector into several with lists short enough for one argument, which together hit the same records.
fn parts(selector: &Selector) -> Vec<Selector> {
    let rest = Selector {
        names: Vec::new(),
        accounts: Vec::new(),
        ..selector.clone()
    };
    let mut parts = Vec::new();
    for names in chunks(&selector.names) {
        for accounts in chunks(&selector.accounts) {
            parts.push(Selector {
                names: names.to_vec(),
                accounts: accounts.to_vec(),
                ..rest.clone()
            });
        }
    }
    parts
}

/// An empty list is no condition, and must stay as one empty chunk.
fn chunks(names: &[Name]) -> Vec<&[Name]> {
    match names.iter().map(|name| name.len() + 1).max() {
        Some(longest) => names.chunks((MAX_LIST_BYTES / longest).max(1)).collect(),
        None => vec![names],
    }
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn values_are_sent_in_the_units_that_every_release_reads() {
        assert_eq!(TestSite::seeded().calls("m q normal set grpm=1.5T maxw=1-0 GraceTime=90 PreemptExemptTime=1:30 UsageFactor=0.50 Flags=deny"), ["modify qos where name=normal set Flags=DenyOnLimit PreemptExemptTime=00:01:30 GraceTime=90 UsageFactor=0.5", "modify qos where name=normal set GrpTRES=mem=1572864M MaxWall=1440"]);
    }

    #[test]
    fn a_qos_list_keeps_the_order_in_which_it_was_typed() {
        let calls = TestSite::seeded().calls("modify account chem set QOS=workgroup,normal");
        assert!(calls[0].ends_with("set QOS=workgroup,normal"), "{calls:?}");
    }

    #[test]
    fn a_long_list_of_names_is_sent_in_parts() {
        let calls = TestSite::seeded().calls("add user u[00001-10000] account=chem");
        assert!(
            calls.len() > 1
                && calls
                    .iter()
                    .all(|call| call.len() < super::MAX_LIST_BYTES + 100)
        );
        assert_eq!(
            calls.concat().matches("u0").count() + calls.concat().matches("u1").count(),
            10_000
        );
    }

    #[test]
    fn old_releases_get_the_whole_list_of_running_minutes_per_account() {
        const LINE: &str = "modify qos normal set MaxTRESRunMinsPA=mem=2";
        let site = TestSite::seeded().with(
            "qos/normal",
            "MaxTRESRunMinsPU=cpu=5 MaxTRESRunMinsPA=node=1",
        );
        assert!(site.calls(LINE)[0].ends_with("set MaxTRESRunMinsPA=mem=2M"));
        assert!(
            site.on_release(22, 5).calls(LINE)[0]
                .ends_with("set MaxTRESRunMinsPA=cpu=-1,mem=2M,node=1")
        );
    }
}
