//! Faults that only some releases have. With SANDBOX_SLURM, these run on any other release.

use crate::support::{Site, run};

on_releases!(several_moves_on_a_cluster_that_never_registered_do_not_hang_slurmdbd);
fn several_moves_on_a_cluster_that_never_registered_do_not_hang_slurmdbd(release: &str) {
    let site = site!(private, release);
    for (account, parent) in [
        ("t0", "root"),
        ("t2", "t0"),
        ("t1", "physics"),
        ("t3", "t1"),
    ] {
        site.raw(&format!(
            "add account {account} cluster=beta parent={parent}"
        ));
    }
    site.raw("modify account physics cluster=beta set parent=root");
    let batch = "modify account physics cluster=beta set parent=t2\nmodify account t1 cluster=beta set parent=t2\n";
    site.piped("-y --timeout 20 apply -", batch).exits(0);
    let state = site.state();
    assert_eq!(
        [
            &state["beta/physics parent_acct"],
            &state["beta/t1 parent_acct"]
        ],
        ["t2"; 2]
    );
}

on_releases!(a_fault_that_a_patch_release_mended_is_not_feared: slurm_26_05 "26.05");
fn a_fault_that_a_patch_release_mended_is_not_feared(release: &str) {
    let site = site!(private, release);
    site.raw("add account old,new cluster=alpha");
    site.raw("add account top parent=old cluster=alpha");
    site.raw("add account mid parent=top cluster=alpha");
    site.raw("add user dee account=mid cluster=alpha");
    // Our own move would leave no old lineage on any release.
    site.raw("modify account top set Parent=new");
    let is_mended = !("23.11".."25.05").contains(&release);
    site.ours("-y delete account old")
        .exits(if is_mended { 0 } else { 2 });
    assert_eq!(site.state().contains_key("alpha/old"), !is_mended);
    assert!(site.state().contains_key("alpha/mid/dee"));

    let is_mended = release >= "25.11";
    site.ours("-y delete user bo cluster=alpha partition=")
        .exits(if is_mended { 0 } else { 2 });
    assert_eq!(site.state().contains_key("alpha/physics/bo"), !is_mended);
    assert!(site.state().contains_key("alpha/physics/bo/short"));
}

on_releases!(an_older_sacctmgr_has_its_own_quirks: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn an_older_sacctmgr_has_its_own_quirks(release: &str) {
    let (release, client) = match release {
        "22.05" => (release, "20.11"),
        "23.02" | "23.11" => (release, "22.05"),
        // 24.05 takes none of the older clients that the sandbox has.
        _ => (Site::at_least("25.05", release), "24.11"),
    };
    let (site, older) = (site!(private, release), site!(shared, client));
    let [new, old] =
        [&site, &older].map(|it| std::fs::read_to_string(it.path("slurm.conf")).unwrap());
    let is_plugins = |line: &&str| line.starts_with("PluginDir");
    let lines = new
        .lines()
        .filter(|it| !is_plugins(it))
        .chain(old.lines().filter(is_plugins));
    site.write("older.conf", Vec::from_iter(lines).join("\n") + "\n");
    let launcher = std::fs::read_to_string(older.path("bin/sacctmgr")).unwrap();
    let [from, to] =
        [older.path("slurm.conf"), site.home("older.conf")].map(|it| it.display().to_string());
    site.stand_in("sacctmgr", &launcher.replace(&from, &to));
    run(site.program("bash").args(["-c", "sacctmgr --version"]), b"").says(client);

    for (user, accounts) in [("dee", ["physics", "chem"]), ("eve", ["chem", "physics"])] {
        site.ours(&format!(
            "-y add user {user} account={} cluster=alpha",
            accounts.join(",")
        ))
        .exits(0);
        assert_eq!(
            site.state()[&format!("user/{user} default alpha")],
            accounts[0]
        );
    }
    site.ours("-y add qos q MinPrioThresh=5").exits(0);
    assert_eq!(site.state()["qos/q min_prio_thresh"], "5");
    site.ours("-y delete user dee").exits(0);
    site.ours("-y undo").exits(0);
    assert!(site.state().contains_key("alpha/chem/dee"));
}
