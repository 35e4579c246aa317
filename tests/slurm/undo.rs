//! Undo of deletes, adds, moves, renames and lists.

use crate::support::{JOURNAL, Site};

/// Runs the write, and its undo. The database must then be as before, own value by own value.
#[track_caller]
fn comes_back(site: &Site, line: &str) -> String {
    let start = site.own_values();
    site.ours(&format!("-y {line}")).exits(0);
    assert_ne!(site.own_values(), start, "{line}");
    let undone = site.ours("-y undo").exits(0).screen();
    assert_eq!(
        crate::support::delta(&start, &site.own_values()),
        [].into(),
        "{line}: {undone}"
    );
    undone
}

on_releases!(a_subtree_comes_back_whole);
fn a_subtree_comes_back_whole(release: &str) {
    let site = site!(private, release);
    for line in [
        "modify account science set QOS=normal,workgroup DefaultQOS=workgroup Description=",
        "modify account chem set QOS+=gpu_normal Fairshare=parent",
        "modify user cy account=physics set GrpTRES=mem=1573376M QOS=gpu_normal DefaultQOS=gpu_normal",
        "modify user cy cluster=alpha set DefaultAccount=chem",
        "modify qos normal set Preempt=gpu_normal",
        // The right on chem is hidden behind the one on science.
        "add coordinator account=science,chem names=ada",
        "add coordinator account=science names=bo",
        "add user bo account=chem cluster=alpha partition=GPU",
    ] {
        site.raw(line);
    }
    site.make_old();
    const PARTITIONS: &str = "-nP show assoc user=bo account=chem format=partition";
    let spelled = site.raw(PARTITIONS);
    assert!(comes_back(&site, "delete account science").contains("cannot bring back usage"));
    assert_eq!(site.raw(PARTITIONS), spelled);
    for line in [
        "delete user ada,bo",
        "delete account science cluster=beta",
        "delete cluster beta",
        "delete coordinator name=ada account=science",
    ] {
        comes_back(&site, line);
    }
    site.raw("modify user cy account=physics set DefaultQOS=-1 QOS=gpu_normal,workgroup");
    comes_back(&site, "delete qos gpu_normal");
}

on_releases!(records_without_an_association_come_back: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn records_without_an_association_come_back(release: &str) {
    let site = site!(private, release);
    site.raw("modify user ada set AdminLevel=Operator");
    site.raw("delete account science");
    for line in [
        "delete user ada",
        "delete account chem",
        "add user ada account=root",
        "add account chem",
        "modify user ada set NewName=di",
        "delete account cluster=beta --allow all-records",
    ] {
        comes_back(&site, line);
    }
}

#[test]
fn a_batch_that_onboards_a_group_is_taken_back() {
    let site = Site::any();
    site.write(
        "batch",
        "add qos fast MaxJobsPU=1\nadd account lab parent=chem\nmodify account science set QOS+=fast\n\
         add user dee account=lab,chem DefaultQOS=fast\nadd coordinator account=lab names=dee,ada\n\
         modify user ada set DefaultQOS=fast\nmodify account physics cluster=alpha set Parent=lab\nmodify user bo set NewName=bob\n",
    );
    comes_back(&site, "apply batch");
}

#[test]
fn what_others_have_changed_or_come_to_need_is_left_and_named() {
    let site = Site::private(Site::newest());
    site.piped("-y", "add account lab,lib cluster=alpha\nadd user x1,x2,x3 account=chem cluster=alpha\nadd qos fast\n").exits(0);
    site.raw("add user ada account=lab cluster=alpha");
    site.raw("modify user x2 set MaxJobs=1");
    site.raw("delete user x3");
    site.raw("modify user bo set QOS+=fast");
    site.ours("-y undo")
        .exits(0)
        .says(
            "account lab, cluster alpha stays, since user ada, account lab, cluster alpha needs it",
        )
        .says("user x2, account chem, cluster alpha has changed since")
        .says("QOS fast stays");
    let left = site.delta();
    let records = Vec::from_iter(
        left.iter()
            .filter(|(_, value)| *value == "exists")
            .map(|(path, _)| path),
    );
    assert_eq!(
        records,
        [
            "account/lab",
            "alpha/chem/x2",
            "alpha/lab",
            "alpha/lab/ada",
            "qos/fast",
            "user/x2"
        ]
    );
    site.ours("-y undo 1").exits(2).says("undo-conflict");
}

#[test]
fn what_has_nowhere_to_go_back_to_is_named_and_the_rest_comes_back() {
    let site = Site::private(Site::newest());
    site.raw("modify user cy account=physics set QOS=normal,workgroup");
    site.ours("-y delete user cy").exits(0);
    site.raw("delete account chem");
    site.raw("delete qos workgroup");
    site.ours("-y undo")
        .exits(0)
        .says("user cy, account chem, cluster alpha cannot come back")
        .says("comes back without QOS workgroup");
    let stored = site.own_values();
    assert_eq!(
        [
            &stored["alpha/physics/cy QOS"],
            &stored["user/cy DefaultAccount alpha"]
        ],
        ["normal", "physics"]
    );
}

#[test]
fn a_record_that_was_changed_since_does_not_stop_the_others() {
    let site = Site::any();
    site.ours("-y modify user account=chem set MaxJobs=3")
        .exits(0);
    site.raw("modify user ada set MaxJobs=9");
    site.ours("-y undo")
        .exits(0)
        .says("warning[not-reverted]: MaxJobs of user ada");
    site.holds(&["alpha/chem/ada MaxJobs = 9"]);
}

#[test]
fn a_killed_delete_is_undone_as_far_as_it_got() {
    let site = Site::private(Site::newest());
    let start = site.own_values();
    site.write("batch", "delete user ada\ndelete qos workgroup\n");
    site.intercept("((n != 2)) || { kill -KILL $PPID; exit; }");
    site.shell("safe-sacctmgr -y apply batch; exit $?")
        .exits(128 + 9);
    assert!(!site.state().contains_key("user/ada"));
    site.intercept("");
    site.ours("-y undo").exits(0);
    assert_eq!(site.own_values(), start);
}

#[test]
fn entries_of_both_formats_undo_from_one_file() {
    let site = Site::any();
    site.ours("-y modify user ada set MaxJobs=1").exits(0);
    let (here, first) = (site.entry()["site"].to_string(), site.read(JOURNAL));
    assert!(first.starts_with(r#"{"format_version":2,"#), "{first}");
    site.ours("-y undo").exits(0);

    site.write(
        JOURNAL,
        include_str!("../cases/journal-1.jsonl").replace(r#""head:6819""#, &here),
    );
    site.raw("add qos burst MaxJobsPU=1");
    site.raw("modify user bo partition=short set MaxJobs=3");
    site.ours("-y modify user ada set Fairshare=4").exits(0);
    assert!(
        site.read(JOURNAL)
            .contains(r#"{"format_version":2,"type":"intent","id":4,"#)
    );
    site.ours("-y undo 2")
        .exits(0)
        .says("does not delete the 1 record")
        .says("QOS burst")
        .says("Fairshare=2");
    site.ours("-y undo 4").exits(0);
    assert!(
        site.delta().keys().all(|key| key.starts_with("qos/burst"))
            && site.state().contains_key("qos/burst")
    );
}
