//! What a dump changes. Nothing goes to sacctmgr's own `load`, which cannot read back what `dump` wrote.

use std::collections::BTreeSet;

use super::repeated::{self, OwnerValue};
use super::request::Request;
use super::tree::Tree;
use super::{omitted, unreadable};
use crate::finding::{Code, Finding};
use crate::input::dump::{Dump, DumpRecord};
use crate::input::{Action, Assignment, Command, KnownTres, LimitReader, Op, Pruning};
use crate::model::{Attribute, Limits, Name, Record, Scope, Snapshot};
use crate::plan::delete::pruning;
use crate::plan::simulate::assign::holder;
use crate::plan::simulate::defaults::FILLED_IN;

pub fn scope(dump: &Dump) -> Scope {
    let mut scope = Scope {
        all_tres: true,
        ..Scope::default()
    };
    scope.add_site();
    scope.lineages = dump.strictness.pruning.is_some();
    if dump
        .entries
        .iter()
        .any(|entry| !entry.unreadable.is_empty())
    {
        scope.dump = Some(dump.subtree.cluster.clone());
    }
    scope
}

pub fn requests<'a>(dump: &Dump, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut requests = vec![Request::reporting(dump.faults.clone(), None)];
    match snapshot {
        None => requests.extend(dump.entries.iter().map(syntax_faults)),
        // A line that cannot be read is not one that the file omits.
        Some(state) if !dump.faults.is_empty() => {
            requests.extend(dump.entries.iter().map(|entry| {
                Request::reporting(
                    limits(entry, state.get(&entry.id), KnownTres::of(snapshot)).findings,
                    Some(&entry.place),
                )
            }));
        }
        Some(state) => requests.extend(against(dump, state)),
    }
    requests
}

fn syntax_faults<'a>(entry: &DumpRecord) -> Request<'a> {
    let mut findings = limits(entry, None, KnownTres::OFFLINE).findings;
    findings.extend(entry.unreadable.iter().map(|it| it.fault.clone()));
    Request::reporting(findings, Some(&entry.place))
}

fn against<'a>(dump: &Dump, state: &Snapshot) -> Vec<Request<'a>> {
    let tree = Tree::new(dump, state);
    let pruning = dump.strictness.pruning.as_ref();
    let records = omitted::records(dump, &tree, pruning.unwrap_or(&Pruning::InScope));
    let (going, staying) = match pruning {
        Some(_) => (records, BTreeSet::new()),
        None => (BTreeSet::new(), records),
    };
    let (mut cleared, mut left): (Vec<_>, Vec<_>) =
        (omitted::values(dump, &tree, &going).into_iter()).partition(|it| dump.is_exact(&it.id));
    if dump.is_exact_on_wckeys() {
        cleared.extend(omitted::wckeys(dump, state, &going));
    } else if !dump.lacks_wckeys {
        left.extend(omitted::wckeys(dump, state, &going));
    }

    let [mut requests, way_back] = pruning::detour(dump, state, &going);
    requests.extend(cleared.into_iter().map(|it| {
        Request::new(
            Action::Set(it.id, Command::assigning(it.resets)),
            Some(it.place),
        )
    }));
    // What is referred to comes first, wherever it stands in the file.
    let mut entries = Vec::from_iter(&dump.entries);
    entries.sort_by_cached_key(|entry| {
        (
            !entry.id.is_qos(),
            entry.id.is_user_assoc(),
            tree.depth(&entry.id),
        )
    });
    let (mut of_owners, mut preempts) = (Vec::new(), Vec::new());
    for entry in entries {
        let mut command = others(dump, entry, state);
        let later = command.assignments.extract_if(.., |it| {
            !it.key.attribute.is_on(entry.id.kind()) || it.key.attribute == Attribute::Preempt
        });
        let owner_values = later.map(|assignment| OwnerValue {
            hit: entry.id.clone(),
            assignment,
            place: &entry.place,
        });
        if entry.id.is_qos() {
            let count = preempts.len();
            preempts.extend(owner_values);
            // Beside the new lists, an old list might close a loop.
            let replaces = |owner_value: &OwnerValue| matches!(&owner_value.assignment.op, Op::Edit(edit) if edit.start.is_some());
            if preempts[count..].iter().any(replaces) {
                command
                    .assignments
                    .push(Assignment::new(Attribute::Preempt.into(), Op::Clear));
            }
        } else {
            of_owners.extend(owner_values);
        }
        requests.push(line(dump, entry, command, state));
    }
    requests.extend(way_back);
    requests.extend(preempts.iter().map(OwnerValue::request));
    requests.extend(repeated::requests(
        of_owners,
        state,
        dump.strictness.merges(),
    ));
    if let Some(pruning) = pruning {
        requests.extend(pruning::requests(dump, state, pruning, &going));
    }
    requests.extend(unreadable::faults(dump, state));
    requests.push(Request::reporting(
        Vec::from_iter(omitted::note(&left, &staying)),
        None,
    ));
    requests
}

fn others(dump: &Dump, entry: &DumpRecord, state: &Snapshot) -> Command {
    let mut command = entry.others.clone();
    let is_exact = |assignment: &Assignment| {
        holder(&entry.id, &assignment.key).is_some_and(|(id, _)| dump.is_exact(&id))
    };
    for assignment in &mut command.assignments {
        // For a record that is to be exact, a list is the whole list, however it is written.
        if is_exact(assignment)
            && !matches!(
                assignment.key.attribute,
                Attribute::Coordinator | Attribute::WCKeys
            )
            && let Op::Edit(edit) = &mut assignment.op
        {
            edit.start.get_or_insert_default();
        }
    }
    let clear = |attribute: Attribute| Assignment::new(attribute.into(), Op::Clear);
    let blank = entry
        .blank
        .iter()
        .copied()
        .filter(|it| FILLED_IN.contains(it))
        .map(clear);
    command
        .assignments
        .extend(blank.filter(|it| dump.is_export || is_exact(it)));
    // Unlike `add`, `load` gives a new QOS no description.
    if entry.id.is_qos() && !state.contains(&entry.id) {
        command.assignments.insert(0, clear(Attribute::Description));
    }
    command
}

fn line<'a>(
    dump: &Dump,
    entry: &DumpRecord,
    mut command: Command,
    state: &Snapshot,
) -> Request<'a> {
    let record = state.get(&entry.id);
    let LimitReader {
        mut assignments,
        mut findings,
        ..
    } = limits(entry, record, KnownTres::of(Some(state)));
    if dump.is_exact(&entry.id) {
        findings.retain(|finding| finding.code != Code::KEY_STAYS);
    }
    findings.extend(unasked_move(entry, record));
    command.assignments.append(&mut assignments);
    Request {
        findings,
        ..Request::new(Action::Set(entry.id.clone(), command), Some(&entry.place))
    }
}

fn limits<'a>(
    entry: &DumpRecord,
    record: Option<&Record>,
    known: KnownTres<'a>,
) -> LimitReader<'a> {
    let mut reader = LimitReader::new(known);
    for cell in entry.cells() {
        let own = record.into_iter().flat_map(Record::limits);
        let own: Limits = own
            .filter(|(key, _)| key.attribute == cell.keyword.attribute)
            .map(|(key, amount)| (key.clone(), amount))
            .collect();
        cell.read_edits(&mut reader, &own);
    }
    reader
}

fn unasked_move(entry: &DumpRecord, record: Option<&Record>) -> Option<Finding> {
    let parent = record?
        .name(Attribute::Parent)
        .filter(|it| !entry.has_parent_line && **it != Name::root())?;
    let why = format!(
        "no Parent line stands above {}, so it would move from {parent} to root",
        entry.id.brief()
    );
    let help = format!(
        "to keep it in place, write Parent - '{parent}' above it; to move it, Parent - 'root'"
    );
    Some(Finding::new(Code::BAD_INPUT, why).help(help))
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
        assert_eq!(planned.findings[0].code, super::Code::LOAD_CLEAN);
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
    fn a_file_adds_the_wckeys_that_a_user_lacks() {
        let site = TestSite::seeded().after("add user bo cluster=beta WCKeys=a");
        let file = BETA.replace("'bo':", "'bo':WCKeys='a':");
        assert!(site.calls(&file).is_empty());
        assert_eq!(
            site.calls(&file.replace("'a'", "'a,b'")),
            ["add user name=bo cluster=beta WCKeys=b DefaultWCKey=a"]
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
            TestSite::seeded()
                .findings("Cluster - 'beta'\nParent - 'chem'\nUser - 'dee'\n")
                .concat()
                .contains("has no account 'chem'")
        );
    }
}
