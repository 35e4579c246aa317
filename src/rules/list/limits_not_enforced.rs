//! Limits that Slurm stores and ignores.

use crate::finding::{Code, Finding, Fix};
use crate::in_force::reports::caveats::{never_counted, of_enforcement, switched_off};
use crate::model::{Attribute, MAX_TRES, Quirk};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const RULE: Rule = Rule::new(
    Code::LIMITS_NOT_ENFORCED,
    &[Check::Limit(check), Check::Audit(on_cluster)],
);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let quirk = Quirk::IgnoresQosRunMins;
    let slurm = match subject.key.attribute {
        Attribute::MaxTRESRunMins => "Slurm",
        Attribute::MaxTRESRunMinsPU | Attribute::MaxTRESRunMinsPA
            if site.has(quirk, subject.id) =>
        {
            &format!("Slurm {}", quirk.releases())
        }
        _ => {
            let controller = site.controller_for(subject.id)?;
            let uncounted = never_counted(controller, subject.key, subject.amount, || {
                subject.described()
            });
            // An audit says only once, for the whole cluster, that enforcement is switched off.
            return match site.is_audit() {
                true => uncounted,
                false => switched_off(controller, &subject.described()).or(uncounted),
            };
        }
    };
    let why = format!(
        "{slurm} stores {} and never enforces it",
        subject.described()
    );
    let is_personal = subject.id.is_user_assoc() && subject.amount <= MAX_TRES;
    let enforced = subject.key.under(Attribute::GrpTRESRunMins);
    let fix = is_personal.then(|| Fix::set_limit(subject.id, &enforced, subject.amount));
    Some(
        Finding::new(Code::LIMITS_NOT_ENFORCED, why)
            .help("GrpTRESRunMins is enforced")
            .fix(fix),
    )
}

fn on_cluster(site: &Site) -> Vec<Finding> {
    of_enforcement(site.live, []).into_iter().collect()
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::model::Name;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::LIMITS_NOT_ENFORCED)
    }

    #[test]
    fn running_minutes_of_an_association_are_never_enforced() {
        rule().says(
            "modify user ada set MaxTRESRunMins=cpu=9",
            &["never enforces", "set GrpTRESRunMins=cpu=9"],
        );
    }

    #[test]
    fn those_of_a_qos_are_from_24_05() {
        const LINE: &str = "modify qos normal set MaxTRESRunMinsPU=cpu=9";
        rule().on_release(23, 11).says(LINE, &["before 24.05"]);
        rule().on_release(24, 5).is_silent(LINE);
    }

    #[test]
    fn without_limits_in_the_config_an_audit_says_so_once() {
        let rule =
            rule().with_controller(|controller| controller.enforce = Name::list("associations"));
        rule.says("modify user ada set MaxJobs=1", &["lacks 'limits'"]);
        assert_eq!(rule.in_audit().len(), 1);
    }

    #[test]
    fn basic_priority_adds_up_no_usage() {
        let rule = rule().with_controller(|controller| controller.has_basic_priority = true);
        rule.says("modify account chem set GrpWall=60", &["priority/basic"]);
        rule.is_silent("modify account chem set MaxTRESMins=cpu=60");
        assert_eq!(
            rule.with("alpha/chem", "GrpTRESMins=cpu=9")
                .in_audit()
                .len(),
            1
        );
    }
}
