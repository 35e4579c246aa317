//! What an edited dump changes. None of it goes to sacctmgr's own `load`, which cannot read back
//! what `dump` wrote.

use std::collections::{HashMap, HashSet};

use super::omitted;
use super::request::Request;
use crate::finding::{Code, Finding};
use crate::input::dump::{Dump, Entry, RawKey, RawOption};
use crate::input::{Action, Assignment, Command, KnownTres, LimitReader, LoadArgs, Op};
use crate::model::{Attribute, Limits, Name, Names, RecordId, Scope, Snapshot};
use crate::plan::simulate::holder;
use crate::text::{counted, quoted};

pub fn scope(dump: &Dump) -> Scope {
    let mut scope = Scope {
        all_tres: true,
        ..Scope::default()
    };
    scope.add_site();
    scope.lineages = !dump.pruned.is_empty();
    // Only a fresh dump tells whether such a key was edited.
    if dump.entries.iter().any(|entry| !entry.raw.is_empty()) {
        scope.dump = Some(dump.cluster.clone());
    }
    scope
}

pub fn requests<'a>(dump: &Dump, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut requests = vec![Request::reporting(dump.faults.clone(), None)];
    if let Some(snapshot) = snapshot {
        requests.extend(omitted::values(dump, snapshot));
    }
    requests.extend(
        dump.entries
            .iter()
            .map(|entry| record_request(dump, entry, snapshot)),
    );
    // A user may name an account that stands further down.
    requests.extend(
        dump.entries
            .iter()
            .filter_map(|entry| named_accounts(dump, entry)),
    );
    if let Some(snapshot) = snapshot {
        requests.extend(pruning(dump, snapshot));
        requests.extend(raw_edits(dump, snapshot));
    }
    requests
}

fn pruning<'a>(dump: &Dump, snapshot: &Snapshot) -> Vec<Request<'a>> {
    if dump.pruned.is_empty() {
        return Vec::new();
    }
    if dump.pruned.len() > 1
        && snapshot
            .clusters()
            .iter()
            .any(|other| *other != dump.cluster)
    {
        let why = "clean takes accounts, users and QOS only on a site with no other cluster";
        let fault = Finding::new(Code::Usage, why).help("write clean alone");
        return vec![Request::reporting(vec![fault], None)];
    }
    let ids = omitted::records(dump, snapshot);
    let danger = ids.first().map(|first| {
        let why = format!(
            "clean deletes {} that the file omits, such as {first}",
            counted(ids.len(), "record")
        );
        Finding::new(Code::LoadClean, why)
            .help("without clean, load merges the file into what is there")
    });
    let mut requests = omitted::defaults(dump, snapshot);
    requests.push(Request {
        findings: Vec::from_iter(danger),
        ..Request::new(Action::Remove(ids), None)
    });
    requests
}

fn record_request<'a>(dump: &Dump, entry: &Entry, snapshot: Option<&Snapshot>) -> Request<'a> {
    let record = snapshot.and_then(|snapshot| snapshot.get(&entry.id));

    let mut reader = LimitReader::new(KnownTres::of(snapshot));

    for cell in entry.cells() {
        let own = record.into_iter().flat_map(|record| record.limits());
        let own: Limits = own
            .filter(|(key, _)| key.attribute == cell.keyword.attribute)
            .map(|(key, amount)| (key.clone(), amount))
            .collect();
        cell.read_edits(&mut reader, &own);
    }
    let LimitReader {
        mut assignments,
        mut findings,
        ..
    } = reader;
    if dump.is_exact(&entry.id) {
        findings.retain(|finding| finding.code != Code::KeyStays);
    }
    let mut command = entry.others.clone();
    command
        .assignments
        .retain(|assignment| !names_account(assignment));
    make_whole(dump, entry, &mut command.assignments);
    // Unlike `add`, `load` gives a new QOS no description.
    if entry.id.is_qos()
        && record.is_none()
        && !command.attributes().any(|it| it == Attribute::Description)
    {
        assignments.push(Assignment::new(Attribute::Description.into(), Op::Clear));
    }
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

/// Of a record that is to be exact, a list is the whole list, however it is written.
fn make_whole(dump: &Dump, entry: &Entry, assignments: &mut [Assignment]) {
    for Assignment { key, op, .. } in assignments {
        if let Op::Edit(edit) = op
            && holder(&entry.id, key).is_some_and(|(id, _)| dump.is_exact(&id))
        {
            edit.start.get_or_insert_default();
        }
    }
}

fn named_accounts<'a>(dump: &Dump, entry: &Entry) -> Option<Request<'a>> {
    let mut assignments = entry.others.assignments.clone();
    assignments.retain(names_account);
    make_whole(dump, entry, &mut assignments);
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
            let now = fresh
                .get(&entry.id)
                .and_then(|now| now.iter().find(|now| now.key == option.key));
            if let Some(now) = now {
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
    fn clean_clears_what_the_file_omits_and_keeps_exact_values() {
        let site = TestSite::seeded().with(
            "beta/physics/bo",
            "GrpTRES=mem=1573376M,cpu=4 MaxJobs=1 Fairshare=3",
        );
        let planned = site.loaded(
            "file clean",
            &BETA.replace("'bo':", "'bo':GrpTRES=mem=1.50T,1=4:"),
        );
        assert!(!planned.findings.iter().any(|it| it.stops()));
        assert_eq!(
            TestSite(planned.plan.after).own("beta/physics/bo"),
            "GrpTRES=cpu=4,mem=1573376M"
        );
    }

    #[test]
    fn clean_is_a_danger_only_where_a_record_goes() {
        let site = TestSite::seeded().after("add account lab cluster=beta\nadd user bo account=lab\nmodify user bo cluster=beta set DefaultAccount=lab\n");
        let planned = site.loaded("file clean", &BETA.replace(":DefaultAccount='physics'", ""));
        assert_eq!(planned.findings[0].code, super::Code::LoadClean);
        assert_eq!(
            TestSite::calls_of(&planned.plan),
            [
                "modify user where name=bo cluster=beta set DefaultAccount=physics",
                "delete account name=lab cluster=beta"
            ]
        );
        let planned = site.loaded(
            "file clean",
            "Cluster - 'beta'\nParent - 'lab'\nUser - 'bo'\n",
        );
        assert!(planned.findings.iter().any(|it| {
            it.is_error()
                && it
                    .message
                    .contains("account lab, cluster beta is not in the file")
        }));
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
