//! The `sacctmgr: ` prompt, on a real pty.

use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::{OURS, Site, Terminal};

const PROMPT: &str = "sacctmgr: ";
const QUESTION: &str = "Apply? [y/N] ";

struct Prompt(Terminal);

impl Prompt {
    fn open(site: &Site, line: &str) -> Self {
        let mut shell = site.program("bash");
        shell.args(["-c", &format!("stty cols 200 rows 50; exec {line}")]);
        shell.env("TERM", "xterm").env("NO_COLOR", "1");
        let mut terminal = Terminal::run(shell);
        terminal.until(PROMPT);
        Self(terminal)
    }

    /// Types the keys and Enter, and waits until the line has been taken.
    fn enter(&mut self, keys: &str) -> &mut Terminal {
        self.0.types(keys).types("\r").until("\x1b[?2004l");
        &mut self.0
    }

    fn ready(&mut self) -> String {
        let screen = self.0.until("\x1b[?2004h");
        self.0.until(PROMPT);
        screen
    }

    #[track_caller]
    fn gives(&mut self, keys: &str, wanted: &str) -> String {
        self.enter(keys);
        let screen = self.ready();
        assert!(screen.contains(wanted), "{keys}: {screen}");
        screen
    }

    fn answers(&mut self, keys: &str, question: &str, answer: &str) -> String {
        self.enter(keys).answer(question, answer) + &self.ready()
    }
}

#[test]
fn each_line_is_guarded_and_no_error_ends_the_prompt() {
    let site = Site::any();
    let mut prompt = Prompt::open(&site, "safe-sacctmgr --reason 'at the prompt'");
    prompt.gives("show qos format=name", "gpu_normal");
    prompt.gives(
        "modify user ada set MaxTRES=gres/gpu=A100:2",
        "gpu-type-order",
    );
    prompt.gives("modify user ada set Comment='open", "not closed");
    prompt.gives("delete user ada | less", "needs a shell");
    prompt.gives("--yes", "no command");
    prompt.gives("frobnicate", "invalid keyword");
    prompt.answers("modify user ada set MaxJobs=2", QUESTION, "n\n");
    prompt.answers("modify user ada set MaxJobs=2", QUESTION, "\x03");
    prompt.0.types("delete user ada\x03");
    prompt.ready();
    site.holds(&[]);

    let screen = prompt.answers("modify user ada set MaxJobs=3", QUESTION, "y\n");
    assert!(
        screen.contains("1 limit changes") && screen.contains("undo 1"),
        "{screen}"
    );
    assert_eq!(site.entry()["reason"], "at the prompt");
    // A lock that the prompt kept would make this wait.
    site.ours("-y modify user ada set MaxJobs=4")
        .exits(0)
        .lacks("Waiting");
    prompt.gives(
        "safe-sacctmgr -y modify user ada set MaxJobs=5 Comment=\"it's $5 (a & b)\"",
        "Stored and verified",
    );
    assert!(
        site.raw("-nP show assoc user=ada format=comment")
            .contains("s $5 (a & b)")
    );
    prompt.gives("undo --yes", "Stored and verified");
    prompt.gives("limits user=ada", "MaxJobs");
    site.holds(&["alpha/chem/ada MaxJobs = 4"]);
    assert_eq!(prompt.enter("quit").end().1, 0);
}

#[test]
fn tab_history_and_the_words_of_sacctmgrs_prompt_work() {
    let site = Site::any();
    let mut prompt = Prompt::open(&site, "safe-sacctmgr -Q");
    prompt.gives("!!", "none has been typed");
    prompt.gives(
        "--dry-run modi\tus\tad\tset MaxTRES=gres/gpu:v100-\t1",
        "gres/gpu:v100-32g",
    );
    prompt.gives(
        "-nP show qos gpu_n\tformat=nam\t,maxtresp\tU",
        "gpu_normal|gres/gpu=4",
    );
    prompt.gives("!!", "gpu_normal|gres/gpu=4");
    prompt.gives("\x1b[A\x1b[A", "gres/gpu:v100-32g");
    site.write("changes.txt", "modify user ada set MaxJobs=1\n");
    prompt.gives("--dry-run apply chan\t", "1 limit changes");

    let many = "--dry-run add user u[01-40] account=chem cluster=alpha";
    prompt.gives(many, "u[01-40]");
    prompt.gives("verbose", "");
    prompt.gives(many, "u39");
    prompt.gives("-nP show qos format=name", "workgroup");
    prompt.gives("associations", "");
    prompt.gives("-nP show user ada format=user,account", "ada|chem");
    prompt.gives("readonly", "");
    prompt.gives("-y modify user ada set MaxJobs=1", "--readonly forbids");
    prompt.gives("exit now", "takes no other word");
    assert_eq!(prompt.0.types("\x04").end().1, 0);
    site.holds(&[]);

    let history = site.home(".cache/safe-sacctmgr/prompt-history");
    assert_eq!(history.metadata().unwrap().permissions().mode() & 0o077, 0);
    let mut prompt = Prompt::open(&site, "safe-sacctmgr");
    prompt.gives("\x12gpu_normal for", "gpu_normal|gres/gpu=4");
    assert_eq!(prompt.enter("exit").end().1, 0);
}

#[test]
fn under_the_name_sacctmgr_it_guards_and_asks_as_sacctmgr() {
    let site = Site::any();
    symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    let mut prompt = Prompt::open(&site, "sacctmgr");
    prompt.gives(
        "modify user ada set MaxTRES=gres/gpu=A100:2",
        "gpu-type-order",
    );
    let screen = prompt.answers("modify user ada set MaxJobs=3", "(N/y): ", "y");
    assert!(screen.contains("Modified user associations"), "{screen}");
    assert_eq!(prompt.enter("\\q").end().1, 0);
    site.holds(&["alpha/chem/ada MaxJobs = 3"]);
}

#[test]
fn pasted_lines_run_one_by_one_and_are_no_answers() {
    let site = Site::any();
    let mut prompt = Prompt::open(&site, "safe-sacctmgr");
    let pasted =
        "\x1b[200~# two lines\nmodify user ada set MaxJobs=3\ny\n-nP show qos format=name\x1b[201~";
    let screen = prompt.answers(pasted, QUESTION, "n\n");
    assert!(
        screen.contains("invalid keyword: y") && screen.contains("workgroup"),
        "{screen}"
    );
    site.holds(&[]);
}

#[test]
fn a_flag_for_one_change_opens_no_prompt() {
    let (screen, status) = Terminal::run(Site::any().command("--until 1d")).end();
    assert!(status == 2 && screen.contains("is no command"), "{screen}");
}
