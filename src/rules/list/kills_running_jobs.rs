//! Without `safe` enforcement, Slurm ends running jobs when they reach a minutes limit.

use std::collections::HashSet;

use crate::finding::{Code, Finding};
use crate::in_force::kills;
use crate::in_force::{Force, Kill, can_kill};
use crate::model::Attribute::UsageFactor;
use crate::model::{Activity, Controller, Key, Name, RecordId, Snapshot, UsageKey};
use crate::plan::{Existence, Plan, RecordDiff};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{counted, some_of};

pub const CODE: Code = Code::danger(
    "kills-running-jobs",
    "A minutes limit under what running jobs use",
)
.never_folded();
pub const RULE: Rule = Rule::new(CODE, &[Check::Whole(check)]);

/// More job ids than this would bury the message.
const MAX_LISTED: usize = 200;

/// An audit finds every limit that running jobs will reach. A plan is checked for the limits that it brings nearer.
fn check(site: &Site) -> Vec<Finding> {
    let activity = &site.live.activity;
    let Some(plan) = site.plan else {
        let all = kills(site.state, site.live, |id, key| used(activity, id, key));
        return all.values().map(finding).collect();
    };
    if causes(plan).next().is_none() {
        return Vec::new();
    }
    let clusters = site.on_each_cluster().into_iter();
    clusters
        .flat_map(|(cluster, site)| on_cluster(&site, cluster, plan))
        .collect()
}

fn on_cluster(site: &Site, cluster: &Name, plan: &Plan) -> Vec<Finding> {
    let activity = &site.live.activity;
    let Some(cause) = causes(plan).find(|id| id.is_held_on(cluster)) else {
        return Vec::new();
    };
    if let Some(failure) = &site.live.failure
        && (site.live.controller.as_ref()).is_none_or(Controller::kills_at_limits)
    {
        let why = format!(
            "the change to {cause} may kill running jobs on cluster {cluster}, whose slurmctld did not answer ({failure})"
        );
        let help = "try again when it answers; without 'safe' in AccountingStorageEnforce, Slurm ends a job at a minutes limit";
        return vec![Finding::new(CODE, why).help(help).about(cause)];
    }
    let before = kills(&plan.before, site.live, |id, key| used(activity, id, key));
    let after = kills(&plan.after, site.live, |id, key| {
        used_after(plan, activity, id, key)
    });
    let worse =
        (after.iter()).filter(|(at, kill)| before.get(at).is_none_or(|it| is_worse(kill, it)));
    let findings = worse.map(|((holder, _), kill)| {
        let target = plan.targets.get(holder);
        finding(kill).at(target.and_then(|target| target.place.as_ref()))
    });
    findings.collect()
}

/// The records whose change could end a running job, whatever runs now.
pub fn causes(plan: &Plan) -> impl Iterator<Item = &RecordId> {
    let diffs = plan.changed().filter(|diff| match diff.existence {
        Existence::Created => false,
        _ if diff.id.is_qos() => qos_may_kill(plan, diff),
        Existence::Deleted => false,
        Existence::Kept => lowers_minutes(plan, diff) || diff.is_move() && ends_jobs(plan, diff.id),
    });
    diffs.map(|diff| diff.id)
}

fn lowers_minutes(plan: &Plan, diff: &RecordDiff) -> bool {
    plan.effects(diff).into_iter().any(|effect| {
        effect.after.is_some_and(|after| {
            can_kill(after.source, after.key)
                && effect
                    .before
                    .is_none_or(|before| after.amount() < before.amount())
        })
    })
}

fn ends_jobs(plan: &Plan, id: &RecordId) -> bool {
    (plan.after.lineage(id)).any(|(id, record)| record.limits().any(|(key, _)| can_kill(id, key)))
}

/// A QOS may also stop shielding its jobs from another record's limit, or charge them more.
fn qos_may_kill(plan: &Plan, diff: &RecordDiff) -> bool {
    let factor = |state: &Snapshot| state.get(diff.id)?.factor(UsageFactor);
    let clears = (diff.updates.iter()).any(|it| it.after.is_none() && can_kill(diff.id, &it.key));
    let exposes = clears
        || factor(&plan.after).unwrap_or(1.0) > factor(&plan.before).unwrap_or(1.0)
        || ["OverPartQOS", "Relative"]
            .iter()
            .any(|flag| plan.toggles_flag(diff.id, flag));
    lowers_minutes(plan, diff)
        || exposes
            && (plan.after.limit_holders())
                .any(|(id, record)| record.limits().any(|(key, _)| can_kill(id, key)))
}

fn used(activity: &Activity, id: &RecordId, key: &Key) -> u64 {
    activity
        .used(&UsageKey::Record(id.clone()), key)
        .unwrap_or(0)
}

/// An account takes its usage along to its new ancestors.
fn used_after(plan: &Plan, activity: &Activity, id: &RecordId, key: &Key) -> u64 {
    if plan
        .after
        .lineage(id)
        .any(|(above, _)| plan.resets.contains(above))
    {
        return 0;
    }
    let moved = plan.changed().filter(RecordDiff::is_move);
    moved.fold(used(activity, id, key), |sum, diff| {
        let is_under = |state: &Snapshot| state.lineage(diff.id).any(|(above, _)| above == id);
        match (is_under(&plan.before), is_under(&plan.after)) {
            (false, true) => sum.saturating_add(used(activity, diff.id, key)),
            (true, false) => sum.saturating_sub(used(activity, diff.id, key)),
            _ => sum,
        }
    })
}

fn is_worse(kill: &Kill, earlier: &Kill) -> bool {
    let doomed: HashSet<&String> = earlier.jobs.iter().map(|job| &job.id).collect();
    kill.bound.amount < earlier.bound.amount
        || kill.reach > earlier.reach
        || kill.jobs.iter().any(|job| !doomed.contains(&job.id))
}

fn finding(Kill { bound, reach, jobs }: &Kill) -> Finding {
    let reach = bound.key.with_unit(*reach);
    let although = match bound.force {
        Force::OnlyKills => ", whatever higher value is set below it",
        _ => "",
    };
    let mut ids: Vec<&String> = jobs.iter().map(|job| &job.id).collect();
    ids.sort_by_key(|id| (id.len(), *id));
    let why = format!(
        "{} is under the {reach} that usage will reach: Slurm kills {} ({}) at the limit{although}",
        bound.described(),
        counted(jobs.len(), "running job"),
        some_of(ids, MAX_LISTED)
    );
    let help = "wait for them, set a higher value, or add 'safe' to AccountingStorageEnforce";
    (Finding::new(CODE, why).help(help))
        .about(bound.holder)
        .on(bound.key)
}

#[cfg(test)]
mod tests {

    use crate::model::*;
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn a_limit_per_job_kills_those_that_will_pass_it() {
        let rule = rule()
            .with_job(job(1, "ada", "chem", "cpu=2"))
            .with_job(job(2, "ada", "chem", "cpu=1"));
        rule.says(
            "modify user ada set MaxTRESMins=cpu=119",
            &["danger", "the 120 cpu-minutes that", "1 running job (1)"],
        );
        rule.is_silent("modify user ada set MaxTRESMins=cpu=120");
    }

    #[test]
    fn a_grp_limit_counts_past_usage_and_what_is_to_come() {
        let rule = rule()
            .with_usage("alpha/chem", "GrpTRESMins cpu", 1000)
            .with_job(Job {
                elapsed: 10,
                ..job(1, "ada", "chem", "cpu=2")
            });
        rule.says(
            "modify account chem set GrpTRESMins=cpu=1099",
            &["the 1100 cpu-minutes"],
        );
        rule.is_silent("modify account chem set GrpTRESMins=cpu=1100");
    }

    #[test]
    fn a_move_under_such_a_limit_kills_too() {
        rule()
            .with("alpha/physics", "GrpTRESMins=cpu=10")
            .with_job(job(1, "ada", "chem", "cpu=2"))
            .says(
                "modify account chem set Parent=physics",
                &["on account physics", "running job (1)"],
            );
    }

    #[test]
    fn safe_enforcement_and_pending_jobs_are_spared() {
        const LINE: &str = "modify user ada set GrpWall=1";
        let running = rule().with_job(job(1, "ada", "chem", ""));
        running.says(LINE, &["danger"]);
        running
            .with_controller(|controller| controller.enforce.push(Name::new("safe")))
            .is_silent(LINE);
        rule()
            .with_job(Job {
                running: false,
                ..job(1, "ada", "chem", "")
            })
            .is_silent(LINE);
    }

    fn running() -> Advised {
        rule().with_job(job(1, "ada", "chem", "cpu=2"))
    }

    #[test]
    fn an_ancestors_limit_per_job_kills_past_a_higher_own_one() {
        let rule = running().with("alpha/chem/ada", "MaxTRESMins=cpu=1000");
        rule.says(
            "modify account science set MaxTRESMins=cpu=10",
            &["on account science", "whatever higher value"],
        );
        rule.says(
            "modify cluster alpha set MaxTRESMins=cpu=10",
            &["on account root"],
        );
        rule.with("alpha/science", "MaxTRESMins=cpu=1000")
            .is_silent("modify cluster alpha set MaxTRESMins=cpu=10");
    }

    #[test]
    fn a_move_under_a_limit_per_job_kills_past_an_own_one() {
        running()
            .with("alpha/chem", "MaxTRESMins=cpu=1000")
            .with("alpha/physics", "MaxTRESMins=cpu=10")
            .says(
                "modify account chem set Parent=physics",
                &["on account physics"],
            );
    }

    #[test]
    fn a_moved_account_brings_its_usage_to_those_that_are_there() {
        rule()
            .with("alpha/physics", "GrpTRESMins=cpu=1000")
            .with_usage("alpha/chem", "GrpTRESMins cpu", 900)
            .with_job(job(2, "cy", "physics", "cpu=2"))
            .says(
                "modify account chem set Parent=physics",
                &["the 1020 cpu", "(2)"],
            );
    }

    #[test]
    fn usage_counts_times_the_factor_of_the_jobs_qos() {
        const LINE: &str = "modify account chem set GrpTRESMins=cpu=200";
        running().is_silent(LINE);
        running()
            .with("qos/normal", "UsageFactor=100")
            .says(LINE, &["the 12000 cpu"]);
        running()
            .after(LINE)
            .says("modify qos normal set UsageFactor=2", &["on account chem"]);
    }

    #[test]
    fn a_qos_shields_its_jobs_until_its_value_is_cleared() {
        const LINE: &str = "modify account chem set GrpWall=5";
        let rule = running().with("qos/normal", "GrpWall=10:00:00");
        rule.is_silent(LINE);
        rule.after(LINE)
            .says("modify qos normal set GrpWall=-1", &["on account chem"]);
    }

    #[test]
    fn roots_grp_limits_and_basic_priority_kill_nothing() {
        running().is_silent("modify account root cluster=alpha set GrpWall=1 GrpTRESMins=cpu=1");
        let basic = running().with_controller(|it| it.has_basic_priority = true);
        basic.is_silent("modify account chem set GrpWall=1 GrpTRESMins=cpu=1");
        basic.says("modify account chem set MaxTRESMins=cpu=1", &["danger"]);
    }

    #[test]
    fn every_job_that_uses_the_tres_is_listed() {
        let rule = (2..=9).fold(running(), |rule, id| {
            rule.with_job(job(id, "cy", "chem", "cpu=1,gres/gpu=1"))
        });
        rule.says(
            "modify account chem set GrpTRESMins=gres/gpu=5",
            &["8 running jobs (2, 3, 4, 5, 6, 7, 8, 9)"],
        );
    }

    #[test]
    fn what_would_be_killed_anyway_is_for_the_audit() {
        let rule = running().with("alpha/science", "GrpWall=00:05:00");
        rule.is_silent("modify account science cluster=alpha set GrpWall=6");
        rule.is_silent("modify account chem set GrpWall=600");
        assert_eq!(rule.in_audit().len(), 1);
    }
}
