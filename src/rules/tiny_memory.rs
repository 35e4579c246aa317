//! Memory of a few megabytes. The parser stops a new one, so this is for the audit.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::in_force::relative::is_relative;
use crate::plan::Plan;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject { key, amount, .. } = *subject;
    if !site.is_audit() || !subject.is_ceiling() || !key.is_tiny_memory(amount) {
        return None;
    }
    let help =
        "sacctmgr stores 1.5T as 1M, and 200 as 200M; set the size that was meant, or clear it";
    let why = format!("{} is only {amount} MB", subject.described());
    Some(
        Finding::new(Code::TinyMemory, why)
            .help(help)
            .into_warning(Code::TinyMemory),
    )
}

/// The parser cannot know that `mem=50` is a percentage.
pub fn drop_for_percentages(plan: &Plan, findings: &mut Vec<Finding>) {
    let relative = plan.after.all_qos().filter_map(|qos| {
        let target = plan.targets.get(qos.0)?;
        let mut keys = target.named.keys();
        (keys.any(|key| key.item() == "mem" && is_relative(qos, key))).then_some(&target.place)
    });
    let places: Vec<_> = relative.collect();
    findings.retain(|it| it.code != Code::TinyMemory || !places.contains(&&it.place));
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::TinyMemory)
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
