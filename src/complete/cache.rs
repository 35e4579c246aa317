//! The site's names, kept for a moment, so that Tab is quick even when Slurm is slow or down.

use std::time::Duration;

use crate::cli::config::{self, Config};
use crate::slurm::{NameList, Slurm};

const LIFETIME: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_millis(900);

pub fn names(config: &Config, list: NameList) -> Vec<String> {
    let Ok(slurm) = Slurm::find(config.sacctmgr.as_ref(), DEADLINE, DEADLINE) else {
        return Vec::new();
    };
    let (slurm, name) = (
        slurm.caching_in(config::cache_folder()),
        format!("{list:?}"),
    );
    let text = match slurm.recall(&name) {
        Some((text, age)) if age < LIFETIME => text,
        // A failure is kept too, with the old names, or each Tab would wait.
        old => {
            let old = || old.unwrap_or_default().0;
            let text = slurm
                .names(list)
                .map_or_else(|_| old(), |names| names.join("\n"));
            slurm.keep(&name, &text);
            text
        }
    };
    text.lines()
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}
