//! What one request does to a given state, with the side effects that Slurm adds.

mod absent;
mod add;
mod assign;
mod coordinator;
mod defaults;
mod delete;
mod draft;
mod modify;
mod references;
mod releases;
mod remove;
mod unconditional;

pub use add::MAX_CREATED;
pub use assign::holder;
pub use defaults::new_record;
pub use draft::{Miss, Step, Unset};
pub use unconditional::unconditional;

use crate::input::Action;
use crate::model::Snapshot;
use crate::plan::call::{Call, Operation};
use crate::plan::manner::Manner;
use crate::text::shell_line;
use draft::Draft;

/// Changes nothing.
pub fn simulate(action: &Action, manner: Manner, state: &Snapshot) -> Step {
    let mut draft = Draft::on(state, manner);
    draft.step.findings.extend(unconditional(action));
    match action {
        Action::Add(command) => add::add(&mut draft, command),
        Action::Modify(command) => modify::modify(&mut draft, command),
        Action::Delete(command) => delete::delete(&mut draft, command),
        Action::Grant(command) => coordinator::grant(&mut draft, command),
        Action::Revoke(command) => coordinator::revoke(&mut draft, command),
        Action::Set(id, command) => modify::set(&mut draft, id, command),
        Action::Remove(ids) => remove::remove(&mut draft, ids),
        Action::PassOn(words) => {
            let call = Call::new(Operation::Other).passing_on(words);
            draft.step.call_before = Some(call.told_as(shell_line(words)));
        }
    }
    // A dump may define a QOS below the line that names it.
    if let Action::Add(command) | Action::Modify(command) = action {
        references::check_qos_names(&mut draft, command);
        references::check_preemption(&mut draft, command);
        draft
            .step
            .findings
            .extend(releases::too_new(command, state));
    }
    draft.finish()
}
