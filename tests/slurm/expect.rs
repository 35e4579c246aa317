//! `--expect` applies only the diff that a dry run has shown.

use std::os::unix::fs::symlink;

use crate::rights::{as_guest, can_be_guest};
use crate::support::{OURS, Site, Terminal};

fn digest(site: &Site, line: &str) -> String {
    let report = site
        .ours(&format!("--dry-run --output json {line}"))
        .exits(0)
        .json();
    report["digest"].as_str().unwrap().to_owned()
}

on_releases!(each_kind_of_write_takes_its_own_digest_and_no_other: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn each_kind_of_write_takes_its_own_digest_and_no_other(release: &str) {
    let site = site!(private, release);
    site.write(
        "batch",
        "add qos fast\nadd account bio QOS=fast\nadd user dee account=bio\n",
    );
    site.write("table", "User,Account,MaxJobs\nada,chem,7\n");
    site.write(
        "dump",
        "Cluster - 'alpha'\nParent - 'chem'\nUser - 'eve':MaxJobs=2\n",
    );
    let mut other = digest(&site, "modify user bo set MaxJobs=1");
    for line in [
        "modify user ada set MaxTRES=cpu+=4",
        "apply batch",
        "apply table",
        "load dump",
        "modify account chem set Parent=bio QOS=normal",
        "modify user eve set NewName=eva",
        "delete user eva",
        "undo",
        "--until 2h --allow never-expires modify qos fast set MaxWall=60",
        "--until 3h --allow never-expires modify qos fast set MaxWall=60",
        "add federation one",
    ] {
        let (own, before) = (digest(&site, line), site.state());
        site.ours(&format!("--dry-run {line}"))
            .says(&format!("Digest: {own}"));
        site.intercept("");
        site.ours(&format!("-yQ --expect {other} {line}"))
            .exits(2)
            .says("stale-plan")
            .says(&format!("Digest: {own}"));
        assert_eq!(
            (site.writes(), site.state()),
            (Vec::new(), before),
            "{line}"
        );
        site.ours(&format!("-y --expect {} {line}", own.to_uppercase()))
            .exits(0);
        other = own;
    }
    assert!(site.raw("-nP show federation").starts_with("one|"));
}

#[test]
fn an_empty_diff_has_a_digest_line_too() {
    let site = Site::any();
    let line = "modify user ada set MaxTRES=cpu=40";
    let review = format!("safe-sacctmgr --dry-run {line} | sed -n 's/^Digest: //p'");
    site.shell(&format!("safe-sacctmgr -y --expect \"$({review})\" {line}"))
        .exits(0);
    site.holds(&[]);
}

#[test]
fn a_change_to_what_was_reviewed_refuses_it_and_a_change_elsewhere_does_not() {
    let site = Site::any();
    let line = "modify user account=chem set MaxTRES=cpu=30";
    let reviewed = digest(&site, line);
    let apply = format!("-y --expect {reviewed} {line}");
    for (meanwhile, shown) in [
        ("modify user ada set MaxTRES=cpu=20", "higher"),
        ("add user late account=chem cluster=alpha", "user late"),
        ("modify user account=chem set MaxTRES=cpu=30", "no change"),
    ] {
        site.raw(meanwhile);
        let before = site.state();
        site.ours(&apply)
            .exits(2)
            .says(shown)
            .says("Nothing was changed");
        let report = site.ours(&format!("{apply} --output json")).exits(2).json();
        assert!(
            report["outcome"] == "refused" && report["digest"] != *reviewed,
            "{report}"
        );
        assert_eq!(site.state(), before);
        assert!(site.reset());
    }
    for unset in ["''", "null"] {
        site.ours(&format!("-y --expect {unset} {line}"))
            .exits(2)
            .says("is not a digest");
    }
    site.raw("modify user bo set MaxTRES=cpu=1");
    site.raw("modify user ada set MaxJobs=1");
    site.piped(
        &format!("-y --expect {reviewed}"),
        "update user ada,cy account=chem set maxtres=cpu=30\n",
    )
    .exits(0);
    assert_eq!(site.state()["alpha/chem/cy MaxTRES cpu"], "30");
}

#[test]
fn the_digest_goes_by_until_as_typed_and_not_by_the_time_or_the_caller() {
    let site = Site::private(Site::newest());
    let line = "--allow never-expires modify qos normal set MaxJobsPU=3";
    let at = |now: &str, until: &str| {
        let mut command = site.command(&format!(
            "--dry-run --output json --reason {now} --until {until} {line}"
        ));
        crate::support::run(command.env("SAFE_SACCTMGR_NOW", now), b"")
            .exits(0)
            .json()["digest"]
            .clone()
    };
    let first = at("2030-01-01T00:00:00Z", "14d");
    assert_eq!(first, at("2030-02-02T10:00:00Z", "14d"));
    assert_ne!(first, at("2030-01-01T00:00:00Z", "15d"));
    assert_ne!(first, *digest(&site, line));
    assert_ne!(digest(&site, line), digest(&Site::any(), line));
    if can_be_guest() {
        site.control("guest");
        site.raw("add user daemon account=chem");
        as_guest(&site, &format!("--dry-run {line}"))
            .exits(0)
            .says(&digest(&site, line))
            .says("warning[not-permitted]");
    }
}

#[test]
fn a_plan_that_is_made_again_is_checked_again() {
    let site = Site::any();
    let line = "modify user ada set MaxTRES=cpu+=4";
    let reviewed = digest(&site, line);
    site.intercept("((n > 1)) || $REAL -i modify user ada set MaxTRES=cpu=50 >/dev/null");
    site.ours(&format!("-y --expect {reviewed} {line}"))
        .exits(2)
        .says("planned again")
        .says("54");
    site.holds(&["alpha/chem/ada MaxTRES cpu = 50"]);
}

#[test]
fn nobody_is_asked_about_another_diff_under_either_name() {
    let site = Site::any();
    let line = "--expect 00 modify user ada set MaxJobs=3";
    let (screen, status) = Terminal::run(site.command(line)).end();
    assert!(
        status == 2 && screen.matches("1 limit changes").count() == 1,
        "{screen}"
    );
    symlink(OURS, site.home("bin/sacctmgr")).unwrap();
    site.shell(&format!("sacctmgr -i {line}"))
        .exits(2)
        .says("1 limit changes")
        .says("stale-plan");
    site.holds(&[]);
    for other in [
        "show user",
        "expire",
        "check modify user ada set MaxJobs=3",
        "audit",
    ] {
        site.ours(&format!("--expect 00 {other}"))
            .exits(2)
            .says("goes with a change");
    }
}
