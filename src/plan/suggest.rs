//! Gives a faulty line its corrected command, once that has passed the same checks.

use std::collections::BTreeSet;

use super::requests::request::Request;
use super::simulate::action::simulate;
use super::simulate::offline::judge_offline;
use super::simulate::select::hits;
use super::tolerance::Tolerance;
use crate::finding::{Finding, Fix};
use crate::input::command::{Parsed, Repaired, clause_word, needs_each_user, parse, repaired};
use crate::input::keywords::{self, Clause, Meaning};
use crate::input::{Action, Command, KnownTres};
use crate::model::{Entity, Names, Selector, Snapshot};

/// A line can have thousands of faults, and each fix is a copy of the line.
const MAX_FIXES: usize = 20;

/// `state` is the state after the earlier lines, if Slurm was read.
pub fn suggest(request: &mut Request, state: Option<&Snapshot>) {
    let Some(Repaired { words, parsed }) =
        repaired(request.words, &request.findings, KnownTres::of(state))
    else {
        return;
    };
    let lines = match words_for_each_user(request.words, &parsed)[..] {
        [] => with_own_commands(request.words, words, &parsed),
        [moved] => on_each_user(request.words, moved, &parsed, state),
        _ => None,
    };
    let Some(lines) = lines else {
        return;
    };
    let known = KnownTres::of(state);
    // A word that starts with '-' would be taken for a flag.
    let is_sound = |words: &Vec<String>| {
        passes(parse(words, known), request, state) && !words.iter().any(|it| it.starts_with('-'))
    };
    if !lines.iter().all(is_sound) {
        return;
    }
    for error in request
        .findings
        .iter_mut()
        .filter(|finding| finding.is_error())
        .take(MAX_FIXES)
    {
        error.fix = Some(Fix::Several(lines.clone()).into());
    }
}

/// The places of the words that give an account or a cluster a limit for each user, which only a QOS can hold.
fn words_for_each_user(typed: &[String], parsed: &Parsed) -> Vec<usize> {
    let entity = (parsed.action.as_ref().and_then(Action::command)).map(|it| it.selector.entity);
    let key = |at: &usize| Some(typed[*at].split_once('=')?.0);
    Vec::from_iter((0..typed.len()).filter(|at| {
        entity
            .zip(key(at))
            .is_some_and(|(entity, key)| needs_each_user(entity, key))
    }))
}

/// Returns the line without the word at `moved`, if it sets anything else, and a command that gives that word to the
/// users of the accounts and of all accounts under them.
fn on_each_user(
    typed: &[String],
    moved: usize,
    parsed: &Parsed,
    state: Option<&Snapshot>,
) -> Option<Vec<Vec<String>>> {
    let Action::Modify(Command { selector, .. }) = parsed.action.as_ref()? else {
        return None;
    };
    let accounts = match state {
        Some(state) => {
            let tops = BTreeSet::from_iter(hits(state, selector));
            let users = state.at_or_below(&tops).filter(|id| id.is_user_assoc());
            Vec::from_iter(Names::from_iter(
                users.filter_map(|id| Some(id.assoc()?.account.clone())),
            ))
        }
        None if selector.filters.is_empty() => selector.names.clone(),
        None => return None,
    };
    if selector.entity != Entity::Account || selector.is_unconditional() || accounts.is_empty() {
        return None;
    }
    let users = Selector {
        accounts,
        clusters: selector.clusters.clone(),
        ..Selector::default()
    };
    let mut rest = typed.to_vec();
    let for_users = users.modify_words(vec![rest.remove(moved)]);
    let mended = |words: Vec<String>| {
        let known = KnownTres::of(state);
        repaired(&words, &parse(&words, known).findings, known).map_or(words, |it| it.words)
    };
    let is_clause = |word: &String| clause_word(word).is_some();
    let sets_nothing =
        rest[..moved].last().is_some_and(is_clause) && rest.get(moved).is_none_or(is_clause);
    let lines = if sets_nothing {
        vec![for_users]
    } else {
        vec![rest, for_users]
    };
    Some(lines.into_iter().map(mended).collect())
}

/// Returns the repaired line, and a command for each word that had to leave it. A reset comes first, since a lower
/// limit may kill jobs without it. A rename comes last.
fn with_own_commands(
    typed: &[String],
    words: Vec<String>,
    parsed: &Parsed,
) -> Option<Vec<Vec<String>>> {
    let Action::Modify(command) = parsed.action.as_ref()? else {
        return Some(vec![words]);
    };
    let commands_for = |meaning: Meaning| {
        let left_out = typed.iter().filter(|word| {
            // `n=2` was meant as nodes, and is in the TRES list now.
            let key = (word.split_once('=').map(|(key, _)| key))
                .filter(|key| !key.eq_ignore_ascii_case("n"));
            let keyword =
                key.and_then(|key| keywords::key(command.selector.entity, Clause::Set, key));
            keyword.is_some_and(|it| it.meaning == meaning)
        });
        Vec::from_iter(left_out.map(|word| command.selector.modify_words(vec![word.clone()])))
    };
    let mut lines = Vec::new();
    if command.raw_usage.is_none() {
        lines.extend(commands_for(Meaning::RawUsage));
    }
    lines.push(words);
    if command.new_name.is_none() {
        lines.extend(commands_for(Meaning::NewName));
    }
    Some(lines)
}

fn passes(parsed: Parsed, request: &Request, state: Option<&Snapshot>) -> bool {
    let Parsed {
        action: Some(action),
        mut findings,
    } = parsed
    else {
        return false;
    };
    match state {
        Some(state) => {
            let result = simulate(&action, request.kind, Tolerance::default(), state);
            // A line that matches nothing mends nothing.
            if result.line.matches_nothing {
                return false;
            }
            findings.extend(
                result
                    .findings
                    .into_iter()
                    .chain(result.unset.map(|unset| unset.fault)),
            )
        }
        None => findings.extend(judge_offline(&action, Tolerance::default())),
    }
    !findings.iter().any(Finding::stops)
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    fn fixes(text: &str) -> Vec<String> {
        TestSite::seeded().fixes(text)
    }

    #[test]
    fn every_fault_of_a_line_gets_the_one_corrected_command() {
        assert_eq!(
            fixes("modify user ada set MaxTRES=gpu=2,gres/gpu=A100:1"),
            ["modify user ada set MaxTRES=gres/gpu=2,gres/gpu:a100=1"; 2]
        );
    }

    #[test]
    fn the_sites_own_tres_names_are_offered() {
        assert_eq!(
            fixes("modify user ada set MaxTRES=gres/gpu:a1000=1"),
            ["modify user ada set MaxTRES=gres/gpu:a100=1"]
        );
    }

    #[test]
    fn a_relative_change_of_an_inherited_value_is_offered_as_a_number() {
        assert_eq!(
            fixes("modify user cy account=physics set MaxTRES=cpu+=4"),
            ["modify user cy account=physics set MaxTRES=cpu=132"]
        );
    }

    #[test]
    fn a_command_that_would_be_refused_too_is_not_offered() {
        assert!(fixes("modify user nobody set MaxTRES=gpu=2").is_empty());
        assert!(fixes("modify user set MaxTRES=gpu=2").is_empty());
    }

    #[test]
    fn it_is_tried_on_what_the_earlier_lines_leave() {
        assert_eq!(
            fixes("add user dee account=chem\nmodify user dee set MaxWall=24h\n"),
            ["modify user dee set MaxWall=24:00:00"]
        );
    }

    #[test]
    fn a_word_that_needs_its_own_command_gets_one() {
        assert_eq!(
            fixes("modify account chem set RawUsage=0 GrpTRESMins=cpu=600"),
            [
                "modify account name=chem set RawUsage=0 && modify account chem set GrpTRESMins=cpu=600"
            ]
        );
        assert_eq!(
            fixes("modify account chem set RawUsage=0 Fairshare=2"),
            ["modify account name=chem set RawUsage=0 && modify account chem set Fairshare=2"]
        );
        assert_eq!(
            fixes("modify user ada set NewName=di MaxJobs=1"),
            ["modify user ada set MaxJobs=1 && modify user name=ada set NewName=di"]
        );
        assert_eq!(
            fixes("modify user ada set MaxTRES=cpu=4 n=2"),
            ["modify user ada set MaxTRES=cpu=4,node=2"]
        );
        assert!(fixes("modify user ada set RawUsage=0 MaxJobs=1").is_empty());
    }
}
