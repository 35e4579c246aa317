//! Slurm checks `--gres=gpu:2` only against `gres/gpu`, whatever type the job then gets.

use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{Limit, MAX_TRES, Tres};

const HELP: &str = "only a submit plugin can demand a type: see job_submit.lua in the docs. A generic limit caps all types together";

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let gpu_type = subject.limit.gpu_type().filter(|_| subject.is_ceiling())?;
    site.local(subject.id)
        .filter(|controller| !controller.has_submit_plugin)?;
    let on_record = subject
        .lowest_cap(Tres::GPU)
        .map(|cap| (cap.value, cap.described()));
    let escape = format!(
        "a request without a type, such as --gres=gpu:{}, gets past {}",
        subject.value.saturating_add(1),
        subject.described()
    );
    match on_record
        .into_iter()
        .chain(of_every_qos(site, subject))
        .min()
    {
        Some((most, _)) if most <= subject.value => None,
        Some((_, cap)) => Some(
            Finding::new(
                Code::UntypedGpuEscape,
                format!("{escape}; only {cap} stops it"),
            )
            .help(HELP)
            .into_note(),
        ),
        None => {
            let own = subject.lineage.first()?.1.own.iter().filter(|(limit, _)| {
                limit.field == subject.limit.field && limit.gpu_type().is_some()
            });
            let all_types = own.fold(0, |sum: u64, (_, value)| sum.saturating_add(*value));
            let finding = Finding::new(
                Code::UntypedGpuEscape,
                format!("{escape}, and can take every {gpu_type}"),
            )
            .help(HELP);
            let generic = Limit::keyed(subject.limit.field, Tres::GPU);
            Some(if (1..=MAX_TRES).contains(&all_types) {
                finding.fix(setting(subject.id, &generic, Some(all_types)))
            } else {
                finding
            })
        }
    }
}

/// A job picks its QOS, so those count only if each has a generic limit, and then the highest.
fn of_every_qos(site: &Site, subject: &Subject) -> Option<(u64, String)> {
    let mut caps = Vec::new();
    for name in site.state.allowed_qos(subject.id) {
        let qos = site.state.qos(name)?;
        let cap = Subject {
            id: qos.0,
            lineage: &[qos],
            ..*subject
        }
        .lowest_cap(Tres::GPU)
        .map(|cap| (cap.value, cap.described()));
        caps.push(cap?);
    }
    caps.into_iter().max()
}
