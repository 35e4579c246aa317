//! The steps of a write: read, plan, judge, show, ask, lock, journal, write and read back.

use anyhow::Result;

use super::approval::{self, Approved};
use super::voice::Voice;
use super::{advice, execute, signals, temporary};
use crate::cli::Invocation;
use crate::finding::{Code, Finding, condense};
use crate::journal::{Ending, Intent, WriteLock};
use crate::model::{Live, Snapshot};
use crate::outcome::{Conclusion, Outcome, Proposal, Report, Stop};
use crate::plan::{self, Plan, Source};
use crate::render;
use crate::slurm::Slurm;

pub fn run(invocation: &Invocation, voice: &dyn Voice, source: &Source) -> Report {
    let report = match invocation.slurm() {
        Ok(slurm) => Run {
            invocation,
            voice,
            source,
            slurm,
        }
        .report(),
        Err(error) => Err(without_slurm(source, error)),
    };
    report.unwrap_or_else(Report::from)
}

struct Run<'a> {
    invocation: &'a Invocation<'a>,
    voice: &'a dyn Voice,
    source: &'a Source,
    slurm: Slurm,
}

impl Run<'_> {
    fn report(mut self) -> Result<Report, Stop> {
        let early_lock = self.lock_if_nobody_is_asked();
        let proposal = self.propose(None)?;
        let conclusion = self
            .carry_out(&proposal, early_lock)
            .unwrap_or_else(Conclusion::from);
        Ok(Report {
            proposal: Some(proposal),
            conclusion,
        })
    }

    /// `shown` is the plan that the caller has seen, if this is the second look.
    fn propose(&self, shown: Option<&Plan>) -> Result<Proposal, Stop> {
        let Self {
            invocation, source, ..
        } = *self;
        let temporaries = temporary::temporaries(invocation, source)?;
        let (snapshot, live) = self.read(shown)?;
        let mut planned = plan::plan(source, snapshot, self.voice.tolerance());
        let temporary = temporary::temporary(invocation, &temporaries, source, &mut planned);
        self.refuse_errors(&mut planned.findings)?;
        self.voice.choose_calls(source, &mut planned.plan);
        let run_facts = advice::run_facts(invocation, source, &temporaries, &temporary);
        let (mut findings, usage) = advice::judge(&self.slurm, &planned.plan, live, run_facts);
        self.refuse_errors(&mut findings)?;
        findings.append(&mut planned.findings);
        let mut findings = condense(findings, &invocation.allowed());
        render::fix::add_flags(&mut findings, &invocation.flags.to_carry());
        Ok(Proposal {
            plan: planned.plan,
            findings,
            temporary,
            usage,
        })
    }

    fn carry_out(
        &self,
        proposal: &Proposal,
        early_lock: Option<Result<WriteLock, Stop>>,
    ) -> Result<Conclusion, Stop> {
        self.voice.show(proposal);
        let consent = approval::ask(self.invocation, self.voice, proposal)?;
        let approved = match early_lock {
            Some(lock) => consent.held_since_read(lock?),
            None => consent.unless_stale(self.lock()?, self.propose(Some(&proposal.plan)))?,
        };
        signals::catch()?;
        let entry = self.journal_intent(proposal, &approved)?;
        let mut conclusion = self.write_and_read_back(&approved);
        self.compare_with_controller(&proposal.plan, &mut conclusion);
        self.journal_outcome(entry, &proposal.plan, &mut conclusion);
        Ok(conclusion)
    }

    /// With nobody to ask, the lock is taken before the first read, so no second read is needed.
    fn lock_if_nobody_is_asked(&mut self) -> Option<Result<WriteLock, Stop>> {
        if !self.invocation.yes()
            || self.invocation.flags.dry_run
            || self.source.has_offline_errors()
        {
            return None;
        }
        self.slurm = self.slurm.in_session();
        Some(self.lock())
    }

    fn lock(&self) -> Result<WriteLock, Stop> {
        let waiting = || {
            self.voice
                .remark("Waiting for another run to finish its writes...\n")
        };
        let journal = self.invocation.journal();
        let lock = journal.and_then(|it| it.lock(&self.source.tables_written(), waiting));
        lock.map_err(|error| self.invocation.without_journal(error))
    }

    fn read(&self, shown: Option<&Plan>) -> Result<(Snapshot, Live), Stop> {
        let scope = self.source.scope();
        let read = || advice::read(&self.slurm, self.source, &scope);
        let read = if scope.all_assocs {
            self.invocation.console.during("Reading the site", read)
        } else {
            read()
        };
        let (mut snapshot, live) = read.map_err(|error| without_slurm(self.source, error))?;
        // A slurmctld that answers only one of the two looks must not make the plan stale.
        if let Some(shown) = shown {
            snapshot
                .local_cluster
                .clone_from(&shown.before.local_cluster);
        }
        Ok((snapshot, live))
    }

    fn refuse_errors(&self, findings: &mut Vec<Finding>) -> Result<(), Stop> {
        if !findings.iter().any(Finding::is_error) {
            return Ok(());
        }
        let stopping = findings.drain(..).filter(Finding::stops);
        Err(Stop::refused(condense(
            stopping,
            &self.invocation.allowed(),
        )))
    }

    /// Gives the id of the new entry. A call that is to change nothing needs none.
    fn journal_intent(
        &self,
        proposal: &Proposal,
        approved: &Approved,
    ) -> Result<Option<u64>, Stop> {
        if !proposal.has_work() {
            return Ok(None);
        }
        let intent = Intent::of(
            proposal,
            &approved.usage,
            self.invocation.author(),
            self.source.reversal(),
        );
        let id = self
            .invocation
            .journal()
            .and_then(|journal| journal.begin(&intent));
        id.map(Some)
            .map_err(|error| self.invocation.without_journal(error))
    }

    fn write_and_read_back(&self, approved: &Approved) -> Conclusion {
        // An entry that only moves an end, or closes another entry, has nothing to send.
        if approved.plan().calls_to_send().is_empty() {
            return Stop::from(Outcome::Stored).into();
        }
        execute::run(self.invocation, &self.slurm, approved, self.voice.style())
    }

    fn compare_with_controller(&self, plan: &Plan, conclusion: &mut Conclusion) {
        if conclusion.outcome == Outcome::Stored {
            let findings = advice::after_write(&self.slurm.outside_session(), plan);
            conclusion
                .findings
                .extend(condense(findings, &self.invocation.allowed()));
        }
    }

    fn journal_outcome(&self, entry: Option<u64>, plan: &Plan, conclusion: &mut Conclusion) {
        let Some(id) = entry else { return };
        conclusion.id = entry;
        let ending = Ending::of(plan, conclusion);
        if let Err(error) = self
            .invocation
            .journal()
            .and_then(|journal| journal.end(id, &ending))
        {
            let finding = Finding::from(&error)
                .help(format!("entry {id} has no outcome; undo {id} still works"));
            conclusion
                .findings
                .push(finding.into_warning(Code::SYSTEM_FAILURE));
        }
    }
}

/// A line's own errors matter more than that Slurm is out of reach.
fn without_slurm(source: &Source, error: anyhow::Error) -> Stop {
    let mut errors = plan::check(source);
    errors.retain(Finding::is_error);
    if errors.is_empty() {
        error.into()
    } else {
        Stop::refused(errors)
    }
}
