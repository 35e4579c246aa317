//! `history` with filters: our entries, and what plain sacctmgr did.

use serde_json::{Value, json};

use crate::support::{JOURNAL, Site, run};

impl Site {
    fn found(&self, filter: &str) -> Value {
        self.ours(&format!("history {filter} --output json"))
            .exits(0)
            .json()
    }

    fn ids(&self, filter: &str) -> Vec<u64> {
        let found = self.found(filter);
        Vec::from_iter(list(&found["entries"]).map(|it| it["id"].as_u64().unwrap()))
    }

    pub fn last_transaction(&self) -> u64 {
        let ids = self.raw("-nP show txn format=ID");
        ids.lines().map(|id| id.parse().unwrap()).max().unwrap()
    }

    /// What the log has after that transaction, a line for each change.
    pub fn outside(&self, filter: &str, after: u64) -> Vec<String> {
        let found = self.found(filter);
        let mut lines = Vec::new();
        for row in list(&found["outside"]).filter(|it| it["transaction"].as_u64() > Some(after)) {
            for it in list(&row["changes"]).chain(list(&row["settings"])) {
                let side = |name: &str| match it[format!("{name}_known")] == true {
                    true => it[name].to_string().replace('"', ""),
                    false => "?".to_owned(),
                };
                let key = [&it["field"], &it["tres"]]
                    .map(|it| it.as_str().unwrap_or_default())
                    .join(" ");
                lines.push(format!(
                    "{} {}: {} > {}",
                    path(&it["record"]),
                    key.trim(),
                    side("before"),
                    side("after")
                ));
            }
            for name in [
                "created",
                "created_entities",
                "deleted",
                "deleted_entities",
                "unreadable",
            ] {
                lines.extend(
                    list(&row[name])
                        .map(|it| format!("{} {}", name.trim_end_matches("_entities"), path(it))),
                );
            }
            lines.extend(
                list(&row["renamed"])
                    .map(|it| format!("renamed {} {}", it["from"], it["to"]).replace('"', "")),
            );
        }
        lines
    }
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn path(record: &Value) -> String {
    let parts = ["cluster", "account", "user", "partition", "qos"].map(|it| record[it].as_str());
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}

#[test]
fn a_filter_shows_only_what_matches() {
    let site = Site::any();
    let mut command =
        site.command("-y --reason 'grant 7' modify user ada,cy set MaxTRES=gres/gpu=3");
    run(command.env("SUDO_USER", "bo"), b"").exits(0);
    site.ours("-y modify account physics cluster=beta set MaxJobs=9")
        .exits(0);
    site.ours("-y --allow never-expires --until 1d modify qos workgroup set MaxJobsPU=2")
        .exits(0);
    site.ours("-y modify user bo cluster=alpha set QOS+=workgroup")
        .exits(0);
    site.ours("-y modify user ada set NewName=eda").exits(0);
    for (filter, ids) in [
        ("user=eda", &[1, 5][..]),
        ("where Users=BO,cy", &[1, 4]),
        ("account=physics", &[1, 2, 4]),
        ("acct=physics cluster=beta", &[2]),
        ("user=bo account=chem", &[]),
        ("qos=workgroup", &[3, 4]),
        ("qos=normal", &[]),
        ("actor=bo", &[1]),
        ("actor=admin start=1h", &[1, 2, 3, 4, 5]),
        ("start=tomorrow", &[]),
        ("temporary", &[3]),
        ("temporary user=bo", &[]),
    ] {
        assert_eq!(site.ids(filter), ids, "{filter}");
    }
    site.ours("history user=eda actor=bo")
        .exits(0)
        .says("bo as admin")
        .says("reason: grant 7")
        .says("alpha/chem/ada  MaxTRES gres/gpu  8       3")
        .lacks("alpha/chem/cy")
        .lacks("plain sacctmgr (");
    for (filter, cause) in [
        ("usr=ada", "does not take"),
        ("ada", "user="),
        ("user=", "empty"),
        ("start=1/2/2026", "may be"),
    ] {
        site.ours(&format!("history {filter}")).exits(2).says(cause);
    }
    let bare = site.ours("history --output json").json();
    assert!(bare.get("outside").is_none() && bare["entries"][0].get("until").is_none());
}

on_releases!(plain_sacctmgr_is_told_in_our_words);
fn plain_sacctmgr_is_told_in_our_words(release: &str) {
    let site = site!(private, release);
    let start = site.last_transaction();
    for line in [
        "modify user ada,cy account=chem set MaxTRES=gres/gpu:a100=4,mem=1573376M MaxWall=1:00:00",
        "modify user ada set MaxWall=60 MaxTRES=cpu=-1",
        "add qos burst Flags=DenyOnLimit UsageFactor=1.5 Description='a, b|c'",
        "modify qos burst,normal set GrpTRES=gres/gpu=2",
        "modify qos burst set Flags+=NoDecay",
        "modify qos burst set Preempt+=normal",
        "modify user ada set QOS+=burst",
        "modify user ada set QOS=normal,burst DefaultQOS=normal Fairshare=parent",
        "modify user ada set AdminLevel=Operator",
        "add coordinator account=chem name=ada",
        "modify user cy cluster=alpha set DefaultAccount=chem",
        "delete qos burst",
        "modify user ada set NewName=eda",
        "modify user eda set QOS+=workgroup",
        "delete user eda",
    ] {
        site.raw(line);
    }
    assert_eq!(
        site.outside("user=eda", start),
        [
            "alpha/chem/ada MaxTRES gres/gpu:a100: null > 4",
            "alpha/chem/ada MaxTRES mem: 204800 > 1573376",
            "alpha/chem/ada MaxWall: null > 60",
            "alpha/chem/ada MaxTRES cpu: 40 > null",
            "alpha/chem/ada QOS: null > +burst",
            "alpha/chem/ada Fairshare: null > parent",
            "alpha/chem/ada QOS: +burst > burst,normal",
            "alpha/chem/ada DefaultQOS: null > normal",
            "ada AdminLevel: null > Operator",
            "ada Coordinator: null > chem",
            "renamed ada eda",
            "alpha/chem/eda QOS: normal > normal,workgroup",
            "eda Coordinator: chem > null",
            "deleted alpha/chem/eda",
            "deleted eda",
        ]
    );
    assert_eq!(
        site.outside("qos=burst", start),
        [
            "burst Description: null > a, b|c",
            "burst Flags: null > DenyOnLimit",
            "burst UsageFactor: null > 1.5",
            "created burst",
            "burst GrpTRES gres/gpu: null > 2",
            "burst Flags: DenyOnLimit > DenyOnLimit,NoDecay",
            "burst Preempt: null > normal",
            "alpha/chem/ada QOS: null > +burst",
            "alpha/chem/ada QOS: +burst > burst,normal",
            "deleted burst",
        ]
    );
    assert_eq!(
        site.outside("user=cy", start).last().unwrap(),
        "cy DefaultAccount: physics > chem"
    );
    assert_eq!(
        site.outside("account=physics", start),
        ["cy DefaultAccount: physics > chem"]
    );
    assert!(
        site.outside("user=cy actor=nobody", 0).is_empty()
            && site.outside("user=cy start=tomorrow", 0).is_empty()
    );
    run(
        site.command("history user=eda")
            .env("SLURM_TIME_FORMAT", "relative"),
        b"",
    )
    .exits(0)
    .says("plain sacctmgr (transaction")
    .says("MaxTRES gres/gpu:a100  not set  4")
    .says("no move to another parent")
    .lacks("1002=");
}

on_releases!(our_own_writes_are_listed_once);
fn our_own_writes_are_listed_once(release: &str) {
    let site = site!(private, release);
    let start = site.last_transaction();
    for batch in [
        "modify user ada,bo set MaxTRES=cpu=3,mem=1T MaxJobs=4 Fairshare=2\nmodify qos normal set GrpTRES=cpu=9 Flags+=NoDecay Priority=5\n",
        "add qos burst MaxJobsAccruePU=3 Preempt=normal PreemptMode=requeue Description=Fast\nadd account lab cluster=alpha parent=chem QOS=burst,normal DefaultQOS=burst\nadd user x,y account=lab AdminLevel=Operator MaxJobs=1\nadd coordinator account=lab,chem name=x\n",
        "modify account lab set QOS=workgroup DefaultQOS=workgroup\nmodify user ada set QOS=normal,burst\n",
        "modify user ada set QOS=\nmodify user ada set QOS+=workgroup\n",
        "modify account lab set Parent=physics Description=wet\nmodify user cy cluster=alpha set DefaultAccount=chem\nmodify user y set NewName=z\n",
        "delete user account=lab\ndelete account lab\n",
        "delete user cy account=physics\ndelete user bo\ndelete qos burst\n",
        "add cluster gamma MaxJobs=5\n",
    ] {
        site.piped("-y", batch).exits(0);
        site.ours("-y undo").exits(0);
        site.ours("-y undo").exits(0);
    }
    for filter in [
        "cluster=alpha,beta,gamma",
        "user=ada,bo,cy,x,z",
        "account=lab,chem",
        "qos=burst,normal",
    ] {
        assert_eq!(site.outside(filter, start), [""; 0], "{filter}");
    }
}

#[test]
fn the_same_write_by_plain_sacctmgr_is_not_taken_for_ours() {
    let site = Site::private(Site::newest());
    let start = site.last_transaction();
    let line = |count| format!("modify user ada set MaxJobs={count}");
    site.ours(&format!("-y {}", line(8))).exits(0);
    site.raw(&line(-1));
    site.raw(&line(8));
    site.ours(&format!("-y {}", line(2))).exits(0);
    site.raw("modify user ada set QOS+=workgroup");
    site.ours("-y modify user ada set QOS+=gpu_normal").exits(0);
    let wanted = [
        "alpha/chem/ada MaxJobs: 8 > null",
        "alpha/chem/ada MaxJobs: null > 8",
        "alpha/chem/ada QOS: null > +workgroup",
    ];
    assert_eq!(site.outside("user=ada", start), wanted);
    let screen = site.ours("history user=ada").stdout;
    let heads = screen
        .lines()
        .filter(|it| it.contains(" UTC "))
        .map(|it| &it[..1]);
    assert_eq!(String::from_iter(heads), "--1--2-3", "{screen}");

    // slurmdbd's clock is two minutes ahead.
    site.query("update txn_table set timestamp = timestamp + 120");
    assert_eq!(site.outside("user=ada", start), wanted);
    std::fs::remove_file(site.home(JOURNAL)).unwrap();
    assert_eq!(site.outside("user=ada", start).len(), 6);
}

#[test]
fn what_the_log_cannot_know_is_said() {
    let site = Site::private(Site::newest());
    site.query("delete from txn_table");
    site.raw("modify user ada set MaxJobs=3 QOS+=workgroup");
    site.raw("modify user ada set MaxJobs=4");
    assert_eq!(
        site.outside("user=ada", 0),
        [
            "alpha/chem/ada MaxJobs: ? > 3",
            "alpha/chem/ada QOS: ? > ?",
            "alpha/chem/ada MaxJobs: 3 > 4"
        ]
    );
    site.ours("history user=ada")
        .says("Slurm's log begins at")
        .says("unknown");

    let users = "u[0001-1200]";
    site.raw(&format!("add user {users} account=chem cluster=alpha"));
    let start = site.last_transaction();
    site.raw("modify user account=chem set MaxTRES=cpu=1000,gres/gpu=4");
    let lines = site.outside("account=chem", start);
    let cut = lines
        .iter()
        .filter(|it| it.starts_with("unreadable"))
        .count();
    let read = lines
        .iter()
        .filter(|it| it.contains("MaxTRES cpu") && it.ends_with("> 1000"))
        .count();
    assert!(cut > 0 && read > 0 && cut + read == 1202, "{cut} {read}");
    let start = site.last_transaction();
    site.ours("-y modify user account=chem set MaxTRES=cpu=2000")
        .exits(0);
    assert_eq!(site.outside("account=chem", start), [""; 0]);

    site.control("stop slurmdbd");
    let found = site.found("user=ada");
    assert_eq!(
        [
            &found["entries"][0]["id"],
            &found["findings"][0]["severity"]
        ],
        [&json!(1), &json!("warning")]
    );
}
