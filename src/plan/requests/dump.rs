//! What an edited dump changes. None of it goes to sacctmgr's own `load`, which cannot read back
//! what `dump` wrote.

use std::collections::{HashMap, HashSet};

use super::request::Request;
use crate::finding::{Code, Finding};
use crate::input::dump::{Dump, Entry, RawKey, RawOption};
use crate::input::{Action, Assignment, Clean, Command, KnownTres, LimitReader, LoadArgs, Op};
use crate::model::{
    Attribute, Entity, Limits, Name, Names, RecordId, Scope, Selector, Snapshot, Value,
};
use crate::text::quoted;

pub fn scope(dump: &Dump) -> Scope {
    let mut scope = Scope {
        all_tres: true,
        ..Scope::default()
    };
    scope.add_site();
    // Only a fresh dump tells whether such a key was edited.
    if dump.entries.iter().any(|entry| !entry.raw.is_empty()) {
        scope.dump = Some(dump.cluster.clone());
    }
    scope
}

pub fn requests<'a>(dump: &Dump, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut requests = vec![Request::reporting(dump.faults.clone(), None)];
    if let Some(clean) = &dump.clean {
        requests.extend(cleaning(&dump.cluster, clean, snapshot));
    }
    requests.extend(
        dump.entries
            .iter()
            .map(|entry| record_request(dump, entry, snapshot)),
    );
    // A user may name an account that stands further down.
    requests.extend(dump.entries.iter().filter_map(named_accounts));
    if let Some(snapshot) = snapshot {
        requests.extend(raw_edits(dump, snapshot));
    }
    requests
}

fn cleaning<'a>(cluster: &Name, clean: &Clean, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let why = format!(
        "clean deletes cluster {cluster} and all its associations, and commits that, before the file is loaded"
    );
    let danger = Finding::new(Code::LoadClean, why)
        .help("without clean, load merges the file into what is there");
    let mut requests = vec![Request::reporting(vec![danger], None)];
    let Some(snapshot) = snapshot else {
        return requests;
    };
    if !clean.also.is_empty() && snapshot.clusters().iter().any(|other| other != cluster) {
        let why = "clean takes accounts, users and QOS only on a site with no other cluster";
        requests.push(Request::reporting(
            vec![Finding::new(Code::Usage, why).help("write clean alone")],
            None,
        ));
        return requests;
    }
    for entity in [Entity::Cluster].iter().chain(&clean.also) {
        let of_entity = snapshot
            .records()
            .map(|(id, _)| id)
            .filter(|id| id.kind() == entity.kind());
        let mut names: Vec<Name> = of_entity.map(|id| id.name().clone()).collect();
        names.retain(|name| match entity {
            Entity::Cluster => name == cluster,
            Entity::User | Entity::Account => *name != Name::root(),
            Entity::Qos => true,
        });
        if !names.is_empty() {
            requests.push(Request::new(
                Action::Delete(Command::selecting(Selector::named(*entity, names))),
                None,
            ));
        }
    }
    requests
}

fn is_cleaned(dump: &Dump, id: &RecordId) -> bool {
    dump.clean
        .as_ref()
        .is_some_and(|clean| !id.is_qos() || clean.also.contains(&Entity::Qos))
}

fn record_request<'a>(dump: &Dump, entry: &Entry, snapshot: Option<&Snapshot>) -> Request<'a> {
    let record = snapshot.and_then(|snapshot| snapshot.get(&entry.id));
    let is_cleaned = is_cleaned(dump, &entry.id);
    let mut reader = LimitReader::new(KnownTres::of(snapshot));
    let mut unedited = Limits::new();
    for cell in entry.cells() {
        let own = record.into_iter().flat_map(|record| record.limits());
        let own: Limits = own
            .filter(|(key, _)| key.attribute == cell.keyword.attribute)
            .map(|(key, amount)| (key.clone(), amount))
            .collect();
        cell.read_edits(&mut reader, &own);
        unedited.extend(own.into_iter().filter(|(key, _)| cell.names(key)));
    }
    let LimitReader {
        mut assignments,
        mut findings,
        ..
    } = reader;
    if is_cleaned {
        // The record gets its exact values back, not the rounded ones of the file.
        unedited.retain(|key, _| assignments.iter().all(|edit| edit.key != *key));
        assignments.extend(
            unedited
                .into_iter()
                .map(|(key, amount)| Assignment::new(key, Op::Set(Value::Number(amount)))),
        );
        findings.retain(|finding| finding.code != Code::KeyStays);
    }
    let mut command = entry.others.clone();
    command
        .assignments
        .retain(|assignment| !names_account(assignment));
    command.assignments.append(&mut assignments);
    Request {
        findings,
        ..Request::new(Action::Set(entry.id.clone(), command), Some(&entry.place))
    }
}

fn names_account(assignment: &Assignment) -> bool {
    matches!(
        assignment.key.attribute,
        Attribute::DefaultAccount | Attribute::Coordinator
    )
}

fn named_accounts<'a>(entry: &Entry) -> Option<Request<'a>> {
    let mut assignments = entry.others.assignments.clone();
    assignments.retain(names_account);
    if assignments.is_empty() {
        return None;
    }
    let action = Action::Set(entry.id.clone(), Command::assigning(assignments));
    Some(Request::new(action, Some(&entry.place)))
}

/// The keys that we have no value for, where they differ from a fresh dump's.
fn raw_edits<'a>(dump: &Dump, snapshot: &Snapshot) -> Vec<Request<'a>> {
    let fresh = Dump::read(&"dump".into(), &snapshot.dump, &LoadArgs::default());
    let fresh: HashMap<&RecordId, &[RawOption]> = fresh
        .entries
        .iter()
        .map(|entry| (&entry.id, &entry.raw[..]))
        .collect();
    let mut requests = Vec::new();
    let mut seen = HashSet::new();
    for entry in &dump.entries {
        for option in &entry.raw {
            let mut new = items(option);
            // Only the wckeys go with a cluster that is cleaned.
            let is_lost = is_cleaned(dump, &entry.id)
                && matches!(option.key, RawKey::WcKeys | RawKey::DefaultWcKey);
            let now = fresh
                .get(&entry.id)
                .and_then(|now| now.iter().find(|now| now.key == option.key));
            if let (Some(now), false) = (now, is_lost) {
                new = &new - &items(now);
            }
            if new.is_empty() {
                continue;
            }
            match raw_command(option, entry.id.name(), &dump.cluster) {
                // Each line of a user repeats that user's own keys.
                Ok(words) if !seen.insert(words.clone()) => {}
                Ok(words) => requests.push(Request::new(Action::PassOn(words), Some(&entry.place))),
                Err(fault) => requests.push(Request::reporting(vec![*fault], Some(&entry.place))),
            }
        }
    }
    requests
}

fn items(option: &RawOption) -> Names {
    Name::list(&option.text).into_iter().collect()
}

fn raw_command(
    option: &RawOption,
    user: &Name,
    cluster: &Name,
) -> Result<Vec<String>, Box<Finding>> {
    let (name, on_cluster) = (format!("name={user}"), format!("cluster={cluster}"));
    let words: &[&str] = match option.key {
        RawKey::WcKeys => &[
            "add",
            "user",
            &name,
            &on_cluster,
            &format!("WCKeys={}", option.text),
        ],
        RawKey::DefaultWcKey => &[
            "modify",
            "user",
            &name,
            &on_cluster,
            "set",
            &format!("DefaultWCKey={}", option.text),
        ],
        RawKey::Unread(attribute) => {
            let why = format!(
                "{} is no value for {}",
                quoted(&option.text),
                attribute.name()
            );
            return Err(Finding::new(Code::BadValue, why)
                .help("write it as sacctmgr dump does")
                .into());
        }
    };
    Ok(words.iter().map(ToString::to_string).collect())
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    const BETA: &str = "Cluster - 'beta':Fairshare=1:QOS='normal'\nParent - 'root'\n\
        User - 'root':DefaultAccount='root':AdminLevel='Administrator'\n\
        Account - 'science':Description='science':GrpTRES=gres/gpu=12\nParent - 'science'\n\
        Account - 'physics':Fairshare=1:MaxTRESPerJob=cpu=128,gres/gpu:v100=4\n\
        Parent - 'physics'\nUser - 'bo':DefaultAccount='physics'\n";

    #[test]
    fn an_unedited_dump_changes_nothing() {
        assert!(TestSite::seeded().calls(BETA).is_empty());
    }

    #[test]
    fn an_edit_becomes_a_call_for_that_record_alone() {
        assert_eq!(
            TestSite::seeded().calls(&BETA.replace("Fairshare=1:Max", "Fairshare=7:Max")),
            ["modify account where name=physics cluster=beta set Fairshare=7"]
        );
    }

    #[test]
    fn a_default_account_may_stand_below_its_users_first_line() {
        let dump = "Cluster - 'alpha'\nParent - 'chem'\nUser - 'dee':DefaultAccount='physics'\nParent - 'physics'\nUser - 'dee'\n";
        assert_eq!(
            TestSite::seeded().calls(dump),
            [
                "add user name=dee account=physics cluster=alpha",
                "add user name=dee account=chem cluster=alpha"
            ]
        );
    }

    #[test]
    fn clean_deletes_the_cluster_and_gives_back_exact_values() {
        let site = TestSite::seeded().with("beta/physics/bo", "GrpTRES=mem=1573376M MaxJobs=1");
        let planned = site.loaded(
            "file clean",
            &BETA.replace("'bo':", "'bo':GrpTRES=mem=1.50T:"),
        );
        assert_eq!(planned.findings[0].code, super::Code::LoadClean);
        assert_eq!(
            TestSite::calls_of(&planned.plan)[..2],
            ["delete cluster name=beta", "add cluster name=beta"]
        );
        assert_eq!(
            TestSite(planned.plan.after).own("beta/physics/bo"),
            "GrpTRES=mem=1573376M"
        );
    }

    #[test]
    fn clean_takes_users_only_where_no_other_cluster_has_them() {
        assert!(
            TestSite::seeded()
                .loaded("file clean=user", BETA)
                .findings
                .iter()
                .any(|finding| finding.is_error())
        );
    }

    #[test]
    fn a_key_that_we_have_no_value_for_is_passed_on_if_a_fresh_dump_lacks_it() {
        let mut site = TestSite::seeded();
        site.0.dump = BETA.replace("'bo':", "'bo':WCKeys='a':");
        assert!(site.calls(&site.0.dump).is_empty());
        assert_eq!(
            site.calls(&site.0.dump.replace("'a'", "'a,b'")),
            ["add user name=bo cluster=beta WCKeys=a,b"]
        );
    }

    #[test]
    fn a_file_adds_coordinator_rights_and_takes_none_away() {
        let site = TestSite::seeded().with("user/bo", "Coordinator=chem,science");
        assert_eq!(
            site.calls(&BETA.replace("'bo':", "'bo':Coordinator='science,physics':")),
            ["add coordinator name=bo account=physics"]
        );
    }

    #[test]
    fn a_value_that_cannot_be_read_and_an_unknown_parent_are_refused() {
        assert!(
            TestSite::seeded().findings(&BETA.replace("Fairshare=1:Max", "Fairshare=x:Max"))[0]
                .starts_with("bad-value")
        );
        assert!(
            TestSite::seeded().findings("Cluster - 'beta'\nParent - 'chem'\nUser - 'dee'\n")[0]
                .contains("has no account 'chem'")
        );
    }
}
