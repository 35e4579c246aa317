//! Limits that Slurm stores and ignores.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::in_force::Bound;
use crate::model::{Attribute, Controller, Key, Live, MAX_TRES, Quirk, RecordId};

pub(super) fn check(site: &Site, subject: &Subject) -> Option<Finding> {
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
            // An audit says the other once, of the cluster.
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
        Finding::new(Code::LimitsNotEnforced, why)
            .help("GrpTRESRunMins is enforced")
            .fix(fix),
    )
}

pub(super) fn on_cluster(site: &Site) -> Vec<Finding> {
    of_limits(site.live, []).into_iter().collect()
}

/// For an answer that lists these.
pub fn of_limits<'a>(
    live: &Live,
    bounds: impl IntoIterator<Item = &'a Bound<'a>>,
) -> Option<Finding> {
    let controller = live.controller.as_ref()?;
    let off = switched_off(controller, "every limit");
    (off.map(|it| it.about(&RecordId::Cluster(controller.cluster.clone())))).or_else(|| {
        (bounds.into_iter())
            .find_map(|it| never_counted(controller, it.key, it.amount, || it.described()))
    })
}

fn never_counted(
    controller: &Controller,
    key: &Key,
    amount: u64,
    described: impl Fn() -> String,
) -> Option<Finding> {
    let counts_past = matches!(key.attribute, Attribute::GrpTRESMins | Attribute::GrpWall);
    if !controller.has_basic_priority || !counts_past || amount == 0 {
        return None;
    }
    let why = format!(
        "with PriorityType=priority/basic no usage is added up, so {} is never used up",
        described()
    );
    let help = "set PriorityType=priority/multifactor in slurm.conf, and restart slurmctld";
    Some(Finding::new(Code::LimitsNotEnforced, why).help(help))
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
