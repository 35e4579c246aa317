//! What needs no Slurm.

use std::fs::{self, File};

use crate::support::{OURS, Run, offline, run};

fn piped(line: &str, input: impl AsRef<[u8]>) -> Run {
    run(&mut offline(line), input.as_ref())
}

#[test]
fn check_takes_a_line_or_any_kind_of_file() {
    piped(
        "check modify user ada set MaxTRES=gres/gpu:h100=2,mem=1.5T",
        "",
    )
    .exits(0)
    .says("respelled");
    piped("check sacctmgr -i modify user set MaxJobs=1", "")
        .exits(2)
        .says("all-records");
    for file in [
        "modify user a set MaxTRES=gres/gpu=h100:2",
        "\nUser,MaxTRES\na,gres/gpu=h100:2",
        "Cluster - 'c'\nUser - 'a':MaxTRES=gres/gpu=h100:2",
    ] {
        let refused = piped("check - --output json", file).exits(2).json();
        assert_eq!(
            (
                &refused["findings"][0]["code"],
                &refused["findings"][0]["line"]
            ),
            (&"gpu-type-order".into(), &file.lines().count().into())
        );
        assert_eq!(
            piped("check - --output json", file.replace("=h100:2", ":h100=2"))
                .exits(0)
                .json()["outcome"],
            "checked"
        );
    }
    piped("check nosuch", "")
        .exits(2)
        .says("cannot read nosuch");
}

#[test]
fn a_missing_sacctmgr_is_named() {
    for line in ["show assoc", "-y modify user ada set MaxJobs=1", "audit"] {
        piped(line, "").exits(1).says("sacctmgr is not on PATH");
    }
}

#[test]
fn a_real_batch_is_within_the_limits_and_more_is_refused() {
    piped(
        "check -",
        String::from_iter((0..100_000).map(|n| format!("modify user u{n} set MaxJobs={n}\n"))),
    )
    .exits(0);
    piped("check -", "\n".repeat(1_000_001))
        .exits(2)
        .says("longer than 1000000 lines");
    piped("check -", "x".repeat(1 << 21))
        .exits(2)
        .says("stdin:1: the line is longer than 1 MiB");
    piped("check modify user u[1-4000000000] set MaxJobs=1", "")
        .exits(2)
        .says("at most 200000 names");
    piped(
        "check -",
        "modify user u[1-199999] set MaxJobs=1\n".repeat(9_000),
    )
    .exits(2)
    .says("stdin:5: one batch has at most 800000 names");
    for (head, start, end) in [
        ("User,MaxJobs", "u", ",1"),
        ("Cluster - 'c'", "User - u", ""),
    ] {
        let records = String::from_iter((0..600_000).map(|n| format!("{start}{n}{end}\n")));
        piped("check -", format!("{head}\n{records}"))
            .exits(2)
            .says("one batch names at most 200000 records");
    }
    for line in ["check -", "-y apply -", "-y", "-y load /dev/zero"] {
        Run::from(
            offline(line)
                .stdin(File::open("/dev/zero").unwrap())
                .output()
                .unwrap(),
        )
        .exits(2)
        .says("longer than 64 MiB");
    }
}

#[test]
fn text_that_is_not_utf8_is_refused_in_a_guarded_line() {
    use std::os::unix::ffi::OsStrExt;
    run(
        offline("modify user set MaxJobs=1 where").arg(std::ffi::OsStr::from_bytes(b"ren\xe9")),
        b"",
    )
    .exits(2)
    .says("not UTF-8");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ran = Run::from(offline("--help").stdout(writer).output().unwrap()).exits(0);
    assert_eq!(ran.stderr, "");
}

fn history_of(journal: &str, line: &str) -> Run {
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join("safe-sacctmgr")).unwrap();
    fs::write(home.path().join("safe-sacctmgr/journal.jsonl"), journal).unwrap();
    run(
        offline(line)
            .env("XDG_STATE_HOME", home.path())
            .env("TZ", "UTC"),
        b"",
    )
    .exits(0)
}

/// A release wrote this file. It must stay as it is, and stay readable.
#[test]
fn a_journal_of_format_1_opens_whole() {
    let history = |line| history_of(include_str!("../cases/journal-1.jsonl"), line);
    insta::assert_snapshot!(history("history").screen() + &history("history 2").screen());
    insta::assert_snapshot!(
        serde_json::to_string_pretty(&history("history --output json").json()).unwrap()
    );
}

/// So must this one.
#[test]
fn a_journal_of_format_2_opens_whole() {
    let entries = (1..=11).map(|id| {
        history_of(
            include_str!("../cases/journal-2.jsonl"),
            &format!("history {id}"),
        )
        .screen()
    });
    insta::assert_snapshot!(String::from_iter(entries));
}

#[test]
fn the_version_is_ours_under_our_name() {
    assert_eq!(
        run(std::process::Command::new(OURS).arg("--version"), b"").stdout,
        format!("safe-sacctmgr {}\n", env!("CARGO_PKG_VERSION"))
    );
}
