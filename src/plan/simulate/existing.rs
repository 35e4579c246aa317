//! The values of an `add` that are for a record that exists. sacctmgr drops them, and may exit 0. Here each is either
//! stored or refused.

use std::slice;

use super::assign::{assign, holder, value_after};
use super::defaults::new_record;
use super::draft::{Draft, Unset};
use crate::finding::{Code, Finding, Fix};
use crate::input::{Assignment, Command, Op};
use crate::model::{Attribute, Key, RecordId, Settings, Value};
use crate::plan::tolerance::RequestKind;

struct Dropped {
    id: RecordId,
    key: Key,
    value: Option<Value>,
}

/// `existing` and `new` are the QOS or associations that the line names.
pub fn complete(draft: &mut Draft, command: &Command, existing: &[RecordId], new: &[RecordId]) {
    let state = draft.state;
    let mut dropped = Vec::new();
    for assignment in command
        .assignments
        .iter()
        .filter(|it| !it.key.attribute.is_of_wckeys())
    {
        // sacctmgr itself makes a new association the default.
        let is_default = assignment.key.attribute == Attribute::DefaultAccount;
        let hits = existing.iter().chain(if is_default { &[] } else { new });
        for hit in hits.filter(|hit| is_for(hit, assignment)) {
            let Some((id, key)) = holder(hit, &assignment.key) else {
                continue;
            };
            let Some(record) = draft
                .get(&id)
                .filter(|it| state.contains(&id) && !it.hidden)
            else {
                continue;
            };
            let value = value_after(&assignment.op, &id, &key, record, state);
            let bare = new_record(&id, command.name_for(Attribute::Parent), state);
            let lacks_it = record.holds(&key, None)
                || record.holds(&key, bare.own.get(&key))
                || matches!(&assignment.op, Op::Edit(edit) if edit.start.is_none());
            // A batch must run twice, and so must a portal's call. A person who types it is told.
            let is_mistaken = draft.kind == RequestKind::CommandLine
                && key.is_limit()
                && !draft.tolerance.odd_lines;
            if record.holds(&key, value.as_ref()) && !is_mistaken {
                draft.result.given.push((id, key));
            } else if lacks_it
                && (draft.kind == RequestKind::Batch || id != *hit && !new.is_empty())
            {
                draft.result.line.needs_repair = true;
                assign(draft, slice::from_ref(hit), assignment);
            } else {
                dropped.push(Dropped { id, key, value });
            }
        }
    }
    match (dropped.is_empty(), existing.first()) {
        (false, _) => refuse(draft, dropped, new.is_empty()),
        (true, Some(first)) if new.is_empty() => draft.report(Finding::new(
            Code::SKIPPED,
            format!("{first} exists already"),
        )),
        (true, _) => {}
    }
}

/// A default account applies only to the association in that account.
pub fn is_for(hit: &RecordId, assignment: &Assignment) -> bool {
    match (assignment.key.attribute, &assignment.op) {
        (Attribute::DefaultAccount, Op::Set(Value::Name(account))) => {
            hit.assoc().is_some_and(|assoc| assoc.account == *account)
        }
        _ => true,
    }
}

fn refuse(draft: &mut Draft, dropped: Vec<Dropped>, adds_nothing: bool) {
    let Dropped { id, key, .. } = &dropped[0];
    let what = if key.is_limit() {
        "limits as they are".to_owned()
    } else {
        format!("{} as it is", key.attribute.name())
    };
    let fault = Finding::new(
        Code::ALREADY_EXISTS,
        format!("{id} exists, and add would leave its {what}"),
    );
    // For such a line, sacctmgr itself says that it adds nothing, and exits 1.
    if draft.tolerance.odd_lines && adds_nothing && dropped.iter().all(|it| !it.key.is_limit()) {
        return draft.report(
            fault
                .help("use modify to change it")
                .into_warning(Code::SKIPPED),
        );
    }
    let is_one_modify = adds_nothing
        && dropped
            .iter()
            .all(|it| it.id == *id && it.key.cluster().is_none());
    let fault = match is_one_modify {
        true => fault.fix(Fix::Set(
            id.clone(),
            Settings::from_iter(dropped.iter().map(|it| (it.key.clone(), it.value.clone()))),
        )),
        false => fault.help("use modify for the records that exist"),
    };
    let values = dropped.into_iter().map(|it| (it.id, it.key)).collect();
    draft.result.unset = Some(Unset { values, fault });
}
