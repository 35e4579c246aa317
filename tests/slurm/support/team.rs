//! Several Unix users on one host, with the folder that the packages make. All of it is in a private mount namespace.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::process::{Child, Command, Stdio};

use super::{OURS, Run, Site, run, script};

pub const TEAM_JOURNAL: &str = "/var/lib/safe-sacctmgr";

/// `$1` is our program, and `$2` is the folder with Slurm's programs, which may lie where only root can go.
const SET_UP: &str = r#"
    chmod 755 . "$2" "$2/no-delay.so" "$3" "$3/direct"; chmod 644 "$3"/{slurm,client}.conf site.toml
    mkdir cache; mount --bind "$2" cache
    rm bin/safe-sacctmgr; touch bin/safe-sacctmgr; mount --bind "$1" bin/safe-sacctmgr
    closed=(~root); folder=$2
    while folder=$(dirname "$folder"); [[ $folder != / ]]; do [[ $(stat -c %A "$folder") == *[xt] ]] || closed+=("$folder"); done
    for folder in "${closed[@]}" /var/lib; do [[ ! -d $folder ]] || mount -t tmpfs -o mode=755 none "$folder"; done
    mkdir -p "$2"; mount --bind cache "$2"
    install -d -m 3770 -g users /var/lib/safe-sacctmgr
    for user in daemon bin sys games man lp mail news; do install -d -o $user homes/$user; done
    echo ready; exec cat"#;

/// The members are Debian's system users, such as `daemon` and `bin`, who have no login shell.
pub struct Team {
    site: Site,
    namespace: Child,
}

impl Team {
    /// Each of `admins` is an administrator of Slurm.
    pub fn new(release: &str, admins: &str) -> Option<Self> {
        let probe = run(
            Command::new("unshare").args(["--mount", "setpriv", "--reuid=1", "true"]),
            b"",
        );
        if probe.status != 0 {
            Site::skip("root, to act as several Unix users in a private namespace");
            return None;
        }
        let site = Site::can_get(release).then(|| Site::private(release))?;
        site.raw(&format!(
            "add user {admins} account=physics cluster=alpha AdminLevel=Administrator"
        ));
        let mut command = site.program("unshare");
        command.args([
            "--mount",
            "--propagation",
            "private",
            "bash",
            "-ec",
            SET_UP,
            "-",
            OURS,
        ]);
        command
            .arg(script("unpack", &["--cache"]))
            .arg(site.path(""));
        // The library's folder is hidden for a moment, and ld.so would complain of that.
        let mut namespace = command
            .env_remove("LD_PRELOAD")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(namespace.stdout.take().unwrap())
            .read_line(&mut line)
            .unwrap();
        assert_eq!(line, "ready\n");
        Some(Self { site, namespace })
    }

    /// A shell of that user, in which `S` is our program and `J` is the team's journal.
    pub fn shell_of(&self, user: &str, script: &str) -> Command {
        let home = match user {
            "root" => "/root".into(),
            _ => self.home(&format!("homes/{user}")),
        };
        let mut command = self.program("nsenter");
        command
            .arg(format!("--target={}", self.namespace.id()))
            .arg("--mount");
        command.arg(format!("--wdns={}", self.home("").display()));
        command.args([
            "setpriv",
            "--reuid",
            user,
            "--regid",
            if user == "root" { "root" } else { "nogroup" },
            "--groups",
            "users",
        ]);
        command.args([
            "bash",
            "-c",
            &format!("S() {{ safe-sacctmgr \"$@\"; }}; J={TEAM_JOURNAL}; {script}"),
        ]);
        command
            .env_remove("XDG_STATE_HOME")
            .env("HOME", home)
            .env("USER", user);
        command
    }

    pub fn by(&self, user: &str, script: &str) -> Run {
        run(&mut self.shell_of(user, script), b"")
    }

    /// The timer's command, long after every end.
    pub fn timer(&self) -> Run {
        self.by("root", "SAFE_SACCTMGR_NOW=2999-01-01T00:00Z S expire --yes")
    }
}

impl Deref for Team {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for Team {
    fn drop(&mut self) {
        drop(self.namespace.stdin.take());
        self.namespace.wait().unwrap();
    }
}
