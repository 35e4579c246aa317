//! Any input, on its way to a plan. Suggested commands are proved here. No I/O.

use crate::finding::{Finding, Severity};
use crate::input::word::edited;
use crate::input::{Input, KnownTres, Line, command};
use crate::journal::Reversal;
use crate::model::{Scope, Snapshot};
use crate::plan::{Plan, Planner, unconditional};
use crate::request::Request;
use crate::text::our_command;

pub enum Batch {
    Input(Input),
    Undo(Reversal),
}

/// What a batch needs from Slurm.
pub struct Needs {
    pub scope: Scope,
    pub writes_qos: bool,
    pub writes_assoc: bool,
    /// Some error is certain, whatever Slurm holds.
    pub doomed: bool,
}

/// Past this many, a batch is the wrong file, and more errors would only cost memory.
const MAX_FINDINGS: usize = 200_000;

impl Batch {
    pub fn needs(&self) -> Needs {
        let mut needs = Needs {
            scope: Scope::default(),
            writes_qos: false,
            writes_assoc: false,
            doomed: false,
        };
        match self {
            Self::Input(Input::Script(script)) => {
                for line in &script.lines {
                    let parsed = command::parse(&line.words, KnownTres::OFFLINE);
                    needs.doomed |= parsed.findings.iter().any(Finding::is_error);
                    // The suggestion is planned too, and may be about other records.
                    let suggested = repaired(line, &parsed.findings, KnownTres::OFFLINE)
                        .and_then(|(_, parsed)| parsed.action);
                    for action in parsed.action.into_iter().chain(suggested) {
                        action.widen(&mut needs.scope);
                        let (qos, assoc) = action.writes();
                        (needs.writes_qos, needs.writes_assoc) =
                            (needs.writes_qos || qos, needs.writes_assoc || assoc);
                    }
                }
            }
            Self::Input(Input::Table(table)) => {
                table.widen(&mut needs.scope);
                (needs.writes_qos, needs.writes_assoc) = (table.is_of_qos(), !table.is_of_qos());
            }
            Self::Input(Input::Dump(dump)) => {
                dump.widen(&mut needs.scope);
                (needs.writes_qos, needs.writes_assoc) = (true, true);
            }
            Self::Undo(reversal) => {
                reversal.widen(&mut needs.scope);
                (needs.writes_qos, needs.writes_assoc) =
                    (needs.scope.qos, reversal.touches_associations());
            }
        }
        needs.scope.all_tres =
            needs.doomed || matches!(self, Self::Input(Input::Table(_) | Input::Dump(_)));
        // The rules look at every QOS, and at the ancestors of each association.
        (needs.scope.qos, needs.scope.account_rows) = (true, needs.writes_assoc);
        needs
    }

    /// The findings that need no Slurm. `flags` go into each suggested command.
    pub fn check(&self, flags: &[&str]) -> Vec<Finding> {
        let Self::Input(Input::Script(script)) = self else {
            return self.requests(None).1;
        };
        let mut findings = script.findings.clone();
        for line in &script.lines {
            let mut parsed = command::parse(&line.words, KnownTres::OFFLINE);
            parsed
                .findings
                .extend(parsed.action.as_ref().and_then(unconditional));
            suggest(
                line,
                &mut parsed.findings,
                KnownTres::OFFLINE,
                flags,
                |request| unconditional(&request.action).into_iter().collect(),
            );
            findings.extend(
                parsed
                    .findings
                    .into_iter()
                    .map(|finding| finding.at(line.place.as_ref()))
                    .take(MAX_FINDINGS.saturating_sub(findings.len())),
            );
        }
        in_line_order(findings)
    }

    pub fn plan(&self, snapshot: Snapshot, scope: &Scope, flags: &[&str]) -> Plan {
        let tres = snapshot.tres.clone();
        let known = KnownTres(Some(&tres));
        let (requests, findings) = self.requests(Some(&snapshot));
        let mut planner = Planner::new(snapshot, scope);
        planner.findings = findings;
        for request in requests {
            planner.take(planner.consider(&request), request.place.as_ref());
        }
        if let Self::Input(Input::Script(script)) = self {
            for line in &script.lines {
                let parsed = command::parse(&line.words, known);
                let request = parsed.action.map(|action| Request {
                    action,
                    place: line.place.clone(),
                });
                let mut step = request
                    .map(|request| planner.consider(&request))
                    .unwrap_or_default();
                step.findings.splice(0..0, parsed.findings);
                suggest(line, &mut step.findings, known, flags, |request| {
                    planner.consider(request).findings
                });
                if planner.findings.len() > MAX_FINDINGS {
                    step.findings
                        .retain(|finding| finding.severity >= Severity::Danger);
                    step.findings.truncate(1);
                }
                planner.take(step, line.place.as_ref());
            }
        }
        let mut plan = planner.finish();
        plan.findings = in_line_order(plan.findings);
        plan
    }

    /// The requests of the inputs that are compared with the snapshot as a whole.
    fn requests(&self, snapshot: Option<&Snapshot>) -> (Vec<Request>, Vec<Finding>) {
        match self {
            Self::Input(Input::Script(script)) => (Vec::new(), script.findings.clone()),
            Self::Input(Input::Table(table)) => table.requests(snapshot),
            Self::Input(Input::Dump(dump)) => dump.requests(snapshot),
            Self::Undo(reversal) => snapshot
                .map(|snapshot| reversal.requests(snapshot))
                .unwrap_or_default(),
        }
    }
}

fn in_line_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.place.as_ref().map(|place| place.line));
    findings
}

/// The line with every certain repair made. One repair can bring the next fault to light.
fn repaired(
    line: &Line,
    findings: &[Finding],
    known: KnownTres,
) -> Option<(Vec<String>, command::Parsed)> {
    let apply = |words: &[String], findings: &[Finding]| {
        let edits: Vec<_> = findings.iter().flat_map(|finding| &finding.edits).collect();
        let words = Some(edits)
            .filter(|edits| !edits.is_empty())
            .and_then(|edits| edited(words, edits))?;
        let parsed = command::parse(&words, known);
        Some((words, parsed))
    };
    std::iter::successors(apply(&line.words, findings), |(words, parsed)| {
        apply(words, &parsed.findings)
    })
    .take(4)
    .last()
}

/// Gives the line's errors the corrected command, if that passes every check.
fn suggest(
    line: &Line,
    findings: &mut [Finding],
    known: KnownTres,
    flags: &[&str],
    plan: impl Fn(&Request) -> Vec<Finding>,
) {
    let Some((
        words,
        command::Parsed {
            action: Some(action),
            findings: faults,
        },
    )) = repaired(line, findings, known)
    else {
        return;
    };
    let planned = plan(&Request {
        action,
        place: line.place.clone(),
    });
    if faults
        .iter()
        .chain(&planned)
        .all(|finding| finding.severity < Severity::Danger)
        && words.iter().all(|word| !word.starts_with('-'))
    {
        let fix = our_command(
            flags
                .iter()
                .copied()
                .chain(words.iter().map(String::as_str)),
        );
        findings
            .iter_mut()
            .filter(|finding| finding.is_error())
            .take(20)
            .for_each(|finding| finding.fix = Some(fix.clone()));
    }
}
