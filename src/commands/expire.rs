use std::collections::BTreeSet;

use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity, condense};
use crate::journal::Journal;
use crate::model::Scope;
use crate::outcome::{Outcome, Report, Stop};
use crate::pipeline::{self, OwnVoice};
use crate::plan::{Source, UndoKind};
use crate::render::json::{self, Expiries};
use crate::temporary::Temporary;
use crate::text::counted;

pub fn run(invocation: &Invocation) -> Result<u8, Stop> {
    invocation.require_flags_for_write()?;
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    if !invocation.flags.dry_run {
        journal.note_expire(invocation.now);
    }
    let mut idle: Report = Stop::from(Outcome::Unchanged).into();
    let mut site = None;
    if contents.has_due(invocation.now) {
        let here = invocation.slurm()?.snapshot(&Scope::default())?.site;
        let temporaries = contents.temporaries()?;
        let others =
            (temporaries.open()).filter(|it| it.until <= invocation.now && !it.is_on(&here));
        idle.conclusion.findings = condense(others.map(elsewhere), &invocation.allowed());
        site = Some(here);
    }
    if !invocation.is_quiet() {
        invocation.console.report(&idle.conclusion.findings);
    }
    let mut run = Run {
        invocation,
        document: Expiries::new(&json::change(&idle)),
        outcomes: Vec::new(),
    };
    if let Some(site) = site {
        run.end_all(&journal, &site);
    }
    let outcome = Outcome::of_several(&run.outcomes);
    invocation
        .console
        .print_json(|| run.document.finish(outcome));
    Ok(outcome.status_with(
        invocation.flags.exit_code,
        invocation.console.has_lost_output(),
    ))
}

fn elsewhere(temporary: &Temporary) -> Finding {
    let (id, site) = (temporary.id(), &temporary.entry.site);
    Finding::new(
        Code::SKIPPED,
        format!("entry {id} is due, and was made on the slurmdbd at {site}"),
    )
    .help("run expire on that site")
}

struct Run<'a> {
    invocation: &'a Invocation<'a>,
    document: Expiries,
    outcomes: Vec<Outcome>,
}

impl Run<'_> {
    /// Ends each entry as a change of its own, so that a danger in one holds up no other. The newest goes first, since
    /// it may rest on an older one.
    fn end_all(&mut self, journal: &Journal, site: &str) {
        let now = self.invocation.now;
        let mut tried = BTreeSet::new();
        loop {
            let temporaries = match journal.read().and_then(|contents| contents.temporaries()) {
                Ok(temporaries) => temporaries,
                Err(error) => return self.stop(Finding::from(&error)),
            };
            let is_next =
                |it: &&Temporary| it.until <= now && it.is_on(site) && !tried.contains(&it.id());
            let Some((id, until)) = temporaries
                .open()
                .rfind(is_next)
                .map(|it| (it.id(), it.until))
            else {
                return;
            };
            if pipeline::was_interrupted() {
                let why = format!("interrupted: entry {id} is still due");
                return self.stop(Finding::new(Code::SYSTEM_FAILURE, why));
            }
            let Some(reversal) = temporaries.reversal(id, UndoKind::Expiry, now) else {
                return;
            };
            let mut report = pipeline::run(
                self.invocation,
                &OwnVoice(self.invocation),
                &Source::Undo(reversal),
            );
            // Another run came first, while this one waited for the lock.
            if report.proposal.is_none() && report.findings().any(|it| it.code == Code::STALE_PLAN)
            {
                continue;
            }
            tried.insert(id);
            self.tell(id, &mut report);
            self.document.add(id, until, &json::change(&report));
        }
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
                console.say(&format!("Entry {id} is still due.\n"));
                outcome
            }
        };
        self.outcomes.push(report.conclusion.outcome);
    }

    fn stop(&mut self, finding: Finding) {
        let report: Report = Stop::from(finding).into();
        self.invocation.console.tell(&report, false);
        self.document.add_failure(&json::change(&report));
        self.outcomes.push(Outcome::Failed);
    }
}
