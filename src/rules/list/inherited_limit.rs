//! `-1` deletes the own value. It does not mean unlimited.

use crate::finding::{Code, Finding};
use crate::plan::RecordDiff;
use crate::rules::rule::{Check, Rule, Site};

pub const CODE: Code = Code::warning("inherited-limit", "-1 leaves an inherited limit in force");
pub const RULE: Rule = Rule::new(CODE, &[Check::Record(check)]);

fn check(site: &Site, diff: &RecordDiff) -> Vec<Finding> {
    // To inherit again is just what an undo is for.
    if site.run.is_undo {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for (key, _) in diff.named.iter().filter(|(_, value)| value.is_none()) {
        let Some(inherited) = site.state.in_force(diff.id, key) else {
            continue;
        };
        let had_own = diff.updates.iter().any(|update| update.key == *key);
        let why = format!(
            "{} on {} {} {}, which it inherits from {}",
            key.word("-1"),
            diff.id.brief(),
            if had_own {
                "leaves the limit at"
            } else {
                "cannot lift"
            },
            key.display(inherited.value),
            inherited.source.brief()
        );
        let help = "to allow more, set a higher value here";
        findings.push(Finding::new(CODE, why).help(help).about(diff.id));
    }
    findings
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn a_clear_cannot_lift_what_is_inherited() {
        rule().says(
            "modify user cy account=physics set MaxTRES=cpu=-1",
            &["cannot lift 128", "from account physics"],
        );
    }

    #[test]
    fn a_clear_uncovers_the_parents_value() {
        rule().with("alpha/chem", "MaxTRES=cpu=6").says(
            "modify user ada set MaxTRES=cpu=-1",
            &["leaves the limit at 6"],
        );
    }

    #[test]
    fn with_nothing_above_it_is_silent() {
        rule().is_silent("modify user ada set MaxTRES=cpu=-1");
        rule().is_silent("modify account chem set GrpTRES=gres/gpu=-1");
    }

    #[test]
    fn an_undo_is_meant_to_inherit_again() {
        let mut rule = rule();
        rule.is_undo = true;
        rule.is_silent("modify user cy account=physics set MaxTRES=cpu=-1");
    }
}
