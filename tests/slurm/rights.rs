//! Callers who are no administrators.

use crate::support::{Run, Site, delta, run};

pub fn as_guest(site: &Site, line: &str) -> Run {
    // Only root's USER is taken on trust, so anybody else becomes `daemon` in a user namespace.
    let mut command = site.program(crate::support::OURS);
    if !rustix::process::geteuid().is_root() {
        command = site.program(which::which("unshare").unwrap());
        command.args([
            "--user",
            "--map-user=1",
            "--map-group=1",
            crate::support::OURS,
        ]);
    }
    run(
        command
            .args(crate::support::words(line))
            .env("PATH", site.path("guest"))
            .env("USER", "daemon"),
        b"",
    )
}

pub fn can_be_guest() -> bool {
    let mut unshare = std::process::Command::new("unshare");
    let can = run(unshare.args(["--user", "true"]), b"").stderr.is_empty();
    if !can {
        Site::skip("user namespaces, to act as another user");
    }
    can
}

#[test]
fn a_goodbye_without_an_answer_leaves_a_denial_certain() {
    let site = Site::any();
    let goodbye = "sacctmgr: error: Getting response to message type: DBD_FINI";
    for (first, status) in [("Access/permission denied", 1), ("Broken pipe", 4)] {
        let fault =
            format!("printf '%s\\n' ' Error with request: {first}' '{goodbye}' >&2; exit 1");
        site.stand_in(
            "sacctmgr",
            &format!(r#"if [[ " $* " == *" modify "* ]]; then {fault}; fi; exec $REAL "$@""#),
        );
        site.ours("-y modify user ada set MaxJobs=1").exits(status);
    }
}

on_releases!(a_guest_a_coordinator_and_private_data: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_guest_a_coordinator_and_private_data(release: &str) {
    if !can_be_guest() {
        return;
    }
    let site = site!(private, release);
    site.control("guest");
    site.raw("add user daemon account=physics cluster=alpha");
    site.raw("modify account science set MaxTRES=node=7");
    let start = site.state();
    as_guest(&site, "-y modify user ada set MaxJobs=1")
        .exits(2)
        .says("not-permitted")
        .says("daemon coordinates no account")
        .says("Nothing was changed");
    as_guest(&site, "limits")
        .exits(0)
        .says("user daemon, account physics")
        .says("account science");

    site.raw("add coordinator account=physics names=daemon");
    as_guest(
        &site,
        "-y modify user cy account=physics set QOS+=workgroup",
    )
    .exits(1)
    .says("you lack the rights for this")
    .says("the QOS of those accounts");
    assert_eq!(site.entry()["outcome"], "failed");
    assert_eq!(
        Vec::from_iter(delta(&start, &site.state()).into_keys()),
        ["user/daemon coordinates"]
    );
    as_guest(&site, "-y modify user cy account=physics set MaxJobs=1").exits(0);
    assert_eq!(site.state()["alpha/physics/cy MaxJobs"], "1");
    let lowered = as_guest(&site, "-y modify user cy account=physics set MaxTRES=cpu=9").exits(0);
    let is_warned = lowered.stderr.contains("warning[not-reversible]");
    let is_undone = as_guest(&site, "-y undo").status == 0;
    assert_eq!([is_warned, !is_undone], [release >= "24.05"; 2]);
    site.raw("modify user cy account=physics set MaxTRES=cpu=-1 MaxJobs=2");

    // Only an operator sees wckeys, so a coordinator's export must not be read as "there are none".
    site.raw("add user cy cluster=alpha WCKeys=k");
    let with_wckey = site.state();
    site.write(
        "blind.cfg",
        as_guest(&site, "export")
            .exits(0)
            .says("lacks the users' wckeys")
            .stdout,
    );
    site.ours("-y apply blind.cfg --exact --prune").exits(0);
    as_guest(&site, "-y add user cy cluster=alpha WCKeys=l")
        .exits(2)
        .says("only an operator");
    assert_eq!(site.state(), with_wckey);

    site.reconfigure("slurmdbd", "$a PrivateData=accounts,users,usage");
    as_guest(&site, "-y modify user ada set MaxJobs=1")
        .exits(2)
        .says("no-match")
        .says("PrivateData");
    as_guest(
        &site,
        "-y modify user cy account=physics set MaxTRES=node=2",
    )
    .exits(0)
    .says("7 (from science)");
    for line in ["export", "export account=science", "export account=chem"] {
        as_guest(&site, line).exits(2).says("PrivateData");
    }
    site.ours("export").exits(0).says("User - 'ada'");
    let export = as_guest(&site, "export account=physics").exits(0).stdout;
    assert!(
        export.contains("User - 'cy'") && export.contains("Parent - 'science'"),
        "{export}"
    );
    site.write("physics.cfg", export);
    as_guest(
        &site,
        "apply physics.cfg --exact --prune --dry-run --exit-code",
    )
    .exits(0);
    // PrivateData hides that ada exists, with another default account.
    for line in [
        "add user ada account=physics cluster=alpha",
        "add user dee account=physics cluster=alpha",
        "delete user ada,dee account=physics",
    ] {
        as_guest(&site, &format!("-i {line}")).exits(0);
    }
    assert!(
        site.state().contains_key("alpha/chem/ada")
            && !site.state().contains_key("alpha/physics/ada")
    );
    site.raw("delete coordinator account=physics names=daemon");
    let own = as_guest(&site, "limits --output json").exits(0).json();
    assert!(
        own["views"][0]["limits"]
            .as_array()
            .unwrap()
            .iter()
            .any(|limit| limit["tres"] == "cpu" && limit["value"] == 128),
        "{own}"
    );
    as_guest(&site, "export account=physics")
        .exits(1)
        .says("PrivateData");
    site.reconfigure("slurmdbd", "s/^PrivateData=.*/PrivateData=users,usage/");
    as_guest(&site, "export account=physics")
        .exits(2)
        .says("PrivateData");
}

on_releases!(a_write_is_refused_before_the_question_only_if_slurm_denies_it);
fn a_write_is_refused_before_the_question_only_if_slurm_denies_it(release: &str) {
    if !can_be_guest() {
        return;
    }
    let site = site!(private, release);
    site.control("guest");
    site.raw("add user daemon account=physics cluster=alpha");
    site.raw("add account optics parent=physics cluster=alpha");
    let lines = [
        "modify qos normal set MaxJobsPU=1",
        "add qos fast",
        "modify account physics cluster=alpha set MaxJobs=9",
        "modify account optics set MaxJobs=2",
        "add account lasers parent=optics cluster=alpha",
        "modify user cy account=physics set MaxJobs=1",
        "modify user ada set MaxJobs=1",
        "add user ada account=physics cluster=alpha",
        "delete user cy account=chem",
        "modify user daemon set DefaultQOS=normal",
        "modify cluster alpha set MaxJobs=50",
    ];
    let mut open = lines.to_vec();
    for (grant, denials) in [
        ("modify user daemon set MaxJobs=5", 10),
        ("add coordinator account=physics names=daemon", 6),
        ("modify user daemon set AdminLevel=Operator", 2),
        ("modify user daemon set AdminLevel=Administrator", 0),
    ] {
        site.raw(grant);
        open.retain(|line| {
            let (ours, before) = (as_guest(&site, line), site.state());
            run(
                site.program(site.path("guest/sacctmgr"))
                    .arg("-i")
                    .args(crate::support::words(line)),
                b"",
            );
            let is_denied = site.state() == before;
            assert_eq!(
                ours.stderr.contains("error[not-permitted]"),
                is_denied,
                "{grant}: {line}: {}",
                ours.screen()
            );
            assert_eq!(
                ours.status,
                if is_denied { 2 } else { 3 },
                "{line}: {}",
                ours.screen()
            );
            is_denied
        });
        assert_eq!(open.len(), denials, "{grant}: {open:?}");
    }
    // The name in the environment is not the one that Slurm goes by.
    run(
        site.command("-y modify qos normal set MaxJobsPU=2")
            .env("USER", "ada"),
        b"",
    )
    .exits(0);
}
