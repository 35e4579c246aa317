//! The daemons of one test site. Each release is set up once, and its sandboxes start as copies.
//! A used sandbox keeps its MariaDB for the next test, since starting that is half of the cost of a copy.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

use super::database::{Database, Tables};
use super::{State, run, words};

/// The releases that this machine can get, newest first.
pub static RELEASES: LazyLock<Vec<String>> =
    LazyLock::new(|| words(&script("sandbox", &["releases"])));

pub const RELEASES_UNDER_TEST: [&str; 4] = ["20.11", "22.05", "24.11", "26.05"];

pub static NO_DELAY_LIBRARY: LazyLock<String> =
    LazyLock::new(|| script("unpack", &["--cache"]) + "/no-delay.so");

/// Sandboxes that run, and whose records are as seeded.
pub static IDLE: Pool = Pool(Mutex::new(Vec::new()));
/// Sandboxes whose files and tables are as in a new copy, and whose Slurm is stopped.
static CLEARED: Pool = Pool(Mutex::new(Vec::new()));

pub struct Pool(Mutex<Vec<Sandbox>>);

impl Pool {
    pub fn take(&self, release: &str) -> Option<Sandbox> {
        let mut all = self.0.lock().unwrap();
        let at = all.iter().position(|it| it.release == release)?;
        Some(all.remove(at))
    }

    pub fn put(&self, sandbox: Sandbox) {
        self.0.lock().unwrap().push(sandbox);
    }
}

/// The release of the Slurm that is installed in SANDBOX_SLURM, and its halted sandbox.
static GIVEN: LazyLock<Option<(String, PathBuf)>> = LazyLock::new(|| {
    let dir = halted(&std::env::var("SANDBOX_SLURM").ok()?);
    Some((release_in(&dir), dir))
});

pub fn given_release() -> Option<&'static str> {
    GIVEN.as_ref().map(|(release, _)| release.as_str())
}

/// The output of one of the project's scripts.
pub fn script(name: &str, arguments: &[&str]) -> String {
    let mut command = Command::new(
        Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("scripts")
            .join(name),
    );
    command
        .args(arguments)
        .env("SANDBOX_OWNER", std::process::id().to_string())
        .env("SANDBOX_NO_DELAY", "1");
    run(&mut command, b"").exits(0).stdout.trim().to_owned()
}

fn new_dir() -> String {
    static COUNT: AtomicUsize = AtomicUsize::new(0);
    // Not under TMPDIR, which may be too long a path for a socket.
    format!(
        "/tmp/safe-sacctmgr-test-{}-{}",
        std::process::id(),
        COUNT.fetch_add(1, Ordering::SeqCst)
    )
}

fn halted(release: &str) -> PathBuf {
    let dir = new_dir();
    script("sandbox", &["up", &dir, release]);
    script("sandbox", &["halt", &dir]);
    dir.into()
}

/// Such as `24.11`.
fn release_in(dir: &Path) -> String {
    let mut command = Command::new(dir.join("bin/sacctmgr"));
    let version = run(
        command
            .env("SLURM_CONF", dir.join("slurm.conf"))
            .arg("--version"),
        b"",
    )
    .exits(0)
    .stdout;
    version.split(' ').nth(1).unwrap()[..5].to_owned()
}

fn template(release: &str) -> PathBuf {
    static TEMPLATES: LazyLock<Mutex<HashMap<String, Arc<OnceLock<PathBuf>>>>> =
        LazyLock::new(Mutex::default);
    if let Some((_, dir)) = GIVEN.as_ref().filter(|(given, _)| given == release) {
        return dir.clone();
    }
    let cell = TEMPLATES
        .lock()
        .unwrap()
        .entry(release.to_owned())
        .or_default()
        .clone();
    let make = || {
        let dir = halted(release);
        assert!(!RELEASES_UNDER_TEST.contains(&release) || release_in(&dir) == release);
        dir
    };
    cell.get_or_init(make).clone()
}

pub struct Sandbox {
    pub release: String,
    pub dir: PathBuf,
    pub database: RefCell<Database>,
    pub seed: State,
    seeded_tables: Tables,
    /// Whether a test has stopped MariaDB, which it may have left stopped.
    pub is_spoiled: Cell<bool>,
    /// Whether SQL has changed what slurmctld keeps a copy of.
    pub is_stale: Cell<bool>,
}

impl Sandbox {
    pub fn up(release: &str) -> Self {
        if let Some(sandbox) = CLEARED.take(release) {
            let dir = sandbox.dir.to_str().unwrap();
            script("sandbox", &["start", dir, "slurmdbd", "slurmctld"]);
            sandbox.is_stale.set(false);
            return sandbox;
        }
        let dir = new_dir();
        script(
            "sandbox",
            &["copy", &dir, template(release).to_str().unwrap()],
        );
        let mut database = Database::open(dir.as_ref());
        Self {
            seeded_tables: database.keep_seed(),
            is_spoiled: Cell::new(false),
            release: release.to_owned(),
            dir: dir.into(),
            seed: database.state(),
            database: database.into(),
            is_stale: Cell::new(false),
        }
    }

    /// Keeps the sandbox for another test if each of its tables can be put back, and ends it otherwise.
    pub fn recycle(self) {
        if self.is_spoiled.get() {
            return;
        }
        script("sandbox", &["clear", self.dir.to_str().unwrap()]);
        if self.database.borrow_mut().rewind(&self.seeded_tables) {
            CLEARED.put(self);
        }
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        script("sandbox", &["down", self.dir.to_str().unwrap()]);
    }
}
