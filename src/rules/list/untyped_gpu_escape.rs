//! Slurm checks `--gres=gpu:2` only against `gres/gpu`, whatever type the job then gets.

use crate::finding::{Code, Finding, Fix};
use crate::in_force::admission::caps::Cap;
use crate::model::{Key, MAX_TRES, Tres};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning(
    "untyped-gpu-escape",
    "Requests without a type get past a typed limit",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check), Check::Grant(check)]);

const HELP: &str = "only a submit plugin can demand a type: see job_submit.lua in the docs. \
                    A generic limit caps all types together";

fn check<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let gpu_type = subject.key.gpu_type()?;
    let controller = site.controller_for(subject.id)?;
    if !subject.is_ceiling() {
        return None;
    }
    let escape = format!(
        "a request without a type, such as --gres=gpu:{}, gets past {}",
        subject.amount.saturating_add(1),
        subject.described()
    );
    match site
        .caps()
        .on_untyped(subject.lineage, subject.key.attribute)
    {
        Some(cap) if cap.amount <= subject.amount => None,
        // The admin was told when the limits were set, and has done what can be done without a plugin.
        Some(cap) if site.is_audit() && is_own_generic(subject, cap) => None,
        _ if controller.opaque_plugin().is_some() => {
            let why = format!(
                "not checked: whether the submit plugin {} demands a GPU type. If not, {escape}",
                controller.opaque_plugin()?
            );
            Some(Finding::new(Code::NOT_CHECKED, why))
        }
        Some(cap) => {
            let why = format!("{escape}; only {} stops it", cap.described());
            Some(Finding::new(CODE, why).help(HELP).into_note())
        }
        None => {
            let why = format!("{escape}, and can take every {gpu_type}");
            Some(
                Finding::new(CODE, why)
                    .help(HELP)
                    .fix(generic_limit(subject)),
            )
        }
    }
}

/// Whether the generic cap was set for these jobs, and is not just that of a whole faculty.
fn is_own_generic(subject: &Subject, cap: Cap) -> bool {
    cap.limit.source == subject.id
        || cap.limit.source.is_qos()
        || cap.amount <= sum_of_types(subject)
}

fn sum_of_types(subject: &Subject) -> u64 {
    let typed = subject
        .own_of_attribute()
        .filter(|(key, _)| key.gpu_type().is_some());
    typed.map(|(_, amount)| amount).fold(0, u64::saturating_add)
}

/// Suggests a generic limit as high as all of the record's typed limits together.
fn generic_limit(subject: &Subject) -> Option<Fix> {
    let sum = sum_of_types(subject);
    let generic = Key::of_tres(subject.key.attribute, Tres::GPU);
    (1..=MAX_TRES)
        .contains(&sum)
        .then(|| Fix::set_limit(subject.id, &generic, sum))
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn with_no_generic_limit_it_warns_and_offers_the_sum() {
        rule().says(
            "modify qos workgroup set GrpTRES=gres/gpu:v100=3",
            &["warning", "--gres=gpu:4", "set GrpTRES=gres/gpu=5"],
        );
    }

    #[test]
    fn a_larger_generic_limit_makes_it_a_note() {
        rule().says(
            "modify user ada set MaxTRES=gres/gpu:a100=2",
            &["note", "only MaxTRES=gres/gpu=8 on user ada stops it"],
        );
    }

    #[test]
    fn a_generic_limit_as_tight_silences_it() {
        rule().is_silent("modify user ada set MaxTRES=gres/gpu:a100=8");
    }

    #[test]
    fn qos_count_only_if_every_allowed_one_has_a_cap() {
        const LINE: &str = "modify user ada set MaxTRES=gres/gpu:a100=4";
        rule()
            .with("alpha/chem/ada", "QOS=gpu_normal")
            .is_silent(LINE);
        rule()
            .with("alpha/chem/ada", "QOS=+gpu_normal")
            .says(LINE, &["note"]);
    }

    #[test]
    fn a_granted_qos_is_judged_with_the_users_own_caps() {
        rule().says(
            "modify user ada set QOS+=workgroup",
            &["note", "only GrpTRES=gres/gpu=12 on account science"],
        );
        rule().says(
            "modify user root cluster=alpha set QOS+=workgroup",
            &["warning", "can take every a100"],
        );
    }

    #[test]
    fn a_submit_plugin_may_demand_a_type() {
        const LINE: &str = "modify qos normal set GrpTRES=gres/gpu:a100=2";
        let with = |rule: Advised, plugins: &str| {
            rule.with_controller(|it| it.submit_plugins = crate::model::Name::list(plugins))
        };
        with(rule(), "lua").is_silent(LINE);
        with(Advised::by(Code::NOT_CHECKED), "lua").says(LINE, &["submit plugin lua"]);
        with(rule(), "require_timelimit").says(LINE, &["warning"]);
    }

    #[test]
    fn a_qos_that_lifts_the_generic_limit_opens_the_way() {
        const LINE: &str = "modify user ada set GrpTRES=gres/gpu:a100=2";
        let capped = rule().with("alpha/chem/ada", "GrpTRES=gres/gpu=2");
        capped.is_silent(LINE);
        (capped.with("qos/workgroup", "GrpTRES=gres/gpu=9"))
            .with("alpha/chem", "QOS=+workgroup")
            .says(LINE, &["only GrpTRES=gres/gpu=9 on QOS workgroup"]);
    }

    #[test]
    fn another_cluster_is_not_judged() {
        rule().is_silent("modify user bo cluster=beta set MaxTRES=gres/gpu:a100=2");
    }
}
