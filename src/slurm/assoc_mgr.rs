//! Reads `scontrol -o show assoc_mgr`: `key=LIMIT(USED)`, with `N` for no limit.

use std::collections::HashMap;

use crate::model::{AssocId, Field, Limit, Name, RecordId, Usage, UsageKey};

/// `ada(1001)` to `ada`.
fn name(text: &str) -> Name {
    Name::new(text.split('(').next().unwrap_or(text))
}

fn field(key: &str) -> Option<Field> {
    match key {
        "MaxTRESPN" => Some(Field::MaxTRESPerNode),
        key => Field::named(key.strip_suffix("PJ").unwrap_or(key)),
    }
}

pub fn read(text: &str) -> HashMap<UsageKey, Usage> {
    let mut all: HashMap<UsageKey, Usage> = HashMap::new();
    let mut users: HashMap<&str, Name> = HashMap::new();
    for line in text.lines() {
        let value = |key: &str| {
            line.split(' ')
                .find_map(|item| item.strip_prefix(key))
                .map(name)
                .unwrap_or_default()
        };
        let qos = value("QOS=");
        let id = if line.starts_with("QOS=") {
            RecordId::Qos(qos.clone())
        } else if line.starts_with("ClusterName=") {
            AssocId {
                cluster: value("ClusterName="),
                account: value("Account="),
                user: value("UserName="),
                partition: value("Partition="),
            }
            .into()
        } else {
            continue;
        };
        let user = line.split(' ').find_map(|item| {
            item.strip_prefix("UserName=")?
                .strip_suffix(')')?
                .split_once('(')
        });
        users.extend(user.map(|(user, uid)| (uid, Name::new(user))));
        let mut key = UsageKey::Record(id);
        let mut of_users = false;
        for mut item in line.split(' ') {
            of_users |= item == "User";
            // A QOS has one block for each account, then one for each user: on 22.05 by uid alone.
            if let Some((owner, rest)) = item.split_once("={") {
                let user = || users.get(owner).cloned().unwrap_or_else(|| name(owner));
                key = if of_users {
                    UsageKey::QosUser(qos.clone(), user())
                } else {
                    UsageKey::QosAccount(qos.clone(), name(owner))
                };
                item = rest;
            }
            if let Some((field, list)) = item
                .trim_end_matches('}')
                .split_once('=')
                .and_then(|(key, list)| Some((field(key)?, list)))
            {
                add(all.entry(key.clone()).or_default(), field, list);
            }
        }
    }
    all
}

fn add(usage: &mut Usage, field: Field, list: &str) {
    for item in list.split(',') {
        let (limit, amounts) = item
            .split_once('=')
            .map_or((Limit::plain(field), item), |(key, amounts)| {
                (Limit::keyed(field, key), amounts)
            });
        let (most, used) = amounts
            .trim_end_matches(')')
            .split_once('(')
            .unwrap_or((amounts, ""));
        usage
            .limits
            .extend(most.parse().ok().map(|most| (limit.clone(), most)));
        usage.used.extend(
            used.split('.')
                .next()
                .and_then(|used| used.parse().ok())
                .filter(|used| *used > 0)
                .map(|used| (limit, used)),
        );
    }
}
