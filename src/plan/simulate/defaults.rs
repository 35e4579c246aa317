//! What Slurm fills in when it creates a record.

use crate::model::{Attribute, Name, Record, RecordId, Snapshot, Value};

/// Slurm gives these values to a new record, so a record that is to have none needs them cleared.
pub const FILLED_IN: [Attribute; 3] = [
    Attribute::Description,
    Attribute::Organization,
    Attribute::QOS,
];

/// `parent` is the account above a new account.
pub fn new_record(id: &RecordId, parent: Option<&Name>, state: &Snapshot) -> Record {
    let mut record = Record::default();
    match id {
        RecordId::Qos(name) => record.set(&Attribute::Description.into(), text(name)),
        RecordId::Account(name) if *name == Name::root() => {
            record.set(
                &Attribute::Description.into(),
                Some(Value::Text("default root account".into())),
            );
            record.set(&Attribute::Organization.into(), text(name));
        }
        RecordId::Account(name) => {
            let organization = parent
                .filter(|parent| **parent != Name::root())
                .unwrap_or(name);
            record.set(&Attribute::Description.into(), text(name));
            record.set(&Attribute::Organization.into(), text(organization));
        }
        RecordId::Assoc(assoc) if assoc.is_root() => {
            record.set(&Attribute::QOS.into(), default_qos(state))
        }
        RecordId::Assoc(assoc) if !assoc.is_user() => {
            record.set(&Attribute::Parent.into(), parent.cloned().map(Value::Name));
        }
        RecordId::Assoc(_) | RecordId::User(_) | RecordId::Cluster(_) => {}
    }
    record
}

fn text(name: &Name) -> Option<Value> {
    Some(Value::Text(name.as_str().into()))
}

fn default_qos(state: &Snapshot) -> Option<Value> {
    let mut names = state.default_qos.clone();
    if names.is_empty() {
        names.push(Name::new("normal"));
    }
    Value::set(
        names
            .into_iter()
            .filter(|name| state.qos(name).is_some())
            .collect(),
    )
}
