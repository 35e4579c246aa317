//! Reads `scontrol -o show assoc_mgr`: `key=LIMIT(USED)`, with `N` for no limit.

use std::collections::HashMap;

use crate::model::{AssocId, Attribute, Key, Name, RecordId, Usage, UsageKey};

pub fn read(text: &str) -> HashMap<UsageKey, Usage> {
    let mut all: HashMap<UsageKey, Usage> = HashMap::new();
    // 22.05 gives the users of a QOS by uid alone.
    let by_uid: HashMap<&str, Name> = text.lines().filter_map(uid_and_user).collect();
    for line in text.lines() {
        let Some(id) = record_of(line) else { continue };
        let mut owner = UsageKey::Record(id.clone());
        let raw = line
            .split(' ')
            .find_map(|item| item.strip_prefix("UsageRaw")?.split_once('='));
        let whole = raw.and_then(|(_, amounts)| amounts.split('.').next()?.parse().ok());
        all.entry(owner.clone()).or_default().raw = whole.unwrap_or(0);
        let mut is_among_users = false;
        for mut item in line.split(' ') {
            // A QOS has one block for each account, then one for each user.
            is_among_users |= item == "User";
            if let Some((member, rest)) = item.split_once("={") {
                let qos = id.name().clone();
                owner = if is_among_users {
                    UsageKey::QosUser(
                        qos,
                        by_uid.get(member).cloned().unwrap_or_else(|| name(member)),
                    )
                } else {
                    UsageKey::QosAccount(qos, name(member))
                };
                item = rest;
            }
            if let Some((title, list)) = item.trim_end_matches('}').split_once('=')
                && let Some(attribute) = limit_titled(title)
            {
                add(all.entry(owner.clone()).or_default(), attribute, list);
            }
        }
    }
    all
}

/// Turns `ada(1001)` into `ada`.
fn name(text: &str) -> Name {
    Name::new(text.split('(').next().unwrap_or(text))
}

fn value<'a>(line: &'a str, start: &str) -> &'a str {
    line.split(' ')
        .find_map(|item| item.strip_prefix(start))
        .unwrap_or_default()
}

fn uid_and_user(line: &str) -> Option<(&str, Name)> {
    let (user, uid) = value(line, "UserName=")
        .strip_suffix(')')?
        .split_once('(')?;
    Some((uid, Name::new(user)))
}

fn record_of(line: &str) -> Option<RecordId> {
    if line.starts_with("QOS=") {
        return Some(RecordId::Qos(name(value(line, "QOS="))));
    }
    let [cluster, account, user, partition] =
        ["ClusterName=", "Account=", "UserName=", "Partition="]
            .map(|start| name(value(line, start)));
    line.starts_with("ClusterName=").then(|| {
        AssocId {
            cluster,
            account,
            user,
            partition,
        }
        .into()
    })
}

fn limit_titled(title: &str) -> Option<Attribute> {
    match title {
        "MaxTRESPN" => Some(Attribute::MaxTRESPerNode),
        _ => Attribute::limit_named(title.strip_suffix("PJ").unwrap_or(title)),
    }
}

fn add(usage: &mut Usage, attribute: Attribute, list: &str) {
    for item in list.split(',') {
        let (key, amounts) = match item.split_once('=') {
            Some((tres, amounts)) => (Key::of_tres(attribute, tres), amounts),
            None => (attribute.into(), item),
        };
        let (limit, used) = amounts
            .trim_end_matches(')')
            .split_once('(')
            .unwrap_or((amounts, ""));
        if let Ok(limit) = limit.parse() {
            usage.limits.insert(key.clone(), limit);
        }
        let whole = used.split('.').next().unwrap_or_default();
        if let Ok(used @ 1..) = whole.parse::<u64>() {
            usage.used.insert(key, used);
        }
    }
}
