//! A generic GPU limit, or a Grp limit, may be lower than the one that is set.

use super::site::{Site, Subject};
use crate::finding::{Code, Finding, Fix};
use crate::model::{InForce, MAX_TRES, Tres};

pub fn check(_: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id,
        key,
        amount,
        lineage,
        ..
    } = *subject;
    if !subject.is_ceiling() || amount > MAX_TRES {
        return None;
    }
    let mut caps = Vec::new();
    if key.gpu_type().is_some() {
        caps.extend(subject.lowest_cap(lineage, Tres::GPU));
    }
    caps.extend(subject.lowest_cap(lineage, key.item()));
    // A QOS that caps one job above its per-user total is a matter of taste.
    caps.retain(|cap| {
        cap.amount() < amount && (!id.is_qos() || cap.key.attribute == key.attribute)
    });
    let cap = caps.into_iter().min_by_key(InForce::amount)?;
    // An inherited Max value is best raised here, not for the whole account.
    let holder = if cap.key.attribute.is_group() {
        cap.source
    } else {
        id
    };
    let why = format!(
        "{} cannot be reached: {} binds first",
        subject.described(),
        cap.described()
    );
    let finding = Finding::new(Code::TighterLimitApplies, why).help("to make room, raise that too");
    Some(finding.fix(Fix::set_limit(holder, cap.key, amount)))
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;
    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(Code::TighterLimitApplies)
    }

    #[test]
    fn the_generic_limit_binds_a_type() {
        rule().says(
            "modify user ada set MaxTRES=gres/gpu:a100=9",
            &["MaxTRES=gres/gpu=8 on user ada binds first"],
        );
        rule().is_silent("modify user ada set MaxTRES=gres/gpu:a100=8");
    }

    #[test]
    fn an_ancestors_grp_limit_binds() {
        rule().says(
            "modify account chem set GrpTRES=gres/gpu=13",
            &["on account science binds first"],
        );
        rule().is_silent("modify account chem set GrpTRES=gres/gpu=12");
    }

    #[test]
    fn an_inherited_max_value_is_raised_on_the_record_itself() {
        rule().with("alpha/chem", "MaxTRES=gres/gpu=2").says(
            "modify user cy account=chem set MaxTRES=gres/gpu:a100=4",
            &["-> safe-sacctmgr modify user name=cy"],
        );
    }

    #[test]
    fn a_qos_may_allow_one_job_more_than_one_user() {
        rule().is_silent("modify qos gpu_normal set MaxTRES=gres/gpu=8");
    }
}
