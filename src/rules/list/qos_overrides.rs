//! A QOS with the same limit wins, larger or smaller.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::in_force::admission::caps::{Cap, replacement};
use crate::in_force::admission::precedence;
use crate::in_force::{reachable_partitions, usable_qos};
use crate::model::{InForce, Key, Name, Names, Partition, RecordId, RecordRef, binding};
use crate::plan::RecordDiff;
use crate::rules::rule::{Check, Rule, Site, Subject};
use crate::text::some_of;

pub const CODE: Code = Code::warning("qos-overrides", "A QOS sets the same limit, and wins");
pub const RULE: Rule = Rule::new(
    CODE,
    &[
        Check::Limit(check),
        Check::Limit(on_qos),
        Check::Record(on_grant),
    ],
);

/// A QOS's value that some of the record's jobs get in place of the record's own.
struct Rival<'a> {
    cap: Cap<'a>,
    jobs: String,
    /// Whether the QOS lets jobs past the limit, or is the one that they get without asking.
    matters: bool,
    has_jobs: bool,
}

fn check<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let others = other_values(site, subject.limit, subject.amount);
    if others.is_empty() {
        return None;
    }
    let mut rivals = rivals(site, subject, others);
    rivals.sort_by_key(|rival| (!rival.matters, !rival.has_jobs));
    let (first, rest) = rivals.split_first()?;
    let mut why = replaces(first.cap, &subject.described(), &first.jobs);
    if !rest.is_empty() {
        let names = rest.iter().map(|it| it.cap.limit.source.name().as_str());
        why += &format!("; so does QOS {}", some_of(names, 10));
    }
    let finding = Finding::new(CODE, why);
    match first.matters {
        true => Some(
            finding.help("the QOS's value counts for all who use it; limits qos=NAME shows it"),
        ),
        // A stricter QOS that a job may choose, such as one for debugging, needs no action.
        false => (!site.is_audit()).then(|| finding.into_note()),
    }
}

fn rivals<'a>(site: &Site<'a>, subject: &Subject, others: Vec<Cap<'a>>) -> Vec<Rival<'a>> {
    let id = subject.id;
    let partitions = partitions_that_outrank(site, subject);
    let mut usable = usable_qos(site.state, site.controller_for(id), id);
    // A user under an account may have a QOS that the account does not have.
    let jobs = if id.is_qos() {
        &[]
    } else {
        site.queue.under(id)
    };
    let with_jobs: Names = jobs.iter().flat_map(|job| Name::list(&job.qos)).collect();
    usable.extend(with_jobs.iter().cloned());
    let default = site.state.job_qos(id);
    let rivals = others.into_iter().filter_map(|cap| {
        let qos = cap.limit.source.name();
        let own: Vec<_> = (partitions.iter().filter(|it| it.qos.as_ref() == Some(qos))).collect();
        let (jobs, is_default) = match own.first() {
            Some(first) => (
                format!("in partition {}", first.name),
                own.len() == partitions.len() || own.iter().any(|it| it.is_default),
            ),
            None if usable.contains(qos) => ("that use it".to_owned(), false),
            None => return None,
        };
        let is_looser = (cap.amount > subject.amount) == subject.is_ceiling();
        Some(Rival {
            cap,
            jobs,
            matters: is_looser || is_default || !id.is_qos() && *qos == default,
            has_jobs: with_jobs.contains(qos),
        })
    });
    rivals.collect()
}

/// A QOS's Grp limit replaces the Grp limit of every account above its jobs.
fn on_qos<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let Subject { id, key, .. } = *subject;
    // An audit reports this for the account.
    if !id.is_qos() || !key.attribute.is_group() || !subject.is_raised() || site.is_audit() {
        return None;
    }
    let accounts = site.state.records().filter(|(id, _)| id.is_account_assoc());
    let users = accounts.filter(|(account, _)| may_use(site, account, id));
    let replaced = users
        .flat_map(|(account, _)| binding(site.state.lineage(account), key.attribute, key.item()))
        .filter(|limit| limit.amount() < subject.amount)
        .min_by_key(InForce::amount)?;
    let why = format!(
        "{} replaces {} for jobs in that QOS, so they can go past it",
        subject.described(),
        replaced.described()
    );
    let help = "MaxTRESPA and MaxTRESPU limit a QOS's jobs, and replace no account's limit";
    let finding = Finding::new(CODE, why);
    Some(match key.tres() {
        Some(_) => finding.help(help),
        None => finding,
    })
}

fn may_use(site: &Site, account: &RecordId, qos: &RecordId) -> bool {
    let controller = site.controller_for(account);
    usable_qos(site.state, controller, account).contains(qos.name())
        || controller.is_some_and(|controller| {
            (reachable_partitions(site.state, controller, account).iter())
                .any(|partition| partition.qos.as_ref() == Some(qos.name()))
        })
}

/// Checks a QOS that is new to the record. A grant is often meant to replace an account's limit, so that case is only a
/// note.
fn on_grant(site: &Site, diff: &RecordDiff) -> Vec<Finding> {
    let Some(plan) = site.plan else {
        return Vec::new();
    };
    let gained = plan.qos_change(diff).gained;
    if gained.is_empty() {
        return Vec::new();
    }
    let lineage: Vec<RecordRef> = site.state.lineage(diff.id).collect();
    let keys: BTreeSet<&Key> = lineage
        .iter()
        .flat_map(|(_, record)| record.limits())
        .map(|(key, _)| key)
        .collect();
    let mut findings = Vec::new();
    // A limit that changes too is judged like any other limit.
    for key in keys
        .into_iter()
        .filter(|key| diff.updates.iter().all(|update| update.key != **key))
    {
        for limit in binding(lineage.iter().copied(), key.attribute, key.item()) {
            let mut others = other_values(site, limit, limit.amount());
            others.retain(|cap| gained.contains(cap.limit.source.name()));
            for cap in others {
                let why = replaces(cap, &limit.described(), "that use it");
                let finding = Finding::new(CODE, why).about(diff.id);
                let matters = cap.amount > limit.amount()
                    || site.state.job_qos(diff.id) == *cap.limit.source.name();
                findings.push(if limit.source == diff.id && matters {
                    finding
                } else {
                    finding.into_note()
                });
            }
        }
    }
    findings
}

fn replaces(rival: Cap, limit: &str, jobs: &str) -> String {
    format!(
        "{} sets {}, which replaces {limit} for jobs {jobs}",
        rival.limit.source.brief(),
        rival.limit.key.word_for(rival.amount),
    )
}

/// The values that other QOS have for the same limit.
fn other_values<'a>(site: &Site<'a>, limit: InForce, amount: u64) -> Vec<Cap<'a>> {
    (site.state.all_qos().filter(|(qos, _)| *qos != limit.source))
        .filter_map(|qos| site.caps().of(replacement(Some(qos), limit)?))
        .filter(|cap| cap.amount != amount)
        .collect()
}

/// The partitions whose QOS comes before the subject.
fn partitions_that_outrank<'a>(site: &Site<'a>, subject: &Subject) -> Vec<&'a Partition> {
    let Some(controller) = site.controller_for(subject.id) else {
        return Vec::new();
    };
    let partitions = reachable_partitions(site.state, controller, subject.id);
    // A QOS that serves as a partition's is not the QOS of jobs in other partitions.
    let serves_partition = partitions
        .iter()
        .any(|partition| partition.qos.as_ref() == Some(subject.id.name()));
    if subject.id.is_qos() && (serves_partition || precedence::outranks_partition(subject.record)) {
        return Vec::new();
    }
    partitions
}

#[cfg(test)]
mod tests {

    use crate::model::{Job, Name};
    use crate::testing::{Advised, job};

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn a_qos_counts_if_the_user_may_use_it() {
        const LINE: &str = "modify user ada set GrpTRES=cpu=500";
        rule().is_silent(LINE);
        rule()
            .with("alpha/chem", "QOS=+workgroup")
            .says(LINE, &["QOS workgroup sets GrpTRES=cpu=248", "that use it"]);
    }

    #[test]
    fn a_grant_on_the_same_line_counts() {
        rule().says(
            "modify user ada set GrpTRES=cpu=500 QOS+=workgroup",
            &["QOS workgroup"],
        );
    }

    #[test]
    fn a_grant_alone_tells_what_it_replaces() {
        const GRANT: &str = "modify user ada set QOS+=workgroup";
        rule().is_silent(GRANT);
        rule()
            .with("alpha/chem/ada", "GrpTRES=cpu=8")
            .says(GRANT, &["warning", "replaces GrpTRES=cpu=8 on user ada"]);
        rule()
            .with("alpha/chem", "GrpTRES=cpu=8")
            .says(GRANT, &["note", "on account chem"]);
    }

    #[test]
    fn job_counts_have_other_names_in_a_qos() {
        rule()
            .with("qos/normal", "MaxJobsPU=2")
            .says("modify user ada set MaxJobs=1", &["MaxJobsPU=2"]);
    }

    #[test]
    fn the_same_value_overrides_nothing() {
        rule()
            .with("qos/normal", "MaxJobsPU=2")
            .is_silent("modify user ada set MaxJobs=2");
    }

    #[test]
    fn a_partitions_qos_wins_unless_the_jobs_has_the_flag() {
        const LINE: &str = "modify qos normal set MaxTRESPU=gres/gpu=2";
        let rule = rule().with_controller(|controller| {
            controller.partitions[1].qos = Some(Name::new("gpu_normal"))
        });
        rule.says(LINE, &["in partition short"]);
        rule.with("qos/normal", "Flags=OverPartQOS").is_silent(LINE);
    }

    fn with_debug() -> Advised {
        rule().after("add qos debug MaxJobsPU=2\nmodify account chem set QOS+=debug\n")
    }

    #[test]
    fn a_tighter_qos_that_is_not_the_default_is_a_note() {
        with_debug().says("modify user ada set MaxJobs=9", &["note", "QOS debug"]);
        with_debug().says("modify user ada set MaxJobs=1", &["warning"]);
        with_debug()
            .with("alpha/chem/ada", "DefaultQOS=debug")
            .says("modify user ada set MaxJobs=9", &["warning"]);
        (with_debug().with("alpha/physics/cy", "MaxJobs=9"))
            .says("modify user cy account=physics set QOS+=debug", &["note"]);
    }

    #[test]
    fn no_fix_takes_a_limit_from_the_qos() {
        assert!(!with_debug().on("modify user ada set MaxJobs=1")[0].contains("->"));
    }

    #[test]
    fn each_qos_is_named_and_first_that_of_a_job() {
        let job = Job {
            qos: Name::new("workgroup"),
            ..job(1, "ada", "chem", "")
        };
        (with_debug().with("qos/debug", "MaxWall=00:30:00"))
            .with("qos/workgroup", "MaxWall=2-00:00:00")
            .with_job(job)
            .says(
                "modify account chem set MaxWall=10",
                &["QOS workgroup sets MaxWall=2-00:00:00", "so does QOS debug"],
            );
    }

    #[test]
    fn without_qos_enforcement_any_qos_counts() {
        rule()
            .with_controller(|controller| controller.enforce = Name::list("limits"))
            .says("modify user ada set GrpTRES=cpu=100", &["QOS workgroup"]);
    }

    #[test]
    fn a_qos_is_told_which_account_limit_it_lifts() {
        const LINE: &str = "modify qos workgroup set GrpTRES=gres/gpu=13";
        rule().is_silent(LINE);
        let granted = rule().with("alpha/chem", "QOS=+workgroup");
        granted.says(LINE, &["replaces GrpTRES=gres/gpu=12 on account science"]);
        granted.is_silent("modify qos workgroup set GrpTRES=gres/gpu=12");
    }

    #[test]
    fn a_total_of_one_qos_and_a_per_user_limit_of_the_other_both_bind() {
        rule()
            .on_release(25, 11)
            .with_controller(|it| it.partitions[0].qos = Some(Name::new("gpu_normal")))
            .is_silent("modify qos workgroup set GrpTRES=gres/gpu=8");
    }
}
