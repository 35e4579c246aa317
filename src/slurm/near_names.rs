//! Finds the name that a mistyped one is near. The site's names are read only once a name has matched nothing.

use std::collections::BTreeMap;

use super::client::Slurm;
use crate::finding::Finding;
use crate::model::{Kind, Name};
use crate::text::{nearest, quoted};

/// Each search goes over all names of the site, and only the first few errors are read by anybody.
const MAX_SEARCHES: usize = 30;

impl Slurm {
    /// Adds the near name to each finding about a user, account, cluster or QOS that the site does not have.
    pub fn suggest_names(&self, findings: &mut [Finding]) {
        let mut known: BTreeMap<Kind, Vec<Name>> = BTreeMap::new();
        let absent = findings
            .iter_mut()
            .filter_map(|it| Some((it.absent.take()?, it)));
        for (id, finding) in absent.take(MAX_SEARCHES) {
            let names = known
                .entry(id.kind())
                .or_insert_with(|| self.names_of(id.kind()).unwrap_or_default());
            let slips = if id.name().len() < 4 { 1 } else { 2 };
            if !names.contains(id.name())
                && let Some(meant) = nearest(id.name(), names.iter().map(Name::as_str), slips)
            {
                let question = format!("did you mean {}?", quoted(meant));
                finding.help = Some(match finding.help.take() {
                    Some(help) => format!("{question} If not, {help}"),
                    None => question,
                });
            }
        }
    }
}
