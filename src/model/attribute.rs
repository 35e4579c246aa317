//! The one table of what a record can hold. A new key is a row here, and its spelling in
//! `input/keywords.rs`.

use super::id::Kind::{self, Account, Association, Cluster, Qos, User};
use super::quirk::Quirk;
use super::shape::Members::{Free, Names, Words};
use super::shape::Shape::{self, *};

const ON_ASSOC: &[Kind] = &[Association];
const ON_QOS: &[Kind] = &[Qos];
const ON_BOTH: &[Kind] = &[Association, Qos];

const ADMIN_LEVELS: &[&str] = &["Operator", "Administrator"];
const CLASSES: &[&str] = &["Capability", "Capacity", "Capapacity"];
const PREEMPT_MODES: &[&str] = &["cancel", "gang", "priority", "requeue", "suspend", "within"];
const QOS_FLAGS: &[&str] = &[
    "DenyOnLimit",
    "EnforceUsageThreshold",
    "NoDecay",
    "NoReserve",
    "OverPartQOS",
    "PartitionMaxNodes",
    "PartitionMinNodes",
    "PartitionTimeLimit",
    "Relative",
    "RequiresReservation",
    "UsageFactorSafe",
];

macro_rules! attributes {
    ($($attribute:ident = $row:expr;)*) => {
        /// In the order in which screens list them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(clippy::upper_case_acronyms, reason = "Slurm's own spelling")]
        pub enum Attribute { $($attribute),* }

        impl Attribute {
            pub const ALL: &[Attribute] = &[$(Attribute::$attribute),*];
        }

        static ROWS: &[Row] = &[$($row.or_named(stringify!($attribute))),*];
    };
}

attributes! {
    GrpTRES = limit(ON_BOTH, TresList, "all running jobs together").sum(Sum::Subtree);
    MaxTRES = limit(ON_BOTH, TresList, "per job");
    MaxTRESPerNode = limit(ON_BOTH, TresList, "per node of a job");
    MaxTRESPU = limit(ON_QOS, TresList, "per user").sum(Sum::PerUser);
    MaxTRESPA = limit(ON_QOS, TresList, "per account").sum(Sum::PerAccount);
    MinTRES = limit(ON_QOS, TresList, "least per job");
    GrpTRESMins = limit(ON_BOTH, TresMinutes, "minutes used, until decay or reset").sum(Sum::Subtree);
    GrpTRESRunMins = limit(ON_BOTH, TresMinutes, "minutes left to running jobs").sum(Sum::Subtree);
    MaxTRESMins = limit(ON_BOTH, TresMinutes, "minutes per job");
    MaxTRESRunMins = limit(ON_ASSOC, TresMinutes, "running minutes, not enforced");
    MaxTRESRunMinsPU = limit(ON_QOS, TresMinutes, "running minutes per user").sum(Sum::PerUser);
    MaxTRESRunMinsPA = limit(ON_QOS, TresMinutes, "running minutes per account").sum(Sum::PerAccount);
    GrpJobs = limit(ON_BOTH, Count, "running jobs together").sum(Sum::Subtree);
    GrpJobsAccrue = limit(ON_BOTH, Count, "jobs gaining age together").sum(Sum::Subtree);
    GrpSubmitJobs = limit(ON_BOTH, Count, "queued and running jobs together").sum(Sum::Subtree);
    MaxJobs = limit(ON_ASSOC, Count, "running jobs per user");
    MaxJobsAccrue = limit(ON_ASSOC, Count, "jobs gaining age per user");
    MaxSubmitJobs = limit(ON_ASSOC, Count, "queued and running jobs per user");
    MaxJobsPU = limit(ON_QOS, Count, "running jobs per user").sum(Sum::PerUser);
    MaxJobsPA = limit(ON_QOS, Count, "running jobs per account").sum(Sum::PerAccount);
    MaxJobsAccruePU = limit(ON_QOS, Count, "jobs gaining age per user").sum(Sum::PerUser)
        .dropped_by(Quirk::DropsValuesOfNewQos);
    MaxJobsAccruePA = limit(ON_QOS, Count, "jobs gaining age per account").sum(Sum::PerAccount)
        .dropped_by(Quirk::DropsValuesOfNewQos);
    MaxSubmitJobsPU = limit(ON_QOS, Count, "queued and running jobs per user").sum(Sum::PerUser);
    MaxSubmitJobsPA = limit(ON_QOS, Count, "queued and running jobs per account").sum(Sum::PerAccount);
    GrpWall = limit(ON_BOTH, Minutes, "run time used, until decay or reset").sum(Sum::Subtree);
    MaxWall = limit(ON_BOTH, Minutes, "run time per job");

    Parent = other(ON_ASSOC, NameOf(Account), "the account above")
        .column("ParentName").never_cleared().own_call();
    Fairshare = other(ON_ASSOC, Shares, "shares of the parent's, or parent").default(1).unset("1");
    Priority = other(ON_ASSOC, Count, "added to a job's priority").inherited();
    QOS = other(ON_ASSOC, QosList, "the QOS that jobs may use").inherited().cleared_by("");
    DefaultQOS = other(ON_ASSOC, NameOf(Qos), "for jobs that name none").inherited();
    MinPrioThresh = other(ON_ASSOC, Count, "least priority to reserve nodes").inherited();
    Comment = other(ON_ASSOC, Text, "free text").cleared_by("").absent_with(Quirk::LacksComment);

    AdminLevel = other(&[User], OneOf(ADMIN_LEVELS), "rights over the whole site")
        .cleared_by("None").unset("None");
    DefaultAccount = other(&[User], NameOf(Account), "for jobs that name none")
        .by_cluster().never_cleared().own_call();
    WCKeys = other(&[User], SetOf(Free), "the user's wckeys").by_cluster().cleared_by("").own_call();
    DefaultWCKey = other(&[User], Word, "the wckey of jobs that name none")
        .by_cluster().never_cleared().own_call();
    // It has commands of its own. Rights that come from a parent account are not in it.
    Coordinator = other(&[User], SetOf(Names(Account)), "the accounts that the user coordinates")
        .column("Coordinators").cleared_by("").own_call();
    Description = other(&[Account, Qos], Text, "free text").cleared_by("");
    Organization = other(&[Account], Text, "free text").cleared_by("");
    AccountFlags = other(&[Account], SetOf(Words(&["UsersAreCoords"])), "options of the account")
        .named("Flags").cleared_by("NoUsersAreCoords").unset("None").own_call()
        .absent_with(Quirk::LacksAccountFlags);
    Classification = other(&[Cluster], OneOf(CLASSES), "the kind of machine").never_cleared();
    Federation = other(&[Cluster], Word, "the federation that it is in").cleared_by("").own_call();
    Features = other(&[Cluster], SetOf(Free), "what federated jobs can ask for").cleared_by("").own_call();

    QosPriority = other(ON_QOS, Count, "added to a job's priority").named("Priority").default(0);
    QosMinPrioThresh = other(ON_QOS, Count, "least priority to reserve nodes")
        .named("MinPrioThresh").dropped_by(Quirk::DropsValuesOfNewQos);
    QosFlags = other(ON_QOS, SetOf(Words(QOS_FLAGS)), "options of the QOS").named("Flags");
    Preempt = other(ON_QOS, SetOf(Names(Qos)), "the QOS that it can preempt")
        .cleared_by("").own_call();
    PreemptMode = other(ON_QOS, SetOf(Words(PREEMPT_MODES)), "how its jobs are preempted")
        .cleared_by("cluster").unset("cluster");
    PreemptExemptTime = other(ON_QOS, Duration, "run time before a job can be preempted");
    GraceTime = other(ON_QOS, Seconds, "seconds left to a preempted job").default(0).unset("00:00:00");
    UsageFactor = other(ON_QOS, Decimal, "multiplies the usage that is charged")
        .default(Shape::ONE).unset("1.000000");
    UsageThreshold = other(ON_QOS, Decimal, "least fair share to start jobs");
    LimitFactor = other(ON_QOS, Decimal, "multiplies the association's TRES limits")
        .absent_with(Quirk::LacksLimitFactor);
}

/// Over which jobs slurmctld keeps a sum against a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sum {
    /// A Grp limit. It is not inherited: it binds the whole subtree as one.
    Subtree,
    PerUser,
    PerAccount,
}

#[derive(Clone, Copy, Debug)]
pub struct Row {
    /// As every release takes it after `set`.
    pub name: &'static str,
    /// As every release takes it in `format=`.
    pub column: &'static str,
    pub kinds: &'static [Kind],
    pub shape: Shape,
    pub is_limit: bool,
    /// An association without its own value has its parent's.
    pub is_inherited: bool,
    /// A user has one value for each cluster.
    pub is_by_cluster: bool,
    pub sum: Option<Sum>,
    /// The value that removes the own one.
    pub cleared_by: Option<&'static str>,
    /// What `show` prints where there is no own value, if not an empty cell.
    pub unset: &'static str,
    /// The number that means the same as no own value.
    pub default: Option<u64>,
    /// sacctmgr mishandles it beside other keys, or in an `add`.
    pub needs_own_call: bool,
    /// The releases that do not have the key.
    pub absent_with: Option<Quirk>,
    /// The releases whose `add` drops the value.
    pub dropped_by: Option<Quirk>,
    pub about: &'static str,
}

const fn other(kinds: &'static [Kind], shape: Shape, about: &'static str) -> Row {
    Row {
        name: "",
        column: "",
        kinds,
        shape,
        is_limit: false,
        is_inherited: false,
        is_by_cluster: false,
        sum: None,
        cleared_by: Some("-1"),
        unset: "",
        default: None,
        needs_own_call: false,
        absent_with: None,
        dropped_by: None,
        about,
    }
}

const fn limit(kinds: &'static [Kind], shape: Shape, about: &'static str) -> Row {
    Row {
        is_limit: true,
        is_inherited: true,
        ..other(kinds, shape, about)
    }
}

impl Row {
    const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    const fn column(self, column: &'static str) -> Self {
        Self { column, ..self }
    }

    const fn inherited(self) -> Self {
        Self {
            is_inherited: true,
            ..self
        }
    }

    const fn sum(mut self, sum: Sum) -> Self {
        self.is_inherited = !matches!(sum, Sum::Subtree);
        self.sum = Some(sum);
        self
    }

    const fn cleared_by(mut self, word: &'static str) -> Self {
        self.cleared_by = Some(word);
        self
    }

    const fn never_cleared(mut self) -> Self {
        self.cleared_by = None;
        self
    }

    const fn unset(self, unset: &'static str) -> Self {
        Self { unset, ..self }
    }

    const fn default(mut self, number: u64) -> Self {
        self.default = Some(number);
        self
    }

    const fn by_cluster(mut self) -> Self {
        self.is_by_cluster = true;
        self
    }

    const fn own_call(mut self) -> Self {
        self.needs_own_call = true;
        self
    }

    const fn absent_with(mut self, quirk: Quirk) -> Self {
        self.absent_with = Some(quirk);
        self
    }

    const fn dropped_by(mut self, quirk: Quirk) -> Self {
        self.dropped_by = Some(quirk);
        self
    }

    const fn or_named(mut self, name: &'static str) -> Self {
        if self.name.is_empty() {
            self.name = name;
        }
        if self.column.is_empty() {
            self.column = self.name;
        }
        self
    }
}

impl Attribute {
    pub fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub fn of(kind: Kind) -> impl Iterator<Item = Attribute> + Clone {
        Self::ALL
            .iter()
            .copied()
            .filter(move |attribute| attribute.is_on(kind))
    }

    pub fn limits() -> impl Iterator<Item = Attribute> + Clone {
        Self::ALL
            .iter()
            .copied()
            .filter(|attribute| attribute.is_limit())
    }

    pub fn limit_named(name: &str) -> Option<Attribute> {
        Self::limits().find(|attribute| attribute.name() == name)
    }

    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn shape(self) -> Shape {
        self.row().shape
    }

    pub fn is_on(self, kind: Kind) -> bool {
        self.row().kinds.contains(&kind)
    }

    pub fn is_limit(self) -> bool {
        self.row().is_limit
    }

    pub fn is_of_wckeys(self) -> bool {
        matches!(self, Self::WCKeys | Self::DefaultWCKey)
    }

    pub fn is_group(self) -> bool {
        self.row().sum == Some(Sum::Subtree)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn no_kind_has_a_name_or_a_column_twice() {
        for kind in [Cluster, Qos, Account, User, Association] {
            let count = Attribute::of(kind).count();
            let names: BTreeSet<_> = Attribute::of(kind).map(Attribute::name).collect();
            let columns: BTreeSet<_> = Attribute::of(kind).map(|it| it.row().column).collect();
            assert!(
                count > 0 && names.len() == count && columns.len() == count,
                "{kind:?}"
            );
        }
    }

    #[test]
    fn the_name_of_a_limit_tells_what_is_summed() {
        for limit in Attribute::limits() {
            let sum = match limit.name() {
                name if name.starts_with("Grp") => Some(Sum::Subtree),
                name if name.ends_with("PU") => Some(Sum::PerUser),
                name if name.ends_with("PA") => Some(Sum::PerAccount),
                _ => None,
            };
            assert_eq!(limit.row().sum, sum, "{limit:?}");
        }
    }
}
