//! The question, on a real pty.

use crate::support::{Site, Terminal};

const CHANGE: &str = "modify user ada set MaxJobs=3";
const STORED: &str = "alpha/chem/ada MaxJobs = 3";
const QUESTION: &str = "Apply? [y/N] ";

fn in_shell(site: &Site, script: &str) -> Terminal {
    let mut shell = site.program("bash");
    shell.args(["-c", script]).env("TERM", "xterm");
    Terminal::run(shell)
}

#[test]
fn only_a_typed_yes_goes_on() {
    let site = Site::any();
    for (keys, status) in [
        ("\n", 3),
        ("n\n", 3),
        ("maybe\n", 3),
        ("yy\n", 3),
        ("\x04", 3),
        ("\x03", 130),
        ("y\n", 0),
        ("YES\n", 0),
    ] {
        let mut terminal = Terminal::run(site.command(CHANGE));
        assert!(terminal.answer(QUESTION, keys).contains("1 limit changes"));
        let (rest, ended) = terminal.end();
        assert_eq!(ended, status, "{keys:?}: {rest}");
        assert!(!rest.contains("\x1b[?25l"), "the cursor was hidden");
        site.holds(if status == 0 { &[STORED] } else { &[] });
        site.reset();
    }
}

#[test]
fn what_is_typed_ahead_or_piped_is_no_answer() {
    let site = Site::any();
    site.stand_in(
        "sacctmgr",
        r#"until [[ -e typed ]]; do sleep 0.05; done; exec $REAL "$@""#,
    );
    let mut terminal = Terminal::run(site.command(CHANGE));
    terminal.types("y\n");
    site.write("typed", "");
    terminal.answer(QUESTION, "n\n");
    assert_eq!(terminal.end().1, 3);
    site.piped(CHANGE, "y\n").exits(3).says("--yes");
    assert_eq!(
        in_shell(&site, &format!("echo y | safe-sacctmgr {CHANGE}"))
            .end()
            .1,
        3
    );
    site.holds(&[]);
}

#[test]
fn a_danger_takes_its_code() {
    let site = Site::any();
    for (keys, status) in [("y\n", 3), ("all-records\n", 0)] {
        let mut terminal = Terminal::run(site.command("modify qos set MaxJobsPU=3"));
        terminal.answer("type all-records: ", keys);
        assert_eq!(terminal.end().1, status);
        assert_eq!(site.delta().len(), if status == 0 { 3 } else { 0 });
    }
}

#[test]
fn a_stale_plan_is_not_written() {
    let site = Site::any();
    for (line, meanwhile) in [
        (CHANGE, "modify user ada set MaxJobs=9"),
        (
            "modify user account=chem set MaxJobs=3",
            "add user late account=chem cluster=alpha",
        ),
        (
            "modify user cy account=physics set MaxTRES=cpu=100",
            "modify account physics set MaxTRES=cpu=50",
        ),
    ] {
        let mut terminal = Terminal::run(site.command(line));
        terminal.until(QUESTION);
        site.raw(meanwhile);
        let before = site.state();
        let (rest, status) = terminal.types("y\n").end();
        assert!(
            status == 2 && rest.contains("stale-plan") && site.state() == before,
            "{rest}"
        );
    }
}

#[test]
fn no_lock_is_held_while_a_person_decides() {
    let site = Site::any();
    let mut terminal = Terminal::run(site.command("modify qos workgroup set MaxJobsPU=3"));
    terminal.until(QUESTION);
    site.ours("-y modify qos normal set MaxJobsPU=4")
        .exits(0)
        .lacks("Waiting");
    assert_eq!(terminal.types("y\n").end().1, 0);
    site.holds(&["qos/normal MaxJobsPU = 4", "qos/workgroup MaxJobsPU = 3"]);
}

#[test]
fn a_piped_batch_asks_once_on_the_terminal_and_shows_progress() {
    let site = Site::any();
    site.write(
        "batch",
        format!("{CHANGE}\nmodify qos normal set MaxJobsPU=4\n"),
    );
    site.intercept("sleep 0.3");
    let mut terminal = in_shell(&site, "safe-sacctmgr <batch >log");
    assert!(terminal.answer(QUESTION, "y\n").contains("2 limits change"));
    let (rest, status) = terminal.end();
    assert!(status == 0 && rest.contains("Writing 1/2"), "{rest}");
    site.holds(&[STORED, "qos/normal MaxJobsPU = 4"]);
}

#[test]
fn sacctmgr_keeps_its_own_prompt_for_what_is_handed_over() {
    let site = Site::private(Site::newest());
    let mut terminal = Terminal::run(site.command("add federation one"));
    terminal.answer("(N/y): ", "y\n");
    assert_eq!(terminal.end().1, 0);
    assert!(site.raw("-nP show federation").starts_with("one|"));
}

#[test]
fn colour_is_for_terminals_that_want_it() {
    let site = Site::any();
    for (start, flags, coloured) in [
        ("", "", true),
        ("NO_COLOR=1", "", false),
        ("TERM=dumb", "", false),
        ("", "--color never", false),
        ("", "2>&1 | cat", false),
        ("", "--color always | cat", true),
    ] {
        let (screen, _) = in_shell(
            &site,
            &format!("{start} safe-sacctmgr --dry-run {CHANGE} {flags}"),
        )
        .end();
        assert!(screen.contains("1 limit changes"), "{screen}");
        assert_eq!(screen.contains('\x1b'), coloured, "{start} {flags}");
    }
}

#[test]
fn a_narrow_terminal_in_the_c_locale_gets_whole_ascii_words() {
    let site = Site::any();
    for line in [
        "--dry-run modify user cy account=physics set MaxTRES=gres/gpu:a100_1g.5gb=2",
        "limits cy",
    ] {
        let (screen, _) = in_shell(
            &site,
            &format!("stty cols 40 rows 24; LC_ALL=C NO_COLOR=1 safe-sacctmgr {line}"),
        )
        .end();
        assert!(
            screen.is_ascii()
                && screen.contains("gres/gpu:v100")
                && screen.lines().all(|line| line.len() <= 40),
            "{screen}"
        );
    }
}

#[test]
fn a_long_read_shows_progress_only_on_a_terminal() {
    let site = Site::any();
    site.stand_in(
        "sacctmgr",
        r#"[[ $* != *assoc*WOPLimits* ]] || sleep 3; exec $REAL "$@""#,
    );
    let mut command = site.command("export");
    command.env("TERM", "xterm");
    let (screen, status) = Terminal::run(command).end();
    assert!(
        status == 0 && screen.contains("Reading the site, 2 s"),
        "{screen}"
    );
    assert_eq!(site.ours("export").exits(0).stderr, "");
}
