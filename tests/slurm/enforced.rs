//! After a write, slurmctld enforces what is stored, or the admin is told.

use crate::rights::{as_guest, can_be_guest};
use crate::support::{Cluster, OURS, SMALL, Site, State, delta, run, words};

const CAP: &str =
    "modify account science cluster=alpha set MaxTRES=gres/gpu:a100=1 MaxSubmitJobs=1";

/// Old and new are parents with different values. Under old are top, mid and low, and the caller is in each.
pub fn two_parents(site: &Site) {
    site.raw("add qos qo,qn,qs");
    site.raw("add account old cluster=alpha MaxJobs=3 QOS=qo DefaultQOS=qo");
    site.raw("add account new cluster=alpha MaxJobs=7 QOS=qn DefaultQOS=qn");
    site.raw("add account top parent=old cluster=alpha");
    site.raw("add account mid parent=top cluster=alpha QOS+=qs DefaultQOS=qs");
    site.raw("add account low parent=mid cluster=alpha");
    site.raw(&format!(
        "add user {} account=top,mid,low cluster=alpha",
        site.me()
    ));
}

#[track_caller]
pub fn is_up_to_date(site: &Site) {
    assert_eq!(
        site.stale(&["top", "mid", "low"], &["qo", "qn", "qs"]),
        State::new()
    );
}

fn link(site: &Site, line: &str) -> crate::support::Run {
    drop(std::os::unix::fs::symlink(OURS, site.home("sacctmgr")));
    run(site.program(site.home("sacctmgr")).args(words(line)), b"")
}

on_releases!(a_cap_on_an_account_holds_a_job_two_levels_down: slurm_24_11 "24.11");
fn a_cap_on_an_account_holds_a_job_two_levels_down(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.raw("modify account lab set Parent=chem");
    let start = cluster.own_values();
    cluster
        .set(CAP)
        .says("note[repaired]")
        .says("Stored and verified, and enforced. To revert");
    assert_eq!(delta(&start, &cluster.own_values()).len(), 2);
    let two_cards = format!("--gres=gpu:a100:2 {SMALL}");
    let job = cluster.submit(&two_cards);
    assert_eq!(cluster.fate(&job), "AssocMaxGRESPerJob");
    cluster
        .try_submit(&two_cards)
        .exits(1)
        .says("AssocMaxSubmitJobLimit");
    cluster.clear();
    let listed = cluster
        .ours("history account=science,chem,physics,lab --output json")
        .exits(0)
        .json();
    let changes = listed["outside"]
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|it| it["changes"].as_array().unwrap());
    assert!(
        changes
            .into_iter()
            .all(|it| it["tres"] != "pages" && it["field"] != "MaxSubmitJobs"),
        "{listed}"
    );
    cluster.set("undo").says("and enforced");
    assert_eq!(cluster.alone(&two_cards), "RUNNING");
}

on_releases!(a_moved_account_has_the_values_of_its_new_parent);
fn a_moved_account_has_the_values_of_its_new_parent(release: &str) {
    let site = site!(private, release);
    two_parents(&site);
    let start = site.own_values();
    let outside = || {
        site.ours("history account=top,mid,low --output json")
            .exits(0)
            .json()["outside"]
            .clone()
    };
    let by_plain_sacctmgr = outside();
    let ran = site
        .ours("-y modify account top set Parent=new --output json")
        .exits(0);
    assert_eq!(ran.json()["enforced"], true);
    assert_eq!(delta(&start, &site.own_values()).len(), 1);
    let jobs = site.qos_of_jobs(&["top", "low"], &["qo", "qn", "qs"]);
    let of = |account: &str| {
        ["qo", "qn", "qs", "default"].map(|it| jobs[&format!("{account}/gpu {it}")].clone())
    };
    assert_eq!(of("top"), ["refused", "accepted", "refused", "qn"]);
    assert_eq!(of("low"), ["refused", "accepted", "accepted", "qs"]);
    assert_eq!(outside(), by_plain_sacctmgr);
    is_up_to_date(&site);

    // With a stale lineage, this would not arrive even after the restart above.
    site.ours("-y modify account top set MaxWall=9").exits(0);
    assert_eq!(site.held()[&format!("low/{} MaxWallPJ", site.me())], "9");
    site.ours("audit")
        .lacks("stale-lineage")
        .lacks("controller-differs");
    site.ours("-y undo 1").exits(0);
    is_up_to_date(&site);
}

on_releases!(a_batch_of_moves_and_its_end_leave_nothing_stale: slurm_24_11 "24.11");
fn a_batch_of_moves_and_its_end_leave_nothing_stale(release: &str) {
    let site = site!(private, release);
    two_parents(&site);
    let start = site.own_values();
    let batch = "add account above parent=new cluster=alpha MaxWall=9\n\
        modify account top set Parent=above\n\
        modify account science cluster=alpha set Parent=low\n";
    site.piped("-y --until 2030-01-15 --allow never-expires apply -", batch)
        .exits(0);
    assert_eq!(
        site.held()["chem/ada Lineage"],
        "/new/above/top/mid/low/science/chem/0-ada/"
    );
    is_up_to_date(&site);
    site.shell("SAFE_SACCTMGR_NOW=2030-01-16T00:00Z safe-sacctmgr -y expire")
        .exits(0)
        .says("and enforced");
    assert_eq!(delta(&start, &site.own_values()), State::new());
    site.ours("audit")
        .lacks("stale-lineage")
        .lacks("controller-differs");
    is_up_to_date(&site);
}

on_releases!(a_coordinator_repairs_what_is_theirs_and_strands_no_account: slurm_24_11 "24.11");
fn a_coordinator_repairs_what_is_theirs_and_strands_no_account(release: &str) {
    if !can_be_guest() {
        return;
    }
    let site = site!(private, release);
    two_parents(&site);
    site.control("guest");
    site.raw("add user daemon account=top cluster=alpha");
    site.raw("add coordinator account=top names=daemon");
    let start = site.own_values();
    // They could move mid out to old, and not back. Under another name, the denial is not foreseen.
    let mut unforeseen = site.command("-y modify account top set Parent=new");
    crate::support::run(unforeseen.env("PATH", site.path("guest")), b"")
        .exits(1)
        .says("you lack the rights");
    assert_eq!(delta(&start, &site.own_values()), State::new());

    site.reconfigure("slurmdbd", "$a PrivateData=accounts,users,usage");
    site.reconfigure("slurmctld", "$a PrivateData=accounts,users,usage");
    as_guest(&site, "-y modify account mid set MaxJobs=1 MaxTRES=cpu=2")
        .exits(0)
        .says("note[repaired]");
    as_guest(&site, "-y modify account low set MaxJobs=-1 MaxWall=5")
        .exits(0)
        .says("as far as slurmctld shows");
    is_up_to_date(&site);
}

on_releases!(a_move_elsewhere_gives_no_qos_to_a_user_who_has_none: slurm_22_05 "22.05");
fn a_move_elsewhere_gives_no_qos_to_a_user_who_has_none(release: &str) {
    let site = site!(private, release);
    site.raw("add account closed cluster=alpha");
    site.raw(&format!(
        "add user {} account=closed cluster=alpha",
        site.me()
    ));
    site.raw(&format!(
        "modify user {} account=closed set QOS-=normal",
        site.me()
    ));
    site.ours("-y modify account chem set Parent=root").exits(0);
    assert_eq!(
        site.qos_of_jobs(&["closed"], &["normal"])["closed/gpu normal"],
        "refused"
    );
}

on_releases!(the_link_repairs_and_gives_a_pipe_only_sacctmgrs_text: slurm_24_11 "24.11");
fn the_link_repairs_and_gives_a_pipe_only_sacctmgrs_text(release: &str) {
    let site = site!(private, release);
    two_parents(&site);
    for line in [CAP, "modify account top set Parent=new"] {
        let ran = link(&site, &format!("-i {line}")).exits(0);
        assert!(
            ran.stdout
                .starts_with(" Modified account associations...\n")
                && ran.stderr.is_empty(),
            "{ran:?}"
        );
        assert_eq!(ran.stdout.matches("Modified").count(), 1, "{ran:?}");
        assert!(site.entry()["findings"].to_string().contains("repaired"));
    }
    is_up_to_date(&site);
}

on_releases!(a_difference_that_stays_gives_status_4: slurm_24_11 "24.11");
fn a_difference_that_stays_gives_status_4(release: &str) {
    let site = site!(private, release);
    let refuse_repairs =
        || site.intercept("((n == 1)) || { echo ' Access/permission denied' >&2; exit 1; }");
    refuse_repairs();
    let ran = site
        .ours(&format!(
            "-y --allow controller-differs --allow never-expires --until 1h {CAP} --output json"
        ))
        .exits(4);
    assert_eq!(
        (&ran.json()["outcome"], &ran.json()["enforced"]),
        (&"not-enforced".into(), &false.into())
    );
    ran.says("controller-differs")
        .says("[user ada, account chem, cluster alpha]")
        .says("scontrol reconfigure");
    assert_eq!(site.entry()["outcome"], "not-enforced");
    site.ours("history temporary")
        .exits(0)
        .says("MaxSubmitJobs");

    refuse_repairs();
    link(
        &site,
        "-i modify account science cluster=alpha set MaxWall=5",
    )
    .exits(4)
    .says("Stored, but not enforced.");
    site.intercept("");
    // The value is stored already, and without --yes nothing is written.
    let ran = site
        .ours(CAP)
        .exits(4)
        .says("stored already, but not enforced");
    assert_eq!(site.writes(), [""; 0]);
    site.ours(&ran.fixes()[0]).exits(0).says("note[repaired]");
    assert_eq!(site.stale(&[], &[]), State::new());
}

on_releases!(the_reports_tell_what_plain_sacctmgr_has_left_stale: slurm_24_11 "24.11");
fn the_reports_tell_what_plain_sacctmgr_has_left_stale(release: &str) {
    let site = site!(private, release);
    let shows_cap = |line: &str| {
        let ran = site.ours(&format!("{line} --output json")).exits(0);
        let mut document = ran.json();
        let has_warning = document["findings"]
            .take()
            .to_string()
            .contains("controller-differs");
        let has_cap = document.to_string().contains(r#""value":77"#);
        assert_ne!(has_cap, has_warning, "{}", ran.screen());
        has_cap
    };
    let reports = [
        "limits user=ada",
        "limits account=science cluster=alpha",
        "gpus",
    ];
    site.ours("audit").lacks("controller-differs");
    site.raw("modify account science cluster=alpha set MaxTRES=gres/gpu:a100=77");
    assert_eq!(reports.map(shows_cap), [false; 3]);
    let mend = |code: &str| {
        let findings = site.ours("audit --output json").exits(5).json()["findings"].clone();
        let finding = findings
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["code"] == code)
            .unwrap();
        site.shell(
            &finding["fix"]
                .as_str()
                .unwrap()
                .replace("safe-sacctmgr", "safe-sacctmgr -i"),
        )
        .exits(0);
        site.ours("audit").lacks(code);
    };
    mend("controller-differs");
    assert_eq!(reports.map(shows_cap), [true; 3]);

    site.raw("modify account science cluster=alpha set MaxTRES=gres/gpu:a100=-1");
    site.ours("limits user=ada")
        .exits(0)
        .says("slurmctld only")
        .says("77");
    mend("controller-differs");

    site.raw("add account top cluster=alpha");
    site.raw("modify account science cluster=alpha set Parent=top");
    // slurmdbd does not find the users below top by their lineage, and they get the limit all the same.
    site.ours("-y modify account top set MaxJobs=5").exits(0);
    assert_eq!(site.held()["chem/ada MaxJobs"], "5");
    mend("stale-lineage");
    assert_eq!(site.held()["chem/ada Lineage"], "/top/science/chem/0-ada/");
    assert_eq!(site.stale(&[], &[]), State::new());
}

on_releases!(the_audit_is_silent_about_copies_that_decide_on_no_job: slurm_22_05 "22.05");
fn the_audit_is_silent_about_copies_that_decide_on_no_job(release: &str) {
    let site = site!(private, release);
    site.raw(CAP);
    site.ours("audit").lacks("controller-differs");
    assert!(site.stale(&[], &[]).contains_key("chem MaxSubmitJobs"));
}

on_releases!(each_cluster_is_asked_and_a_silent_one_leaves_a_danger_open: slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
fn each_cluster_is_asked_and_a_silent_one_leaves_a_danger_open(release: &str) {
    const KILLING: &str = "--dry-run modify account physics cluster=beta set GrpWall=1";
    let site = site!(private, release);
    site.configure("controller_timeout = 0.5");
    site.raw("add qos bq,other");
    site.ours("--dry-run delete qos bq").exits(0);
    site.ours(KILLING).exits(0);
    site.ours("-y modify account physics cluster=beta set MaxJobs=4")
        .exits(0)
        .says("stored only, since no slurmctld has registered");

    site.control("beta");
    site.shell("scontrol -M beta update PartitionName=short QoS=bq")
        .exits(0);
    site.ours("-y delete qos bq")
        .exits(2)
        .says("danger[breaks-controller]")
        .says("cluster beta");
    site.ours("--dry-run delete qos other").exits(0);
    site.ours(KILLING).exits(0);
    site.ours("-y modify account science cluster=beta set MaxWall=6")
        .exits(0)
        .says("and enforced");
    site.shell("scontrol -M beta -o show assoc_mgr flags=assoc users=bo | grep UserName=bo")
        .says("MaxWallPJ=6 ");

    site.control("stop slurmctld-beta");
    site.ours("-y delete qos other")
        .exits(2)
        .says("danger[breaks-controller]");
    site.ours(KILLING)
        .exits(2)
        .says("danger[kills-running-jobs]");
    site.ours("-y modify account science set MaxWall=7")
        .exits(0)
        .says("note[not-checked]")
        .says("stored only, since slurmctld of beta did not answer");
    assert_eq!(site.held()["chem/ada MaxWallPJ"], "7");

    site.control("start slurmctld-beta");
    site.control("stop slurmctld");
    site.ours("-y delete qos other")
        .exits(2)
        .says("cluster alpha may name QOS other");
    site.ours("-y --allow breaks-controller delete qos other")
        .exits(0);
}

#[test]
fn a_limit_that_slurmctld_ignores_is_called_stored_only() {
    let site = Site::private(Site::newest());
    let set = |values: &str| {
        site.ours(&format!("-y modify user ada set {values}"))
            .exits(0)
    };
    set("MaxTRESRunMins=cpu=5").says("stored only, since slurmctld ignores MaxTRESRunMins cpu");
    set("QOS+=workgroup").says("enforced as far as slurmctld shows");
    set("AdminLevel=Operator").says("Stored and verified; no limit changes.");
    site.reconfigure(
        "slurmctld",
        "s/^AccountingStorageEnforce=.*/AccountingStorageEnforce=associations/",
    );
    set("MaxJobs=1").says("stored only, since AccountingStorageEnforce of alpha lacks 'limits'");
}

#[test]
fn a_stale_limit_that_ends_jobs_is_repaired_only_while_none_runs() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    assert_eq!(cluster.fate(&cluster.submit("--mem=100M -t 10")), "RUNNING");
    cluster.query("update alpha_assoc_table set max_tres_mins_pj = '1=5', max_jobs = 3 where acct = 'lab' and user != ''");
    let held = || {
        ["MaxJobs", "MaxTRESMinsPJ"]
            .map(|it| cluster.held()[&format!("lab/{} {it}", cluster.me)].clone())
    };
    let line = format!("-y {}", cluster.mine("MaxWall=500"));
    cluster
        .ours(&line)
        .exits(4)
        .says("enforces no MaxTRESMins cpu");
    assert_eq!(held(), ["3", ""]);
    cluster.clear();
    cluster.ours(&line).exits(0);
    assert_eq!(held(), ["3", "cpu=5"]);
}
