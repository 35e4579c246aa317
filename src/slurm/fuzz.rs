use super::rows::{Interned, Layout};
use super::{activity, assoc_mgr, controller, job, past_jobs, transactions};
use crate::history::{self, Filter, Ids, Merger};
use crate::model::{Attribute, Kind};
use crate::testing::fuzz::{LOOK, run};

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
    const ROWS: &[&str] =
        &["a|a|a|wet|lab|wet|lab|a|uni|uni|a|None|a|a\nb|b|b|x|x|b|||b|UsersAreCoords|b|b\n"];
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
        "7|10|11|12|Unknown|Partition_Limit|cpu=1,mem=2M|cpu=2,gres/gpu:a100=1|gpu,short|normal|ada|chem",
        "ClusterName=a Account=c UserName=ada(5) GrpTRES=cpu=N(4),mem=8(0) GrpWall=N(0.5)\nQOS=q(1) User Limits 5={MaxJobsPU=N(1) MaxTRESPU=cpu=4(2)}",
    ];
    run(TEXTS, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        drop((
            controller::read_controller(&text, &text, &text),
            activity::read_job(&text),
            job::read_request(&text, &Default::default()),
            assoc_mgr::read(&text),
            past_jobs::read_past_job(&text, 99),
        ));
    });
}

#[test]
fn transaction_log() {
    const LOGS: &[&str] = &[concat!(
        "1|9|Add QOS|root||q|1|flags=320, description='a, b', grp_tres='1=4', usage_factor=1.5|1\n",
        "2|9|Add Associations|root|a|id_assoc=6|2|acct='c', user='u', `partition`='', is_def=1, max_jobs=NULL, qos=''|2\n",
        "3|9|Modify Associations|root|a|(id_assoc=6)|3|max_tres_pj = if (id_assoc=6, '2=4', max_tres_pj), ",
        "delta_qos=if (qos='', replace(concat(delta_qos, ',+4,'), ',,', ','), '')|3\n",
        "4|9|Modify QOS|root||(name='q')|4|flags=(flags & ~256)|4\n",
        "5|9|Remove Account Coords|root||(user='u') && (acct='c')|5||5\n",
        "6|9|Modify Users|root||(name='u')|6|name='v'|6\n",
        "7|9|Remove QOS|root||id='4'|7||7\n",
    )];
    let told = |text: &str| {
        let log = transactions::read(text).unwrap_or_default();
        let rows = history::replay(&log, Ids::default(), &Filter::default());
        Merger::new(Filter::default()).finish(rows)
    };
    assert_eq!(told(LOGS[0]).len(), 7);
    run(LOGS, |bytes| {
        let screen = crate::render::events(&told(&String::from_utf8_lossy(bytes)), LOOK);
        assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
    });
}
