//! Names that differ for a person, and that the database or sacctmgr takes for one.

use crate::link::through;

const LONG: &str = "project_with_a_name_of_forty_two_letters__";

on_releases!(a_name_that_the_database_takes_for_another_is_refused);
fn a_name_that_the_database_takes_for_another_is_refused(release: &str) {
    let site = site!(shared, release);
    assert_eq!(LONG.len(), 42);
    site.ours(&format!("-y add account {LONG}a cluster=alpha MaxJobs=3"))
        .exits(0);
    let start = site.state();
    for batch in [
        "add user bó account=physics cluster=alpha".to_owned(),
        "add account chém cluster=alpha".to_owned(),
        "add qos wörkgroup".to_owned(),
        "modify user ada set NewName=bó".to_owned(),
        format!("add account {LONG}b cluster=alpha"),
        format!("add user {LONG}x,{LONG}y account=chem cluster=alpha"),
        "add user rene account=chem cluster=alpha\nadd user rené account=physics cluster=alpha"
            .to_owned(),
    ] {
        site.piped("-y apply -", &batch)
            .exits(2)
            .says("already-exists");
        assert_eq!(site.state(), start, "{batch}");
    }
    through(&site, "-i add user bó account=physics cluster=alpha").exits(2);
    site.ours("-y delete user bó").exits(2);
    assert_eq!(site.state(), start);
}

on_releases!(a_delete_of_a_name_with_a_sign_takes_only_that_name: slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
fn a_delete_of_a_name_with_a_sign_takes_only_that_name(release: &str) {
    let site = site!(private, release);
    site.query("insert into user_table (creation_time, name) values (1, 'ops')");
    site.ours("-y add user ops+ci account=chem cluster=alpha")
        .exits(0);
    site.piped("-y apply -", "delete user ops+ci\n").exits(0);
    site.holds(&["user/ops = exists", "user/ops admin_level = 1"]);
}

on_releases!(preserved_case_is_shown_sent_and_undone: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn preserved_case_is_shown_sent_and_undone(release: &str) {
    let site = site!(private, release);
    site.reconfigure("slurmdbd", "$a Parameters=PreserveCaseUser");
    let stored =
        || site.query("select name as it from user_table where name = 'bo' and deleted = 0");
    const RENAME: &str = "modify user bo set NewName=Bo";
    site.ours(&format!("--dry-run --exit-code {RENAME}"))
        .exits(5)
        .says("Bo");
    site.ours(RENAME).exits(3);
    assert_eq!(stored(), ["bo"]);
    site.ours(&format!("-y {RENAME}")).exits(0);
    assert_eq!(stored(), ["Bo"]);
    site.ours("-y modify user Bo cluster=beta set MaxJobs=4")
        .exits(0)
        .says("Bo");
    assert_eq!(site.state()["beta/physics/Bo MaxJobs"], "4");
    site.ours("export").exits(0).says("User - 'Bo'");
    site.ours("-y undo 2").exits(0);
    site.ours("-y undo 1").exits(0);
    site.holds(&[]);

    site.ours("-y add user Dee account=chem cluster=alpha")
        .exits(0);
    let with_dee = site.state();
    assert!(with_dee.contains_key("alpha/chem/Dee"));
    site.ours("-y add user dee account=physics cluster=alpha")
        .exits(2)
        .says("Dee");
    site.ours("-y delete user Dee").exits(0);
    site.ours("-y undo").exits(0);
    assert_eq!(site.state(), with_dee);
}
