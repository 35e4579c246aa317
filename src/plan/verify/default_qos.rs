//! A default QOS must stay in its list. Slurm's own check misses cases, and 22.05 refuses with status 0.

use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, Attribute, Name, Quirk, RecordId, Snapshot};
use crate::plan::planned::Plan;

/// Finds the associations that the plan leaves with a default outside their list. With `spares_new_accounts`, a new
/// account or cluster only gets a warning, since Slurm adds it so, and it holds nobody's jobs yet.
pub fn left_outside(plan: &Plan, spares_new_accounts: bool) -> Option<Finding> {
    // What hidden accounts allow is not known.
    if plan.before.private
        || !plan
            .targets
            .keys()
            .any(|id| plan.after.contains(id) && is_edited(plan, id))
    {
        return None;
    }
    let mut broken = plan.after.records().filter_map(|(id, _)| {
        let default = outside(&plan.after, id)?;
        let (edited, _) = plan
            .after
            .lineage(id)
            .find(|(above, _)| is_edited(plan, above))?;
        (outside(&plan.before, id) != Some(default)).then_some((id, default, edited))
    });
    let (id, default, edited) = broken.next()?;
    let why = format!("the default QOS of {id} would be {default}, which is not in its QOS list");
    let help = format!("keep {default} in the list, or set another DefaultQOS in the same command");
    let mut finding = Finding::new(Code::BAD_VALUE, why)
        .help(help)
        .about(id)
        .at(place(plan, edited));
    let others: Vec<&RecordId> = broken.map(|(id, ..)| id).collect();
    finding.count += others.len();
    let is_new_account = |id: &RecordId| {
        !plan.before.contains(id) && (id.is_account_assoc() || *id.name() == Name::root())
    };
    if spares_new_accounts && is_new_account(id) && others.into_iter().all(is_new_account) {
        finding = finding.into_warning(Code::BAD_VALUE);
    }
    Some(finding)
}

/// Whether this release would refuse the plan's edit of an account because of one of the account's users.
pub fn is_misjudged(plan: &Plan) -> bool {
    let state = &plan.after;
    let is_obstacle = |member: &AssocId| {
        let account = AssocId::of_account(&member.cluster, &member.account).into();
        let member = member.clone().into();
        let lacks_default = || {
            let default = state
                .get(&account)
                .and_then(|it| it.name(Attribute::DefaultQOS));
            default.is_some_and(|it| !state.allowed_qos(&member).contains(it))
        };
        plan.targets.contains_key(&account)
            && is_edited(plan, &account)
            && (lacks_default() || outside(state, &member).is_some())
    };
    state.has(Quirk::ChecksMembersDefaultQos)
        && state.assocs().filter(|it| it.is_user()).any(is_obstacle)
}

fn is_edited(plan: &Plan, id: &RecordId) -> bool {
    // A new account has a parent too, and that is no move.
    let parent = plan.before.contains(id).then_some(Attribute::Parent);
    [Attribute::QOS, Attribute::DefaultQOS]
        .into_iter()
        .chain(parent)
        .any(|attribute| {
            let [before, after] =
                [&plan.before, &plan.after].map(|state| state.get(id)?.get(attribute));
            before != after
        })
}

pub fn outside<'a>(state: &'a Snapshot, id: &RecordId) -> Option<&'a Name> {
    let default = state
        .in_force(id, &Attribute::DefaultQOS.into())?
        .value
        .name()?;
    (!state.allowed_qos(id).contains(default)).then_some(default)
}

fn place<'a>(plan: &'a Plan, id: &RecordId) -> Option<&'a Place> {
    plan.targets.get(id)?.place.as_ref()
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_list_without_the_default_is_refused_also_for_those_below() {
        let site = TestSite::seeded().with("alpha/chem/ada", "DefaultQOS=normal");
        for line in [
            "modify user ada set QOS=workgroup",
            "modify user ada set QOS-=normal",
            "modify account science set QOS=workgroup",
            "modify user ada set DefaultQOS=workgroup",
        ] {
            let told = site.findings(line);
            assert!(
                told.len() == 1 && told[0].starts_with("bad-value: the default QOS of user ada"),
                "{line}: {told:?}"
            );
        }
    }

    #[test]
    fn so_is_a_move_that_takes_the_list_away() {
        let site = TestSite::seeded()
            .with("alpha/science", "QOS=+workgroup")
            .with("alpha/chem/ada", "DefaultQOS=workgroup");
        assert!(
            site.findings("modify account chem set Parent=root")[0].contains("would be workgroup")
        );
    }

    #[test]
    fn both_may_change_at_once_and_an_old_fault_stops_nothing() {
        let site = TestSite::seeded().with("alpha/chem/ada", "DefaultQOS=normal");
        assert!(
            site.findings("modify user ada set QOS=workgroup DefaultQOS=workgroup")
                .is_empty()
        );
        let site = TestSite::seeded().with("alpha/chem/ada", "DefaultQOS=gpu_normal");
        assert!(
            site.findings("modify account chem set QOS+=workgroup")
                .is_empty()
        );
    }
}
