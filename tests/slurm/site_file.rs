//! `export`, and a dump under `--exact`, `--prune`, `clean` and `declarative`.

use std::os::unix::process::CommandExt;

use crate::support::{Site, State, delta, run};

const MEND: &str = "-y apply site.cfg --exact --prune";
const DRIFT: &str = "apply site.cfg --exact --prune --dry-run --exit-code";

fn export(site: &Site, conditions: &str) -> String {
    let text = site.ours(&format!("export {conditions}")).exits(0).stdout;
    site.write("site.cfg", &text);
    text
}

fn differs(site: &Site, start: &State) -> Vec<String> {
    Vec::from_iter(
        delta(start, &site.own_values())
            .iter()
            .map(|(key, value)| format!("{key} = {value}")),
    )
}

#[test]
fn each_kind_of_drift_is_one_line_of_an_export_is_seen_and_is_mended() {
    let site = Site::private(Site::newest());
    let (text, start) = (export(&site, ""), site.own_values());
    for (drift, lines, beyond) in [
        ("modify user ada set MaxTRES=cpu=41", 1, None),
        (
            "modify user cy account=physics set GrpTRES=mem=1573376",
            1,
            None,
        ),
        (
            "modify user ada set MaxTRES=node=2",
            1,
            Some("1 value (MaxTRES node of user ada)"),
        ),
        (
            "modify user ada set QOS+=workgroup",
            1,
            Some("1 value (QOS of user ada)"),
        ),
        ("modify account chem set Fairshare=7", 1, Some("1 value")),
        ("modify qos normal set Priority=3", 1, Some("1 value")),
        ("modify user cy set AdminLevel=Operator", 1, Some("1 value")),
        ("add coordinator names=cy account=chem", 1, Some("1 value")),
        (
            "add user dee account=chem cluster=alpha",
            1,
            Some("2 records (user dee, the association of user dee)"),
        ),
        ("add qos fast", 1, Some("1 record (QOS fast)")),
        ("delete user ada", 0, None),
        ("modify account chem set Parent=root", 4, None),
    ] {
        site.raw(drift);
        let now = site.ours("export").stdout;
        site.write("now.cfg", now);
        let added = site.shell("diff site.cfg now.cfg | grep -c '^>'").stdout;
        assert!(
            added.trim().parse::<usize>().unwrap() <= lines,
            "{drift}: {added}"
        );
        let merged = site.ours("apply site.cfg --dry-run --exit-code");
        match beyond {
            Some(note) => merged.exits(0).says("Nothing to change").says(&format!(
                "note[beyond-file]: beyond the file, the site has {note}"
            )),
            None => merged.exits(5).lacks("beyond-file"),
        };
        site.ours(DRIFT).exits(5);
        site.ours(MEND).exits(0);
        assert_eq!(differs(&site, &start), [""; 0], "{drift}");
        assert_eq!(site.ours("export").stdout, text);
    }
}

on_releases!(pruning_stays_in_the_files_scope_and_is_one_entry);
fn pruning_stays_in_the_files_scope_and_is_one_entry(release: &str) {
    let site = site!(private, release);
    let physics = export(&site, "account=physics");
    let alpha = export(&site, "cluster=alpha");
    let extras = "add qos spare,of_beta\nmodify user bo cluster=beta set QOS=of_beta\nadd account lab parent=physics\n\
        add user dee account=lab\nadd user eve account=chem\nadd user eve account=physics cluster=alpha\n\
        add coordinator names=cy account=chem,physics\nmodify account science set MaxJobs=3\nmodify user ada set QOS+=spare\n";
    site.piped("-y apply -", extras).exits(0);
    let start = site.own_values();

    site.write("site.cfg", &physics);
    site.ours(MEND)
        .exits(0)
        .says("delete user dee, account lab, cluster alpha");
    assert_eq!(
        differs(&site, &start),
        [
            "alpha/lab = -",
            "alpha/lab Parent = -",
            "alpha/lab/dee = -",
            "alpha/physics/eve = -",
            "user/cy Coordinator = chem",
            "user/dee DefaultAccount alpha = -"
        ]
    );
    site.ours("-y undo").exits(0);
    assert_eq!(differs(&site, &start), [""; 0]);

    site.write("site.cfg", &alpha);
    site.ours("-y apply site.cfg --prune")
        .exits(0)
        .says("QOS spare")
        .says("beyond the file, the site has 2 values");
    let state = site.state();
    for (path, stays) in [
        ("qos/spare", false),
        ("user/eve", false),
        ("alpha/lab", false),
        ("qos/of_beta", true),
        ("beta/lab/dee", true),
        ("user/dee", true),
    ] {
        assert_eq!(state.contains_key(path), stays, "{path}");
    }
    site.ours("-y undo").exits(0);
    assert_eq!(differs(&site, &start), [""; 0]);
}

#[test]
fn a_file_that_is_empty_or_cut_short_deletes_nothing() {
    let site = Site::any();
    let text = export(&site, "");
    let line_ends = text
        .match_indices('\n')
        .flat_map(|(at, _)| [at - 1, at + 1]);
    for end in line_ends.chain([0, 1, 9]).filter(|end| *end < text.len()) {
        site.write("site.cfg", &text[..end]);
        site.ours(MEND).exits(2).says("error[bad-input]");
    }
    site.write("site.cfg", text.split_once('\n').unwrap().1);
    site.ours("-y load site.cfg").exits(2).says("cut short");
    site.write("site.cfg", "Cluster - 'alpha'\n");
    site.ours(MEND).exits(2).says("danger[all-records]");
    for text in ["User,MaxJobs\nada,1\n", "modify user ada set MaxJobs=1\n"] {
        site.write("site.cfg", text);
        site.ours(MEND).exits(2).says("go with a dump");
    }
    for line in [
        "--prune delete user ada",
        "--exact show user",
        "load site.cfg clean declarative",
    ] {
        site.ours(&format!("-y {line}"))
            .exits(2)
            .says("error[usage]");
    }
    site.holds(&[]);
}

#[test]
fn every_name_is_checked_before_anything_is_written() {
    let site = Site::any();
    let text = export(&site, "");
    let chem = "Account - 'chem':";
    for (old, new, cause) in [
        (
            chem,
            "Account - 'chem':QOS='normal,retired':",
            ":11: there is no QOS 'retired'",
        ),
        (
            chem,
            "Account - 'chem':DefaultQOS=retired:",
            "there is no QOS 'retired'",
        ),
        (
            chem,
            "Account - 'chem':DefaultQOS=workgroup:",
            "not in its QOS list",
        ),
        (chem, "Account - 'chem':Parent=root:", "ignores Parent="),
        (chem, "Account - 'chem':Fairshare=many:", "whole number"),
        (
            "QOS - 'normal':",
            "QOS - 'normal':Preempt=retired:",
            "there is no QOS 'retired'",
        ),
        (
            "QOS - 'normal':",
            "QOS - 'normal':Preempt=normal:",
            "preempt itself",
        ),
        (
            "QOS - 'workgroup':",
            "QOS - 'other':Preempt=workgroup:",
            "QOS workgroup has no line in the file",
        ),
        (
            "'ada':DefaultAccount='chem'",
            "'ada':DefaultAccount='physics'",
            "user ada is not in account physics",
        ),
        (
            "'ada':",
            "'ada':Coordinator='bio':",
            "there is no account 'bio'",
        ),
        ("Parent - 'chem'", "Parent - 'bio'", "has no account 'bio'"),
        (
            "Parent - 'physics'\n",
            "Account - 'chem'\n",
            "has a line with other values above",
        ),
    ] {
        site.write(
            "site.cfg",
            text.replace("MaxJobs=2", "MaxJobs=3").replace(old, new),
        );
        site.ours(MEND).exits(2).says(cause);
    }
    site.piped(
        "-y apply -",
        "Cluster - 'alpha'\nAccount - 'chem':Fairshare=100\n",
    )
    .exits(2)
    .says("stdin:2:")
    .says("write Parent - 'science' above it");
    site.holds(&[]);
}

on_releases!(the_faults_of_sacctmgrs_load_reach_nobody);
fn the_faults_of_sacctmgrs_load_reach_nobody(release: &str) {
    let site = site!(private, release);
    let load = |text: &str, mode: &str| {
        site.write("site.cfg", text);
        let line = format!("-i load site.cfg {mode}");
        run(site.command(&line).arg0("sacctmgr"), b"")
    };
    let setup = "modify account chem set QOS=normal\nadd account chem parent=science cluster=beta\nadd user bo account=chem\n\
        modify qos gpu_normal set Preempt=workgroup\nmodify user ada set QOS=normal,workgroup\n";
    site.piped("-y apply -", setup).exits(0);
    let (start, exported) = (site.own_values(), export(&site, ""));

    site.raw("dump beta file=dump");
    let retired = site.read("dump").replace(
        "Account - 'physics':",
        "Account - 'physics':QOS='normal,retired':",
    );
    load(&retired, "clean")
        .exits(2)
        .says("there is no QOS 'retired'");

    site.ours("-y delete qos workgroup").exits(0);
    load(&exported, "").exits(0);
    assert_eq!(differs(&site, &start), [""; 0]);

    let edits = "Cluster - 'alpha':Fairshare=5:QOS='normal,gpu_normal'\nParent - 'science'\n\
        Account - 'chem':QOS='workgroup,normal,gpu_normal':DefaultQOS='workgroup'\n\
        Parent - 'chem'\nUser - 'bo':DefaultAccount='chem'\n";
    load(edits, "").exits(0).says("For cluster alpha");
    assert_eq!(
        differs(&site, &start),
        [
            "alpha/chem DefaultQOS = workgroup",
            "alpha/chem QOS = gpu_normal,normal,workgroup",
            "alpha/root Fairshare = 5",
            "alpha/root QOS = gpu_normal,normal",
            "user/bo DefaultAccount alpha = chem"
        ]
    );
    site.ours("apply site.cfg --dry-run --exit-code").exits(0);

    let ids = || site.raw("-nP show assoc format=Cluster,Account,User,Partition,ID");
    let before = ids();
    load(&exported, "clean").exits(0);
    assert_eq!((differs(&site, &start), ids()), (Vec::new(), before));
}

on_releases!(declarative_clears_only_listed_associations_and_qos);
fn declarative_clears_only_listed_associations_and_qos(release: &str) {
    let site = site!(private, release);
    site.piped("-y apply -", "modify cluster alpha set MaxJobs=9\nmodify user ada set AdminLevel=Operator\nmodify user ada set QOS=+workgroup\n").exits(0);
    let start = site.own_values();
    site.write("site.cfg", "QOS - 'gpu_normal':Description='gpu_normal':MaxJobsPU=2\nCluster - 'alpha'\nParent - 'chem'\nUser - 'ada':MaxTRES=cpu=40:QOS='+gpu_normal'\n");
    site.ours("-y load site.cfg declarative").exits(0);
    assert_eq!(
        differs(&site, &start),
        [
            "alpha/chem/ada MaxTRES gres/gpu = -",
            "alpha/chem/ada MaxTRES mem = -",
            "alpha/chem/ada QOS = +gpu_normal",
            "qos/gpu_normal MaxJobsPU = 2",
            "qos/gpu_normal MaxTRESPU gres/gpu = -"
        ]
    );
}

on_releases!(a_file_may_exchange_lists_defaults_and_partitions_at_once);
fn a_file_may_exchange_lists_defaults_and_partitions_at_once(release: &str) {
    let site = site!(private, release);
    let setup = "modify qos normal set Preempt=workgroup\nmodify qos workgroup set Preempt=gpu_normal\nmodify cluster alpha set DefaultQOS=normal\nmodify user ada set DefaultQOS=normal\n";
    site.piped("-y apply -", setup).exits(0);
    let (old, start) = (export(&site, ""), site.own_values());
    let new = old
        .replace(":Preempt='workgroup'", ":Preempt='gpu_normal'")
        .replace(
            "'workgroup':Preempt='gpu_normal'",
            "'workgroup':Preempt='normal'",
        )
        .replace("QOS='normal'", "QOS='workgroup'")
        .replace("User - 'ada':", "User - 'ada':Partition='gpu':")
        .replace("User - 'cy':Def", "User - 'cy':Partition='gpu':Def");
    for (text, changes) in [(&new, true), (&old, false)] {
        site.write("site.cfg", text);
        site.ours(MEND).exits(0);
        assert_eq!(&site.ours("export").stdout, text);
        assert_eq!(!differs(&site, &start).is_empty(), changes);
    }
}

#[test]
fn a_run_that_is_stopped_says_what_is_left_and_the_next_finishes_it() {
    let site = Site::private(Site::newest());
    let (_, start) = (export(&site, ""), site.own_values());
    let damage = "add qos spare\nadd account lab parent=chem\nadd user dee account=lab\ndelete user ada\nmodify account chem set QOS=spare DefaultQOS=spare\n\
        modify user cy cluster=alpha set DefaultAccount=chem\nmodify qos normal set MaxJobsPU=1\n";
    let mut stops = 0;
    for (nth, signal) in (1..).zip(["TERM", "KILL"].into_iter().cycle()) {
        site.piped("-y apply -", damage).exits(0);
        site.intercept(&format!("((n != {nth})) || kill -{signal} $PPID"));
        let stopped = site.ours(MEND);
        site.intercept("");
        if stopped.status == 0 {
            break;
        }
        stops += 1;
        if signal == "TERM" {
            stopped.exits(4).says("\nnot ").says("Partly applied");
        }
        site.ours(MEND).exits(0);
        assert_eq!(differs(&site, &start), [""; 0], "stopped at write {nth}");
    }
    assert!(stops >= 5, "{stops}");
}

#[test]
fn sacctmgr_itself_loads_an_export() {
    let site = Site::private(Site::newest_from("25.05"));
    let (_, start) = (export(&site, ""), site.own_values());
    site.raw("delete user ada,cy");
    site.raw("delete qos workgroup");
    site.raw("load site.cfg");
    assert_eq!(differs(&site, &start), [""; 0]);
}

#[test]
fn an_export_takes_one_cluster_and_one_account_that_exist() {
    let site = Site::any();
    site.ours("export beta").exits(0).says("Cluster - 'beta'");
    let json = site
        .ours("export account=chem --output json")
        .exits(0)
        .json();
    assert_eq!(json["text"], site.ours("export Account=CHEM").stdout);
    for conditions in [
        "account=bio",
        "cluster=beta account=chem",
        "cluster=gamma",
        "account=",
        "cluster=alpha,beta",
        "user=ada",
        "qos=normal",
    ] {
        assert_eq!(
            site.ours(&format!("export {conditions}")).exits(2).stdout,
            ""
        );
    }
}
