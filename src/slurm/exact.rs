//! Memory to the megabyte. `show` prints 1536G and 1536.5G alike, so other sources are asked.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Slurm;
use super::controller::LoadQuery;
use crate::model::{Field, Limit, Name, RecordId, Release, Snapshot, UsageKey};

type Unsure = Vec<(RecordId, Limit)>;
type Source = fn(&Slurm, &Snapshot, &Unsure) -> Vec<Option<u64>>;

impl Slurm {
    /// Replaces rounded values of these limits with exact ones, where a source answers.
    pub(super) fn make_exact(&self, snapshot: &mut Snapshot, wanted: &BTreeSet<Limit>) {
        let sources: [Source; 3] = [Self::ask_json, Self::ask_transactions, Self::ask_assoc_mgr];
        for source in sources {
            let rounded = snapshot
                .records()
                .flat_map(|(id, record)| record.rounded.iter().map(move |limit| (id, limit)));
            let unsure: Unsure = rounded
                .filter(|(_, limit)| wanted.contains(limit))
                .map(|(id, limit)| (id.clone(), limit.clone()))
                .collect();
            if unsure.is_empty() {
                return;
            }
            for ((id, limit), value) in unsure.iter().zip(source(self, snapshot, &unsure)) {
                // A source may lag. Its value counts only if it rounds to what show printed.
                if let Some(record) = snapshot
                    .get_mut(id)
                    .filter(|record| value.is_some() && record.holds(limit, value))
                {
                    record.set(limit, value);
                }
            }
        }
    }

    fn ask_json(&self, snapshot: &Snapshot, unsure: &Unsure) -> Vec<Option<u64>> {
        if snapshot
            .release
            .is_some_and(|release| release < Release(23, 2))
        {
            return Vec::new();
        }
        let list = |key: &str, words: &[String]| -> Vec<Value> {
            let output = self
                .ask(&[&["--json", "show"].map(String::from), words].concat())
                .unwrap_or_default();
            match serde_json::from_str::<Value>(&output)
                .ok()
                .and_then(|mut json| json.get_mut(key).map(Value::take))
            {
                Some(Value::Array(items)) => items,
                _ => Vec::new(),
            }
        };
        let numbers: BTreeSet<u32> = unsure
            .iter()
            .filter(|(id, _)| !id.is_qos())
            .filter_map(|(id, _)| Some(snapshot.get(id)?.number))
            .collect();
        let mut items = std::collections::HashMap::new();
        for numbers in Vec::from_iter(numbers.iter().map(u32::to_string)).chunks(2000) {
            for item in list(
                "associations",
                &[
                    "assoc".into(),
                    "WOPLimits".into(),
                    format!("id={}", numbers.join(",")),
                ],
            ) {
                items.insert(
                    (item["cluster"].as_str().map(Name::new), item["id"].as_u64()),
                    item,
                );
            }
        }
        if unsure.iter().any(|(id, _)| id.is_qos()) {
            items.extend(
                list("qos", &["qos".into()])
                    .into_iter()
                    .map(|item| ((None, item["id"].as_u64()), item)),
            );
        }
        let value = |(id, limit): &(RecordId, Limit)| {
            let item = items.get(&(
                id.assoc().map(|assoc| assoc.cluster.clone()),
                Some(u64::from(snapshot.get(id)?.number)),
            ))?;
            let tres_id = u64::from(tres_id(snapshot, limit)?);
            let count = &item
                .pointer(json_path(limit.field, id.is_qos())?)?
                .as_array()?
                .iter()
                .find(|tres| tres["id"] == tres_id)?["count"];
            count.as_u64().or(count.as_i64().map(i64::cast_unsigned))
        };
        unsure.iter().map(value).collect()
    }

    /// The latest transaction that wrote the column holds the whole list, by TRES id.
    fn ask_transactions(&self, snapshot: &Snapshot, unsure: &Unsure) -> Vec<Option<u64>> {
        let actions = ["Action=Modify Associations,Add Associations,Modify QOS,Add QOS".to_owned()];
        let history = self
            .show("transactions", &actions, "format=Action,Cluster,Where,Info")
            .unwrap_or_default();
        let rows: Vec<Vec<&str>> = history
            .lines()
            .filter(|line| line.contains("tres"))
            .map(|line| line.splitn(3, '|').collect())
            .collect();
        let value = |(id, limit): &(RecordId, Limit)| {
            let (column, number) = (database_column(limit.field), snapshot.get(id)?.number);
            let (cluster, added, modified) = match id {
                RecordId::Qos(name) => (
                    "",
                    format!("{name}|"),
                    format!(" {column} = if (id={number}, '"),
                ),
                RecordId::Assoc(assoc) => (
                    &*assoc.cluster,
                    format!("id_assoc={number}|"),
                    format!(" {column} = if (id_assoc={number}, '"),
                ),
            };
            let list = rows.iter().rev().find_map(|row| match row[..] {
                [action, of_cluster, rest] if of_cluster == cluster => {
                    let start = if action.starts_with("Add") && rest.starts_with(&added) {
                        &format!(" {column}='")
                    } else {
                        &modified
                    };
                    // The first column has no blank before it.
                    let rest = rest.replace('|', " ");
                    rest.split_once(start.as_str())
                        .and_then(|(_, list)| list.split('\'').next())
                        .map(str::to_owned)
                }
                _ => None,
            })?;
            let key = format!("{}=", tres_id(snapshot, limit)?);
            list.split(',')
                .find_map(|item| item.strip_prefix(&key)?.parse().ok())
        };
        unsure.iter().map(value).collect()
    }

    fn ask_assoc_mgr(&self, _: &Snapshot, unsure: &Unsure) -> Vec<Option<u64>> {
        let mut query = LoadQuery::default();
        unsure.iter().for_each(|(id, _)| query.add_usage(id));
        let usage = self.load(&query).unwrap_or_default().usage;
        let value = |(id, limit): &(RecordId, Limit)| {
            let is_about = |key: &UsageKey| matches!((key, id), (UsageKey::QosUser(qos, _) | UsageKey::QosAccount(qos, _), RecordId::Qos(name)) if qos == name);
            let own = usage.get(&UsageKey::Record(id.clone())).into_iter();
            own.chain(
                usage
                    .iter()
                    .filter(|(key, _)| is_about(key))
                    .map(|(_, usage)| usage),
            )
            .find_map(|usage| usage.limits.get(limit).copied())
        };
        unsure.iter().map(value).collect()
    }
}

fn tres_id(snapshot: &Snapshot, limit: &Limit) -> Option<u32> {
    snapshot
        .tres
        .iter()
        .find(|(_, tres)| Some(tres) == limit.tres.as_ref())
        .map(|(id, _)| *id)
}

fn json_path(field: Field, qos: bool) -> Option<&'static str> {
    Some(match (field, qos) {
        (Field::GrpTRES, false) => "/max/tres/total",
        (Field::GrpTRESMins, false) => "/max/tres/group/minutes",
        (Field::GrpTRESRunMins, false) => "/max/tres/group/active",
        (Field::MaxTRES, false) => "/max/tres/per/job",
        (Field::MaxTRESPerNode, false) => "/max/tres/per/node",
        (Field::MaxTRESMins, false) => "/max/tres/minutes/per/job",
        (Field::MaxTRESRunMins, false) => "/max/tres/minutes/total",
        (Field::GrpTRES, true) => "/limits/max/tres/total",
        (Field::GrpTRESMins, true) => "/limits/max/tres/minutes/total",
        (Field::GrpTRESRunMins, true) => "/limits/max/tres/minutes/per/qos",
        (Field::MaxTRES, true) => "/limits/max/tres/per/job",
        (Field::MaxTRESPerNode, true) => "/limits/max/tres/per/node",
        (Field::MaxTRESPU, true) => "/limits/max/tres/per/user",
        (Field::MaxTRESPA, true) => "/limits/max/tres/per/account",
        (Field::MaxTRESMins, true) => "/limits/max/tres/minutes/per/job",
        (Field::MaxTRESRunMinsPU, true) => "/limits/max/tres/minutes/per/user",
        (Field::MaxTRESRunMinsPA, true) => "/limits/max/tres/minutes/per/account",
        (Field::MinTRES, true) => "/limits/min/tres/per/job",
        _ => return None,
    })
}

fn database_column(field: Field) -> &'static str {
    match field {
        Field::GrpTRES => "grp_tres",
        Field::GrpTRESMins => "grp_tres_mins",
        Field::GrpTRESRunMins => "grp_tres_run_mins",
        Field::MaxTRES => "max_tres_pj",
        Field::MaxTRESPerNode => "max_tres_pn",
        Field::MaxTRESPU => "max_tres_pu",
        Field::MaxTRESPA => "max_tres_pa",
        Field::MaxTRESMins => "max_tres_mins_pj",
        Field::MaxTRESRunMins => "max_tres_run_mins",
        Field::MaxTRESRunMinsPU => "max_tres_run_mins_pu",
        Field::MaxTRESRunMinsPA => "max_tres_run_mins_pa",
        Field::MinTRES => "min_tres_pj",
        _ => "",
    }
}
