//! Plays each request on the state that the earlier ones leave.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::mem;
use std::sync::Arc;

use super::as_typed;
use super::call::{Call, Operation};
use super::change::{Change, renamed_ids};
use super::default_qos;
use super::manner::Manner;
use super::merge::{Merged, merge};
use super::oversize;
use super::planned::{Plan, Target};
use super::requests::{Request, Role, Source};
use super::schedule::tasks;
use super::simulate::{Miss, Step, overwritten_by, simulate, unconditional};
use super::stage::{Origin, Stage};
use super::suggest::suggest;
use super::task::Phase;
use super::unset::LeftUnset;
use crate::finding::{Code, Finding, Place};
use crate::input::{Size, Spellings};
use crate::model::{Name, RecordId, Snapshot};
use crate::text::shell_line;

/// Past this many, a batch is the wrong file, and more would only cost memory.
const MAX_FINDINGS: usize = 200_000;

pub struct Planned {
    pub plan: Plan,
    pub findings: Vec<Finding>,
}

pub fn plan(source: &Source, snapshot: Snapshot) -> Planned {
    let refused = |fault: Finding| Planned {
        plan: Planner::new(&snapshot, false).finish(),
        findings: vec![fault],
    };
    if let Some(fault) = oversize::check(source, &snapshot) {
        return refused(fault);
    }
    let mut planner = Planner::new(&snapshot, source.is_unordered());
    let mut findings = Vec::new();
    let mut left_unset = LeftUnset::default();
    let mut typed = None;
    let mut is_link = false;
    let mut size = Size::default();
    for (index, mut request) in source.requests(Some(&snapshot)).enumerate() {
        let mut step = play(&request, &planner.state);
        size.modified += step.hits;
        if let Some(fault) = size.excess() {
            return refused(fault.at(request.place.as_ref()));
        }
        left_unset.take(&request, &mut step);
        is_link |= request.manner == Manner::Link;
        if request.manner.is_as_sacctmgr() {
            typed = as_typed::candidate(&request, &step, &planner.state);
        }
        request.findings.append(&mut step.findings);
        suggest(&mut request, Some(&planner.state));
        if let Some(command) = request.command() {
            planner.spellings.extend(&command.spellings);
        }
        if request.starts_stage {
            planner.end_stage(&[]);
        }
        let origin = Origin {
            index,
            place: request.place.clone(),
        };
        request
            .findings
            .extend(planner.take(step, &origin).err().map(|fault| *fault));
        keep_findings(request, &mut findings);
    }
    let mut plan = planner.finish();
    plan.typed = typed.and_then(|call| as_typed::in_place_of(call, &plan));
    findings.extend(left_unset.faults());
    if (source.reversal()).is_some_and(|it| it.role == Role::Expiry || !plan.calls.is_empty()) {
        findings = findings.into_iter().map(left_in_place).collect();
    }
    // After an error, the plan is not what was asked for.
    if !findings.iter().any(Finding::is_error) {
        findings.extend(default_qos::left_outside(&plan, is_link));
    }
    Planned {
        plan,
        findings: in_line_order(findings),
    }
}

/// A part of an undo that cannot be done is left out.
fn play(request: &Request, state: &Snapshot) -> Step {
    let Some(action) = &request.action else {
        return Step::default();
    };
    let mut step = simulate(action, request.manner, state);
    if request.manner == Manner::Undo
        && step
            .findings
            .iter()
            .any(|it| it.is_error() && it.code != Code::UndoConflict)
    {
        let findings = step
            .findings
            .into_iter()
            .map(|finding| match finding.is_error() {
                true => Finding {
                    code: Code::UndoConflict,
                    ..finding
                },
                false => finding,
            });
        step = Step {
            findings: findings.collect(),
            ..Step::default()
        };
    }
    step
}

/// A conflict stops an undo only if nothing else is left to do, and an expiry never.
fn left_in_place(finding: Finding) -> Finding {
    if finding.is_error() {
        finding.into_warning(Code::NotReverted)
    } else {
        finding
    }
}

/// The findings that need no Slurm.
pub fn check(source: &Source) -> Vec<Finding> {
    let mut findings = Vec::new();
    for mut request in source.requests(None) {
        request.findings.extend(
            request
                .action
                .as_deref()
                .map(unconditional)
                .unwrap_or_default(),
        );
        suggest(&mut request, None);
        keep_findings(request, &mut findings);
    }
    in_line_order(findings)
}

fn keep_findings(mut request: Request, findings: &mut Vec<Finding>) {
    if findings.len() > MAX_FINDINGS {
        request.findings.retain(Finding::stops);
        request.findings.truncate(1);
    }
    for mut finding in request.findings {
        finding.place = finding.place.or_else(|| request.place.clone());
        findings.push(finding);
    }
}

fn in_line_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.place.as_ref().map(|place| place.line));
    findings
}

struct Planner {
    before: Snapshot,
    state: Snapshot,
    stage: Stage,
    /// How many stages have ended.
    stages: u32,
    renames: Vec<Change>,
    targets: BTreeMap<RecordId, Target>,
    /// Records of `before` that were deleted and created again.
    replaced: HashSet<RecordId>,
    calls: Vec<Call>,
    deletions: Vec<Deletion>,
    resets: BTreeSet<RecordId>,
    lifted: BTreeSet<RecordId>,
    miss: Option<Miss>,
    spellings: Spellings,
}

/// A call that deletes, by its place among the calls.
struct Deletion {
    call: usize,
    ids: Arc<[RecordId]>,
}

impl Planner {
    fn new(snapshot: &Snapshot, is_unordered: bool) -> Self {
        Self {
            before: snapshot.clone(),
            state: snapshot.clone(),
            stage: Stage::new(is_unordered),
            stages: 0,
            renames: Vec::new(),
            targets: BTreeMap::new(),
            replaced: HashSet::new(),
            calls: Vec::new(),
            deletions: Vec::new(),
            resets: BTreeSet::new(),
            lifted: BTreeSet::new(),
            miss: None,
            spellings: Spellings::default(),
        }
    }

    fn take(&mut self, step: Step, origin: &Origin) -> Result<(), Box<Finding>> {
        let Step {
            changes,
            named,
            resets,
            miss,
            calls_before,
            add_words,
            ..
        } = step;
        let place = origin.place.as_ref();
        self.resets.extend(resets);
        self.miss = self.miss.or(miss);
        for call in calls_before {
            self.send_now(call, place);
        }
        if !add_words.is_empty()
            || changes
                .iter()
                .any(|change| self.stage.must_end_before(change))
        {
            self.end_stage(&[]);
        }
        for (id, settings) in named {
            let target = self.targets.entry(id).or_default();
            target.named.extend(settings);
            target.place = place.cloned();
        }
        for change in changes {
            if let Some(fault) = overwritten_by(&change, &self.state) {
                return Err(fault.into());
            }
            if let Change::Rename { from, to } = &change {
                self.send_now(
                    Call::new(Operation::Rename {
                        from: from.clone(),
                        to: to.clone(),
                    }),
                    place,
                );
                self.follow_rename(from, to)?;
            }
            self.note(&change, origin);
            change.apply(&mut self.state);
        }
        if !add_words.is_empty() {
            self.end_stage(&add_words);
        }

        Ok(())
    }

    fn note(&mut self, change: &Change, origin: &Origin) {
        let Some(id) = change.id() else { return };
        self.stage.note(change, &self.state, origin);
        let target = self.targets.entry(id.clone()).or_default();
        target.place = target.place.take().or_else(|| origin.place.clone());
        match change {
            Change::Create(..) => target.created_in = Some(self.stages),
            Change::Delete(..) => target.deleted_in = Some(self.stages),
            Change::Update(..) | Change::Rename { .. } => {}
        }
        if matches!(change, Change::Create(..)) && self.before.contains(id) {
            self.replaced.insert(id.clone());
        }
    }

    /// Gives the new name to all that is known of the user so far.
    fn follow_rename(&mut self, from: &Name, to: &Name) -> Result<(), Box<Finding>> {
        if from != to && self.before.contains(&RecordId::User(to.clone())) {
            let why = format!("{from} cannot take the name of {to}, whom this batch deletes");
            return Err(Finding::new(Code::AlreadyExists, why)
                .help("delete that user first, in a run of its own")
                .into());
        }
        for (old, new) in [&self.before, &self.state]
            .into_iter()
            .flat_map(|state| renamed_ids(state, from, to))
        {
            if self.replaced.remove(&old) {
                self.replaced.insert(new.clone());
            }
            if let Some(target) = self.targets.remove(&old) {
                self.targets.insert(new, target);
            }
        }
        if self.before.contains(&RecordId::User(from.clone())) {
            let rename = Change::Rename {
                from: from.clone(),
                to: to.clone(),
            };
            rename.apply(&mut self.before);
            self.renames.push(rename);
        }
        Ok(())
    }

    /// For a call that keeps its place in the order of the input.
    fn send_now(&mut self, call: Call, place: Option<&Place>) {
        self.end_stage(&[]);
        self.calls.push(Call {
            place: place.cloned(),

            ..call
        });
    }

    /// `add_words` go into each call that creates records.
    fn end_stage(&mut self, add_words: &[String]) {
        let next = Stage::new(self.stage.is_unordered);
        let stage = mem::replace(&mut self.stage, next);
        let first = self.calls.len();
        self.stages += 1;
        let tasks = tasks(&stage, &self.state);
        let lifts = tasks
            .iter()
            .filter(|it| matches!(it.phase, Phase::LiftDefaults(_)));
        self.lifted.extend(lifts.map(|it| it.id.clone()));
        for Merged { calls, ids } in merge(&tasks, &stage, &self.state) {
            let mut deleted: Option<Arc<[RecordId]>> = None;
            for mut call in calls {
                match &call.operation {
                    Operation::Add { selector, .. } if !add_words.is_empty() => {
                        let told = format!(
                            "{} on the new {}",
                            shell_line(add_words),
                            selector.entity.noun()
                        );
                        call = call.passing_on(add_words).told_as(told)
                    }
                    Operation::Delete(_) | Operation::DeleteMembers(_) => {
                        let ids = deleted
                            .get_or_insert_with(|| ids.iter().copied().cloned().collect())
                            .clone();
                        self.deletions.push(Deletion {
                            call: self.calls.len(),
                            ids,
                        });
                    }
                    _ => {}
                }
                self.calls.push(call);
            }
        }
        // It may touch what the call before it does.
        if let Some(call) = self.calls.get_mut(first) {
            call.is_independent = false;
        }
    }

    fn finish(mut self) -> Plan {
        self.end_stage(&[]);
        for (id, target) in &mut self.targets {
            let (before, after) = (self.before.shared(id), self.state.shared(id));
            target.changes = if self.replaced.contains(id) {
                let deletion = Change::between(id, before, None);
                deletion
                    .into_iter()
                    .chain(Change::between(id, None, after))
                    .collect()
            } else {
                Vec::from_iter(Change::between(id, before, after))
            };
        }
        let changes_nothing = self.renames.is_empty()
            && self
                .targets
                .values()
                .all(|target| target.changes.is_empty());
        if changes_nothing && self.calls.iter().all(|call| call.passed_on.is_empty()) {
            self.calls.clear();
        }
        self.tell_unseen_deletions();
        Plan {
            before: self.before,
            after: self.state,
            renames: self.renames,
            targets: self.targets,
            calls: self.calls,
            typed: None,
            resets: self.resets,
            lifted: self.lifted,
            miss: self.miss,
            spellings: self.spellings,
        }
    }

    /// Neither the diff nor the read-back shows the deletion of a record that comes back, or that
    /// the batch itself made.
    fn tell_unseen_deletions(&mut self) {
        for Deletion { call, ids } in &self.deletions {
            let Some(call) = self.calls.get_mut(*call) else {
                continue;
            };
            let (Operation::Delete(selector) | Operation::DeleteMembers(selector)) =
                &call.operation
            else {
                continue;
            };
            call.is_unverifiable = ids
                .iter()
                .any(|id| self.state.contains(id) || !self.before.contains(id));
            call.unchecked = call.is_unverifiable.then(|| selector.command("delete"));
        }
    }
}
