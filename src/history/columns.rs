//! slurmdbd's columns as attributes, and their contents as values.

use std::collections::HashMap;

use super::sql::Row;
use crate::model::{
    Attribute, Key, Kind, Name, Names, Record, RecordId, Shape, Tres, Value, shown,
};

/// The second column of an association's QOS list, for `+a` and `-b`.
pub const SIGNED_QOS: &str = "delta_qos";

/// Each word of an attribute, with its number or its bit.
const NUMBERED: [(Attribute, &[(u64, &str)]); 5] = [
    (
        Attribute::AdminLevel,
        &[(2, "Operator"), (3, "Administrator")],
    ),
    (
        Attribute::Classification,
        &[(1, "Capability"), (2, "Capacity"), (3, "Capapacity")],
    ),
    (Attribute::AccountFlags, &[(1 << 16, "UsersAreCoords")]),
    (
        Attribute::PreemptMode,
        &[
            (1, "suspend"),
            (2, "requeue"),
            (8, "cancel"),
            (1 << 13, "priority"),
            (1 << 14, "within"),
            (1 << 15, "gang"),
        ],
    ),
    (
        Attribute::QosFlags,
        &[
            (1, "PartitionMinNodes"),
            (2, "PartitionMaxNodes"),
            (4, "PartitionTimeLimit"),
            (8, "EnforceUsageThreshold"),
            (16, "NoReserve"),
            (32, "RequiresReservation"),
            (64, "DenyOnLimit"),
            (128, "OverPartQOS"),
            (256, "NoDecay"),
            (512, "UsageFactorSafe"),
            (1024, "Relative"),
        ],
    ),
];

/// What the numbers in the log stand for today.
#[derive(Default)]
pub struct Ids {
    pub tres: HashMap<u32, Tres>,
    pub qos: HashMap<u32, Name>,
    /// By cluster and id.
    pub assocs: HashMap<(Name, u32), RecordId>,
}

/// A default account, wckeys and a coordinator's rights are in other tables, and get a name of ours.
pub fn column_of(attribute: Attribute, kind: Kind) -> &'static str {
    use Attribute::*;
    match attribute {
        GrpTRES => "grp_tres",
        MaxTRES => "max_tres_pj",
        MaxTRESPerNode => "max_tres_pn",
        MaxTRESPU => "max_tres_pu",
        MaxTRESPA => "max_tres_pa",
        MinTRES => "min_tres_pj",
        GrpTRESMins => "grp_tres_mins",
        GrpTRESRunMins => "grp_tres_run_mins",
        MaxTRESMins => "max_tres_mins_pj",
        MaxTRESRunMins => "max_tres_run_mins",
        MaxTRESRunMinsPU => "max_tres_run_mins_pu",
        MaxTRESRunMinsPA => "max_tres_run_mins_pa",
        GrpJobs => "grp_jobs",
        GrpJobsAccrue => "grp_jobs_accrue",
        GrpSubmitJobs => "grp_submit_jobs",
        MaxJobs => "max_jobs",
        MaxJobsAccrue => "max_jobs_accrue",
        MaxSubmitJobs => "max_submit_jobs",
        MaxJobsPU => "max_jobs_per_user",
        MaxJobsPA => "max_jobs_pa",
        MaxJobsAccruePU => "max_jobs_accrue_pu",
        MaxJobsAccruePA => "max_jobs_accrue_pa",
        MaxSubmitJobsPU => "max_submit_jobs_per_user",
        MaxSubmitJobsPA => "max_submit_jobs_pa",
        GrpWall => "grp_wall",
        MaxWall if kind == Kind::Qos => "max_wall_duration_per_job",
        MaxWall => "max_wall_pj",
        Parent => "parent_acct",
        Fairshare => "shares",
        Priority | QosPriority => "priority",
        QOS => "qos",
        DefaultQOS => "def_qos_id",
        MinPrioThresh | QosMinPrioThresh => "min_prio_thresh",
        Comment => "comment",
        AdminLevel => "admin_level",
        DefaultAccount => "default on ",
        Coordinator => "coordinates",
        WCKeys => "wckeys on ",
        DefaultWCKey => "default wckey on ",
        Federation => "federation",
        Features => "features",
        Description => "description",
        Organization => "organization",
        AccountFlags | QosFlags => "flags",
        Classification => "classification",
        Preempt => "preempt",
        PreemptMode => "preempt_mode",
        PreemptExemptTime => "preempt_exempt_time",
        GraceTime => "grace_time",
        UsageFactor => "usage_factor",
        UsageThreshold => "usage_thres",
        LimitFactor => "limit_factor",
    }
}

pub fn attribute_in(column: &str, kind: Kind) -> Option<Attribute> {
    let column = if column == SIGNED_QOS { "qos" } else { column };
    Attribute::of(kind).find(|it| column_of(*it, kind) == column)
}

impl Ids {
    /// What the row holds of one attribute. `None` if that is not known.
    pub(super) fn read(&self, row: &Row, attribute: Attribute, kind: Kind) -> Option<Record> {
        let text = row.get(column_of(attribute, kind))?;
        let items = || text.split(',').filter(|it| !it.is_empty());
        let mut record = Record::default();
        if attribute.shape().has_tres() {
            for (id, amount) in items().filter_map(|item| item.split_once('=')) {
                let known = id.parse().ok().and_then(|id| self.tres.get(&id).cloned());
                let tres = known.unwrap_or_else(|| Tres::new(&format!("#{id}")));
                let amount = amount.parse().ok().filter(|it| *it != u64::MAX);
                record.set(&Key::new(attribute, Some(tres)), amount.map(Value::Number));
            }
            return Some(record);
        }
        let value = match attribute.shape() {
            Shape::QosList => {
                let signed = row.get(SIGNED_QOS)?.split(',').filter(|it| !it.is_empty());
                Value::set(items().chain(signed).map(|it| self.qos_named(it)).collect())
            }
            _ if text.is_empty() => None,
            shape if !shape.words().is_empty() => word_for(attribute, text.parse().ok()?),
            Shape::NameOf(Kind::Qos) => {
                (!matches!(text, "0" | "-1")).then(|| Value::Name(self.qos_named(text)))
            }
            shape if shape.refers_to() == Some(Kind::Qos) => {
                Value::set(items().map(|it| self.qos_named(it)).collect())
            }
            Shape::Decimal => shown::read_decimal(text).map(Value::Number),
            shape if shape.is_number() => text.parse().ok().map(Value::Number),
            shape => shown::read_value(shape, text),
        };
        let key = Key::from(attribute);
        record.set(&key, value.filter(|it| !key.is_same(Some(it), None)));
        Some(record)
    }

    /// Of `4` or `+4`. The name of an erased QOS may be gone.
    fn qos_named(&self, item: &str) -> Name {
        let id = item.trim_start_matches(['+', '-']);
        let sign = &item[..item.len() - id.len()];
        match id.parse().ok().and_then(|id| self.qos.get(&id)) {
            Some(name) => Name::new(&format!("{sign}{name}")),
            None => Name::new(&format!("{sign}#{id}")),
        }
    }
}

fn word_for(attribute: Attribute, number: u64) -> Option<Value> {
    let (_, words) = NUMBERED.iter().find(|(it, _)| *it == attribute)?;
    if attribute.shape().is_set() {
        let set = words.iter().filter(|(bit, _)| number & bit != 0);
        return Value::set(Names::from_iter(set.map(|(_, word)| Name::new(word))));
    }
    let (_, word) = words.iter().find(|(it, _)| *it == number & 0xff)?;
    Some(Value::Name(Name::new(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_has_its_number() {
        for attribute in Attribute::ALL
            .iter()
            .filter(|it| !it.shape().words().is_empty())
        {
            let (_, words) = NUMBERED.iter().find(|(it, _)| it == attribute).unwrap();
            let numbered = Names::from_iter(words.iter().map(|(_, word)| Name::new(word)));
            assert_eq!(
                numbered,
                attribute
                    .shape()
                    .words()
                    .iter()
                    .map(|it| Name::new(it))
                    .collect()
            );
        }
    }
}
