//! The jobs under each record, and whether PrivateData hides others.

use std::collections::HashMap;

use super::jobs::job_records;
use crate::model::{Attribute, Job, Live, RecordId, Snapshot, UsageKey};

pub struct Queue<'a> {
    live: &'a Live,
    by_record: HashMap<&'a RecordId, Vec<&'a Job>>,
    is_all_shown: bool,
}

impl<'a> Queue<'a> {
    pub fn new(state: &'a Snapshot, live: &'a Live) -> Self {
        let mut queue = Self {
            live,
            by_record: HashMap::new(),
            is_all_shown: true,
        };
        let Some(controller) = &live.controller else {
            return queue;
        };
        for job in &live.activity.jobs {
            for id in job_records(state, controller, job) {
                queue.by_record.entry(id).or_default().push(job);
            }
        }
        // Each job is in some QOS, whose counts anybody may see.
        queue.is_all_shown = !controller.keeps_private("jobs")
            || state.all_qos().all(|(id, _)| queue.matches_count(id));
        queue
    }

    pub fn under(&self, id: &RecordId) -> &[&'a Job] {
        self.by_record.get(id).map_or(&[], Vec::as_slice)
    }

    /// Whether `under` has all of the record's jobs.
    pub fn is_whole(&self, id: &RecordId) -> bool {
        self.live.has_activity_for(id) && (self.is_all_shown || self.matches_count(id))
    }

    fn matches_count(&self, id: &RecordId) -> bool {
        let (activity, owner) = (&self.live.activity, UsageKey::Record(id.clone()));
        let counted = activity.used(&owner, &Attribute::GrpSubmitJobs.into());
        let shown: u64 = self.under(id).iter().map(|job| job.tasks).sum();
        activity.has_usage(id) && counted.unwrap_or(0) <= shown
    }
}
