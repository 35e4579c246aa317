//! Reads slurmdbd's columns as attributes, and their contents as values.

use std::collections::HashMap;

use super::sql::SqlRow;
use crate::model::{
    Attribute, Key, Kind, Name, Names, Record, RecordId, Shape, Tres, Value, shown,
};

/// The second column of an association's QOS list, for `+a` and `-b`.
pub const SIGNED_QOS: &str = "delta_qos";

/// What the numbers in the log stand for today.
#[derive(Default)]
pub struct Ids {
    pub tres: HashMap<u32, Tres>,
    pub qos: HashMap<u32, Name>,
    pub assocs: HashMap<(Name, u32), RecordId>,
}

pub fn attribute_in(column: &str, kind: Kind) -> Option<Attribute> {
    let column = if column == SIGNED_QOS { "qos" } else { column };
    Attribute::of(kind).find(|it| it.database_column(kind) == column)
}

impl Ids {
    /// What the row holds of one attribute, or `None` if that is not known.
    pub(super) fn read(&self, row: &SqlRow, attribute: Attribute, kind: Kind) -> Option<Record> {
        let text = row.get(attribute.database_column(kind))?;
        let items = || text.split(',').filter(|it| !it.is_empty());
        let mut record = Record::default();
        if attribute.shape().has_tres() {
            for (id, amount) in items().filter_map(|item| item.split_once('=')) {
                let known = id.parse().ok().and_then(|id| self.tres.get(&id).cloned());
                let tres = known.unwrap_or_else(|| Tres::new(&format!("#{id}")));
                let amount = amount.parse().ok().filter(|it| *it != u64::MAX);
                record.set(&Key::new(attribute, Some(tres)), amount.map(Value::Number));
            }
            return Some(record);
        }
        let value = match attribute.shape() {
            Shape::QosList => {
                let signed = row.get(SIGNED_QOS)?.split(',').filter(|it| !it.is_empty());
                Value::set(items().chain(signed).map(|it| self.qos_named(it)).collect())
            }
            _ if text.is_empty() => None,
            shape if !shape.words().is_empty() => word_for(attribute, text.parse().ok()?),
            Shape::NameOf(Kind::Qos) => {
                (!matches!(text, "0" | "-1")).then(|| Value::Name(self.qos_named(text)))
            }
            shape if shape.refers_to() == Some(Kind::Qos) => {
                Value::set(items().map(|it| self.qos_named(it)).collect())
            }
            Shape::Decimal => shown::read_decimal(text).map(Value::Number),
            shape if shape.is_number() => text.parse().ok().map(Value::Number),
            shape => shown::read_value(shape, text),
        };
        let key = Key::from(attribute);
        record.set(&key, value.filter(|it| !key.is_same(Some(it), None)));
        Some(record)
    }

    /// Names the QOS of an item such as `4` or `+4`. The name of an erased QOS may be gone.
    fn qos_named(&self, item: &str) -> Name {
        let id = item.trim_start_matches(['+', '-']);
        let sign = &item[..item.len() - id.len()];
        match id.parse().ok().and_then(|id| self.qos.get(&id)) {
            Some(name) => Name::new(&format!("{sign}{name}")),
            None => Name::new(&format!("{sign}#{id}")),
        }
    }
}

fn word_for(attribute: Attribute, number: u64) -> Option<Value> {
    let mut words = attribute
        .row()
        .numbers
        .iter()
        .zip(attribute.shape().words());
    if attribute.shape().is_set() {
        let set = words.filter(|(bit, _)| number & **bit != 0);
        return Value::set(Names::from_iter(set.map(|(_, word)| Name::new(word))));
    }
    let (_, word) = words.find(|(it, _)| **it == number & 0xff)?;
    Some(Value::Name(Name::new(word)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_word_has_its_number() {
        for attribute in Attribute::ALL {
            assert_eq!(
                attribute.row().numbers.len(),
                attribute.shape().words().len(),
                "{attribute:?}"
            );
        }
    }
}
