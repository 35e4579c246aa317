//! Mutated samples for every parser: no panic, no hang. FUZZ_SECONDS makes each run that long.

use std::time::{Duration, Instant};

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::batch::Batch;
use crate::input::{self, Input, Script};
use crate::model::{AssocId, Field, Limit, Load, Name, Record, RecordId, Snapshot, Tres};
use crate::render::{self, Look};

const PIECES: &str = "= += -= , : ; | ' \" \\ # [ ] ( ) { } - . / $ \n \r \t \0 \x1b é 𝄞 – \u{feff} \u{a0} -1 0 1.5T 16? e99 \
    18446744073709551615 4294967296 99999999999999999999999999999999999999999 [1-9] set where gres/gpu: mem MaxTRES=";

pub const LOOK: Look = Look {
    color: false,
    width: 20,
    wrap: true,
    complete: false,
};

fn mutated(samples: &'static [&'static str]) -> impl Strategy<Value = Vec<u8>> {
    let pieces = Vec::from_iter(PIECES.split(' ').chain([" "; 3]));
    let edit = (
        0..8,
        any::<[Index; 2]>(),
        0..24usize,
        select(pieces),
        select(samples),
        any::<u8>(),
    );
    (select(samples), vec(edit, 0..7)).prop_map(|(sample, edits)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (kind, [at, from], length, piece, other, byte) in edits {
            let at = at.index(bytes.len() + 1);
            let (cut, new) = match kind {
                0..=2 => (0, piece.as_bytes().to_vec()),
                3 => (length % 5, piece.as_bytes().to_vec()),
                4 => (length, Vec::new()),
                5 => (1, vec![byte]),
                _ => (
                    0,
                    other
                        .bytes()
                        .skip(from.index(other.len()))
                        .take(length * 2)
                        .collect(),
                ),
            };
            bytes.splice(at..(at + cut).min(bytes.len()), new);
        }
        bytes
    })
}

pub fn run(samples: &'static [&'static str], target: impl Fn(&[u8])) {
    let length = Duration::from_secs(
        std::env::var("FUZZ_SECONDS").map_or(0, |seconds| seconds.parse().unwrap()),
    );
    let started = Instant::now();
    for round in 1.. {
        let config = Config {
            cases: 2000,
            rng_seed: RngSeed::Fixed(round),
            failure_persistence: None,
            ..Config::default()
        };
        let result = TestRunner::new(config).run(&mutated(samples), |bytes| {
            let started = Instant::now();
            target(&bytes);
            prop_assert!(started.elapsed() < Duration::from_secs(20), "too slow");
            Ok(())
        });
        if let Err(proptest::test_runner::TestError::Fail(why, bytes)) = result {
            panic!("{why}: {}", bytes.escape_ascii());
        }
        if started.elapsed() >= length {
            return println!("{} inputs", round * 2000);
        }
    }
}

fn site() -> Snapshot {
    let mut site = Snapshot::default();
    site.tres = (1..)
        .zip(["cpu", "mem", "node", "gres/gpu", "gres/gpu:a100"].map(Tres::new))
        .collect();
    let own = [
        (Limit::keyed(Field::MaxTRES, "cpu"), 8),
        (Limit::keyed(Field::GrpTRES, "mem"), 1_572_864),
    ];
    site.insert(
        RecordId::Qos(Name::new("normal")),
        Record {
            own: own.clone().into(),
            ..Record::default()
        },
    );
    for (account, user, parent) in [
        ("root", "", None),
        ("chem", "", Some("root")),
        ("chem", "ada", None),
        ("chem", "u1", None),
    ] {
        let id = AssocId {
            user: Name::new(user),
            ..AssocId::of_account(&Name::new("alpha"), &Name::new(account))
        };
        site.insert(
            id.into(),
            Record {
                parent: parent.map(Name::new),
                own: own.clone().into(),
                ..Record::default()
            },
        );
    }
    site
}

/// From the input to the screen.
fn follow(input: Input) {
    let batch = Batch::Input(input);
    let plan = batch.plan(site(), &batch.needs().scope, &[]);
    let findings = [
        batch.check(&[]),
        plan.findings.clone(),
        crate::rules::about_plan(&plan, None, &Load::default(), None, false),
    ];
    let screen = render::diff(&plan, LOOK) + &render::findings(&findings.concat(), LOOK);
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
];

#[test]
fn command_lines() {
    run(LINES, |bytes| {
        let words = Vec::from_iter(String::from_utf8_lossy(bytes).split(' ').map(String::from));
        input::command::guard(&words);
        input::command::parse_conditions(&words);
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
fn completion() {
    let config = crate::config::Config::without_slurm();
    run(LINES, |bytes| {
        let line = format!(
            "sacctmgr {}",
            String::from_utf8_lossy(&bytes[..bytes.len() * 2 / 3])
        );
        let tail = line.rsplit([' ', '=', '\'']).next().unwrap().to_owned();
        crate::complete::answer(&["bash".to_owned(), line, tail], &config);
    });
}
