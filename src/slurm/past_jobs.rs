//! Reads the jobs of a past span from sacct.
//!
//! sacct keeps its whole answer in memory, at 6 kB a job, and prints nothing before it has all. So the span is read in
//! windows, from the present backwards.

use std::collections::VecDeque;
use std::ops::Range;

use anyhow::{Context, Result};
use jiff::Span;

use super::client::{SHOW, Slurm, answer_of};
use super::conditions;
use super::show_config::ShownConfig;
use crate::model::{Name, Names, PastJob, Quirk, Release, shown};
use crate::process::Child;

const COLUMNS: &str = "--format=JobIDRaw,Submit,Eligible,Start,End,TimelimitRaw,ReqTRES,AllocTRES,Partition,QOS,User,Account";
/// A window aims at this many jobs.
const WINDOW_JOBS: u64 = 22_000;
/// Each window costs slurmdbd a pass over the span's jobs. So in a very long history, a window has this part of all
/// that were read.
const LEAST_PART: u64 = 48;
const FIRST_WINDOW_SECONDS: u32 = 3600;
/// From this length on, windows grow slowly, since a busy time may lie just before a quiet one.
const LONG_WINDOW_SECONDS: u32 = 9 * 3600;
/// While one sacct prints, slurmdbd answers the next.
const AT_ONCE: usize = 2;

/// What slurmdbd keeps from a reader of past jobs.
pub struct HiddenJobs {
    /// Whether PrivateData hides others' jobs from the caller, or `None` if slurmdbd does not tell.
    pub is_private: Option<bool>,
    /// How long slurmdbd keeps a job, with its own words for that.
    pub purge: Option<(Span, String)>,
    pub is_purge_untold: bool,
}

impl Slurm {
    /// Gives `take` each job once that was in the queue in that span. With no `accounts`, all are read.
    pub fn each_past_job(
        &self,
        span: Range<u32>,
        accounts: &Names,
        mut take: impl FnMut(&PastJob),
    ) -> Result<()> {
        let mut waiting: VecDeque<(Range<u32>, Child)> = VecDeque::new();
        let (mut unread_end, mut length, mut fitting, mut total) =
            (span.end, FIRST_WINDOW_SECONDS, u32::MAX, 0);
        loop {
            while waiting.len() < AT_ONCE && unread_end > span.start {
                length = length.min(fitting);
                let window = unread_end.saturating_sub(length).max(span.start)..unread_end;
                (unread_end, length) = (window.start, grown(length));
                waiting.push_back((window.clone(), self.start_sacct(&window, accounts)?));
            }
            let Some((window, child)) = waiting.pop_front() else {
                return Ok(());
            };
            let mut count = 0;
            // A large answer takes slurmdbd much longer than any call of sacctmgr.
            let output = child.each_line(self.timeout * 10, |line| {
                let (job, eligible) = read_past_job(line, span.end).with_context(|| {
                    format!(
                        "sacct printed a line that is no job: {}",
                        crate::text::quoted(line)
                    )
                })?;
                // A job is in each window from the one in which it became eligible to its end.
                if window.contains(&eligible.clamp(span.start, span.end - 1)) {
                    count += 1;
                    take(&job);
                }
                Ok(())
            })?;
            answer_of("sacct", output)?;
            total += count;
            let seconds = WINDOW_JOBS.max(total / LEAST_PART)
                * u64::from(window.end - window.start)
                / count.max(1);
            fitting = u32::try_from(seconds).unwrap_or(u32::MAX).max(60);
        }
    }

    fn start_sacct(&self, window: &Range<u32>, accounts: &Names) -> Result<Child> {
        let times = [
            format!("--starttime=uts{}", window.start),
            format!("--endtime=uts{}", window.end),
        ];
        let accounts =
            conditions::list("--accounts", accounts).filter(|it| conditions::is_usable(it));
        let mut words = vec![
            "--allusers",
            "--allocations",
            "--duplicates",
            "-nP",
            "--noconvert",
            COLUMNS,
        ];
        words.extend(times.iter().chain(&accounts).map(String::as_str));
        let mut command = self.companion("sacct", &words)?;
        command.env("SLURM_TIME_FORMAT", "%s");
        Child::start("sacct", command)
    }

    pub fn hidden_jobs(&self) -> Result<HiddenJobs> {
        let text = self.ask(&[&SHOW[..], &["config"]].concat())?;
        let config = ShownConfig(&text);
        let purge = config
            .get("PurgeJobAfter")
            .map(|it| it.trim_end_matches('*'));
        let keeps_private = config.all("PrivateData").any(|it| it.contains("jobs"));
        let release = config.get("SLURM_VERSION").and_then(Release::parse);
        let is_told = purge.is_some() && !Quirk::HidesPrivateData.is_in(release);
        Ok(HiddenJobs {
            is_private: match is_told && !keeps_private || !self.denies_read(false) {
                true => Some(false),
                false => is_told.then_some(true),
            },
            purge: purge.and_then(|it| Some((it.parse().ok()?, it.to_owned()))),
            is_purge_untold: purge.is_none(),
        })
    }
}

fn grown(seconds: u32) -> u32 {
    let slowly = seconds.saturating_add(seconds / 8);
    slowly.max(seconds.saturating_mul(3).min(LONG_WINDOW_SECONDS))
}

/// Gives the job, and the time at which it became eligible.
pub(super) fn read_past_job(line: &str, now: u32) -> Option<(PastJob, u32)> {
    let [
        number,
        submit,
        eligible,
        start,
        end,
        minutes,
        requested,
        allocated,
        partitions,
        qos,
        user,
        account,
    ] = <[&str; 12]>::try_from(Vec::from_iter(line.splitn(12, '|'))).ok()?;
    let submit = submit.parse().ok()?;
    let job = PastJob {
        number: number.parse().ok()?,
        user: Name::new(user),
        account: Name::new(account),
        partition: Name::new(partitions.split(',').next()?),
        qos: Name::new(qos),
        submit,
        // Older releases give a start to a job that was cancelled in the queue.
        start: start
            .parse()
            .ok()
            .filter(|it| *it > 0 && !allocated.is_empty()),
        end: end.parse().unwrap_or(now),
        time_limit: minutes
            .parse()
            .ok()
            .filter(|it| (1..365 * 1440).contains(it)),
        requested: shown::read_amounts(requested),
        allocated: shown::read_amounts(allocated),
    };
    Some((job, eligible.parse().unwrap_or(submit)))
}
