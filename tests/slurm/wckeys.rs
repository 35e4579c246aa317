//! What goes with a record, and is neither a limit nor an association: wckeys and federations.

use crate::link::through;
use crate::support::{Site, State, delta};

fn wckeys_of_ada(site: &Site) -> [String; 2] {
    let state = site.state();
    ["wckeys", "default_wckey"].map(|it| {
        state
            .get(&format!("user/ada {it} alpha"))
            .cloned()
            .unwrap_or_default()
    })
}

on_releases!(a_deleted_users_wckeys_are_shown_and_come_back);
fn a_deleted_users_wckeys_are_shown_and_come_back(release: &str) {
    let site = site!(private, release);
    site.raw("add user ada cluster=alpha wckeys=key_a,key_b defaultwckey=key_b");
    let start = site.own_values();
    site.ours("--dry-run delete user ada")
        .exits(0)
        .says("key_a, key_b");
    site.ours("-y delete user ada").exits(0);
    assert_eq!(wckeys_of_ada(&site), ["", ""]);
    site.ours("-y undo").exits(0);
    assert_eq!(wckeys_of_ada(&site), ["key_a,key_b", "key_b"]);
    assert_eq!(delta(&start, &site.own_values()), State::new());
}

on_releases!(files_hold_wckeys_as_ordinary_values);
fn files_hold_wckeys_as_ordinary_values(release: &str) {
    let site = site!(private, release);
    let without = site.ours("export").exits(0).stdout;
    site.write(
        "new.cfg",
        "Cluster - 'alpha'\nParent - 'chem'\nUser - 'ada':DefaultAccount='chem':DefaultWCKey='k2':WCKeys='k1,k2'\n",
    );
    for _ in 0..2 {
        through(&site, "-i load new.cfg").exits(0);
        assert_eq!(wckeys_of_ada(&site), ["k1,k2", "k2"]);
    }
    site.write(
        "with.cfg",
        site.ours("export").exits(0).says("k1,k2").stdout,
    );

    // This is an export as the release before wckeys wrote it.
    site.write("old.cfg", without.replace(", with wckeys", ""));
    site.ours("--dry-run --exit-code apply old.cfg --exact --prune")
        .exits(0);
    site.write("without.cfg", without);
    site.ours("-y apply without.cfg --exact --prune").exits(0);
    assert_eq!(wckeys_of_ada(&site), ["", ""]);
    site.ours("-y apply with.cfg").exits(0);
    assert_eq!(wckeys_of_ada(&site), ["k1,k2", "k2"]);
}

#[test]
fn load_clean_removes_the_wckey_that_the_file_omits() {
    let site = Site::private(Site::newest());
    site.raw("add user ada cluster=alpha wckeys=k1");
    site.raw("dump alpha file=site.cfg");
    site.raw("add user ada cluster=alpha wckeys=k2 defaultwckey=k1");
    assert_eq!(wckeys_of_ada(&site), ["k1,k2", "k1"]);
    through(&site, "-i load site.cfg clean").exits(0);
    assert_eq!(wckeys_of_ada(&site), ["k1", "k1"]);
}

on_releases!(a_cluster_comes_back_into_its_federation: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_cluster_comes_back_into_its_federation(release: &str) {
    let site = site!(private, release);
    site.raw("add federation f1 clusters=beta");
    site.raw("modify cluster beta set Features=fast,big");
    let start = site.state();
    site.ours("-y modify cluster where federation=f1 set MaxJobs=1")
        .exits(2)
        .says("ignored-condition");
    site.ours("--dry-run delete cluster where federation=f1")
        .exits(0)
        .says("f1")
        .says("big, fast");
    through(&site, "-i delete cluster where federation=f1").exits(0);
    assert!(site.state().contains_key("alpha/root") && !site.state().contains_key("beta/root"));
    site.ours("-y undo").exits(0);
    for key in [
        "beta/root federation",
        "beta/root features",
        "beta/physics/bo",
    ] {
        assert_eq!(site.state()[key], start[key]);
    }
}

#[test]
fn an_add_that_names_neither_an_account_nor_a_wckey_is_refused() {
    let site = Site::any();
    for values in [
        "WCKeys=",
        "DefaultWCKey=",
        "WCKeys-=a",
        "AdminLevel=Operator WCKeys=",
    ] {
        site.ours(&format!("-y add user dee {values}")).exits(2);
    }
    site.holds(&[]);
}
