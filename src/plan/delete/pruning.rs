//! The requests that delete what a dump omits, and what has to give way for that.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::finding::{Code, Finding};
use crate::input::dump::Dump;
use crate::input::{Action, Assignment, Command, Op, Pruning};
use crate::model::{AssocId, Attribute, Name, Quirk, RecordId, Snapshot, Value};
use crate::plan::requests::request::Request;
use crate::text::counted;

/// These requests come after those for the file's lines.
pub fn requests<'a>(
    dump: &Dump,
    state: &Snapshot,
    pruning: &Pruning,
    going: &BTreeSet<RecordId>,
) -> Vec<Request<'a>> {
    if matches!(pruning, Pruning::Clean(kinds) if kinds.len() > 1)
        && state
            .clusters()
            .iter()
            .any(|other| *other != dump.subtree.cluster)
    {
        let why = "clean takes accounts, users and QOS only on a site with no other cluster";
        let fault = Finding::new(Code::USAGE, why).help("write clean alone");
        return vec![Request::reporting(vec![fault], None)];
    }
    let mut requests = new_defaults(dump, state, going);
    requests.push(Request {
        findings: still_named(dump, going)
            .chain(danger(dump, pruning, going))
            .collect(),
        ..Request::new(Action::Remove(going.iter().cloned().collect()), None)
    });
    requests
}

fn danger(dump: &Dump, pruning: &Pruning, going: &BTreeSet<RecordId>) -> Option<Finding> {
    let (first, records) = (going.first()?, counted(going.len(), "record"));
    if let Pruning::Clean(_) = pruning {
        let why = format!("clean deletes {records} that the file omits, such as {first}");
        return Some(
            Finding::new(Code::LOAD_CLEAN, why)
                .help("without clean, load merges the file into what is there"),
        );
    }
    let lists_nobody =
        (dump.entries.iter()).all(|entry| entry.id.is_qos() || *entry.id.name() == Name::root());
    let takes_somebody = going.iter().any(|id| id.assoc().is_some());
    (lists_nobody && takes_somebody && !dump.is_export).then(|| {
        let why = format!("the file lists no account or user, so --prune deletes all: {records}");
        Finding::new(Code::ALL_RECORDS, why).help("check that the file is whole")
    })
}

/// A line that names a record which the file omits contradicts the file.
fn still_named(dump: &Dump, going: &BTreeSet<RecordId>) -> impl Iterator<Item = Finding> {
    dump.entries.iter().filter_map(|entry| {
        let id = entry
            .named(|it| it.shape().is_set())
            .find(|id| going.contains(id))?;
        let why =
            format!("{id} has no line in the file and would be deleted, and this line names it");
        Some(
            Finding::new(Code::IN_USE, why)
                .help("give it a line, or take it out of this one")
                .at(Some(&entry.place)),
        )
    })
}

/// A user whose default account is not in the file gets the first account that is, as a new user would.
fn new_defaults<'a>(dump: &Dump, state: &Snapshot, going: &BTreeSet<RecordId>) -> Vec<Request<'a>> {
    let members = (dump.entries.iter())
        .filter_map(|entry| Some((entry.id.assoc().filter(|it| it.is_user())?, entry)));
    let mut settled: HashSet<&Name> = (members.clone())
        .filter(|(assoc, entry)| {
            state.is_default(assoc) || entry.others.name_for(Attribute::DefaultAccount).is_some()
        })
        .map(|(assoc, _)| &assoc.user)
        .collect();
    let loses_default = |assoc: &AssocId| {
        state
            .of_user(&assoc.user)
            .any(|old| state.is_default(old) && going.contains(&old.clone().into()))
    };
    let firsts = members.filter(|(assoc, _)| loses_default(assoc) && settled.insert(&assoc.user));
    firsts
        .map(|(assoc, entry)| Request::new(default_to(assoc), Some(&entry.place)))
        .collect()
}

pub fn default_to(assoc: &AssocId) -> Action {
    let account = Op::Set(Value::Name(assoc.account.clone()));
    let command = Command::assigning(vec![Assignment::new(
        Attribute::DefaultAccount.into(),
        account,
    )]);
    Action::Amend(assoc.clone().into(), command)
}

/// Some releases delete a user's default association only as the last. If the file keeps the account with other
/// partitions, that association goes first, while another account is the default. This returns the requests that go
/// before the file's lines, and those that go after them.
pub fn detour<'a>(
    dump: &Dump,
    state: &Snapshot,
    going: &BTreeSet<RecordId>,
) -> [Vec<Request<'a>>; 2] {
    let kept: BTreeMap<&Name, &AssocId> = (dump.entries.iter())
        .filter_map(|entry| entry.id.assoc())
        .filter(|it| state.has(Quirk::KeepsMarkedSiblings) && it.is_user() && state.is_default(it))
        .map(|assoc| (&assoc.user, assoc))
        .collect();
    let (mut away, mut early, mut back) = (Vec::new(), Vec::new(), Vec::new());
    for (user, default) in kept {
        let on_cluster = state
            .of_user(user)
            .filter(|it| it.cluster == default.cluster);
        let (siblings, others): (Vec<&AssocId>, Vec<&AssocId>) =
            on_cluster.partition(|it| it.is_sibling_of(default));
        let (leaving, staying): (Vec<&AssocId>, Vec<&AssocId>) = siblings
            .into_iter()
            .partition(|it| going.contains(&(*it).clone().into()));
        if leaving.iter().any(|it| state.has_default_mark(it))
            && (staying.is_empty() || !others.is_empty())
        {
            away.extend(
                others
                    .first()
                    .map(|other| Request::new(default_to(other), None)),
            );
            early.extend(leaving.into_iter().cloned().map(RecordId::from));
            back.push(Request::new(default_to(default), None));
        }
    }
    if !early.is_empty() {
        away.push(Request::new(Action::Remove(early), None));
        away.push(Request {
            starts_stage: true,
            ..Request::default()
        });
    }
    [away, back]
}
