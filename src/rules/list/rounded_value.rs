//! An old value that is known only as `show` rounds it cannot be put back exactly.

use crate::finding::{Code, Finding};
use crate::model::Value;
use crate::plan::RecordDiff;
use crate::rules::rule::{Check, Rule, Site};

pub const RULE: Rule = Rule::new(Code::ROUNDED_VALUE, &[Check::Record(check)]);

fn check(_: &Site, diff: &RecordDiff) -> Vec<Finding> {
    let mut findings = Vec::new();
    for update in diff.updates.iter().filter(|update| update.rounded) {
        let why = format!(
            "{} of {} reads {}, which Slurm rounds, and no exact source answered: undo may be off \
             by 512 MB or more",
            update.key,
            diff.id,
            update
                .key
                .as_shown(Value::amount(update.before.as_ref()).unwrap_or(0))
        );
        findings.push(Finding::new(Code::ROUNDED_VALUE, why));
    }
    findings
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::ROUNDED_VALUE)
    }

    #[test]
    fn it_warns_before_a_rounded_value_is_replaced() {
        rule()
            .with("alpha/chem/ada", "GrpTRES=mem=1.50T")
            .says("modify user ada set GrpTRES=mem=8G", &["reads 1.50T"]);
    }

    #[test]
    fn an_exact_or_untouched_one_draws_nothing() {
        rule().is_silent("modify user cy account=physics set GrpTRES=mem=8G");
        rule()
            .with("alpha/chem/ada", "GrpTRES=mem=1.50T")
            .is_silent("modify user ada set GrpTRES=cpu=8");
    }
}
