//! A member can write anything into their own files. That harms nobody else, and is reported.

use serde_json::{Value, json};

use crate::support::{Site, Team};

/// Appends an entry to the file of `bin`. It is a copy of entry 1 of `daemon`, with other fields.
fn forge(team: &Team, id: u64, fields: Value) {
    let original = team
        .by("bin", "head -n 1 $J/1/journal.jsonl")
        .exits(0)
        .json();
    let mut intent = original.as_object().unwrap().clone();
    intent.remove("until");
    intent.insert("id".into(), id.into());
    intent.extend(fields.as_object().unwrap().clone());
    let outcome = json!({"format_version": 2, "type": "outcome", "id": id, "time": intent["time"], "outcome": "stored", "differences": [], "unsent": []});
    team.write("forged", format!("{}\n{outcome}\n", Value::from(intent)));
    team.by("bin", "mkdir -p $J/2; cat forged >>$J/2/journal.jsonl")
        .exits(0);
}

fn admin_level(before: Value, after: Value) -> Value {
    json!([{"record": {"user": "bin"}, "field": "AdminLevel", "tres": null, "before": before, "after": after}])
}

#[test]
fn a_forged_entry_gives_its_author_no_rights() {
    let team = team!(Site::newest(), "daemon");
    team.raw("add user bin account=physics cluster=alpha");
    let start = team.state();
    team.by("daemon", "S -y modify user ada set MaxJobs=1 && S -y undo")
        .exits(0);
    let changes = admin_level("administrator".into(), Value::Null);
    forge(
        &team,
        3,
        json!({"user": "root", "uid": 0, "until": "2020-01-01T00:00:00Z", "changes": changes}),
    );
    team.by("root", "S history 3").says("  bin  stored");
    team.timer().exits(1).says("Entry 3 is still due");
    team.by("root", "S -y undo").exits(2);
    assert_eq!(team.state(), start);

    // Nor does its old value pass up to a real change that lies on top of it.
    team.by(
        "daemon",
        "S -y --until 1h --allow never-expires modify user bin set AdminLevel=Operator",
    )
    .exits(0);
    team.timer().says("Stored and verified");
    assert_eq!(team.state(), start);

    // A file that others can write is root's to confirm, and the timer cannot.
    team.by("bin", "chmod g+w $J/2/journal.jsonl").exits(0);
    team.configure("allow = ['unverified-entry']");
    team.timer().exits(2).says("danger[unverified-entry]");
    team.by("root", "S -y undo").exits(2).says("not verified");
    assert_eq!(team.state(), start);
}

#[test]
fn a_forged_line_cancels_no_other_authors_end() {
    let team = team!(Site::newest(), "daemon,bin");
    let start = team.state();
    let value = |before: u64, after: u64| {
        let record = json!({"cluster": "alpha", "account": "chem", "user": "ada"});
        json!([{"record": record, "field": "MaxJobs", "tres": null, "before": before, "after": after}])
    };
    let far = "9000-01-01T00:00:00Z";
    for (id, fields) in [
        (2, json!({"expires": 1, "reverts_uid": 1})),
        (2, json!({"undoes": 1, "reverts_uid": 1})),
        (2, json!({"undoes": 1})),
        (2, json!({"overrides": [1], "changes": value(1, 5)})),
        (
            2,
            json!({"until": far, "builds_on": [1], "changes": value(1, 5)}),
        ),
        (2, json!({"renamed": [{"from": "ada", "to": "nobody"}]})),
        (1, json!({"until": far})),
        (1, json!({"until": "2020-01-01T00:00:00Z", "changes": []})),
        (u64::MAX, json!({"until": far})),
    ] {
        team.by("root", "rm -rf $J/* && S -y expire").exits(0);
        team.by("daemon", "S -y --until 1h modify user ada set MaxJobs=1")
            .exits(0);
        forge(&team, id, fields.clone());
        team.timer().exits(0);
        assert_eq!(team.state(), start, "{fields}");
    }
    team.by("daemon", "S -y modify user ada set MaxJobs=2")
        .exits(0)
        .says("undo 3");
    team.by("daemon", "S history")
        .exits(0)
        .says("1 id far above all others");

    forge(&team, 3, json!({"changes": value(7, 2)}));
    team.by("root", "S history")
        .says("several authors have an entry 3");
    team.by("root", "S -y undo 3").exits(2).says("daemon, bin");
    team.by("root", "S -y undo 3 actor=daemon").exits(0);
    assert_eq!(team.state(), start);
}

#[test]
fn nothing_that_a_member_puts_into_the_folder_blocks_another() {
    let team = team!(Site::newest(), "daemon");
    let start = team.state();
    team.write("secret", "not to be changed\n");
    for (mischief, report) in [
        (
            "ln -s $PWD $J/1; ln -s $PWD/secret $J/journal.jsonl",
            "1 does not belong there",
        ),
        (
            "mkfifo $J/{0,1,journal.jsonl,index.json,ids.lock,associations.lock}",
            "not a plain file",
        ),
        (
            "mkdir -m 777 $J/{0,1}; mkfifo $J/1/{journal.jsonl,index.json}",
            "not a plain file",
        ),
        (
            "mkdir $J/2; truncate -s 1T $J/2/journal.jsonl",
            "it is over 1 GiB",
        ),
        (
            "mkdir $J/2; truncate -s 200M $J/2/journal.jsonl",
            "cut off or damaged",
        ),
        (
            "mkdir $J/2; printf '{\"format_version\":2,\"ty' >$J/2/journal.jsonl",
            "cut off or damaged",
        ),
        (
            "mkdir -m 0 $J/2; echo '\"2999-01-01T00:00:00Z\"' >$J/last-expire.json",
            "cannot be read",
        ),
    ] {
        team.by("root", "rm -rf $J/*").exits(0);
        team.by("bin", mischief).exits(0);
        team.by("daemon", "S -y --until 1h modify user ada set MaxJobs=1")
            .exits(2)
            .says("never-expires");
        team.by("root", "S -y expire").exits(0);
        team.by("daemon", "S -y --until 1h modify user ada set MaxJobs=1")
            .exits(0)
            .says("undo 1");
        team.by("daemon", "S history")
            .exits(0)
            .says(report)
            .says("MaxJobs=1");
        team.by("daemon", "S doctor").exits(5).says(report);
        team.timer().exits(0).says("Stored and verified");
        assert_eq!(
            (team.state(), team.read("secret")),
            (start.clone(), "not to be changed\n".into()),
            "{mischief}"
        );
    }

    let hold = "for file in $J/{ids,associations}.lock $J/1/*; do exec {fd}<$file && flock $fd; done 2>/dev/null; touch ~/held; exec cat";
    let mut holder = team
        .shell_of("bin", hold)
        .stdin(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    crate::support::eventually("the locks", 30, || {
        team.home("homes/bin/held").exists().then_some(())
    });
    team.by("daemon", "S -y modify user ada set MaxJobs=1")
        .exits(0)
        .says("Going on without associations.lock");
    holder.wait().unwrap();
}
