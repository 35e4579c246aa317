//! Under our own name, every write gets our diff, findings, undo line and statuses.

use crate::link::link;
use crate::support::{JOURNAL, Site, run};

#[test]
fn a_pipe_gets_the_diff_and_the_undo_line_of_any_write() {
    let site = Site::private(Site::newest());
    for (id, (line, shown)) in (1..).zip([
        ("add account bio", "account bio"),
        ("add user dee account=bio", "user dee"),
        ("modify user dee set Fairshare=7", "Fairshare"),
        ("add coordinator account=bio names=dee", "dee"),
        ("add qos fast Priority=5", "fast"),
        ("delete account chem", "account chem"),
    ]) {
        if id == 6 {
            site.raw("delete user ada");
        }
        let ran = site.shell(&format!("safe-sacctmgr -y {line} | tee log"));
        let log = site.read("log");
        let undo = format!("safe-sacctmgr undo {id}");
        assert!(
            log.contains(shown) && log.contains(&undo),
            "{}",
            ran.screen()
        );
        ran.lacks("...");
    }
}

#[test]
fn a_name_that_matches_nothing_is_refused_whatever_is_set() {
    let site = Site::any();
    for line in [
        "modify user ada,typo set Fairshare=7",
        "modify user ada,typo set MaxJobs=7",
        "modify account chem,typo set Description=wet",
        "modify user typo set AdminLevel=Operator",
        "add user dee account=chem,typo",
        "add coordinator account=chem names=ada,typo",
        "delete user typo",
    ] {
        let ran = site.ours(&format!("-y {line}")).exits(2);
        ran.says("error[no-match]").says("typo");
    }
    site.holds(&[]);
}

#[test]
fn a_delete_skips_an_absent_name_in_a_batch_or_beside_a_present_one() {
    let site = Site::any();
    for (line, batch) in [
        ("-y delete user ada,typo", ""),
        ("-y", "delete user typo\ndelete user bo\n"),
    ] {
        site.piped(line, batch)
            .exits(0)
            .says("warning[skipped]")
            .says("typo");
    }
    let state = site.state();
    assert!(!state.contains_key("user/ada") && !state.contains_key("user/bo"));
}

#[test]
fn a_piped_answer_is_no_consent() {
    let site = Site::any();
    for line in ["modify user ada set Fairshare=7", "delete user ada"] {
        site.piped(line, "y\n").exits(3).says("--yes");
    }
    site.holds(&[]);
}

#[test]
fn no_journal_means_no_write_under_either_name() {
    let site = Site::any();
    for line in [
        "-i delete user ada",
        "-i modify user ada set Fairshare=2",
        "-i modify user ada set MaxJobs=2",
    ] {
        for (mut command, status) in [(site.command(line), 1), (link(&site, line), 2)] {
            let in_proc = run(command.env("XDG_STATE_HOME", "/proc/none"), b"");
            let nowhere = run(command.env_remove("XDG_STATE_HOME").env_remove("HOME"), b"");
            for ran in [in_proc, nowhere] {
                ran.exits(status).says("journal").says("XDG_STATE_HOME");
            }
        }
    }
    site.holds(&[]);
    assert!(!site.home(JOURNAL).exists());
}

#[test]
fn allowing_an_unapplied_edit_leaves_the_other_columns_in_force() {
    let site = Site::any();
    let table = "ID,User,Account,MaxJobs,Fairshare\n999,cy,chem,4,50\n";
    site.piped("-y apply -", table)
        .exits(2)
        .says("unapplied-edit");
    site.piped("-y --allow unapplied-edit apply -", table)
        .exits(0);
    site.holds(&["alpha/chem/cy MaxJobs = 4", "alpha/chem/cy shares = 50"]);
}
