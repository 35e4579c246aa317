//! Advice that an admin can follow as it stands, and screens that can be read at any size.

use std::collections::BTreeSet;

use crate::support::{Cluster, SMALL, Site, Terminal};

/// Each group has a QOS, an account and 12 users, and a cap of its own on all GPUs and on one type.
fn buy_in(groups: u32) -> String {
    let lines = (1..=groups).map(|n| {
        let caps = format!("GrpTRES=cpu={},gres/gpu=4,gres/gpu:a100=2", 24 + n);
        let users = Vec::from_iter(('a'..='l').map(|letter| format!("{letter}{n}x"))).join(",");
        format!(
            "add qos group{n} {caps} MaxWall=7-0 Priority={n}\n\
             add account group{n} parent=science cluster=alpha {caps} Fairshare={n} QOS=group{n},debug DefaultQOS=group{n}\n\
             add user {users} account=group{n}\n"
        )
    });
    lines.collect()
}

#[test]
fn a_batch_of_new_groups_gives_a_short_tree_and_no_name_is_wrapped() {
    let site = Site::any();
    site.raw("add qos debug");
    site.write("batch", buy_in(25));
    let screen = site.ours("--dry-run apply batch").exits(0);
    assert!(
        screen.screen().lines().count() <= 150,
        "{}",
        screen.screen()
    );
    let (on_terminal, _) = Terminal::run(site.command("--dry-run apply batch")).end();
    assert!(
        on_terminal
            .lines()
            .all(|it| it.len() <= 80 || it.starts_with("help: safe")),
        "{on_terminal}"
    );
    screen
        .says("    account group7: GrpTRES=cpu=31,gres/gpu=4,gres/gpu:a100=2")
        .says("      users a7x, b7x,");

    site.raw("add qos quite_a_long_name_of_a_qos[1-14]");
    let lines = (1..=14).map(|n| {
        format!("modify qos quite_a_long_name_of_a_qos{n} set MaxTRESPU=gres/gpu:a100_1g.5gb={n}\n")
    });
    site.write("batch", String::from_iter(lines));
    site.ours("--dry-run apply batch")
        .says("QOS quite_a_long_name_of_a_qos14")
        .says("MaxTRESPU gres/gpu:a100_1g.5gb");
}

#[test]
fn a_sound_site_has_a_quiet_audit_and_gpus_shows_only_the_account_that_was_asked_for() {
    let site = Site::private(Site::newest());
    site.reconfigure("slurmctld", "s/^AccountingStorageTRES=/&gres\\/gpu:t4,/");
    for line in [
        "delete cluster beta",
        "delete qos workgroup",
        "modify user ada set MaxTRES=cpu=-1,mem=-1",
        "modify user cy set GrpTRES=gres/gpu=3",
        "modify account physics set MaxTRES=gres/gpu=6",
        "modify account science set GrpTRES=gres/gpu=-1 MaxWall=7-0",
        "add qos debug MaxWall=30",
    ] {
        site.raw(line);
    }
    site.write("batch", buy_in(26));
    site.ours("-y apply batch").exits(0);
    let audit = site.ours("audit").exits(0);
    assert!(
        audit.stdout.starts_with("No findings in"),
        "{}",
        audit.stdout
    );

    site.raw("modify user a3x set MaxTRES=gres/gpu=1");
    let screen = site
        .ours("gpus account=group3")
        .exits(0)
        .says("user:a3x")
        .lacks("b3x")
        .lacks("p100")
        .lacks("debug")
        .stdout;
    assert!(
        screen.starts_with("GPUs of account group3")
            && screen.matches("group").count() == screen.matches("group3").count(),
        "{screen}"
    );
}

#[test]
fn a_limit_for_each_user_of_an_account_is_mended_as_one_for_each_user() {
    let site = Site::any();
    let fixes = site
        .ours("modify account physics cluster=alpha set MaxTRESPerUser=gres/gpu=2")
        .exits(2)
        .fixes();
    site.ours(&format!("-y {}", fixes[0]))
        .exits(0)
        .lacks("warning");
    site.holds(&[
        "alpha/physics/bo GrpTRES gres/gpu = 2",
        "alpha/physics/bo/short GrpTRES gres/gpu = 2",
        "alpha/physics/cy GrpTRES gres/gpu = 2",
    ]);
    let mixed = site
        .ours("modify account science set MaxJobs=3 MaxTRESPU=cpu=9")
        .exits(2)
        .fixes();
    assert_eq!(
        mixed,
        [
            "modify account science set MaxJobs=3 && safe-sacctmgr modify user account=chem,physics set GrpTRES=cpu=9"
        ]
    );
    for no_users in [
        "add account bio MaxTRESPerUser=gres/gpu=2",
        "modify cluster alpha set MaxTRESPU=gres/gpu=2",
    ] {
        assert_eq!(
            site.ours(no_users).exits(2).says("on each user").fixes(),
            [""; 0]
        );
    }
}

/// Each suggestion is tried on the site as the first command has left it.
#[test]
fn no_suggestion_draws_a_warning() {
    let site = Site::any();
    site.ours("--dry-run modify qos workgroup set GrpTRES=cpu+=64")
        .says("above-capacity")
        .lacks("394");
    let mut tried = BTreeSet::new();
    for record in [
        "user ada",
        "user bo cluster=alpha partition=",
        "account physics cluster=alpha",
        "qos gpu_normal",
    ] {
        for values in [
            "MaxTRES=gres/gpu:a100=2",
            "MaxTRES=gres/gpu=1,gres/gpu:v100=2",
            "MaxTRES=gres/gpu=4,gres/gpu:a100=40",
            "MaxTRES=cpu=12,gres/gpu=3",
            "GrpTRES=cpu=250,mem=3T",
            "GrpTRES=cpu=8,gres/gpu=30",
            "GrpJobs=1 MaxWall=60",
        ] {
            let first = site
                .ours(&format!("-y --output json modify {record} set {values}"))
                .exits(0)
                .json();
            let audit = site.ours("audit --output json").json();
            for finding in [first, audit]
                .iter()
                .flat_map(|it| it["findings"].as_array().unwrap())
            {
                let Some(fix) = finding["fix"].as_str() else {
                    continue;
                };
                let then = site
                    .shell(&format!("{fix} --dry-run"))
                    .exits(0)
                    .lacks("warning[");
                assert!(
                    finding["severity"] != "note" || !then.stderr.contains("note[partition"),
                    "{fix}: {}",
                    then.stderr
                );
                tried.insert(finding["code"].as_str().unwrap().to_owned());
            }
            site.ours("-y undo").exits(0);
        }
    }
    assert_eq!(
        Vec::from_iter(tried),
        [
            "partition-defaults",
            "partition-sibling",
            "tighter-limit-applies",
            "untyped-gpu-escape"
        ]
    );
}

#[test]
fn like_errors_are_told_once_with_their_lines() {
    let site = Site::any();
    let table = |row: fn(u32) -> String| {
        site.write(
            "table",
            String::from_iter(
                ["User,Account,MaxJobs\n".to_owned()]
                    .into_iter()
                    .chain((0..400).map(row)),
            ),
        )
    };
    table(|n| format!("u{n},absent{},3\n", n / 50));
    let screen = site
        .ours("apply table")
        .exits(2)
        .says("there is no account 'absent7' (on 50 lines: 352-401)")
        .stderr;
    assert!(
        screen.matches("error[").count() == 8 && screen.lines().count() <= 12,
        "{screen}"
    );
    let findings = site.ours("apply table --output json").json()["findings"].clone();
    assert!(
        findings.as_array().unwrap().len() == 8
            && findings[7]["count"] == 50
            && findings[7]["lines"][49] == 401,
        "{findings}"
    );

    table(|n| format!("u{n},chem,3\n"));
    assert!(
        site.ours("apply table")
            .exits(2)
            .says("396 lines: 6-401")
            .stderr
            .lines()
            .count()
            <= 24
    );
    site.ours("apply table -v").says("'u399'");
    site.write(
        "batch",
        String::from_iter(
            (1..=400).map(|n| format!("modify user ada set MaxTRES=gres/gpu=A100:{n}\n")),
        ),
    );
    assert!(
        site.ours("check batch")
            .exits(2)
            .says("on 400 lines: 1-400")
            .stderr
            .lines()
            .count()
            <= 24
    );
}

#[test]
fn a_mistyped_name_gets_the_near_one() {
    let site = Site::any();
    for (line, meant) in [
        ("modify account physcs set MaxJobs=1", "physics"),
        ("modify user adda set MaxJobs=1", "ada"),
        ("modify user ada cluster=alfa set MaxJobs=1", "alpha"),
        ("modify qos nromal set MaxJobsPU=1", "normal"),
        ("modify user ada set QOS+=workgrop", "workgroup"),
        ("modify account chem set Parent=sience", "science"),
        ("add user dee account=chme", "chem"),
        ("add coordinator account=chem names=adda", "ada"),
        ("delete user aad", "ada"),
        ("limits user=adda", "ada"),
        ("limits user=ada qos=gpu-normal", "gpu_normal"),
        ("gpus account=phisics", "physics"),
        ("gpus cluster=alpah", "alpha"),
        ("export cluster=betta", "beta"),
    ] {
        site.ours(line)
            .exits(2)
            .says(&format!("did you mean '{meant}'?"));
    }
    site.ours("history account=chemm")
        .exits(0)
        .says("did you mean 'chem'?");
    site.ours("modify user ada account=physics set MaxJobs=1")
        .exits(2)
        .lacks("did you mean");
}

#[test]
fn limits_leads_with_the_limits_and_says_what_would_start_a_job() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    cluster.set(&cluster.mine("GrpTRES=gres/gpu=3 MaxWall=60"));
    let line = format!("limits user={} account=lab", cluster.me);
    let screen = cluster
        .ours(&line)
        .exits(0)
        .lacks("- for at most")
        .lacks("- with defaults")
        .stdout;
    assert!(
        screen.find("GrpTRES") < screen.find("The most")
            && screen.matches("gres/gpu:v100 ").count() == 1,
        "{screen}"
    );
    cluster.ours(&format!("{line} -v")).says("- for at most");

    let job = cluster.submit(&format!("{SMALL} --gpus=a100:7 -t 5"));
    assert_eq!(cluster.fate(&job), "AssocGrpGRES");
    let answer = cluster
        .ours(&format!("limits job={job}"))
        .says("It would start if GrpTRES gres/gpu were raised to 7")
        .stdout;
    cluster.set(
        answer
            .split("fix: safe-sacctmgr ")
            .nth(1)
            .unwrap()
            .lines()
            .next()
            .unwrap(),
    );
    crate::support::eventually("the job to start", 60, || {
        (cluster.fate(&job) == "RUNNING").then_some(())
    });
    cluster.clear();
}

#[test]
fn the_counts_beyond_a_file_agree() {
    let site = Site::any();
    let export = site.ours("export").exits(0).stdout;
    let kept = export.lines().filter(|it| {
        !["chem", "'ada'", "'cy'"]
            .iter()
            .any(|name| it.contains(name))
    });
    site.write("site", Vec::from_iter(kept).join("\n"));
    let said = site.ours("--dry-run apply site").says("beyond-file").stderr;
    let (count, list) = said.split_once(" records (").unwrap();
    let (named, more) = list
        .split_once(" more)")
        .unwrap()
        .0
        .rsplit_once(" and ")
        .unwrap();
    let count: usize = count.rsplit(' ').next().unwrap().parse().unwrap();
    assert_eq!(
        count,
        named.split(", ").count() + more.parse::<usize>().unwrap(),
        "{said}"
    );
}

#[test]
fn an_end_that_is_put_off_keeps_its_reason_and_its_values() {
    let site = Site::any();
    let line = "-y --allow never-expires modify user ada set MaxTRES=gres/gpu=11";
    site.ours(&format!("{line} --until 1d --reason 'a deadline'"))
        .exits(0);
    for until in ["2d", "3d"] {
        site.ours(&format!("{line} --until {until}")).exits(0);
        let screen = site
            .ours("history temporary")
            .exits(0)
            .says("reason: a deadline")
            .stdout;
        let rows = screen.lines().filter(|it| {
            it.split_whitespace()
                .eq(["alpha/chem/ada", "MaxTRES", "gres/gpu", "8", "11"])
        });
        assert_eq!(rows.count(), 1, "{screen}");
    }
}

on_releases!(tab_after_format_gives_columns_that_sacctmgr_takes: slurm_26_05 "26.05");
fn tab_after_format_gives_columns_that_sacctmgr_takes(release: &str) {
    let site = site!(shared, Site::at_least("26.05", release));
    for object in [
        "assoc",
        "user",
        "user withassoc",
        "account",
        "cluster",
        "qos",
        "event",
        "federation",
        "problem",
        "resource",
        "reservation",
        "txn",
        "tres",
        "wckey",
    ] {
        let offers = site
            .ours(&format!("__complete fish 'sacctmgr show {object} format='"))
            .stdout;
        let columns = Vec::from_iter(
            offers
                .lines()
                .filter_map(|it| it.split('\t').next()?.strip_prefix("format=")),
        );
        assert!(columns.len() >= 3, "{object}: {offers}");
        let title = site.raw(&format!("-P show {object} format={}", columns.join(",")));
        assert_eq!(
            title.lines().next().unwrap().split('|').count(),
            columns.len(),
            "{object}"
        );
    }
    site.ours("__complete fish 'sacctmgr show assoc format=user,grpw'")
        .says("format=user,GrpWall");
}
