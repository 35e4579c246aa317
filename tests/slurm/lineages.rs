//! From 23.11 slurmdbd deletes by a pattern on each association's lineage. Each refusal here is
//! judged by what plain sacctmgr then does.

use crate::support::{Site, delta, words};

/// Whether plain sacctmgr takes `bystander` with it.
fn takes(site: &Site, line: &str, bystander: &str) -> bool {
    assert!(site.state().contains_key(bystander), "{:?}", site.state());
    site.try_raw(&words(line));
    !site.state().contains_key(bystander)
}

on_releases!(a_delete_is_refused_just_where_slurm_would_take_a_bystander: slurm_22_05 "22.05", slurm_24_11 "24.11", slurm_26_05 "26.05");
fn a_delete_is_refused_just_where_slurm_would_take_a_bystander(release: &str) {
    let site = site!(private, release);
    site.raw("add account short,a_b,a-b,c_d,c-d,e_f,e cluster=alpha");
    site.raw("add account f parent=e cluster=alpha");
    site.raw("add user j_doe,j.doe,k_x,k-x,m_x account=chem cluster=alpha");
    let mut refused = 0;
    for (line, bystander) in [
        ("delete user j_doe", "alpha/chem/j.doe"),
        ("delete user k_x account=chem", "alpha/chem/k-x"),
        ("delete user m_x", "alpha/chem/ada"),
        ("delete account a_b", "alpha/a-b"),
        ("delete account c_d cluster=alpha", "alpha/c-d"),
        ("delete account e_f", "alpha/f"),
        (
            "delete account short cluster=alpha",
            "alpha/physics/bo/short",
        ),
        ("delete account short", "alpha/physics/bo/short"),
    ] {
        let ran = site.ours(&format!("--dry-run {line}"));
        let is_refused = ran.status == 2 && ran.stderr.contains("error[collateral-delete]");
        assert_eq!(
            is_refused,
            takes(&site, line, bystander),
            "{}",
            ran.screen()
        );
        refused += usize::from(is_refused);
    }
    assert_eq!(refused > 0, release >= "23.11");
}

on_releases!(a_lineage_that_a_move_left_behind_misleads_no_delete: slurm_24_11 "24.11");
fn a_lineage_that_a_move_left_behind_misleads_no_delete(release: &str) {
    let site = site!(private, release);
    site.raw("add account old,new cluster=alpha");
    site.raw("add account top parent=old cluster=alpha");
    site.raw("add account mid parent=top cluster=alpha");
    site.raw("add account low parent=mid cluster=alpha");
    site.raw("add user di account=top,mid,low cluster=alpha DefaultAccount=top");
    site.raw("add user ada account=mid cluster=alpha");
    const MOVE: &str = "modify account top set Parent=new";
    site.raw(MOVE);
    site.ours("audit").exits(5).says("warning[stale-lineage]");

    let start = site.own_values();
    site.ours("-y delete account old")
        .exits(2)
        .says("old lineage");
    site.ours("-y delete account new").exits(0);
    let left = site.state().into_keys();
    let left = Vec::from_iter(left.filter(|path| path.starts_with("alpha/")));
    for account in ["new", "top", "mid", "low"] {
        assert!(!left.iter().any(|path| path.contains(account)), "{left:?}");
    }
    site.ours("-y undo").exits(0);
    assert_eq!(delta(&start, &site.own_values()), Default::default());
    site.ours("-y delete account old").exits(0);
}

on_releases!(a_lineage_that_a_rename_left_behind_misleads_no_delete: slurm_26_05 "26.05");
fn a_lineage_that_a_rename_left_behind_misleads_no_delete(release: &str) {
    let site = site!(private, release);
    let has = |user: &str| {
        site.state()
            .keys()
            .any(|key| key.split([' ', '/']).any(|it| it == user))
    };
    site.piped(
        "-y apply -",
        "modify user ada set NewName=eve\ndelete user eve\n",
    )
    .exits(0);
    assert!(!has("ada") && !has("eve"));

    site.raw("modify user cy set NewName=di");
    site.raw("add user cy account=chem cluster=alpha");
    let is_left_behind = ("23.11".."24.11").contains(&release);
    for line in [
        "delete user cy",
        "delete user cy account=chem",
        "delete user di",
    ] {
        site.ours(&format!("--dry-run {line}"))
            .exits(if is_left_behind { 2 } else { 0 });
    }
    // This is the way out that the refusal names.
    site.ours("-y modify account chem set Parent=root").exits(0);
    site.ours("-y undo").exits(0);
    site.ours("-y delete user cy account=chem")
        .exits(if is_left_behind { 2 } else { 0 });
    site.ours("-y delete user di").exits(0);
    assert!(!has("di") && has("cy") == is_left_behind);
}

on_releases!(accounts_that_move_together_keep_true_lineages: slurm_24_11 "24.11", slurm_26_05 "26.05");
fn accounts_that_move_together_keep_true_lineages(release: &str) {
    let site = site!(private, Site::at_least("23.11", release));
    site.raw("add account new cluster=alpha");
    let lineage = || {
        site.raw("-nP show assoc user=ada format=lineage")
            .trim()
            .to_owned()
    };
    let line = "modify account science,chem cluster=alpha set Parent=new";
    for name in ["safe-sacctmgr", "sacctmgr"] {
        site.shell(&format!("exec -a {name} safe-sacctmgr -i {line}"))
            .exits(0);
        assert_eq!(lineage(), "/new/chem/0-ada/");
        site.ours("-y undo").exits(0);
        assert_eq!(lineage(), "/science/chem/0-ada/");
    }
    if site.release() >= "25.11" {
        site.raw(line);
        assert_eq!(lineage(), "/new/science/chem/0-ada/");
        let audit = site.ours("audit --output json").exits(5).json();
        let mut findings = audit["findings"].as_array().unwrap().iter();
        let fix = &findings.find(|it| it["code"] == "stale-lineage").unwrap()["fix"];
        site.shell(
            &fix.as_str()
                .unwrap()
                .replace("safe-sacctmgr", "safe-sacctmgr -y"),
        )
        .exits(0);
        assert_eq!(lineage(), "/new/chem/0-ada/");
    }
}
