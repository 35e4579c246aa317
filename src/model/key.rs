//! The place of one value in a record, and how a value there is written and compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use litemap::LiteMap;

use super::attribute::Attribute;
use super::id::RecordId;
use super::name::Name;
use super::shape::Shape;
use super::shown;
use super::tres::{Tres, Unit};
use super::value::Value;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub attribute: Attribute,
    item: Item,
}

/// Which of an attribute's values, where it has several.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Item {
    Whole,
    Tres(Tres),
    Cluster(Name),
}

/// Amounts by limit. A limit that is absent is not zero.
pub type Limits = BTreeMap<Key, u64>;

/// New own values for a record. `None` clears a value.
pub type Settings = LiteMap<Key, Option<Value>>;

impl From<Attribute> for Key {
    fn from(attribute: Attribute) -> Self {
        Self {
            attribute,
            item: Item::Whole,
        }
    }
}

impl Key {
    pub fn new(attribute: Attribute, tres: Option<Tres>) -> Self {
        Self {
            attribute,
            item: tres.map_or(Item::Whole, Item::Tres),
        }
    }

    pub fn of_tres(attribute: Attribute, tres: &str) -> Self {
        Self::new(attribute, Some(Tres::new(tres)))
    }

    /// Returns the key of a TRES that sites do not limit. slurmdbd skips a TRES list that stays as it is, so we
    /// set this key to `MAX_TRES` for a moment, which is too large to bind.
    pub fn spare(attribute: Attribute) -> Self {
        Self::of_tres(attribute, "pages")
    }

    pub fn on_cluster(attribute: Attribute, cluster: &Name) -> Self {
        Self {
            attribute,
            item: Item::Cluster(cluster.clone()),
        }
    }

    /// Returns the key of the same TRES in another attribute.
    pub fn under(&self, attribute: Attribute) -> Self {
        Self {
            attribute,
            item: self.item.clone(),
        }
    }

    pub fn shape(&self) -> Shape {
        self.attribute.shape()
    }

    pub fn is_limit(&self) -> bool {
        self.attribute.is_limit()
    }

    pub fn tres(&self) -> Option<&Tres> {
        match &self.item {
            Item::Tres(tres) => Some(tres),
            _ => None,
        }
    }

    pub fn cluster(&self) -> Option<&Name> {
        match &self.item {
            Item::Cluster(cluster) => Some(cluster),
            _ => None,
        }
    }

    /// The key's TRES or cluster, which is empty if the attribute has only one value.
    pub fn item(&self) -> &str {
        match &self.item {
            Item::Whole => "",
            Item::Tres(tres) => tres.as_str(),
            Item::Cluster(cluster) => cluster,
        }
    }

    pub fn unit(&self) -> Unit {
        self.tres().map_or(Unit::Count, Tres::unit)
    }

    pub fn is_gpu(&self) -> bool {
        self.tres().is_some_and(Tres::is_gpu)
    }

    pub fn gpu_type(&self) -> Option<&str> {
        self.tres()?.gpu_type()
    }

    /// Whether this is a memory limit under a gigabyte, which is more likely a slip than a limit.
    pub fn is_tiny_memory(&self, amount: u64) -> bool {
        self.item() == "mem" && self.shape() == Shape::TresList && (1..1024).contains(&amount)
    }

    /// Whether Slurm treats the two values alike. It folds the case, quotes and outer blanks of text, and fills in
    /// defaults.
    pub fn is_same(&self, one: Option<&Value>, other: Option<&Value>) -> bool {
        let default = self.attribute.row().default.map(Value::Number);
        match (one.or(default.as_ref()), other.or(default.as_ref())) {
            (Some(Value::Text(one)), Some(Value::Text(other))) => {
                let [one, other] =
                    [one, other].map(|text| text.trim_ascii().replace(['\'', '"'], "`"));
                one.eq_ignore_ascii_case(&other)
            }
            (one, other) => one == other,
        }
    }

    /// Whether `show` prints the two values alike.
    pub fn looks_same(&self, one: Option<&Value>, other: Option<&Value>) -> bool {
        match (one, other) {
            (Some(Value::Number(one)), Some(Value::Number(other))) => {
                self.as_shown(*one) == self.as_shown(*other)
            }
            _ => self.is_same(one, other),
        }
    }

    /// Prints a value for people, exactly, and in a form that can be typed back.
    pub fn display(&self, value: &Value) -> String {
        match value {
            Value::Number(number) => self.display_number(*number),
            Value::Text(text) => text.to_string(),
            Value::Name(name) => self.spelled(name).to_owned(),
            Value::Set(members) => {
                let members: Vec<&str> = members.iter().map(|name| self.spelled(name)).collect();
                members.join(",")
            }
        }
    }

    pub fn display_own(&self, value: Option<&Value>) -> String {
        value.map_or("not set".to_owned(), |value| self.display(value))
    }

    pub fn named_in<'a>(&self, value: &'a Value) -> impl Iterator<Item = RecordId> + use<'a> {
        let shape = self.shape();
        let names = value.name().into_iter().chain(Value::members(Some(value)));
        names.filter_map(move |name| shape.record_named(name))
    }

    /// What is left of a value when these records are deleted.
    pub fn without(&self, value: Option<&Value>, deleted: &BTreeSet<RecordId>) -> Option<Value> {
        let (value, shape) = (value?, self.shape());
        match value {
            _ if !self.named_in(value).any(|id| deleted.contains(&id)) => Some(value.clone()),
            Value::Set(members) => {
                let kept = members.iter().filter(|name| {
                    shape
                        .record_named(name)
                        .is_none_or(|id| !deleted.contains(&id))
                });
                Value::set(kept.cloned().collect())
            }
            _ => None,
        }
    }

    pub fn display_number(&self, number: u64) -> String {
        match self.shape() {
            Shape::Minutes => shown::minutes(number),
            Shape::Duration => shown::seconds(number),
            Shape::Decimal => shown::decimal(number),
            Shape::Shares if number == Shape::PARENT_SHARES => "parent".to_owned(),
            _ if self.unit() == Unit::Megabytes => shown::whole_units(number),
            _ => number.to_string(),
        }
    }

    /// Prints a number for a sentence, where no heading gives the unit.
    pub fn with_unit(&self, number: u64) -> String {
        match self.shape() {
            Shape::TresMinutes => {
                format!("{} {}-minutes", self.display_number(number), self.item())
            }
            _ => self.display_number(number),
        }
    }

    /// Prints many TRES-minutes as hours, since budgets are granted in hours.
    pub fn in_hours(&self, minutes: u64) -> Option<String> {
        let is_many =
            self.shape() == Shape::TresMinutes && self.unit() == Unit::Count && minutes >= 120;
        let about = if minutes.is_multiple_of(60) {
            ""
        } else {
            "over "
        };
        is_many.then(|| format!("{about}{} {}-hours", minutes / 60, self.item()))
    }

    /// Prints a limit as `sacctmgr show` does, which may round it.
    pub fn as_shown(&self, number: u64) -> String {
        match self.unit() {
            Unit::Megabytes => shown::megabytes(number),
            _ => self.display_number(number),
        }
    }

    fn spelled<'a>(&self, name: &'a Name) -> &'a str {
        let mut words = self.shape().words().iter().copied();
        words
            .find(|word| word.eq_ignore_ascii_case(name))
            .unwrap_or(name)
    }

    /// The word that gives the key this value, such as `MaxTRES=cpu=4`.
    pub fn word(&self, value: &str) -> String {
        match self.tres() {
            Some(tres) => format!("{}={tres}={value}", self.attribute.name()),
            None => format!("{}={value}", self.attribute.name()),
        }
    }

    pub fn word_for(&self, number: u64) -> String {
        self.word(&self.display_number(number))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.item() {
            "" => f.write_str(self.attribute.name()),
            item => write!(f, "{} {item}", self.attribute.name()),
        }
    }
}

/// Makes one word for each attribute, as it would stand after `set`.
pub fn setting_words(settings: &Settings, print: impl Fn(&Key, &Value) -> String) -> Vec<String> {
    let mut items: BTreeMap<Attribute, Vec<String>> = BTreeMap::new();
    for (key, value) in settings {
        let text = match value {
            Some(value) => print(key, value),
            None => key
                .attribute
                .row()
                .cleared_by
                .unwrap_or_default()
                .to_owned(),
        };
        items
            .entry(key.attribute)
            .or_default()
            .push(match key.tres() {
                Some(tres) => format!("{tres}={text}"),
                None => text,
            });
    }
    items
        .into_iter()
        .map(|(attribute, items)| format!("{}={}", attribute.name(), items.join(",")))
        .collect()
}
