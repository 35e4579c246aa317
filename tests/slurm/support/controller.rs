//! What a sandbox's slurmctld holds, read without our program.

use std::collections::BTreeMap;

use super::{Site, State, delta, run};

impl Site {
    pub fn me(&self) -> String {
        self.shell("id -un").stdout.trim().to_owned()
    }

    /// Sets the limits of `earlier` again with plain sacctmgr. Returns whether that could be done for all that has changed.
    pub(super) fn tell_controller_of(&self, earlier: &State, changed: &State) -> bool {
        let mut writes: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for key in changed.keys() {
            let mut parts = key.split(' ');
            let path = Vec::from_iter(parts.next().unwrap().split('/'));
            let (field, tres) = (parts.next().unwrap_or_default(), parts.next());
            let record = match path[..] {
                ["beta" | "user" | "account", ..] if !field.is_empty() => continue,
                _ if !field.starts_with(char::is_uppercase) => return false,
                ["qos", name] => format!("qos {name}"),
                ["alpha", account @ ("chem" | "physics")] => {
                    format!("account {account} cluster=alpha")
                }
                ["alpha", account, user, ref partition @ ..] => {
                    format!(
                        "user {user} account={account} cluster=alpha partition={}",
                        partition.concat()
                    )
                }
                _ => return false,
            };
            let value = earlier.get(key).map_or("-1", String::as_str);
            let tres = tres.map(|it| format!("{it}=")).unwrap_or_default();
            writes
                .entry(record)
                .or_default()
                .push(format!("{field}={tres}{value}"));
        }
        let is_put_back = |(record, values): (String, Vec<String>)| {
            self.try_raw(&super::words(&format!(
                "modify {record} set {}",
                values.join(" ")
            )))
            .status
                == 0
        };
        writes.len() <= 3 && writes.into_iter().all(is_put_back)
    }

    /// Each value of each association in alpha's slurmctld, without the usage.
    pub fn held(&self) -> State {
        let mut scontrol = self.program(self.path("direct/scontrol"));
        let text = run(
            scontrol.args(["-o", "show", "assoc_mgr", "flags=assoc"]),
            b"",
        )
        .exits(0)
        .stdout;
        let mut held = State::new();
        for line in text.lines().filter(|it| it.starts_with("ClusterName=")) {
            let items = Vec::from_iter(line.split(' ').filter_map(|it| it.split_once('=')));
            let names = items[1..4].iter().map(|(_, name)| without_usage(name));
            let record = Vec::from_iter(names.filter(|it| !it.is_empty())).join("/");
            for (key, value) in &items[4..] {
                let value = match *key {
                    "SharesRaw/Norm/Level/Factor" => value.split('/').next().unwrap().to_owned(),
                    "Priority" if *value == "4294967295" => "0".to_owned(),
                    "UsageRaw/Norm/Efctv" | "Lft" | "DefAssoc" => continue,
                    "ParentAccount" if !items[2].1.is_empty() => continue,
                    _ => without_usage(value),
                };
                held.insert(format!("{record} {key}"), value);
            }
        }
        held
    }

    /// For the caller's associations in these accounts, with and without a partition: whether a job may name each of
    /// these QOS, and which QOS a job gets that names none.
    pub fn qos_of_jobs(&self, accounts: &[&str], all_qos: &[&str]) -> State {
        let sbatch = |account: &str, partition: &str, options: &[&str]| {
            let mut sbatch = self.program(self.path("bin/sbatch"));
            sbatch.args([
                "-A",
                account,
                "-p",
                partition,
                "-t1",
                "--mem=1",
                "-o/dev/null",
                "--wrap=true",
            ]);
            run(sbatch.args(options), b"")
        };
        let mut found = State::new();
        for account in accounts {
            for partition in ["gpu", "short"] {
                for qos in all_qos {
                    let said = sbatch(account, partition, &["--test-only", "-q", qos]).stderr;
                    let verdict = if said.contains("Invalid qos") {
                        "refused"
                    } else {
                        "accepted"
                    };
                    assert!(!said.contains("Invalid account"), "{said}");
                    found.insert(format!("{account}/{partition} {qos}"), verdict.to_owned());
                }
                sbatch(account, partition, &["--hold"]);
            }
        }
        let queue = self
            .shell("squeue -h -t PD -o '%a/%P default=%q'; scancel -u $(id -un)")
            .exits(0)
            .stdout;
        let defaults = queue.lines().filter_map(|line| line.split_once('='));
        found.extend(defaults.map(|(key, qos)| (key.to_owned(), qos.to_owned())));
        found
    }

    /// What a restart changes in slurmctld, with the values from before it. A restarted slurmctld has just read the database.
    pub fn stale(&self, accounts: &[&str], all_qos: &[&str]) -> State {
        let look = || {
            let mut held = self.held();
            if !accounts.is_empty() {
                held.extend(self.qos_of_jobs(accounts, all_qos));
            }
            held
        };
        let before = look();
        self.control("renew");
        delta(&look(), &before)
    }
}

fn without_usage(text: &str) -> String {
    String::from_iter(text.split(['(', ')']).step_by(2))
}
