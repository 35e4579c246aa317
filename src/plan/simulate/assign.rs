use super::draft::Draft;
use super::wckeys;
use crate::finding::{Code, Finding};
use crate::input::{Assignment, Op, SetEdit};
use crate::model::{
    AssocId, Attribute, Key, MAX_TRES, Name, Quirk, Record, RecordId, Shape, Snapshot, Value,
    qos_list,
};

use crate::text::{our_command, quoted};

/// `+=` or `-=` has no exact own value to count from.
struct NoOwnValue;

pub fn assign(draft: &mut Draft, hits: &[RecordId], assignment: &Assignment) {
    let mut lacking = Vec::new();
    for hit in hits {
        let Some((id, key)) = holder(hit, &assignment.key) else {
            continue;
        };
        let Some(record) = draft.get(&id) else {
            let help =
                "check that the user or account exists, and that PrivateData does not hide it";
            return draft.report(
                Finding::new(Code::NO_MATCH, format!("there is no {id} to set {key} on"))
                    .help(help),
            );
        };
        if is_pasted(assignment, record) {
            continue;
        }
        let Ok(value) = new_value(&assignment.op, &id, &key, record, draft.state) else {
            lacking.push(id);
            continue;
        };
        let needs_repair = empties_own_list(record, assignment);
        if matches!(assignment.op, Op::Raise(_) | Op::Lower(_)) {
            draft.result.counted.push((id.clone(), key.attribute));
        }
        draft.result.line.needs_repair |= needs_repair;
        if key.attribute == Attribute::Parent
            && !promote_new_parent(draft, hits, &id, value.as_ref())
            && let Some(fault) = impossible_move(draft.state, &id, value.as_ref())
        {
            return draft.report(fault);
        }
        if let Some(fault) = impossible_default(draft, hit, &key, value.as_ref()) {
            return draft.report(fault);
        }
        if key.is_limit() {
            draft
                .result
                .named
                .entry(id.clone())
                .or_default()
                .insert(key.clone(), value.clone());
        } else {
            draft.result.given.push((id.clone(), key.clone()));
        }
        store(draft, &id, &key, value);
    }
    if let Some(fault) = no_own_value(assignment, &lacking, hits.len(), draft.state) {
        draft.report(fault);
    }
}

fn store(draft: &mut Draft, id: &RecordId, key: &Key, value: Option<Value>) {
    let Some(record) = draft.get_mut(id) else {
        return;
    };
    match (key.attribute, key.cluster(), &value) {
        (Attribute::DefaultWCKey, Some(cluster), Some(Value::Name(wckey))) => {
            wckeys::set_default(record, cluster, wckey)
        }
        (Attribute::WCKeys, Some(cluster), _) => {
            let members = Value::members(value.as_ref());
            let fault = wckeys::twin(record.members_at(key), members);
            wckeys::set(record, cluster, members.clone());
            draft.result.findings.extend(fault);
        }
        _ => record.set(key, value),
    }
}

/// What the record would hold after an operation that does not count from its own value.
pub fn value_after(
    op: &Op,
    id: &RecordId,
    key: &Key,
    record: &Record,
    state: &Snapshot,
) -> Option<Value> {
    new_value(op, id, key, record, state).unwrap_or(None)
}

/// Finds where a value goes: to the hit itself, or to the user, account or cluster that the hit belongs to.
pub fn holder(hit: &RecordId, key: &Key) -> Option<(RecordId, Key)> {
    let attribute = key.attribute;
    if attribute.is_on(hit.kind()) {
        let lacks_cluster = attribute.is_of_wckeys() && key.cluster().is_none();
        return (!lacks_cluster).then(|| (hit.clone(), key.clone()));
    }
    let assoc = hit.assoc()?;
    let mut owners = vec![assoc.owner()];
    if assoc.is_root() {
        owners.push(RecordId::Cluster(assoc.cluster.clone()));
    }
    let owner = owners
        .into_iter()
        .find(|owner| attribute.is_on(owner.kind()))?;
    match attribute.row().is_by_cluster {
        true => Some((owner, Key::on_cluster(attribute, &assoc.cluster))),
        false => Some((owner, key.clone())),
    }
}

/// `1.50T` on a record that shows as `1.50T` means to leave the value alone, whatever the rounding hides.
fn is_pasted(assignment: &Assignment, record: &Record) -> bool {
    let Assignment {
        key,
        pasted: Some(typed),
        ..
    } = assignment
    else {
        return false;
    };
    record
        .amount(key)
        .is_some_and(|own| key.as_shown(own).eq_ignore_ascii_case(typed))
}

fn new_value(
    op: &Op,
    id: &RecordId,
    key: &Key,
    record: &Record,
    state: &Snapshot,
) -> Result<Option<Value>, NoOwnValue> {
    match op {
        Op::Set(value) => Ok(Some(value.clone())),
        Op::Clear => Ok(None),
        Op::Raise(_) | Op::Lower(_) if record.is_rounded(key) => Err(NoOwnValue),
        Op::Raise(_) | Op::Lower(_) => {
            let moved = record.amount(key).and_then(|own| counted_from(op, own));
            Ok(Some(Value::Number(moved.ok_or(NoOwnValue)?)))
        }
        Op::Edit(edit) => Ok(edited_set(edit, id, key, record, state)),
    }
}

/// Like Slurm's own `-=`, a subtraction stops at 0.
fn counted_from(op: &Op, start: u64) -> Option<u64> {
    let result = match *op {
        Op::Raise(by) => start.checked_add(by)?,
        Op::Lower(by) => start.saturating_sub(by),
        _ => return None,
    };
    (result <= MAX_TRES).then_some(result)
}

fn edited_set(
    edit: &SetEdit,
    id: &RecordId,
    key: &Key,
    record: &Record,
    state: &Snapshot,
) -> Option<Value> {
    let start = edit.start.as_ref().unwrap_or(record.members_at(key));
    if key.shape() != Shape::QosList {
        return Value::set(&(start | &edit.added) - &edit.removed);
    }
    let inherited = record
        .parent_of(id)
        .map(|parent| state.allowed_qos(&parent));
    // Slurm takes no `-name` of a QOS that is gone.
    let mut removed = edit.removed.clone();
    removed.retain(|name| state.qos(name).is_some());
    Value::set(qos_list::edited(
        start,
        &edit.added,
        &removed,
        &inherited.unwrap_or_default(),
    ))
}

/// On some releases, a new parent from the account's own subtree first takes the account's place.
fn promote_new_parent(
    draft: &mut Draft,
    hits: &[RecordId],
    id: &RecordId,
    parent: Option<&Value>,
) -> bool {
    let state = draft.state;
    let (Some(assoc), Some(parent)) = (id.assoc(), parent.and_then(Value::name)) else {
        return false;
    };
    let parent = AssocId::of_account(&assoc.cluster, parent).into();
    let place = state.get(id).and_then(|it| it.get(Attribute::Parent));
    let is_promoted = draft.tolerance.odd_lines
        && state.has(Quirk::PromotesNewParent)
        && place.is_some()
        && state.lineage(&parent).skip(1).any(|(above, _)| above == id)
        && hits.iter().all(|hit| hit.name() == id.name());
    if is_promoted && let Some(record) = draft.get_mut(&parent) {
        record.set(&Attribute::Parent.into(), place.cloned());
    }
    is_promoted
}

fn impossible_move(state: &Snapshot, id: &RecordId, parent: Option<&Value>) -> Option<Finding> {
    let (assoc, parent) = (id.assoc()?, parent?.name()?);
    let parent_id = AssocId::of_account(&assoc.cluster, parent).into();
    if !state.contains(&parent_id) {
        return Some(missing_account(parent, &assoc.cluster));
    }
    if state.lineage(&parent_id).all(|(above, _)| above != id) {
        return None;
    }
    let why = format!("{id} cannot move under {parent}, which is in its own subtree");
    Some(
        Finding::new(Code::BAD_VALUE, why)
            .help("choose a parent outside it, or move that account out first"),
    )
}

/// `hit` may be new, and then is not in the state yet.
fn impossible_default(
    draft: &Draft,
    hit: &RecordId,
    key: &Key,
    value: Option<&Value>,
) -> Option<Finding> {
    if key.attribute != Attribute::DefaultAccount {
        return None;
    }
    let (user, account) = (hit.name(), value?.name()?);
    let mut assocs = draft.state.of_user(user).chain(hit.assoc());
    if assocs.any(|assoc| assoc.account == *account && Some(&assoc.cluster) == key.cluster()) {
        return None;
    }
    let place = key
        .cluster()
        .map(|cluster| format!(" on cluster {cluster}"))
        .unwrap_or_default();
    let why = format!("user {user} is not in account {account}{place}");
    Some(Finding::new(Code::NO_MATCH, why).help("add the user to it first"))
}

/// If `-=` empties an own list, sacctmgr stores `-name`, and slurmctld refuses every QOS until it restarts.
fn empties_own_list(record: &Record, Assignment { key, op, .. }: &Assignment) -> bool {
    let own = record.members(key.attribute);
    let is_own_list = key.shape() == Shape::QosList && qos_list::replaces_parents(own);
    is_own_list && matches!(op, Op::Edit(edit) if own.is_subset(&edit.removed))
}

pub fn missing_account(account: &Name, cluster: &Name) -> Finding {
    let add = our_command(["add", "account", account, &format!("cluster={cluster}")]);
    Finding::new(
        Code::NO_MATCH,
        format!("cluster {cluster} has no account {}", quoted(account)),
    )
    .help(format!("add it first: {add}"))
    .lacking(RecordId::Account(account.clone()))
}

fn no_own_value(
    assignment: &Assignment,
    lacking: &[RecordId],
    hits: usize,
    state: &Snapshot,
) -> Option<Finding> {
    let (id, key) = (lacking.first()?, &assignment.key);
    let why = match state.in_force(id, key) {
        Some(now) if now.source == id => {
            format!(
                "{key} of {id} reads {}, which is not exact or too large to count from",
                key.as_shown(now.amount())
            )
        }
        Some(now) => format!(
            "{id} has no {key} of its own to count from: it inherits {} from {}",
            key.display(now.value),
            now.source.name()
        ),
        None => format!("{id} has no {key} to count from"),
    };
    let mut finding =
        Finding::new(Code::NO_OWN_VALUE, why).help("give the new value with a plain '='");
    finding.count = lacking.len();
    // The repair is certain if every record would come to the same value.
    if lacking.len() == hits
        && let Some(span) = &assignment.span
        && let Some(value) = counted_from_inherited(assignment, id, state)
        && lacking
            .iter()
            .all(|id| counted_from_inherited(assignment, id, state) == Some(value))
    {
        finding = finding.edit(
            span.word,
            span.range.clone(),
            format!("={}", key.display_number(value)),
        );
    }
    Some(finding)
}

fn counted_from_inherited(assignment: &Assignment, id: &RecordId, state: &Snapshot) -> Option<u64> {
    let inherited = state
        .in_force(id, &assignment.key)
        .filter(|now| now.source != id)?;
    counted_from(&assignment.op, inherited.amount())
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_tres_list_is_merged_key_by_key() {
        assert_eq!(
            TestSite::seeded()
                .after("modify user ada set MaxTRES=cpu=-1,node=2")
                .own("alpha/chem/ada"),
            "MaxTRES=gres/gpu=8,mem=200G,node=2"
        );
    }

    #[test]
    fn a_relative_change_counts_from_the_own_value_and_stops_at_zero() {
        assert_eq!(
            TestSite::seeded()
                .after("modify user ada set MaxTRES=cpu+=4,gres/gpu-=9")
                .own("alpha/chem/ada"),
            "MaxTRES=cpu=44,gres/gpu=0,mem=200G"
        );
    }

    #[test]
    fn it_does_not_count_from_an_inherited_or_rounded_one() {
        assert!(
            TestSite::seeded().findings("modify user cy account=physics set MaxTRES=cpu+=4")[0]
                .contains("inherits 128 from physics")
        );
        let rounded = TestSite::seeded().with("alpha/chem/ada", "GrpTRES=mem=1.50T");
        assert!(rounded.findings("modify user ada set GrpTRES=mem+=1G")[0].contains("not exact"));
    }

    #[test]
    fn each_value_goes_to_the_kind_of_record_that_holds_it() {
        let site = TestSite::seeded().after(
            "modify user cy account=chem cluster=alpha set AdminLevel=Operator DefaultAccount=chem Fairshare=4",
        );
        assert_eq!(
            site.own("user/cy"),
            "AdminLevel=Operator DefaultAccount=alpha=chem"
        );
        assert_eq!(site.own("alpha/chem/cy"), "Fairshare=4");
        assert!(!site.own("alpha/physics/cy").contains("Fairshare"));
        assert_eq!(
            TestSite::seeded()
                .after("modify cluster beta set Classification=capacity")
                .own("cluster/beta"),
            "Classification=Capacity"
        );
    }

    #[test]
    fn the_edits_of_one_list_on_one_line_add_up() {
        let site = TestSite::seeded().with("alpha/chem/cy", "QOS=workgroup");
        for (edits, list) in [
            ("QOS-=workgroup QOS+=gpu_normal", "QOS=gpu_normal"),
            ("QOS=normal QOS+=gpu_normal", "QOS=gpu_normal,normal"),
            ("QOS= QOS+=gpu_normal", "QOS=+gpu_normal"),
            ("QOS-=workgroup", ""),
        ] {
            assert_eq!(
                site.after(&format!("modify user cy account=chem set {edits}"))
                    .own("alpha/chem/cy"),
                list,
                "{edits}"
            );
        }
    }

    #[test]
    fn an_account_cannot_move_into_its_own_subtree_or_off_its_cluster() {
        for (line, why) in [
            (
                "science cluster=alpha set Parent=chem",
                "in its own subtree",
            ),
            ("chem set Parent=chem", "in its own subtree"),
            (
                "physics set Parent=chem",
                "cluster beta has no account 'chem'",
            ),
        ] {
            let findings = TestSite::seeded().findings(&format!("modify account {line}"));
            assert!(
                findings.len() == 1 && findings[0].contains(why),
                "{findings:?}"
            );
        }
    }
}
