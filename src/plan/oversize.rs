//! Refuses a batch that is too large by counting, before anything is built.

use super::requests::Source;
use super::select::hits;
use crate::finding::Finding;
use crate::input::{Action, Input, MAX_HITS, MAX_RECORDS, too_many};
use crate::model::Snapshot;

/// Counts on the site as it is now. The planner goes on counting what the batch itself adds.
pub fn check(source: &Source, site: &Snapshot) -> Option<Finding> {
    let Source::Input(Input::Script(script)) = source else {
        return None;
    };
    let clusters = site.clusters().len();
    let may_hit_too_many = script.lines.len().saturating_mul(site.records().count()) > MAX_HITS;
    let (mut added, mut modified) = (0usize, 0);
    script.lines.iter().find_map(|line| {
        match line.parsed.action.as_ref()? {
            Action::Add(command) => added = added.saturating_add(command.records_named(clusters)),
            Action::Modify(command) if may_hit_too_many => {
                modified += hits(site, &command.selector).len()
            }
            _ => {}
        }
        Some(excess(added, modified)?.at(line.place.as_ref()))
    })
}

pub fn excess(added: usize, modified: usize) -> Option<Finding> {
    if added > MAX_RECORDS {
        return Some(too_many("adds", MAX_RECORDS, "associations"));
    }
    (modified > MAX_HITS)
        .then(|| too_many("modifies", MAX_HITS, "records, counting each line's anew"))
}
