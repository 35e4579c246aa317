//! Whether a checked line can itself be the one call, so that its caller gets just what sacctmgr
//! prints for it. It can unless the site's release would store something other than the plan.

use crate::input::{Action, Command, Line, Op};
use crate::model::{
    Attribute, Entity, Filter, Kind, Name, Names, Quirk, RecordId, Selector, Shape, Snapshot,
};
use crate::plan::{Call, Change, Operation, Plan, hits, is_misjudged};

/// Gives the line as one call, if that does all that the plan's own calls would.
pub fn call(line: &Line, plan: &Plan) -> Option<Call> {
    let operation = operation(line.parsed.action.as_ref()?, plan)?;
    // A QOS may have to leave its lists first, or a default mark to pass on.
    let modifies = |call: &Call| {
        matches!(
            call.operation,
            Operation::Modify { .. } | Operation::ModifyQos { .. }
        )
    };
    let prepares_delete = plan.deleted().next().is_some() && plan.calls.iter().any(modifies);
    (!prepares_delete && !is_misjudged(plan)).then(|| Call {
        is_unverifiable: plan.calls.iter().any(|call| call.is_unverifiable),
        unchecked: plan.calls.iter().find_map(|call| call.unchecked.clone()),
        reset: plan.calls.iter().find_map(|call| call.reset.clone()),
        parking: plan.calls.iter().find_map(|call| call.parking.clone()),
        expects: plan.expected().cloned().collect(),
        ..Call::new(operation).passing_on(&line.words)
    })
}

fn operation(action: &Action, plan: &Plan) -> Option<Operation> {
    let state = &plan.before;
    let Some(command) = action.command() else {
        return Some(Operation::Other);
    };
    let needs_repair = command.needs_repair
        || plan.line.needs_repair
        || command.has_newer_spelling && state.has(Quirk::LacksShortSpellings)
        || (command.assignments.iter().filter_map(|it| it.key.tres())).any(|it| state.cuts_name_of(it))
        // Slurm 22.05 cannot select by QOS.
        || command.selector.filters.contains_key(&Filter::Value(Attribute::QOS))
        || match action {
            Action::Add(_) => misreads_add(command, state),
            Action::Modify(_) => misreads_modify(command, plan, state),
            Action::Delete(_) => misreads_delete(command, plan, state),
            _ => false,
        };
    let operation = match action {
        // The accounts of a coordinator's right pick no associations.
        Action::Grant(_) | Action::Revoke(_) | Action::DeleteWcKeys(_)
            if command.selector.names.is_empty() =>
        {
            Operation::Other
        }
        Action::Delete(_) => Operation::DeleteAsTyped(command.selector.clone()),
        _ => Operation::AsTyped(command.selector.clone()),
    };
    (!needs_repair).then_some(operation)
}

fn misreads_add(command: &Command, state: &Snapshot) -> bool {
    let Selector {
        entity,
        names,
        accounts,
        partitions,
        ..
    } = &command.selector;
    let misses_default = match command.name_for(Attribute::DefaultAccount) {
        None => accounts.len() > 1 && state.has(Quirk::PicksAnyDefaultAccount),
        // In a partition, only the first user gets the default account.
        Some(_) => names.len() > 1 && !partitions.is_empty(),
    };
    misses_default
        || *entity == Entity::Cluster && names.len() > 1
        || command.assignments.iter().any(|it| match &it.op {
            Op::Clear => it.key.shape() == Shape::Text,
            Op::Edit(edit) => {
                edit.start.is_none()
                    && (it.key.shape() != Shape::QosList || *entity == Entity::Cluster)
            }
            _ => state.add_drops(it.key.attribute),
        })
}

fn misreads_modify(command: &Command, plan: &Plan, state: &Snapshot) -> bool {
    let selector = &command.selector;
    let ids = hits(state, selector);
    let hit = Names::from_iter(ids.iter().map(|id| id.name().clone()));
    let is_only_elsewhere =
        |name| !hit.contains(name) && state.knows(&selector.entity.record(name));
    // Beside a value of a user or an account itself, only its name and the cluster are read right,
    // and the cluster does not narrow that value.
    let loses_conditions = selector.names.is_empty()
        || !selector.accounts.is_empty()
        || !selector.partitions.is_empty()
        || !selector.filters.is_empty()
        || !selector.clusters.is_empty() && selector.names.iter().any(is_only_elsewhere);
    let of_assocs = command
        .attributes()
        .filter(|it| it.is_on(Kind::Association))
        .count();
    let is_under_another = |id: &RecordId| {
        state
            .lineage(id)
            .skip(1)
            .any(|(it, _)| hit.contains(it.name()))
    };
    // An account that has the parent already stops the rest.
    let is_mixed_move = command.name_for(Attribute::Parent).is_some()
        && (of_assocs > 1
            || state.has(Quirk::HangsOnSeveralMoves) && hit.len() > 1
            || state.has(Quirk::NestedMoveLeavesOldLineage) && ids.iter().any(is_under_another)
            || plan.changes().next().is_some() && accounts_in(plan) < ids.len());
    // slurmctld is not told that the new parent has moved too, and would have a loop in its tree.
    let promotes_parent = state.has(Quirk::MoveKeepsOldValues)
        && command.name_for(Attribute::Parent).is_some()
        && plan
            .targets
            .keys()
            .any(|id| plan.is_moved(id) && !hit.contains(id.name()));
    // Slurm carries the TRES of one QOS over to the next.
    let mixes_qos =
        selector.entity == Entity::Qos && command.sets_limit() && plan.targets.len() > 1;
    mixes_qos
        || command.sets_owner() && loses_conditions
        || command.new_name.is_some()
            && (!command.assignments.is_empty() || selector.names.len() > 1)
        || is_mixed_move
        || promotes_parent
}

fn accounts_in(plan: &Plan) -> usize {
    plan.changes()
        .filter_map(Change::id)
        .filter(|id| id.is_account_assoc())
        .count()
}

fn misreads_delete(command: &Command, plan: &Plan, state: &Snapshot) -> bool {
    let selector = &command.selector;
    let skips_the_check = selector.entity == Entity::Cluster
        || selector.entity == Entity::User
            && selector.picks_whole_records()
            && !command.keeps_users;
    let members = plan
        .changes()
        .filter_map(|change| change.id()?.assoc())
        .filter(|assoc| assoc.is_user());
    let is_by_name = selector.entity == Entity::Account && selector.has_only_names();
    let members = members.filter(|assoc| !is_by_name || selector.names.contains(&assoc.account));
    let (defaults, others): (Vec<_>, Vec<_>) =
        members.partition(|assoc| state.has_default_mark(assoc));
    let has_sub_accounts = selector.entity == Entity::Account
        && !selector.picks_whole_records()
        && accounts_in(plan) > hits(state, selector).len();
    let cuts_a_name = selector.entity == Entity::User
        && !skips_the_check
        && !command.keeps_users
        && defaults
            .iter()
            .chain(&others)
            .any(|assoc| assoc.user.is_cut_after_delete());
    cuts_a_name
        || state.has(Quirk::RefusesMixedDefaults)
            && !skips_the_check
            && !defaults.is_empty()
            && !others.is_empty()
        || state.has(Quirk::ForgetsSubAccounts) && has_sub_accounts
        || (plan.changes().filter_map(Change::id)).any(|id| state.stale_lineages.contains_key(id))
        || command.keeps_users && selector.accounts.contains(&Name::root())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::input::Input;
    use crate::model::{Release, SiteTres, Tres};
    use crate::plan::{self, Source, Tolerance};
    use crate::testing::TestSite;

    #[track_caller]
    fn is_sent_as_typed(site: &TestSite, line: &str) -> bool {
        let source = TestSite::source(line);
        let tolerance = Tolerance {
            absent_names: true,
            ..Tolerance::default()
        };
        let planned = plan::plan(&source, site.0.clone(), tolerance);
        assert!(!planned.findings.iter().any(|it| it.is_error()), "{line}");
        matches!(&source, Source::Input(Input::Script(it)) if call(&it.lines[0], &planned.plan).is_some())
    }

    #[test]
    fn a_tres_name_that_sacctmgr_would_cut_is_not_sent_as_typed() {
        const LINE: &str = "modify qos normal set GrpTRES=gres/gpu:v100-32g=1,gres/gpu=2";
        let mut site = TestSite::seeded();
        site.0.tres.push(SiteTres {
            id: Some(1007),
            tres: Tres::new("gres/gpu:v100-32g"),
        });
        assert!(is_sent_as_typed(&site, LINE));
        site.0.client_release = Some(Release(25, 11, 0));
        assert!(!is_sent_as_typed(&site, LINE));
    }

    #[test]
    fn an_ordinary_line_is_its_own_call() {
        for line in [
            "add user dee Account=chem,physics Fairshare=3",
            "add account bio parent=science Description=Biology",
            "add coordinator account=chem names=ada",
            "modify user ada,gone set Fairshare=3 Fairshare=4",
            "modify user cy where cluster=alpha set DefaultAccount=chem",
            "modify user ada set QOS+=workgroup DefaultQOS=workgroup",
            "modify account chem set Parent=physics",
            "modify user nobody set Priority=1",
            "delete user ada wckey=k",
            "delete account science",
            "delete qos workgroup",
        ] {
            assert!(is_sent_as_typed(&TestSite::seeded(), line), "{line}");
        }
    }

    #[test]
    fn one_that_sacctmgr_would_misread_is_rebuilt() {
        let site = TestSite::seeded().with("alpha/chem/ada", "QOS=workgroup");
        for line in [
            "modify user cy account=chem set AdminLevel=Operator Fairshare=4",
            "modify user defaultaccount=chem set AdminLevel=Operator",
            "modify account parent=science set Description=x",
            "modify user ada set QOS=normal QOS+=workgroup",
            "modify user ada set QOS-=workgroup",
            "modify qos normal set Flags-=NoDecay Preempt=workgroup",
            "modify account chem set Parent=science Fairshare=2",
            "add account bio parent=chem",
            "add user dee,eve account=chem DefaultAccount=physics partition=gpu cluster=alpha",
            "add coordinator account=chem names=ada,gone",
        ] {
            assert!(!is_sent_as_typed(&site, line), "{line}");
        }
        for line in [
            "add user dee account=chem,physics",
            "delete account science cluster=alpha",
            "delete qos workgroup",
        ] {
            assert!(
                !is_sent_as_typed(&site.clone().on_release(22, 5), line),
                "{line}"
            );
        }
    }
}
