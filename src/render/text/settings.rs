use crate::model::{Attribute, Key, Name, Names, RecordId, Shape, Snapshot, Value, qos_list};
use crate::plan::{Existence, MemberChange, Plan, RecordDiff};
use crate::text::some_of;

#[derive(PartialEq, Eq, Hash)]
pub struct Setting {
    pub key: Key,
    pub now: String,
    pub after: String,
    pub remark: String,
}

impl Setting {
    pub fn all_of(plan: &Plan, diff: &RecordDiff) -> Vec<Self> {
        let keys = plan
            .settings(diff)
            .into_iter()
            .filter(|key| !goes_without_saying(&plan.after, diff, key));
        let rows = keys.map(|key| Self {
            now: match diff.existence {
                Existence::Created => String::new(),
                _ => cell(&plan.before, diff.id, &key),
            },
            after: cell(&plan.after, diff.id, &key),
            remark: remark(plan, diff, &key),
            key,
        });
        rows.collect()
    }
}

/// Whether Slurm fills the value in or takes it away with a record. Showing it would part thousands of equal records.
fn goes_without_saying(after: &Snapshot, diff: &RecordDiff, key: &Key) -> bool {
    let value = after.get(diff.id).and_then(|record| record.own.get(key));
    let (Some(cluster), Attribute::DefaultAccount) = (key.cluster(), key.attribute) else {
        return diff.existence == Existence::Created && repeats_name(diff.id, value);
    };
    let was_set = diff
        .settings
        .iter()
        .any(|update| update.key == *key && update.before.is_some());
    let mut assocs = after
        .of_user(diff.id.name())
        .filter(|assoc| assoc.cluster == *cluster);
    match value {
        None => assocs.next().is_none(),
        Some(_) => !was_set && assocs.all(|assoc| after.is_default(assoc)),
    }
}

pub fn repeats_name(id: &RecordId, value: Option<&Value>) -> bool {
    matches!(value, Some(Value::Text(text)) if **text == **id.name())
}

fn cell(state: &Snapshot, id: &RecordId, key: &Key) -> String {
    if key.shape() == Shape::QosList {
        return qos_cell(state, id);
    }
    let row = key.attribute.row();
    match state.in_force(id, key) {
        Some(it) if it.source == id => spaced(key, it.value),
        Some(it) => format!("{} (from {})", spaced(key, it.value), it.source.name()),
        None => match row.default {
            Some(number) => key.display_number(number),
            None if row.unset.is_empty() => "not set".to_owned(),
            None => row.unset.to_owned(),
        },
    }
}

/// With a blank after each comma, a long list can be folded.
pub fn spaced(key: &Key, value: &Value) -> String {
    match value {
        Value::Set(_) => key.display(value).replace(',', ", "),
        _ => key.display(value),
    }
}

/// Prints `normal, fast` for an own list, and `normal (from root) +fast` for an amended one.
fn qos_cell(state: &Snapshot, id: &RecordId) -> String {
    let mut lists = state
        .lineage(id)
        .map(|(holder, record)| (holder, record.members(Attribute::QOS)));
    let Some((_, own)) = lists.next() else {
        return String::new();
    };
    if qos_list::replaces_parents(own) {
        return listed(own);
    }
    let mut cell = match lists.find(|(_, list)| !list.is_empty()) {
        Some((holder, _)) => format!(
            "{} (from {})",
            listed(&state.allowed_qos(holder)),
            holder.name()
        ),
        None => listed(&Names::new()),
    };
    cell.extend(own.iter().flat_map(|item| [" ", item]));
    cell
}

fn listed(names: &Names) -> String {
    if names.is_empty() {
        "none".to_owned()
    } else {
        some_of(names.iter().map(Name::as_str), usize::MAX)
    }
}

fn remark(plan: &Plan, diff: &RecordDiff, key: &Key) -> String {
    if !key.shape().is_set()
        || diff.existence == Existence::Created && key.shape() != Shape::QosList
    {
        return String::new();
    }
    let MemberChange { gained, lost } = plan.members(diff.id, key);
    let parts = [("gains", gained), ("loses", lost)].into_iter();
    let parts = parts
        .filter_map(|(verb, names)| Some(format!("{verb} {}", spaced(key, &Value::set(names)?))));
    Vec::from_iter(parts).join("; ")
}
