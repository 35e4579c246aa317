//! Small texts about a site, kept from run to run. Losing one costs only time.

use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::time::Duration;

use super::client::Slurm;

impl Slurm {
    /// With its age.
    pub fn recall(&self, name: &str) -> Option<(String, Duration)> {
        let path = self.cache_file(name)?;
        let age = path.metadata().ok()?.modified().ok()?.elapsed();
        Some((fs::read_to_string(path).ok()?, age.unwrap_or(Duration::MAX)))
    }

    pub fn keep(&self, name: &str, text: &str) -> Option<()> {
        let (folder, path) = (self.cache_folder.as_ref()?, self.cache_file(name)?);
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(folder)
            .ok()?;
        let mut file = tempfile::NamedTempFile::new_in(folder).ok()?;
        file.write_all(text.as_bytes()).ok()?;
        file.persist(path).ok().map(drop)
    }

    /// Home folders are shared between the head nodes of different sites.
    fn cache_file(&self, name: &str) -> Option<PathBuf> {
        let mut site = DefaultHasher::new();
        (
            self.program(),
            rustix::system::uname().nodename(),
            ["SLURM_CONF", "SLURM_CONF_SERVER"].map(std::env::var_os),
        )
            .hash(&mut site);
        Some(
            self.cache_folder
                .as_ref()?
                .join(format!("{:x}-{name}", site.finish())),
        )
    }
}
