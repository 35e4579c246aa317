//! Journals that the two releases have written, after an upgrade.

use crate::support::{Site, Team, Terminal};

/// The first release has made entries 1 and 2, and the second has made the others, in one file. Entries 4 and 5 are
/// temporary and open, and entry 3 was temporary and has ended with entry 6.
const JOURNAL: &str = include_str!("../cases/before-teams.jsonl");
const HOME: &str = "~/.local/state/safe-sacctmgr";

/// Brings the site to where the journal has left it, and saves the journal as the file `old`.
fn restore(team: &Team) {
    team.raw("modify user ada set MaxJobs=1 GrpJobs=2 MaxWall=40");
    team.raw("modify user cy set AdminLevel=Operator");
    let site = team.by("root", "XDG_STATE_HOME=/root/x S -y --output json modify user bo set MaxJobs=9 >/dev/null; XDG_STATE_HOME=/root/x S history --output json");
    team.raw("modify user bo set MaxJobs=-1");
    team.write(
        "old",
        JOURNAL.replace(
            r#""head:6819""#,
            &site.exits(0).json()["entries"][0]["site"].to_string(),
        ),
    );
}

fn is_as_seeded(team: &Team) -> bool {
    !team
        .delta()
        .keys()
        .any(|key| key.contains("ada") || key.contains("cy"))
}

#[test]
fn a_private_journal_moves_into_the_teams_and_its_changes_still_end() {
    let team = team!(Site::newest(), "daemon,bin");
    for (user, offset) in [("root", 0), ("daemon", 10)] {
        restore(&team);
        let install = format!("install -Dm600 old {HOME}/journal.jsonl; chmod 700 {HOME}");
        team.by(user, &install).exits(0);
        let listed = team
            .by(user, "S history")
            .exits(0)
            .says("reason: autumn")
            .lacks("not verified");
        assert_eq!(
            listed.stdout.contains("\n11  ") && listed.stdout.contains("was 4"),
            offset > 0
        );
        // A run that is killed after its copy leaves the old file where it was.
        team.by(user, &install).exits(0);
        assert_eq!(team.by(user, "S history").stdout, listed.stdout);
        team.by(user, &format!("cmp old {HOME}/journal.jsonl.home-*"))
            .exits(0);
        team.timer()
            .exits(0)
            .says(&format!("Entry {} was due", 4 + offset))
            .lacks(&format!("Entry {} ", 3 + offset));
        team.by(
            "bin",
            &format!("S -y undo {} && S -y undo {}", 2 + offset, 1 + offset),
        )
        .exits(0);
        assert!(is_as_seeded(&team), "{:?}", team.delta());
    }
}

#[test]
fn a_move_that_is_killed_at_any_step_loses_nothing() {
    let team = team!(Site::newest(), "daemon");
    restore(&team);
    team.write("kill.c", "#include <dlfcn.h>\n#include <signal.h>\n#include <stdlib.h>\nstatic int calls;\n\
        static void step(void) { if (++calls == atoi(getenv(\"NTH\"))) raise(SIGKILL); }\n\
        int fsync(int fd) { step(); return 0; }\n\
        int rename(const char *a, const char *b) { step(); return ((int (*)(const char *, const char *))dlsym(RTLD_NEXT, \"rename\"))(a, b); }\n");
    team.shell("cc -D_GNU_SOURCE -shared -fPIC -o kill.so kill.c")
        .exits(0);
    for nth in 1.. {
        team.by(
            "root",
            &format!("find $J {HOME} -mindepth 1 -delete; install -Dm600 old {HOME}/journal.jsonl"),
        )
        .exits(0);
        let status = team
            .by(
                "root",
                &format!("NTH={nth} LD_PRELOAD=$PWD/kill.so S history; exit $?"),
            )
            .status;
        let history = team.by("root", "S history --output json").exits(0).json();
        assert_eq!(
            history["entries"].as_array().unwrap().len(),
            6,
            "killed at step {nth}"
        );
        if status == 0 {
            assert!(nth > 5);
            break;
        }
    }
}

#[test]
fn the_changes_of_an_old_shared_file_end_once_root_has_confirmed_them() {
    let team = team!(Site::newest(), "daemon,bin");
    restore(&team);
    team.by("bin", "install -m660 old $J/journal.jsonl")
        .exits(0);
    team.by("daemon", "S history")
        .exits(0)
        .says("games as root  stored  author not verified")
        .says("  news  stored");
    team.by("daemon", "S -y undo 2").exits(0).says("undo 7");
    let before = team.state();
    team.by("root", "S -yQ expire")
        .exits(0)
        .says("warning[unverified-entry]: 2 temporary changes");
    team.by("daemon", "S doctor")
        .exits(5)
        .says("fault unverified");
    team.by("daemon", "S -y --allow unverified-entry expire")
        .says("warning[unverified-entry]");
    team.timer().exits(2).says("danger[unverified-entry]");
    team.by("root", "S --dry-run expire")
        .exits(0)
        .says("AdminLevel");
    assert_eq!(team.state(), before);

    // What is added while root reads the list is not confirmed.
    let mut terminal = Terminal::run(team.shell_of("root", "S expire"));
    assert!(
        terminal
            .until("type unverified-entry")
            .contains("AdminLevel")
    );
    team.by("bin", r#"sed -n '1,2{s/"id":1,/"id":9,"until":"2020-01-01T00:00:00Z",/;p}' old >>$J/journal.jsonl"#).exits(0);
    terminal.answer("", "unverified-entry\n");
    assert_eq!(terminal.end().1, 0);
    team.timer()
        .exits(0)
        .says("Entry 4 was due")
        .says("Entry 5 was due")
        .lacks("Entry 9");
    team.by("daemon", "S history 4")
        .exits(0)
        .says("author not verified");
    team.by("daemon", "S -y undo 1").exits(0);
    assert!(is_as_seeded(&team), "{:?}", team.delta());
}
