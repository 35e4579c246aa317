use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::outcome::Stop;
use crate::plan::{Planned, Source, UndoKind};

use crate::temporary::{Repeats, TemporaryChanges, TemporaryEffect};

/// Stops if the entry that `source` ends is no longer as it was found.
pub fn temporaries(invocation: &Invocation, source: &Source) -> Result<TemporaryChanges, Stop> {
    let ending = source.reversal().filter(|it| it.role != UndoKind::Undo);
    let temporaries = match invocation.temporaries() {
        // An ordinary change finds out soon enough whether it can have an entry.
        Err(_) if ending.is_none() && invocation.until.get().is_none() => {
            TemporaryChanges::default()
        }
        temporaries => temporaries.map_err(|error| invocation.without_journal(error))?,
    };
    if let Some(shown) = ending {
        let fresh = temporaries.reversal(shown.id, shown.role, invocation.now);
        if fresh.is_none_or(|it| it.changes != shown.changes) {
            return Err(stale());
        }
    }
    Ok(temporaries)
}

pub fn stale() -> Stop {
    Finding::new(
        Code::STALE_PLAN,
        "another run has begun or ended a temporary change of these values",
    )
    .help("run the command again")
    .into()
}

pub fn temporary(
    invocation: &Invocation,
    temporaries: &TemporaryChanges,
    source: &Source,
    planned: &mut Planned,
) -> TemporaryEffect {
    let until = invocation.until.get().map(|until| {
        let repeats = Repeats::of(temporaries, source, &planned.plan);
        if repeats.explain_errors {
            planned.findings.clear();
        }
        (until, repeats)
    });
    TemporaryEffect::of(temporaries, source, &planned.plan, until)
}
