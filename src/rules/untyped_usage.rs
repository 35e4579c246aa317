//! On 20.11 an untyped job is charged to `gres/gpu` only. Slurm's history has the change in 21.08.3.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding};
use crate::model::Release;

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let gpu_type = subject.limit.gpu_type().filter(|_| subject.is_ceiling())?;
    let controller = site.local(subject.id);
    // slurmctld is never newer than slurmdbd.
    let release = controller
        .and_then(|controller| controller.release)
        .or(site.state.release)
        .filter(|release| *release < Release(21, 8))?;
    controller.is_none_or(|controller| !controller.has_submit_plugin).then(|| {
        let why = format!("Slurm {release} does not charge a job without a GPU type to the {gpu_type} that it runs on, so {} never counts it", subject.described());
        Finding::new(Code::UntypedUsage, why).help("demand a type with job_submit.lua from the docs, or upgrade Slurm")
    })
}
