//! Resources, federations, jobs, archives and shutdown. They have no diff, and their slips are refused.

use crate::link::through;
use crate::support::{Site, words};

fn with_old_jobs(site: &Site) {
    let columns = site.query(
        "select column_name as it from information_schema.columns where table_schema = 'slurm' and table_name = 'alpha_job_table' \
         and is_nullable = 'NO' and column_default is null and column_name not in ('job_db_inx', 'id_job')",
    );
    for (id, account) in [(1, "physics"), (2, "chem")] {
        let zeros = String::from_iter(columns.iter().map(|it| format!(", `{it}` = 0")));
        site.query(&format!(
            "insert into alpha_job_table set job_db_inx = {id}, id_job = {id}, account = '{account}', \
             time_submit = 1000000000, time_start = 1000000000, time_end = 1000000060{zeros}"
        ));
    }
}

on_releases!(a_slip_is_refused_and_a_valid_line_passes: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_slip_is_refused_and_a_valid_line_passes(release: &str) {
    let site = site!(private, release);
    with_old_jobs(&site);
    site.ours("-y add resource comsol count=10 server=flex type=license")
        .exits(0);
    site.ours("-y add federation f1 clusters=beta").exits(0);
    let held = || {
        [
            "select concat(id_job, ifnull(derived_es, '')) as it from alpha_job_table order by id_job",
            "select count as it from res_table where deleted = 0",
            "select federation as it from cluster_table where name = 'beta'",
        ]
        .map(|sql| site.query(sql).join(","))
    };
    assert_eq!(held(), ["1,2", "10", "f1"]);
    for (line, code) in [
        (
            "archive dump Directory=. Jobs PurgeJobAfter=7days Accounts=physics",
            "ignored-condition",
        ),
        (
            "archive dump Directory=. PurgeJobAfter=7days",
            "purges-records",
        ),
        ("modify job set AdminComment=oops", "all-records"),
        ("modify job where jobid= set Comment=oops", "empty-name"),
        ("modify resource comsol set count=", "bad-value"),
        ("modify resource set count=3", "all-records"),
        ("modify federation f1 set clusters=alpha beta", "stray-word"),
        ("shutdown beta", "stray-word"),
    ] {
        site.ours(&format!("-y {line}")).exits(2).says(code);
        site.piped("-y apply -", line).exits(2);
        through(&site, &format!("-i {line}")).exits(2).says(code);
    }
    assert_eq!(held(), ["1,2", "10", "f1"]);

    site.ours("-y modify job where jobid=2 cluster=alpha set Comment=x")
        .exits(0);
    through(&site, "-i modify resource comsol set count=20").exits(0);
    site.ours("-y modify federation f1 set clusters=").exits(0);
    assert_eq!(held(), ["1,2x", "20", ""]);

    // This is the damage that the refusals are about: every account's jobs go, and no file is written.
    let folder = site.home("archive");
    std::fs::create_dir(&folder).unwrap();
    site.try_raw(&words(&format!(
        "archive dump Directory={} PurgeJobAfter=7days Accounts=physics",
        folder.display()
    )))
    .exits(0);
    assert_eq!(
        (held()[0].as_str(), folder.read_dir().unwrap().count()),
        ("", 0)
    );
}

#[test]
fn through_the_link_a_pipe_is_stopped_at_a_tiny_memory_and_at_minutes() {
    let site = Site::any();
    for (value, code) in [
        ("MaxTRES=mem=200", "tiny-memory"),
        ("MaxWall=24:00", "wall-minutes"),
    ] {
        through(&site, &format!("-i modify user ada set {value}"))
            .exits(2)
            .says(&format!("danger[{code}]"));
    }
    site.holds(&[]);
    through(
        &site,
        "-i modify user ada set MaxTRES=mem=200M MaxWall=30:00",
    )
    .exits(0);
    site.holds(&[
        "alpha/chem/ada MaxTRES mem = 200",
        "alpha/chem/ada MaxWall = 30",
    ]);
}
