//! The site's names, kept for a moment, so that Tab is quick even when Slurm is slow or down.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::cli::config::{self, Config};
use crate::slurm::{NameList, Slurm};

const LIFETIME: Duration = Duration::from_secs(30);
const DEADLINE: Duration = Duration::from_millis(900);

pub fn names(config: &Config, list: NameList) -> Vec<String> {
    let Ok(slurm) = Slurm::find(config.sacctmgr.as_ref(), DEADLINE, DEADLINE) else {
        return Vec::new();
    };
    let path = cache_file(&slurm, list);
    let text = match path.as_deref().and_then(text_and_age) {
        Some((text, age)) if age < LIFETIME => text,
        // After a failure the old names are saved again, or each Tab would wait.
        old => {
            let text = slurm
                .names(list)
                .map_or_else(|_| old.unwrap_or_default().0, |names| names.join("\n"));
            path.and_then(|path| save(&path, &text));
            text
        }
    };
    text.lines()
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Each site has files of its own, since the head nodes of different sites may share home folders.
fn cache_file(slurm: &Slurm, list: NameList) -> Option<PathBuf> {
    let mut site = DefaultHasher::new();
    let variables = ["SLURM_CONF", "SLURM_CONF_SERVER"].map(std::env::var_os);
    (
        slurm.program(),
        rustix::system::uname().nodename(),
        variables,
    )
        .hash(&mut site);
    Some(config::make_cache_folder()?.join(format!("{:x}-{list:?}", site.finish())))
}

fn text_and_age(path: &Path) -> Option<(String, Duration)> {
    let age = path.metadata().ok()?.modified().ok()?.elapsed();
    Some((fs::read_to_string(path).ok()?, age.unwrap_or(Duration::MAX)))
}

fn save(path: &Path, text: &str) -> Option<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    file.write_all(text.as_bytes()).ok()?;
    file.persist(path).ok().map(drop)
}
