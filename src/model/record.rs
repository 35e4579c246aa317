//! What one record holds itself. Nothing in here is inherited.

use litemap::LiteMap;

use super::attribute::Attribute;
use super::id::{AssocId, RecordId};
use super::key::Key;
use super::name::Name;
use super::shape::Shape;
use super::value::{Names, Value};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Slurm's id, if the record has one and is not only planned.
    pub number: Option<u32>,
    /// The own values are a sorted list, since most records hold a few, and a tree would take five times the memory.
    pub own: LiteMap<Key, Value>,
    /// Own values that `show` rounded, and that no other source gave exactly.
    pub rounded: Vec<Key>,
    /// Whether PrivateData hides this account or user. `own` then holds what other records say of it.
    pub hidden: bool,
    /// Whether the association joined its user's default account later. Slurm marks rows as the default, not accounts,
    /// and deletes rows by that mark.
    pub lacks_default_mark: bool,
}

impl Record {
    pub fn get(&self, attribute: Attribute) -> Option<&Value> {
        self.own.get(&attribute.into())
    }

    /// Returns the own value with the record's own copy of the key, which lives as long as the record.
    pub fn entry(&self, key: &Key) -> Option<(&Key, &Value)> {
        self.own.get_indexed(self.own.find_index(key).ok()?)
    }

    pub fn amount(&self, key: &Key) -> Option<u64> {
        self.own.get(key)?.number()
    }

    pub fn name(&self, attribute: Attribute) -> Option<&Name> {
        self.get(attribute)?.name()
    }

    pub fn members(&self, attribute: Attribute) -> &Names {
        Value::members(self.get(attribute))
    }

    pub fn members_at(&self, key: &Key) -> &Names {
        Value::members(self.own.get(key))
    }

    pub fn default_account(&self, cluster: &Name) -> Option<&Name> {
        let key = Key::on_cluster(Attribute::DefaultAccount, cluster);
        self.own.get(&key)?.name()
    }

    pub fn limits(&self) -> impl Iterator<Item = (&Key, u64)> {
        let limits = self.own.iter().filter(|(key, _)| key.is_limit());
        limits.filter_map(|(key, value)| Some((key, value.number()?)))
    }

    pub fn has_qos_flag(&self, flag: &str) -> bool {
        self.members(Attribute::QosFlags).contains(&Name::new(flag))
    }

    pub fn factor(&self, attribute: Attribute) -> Option<f64> {
        Some(self.amount(&attribute.into())? as f64 / Shape::ONE as f64)
    }

    /// The QOS that the record names in its lists and as its default.
    pub fn named_qos(&self) -> impl Iterator<Item = RecordId> {
        let named = self.own.iter().flat_map(|(key, value)| key.named_in(value));
        named.filter(RecordId::is_qos)
    }

    /// The association above this record, whose own id is `id`.
    pub fn parent_of(&self, id: &RecordId) -> Option<RecordId> {
        let assoc = id.assoc()?;
        let parent = if assoc.is_user() {
            &assoc.account
        } else {
            self.name(Attribute::Parent)?
        };
        Some(AssocId::of_account(&assoc.cluster, parent).into())
    }

    pub fn is_rounded(&self, key: &Key) -> bool {
        self.rounded.contains(key)
    }

    /// Whether the own value is `value`, as far as it could be read.
    pub fn holds(&self, key: &Key, value: Option<&Value>) -> bool {
        if self.is_rounded(key) {
            key.looks_same(self.own.get(key), value)
        } else {
            key.is_same(self.own.get(key), value)
        }
    }

    pub fn set(&mut self, key: &Key, value: Option<Value>) {
        self.rounded.retain(|rounded| rounded != key);
        match value {
            Some(value) => self.own.insert(key.clone(), value),
            None => self.own.remove(key),
        };
    }
}
