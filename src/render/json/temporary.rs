//! Temporary values in the documents, and the document of `expire`.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value as Json, json};

use super::document::{Address, Document};
use crate::outcome::Outcome;
use crate::temporary::{Ends, Expiry, Part, Slot, State, Step};

/// One value, member of a list or record that goes back.
#[derive(Serialize)]
pub struct Temporary {
    #[serde(flatten)]
    address: Address,
    member: Option<String>,
    value: Json,
    back_to: Json,
    until: Timestamp,
    /// The journal entry, or `None` for the change at hand.
    entry: Option<u64>,
}

impl Temporary {
    fn new(slot: &Slot, step: &Step, until: Timestamp, entry: Option<u64>) -> Self {
        Self {
            address: Address::new(&slot.id, slot.key()),
            member: match &slot.part {
                Part::Member(_, name) => Some(name.to_string()),
                _ => None,
            },
            value: state(slot, &step.after),
            back_to: state(slot, &step.before),
            until,
            entry,
        }
    }

    pub fn of_expiry(expiry: &Expiry) -> Vec<Self> {
        let steps = expiry.steps.iter();
        Vec::from_iter(steps.map(|(slot, step)| Self::new(slot, step, expiry.until, None)))
    }

    pub fn of_ends(ends: &Ends) -> Vec<Self> {
        let ends = ends.iter();
        Vec::from_iter(ends.map(|(slot, it)| Self::new(slot, &it.step, it.until, Some(it.entry))))
    }
}

/// A limit is a number, another value is text, and a member or a record is there or not.
fn state(slot: &Slot, state: &State) -> Json {
    match &slot.part {
        Part::Value(key) if key.is_limit() => json!(state.value().and_then(|it| it.number())),
        Part::Value(key) => json!(state.value().map(|it| key.display(it))),
        _ => json!(state.is_present()),
    }
}

/// The documents of several changes as one document, with each list joined.
pub struct Expiries(Map<String, Json>);

impl Expiries {
    /// `idle` is the document of a run that does nothing.
    pub fn new(idle: &Document<impl Serialize>) -> Self {
        let mut fields = fields_of(idle);
        fields.insert("expired".to_owned(), json!([]));
        Self(fields)
    }

    pub fn add(&mut self, entry: u64, until: Timestamp, change: &Document<impl Serialize>) {
        let mut fields = fields_of(change);
        let [id, outcome] = ["id", "outcome"].map(|name| fields.get(name));
        let expired = json!([{"entry": entry, "until": until, "id": id, "outcome": outcome}]);
        fields.insert("expired".to_owned(), expired);
        self.join(fields);
    }

    pub fn add_findings(&mut self, document: &Document<impl Serialize>) {
        self.join(fields_of(document));
    }

    fn join(&mut self, fields: Map<String, Json>) {
        for (name, new) in fields {
            match (self.0.get_mut(&name), new) {
                (Some(Json::Array(all)), Json::Array(more)) => all.extend(more),
                (Some(old), new) if !new.is_null() => *old = new,
                _ => {}
            }
        }
    }

    pub fn finish(mut self, outcome: Outcome) -> Map<String, Json> {
        self.0.insert("outcome".to_owned(), json!(outcome.name()));
        self.0
    }
}

fn fields_of(document: &impl Serialize) -> Map<String, Json> {
    match serde_json::to_value(document) {
        Ok(Json::Object(fields)) => fields,
        _ => Map::new(),
    }
}
