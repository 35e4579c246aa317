//! What an answer about limits may lack, and what makes its limits void.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::in_force::admission::bounds::Bound;
use crate::model::{Attribute, Controller, Key, Live, Name, RecordId};
use crate::text::some_of;

pub enum Gap<'a> {
    Controller(&'a str),
    Activity(&'a str),
    OtherClusters { listed: String, local: &'a Name },
}

pub fn of_private_data(what: &str) -> Finding {
    Finding::new(
        Code::NOT_CHECKED,
        format!("PrivateData hides {what} from you"),
    )
    .help("an operator, or a coordinator of the account, sees more")
}

pub fn of_plugin(live: &Live) -> Option<Finding> {
    let plugin = live.controller.as_ref()?.opaque_plugin()?;
    let why = format!("not checked: the submit plugin {plugin}, which may change or reject a job");
    Some(Finding::new(Code::NOT_CHECKED, why))
}

/// Under `priority/basic`, slurmctld does not show PriorityFlags, on which a billing limit depends.
pub fn of_billing<'a>(
    live: &Live,
    mut bounds: impl Iterator<Item = &'a Bound<'a>>,
) -> Option<Finding> {
    let controller = live.controller.as_ref()?;
    let has_weights = (controller.partitions.iter()).any(|it| !it.billing_weights.is_empty());
    let why = "not checked: PriorityFlags, which priority/basic hides. With MAX_TRES there, a job is billed less";
    (controller.has_basic_priority && has_weights && bounds.any(|it| it.key.item() == "billing"))
        .then(|| Finding::new(Code::NOT_CHECKED, why))
}

pub fn of_gaps(live: &Live, ids: &[&RecordId]) -> Vec<Finding> {
    let notes = gaps(live, ids.iter().copied()).into_iter().map(|gap| match gap {
        Gap::Controller(why) | Gap::Activity(why) => format!("usage, jobs and partitions may be missing (slurmctld: {why})"),
        Gap::OtherClusters { listed, local } => {
            format!("usage, jobs and partitions of cluster {listed} are missing (this slurmctld is {local}'s)")
        }
    });
    notes
        .map(|note| Finding::new(Code::NOT_CHECKED, note))
        .collect()
}

/// Lists what slurmctld could not tell about these records, with the widest gap first.
pub fn gaps<'a, 'b>(live: &'a Live, ids: impl IntoIterator<Item = &'b RecordId>) -> Vec<Gap<'a>> {
    let mut ids = ids.into_iter().peekable();
    if ids.peek().is_none() {
        return Vec::new();
    }
    let failure = live.failure.as_deref();
    let Some(controller) = &live.controller else {
        return failure.map(Gap::Controller).into_iter().collect();
    };
    let mut gaps: Vec<Gap> = failure.map(Gap::Activity).into_iter().collect();
    let mut others: BTreeSet<&str> = ids
        .filter_map(RecordId::assoc)
        .map(|assoc| assoc.cluster.as_str())
        .collect();
    others.remove(controller.cluster.as_str());
    if !others.is_empty() {
        gaps.push(Gap::OtherClusters {
            listed: some_of(others, 5),
            local: &controller.cluster,
        });
    }
    gaps
}

pub fn of_enforcement<'a>(
    live: &Live,
    bounds: impl IntoIterator<Item = &'a Bound<'a>>,
) -> Option<Finding> {
    let controller = live.controller.as_ref()?;
    let off = switched_off(controller, "every limit");
    (off.map(|it| it.about(&RecordId::Cluster(controller.cluster.clone())))).or_else(|| {
        (bounds.into_iter())
            .find_map(|it| never_counted(controller, it.key, it.amount, || it.described()))
    })
}

pub fn never_counted(
    controller: &Controller,
    key: &Key,
    amount: u64,
    described: impl Fn() -> String,
) -> Option<Finding> {
    let counts_past = matches!(key.attribute, Attribute::GrpTRESMins | Attribute::GrpWall);
    if !controller.has_basic_priority || !counts_past || amount == 0 {
        return None;
    }
    let why = format!(
        "with PriorityType=priority/basic no usage is added up, so {} is never used up",
        described()
    );
    let help = "set PriorityType=priority/multifactor in slurm.conf, and restart slurmctld";
    Some(Finding::new(Code::LIMITS_NOT_ENFORCED, why).help(help))
}

pub fn switched_off(controller: &Controller, what: &str) -> Option<Finding> {
    if controller.enforces("limits") {
        return None;
    }
    let cluster = &controller.cluster;
    let why = format!(
        "AccountingStorageEnforce on cluster {cluster} lacks 'limits', so {what} does nothing"
    );
    let help =
        "set AccountingStorageEnforce=associations,limits,qos in slurm.conf, and restart slurmctld";
    Some(Finding::new(Code::LIMITS_NOT_ENFORCED, why).help(help))
}
