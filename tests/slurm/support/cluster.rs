//! A sandbox on which jobs run.

use std::ops::Deref;

use serde_json::Value;

use super::{Run, Site, eventually, run, words};

/// A site with nodes, on which the user who runs the tests is in the account lab.
pub struct Cluster {
    site: Site,
    pub me: String,
}

impl Deref for Cluster {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

pub const SMALL: &str = "--cpus-per-gpu=1 --mem=100M";

impl Cluster {
    pub fn new(site: Site) -> Self {
        let me = site.shell("id -un").stdout.trim().to_owned();
        site.control("nodes");
        site.raw("add qos wide");
        site.raw("add account lab cluster=alpha QOS=normal,wide DefaultQOS=normal");
        site.raw(&format!("add user {me} account=lab cluster=alpha"));
        Self { site, me }
    }

    /// With these edits of slurm.conf and gres.conf, for sed.
    pub fn configured(site: Site, sed: &str) -> Self {
        if !sed.is_empty() {
            let edits = Vec::from_iter(sed.lines().filter(|it| !it.starts_with('$'))).join("\n");
            run(
                site.program("sed")
                    .args(["-i", &edits])
                    .arg(site.path("gres.conf")),
                b"",
            )
            .exits(0);
            site.control("stop slurmctld");
            // It would keep the nodes as they were.
            std::fs::remove_dir_all(site.path("state")).unwrap();
            std::fs::create_dir(site.path("state")).unwrap();
            site.reconfigure("slurmctld", sed);
        }
        Self::new(site)
    }

    /// slurmctld hears of a write a moment after it is stored.
    pub fn await_assoc(&self, account: &str) {
        eventually("slurmctld to know the association", 60, || {
            let line = format!("scontrol -o show assoc_mgr flags=assoc accounts={account}");
            self.shell(&line)
                .stdout
                .contains(&format!("UserName={}", self.me))
                .then_some(())
        });
    }

    pub fn mine(&self, settings: &str) -> String {
        format!("modify user {} account=lab set {settings}", self.me)
    }

    pub fn set(&self, line: &str) -> Run {
        self.ours(&format!("-y {line}")).exits(0)
    }

    pub fn try_submit(&self, options: &str) -> Run {
        run(
            self.program("sbatch")
                .args([
                    "--parsable",
                    "-A",
                    "lab",
                    "-o",
                    "/dev/null",
                    "--wrap",
                    "sleep 600",
                ])
                .args(words(options)),
            b"",
        )
    }

    pub fn submit(&self, options: &str) -> String {
        self.try_submit(options).exits(0).stdout.trim().to_owned()
    }

    /// `RUNNING`, or the limit that holds the job.
    pub fn fate(&self, job: &str) -> String {
        eventually(&format!("job {job} to run or to meet a limit"), 60, || {
            let line = self.shell(&format!("squeue -h -j {job} -o '%T %r'")).stdout;
            line.split_whitespace()
                .find(|word| {
                    ["RUNNING", "Assoc", "QOS", "Max"]
                        .iter()
                        .any(|start| word.starts_with(start))
                })
                .map(String::from)
        })
    }

    pub fn clear(&self) {
        self.shell(&format!("scancel -u {}", self.me));
        eventually("an empty queue", 60, || {
            self.shell("squeue -h").stdout.is_empty().then_some(())
        });
    }

    /// The fate of a job that is alone.
    pub fn alone(&self, options: &str) -> String {
        let fate = self.fate(&self.submit(options));
        self.clear();
        fate
    }

    pub fn view(&self, conditions: &str) -> Value {
        self.ours(&format!(
            "limits user={} account=lab {conditions} --output json",
            self.me
        ))
        .exits(0)
        .json()["views"][0]
            .clone()
    }
}
