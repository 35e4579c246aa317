//! Folds the errors of a file that are alike, so that hundreds of them fit on a screen.

use std::collections::HashMap;

use crate::finding::{Code, Finding};
use crate::text::{counted, some_of};

/// Up to this many errors with one message are each shown, since each has its own corrected command.
const MAX_WITH_ONE_MESSAGE: usize = 3;
const MAX_WITH_ONE_CODE: usize = 10;
/// Where too many errors have one code, only this many of them are shown.
const FIRST_WITH_ONE_CODE: usize = 4;

/// A finding to show, with the lines that it stands for.
pub struct Told<'a> {
    pub finding: &'a Finding,
    pub lines: Vec<usize>,
}

/// Gives the findings to show and, for each code, the lines of the errors that are left out.
pub fn fold(findings: &[Finding], is_complete: bool) -> (Vec<Told<'_>>, Vec<(Code, Vec<usize>)>) {
    let is_foldable = |it: &Finding| it.is_error() && it.place.is_some() && !is_complete;
    let mut with_message: HashMap<&str, usize> = HashMap::new();
    for finding in findings.iter().filter(|it| is_foldable(it)) {
        *with_message.entry(&finding.message).or_default() += 1;
    }
    let (mut all, mut firsts) = (Vec::<Told>::new(), HashMap::new());
    let mut with_code: HashMap<&str, usize> = HashMap::new();
    for finding in findings {
        let at =
            match is_foldable(finding) && with_message[&*finding.message] > MAX_WITH_ONE_MESSAGE {
                true => *firsts.entry(&finding.message).or_insert(all.len()),
                false => all.len(),
            };
        if at == all.len() {
            *with_code.entry(finding.code.name).or_default() += usize::from(is_foldable(finding));
            all.push(Told {
                finding,
                lines: Vec::new(),
            });
        }
        all[at].lines.extend(finding.lines());
    }
    let mut seen: HashMap<&str, usize> = HashMap::new();
    let mut left_out: Vec<(Code, Vec<usize>)> = Vec::new();
    all.retain(|Told { finding, lines }| {
        let nth = seen.entry(finding.code.name).or_default();
        *nth += 1;
        if !is_foldable(finding)
            || with_code[finding.code.name] <= MAX_WITH_ONE_CODE
            || *nth <= FIRST_WITH_ONE_CODE
        {
            return true;
        }
        match left_out.iter_mut().find(|(code, _)| *code == finding.code) {
            Some((_, earlier)) => earlier.extend(lines),
            None => left_out.push((finding.code, lines.clone())),
        }
        false
    });
    (all, left_out)
}

/// Prints `6 lines: 2-5, 9, 12`, with at most that many ranges.
pub fn lines(lines: &[usize], most: usize) -> String {
    let mut lines = lines.to_vec();
    lines.sort_unstable();
    lines.dedup();
    let ranges = Vec::from_iter(lines.chunk_by(|one, next| one + 1 == *next).map(
        |run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        },
    ));
    let rest = if ranges.len() > most { ", ..." } else { "" };
    format!(
        "{}: {}{rest}",
        counted(lines.len(), "line"),
        some_of(ranges.iter().take(most), most)
    )
}
