//! An ordinary site is left in peace, and a suggested command does no harm.

use crate::findings::found;
use crate::support::{Site, words};

/// With a debug QOS for all, a user who is blocked on purpose, and no other flaw.
fn ordinary_site() -> Site {
    let site = Site::any();
    for line in [
        "modify qos workgroup set GrpTRES=gres/gpu:a100=-1,gres/gpu:v100=-1,gres/gpu:p100=-1",
        "add qos debug MaxJobsPU=2 MaxWall=30 MaxTRES=gres/gpu=1",
        "modify account science cluster=alpha set QOS=normal,debug DefaultQOS=normal",
        "modify user cy account=chem set GrpJobs=0",
    ] {
        site.raw(line);
    }
    site
}

#[test]
fn an_ordinary_change_beside_a_debug_qos_and_a_blocked_user_draws_no_warning() {
    let site = ordinary_site();
    for line in [
        "modify user ada set MaxJobs=10",
        "modify user ada set MaxJobs=3 MaxWall=2-0 MaxTRES=gres/gpu=6",
        "modify account chem set MaxJobs=20 GrpTRES=gres/gpu=8",
        "modify user cy account=chem set MaxWall=60",
        "modify qos debug set MaxJobsPU=3",
        "modify account chem set Parent=physics",
        "add user dee account=chem cluster=alpha MaxJobs=5",
    ] {
        let found = found(&site, line);
        assert!(
            found.iter().all(|it| it.starts_with("note")),
            "{line}: {found:?}"
        );
        let fixes = site.ours(&format!("--dry-run {line}")).fixes();
        assert!(fixes.iter().all(|it| !it.contains("debug")), "{fixes:?}");
    }
}

#[test]
fn an_accepted_finding_is_silent_and_the_next_one_is_not() {
    let site = ordinary_site();
    const ALLOWED: &str = "allow = ['untyped-gpu-escape', 'untracked-tres', 'above-capacity']";
    site.configure(ALLOWED);
    let audit = site.ours("audit").exits(5).says("zero-limit");
    assert!(audit.fixes().iter().all(|it| !it.contains("GrpJobs")));
    // The entry that it prints is all that it takes.
    let entry = audit.stdout.split_once("[[accept]]").unwrap().1;
    let keys = Vec::from_iter(entry.lines().filter(|line| line.contains(" = ")));
    let keys = keys
        .join("\n")
        .replace("reason = \"WHY\"", "reason = 'on leave'");
    site.configure(&format!(
        "controller_timeout = 30\n{ALLOWED}\n[[accept]]\n{keys}"
    ));
    let report = site.ours("audit --output json").exits(0).json();
    let accepted = &report["accepted"][0];
    assert_eq!(
        [&accepted["code"], &accepted["reason"]],
        ["zero-limit", "on leave"]
    );

    for (line, limit) in [
        ("modify user cy account=physics set MaxJobs=0", "MaxJobs"),
        (
            "modify user cy account=chem set GrpSubmitJobs=0",
            "GrpSubmitJobs",
        ),
    ] {
        site.raw(line);
        site.ours("audit").exits(5).says(&format!("{limit}=0"));
    }
    site.raw("modify user cy set MaxJobs=-1 GrpJobs=-1 GrpSubmitJobs=-1");
    site.ours("audit").exits(0).says("fits no finding");
}

#[test]
fn a_suggestion_keeps_the_rest_of_the_line_and_leaves_other_records_alone() {
    let site = Site::any();
    let shared = site.ours("--dry-run modify user ada set GrpTRES=gres/gpu=14");
    assert_eq!(
        shared.says("on account science is reached first").fixes(),
        [""; 0]
    );

    let refused =
        site.ours("modify account chem set RawUsage=0 GrpTRESMins=cpu=600 --reason 'new year'");
    let [fix] = &refused.exits(2).fixes()[..] else {
        panic!("not one suggestion")
    };
    let parts = Vec::from_iter(fix.split(" && ").map(words));
    for wanted in ["RawUsage=0", "GrpTRESMins=cpu=600"] {
        let part = parts.iter().find(|part| part.iter().any(|it| it == wanted));
        assert!(
            part.is_some_and(|it| it.join(" ").contains("new year")),
            "{fix}"
        );
    }
    site.holds(&[]);
}
