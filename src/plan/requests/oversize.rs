//! Refuses a batch that is too large for this site by counting, before anything is built.

use std::collections::HashMap;

use super::source::Source;
use crate::finding::Finding;
use crate::input::dump::Dump;
use crate::input::{Action, Input, MAX_MODIFIED, Script, Size};
use crate::model::{Entity, Name, Selector, Snapshot};
use crate::plan::simulate::select::hits;

pub fn check(source: &Source, site: &Snapshot) -> Option<Finding> {
    match source {
        Source::Input(Input::Script(script)) => of_script(script, site),
        Source::Input(Input::Dump(dump)) => of_dump(dump, site),
        _ => None,
    }
}

/// The planner goes on counting the hits that only it can know.
fn of_script(script: &Script, site: &Snapshot) -> Option<Finding> {
    let clusters = site.clusters().len();
    let may_hit_too_many = script.lines.len().saturating_mul(site.records().count()) > MAX_MODIFIED;
    let mut size = Size::default();
    let mut new_users = NewUsers::default();
    script.lines.iter().find_map(|line| {
        match line.parsed.action.as_ref()? {
            Action::Add(command) => {
                new_users.add(&command.selector, size.count_add(command, clusters))
            }
            Action::Modify(command) => {
                size.modified += new_users.hit_by(&command.selector);
                if may_hit_too_many {
                    size.modified += hits(site, &command.selector).len();
                }
            }
            _ => {}
        }
        Some(size.excess()?.at(line.place.as_ref()))
    })
}

fn of_dump(dump: &Dump, site: &Snapshot) -> Option<Finding> {
    let mut size = Size::default();
    let mut new = dump.entries.iter().filter(|it| !site.contains(&it.id));
    new.find_map(|entry| {
        let limits = entry.cells().map(|cell| cell.text.split(',').count());
        size.added += 1;
        size.values += entry.others.assignments.len() + limits.sum::<usize>();
        Some(size.excess()?.at(Some(&entry.place)))
    })
}

/// How many associations of users the batch has added so far.
#[derive(Default)]
struct NewUsers<'a> {
    all: usize,
    by_account: HashMap<&'a Name, usize>,
}

impl<'a> NewUsers<'a> {
    fn add(&mut self, selector: &'a Selector, records: usize) {
        if selector.entity == Entity::User {
            self.all = self.all.saturating_add(records);
            for account in &selector.accounts {
                *self.by_account.entry(account).or_default() += records / selector.accounts.len();
            }
        }
    }

    /// Only a `modify` of whole accounts is counted here.
    fn hit_by(&self, selector: &Selector) -> usize {
        let is_narrow = !selector.names.is_empty()
            || !selector.partitions.is_empty()
            || !selector.filters.is_empty();
        match &selector.accounts[..] {
            _ if selector.entity != Entity::User || is_narrow => 0,
            [] => self.all,
            accounts => accounts
                .iter()
                .filter_map(|it| self.by_account.get(it))
                .sum(),
        }
    }
}
