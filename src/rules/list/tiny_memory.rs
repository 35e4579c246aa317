//! A memory limit of a few megabytes. The parser stops a new one, so this rule is for the audit.

use crate::finding::{Code, Finding};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const RULE: Rule = Rule::new(Code::TINY_MEMORY, &[Check::Limit(check)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject { key, amount, .. } = *subject;
    if !site.is_audit() || !subject.is_ceiling() || !key.is_tiny_memory(amount) {
        return None;
    }
    let help =
        "sacctmgr stores 1.5T as 1M, and 200 as 200M; set the size that was meant, or clear it";
    let why = format!("{} is only {amount} MB", subject.described());
    Some(
        Finding::new(Code::TINY_MEMORY, why)
            .help(help)
            .into_warning(Code::TINY_MEMORY),
    )
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::TINY_MEMORY)
    }

    #[test]
    fn an_audit_finds_memory_under_a_gigabyte() {
        let told = rule().with("alpha/chem", "MaxTRES=mem=1M").in_audit();
        assert!(
            told.len() == 1 && told[0].contains("is only 1 MB"),
            "{told:?}"
        );
    }

    #[test]
    fn a_gigabyte_a_floor_and_minutes_are_fine() {
        assert!(
            rule()
                .with(
                    "qos/normal",
                    "MaxTRES=mem=1G MinTRES=mem=1M MaxTRESMins=mem=1M"
                )
                .in_audit()
                .is_empty()
        );
    }

    #[test]
    fn a_size_that_is_typed_with_its_unit_is_meant() {
        rule().is_silent("modify user ada set MaxTRES=mem=512M");
    }
}
