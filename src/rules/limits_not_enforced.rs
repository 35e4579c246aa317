use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{Controller, Field, MAX_TRES, Release};

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let controller = site.local(subject.id);
    let release = controller
        .and_then(|controller| controller.release)
        .or(site.state.release);
    let ignored = match subject.limit.field {
        Field::MaxTRESRunMins => "",
        Field::MaxTRESRunMinsPU | Field::MaxTRESRunMinsPA
            if release.is_some_and(|release| release < Release(24, 5)) =>
        {
            " before 24.05"
        }
        // An audit says this once, of the cluster.
        _ => {
            return switched_off(
                controller.filter(|_| site.plan.is_some())?,
                &subject.described(),
            );
        }
    };
    let finding = Finding::new(
        Code::LimitsNotEnforced,
        format!(
            "Slurm{ignored} stores {} and never enforces it",
            subject.described()
        ),
    );
    let finding = finding.help("GrpTRESRunMins is enforced");
    let is_personal = subject.id.is_user() && subject.value <= MAX_TRES;
    Some(if is_personal {
        finding.fix(setting(
            subject.id,
            &subject.limit.in_field(Field::GrpTRESRunMins),
            Some(subject.value),
        ))
    } else {
        finding
    })
}

pub fn on_cluster(site: &Site) -> Option<Finding> {
    switched_off(site.controller?, "every limit")
}

pub fn switched_off(controller: &Controller, what: &str) -> Option<Finding> {
    (!controller.enforces("limits")).then(|| {
        Finding::new(
            Code::LimitsNotEnforced,
            format!(
                "AccountingStorageEnforce on cluster {} lacks 'limits', so {what} does nothing",
                controller.cluster
            ),
        )
        .help("set AccountingStorageEnforce=associations,limits,qos in slurm.conf, and restart slurmctld")
    })
}
