use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::confirm;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity, condense};
use crate::journal::{Contents, Journal, OpenEntry, StillDue};
use crate::logins::{self, ROOT};
use crate::model::{Owner, Scope};
use crate::outcome::{Outcome, Report, Stop};
use crate::pipeline::{self, OwnVoice};
use crate::plan::{Source, UndoKind};
use crate::render::json::{self, Expiries};
use crate::text::{PROGRAM, counted};

/// After so many entries of one author the others get their turn, so that a flood of entries holds up nobody else.
const TURN: usize = 50;
/// The rest of an author's entries wait for the next run.
const MAX_OF_AN_AUTHOR: usize = 1000;

pub fn run(invocation: &Invocation) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let journal = invocation.journal()?;
    let mut contents = journal.read()?;
    if confirm::offer(invocation, &journal, &contents)? {
        contents = journal.read()?;
    }
    if !invocation.flags.dry_run {
        journal.note_expire(invocation.now)?;
    }
    let mut run = Run {
        invocation,
        document: Expiries::new(&json::change(&Stop::from(Outcome::Unchanged).into())),
        outcomes: Vec::new(),
        still_due: StillDue::new(),
    };
    run.report(contents.gaps());
    run.report(confirm::waiting(invocation, &contents));
    let due = contents
        .open()
        .filter(|it| it.until <= invocation.now && it.owner != Owner::Unverified);
    let (own, others): (Vec<OpenEntry>, _) = due.partition(may_end);
    run.report(others.iter().map(|OpenEntry { id, .. }| {
        Finding::new(
            Code::SKIPPED,
            format!("entry {id} is due, and is not yours"),
        )
        .help("root's expire ends it")
    }));
    if !own.is_empty() {
        let site = invocation.slurm()?.snapshot(&Scope::default())?.site;
        run.end_all(&journal, &site);
        if !invocation.flags.dry_run {
            journal.note_still_due(&run.still_due);
        }
    }
    run.report(pipeline::finish_stopped_repairs(invocation, &journal));
    let outcome = Outcome::of_several(&run.outcomes);
    invocation
        .console
        .print_json(|| run.document.finish(outcome));
    Ok(outcome.status_with(
        invocation.flags.exit_code,
        invocation.console.has_lost_output(),
    ))
}

/// Only root can take on another author's identity.
fn may_end(entry: &OpenEntry) -> bool {
    entry.owner == Owner::User(logins::me())
        || logins::me() == ROOT && entry.owner != Owner::Unverified
}

struct Run<'a> {
    invocation: &'a Invocation<'a>,
    document: Expiries,
    outcomes: Vec<Outcome>,
    still_due: StillDue,
}

impl Run<'_> {
    /// Ends each entry as a change of its own, so that a danger in one holds up no other. The newest goes first, since
    /// it may rest on an older one.
    fn end_all(&mut self, journal: &Journal, site: &str) {
        let (mut tried, mut counts) = (BTreeSet::new(), BTreeMap::new());
        loop {
            let contents = match journal.read() {
                Ok(contents) => contents,
                Err(error) => return self.stop(Finding::from(&error)),
            };
            let is_next = |it: &OpenEntry| {
                it.until <= self.invocation.now && may_end(it) && !tried.contains(it)
            };
            let count = |it: &OpenEntry| counts.get(&it.owner).copied().unwrap_or(0);
            let has_turn = |it: &OpenEntry| {
                count(it) < MAX_OF_AN_AUTHOR || it.owner == Owner::User(logins::me())
            };
            let waiting = contents.open().filter(is_next).filter(has_turn);
            let Some(entry) = waiting.max_by_key(|it| (Reverse(count(it) / TURN), *it)) else {
                return;
            };
            if pipeline::was_interrupted() {
                let why = format!("interrupted: entry {} is still due", entry.id);
                return self.stop(Finding::new(Code::SYSTEM_FAILURE, why));
            }
            tried.insert(entry);
            *counts.entry(entry.owner).or_insert(0) += 1;
            if let Some(mut report) = self.end(journal, contents, entry, site) {
                self.tell(entry.id, &mut report);
                self.document
                    .add(entry.id, entry.until, &json::change(&report));
            }
        }
    }

    /// Gives `None` if the entry is not for this run after all.
    fn end(
        &mut self,
        journal: &Journal,
        mut contents: Contents,
        entry: OpenEntry,
        site: &str,
    ) -> Option<Report> {
        let (invocation, OpenEntry { id, owner, .. }) = (self.invocation, entry);
        let mut report = None;
        // Another run may come first, while this one waits for the lock.
        for _ in 0..3 {
            let (temporaries, asked) = invocation.with_proof(&contents, owner, |view| view.open());
            let temporaries = match asked.and(temporaries) {
                Ok(temporaries) => temporaries,
                Err(error) => return Some(Stop::from(error).into()),
            };
            let temporary = temporaries.get(id).filter(|it| it.owner() == owner)?;
            if !temporary.is_on(site) {
                let why = format!(
                    "entry {id} is due, and was made on the slurmdbd at {}",
                    temporary.entry.site
                );
                self.report([Finding::new(Code::SKIPPED, why).help("run expire on that site")]);
                return None;
            }
            let source =
                Source::Undo(temporaries.reversal(id, UndoKind::Expiry, invocation.now)?);
            let report = report.insert(pipeline::run(invocation, &OwnVoice(invocation), &source));
            if report.proposal.is_some() || report.findings().all(|it| it.code != Code::STALE_PLAN)
            {
                break;
            }
            contents = journal.read().ok()?;
        }
        report
    }

    fn tell(&mut self, id: u64, report: &mut Report) {
        let (invocation, outcome) = (self.invocation, report.conclusion.outcome);
        let console = invocation.console;
        let only_closed =
            outcome == Outcome::Stored && (report.proposal.iter()).any(|it| it.only_closes());
        console.tell(
            report,
            !outcome.is_success() || !invocation.is_quiet() && !only_closed,
        );
        let left = report
            .findings()
            .filter(|it| it.code == Code::NOT_REVERTED && it.severity == Severity::Warning);
        report.conclusion.outcome = match (outcome, left.count()) {
            (Outcome::Stored, 0) if only_closed => Outcome::Unchanged,
            (Outcome::Stored, left @ 1..) => {
                let left = counted(left, "part");
                console.say(&format!(
                    "Entry {id} has ended, but for {left} named above. It is not tried again.\n"
                ));
                Outcome::Partial
            }
            _ if outcome.is_success() || outcome == Outcome::NotEnforced => outcome,
            _ => {
                console.say(&format!(
                    "Entry {id} is still due. An admin can end it by hand: {PROGRAM} undo {id}\n"
                ));
                let cause = report.findings().find(|it| it.stops());
                self.still_due
                    .extend(cause.map(|it| (id, it.message.clone())));
                outcome
            }
        };
        self.outcomes.push(report.conclusion.outcome);
    }

    /// Tells of what is not about one expiry.
    fn report(&mut self, findings: impl IntoIterator<Item = Finding>) {
        let mut allowed = self.invocation.allowed();
        allowed.retain(|code| *code != Code::UNVERIFIED_ENTRY);
        let findings = Vec::from_iter(findings.into_iter().flat_map(|it| condense([it], &allowed)));
        self.outcomes.extend(
            findings
                .iter()
                .any(Finding::stops)
                .then_some(Outcome::Refused),
        );
        let report = Stop {
            outcome: Outcome::Unchanged,
            findings: findings.clone(),
        }
        .into();
        self.document.add_findings(&json::change(&report));
        let findings = self.invocation.worth_telling(findings);
        self.invocation.console.report(&findings);
    }

    fn stop(&mut self, finding: Finding) {
        let report: Report = Stop::from(finding).into();
        self.invocation.console.tell(&report, false);
        self.document.add_findings(&json::change(&report));
        self.outcomes.push(Outcome::Failed);
    }
}
