//! A dump's keys that we have no value for. Only a fresh dump tells whether they were edited.

use std::collections::{HashMap, HashSet};

use super::request::Request;
use crate::finding::Finding;
use crate::input::dump::{Dump, RawKey, RawOption};
use crate::input::{Action, LoadArgs};
use crate::model::{Key, Name, Names, RecordId, Snapshot};

pub fn edits<'a>(dump: &Dump, snapshot: &Snapshot) -> Vec<Request<'a>> {
    let fresh = Dump::read(&"dump".into(), &snapshot.dump, &LoadArgs::default());
    let fresh: HashMap<&RecordId, &[RawOption]> = fresh
        .entries
        .iter()
        .map(|entry| (&entry.id, &entry.raw[..]))
        .collect();
    let mut requests = Vec::new();
    let mut seen = HashSet::new();
    for entry in &dump.entries {
        let record = snapshot.get(&entry.id);
        for option in &entry.raw {
            let mut new = items(&option.text);
            let now = fresh
                .get(&entry.id)
                .and_then(|now| now.iter().find(|now| now.key == option.key));
            if let Some(now) = now {
                new = &new - &items(&now.text);
            }
            // An export has it as `show` prints it, also where this release cannot dump it.
            if let RawKey::Unread(attribute) = option.key
                && let Some(own) = record.and_then(|record| record.get(attribute))
            {
                new = &new - &items(&Key::from(attribute).display(own));
            }
            if new.is_empty() {
                continue;
            }
            match command(option, entry.id.name(), &dump.subtree.cluster) {
                // Each line of a user repeats that user's own keys.
                Ok(words) if !seen.insert(words.clone()) => {}
                Ok(words) => requests.push(Request::new(Action::PassOn(words), Some(&entry.place))),
                Err(fault) => requests.push(Request::reporting(fault, Some(&entry.place))),
            }
        }
    }
    requests
}

fn items(text: &str) -> Names {
    Name::list(text).into_iter().collect()
}

fn command(option: &RawOption, user: &Name, cluster: &Name) -> Result<Vec<String>, Vec<Finding>> {
    let (verb, setting) = match option.key {
        RawKey::WcKeys => ("add", vec![format!("WCKeys={}", option.text)]),
        RawKey::DefaultWcKey => (
            "modify",
            vec!["set".to_owned(), format!("DefaultWCKey={}", option.text)],
        ),
        RawKey::Unread(_) => return Err(Vec::from_iter(option.fault.as_deref().cloned())),
    };
    let start = [
        verb.to_owned(),
        "user".to_owned(),
        format!("name={user}"),
        format!("cluster={cluster}"),
    ];
    Ok(start.into_iter().chain(setting).collect())
}
