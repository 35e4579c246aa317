//! Which limit wins. For each attribute and TRES, the first of partition QOS, job QOS and association that has a value
//! wins, whether that is larger or smaller.

use crate::model::Attribute::{self, *};
use crate::model::{Key, Record, RecordId};

pub fn outranks_partition(job_qos: &Record) -> bool {
    job_qos.has_qos_flag("OverPartQOS")
}

/// The keys that replace this key of `holder`, if a QOS that comes earlier has them.
pub fn replaced_in_qos_by(holder: &RecordId, key: &Key) -> Vec<Key> {
    let attributes = match key.attribute {
        same if holder.is_qos() => vec![same],
        MaxJobs => vec![MaxJobsPU, MaxJobsPA],
        MaxJobsAccrue => vec![MaxJobsAccruePU, MaxJobsAccruePA],
        MaxSubmitJobs => vec![MaxSubmitJobsPU, MaxSubmitJobsPA],
        same => vec![same],
    };
    attributes
        .into_iter()
        .map(|attribute| key.under(attribute))
        .collect()
}

/// The other limits that cap whatever this limit counts.
pub fn bounded_by(attribute: Attribute) -> &'static [Attribute] {
    match attribute {
        MaxTRESPerNode => &[MaxTRES, MaxTRESPU, MaxTRESPA, GrpTRES],
        MaxTRES => &[MaxTRESPU, MaxTRESPA, GrpTRES],
        MaxTRESPU | MaxTRESPA => &[GrpTRES],
        MaxTRESMins => &[GrpTRESMins],
        MaxTRESRunMinsPU | MaxTRESRunMinsPA => &[GrpTRESRunMins],
        MaxJobs => &[GrpJobs],
        MaxSubmitJobs => &[GrpSubmitJobs],
        _ => &[],
    }
}
