//! Finishes the repairs of runs that were stopped, since such a repair may have left an own value changed.

use anyhow::Result;

use super::enforce;
use super::temporary::as_author;
use crate::cli::Invocation;
use crate::finding::{Code, Finding, condense};
use crate::journal::Journal;
use crate::logins::{ROOT, me};
use crate::model::Kind;
use crate::render;

/// One run finishes this many repairs of another author, so that a flood of them cannot hold up the timer.
const MAX_OF_ANOTHER_AUTHOR: usize = 10;

/// Finishes the caller's own repairs. One that cannot be finished now stays open for the next run.
pub fn finish_own(invocation: &Invocation, remark: impl Fn(&str)) {
    if let Ok(journal) = invocation.journal() {
        drop(finish(invocation, &journal, me(), &remark));
    }
}

/// Root finishes the repairs of everybody, each with the rights of its author.
/// Gives a warning for each author whose repair is overdue and cannot be finished.
pub fn finish_all(invocation: &Invocation, journal: &Journal) -> Vec<Finding> {
    let mut warnings = Vec::new();
    for author in journal
        .authors()
        .into_iter()
        .filter(|author| [*author, ROOT].contains(&me()))
    {
        let console = invocation.console;
        if let Err(cause) = finish(invocation, journal, author, &|text| console.say(text))
            && let Some(overdue) = journal.overdue_repair(author, invocation.now)
        {
            let why = format!("{overdue}, and the repair cannot be finished: {cause:#}");
            let finding =
                Finding::new(Code::SYSTEM_FAILURE, why).help("the next expire tries again");
            warnings.push(finding.into_warning(Code::SYSTEM_FAILURE));
        }
    }
    warnings
}

fn finish(
    invocation: &Invocation,
    journal: &Journal,
    author: u32,
    remark: &dyn Fn(&str),
) -> Result<()> {
    if invocation.flags.dry_run || journal.open_repairs(author).next().is_none() {
        return Ok(());
    }
    // A repair that is still under way has ended once we hold the locks.
    let (_of_author, slurm, most) = match author == me() {
        true => (None, invocation.slurm()?, usize::MAX),
        false => (
            Some(journal.lock_out(author)?),
            as_author(&invocation.slurm()?, author)?.0,
            MAX_OF_ANOTHER_AUTHOR,
        ),
    };
    let _lock = journal.lock(&[Kind::Qos, Kind::Association].into(), remark)?;
    let mut result = Ok(());
    for open in journal.open_repairs(author).take(most) {
        match enforce::resume(&slurm, journal, open) {
            Ok(findings) => {
                let findings = invocation.worth_telling(condense(findings, &invocation.allowed()));
                remark(&render::findings(&findings, invocation.console.err));
            }
            Err(cause) => result = result.and(Err(cause)),
        }
    }
    result
}
