//! Any text that Slurm can hold reads back, and what `show -P` prints changes nothing.

use crate::support::{Site, State, delta};

on_releases!(a_text_with_bars_is_read_back_exported_and_undone);
fn a_text_with_bars_is_read_back_exported_and_undone(release: &str) {
    let site = site!(shared, release);
    let description = || site.state()["account/chem description"].clone();
    for text in ["dept|chem|2024", "|chem|", "chem|chem|chem|chem"] {
        site.ours(&format!("-y modify account chem set 'Description={text}'"))
            .exits(0);
        assert_eq!(description(), text);
        site.write("site.cfg", site.ours("export").exits(0).says(text).stdout);
        site.ours("-y undo").exits(0);
        site.holds(&[]);
        site.ours("-y apply site.cfg --exact").exits(0);
        assert_eq!(description(), text);
        site.reset();
    }
}

on_releases!(a_text_that_would_not_be_stored_as_typed_is_trimmed_or_refused: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn a_text_that_would_not_be_stored_as_typed_is_trimmed_or_refused(release: &str) {
    let site = site!(shared, release);
    site.ours("-y modify account chem set 'Description=  wet lab '")
        .exits(0);
    site.holds(&["account/chem description = wet lab"]);
    site.ours("-y modify account chem set 'Description=lab 🧪'")
        .exits(2)
        .says("bad-value");
    site.holds(&["account/chem description = wet lab"]);
}

on_releases!(a_table_that_show_prints_changes_nothing);
fn a_table_that_show_prints_changes_nothing(release: &str) {
    // The log of a shared site may hold another exact value for a memory limit that was put back by SQL.
    let site = site!(private, release);
    site.raw("modify account chem set 'Description=dept|chem|2024' MaxJobs=10 QOS=normal,workgroup DefaultQOS=normal");
    site.raw("modify account physics set 'Description=dept|4'");
    site.raw("modify qos workgroup set Flags=DenyOnLimit Preempt=normal UsageFactor=1.5 GraceTime=90 MaxWall=90");
    site.raw("modify user ada set Fairshare=parent QOS-=workgroup");
    site.query("insert into user_table (creation_time, name) values (1, 'leaver')");
    site.query("insert into acct_table (creation_time, name, description, organization) values (1, 'closed', 'a|b', 'c')");
    site.intercept("");
    for show in [
        "assoc",
        "assoc tree",
        "assoc woplimits",
        "assoc format=user,account,maxtres,qos",
        "user",
        "user withassoc",
        "user withassoc account=chem",
        "user withassoc format=user,account,cluster,maxtres",
        "user withcoord",
        "account",
        "account withassoc",
        "account withassoc cluster=beta",
        "account withassoc format=account,cluster,user,maxtres",
        "account withcoord",
        "qos",
        "cluster",
        "cluster withfed",
    ]
    .into_iter()
    .chain((release >= "24.05").then_some("account format=account,flags"))
    {
        for flag in ["-P", "-p"] {
            let table = site.raw(&format!("{flag} show {show}"));
            let ran = site.piped("-y apply -", &table);
            assert!(
                ran.status == 0 && site.writes().is_empty(),
                "{show}: {table}{}",
                ran.screen()
            );
        }
    }
    // Without withassoc, old releases print 0 in each column of an association.
    for show in [
        "user ada bo format=user,maxjobs,maxcpus",
        "user ada format=user,share,maxwall",
        "account chem physics format=account,user,grpjobs",
    ] {
        let ran = site.piped("-y apply -", site.raw(&format!("-P show {show}")));
        match release < "23.02" {
            true => ran.exits(2).says("may not be an edit"),
            false => ran.exits(0).says("Nothing to change"),
        };
    }
    let users = site.raw("-P show user leaver withassoc");
    let edited = users.replace("None", "Operator").replace('|', ";");
    site.piped("-y apply -", edited.replace("Admin", "AdminLevel"))
        .exits(0);
    assert_eq!(site.state()["user/leaver admin_level"], "2");
}

#[test]
fn an_old_table_pins_no_inherited_value() {
    let site = Site::any();
    site.raw("modify account physics cluster=alpha set MaxJobs=10");
    let table = site.raw("-P show assoc cluster=alpha account=physics user=bo,cy format=cluster,account,user,partition,maxjobs,grpjobs");
    site.raw("modify account physics cluster=alpha set MaxJobs=3");
    let start = site.state();
    assert!(table.contains("alpha|physics|cy||10|\n"), "{table}");
    site.piped("-y apply -", table.replace("cy||10|\n", "cy||10|5\n"))
        .exits(0)
        .says("warning[skipped]");
    assert_eq!(
        delta(&start, &site.state()),
        State::from([("alpha/physics/cy GrpJobs".into(), "5".into())])
    );
}
