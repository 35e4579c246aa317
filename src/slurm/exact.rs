//! Reads memory to the megabyte. `show` prints 1536G and 1536.5G alike, so other sources are asked.

use std::collections::{BTreeSet, HashMap};

use serde_json::Value as Json;

use super::client::Slurm;

use crate::model::{AssocId, Key, Name, Quirk, RecordId, Snapshot, UsageKey, Value};

/// The most association ids in one call.
const MAX_IDS: usize = 2000;

struct Rounded {
    id: RecordId,
    key: Key,
    number: Option<u32>,
    tres_id: Option<u32>,
}

/// A source returns what it knows of each rounded value, in their order.
type Source = fn(&Slurm, &Snapshot, &[Rounded]) -> Vec<Option<u64>>;

impl Slurm {
    /// Replaces the rounded values in the scope with exact ones, where a source answers.
    pub(super) fn make_exact(&self, snapshot: &mut Snapshot) {
        let sources: [Source; 3] = [Self::ask_json, Self::ask_transactions, Self::ask_assoc_mgr];
        for source in sources {
            let all = rounded_in(snapshot);
            if all.is_empty() {
                return;
            }
            for (Rounded { id, key, .. }, exact) in all.iter().zip(source(self, snapshot, &all)) {
                // A source may lag. Its value counts only if it rounds to what show printed.
                if let (Some(record), Some(exact)) =
                    (snapshot.get_mut(id), exact.map(Value::Number))
                    && record.holds(key, Some(&exact))
                {
                    record.set(key, Some(exact));
                }
            }
        }
    }

    fn ask_json(&self, site: &Snapshot, all: &[Rounded]) -> Vec<Option<u64>> {
        if site.has(Quirk::LacksJson) {
            return Vec::new();
        }
        let numbers: BTreeSet<u32> = all
            .iter()
            .filter(|it| !it.id.is_qos())
            .filter_map(|it| it.number)
            .collect();
        let numbers: Vec<String> = numbers.iter().map(u32::to_string).collect();
        let mut items = Vec::new();
        for numbers in numbers.chunks(MAX_IDS) {
            items.extend(self.json_list(
                "associations",
                &["assoc", "WOPLimits", &format!("id={}", numbers.join(","))],
            ));
        }
        if all.iter().any(|it| it.id.is_qos()) {
            items.extend(self.json_list("qos", &["qos"]));
        }
        find_all_in_json(all, &items)
    }

    pub(super) fn json_list(&self, key: &str, words: &[&str]) -> Vec<Json> {
        let output = self
            .ask(&[&["--json", "show"], words].concat())
            .unwrap_or_default();
        let mut document: Json = serde_json::from_str(&output).unwrap_or_default();
        take_list(&mut document, key)
    }

    /// The latest transaction that wrote the column holds the whole list, by TRES id.
    fn ask_transactions(&self, _: &Snapshot, all: &[Rounded]) -> Vec<Option<u64>> {
        let actions = ["Action=Modify Associations,Add Associations,Modify QOS,Add QOS".to_owned()];
        let log = self
            .show("transactions", &actions, "format=Action,Cluster,Where,Info")
            .unwrap_or_default();
        let latest_first: Vec<&str> = log
            .lines()
            .rev()
            .filter(|line| line.contains("tres"))
            .collect();
        all.iter().map(|it| it.find_in_log(&latest_first)).collect()
    }

    fn ask_assoc_mgr(&self, _: &Snapshot, all: &[Rounded]) -> Vec<Option<u64>> {
        let ids = all.iter().map(|it| &it.id);
        let usage = self.usage_with(Vec::new(), ids).unwrap_or_default().usage;
        all.iter()
            .map(|Rounded { id, key, .. }| {
                let own = usage.get(&UsageKey::Record(id.clone()));
                let of_members = usage
                    .iter()
                    .filter(|(owner, _)| owner.is_member_of(id))
                    .map(|(_, usage)| usage);
                own.into_iter()
                    .chain(of_members)
                    .find_map(|usage| usage.limits.get(key).copied())
            })
            .collect()
    }
}

/// Slurm 23.02 has the key `QOS` for `qos`.
fn take_list(document: &mut Json, key: &str) -> Vec<Json> {
    let mut lists = document.as_object_mut().into_iter().flatten();
    match lists.find(|(name, _)| name.eq_ignore_ascii_case(key)) {
        Some((_, Json::Array(items))) => std::mem::take(items),
        _ => Vec::new(),
    }
}

/// Records are found by name, since in the JSON an association has no id in 23.02, and an object for one in 23.11.
fn find_all_in_json(all: &[Rounded], items: &[Json]) -> Vec<Option<u64>> {
    let by_record = items.iter().map(|item| {
        let [name, cluster, account, user, partition] =
            ["name", "cluster", "account", "user", "partition"]
                .map(|key| Name::new(item[key].as_str().unwrap_or_default()));
        let id = match cluster.is_empty() {
            true => RecordId::Qos(name),
            false => AssocId {
                cluster,
                account,
                user,
                partition,
            }
            .into(),
        };
        (id, item)
    });
    let by_record: HashMap<RecordId, &Json> = by_record.collect();
    Vec::from_iter(all.iter().map(|it| it.find_in_json(by_record.get(&it.id)?)))
}

fn rounded_in(snapshot: &Snapshot) -> Vec<Rounded> {
    let mut all = Vec::new();
    for (id, record) in snapshot.records() {
        for key in record
            .rounded
            .iter()
            .filter(|key| snapshot.scope.is_exact(key))
        {
            let tres = snapshot
                .tres
                .iter()
                .find(|known| Some(&known.tres) == key.tres());
            all.push(Rounded {
                id: id.clone(),
                key: key.clone(),
                number: record.number,
                tres_id: tres.and_then(|tres| tres.id),
            });
        }
    }
    all
}

impl Rounded {
    fn find_in_json(&self, record: &Json) -> Option<u64> {
        let [of_assoc, of_qos] = self.key.attribute.row().json;
        let list = if self.id.is_qos() {
            record["limits"].pointer(of_qos)
        } else {
            record.pointer(of_assoc)
        };
        let list = list?.as_array()?;
        let tres_id = self.tres_id?;
        let count = &list.iter().find(|tres| tres["id"] == tres_id)?["count"];
        count.as_u64().or(count.as_i64().map(i64::cast_unsigned))
    }

    fn find_in_log(&self, latest_first: &[&str]) -> Option<u64> {
        let list = latest_first
            .iter()
            .find_map(|line| self.list_in_transaction(line))?;
        let start = format!("{}=", self.tres_id?);
        list.split(',')
            .find_map(|item| item.strip_prefix(&start)?.parse().ok())
    }

    fn list_in_transaction(&self, line: &str) -> Option<String> {
        let (action, rest) = line.split_once('|')?;
        let (cluster, rest) = rest.split_once('|')?;
        let (column, number) = (
            self.key.attribute.database_column(self.id.kind()),
            self.number?,
        );
        let (added, id_column) = match self.id.assoc() {
            Some(assoc) if assoc.cluster.as_str() == cluster => {
                (format!("id_assoc={number}|"), "id_assoc")
            }
            None if cluster.is_empty() => (format!("{}|", self.id.name()), "id"),
            _ => return None,
        };
        let start = if action.starts_with("Add") && rest.starts_with(&added) {
            format!(" {column}='")
        } else {
            format!(" {column} = if ({id_column}={number}, '")
        };
        // The first column has no blank before it.
        let rest = rest.replace('|', " ");
        let (_, list) = rest.split_once(&start)?;
        list.split('\'').next().map(str::to_owned)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::{id, key};

    #[test]
    fn the_json_of_23_02_and_23_11_gives_exact_sizes() {
        let tres = json!({"tres": {"total": [{"id": 2, "count": 1_573_376}]}});
        let assoc = json!({
            "cluster": "alpha", "account": "chem", "user": "ada", "partition": "", "max": tres
        });
        let mut of_23_11 = assoc.clone();
        of_23_11["id"] = json!({"account": "chem", "id": 7});
        let mut of_qos = json!({"QOS": [{"name": "normal", "limits": {"max": tres}}]});
        for (path, items) in [
            ("alpha/chem/ada", vec![assoc]),
            ("alpha/chem/ada", vec![of_23_11]),
            ("qos/normal", take_list(&mut of_qos, "qos")),
        ] {
            let rounded = [path, "alpha/chem"].map(|path| Rounded {
                id: id(path),
                key: key("GrpTRES mem"),
                number: Some(7),
                tres_id: Some(2),
            });
            assert_eq!(find_all_in_json(&rounded, &items), [Some(1_573_376), None]);
        }
    }
}
