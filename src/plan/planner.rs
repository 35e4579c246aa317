//! Plays each request on the state that the earlier ones leave.

use std::collections::{BTreeSet, HashSet};
use std::mem;
use std::sync::Arc;

use super::calls::call::{Call, Expected, Operation};
use super::calls::detour::park_sub_accounts;
use super::calls::expect::{expect, is_rewritten};
use super::calls::merge::{Merged, merge};
use super::calls::schedule::tasks;
use super::calls::stage::{Origin, Stage};
use super::calls::task::Phase;
use super::change::{Change, renamed_ids};
use super::planned::Plan;
use super::requests::oversize;
use super::requests::request::Request;
use super::requests::source::Source;
use super::simulate::action::simulate;
use super::simulate::draft::Simulated;
use super::simulate::offline::judge_offline;
use super::simulate::twins::overwritten_by;
use super::simulate::unset::LeftUnset;
use super::suggest::suggest;
use super::tolerance::{RequestKind, Tolerance};
use super::undo::conflicts;
use super::verify::default_qos;
use crate::finding::{Code, Finding, Place};
use crate::input::Size;
use crate::model::{Attribute, Name, Quirk, RecordId, Snapshot};
use crate::text::shell_line;

/// With more findings than this, a batch is the wrong file, and more would only cost memory.
const MAX_FINDINGS: usize = 200_000;

pub struct Planned {
    pub plan: Plan,
    pub findings: Vec<Finding>,
}

pub fn plan(source: &Source, snapshot: Snapshot, tolerance: Tolerance) -> Planned {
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

    let mut size = Size::default();
    for (index, mut request) in source.requests(Some(&snapshot)).enumerate() {
        let mut result = play(&request, tolerance, &planner.plan.after);
        size.modified += result.hits;
        if let Some(fault) = size.excess() {
            return refused(fault.at(request.place.as_ref()));
        }
        left_unset.take(&request, &mut result);

        request.findings.append(&mut result.findings);
        suggest(&mut request, Some(&planner.plan.after));
        if let Some(command) = request.command() {
            planner.plan.spellings.extend(&command.spellings);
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
            .extend(planner.take(result, &origin).err().map(|fault| *fault));
        keep_findings(request, &mut findings);
    }
    let mut plan = planner.finish();
    if let Source::Move(user_move) = source {
        plan.moved = user_move.pairs(&snapshot);
    }
    findings.extend(left_unset.faults());
    drop_tiny_memory_of_percentages(&plan, &mut findings);
    if let Some(reversal) = source.reversal() {
        findings = conflicts::judge(reversal, !plan.calls.is_empty(), findings);
    }
    // After an error, the plan is not what was asked for.
    if !findings.iter().any(Finding::is_error) {
        findings.extend(default_qos::left_outside(&plan, tolerance.odd_lines));
    }
    Planned {
        plan,
        findings: in_line_order(findings),
    }
}

fn play(request: &Request, tolerance: Tolerance, state: &Snapshot) -> Simulated {
    let Some(action) = &request.action else {
        return Simulated::default();
    };
    let result = simulate(action, request.kind, tolerance, state);
    if request.kind == RequestKind::Undo {
        conflicts::unless_impossible(result)
    } else {
        result
    }
}

/// The parser cannot know that `mem=50` is a percentage, as it is in a Relative QOS.
fn drop_tiny_memory_of_percentages(plan: &Plan, findings: &mut Vec<Finding>) {
    let relative = plan
        .after
        .all_qos()
        .filter(|(_, qos)| qos.has_qos_flag("Relative"));
    let targets = relative.filter_map(|(id, _)| plan.targets.get(id));
    let with_memory = targets.filter(|it| it.named.keys().any(|key| key.item() == "mem"));
    let places = Vec::from_iter(with_memory.map(|it| &it.place));
    findings.retain(|it| it.code != Code::TINY_MEMORY || !places.contains(&&it.place));
}

pub fn check(source: &Source) -> Vec<Finding> {
    let mut findings = Vec::new();
    for mut request in source.requests(None) {
        if let Some(action) = &request.action {
            request
                .findings
                .extend(judge_offline(action, Tolerance::default()));
        }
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

#[derive(Default)]
struct Planner {
    /// The plan so far. Its `after` is the state that the next request finds.
    plan: Plan,
    stage: Stage,
    stages_ended: u32,
    /// The records of `before` that were deleted and created again.
    replaced: HashSet<RecordId>,
    deletions: Vec<Deletion>,
    counted: BTreeSet<Expected>,
}

struct Deletion {
    call: usize,
    ids: Arc<[RecordId]>,
}

impl Planner {
    fn new(snapshot: &Snapshot, is_unordered: bool) -> Self {
        let mut planner = Self::default();
        (planner.plan.before, planner.plan.after) = (snapshot.clone(), snapshot.clone());
        planner.stage.is_unordered = is_unordered;
        planner
    }

    fn take(&mut self, result: Simulated, origin: &Origin) -> Result<(), Box<Finding>> {
        let (changes, add_words) = (result.changes, result.add_words);
        let place = origin.place.as_ref();
        self.plan.resets.extend(result.resets);
        self.counted.extend(result.counted);
        self.plan.line = result.line;
        let lists = result
            .given
            .into_iter()
            .filter(|(_, key)| key.attribute == Attribute::QOS);
        self.plan.line.given_qos_lists = lists.map(|(id, _)| id).collect();
        for call in result.calls_before {
            self.send_now(call, place);
        }
        if !add_words.is_empty()
            || changes
                .iter()
                .any(|change| self.stage.must_end_before(change))
        {
            self.end_stage(&[]);
        }
        for (id, settings) in result.named {
            let target = self.plan.targets.entry(id).or_default();
            target.named.extend(settings);
            target.place = place.cloned();
        }
        for change in changes {
            if let Some(fault) = overwritten_by(&change, &self.plan.after) {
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
            change.apply(&mut self.plan.after);
        }
        if !add_words.is_empty() {
            self.end_stage(&add_words);
        }

        Ok(())
    }

    fn note(&mut self, change: &Change, origin: &Origin) {
        let Some(id) = change.id() else { return };
        self.stage.note(change, &self.plan.after, origin);
        let target = self.plan.targets.entry(id.clone()).or_default();
        target.place = target.place.take().or_else(|| origin.place.clone());
        match change {
            Change::Create(..) => target.created_in = Some(self.stages_ended),
            Change::Delete(..) => target.deleted_in = Some(self.stages_ended),
            Change::Update(..) | Change::Rename { .. } => {}
        }
        if matches!(change, Change::Create(..)) && self.plan.before.contains(id) {
            self.replaced.insert(id.clone());
        }
    }

    /// Gives the new name to all that is known of the user so far.
    fn follow_rename(&mut self, from: &Name, to: &Name) -> Result<(), Box<Finding>> {
        if from != to && self.plan.before.contains(&RecordId::User(to.clone())) {
            let why = format!("{from} cannot take the name of {to}, whom this batch deletes");
            return Err(Finding::new(Code::ALREADY_EXISTS, why)
                .help("delete that user first, in a run of its own")
                .into());
        }
        for (old, new) in [&self.plan.before, &self.plan.after]
            .into_iter()
            .flat_map(|state| renamed_ids(state, from, to))
        {
            if self.replaced.remove(&old) {
                self.replaced.insert(new.clone());
            }
            if let Some(target) = self.plan.targets.remove(&old) {
                self.plan.targets.insert(new, target);
            }
        }
        if self.plan.before.contains(&RecordId::User(from.clone())) {
            let rename = Change::Rename {
                from: from.clone(),
                to: to.clone(),
            };
            rename.apply(&mut self.plan.before);
            self.plan.renames.push(rename);
        }
        Ok(())
    }

    /// Adds a call that keeps its place in the order of the input.
    fn send_now(&mut self, call: Call, place: Option<&Place>) {
        self.end_stage(&[]);
        self.plan.calls.push(Call {
            place: place.cloned(),

            ..call
        });
    }

    /// `add_words` go into each call that creates records.
    fn end_stage(&mut self, add_words: &[String]) {
        let next = Stage::new(self.stage.is_unordered);
        let stage = mem::replace(&mut self.stage, next);
        let first = self.plan.calls.len();
        self.stages_ended += 1;
        let tasks = tasks(&stage, &self.plan.after);
        let cleared_defaults = tasks
            .iter()
            .filter(|it| matches!(it.phase, Phase::ClearDefaults(_)));
        self.plan
            .cleared_defaults
            .extend(cleared_defaults.map(|it| it.id.clone()));
        let state = &self.plan.after;
        let mut merged = merge(&tasks, &stage, state);
        let is_move = |id| {
            stage.at_start(id, state).is_some_and(|was| {
                state
                    .get(id)
                    .is_some_and(|it| it.get(Attribute::Parent) != was.get(Attribute::Parent))
            })
        };
        if state.has(Quirk::MoveLeavesOldLineage) && stage.touched.keys().any(is_move) {
            park_sub_accounts(&mut merged, stage.start(state), state);
        }
        for Merged { calls, ids } in merged {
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
                            call: self.plan.calls.len(),
                            ids,
                        });
                    }
                    _ => {}
                }
                self.plan.calls.push(call);
            }
        }
        // The first call of a stage may touch the same records as the call before it.
        if let Some(call) = self.plan.calls.get_mut(first) {
            call.is_independent = false;
        }
    }

    fn finish(mut self) -> Plan {
        self.end_stage(&[]);
        for (id, target) in &mut self.plan.targets {
            let (before, after) = (self.plan.before.shared(id), self.plan.after.shared(id));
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
        let changes_nothing = self.plan.renames.is_empty()
            && self
                .plan
                .targets
                .values()
                .all(|target| target.changes.is_empty());
        if changes_nothing && self.plan.calls.iter().all(|call| call.passed_on.is_empty()) {
            self.plan.calls.clear();
        }
        self.tell_unseen_deletions();
        self.expect_what_is_counted_from();
        self.plan
    }

    fn expect_what_is_counted_from(&mut self) {
        let mut expected = BTreeSet::new();
        for change in self.plan.changes() {
            let Change::Update(id, updates) = change else {
                continue;
            };
            let values = updates.iter().map(|it| (id.clone(), it.key.attribute));
            expected
                .extend(values.filter(|it| is_rewritten(id, it.1) || self.counted.contains(it)));
        }
        expect(&mut self.plan.calls, &self.plan.before, expected);
    }

    /// Neither the diff nor the read-back shows the deletion of a record that comes back, or that
    /// the batch itself made.
    fn tell_unseen_deletions(&mut self) {
        for Deletion { call, ids } in &self.deletions {
            let Some(call) = self.plan.calls.get_mut(*call) else {
                continue;
            };
            let (Operation::Delete(selector) | Operation::DeleteMembers(selector)) =
                &call.operation
            else {
                continue;
            };
            call.is_unverifiable = ids
                .iter()
                .any(|id| self.plan.after.contains(id) || !self.plan.before.contains(id));
            call.unchecked = call.is_unverifiable.then(|| selector.command("delete"));
        }
    }
}
