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
        /// The keys that a record can hold, in the order in which screens list them.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[allow(clippy::upper_case_acronyms, reason = "Slurm's own spelling")]
        pub enum Attribute { $($attribute),* }

        impl Attribute {
            pub const ALL: &[Attribute] = &[$(Attribute::$attribute),*];
        }

        static ROWS: &[AttributeRow] = &[$($row.or_named(stringify!($attribute))),*];
    };
}

attributes! {
    GrpTRES = limit(ON_BOTH, TresList, "grp_tres", "all running jobs together")
        .sum(Sum::Subtree).json("/max/tres/total", "/max/tres/total");
    MaxTRES = limit(ON_BOTH, TresList, "max_tres_pj", "per job")
        .json("/max/tres/per/job", "/max/tres/per/job");
    MaxTRESPerNode = limit(ON_BOTH, TresList, "max_tres_pn", "per node of a job")
        .json("/max/tres/per/node", "/max/tres/per/node");
    MaxTRESPU = limit(ON_QOS, TresList, "max_tres_pu", "per user")
        .sum(Sum::PerUser).json("", "/max/tres/per/user");
    MaxTRESPA = limit(ON_QOS, TresList, "max_tres_pa", "per account")
        .sum(Sum::PerAccount).json("", "/max/tres/per/account");
    MinTRES = limit(ON_QOS, TresList, "min_tres_pj", "least per job").json("", "/min/tres/per/job");
    GrpTRESMins = limit(ON_BOTH, TresMinutes, "grp_tres_mins", "minutes used, until decay or reset")
        .sum(Sum::Subtree).json("/max/tres/group/minutes", "/max/tres/minutes/total");
    GrpTRESRunMins = limit(ON_BOTH, TresMinutes, "grp_tres_run_mins", "minutes left to running jobs")
        .sum(Sum::Subtree).json("/max/tres/group/active", "/max/tres/minutes/per/qos");
    MaxTRESMins = limit(ON_BOTH, TresMinutes, "max_tres_mins_pj", "minutes per job")
        .json("/max/tres/minutes/per/job", "/max/tres/minutes/per/job");
    MaxTRESRunMins = limit(ON_ASSOC, TresMinutes, "max_tres_run_mins", "running minutes, not enforced")
        .json("/max/tres/minutes/total", "");
    MaxTRESRunMinsPU = limit(ON_QOS, TresMinutes, "max_tres_run_mins_pu", "running minutes per user")
        .sum(Sum::PerUser).json("", "/max/tres/minutes/per/user");
    MaxTRESRunMinsPA = limit(ON_QOS, TresMinutes, "max_tres_run_mins_pa", "running minutes per account")
        .sum(Sum::PerAccount).json("", "/max/tres/minutes/per/account");
    GrpJobs = limit(ON_BOTH, Count, "grp_jobs", "running jobs together").sum(Sum::Subtree);
    GrpJobsAccrue = limit(ON_BOTH, Count, "grp_jobs_accrue", "jobs gaining age together").sum(Sum::Subtree);
    GrpSubmitJobs = limit(ON_BOTH, Count, "grp_submit_jobs", "queued and running jobs together")
        .sum(Sum::Subtree);
    MaxJobs = limit(ON_ASSOC, Count, "max_jobs", "running jobs per user");
    MaxJobsAccrue = limit(ON_ASSOC, Count, "max_jobs_accrue", "jobs gaining age per user");
    MaxSubmitJobs = limit(ON_ASSOC, Count, "max_submit_jobs", "queued and running jobs per user");
    MaxJobsPU = limit(ON_QOS, Count, "max_jobs_per_user", "running jobs per user").sum(Sum::PerUser);
    MaxJobsPA = limit(ON_QOS, Count, "max_jobs_pa", "running jobs per account").sum(Sum::PerAccount);
    MaxJobsAccruePU = limit(ON_QOS, Count, "max_jobs_accrue_pu", "jobs gaining age per user")
        .sum(Sum::PerUser).dropped_by(Quirk::DropsValuesOfNewQos);
    MaxJobsAccruePA = limit(ON_QOS, Count, "max_jobs_accrue_pa", "jobs gaining age per account")
        .sum(Sum::PerAccount).dropped_by(Quirk::DropsValuesOfNewQos);
    MaxSubmitJobsPU = limit(ON_QOS, Count, "max_submit_jobs_per_user", "queued and running jobs per user")
        .sum(Sum::PerUser);
    MaxSubmitJobsPA = limit(ON_QOS, Count, "max_submit_jobs_pa", "queued and running jobs per account")
        .sum(Sum::PerAccount);
    GrpWall = limit(ON_BOTH, Minutes, "grp_wall", "run time used, until decay or reset").sum(Sum::Subtree);
    MaxWall = limit(ON_BOTH, Minutes, "max_wall_pj", "run time per job")
        .stored_on_qos("max_wall_duration_per_job");

    Parent = other(ON_ASSOC, NameOf(Account), "parent_acct", "the account above")
        .column("ParentName").never_cleared().own_call();
    Fairshare = other(ON_ASSOC, Shares, "shares", "shares of the parent's, or parent").default(1).unset("1");
    Priority = other(ON_ASSOC, Count, "priority", "added to a job's priority").inherited();
    QOS = other(ON_ASSOC, QosList, "qos", "the QOS that jobs may use").inherited().cleared_by("");
    DefaultQOS = other(ON_ASSOC, NameOf(Qos), "def_qos_id", "for jobs that name none").inherited();
    MinPrioThresh = other(ON_ASSOC, Count, "min_prio_thresh", "least priority to reserve nodes").inherited();
    Comment = other(ON_ASSOC, Text, "comment", "free text").cleared_by("").absent_with(Quirk::LacksComment);

    AdminLevel = other(&[User], OneOf(ADMIN_LEVELS), "admin_level", "rights over the whole site")
        .cleared_by("None").unset("None").numbered(&[2, 3]);
    DefaultAccount = other(&[User], NameOf(Account), "default on ", "for jobs that name none")
        .by_cluster().never_cleared().own_call();
    WCKeys = other(&[User], SetOf(Free), "wckeys on ", "the user's wckeys")
        .by_cluster().cleared_by("").own_call();
    DefaultWCKey = other(&[User], Word, "default wckey on ", "the wckey of jobs that name none")
        .by_cluster().never_cleared().own_call();
    // This key has commands of its own. It does not hold the rights that come from a parent account.
    Coordinator = other(&[User], SetOf(Names(Account)), "coordinates", "the accounts that the user coordinates")
        .column("Coordinators").cleared_by("").own_call();
    Description = other(&[Account, Qos], Text, "description", "free text").cleared_by("");
    Organization = other(&[Account], Text, "organization", "free text").cleared_by("");
    AccountFlags = other(&[Account], SetOf(Words(&["UsersAreCoords"])), "flags", "options of the account")
        .named("Flags").cleared_by("NoUsersAreCoords").unset("None").own_call().absent_with(Quirk::LacksAccountFlags).numbered(&[1 << 16]);
    Classification = other(&[Cluster], OneOf(CLASSES), "classification", "the kind of machine")
        .never_cleared().numbered(&[1, 2, 3]);
    Federation = other(&[Cluster], Word, "federation", "the federation that it is in")
        .cleared_by("").own_call();
    Features = other(&[Cluster], SetOf(Free), "features", "what federated jobs can ask for")
        .cleared_by("").own_call();

    QosPriority = other(ON_QOS, Count, "priority", "added to a job's priority").named("Priority").default(0);
    QosMinPrioThresh = other(ON_QOS, Count, "min_prio_thresh", "least priority to reserve nodes")
        .named("MinPrioThresh").dropped_by(Quirk::DropsValuesOfNewQos);
    QosFlags = other(ON_QOS, SetOf(Words(QOS_FLAGS)), "flags", "options of the QOS")
        .named("Flags").numbered(&[64, 8, 256, 16, 128, 2, 1, 4, 1024, 32, 512]);
    Preempt = other(ON_QOS, SetOf(Names(Qos)), "preempt", "the QOS that it can preempt")
        .cleared_by("").own_call();
    PreemptMode = other(ON_QOS, SetOf(Words(PREEMPT_MODES)), "preempt_mode", "how its jobs are preempted")
        .cleared_by("cluster").unset("cluster").numbered(&[8, 1 << 15, 1 << 13, 2, 1, 1 << 14]);
    PreemptExemptTime = other(ON_QOS, Duration, "preempt_exempt_time", "run time before a job can be preempted")
        ;
    GraceTime = other(ON_QOS, Seconds, "grace_time", "seconds left to a preempted job")
        .default(0).unset("00:00:00");
    UsageFactor = other(ON_QOS, Decimal, "usage_factor", "multiplies the usage that is charged")
        .default(Shape::ONE).unset("1.000000");
    UsageThreshold = other(ON_QOS, Decimal, "usage_thres", "least fair share to start jobs");
    LimitFactor = other(ON_QOS, Decimal, "limit_factor", "multiplies the association's TRES limits")
        .absent_with(Quirk::LacksLimitFactor);
}

/// Over which jobs slurmctld keeps a sum against a limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sum {
    /// A Grp limit binds the whole subtree as one, so it is not inherited.
    Subtree,
    PerUser,
    PerAccount,
}

#[derive(Clone, Copy, Debug)]
pub struct AttributeRow {
    /// The key's name, as every release takes it after `set`.
    pub name: &'static str,
    /// The key's column in slurmdbd's database. Values that are kept in other tables have a name of ours.
    stored_as: &'static str,
    stored_on_qos: Option<&'static str>,
    /// Where `sacctmgr --json` has the TRES list: in an association, and under the `limits` of a QOS.
    pub json: [&'static str; 2],
    /// The number or the bit that the database holds for each word of the shape, in their order.
    pub numbers: &'static [u64],
    /// The key's name, as every release takes it in `format=`.
    pub column: &'static str,
    pub kinds: &'static [Kind],
    pub shape: Shape,
    pub is_limit: bool,
    /// Whether an association without its own value has its parent's.
    pub is_inherited: bool,
    /// Whether a user has one value for each cluster.
    pub is_by_cluster: bool,
    pub sum: Option<Sum>,
    /// The word that removes the own value.
    pub cleared_by: Option<&'static str>,
    /// What `show` prints where there is no own value, if not an empty cell.
    pub unset: &'static str,
    /// The number that means the same as no own value.
    pub default: Option<u64>,
    /// Whether sacctmgr mishandles the key beside other keys, or in an `add`.
    pub needs_own_call: bool,
    /// The releases that do not have the key.
    pub absent_with: Option<Quirk>,
    /// The releases whose `add` drops the value.
    pub dropped_by: Option<Quirk>,
    pub about: &'static str,
}

const fn other(
    kinds: &'static [Kind],
    shape: Shape,
    stored_as: &'static str,
    about: &'static str,
) -> AttributeRow {
    AttributeRow {
        name: "",
        stored_as,
        stored_on_qos: None,
        json: ["", ""],
        numbers: &[],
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

const fn limit(
    kinds: &'static [Kind],
    shape: Shape,
    stored_as: &'static str,
    about: &'static str,
) -> AttributeRow {
    AttributeRow {
        is_limit: true,
        is_inherited: true,
        ..other(kinds, shape, stored_as, about)
    }
}

impl AttributeRow {
    const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    const fn column(self, column: &'static str) -> Self {
        Self { column, ..self }
    }

    const fn stored_on_qos(mut self, column: &'static str) -> Self {
        self.stored_on_qos = Some(column);
        self
    }

    const fn json(mut self, of_assoc: &'static str, of_qos: &'static str) -> Self {
        self.json = [of_assoc, of_qos];
        self
    }

    const fn numbered(self, numbers: &'static [u64]) -> Self {
        Self { numbers, ..self }
    }

    const fn inherited(mut self) -> Self {
        self.is_inherited = true;
        self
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
    pub fn row(self) -> &'static AttributeRow {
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

    pub fn database_column(self, kind: Kind) -> &'static str {
        match (self.row().stored_on_qos, kind) {
            (Some(column), Qos) => column,
            _ => self.row().stored_as,
        }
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

    /// Whether `scontrol show assoc_mgr` gives this value of a record. It gives no QOS list, for one.
    pub fn is_shown_by_controller(self) -> bool {
        match self {
            Self::Priority | Self::MinPrioThresh | Self::Fairshare | Self::Parent => true,
            Self::QosPriority | Self::QosMinPrioThresh => true,
            Self::MaxTRESRunMins => false,
            _ => self.is_limit() && matches!(self.row().sum, None | Some(Sum::Subtree)),
        }
    }

    pub fn is_of_wckeys(self) -> bool {
        matches!(self, Self::WCKeys | Self::DefaultWCKey)
    }

    /// Whether a value that is no limit has a say in which limits hold for a job, or in what they come to.
    pub fn decides_on_jobs(self) -> bool {
        matches!(
            self,
            Self::Parent | Self::QOS | Self::QosFlags | Self::LimitFactor | Self::UsageFactor
        )
    }

    pub fn counts_submitted_jobs(self) -> bool {
        matches!(
            self,
            Self::GrpSubmitJobs
                | Self::MaxSubmitJobs
                | Self::MaxSubmitJobsPU
                | Self::MaxSubmitJobsPA
        )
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
