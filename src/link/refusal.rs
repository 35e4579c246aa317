//! Which of our refusals Slurm may make too. Only sacctmgr can tell, so it is shown such a line.

use crate::finding::{Code, Finding};
use crate::input::KnownTres;
use crate::input::command::{clause_word, is_guarded, parse, verb};
use crate::input::keywords::Verb;
use crate::model::Attribute;

/// Slurm takes and misreads the lines with any other error, and some of those would hit every record.
const CODES: [Code; 12] = [
    Code::ALREADY_EXISTS,
    Code::BAD_NAME,
    Code::BAD_OPERATOR,
    Code::BAD_VALUE,
    Code::IN_USE,
    Code::NO_MATCH,
    Code::NOT_PERMITTED,
    Code::STRAY_WORD,
    Code::TRES_SYNTAX,
    Code::UNKNOWN_KEY,
    Code::UNKNOWN_TRES,
    Code::USAGE,
];

/// Whether Slurm may refuse the line that has these findings, and asking it can do no harm.
pub fn is_worth_asking<'a>(words: &[String], findings: impl Iterator<Item = &'a Finding>) -> bool {
    let errors = Vec::from_iter(findings.filter(|it| it.is_error()).map(|it| it.code));
    // For such an add, sacctmgr's "Nothing new added" would hide that it drops the values.
    let drops_values = verb(words) == Some(Verb::Add) && errors.contains(&Code::ALREADY_EXISTS);
    !errors.is_empty()
        && errors.iter().all(|code| CODES.contains(code))
        && !drops_values
        && is_safe_to_try(words)
}

/// sacctmgr never returns from `set=`, and slurmdbd may never return from a move of several accounts.
pub fn is_safe_to_try(words: &[String]) -> bool {
    let mut keys = words.iter().filter_map(|word| word.split_once('='));
    let action = parse(words, KnownTres::OFFLINE).action;
    let command = action.as_ref().and_then(|it| it.command());
    let moves_several = command
        .is_some_and(|it| it.op_for(Attribute::Parent).is_some() && it.selector.names.len() != 1);
    let hangs = keys.any(|(key, _)| clause_word(key).is_some())
        || moves_several && verb(words) == Some(Verb::Modify);
    is_guarded(words) && !hangs
}
