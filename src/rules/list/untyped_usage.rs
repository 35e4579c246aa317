//! Old releases charge an untyped job to `gres/gpu` only.

use crate::finding::{Code, Finding};
use crate::model::Quirk;
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning(
    "untyped-usage",
    "This release does not charge untyped jobs to a type",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let gpu_type = subject.key.gpu_type()?;
    let release = site.release_for(subject.id)?.without_patch();
    let has_plugin = site
        .controller_for(subject.id)
        .is_some_and(|controller| controller.opaque_plugin().is_some());
    if !site.has(Quirk::SkipsUntypedUsage, subject.id) || has_plugin || !subject.is_ceiling() {
        return None;
    }
    let why = format!(
        "Slurm {release} does not charge a job without a GPU type to the {gpu_type} that it runs \
         on, so {} never counts it",
        subject.described()
    );
    Some(
        Finding::new(CODE, why)
            .help("demand a type with job_submit.lua from the docs, or upgrade Slurm"),
    )
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn it_is_about_old_releases() {
        const LINE: &str = "modify user ada set GrpTRES=gres/gpu:a100=2";
        rule()
            .on_release(20, 11)
            .says(LINE, &["Slurm 20.11 does not charge"]);
        rule().on_release(22, 5).is_silent(LINE);
    }

    #[test]
    fn the_controllers_release_counts_before_the_databases() {
        rule()
            .with_controller(|controller| {
                controller.release = Some(crate::model::Release(20, 11, 0))
            })
            .says("modify user ada set GrpTRES=gres/gpu:a100=2", &["20.11"]);
    }

    #[test]
    fn a_generic_limit_is_charged_on_every_release() {
        rule()
            .on_release(20, 11)
            .is_silent("modify user ada set GrpTRES=gres/gpu=2");
    }
}
