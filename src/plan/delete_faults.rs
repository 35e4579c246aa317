//! The releases whose deletes go wrong, each in its own way. The ends of each range are the first
//! and the last that may have the fault: not all between were tried.

use std::ops::RangeInclusive;

use crate::model::Release;

/// `delete account` refuses a user's default account, even the user's only one.
pub const KEEP_DEFAULT_ACCOUNTS: RangeInclusive<Release> = Release::OLDEST..=Release(21, 8);

/// A delete may be refused if it takes associations with the default mark together with others.
pub const REFUSE_MIXED_DEFAULTS: RangeInclusive<Release> = Release(22, 5)..=Release(24, 5);

/// No association with the default mark goes while another in the same account stays.
pub const KEEP_MARKED_SIBLINGS: RangeInclusive<Release> = Release(23, 2)..=Release(25, 11);

/// With an account's association go those of its sub-accounts, and the daemons are not told.
/// slurmctld lets their users submit on, and slurmdbd refuses to add them again.
pub const FORGET_SUB_ACCOUNTS: RangeInclusive<Release> = Release(23, 11)..=Release(25, 11);

/// Deleting a QOS corrupts the lists that hold it.
pub const CORRUPT_QOS_LISTS: RangeInclusive<Release> = Release::OLDEST..=Release(24, 5);

/// Its id stays in Preempt lists, and counts again when the name is added again.
pub const KEEP_PREEMPT: RangeInclusive<Release> = Release::OLDEST..=Release(24, 11);
