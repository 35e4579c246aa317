//! Commands that are sacctmgr's to run.

use std::ffi::OsString;
use std::io::{self, IsTerminal};

use crate::cli::Invocation;
use crate::finding::{Code, Finding, condense, dangers};
use crate::input::command::{self, CommandKind, other_writes};
use crate::input::keywords::Verb;
use crate::model::Kind;
use crate::outcome::{Outcome, Stop};
use crate::pipeline;

pub fn unguarded(
    invocation: &Invocation,
    words: &[String],
    arguments: Vec<OsString>,
) -> Result<u8, Stop> {
    if command::kind(words) == CommandKind::Write {
        invocation.require_known_flags()?;
    }
    if !invocation.options.has('r') {
        refuse_slips(invocation, words)?;
    }
    let edits_database = matches!(
        command::verb(words),
        Some(Verb::Add | Verb::Modify | Verb::Delete | Verb::Archive)
    );
    if edits_database && !invocation.options.has('r') && io::stderr().is_terminal() {
        let note = Finding::new(
            Code::NOT_CHECKED,
            "this write goes to sacctmgr as typed: there is no diff for it, and no undo",
        );
        invocation
            .console
            .report(&condense([note], &invocation.allowed()));
    }
    as_it_is(invocation, arguments)
}

fn refuse_slips(invocation: &Invocation, words: &[String]) -> Result<(), Stop> {
    let mut findings = other_writes::check(words);
    let clusters = other_writes::clusters_of_delete(words);
    if findings.is_empty() && !clusters.is_empty() {
        let known = invocation.slurm()?.names_of(Kind::Cluster)?;
        findings.extend(other_writes::unknown_cluster(&clusters, &known));
    }
    let findings = condense(findings, &invocation.allowed());
    if findings.is_empty() {
        return Ok(());
    }
    if findings.iter().any(Finding::is_error) || invocation.yes() || !pipeline::can_ask(false) {
        return Err(Stop::refused(findings));
    }
    invocation.console.report(&findings);
    match pipeline::ask(&dangers(&findings)) {
        true => Ok(()),
        false => Err(Outcome::NotConfirmed.into()),
    }
}

/// Replaces this process with sacctmgr, and returns only if sacctmgr cannot be run.
pub fn as_it_is(invocation: &Invocation, mut arguments: Vec<OsString>) -> Result<u8, Stop> {
    if invocation.flags.yes {
        arguments.insert(0, "-i".into());
    }
    Err(invocation.slurm()?.hand_over(&arguments).into())
}
