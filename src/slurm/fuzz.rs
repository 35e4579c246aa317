//! The fuzz targets for what Slurm's programs print.

use anyhow::Result;

use super::rows::{Interned, Layout};
use super::{activity, assoc_mgr, controller, job, past_jobs, transactions};
use crate::history::{self, Event, Filter, Ids, Merger};
use crate::model::{Attribute, Kind};
use crate::testing::fuzz::{LOOK, Target};

pub const TARGETS: &[Target] = &[
    Target {
        name: "parsable_output",
        samples: &[ASSOCIATIONS, ACCOUNTS],
        run: |bytes| {
            drop(values_in(bytes, Kind::Association, &[]));
            drop(values_in(bytes, Kind::Account, Attribute::ALL));
        },
    },
    Target {
        name: "controller_output",
        samples: CONTROLLER,
        run: controller_output,
    },
    Target {
        name: "transaction_log",
        samples: LOGS,
        run: |bytes| {
            let screen = crate::render::events(&events_in(bytes), LOOK);
            assert!(!screen.contains(|c: char| c.is_control() && c != '\n'));
        },
    },
];

const ASSOCIATIONS: &str = "7|alpha|7|chem|7|ada|7||7|cpu=4,mem=1.50T|gres/gpu:a100=2|mem=16?|||||1||||||1-00:00:00|01:30:00|7\n";
const ACCOUNTS: &str =
    "a|a|a|wet|lab|wet|lab|a|uni|uni|a|None|a|a\nb|b|b|x|x|b|||b|UsersAreCoords|b|b\n";
const CONTROLLER: &[&str] = &[
    "ClusterName = a\nPartitionName=gpu QoS=q JobDefaults=DefCpuPerGPU=12 MaxMemPerCPU=8 TRESBillingWeights=Mem=0.25G\ngpu|a1|64|2|1|512|gpu:a100:4(S:0,1),mps:4\n",
    "JobId=4 NumNodes=1-2 NumCPUs=4 MinCPUsNode=2 MinMemoryCPU=1G CpusPerTres=gres/gpu:12",
    "12|12_[1-9:2,14%3]|RUNNING|ada|5|chem|gpu,short|normal|1:02|1-00:00:00|cpu=4,mem=62.50G|None",
    "7|10|11|12|Unknown|Partition_Limit|cpu=1,mem=2M|cpu=2,gres/gpu:a100=1|gpu,short|normal|ada|chem",
    "ClusterName=a Account=c UserName=ada(5) GrpTRES=cpu=N(4),mem=8(0) GrpWall=N(0.5)\nQOS=q(1) User Limits 5={MaxJobsPU=N(1) MaxTRESPU=cpu=4(2)}",
];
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

/// Counts the own values of each record.
fn values_in(bytes: &[u8], kind: Kind, attributes: &[Attribute]) -> Result<Vec<usize>> {
    let text = String::from_utf8_lossy(bytes);
    let records = Layout::of_records(kind, attributes).records(&text, &mut Interned::default())?;
    Ok(Vec::from_iter(
        records.iter().map(|(_, record)| record.own.len()),
    ))
}

fn controller_output(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    drop((
        controller::read_controller(&text, &text, &text),
        activity::read_job(&text),
        job::read_request(&text, &Default::default()),
        assoc_mgr::read(&text),
        past_jobs::read_past_job(&text, 99),
    ));
}

fn events_in(bytes: &[u8]) -> Vec<Event> {
    let log = transactions::read(&String::from_utf8_lossy(bytes)).unwrap_or_default();
    let rows = history::replay(&log, Ids::default(), &Filter::default());
    Merger::new(Filter::default()).finish(rows)
}

#[test]
fn the_samples_are_read_whole() {
    assert_eq!(
        values_in(ASSOCIATIONS.as_bytes(), Kind::Association, &[]).unwrap(),
        [7]
    );
    assert_eq!(
        values_in(ACCOUNTS.as_bytes(), Kind::Account, Attribute::ALL)
            .unwrap()
            .len(),
        2
    );
    assert_eq!(events_in(LOGS[0].as_bytes()).len(), 7);
}
