//! Plays each request on the state that the earlier ones leave.

use std::collections::{BTreeMap, HashSet};
use std::mem;
use std::sync::Arc;

use super::call::{Call, Operation};
use super::change::{Change, renamed_ids};
use super::default_qos;
use super::merge::{Merged, merge};
use super::planned::{Plan, Target};
use super::requests::{Request, Source};
use super::schedule::tasks;
use super::select::hits;
use super::simulate::{MAX_CREATED, Step, simulate, unconditional};
use super::stage::{Origin, Stage};
use super::suggest::suggest;
use crate::finding::{Code, Finding, Place};
use crate::input::Spellings;
use crate::model::{Name, RecordId, Snapshot};

/// Past this many, a batch is the wrong file, and more would only cost memory.
const MAX_FINDINGS: usize = 200_000;

pub struct Planned {
    pub plan: Plan,
    pub findings: Vec<Finding>,
}

pub fn plan(source: &Source, snapshot: Snapshot) -> Planned {
    let mut planner = Planner::new(&snapshot);
    let mut findings = Vec::new();
    let mut created = 0;
    for (index, mut request) in source.requests(Some(&snapshot)).enumerate() {
        let mut step = match &request.action {
            Some(action) => simulate(action, request.place.as_ref(), &planner.state),
            None => Step::default(),
        };
        created += step
            .changes
            .iter()
            .filter(|change| matches!(change, Change::Create(RecordId::Assoc(_), _)))
            .count();
        if created > MAX_CREATED {
            return too_large(&snapshot, request.place.as_ref());
        }
        request.findings.append(&mut step.findings);
        suggest(&mut request, Some(&planner.state));
        if let Some(command) = request.command() {
            planner.spellings.extend(&command.spellings);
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
    let plan = planner.finish();
    // After an error, the plan is not what was asked for.
    if !findings.iter().any(Finding::is_error) {
        findings.extend(default_qos::left_outside(&plan));
    }
    Planned {
        plan,
        findings: in_line_order(findings),
    }
}

fn too_large(snapshot: &Snapshot, place: Option<&Place>) -> Planned {
    let why = format!("one batch creates at most {MAX_CREATED} associations");
    Planned {
        plan: Planner::new(snapshot).finish(),
        findings: vec![Finding::new(Code::BadInput, why).help("split it").at(place)],
    }
}

/// The findings that need no Slurm.
pub fn check(source: &Source) -> Vec<Finding> {
    let mut findings = Vec::new();
    for mut request in source.requests(None) {
        request
            .findings
            .extend(request.action.as_deref().and_then(unconditional));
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
    renames: Vec<Change>,
    targets: BTreeMap<RecordId, Target>,
    /// Records of `before` that were deleted and created again.
    replaced: HashSet<RecordId>,
    calls: Vec<Call>,
    deletions: Vec<Deletion>,
    spellings: Spellings,
}

/// A call that deletes, by its place among the calls.
struct Deletion {
    call: usize,
    ids: Arc<[RecordId]>,
}

impl Planner {
    fn new(snapshot: &Snapshot) -> Self {
        Self {
            before: snapshot.clone(),
            state: snapshot.clone(),
            stage: Stage::default(),
            renames: Vec::new(),
            targets: BTreeMap::new(),
            replaced: HashSet::new(),
            calls: Vec::new(),
            deletions: Vec::new(),
            spellings: Spellings::default(),
        }
    }

    fn take(&mut self, step: Step, origin: &Origin) -> Result<(), Box<Finding>> {
        let Step {
            changes,
            named,
            unchecked,
            call_before,
            call_after,
            add_words,
            ..
        } = step;
        let (place, unchecked) = (origin.place.as_ref(), unchecked.as_ref());
        if let Some(call) = call_before {
            self.send_now(call, place, unchecked);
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
            if let Change::Rename { from, to } = &change {
                self.send_now(
                    Call::new(Operation::Rename {
                        from: from.clone(),
                        to: to.clone(),
                    }),
                    place,
                    unchecked,
                );
                self.follow_rename(from, to)?;
            }
            self.note(&change, origin, unchecked);
            change.apply(&mut self.state);
        }
        if !add_words.is_empty() {
            self.end_stage(&add_words);
        }
        if let Some(call) = call_after {
            self.send_now(call, place, unchecked);
        }
        Ok(())
    }

    fn note(&mut self, change: &Change, origin: &Origin, unchecked: Option<&Arc<str>>) {
        let Some(id) = change.id() else { return };
        self.stage.note(change, &self.state, origin, unchecked);
        let target = self.targets.entry(id.clone()).or_default();
        target.place = target.place.take().or_else(|| origin.place.clone());
        if matches!(change, Change::Create(..)) && self.before.contains(id) {
            self.replaced.insert(id.clone());
        }
    }

    /// Gives the new name to all that is known of the user so far.
    fn follow_rename(&mut self, from: &Name, to: &Name) -> Result<(), Box<Finding>> {
        if self.before.contains(&RecordId::User(to.clone())) {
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
    fn send_now(&mut self, call: Call, place: Option<&Place>, unchecked: Option<&Arc<str>>) {
        self.end_stage(&[]);
        self.calls.push(Call {
            place: place.cloned(),
            unchecked: unchecked.cloned().into_iter().collect(),
            ..call
        });
    }

    /// `add_words` go into each call that creates records.
    fn end_stage(&mut self, add_words: &[String]) {
        let stage = mem::take(&mut self.stage);
        let first = self.calls.len();
        for Merged { calls, ids } in merge(&tasks(&stage, &self.state), &stage, &self.state) {
            let mut deleted: Option<Arc<[RecordId]>> = None;
            for mut call in calls {
                match call.operation {
                    Operation::Add { .. } if !add_words.is_empty() => {
                        call = call.passing_on(add_words)
                    }
                    Operation::Delete(_) => {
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
            spellings: self.spellings,
        }
    }

    /// Neither the diff nor the read-back shows the deletion of a record that comes back, or that
    /// the batch itself made. The diff also leaves out users and accounts with no association.
    fn tell_unseen_deletions(&mut self) {
        for Deletion { call, ids } in &self.deletions {
            let Some(call) = self.calls.get_mut(*call) else {
                continue;
            };
            let Operation::Delete(selector) = &call.operation else {
                continue;
            };
            call.is_unverifiable = ids
                .iter()
                .any(|id| self.state.contains(id) || !self.before.contains(id));
            if call.is_unverifiable || hits(&self.before, selector).is_empty() {
                call.unchecked.push(selector.command("delete").into());
            }
        }
    }
}
