//! The text that `--help`, the man page and completion share.

use super::flags::flag_table;
use crate::text::PROGRAM;

pub const SUMMARY: &str = "check, show and verify changes to Slurm accounts and limits";

/// Our verbs, each with its arguments and with what it does.
pub const COMMANDS: [(&str, &str, &str); 14] = [
    (
        "apply",
        "FILE",
        "Apply command lines, a table or a dump (- is stdin)",
    ),
    (
        "check",
        "FILE | ARGUMENTS",
        "Run only the checks that need no Slurm",
    ),
    (
        "members",
        "ACCOUNT FILE",
        "Add the users of a roster to an account; with --prune, remove the others. Takes cluster= and --column",
    ),
    (
        "move",
        "user NAME from=A to=B",
        "Move a user to another account, with their own values and their default. Takes cluster=",
    ),
    (
        "export",
        "[cluster=C] [account=A]",
        "Print own values as a dump, exact and sorted",
    ),
    (
        "history",
        "[ID | FILTERS]",
        "List the journal or one entry; or who changed what, by user=, account=, qos=, cluster=, actor=, start= or temporary",
    ),
    (
        "undo",
        "[ID]",
        "Put back what a change replaced (default: your own latest)",
    ),
    ("expire", "", "Revert the changes whose --until has passed"),
    (
        "limits",
        "[CONDITIONS | job=ID]",
        "Show the limits of a user, account or QOS, or why a job waits. With -- SBATCH-OPTIONS, say what Slurm would do with such a job",
    ),
    (
        "budgets",
        "[account=A] [qos=Q]",
        "Show each GrpTRESMins and GrpWall in hours: given, used, committed and left",
    ),
    (
        "gpus",
        "[cluster=C] [account=A]",
        "Show GPU caps, use and demand, by account and QOS",
    ),
    ("audit", "", "Run the checks over the whole site"),
    (
        "doctor",
        "",
        "Check that the guard is on, and print the command that mends each fault",
    ),
    (
        "completions",
        "SHELL",
        "Print the script for bash, zsh or fish",
    ),
];

pub const GUARDED: &str = "Each add, modify and delete of a user, account, cluster, QOS or coordinator is checked, shown \
    as a diff, confirmed, written and read back. So is load, and so are commands piped in. All else goes to sacctmgr as it is. \
With no command, on a terminal, there is a prompt at which each line is guarded in the same way.";

pub const VALUES: [(&str, &str); 8] = [
    (
        "cpu=40,gres/gpu:a100=2",
        "A TRES list. The GPU type goes before the '='. Keys that are not named stay",
    ),
    (
        "mem=200G, mem=1.5T",
        "K, M, G, T and P are powers of 1024. Without a unit, memory is in MB",
    ),
    (
        "cpu=-1, cpu=unlimited",
        "Clear the own value: the one set on this record, not inherited. An inherited one then applies",
    ),
    ("gres/gpu=2000h", "Hours, where a TRES list counts minutes"),
    ("cpu=0", "A limit of zero, which blocks jobs"),
    ("cpu+=4, cpu-=4", "Count from each record's own value"),
    (
        "90, 1:30:00, 2-12",
        "Wall times: minutes, H:M:S, days-hours. 24:00 is 24 minutes",
    ),
    (
        "QOS=a,b, QOS+=a, QOS=",
        "An own list; amend the own or the inherited one; inherit again",
    ),
];

pub const STATUSES: [(&str, &str); 7] = [
    (
        "0",
        "Stored and verified, nothing to change, or a clean dry run",
    ),
    ("1", "Slurm or the system failed, and nothing changed"),
    ("2", "Refused: nothing was sent"),
    ("3", "Not confirmed: declined, or no terminal and no --yes"),
    (
        "4",
        "Needs a person: partly applied, stored differently, or unknown",
    ),
    (
        "5",
        "Changes are pending (--exit-code), or audit or doctor found something",
    ),
    (
        "other",
        "sacctmgr's own: for a command that is handed over, and for a single write under the name sacctmgr, unless it ends in 2, 3 or 4",
    ),
];

pub const FILES: [(&str, &str); 4] = [
    (
        "/etc/safe-sacctmgr.toml",
        "Optional: sacctmgr, journal, allow, accept, max_records, timeout, controller_timeout",
    ),
    ("/var/lib/safe-sacctmgr", "The journal of the team"),
    (
        "~/.local/state/safe-sacctmgr",
        "The journal of a user who cannot write that folder",
    ),
    (
        "~/.cache/safe-sacctmgr",
        "Names for completion, and the lines typed at the prompt",
    ),
];

pub const ENVIRONMENT: [(&str, &str); 8] = [
    (
        "PATH",
        "Where sacctmgr, scontrol, sinfo, squeue and sacct are found",
    ),
    ("SLURM_CONF", "Passed on to them"),
    ("XDG_STATE_HOME", "Moves the journal. Ignored under sudo"),
    ("XDG_CACHE_HOME", "Moves the cache. Ignored under sudo"),
    (
        "SAFE_SACCTMGR_CONFIG",
        "Another site config. Ignored under sudo",
    ),
    (
        "SAFE_SACCTMGR_NOW",
        "The time that --until and expire go by. Ignored under sudo",
    ),
    (
        "NO_COLOR, COLUMNS",
        "No colour; the width of tables in a pipe",
    ),
    ("USER, SUDO_USER", "Kept in the journal"),
];

/// A test runs these examples, in order, in the sandbox.
pub const EXAMPLES: [&str; 19] = [
    "modify user ada set MaxTRES=cpu=40,gres/gpu:a100=2,mem=200G",
    "--dry-run modify account physics set GrpTRES=mem=1.5T",
    "--dry-run --impact 30d modify qos normal set MaxJobsPU=2",
    "-y --reason 'new grant' modify qos workgroup set GrpTRES=cpu+=64",
    "modify account chem set Parent=physics QOS+=gpu_normal",
    "delete user ada",
    "undo",
    "history",
    "--until 14d modify account science set GrpTRES=gres/gpu=24",
    "history account=science start=7d",
    "expire",
    "limits user=cy account=physics",
    "limits user=cy -- --gpus=a100:4 --time=2:00:00",
    "modify account physics set GrpTRESMins=gres/gpu=2000h",
    "budgets account=physics",
    "move user bo from=physics to=chem cluster=alpha",
    "gpus account=science",
    "export account=physics",
    "check modify qos normal set MaxWall=2-00:00:00",
];

/// Each flag as it is typed, and what it does.
pub fn flags() -> Vec<(String, String)> {
    let ours = flag_table().into_iter().map(|flag| {
        let short = if flag.name == "yes" { "-y, " } else { "" };
        (
            format!("{short}--{} {}", flag.name, flag.value.unwrap_or_default())
                .trim_end()
                .to_owned(),
            flag.about,
        )
    });
    let others = [
        ("-v", "List every record and finding, however many"),
        ("-Q", "With --yes: print only warnings and errors"),
        ("--help, --version", "Ours; sacctmgr's are help and -V"),
    ];
    ours.chain(others.map(|(flag, about)| (flag.to_owned(), about.to_owned())))
        .collect()
}

pub fn commands() -> Vec<(String, String)> {
    COMMANDS
        .map(|(name, arguments, about)| {
            (
                format!("{name} {arguments}").trim_end().to_owned(),
                about.to_owned(),
            )
        })
        .into()
}

fn usage() -> String {
    format!(
        "Usage: {PROGRAM} [FLAGS] SACCTMGR-ARGUMENTS\n       {PROGRAM} [FLAGS] COMMAND\n       {PROGRAM} [FLAGS]\n{}",
        section("Commands", &commands())
    )
}

fn section<S: AsRef<str>>(title: &str, rows: &[(S, S)]) -> String {
    let width = rows
        .iter()
        .map(|(term, _)| term.as_ref().len())
        .max()
        .unwrap_or(0)
        + 4;
    let hanging = " ".repeat(width);
    let mut text = format!("\n{title}:\n");
    for (term, about) in rows {
        let first = format!("  {:1$}", term.as_ref(), width - 2);
        let options = textwrap::Options::new(80)
            .initial_indent(&first)
            .subsequent_indent(&hanging);
        text += &(textwrap::fill(about.as_ref(), options) + "\n");
    }
    text
}

pub fn long() -> String {
    let examples: String = EXAMPLES
        .iter()
        .map(|example| format!("  {PROGRAM} {example}\n"))
        .collect();
    [
        format!(
            "{PROGRAM}: {SUMMARY}\n\n{}\n\n",
            textwrap::fill(GUARDED, 80)
        ),
        usage(),
        section("Flags, anywhere on the line", &flags()),
        section("Values", &VALUES),
        section("Exit status", &STATUSES),
        section("Files", &FILES),
        section("Environment", &ENVIRONMENT),
        format!("\nExamples:\n{examples}"),
    ]
    .concat()
}
