//! Gives a faulty line its corrected command, once that has passed the same checks.

use super::requests::request::Request;
use super::simulate::action::simulate;
use super::simulate::offline::judge_offline;
use super::tolerance::Tolerance;
use crate::finding::{Finding, Fix};
use crate::input::command::{Parsed, Repaired, parse, repaired};
use crate::input::keywords::{self, Clause, Meaning};
use crate::input::{Action, KnownTres};
use crate::model::Snapshot;

/// A line can have thousands of faults, and each fix is a copy of the line.
const MAX_FIXES: usize = 20;

/// `state` is the state after the earlier lines, if Slurm was read.
pub fn suggest(request: &mut Request, state: Option<&Snapshot>) {
    let Some(Repaired { words, parsed }) =
        repaired(request.words, &request.findings, KnownTres::of(state))
    else {
        return;
    };
    let Some(lines) = with_own_commands(request.words, words, &parsed) else {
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
