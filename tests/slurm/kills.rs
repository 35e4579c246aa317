//! Each change that draws `kills-running-jobs` does kill the jobs that it lists, and no other.

use crate::findings::{fires, silent};
use crate::support::{Cluster, Site, eventually};

const DANGER: &str = "danger kills-running-jobs";

impl Cluster {
    /// Two running jobs of 2 CPUs, in a new account under a new parent `of_ACCOUNT`.
    fn two_jobs(&self, account: &str, own: &str, options: &str) -> [String; 2] {
        self.raw(&format!("add account of_{account} cluster=alpha"));
        self.raw(&format!(
            "add account {account} cluster=alpha parent=of_{account} QOS=normal,wide DefaultQOS=normal"
        ));
        let me = &self.me;
        self.raw(&format!(
            "add user {me} account={account} cluster=alpha {own}"
        ));
        self.await_assoc(account);
        [(); 2].map(|()| {
            let job = self.submit(&format!("-A {account} -c2 --mem=100M -t 10 {options}"));
            assert_eq!(self.fate(&job), "RUNNING");
            job
        })
    }

    fn state_of(&self, job: &str) -> String {
        let line = format!("squeue -h -t all -j {job} -o %T");
        self.shell(&line).stdout.trim().to_owned()
    }
}

on_releases!(the_jobs_that_are_listed_die: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn the_jobs_that_are_listed_die(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.raw("add account poor cluster=alpha GrpTRESMins=cpu=1");
    let spared = cluster.two_jobs("spared", "", "");
    let cases = [
        ("mins", "", "", "account of_mins set GrpTRESMins=cpu=1"),
        ("wall", "", "", "account of_wall set GrpWall=1"),
        (
            "each",
            "MaxTRESMins=cpu=9000",
            "",
            "account of_each set MaxTRESMins=cpu=1",
        ),
        (
            "dear",
            "GrpTRESMins=cpu=100",
            "-q wide",
            "qos wide set UsageFactor=500",
        ),
        ("moved", "", "", "account moved set Parent=poor"),
    ];
    let doomed = cases.map(|(account, own, options, _)| cluster.two_jobs(account, own, options));
    silent(
        &cluster,
        "kills-running-jobs",
        "modify account of_mins set GrpTRESMins=cpu=41",
    );
    const ON_ROOT: &str = "modify account root cluster=alpha set GrpWall=1 GrpTRESMins=cpu=1";
    silent(&cluster, "kills-running-jobs", ON_ROOT);
    for ((.., change), jobs) in cases.iter().zip(&doomed) {
        let line = format!("modify {change}");
        fires(
            &cluster,
            DANGER,
            &line,
            &format!("2 running jobs ({})", jobs.join(", ")),
        );
        cluster.ours(&format!("-y {line}")).exits(2);
        cluster.set(&format!("{line} --allow kills-running-jobs"));
    }
    cluster.set(ON_ROOT);
    for job in doomed.as_flattened() {
        eventually(&format!("Slurm to kill job {job}"), 300, || {
            (cluster.state_of(job) == "TIMEOUT").then_some(())
        });
    }
    // Root's limits are used up too: they hold a new job, and leave the running ones.
    let new = cluster.submit("--mem=100M -t 10");
    assert!(cluster.fate(&new).starts_with("AssocGrp"));
    assert_eq!(spared.map(|job| cluster.state_of(&job)), ["RUNNING"; 2]);
}

#[test]
fn a_slow_controller_is_waited_for_and_a_silent_one_leaves_the_danger_open() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    let jobs = cluster.two_jobs("busy", "", "");
    const LINE: &str = "modify account busy set GrpTRESMins=cpu=1";
    cluster.configure("controller_timeout = 1");
    for program in ["scontrol", "squeue"] {
        let real = cluster.path("bin").join(program);
        cluster.stand_in(
            program,
            &format!("sleep 1.2; exec {} \"$@\"", real.display()),
        );
    }
    cluster
        .ours(&format!("-Q -y {LINE}"))
        .exits(2)
        .says(&jobs.join(", "));

    cluster.configure("controller_timeout = 0.2");
    for program in ["scontrol", "squeue"] {
        cluster.stand_in(program, "exec sleep 60");
    }
    cluster
        .ours("-Q -y modify account busy set GrpTRESMins=cpu=9000")
        .exits(2)
        .says("danger[kills-running-jobs]")
        .says("did not answer");
    cluster
        .set("-Q modify account busy set MaxJobs=9")
        .lacks("not-checked");
    cluster
        .ours("limits job=1")
        .exits(1)
        .says("cannot ask slurmctld");
    cluster
        .ours("gpus")
        .exits(0)
        .says("unknown")
        .says("note[not-checked]");
}
