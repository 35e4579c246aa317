//! Read, plan, judge, show, ask, lock, journal, write, read back.

use std::io::{self, IsTerminal};

use anyhow::Result;

use super::approval::{self, Approved, Confirmation, Consent, Decision};
use super::{advice, echo, execute, signals, term};
use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity, condense};
use crate::journal::{Ending, Intent, WriteLock};
use crate::outcome::{Conclusion, Outcome, Proposal, Report, Stop};
use crate::plan::{self, FormerUsage, Planned, Source};
use crate::render;
use crate::rules::{many_records, tiny_memory};
use crate::slurm::Slurm;

pub fn run(invocation: &Invocation, source: &Source) -> Report {
    let as_sacctmgr = source.is_as_sacctmgr() && !invocation.flags.dry_run;
    let run = Run {
        invocation,
        source,
        as_sacctmgr,
        confirmation: Confirmation::of(invocation, as_sacctmgr),
    };
    let mut proposal = None;
    let mut conclusion = run.steps(&mut proposal).unwrap_or_else(Conclusion::from);
    if as_sacctmgr && let Some(Proposal { plan, .. }) = &proposal {
        conclusion.echo =
            echo::completed(conclusion.echo, conclusion.outcome, plan, source.cluster());
    }
    Report {
        proposal,
        conclusion,
    }
}

struct Run<'a> {
    invocation: &'a Invocation<'a>,
    source: &'a Source,
    /// The caller gets sacctmgr's text and status, and may have no home folder.
    as_sacctmgr: bool,
    confirmation: Confirmation,
}

impl Run<'_> {
    /// Leaves in `shown` what the admin saw, however it ends.
    fn steps(&self, shown: &mut Option<Proposal>) -> Result<Conclusion, Stop> {
        let Self {
            invocation,
            source,
            confirmation,
            ..
        } = *self;
        let scope = source.scope();
        let slurm = invocation
            .slurm()
            .map_err(|error| self.without_slurm(error))?;
        // With nobody to ask, the lock is taken before the first read, which then needs no second.
        let will_write = confirmation == Confirmation::Given && !source.has_offline_errors();
        let slurm = if will_write {
            slurm.in_session()
        } else {
            slurm
        };
        let early_lock = will_write.then(|| self.lock());
        let ledger = term::ledger(invocation, source)?;
        let read_and_plan = || {
            let (snapshot, live) = advice::read(&slurm, source, &scope)?;
            Ok((plan::plan(source, snapshot), live))
        };
        // A program on sacctmgr's terminal expects only its text.
        let (mut planned, live) = match scope.all_assocs && !self.as_sacctmgr {
            true => invocation.console.during("Reading the site", read_and_plan),
            false => read_and_plan(),
        }
        .map_err(|error| self.without_slurm(error))?;
        let bearing = term::bearing(invocation, &ledger, source, &mut planned);
        self.refuse_errors(&mut planned.findings)?;
        tiny_memory::drop_for_percentages(&planned.plan, &mut planned.findings);
        let (advice, usage) = advice::judge(&slurm, source, &planned.plan, live);
        planned.findings.extend(advice);
        let of_term = term::findings(invocation, &ledger, &bearing, &planned);
        let Planned { plan, mut findings } = planned;
        findings.extend(of_term);
        // An expiry's size was agreed to with its change.
        let max_records = invocation.max_records().filter(|_| !bearing.is_expiry());
        findings.extend(many_records::check(&plan, max_records));
        self.refuse_errors(&mut findings)?;
        let mut findings = condense(findings, &invocation.allowed());
        render::fix::add_flags(&mut findings, &invocation.flags.to_carry());
        let proposal = &*shown.insert(Proposal {
            plan,
            findings,
            bearing,
            usage,
        });
        self.show(proposal);

        let consent = match approval::ask(invocation, confirmation, proposal)? {
            Decision::Yes(consent) => consent,
            Decision::No => return Ok(execute::decline(invocation, &slurm, &proposal.plan)),
        };
        let (approved, usage) = match early_lock {
            Some(lock) => (consent.held_since_read(lock?), proposal.usage.clone()),
            None => self.judge_again(&slurm, proposal, consent)?,
        };
        Ok(self.write(&slurm, proposal, &approved, &usage)?)
    }

    /// While the question was open, the records may have changed, and so may the jobs and the usage.
    fn judge_again<'a>(
        &self,
        slurm: &Slurm,
        shown: &Proposal,
        consent: Consent<'a>,
    ) -> Result<(Approved<'a>, Vec<FormerUsage>), Stop> {
        let Self {
            invocation, source, ..
        } = *self;
        let lock = self.lock()?;
        let (mut snapshot, live) = advice::read(slurm, source, &source.scope())?;
        snapshot
            .local_cluster
            .clone_from(&shown.plan.before.local_cluster);
        let ledger = term::ledger(invocation, source)?;
        let mut fresh = plan::plan(source, snapshot);
        let bearing = term::bearing(invocation, &ledger, source, &mut fresh);
        let approved = consent.unless_stale(lock, &fresh)?;
        if bearing.term != shown.bearing.term {
            return Err(term::stale());
        }
        let (findings, usage) = advice::judge(slurm, source, &fresh.plan, live);
        let was_accepted = |new: &Finding| {
            shown
                .findings
                .iter()
                .any(|old| old.stops() && (old.code, &old.record) == (new.code, &new.record))
        };
        let mut new = condense(findings, &invocation.allowed());
        new.retain(|it| it.stops() && !was_accepted(it));
        if new.is_empty() {
            return Ok((approved, usage));
        }
        let why = "that came about while the question was open, so the diff above is out of date";
        new.push(
            Finding::new(Code::StalePlan, why).help("run the command again to see the new one"),
        );
        Err(Stop::refused(new))
    }

    fn write(
        &self,
        slurm: &Slurm,
        proposal: &Proposal,
        approved: &Approved,
        usage: &[FormerUsage],
    ) -> Result<Conclusion> {
        let invocation = self.invocation;
        signals::catch()?;
        if !proposal.has_work() {
            return Ok(execute::run(
                invocation,
                slurm,
                approved,
                usage,
                self.as_sacctmgr,
            ));
        }
        let intent = Intent::of(proposal, usage, invocation.author(), self.source.reversal());
        let entry = match invocation
            .journal()
            .and_then(|journal| Ok((journal.begin(&intent)?, journal)))
        {
            Err(error) if !self.source.may_lack_journal() => return Err(error),
            entry => entry,
        };
        let mut conclusion = if approved.plan().calls.is_empty() {
            Stop::from(Outcome::Stored).into()
        } else {
            execute::run(invocation, slurm, approved, usage, self.as_sacctmgr)
        };
        if conclusion.outcome == Outcome::Stored {
            let findings = advice::after_write(&slurm.outside_session(), approved.plan());
            conclusion
                .findings
                .extend(condense(findings, &invocation.allowed()));
        }
        let trouble = match entry {
            Ok((id, journal)) => {
                conclusion.id = Some(id);
                let ended = journal.end(id, &intent, &Ending::of(&proposal.plan, &conclusion));
                ended.err().map(|error| {
                    (
                        error,
                        format!("entry {id} has no outcome; undo {id} still works"),
                    )
                })
            }
            Err(error) => Some((
                error,
                "the change has no entry, so undo cannot revert it".to_owned(),
            )),
        };
        conclusion.findings.extend(trouble.map(|(error, help)| {
            Finding::from(&error)
                .help(help)
                .into_warning(Code::SystemFailure)
        }));
        Ok(conclusion)
    }

    /// A line's own errors matter more than that Slurm is out of reach.
    fn without_slurm(&self, error: anyhow::Error) -> Stop {
        let mut errors = plan::check(self.source);
        errors.retain(Finding::is_error);
        if errors.is_empty() {
            error.into()
        } else {
            Stop::refused(errors)
        }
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

    fn lock(&self) -> Result<WriteLock> {
        let console = self.invocation.console;
        let lock = self.invocation.journal().and_then(|journal| {
            journal.lock(&self.source.tables_written(), || {
                if !self.as_sacctmgr || io::stderr().is_terminal() {
                    console.say("Waiting for another run to finish its writes...\n");
                }
            })
        });
        // The entry then fails too, and tells of it.
        if self.as_sacctmgr {
            Ok(lock.unwrap_or_default())
        } else {
            lock
        }
    }

    fn show(&self, proposal: &Proposal) {
        let (invocation, findings) = (self.invocation, &proposal.findings);
        let (console, is_quiet) = (invocation.console, invocation.is_quiet());
        if proposal.only_closes() && findings.is_empty() && !invocation.flags.dry_run {
            return;
        }
        let is_on_screen = !console.json && io::stdout().is_terminal();
        if !is_quiet && !console.json && (is_on_screen || !self.as_sacctmgr) {
            console.print(&render::proposal(proposal, console.out));
        }
        // Whoever is asked must see the diff, wherever stdout goes.
        if matches!(self.confirmation, Confirmation::Prompt | Confirmation::Key) && !is_on_screen {
            console.say(&render::proposal(proposal, console.err));
        }
        let least = if self.as_sacctmgr && !io::stderr().is_terminal() {
            Severity::Danger
        } else if is_quiet {
            Severity::Warning
        } else {
            Severity::Note
        };
        console.report(&Vec::from_iter(
            findings.iter().filter(|it| it.severity >= least).cloned(),
        ));
    }
}
