//! The RawUsage that the slurmctld of any cluster keeps.

use anyhow::Result;

use super::assoc_mgr;
use super::client::Slurm;
use super::load::LoadQuery;
use crate::model::{Load, Name, RecordId};

impl Slurm {
    /// `local` is the cluster whose slurmctld answers without being named.
    pub fn usage_on<'a>(
        &self,
        cluster: &Name,
        local: Option<&Name>,
        ids: impl IntoIterator<Item = &'a RecordId>,
    ) -> Result<Load> {
        let mut query = LoadQuery::default();
        ids.into_iter().for_each(|id| query.add_usage(id));
        let mut text = String::new();
        for mut words in query.usage_questions() {
            if local != Some(cluster) {
                words.insert(0, format!("--clusters={cluster}"));
            }
            let words = Vec::from_iter(["-o"].into_iter().chain(words.iter().map(String::as_str)));
            text += &self.ask_controller("scontrol", &words)?;
        }
        Ok(Load::new(assoc_mgr::read(&text), Vec::new()))
    }
}
