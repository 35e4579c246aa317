//! The site's names, kept for a moment, so that Tab is quick even when Slurm is slow or down.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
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
    let path = path(&slurm, list);
    let kept = path.as_ref().and_then(|path| fs::read_to_string(path).ok());
    let age = path
        .as_ref()
        .and_then(|path| path.metadata().ok()?.modified().ok()?.elapsed().ok());
    let text = match kept {
        Some(text) if age.is_some_and(|age| age < LIFETIME) => text,
        // A failure is kept too, with the old names, or each Tab would wait.
        old => {
            let text = slurm
                .names(list)
                .map_or_else(|_| old.unwrap_or_default(), |names| names.join("\n"));
            path.and_then(|path| keep(&path, &text));
            text
        }
    };
    text.lines()
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}

/// Home folders are shared between the head nodes of different sites.
fn path(slurm: &Slurm, list: NameList) -> Option<PathBuf> {
    let mut site = DefaultHasher::new();
    (
        slurm.program(),
        rustix::system::uname().nodename(),
        ["SLURM_CONF", "SLURM_CONF_SERVER"].map(std::env::var_os),
    )
        .hash(&mut site);
    Some(config::cache_folder()?.join(format!("{:x}-{list:?}", site.finish())))
}

fn keep(path: &Path, text: &str) -> Option<()> {
    DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(path.parent()?)
        .ok()?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent()?).ok()?;
    file.write_all(text.as_bytes()).ok()?;
    file.persist(path).ok().map(drop)
}
