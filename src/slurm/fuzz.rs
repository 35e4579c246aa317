use super::rows::{Interned, Layout};
use super::{assoc_mgr, controller, job, load};
use crate::model::{Attribute, Kind};
use crate::testing::fuzz::run;

#[test]
fn parsable_output() {
    const ROWS: &[&str] = &[
        "7|alpha|7|chem|7|ada|7||7|cpu=4,mem=1.50T|gres/gpu:a100=2|mem=16?|||||1||||||1-00:00:00|01:30:00|7\n",
    ];
    let layout = Layout::of_records(Kind::Association, &[]);
    assert_eq!(
        layout.records(ROWS[0], &mut Interned::default()).unwrap()[0]
            .1
            .own
            .len(),
        7
    );
    run(ROWS, |bytes| {
        drop(layout.records(&String::from_utf8_lossy(bytes), &mut Interned::default()))
    });
}

#[test]
fn output_without_ids() {
    const ROWS: &[&str] = &["a|a|a|wet|lab|a|uni|a|None|a|a\nb|b|b|x|b||b|UsersAreCoords|b|b\n"];
    let layout = Layout::of_records(Kind::Account, Attribute::ALL);
    assert_eq!(
        layout
            .records(ROWS[0], &mut Interned::default())
            .unwrap()
            .len(),
        2
    );
    run(ROWS, |bytes| {
        drop(layout.records(&String::from_utf8_lossy(bytes), &mut Interned::default()))
    });
}

#[test]
fn controller_output() {
    const TEXTS: &[&str] = &[
        "ClusterName = a\nPartitionName=gpu QoS=q JobDefaults=DefCpuPerGPU=12 MaxMemPerCPU=8 TRESBillingWeights=Mem=0.25G\ngpu|a1|64|2|1|512|gpu:a100:4(S:0,1),mps:4\n",
        "JobId=4 NumNodes=1-2 NumCPUs=4 MinCPUsNode=2 MinMemoryCPU=1G CpusPerTres=gres/gpu:12",
        "12|12_[1-9:2,14%3]|RUNNING|ada|5|chem|gpu,short|normal|1:02|1-00:00:00|cpu=4,mem=62.50G|None",
        "ClusterName=a Account=c UserName=ada(5) GrpTRES=cpu=N(4),mem=8(0) GrpWall=N(0.5)\nQOS=q(1) User Limits 5={MaxJobsPU=N(1) MaxTRESPU=cpu=4(2)}",
    ];
    run(TEXTS, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        drop((
            controller::read_controller(&text, &text, &text),
            load::read_job(&text),
            job::read_request(&text, &Default::default()),
            assoc_mgr::read(&text),
        ));
    });
}
