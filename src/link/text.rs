//! Makes one text of what several runs of sacctmgr printed.

use std::collections::HashSet;

use crate::outcome::Printed;

/// A heading, and the lines under it, which are indented further.
type Section<'a> = Vec<&'a str>;

pub fn saying(text: &str, status: u8) -> Printed {
    Printed {
        stdout: format!(" {text}\n"),
        stderr: String::new(),
        status,
    }
}

pub fn joined(runs: &[Printed], status: u8) -> Printed {
    Printed {
        stdout: merged(runs.iter().map(|run| run.stdout.as_str())),
        stderr: runs.iter().map(|run| run.stderr.as_str()).collect(),
        status,
    }
}

/// Texts that list the same values share their headings. Others stay apart, so that each value stays with its records.
fn merged<'a>(texts: impl Iterator<Item = &'a str>) -> String {
    let lists_values = |it: &&Section| it[0].contains("Setting") || it[0].contains("Limits");
    let mut groups: Vec<(Vec<Section>, Vec<Section>)> = Vec::new();
    for text in texts {
        let lines = Vec::from_iter(text.lines());
        let sections = Vec::from_iter(
            lines
                .chunk_by(|_, next| next.starts_with("  "))
                .map(Vec::from),
        );
        let values = Vec::from_iter(sections.iter().filter(lists_values).cloned());
        let Some((_, group)) = groups.iter_mut().find(|(known, _)| *known == values) else {
            groups.push((values, sections));
            continue;
        };
        for section in sections {
            match group.iter_mut().find(|known| known[0] == section[0]) {
                // sacctmgr cuts long names, so equal lines of one run are different records.
                Some(known) => {
                    let earlier: HashSet<&str> = known.iter().copied().collect();
                    known.extend(section.into_iter().filter(|line| !earlier.contains(line)));
                }
                None => group.push(section),
            }
        }
    }
    let sections = groups.into_iter().flat_map(|(_, sections)| sections);
    sections.flatten().flat_map(|line| [line, "\n"]).collect()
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

    #[test]
    fn two_records_whose_cut_names_look_alike_both_stay() {
        let run = " Wckey(s)\n  W = long-name- U = ada\n  W = long-name- U = ada\n";
        assert_eq!(super::merged([run].into_iter()), run);
    }

    #[test]
    fn each_value_stays_with_its_records() {
        let run = |names: &str, shares: u8| {
            format!(" Adding\n  {names}\n Settings\n  Shares = {shares}\n")
        };
        let runs = [run("a", 1), run("b", 2), run("c", 1)];
        assert_eq!(
            super::merged(runs.iter().map(String::as_str)),
            run("a\n  c", 1) + &run("b", 2)
        );
    }
}
