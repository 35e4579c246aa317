use anyhow::Result;

use super::assoc_mgr;
use super::client::Slurm;
use super::conditions;
use super::join::join;
use super::query::WITHOUT_PARENTS;
use super::rows::Layout;
use crate::model::{Activity, Job, Kind, Name, Names, RecordId, shown};

pub const JOB_COLUMNS: &str = "JobID:0|,JobArrayID:0|,State:0|,UserName:0|,UserID:0|,\
    Account:0|,Partition:0|,QOS:0|,TimeUsed:0|,TimeLimit:0|,tres-alloc:0|,Reason:0";
/// With more names than this, asking for everything is as fast.
const MAX_NAMES: usize = 500;

#[derive(Default)]
pub struct ActivityQuery {
    accounts: Names,
    users: Names,
    qos: bool,
    job_accounts: Names,
    all_jobs: bool,
}

impl ActivityQuery {
    pub fn of_all_jobs() -> Self {
        Self {
            all_jobs: true,
            ..Self::default()
        }
    }

    pub fn of_jobs_in(account: &Name) -> Self {
        Self {
            job_accounts: [account.clone()].into(),
            ..Self::default()
        }
    }

    pub fn of_usage_in(users: &Names, accounts: &Names) -> Self {
        Self {
            users: users.clone(),
            accounts: accounts.clone(),
            ..Self::default()
        }
    }

    pub fn with_usage<'a>(mut self, ids: impl IntoIterator<Item = &'a RecordId>) -> Self {
        for id in ids {
            self.qos |= id.assoc().is_none();
            self.accounts
                .extend(id.assoc().map(|it| it.account.clone()));
            self.users
                .extend(id.is_user_assoc().then(|| id.name().clone()));
        }
        self
    }

    /// The words of each `scontrol` that tells the usage.
    pub fn usage_questions(&self) -> Vec<Vec<String>> {
        let show = |flags: &str| ["show", "assoc_mgr", flags].map(String::from).to_vec();
        let mut questions = Vec::new();
        if !self.accounts.is_empty() {
            // Any user's name keeps the rows of accounts, and leaves out those of their thousands of users.
            let users = match self.users.is_empty() {
                true => Some("users=root".to_owned()),
                false => narrowing("users", &self.users),
            };
            let mut words = show("flags=assoc");
            words.extend(
                narrowing("accounts", &self.accounts)
                    .into_iter()
                    .chain(users),
            );
            questions.push(words);
        }
        questions.extend(self.qos.then(|| show("flags=qos")));
        questions
    }

    pub fn with_jobs<'a>(mut self, ids: impl IntoIterator<Item = &'a RecordId>) -> Self {
        for id in ids {
            self.all_jobs |= !id.is_user_assoc();
            self.job_accounts
                .extend(id.assoc().map(|it| it.account.clone()));
        }
        self
    }
}

impl Slurm {
    /// The accounts in which these users are, if sacctmgr can tell them at once.
    pub fn accounts_if_quick(&self, users: &Names) -> Option<Names> {
        let users = conditions::list("user", users).filter(|it| conditions::is_usable(it))?;
        let conditions = ["WOPLimits".to_owned(), WITHOUT_PARENTS.to_owned(), users];
        let layout = Layout::of_columns(Kind::Association, &[]);
        let text = self.read_if_quick(&layout.words(&conditions))?;
        let rows = layout.cells(&text).ok()?;
        (rows.iter().map(|(id, _)| Some(id.assoc()?.account.clone()))).collect()
    }

    /// Asks for the usage of these records, to go with `jobs`, which are known already.
    pub fn usage_with<'a>(
        &self,
        jobs: Vec<Job>,
        ids: impl IntoIterator<Item = &'a RecordId>,
    ) -> Result<Activity> {
        let query = ActivityQuery::default().with_usage(ids);
        Ok(Activity::new(self.activity(&query)?.usage, jobs))
    }

    pub fn activity(&self, query: &ActivityQuery) -> Result<Activity> {
        let queue = || {
            let mut words = vec!["-a", "-h", "-t", "PD,R,S", "-O", JOB_COLUMNS];
            let accounts = narrowing("--account", &query.job_accounts);
            match (query.all_jobs, query.job_accounts.is_empty()) {
                (true, _) => {}
                (false, true) => return Ok(String::new()),
                (false, false) => words.extend(accounts.as_deref()),
            }
            self.ask_controller("squeue", &words)
        };
        let usage = || -> Result<String> {
            let ask = |words: &Vec<String>| {
                self.ask_scontrol(&Vec::from_iter(words.iter().map(String::as_str)))
            };
            query.usage_questions().iter().map(ask).collect()
        };
        let (usage, queue) = join(usage, queue);
        Ok(Activity::new(
            assoc_mgr::read(&usage?),
            queue?.lines().filter_map(read_job).collect(),
        ))
    }
}

fn narrowing(key: &str, names: &Names) -> Option<String> {
    if names.len() > MAX_NAMES {
        None
    } else {
        conditions::list(key, names)
    }
}

pub fn read_job(line: &str) -> Option<Job> {
    let [
        number,
        id,
        state,
        user,
        uid,
        account,
        partitions,
        qos,
        elapsed,
        time_limit,
        tres,
        reason,
    ] = <[&str; 12]>::try_from(Vec::from_iter(line.splitn(12, '|'))).ok()?;
    Some(Job {
        number: number.to_owned(),
        id: id.to_owned(),
        tasks: count_tasks(id),
        state: state.to_owned(),
        running: state != "PENDING",
        user: Name::new(user),
        uid: Name::new(uid),
        account: Name::new(account),
        partitions: Name::list(partitions),
        qos: Name::new(qos),
        elapsed: shown::read_minutes(elapsed).unwrap_or(0),
        // Slurm gives a year to a job that has no time limit.
        time_limit: shown::read_minutes(time_limit).filter(|minutes| *minutes < 365 * 1440),
        tres: shown::read_amounts(tres),
        reason: reason.trim().to_owned(),
    })
}

/// Counts the tasks in an id such as `12_[1-9:2,14%3]`, which has six.
fn count_tasks(id: &str) -> u64 {
    let ranges = id.split(['[', '%', ']']).nth(1);
    ranges.and_then(shown::count_tasks).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use super::count_tasks;

    #[test]
    fn each_pending_task_of_an_array_counts() {
        for (id, tasks) in [
            ("12", 1),
            ("12_3", 1),
            ("12_[1-5%2]", 5),
            ("12_[1-9:2]", 5),
            ("12_[0,3-4,14%3]", 4),
        ] {
            assert_eq!(count_tasks(id), tasks, "{id}");
        }
    }
}
