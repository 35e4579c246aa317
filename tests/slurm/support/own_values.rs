//! The database's columns under sacctmgr's names, so that releases and our own reports compare.

use super::State;

const COLUMNS: &str = "shares=Fairshare priority=Priority min_prio_thresh=MinPrioThresh qos=QOS delta_qos=QOS \
    def_qos_id=DefaultQOS parent_acct=Parent comment=Comment admin_level=AdminLevel coordinates=Coordinator \
    default=DefaultAccount description=Description organization=Organization flags=Flags preempt=Preempt \
    preempt_mode=PreemptMode grace_time=GraceTime usage_factor=UsageFactor usage_thres=UsageThreshold \
    limit_factor=LimitFactor wckeys=WCKeys default_wckey=DefaultWCKey federation=Federation features=Features";

/// By their bits.
const QOS_FLAGS: &str = "PartitionMinNodes PartitionMaxNodes PartitionTimeLimit EnforceUsageThreshold NoReserve \
    RequiresReservation DenyOnLimit OverPartQOS NoDecay UsageFactorSafe Relative";
const PREEMPT_MODES: &str = "suspend requeue - cancel - - - - - - - - - priority within gang";

/// Without the values that mean the same as none. A column that has no name here keeps its own.
pub fn own_values(state: &State) -> State {
    let mut own = State::new();
    for (key, value) in state {
        let (path, rest) = key.split_once(' ').unwrap_or((key, ""));
        let (column, item) = rest.split_at(rest.find(' ').unwrap_or(rest.len()));
        let field = COLUMNS
            .split(' ')
            .find_map(|pair| pair.strip_prefix(column)?.strip_prefix('='));
        let Some(field) = field else {
            own.insert(key.clone(), value.clone());
            continue;
        };
        let value = match (field, value.as_str()) {
            ("Fairshare", "2147483647") => "parent".to_owned(),
            ("AdminLevel", level) => {
                ["", "", "Operator", "Administrator"][level.parse::<usize>().unwrap()].to_owned()
            }
            ("Flags", bits) if path.starts_with("qos/") => words(bits, QOS_FLAGS),
            // slurmdbd's own bookkeeping on an association.
            ("Flags", "0" | "131072") => String::new(),
            ("PreemptMode", bits) => words(bits, PREEMPT_MODES),
            _ => value.clone(),
        };
        set_own(&mut own, path, &format!("{field}{item}"), &value);
    }
    own
}

pub fn set_own(state: &mut State, path: &str, field: &str, value: &str) {
    let is_none = match field {
        "Fairshare" | "UsageFactor" => value == "1",
        "Priority" | "GraceTime" => value == "0" && path.starts_with("qos/"),
        _ => false,
    };
    let key = format!("{path} {field}");
    if is_none || value.is_empty() {
        state.remove(&key);
    } else {
        state.insert(key, value.to_lowercase());
    }
}

fn words(bits: &str, all: &str) -> String {
    let bits: u64 = bits.parse().unwrap();
    let set = all
        .split(' ')
        .enumerate()
        .filter(|(bit, _)| bits >> bit & 1 == 1);
    let mut words = Vec::from_iter(set.map(|(_, word)| word.to_lowercase()));
    words.sort();
    words.join(",")
}
