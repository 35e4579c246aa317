//! What an undo does about the parts that it cannot revert.

use super::reversal::{Reversal, UndoKind};
use crate::finding::{Code, Finding};
use crate::model::{Attribute, RecordId, qos_list};
use crate::plan::simulate::draft::{Draft, Simulated};

/// Leaves out a request that cannot be done, and keeps its errors as conflicts.
pub fn unless_impossible(mut result: Simulated) -> Simulated {
    if !result
        .findings
        .iter()
        .any(|it| it.is_error() && it.code != Code::UNDO_CONFLICT)
    {
        return result;
    }
    let errors = result.findings.iter_mut().filter(|it| it.is_error());
    errors.for_each(|error| error.code = Code::UNDO_CONFLICT);
    Simulated {
        findings: result.findings,
        ..Simulated::default()
    }
}

/// A conflict stops an undo only if nothing else is left to do, and it never stops an expiry.
pub fn judge(reversal: &Reversal, has_other_work: bool, findings: Vec<Finding>) -> Vec<Finding> {
    let goes_on = has_other_work || reversal.role == UndoKind::Expiry;
    let judged = |it: Finding| {
        if goes_on && it.is_error() {
            it.into_warning(Code::NOT_REVERTED)
        } else {
            it
        }
    };
    findings.into_iter().map(judged).collect()
}

/// Slurm's own check misses cases, so a deleted record may have had a default QOS outside its
/// list. It cannot be added again with that default.
pub fn drop_default_outside_list(draft: &mut Draft, id: &RecordId) {
    let state = draft.state;
    let Some(record) = draft.get_mut(id) else {
        return;
    };
    let inherited = record
        .parent_of(id)
        .map(|it| state.allowed_qos(&it))
        .unwrap_or_default();
    let allowed = qos_list::allowed(record.members(Attribute::QOS), inherited);
    if let Some(default) = record.name(Attribute::DefaultQOS)
        && !allowed.contains(default)
    {
        let why =
            format!("{id} comes back without DefaultQOS={default}, which is not in its QOS list");
        record.set(&Attribute::DefaultQOS.into(), None);
        draft.report(Finding::new(Code::NOT_REVERTED, why));
    }
}
