//! slurmdbd freezes, or we are killed, in the middle of a delete, a prune or an undo.

use crate::support::{Site, delta};

const DELETE: &str = "delete user x\ndelete account lab\ndelete qos burst\n";

/// After each write in turn: the status is true, and the same command finishes the work.
fn is_finished_after(fault: &str, status: i32) {
    let site = Site::private(Site::newest());
    site.write("site.cfg", site.ours("export").exits(0).stdout);
    site.write("delete", DELETE);
    let without = site.own_values();
    let grow = || {
        site.raw("add qos burst Preempt=normal");
        site.raw("add account lab cluster=alpha parent=chem QOS=burst,normal DefaultQOS=burst");
        site.raw("add user x account=lab,physics cluster=alpha DefaultAccount=physics MaxJobs=2");
        site.raw("add coordinator account=lab name=x");
        site.own_values()
    };
    for command in ["apply delete", "apply site.cfg --exact --prune", "undo"] {
        for write in 1.. {
            site.intercept("");
            let (mut line, mut wanted) = (format!("-y {command}"), without.clone());
            let with = grow();
            if command == "undo" {
                site.ours("-y apply delete").exits(0);
                (line, wanted) = (format!("{line} {}", site.entry()["id"]), with);
            }
            site.intercept(&format!(
                r#"((n != {write})) || {{ $REAL "$@"; {fault}; exit; }}"#
            ));
            let ran = site.shell(&format!(
                "PID_FILE={} safe-sacctmgr --timeout 2 {line}; exit $?",
                site.path("slurmdbd.pid").display()
            ));
            site.signal("CONT", "slurmdbd");
            let was_hit = site.writes().len() >= write;
            site.use_real_sacctmgr();
            if was_hit {
                ran.exits(status);
                assert_eq!(site.entry()["outcome"], "unknown");
                site.ours(&line).exits(0);
            }
            assert_eq!(
                delta(&wanted, &site.own_values()),
                [].into(),
                "{command}, write {write}"
            );
            site.ours("-y apply delete").exits(0);
            if !was_hit {
                assert!(write > 2, "{command}");
                break;
            }
        }
    }
}

#[test]
fn when_slurmdbd_freezes() {
    is_finished_after("kill -STOP $(<$PID_FILE)", 4);
}

#[test]
fn when_we_are_killed() {
    is_finished_after("kill -KILL $PPID", 128 + 9);
}
