//! The fuzz targets. `scripts/fuzz` gives them to libFuzzer, and `mutation.rs` tries each in the tests.
//! The targets for Slurm's output and for the journal are beside their readers.

use std::ffi::OsString;
use std::sync::LazyLock;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::site::TestSite;
use crate::cli::CommandLine;
use crate::input::{self, Input, Script, when};
use crate::model::{Live, Name};
use crate::plan::{self, Planned, Source};
use crate::render::{self, Appearance};
use crate::{journal, rules, slurm};

/// A parser, with what follows it. `run` must neither panic nor hang, whatever its input.
pub struct Target {
    pub name: &'static str,
    pub samples: &'static [&'static str],
    pub run: fn(&[u8]),
}

pub fn targets() -> impl Iterator<Item = &'static Target> {
    OF_INPUT
        .iter()
        .chain(slurm::fuzz::TARGETS)
        .chain([&journal::fuzz::TARGET])
}

pub(crate) const LOOK: Appearance = Appearance {
    color: false,
    width: 20,
    wrap: true,
    complete: false,
};

static SITE: LazyLock<TestSite> = LazyLock::new(|| TestSite::seeded().with("alpha/chem/u1", ""));

fn follow(input: Input) {
    let source = Source::Input(input);
    source.scope();
    let Planned { plan, mut findings } = SITE.plan_source(&source);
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

const OF_INPUT: &[Target] = &[
    Target {
        name: "command_lines",
        samples: LINES,
        run: command_line,
    },
    Target {
        name: "tres_lists",
        samples: &[
            "cpu=1,500, mem=1.50T,gres/gpu:a100=-1",
            "gres/gpu=2:a100;node=2k",
            "'cpu-=4,1=2,gpu:a100:2,mem=64GiB'",
        ],
        run: tres_list,
    },
    Target {
        name: "batches",
        samples: &[
            "#!/bin/sh\nset -e\nsacctmgr -i add user n account=chem # new\nmodify user n \\\n set 'MaxTRES=cpu=4' >/dev/null\nshow qos\nexit\n",
            "modify user ada set NewName=b\nmodify user b set MaxJobs=1\ndelete account chem\nadd cluster c MaxJobs=2\nadd qos \"q\"\n",
        ],
        run: follow_file,
    },
    Target {
        name: "tables",
        samples: &[
            "Cluster|Account|User|Partition|Share|GrpTRES|MaxWall|\nalpha|chem|ada||1|cpu=4,mem=1.50T|1:00:00|\nalpha|chem|||1|||\n",
            "Title\n\nName;MaxTRESPU;Priority;Note\r\nnormal; \"cpu=4,gres/gpu=2\";1,0;x\r\n",
            "user,account,maxcpus\nada,chem,4\n",
        ],
        run: follow_file,
    },
    Target {
        name: "dumps",
        samples: &[
            "# dump\nQOS - 'q':MaxTRESPerUser=cpu=1\nCluster - 'alpha':Fairshare=1\nParent - 'root'\nAccount - 'chem':Description='a:b':GrpTRES=mem=1.50T\n\
        Parent - 'chem'\nUser - 'ada':Partition='p':MaxTRESPerJob=gres/gpu:a100=2,cpu=8:\\\nMaxWallDurationPerJob=90\nUser - 'u1':Fairshare=3\n",
        ],
        run: follow_file,
    },
    Target {
        name: "rosters",
        samples: &[
            "CS 101;;\r\n\r\nName;Login;Account\r\n\"B; C\"; S01 ;chem\r\n;;\r\n",
            "# course\nada\n\nbo\n",
        ],
        run: |bytes| drop(input::Roster::read("file", bytes, Name::new("chem"), None)),
    },
    Target {
        name: "sbatch_options",
        samples: &[
            "-A chem -N1-2 --ntasks-per-node=4 -c 2 --mem-per-cpu=4G -t 1-2:3 --gres=gpu:a100:2,shard:1 -a 0-9:2%1",
            "--gpus-per-task=v100:1 -n 5 --exclusive -L matlab:2 --tres-per-task=gres/gpu=1 -G3 --ntasks-per-gpu=2 job.sh",
        ],
        run: sbatch_options,
    },
    Target {
        name: "times",
        samples: &[
            "2027-01-15T17:00:30+01:00",
            "15 Jan 2027, 9:30 CET",
            "now+1d12h",
            "9999-12-31",
        ],
        run: time,
    },
    Target {
        name: "completion",
        samples: LINES,
        run: completion,
    },
];

fn words(bytes: &[u8]) -> Vec<String> {
    Vec::from_iter(String::from_utf8_lossy(bytes).split(' ').map(String::from))
}

fn command_line(bytes: &[u8]) {
    let words = words(bytes);
    drop(CommandLine::new(&Vec::from_iter(words.iter().map(OsString::from)), false).flags());
    drop(input::command::parse_conditions(&words));
    follow(Input::Script(Script::of_command(words)));
}

fn tres_list(bytes: &[u8]) {
    let mut line = words(b"modify user ada set");
    line.push(format!("GrpTRES={}", String::from_utf8_lossy(bytes)));
    follow(Input::Script(Script::of_command(line)));
}

fn sbatch_options(bytes: &[u8]) {
    if let Ok(job) = input::sbatch::read(&words(bytes)) {
        job.on_nodes(*job.node_range().start());
    }
}

fn time(bytes: &[u8]) {
    let (text, now) = (
        String::from_utf8_lossy(bytes),
        Timestamp::from_second(1_800_000_000).unwrap(),
    );
    let local = now.to_zoned_datetime(TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
    assert!(when::end(&text, &local).ok().is_none_or(|end| end > now));
    drop(when::start(&text, &local));
    drop(when::span_start(&text, &local));
}

fn completion(bytes: &[u8]) {
    let line = format!(
        "sacctmgr {}",
        String::from_utf8_lossy(&bytes[..bytes.len() * 2 / 3])
    );
    let tail = line.rsplit([' ', '=', '\'']).next().unwrap().to_owned();
    crate::complete::answer(
        &["bash".to_owned(), line, tail],
        &crate::cli::config::Config::without_slurm(),
    );
}
