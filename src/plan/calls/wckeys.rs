//! The calls that take a user from one set of wckeys to another.

use super::task::{Phase, Work};
use crate::model::{Attribute, Record, Settings, Value};
use crate::plan::change::Update;

/// `updates` are the changes to the user's wckeys and default wckeys, and `user` is the record after them.
pub fn works(updates: &[Update], user: Option<&Record>) -> Vec<(Phase, Work)> {
    let mut works = Vec::new();
    for Update {
        key, before, after, ..
    } in updates
    {
        let (Some(cluster), Attribute::WCKeys) = (key.cluster(), key.attribute) else {
            continue;
        };
        let [before, after] = [before, after].map(|it| Value::members(it.as_ref()));
        if let Some(added) = Value::set(after - before) {
            // Without the default, some releases make the first new wckey the default.
            let default = key.under(Attribute::DefaultWCKey);
            let wanted = user.and_then(|it| it.own.get(&default)).cloned();
            let mut settings = Settings::from_iter([(key.clone(), Some(added))]);
            settings.extend(wanted.map(|it| (default, Some(it))));
            works.push((Phase::AddWcKeys, Work::Add(settings)));
        }
        if !before.is_subset(after) {
            works.push((
                Phase::DeleteWcKeys,
                Work::DeleteWcKeys(cluster.clone(), before - after),
            ));
        }
    }
    for Update { key, after, .. } in updates {
        let Some(Value::Name(default)) = after else {
            continue;
        };
        let list = updates
            .iter()
            .find(|it| it.key == key.under(Attribute::WCKeys));
        if list.is_none_or(|it| Value::members(it.before.as_ref()).contains(default)) {
            let settings = Settings::from_iter([(key.clone(), after.clone())]);
            works.push((Phase::Modify, Work::Modify(vec![settings])));
        }
    }
    works
}
