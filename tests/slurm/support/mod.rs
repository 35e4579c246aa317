mod cluster;
mod controller;
mod database;
mod own_values;
mod random;
mod run;
mod sandbox;
mod site;
mod team;
mod terminal;

pub use cluster::{Cluster, SMALL};
pub use database::{State, delta};
pub use own_values::{own_values, set_own};
pub use random::{Random, number_in};
pub use run::{OURS, Run, offline, run, words};
pub use sandbox::script;
pub use site::Site;
pub use team::Team;
pub use terminal::Terminal;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub const JOURNAL: &str = ".local/state/safe-sacctmgr/journal.jsonl";

#[track_caller]
pub fn eventually<T>(what: &str, seconds: u64, mut look: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(
            started.elapsed() < Duration::from_secs(seconds),
            "waited in vain for {what}"
        );
        // Each look starts programs, so a long wait looks less often.
        std::thread::sleep(
            Duration::from_millis(50) + started.elapsed().min(Duration::from_secs(10)) / 8,
        );
    }
}

/// A program from PATH, or else from the distribution's package of that name.
pub fn tool(name: &str) -> PathBuf {
    which::which(name).unwrap_or_else(|_| {
        PathBuf::from(script("unpack", &[name, name]))
            .join("usr/bin")
            .join(name)
    })
}

/// A sandbox of this release, or a loud skip where the machine cannot get it.
macro_rules! site {
    ($how:ident, $release:expr) => {
        match $crate::support::Site::can_get($release) {
            true => $crate::support::Site::$how($release),
            false => return,
        }
    };
}

/// A team whose timer has run once, or a loud skip where the machine cannot have one.
macro_rules! team {
    ($release:expr, $admins:expr) => {
        match $crate::support::Team::new($release, $admins) {
            Some(team) => {
                team.by("root", "S expire --yes").exits(0);
                team
            }
            None => return,
        }
    };
}

/// Makes a test of `fn NAME(release: &str)` for each release.
macro_rules! on_releases {
    ($name:ident) => {
        on_releases!($name: slurm_20_11 "20.11", slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
    };
    ($name:ident: $($test:ident $release:literal),*) => {
        mod $name {
            $(#[test] fn $test() { super::$name($crate::support::Site::under_test($release)) })*
        }
    };
}
