//! Another limit may keep jobs from reaching the one that is set.

use crate::finding::{Code, Finding, Fix};
use crate::in_force::admission::caps::{Cap, replacement};
use crate::in_force::{Force, JobSetting};
use crate::model::Attribute::{MaxTRES, MaxTRESMins, MaxTRESPerNode, MinTRES};
use crate::model::{InForce, MAX_TRES, Shape, Tres, job_qos};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning("tighter-limit-applies", "A generic or Grp limit is lower");
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check)]);

fn check<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    if subject.amount > MAX_TRES {
        return None;
    }
    under_floor(site, subject)
        .or_else(|| lower_cap(site, subject))
        .or_else(|| killed_above(site, subject))
}

fn lower_cap<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let Subject {
        id, key, amount, ..
    } = *subject;
    if !subject.is_ceiling() {
        return None;
    }
    let mut caps = Vec::new();
    if key.gpu_type().is_some() {
        caps.extend(site.lowest_cap(subject, Tres::GPU));
    }
    caps.extend(site.lowest_cap(subject, key.item()));
    // A QOS that caps one job above its per-user total is a matter of taste, and one that
    // replaces this very limit is for `qos-overrides` to tell.
    let qos = site.state.qos(&job_qos(subject.lineage));
    caps.retain(|cap| match id.is_qos() {
        _ if cap.amount >= amount => false,
        true => cap.limit.key.attribute == key.attribute,
        false => replacement(qos, subject.limit) != Some(cap.limit),
    });
    let cap = caps.into_iter().min_by_key(|cap| cap.amount)?;
    let why = format!(
        "{} cannot be reached: {} is reached first",
        subject.described(),
        cap.described()
    );
    let finding = Finding::new(CODE, why);
    let InForce { source, key, .. } = cap.limit;
    // An inherited Max value is best raised here, not for the whole account.
    if source == id || !source.is_qos() && !key.attribute.is_group() {
        let fix = Fix::set_limit(id, key, amount);
        return Some(finding.help("to make room, raise that too").fix(fix));
    }
    Some(finding.help(format!(
        "that limit is shared by all jobs of {}",
        source.brief()
    )))
}

/// MinTRES above a ceiling leaves no job that fits.
fn under_floor<'a>(site: &Site<'a>, subject: &Subject<'a>) -> Option<Finding> {
    let Subject { id, key, .. } = *subject;
    if key.shape() != Shape::TresList || key.attribute == MaxTRESPerNode {
        return None;
    }
    let (floor, ceiling) = if subject.is_ceiling() {
        let qos = match id.is_qos() {
            true => subject.lineage[0],
            false => site.state.qos(&job_qos(subject.lineage))?,
        };
        // An audit says this only once, for MinTRES.
        let is_replaced = !id.is_qos() && replacement(Some(qos), subject.limit).is_some();
        if is_replaced || id.is_qos() && site.is_audit() {
            return None;
        }
        let floor = site.state.in_force(qos.0, &key.under(MinTRES))?;
        (site.caps().of(floor)?, site.caps().of(subject.limit)?)
    } else {
        let ceiling: Cap = site.caps().lowest(subject.lineage, MaxTRES, key.item())?;
        (site.caps().of(subject.limit)?, ceiling)
    };
    (floor.amount > ceiling.amount).then(|| {
        let why = format!(
            "{} is above {}: no job gets past both",
            floor.described(),
            ceiling.described()
        );
        let topic = if id.is_qos() { floor.limit.key } else { key };
        Finding::new(CODE, why)
            .help("keep MinTRES at or under every limit")
            .on(topic)
    })
}

/// Before a job starts, only the nearest MaxTRESMins counts. On a running job, every one counts.
fn killed_above(site: &Site, subject: &Subject) -> Option<Finding> {
    if subject.key.attribute != MaxTRESMins || subject.id.is_qos() {
        return None;
    }
    let setting = JobSetting {
        state: site.state,
        live: site.live,
        id: subject.id,
        qos: job_qos(subject.lineage),
    };
    let killer = (setting.bounds(None).into_iter())
        .filter(|bound| bound.force == Force::OnlyKills && bound.key == subject.key)
        .min_by_key(|bound| bound.amount)?;
    let why = format!(
        "{} lets a longer job start, and Slurm then kills it at {}",
        subject.described(),
        killer.described()
    );
    let help = "a QOS with its own MaxTRESMins replaces both";
    Some(Finding::new(CODE, why).help(help))
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn the_generic_limit_binds_a_type() {
        rule().says(
            "modify user ada set MaxTRES=gres/gpu:a100=9",
            &["MaxTRES=gres/gpu=8 on user ada is reached first"],
        );
        rule().is_silent("modify user ada set MaxTRES=gres/gpu:a100=8");
    }

    #[test]
    fn an_ancestors_grp_limit_binds() {
        rule().says(
            "modify account chem set GrpTRES=gres/gpu=13",
            &["on account science is reached first"],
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

    #[test]
    fn no_fix_raises_an_ancestors_limit() {
        let told = rule().on("modify user ada set GrpTRES=gres/gpu=14");
        assert!(
            told[0].ends_with("on account science is reached first"),
            "{told:?}"
        );
    }

    #[test]
    fn the_default_qos_lifts_an_ancestors_grp_limit() {
        rule()
            .with("qos/normal", "GrpTRES=gres/gpu=16")
            .is_silent("modify user ada set MaxTRES=gres/gpu=14");
    }

    #[test]
    fn a_floor_above_a_ceiling_is_told_from_either_side() {
        let parts = ["MinTRES=cpu=32 on QOS normal is above MaxTRES=cpu=16"];
        (rule().with("qos/normal", "MaxTRES=cpu=16"))
            .says("modify qos normal set MinTRES=cpu=32", &parts);
        let rule = rule().with("qos/normal", "MinTRES=cpu=32");
        rule.says("modify qos normal set MaxTRES=cpu=16", &parts);
        rule.says("modify user ada set MaxTRES=cpu=16", &parts);
        rule.is_silent("modify user ada set MaxTRES=cpu=32");
    }

    #[test]
    fn minutes_above_the_accounts_end_in_a_kill() {
        const LINE: &str = "modify user ada set MaxTRESMins=cpu=100";
        let rule = rule().with("alpha/chem", "MaxTRESMins=cpu=10");
        rule.says(LINE, &["kills it at MaxTRESMins=cpu=10 on account chem"]);
        rule.with_controller(|it| it.enforce.push(crate::model::Name::new("safe")))
            .is_silent(LINE);
    }
}
