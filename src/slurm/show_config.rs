//! `Key = value` lines, as both `sacctmgr show config` and `scontrol show config` print them.

use anyhow::{Context, Result};

use crate::model::{Name, Release, Snapshot};

#[derive(Clone, Copy)]
pub struct ShownConfig<'a>(pub &'a str);

impl<'a> ShownConfig<'a> {
    /// sacctmgr prints some keys twice, once from slurm.conf and once from slurmdbd.
    pub fn all(self, key: &str) -> impl Iterator<Item = &'a str> {
        let pairs = self.0.lines().filter_map(|line| line.split_once('='));
        pairs
            .filter(move |(name, _)| name.trim() == key)
            .map(|(_, value)| value.trim())
    }

    pub fn get(self, key: &str) -> Option<&'a str> {
        self.all(key)
            .next()
            .filter(|value| !matches!(*value, "" | "(null)"))
    }

    pub fn names(self, key: &str) -> Vec<Name> {
        self.get(key).map(Name::list).unwrap_or_default()
    }

    pub fn server_release(self) -> Option<Release> {
        Release::parse(self.get("SLURMDBD_VERSION")?)
    }

    /// Notes what sacctmgr tells of its slurmdbd.
    pub fn describe(self, snapshot: &mut Snapshot) -> Result<()> {
        let (host, port) = (self
            .get("AccountingStorageHost")
            .zip(self.get("AccountingStoragePort")))
        .context("sacctmgr show config does not name slurmdbd's host")?;
        snapshot.site = format!("{}:{port}", host_name(host));
        snapshot.client_release = self.get("SLURM_VERSION").and_then(Release::parse);
        snapshot.release = self.server_release().or(snapshot.client_release);
        snapshot.default_qos = self.names("DefaultQOS");
        snapshot.allows_no_default = self
            .get("AllowNoDefAcct")
            .is_some_and(|it| it.eq_ignore_ascii_case("yes"));
        let keeps_case = |it: &Name| ["preservecaseuser", "preservecaseall"].contains(&it.as_str());
        snapshot.preserves_user_case = self
            .server_release()
            .map(|_| self.names("Parameters").iter().any(keeps_case));
        snapshot.private = self
            .all("PrivateData")
            .any(|value| value.contains("users") || value.contains("accounts"));
        Ok(())
    }
}

/// The same slurmdbd is localhost on one node and has a name on the next.
fn host_name(host: &str) -> String {
    let host = host.trim_end_matches('.').to_ascii_lowercase();
    if matches!(host.as_str(), "localhost" | "::1") || host.starts_with("127.") {
        let system = rustix::system::uname();
        return system.nodename().to_string_lossy().to_ascii_lowercase();
    }
    host
}

#[cfg(test)]
mod tests {
    use super::{ShownConfig, Snapshot};

    #[test]
    fn a_site_is_named_by_the_whole_host() {
        let mut snapshot = Snapshot::default();
        ShownConfig(
            "AccountingStorageHost = Slurm.test.example.org.\nAccountingStoragePort = 6819",
        )
        .describe(&mut snapshot)
        .unwrap();
        assert_eq!(snapshot.site, "slurm.test.example.org:6819");
    }
}
