//! `limits user=U -- SBATCH-OPTIONS`, case by case. `judged_by_jobs` tries it on random sites.

use crate::support::{Cluster, SMALL, Site};

#[test]
fn it_names_what_decides_and_the_ways_out_and_submits_nothing() {
    let cluster = Cluster::new(Site::private(Site::newest()));
    let me = &cluster.me;
    cluster.raw(&format!("add user {me} account=chem cluster=alpha"));
    cluster.set("modify qos wide set MaxTRES=gres/gpu=8");
    cluster.set("modify account lab set MaxTRES=gres/gpu=2 MaxSubmitJobs=3");
    let ask = |options: &str| {
        cluster
            .ours(&format!("limits user={me} -- -A lab {options}"))
            .exits(0)
    };

    ask(&format!("--gpus=2 {SMALL} --output=x --reason y -y"))
        .says("would start")
        .says("Not judged: --output, --reason, -y.");
    ask(&format!("--gres=gpu:a100:3 {SMALL}"))
        .says("would wait, and never start")
        .says("MaxTRES=gres/gpu=2 on account lab")
        .says("No limit would hold it with gres/gpu:a100=2")
        .says("--qos=wide, or with --account=chem --qos=normal");
    for (options, cause) in [
        ("--array=1-4 --mem=1G", "room for an array of 3 tasks"),
        ("-q workgroup --mem=1G", "may not use QOS 'workgroup'"),
        ("-A physics --mem=1G", "no association in account 'physics'"),
        ("-p nosuch", "no partition 'nosuch'"),
        ("-N1 --gres=gpu:a100:5 -q wide", "fits on no nodes"),
    ] {
        let screen = ask(options).says("rejected").stdout.replace("\n    ", " ");
        assert!(screen.contains(cause), "{screen}");
        assert_ne!(cluster.try_submit(options).status, 0, "{options}");
    }
    cluster.set("modify qos normal set Flags=DenyOnLimit");
    ask(&format!("--gpus=3 {SMALL}")).says("rejected by MaxTRES=gres/gpu=2 on account lab");
    cluster
        .ours(&format!("limits user={me} -- --mem=1.5G"))
        .exits(2)
        .says("sbatch would refuse");
    cluster
        .ours("limits user=adda -- -n 1")
        .exits(2)
        .says("did you mean 'ada'");
    let answer = cluster
        .ours("limits ada --output json -- --gpus=9 -t 5 job.sh")
        .json()["submission"]
        .take();
    assert!(
        answer["account"] == "chem"
            && answer["verdict"] == "rejected"
            && answer["limit"]["value"] == 8,
        "{answer}"
    );
    assert_eq!(
        cluster
            .shell("squeue -h -t pending,running,completed")
            .stdout,
        ""
    );
}
