//! A change, cut into the smallest parts that someone else could change alone.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::model::{Key, Name, Names, Record, RecordId, Snapshot, Value};
use crate::plan::{Change, Update};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Part {
    /// The part that says whether the record exists.
    Whole,
    Value(Key),
    /// The part that says whether a set has this member.
    Member(Key, Name),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Slot {
    pub id: RecordId,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Absent,
    /// A value or, for a member of a set, its name.
    Value(Value),
    Record(Arc<Record>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    pub before: State,
    pub after: State,
    /// Whether `before` is known only as Slurm rounds it.
    pub rounded: bool,
}

pub type Steps = BTreeMap<Slot, Step>;

impl State {
    pub fn value(&self) -> Option<&Value> {
        match self {
            Self::Value(value) => Some(value),
            _ => None,
        }
    }

    pub fn is_present(&self) -> bool {
        *self != Self::Absent
    }
}

impl From<Option<Value>> for State {
    fn from(value: Option<Value>) -> Self {
        value.map_or(Self::Absent, Self::Value)
    }
}

impl Step {
    pub fn new(before: State, after: State) -> Self {
        Self {
            before,
            after,
            rounded: false,
        }
    }
}

impl Slot {
    pub fn whole(id: &RecordId) -> Self {
        Self {
            id: id.clone(),
            part: Part::Whole,
        }
    }

    pub fn of_value(id: &RecordId, key: &Key) -> Self {
        Self {
            id: id.clone(),
            part: Part::Value(key.clone()),
        }
    }

    pub fn key(&self) -> Option<&Key> {
        match &self.part {
            Part::Whole => None,
            Part::Value(key) | Part::Member(key, _) => Some(key),
        }
    }

    pub fn is_of_user(&self, user: &Name) -> bool {
        self.id.owner() == RecordId::User(user.clone())
    }

    pub fn renamed(&self, from: &Name, to: &Name) -> Self {
        let id = match self.id.assoc() {
            _ if !self.is_of_user(from) => self.id.clone(),
            Some(assoc) => assoc.with_user(to).into(),
            None => RecordId::User(to.clone()),
        };
        Self {
            id,
            part: self.part.clone(),
        }
    }

    pub fn is_same(&self, one: &State, other: &State) -> bool {
        match &self.part {
            Part::Value(key) => key.is_same(one.value(), other.value()),
            _ => one.is_present() == other.is_present(),
        }
    }

    /// Whether `upper` found what `lower` left.
    pub fn follows(&self, lower: &Step, upper: &Step) -> bool {
        match &self.part {
            Part::Value(key) if upper.rounded => {
                key.looks_same(lower.after.value(), upper.before.value())
            }
            _ => self.is_same(&lower.after, &upper.before),
        }
    }

    /// A record that was not read counts as absent, and a value that was not read counts as different.
    pub fn holds(&self, state: &State, snapshot: &Snapshot) -> bool {
        let record = snapshot.get(&self.id);
        let read = |key: &Key| {
            if snapshot.scope.has(key.attribute) {
                record
            } else {
                None
            }
        };
        match &self.part {
            Part::Whole => record.is_some() == state.is_present(),
            Part::Value(key) => read(key).is_some_and(|it| it.holds(key, state.value())),
            Part::Member(key, name) => {
                read(key).is_some_and(|it| it.members_at(key).contains(name) == state.is_present())
            }
        }
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole => Ok(()),
            Self::Value(key) => key.fmt(f),
            Self::Member(key, name) => {
                write!(f, "{key} {}", key.display(&Value::Name(name.clone())))
            }
        }
    }
}

impl fmt::Display for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.part {
            Part::Whole => self.id.fmt(f),
            _ => write!(f, "{} of {}", self.part, self.id),
        }
    }
}

/// Cuts changes into steps, and leaves out the renames.
pub fn steps_of<'a>(changes: impl IntoIterator<Item = &'a Change>) -> Steps {
    let mut steps = Steps::new();
    for change in changes {
        match change {
            Change::Create(id, record) => {
                let step = Step::new(State::Absent, State::Record(record.clone()));
                steps.insert(Slot::whole(id), step);
            }
            Change::Delete(id, record) => {
                let step = Step::new(State::Record(record.clone()), State::Absent);
                steps.insert(Slot::whole(id), step);
            }
            Change::Update(id, updates) => {
                let parts = updates.iter().flat_map(parts_of);
                steps.extend(parts.map(|(part, step)| {
                    let id = id.clone();
                    (Slot { id, part }, step)
                }));
            }
            Change::Rename { .. } => {}
        }
    }
    steps
}

fn parts_of(update: &Update) -> Vec<(Part, Step)> {
    let key = &update.key;
    if !key.shape().is_set() {
        let step = Step {
            before: update.before.clone().into(),
            after: update.after.clone().into(),
            rounded: update.rounded,
        };
        return vec![(Part::Value(key.clone()), step)];
    }
    let [before, after] = [&update.before, &update.after].map(|it| Value::members(it.as_ref()));
    let changed = before.symmetric_difference(after).map(|name| {
        let state = |set: &Names| set.get(name).cloned().map(Value::Name).into();
        let step = Step::new(state(before), state(after));
        (Part::Member(key.clone(), name.clone()), step)
    });
    changed.collect()
}

/// In the result, a set's update has only the members that come or go.
pub fn changes_of(steps: &Steps) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut updates: BTreeMap<&RecordId, BTreeMap<&Key, Update>> = BTreeMap::new();
    for (slot, step) in steps {
        let id = &slot.id;
        let Some(key) = slot.key() else {
            changes.extend(match (&step.before, &step.after) {
                (State::Absent, State::Record(it)) => Some(Change::Create(id.clone(), it.clone())),
                (State::Record(it), State::Absent) => Some(Change::Delete(id.clone(), it.clone())),
                _ => None,
            });
            continue;
        };
        let update = updates.entry(id).or_default().entry(key).or_insert(Update {
            key: key.clone(),
            before: None,
            after: None,
            rounded: step.rounded,
        });
        for (side, state) in [
            (&mut update.before, &step.before),
            (&mut update.after, &step.after),
        ] {
            match (&slot.part, state.value()) {
                (_, None) => {}
                (Part::Member(_, name), _) => {
                    *side = Value::set(Value::members(side.as_ref()) | &[name.clone()].into());
                }
                (_, value) => *side = value.cloned(),
            }
        }
    }
    changes.extend(
        (updates.into_iter())
            .map(|(id, all)| Change::Update(id.clone(), all.into_values().collect())),
    );
    changes
}
