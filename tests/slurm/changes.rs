//! One guarded command.

use serde_json::json;

use crate::support::Site;

const TICKET: &str =
    "update user ada Account=chem set MAXTRES='cpu=40,gres/gpu=8,gres/gpu=A100:2,mem=200G'";

on_releases!(the_suggestion_stores_what_was_meant);
fn the_suggestion_stores_what_was_meant(release: &str) {
    let site = site!(shared, release);
    let refused = site
        .ours(&format!("--yes {TICKET}"))
        .exits(2)
        .says("sacctmgr would store gres/gpu=0");
    site.holds(&[]);
    site.ours(&format!("--yes {}", refused.fixes()[0]))
        .exits(0)
        .says("Stored and verified");
    site.holds(&["alpha/chem/ada MaxTRES gres/gpu:a100 = 2"]);
}

on_releases!(a_relative_change_counts_from_each_own_value);
fn a_relative_change_counts_from_each_own_value(release: &str) {
    let site = site!(shared, release);
    site.raw("modify user cy account=chem set MaxTRES=cpu=3");
    site.ours("-y modify user account=chem set MaxTRES=cpu+=4")
        .exits(0);
    site.holds(&[
        "alpha/chem/ada MaxTRES cpu = 44",
        "alpha/chem/cy MaxTRES cpu = 7",
    ]);
    site.ours("-y modify user cy set MaxTRES=cpu-=1")
        .exits(2)
        .says("inherits 128 from physics");
}

#[test]
fn all_faults_of_a_line_come_at_once_with_one_fix() {
    let site = Site::any();
    let refused =
        site.ours("-y modify user ada set MaxTRES=gpu=2,gres/gpu:a1000=1 MaxTRESPerUser=cpu=4 MaxWall=24h").exits(2);
    assert_eq!(
        refused.stderr.matches("error[").count(),
        4,
        "{}",
        refused.screen()
    );
    assert_eq!(
        refused.fixes(),
        ["modify user ada set MaxTRES=gres/gpu=2,gres/gpu:a100=1 GrpTRES=cpu=4 MaxWall=24:00:00"]
    );
    site.ours("-y modify user ada set MaxTRES=gres/gpu:t4=1")
        .exits(2)
        .says("AccountingStorageTRES");
}

#[test]
fn nothing_is_sent_where_nothing_would_change() {
    let site = Site::any();
    site.raw("modify user ada set GrpTRES=mem=1573376M");
    site.intercept("");
    for line in [
        "ada set MaxTRES=cpu=40",
        "ada set GrpTRES=mem=1.50T",
        "cy account=physics set GrpTRES=mem=1.50T MaxJobs=-1",
    ] {
        site.ours(&format!("modify user {line}"))
            .exits(0)
            .says("Nothing to change");
    }
    assert!(site.writes().is_empty() && !site.home(crate::support::JOURNAL).exists());
}

#[test]
fn an_inherited_value_gets_pinned() {
    let site = Site::any();
    site.ours("-y modify user cy account=physics set MaxTRES=cpu=128")
        .exits(0)
        .says("pinned")
        .says("no longer inherited from physics");
    site.holds(&["alpha/physics/cy MaxTRES cpu = 128"]);
}

#[test]
fn the_command_that_is_sent_is_rebuilt() {
    let site = Site::any();
    site.intercept("");
    site.ours("-y m u ADA set grpm=200G 'maxtres=cpu=unlimited, mem=1.5T' maxw=1-0")
        .exits(0);
    let sent = "-i -- modify user where name=ada account=chem cluster=alpha partition= set GrpTRES=mem=204800M MaxTRES=cpu=-1,mem=1572864M MaxWall=1440";
    assert_eq!(site.writes(), [sent]);
}

#[test]
fn an_unset_variable_is_refused_with_or_without_a_limit() {
    let site = Site::any();
    for line in [
        "modify user name= set MaxJobs=1",
        "modify user '' set Fairshare=5",
        "modify account parent= set QOS+=workgroup",
    ] {
        site.ours(&format!("-i {line}")).exits(2).says("empty-name");
    }
    site.holds(&[]);
}

#[test]
fn a_dry_run_starts_nothing_that_can_write() {
    let site = Site::any();
    site.stand_in(
        "sacctmgr",
        r#"if [[ $* == '--readonly -nP' ]]; then tee -a calls | $REAL "$@"; else echo "$*" >>calls; exec $REAL "$@"; fi"#,
    );
    let lines = [
        "modify user ada set MaxJobs=1",
        "delete user ada",
        "add account x",
        "modify user ada set Fairshare=3",
        "shutdown",
        "archive dump",
        "show runawayjobs",
        "dump alpha",
        "frobnicate",
    ];
    for line in lines {
        site.ours(&format!("-i {line} --dry-run"))
            .exits(0)
            .says("Dry run");
        site.ours(&format!("-i {line} --dry-run --exit-code"))
            .exits(5);
    }
    site.ours("-i modify user ada set Fairshare=3 --dryrun")
        .exits(2)
        .says("did you mean --dry-run");
    assert!(
        site.read("calls")
            .lines()
            .all(|call| call.ends_with("version")
                || call.contains("show ") && !call.contains("runaway")),
        "{}",
        site.read("calls")
    );
    site.holds(&[]);
}

#[test]
fn json_tells_the_change_and_the_refusal() {
    let site = Site::any();
    let stored = site
        .ours("modify user cy account=physics set MaxTRES=cpu=64 -y --output json")
        .exits(0)
        .json();
    let record = json!({"cluster": "alpha", "account": "physics", "user": "cy", "partition": null, "qos": null});
    let change = json!({
        "record": record, "field": "MaxTRES", "tres": "cpu", "before": 128, "after": 64,
        "before_inherited_from": "physics", "after_inherited_from": null, "descendants": null, "applied": true,
    });
    let lists = json!([]);
    assert_eq!(
        stored,
        json!({
            "format_version": 1, "outcome": "stored", "id": 1, "enforced": true, "changes": [change],
            "created": lists, "deleted": lists, "until": null, "temporary": lists,
            "digest": null, "moved": lists, "hurt_jobs": lists, "impact": null,
            "settings": lists, "in_force": lists, "created_entities": lists, "deleted_entities": lists, "renamed": lists, "usage_reset": lists, "unchecked": lists, "differences": lists, "unsent": lists, "findings": lists,
        })
    );
    let refused = site
        .ours(&format!("{TICKET} --output json"))
        .exits(2)
        .json();
    assert_eq!(
        [&refused["outcome"], &refused["findings"][0]["code"]],
        ["refused", "gpu-type-order"]
    );
    assert!(
        refused["findings"][0]["fix"]
            .as_str()
            .unwrap()
            .contains("gres/gpu:a100=2")
    );
    assert_eq!(
        site.ours("--output json --timeout x audit").exits(2).json()["outcome"],
        "refused"
    );
}

on_releases!(another_key_does_not_widen_a_limit);
fn another_key_does_not_widen_a_limit(release: &str) {
    let site = site!(shared, release);
    // Plain sacctmgr fails, and gives cy both values in physics too.
    let refused = site
        .ours("-y modify user cy account=chem set MaxJobs=6 Fairshare=5 DefaultAccount=chem")
        .exits(2);
    site.holds(&[]);
    site.ours(&format!("-y {}", refused.says("cluster=alpha").fixes()[0]))
        .exits(0);
    site.holds(&[
        "alpha/chem/cy MaxJobs = 6",
        "alpha/chem/cy shares = 5",
        "user/cy default alpha = chem",
    ]);
    site.ours("-y undo").exits(0);
}

#[test]
fn a_bad_other_key_stops_the_limit_and_its_cause_is_told() {
    let site = Site::any();
    site.ours("-y modify qos normal set MaxJobsPU=4 Flags=Bogus")
        .exits(2)
        .says("'Bogus' is not a value of Flags");
    site.ours("-y modify qos normal set MaxJobsPU=4 TresDecayHalfLife=cpu=7-0")
        .exits(1)
        .says("Unknown option");
    site.ours("-y modify user ada cluster=alpha set MaxJobs=4 DefaultAccount=physics")
        .exits(2)
        .says("not in account physics");
    site.holds(&[]);
}

on_releases!(a_doubled_equals_sign_is_no_part_of_a_name);
fn a_doubled_equals_sign_is_no_part_of_a_name(release: &str) {
    let site = site!(shared, release);
    site.ours("-y add user n1 partition==gpu cluster=alpha account=physics GrpTRES=cpu=4")
        .exits(0);
    assert_eq!(site.state()["alpha/physics/n1/gpu GrpTRES cpu"], "4");
    site.ours("-y modify user name== set MaxJobs=1")
        .exits(2)
        .says("empty-name");
}
