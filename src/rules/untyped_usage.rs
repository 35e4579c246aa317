//! On 20.11 an untyped job is charged to `gres/gpu` only. Slurm's history has the change in 21.08.3.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::Release;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let gpu_type = subject.key.gpu_type()?;
    let release = site.release_for(subject.id)?;
    let has_plugin = site
        .controller_for(subject.id)
        .is_some_and(|controller| controller.opaque_plugin().is_some());
    if release >= Release(21, 8) || has_plugin || !subject.is_ceiling() {
        return None;
    }
    let why = format!(
        "Slurm {release} does not charge a job without a GPU type to the {gpu_type} that it runs \
         on, so {} never counts it",
        subject.described()
    );
    Some(
        Finding::new(Code::UntypedUsage, why)
            .help("demand a type with job_submit.lua from the docs, or upgrade Slurm"),
    )
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::UntypedUsage)
    }

    #[test]
    fn it_is_about_releases_before_21_08() {
        const LINE: &str = "modify user ada set GrpTRES=gres/gpu:a100=2";
        rule()
            .on_release(20, 11)
            .says(LINE, &["Slurm 20.11 does not charge"]);
        rule().on_release(21, 8).is_silent(LINE);
    }

    #[test]
    fn the_controllers_release_counts_before_the_databases() {
        rule()
            .with_controller(|controller| controller.release = Some(super::Release(20, 11)))
            .says("modify user ada set GrpTRES=gres/gpu:a100=2", &["20.11"]);
    }

    #[test]
    fn a_generic_limit_is_charged_on_every_release() {
        rule()
            .on_release(20, 11)
            .is_silent("modify user ada set GrpTRES=gres/gpu=2");
    }
}
