//! A sandbox for one test. Shared ones are put back as seeded, and used again.

use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

use super::database::Database;
use super::sandbox::{self, IDLE, RELEASES, RELEASES_UNDER_TEST, Sandbox, script};
use super::{OURS, Run, State, delta, own_values, run, words};

pub struct Site {
    sandbox: Option<Sandbox>,
    shared: bool,
    home: TempDir,
}

impl Site {
    pub fn can_get(release: &str) -> bool {
        if RELEASES.iter().any(|known| known == release)
            || sandbox::given_release() == Some(release)
        {
            return true;
        }
        Self::skip(&format!(
            "Slurm {release}, and apt knows no Debian mirror (set DEBIAN_MIRROR)"
        ));
        false
    }

    /// Straight to stderr, which the test runner does not hide. In CI, nothing may be skipped.
    pub fn skip(needs: &str) {
        assert!(
            std::env::var_os("SANDBOX_SKIP_NOTHING").is_none(),
            "this test needs {needs}"
        );
        let test = std::thread::current().name().unwrap_or_default().to_owned();
        std::io::stderr()
            .write_all(format!("SKIPPED {test}: it needs {needs}\n").as_bytes())
            .unwrap();
    }

    pub fn newest() -> &'static str {
        sandbox::given_release().unwrap_or(&RELEASES[0])
    }

    /// For a test of something that Slurm has from `first` on. An older SANDBOX_SLURM is not used for it.
    pub fn at_least<'a>(first: &str, release: &'a str) -> &'a str {
        if release < first {
            &RELEASES[0]
        } else {
            release
        }
    }

    pub fn newest_from(first: &str) -> &'static str {
        Self::at_least(first, Self::newest())
    }

    /// The Slurm of SANDBOX_SLURM takes the place of the newest release.
    pub fn under_test(release: &'static str) -> &'static str {
        match sandbox::given_release() {
            Some(given) if RELEASES_UNDER_TEST.last() == Some(&release) => given,
            _ => release,
        }
    }

    pub fn release(&self) -> &str {
        &self.sandbox().release
    }

    pub fn any() -> Self {
        Self::shared(Self::newest())
    }

    /// For tests that only change records.
    pub fn shared(release: &str) -> Self {
        Self::new(
            IDLE.take(release).unwrap_or_else(|| Sandbox::up(release)),
            true,
        )
    }

    pub fn private(release: &str) -> Self {
        Self::new(Sandbox::up(release), false)
    }

    fn new(sandbox: Sandbox, shared: bool) -> Self {
        let site = Self {
            sandbox: Some(sandbox),
            shared,
            home: TempDir::new().unwrap(),
        };
        fs::create_dir(site.home("bin")).unwrap();
        symlink(OURS, site.home("bin/safe-sacctmgr")).unwrap();
        site.configure("");
        site
    }

    fn sandbox(&self) -> &Sandbox {
        self.sandbox.as_ref().unwrap()
    }

    /// A path in the sandbox.
    pub fn path(&self, name: &str) -> PathBuf {
        self.sandbox().dir.join(name)
    }

    /// A path in this test's own folder, where programs run.
    pub fn home(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.home(name), contents).unwrap();
    }

    /// A shell script that comes first on PATH. `$REAL` is the real sacctmgr.
    pub fn stand_in(&self, name: &str, body: &str) {
        // Written by a child: a file that this process holds open while it forks cannot be run.
        let text = format!(
            "#!/bin/bash\nREAL={}\n{body}\n",
            self.path("direct/sacctmgr").display()
        );
        run(
            self.program("/bin/sh")
                .args(["-c", "cat >$0 && chmod +x $0", &format!("bin/{name}")]),
            text.as_bytes(),
        )
        .exits(0);
    }

    pub fn use_real_sacctmgr(&self) {
        fs::remove_file(self.home("bin/sacctmgr")).unwrap();
    }

    /// From now on, `writes` lists what is sent. `before` runs ahead of the Nth write, with N in `$n`.
    pub fn intercept(&self, before: &str) {
        self.write("writes", "");
        self.stand_in(
            "sacctmgr",
            &format!(
                "if [[ $1 == -- || $2 == -- || $3 == -- ]]; then echo \"$*\" >>writes; n=$(wc -l <writes)\n{before}\nfi; exec $REAL \"$@\""
            ),
        );
    }

    pub fn writes(&self) -> Vec<String> {
        self.read("writes").lines().map(String::from).collect()
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home(name)).unwrap()
    }

    /// The site config. A busy test machine must not make slurmctld look absent.
    /// The users of the tests have no Unix accounts, which only a test that names that code is to hear of.
    pub fn configure(&self, text: &str) {
        let text = match text.split_once("allow = [") {
            _ if text.contains("unknown-user") => text.to_owned(),
            Some((start, rest)) => format!("{start}allow = ['unknown-user', {rest}"),
            None => format!("allow = ['unknown-user']\n{text}"),
        };
        self.write(
            "site.toml",
            format!(
                "{text}\n{}",
                if text.contains("controller_timeout") {
                    ""
                } else {
                    "controller_timeout = 30"
                }
            ),
        );
    }

    pub fn program(&self, name: impl AsRef<std::ffi::OsStr>) -> Command {
        if self.sandbox().is_stale.replace(false) {
            self.control("renew");
        }
        self.program_for_database(name)
    }

    /// For a program that does not ask slurmctld.
    fn program_for_database(&self, name: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(name);
        command
            .current_dir(self.home.path())
            .env_clear()
            .env("HOME", self.home.path())
            .env("XDG_STATE_HOME", self.home(".local/state"))
            .env("USER", "admin")
            .env("TZ", "UTC");
        command.env(
            "PATH",
            format!(
                "{}:{}:{}:/usr/bin:/bin",
                self.home("bin").display(),
                self.path("direct").display(),
                self.path("bin").display()
            ),
        );
        if self.release() < "24.11" {
            command.env("LD_PRELOAD", &*sandbox::NO_DELAY_LIBRARY);
        }
        command
            .env("SLURM_CONF", self.path("client.conf"))
            .env("SAFE_SACCTMGR_CONFIG", self.home("site.toml"));
        command
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.program(OURS);
        command.args(words(line));
        command
    }

    pub fn ours(&self, line: &str) -> Run {
        run(&mut self.command(line), b"")
    }

    pub fn piped(&self, line: &str, input: impl AsRef<[u8]>) -> Run {
        run(&mut self.command(line), input.as_ref())
    }

    /// Plain `sacctmgr -i`, whatever comes of it.
    pub fn try_raw(&self, words: &[String]) -> Run {
        run(
            self.program_for_database(self.path("direct/sacctmgr"))
                .arg("-i")
                .args(words),
            b"",
        )
    }

    #[track_caller]
    pub fn raw(&self, line: &str) -> String {
        self.try_raw(&words(line)).exits(0).stdout
    }

    pub fn shell(&self, script: &str) -> Run {
        // With a whole path, Rust starts the program without a fork of this large process.
        run(self.program("/bin/bash").args(["-c", script]), b"")
    }

    /// `scripts/sandbox VERB DIR ...`
    pub fn control(&self, line: &str) {
        let mut arguments: Vec<&str> = line.split(' ').collect();
        arguments.insert(1, self.sandbox().dir.to_str().unwrap());
        script("sandbox", &arguments);
        if line.contains("mariadb") {
            self.sandbox().is_spoiled.set(true);
        }
        if line == "start mariadb" {
            self.sandbox()
                .database
                .replace(Database::open(&self.sandbox().dir));
        }
    }

    /// Sends a signal to one of the sandbox's daemons.
    pub fn signal(&self, signal: &str, daemon: &str) {
        self.shell(&format!(
            "kill -{signal} $(<{})",
            self.path(&format!("{daemon}.pid")).display()
        ))
        .exits(0);
    }

    /// Rewrites slurm.conf or slurmdbd.conf with sed, and restarts its daemon.
    pub fn reconfigure(&self, daemon: &str, sed: &str) {
        // slurmctld would take some seconds to find a new slurmdbd, and hear of no write until then.
        let (file, stop, start) = match daemon {
            "slurmdbd" => (
                "slurmdbd.conf",
                "stop slurmctld slurmdbd",
                "start slurmdbd slurmctld",
            ),
            _ => ("slurm.conf", "stop slurmctld", "start slurmctld"),
        };
        self.control(stop);
        run(
            self.program("sed").args(["-i", sed]).arg(self.path(file)),
            b"",
        )
        .exits(0);
        self.control(start);
    }

    pub fn state(&self) -> State {
        self.sandbox().database.borrow_mut().state()
    }

    /// All that differs from the seed.
    pub fn delta(&self) -> State {
        delta(&self.sandbox().seed, &self.state())
    }

    /// The last journal entry.
    pub fn entry(&self) -> serde_json::Value {
        self.ours("history --output json").exits(0).json()["entries"]
            .as_array()
            .unwrap()
            .last()
            .unwrap()
            .clone()
    }

    /// Asserts the whole difference from the seed, as `key = value` lines.
    #[track_caller]
    pub fn holds(&self, wanted: &[&str]) {
        let mut wanted = wanted.to_vec();
        wanted.sort_by_key(|line| line.split(" = ").next());
        assert_eq!(
            Vec::from_iter(
                self.delta()
                    .iter()
                    .map(|(key, value)| format!("{key} = {value}"))
            ),
            wanted
        );
    }

    /// Deletes the records that `earlier` lacks.
    pub fn delete_since(&self, earlier: &State) {
        let new = Vec::from_iter(
            delta(earlier, &self.state())
                .into_iter()
                .filter(|(_, value)| value == "exists")
                .map(|(path, _)| path.replace('␣', " ")),
        );
        let named = |kind: &str| {
            Vec::from_iter(
                new.iter()
                    .filter_map(|path| path.strip_prefix(kind)?.strip_prefix('/')),
            )
            .join(",")
        };
        let delete = |entity: &str, conditions: &[String]| {
            drop(self.try_raw(&[&["delete".to_owned(), entity.to_owned()], conditions].concat()))
        };
        let delete_named = |entity: &str| {
            Some(named(entity))
                .filter(|names| !names.is_empty())
                .map(|names| delete(entity, &[format!("name={names}")]))
        };
        delete_named("user");
        for path in &new {
            match Vec::from_iter(path.split('/'))[..] {
                [cluster, "root"] if !matches!(cluster, "user" | "account" | "qos") => {
                    delete("cluster", &[cluster.to_owned()])
                }
                [cluster, account, user, ref partition @ ..]
                    if earlier.contains_key(&format!("user/{user}")) && account != "root" =>
                {
                    delete(
                        "user",
                        &[
                            user.to_owned(),
                            format!("cluster={cluster}"),
                            format!("account={account}"),
                            format!("partition={}", partition.concat()),
                        ],
                    );
                }
                _ => {}
            }
        }
        delete_named("account");
        delete_named("qos");
        for key in delta(earlier, &self.state())
            .into_keys()
            .filter(|key| !earlier.contains_key(key))
        {
            if let Some(user) = key
                .strip_prefix("user/")
                .and_then(|key| key.strip_suffix(" coordinates"))
            {
                delete("coordinator", &[format!("name={user}")]);
            }
            if let Some((user, cluster)) = key
                .strip_prefix("user/")
                .and_then(|key| key.split_once(" wckeys "))
            {
                let wckeys = self.state()[&key].clone();
                delete(
                    "user",
                    &[
                        user.to_owned(),
                        format!("cluster={cluster}"),
                        format!("wckeys={wckeys}"),
                    ],
                );
            }
        }
    }

    /// Slurm erases a deleted record only if it is new. An old one is marked, and an add revives it.
    pub fn make_old(&self) {
        for table in [
            "alpha_assoc",
            "beta_assoc",
            "qos",
            "user",
            "acct",
            "acct_coord",
            "cluster",
        ] {
            self.query(&format!(
                "update {table}_table set creation_time = 1000000000"
            ));
        }
    }

    /// The cells of the answer's column `it`.
    pub fn query(&self, sql: &str) -> Vec<String> {
        let rows = self.sandbox().database.borrow_mut().query(sql);
        rows.into_iter()
            .filter_map(|mut row| row.remove("it"))
            .collect()
    }

    /// The state, under sacctmgr's names.
    pub fn own_values(&self) -> State {
        own_values(&self.state())
    }

    /// Whether the site is as seeded again.
    pub fn reset(&self) -> bool {
        self.take_back(self.delta())
    }

    /// Does the work of `reset`, and saves a read for a caller who has just read the `delta`.
    pub fn take_back(&self, mut changed: State) -> bool {
        let sandbox = self.sandbox();
        if changed
            .iter()
            .any(|(key, value)| value == "exists" || key.starts_with("user/"))
        {
            self.delete_since(&sandbox.seed);
            changed = self.delta();
        }
        // slurmctld hears nothing of what SQL changes. Starting it anew costs more than a few writes do.
        if !changed.is_empty()
            && !sandbox.is_stale.get()
            && self.tell_controller_of(&sandbox.seed, &changed)
        {
            changed = self.delta();
            let is_in_controller =
                |key: &String| key.starts_with("alpha/") || key.starts_with("qos/");
            sandbox.is_stale.set(changed.keys().any(is_in_controller));
        } else if !changed.is_empty() {
            sandbox.is_stale.set(true);
        }
        if changed.is_empty() {
            return true;
        }
        sandbox.database.borrow_mut().restore();
        self.delta().is_empty()
    }

    /// This site as seeded or, if that cannot be, another.
    pub fn renewed(self) -> Self {
        if self.reset() {
            self
        } else {
            Self::shared(&self.sandbox().release)
        }
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        let is_seeded = self.shared && self.reset();
        let sandbox = self.sandbox.take().unwrap();
        if is_seeded {
            IDLE.put(sandbox);
        } else {
            sandbox.recycle();
        }
    }
}

/// Without this, a machine that skips the tests of every release would pass.
#[test]
fn at_least_one_release_starts() {
    let release = RELEASES_UNDER_TEST
        .iter()
        .rfind(|release| RELEASES.iter().any(|known| known == *release));
    let release =
        release.expect("this machine can get none of the releases under test: set DEBIAN_MIRROR");
    assert!(Site::shared(release).state().contains_key("alpha/chem/ada"));
}
