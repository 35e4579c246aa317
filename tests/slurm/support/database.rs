//! The judge: Slurm's database, read by SQL and not by our own reader.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

/// `alpha/chem/ada MaxTRES cpu` to `40`. A record's own key gives `exists`. A QOS is `qos/NAME`.
/// A blank in a name is `␣`. Lists of QOS hold sorted names. A user has `coordinates`,
/// `default CLUSTER`, `wckeys CLUSTER` and `default_wckey CLUSTER`.
pub type State = BTreeMap<String, String>;

/// The next automatic id and the checksum of each of Slurm's tables.
pub type Tables = BTreeMap<String, [String; 2]>;

type Row = HashMap<String, String>;

const FIELDS: &str = "grp_tres=GrpTRES grp_tres_mins=GrpTRESMins grp_tres_run_mins=GrpTRESRunMins max_tres_pj=MaxTRES \
    max_tres_pn=MaxTRESPerNode max_tres_pu=MaxTRESPU max_tres_pa=MaxTRESPA min_tres_pj=MinTRES max_tres_mins_pj=MaxTRESMins \
    max_tres_run_mins=MaxTRESRunMins max_tres_run_mins_pu=MaxTRESRunMinsPU max_tres_run_mins_pa=MaxTRESRunMinsPA \
    grp_jobs=GrpJobs grp_jobs_accrue=GrpJobsAccrue grp_submit_jobs=GrpSubmitJobs max_jobs=MaxJobs \
    max_jobs_accrue=MaxJobsAccrue max_submit_jobs=MaxSubmitJobs max_jobs_per_user=MaxJobsPU max_jobs_pa=MaxJobsPA \
    max_jobs_accrue_pu=MaxJobsAccruePU max_jobs_accrue_pa=MaxJobsAccruePA max_submit_jobs_per_user=MaxSubmitJobsPU \
    max_submit_jobs_pa=MaxSubmitJobsPA grp_wall=GrpWall max_wall_pj=MaxWall max_wall_duration_per_job=MaxWall";

/// Identity and bookkeeping.
const SKIPPED: [&str; 14] = [
    "creation_time",
    "mod_time",
    "deleted",
    "id",
    "id_assoc",
    "id_parent",
    "lft",
    "rgt",
    "lineage",
    "name",
    "user",
    "acct",
    "partition",
    "is_def",
];

pub struct Database {
    client: Child,
    answers: BufReader<ChildStdout>,
}

/// What differs, with `-` for what is gone.
pub fn delta(before: &State, after: &State) -> State {
    let gone = before
        .keys()
        .filter(|key| !after.contains_key(*key))
        .map(|key| (key.clone(), "-".to_owned()));
    after
        .iter()
        .filter(|(key, value)| before.get(*key) != Some(value))
        .map(|(key, value)| (key.clone(), value.clone()))
        .chain(gone)
        .collect()
}

impl Database {
    pub fn open(dir: &Path) -> Self {
        let mut client = Command::new(dir.join("bin/sandbox-sql"));
        let mut client = client
            .args(["--batch", "--unbuffered", "slurm"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        Self {
            answers: BufReader::new(client.stdout.take().unwrap()),
            client,
        }
    }

    pub fn query(&mut self, sql: &str) -> Vec<Row> {
        writeln!(
            self.client.stdin.as_mut().unwrap(),
            "{sql}; select 'the end' as 'the end';"
        )
        .unwrap();
        let mut lines = (&mut self.answers)
            .split(b'\n')
            .map(|line| String::from_utf8_lossy(&line.unwrap()).into_owned());
        let table: Vec<String> = lines
            .by_ref()
            .take_while(|line| line != "the end")
            .collect();
        assert!(lines.next().is_some(), "failed: {sql}");
        let mut header = "";
        let mut rows = Vec::new();
        for line in &table {
            if header.is_empty() || line.starts_with("from_table\t") {
                header = line;
            } else {
                let cells = header.split('\t').zip(line.split('\t'));
                rows.push(Row::from_iter(
                    cells.map(|(column, cell)| (column.into(), cell.into())),
                ));
            }
        }
        rows
    }

    /// The rows that are not marked as deleted, by table. The tests ask so often that one request for all is worth it.
    fn live_rows(&mut self, tables: &[String]) -> impl FnMut(&str) -> Vec<Row> + use<> {
        let selects = tables.iter().map(|table| {
            let condition = if table == "tres_table" {
                "true"
            } else {
                "deleted = 0"
            };
            format!("select '{table}' as from_table, t.* from `{table}` t where {condition}")
        });
        let mut rows: HashMap<String, Vec<Row>> = HashMap::new();
        for mut row in self.query(&Vec::from_iter(selects).join(";")) {
            rows.entry(row.remove("from_table").unwrap())
                .or_default()
                .push(row);
        }
        move |table| rows.remove(table).unwrap_or_default()
    }

    pub fn state(&mut self) -> State {
        let tables = ["tres", "qos", "user", "acct", "acct_coord", "cluster"];
        let mut rows_of = self.live_rows(&tables.map(|it| format!("{it}_table")));
        let name = |row: &Row| {
            [&*row["type"], &row["name"]]
                .join("/")
                .trim_end_matches('/')
                .to_lowercase()
        };
        let tres: HashMap<String, String> = rows_of("tres_table")
            .iter()
            .map(|row| (row["id"].clone(), name(row)))
            .collect();
        let mut records = Vec::new();
        for (table, kind) in [
            ("qos_table", "qos"),
            ("user_table", "user"),
            ("acct_table", "account"),
        ] {
            records.extend(
                rows_of(table)
                    .into_iter()
                    .map(|row| (format!("{kind}/{}", row["name"]), row)),
            );
        }
        let qos: HashMap<String, String> = (records.iter())
            .filter_map(|(path, row)| {
                Some((
                    row.get("id")?.clone(),
                    path.strip_prefix("qos/")?.to_owned(),
                ))
            })
            .collect();
        let mut state = State::new();
        for row in rows_of("acct_coord_table") {
            add_member(&mut state, &row["user"], "coordinates", &row["acct"]);
        }
        for cluster in rows_of("cluster_table") {
            let name = &cluster["name"];
            let tables = ["wckey", "assoc"].map(|it| format!("{name}_{it}_table"));
            let mut rows_of = self.live_rows(&tables);
            for column in ["federation", "features"] {
                let members =
                    BTreeSet::from_iter(cluster[column].split(',').filter(|it| !it.is_empty()));
                if !members.is_empty() {
                    state.insert(
                        format!("{name}/root {column}"),
                        Vec::from_iter(members).join(","),
                    );
                }
            }
            for row in rows_of(&tables[0]) {
                add_member(
                    &mut state,
                    &row["user"],
                    &format!("wckeys {name}"),
                    &row["wckey_name"],
                );
                if row["is_def"] == "1" {
                    add_member(
                        &mut state,
                        &row["user"],
                        &format!("default_wckey {name}"),
                        &row["wckey_name"],
                    );
                }
            }
            if cluster["classification"] != "0" {
                let key = format!("{}/root classification", cluster["name"]);
                state.insert(key, cluster["classification"].clone());
            }
            for row in rows_of(&tables[1]) {
                if row["is_def"] == "1" && !row["user"].is_empty() {
                    add_member(
                        &mut state,
                        &row["user"],
                        &format!("default {}", cluster["name"]),
                        &row["acct"],
                    );
                }
                let path = [
                    &*cluster["name"],
                    &row["acct"],
                    &row["user"],
                    &row["partition"],
                ]
                .join("/");
                records.push((path.trim_end_matches('/').to_owned(), row));
            }
        }
        let fields: HashMap<&str, &str> = FIELDS
            .split(' ')
            .filter_map(|pair| pair.split_once('='))
            .collect();
        for (path, row) in records {
            let path = path.replace(' ', "␣");
            for (column, value) in row.iter().filter(|(column, value)| {
                !matches!(value.as_str(), "" | "NULL") && !SKIPPED.contains(&column.as_str())
            }) {
                match fields.get(column.as_str()) {
                    Some(field) if field.contains("TRES") => {
                        for (id, value) in value.split(',').filter_map(|item| item.split_once('='))
                        {
                            state.insert(
                                format!(
                                    "{path} {field} {}",
                                    tres.get(id).map_or(id, String::as_str)
                                ),
                                value.to_owned(),
                            );
                        }
                    }
                    None if column == "def_qos_id" && value == "-1" => {}
                    None if ["qos", "delta_qos", "def_qos_id", "preempt"]
                        .contains(&column.as_str()) =>
                    {
                        state.extend(
                            qos_names(value, &qos).map(|names| (format!("{path} {column}"), names)),
                        );
                    }
                    field => drop(state.insert(
                        format!("{path} {}", field.unwrap_or(&column.as_str())),
                        value.clone(),
                    )),
                }
            }
            state.insert(path, "exists".to_owned());
        }
        state
    }

    /// Each with what tells its records apart. An id changes when a record is deleted and added again.
    const TABLES: [(&str, &str); 5] = [
        ("alpha_assoc_table", "acct, user, `partition`"),
        ("beta_assoc_table", "acct, user, `partition`"),
        ("qos_table", "name"),
        ("user_table", "name"),
        ("acct_table", "name"),
    ];

    fn tables(&mut self) -> Tables {
        let tables = self.query(
            "select table_name, auto_increment from information_schema.tables \
             where table_schema = 'slurm' and table_type = 'BASE TABLE' and table_name not like 'seed\\_%'",
        );
        let names = Vec::from_iter(tables.iter().map(|it| format!("`{}`", it["table_name"])));
        let sums = self.query(&format!("checksum table {}", names.join(",")));
        let entry = |(table, sum): (&Row, &Row)| {
            let marks = [&table["auto_increment"], &sum["Checksum"]];
            (table["table_name"].clone(), marks.map(String::clone))
        };
        tables.iter().zip(&sums).map(entry).collect()
    }

    /// Copies each table that has rows, for `restore` and `rewind`.
    pub fn keep_seed(&mut self) -> Tables {
        let mut tables = self.tables();
        // slurmctld's start may still be writing, so the checksum has to be that of the copy.
        for (table, [_, sum]) in tables.iter_mut().filter(|(_, [_, sum])| sum != "0") {
            *sum = self.query(&format!(
                "create table seed_{table} as select * from {table}; checksum table seed_{table}"
            ))[0]["Checksum"]
                .clone();
        }
        tables
    }

    /// Puts every row and every automatic id back, while no Slurm runs. Returns whether all is as seeded again.
    pub fn rewind(&mut self, seed: &Tables) -> bool {
        let mut sql = String::from("set foreign_key_checks = 0;");
        for (table, [id, sum]) in self.tables() {
            let Some([seeded_id, seeded_sum]) = seed.get(&table) else {
                sql += &format!("drop table `{table}`;");
                continue;
            };
            if sum != *seeded_sum {
                sql += &format!("delete from {table};");
            }
            if sum != *seeded_sum && seeded_sum != "0" {
                sql += &format!("insert into {table} select * from seed_{table};");
            }
            if id != *seeded_id {
                sql += &format!("alter table {table} auto_increment = {seeded_id};");
            }
        }
        self.query(&(sql + "set foreign_key_checks = 1"));
        let is_seeded = self.tables() == *seed;
        // The next slurmctld must not look registered before it is.
        self.query("update cluster_table set control_port = 0");
        is_seeded
    }

    /// Puts the seeded values back. The tree stays as it is.
    pub fn restore(&mut self) {
        for (table, key) in Self::TABLES {
            let row = self
                .query(&format!("select * from seed_{table} limit 1"))
                .remove(0);
            let columns = row.keys().filter(|column| {
                *column == "is_def"
                    || *column != "parent_acct" && !SKIPPED.contains(&column.as_str())
            });
            let columns =
                Vec::from_iter(columns.map(|column| format!("t.`{column}` = s.`{column}`")))
                    .join(", ");
            self.query(&format!(
                "update {table} t join seed_{table} s using ({key}) set {columns}"
            ));
        }
    }
}

fn add_member(state: &mut State, user: &str, list: &str, member: &str) {
    let value = state
        .entry(format!("user/{} {list}", user.replace(' ', "␣")))
        .or_default();
    let members = BTreeSet::from_iter(value.split(',').chain([member]).filter(|it| !it.is_empty()));
    *value = Vec::from_iter(members).join(",");
}

/// An id that no QOS has stays a number.
fn qos_names(ids: &str, names: &HashMap<String, String>) -> Option<String> {
    let items = ids
        .split(',')
        .filter(|id| !["", "0"].contains(id))
        .map(|item| {
            let id = item.trim_start_matches(['+', '-']);
            item.replace(id, names.get(id).map_or(id, String::as_str))
        });
    Some(Vec::from_iter(BTreeSet::from_iter(items)).join(",")).filter(|list| !list.is_empty())
}

impl Drop for Database {
    fn drop(&mut self) {
        let _ = self.client.kill();
        let _ = self.client.wait();
    }
}
