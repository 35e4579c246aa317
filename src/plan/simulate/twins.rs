//! A name that is new to us may be an old one to Slurm's database.

use super::draft::Draft;
use crate::finding::{Code, Finding};
use crate::input::Command;
use crate::model::collation::{KEY_LENGTH, are_twins};
use crate::model::{Entity, Name, RecordId, Snapshot};
use crate::plan::change::Change;
use crate::plan::tolerance::RequestKind;
use crate::text::quoted;

/// Returns the error if this change would overwrite another record.
pub fn overwritten_by(change: &Change, state: &Snapshot) -> Option<Finding> {
    let id = match change {
        Change::Create(id, _) => id.clone(),
        Change::Rename { to, .. } => RecordId::User(to.clone()),
        Change::Update(..) | Change::Delete(..) => return None,
    };
    if let Some(assoc) = id.assoc() {
        let mut siblings = state.partition_siblings(assoc);
        let twin = siblings.find(|it| are_twins(&it.partition, &assoc.partition, KEY_LENGTH))?;
        return Some(would_overwrite(
            "partition",
            &assoc.partition,
            &twin.partition,
        ));
    }
    let twin = state.twin_of(&id, KEY_LENGTH)?;
    // A user may be renamed to a twin of the old name, since it stays one record.
    let is_own =
        matches!(change, Change::Rename { from, .. } if *from == twin || from == id.name());
    (!is_own).then(|| would_overwrite(Entity::of(&id).noun(), id.name(), &twin))
}

pub fn would_overwrite(noun: &str, name: &Name, twin: &Name) -> Finding {
    let why = format!(
        "for Slurm's database, the {noun} {} is the same as {}, and would overwrite it",
        quoted(name),
        quoted(twin)
    );
    Finding::new(Code::ALREADY_EXISTS, why).help(format!(
        "choose a name that differs in its first {KEY_LENGTH} characters, and by more than accents and letter case"
    ))
}

/// A condition that matches nothing for us may match a record for sacctmgr. The names that an `add` creates are checked
/// as they are created.
pub fn refuse_in_conditions(draft: &mut Draft, command: &Command) {
    let selector = &command.selector;
    let own: &[Name] = if draft.is_adding {
        &[]
    } else {
        &selector.names
    };
    for (entity, names) in [
        (selector.entity, own),
        (Entity::Account, &selector.accounts),
        (Entity::Cluster, &selector.clusters),
    ] {
        let twins = names.iter().filter_map(|name| {
            let id = entity.record(name);
            let twin = draft.state.twin_of(&id, usize::MAX)?;
            (!draft.state.knows(&id) && draft.state.knows(&entity.record(&twin)))
                .then_some((name, twin))
        });
        let findings = Vec::from_iter(twins.map(|(name, twin)| {
            let why = format!(
                "there is no {} {}, and Slurm's database would take it for {}",
                entity.noun(),
                quoted(name),
                quoted(&twin)
            );
            Finding::new(Code::BAD_NAME, why).help(format!("if that one is meant, write {twin}"))
        }));
        draft.result.findings.extend(findings);
    }
}

/// The name that a user's new record gets: as Slurm holds it already, or as Slurm will store it.
pub fn user_as_stored(draft: &mut Draft, command: &Command, user: &Name) -> Name {
    let (state, typed) = (draft.state, command.spellings.as_typed(user));
    let Some(stored) = state.stored_user(user) else {
        return new_user_name(state, typed);
    };
    if state.preserves_user_case == Some(true)
        && stored.as_str() != typed.as_str()
        && draft.kind != RequestKind::Undo
    {
        let why = format!(
            "with PreserveCaseUser, {} and {} are two Unix users, and Slurm's database can hold only one of them",
            quoted(&typed),
            quoted(stored)
        );
        draft.report(
            Finding::new(Code::ALREADY_EXISTS, why)
                .help(format!("if the user who exists is meant, write {stored}")),
        );
    }
    stored.clone()
}

pub fn new_user_name(state: &Snapshot, typed: Name) -> Name {
    if state.preserves_user_case == Some(false) {
        Name::new(&typed)
    } else {
        typed
    }
}
