//! A suggested command never loosens a limit on a record that the admin did not name.

use super::list::{untracked_tres, wrapped_negative};
use super::rule::Site;
use crate::finding::{Finding, Fix};
use crate::in_force::admission::relative::is_relative;
use crate::model::{Key, RecordId, Value};

pub fn keep_harmless(site: &Site, findings: &mut [Finding]) {
    for finding in findings {
        let Some(Fix::Set(id, settings)) = finding.fix.as_deref() else {
            continue;
        };
        // The values that these two rules clear limit nothing now.
        let is_idle = [wrapped_negative::CODE, untracked_tres::CODE].contains(&finding.code);
        let is_named = site.plan.is_some_and(|plan| plan.targets.contains_key(id));
        let does_harm = settings.iter().any(|(key, value)| {
            // The rules count GPUs, and such a QOS would read a percentage.
            value.is_some() && site.state.entry(id).is_some_and(|it| is_relative(it, key))
                || !is_idle && !is_named && raises(site, id, key, value.as_ref())
                || id.is_qos() && overrides_others(site, id, key, value.as_ref())
        });
        if does_harm {
            finding.fix = None;
        }
    }
}

fn raises(site: &Site, id: &RecordId, key: &Key, value: Option<&Value>) -> bool {
    let is_above = |now: u64| Value::amount(value).is_none_or(|amount| amount > now);
    let now = site.state.in_force(id, key);
    key.is_limit() && now.is_some_and(|now| is_above(now.amount()))
}

/// A value in a QOS replaces those of the associations, which may be lower.
fn overrides_others(site: &Site, qos: &RecordId, key: &Key, value: Option<&Value>) -> bool {
    let Some(amount) = Value::amount(value) else {
        return false;
    };
    let mut others = site.state.limit_holders().filter(|(id, _)| !id.is_qos());
    site.state.in_force(qos, key).is_none()
        && others.any(|(_, record)| record.amount(key).is_some_and(|own| own < amount))
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    #[test]
    fn an_audit_names_no_record_so_it_raises_nothing() {
        let told = Advised::by(crate::rules::list::tighter_limit_applies::CODE)
            .with("alpha/chem/ada", "MaxTRES=gres/gpu:a100=9")
            .in_audit();
        assert!(told.len() == 1 && !told[0].contains("->"), "{told:?}");
    }

    #[test]
    fn a_move_does_not_offer_to_raise_the_new_parent() {
        let told = Advised::by(crate::rules::list::tighter_limit_applies::CODE)
            .with("alpha/physics", "GrpTRES=gres/gpu=2,gres/gpu:a100=4")
            .on("modify account chem set Parent=physics");
        assert!(
            !told.is_empty() && !told.concat().contains("->"),
            "{told:?}"
        );
    }

    #[test]
    fn a_new_value_in_a_qos_must_not_lift_an_accounts() {
        const LINE: &str = "modify qos workgroup set GrpTRES=gres/gpu:v100=3";
        let rule = Advised::by(crate::rules::list::untyped_gpu_escape::CODE);
        assert!(rule.on(LINE)[0].contains("->"));
        assert!(!rule.with("alpha/chem", "GrpTRES=gres/gpu=4").on(LINE)[0].contains("->"));
    }
}
