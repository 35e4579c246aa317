//! sacctmgr's own text and status, for a caller who expects them.

use crate::model::Name;
use crate::outcome::{Echo, Outcome};
use crate::plan::{Miss, Plan};

/// Of the runs that did a plan's work. `None` where the outcome needs our own words.
pub fn of_runs(plan: &Plan, mut runs: Vec<Echo>, outcome: Outcome) -> Option<Echo> {
    let status = match outcome {
        Outcome::Stored | Outcome::Unchanged => 0,
        Outcome::Failed => runs
            .last()
            .map(|run| run.status)
            .filter(|status| *status != 0)?,
        _ => return None,
    };
    if plan.typed.is_some() {
        return Some(runs.pop().unwrap_or_default());
    }
    Some(Echo {
        stdout: merged(runs.iter().map(|run| run.stdout.as_str())),
        stderr: runs.iter().map(|run| run.stderr.as_str()).collect(),
        status,
    })
}

/// With what sacctmgr would have said, where it was not asked. `loaded` is the cluster of a `load`.
pub fn completed(
    echo: Option<Echo>,
    outcome: Outcome,
    plan: &Plan,
    loaded: Option<&Name>,
) -> Option<Echo> {
    let unasked = match plan.miss {
        _ if plan.typed.is_some() || outcome == Outcome::Refused => None,
        Some(Miss::AlreadyGone) => Some(in_its_words("Nothing deleted", 1)),
        Some(Miss::NoMatch) => Some(in_its_words("Nothing modified", 1)),
        None if outcome == Outcome::Unchanged && loaded.is_some() => {
            Some(in_its_words("Nothing new added.", 0))
        }
        None => None,
    };
    let mut echo = unasked.or(echo)?;
    if let Some(cluster) = loaded {
        echo.stdout
            .insert_str(0, &format!("For cluster {cluster}\n"));
    }
    Some(echo)
}

pub fn in_its_words(text: &str, status: u8) -> Echo {
    Echo {
        stdout: format!(" {text}\n"),
        stderr: String::new(),
        status,
    }
}

/// Each heading once, with the lines under it, which are indented further.
fn merged<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let mut sections: Vec<Vec<&str>> = Vec::new();
    let mut current = 0;
    for line in texts.flat_map(str::lines) {
        if !line.starts_with("  ") || sections.is_empty() {
            current = sections
                .iter()
                .position(|lines| lines[0] == line)
                .unwrap_or(sections.len());
            if current == sections.len() {
                sections.push(vec![line]);
            }
        } else {
            sections[current].push(line);
        }
    }
    let mut text = String::new();
    for lines in sections {
        let mut seen = std::collections::HashSet::new();
        text.extend(
            lines
                .into_iter()
                .filter(|line| seen.insert(*line))
                .flat_map(|line| [line, "\n"]),
        );
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn each_heading_and_each_record_comes_once() {
        let runs = [
            " Modified users...\n  cy\n",
            " Modified user associations...\n  A\n",
            " Modified user associations...\n  A\n  B\n",
        ];
        assert_eq!(
            super::merged(runs.into_iter()),
            " Modified users...\n  cy\n Modified user associations...\n  A\n  B\n"
        );
    }
}
