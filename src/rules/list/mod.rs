//! The one list of rules. Findings of one severity are shown in this order.

use super::rule::Rule;

/// `cargo fmt` does not look into this macro, so `.ci/run` checks the format of these files itself.
macro_rules! rules {
    ($($file:ident,)*) => {
        $(pub mod $file;)*
        pub const RULES: &[Rule] = &[$($file::RULE),*];
    };
}

rules! {
    not_permitted,
    in_use,
    collateral_delete,
    unstorable_text,
    kills_running_jobs,
    breaks_controller,
    many_records,
    never_expires,
    tiny_memory,
    zero_limit,
    wrapped_negative,
    untyped_gpu_escape,
    shared_gpu_escape,
    above_capacity,
    unknown_partition,
    unknown_user,
    untracked_tres,
    untyped_usage,
    limits_not_enforced,
    qos_overrides,
    tighter_limit_applies,
    inherited_limit,
    below_usage,
    not_reversible,
    strands_jobs,
    controller_differs,
    stale_lineage,
    rounded_value,
    overdue_change,
    partition_sibling,
    partition_defaults,
    temporary_value,
    not_checked,
}
