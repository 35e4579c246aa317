//! The fuzz targets that go from an input to the screen. Those of Slurm's output and of the journal
//! are beside their readers.

use super::fuzz::{LOOK, run};
use super::site::TestSite;
use crate::input::{self, Input, Script};
use crate::model::Live;
use crate::plan::{self, Planned, Source};
use crate::render;
use crate::rules::{self};

fn follow(input: Input) {
    let source = Source::Input(input);
    source.scope();
    let Planned { plan, mut findings } = TestSite::seeded()
        .with("alpha/chem/u1", "")
        .plan_source(&source);
    findings.extend(plan::check(&source));
    findings.extend(rules::about_plan(
        &plan,
        &Live::default(),
        Default::default(),
    ));
    TestSite::calls_of(&plan);
    let screen = render::diff(&plan, LOOK) + &render::findings(&findings, LOOK);
    assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
}

fn follow_file(bytes: &[u8]) {
    input::recognise("file", bytes).into_iter().for_each(follow);
}

const LINES: &[&str] = &[
    "modify user where name=ada,u[1-1] account=chem partition= set MaxTRES=cpu+=4,gres/gpu:a100=2 MaxWall=1-2:3:4 QOS+=normal",
    "add account name=a,b parent=chem cluster=alpha GrpMem=1.5T Fairshare=parent",
    "u q normal set MaxTRESPU=cpu=4 mem=8G MaxJobsPU 5 GraceTime=00:10:00",
    "modify account chem set parent=chem MaxTRES=gres/gpu=a100:2",
    "delete user ada",
    "delete account science,c_em cluster=alpha user=cy",
    "add coordinator account=chem,physics names=ada,bo",
    "modify account chem set RawUsage=0",
    "modify qos workgroup set Flags+=NoDecay Preempt=normal PreemptMode=gang,cancel UsageFactor=0.5 PreemptExemptTime=1:30",
    "add user n account=chem DefaultAccount=physics AdminLevel=oper 'Comment=x' QOS=+normal,-workgroup WCKeys=k",
];

#[test]
fn command_lines() {
    run(LINES, |bytes| {
        let words = Vec::from_iter(String::from_utf8_lossy(bytes).split(' ').map(String::from));

        let _ = input::command::parse_conditions(&words);
        follow(Input::Script(Script::of_command(words)));
    });
}

#[test]
fn tres_lists() {
    run(
        &[
            "cpu=1,500, mem=1.50T,gres/gpu:a100=-1",
            "gres/gpu=2:a100;node=2k",
            "'cpu-=4,1=2,gpu:a100:2,mem=64GiB'",
        ],
        |bytes| {
            let list = format!("GrpTRES={}", String::from_utf8_lossy(bytes));
            follow(Input::Script(Script::of_command(
                ["modify", "user", "ada", "set", &list]
                    .map(String::from)
                    .into(),
            )));
        },
    );
}

#[test]
fn batches() {
    run(
        &[
            "#!/bin/sh\nset -e\nsacctmgr -i add user n account=chem # new\nmodify user n \\\n set 'MaxTRES=cpu=4' >/dev/null\nshow qos\nexit\n",
            "modify user ada set NewName=b\nmodify user b set MaxJobs=1\ndelete account chem\nadd cluster c MaxJobs=2\nadd qos \"q\"\n",
        ],
        follow_file,
    );
}

#[test]
fn tables() {
    run(
        &[
            "Cluster|Account|User|Partition|Share|GrpTRES|MaxWall|\nalpha|chem|ada||1|cpu=4,mem=1.50T|1:00:00|\nalpha|chem|||1|||\n",
            "Title\n\nName;MaxTRESPU;Priority;Note\r\nnormal; \"cpu=4,gres/gpu=2\";1,0;x\r\n",
            "user,account,maxcpus\nada,chem,4\n",
        ],
        follow_file,
    );
}

#[test]
fn dumps() {
    run(
        &[
            "# dump\nQOS - 'q':MaxTRESPerUser=cpu=1\nCluster - 'alpha':Fairshare=1\nParent - 'root'\nAccount - 'chem':Description='a:b':GrpTRES=mem=1.50T\n\
        Parent - 'chem'\nUser - 'ada':Partition='p':MaxTRESPerJob=gres/gpu:a100=2,cpu=8:\\\nMaxWallDurationPerJob=90\nUser - 'u1':Fairshare=3\n",
        ],
        follow_file,
    );
}

#[test]
fn rosters() {
    run(
        &[
            "CS 101;;\r\n\r\nName;Login;Account\r\n\"B; C\"; S01 ;chem\r\n;;\r\n",
            "# course\nada\n\nbo\n",
        ],
        |bytes| {
            drop(input::Roster::read(
                "file",
                bytes,
                crate::model::Name::new("chem"),
                None,
            ))
        },
    );
}

#[test]
fn sbatch_options() {
    run(
        &[
            "-A chem -N1-2 --ntasks-per-node=4 -c 2 --mem-per-cpu=4G -t 1-2:3 --gres=gpu:a100:2,shard:1 -a 0-9:2%1",
            "--gpus-per-task=v100:1 -n 5 --exclusive -L matlab:2 --tres-per-task=gres/gpu=1 -G3 --ntasks-per-gpu=2 job.sh",
        ],
        |bytes| {
            let words = Vec::from_iter(String::from_utf8_lossy(bytes).split(' ').map(String::from));
            if let Ok(job) = input::sbatch::read(&words) {
                job.on_nodes(*job.node_range().start());
            }
        },
    );
}

#[test]
fn completion() {
    let config = crate::cli::config::Config::without_slurm();
    run(LINES, |bytes| {
        let line = format!(
            "sacctmgr {}",
            String::from_utf8_lossy(&bytes[..bytes.len() * 2 / 3])
        );
        let tail = line.rsplit([' ', '=', '\'']).next().unwrap().to_owned();
        crate::complete::answer(&["bash".to_owned(), line, tail], &config);
    });
}
