//! A read-back may find the work of somebody who wrote just after us. Slurm's log tells that from a write that went wrong.

use super::logged::{LoggedChange, PlainWrite};
use crate::model::{Key, Value};
use crate::plan::{Difference, Plan, Unplanned};

/// Finds the other write that left the stored value. `log` starts just before our own write.
pub fn other_write<'a>(
    log: &'a [PlainWrite],
    plan: &Plan,
    difference: &Difference,
) -> Option<&'a PlainWrite> {
    let Unplanned::Value { key, stored, .. } = &difference.what else {
        return None;
    };
    let leaves = |write: &PlainWrite, key: &Key, value: &Option<Value>| {
        let mut changes = write.changes.iter().filter(|it| it.id == difference.id);
        changes.any(|it| match &it.what {
            LoggedChange::Value {
                key: logged, after, ..
            } => {
                (logged == key || !after.is_known() && logged.attribute == key.attribute)
                    && after.may_be(key, value.as_ref())
            }
            _ => false,
        })
    };
    let mut updates = plan.targets.get(&difference.id)?.updates();
    let is_planned = updates.iter().any(|it| it.key == *key);
    updates.retain(|it| !is_planned || it.key == *key);
    let is_ours = |write: &PlainWrite| updates.iter().any(|it| leaves(write, &it.key, &it.after));
    let ours = log.iter().position(is_ours)?;
    let mut others = log
        .iter()
        .enumerate()
        .filter(|(at, _)| *at > ours || !is_planned && *at < ours);
    others
        .rfind(|(_, write)| leaves(write, key, stored))
        .map(|(_, write)| write)
}
