//! Edited exports, and spreadsheets.

use crate::support::{Site, delta};

on_releases!(an_export_changes_just_what_was_edited);
fn an_export_changes_just_what_was_edited(release: &str) {
    let site = site!(shared, release);
    let (assocs, qos) = (site.raw("show assoc -p"), site.raw("show qos -p"));
    for export in [&assocs, &qos] {
        site.piped("-y apply -", export)
            .exits(0)
            .says("Nothing to change")
            .lacks("warning");
    }
    // The account's edit must not pin the old value on its users.
    let edit = |row: &str| {
        if row.starts_with("alpha|physics||") {
            row.replace("cpu=128", "cpu=96")
        } else {
            row.replace("cpu=40,", "")
        }
    };
    site.piped(
        "-y apply -",
        Vec::from_iter(assocs.lines().map(edit)).join("\n"),
    )
    .exits(0)
    .says("key-stays");
    site.piped("-y apply -", qos.replace("gres/gpu=4", "gres/gpu=6"))
        .exits(0);
    site.holds(&[
        "alpha/physics MaxTRES cpu = 96",
        "qos/gpu_normal MaxTRESPU gres/gpu = 6",
    ]);
}

const CLEAN: &str = "User,Account,MaxTRES,MaxJobs\nada,chem,\"cpu=8,mem=1.5T\",\ncy,physics,,5\n";

#[test]
fn files_as_people_save_them_give_the_same_result() {
    let site = Site::any();
    let utf16 =
        |text: &str, bytes: fn(u16) -> [u8; 2]| Vec::from_iter(text.encode_utf16().flat_map(bytes));
    let tabs =
        "User\tAccount\tMaxTRES\tMaxJobs\r\nada\tchem\tcpu=8,mem=1.5T\t\r\ncy\tphysics\t\t5\r\n";
    let variants: [Vec<u8>; 12] = [
        CLEAN.into(),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")).into(),
        CLEAN.replace('\n', "\r").into(),
        utf16(&format!("\u{feff}{tabs}"), u16::to_le_bytes),
        utf16(&format!("\u{feff}{tabs}"), u16::to_be_bytes),
format!("{}\u{1a}", CLEAN.replace(",chem", ",\u{a0}chem\u{200b}")).into(),
"User,\"PI, dept\",Account,MaxTRES,MaxJobs\nada,\"Lee, A\",chem,\"cpu=8,mem=1.5T\",\ncy,,physics,,5\n".into(),
        "sep=;\nUser;Account;MaxTRES;MaxJobs\nada;chem;cpu=8,mem=1.5T;\ncy;physics;;5".into(),
        CLEAN.to_uppercase().into(),
        " User , Account , Max TRES , MaxJobs \n ada , chem , \"cpu=8, mem=1.5T\" , \n cy , physics ,  , 5.0 \n".into(),
        format!("Limits for autumn,,,\n\n{},,,\n\n", CLEAN.replace("\ncy", "\n,,,\n\ncy")).into(),
        [b"Pr\xe9vision\n", CLEAN.as_bytes()].concat(),
    ];
    for variant in variants {
        site.piped("-y apply -", &variant).exits(0);
        site.holds(&[
            "alpha/chem/ada MaxTRES cpu = 8",
            "alpha/chem/ada MaxTRES mem = 1572864",
            "alpha/physics/cy MaxJobs = 5",
        ]);
        site.reset();
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_file_line_and_cause() {
    let site = Site::any();
    for (table, cause) in [
        (
            "User,MaxTRES\n\nada,cpu=8,mem=8G\n",
            "t.csv:3: the row has 3 cells",
        ),
        (
            "User,MaxJobs\nada,1\nada,2\n",
            "t.csv:3: line 2 is also about user ada",
        ),
        (
            "User,Account,MaxJobs\nada,,1\n",
            "t.csv:2: the Account cell is empty",
        ),
        (
            "User,MaxJobz\nada,1\n",
            "t.csv:1: column 'MaxJobz' is not a limit",
        ),
        (
            "User;MaxJobs\nada;1,5\n",
            "t.csv:2: '1,5' is not a whole number",
        ),
        (
            "User,MaxJobs,Share\nada,1,half\n",
            "t.csv:2: Fairshare takes a whole number",
        ),
        (
            "User,MaxJobs,QOS\nada,1,retired\n",
            "t.csv:2: there is no QOS 'retired'",
        ),
        (
            "User,MaxJobs,ID\nada,1,999\n",
            "t.csv:2: the id of user ada",
        ),
        (
            "User,Account,MaxJobs,Notes\nada,chem,5,\"asked by PI\ncy,physics,6,\n",
            "t.csv:2: a quote is not closed",
        ),
        (
            "User,MaxJobs\nada,1\n李,1\n",
            "t.csv:3: there is no user '李'",
        ),
        (
            "Name|Priority\nlong|5\n",
            "safe-sacctmgr add qos long Priority=5",
        ),
        (&site.raw("show qos"), "sacctmgr -p show qos"),
        (
            &site.raw("show assoc"),
            "t.csv:2: this is sacctmgr's fixed-width output",
        ),
    ] {
        site.write("t.csv", table);
        site.ours("-y apply t.csv").exits(2).says(cause);
    }
    site.holds(&[]);
    site.piped("-y apply -", "User,MaxJobs,Remark\nada,1,new grant\n")
        .exits(0)
        .says("('Remark') names no key, and is not applied");
}

on_releases!(every_column_that_names_a_key_is_applied);
fn every_column_that_names_a_key_is_applied(release: &str) {
    let site = site!(private, release);
    let start = site.own_values();
    let table = "Account;User;Cluster;Share;QOS;Def QOS;MaxJobs;AdminLevel;DefaultAccount;Description\n\
        chem;cy;alpha;parent;;workgroup;;Operator;chem;\nchem;;alpha;50;normal, workgroup;;4;;;wet lab\n";
    let users = site
        .raw("-P show user ada,bo")
        .replace("ada|chem|None", "ada|chem|Operator");
    for table in [
        table,
        "Name\tUsageFactor\tFlags\tGraceTime\nnormal\t0,5\tDenyOnLimit\t0:10:00\n",
        &users,
    ] {
        site.piped("-y apply -", table).exits(0);
        site.piped("apply - --dry-run --exit-code", table).exits(0);
        site.piped("check -", table).exits(0);
    }
    let stored = delta(&start, &site.own_values());
    assert_eq!(
        Vec::from_iter(stored.iter().map(|(key, value)| format!("{key} = {value}"))),
        [
            "account/chem Description = wet lab",
            "alpha/chem Fairshare = 50",
            "alpha/chem MaxJobs = 4",
            "alpha/chem QOS = normal,workgroup",
            "alpha/chem/cy DefaultQOS = workgroup",
            "alpha/chem/cy Fairshare = parent",
            "qos/normal Flags = denyonlimit",
            "qos/normal GraceTime = 600",
            "qos/normal UsageFactor = 0.5",
            "user/ada AdminLevel = operator",
            "user/cy AdminLevel = operator",
            "user/cy DefaultAccount alpha = chem",
        ]
    );
}

#[test]
fn a_table_that_changes_an_account_can_be_applied_twice() {
    let site = Site::any();
    let edited = |wanted: &str, edit: fn(&str) -> String| {
        let table = site.raw("-P show assoc");
        let rows = table.lines().map(|row| {
            if row.starts_with(wanted) {
                edit(row)
            } else {
                row.to_owned()
            }
        });
        Vec::from_iter(rows).join("\n")
    };
    let table = edited("alpha|physics||", |row| {
        row.replace("cpu=128", "cpu=256")
            .replace("normal", "normal,workgroup")
    });
    site.piped("-y apply -", &table).exits(0);
    let first = site.delta();
    site.piped("-y apply -", &table)
        .exits(0)
        .says("Nothing to change")
        .says("is not taken for an edit");
    site.piped("-y apply -", table.replace("cpu=256", "cpu=512"))
        .exits(0);
    site.piped("-y apply -", &table).exits(0);
    assert_eq!(site.delta(), first);
    // In a fresh export, the old value is an edit.
    let table = edited("alpha|physics|cy|", |row| row.replace("cpu=256", "cpu=128"));
    site.piped("-y apply -", table).exits(0);
    assert_eq!(site.delta()["alpha/physics/cy MaxTRES cpu"], "128");
}
