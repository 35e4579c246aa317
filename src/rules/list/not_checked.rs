//! What could not be looked at, because slurmctld did not answer or is another cluster's.

use super::{kills_running_jobs, unknown_partition};
use crate::finding::{Code, Finding};
use crate::in_force::can_kill;
use crate::in_force::reports::caveats::{Gap, gaps};
use crate::model::{RecordId, UsageKey};
use crate::plan::Plan;
use crate::rules::needs;
use crate::rules::rule::{Check, Rule, Site};

pub const RULE: Rule = Rule::new(
    Code::NOT_CHECKED,
    &[
        Check::Plan(of_newer_values),
        Check::Plan(of_dangers),
        Check::Whole(of_advice),
        Check::Audit(of_hidden),
    ],
);

const ALL_CHECKS: &str = "enforcement, untyped GPU requests, partitions, usage and running jobs";

fn of_advice(site: &Site) -> Vec<Finding> {
    let mut gaps = gaps(site.live, judged(site));
    gaps.truncate(1);
    let whys = gaps.into_iter().map(|gap| match gap {
        Gap::Controller(why) => format!("not checked: {ALL_CHECKS} (slurmctld: {why})"),
        Gap::Activity(why) => format!("not checked: usage and running jobs (slurmctld: {why})"),
        Gap::OtherClusters { listed, local } => {
            format!("not checked on cluster {listed}: {ALL_CHECKS} (this slurmctld is {local}'s)")
        }
    });
    Vec::from_iter(whys.map(|why| Finding::new(Code::NOT_CHECKED, why)))
}

fn judged<'a>(site: &Site<'a>) -> Vec<&'a RecordId> {
    let Some(plan) = site.plan else {
        return site.state.limit_holders().map(|(id, _)| id).collect();
    };
    let limited = plan.diffs().filter(|diff| {
        plan.judged_effects(diff)
            .iter()
            .any(|it| it.after.is_some())
    });
    let others = needs::losing_qos_or_deleted(plan).chain(unknown_partition::subjects(plan));
    limited
        .map(|diff| diff.id)
        .chain(others)
        .chain(&plan.resets)
        .collect()
}

/// PrivateData may hide the jobs that a change kills. That is a warning, so that `-Q` does not hide it.
fn of_dangers(site: &Site, plan: &Plan) -> Option<Finding> {
    let causes = Vec::from_iter(kills_running_jobs::causes(plan));
    causes.first()?;
    let clusters = site.on_each_cluster();
    let why = (clusters.iter())
        .find_map(|(_, site)| causes.iter().find_map(|id| blind_spot(site, id)))?;
    let why = format!("not checked: whether this kills running jobs ({why})");
    let help = "without 'safe' in AccountingStorageEnforce, Slurm ends a job at a minutes limit";
    Some(
        Finding::new(Code::NOT_CHECKED, why)
            .help(help)
            .into_warning(Code::NOT_CHECKED),
    )
}

/// What PrivateData hides of the record's running jobs, or of the usage that they add to.
fn blind_spot(site: &Site, id: &RecordId) -> Option<String> {
    let live = site.live;
    if !site.controller_for(id)?.kills_at_limits() || live.failure.is_some() {
        return None;
    }
    if !site.queue.is_whole(id) {
        return Some(format!("PrivateData hides jobs of {}", id.brief()));
    }
    let has_jobs = site.queue.under(id).iter().any(|job| job.running);
    let (hidden, _) = site.state.lineage(id).find(|(above, record)| {
        let is_changed = *above == id || site.plan.is_some_and(|it| it.is_moved(id));
        let mut keys = record.limits().map(|(key, _)| key);
        (has_jobs && is_changed && live.hides_usage(&UsageKey::Record((*above).clone())))
            && keys.any(|key| key.attribute.is_group() && can_kill(above, key))
    })?;
    Some(format!("PrivateData hides the usage of {}", hidden.brief()))
}

fn of_hidden(site: &Site) -> Vec<Finding> {
    let live = site.live;
    let hides_jobs =
        (site.state.all_qos()).any(|(id, _)| live.has_activity_for(id) && !site.queue.is_whole(id));
    let mut with_jobs = (site.state.limit_holders()).filter(|(id, record)| {
        !site.queue.under(id).is_empty() && record.limits().any(|(key, _)| key.attribute.is_group())
    });
    let why = "not checked: the jobs and the usage that PrivateData hides from you";
    let hides_usage = with_jobs.any(|(id, _)| live.hides_usage(&UsageKey::Record(id.clone())));
    Vec::from_iter((hides_jobs || hides_usage).then(|| Finding::new(Code::NOT_CHECKED, why)))
}

/// What a release after our newest one has added is not in our model.
fn of_newer_values(_: &Site, plan: &Plan) -> Option<Finding> {
    let release = plan.before.release.filter(|it| it.is_newer_than_known())?;
    let why = format!(
        "not checked: the values that are new in Slurm {release}, such as TresDecayHalfLife. They \
         go with a record, and undo does not bring them back"
    );
    (plan.deleted().next()).map(|_| Finding::new(Code::NOT_CHECKED, why))
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::NOT_CHECKED)
    }

    #[test]
    fn another_clusters_records_are_named() {
        rule().says(
            "modify user bo set MaxJobs=1",
            &["on cluster beta", "is alpha's"],
        );
        rule().is_silent("modify user ada set MaxJobs=1");
    }

    #[test]
    fn the_cause_is_told_and_only_if_a_rule_would_have_run() {
        let mut rule = rule();
        rule.live.add_activity(Err(anyhow::anyhow!("slow")));
        rule.says(
            "modify user ada set MaxJobs=1",
            &["not checked: usage and running jobs (slurmctld: slow)"],
        );
        rule.live = crate::model::Live::new(Err(anyhow::anyhow!("down")));
        rule.says(
            "modify user ada set MaxJobs=1",
            &["not checked: enforcement", "(slurmctld: down)"],
        );
        rule.is_silent("modify user ada set MaxTRES=cpu=-1");
    }

    const KILLING: &str = "modify account chem set GrpWall=1";

    fn warnings(rule: &Advised, line: &str) -> Vec<String> {
        let told = rule.on(line).into_iter();
        told.filter(|it| it.starts_with("warning")).collect()
    }

    #[test]
    fn hidden_usage_is_not_taken_for_none() {
        let private = |what: &str| {
            (rule().with_job(crate::testing::job(1, "ada", "chem", "")))
                .with_controller(|it| it.private_data = crate::model::Name::list(what))
        };
        assert!(
            warnings(&private("usage"), KILLING)[0].contains("hides the usage of account chem")
        );
        assert!(warnings(&private("usage").with_raw_usage("alpha/chem", 0), KILLING).is_empty());
        let jobs = |count| private("jobs").with_usage("alpha/chem", "GrpSubmitJobs", count);
        assert!(warnings(&jobs(2), KILLING)[0].contains("hides jobs of account chem"));
        assert!(warnings(&jobs(1), KILLING).is_empty());
    }
}
