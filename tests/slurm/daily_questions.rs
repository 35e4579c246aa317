//! `limits job=N` and `gpus`, beside real jobs.

use serde_json::{Value, json};

use crate::rights::{as_guest, can_be_guest};
use crate::support::{Cluster, Run, SMALL, eventually};

impl Cluster {
    fn answer(&self, job: &str) -> Value {
        let line = format!("limits job={job} --output json");
        self.ours(&line).exits(0).json()["job"].take()
    }

    /// What is printed, which fits 80 columns.
    #[track_caller]
    fn screen(&self, line: &str) -> Run {
        let ran = self.ours(line).exits(0);
        let mut lines = ran.stdout.lines().filter(|it| !it.contains("fix: "));
        assert!(lines.all(|it| it.len() <= 80), "{}", ran.stdout);
        ran
    }

    #[track_caller]
    fn waits(&self, options: &str, reason: &str) -> String {
        let job = self.submit(options);
        eventually(&format!("job {job} to wait for {reason}"), 60, || {
            let said = self.shell(&format!("squeue -h -j {job} -o %r")).stdout;
            said.lines().any(|it| it == reason).then_some(())
        });
        job
    }

    /// The jobs of the docs: chem has 5 of its 6 a100, and job 4 waits for 2 more.
    fn fill_chem(&self) -> [String; 4] {
        self.raw("modify account chem set GrpTRES=gres/gpu:a100=6");
        self.raw(&format!(
            "add user {} account=chem,physics cluster=alpha",
            self.me
        ));
        self.await_assoc("physics");
        let running = [
            "chem --gpus=a100:4",
            "chem --gpus=a100:1",
            "physics --gpus=v100:2",
        ];
        let [large, small, other] = running.map(|options| {
            let job = self.submit(&format!("-A {options}"));
            assert_eq!(self.fate(&job), "RUNNING");
            job
        });
        [
            large,
            small,
            other,
            self.waits("-A chem --gpus=a100:2 -t 60", "AssocGrpGRES"),
        ]
    }
}

/// The `gpus` of one record and TRES.
fn row<'a>(records: &'a Value, name: &str, tres: &str) -> &'a Value {
    let all = |it: &'a Value| it.as_array().unwrap().iter();
    let record = all(records).find(|it| {
        ["account", "qos"]
            .iter()
            .any(|key| it["record"][key] == name)
    });
    all(&record.unwrap()["gpus"])
        .find(|it| it["tres"] == tres)
        .unwrap()
}

fn pick(value: &Value, keys: &str) -> Value {
    Value::from_iter(keys.split(' ').map(|key| value[key].clone()))
}

on_releases!(who_has_the_gpus_and_why_a_job_waits: slurm_20_11 "20.11", slurm_22_05 "22.05", slurm_26_05 "26.05");
fn who_has_the_gpus_and_why_a_job_waits(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    let [large, small, _, waiting] = cluster.fill_chem();
    let answer = cluster.answer(&waiting);
    let chance = &answer["partitions"][0];
    assert_eq!(
        pick(&answer, "reason outlook"),
        json!(["AssocGrpGRES", "later"])
    );
    assert_eq!(chance["starts_with"], json!({"gres/gpu:a100": 1}));
    let hold = &chance["holds"][0];
    assert_eq!(hold["record"]["account"], "chem");
    assert_eq!(
        pick(hold, "field tres value used asked least_value fix"),
        json!(["GrpTRES", "gres/gpu:a100", 6, 5, 2, 7, null])
    );
    assert_eq!(
        [0, 1, 2].map(|at| pick(&hold["jobs"][at], "id amount")),
        [json!([large, 4]), json!([small, 1]), json!([null, null])]
    );
    if release == "26.05" {
        let page = include_str!("../../docs/questions.md");
        for story in page.split("```console\n$ safe-sacctmgr ").skip(1) {
            let (line, shown) = story.split("```").next().unwrap().split_once('\n').unwrap();
            let printed = cluster.screen(line).stdout;
            // The page calls the caller ada.
            let shown = shown.replace("ada", &cluster.me);
            assert!(
                printed.split_whitespace().eq(shown.split_whitespace()),
                "{printed}"
            );
        }
    }

    let array = cluster.waits("-A chem --gpus=a100:2 --array=1-5", "AssocGrpGRES");
    assert_eq!(cluster.answer(&array)["tasks"], json!({"PENDING": 5}));
    let task = cluster.answer(&format!("{array}_3"));
    assert_eq!(task["partitions"][0]["holds"][0]["value"], 6);

    cluster.raw("modify account physics cluster=alpha set GrpTRES=gres/gpu:a100=5,gres/gpu=5");
    let site = cluster.ours("gpus --output json").exits(0).json();
    let hardware = site["hardware"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(
            hardware.map(|it| pick(it, "tres count used waiting account_caps past_hardware"))
        ),
        json!([
            ["gres/gpu", 16, 7, 12, 12, false],
            ["gres/gpu:a100", 8, 5, 12, 11, true],
            ["gres/gpu:p100", 2, 0, 0, 0, false],
            ["gres/gpu:t4", 2, 0, null, 0, false],
            ["gres/gpu:v100", 4, 2, 0, 0, false],
        ])
    );
    for (records, name, tres, wanted, escapes) in [
        (
            "accounts",
            "science",
            "gres/gpu",
            json!([12, 7, 12]),
            json!(false),
        ),
        (
            "accounts",
            "chem",
            "gres/gpu:a100",
            json!([6, 5, 12]),
            json!(true),
        ),
        (
            "accounts",
            "physics",
            "gres/gpu:a100",
            json!([5, 0, 0]),
            json!(false),
        ),
        (
            "qos",
            "normal",
            "gres/gpu:v100",
            json!([null, 2, 0]),
            json!(null),
        ),
    ] {
        let row = row(&site[records], name, tres);
        assert_eq!(pick(row, "cap used waiting"), wanted, "{name}");
        assert_eq!(row["limits"][0]["untyped_escapes"], escapes, "{name}");
    }
    cluster
        .screen("gpus")
        .says("11^")
        .says("more than the cluster has");
    cluster
        .screen("gpus account=chem")
        .says(&format!("user:{}", cluster.me))
        .lacks("physics");
    cluster
        .ours("gpus account=chme")
        .exits(2)
        .says("no account 'chme'");
    eventually("the job in a Tab press", 120, || {
        let offers = cluster.ours("__complete fish 's limits job='").stdout;
        offers.contains(&format!("job={waiting}")).then_some(())
    });
}

on_releases!(each_kind_of_job_gets_an_answer: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn each_kind_of_job_gets_an_answer(release: &str) {
    let cluster = Cluster::new(site!(private, release));
    cluster.set(&cluster.mine("MaxTRES=gres/gpu=1,cpu=10"));
    cluster.set("modify qos wide set MaxTRES=gres/gpu=4");

    let large = cluster.waits(&format!("--gpus=a100:2 {SMALL}"), "AssocMaxGRESPerJob");
    let told = cluster.screen(&format!("limits job={large}"));
    let fixes = told
        .says("It can never start as it is")
        .says("in QOS wide")
        .fixes();
    cluster.set(&fixes[0]);
    eventually("the job to start", 60, || {
        (cluster.fate(&large) == "RUNNING").then_some(())
    });
    cluster
        .screen(&format!("limits job={large}"))
        .says("It is running");

    let held = cluster.waits("-H --mem=100M", "JobHeldUser");
    assert_eq!(
        pick(&cluster.answer(&held), "reason outlook"),
        json!(["JobHeldUser", "free"])
    );
    cluster
        .screen(&format!("limits job={held}"))
        .says("scontrol release")
        .says("No limit holds it");

    // In short, MaxMemPerCPU doubles the CPUs that this memory brings.
    let both = cluster.waits("-H -p short,gpu --mem=80000 -t 5", "JobHeldUser");
    let answer = cluster.answer(&both);
    let mut chances = [0, 1].map(|at| pick(&answer["partitions"][at], "name outlook").to_string());
    chances.sort();
    assert_eq!(
        chances,
        [r#"["gpu","free"]"#, r#"["short","never"]"#],
        "{answer}"
    );
    assert_eq!(answer["outlook"], "free");
    cluster.shell(&format!("scontrol release {both}")).exits(0);
    eventually("the job to start", 60, || {
        (cluster.fate(&both) == "RUNNING").then_some(())
    });

    let slow = cluster.waits("-p short -t 300 --mem=100M", "PartitionTimeLimit");
    cluster
        .screen(&format!("limits job={slow}"))
        .says("MaxTime=02:00:00 of the partition")
        .says("with --time=02:00:00");

    cluster.clear();
    assert_eq!(
        pick(&cluster.answer(&large), "state outlook"),
        json!(["CANCELLED", null])
    );
    cluster.reconfigure("slurmctld", "$a MinJobAge=2");
    eventually("slurmctld to forget the job", 180, || {
        (cluster.shell(&format!("scontrol show job {large}")).status != 0).then_some(())
    });
    cluster
        .screen(&format!("limits job={large}"))
        .says("has ended: CANCELLED");
    cluster
        .ours("limits job=999")
        .exits(2)
        .says("has no job 999");
    for line in ["job=x", "job=1,2", "job=", "job=1 user=ada"] {
        cluster
            .ours(&format!("limits {line}"))
            .exits(2)
            .says("error[usage]");
    }
}

on_releases!(an_ordinary_user_is_told_what_is_hidden: slurm_22_05 "22.05", slurm_26_05 "26.05");
fn an_ordinary_user_is_told_what_is_hidden(release: &str) {
    if !can_be_guest() {
        return;
    }
    let cluster = Cluster::new(site!(private, release));
    cluster.control("guest");
    cluster.raw("add user daemon account=chem cluster=alpha");
    cluster.fill_chem();
    for line in ["gpus", "limits job=4"] {
        let ran = as_guest(&cluster, line).exits(0);
        assert_eq!(
            [ran.stdout, ran.stderr],
            [cluster.ours(line).stdout, String::new()]
        );
    }

    cluster.reconfigure("slurmctld", "$a PrivateData=jobs,usage");
    cluster.control("guest");
    as_guest(&cluster, "limits job=4")
        .exits(2)
        .says("PrivateData hides it");
    let site = as_guest(&cluster, "gpus --output json")
        .exits(0)
        .says("PrivateData hides")
        .json();
    assert_eq!(
        pick(&site["hardware"][0], "count used waiting"),
        json!([16, 7, null])
    );
    assert_eq!(
        pick(
            row(&site["accounts"], "physics", "gres/gpu"),
            "used waiting"
        ),
        json!([null, null])
    );
    let own = as_guest(&cluster, "limits --output json")
        .exits(0)
        .says("PrivateData hides some usage")
        .json();
    assert_eq!(
        pick(&own["views"][0]["limits"][0], "tres value used"),
        json!(["gres/gpu:a100", 6, null])
    );
}
