//! Each finding where it fires, and where it must not. `jobs` has those that need running jobs.

use crate::support::Site;

/// `warning zero-limit`, for each finding of a dry run.
pub fn found(site: &Site, line: &str) -> Vec<String> {
    let report = site.ours(&format!("--dry-run --output json {line}")).json();
    let findings = report["findings"].as_array().unwrap().iter();
    findings
        .map(|it| {
            format!(
                "{} {}",
                it["severity"].as_str().unwrap(),
                it["code"].as_str().unwrap()
            )
        })
        .collect()
}

/// The finding, which offers no command.
#[track_caller]
pub fn fires(site: &Site, finding: &str, line: &str, words: &str) {
    assert_eq!(fix_of(site, finding, line, words), None);
}

/// The finding, with a command that passes our checks and changes something.
#[track_caller]
pub fn offers(site: &Site, finding: &str, line: &str, words: &str) {
    let fix =
        fix_of(site, finding, line, words).unwrap_or_else(|| panic!("{finding} offers no command"));
    site.shell(&format!("{fix} --dry-run --exit-code")).exits(5);
}

#[track_caller]
fn fix_of(site: &Site, finding: &str, line: &str, words: &str) -> Option<String> {
    let (severity, code) = finding.split_once(' ').unwrap();
    let status = if severity == "danger" { 2 } else { 0 };
    let ran = site
        .ours(&format!("--dry-run --output json {line}"))
        .exits(status);
    let report = ran.says(&format!("{severity}[{code}]")).says(words).json();
    silent(site, code, &format!("{line} --allow {code}"));
    let mut findings = report["findings"].as_array().unwrap().iter();
    let found = findings
        .find(|it| it["code"] == code && it["severity"] == severity)
        .unwrap();
    found["fix"].as_str().map(String::from)
}

#[track_caller]
pub fn silent(site: &Site, code: &str, line: &str) {
    let found = found(site, line);
    assert!(
        found
            .iter()
            .all(|it| !it.ends_with(code) && !it.starts_with("error")),
        "{line}: {found:?}"
    );
}

#[test]
fn on_the_seeded_site() {
    let site = Site::any();
    for (finding, line, words, calm) in [
        (
            "danger all-records",
            "cluster set MaxJobs=9",
            "every cluster",
            "cluster alpha set MaxJobs=9",
        ),
        (
            "warning zero-limit",
            "user ada set MaxTRES=gres/gpu=0",
            "blocks every GPU job",
            "qos normal set MinTRES=cpu=0",
        ),
        (
            "danger tiny-memory",
            "user ada set MaxTRES=mem=200",
            "200 MB",
            "user ada set MaxTRES=mem=4096",
        ),
        (
            "danger wall-minutes",
            "user ada set MaxWall=24:00",
            "24 min",
            "user ada set MaxWall=24:00:00",
        ),
        (
            "warning untyped-gpu-escape",
            "qos normal set GrpTRES=gres/gpu:a100=2",
            "job_submit.lua",
            "qos normal set GrpTRES=gres/gpu:a100=2,gres/gpu=2",
        ),
        (
            "note untyped-gpu-escape",
            "user ada set MaxTRES=gres/gpu:a100=2",
            "only MaxTRES=gres/gpu=8",
            "user ada set MaxTRES=gres/gpu:a100=8",
        ),
        (
            "warning limits-not-enforced",
            "user ada set MaxTRESRunMins=cpu=9",
            "never enforces",
            "user ada set GrpTRESRunMins=cpu=9",
        ),
        (
            "warning tighter-limit-applies",
            "user ada set MaxTRES=gres/gpu:a100=9",
            "MaxTRES=gres/gpu=8 on user ada is reached first",
            "user ada set MaxTRES=gres/gpu:a100=8",
        ),
        (
            "warning tighter-limit-applies",
            "account chem set GrpTRES=gres/gpu=13",
            "on account science is reached first",
            "account chem set GrpTRES=gres/gpu=12",
        ),
        (
            "warning inherited-limit",
            "user cy account=physics set MaxTRES=cpu=-1",
            "cannot lift 128",
            "user ada set MaxTRES=cpu=-1",
        ),
        (
            "note partition-sibling",
            "user bo partition= set MaxWall=60",
            "in partition short",
            "user bo set MaxWall=60",
        ),
        (
            "note partition-defaults",
            "user ada set MaxTRES=cpu=41",
            "12 CPUs per GPU by default in partition gpu, so cpu=41 on user ada allows 3 GPUs, not 8",
            "user cy account=chem set MaxTRES=gres/gpu=3,cpu=36",
        ),
        (
            "note partition-defaults",
            "user cy account=chem set MaxTRES=cpu=35,gres/gpu=3",
            "allows 2 GPUs, not 3",
            "user cy account=chem set MaxTRES=cpu=36,gres/gpu=3",
        ),
        (
            "note partition-defaults",
            "user cy account=chem set MaxTRES=cpu=4,mem=100G",
            "MaxMemPerCPU=8000",
            "user cy account=chem set MaxTRES=cpu=40,mem=100G",
        ),
        (
            "warning above-capacity",
            "qos gpu_normal set MaxTRESPU=gres/gpu=40",
            "above the 16 that cluster alpha has",
            "qos gpu_normal set MaxTRESPU=gres/gpu=16",
        ),
        (
            "note not-checked",
            "user bo cluster=beta set MaxJobs=1",
            "cluster beta",
            "user ada set MaxJobs=1",
        ),
    ] {
        // Only these have a remedy on the record that is named.
        let has_fix = [
            "warning untyped-gpu-escape",
            "warning limits-not-enforced",
            "warning tighter-limit-applies",
            "note partition-sibling",
            "note partition-defaults",
        ];
        // That command would draw a note of its own, in the other partition.
        let draws_note = words.contains("MaxMemPerCPU");
        let check = match has_fix.contains(&finding) && !words.contains("science") && !draws_note {
            true => offers,
            false => fires,
        };
        check(&site, finding, &format!("modify {line}"), words);
        silent(
            &site,
            finding.split_once(' ').unwrap().1,
            &format!("modify {calm}"),
        );
    }
}

#[test]
fn an_ordinary_change_draws_nothing_and_a_batch_each_kind_once() {
    let site = Site::any();
    for line in [
        "user ada set MaxJobs=10 MaxWall=2-0",
        "account chem set GrpTRES=cpu=200",
        "qos gpu_normal set MaxTRESPU=gres/gpu=6",
    ] {
        assert_eq!(found(&site, &format!("modify {line}")), [""; 0]);
    }
    site.write(
        "batch",
        "modify user ada set MaxJobs=0\nmodify user cy set GrpJobs=0\n",
    );
    assert_eq!(found(&site, "apply batch"), ["warning zero-limit"]);
    site.ours("--dry-run apply batch")
        .says("and 2 more like it");
    site.ours("--dry-run modify user ada set MaxTRES=cpu=4,gres/gpu=2")
        .says("partition-defaults")
        .lacks("more like it");
    site.configure("allow = ['zero-limit']");
    silent(&site, "zero-limit", "apply batch");
    site.ours("--allow no-match apply batch")
        .exits(2)
        .says("errors cannot be allowed");
}

#[test]
fn an_ordinary_add_grant_move_or_delete_draws_no_warning() {
    let site = Site::any();
    for line in [
        "add user dee account=physics",
        "add account bio parent=science",
        "add qos fast Priority=5",
        "add coordinator account=chem names=ada",
        "modify user ada set QOS+=workgroup",
        "modify account physics set QOS+=gpu_normal",
        "modify account chem set Parent=physics",
        "modify account chem set Parent=root",
        "delete user cy",
        "delete account science",
        "delete qos workgroup",
    ] {
        let found = found(&site, line);
        assert!(
            found.iter().all(|it| it.starts_with("note")),
            "{line}: {found:?}"
        );
    }
}

on_releases!(a_partitions_qos_is_not_deleted_unasked: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_partitions_qos_is_not_deleted_unasked(release: &str) {
    let site = site!(private, release);
    site.shell("scontrol update partitionname=short qos=gpu_normal allowqos=normal,workgroup")
        .exits(0);
    fires(
        &site,
        "danger breaks-controller",
        "delete qos gpu_normal",
        "partition short",
    );
    site.ours("-y delete qos gpu_normal")
        .exits(2)
        .says("danger[breaks-controller]");
    site.holds(&[]);
    match release {
        _ if release >= "25.11" => fires(
            &site,
            "danger breaks-controller",
            "delete qos workgroup",
            "AllowQos=",
        ),
        _ => silent(&site, "breaks-controller", "delete qos workgroup"),
    }

    site.reconfigure("slurmctld", "s/^PartitionName=short /&QOS=gpu_normal /");
    site.ours("-y delete qos gpu_normal --allow breaks-controller")
        .exits(0);
    site.control("stop slurmctld");
    site.shell("timeout 60 slurmctld -D")
        .exits(1)
        .says("invalid qos");
}

#[test]
fn a_qos_that_the_user_may_use_overrides() {
    let site = Site::any();
    const LINE: &str = "modify user ada set GrpTRES=cpu=200";
    silent(&site, "qos-overrides", LINE);
    site.raw("modify user ada set QOS+=workgroup");
    fires(
        &site,
        "warning qos-overrides",
        LINE,
        "QOS workgroup sets GrpTRES=cpu=248",
    );
    silent(
        &site,
        "qos-overrides",
        "modify user ada set MaxTRES=cpu=100",
    );
}

#[test]
fn the_clusters_own_configuration() {
    let site = Site::private(Site::newest());
    const TYPED: &str = "modify user ada set GrpTRES=gres/gpu:p100=1";
    silent(&site, "untracked-tres", TYPED);
    silent(&site, "limits-not-enforced", TYPED);
    site.reconfigure(
        "slurmctld",
        "s/,gres.gpu:p100//; s/associations,limits,qos/associations/; s/^PartitionName=short /&QOS=gpu_normal /",
    );
    fires(
        &site,
        "warning untracked-tres",
        TYPED,
        "does not track gres/gpu:p100",
    );
    fires(
        &site,
        "warning limits-not-enforced",
        TYPED,
        "lacks 'limits'",
    );
    fires(
        &site,
        "warning qos-overrides",
        "modify qos normal set MaxTRESPU=gres/gpu=2",
        "in partition short",
    );
    site.ours("audit")
        .exits(5)
        .says("does not track gres/gpu:p100, so GrpTRES=gres/gpu:p100=2 on QOS workgroup")
        .says("lacks 'limits'");
    site.reconfigure("slurmctld", "s/=gres.gpu,/=/");
    fires(
        &site,
        "warning untracked-tres",
        "modify user ada set GrpTRES=gres/gpu:a100=1",
        "but not gres/gpu",
    );
}

on_releases!(audit_finds_earlier_slips_and_its_fixes_repair_them);
fn audit_finds_earlier_slips_and_its_fixes_repair_them(release: &str) {
    let site = site!(shared, release);
    const KNOWN: &str = "audit --allow untyped-gpu-escape,untracked-tres,untyped-usage,partition-defaults,tighter-limit-applies";
    site.ours(KNOWN).exits(0);
    site.ours("audit")
        .exits(5)
        .says("have gres/gpu:t4, which is not tracked")
        .says("gets past GrpTRES=gres/gpu:a100=2 on QOS workgroup");
    site.raw(
        "modify user cy account=chem set MaxTRES=gres/gpu=p100:2,mem=1.5T GrpTRES=cpu=-4,mem=-4",
    );
    let report = site.ours(&format!("{KNOWN} --output json")).exits(5).json();
    let is_record = |key: &&String| {
        !key.contains(' ') && !key.starts_with("user/") && !key.starts_with("account/")
    };
    assert_eq!(
        report["records"],
        site.state().keys().filter(is_record).count()
    );
    let slips = Vec::from_iter(
        report["findings"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|it| it["severity"] == "warning"),
    );
    assert_eq!(
        Vec::from_iter(slips.iter().map(|it| &it["code"])),
        [
            "tiny-memory",
            "zero-limit",
            "wrapped-negative",
            "wrapped-negative"
        ]
    );
    for fix in slips.iter().filter_map(|slip| slip["fix"].as_str()) {
        site.shell(&format!("{fix} --yes")).exits(0);
    }
    // The other two hold jobs back, and may be meant to.
    site.holds(&[
        "alpha/chem/cy MaxTRES gres/gpu = 0",
        "alpha/chem/cy MaxTRES mem = 1",
    ]);
}
