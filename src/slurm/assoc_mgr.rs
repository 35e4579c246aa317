//! Reads `scontrol -o show assoc_mgr`: `key=LIMIT(USED)`, with `N` for no limit.

use std::collections::HashMap;

use crate::model::{
    AssocId, Attribute, ControllerCopy, Key, Name, Record, RecordId, Tres, Usage, UsageKey, Value,
};

/// Adds each record's values, as slurmctld enforces them.
pub fn add_to_copy(text: &str, copy: &mut ControllerCopy) {
    for line in text.lines() {
        let Some((id, values)) = record_of(line) else {
            continue;
        };
        let mut record = Record::default();
        // The blocks of a QOS's accounts and users follow its own values.
        let own = values.split(" Account Limits=").next().unwrap_or(values);
        for (title, list) in own.split(' ').filter_map(|item| item.split_once('=')) {
            if title == "GrpTRES" && copy.tres.is_empty() {
                copy.tres
                    .extend(amounts(list).filter_map(|(tres, ..)| tres.map(Tres::new)));
            }
            let attribute = limit_titled(title).or_else(|| setting_titled(title, &id));
            if attribute == Some(Attribute::Parent) && !list.is_empty() {
                record.set(
                    &Attribute::Parent.into(),
                    Some(Value::Name(name(between(own, " ParentAccount=", ")")))),
                );
            } else if let Some(attribute) = attribute {
                // The largest numbers of 32 bits stand for no value.
                let limits =
                    amounts(list).filter_map(|(tres, limit, _)| Some((tres, limit.parse().ok()?)));
                for (tres, limit) in limits
                    .filter(|(tres, limit)| tres.is_some() || *limit < u64::from(u32::MAX - 1))
                {
                    record.set(
                        &Key::new(attribute, tres.map(Tres::new)),
                        Some(Value::Number(limit)),
                    );
                }
            }
        }
        copy.records.insert(id, record);
    }
}

fn setting_titled(title: &str, id: &RecordId) -> Option<Attribute> {
    match (title, id.is_qos()) {
        ("Priority", true) => Some(Attribute::QosPriority),
        ("MinPrioThresh", true) => Some(Attribute::QosMinPrioThresh),
        ("Priority", false) => Some(Attribute::Priority),
        ("MinPrioThresh", false) => Some(Attribute::MinPrioThresh),
        ("SharesRaw/Norm/Level/Factor", _) => Some(Attribute::Fairshare),
        ("ParentAccount", _) if id.is_account_assoc() => Some(Attribute::Parent),
        _ => None,
    }
}

pub fn read(text: &str) -> HashMap<UsageKey, Usage> {
    let mut all: HashMap<UsageKey, Usage> = HashMap::new();
    // 22.05 gives the users of a QOS by uid alone.
    let by_uid: HashMap<&str, Name> = text.lines().filter_map(uid_and_user).collect();
    for line in text.lines() {
        let Some((id, line)) = record_of(line) else {
            continue;
        };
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
    Name::new(text.rsplit_once('(').map_or(text, |(name, _)| name))
}

fn between<'a>(line: &'a str, start: &str, end: &str) -> &'a str {
    let rest = line.split_once(start).unwrap_or_default().1;
    rest.split_once(end).unwrap_or_default().0
}

fn uid_and_user(line: &str) -> Option<(&str, Name)> {
    let (user, uid) = between(line, " UserName=", ") Partition=").rsplit_once('(')?;
    Some((uid, Name::new(user)))
}

/// Returns the record of a line, and the part of the line with its values. A name may hold blanks, and a comment anything.
fn record_of(line: &str) -> Option<(RecordId, &str)> {
    if let Some(rest) = line.strip_prefix("QOS=") {
        let (qos, values) = rest.split_at(rest.find(" UsageRaw=")?);
        return Some((RecordId::Qos(name(qos)), values));
    }
    let (cluster, rest) = line.strip_prefix("ClusterName=")?.split_once(" Account=")?;
    let (account, rest) = rest.split_once(" UserName=")?;
    let (user, rest) = rest.split_once(" Partition=")?;
    let (partition, values) = rest.split_at(rest.find(" Priority=")?);
    let [cluster, account, partition] = [cluster, account, partition].map(Name::new);
    let assoc = AssocId {
        cluster,
        account,
        user: name(user),
        partition,
    };
    Some((assoc.into(), values.split(" Comment=").next()?))
}

fn limit_titled(title: &str) -> Option<Attribute> {
    match title {
        "MaxTRESPN" => Some(Attribute::MaxTRESPerNode),
        _ => Attribute::limit_named(title.strip_suffix("PJ").unwrap_or(title)),
    }
}

/// Yields the TRES, the limit and the amount in use of each item, such as `cpu=4(2)`.
fn amounts(list: &str) -> impl Iterator<Item = (Option<&str>, &str, &str)> {
    list.split(',').map(|item| {
        let (tres, amounts) =
            (item.split_once('=')).map_or((None, item), |(tres, rest)| (Some(tres), rest));
        let (limit, used) = amounts.split_once(['(', '/']).unwrap_or((amounts, ""));
        (tres, limit, used.trim_end_matches(')'))
    })
}

fn add(usage: &mut Usage, attribute: Attribute, list: &str) {
    for (tres, limit, used) in amounts(list) {
        let key = Key::new(attribute, tres.map(Tres::new));
        if let Ok(limit) = limit.parse() {
            usage.limits.insert(key.clone(), limit);
        }
        let whole = used.split('.').next().unwrap_or_default();
        if let Ok(used @ 1..) = whole.parse::<u64>() {
            usage.used.insert(key, used);
        }
    }
}
