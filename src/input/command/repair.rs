//! Makes every certain repair to a faulty line.

use super::parse::{Parsed, parse};
use crate::finding::Finding;
use crate::input::tres_key::KnownTres;
use crate::input::word::edited;

/// One repair can bring the next fault to light.
const MAX_ROUNDS: usize = 4;

pub struct Repaired {
    pub words: Vec<String>,
    pub parsed: Parsed,
}

/// Returns `None` if no finding knows its repair.
pub fn repaired(words: &[String], findings: &[Finding], known: KnownTres) -> Option<Repaired> {
    std::iter::successors(one_round(words, findings, known), |last| {
        one_round(&last.words, &last.parsed.findings, known)
    })
    .take(MAX_ROUNDS)
    .last()
}

fn one_round(words: &[String], findings: &[Finding], known: KnownTres) -> Option<Repaired> {
    let edits: Vec<_> = findings.iter().flat_map(|finding| &finding.edits).collect();
    if edits.is_empty() {
        return None;
    }
    let words = edited(words, edits)?;
    Some(Repaired {
        parsed: parse(&words, known),
        words,
    })
}
