use anyhow::Result;

use super::activity::ActivityQuery;
use super::assoc_mgr;
use super::client::Slurm;
use crate::model::{Activity, Name, RecordId};

impl Slurm {
    /// `local` is the cluster whose slurmctld answers without being named.
    pub fn usage_on<'a>(
        &self,
        cluster: &Name,
        local: Option<&Name>,
        ids: impl IntoIterator<Item = &'a RecordId>,
    ) -> Result<Activity> {
        let query = ActivityQuery::default().with_usage(ids);
        let mut text = String::new();
        for mut words in query.usage_questions() {
            if local != Some(cluster) {
                words.insert(0, format!("--clusters={cluster}"));
            }
            let words = Vec::from_iter(["-o"].into_iter().chain(words.iter().map(String::as_str)));
            text += &self.ask_controller("scontrol", &words)?;
        }
        Ok(Activity::new(assoc_mgr::read(&text), Vec::new()))
    }
}
