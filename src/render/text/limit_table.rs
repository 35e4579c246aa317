//! All that the diff shows of one record, so that records that look alike can share it.

use std::cmp::Ordering;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::settings::Setting;
use crate::in_force::admission::relative::is_relative;
use crate::model::{Attribute, InForce, Key, RecordId, Snapshot, binding};
use crate::plan::{Descendants, Effect, Existence, Plan, RecordDiff, Update};
use crate::text::counted;

pub const NO_LIMIT: &str = "no limit";

#[derive(PartialEq, Eq, Hash)]
pub struct LimitTable {
    pub existence: Existence,
    pub settings: Vec<Setting>,
    /// The rows of the record's own limits.
    pub rows: Vec<LimitRow>,
    /// The rows of the limits that come or go with a parent or a QOS.
    pub in_force: Vec<LimitRow>,
    pub notes: Vec<String>,
}

#[derive(PartialEq, Eq, Hash)]
pub struct LimitRow {
    pub key: Key,
    pub now: String,
    pub after: String,
    pub remark: Trend,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Trend {
    /// The limit stands there only for comparison.
    Same,
    New,
    Cleared,
    Lower,
    Higher,
    /// The inherited value becomes an own one.
    Pinned,
    /// The own value goes, and the same value is inherited.
    Inherited,
    /// The value was known only as Slurm rounds it, and is now set exactly.
    Exact,
    /// The limit goes with its QOS.
    Gone,
}

impl Trend {
    pub fn word(self) -> &'static str {
        match self {
            Self::Same => "",
            Self::New => "new",
            Self::Cleared => "cleared",
            Self::Lower => "lower",
            Self::Higher => "higher",
            Self::Pinned => "pinned",
            Self::Inherited => "inherited",
            Self::Exact => "exact",
            Self::Gone => "gone",
        }
    }

    fn of(effect: &Effect, update: Option<&Update>, existence: Existence) -> Self {
        let (before, after) = match (effect.before, effect.after) {
            (None, None) => return Self::Same,
            (None, Some(_)) if existence == Existence::Created && update.is_none() => {
                return Self::Same;
            }
            (None, Some(_)) => return Self::New,
            (Some(_), None) if update.is_none() => return Self::Higher,
            (Some(_), None) => return Self::Cleared,
            (Some(before), Some(after)) => (before.amount(), after.amount()),
        };
        match (after.cmp(&before), update) {
            (Ordering::Less, _) => Self::Lower,
            (Ordering::Greater, _) => Self::Higher,
            (Ordering::Equal, None) => Self::Same,
            (Ordering::Equal, Some(Update { before: None, .. })) => Self::Pinned,
            (Ordering::Equal, Some(Update { after: None, .. })) => Self::Inherited,
            (Ordering::Equal, Some(_)) => Self::Exact,
        }
    }
}

impl LimitTable {
    pub fn of(
        plan: &Plan,
        diff: &RecordDiff,
        descendants: Option<&HashMap<Key, Descendants>>,
    ) -> Self {
        let mut rows = Vec::new();
        let mut notes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        let settings = Setting::all_of(plan, diff);
        for Setting { key, .. } in &settings {
            if let Some(note) = descendants.and_then(|all| reach(key, *all.get(key)?)) {
                notes.entry(note).or_default().push(key.to_string());
            }
        }
        let mut keys = plan.with_other_gpus(
            diff.id,
            diff.updates.iter().map(|update| update.key.clone()),
        );
        keys.extend(diff.named.keys().cloned());
        let in_force = in_force(plan, diff, &keys);
        for key in keys {
            let effect = plan.effect(diff.id, &key);
            let row = LimitRow::of(plan, diff, &effect);
            let mut of_key = Vec::new();
            if let (Trend::Pinned, Some(now)) = (row.remark, effect.before) {
                of_key.push(format!(
                    "now set here, and no longer inherited from {}",
                    now.source.name()
                ));
            }
            if plan
                .after
                .entry(diff.id)
                .is_some_and(|qos| is_relative(qos, &key))
            {
                of_key.push("a percentage, since the QOS is Relative".to_owned());
            }
            if row.remark != Trend::Same {
                of_key.extend(effect.after.and_then(|it| key.in_hours(it.amount())));
            }
            of_key.extend(descendants.and_then(|all| reach(&key, *all.get(&key)?)));
            for note in of_key {
                notes.entry(note).or_default().push(key.to_string());
            }
            rows.push(row);
        }
        let notes = notes
            .into_iter()
            .map(|(note, keys)| format!("{}: {note}.", keys.join(", ")));
        Self {
            existence: diff.existence,
            settings,
            rows,
            in_force,
            notes: notes.collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.settings.is_empty() && self.rows.is_empty()
    }
}

fn in_force(plan: &Plan, diff: &RecordDiff, own: &BTreeSet<Key>) -> Vec<LimitRow> {
    let mut rows = Vec::new();
    if diff.is_move() {
        let (group, others): (Vec<Effect>, Vec<Effect>) = plan
            .effects(diff)
            .into_iter()
            .partition(|effect| effect.key.attribute.is_group());
        let inherited =
            &plan.with_other_gpus(diff.id, others.into_iter().map(|effect| effect.key)) - own;
        rows.extend(
            inherited
                .iter()
                .map(|key| LimitRow::of(plan, diff, &plan.effect(diff.id, key))),
        );
        let of_ancestors = group.into_iter().filter(|it| {
            it.before
                .or(it.after)
                .is_some_and(|it| it.source != diff.id)
        });
        // A Grp limit that comes or goes is shown beside the tightest one on the other side.
        rows.extend(of_ancestors.map(|Effect { key, before, after }| {
            let before = before.or_else(|| tightest(&plan.before, diff.id, &key));
            let after = after.or_else(|| tightest(&plan.after, diff.id, &key));
            LimitRow::of(plan, diff, &Effect { key, before, after })
        }));
        rows.sort_by(|one, other| one.key.cmp(&other.key));
        rows.dedup();
    }
    rows.extend(
        plan.qos_effects(diff)
            .into_iter()
            .map(|Effect { key, before, after }| {
                let [now, after] = [before, after]
                    .map(|limit| limit.map(|it| cell(Some(it), diff.id)).unwrap_or_default());
                LimitRow {
                    key,
                    remark: if now.is_empty() {
                        Trend::New
                    } else {
                        Trend::Gone
                    },
                    now,
                    after,
                }
            }),
    );
    rows
}

fn tightest<'a>(state: &'a Snapshot, id: &RecordId, key: &Key) -> Option<InForce<'a>> {
    binding(state.lineage(id), key.attribute, key.item()).min_by_key(InForce::amount)
}

fn reach(
    key: &Key,
    Descendants {
        follow,
        accounts,
        keep,
    }: Descendants,
) -> Option<String> {
    if follow + keep == 0 {
        return None;
    }
    let kinds = [
        (accounts, "account"),
        (follow - accounts, "user association"),
    ];
    let kinds = kinds.into_iter().filter(|(count, _)| *count > 0);
    let below = Vec::from_iter(kinds.map(|(count, noun)| counted(count, noun))).join(" and ");
    if key.attribute.is_group() {
        return Some(format!("shared with {below} under it"));
    }
    if key.attribute == Attribute::Parent {
        return Some(format!("the move takes {below} along"));
    }
    let inherited = match follow {
        0 => "inherited by nobody".to_owned(),
        _ => format!("inherited by {below}"),
    };
    key.attribute.row().is_inherited.then(|| match keep {
        0 => inherited,
        _ => format!("{inherited}; not by {keep} with a nearer value"),
    })
}

impl LimitRow {
    fn of(plan: &Plan, diff: &RecordDiff, effect: &Effect) -> Self {
        let Effect { key, before, after } = effect;
        let update = diff.updates.iter().find(|update| update.key == *key);
        let remark = Trend::of(effect, update, diff.existence);
        let mut row = Self {
            key: key.clone(),
            now: cell(*before, diff.id),
            after: cell(*after, diff.id),
            remark,
        };
        // The source of an unchanged value is shown only once.
        if let Some(same) = after.filter(|after| Some(after) == before.as_ref()) {
            row.after = key.display(same.value);
        }
        if before
            .and_then(|now| plan.before.get(now.source))
            .is_some_and(|record| record.is_rounded(key))
        {
            row.now.insert_str(0, "about ");
            if remark == Trend::Same {
                row.after.insert_str(0, "about ");
            }
        }
        if diff.existence == Existence::Created {
            row.now.clear();
        }
        row
    }
}

pub fn cell(limit: Option<InForce>, id: &RecordId) -> String {
    match limit {
        None => NO_LIMIT.to_owned(),
        Some(InForce { source, key, value }) if source == id => key.display(value),
        Some(InForce { source, key, value }) if source.is_qos() => {
            format!("{} ({source})", key.display(value))
        }
        Some(InForce { source, key, value }) => {
            format!("{} (from {})", key.display(value), source.name())
        }
    }
}
