//! Gathers what the rules need from slurmctld. The rules can do without any of it.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use anyhow::Result;

use super::usage;
use crate::cli::{Invocation, config};
use crate::finding::{Code, Finding};
use crate::logins::{self, ROOT};
use crate::model::{Activity, Live, Name, Rights, Scope, Snapshot};
use crate::plan::{FormerUsage, Plan, Source};
use crate::rules::list::{not_permitted, unknown_user, unstorable_text};
use crate::rules::{self, RunFacts};
use crate::slurm::{ActivityQuery, Slurm, join};
use crate::temporary::{TemporaryChanges, TemporaryEffect};

pub fn read(slurm: &Slurm, source: &Source, scope: &Scope) -> Result<(Snapshot, Live)> {
    if source.has_offline_errors() {
        return Ok((slurm.snapshot(scope)?, Live::default()));
    }
    // slurmctld goes through all of its associations for any question about one. So it is asked while the database is
    // being read, if only a few associations may have jobs to count.
    let query = LazyLock::new(|| early_count(slurm, scope));
    let read_snapshot = || {
        // One sacctmgr answers both reads in turn, so the short one must not wait behind the long one.
        LazyLock::force(&query);
        slurm.snapshot(scope)
    };
    let read_live = || {
        let mut live = Live::new(slurm.controller(false));
        let is_enforced = (live.controller.as_ref()).is_some_and(|it| it.enforces("limits"));
        if is_enforced
            && slurm.has_scontrol_waiting()
            && let Some(query) = &*query
        {
            live.activity = slurm.activity(query).unwrap_or_default();
        }
        live
    };
    let (snapshot, live) = join(read_snapshot, read_live);
    Ok((snapshot?.with_local(live.controller.as_ref()), live))
}

/// Without accounts in the question, slurmctld would also send every account of the site.
fn early_count(slurm: &Slurm, scope: &Scope) -> Option<ActivityQuery> {
    let mut accounts = scope.user_accounts.clone();
    if scope.users_anywhere && rules::may_count_early(scope, &accounts) {
        accounts = slurm.accounts_if_quick(&scope.users)?;
    }
    (!accounts.is_empty() && rules::may_count_early(scope, &accounts))
        .then(|| ActivityQuery::of_usage_in(&scope.users, &accounts))
}

pub fn run_facts<'a>(
    invocation: &Invocation,
    source: &Source,
    temporaries: &'a TemporaryChanges,
    temporary: &'a TemporaryEffect,
) -> RunFacts<'a> {
    let has_until = invocation.until.get().is_some();
    RunFacts {
        is_undo: source.reversal().is_some(),
        is_dry_run: invocation.flags.dry_run,
        is_roster: matches!(source, Source::Roster(_)),
        max_records: invocation.max_records(),
        has_until,
        is_until_typed: invocation.flags.until.is_some(),
        still_due: None,
        temporaries: Some(temporaries),
        temporary: Some(temporary),
        last_expire: (has_until || !temporary.revivals.is_empty())
            .then(|| invocation.journal().ok()?.last_expire())
            .flatten(),
        now: invocation.now,
    }
}

/// Gives what the rules say of the plan, and the usage that it takes away.
pub fn judge(
    slurm: &Slurm,
    plan: &Plan,
    live: &mut Live,
    run: RunFacts,
    allowed: &[Code],
) -> (Vec<Finding>, Vec<FormerUsage>) {
    let patient = slurm.with_safety_timeout();
    let guards_against_danger = rules::guards_against_danger(plan);
    let slurm = if guards_against_danger {
        &patient
    } else {
        slurm
    };
    if guards_against_danger && live.failure.is_some() {
        *live = Live::new(slurm.controller(false));
    }
    let local = live.controller.as_ref().map(|it| &it.cluster);
    for cluster in rules::clusters_at_risk(plan, local) {
        let slurm = slurm.on_cluster(cluster, &plan.before);
        let mut other = Live::new(slurm.controller(false));
        let activity = read_activity(&slurm, plan, &mut other);
        other.add_activity(activity);
        live.others.insert(cluster.clone(), other);
    }
    let mut new_users = unknown_user::names_to_check(&plan.after, Some(plan));
    // An undo only brings back who was there.
    new_users.retain(|_| !run.is_undo && !allowed.contains(&unknown_user::CODE));
    let (activity, (rights, unknown)) = join(
        || read_activity(slurm, plan, live),
        || (rights(slurm, plan), unknown_users(&new_users)),
    );
    live.add_activity(activity);
    (live.rights, live.unknown_users) = (rights, unknown);
    live.unstorable = slurm.unstorable(&unstorable_text::rare_characters(plan));
    (
        rules::about_plan(plan, live, run),
        usage::former(slurm, plan, live),
    )
}

pub fn unknown_users(names: &BTreeSet<&Name>) -> Option<Result<Vec<Name>, String>> {
    names.first()?;
    Some(
        match logins::unknown(&Vec::from_iter(names.iter().map(|it| it.as_str()))) {
            Ok(unknown) => Ok(unknown.into_iter().map(Name::as_stored).collect()),
            Err(error) => Err(format!("{error:#}")),
        },
    )
}

/// An expiry has the rights of its entry's author, and stays due if Slurm denies it.
fn rights(slurm: &Slurm, plan: &Plan) -> Option<Rights> {
    let user = config::user_name().filter(|name| name != "root")?;
    if slurm.is_another_user() || plan.calls.is_empty() {
        return None;
    }
    let rights = slurm.rights_of(&user)?;
    let Some(denial) = not_permitted::denial(plan, &rights) else {
        return Some(rights);
    };
    let is_for_administrators = denial.record.is_some_and(|id| id.assoc().is_none());
    let is_own_name = || logins::me() == ROOT || logins::name_of(logins::me()) == user;
    (slurm.denies_read(is_for_administrators) && is_own_name()).then_some(rights)
}

fn read_activity(slurm: &Slurm, plan: &Plan, live: &mut Live) -> Result<Activity> {
    let needs = rules::live_needs(plan, live);
    let early = std::mem::take(&mut live.activity);
    let Some(controller) = &mut live.controller else {
        return Ok(Activity::default());
    };
    if needs.nodes {
        slurm.add_nodes(controller)?;
    }
    if needs.whole_queue {
        let jobs = slurm.activity(&ActivityQuery::of_all_jobs())?.jobs;
        let summed = rules::summed_over_jobs(&plan.after, controller, &jobs);
        return slurm.usage_with(jobs, summed.into_iter().chain(needs.usage));
    }
    let is_counted = (needs.usage.iter().chain(&needs.jobs)).all(|id| early.has_usage(id));
    let of_usage = ActivityQuery::default().with_usage(needs.usage);
    if !needs.may_count_first || !slurm.has_scontrol_waiting() {
        return slurm.activity(&of_usage.with_jobs(needs.jobs));
    }
    // Counting is quicker than squeue, and spares slurmctld sending its whole queue.
    let counted = match is_counted {
        true => early,
        false => slurm.activity(&of_usage.with_usage(needs.jobs.iter().copied()))?,
    };
    if counted.has_no_jobs(&needs.jobs) {
        return Ok(counted);
    }
    let of_jobs = ActivityQuery::default().with_jobs(needs.jobs);
    Ok(Activity::new(counted.usage, slurm.activity(&of_jobs)?.jobs))
}
