use super::draft::{Draft, Simulated};
use super::offline::judge_offline;
use super::{add, coordinator, modify, references, releases, twins, wckeys};
use crate::input::Action;
use crate::input::command::other_writes;
use crate::model::Snapshot;
use crate::plan::calls::call::{Call, Operation};
use crate::plan::delete::{command as delete, unneeded};
use crate::plan::tolerance::{RequestKind, Tolerance};
use crate::text::shell_line;

pub fn simulate(
    action: &Action,
    kind: RequestKind,
    tolerance: Tolerance,
    state: &Snapshot,
) -> Simulated {
    let mut draft = Draft::on(state, kind, tolerance);
    draft.is_adding = matches!(action, Action::Add(_));
    draft.is_deleting = matches!(
        action,
        Action::Delete(_) | Action::DeleteWcKeys(_) | Action::Revoke(_)
    );
    draft
        .result
        .findings
        .extend(judge_offline(action, tolerance));
    if let Some(fault) = action.command().and_then(|it| wckeys::hidden(state, it)) {
        draft.report(fault);
        return draft.result;
    }
    match action {
        Action::Add(command) => add::add(&mut draft, command),
        Action::Modify(command) => modify::modify(&mut draft, command),
        Action::Delete(command) => delete::delete(&mut draft, command),
        Action::DeleteWcKeys(command) => wckeys::delete(&mut draft, command),
        Action::Grant(command) => coordinator::grant(&mut draft, command),
        Action::Revoke(command) => coordinator::revoke(&mut draft, command),
        Action::Set(id, command) => modify::set(&mut draft, id, command),
        Action::Amend(id, command) if state.contains(id) => modify::set(&mut draft, id, command),
        Action::Amend(..) => {}
        Action::Remove(ids) => unneeded::remove(&mut draft, ids),
        Action::PassOn(words) => {
            let call = Call::new(Operation::Other).passing_on(words);
            draft
                .result
                .calls_before
                .push(call.told_as(shell_line(words)));
            let named = other_writes::clusters_of_delete(words);
            draft
                .result
                .findings
                .extend(other_writes::unknown_cluster(&named, &state.clusters()));
        }
    }
    if let Some(command) = action.command() {
        twins::refuse_in_conditions(&mut draft, command);
    }
    // An undo brings back a QOS after the lists that name it.
    if let Action::Add(command)
    | Action::Modify(command)
    | Action::Set(_, command)
    | Action::Amend(_, command) = action
        && kind != RequestKind::Undo
    {
        references::check_names(&mut draft, command);
        references::check_default_account(&mut draft, command);
        references::check_preemption(&mut draft, command);
        draft
            .result
            .findings
            .extend(releases::too_new(command, state));
    }
    draft.finish()
}
