//! The past jobs that the new limits would have held or rejected.
//!
//! Each job is judged against the limits of one job as it is read. For the limits on jobs together, a few bytes of each
//! job are kept, and the jobs are then replayed at the times at which they really ran.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

use super::ledger::{Charge, Ledger, deadline};
use super::new_limits::{BeforeAndAfter, Cause, Fate, JobKind, NewLimits};
use crate::in_force::admission::bounds::Bound;
use crate::in_force::admission::placement::Demand;
use crate::model::{Amounts, Name, PastJob, Shape, Tres};

/// This many job numbers are kept for each row, as examples.
const EXAMPLES: usize = 5;
/// Jobs with equal amounts share them. Past this many different ones, the set would cost more memory than it saves.
const MAX_SHAPES: usize = 100_000;

#[derive(Default)]
pub struct PastImpact {
    pub cluster: Name,
    /// How many jobs ran in the span, of those that were read.
    pub jobs: u64,
    pub first_start: Option<u32>,
    /// Whether a limit on jobs together has changed, so that even "no job" is an estimate.
    pub has_replay: bool,
    pub rows: Vec<UserImpact>,
}

/// The jobs of one user that one limit decides in the same way.
pub struct UserImpact {
    pub user: Name,
    pub fate: Fate,
    pub cause: Cause,
    pub is_estimate: bool,
    pub jobs: u64,
    pub gpu_seconds: u64,
    pub examples: Vec<u32>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Verdict {
    fate: Fate,
    cause: Cause,
    is_estimate: bool,
}

struct Kind<'a> {
    user: Name,
    new: NewLimits<'a>,
    /// The time limit that the old limits gave a job that named none.
    given_minutes: Option<u64>,
}

/// What is kept of a job for the replay.
struct Kept {
    number: u32,
    kind: u32,
    submit: u32,
    start: Option<u32>,
    end: u32,
    minutes: Option<u32>,
    gpus: u32,
    is_rejected: bool,
    /// For each summed TRES, what the job asks for. What it is charged follows, if that differs.
    amounts: Rc<[u64]>,
}

pub struct Replay<'a> {
    site: &'a BeforeAndAfter<'a>,
    places: HashMap<JobKind, Option<u32>>,
    kinds: Vec<Kind<'a>>,
    /// Each TRES that a limit on jobs together counts, anywhere on the site.
    summed: Vec<Tres>,
    shapes: HashSet<Rc<[u64]>>,
    kept: Vec<Kept>,
    rows: BTreeMap<(Name, Verdict), (u64, u64, BTreeSet<u32>)>,
    impact: PastImpact,
}

impl<'a> Replay<'a> {
    pub fn new(site: &'a BeforeAndAfter<'a>, cluster: &Name) -> Self {
        let limits = site
            .after
            .limit_holders()
            .flat_map(|(_, record)| record.limits());
        let summed = limits.filter(|(key, _)| key.attribute.row().sum.is_some());
        Self {
            site,
            places: HashMap::new(),
            kinds: Vec::new(),
            summed: Vec::from_iter(BTreeSet::from_iter(
                summed.filter_map(|(key, _)| key.tres().cloned()),
            )),
            shapes: HashSet::new(),
            kept: Vec::new(),
            rows: BTreeMap::new(),
            impact: PastImpact {
                cluster: cluster.clone(),
                ..PastImpact::default()
            },
        }
    }

    pub fn add(&mut self, job: &PastJob) {
        if let Some(start) = job.start {
            self.impact.jobs += 1;
            self.impact.first_start =
                Some(self.impact.first_start.map_or(start, |it| it.min(start)));
        }
        let Some(at) = self.place_of(job) else { return };
        let (kind, asked) = (&self.kinds[at as usize], as_checked(job));
        let all = [&asked, &job.allocated].into_iter();
        let mut amounts = Vec::from_iter(all.flat_map(|of| {
            self.summed
                .iter()
                .map(|it| of.get(it).copied().unwrap_or(0))
        }));
        if amounts[..self.summed.len()] == amounts[self.summed.len()..] {
            amounts.truncate(self.summed.len());
        }
        let verdict = job
            .start
            .and_then(|start| kind.judge_alone(job, asked, job.end.saturating_sub(start)));
        let kept = Kept {
            number: job.number,
            kind: at,
            submit: job.submit,
            start: job.start,
            end: job.end,
            minutes: job.time_limit.and_then(|it| it.try_into().ok()),
            gpus: Tres::new(Tres::GPU)
                .amount_in(&job.allocated)
                .try_into()
                .unwrap_or(u32::MAX),
            is_rejected: false,
            amounts: self
                .shapes
                .get(&amounts[..])
                .cloned()
                .unwrap_or_else(|| amounts.into()),
        };
        match verdict {
            Some(verdict) => self.count(&kept, verdict),
            None => {
                if self.shapes.len() < MAX_SHAPES {
                    self.shapes.insert(kept.amounts.clone());
                }
                self.kept.push(kept);
            }
        }
    }

    fn place_of(&mut self, job: &PastJob) -> Option<u32> {
        let kind = JobKind {
            user: job.user.clone(),
            account: job.account.clone(),
            partition: job.partition.clone(),
            qos: job.qos.clone(),
        };
        *self.places.entry(kind).or_insert_with_key(|kind| {
            let (old, mut new) = self.site.limits_of(kind)?;
            // What is in use today has no say in the past.
            new.policy
                .bounds
                .iter_mut()
                .for_each(|it| (it.used, it.reserved) = (None, 0));
            if new.changed.is_empty() {
                new.policy.bounds = Vec::new();
            }
            let given_minutes = old.minutes_from_limits(&Demand::default());
            self.kinds.push(Kind {
                user: kind.user.clone(),
                new,
                given_minutes,
            });
            u32::try_from(self.kinds.len() - 1).ok()
        })
    }

    fn count(&mut self, job: &Kept, verdict: Verdict) {
        let Some(start) = job.start else { return };
        let user = self.kinds[job.kind as usize].user.clone();
        let (jobs, gpu_seconds, examples) = self.rows.entry((user, verdict)).or_default();
        *jobs += 1;
        *gpu_seconds = gpu_seconds
            .saturating_add(u64::from(job.gpus) * u64::from(job.end.saturating_sub(start)));
        examples.insert(job.number);
        if examples.len() > EXAMPLES {
            examples.pop_first();
        }
    }

    pub fn finish(mut self) -> PastImpact {
        self.shapes = HashSet::new();
        let mut jobs = std::mem::take(&mut self.kept);
        self.replay(&mut jobs, Moment::Submit);
        jobs.retain(|job| job.start.is_some() && !job.is_rejected);
        self.replay(&mut jobs, Moment::Start);
        let rows = self
            .rows
            .into_iter()
            .map(
                |((user, verdict), (jobs, gpu_seconds, examples))| UserImpact {
                    user,
                    fate: verdict.fate,
                    cause: verdict.cause,
                    is_estimate: verdict.is_estimate,
                    jobs,
                    gpu_seconds,
                    examples: Vec::from_iter(examples),
                },
            );
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|row| Reverse((row.gpu_seconds, row.jobs)));
        PastImpact {
            rows,
            ..self.impact
        }
    }

    /// A job that is held here adds to no sum. In truth it would have run later, and may then have held others.
    fn replay(&mut self, jobs: &mut [Kept], moment: Moment) {
        let mut ledger = Ledger::default();
        for limit in self.kinds.iter().flat_map(|it| &it.new.changed) {
            if let Some(owner) = &limit.owner
                && limit.key.attribute.counts_submitted_jobs() == (moment == Moment::Submit)
            {
                ledger.watch(owner, limit.key);
                self.impact.has_replay = true;
            }
        }
        let places = Vec::from_iter(self.kinds.iter().map(|it| ledger.places_of(&it.new.owners)));
        jobs.sort_unstable_by_key(|job| (moment.of(job), job.number));
        let mut under_way: BinaryHeap<Reverse<(u32, usize)>> = BinaryHeap::new();
        for at in 0..jobs.len() {
            let (now, own) = (moment.of(&jobs[at]), &places[jobs[at].kind as usize]);
            if own.is_empty() {
                continue;
            }
            while let Some(&Reverse((end, earlier))) = under_way.peek().filter(|it| it.0.0 <= now) {
                let job = &jobs[earlier];
                self.with_charge(job, moment, |it| {
                    ledger.end(&places[job.kind as usize], it, end.into())
                });
                under_way.pop();
            }
            let job = &mut jobs[at];
            let demand = Demand {
                tres: self.amounts(&job.amounts),
                minutes: job.minutes.map(u64::from),
                ..Demand::default()
            };
            if let Some(verdict) =
                self.kinds[job.kind as usize].judge_together(demand, &ledger, moment, now)
            {
                job.is_rejected = true;
                self.count(job, verdict);
            } else {
                self.with_charge(job, moment, |it| ledger.start(own, it));
                // A job that ends in the second in which it began has still run beside the others of that second.
                under_way.push(Reverse((job.end.max(now.saturating_add(1)), at)));
            }
        }
    }

    fn amounts(&self, amounts: &[u64]) -> Amounts {
        self.summed
            .iter()
            .cloned()
            .zip(amounts.iter().copied())
            .collect()
    }

    fn with_charge(&self, job: &Kept, moment: Moment, book: impl FnOnce(Charge)) {
        let start = moment.of(job).into();
        book(Charge {
            tres: &self.amounts(&job.amounts[job.amounts.len() - self.summed.len()..]),
            jobs: 1,
            usage_factor: self.kinds[job.kind as usize].new.policy.usage_factor(),
            start,
            deadline: deadline(start, job.minutes.map(u64::from)),
        });
    }
}

/// The limits on submitted jobs are checked at submission, and the others at the start.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Moment {
    Submit,
    Start,
}

impl Moment {
    fn of(self, job: &Kept) -> u32 {
        match self {
            Self::Submit => job.submit,
            Self::Start => job.start.unwrap_or(job.submit),
        }
    }
}

impl Kind<'_> {
    /// Judges the job on an idle cluster. `seconds` is how long it ran.
    fn judge_alone(&self, job: &PastJob, asked: Amounts, seconds: u32) -> Option<Verdict> {
        let NewLimits {
            policy,
            loss,
            changed,
            ..
        } = &self.new;
        if let Some(cause) = loss.clone() {
            return Some(Verdict {
                fate: Fate::Rejected,
                cause,
                is_estimate: false,
            });
        }
        changed.first()?;
        let mut submitted = Demand {
            tres: job.requested.clone(),
            minutes: job.time_limit,
            ..Demand::default()
        };
        if job.time_limit.is_none() {
            submitted.minutes = policy.minutes_from_limits(&submitted);
            submitted.is_timed_by_slurm = true;
        }
        let placed = Demand {
            tres: asked,
            ..submitted.clone()
        };
        // The database does not say whether the job named its time limit, or Slurm gave it that.
        let may_be_untimed = job.time_limit.is_some()
            && policy.partition.default_time.is_none()
            && [self.given_minutes, policy.partition.max_time].contains(&job.time_limit);
        let rejections = policy
            .rejections(&submitted)
            .map(|it| (Fate::Rejected, it.clone()));
        let holds = policy
            .holds(&placed)
            .map(|it| (Fate::NeverStarts, it.bound));
        let cuts = policy.in_force().filter(|bound| {
            let is_source = submitted.is_timed_by_slurm && Some(bound.amount) == submitted.minutes;
            is_source
                && bound.key.shape() == Shape::Minutes
                && u64::from(seconds) / 60 >= bound.amount
        });
        let all = rejections
            .chain(holds)
            .chain(cuts.map(|it| (Fate::EndedEarly, it.clone())));
        let verdicts = all
            .filter(|(_, bound)| self.new.change_of(bound).is_some())
            .map(|(fate, bound)| Verdict {
                fate,
                cause: Cause::of(&bound),
                is_estimate: may_be_untimed
                    && matches!(bound.key.shape(), Shape::Minutes | Shape::TresMinutes),
            });
        verdicts.min_by_key(|it| it.is_estimate)
    }

    fn judge_together(
        &self,
        demand: Demand,
        ledger: &Ledger,
        moment: Moment,
        now: u32,
    ) -> Option<Verdict> {
        let policy = &self.new.policy;
        policy.in_force().find_map(|bound| {
            let owner = self.new.change_of(bound)?.owner.as_ref()?;
            let (used, reserved) = ledger.taken(owner, bound.key, now.into());
            let fate = match (moment, bound.key.attribute.counts_submitted_jobs()) {
                (Moment::Submit, true) if used >= bound.amount => Fate::Rejected,
                (Moment::Start, false) => {
                    let then = Bound {
                        used: Some(used),
                        reserved,
                        overrides: Vec::new(),
                        origin: bound.origin.clone(),
                        ..*bound
                    };
                    let hold = policy
                        .weigh(&then, &demand)
                        .filter(|it| it.is_held() && !it.is_endless);
                    hold.map(|_| Fate::Waits)?
                }
                _ => return None,
            };
            Some(Verdict {
                fate,
                cause: Cause::of(bound),
                is_estimate: true,
            })
        })
    }
}

/// What Slurm holds against the limits once it has picked the nodes. A type counts there only if the job names it, or
/// gets whole nodes, which shows in more GPUs on each node than it asked for.
fn as_checked(job: &PastJob) -> Amounts {
    let gpu = Tres::new(Tres::GPU);
    let on_each = |of: &Amounts| {
        gpu.amount_in(of)
            .div_ceil(of.get("node").copied().unwrap_or(1).max(1))
    };
    let has_whole_nodes = on_each(&job.allocated) > on_each(&job.requested);
    let mut amounts = job.allocated.clone();
    amounts.retain(|tres, _| {
        has_whole_nodes || !tres.as_str().contains(':') || job.requested.contains_key(tres)
    });
    amounts
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::shown::read_amounts;
    use crate::testing::Advised;

    /// Makes a job of ada that ran from one hour to another, with a time limit of ten hours.
    fn ran(number: u32, hours: [u32; 2], tres: &str) -> PastJob {
        PastJob {
            number,
            user: Name::new("ada"),
            account: Name::new("chem"),
            partition: Name::new("gpu"),
            qos: Name::new("normal"),
            submit: 0,
            start: Some(hours[0] * 3600),
            end: hours[1] * 3600,
            time_limit: Some(600),
            requested: read_amounts(tres),
            allocated: read_amounts(tres),
        }
    }

    fn impact(jobs: &[PastJob], line: &str) -> Vec<String> {
        let site = Advised::by(crate::finding::Code::USAGE);
        let plan = site.site.plan(line);
        let sides = BeforeAndAfter {
            before: &plan.before,
            after: &plan.after,
            live: &site.live,
            new_names: plan.renamed().collect(),
        };
        let mut replay = Replay::new(&sides, &Name::new("alpha"));
        jobs.iter().for_each(|job| replay.add(job));
        Vec::from_iter(replay.finish().rows.iter().map(|it| {
            let estimate = if it.is_estimate { "?" } else { "" };
            format!(
                "{:?}{estimate} {:?} {} h",
                it.fate,
                it.examples,
                it.gpu_seconds / 3600
            )
        }))
    }

    #[test]
    fn jobs_together_are_replayed_at_their_times() {
        let jobs = [
            ran(4, [3, 4], "gres/gpu=1"),
            ran(1, [0, 2], "gres/gpu=2"),
            ran(2, [1, 3], "gres/gpu=2"),
            ran(3, [2, 5], "gres/gpu=2"),
            ran(5, [9, 10], "gres/gpu=4"),
        ];
        for (line, wanted) in [
            (
                "user ada set GrpTRES=gres/gpu=3",
                &["NeverStarts [5] 4 h", "Waits? [2] 4 h"][..],
            ),
            ("qos normal set MaxTRESPU=gres/gpu=4", &[]),
            ("qos normal set MaxJobsPU=1", &["Waits? [2, 4] 5 h"]),
            (
                "account science set GrpTRESMins=gres/gpu=400",
                &["Waits? [4, 5] 5 h"],
            ),
            ("account science set GrpTRESRunMins=gres/gpu=2400", &[]),
            (
                "account chem set GrpTRESRunMins=gres/gpu=2000",
                &["NeverStarts [5] 4 h", "Waits? [2] 4 h"],
            ),
            ("user ada set MaxSubmitJobs=3", &["Rejected? [4, 5] 5 h"]),
            (
                "qos normal set MaxTRES=gres/gpu=2 Flags=DenyOnLimit",
                &["Rejected [5] 4 h"],
            ),
            (
                "user ada set QOS=workgroup",
                &["Rejected [1, 2, 3, 4, 5] 19 h"],
            ),
            ("user bo set MaxJobs=0", &[]),
        ] {
            assert_eq!(impact(&jobs, &format!("modify {line}")), wanted, "{line}");
        }
    }

    #[test]
    fn a_job_adds_to_a_sum_that_its_own_qos_spares_it() {
        let other = PastJob {
            qos: Name::new("workgroup"),
            ..ran(1, [0, 2], "cpu=8")
        };
        let jobs = [other, ran(2, [1, 3], "cpu=8")];
        assert_eq!(
            impact(&jobs, "modify account chem set GrpTRES=cpu=10"),
            ["Waits? [2] 0 h"]
        );
    }

    #[test]
    fn a_job_without_a_time_limit_gets_the_new_one() {
        let untimed = |number, hours| PastJob {
            time_limit: None,
            ..ran(number, hours, "gres/gpu=1")
        };
        let jobs = [
            untimed(1, [0, 1]),
            untimed(2, [0, 3]),
            ran(3, [0, 1], "gres/gpu=1"),
        ];
        assert_eq!(
            impact(&jobs, "modify user ada set MaxWall=120"),
            ["EndedEarly [2] 3 h", "NeverStarts [3] 1 h"]
        );
    }
}
