//! What one request does to a given state, with the side effects that Slurm adds.

mod absent;
mod add;
mod assign;
mod coordinator;
mod defaults;
mod delete;
mod draft;
mod existing;
mod modify;
mod references;
mod releases;
mod remove;
mod twins;
mod unconditional;
mod usage;
mod wckeys;

pub use assign::holder;
pub use defaults::new_record;
pub use draft::{Miss, Step, Unset};
pub use references::victims;
pub use twins::overwritten_by;
pub use unconditional::unconditional;

use crate::input::Action;
use crate::input::command::other_writes;
use crate::model::Snapshot;
use crate::plan::call::{Call, Operation};
use crate::plan::manner::Manner;
use crate::text::shell_line;
use draft::Draft;

/// Changes nothing.
pub fn simulate(action: &Action, manner: Manner, state: &Snapshot) -> Step {
    let mut draft = Draft::on(state, manner);
    draft.step.findings.extend(unconditional(action));
    if let Some(fault) = action.command().and_then(|it| wckeys::hidden(state, it)) {
        draft.report(fault);
        return draft.step;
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
        Action::Remove(ids) => remove::remove(&mut draft, ids),
        Action::PassOn(words) => {
            let call = Call::new(Operation::Other).passing_on(words);
            draft
                .step
                .calls_before
                .push(call.told_as(shell_line(words)));
            let named = other_writes::clusters_of_delete(words);
            draft
                .step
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
        && manner != Manner::Undo
    {
        references::check_names(&mut draft, command);
        references::check_default_account(&mut draft, command);
        references::check_preemption(&mut draft, command);
        draft
            .step
            .findings
            .extend(releases::too_new(command, state));
    }
    draft.finish()
}
