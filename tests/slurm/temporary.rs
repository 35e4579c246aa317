//! `--until` and `expire`. The clock is set by hand, in days of January 2030.

use std::os::unix::process::CommandExt;

use crate::support::{Run, Site, eventually, run};

pub const RAISE: &str = "modify account science cluster=alpha set GrpTRES=gres/gpu=";

pub fn gpus(count: u32) -> String {
    format!("alpha/science GrpTRES gres/gpu = {count}")
}

impl Site {
    /// At noon.
    pub fn on_day(&self, day: u32, line: &str) -> Run {
        let now = format!("2030-01-{day:02}T12:00:00Z");
        run(self.command(line).env("SAFE_SACCTMGR_NOW", now), b"")
    }

    /// Made on the first, and due on the morning of `day`.
    #[track_caller]
    pub fn until(&self, day: u32, line: &str) -> Run {
        self.on_day(
            1,
            &format!("-y --allow never-expires --until 2030-01-{day:02}T08:00 {line}"),
        )
        .exits(0)
    }

    pub fn expire(&self, day: u32) -> Run {
        self.on_day(day, "-y expire")
    }

    #[track_caller]
    pub fn is_idle(&self, day: u32) {
        let before = self.state();
        let ran = self.expire(day).exits(0);
        assert_eq!([ran.stdout, ran.stderr], ["", ""]);
        assert_eq!(self.state(), before);
    }
}

on_releases!(every_kind_of_change_ends_as_it_began);
fn every_kind_of_change_ends_as_it_began(release: &str) {
    let site = site!(shared, release);
    for batch in [
        "modify user ada set MaxTRES=cpu=-1,gres/gpu:a100=2,mem=1T MaxWall=60 Fairshare=5\nmodify qos normal set MaxJobsPU=4 Flags+=NoDecay\n",
        "add qos burst MaxTRESPU=gres/gpu=8\nadd user guest account=chem cluster=alpha QOS+=burst\nmodify account chem set Parent=physics\n",
        "delete user ada\nmodify user bo set NewName=bob\nadd coordinator account=chem name=cy\n",
    ] {
        let mut command = site.command("-y --allow never-expires --until 2d");
        run(
            command.env("SAFE_SACCTMGR_NOW", "2030-01-01T12:00:00Z"),
            batch.as_bytes(),
        )
        .exits(0)
        .says("It ends at 2030-01-03 12:00:00 UTC");
        assert!(!site.delta().is_empty());
        site.is_idle(2);
        site.expire(3).exits(0).says("Stored and verified");
        site.holds(&[]);
        site.is_idle(3);
    }
}

#[test]
fn the_real_clock_ends_a_change() {
    let site = Site::any();
    site.ours("-y expire").exits(0);
    site.ours(&format!("-y --until 2s {RAISE}24")).exits(0);
    site.holds(&[&gpus(24)]);
    eventually("the end", 30, || {
        site.ours("-y expire").exits(0);
        site.delta().is_empty().then_some(())
    });
    assert_eq!(site.entry()["expires"], 1);
    site.ours("-y undo").exits(0).says("It ends at");
    site.holds(&[&gpus(24)]);
    site.ours("-y expire").exits(0);
    site.holds(&[]);
}

#[test]
fn the_diff_has_the_end_in_the_local_zone_and_the_old_value() {
    let site = Site::any();
    let mut command = site.command(&format!(
        "--dry-run --allow never-expires --until 2099-07-15 {RAISE}24"
    ));
    command.env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3");
    run(&mut command, b"")
        .exits(0)
        .says("It ends at 2099-07-15 23:59:59 CEST")
        .says("alpha/science  GrpTRES gres/gpu  24          12");
    let json = run(command.args(["--output", "json"]), b"").json();
    assert_eq!(json["until"], "2099-07-15T21:59:59Z");
    assert_eq!(
        [
            &json["temporary"][0]["value"],
            &json["temporary"][0]["back_to"]
        ],
        [24, 12]
    );
    site.holds(&[]);
}

#[test]
fn what_could_not_end_is_refused() {
    let site = Site::any();
    site.intercept("");
    for (line, cause) in [
        (
            "--until 2020-01-01 modify user ada set MaxJobs=1",
            "in the past",
        ),
        (
            "--until 01/02/2099 modify user ada set MaxJobs=1",
            "2099-01-02 or 2099-02-01",
        ),
        ("--until '' modify user ada set MaxJobs=1", "is not a date"),
        (
            "--until 1d modify account chem set RawUsage=0 --allow not-reversible",
            "error[not-reversible]",
        ),
        (
            "--until 1d modify cluster beta set MaxJobs=1 FedState=drain",
            "FedState=drain",
        ),
        (
            "--until 1d modify cluster beta set Classification=capacity",
            "cannot clear",
        ),
        ("--until 1d add federation both", "error[not-reversible]"),
        ("--until 1d show qos", "--until goes with a change"),
        ("--until 1d expire", "--until goes with a change"),
    ] {
        site.ours(&format!("-y {line}")).exits(2).says(cause);
    }
    let fixes = site
        .ours("--until 1d modify user ada set MaxTRES=gres/gpu=a100:2")
        .fixes();
    assert!(fixes[0].starts_with("--until 1d modify"), "{fixes:?}");
    let mut command =
        site.command("-i --allow never-expires --until 1d add user guest account=chem");
    run(
        command.arg0("sacctmgr").env("XDG_STATE_HOME", "/proc/sys"),
        b"",
    )
    .exits(2)
    .says("cannot write the journal");
    assert_eq!(site.writes(), [""; 0]);
}

#[test]
fn layers_end_at_the_first_value_in_every_order() {
    let site = Site::any();
    for ends in [
        [2, 3, 4],
        [2, 4, 3],
        [3, 2, 4],
        [3, 4, 2],
        [4, 2, 3],
        [4, 3, 2],
        [2, 2, 2],
        [3, 2, 3],
    ] {
        let layers = Vec::from_iter(ends.into_iter().zip([13, 14, 15]));
        for (at, (end, count)) in layers.iter().enumerate() {
            let lasting = layers[..at].iter().rfind(|(other, _)| other > end);
            let json = site
                .until(*end, &format!("{RAISE}{count} --output json"))
                .json();
            assert_eq!(
                json["temporary"][0]["back_to"],
                lasting.map_or(12, |it| it.1),
                "{ends:?}"
            );
        }
        for day in 2..=4 {
            site.on_day(day, "--dry-run expire")
                .exits(0)
                .lacks("not-reverted");
            site.expire(day).exits(0);
            let top = layers.iter().rfind(|(end, _)| *end > day);
            let wanted = Vec::from_iter(top.map(|(_, count)| gpus(*count)));
            site.holds(&Vec::from_iter(wanted.iter().map(String::as_str)));
        }
        site.ours("history temporary")
            .exits(0)
            .says("No change matches");
    }
}

#[test]
fn a_repeat_moves_the_end_either_way() {
    let site = Site::any();
    for line in [
        &format!("{RAISE}24"),
        "modify user ada set MaxTRES=gres/gpu=-1",
        "modify user ada set Fairshare=9 QOS+=workgroup",
        "add user guest account=chem cluster=alpha MaxJobs=2",
        "delete user ada",
    ] {
        for (first, second) in [(3, 5), (5, 3)] {
            site.until(first, line);
            let changed = site.state();
            site.until(second, line)
                .says(&format!("It now ends at 2030-01-0{second} 08:00:00"));
            site.on_day(second - 1, "audit").lacks("overdue-change");
            site.is_idle(second - 1);
            assert_eq!(site.state(), changed, "{line}");
            site.expire(second).exits(0);
            site.holds(&[]);
            site.is_idle(9);
        }
    }
    site.until(3, &format!("{RAISE}12"))
        .says("nothing will end");
}

#[test]
fn grants_to_one_list_end_apart() {
    let site = Site::any();
    site.raw("modify user ada set QOS=normal");
    let start = site.state();
    site.until(2, "modify user ada set QOS+=workgroup");
    site.until(3, "modify user ada set QOS+=gpu_normal");
    site.expire(2).exits(0);
    assert_eq!(
        site.raw("-nP show assoc user=ada format=qos"),
        "gpu_normal,normal\n"
    );
    site.expire(3).exits(0);
    assert_eq!(site.state(), start);
}

#[test]
fn a_temporary_record_goes_with_its_temporary_values() {
    let site = Site::any();
    site.until(2, "add user guest account=chem cluster=alpha MaxJobs=2");
    site.until(5, "modify user guest set MaxJobs=4");
    site.expire(2).exits(0);
    site.holds(&[]);
    site.is_idle(5);
}

#[test]
fn undo_cancels_an_end_and_a_redo_has_it_again() {
    let site = Site::any();
    site.until(3, &format!("{RAISE}24"));
    site.on_day(1, "-y undo")
        .exits(0)
        .says("cancels the end of entry 1");
    site.raw(&format!("{RAISE}24"));
    site.is_idle(4);
    site.raw(&format!("{RAISE}12"));
    site.on_day(1, "-y undo 2")
        .exits(0)
        .says("It ends at 2030-01-03");
    // An extension, and its undo.
    site.until(9, &format!("{RAISE}24"));
    site.on_day(1, "-y undo").exits(0);
    site.holds(&[&gpus(24)]);
    site.expire(3).exits(0);
    site.holds(&[]);
    // The lower layer has ended meanwhile.
    site.until(2, &format!("{RAISE}20"));
    site.until(9, &format!("{RAISE}30"));
    site.is_idle(2);
    site.on_day(2, "-y undo").exits(0);
    site.holds(&[]);
    site.is_idle(9);
}

#[test]
fn later_work_is_spared_and_told_once() {
    let site = Site::any();
    site.until(2, "modify user ada set MaxJobs=1 GrpJobs=2");
    site.raw("modify user ada set MaxJobs=7");
    site.expire(2)
        .exits(4)
        .says("MaxJobs of user ada")
        .says("it is now 7")
        .lacks("GrpJobs of");
    site.holds(&["alpha/chem/ada MaxJobs = 7"]);
    site.is_idle(2);

    site.until(3, "modify user ada set MaxJobs=1");
    site.raw("modify user ada set MaxJobs=8");
    let json = site.on_day(3, "-y expire --output json").exits(4).json();
    assert_eq!(
        [&json["outcome"], &json["findings"][0]["code"]],
        ["partial", "not-reverted"]
    );
    site.is_idle(3);

    // The value is the same again, and it is somebody's decision.
    site.until(4, "modify user ada set MaxJobs=1");
    site.ours("-y modify user ada set MaxJobs=1")
        .exits(0)
        .says("has that value only until 2030-01-04");
    site.ours("-y modify user ada set MaxJobs=5")
        .exits(0)
        .says("this change has no end");
    site.ours("-y modify user ada set MaxJobs=1")
        .exits(0)
        .lacks("temporary-value");
    site.expire(4).exits(4).says("stays as entry 6 has it");
    site.holds(&["alpha/chem/ada MaxJobs = 1"]);

    site.until(5, "modify user ada set MaxJobs=2");
    site.ours("-y modify user ada set MaxJobs=5").exits(0);
    site.ours("-y undo").exits(0);
    site.expire(5).exits(0);
    site.holds(&["alpha/chem/ada MaxJobs = 1"]);
}

#[test]
fn limits_and_gpus_mark_a_temporary_value() {
    let site = Site::any();
    site.until(5, &format!("{RAISE}24"));
    site.until(6, "modify user ada set MaxTRES=cpu=-1");
    for command in ["limits ada", "gpus"] {
        site.ours(command)
            .exits(0)
            .says("24*")
            .says("2030-01-05 08:00:00 UTC  12");
        let json = site.ours(&format!("{command} --output json")).json();
        let mut all = json["temporary"].as_array().unwrap().iter();
        let raise = all.find(|it| it["entry"] == 1).unwrap();
        assert_eq!([&raise["value"], &raise["back_to"]], [24, 12]);
    }
    site.ours("limits ada").says("2030-01-06");
    site.ours("limits user=bo cluster=beta")
        .exits(0)
        .lacks("Temporary");
    site.raw(&format!("{RAISE}25"));
    site.ours("gpus").lacks("Temporary").lacks("*");
}

#[test]
fn max_records_is_a_danger_where_the_config_has_it() {
    let site = Site::any();
    const LINE: &str = "modify user ada,cy set MaxJobs=3";
    site.ours(&format!("--dry-run {LINE}")).exits(0);
    site.configure("max_records = 3");
    site.ours(&format!("--dry-run {LINE}")).exits(0);
    site.configure("max_records = 2");
    for line in [
        LINE,
        "delete user bo",
        "add user a,b,c account=chem cluster=alpha",
    ] {
        site.ours(&format!("-y {line}"))
            .exits(2)
            .says("danger[many-records]: this changes 3 records");
    }
    site.holds(&[]);
    site.until(2, &format!("{LINE} --allow many-records"));
    site.expire(2).exits(0);
    site.holds(&[]);
}

#[test]
fn an_export_warns_of_each_temporary_value_that_it_holds() {
    let site = Site::any();
    site.until(3, &format!("{RAISE}16"));
    let export = site.ours("-Q export").exits(0);
    assert!(export.stdout.contains("gres/gpu=16") && !export.stdout.contains("temporary"));
    export
        .says("warning[temporary-value]")
        .says("until 2030-01-03 08:00:00 UTC (entry 1)");
    for elsewhere in ["export account=chem", "export cluster=beta"] {
        site.ours(elsewhere).exits(0).lacks("temporary");
    }
    site.expire(3).exits(0);
    site.ours("export").exits(0).lacks("temporary");
}
