//! Limits that Slurm stores and ignores.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::model::{Attribute, Controller, Live, MAX_TRES, Release};

pub(super) fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let is_old = site
        .release_for(subject.id)
        .is_some_and(|release| release < Release(24, 5));
    let slurm = match subject.key.attribute {
        Attribute::MaxTRESRunMins => "Slurm",
        Attribute::MaxTRESRunMinsPU | Attribute::MaxTRESRunMinsPA if is_old => "Slurm before 24.05",
        // An audit says this once, of the cluster.
        _ if site.is_audit() => return None,
        _ => return switched_off(site.controller_for(subject.id)?, &subject.described()),
    };
    let why = format!(
        "{slurm} stores {} and never enforces it",
        subject.described()
    );
    let is_personal = subject.id.is_user_assoc() && subject.amount <= MAX_TRES;
    let enforced = subject.key.under(Attribute::GrpTRESRunMins);
    let fix = is_personal.then(|| Fix::set_limit(subject.id, &enforced, subject.amount));
    Some(
        Finding::new(Code::LimitsNotEnforced, why)
            .help("GrpTRESRunMins is enforced")
            .fix(fix),
    )
}

pub(super) fn on_cluster(site: &Site) -> Vec<Finding> {
    of_every_limit(site.live).into_iter().collect()
}

pub fn of_every_limit(live: &Live) -> Option<Finding> {
    switched_off(live.controller.as_ref()?, "every limit")
}

fn switched_off(controller: &Controller, what: &str) -> Option<Finding> {
    if controller.enforces("limits") {
        return None;
    }
    let cluster = &controller.cluster;
    let why = format!(
        "AccountingStorageEnforce on cluster {cluster} lacks 'limits', so {what} does nothing"
    );
    let help =
        "set AccountingStorageEnforce=associations,limits,qos in slurm.conf, and restart slurmctld";
    Some(Finding::new(Code::LimitsNotEnforced, why).help(help))
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::model::Name;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::LimitsNotEnforced)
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
}
