//! The pipeline's dealings with temporary changes.

use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::outcome::Stop;
use crate::plan::{Planned, Role, Source};
use crate::rules::{self, overdue_change};
use crate::temporary::{Bearing, Ledger, Repeats};

/// Stops if the entry that `source` ends is no longer as it was found.
pub fn ledger(invocation: &Invocation, source: &Source) -> Result<Ledger, Stop> {
    let ending = source.reversal().filter(|it| it.role != Role::Undo);
    let ledger = match invocation.ledger() {
        // An ordinary change finds out soon enough whether it can have an entry.
        Err(_) if ending.is_none() && invocation.until.get().is_none() => Ledger::default(),
        ledger => ledger?,
    };
    if let Some(shown) = ending {
        let fresh = ledger.reversal(shown.id, shown.role, invocation.now);
        if fresh.is_none_or(|it| it.changes != shown.changes) {
            return Err(stale());
        }
    }
    Ok(ledger)
}

pub fn stale() -> Stop {
    Finding::new(
        Code::StalePlan,
        "another run has begun or ended a temporary change of these values",
    )
    .help("run the command again")
    .into()
}

pub fn bearing(
    invocation: &Invocation,
    ledger: &Ledger,
    source: &Source,
    planned: &mut Planned,
) -> Bearing {
    let until = invocation.until.get().map(|until| {
        let repeats = Repeats::of(ledger, source, &planned.plan);
        if repeats.explain_errors {
            planned.findings.clear();
        }
        (until, repeats)
    });
    Bearing::of(ledger, source, &planned.plan, until)
}

/// `planned` has the findings of the rules.
pub fn findings(
    invocation: &Invocation,
    ledger: &Ledger,
    bearing: &Bearing,
    Planned { plan, findings }: &Planned,
) -> Vec<Finding> {
    if invocation.until.get().is_none() {
        return bearing.notes(ledger, plan);
    }
    let last_run = invocation.journal().ok().and_then(|it| it.last_expire());
    let advice = match bearing.term {
        Some(_) => overdue_change::of_new(ledger, last_run, invocation.now),
        None => Some(Finding::new(
            Code::Skipped,
            "nothing changes, so nothing will end",
        )),
    };
    Vec::from_iter(rules::bar_to_an_end(plan, findings).or(advice))
}
