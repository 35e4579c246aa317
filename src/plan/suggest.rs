//! Gives a faulty line its corrected command, once that has passed the same checks.

use super::requests::Request;
use super::simulate::{simulate, unconditional};
use crate::finding::{Finding, Fix};
use crate::input::KnownTres;
use crate::input::command::{Parsed, Repaired, repaired};
use crate::model::Snapshot;

/// A line can have thousands of faults, and each fix is a copy of the line.
const MAX_FIXES: usize = 20;

/// `state` is what the earlier lines leave, if Slurm was read.
pub fn suggest(request: &mut Request, state: Option<&Snapshot>) {
    let Some(Repaired { words, parsed }) =
        repaired(request.words, &request.findings, KnownTres::of(state))
    else {
        return;
    };
    let Parsed {
        action: Some(action),
        mut findings,
    } = parsed
    else {
        return;
    };
    match state {
        Some(state) => {
            let step = simulate(&action, request.manner, state);
            findings.extend(step.unset.map(|unset| unset.fault));
            // Where it would only get sacctmgr's "Nothing modified", it mends nothing.
            if step.miss.is_some() {
                return;
            }
            findings.extend(step.findings)
        }
        None => findings.extend(unconditional(&action)),
    }
    // A word that starts with '-' would be taken for a flag.
    if findings.iter().any(Finding::stops) || words.iter().any(|word| word.starts_with('-')) {
        return;
    }
    for error in request
        .findings
        .iter_mut()
        .filter(|finding| finding.is_error())
        .take(MAX_FIXES)
    {
        error.fix = Some(Fix::Corrected(words.clone()).into());
    }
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
}
