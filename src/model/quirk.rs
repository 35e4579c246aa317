//! The one table of what differs between Slurm's releases. No other file holds a release number.

use super::release::Release;

/// The newest release whose keywords and values we know.
const NEWEST_KNOWN: Release = Release(26, 5, 0);

/// The start of a quirk that is older than every release that we support.
const ALWAYS: (u8, u8, u8) = (0, 0, 0);

/// The end of a quirk that the newest release still has.
const NEVER: (u8, u8, u8) = (u8::MAX, 0, 0);

/// The program whose release decides. During an upgrade, slurmdbd is newer than the other two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    Sacctmgr,
    Slurmdbd,
    Slurmctld,
}

pub struct QuirkRow {
    pub program: Program,
    /// The first release that has the quirk.
    first: Release,
    /// The first release that no longer has it.
    end: Release,
    /// The commit of Slurm that ends or begins the quirk, where we know it. The man page lists it.
    #[cfg(test)]
    pub commit: Option<&'static str>,
    #[cfg(test)]
    pub about: &'static str,
}

macro_rules! quirks {
    ($($quirk:ident, $program:ident, $releases:expr, $commit:literal, $about:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Quirk {
            $(#[doc = $about] $quirk),*
        }

        impl Quirk {
            #[cfg(test)]
            pub const ALL: &[Quirk] = &[$(Quirk::$quirk),*];
        }

        static ROWS: &[QuirkRow] = &[$(QuirkRow {
            program: Program::$program,
            first: release($releases.start),
            end: release($releases.end),
            #[cfg(test)]
            commit: if $commit.is_empty() { None } else { Some($commit) },
            #[cfg(test)]
            about: $about,
        }),*];
    };
}

const fn release((year, month, patch): (u8, u8, u8)) -> Release {
    Release(year, month, patch)
}

// Each range runs from the first release with the quirk up to the first release without it.
quirks! {
    LacksLimitFactor, Sacctmgr, ALWAYS..(21, 8, 0), "",
        "A QOS has no LimitFactor.";
    NeedsClusterToDeleteWcKeys, Sacctmgr, ALWAYS..(21, 8, 1), "",
        "A delete of wckeys goes wrong unless it names a cluster.";
    DropsValuesOfNewQos, Sacctmgr, ALWAYS..(21, 8, 6), "",
        "add qos drops MinPrioThresh, MaxJobsAccruePU and MaxJobsAccruePA.";
    LacksPreemptWithin, Sacctmgr, ALWAYS..(22, 5, 0), "",
        "There is no PreemptMode=within.";
    LacksComment, Sacctmgr, ALWAYS..(23, 2, 0), "",
        "An association has no Comment.";
    LacksJson, Sacctmgr, ALWAYS..(23, 2, 0), "",
        "There is no --json.";
    PrintsZerosWithoutAssoc, Sacctmgr, ALWAYS..(23, 2, 0), "8571be5dbc",
        "In a row without an association, show user and show account print 0 for each number of an association.";
    LacksLineage, Sacctmgr, ALWAYS..(23, 11, 0), "",
        "An association has no column Lineage.";
    LacksRelativeFlag, Sacctmgr, ALWAYS..(23, 11, 0), "",
        "There is no QOS flag Relative.";
    OnlyResetsQosUsage, Sacctmgr, ALWAYS..(23, 11, 0), "",
        "The RawUsage of a QOS can only be set to 0.";
    PicksAnyDefaultAccount, Sacctmgr, ALWAYS..(23, 11, 0), "",
        "When a new user is added to several accounts, any of them may become the default.";
    GivesNewUsersNoDefault, Sacctmgr, (22, 5, 0)..(23, 11, 0), "",
        "With AllowNoDefAcct, a new user gets a default account only if the command names one.";
    ChecksMembersDefaultQos, Sacctmgr, ALWAYS..(23, 11, 0), "",
        "An account's new DefaultQOS or QOS list is also tried on users who have their own default.";
    LacksAccountFlags, Sacctmgr, ALWAYS..(24, 5, 0), "",
        "An account has no Flags.";
    LacksShortSpellings, Sacctmgr, ALWAYS..(24, 5, 0), "",
        "Spellings such as MaxTRESPJ and MaxTRESPN are not known.";
    DelaysRequests, Sacctmgr, ALWAYS..(24, 11, 0), "",
        "Each request to slurmdbd waits about 90 ms for the network.";
    LacksPreemptPriority, Sacctmgr, ALWAYS..(25, 5, 0), "8900d4d859",
        "There is no PreemptMode=priority.";
    CutsTresAtHyphen, Sacctmgr, (25, 11, 0)..(25, 11, 6), "5d38d406c2",
        "A TRES name is cut at its hyphen, so gres/gpu:v100-32g sets gres/gpu:v100.";

    SkipsSubAccounts, Slurmdbd, ALWAYS..(23, 11, 0), "",
        "An account's new value is sent to slurmctld for all users below it, and not for its sub-accounts.";
    MoveRefillsEmptyLists, Slurmdbd, ALWAYS..(23, 11, 0), "",
        "After any move, slurmctld gives each association that may use no QOS the list of its parent.";
    KeepsDefaultAccounts, Slurmdbd, ALWAYS..(22, 5, 0), "",
        "delete account refuses a user's default account, even if it is the user's only one.";
    LeavesDefaultQosUnlisted, Slurmdbd, ALWAYS..(23, 11, 0), "",
        "The DefaultQOS of a new cluster is not added to its QOS list.";
    MixesRunMinsLists, Slurmdbd, ALWAYS..(24, 5, 0), "",
        "A new MaxTRESRunMinsPA is merged with the stored MaxTRESRunMinsPU, and not with its own list.";
    CorruptsQosLists, Slurmdbd, ALWAYS..(24, 5, 3), "6578e9224c",
        "Deleting a QOS corrupts the other entries of the lists that hold it.";
    RemembersPreemptList, Slurmdbd, ALWAYS..(24, 5, 4), "9552c3f8fd",
        "A Preempt list that was emptied still counts in the search for loops, until slurmdbd restarts.";
    KeepsPreemptIds, Slurmdbd, ALWAYS..(25, 5, 0), "",
        "The id of a deleted QOS stays in Preempt lists, and counts again when the QOS is added again.";
    DeletesQosWithJobs, Slurmdbd, ALWAYS..(25, 5, 0), "",
        "A QOS can be deleted while it has jobs.";
    HangsOnSeveralMoves, Slurmdbd, ALWAYS..(25, 5, 0), "",
        "Moving several accounts in one call can hang slurmdbd, on a cluster that is old or never registered.";
    PromotesNewParent, Slurmdbd, ALWAYS..(25, 5, 1), "",
        "An account can move under its own sub-account, which first takes the account's place.";
    RefusesMixedDefaults, Slurmdbd, (22, 5, 0)..(24, 11, 0), "",
        "A delete may be refused if it takes default associations together with others.";
    KeepsDefaultDespiteSetting, Slurmdbd, (22, 5, 0)..(25, 11, 0), "",
        "Even with AllowNoDefAcct, a default association may not be deleted while the user keeps another.";
    KeepsMarkedSiblings, Slurmdbd, (23, 2, 0)..(25, 11, 6), "a98ce99c5d",
        "A default association cannot be deleted while another in the same account stays.";
    DeletesByLineage, Slurmdbd, (23, 11, 0)..NEVER, "",
        "A delete takes each association whose lineage looks like that of what was named.";
    DeletesPartitionSiblings, Slurmdbd, (23, 11, 0)..(24, 5, 4), "a8956f5876",
        "Deleting a user's association without a partition also deletes those with one, in that account.";
    RenameLeavesOldLineage, Slurmdbd, (23, 11, 0)..(24, 11, 2), "f265ebff5f",
        "A renamed user keeps the old name in each lineage, so a delete by either name goes wrong.";
    ReachesOnlyChildren, Slurmdbd, (23, 11, 0)..(25, 5, 1), "62c516540c",
        "An account's new value is sent to slurmctld only for its direct children.";
    MoveKeepsOldValues, Slurmdbd, (23, 11, 0)..NEVER, "",
        "After a move, slurmctld is not sent the values that the account now inherits.";
    MoveLeavesOldLineage, Slurmdbd, (23, 11, 0)..(25, 5, 1), "62c516540c",
        "A move leaves the old lineage on what is under the account's sub-accounts.";
    NestedMoveLeavesOldLineage, Slurmdbd, (23, 11, 0)..NEVER, "",
        "If one call moves an account and another that is under it, what is under the second keeps a wrong lineage.";
    HidesPrivateData, Sacctmgr, (26, 5, 0)..NEVER, "",
        "show config prints the PrivateData of slurm.conf in the place of slurmdbd's.";
    ForgetsSubAccounts, Slurmdbd, (23, 11, 0)..(26, 5, 0), "",
        "The sub-accounts of a deleted association go too, and the daemons are not told.";
    BindsCoordinators, Slurmdbd, (24, 5, 0)..NEVER, "",
        "A coordinator may not raise a limit above the value that is in force.";
    DeletesAssocsExactly, Slurmdbd, (24, 5, 4)..(25, 11, 4), "1c3d3a898d",
        "A delete of single associations finds them by their exact lineage.";

    KeepsCopyOnReconfigure, Slurmctld, ALWAYS..(23, 11, 0), "",
        "scontrol reconfigure does not make slurmctld read the associations again.";
    SkipsUntypedUsage, Slurmctld, ALWAYS..(21, 8, 3), "",
        "A job without a GPU type is not charged to the type that it runs on.";
    AdmitsOnlyListedAccounts, Slurmctld, ALWAYS..(23, 2, 0), "",
        "AllowAccounts and DenyAccounts do not cover sub-accounts.";
    CountsCpusNodeByNode, Slurmctld, ALWAYS..(24, 11, 0), "",
        "DefCpuPerGPU counts the GPUs of each node, and not those of the job's fullest node.";
    IgnoresQosRunMins, Slurmctld, ALWAYS..(24, 5, 0), "",
        "MaxTRESRunMinsPU and MaxTRESRunMinsPA are stored, and not enforced.";
    CountsMemPerGpuLate, Slurmctld, ALWAYS..(25, 5, 0), "",
        "DefMemPerGPU does not count when a job is submitted, but only when it starts.";
    CountsCpusPerGpuLate, Slurmctld, ALWAYS..(24, 5, 0), "eeb557761e",
        "--cpus-per-gpu does not count when a job is submitted, but only when it starts.";
    NamesNodesByTasks, Slurmctld, (26, 5, 0)..NEVER, "496893603b",
        "A job that names its tasks counts as naming up to that many nodes, so PartitionMaxNodes frees it from MaxNodes.";
    ChecksPartitionQosLists, Slurmctld, (25, 11, 0)..NEVER, "",
        "slurmctld does not start if AllowQos or DenyQos names a QOS that does not exist.";
}

impl Quirk {
    pub fn row(self) -> &'static QuirkRow {
        &ROWS[self as usize]
    }

    /// Whether this release of the row's program has the quirk. An unknown release counts as the newest.
    pub fn is_in(self, release: Option<Release>) -> bool {
        let QuirkRow { first, end, .. } = *self.row();
        (first..end).contains(&release.unwrap_or(NEWEST_KNOWN))
    }

    pub fn end(self) -> Release {
        self.row().end
    }

    /// The releases that have the quirk, in words.
    pub fn releases(self) -> String {
        match *self.row() {
            QuirkRow { first, end, .. } if first == release(ALWAYS) => format!("before {end}"),
            QuirkRow { first, end, .. } if end == release(NEVER) => format!("from {first}"),
            QuirkRow { first, end, .. } => format!("from {first}, before {end}"),
        }
    }
}

impl Release {
    /// Whether the release may have keywords and values that we do not know.
    pub fn is_newer_than_known(self) -> bool {
        self.without_patch() > NEWEST_KNOWN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_release_ends_a_quirk() {
        let has = |version| Quirk::MoveLeavesOldLineage.is_in(Release::parse(version));
        assert!(has("23.11.0") && has("24.11.7") && has("25.05.0"));
        assert!(!has("23.02.8") && !has("25.05.1") && !has("25.05.9-0pre1") && !has("unknown"));
    }

    #[test]
    fn a_patch_of_the_newest_release_is_known() {
        assert!(!Release(26, 5, 9).is_newer_than_known());
        assert!(Release(26, 11, 0).is_newer_than_known());
    }
}
