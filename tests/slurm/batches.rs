//! Files of command lines.

use std::os::unix::process::ExitStatusExt;

use crate::support::Site;

const SCRIPT: &str = r#"#!/bin/bash
set -euo pipefail
# the new lab
/usr/bin/sacctmgr -i add account lab parent=science cluster=alpha Description="the lab"
sacctmgr -i add user dee account=lab cluster=alpha   # later lines rely on this
modify user dee set QOS+=workgroup
sacctmgr -i modify user dee \
    set 'MaxTRES=cpu=8,gres/gpu:a100=1'
yes | sacctmgr modify user dee set MaxTRES=cpu+=4
"#;

on_releases!(a_script_is_applied_in_order_and_can_run_twice);
fn a_script_is_applied_in_order_and_can_run_twice(release: &str) {
    let site = site!(shared, release);
    site.write("script", SCRIPT);
    site.ours("apply script --dry-run --exit-code").exits(5);
    site.holds(&[]);
    site.ours("apply script --yes").exits(0);
    let stored = site.delta();
    assert_eq!(
        [
            &stored["alpha/lab/dee MaxTRES cpu"],
            &stored["alpha/lab/dee MaxTRES gres/gpu:a100"],
            &stored["account/lab description"]
        ],
        ["12", "1", "the lab"]
    );
    site.ours("apply script --dry-run --exit-code")
        .exits(0)
        .says("Nothing to change");
}

#[test]
fn one_error_stops_all_and_every_error_is_told() {
    let site = Site::any();
    site.intercept("");
    let lines = "modify user ada set MaxJobs=1\nmodify user ada set MaxTRES=gpu=1\nmodify user $U set MaxJobs=1\n\
        for u in a b; do\nmodify user nobody set MaxJobs=1\nmodify user ada set MaxJobs=1 | tee $(touch ran)\n";
    let refused = site
        .piped("apply - --yes --output json", lines)
        .exits(2)
        .says("call safe-sacctmgr from the script")
        .json();
    let faults = Vec::from_iter(
        refused["findings"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["line"], it["code"].as_str().unwrap())),
    );
    assert_eq!(
        faults,
        [
            "2 unknown-tres",
            "3 shell-syntax",
            "4 shell-syntax",
            "5 no-match",
            "6 shell-syntax"
        ]
    );
    assert!(site.writes().is_empty() && !site.home("ran").exists());
}

#[test]
fn lines_are_merged_only_where_that_hits_nothing_else() {
    let site = Site::any();
    site.intercept("");
    site.piped(
        "-i",
        "modify user ada set MaxJobs=5\nmodify user cy account=chem set MaxJobs=5\n",
    )
    .exits(0);
    assert_eq!(site.writes().len(), 1);
    // Together, these names and accounts would also hit cy in chem.
    site.piped(
        "-i",
        "modify user ada set MaxJobs=6\nmodify user cy account=physics set MaxJobs=6\n",
    )
    .exits(0);
    site.holds(&[
        "alpha/chem/ada MaxJobs = 6",
        "alpha/chem/cy MaxJobs = 5",
        "alpha/physics/cy MaxJobs = 6",
    ]);
}

#[test]
fn many_different_changes_and_a_name_list_over_the_argument_limit() {
    let site = Site::private(Site::newest());
    let name = |n: usize| format!("{n:03}{}", "u".repeat(237));
    site.piped(
        "-y",
        format!(
            "add user {} account=chem cluster=alpha
",
            Vec::from_iter((1..=600).map(name)).join(",")
        ),
    )
    .exits(0);
    let lines: String = (1..=600)
        .map(|n| format!("modify user {} set MaxJobs={}\n", name(n), n.min(40)))
        .collect();
    site.piped("-y", lines).exits(0);
    let stored = site.state();
    assert!(
        (1..=600)
            .all(|n| stored[&format!("alpha/chem/{} MaxJobs", name(n))] == n.min(40).to_string())
    );
}

const THREE: &str = "modify user ada set MaxJobs=1\nmodify qos normal set MaxJobsPU=2\nmodify account chem set MaxJobs=3\n";
const ALL_THREE: [&str; 3] = [
    "alpha/chem/ada MaxJobs = 1",
    "qos/normal MaxJobsPU = 2",
    "alpha/chem MaxJobs = 3",
];

#[test]
fn a_signal_stops_between_writes_and_a_second_run_finishes() {
    let site = Site::any();
    site.write("batch", THREE);
    for signal in ["INT", "HUP", "TERM"] {
        site.intercept(&format!(
            "((n != 2)) || {{ kill -{signal} $PPID; sleep 2; }}"
        ));
        // The tests may have been started under nohup, which the program respects.
        site.shell("exec env --default-signal safe-sacctmgr -y apply batch")
            .exits(4)
            .says("Stopping once")
            .says("interrupted")
            .says("not applied: account chem, cluster alpha: MaxJobs");
        site.holds(&ALL_THREE[..2]);
        let entry = site.entry();
        assert_eq!(entry["outcome"], "partial");
        assert_eq!(
            entry["changes"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|change| change["stored"].is_null())
                .count(),
            1
        );
        site.intercept("");
        site.ours("-y apply batch").exits(0).says("1 limit changes");
        site.holds(&ALL_THREE);
        site.reset();
    }
}

#[test]
fn undo_reverts_a_batch_that_failed_or_was_killed() {
    let site = Site::any();
    site.write("batch", THREE);
    for (fault, status, outcome) in [
        ("exit 1", Some(4), "partial"),
        ("kill -KILL $PPID; exit", None, "unknown"),
    ] {
        site.intercept(&format!("((n != 3)) || {{ {fault}; }}"));
        let ended = site.command("-y apply batch").output().unwrap().status;
        assert_eq!(
            (ended.code(), ended.signal().is_some()),
            (status, status.is_none())
        );
        site.holds(&ALL_THREE[..2]);
        assert_eq!(site.entry()["outcome"], outcome);
        site.intercept("");
        site.ours("-y undo").exits(0);
        site.holds(&[]);
    }
}

#[test]
fn a_deletion_is_shown_even_if_the_record_comes_back() {
    let site = Site::any();
    site.piped(
        "--dry-run",
        "delete qos gpu_normal\nadd qos gpu_normal MaxTRESPU=gres/gpu=4\n",
    )
    .exits(0)
    .says("delete qos name=gpu_normal");
    site.piped("--dry-run", "# nothing\n")
        .exits(0)
        .says("stdin has no commands");
}
