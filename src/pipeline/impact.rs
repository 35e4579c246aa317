//! Reads what is needed to tell which jobs a plan hurts, and which past jobs it would have hurt.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::cli::Invocation;
use crate::finding::{Code, Finding, WithHelp};
use crate::in_force::impact::{self, BeforeAndAfter, HurtJob, PastImpact, Replay};
use crate::in_force::{job_records, reports::caveats};
use crate::model::{Live, Name, Names, RecordId, Rights, Scope, Snapshot};
use crate::plan::{Existence, Plan};
use crate::rules::{self, list::not_permitted};
use crate::slurm::{Slurm, join};
use crate::text::moment;

/// Lists the jobs on each cluster whose queue was read. What could not be found out is added to `findings`.
pub fn hurt_jobs(
    slurm: &Slurm,
    plan: &Plan,
    live: &mut Live,
    findings: &mut Vec<Finding>,
) -> Vec<HurtJob> {
    let mut hurt = Vec::new();
    let mut add = |cluster: &Name, jobs: Result<Vec<HurtJob>>| match jobs {
        Ok(jobs) => hurt.extend(jobs),
        Err(error) => {
            let why =
                format!("not checked: which jobs this hurts on cluster {cluster} ({error:#})");
            findings.push(Finding::new(Code::NOT_CHECKED, why));
        }
    };
    for (cluster, other) in &mut live.others {
        match &other.failure {
            Some(failure) => add(cluster, Err(anyhow!("slurmctld: {failure}"))),
            None => add(
                cluster,
                in_queue(&slurm.on_cluster(cluster, &plan.before), plan, other),
            ),
        }
    }
    if let Some(cluster) = &plan.before.local_cluster {
        add(cluster, in_queue(slurm, plan, live));
    }
    // A coordinator sees the jobs under all that they may change. Only a dry run gets further than that.
    let is_private = live
        .controller
        .as_ref()
        .is_some_and(|it| it.keeps_private("jobs"));
    let is_outside =
        |rights: &Rights| !rights.is_operator && not_permitted::denial(plan, rights).is_some();
    if is_private
        && live.rights.as_ref().is_some_and(is_outside)
        && rules::tightened(plan).next().is_some()
    {
        findings.push(caveats::of_private_data(
            "other users' jobs, which this may hurt too,",
        ));
    }
    hurt
}

fn in_queue(slurm: &Slurm, plan: &Plan, live: &mut Live) -> Result<Vec<HurtJob>> {
    let (Some(controller), [_, ..]) = (&live.controller, &live.activity.jobs[..]) else {
        return Ok(Vec::new());
    };
    // A change to a QOS reads no users, and their own limits may be the ones that it replaces.
    let (mut scope, tightened) = (
        Scope::of_limits(),
        BTreeSet::from_iter(rules::tightened(plan)),
    );
    for job in &live.activity.jobs {
        let records = job_records(&plan.before, controller, job);
        if !records.iter().any(|it| it.is_user_assoc())
            && records.iter().any(|it| tightened.contains(it))
        {
            scope.add_users([&job.user], std::slice::from_ref(&job.account));
        }
    }
    let states = match scope.users.is_empty() {
        true => [&plan.before, &plan.after].map(Cow::Borrowed),
        false => widened(slurm, plan, &scope)?,
    };
    let unclear = impact::needs_requests(&sides(plan, &states, live));
    let mut requests = HashMap::new();
    if !unclear.is_empty() {
        let mut controller = controller.clone();
        // Without these, each job counts as squeue shows it.
        (_, requests) = join(
            || controller.nodes().next().is_some() || slurm.add_nodes(&mut controller).is_ok(),
            || slurm.requests(&unclear).unwrap_or_default(),
        );
        live.controller = Some(controller);
    }
    Ok(impact::hurt_jobs(&sides(plan, &states, live), &requests))
}

/// Gives the states before and after the plan, with the records of this scope that the plan did not need.
fn widened<'a>(slurm: &Slurm, plan: &Plan, scope: &Scope) -> Result<[Cow<'a, Snapshot>; 2]> {
    let wider = slurm.snapshot(scope)?;
    let mut states = [plan.before.clone(), plan.after.clone()];
    let others = wider
        .records()
        .filter(|(id, _)| !plan.before.contains(id) && !plan.after.contains(id));
    for (id, record) in others.filter_map(|(id, _)| Some((id, wider.shared(id)?))) {
        states
            .iter_mut()
            .for_each(|state| state.insert(id.clone(), record.clone()));
    }
    Ok(states.map(Cow::Owned))
}

fn sides<'a>(
    plan: &'a Plan,
    [before, after]: &'a [Cow<Snapshot>; 2],
    live: &'a Live,
) -> BeforeAndAfter<'a> {
    BeforeAndAfter {
        before,
        after,
        live,
        new_names: plan.renamed().collect(),
    }
}

/// Replays the jobs since that time on each cluster where the plan changes what decides on a job.
pub fn past_jobs(
    invocation: &Invocation,
    slurm: &Slurm,
    plan: &Plan,
    since: Timestamp,
    findings: &mut Vec<Finding>,
) -> Result<Vec<PastImpact>> {
    let deciding = Vec::from_iter(deciding_records(plan));
    let mut all = Vec::new();
    for cluster in plan.before.controlled_clusters() {
        let records =
            BTreeSet::from_iter(deciding.iter().filter(|id| id.is_held_on(cluster)).cloned());
        if records.is_empty() {
            continue;
        }
        match replay(invocation, slurm, plan, (cluster, &records), since) {
            Ok(impact) => all.push(impact),
            // One cluster that is gone for good must not make the flag useless for a QOS.
            Err(error)
                if plan
                    .before
                    .local_cluster
                    .as_ref()
                    .is_some_and(|local| local != cluster) =>
            {
                let why = format!("not checked: the past jobs of cluster {cluster} ({error:#})");
                findings.push(Finding::new(Code::NOT_CHECKED, why).into_warning(Code::NOT_CHECKED));
            }
            Err(error) => {
                return Err(error.context(WithHelp {
                    what: format!("cannot replay the past jobs of cluster {cluster}"),
                    help: "--impact needs sacct and slurmctld; try a shorter span, or leave it out",
                }));
            }
        }
    }
    if !all.is_empty() {
        findings.extend(blind_spots(slurm, since, invocation.now)?);
    }
    Ok(all)
}

/// The records whose jobs must be read. A Grp limit that comes with a move counts all jobs of the account that has it.
fn deciding_records(plan: &Plan) -> impl Iterator<Item = RecordId> {
    let diffs = plan.changed().filter(|diff| {
        let matters = !diff.updates.is_empty()
            || diff
                .settings
                .iter()
                .any(|it| it.key.attribute.decides_on_jobs());
        diff.id.kind().holds_limits() && (matters || diff.existence == Existence::Deleted)
    });
    diffs.flat_map(|diff| {
        let effects = plan.effects(&diff).into_iter();
        Vec::from_iter(
            effects
                .map(|it| it.judged_on(diff.id))
                .chain([diff.id])
                .cloned(),
        )
    })
}

fn replay(
    invocation: &Invocation,
    slurm: &Slurm,
    plan: &Plan,
    (cluster, records): (&Name, &BTreeSet<RecordId>),
    since: Timestamp,
) -> Result<PastImpact> {
    let mut scope = Scope::of_limits();
    scope.all_assocs = records.iter().any(RecordId::is_qos);
    if !scope.all_assocs {
        let below = [&plan.before, &plan.after]
            .into_iter()
            .flat_map(|it| it.at_or_below(records));
        scope.members_of =
            Names::from_iter(below.filter_map(|id| Some(id.assoc()?.account.clone())));
    }
    let states = widened(slurm, plan, &scope)?;
    let slurm = slurm
        .on_cluster(cluster, &plan.before)
        .with_safety_timeout();
    let live = Live::new(Ok(slurm.controller(false)?));
    let sides = sides(plan, &states, &live);
    let mut replay = Replay::new(&sides, cluster);
    let seconds = |time: Timestamp| u32::try_from(time.as_second().max(1)).unwrap_or(u32::MAX);
    let span = seconds(since)..seconds(invocation.now).saturating_add(1);
    let progress = Progress::default();
    invocation.console.during(&progress, || {
        slurm.each_past_job(span, &scope.members_of, |job| {
            progress.0.fetch_add(1, Ordering::Relaxed);
            replay.add(job);
        })?;
        Ok(replay.finish())
    })
}

#[derive(Default)]
struct Progress(AtomicU64);

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Reading past jobs: {} so far",
            self.0.load(Ordering::Relaxed)
        )
    }
}

fn blind_spots(slurm: &Slurm, since: Timestamp, now: Timestamp) -> Result<Vec<Finding>> {
    let hidden = slurm
        .hidden_jobs()
        .context("cannot tell what slurmdbd hides")?;
    let mut findings = Vec::new();
    let others = "the past jobs of other users, outside the accounts that you coordinate";
    match hidden.is_private {
        Some(false) => {}
        Some(true) => findings.push(caveats::of_private_data(&format!("{others},"))),
        None => {
            let why = format!(
                "if slurmdbd has PrivateData=jobs, which it does not tell, it hides {others}"
            );
            findings.push(Finding::new(Code::NOT_CHECKED, why).help("an operator sees all jobs"));
        }
    }
    if let Some((span, words)) = hidden.purge
        && let Ok(oldest) = now.to_zoned_datetime(TimeZone::system()).checked_sub(span)
        && oldest.timestamp() > since
    {
        let why = format!(
            "slurmdbd purges jobs after {words} (PurgeJobAfter), so those from before {} may be missing",
            moment(oldest.timestamp())
        );
        findings.push(Finding::new(Code::NOT_CHECKED, why));
    }
    if hidden.is_purge_untold {
        let why = "slurmdbd does not tell you whether it purges past jobs";
        findings.push(Finding::new(Code::NOT_CHECKED, why).help("an administrator sees that"));
    }
    Ok(findings)
}
