use std::borrow::Cow;
use std::collections::BTreeSet;

use super::request::Request;
use super::scope;
use crate::finding::Finding;
use crate::input::command::{parse, repaired};
use crate::input::{Action, KnownTres, Line, Script};
use crate::model::{Kind, Scope, Snapshot};
use crate::plan::tolerance::RequestKind;

pub fn requests<'a>(
    script: &'a Script,
    snapshot: Option<&'a Snapshot>,
) -> impl Iterator<Item = Request<'a>> {
    let lines = script.lines.iter().map(move |line| request(line, snapshot));
    std::iter::once(Request::reporting(script.findings.clone(), None)).chain(lines)
}

fn request<'a>(line: &'a Line, snapshot: Option<&Snapshot>) -> Request<'a> {
    let mut request = Request {
        action: line.parsed.action.as_ref().map(Cow::Borrowed),
        findings: line.parsed.findings.clone(),
        words: &line.words,
        place: line.place.clone(),
        kind: if line.place.is_some() {
            RequestKind::Batch
        } else {
            RequestKind::CommandLine
        },
        starts_stage: false,
    };
    // Only a faulty line is read again: with the site's TRES names, its errors can say more.
    let known = KnownTres::of(snapshot);
    if snapshot.is_some() && (has_errors(line) || names_unknown_tres(line, known)) {
        let parsed = parse(&line.words, known);
        request.action = parsed.action.map(Cow::Owned);
        request.findings = parsed.findings;
    }
    request
}

fn has_errors(line: &Line) -> bool {
    line.parsed.findings.iter().any(Finding::is_error)
}

fn names_unknown_tres(line: &Line, known: KnownTres) -> bool {
    let Some(command) = line.parsed.action.as_ref().and_then(Action::command) else {
        return false;
    };
    let mut named = command
        .assignments
        .iter()
        .filter_map(|assignment| assignment.key.tres());
    named.any(|tres| known.find(tres.as_str()).is_none())
}

/// The actions of the lines, and of the corrected lines that will be tried, which may be about other records.
fn actions(script: &Script) -> impl Iterator<Item = Cow<'_, Action>> {
    script.lines.iter().flat_map(|line| {
        let corrected = repaired(&line.words, &line.parsed.findings, KnownTres::OFFLINE);
        let corrected = corrected
            .and_then(|line| line.parsed.action)
            .map(Cow::Owned);
        line.parsed
            .action
            .iter()
            .map(Cow::Borrowed)
            .chain(corrected)
    })
}

pub fn scope(script: &Script) -> Scope {
    let mut scope = Scope {
        all_tres: script.lines.iter().any(has_errors),
        ..Scope::default()
    };
    for action in actions(script) {
        scope::add_action(&mut scope, &action);
    }
    scope
}

pub fn tables_written(script: &Script) -> BTreeSet<Kind> {
    actions(script)
        .flat_map(|action| scope::tables_written(&action))
        .copied()
        .collect()
}
