//! Many different limits, which go through sacctmgr's `load`.

use crate::rights::{as_guest, can_be_guest};
use crate::support::{Site, State, delta, eventually};

const USERS: usize = 80;
const LIMITS: [&str; 8] = [
    "MaxTRES=cpu=N,mem=1.5T,gres/gpu:a100=N",
    "GrpTRES=gres/gpu:a100=N,gres/gpu=9N MaxJobs=N",
    "MaxTRESPerNode=cpu=N MaxWall=1N",
    "GrpTRESMins=cpu=9N GrpTRESRunMins=mem=9NG",
    "MaxTRESMins=cpu=9N MaxTRESRunMins=cpu=N",
    "GrpJobs=N GrpJobsAccrue=N GrpSubmitJobs=N",
    "MaxJobsAccrue=N MaxSubmitJobs=N GrpWall=9N",
    "MaxTRES=node=-1,cpu=N MaxJobs=-1",
];

/// Users on two clusters, with a batch that gives each other limits.
fn with_batch(site: Site) -> Site {
    let users = Vec::from_iter((1..=USERS).map(|n| format!("u-{n}"))).join(",");
    site.raw(&format!(
        "add user {users} account=physics cluster=alpha,beta MaxTRES=node=3 MaxJobs=500"
    ));
    let line = |n: usize| {
        let limits = LIMITS[n % LIMITS.len()].replace("PerNode", "Pernode");
        let limits = limits.replace('N', &n.to_string());
        format!("modify user u-{n} set {limits}\n")
    };
    site.write("batch", String::from_iter((1..=USERS).map(line)));
    site.intercept("");
    site
}

fn loads(site: &Site) -> (usize, usize) {
    let writes = site.writes();
    let loads = writes.iter().filter(|it| it.contains(" load ")).count();
    (loads, writes.len() - loads)
}

on_releases!(it_stores_what_plain_lines_store_and_is_undone: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn it_stores_what_plain_lines_store_and_is_undone(release: &str) {
    let site = with_batch(site!(private, Site::at_least("24.11", release)));
    site.raw("add user u-3,u-4 account=physics cluster=alpha partition=gpu");
    site.raw("add user a#b account=physics cluster=alpha");
    let batch = site
        .read("batch")
        .replace("u-3 set", "u-3 partition= set")
        .replace("u-4 set", "u-4 partition=gpu set")
        + "modify user 'a#b' set MaxJobs=3\n";
    site.write("batch", &batch);
    let (start, logged) = (site.own_values(), site.last_transaction());

    site.ours("-y apply batch")
        .exits(0)
        .says("Stored and verified");
    // A load for each cluster. The first call goes alone, u-3 has a partition to be spared, and a#b
    // cannot stand in a file.
    assert_eq!(loads(&site), (2, 3));
    let ours = site.own_values();
    eventually("slurmctld to have the last line too", 60, || {
        let held = site.shell("scontrol -o show assoc_mgr flags=assoc users=u-80");
        held.stdout.contains("gres/gpu:a100=80").then_some(())
    });
    assert_eq!(site.outside("account=physics", logged), [""; 0]);
    site.ours("-y undo").exits(0);
    assert_eq!(delta(&start, &site.own_values()), State::new());

    for line in batch.lines() {
        site.raw(
            &line
                .replace("1.5T", "1536G")
                .replace("partition= ", "partition='\"\"' "),
        );
    }
    assert_eq!(delta(&site.own_values(), &ours), State::new());
}

#[test]
fn what_load_leaves_is_sent_line_by_line_and_a_hang_is_told() {
    let site = with_batch(Site::private(Site::newest_from("24.11")));
    let start = site.own_values();
    site.intercept(
        "[[ $2 != load ]] || { sed \"/u-7.'/d\" \"${3#file=}\" >short; exec $REAL load short; }",
    );
    site.ours("-y apply batch").exits(0);
    assert_eq!(loads(&site), (1, USERS));
    assert_eq!(site.state()["alpha/physics/u-7 MaxTRES cpu"], "7");

    site.ours("-y undo").exits(0);
    site.intercept("[[ $2 != load ]] || { $REAL \"$@\"; kill -KILL $$; }");
    let cut = site
        .ours("-y apply batch")
        .exits(4)
        .says("sacctmgr load: killed");
    assert_eq!(cut.screen().matches("sacctmgr load").count(), 1);
    assert_eq!(
        (loads(&site), &site.entry()["outcome"]),
        ((1, 1), &"unknown".into())
    );
    site.intercept("");
    site.ours("-y undo").exits(0);
    assert_eq!(delta(&start, &site.own_values()), State::new());
}

on_releases!(a_user_who_is_deleted_just_before_the_load_stays_deleted: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn a_user_who_is_deleted_just_before_the_load_stays_deleted(release: &str) {
    let site = with_batch(site!(private, Site::at_least("24.11", release)));
    site.intercept("[[ $2 != load ]] || $REAL -i delete user u-5 </dev/null >/dev/null");
    site.ours("-y apply batch").exits(4).says("u-5");
    let state = site.state();
    assert!(
        !state
            .keys()
            .any(|key| key.split([' ', '/']).any(|word| word == "u-5"))
    );
    assert_eq!(state["alpha/physics/u-4 MaxTRESMins cpu"], "94");
}

#[test]
fn an_operator_who_may_not_load_gets_the_same() {
    if !can_be_guest() {
        return;
    }
    let site = with_batch(Site::private(Site::newest_from("24.11")));
    site.control("guest");
    site.raw("add user daemon account=physics cluster=alpha AdminLevel=Operator");
    as_guest(&site, "-y apply batch")
        .exits(0)
        .lacks("privileges");
    assert_eq!(site.state()["beta/physics/u-7 MaxTRES cpu"], "7");
}

#[test]
fn load_is_used_only_where_its_reading_of_the_clusters_pays() {
    let site = with_batch(Site::private(Site::newest_from("24.11")));
    for (on_each_cluster, is_loaded) in [(7000, true), (9000, false)] {
        site.write("calls", "");
        site.stand_in(
            "sacctmgr",
            &format!("echo \"$*\" >>calls; [[ $* != *format=ID ]] || exec seq {on_each_cluster}; exec $REAL \"$@\""),
        );
        site.ours("-y apply batch").exits(0);
        assert_eq!(site.read("calls").contains(" load "), is_loaded);
        site.ours("-y undo").exits(0);
    }
}
