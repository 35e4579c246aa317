//! The steps of a write: read, plan, judge, show, ask, lock, journal, write, read back, and compare with slurmctld.

use std::hash::{BuildHasher, RandomState};
use std::thread;
use std::time::Duration;

use anyhow::Result;

use super::approval::{self, Approved};
use super::enforce::Enforcer;
use super::voice::Voice;
use super::{advice, digest, execute, impact, signals, stopped, temporary};
use crate::cli::Invocation;
use crate::finding::{Code, Finding, condense};
use crate::journal::{Ending, Intent, Journal, WriteLock};
use crate::model::{Live, Snapshot};
use crate::outcome::{Conclusion, Outcome, Proposal, Report, Stop};
use crate::plan::{self, Plan, Source};
use crate::slurm::Slurm;
use crate::{render, rules};

/// After so many clashes with other writers, a run gives up.
const MAX_TRIES: u64 = 100;

pub fn run(invocation: &Invocation, voice: &dyn Voice, source: &Source) -> Report {
    let start = || -> Result<Run, Stop> {
        let own = invocation
            .slurm()
            .map_err(|error| without_slurm(invocation, source, error))?;
        stopped::finish_own(invocation, |text| voice.remark(text));
        Ok(Run {
            invocation,
            voice,
            source,
            slurm: temporary::with_authors_rights(own, source)?,
        })
    };
    start().and_then(Run::report).unwrap_or_else(Report::from)
}

struct Run<'a> {
    invocation: &'a Invocation<'a>,
    voice: &'a dyn Voice,
    source: &'a Source,
    slurm: Slurm,
}

impl Run<'_> {
    fn report(mut self) -> Result<Report, Stop> {
        let mut report = self.try_once()?;
        for nth in 1..MAX_TRIES {
            if !report.conclusion.is_clash() || signals::was_interrupted() {
                break;
            }
            self.voice.remark("Somebody has just changed a value that this counts from, so it is planned again.\n");
            // A random pause keeps the same writers from meeting again.
            thread::sleep(Duration::from_millis(
                RandomState::new().hash_one(nth) % (200 * nth.min(10)),
            ));
            self.slurm = self.slurm.outside_session();
            report = self.try_once()?;
        }
        Ok(report)
    }

    fn try_once(&mut self) -> Result<Report, Stop> {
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
        let mut temporaries = temporary::temporaries(invocation, source)?;
        let (snapshot, mut live) = self.read(shown)?;
        let mut planned = plan::plan(source, snapshot, self.voice.tolerance());
        invocation.keep_secret(&mut planned.findings);
        let temporary = temporary::temporary(invocation, &mut temporaries, source, &mut planned)?;
        self.refuse_errors(&mut planned.findings)?;
        self.voice.choose_calls(source, &mut planned.plan);
        let run_facts = advice::run_facts(invocation, source, &temporaries, &temporary);
        let (mut findings, usage) = advice::judge(
            &self.slurm,
            &planned.plan,
            &mut live,
            run_facts,
            &invocation.allowed(),
        );
        self.refuse_errors(&mut findings)?;
        findings.append(&mut planned.findings);
        let mut proposal = Proposal {
            plan: planned.plan,
            findings,
            temporary,
            usage,
            controller: live.controller.clone(),
            digest: None,
            hurt: Vec::new(),
            past: None,
        };
        // The second look only has to find what would stop the change.
        if shown.is_none() {
            self.add_impact(&mut proposal, &mut live)?;
        }
        proposal.findings = condense(proposal.findings, &invocation.allowed());
        if shown.is_none() {
            self.finish_advice(&mut proposal, &live);
        }
        self.check_digest(&mut proposal);
        Ok(proposal)
    }

    fn add_impact(&self, proposal: &mut Proposal, live: &mut Live) -> Result<()> {
        let Proposal { plan, findings, .. } = proposal;
        proposal.hurt = impact::hurt_jobs(&self.slurm, plan, live, findings);
        if let Some(since) = self.invocation.impact_since {
            proposal.past = Some((
                since,
                impact::past_jobs(self.invocation, &self.slurm, plan, since, findings)?,
            ));
        }
        Ok(())
    }

    fn finish_advice(&self, Proposal { plan, findings, .. }: &mut Proposal, live: &Live) {
        self.slurm.suggest_names(findings);
        rules::try_fixes(&plan.after, live, &self.invocation.allowed(), findings);
        render::fix::add_flags(findings, &self.invocation.flags.to_carry());
    }

    fn check_digest(&self, proposal: &mut Proposal) {
        let flags = &self.invocation.flags;
        if flags.dry_run || flags.expect.is_some() {
            let digest = digest::of(&proposal.plan, &proposal.temporary, flags.until.as_deref());
            proposal.findings.extend(
                flags
                    .expect
                    .as_ref()
                    .and_then(|it| digest::mismatch(&digest, it)),
            );
            proposal.digest = Some(digest);
        }
    }

    fn carry_out(
        &self,
        proposal: &Proposal,
        early_lock: Option<Result<WriteLock, Stop>>,
    ) -> Result<Conclusion, Stop> {
        self.voice.show(proposal);
        let Some(consent) = approval::ask(self.invocation, self.voice, proposal)? else {
            return self.compare_unchanged(proposal, early_lock.and_then(Result::ok));
        };
        let approved = match early_lock {
            Some(lock) => consent.held_since_read(lock?),
            None => consent.unless_stale(self.lock()?, self.propose(Some(&proposal.plan)))?,
        };
        signals::catch()?;
        let journal = self.invocation.journal()?;
        let enforcer = self.prepare_enforcer(proposal, Some(&journal))?;
        let entries = self.journal_intent(proposal, &approved)?;
        let mut conclusion = self.write_and_read_back(&approved);
        self.compare_with_controller(enforcer, &mut conclusion);
        self.journal_outcome(&entries, &proposal.plan, &mut conclusion);
        Ok(conclusion)
    }

    /// With nobody to ask, the lock is taken before the first read, so no second read is needed. A replay of
    /// past jobs may take minutes, which colleagues must not wait for.
    fn lock_if_nobody_is_asked(&mut self) -> Option<Result<WriteLock, Stop>> {
        if !self.invocation.yes()
            || self.invocation.flags.dry_run
            || self.invocation.impact_since.is_some()
            || self.source.has_offline_errors()
        {
            return None;
        }
        self.slurm = self.slurm.in_session();
        Some(self.lock())
    }

    fn lock(&self) -> Result<WriteLock, Stop> {
        let (journal, tables) = (self.invocation.journal(), &self.source.tables_written());
        let lock = journal.and_then(|it| it.lock(tables, |text| self.voice.remark(text)));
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
        let (mut snapshot, live) =
            read.map_err(|error| without_slurm(self.invocation, self.source, error))?;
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
        let mut stopping = condense(stopping, &self.invocation.allowed());
        self.slurm.suggest_names(&mut stopping);
        Err(Stop::refused(stopping))
    }

    /// Gives the ids of the new entries, of which the last is the change itself. A call that is to change nothing needs none.
    fn journal_intent(&self, proposal: &Proposal, approved: &Approved) -> Result<Vec<u64>, Stop> {
        if !proposal.has_work() {
            return Ok(Vec::new());
        }
        let intent = Intent::of(
            proposal,
            &approved.usage,
            self.invocation.author(),
            self.source,
        );
        let revivals = Vec::from_iter(
            proposal
                .temporary
                .revivals
                .iter()
                .map(|it| intent.reviving(it)),
        );
        let begin = |journal: Journal| {
            revivals
                .iter()
                .chain([&intent])
                .map(|it| journal.begin(it))
                .collect()
        };
        self.invocation
            .journal()
            .and_then(begin)
            .map_err(|error| self.invocation.without_journal(error))
    }

    fn write_and_read_back(&self, approved: &Approved) -> Conclusion {
        // An entry that only moves an end, or closes another entry, has nothing to send.
        if approved.plan().calls_to_send().is_empty() {
            return Stop::from(Outcome::Stored).into();
        }
        execute::run(self.invocation, &self.slurm, approved, self.voice.style())
    }

    fn prepare_enforcer<'a>(
        &self,
        proposal: &'a Proposal,
        journal: Option<&'a Journal>,
    ) -> Result<Enforcer<'a>, Stop> {
        Enforcer::prepare(&self.slurm, proposal, journal)
            .map_err(|error| self.invocation.without_journal(error))
    }

    fn compare_with_controller(&self, enforcer: Enforcer, conclusion: &mut Conclusion) {
        let earlier = std::mem::take(&mut conclusion.findings);
        enforcer.finish(conclusion);
        // No --allow hides why the status is not 0.
        let mut allowed = self.invocation.allowed();
        if !conclusion.outcome.is_success() {
            allowed.clear();
        }
        let new = condense(conclusion.findings.drain(..), &allowed);
        conclusion.findings = [earlier, new].concat();
    }

    /// A value that is stored already may not be enforced. It is repaired only under `--yes`, which has brought the lock.
    fn compare_unchanged(
        &self,
        proposal: &Proposal,
        lock: Option<WriteLock>,
    ) -> Result<Conclusion, Stop> {
        let journal = lock
            .as_ref()
            .map(|_| self.invocation.journal())
            .transpose()?;
        signals::catch()?;
        let mut conclusion = Stop::from(Outcome::Unchanged).into();
        self.compare_with_controller(
            self.prepare_enforcer(proposal, journal.as_ref())?,
            &mut conclusion,
        );
        Ok(conclusion)
    }

    fn journal_outcome(&self, entries: &[u64], plan: &Plan, conclusion: &mut Conclusion) {
        let Some((&id, revivals)) = entries.split_last() else {
            return;
        };
        conclusion.id = Some(id);
        let ending = Ending::of(plan, conclusion);
        let end = |journal: Journal| {
            let of_revival = Ending::of(&Plan::default(), &Stop::from(conclusion.outcome).into());
            revivals
                .iter()
                .try_for_each(|id| journal.end(*id, &of_revival))?;
            journal.end(id, &ending)
        };
        if let Err(error) = self.invocation.journal().and_then(end) {
            let finding = Finding::from(&error)
                .help(format!("entry {id} has no outcome; undo {id} still works"));
            conclusion
                .findings
                .push(finding.into_warning(Code::SYSTEM_FAILURE));
        }
    }
}

/// A line's own errors matter more than that Slurm is out of reach.
fn without_slurm(invocation: &Invocation, source: &Source, error: anyhow::Error) -> Stop {
    let mut errors = plan::check(source);
    invocation.keep_secret(&mut errors);
    errors.retain(Finding::is_error);
    if errors.is_empty() {
        error.into()
    } else {
        Stop::refused(errors)
    }
}
