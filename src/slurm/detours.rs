//! Ways around faults of some releases.

use crate::model::Attribute::{MaxTRESRunMinsPA, MaxTRESRunMinsPU};
use crate::model::{Attribute, Entity, Key, MAX_TRES, Quirk, Record, Settings, Snapshot, Value};

/// A condition for `modify account` that keeps sacctmgr's check of the default QOS off its users.
pub fn without_members(site: &Snapshot, entity: Entity, settings: &Settings) -> Option<String> {
    let is_checked = |key: &Key| matches!(key.attribute, Attribute::QOS | Attribute::DefaultQOS);
    (entity == Entity::Account
        && site.has(Quirk::ChecksMembersDefaultQos)
        && settings.keys().any(is_checked))
    .then(|| "user=".to_owned())
}

/// Gives each TRES whose name sacctmgr would cut by its id.
pub fn with_safe_names(site: &Snapshot, settings: &Settings) -> Settings {
    let safe = |key: &Key| {
        let cut = key.tres().filter(|tres| site.cuts_name_of(tres))?;
        let id = site.tres.iter().find(|known| known.tres == *cut)?.id?;
        Some(Key::of_tres(key.attribute, &id.to_string()))
    };
    let renamed = settings
        .iter()
        .map(|(key, value)| (safe(key).unwrap_or(key.clone()), value.clone()));
    renamed.collect()
}

/// The settings to send, one call after another, to give them to a QOS that holds `was`.
pub fn qos_steps(site: &Snapshot, was: &Record, settings: &Settings) -> Vec<Settings> {
    let mut sent = settings.clone();
    if !site.has(Quirk::MixesRunMinsLists)
        || settings.keys().all(|key| key.attribute != MaxTRESRunMinsPA)
    {
        return vec![sent];
    }
    let mut end = was.clone();
    for (key, value) in settings {
        end.set(key, value.clone());
    }
    let per_user = as_per_account(was, MaxTRESRunMinsPU);
    let wanted = as_per_account(&end, MaxTRESRunMinsPA);
    sent.extend(per_user.keys().map(|key| (key.clone(), None)));
    sent.extend(wanted.clone());
    if per_user != wanted {
        return vec![sent];
    }
    // slurmdbd also skips a result that equals the per-user list. So that list is made to differ for a moment, by a
    // limit too large to bind.
    let spare = Key::spare(MaxTRESRunMinsPU);
    for key in [spare.under(MaxTRESRunMinsPA), spare.clone()] {
        sent.insert(key.clone(), end.own.get(&key).cloned());
    }
    let too_large = if was.amount(&spare) == Some(MAX_TRES) {
        MAX_TRES - 1
    } else {
        MAX_TRES
    };
    vec![
        Settings::from_iter([(spare, Some(Value::Number(too_large)))]),
        sent,
    ]
}

fn as_per_account(record: &Record, attribute: Attribute) -> Settings {
    let own = record
        .own
        .iter()
        .filter(|(key, _)| key.attribute == attribute);
    own.map(|(key, value)| (key.under(MaxTRESRunMinsPA), Some(value.clone())))
        .collect()
}
