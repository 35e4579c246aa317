//! sacctmgr stores `cpu=-4` as a huge number. The parser keeps new ones out, so this rule is for the audit.

use crate::finding::{Code, Finding, Fix};
use crate::model::MAX_TRES;
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning(
    "wrapped-negative",
    "A stored negative number that wrapped around",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check(
    site: &Site,
    &Subject {
        id, key, amount, ..
    }: &Subject,
) -> Option<Finding> {
    if !site.is_audit() || amount <= MAX_TRES {
        return None;
    }
    let word = key.word(&key.as_shown(amount));
    let why = format!(
        "{word} on {} is a negative number that wrapped around, and limits nothing",
        id.brief()
    );
    Some(
        Finding::new(CODE, why)
            .help("only -1 clears a limit")
            .fix(Fix::clear(id, key)),
    )
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn an_audit_finds_it_and_offers_to_clear_it() {
        let told = rule()
            .with("alpha/chem", "GrpTRES=cpu=18446744073709551612")
            .in_audit();
        assert!(
            told.len() == 1 && told[0].ends_with("set GrpTRES=cpu=-1"),
            "{told:?}"
        );
    }

    #[test]
    fn the_largest_real_value_is_none() {
        assert!(
            rule()
                .with("alpha/chem", "GrpTRES=cpu=9223372036854775807")
                .in_audit()
                .is_empty()
        );
    }
}
