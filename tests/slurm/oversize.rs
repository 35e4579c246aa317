//! Input past a stated limit is refused by counting, and input within it fits into 1 GB.

use crate::support::Site;

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    String::from_iter((0..count).map(|n| line(n) + "\n"))
}

#[test]
fn too_much_is_refused_before_it_is_built() {
    let site = Site::any();
    let dump = |users| {
        "Cluster - alpha\nParent - chem\n".to_owned()
            + &lines(users, |n| format!("User - u{n}:MaxJobs=1"))
    };
    for (batch, cause) in [
        (
            lines(10, |n| {
                format!("add user x{n}_[1-99999] account=chem,physics cluster=alpha")
            }),
            "batch:1: one batch adds at most 60000 associations",
        ),
        (
            lines(10, |n| {
                format!(
                    "add user x{n}_[1-999] account=chem cluster=alpha partition=p[1-40] MaxJobs=1"
                )
            }),
            "batch:2: one batch adds at most 60000 associations",
        ),
        // Only the site tells that this is for two clusters.
        (
            lines(1, |_| "add user x[1-40000] account=physics".into()),
            "batch:1: one batch adds at most",
        ),
        (
            "add user x[1-20000] account=chem cluster=alpha\n".to_owned()
                + &"modify user account=chem cluster=alpha set MaxJobs=1\n".repeat(100_000),
            "batch:51: one batch modifies at most 1000000 records",
        ),
        (
            lines(999_000, |n| format!("modify user u{n} set MaxJobs=1")),
            "batch:150001: one batch has at most 150000 commands",
        ),
        (
            lines(60, |_| {
                "modify user ada set".to_owned() + &" MaxJobs=1".repeat(100_000)
            }),
            "batch:6: one batch sets at most 500000 values",
        ),
        (
            dump(60_001),
            "batch:60003: one batch adds at most 60000 associations",
        ),
        (
            "User,MaxJobs\n".to_owned() + &lines(90, |_| "a,".repeat(100_000)),
            "at most 8000000 cells",
        ),
    ] {
        site.write("batch", batch);
        site.shell("ulimit -d 300000; safe-sacctmgr -y apply batch")
            .exits(2)
            .says(cause);
    }
    site.holds(&[]);
}

#[test]
fn the_most_commands_are_checked_under_a_cap_of_1_gb() {
    let site = Site::any();
    site.write(
        "batch",
        lines(150_000, |n| {
            format!("modify user ada set MaxJobs={n} MaxTRES=cpu=4,mem=8G")
        }),
    );
    site.shell("ulimit -v 1000000; safe-sacctmgr check batch")
        .exits(0);
}

#[test]
fn the_most_new_associations_are_planned_under_a_cap_of_1_gb() {
    let site = Site::any();
    site.shell("ulimit -v 1000000; safe-sacctmgr --dry-run add user x[1-60000] account=chem cluster=alpha MaxJobs=1 | tail -5")
        .says("60000");
    site.holds(&[]);
}

#[test]
fn endless_input_is_refused_within_bounded_memory() {
    let site = Site::any();
    for (line, status, cause) in [
        (
            "yes modify user ada set MaxJobs=1 | safe-sacctmgr -y",
            2,
            "64 MiB",
        ),
        ("yes a,b | safe-sacctmgr check -", 2, "64 MiB"),
        ("safe-sacctmgr -y apply /dev/zero", 2, "64 MiB"),
        ("safe-sacctmgr -y load /dev/urandom", 2, "64 MiB"),
        (
            "SAFE_SACCTMGR_CONFIG=/dev/zero safe-sacctmgr history",
            1,
            "1 MiB",
        ),
        (
            "(exec -a sacctmgr safe-sacctmgr modify user ada set Fairshare=2 </dev/zero)",
            0,
            "Discarded",
        ),
    ] {
        site.shell(&format!("ulimit -d 300000; {line}"))
            .exits(status)
            .says(cause);
    }
    site.holds(&[]);
}
