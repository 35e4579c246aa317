//! A dump's values that we cannot read. Only a fresh dump can tell whether they were edited.

use std::collections::HashMap;

use super::request::Request;
use crate::input::LoadArgs;
use crate::input::dump::{Dump, Unreadable};
use crate::model::{Key, Name, Names, RecordId, Snapshot};

pub fn faults<'a>(dump: &Dump, snapshot: &Snapshot) -> Vec<Request<'a>> {
    let fresh = Dump::read(&"dump".into(), &snapshot.dump, &LoadArgs::default());
    let fresh: HashMap<&RecordId, &[Unreadable]> = (fresh.entries.iter())
        .map(|entry| (&entry.id, &entry.unreadable[..]))
        .collect();
    let mut requests = Vec::new();
    for entry in &dump.entries {
        for Unreadable {
            attribute,
            text,
            fault,
        } in &entry.unreadable
        {
            let dumped = fresh.get(&entry.id).copied().unwrap_or_default().iter();
            let mut held: Names = dumped
                .filter(|it| it.attribute == *attribute)
                .flat_map(|it| Name::list(&it.text))
                .collect();
            // An export has the value as `show` prints it, even where this release cannot dump it.
            let own = snapshot.get(&entry.id).and_then(|it| it.get(*attribute));
            held.extend(
                own.iter()
                    .flat_map(|own| Name::list(&Key::from(*attribute).display(own))),
            );
            if !Name::list(text).iter().all(|item| held.contains(item)) {
                requests.push(Request::reporting(vec![fault.clone()], Some(&entry.place)));
            }
        }
    }
    requests
}
