//! Slurm's transaction log, and what the ids in it stand for.

use anyhow::{Context, Result};
use jiff::Timestamp;

use super::client::Slurm;
use super::conditions::{is_usable, list};
use super::join::join;
use crate::history::{self, Filter, Ids, PlainWrite, Transaction};
use crate::model::{Kind, Name};
use crate::text::quoted;

/// The last two columns are free text, so the id stands after each, as in `rows`.
const FORMAT: &str = "format=ID%98,Time,Action,Actor,Cluster,Where,ID%1,Info,ID%99";

impl Slurm {
    /// Reads the whole log, in order. Its own filters miss erased associations, and an old value needs the rows before.
    pub fn transactions(&self, filter: &Filter) -> Result<(Vec<Transaction>, Ids)> {
        let names = list("user", &filter.users).or_else(|| list("account", &filter.accounts));
        self.log_and_ids(&[], names.filter(|it| is_usable(it)))
    }

    /// Reads what anybody has written since that time. Old values are mostly unknown.
    pub fn writes_since(&self, start: Timestamp, filter: &Filter) -> Result<Vec<PlainWrite>> {
        // This form needs no time zone.
        let seconds = Timestamp::now()
            .duration_since(start)
            .as_secs()
            .clamp(0, i64::from(i32::MAX) / 2)
            + 1;
        let names = list("user", &filter.users).filter(|it| is_usable(it));
        let (log, ids) = self.log_and_ids(&[format!("Start=now-{seconds}")], names)?;
        Ok(history::replay(&log, ids, filter))
    }

    /// Reads the adds and changes of associations, with the ids of the accounts' own associations.
    pub fn transactions_of_accounts(&self) -> Result<(Vec<Transaction>, Ids)> {
        let actions = ["Action=Modify Associations,Add Associations".to_owned()];
        let (mut log, ids) = self.log_and_ids(&actions, Some("user=".to_owned()))?;
        log.retain(|it| !it.info.contains("user='"));
        Ok((log, ids))
    }

    fn log_and_ids(
        &self,
        conditions: &[String],
        assocs: Option<String>,
    ) -> Result<(Vec<Transaction>, Ids)> {
        let (output, ids) = join(
            || self.show("transactions", conditions, FORMAT),
            || self.ids(assocs.clone()),
        );
        Ok((read(&output?)?, ids?))
    }

    /// `assocs` is the condition that picks the associations, if there is one.
    fn ids(&self, assocs: Option<String>) -> Result<Ids> {
        let numbered = |kind, conditions: &[String]| -> Result<Vec<_>> {
            let rows = self.records(kind, conditions, &[])?.into_iter();
            Ok(rows
                .filter_map(|(id, record)| Some((record.number?, id)))
                .collect())
        };
        let mut conditions = vec!["WithDeleted".to_owned()];
        let qos = numbered(Kind::Qos, &conditions)?;
        conditions.extend(assocs);
        conditions.push("WOPLimits".to_owned());
        let (assocs, tres) = join(|| numbered(Kind::Association, &conditions), || self.tres());
        Ok(Ids {
            tres: (tres?.into_iter().filter_map(|it| Some((it.id?, it.tres)))).collect(),
            qos: (qos
                .into_iter()
                .map(|(number, id)| (number, id.name().clone())))
            .collect(),
            assocs: (assocs?.into_iter())
                .filter_map(|(number, id)| Some(((id.assoc()?.cluster.clone(), number), id)))
                .collect(),
        })
    }
}

pub(super) fn read(mut output: &str) -> Result<Vec<Transaction>> {
    let mut log = Vec::new();
    while !output.is_empty() {
        let (transaction, rest) = next_row(output).with_context(|| {
            let line = output.lines().next().unwrap_or_default();
            format!(
                "sacctmgr printed an unexpected transaction: {}",
                quoted(line)
            )
        })?;
        log.push(transaction);
        output = rest;
    }
    // sacctmgr sorts the log only by the second.
    log.sort_by_key(|it| it.number);
    Ok(log)
}

fn next_row(output: &str) -> Option<(Transaction, &str)> {
    let mut cells = output.splitn(6, '|');
    let [number, time, action, actor, cluster, rest] = [(); 6].map(|()| cells.next());
    let (condition, rest) = rest?.split_once(&format!("|{}|", number?))?;
    let (info, rest) = rest.split_once(&format!("|{}\n", number?))?;
    let transaction = Transaction {
        number: number?.parse().ok()?,
        time: Timestamp::from_second(time?.parse().ok()?).ok()?,
        action: action?.to_owned(),
        actor: actor?.to_owned(),
        cluster: Name::new(cluster?),
        condition: condition.to_owned(),
        info: info.to_owned(),
    };
    Some((transaction, rest))
}
