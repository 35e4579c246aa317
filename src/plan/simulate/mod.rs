//! What one request does to a given state, with the side effects that Slurm adds.

mod add;
mod assign;
mod defaults;
mod delete;
mod draft;
mod modify;
mod references;

pub use add::MAX_CREATED;
pub use defaults::new_record;
pub use delete::without_qos;
pub use draft::Step;
pub use modify::unconditional;

use crate::finding::Place;
use crate::input::Action;
use crate::model::Snapshot;
use crate::plan::call::{Call, Operation};
use crate::text::shell_line;
use draft::Draft;

/// Changes nothing.
pub fn simulate(action: &Action, place: Option<&Place>, state: &Snapshot) -> Step {
    let mut draft = Draft::on(state);
    draft.step.findings.extend(unconditional(action));
    match action {
        Action::Add(command) => add::add(&mut draft, command, place.is_some()),
        Action::Modify(command) => modify::modify(&mut draft, command),
        Action::Delete(selector) => delete::delete(&mut draft, selector),
        Action::Set(id, command) => modify::set(&mut draft, id, command),
        Action::PassOn(words) => {
            draft.step.call_before = Some(Call::new(Operation::Other).passing_on(words));
            draft.step.unchecked = Some(shell_line(words).into());
        }
    }
    // A dump may define a QOS below the line that names it.
    if let Action::Add(command) | Action::Modify(command) = action {
        references::check_qos_names(&mut draft, command, place.is_some());
    }
    draft.finish()
}
