//! Without `safe`, Slurm ends running jobs when they reach a minutes limit.

use std::collections::{BTreeMap, HashMap};

use super::bounds::{Bound, Force, JobSetting};
use super::jobs::job_records;
use crate::model::Attribute::{GrpTRESMins, GrpWall, MaxTRESMins, UsageFactor};
use crate::model::{Job, Key, Live, RecordId, Snapshot};

/// How much longer a job without a time limit is taken to run.
const OPEN_ENDED_MINUTES: u64 = 60;

pub struct Kill<'a> {
    pub bound: Bound<'a>,
    /// The usage that the running jobs would come to.
    pub reach: u64,
    pub jobs: Vec<&'a Job>,
}

pub type Kills<'a> = BTreeMap<(&'a RecordId, &'a Key), Kill<'a>>;

/// The root account's Grp limits hold new jobs back, and end none.
pub fn can_kill(holder: &RecordId, key: &Key) -> bool {
    match key.attribute {
        GrpTRESMins | GrpWall => !holder.assoc().is_some_and(|assoc| assoc.is_root()),
        MaxTRESMins => holder.is_qos() || key.item() != "node",
        _ => false,
    }
}

/// `used` gives a record's past usage, which a move may have changed.
pub fn kills<'a>(
    state: &'a Snapshot,
    live: &'a Live,
    used: impl Fn(&RecordId, &Key) -> u64,
) -> Kills<'a> {
    let mut kills = Kills::new();
    let Some(controller) = live.controller.as_ref().filter(|it| it.kills_at_limits()) else {
        return kills;
    };
    // A job adds to each sum above it, even where its QOS spares it that limit.
    let mut jobs_under: HashMap<&RecordId, Vec<&Job>> = HashMap::new();
    for job in live.activity.jobs.iter().filter(|job| job.running) {
        for id in job_records(state, controller, job) {
            jobs_under.entry(id).or_default().push(job);
        }
        let partition = job
            .partitions
            .first()
            .and_then(|it| controller.partition(it));
        let setting = JobSetting::of_job(state, live, job, &job.qos);
        for bound in setting.iter().flat_map(|setting| setting.bounds(partition)) {
            let each_minute = each_minute(job, bound.key);
            let own = each_minute.saturating_mul(run_time(job));
            let is_summed = bound.key.attribute.is_group();
            if can_kill(bound.holder, bound.key)
                && matches!(bound.force, Force::Holds | Force::OnlyKills)
                && each_minute > 0
                && (is_summed || own > bound.amount)
            {
                let kill = kills.entry((bound.holder, bound.key)).or_insert(Kill {
                    bound,
                    reach: 0,
                    jobs: Vec::new(),
                });
                kill.reach = kill.reach.max(own);
                kill.jobs.push(job);
            }
        }
    }
    kills.retain(|&(holder, key), kill| {
        if key.attribute.is_group() {
            let jobs = jobs_under.get(holder).into_iter().flatten();
            kill.reach = match controller.has_basic_priority {
                true => 0,
                false => (jobs.map(|job| to_come(state, job, key)))
                    .fold(used(holder, key), u64::saturating_add),
            };
        }
        kill.reach > kill.bound.amount || kill.bound.amount == 0
    });
    kills
}

fn run_time(job: &Job) -> u64 {
    job.time_limit.unwrap_or(job.elapsed + OPEN_ENDED_MINUTES)
}

fn each_minute(job: &Job, key: &Key) -> u64 {
    key.tres().map_or(1, |tres| job.amount(tres.as_str()))
}

/// What the rest of the job adds to a sum.
fn to_come(state: &Snapshot, job: &Job, key: &Key) -> u64 {
    let minutes = run_time(job).saturating_sub(job.elapsed);
    let factor = state
        .qos(&job.qos)
        .and_then(|(_, it)| it.factor(UsageFactor));
    (each_minute(job, key) as f64 * minutes as f64 * factor.unwrap_or(1.0)) as u64
}
