//! Reads which limit a reason of squeue names, such as `AssocGrpGRES` or `QOSMaxCpuPerUserLimit`.

use crate::in_force::admission::bounds::Bound;
use crate::model::Attribute::{self, *};

/// The words for TRES in a reason, each with the start of the names of its TRES.
const TRES_WORDS: [(&str, &str); 7] = [
    ("cpu", "cpu"),
    ("mem", "mem"),
    ("gres", "gres/"),
    ("billing", "billing"),
    ("license", "license/"),
    ("energy", "energy"),
    ("bb", "bb/"),
];

/// The first row whose words are all in a reason gives the reason's limit.
const LIMIT_WORDS: [(&[&str], Attribute); 18] = [
    (&["qosmin"], MinTRES),
    (&["grp", "runmin"], GrpTRESRunMins),
    (&["runmin", "peruser"], MaxTRESRunMinsPU),
    (&["runmin", "peraccount"], MaxTRESRunMinsPA),
    (&["grp", "minutes"], GrpTRESMins),
    (&["minutes"], MaxTRESMins),
    (&["grpwall"], GrpWall),
    (&["maxwall"], MaxWall),
    (&["grpjobs"], GrpJobs),
    (&["maxjobsperuser"], MaxJobsPU),
    (&["maxjobsperaccount"], MaxJobsPA),
    (&["maxjobs"], MaxJobs),
    (&["grpsubmit"], GrpSubmitJobs),
    (&["grp"], GrpTRES),
    (&["peruser"], MaxTRESPU),
    (&["peraccount"], MaxTRESPA),
    (&["pernode"], MaxTRESPerNode),
    (&["perjob"], MaxTRES),
];

pub struct LimitReason {
    is_of_qos: bool,
    attribute: Attribute,
    /// The TRES, or `None` where the reason names none or calls it unknown.
    tres: Option<&'static str>,
}

impl LimitReason {
    /// Returns `None` for a reason that is not a limit of an association or a QOS.
    pub fn read(reason: &str) -> Option<Self> {
        let reason = reason.to_ascii_lowercase();
        if !["assoc", "qos", "max"]
            .iter()
            .any(|it| reason.starts_with(it))
        {
            return None;
        }
        let has = |word: &&str| reason.contains(word);
        let (_, attribute) = LIMIT_WORDS
            .iter()
            .find(|(words, _)| words.iter().all(has))?;
        let named = TRES_WORDS.iter().find(|(word, _)| has(word));
        let is_of_nodes = reason.replace("pernode", "").contains("node");
        Some(Self {
            is_of_qos: !reason.starts_with("assoc"),
            attribute: *attribute,
            tres: (named.map(|(_, tres)| *tres)).or(is_of_nodes.then_some("node")),
        })
    }

    pub fn names(&self, bound: &Bound) -> bool {
        self.is_of_qos == bound.holder.is_qos()
            && self.attribute == bound.key.attribute
            && self
                .tres
                .is_none_or(|tres| bound.key.item().starts_with(tres))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reason_tells_the_kind_of_record_the_limit_and_the_tres() {
        for (reason, wanted) in [
            ("AssocGrpGRES", (false, GrpTRES, Some("gres/"))),
            (
                "AssocGrpCPURunMinutesLimit",
                (false, GrpTRESRunMins, Some("cpu")),
            ),
            ("AssocMaxNodePerJobLimit", (false, MaxTRES, Some("node"))),
            ("AssocMaxUnknownPerNode", (false, MaxTRESPerNode, None)),
            ("AssocMaxJobsLimit", (false, MaxJobs, None)),
            (
                "QOSMaxMemoryMinutesPerJob",
                (true, MaxTRESMins, Some("mem")),
            ),
            ("QOSMaxWallDurationPerJobLimit", (true, MaxWall, None)),
            ("QOSMinBilling", (true, MinTRES, Some("billing"))),
            (
                "MaxGRESRunMinsPerUser",
                (true, MaxTRESRunMinsPU, Some("gres/")),
            ),
            ("MaxJobsPerAccount", (true, MaxJobsPA, None)),
        ] {
            let read = LimitReason::read(reason).unwrap();
            assert_eq!(
                (read.is_of_qos, read.attribute, read.tres),
                wanted,
                "{reason}"
            );
        }
        for other in [
            "Resources",
            "QOSNotAllowed",
            "MaxMemPerLimit",
            "PartitionNodeLimit",
        ] {
            assert!(LimitReason::read(other).is_none(), "{other}");
        }
    }
}
