//! A user's partition association inherits from the account, not from the user's plain association.

use crate::finding::{Code, Finding, Fix};
use crate::model::{Key, MAX_TRES, RecordId};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::note(
    "partition-sibling",
    "The user's partition association is not matched",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id, key, amount, ..
    } = *subject;
    let plain = id.assoc()?;
    if !plain.is_user() || !plain.partition.is_empty() || amount > MAX_TRES {
        return None;
    }
    let sibling = (site.state.partition_siblings(plain))
        .map(|sibling| RecordId::from(sibling.clone()))
        .find(|sibling| {
            !is_deliberate(site, sibling, key)
                && site
                    .state
                    .in_force(sibling, key)
                    .is_none_or(|other| other.amount() > amount)
        })?;
    let why = format!(
        "{} has a separate association in partition {}, and jobs there escape {}",
        id.brief(),
        sibling.assoc()?.partition,
        key.word_for(amount)
    );
    Some(Finding::new(CODE, why).fix(Fix::set_limit(&sibling, key, amount)))
}

/// Whether the admin has seen to the sibling's limit too.
fn is_deliberate(site: &Site, sibling: &RecordId, key: &Key) -> bool {
    match site.plan {
        Some(plan) => plan
            .targets
            .get(sibling)
            .is_some_and(|target| target.named.contains_key(key)),
        None => site
            .state
            .get(sibling)
            .is_some_and(|record| record.own.contains_key(key)),
    }
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn an_unmatched_partition_association_escapes() {
        rule().says(
            "modify user bo cluster=alpha partition= set MaxWall=60",
            &["in partition short", "partition=short set MaxWall=01:00:00"],
        );
    }

    #[test]
    fn one_that_is_matched_or_as_tight_does_not() {
        rule().is_silent("modify user bo set MaxWall=60");
        rule().is_silent("modify user bo partition= set MaxJobs=2");
    }

    #[test]
    fn an_audit_takes_an_own_value_as_meant() {
        assert!(
            rule()
                .with("alpha/physics/bo", "MaxJobs=1")
                .in_audit()
                .is_empty()
        );
        assert_eq!(
            rule()
                .with("alpha/physics/bo", "GrpJobs=1")
                .in_audit()
                .len(),
            1
        );
    }
}
