//! Snapshots of what the admin sees. INSTA_UPDATE=always rewrites them.

use insta::assert_snapshot;

use crate::support::Site;

fn screens(site: &Site, lines: &[&str]) -> String {
    let screen = |line: &&str| {
        let ran = site.ours(line).without_digest();
        assert!(
            line.starts_with("audit") || ran.stdout.lines().all(|line| line.len() <= 80),
            "too wide: {}",
            ran.stdout
        );
        format!("$ safe-sacctmgr {line}\n{}\n", ran.screen())
    };
    lines.iter().map(screen).collect()
}

#[test]
fn refusals() {
    assert_snapshot!(screens(
        &Site::any(),
        &[
            "update user ada Account=chem set MAXTRES='cpu=40,gres/gpu=8,gres/gpu=A100:2,mem=200G'",
            "modify user ada set MaxTRES=gpu=2,mem=lots MaxJobs=1k",
            "modify user name= set MaxJobs=2",
            "modify user ada,nobody set MaxJobs=2",
            "add user ada account=chem cluster=alpha MaxJobs=2",
            "-y modify qos set MaxJobsPU=2",
        ]
    ));
}

#[test]
fn diffs() {
    assert_snapshot!(screens(
        &Site::any(),
        &[
            "-y modify user cy account=physics set MaxTRES=gres/gpu:a100=2,cpu=64",
            "-y modify account physics cluster=alpha set MaxTRES=cpu=96 GrpTRES=mem=1.5T Fairshare=10",
            "--dry-run modify user bo cluster=alpha set MaxJobs=2 MaxWall=24:00 MaxTRES=cpu=96",
            "--dry-run --allow tiny-memory modify qos workgroup set GrpTRES=gres/gpu:a100=0,cpu=-1 MaxTRESPU=mem=200",
            "--dry-run modify qos workgroup set MaxTRESPU=mem=200",
            "--dry-run add user dee account=physics cluster=alpha MaxTRES=gres/gpu=2",
            "--dry-run modify user account=chem set MaxTRES=cpu=40",
        ]
    ));
}

#[test]
fn writes_that_set_no_limit() {
    let site = Site::any();
    site.raw("modify account science cluster=alpha set QOS=normal,gpu_normal");
    site.raw("modify qos workgroup set Preempt=gpu_normal");
    site.raw("add coordinator account=science names=bo");
    site.write(
        "batch",
        "modify account chem set Parent=root\nmodify user bo set NewName=bob\n",
    );
    assert_snapshot!(screens(
        &site,
        &[
            "--dry-run apply batch",
            "--dry-run modify account chem set Parent=physics Description=Chemistry",
            "--dry-run modify user ada set QOS+=workgroup QOS-=gpu_normal DefaultQOS=workgroup",
            "--dry-run add user dee account=chem,physics cluster=alpha AdminLevel=oper",
            "--dry-run delete user bo",
            "--dry-run delete account science",
            "--dry-run delete qos gpu_normal",
            "--dry-run modify account chem set RawUsage=0",
            "-y delete user cy chem",
            "-y delete account physics",
            "-y add account bio Description=life sciences",
            "-y modify user ada set AdminLevel=standard Fairshare=",
        ]
    ));
}

#[test]
fn many_records() {
    let site = Site::any();
    let mut batch =
        "add account lab[1-10] cluster=alpha\nadd user u[001-500] account=lab[1-10] cluster=alpha MaxJobs=4\n"
            .to_owned();
    batch.extend(
        (1..=14).map(|n| format!("modify user u{n:03} account=lab1 set MaxJobs={}\n", n + 10)),
    );
    site.write("batch", batch);
    assert_snapshot!(screens(&site, &["--dry-run apply batch"]));
}

#[test]
fn a_batch_that_stops_halfway() {
    let site = Site::any();
    site.write(
        "batch",
        "modify user ada set MaxJobs=1\nmodify qos normal set MaxJobsPU=2\nmodify user ada set Fairshare=3\n",
    );
    site.intercept("((n < 2)) || { echo ' Connection refused' >&2; exit 1; }");
    assert_snapshot!(screens(&site, &["-y apply batch"]));
}

#[test]
fn limits_and_audit() {
    let site = Site::private(Site::newest_from("24.11"));
    assert_snapshot!(screens(
        &site,
        &[
            "limits user=cy account=physics qos=workgroup",
            "limits ada",
            "limits account=physics cluster=beta",
            "limits qos=gpu_normal",
            "audit"
        ]
    ));
}
