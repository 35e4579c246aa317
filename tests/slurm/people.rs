//! Rosters, moves, and logins that do not exist.

use crate::support::{Cluster, SMALL, Site, State, Terminal, eventually};

/// Runs a change, undoes it, and runs it again.
#[track_caller]
fn there_and_back(site: &Site, line: &str) -> crate::support::Run {
    let before = site.own_values();
    site.ours(&format!("-y {line}")).exits(0);
    let after = site.own_values();
    assert_ne!(after, before, "{line}");
    site.ours("-y undo").exits(0);
    assert_eq!(site.own_values(), before, "{line}");
    let again = site.ours(&format!("-y {line}")).exits(0);
    assert_eq!(site.own_values(), after, "{line}");
    again
}

fn members(state: &State, account: &str) -> Vec<String> {
    let names = state
        .keys()
        .filter_map(|it| it.strip_prefix(&format!("alpha/{account}/")));
    names
        .filter(|it| !it.contains(' '))
        .map(String::from)
        .collect()
}

/// slurmdbd hears of the end of a job a moment after slurmctld.
fn await_no_jobs(cluster: &Cluster) {
    cluster.clear();
    eventually("the jobs to end in the database", 60, || {
        cluster
            .query("select id_job it from alpha_job_table where time_end = 0")
            .is_empty()
            .then_some(())
    });
}

on_releases!(a_term);
fn a_term(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    let me = cluster.me.clone();
    cluster
        .raw("add account cs101 parent=science cluster=alpha QOS=normal,wide MaxTRES=gres/gpu=2");
    cluster.raw("add account project parent=cs101 cluster=alpha");
    cluster.raw("add user tutor account=project cluster=alpha");

    cluster.write("week1.csv", [b"CS 101;;\r\n\r\nName;Login;Year\r\nM\xfcller; S01 ;1\r\nB;s02;1\r\n;;\r\nC;s03;2\r\nAda;ada;3\r\nMe;", me.as_bytes(), b";4\r\n"].concat());
    there_and_back(&cluster, "members cs101 week1.csv");
    let mut wanted = ["ada", &me, "s01", "s02", "s03"];
    wanted.sort();
    assert_eq!(members(&cluster.state(), "cs101"), wanted);
    cluster
        .ours("members cs101 week1.csv --prune")
        .exits(0)
        .says("Nothing to change");

    cluster.set(&format!(
        "modify user {me} account=cs101 set MaxSubmitJobs=5"
    ));
    cluster.set("modify user ada cluster=alpha set DefaultAccount=cs101");
    let of_course = format!("-A cs101 {SMALL} --gpus=1");
    let (running, queued) = (
        cluster.submit(&of_course),
        cluster.submit(&format!("{of_course} -H")),
    );
    assert_eq!(cluster.fate(&running), "RUNNING");
    cluster.write("week2.txt", "s01\ns02\ns04\n");
    there_and_back(&cluster, "members cs101 week2.txt --prune")
        .says("warning[still-has-jobs]")
        .says("DefaultAccount")
        .lacks("zero-limit");
    let state = cluster.state();
    assert!(
        !state.contains_key("user/s03")
            && state.contains_key("alpha/chem/ada")
            && state.contains_key("alpha/project/tutor")
    );
    assert_eq!(members(&state, "cs101").len(), 4);
    cluster.try_submit(&of_course).exits(1).says("MaxSubmitJob");
    cluster
        .shell(&format!("scontrol release {queued}"))
        .exits(0);
    assert_eq!(
        [cluster.fate(&running), cluster.fate(&queued)],
        ["RUNNING"; 2]
    );
    cluster
        .ours("members cs101 week2.txt --prune")
        .exits(0)
        .says("Nothing to change")
        .says("still-has-jobs");

    cluster.write("week3.txt", format!("s01\ns02\ns04\n{me}\n"));
    there_and_back(&cluster, "members cs101 week3.txt");
    assert_eq!(
        cluster.own_values()[&format!("alpha/cs101/{me} MaxSubmitJobs")],
        "5"
    );
    cluster
        .ours(&format!("-y move user {me} from=cs101 to=chem"))
        .exits(2)
        .says("in-use")
        .says(&running)
        .says("scancel");
    cluster.set("members cs101 week2.txt --prune");
    await_no_jobs(&cluster);
    there_and_back(&cluster, "members cs101 week2.txt --prune").lacks("still-has-jobs");
    assert_eq!(members(&cluster.state(), "cs101"), ["s01", "s02", "s04"]);

    cluster.raw("modify user s01 set MaxJobs=3 GrpTRES=mem=1573376 Fairshare=7");
    cluster.raw("add user s01 account=cs101 cluster=alpha partition=short MaxWall=30");
    let carried = |account: &str| {
        let own = cluster.own_values().into_iter();
        Vec::from_iter(
            own.filter_map(|(key, value)| {
                Some((
                    key.strip_prefix(&format!("alpha/{account}/s01"))?
                        .to_owned(),
                    value,
                ))
            })
            .filter(|it| !it.0.contains("is_def")),
        )
    };
    let own = carried("cs101");
    there_and_back(&cluster, "move user s01 from=cs101 to=physics")
        .says("loses QOS wide")
        .says("2 (from cs101)")
        .says("128 (from physics)")
        .says("stays behind");
    assert_eq!((carried("physics"), carried("cs101")), (own, Vec::new()));
    assert_eq!(
        cluster
            .raw("-nP show user s01 format=defaultaccount")
            .trim(),
        "physics"
    );

    there_and_back(
        &cluster,
        "modify account cs101 set GrpTRESMins=gres/gpu=2000h",
    );
    there_and_back(
        &cluster,
        "modify account cs101 set GrpTRESMins=gres/gpu+=500h",
    );
    assert_eq!(
        cluster.ours("budgets cs101 --output json").json()["budgets"][0]["hours"]["given"],
        2500.0
    );
}

#[test]
fn a_roster_lifts_no_block_that_it_did_not_set() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    cluster.raw("modify qos wide set MaxSubmitJobsPU=9");
    cluster.await_assoc("lab");
    cluster.submit("-H --mem=1M");
    cluster.write("without", "ada\n");
    cluster.write("with", format!("ada\n{}\n", cluster.me));
    let block = |limit: &str| {
        cluster
            .own_values()
            .get(&format!("alpha/lab/{} {limit}", cluster.me))
            .cloned()
    };

    cluster.set(&cluster.mine("MaxSubmitJobs=0"));
    cluster.set("members lab without --prune");
    cluster
        .try_submit("-H --mem=1M -q wide")
        .exits(1)
        .says("GrpSubmitJobs");
    cluster.set("members lab with --prune");
    assert_eq!(
        [block("MaxSubmitJobs"), block("GrpSubmitJobs")],
        [Some("0".to_owned()), None]
    );

    cluster.set(&cluster.mine("MaxSubmitJobs=-1"));
    cluster.set("members lab without --prune");
    cluster.raw(&cluster.mine("MaxSubmitJobs=1"));
    cluster.raw(&cluster.mine("MaxSubmitJobs=0"));
    cluster.set("members lab with");
    assert_eq!(
        [block("MaxSubmitJobs"), block("GrpSubmitJobs")],
        [Some("0".to_owned()), None]
    );
}

#[test]
fn a_roster_goes_by_cluster_and_takes_the_flags_of_each_change() {
    let site = Site::any();
    site.write("roster", "Name,Kennung\nDee D,dee\nBo B,bo\n");
    site.ours("-y members physics roster")
        .exits(2)
        .says("'Name', 'Kennung'")
        .says("--column");
    site.ours("-y members physcs roster --column kennung")
        .exits(2)
        .says("did you mean 'physics'");
    site.ours("-y members chem roster cluster=beta --column kennung")
        .exits(2)
        .says("no-match");
    site.piped("-y members physics - --prune", "\n")
        .exits(2)
        .says("danger[all-records]");
    site.ours("-y members physics roster --exact").exits(2);
    for table in [
        "User,Account\nada,physics\n",
        "Course 1\nLogin;Name\nada;Ada L\n",
    ] {
        site.write("names", table);
        assert_eq!(
            site.ours("-y apply names")
                .exits(2)
                .says("members ACCOUNT names")
                .stderr
                .matches("error[")
                .count(),
            1
        );
    }
    site.holds(&[]);

    let line = "members physics roster --column kennung --until 1h --allow never-expires";
    let digest = site.ours(&format!("{line} --dry-run --output json")).json()["digest"].clone();
    site.ours(&format!("-y {line} cluster=beta --expect {digest}"))
        .exits(2);
    site.ours(&format!("-y {line} --expect {digest}")).exits(0);
    assert!(
        site.state().contains_key("alpha/physics/dee")
            && site.state().contains_key("beta/physics/dee")
    );
    crate::support::run(
        site.command("-y expire")
            .env("SAFE_SACCTMGR_NOW", "2099-01-01T00:00:00Z"),
        b"",
    )
    .exits(0);
    site.holds(&[]);
}

#[test]
fn a_move_is_refused_where_it_would_lose_or_overwrite_something() {
    let site = Site::any();
    site.raw("modify user cy account=chem set GrpTRES=gres/gpu:a100=1");
    let before = site.state();
    for (line, cause) in [
        (
            "user bo from=physics to=chem",
            "that cluster has no account chem",
        ),
        ("user cy from=physics to=chem", "already-exists"),
        ("user ada from=physics to=chem", "no user 'ada' matches"),
        ("user ada from=chem to=phisics", "did you mean 'physics'"),
        ("user ada from=chem to=chem", "the same account"),
        ("user ada,cy from=chem to=physics", "one user"),
        ("account chem to=root", "Parent="),
    ] {
        site.ours(&format!("-y move {line}")).exits(2).says(cause);
    }
    assert_eq!(site.state(), before);
    let report = site
        .ours("--dry-run --output json move user bo from=physics to=science")
        .exits(0)
        .json();
    assert!(
        report["moved"].as_array().unwrap().len() == 3 && report["in_force"][0]["before"] == 128,
        "{report}"
    );
}

#[test]
fn a_user_without_a_login_draws_a_warning_and_a_real_one_does_not() {
    let site = Site::any();
    site.configure("# unknown-user");
    let mut terminal = Terminal::run(site.command("add user adaa account=chem"));
    assert!(
        terminal
            .answer("Apply? [y/N] ", "n\n")
            .contains("user 'adaa' has no Unix account")
    );
    terminal.end();
    site.ours("--dry-run add user daemon account=chem")
        .exits(0)
        .lacks("unknown-user");
    site.ours("--dry-run add user ada account=physics")
        .exits(0)
        .lacks("unknown-user");
    site.ours("--dry-run modify user ada set NewName=adaa")
        .says("warning[unknown-user]");
    site.ours("audit")
        .exits(5)
        .says("user 'bo' has no Unix account")
        .lacks("'root' has no");

    site.stand_in(
        "getent",
        r#"echo "$*" >>asked; echo 'u2@example.org:x:7:7::/:/bin/sh'; exit 2"#,
    );
    site.ours("--dry-run add user u[1-3] account=chem")
        .exits(0)
        .says("users 'u1', 'u3' have no");
    assert_eq!(site.read("asked"), "passwd u1 u2 u3\n");
    for silence in ["exit 1", "exec sleep 60"] {
        site.stand_in("getent", silence);
        site.ours("--dry-run add user u1 account=chem")
            .exits(0)
            .says("the name service did not answer")
            .lacks("unknown-user");
    }
}
