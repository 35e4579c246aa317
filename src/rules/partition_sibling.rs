//! A user's partition association inherits from the account, not from the user's plain association.

use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{MAX_TRES, RecordId};
use crate::plan::Plan;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id, limit, value, ..
    } = *subject;
    let plain = id
        .assoc()
        .filter(|assoc| assoc.is_user() && assoc.partition.is_empty() && value <= MAX_TRES)?;
    let siblings = site
        .state
        .assocs_from(plain.clone())
        .skip(1)
        .take_while(|other| {
            (&other.cluster, &other.account, &other.user)
                == (&plain.cluster, &plain.account, &plain.user)
        });
    let (partition, sibling) = siblings
        .map(|sibling| (&sibling.partition, RecordId::from(sibling.clone())))
        .find(|(_, sibling)| {
            let is_matched = |plan: &Plan| {
                plan.diffs
                    .binary_search_by(|diff| diff.id.cmp(sibling))
                    .is_ok_and(|at| plan.diffs[at].named.contains_key(limit))
            };
            let is_deliberate = site
                .plan
                .map_or_else(|| site.state.own(sibling, limit).is_some(), is_matched);
            !is_deliberate
                && site
                    .state
                    .effective(sibling, limit)
                    .is_none_or(|other| other.value > value)
        })?;
    let why = format!(
        "{} has a separate association in partition {partition}, and jobs there escape {}",
        id.brief(),
        limit.with(value)
    );
    Some(Finding::new(Code::PartitionSibling, why).fix(setting(&sibling, limit, Some(value))))
}
