//! Stores many different limits in one commit, through sacctmgr's `load`. slurmdbd takes 45 ms for each commit.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{Seek, Write};
use std::os::fd::AsRawFd;

use anyhow::Result;
use rustix::io::{FdFlags, fcntl_setfd};

use super::arguments::values;
use super::client::Slurm;
use super::send::Sent;
use super::snapshot::in_parts;
use crate::model::{AssocId, Kind, Name, Quirk};
use crate::outcome::Answer;
use crate::plan::{Call, Plan};
use crate::process::Ended;

/// Fewer calls than this do not pay for a `load`, however small the cluster is.
pub const MIN_CALLS_PER_LOAD: usize = 64;
/// `load` first reads the whole cluster. It reads this many associations in the time of one commit.
const ASSOCS_PER_COMMIT: usize = 200;
/// A load holds its rows until it ends, and a signal waits for it. So it gets this many calls, unless its reading of
/// the cluster takes longer than they do.
const CALLS_PER_LOAD: usize = 1000;
/// `load` reads this many associations in the time in which it stores one line.
const ASSOCS_PER_LINE: usize = 5;
/// sacctmgr takes 14 kB for each association that `load` reads. This keeps it under 1.5 GB.
const MAX_ASSOCS: usize = 100_000;
/// `load` cuts a longer line in two.
const MAX_LINE_BYTES: usize = 4000;
/// `load` prints one such line for each limit that slurmdbd took, and is silent about the others.
const CHANGED: &str = " Changed ";
/// `load` adds an association that it does not find, and prints this heading before it asks.
const ADDED: &str = "User Associations";

pub struct LoadLine {
    assoc: AssocId,
    text: String,
    limits: usize,
}

/// Returns `None` if `load` cannot be trusted with this call. Where requests are delayed, `load` is slower than calls
/// side by side.
pub fn lines(call: &Call, plan: &Plan) -> Option<Vec<LoadLine>> {
    if plan.before.has(Quirk::DelaysRequests) {
        return None;
    }
    let loadable = plan.loadable(call)?;
    let words = values(loadable.settings, plan);
    let limits: Vec<(&str, &str)> = words
        .iter()
        .map(|word| word.split_once('='))
        .collect::<Option<_>>()?;
    let line = |assoc: AssocId| {
        let mut text = format!("User - '{}'", assoc.user);
        let partition = ("Partition", assoc.partition.as_str());
        for (key, value) in limits.iter().chain([&partition]) {
            if !value.is_empty() {
                text += &format!(":{key}='{value}'");
            }
        }
        let names = [
            &assoc.cluster,
            &assoc.account,
            &assoc.user,
            &assoc.partition,
        ];
        let is_safe = names.iter().all(|name| is_plain(name, "_.@-"))
            && limits.iter().all(|(_, value)| is_plain(value, "_.-/:=,"));
        (is_safe && text.len() < MAX_LINE_BYTES).then_some(LoadLine {
            assoc,
            text,
            limits: limits.len(),
        })
    };
    loadable.assocs.into_iter().map(line).collect()
}

/// The file has no quoting that holds for other signs than these.
fn is_plain(text: &str, signs: &str) -> bool {
    text.chars()
        .all(|it| it.is_ascii_alphanumeric() || signs.contains(it))
}

fn file(cluster: &Name, lines: &[&LoadLine]) -> String {
    let mut text = format!("Cluster - '{cluster}'\n");
    for of_account in lines.chunk_by(|a, b| a.assoc.account == b.assoc.account) {
        text += &format!("Parent - '{}'\n", of_account[0].assoc.account);
        text.extend(of_account.iter().flat_map(|line| [&line.text, "\n"]));
    }
    text
}

impl Slurm {
    /// Gives the number of calls for each `load`, or `None` if these calls are quicker as they are, or their clusters are
    /// too large. Another user could not read the file that we write.
    pub fn calls_per_load(&self, calls: &[&[LoadLine]]) -> Option<usize> {
        if self.user.is_some() || calls.len() < MIN_CALLS_PER_LOAD {
            return None;
        }
        let parts = in_parts(&self.names_of(Kind::Account).ok()?);
        let mut assocs = 0;
        let lines = calls.iter().copied().flatten();
        for cluster in BTreeSet::from_iter(lines.map(|line| &line.assoc.cluster)) {
            let cluster = format!("cluster={cluster}");
            for part in &parts {
                let mut words = vec!["-nP", "show", "assoc", &cluster, "WOPLimits", "format=ID"];
                words.extend(part.iter().map(String::as_str));
                assocs += self.ask(&words).ok()?.lines().count();
                if assocs > MAX_ASSOCS.min(calls.len() * ASSOCS_PER_COMMIT) {
                    return None;
                }
            }
        }
        let most = CALLS_PER_LOAD.max(assocs / ASSOCS_PER_LINE);
        let loads = calls.len().div_ceil(most);
        Some(calls.len().div_ceil(loads))
    }

    /// Returns `None` if `load` did not do all, and the calls are to be made after all. `load` is for administrators
    /// only, and does not say why slurmdbd refused a line.
    pub fn send_as_file(&self, calls: &[&[LoadLine]]) -> Option<Sent> {
        let mut clusters: BTreeMap<&Name, Vec<&LoadLine>> = BTreeMap::new();
        for line in calls.iter().copied().flatten() {
            clusters.entry(&line.assoc.cluster).or_default().push(line);
        }
        for (cluster, lines) in clusters {
            let slurm = self.clone().with_time_for(lines.len());
            let wanted: usize = lines.iter().map(|line| line.limits).sum();
            let object = |printed: &str| {
                let changed = printed.lines().filter(|it| it.starts_with(CHANGED)).count();
                // Somebody has deleted one of the associations meanwhile, or slurmdbd refused a line.
                (printed.lines().any(|line| line == ADDED) || changed != wanted).then(String::new)
            };
            let file = nameless_file(&file(cluster, &lines)).ok()?;
            let child = slurm
                .start_held(&["--", "load", &format!("file=/dev/fd/{}", file.as_raw_fd())])
                .ok()?;
            let held = slurm.commit_unless(child, object).ok()?;
            if held.objection.is_some() || held.missed_the_answer() {
                return None;
            }
            let sent = Sent::of(&["load"], Ok(held.output.clone()));
            if sent.answer == Answer::CutOff {
                return Some(sent);
            }
            if held.output.ended != Ended::Status(0) || object(&held.output.stdout).is_some() {
                return None;
            }
        }
        Some(Sent::without_text("load", Answer::Success, String::new()))
    }
}

/// Makes a file that nobody can swap, and that a child can open. A pipe could end in the middle of a number.
fn nameless_file(text: &str) -> Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(text.as_bytes())?;
    file.rewind()?;
    fcntl_setfd(&file, FdFlags::empty())?;
    Ok(file)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestSite;

    fn text(site: &TestSite, batch: &str) -> String {
        let plan = site.plan(batch);
        let all = plan.calls.iter().filter_map(|call| lines(call, &plan));
        let all = Vec::from_iter(all.flatten());
        file(&Name::new("alpha"), &Vec::from_iter(&all))
    }

    #[test]
    fn values_are_quoted_and_in_whole_megabytes() {
        assert_eq!(
            text(
                &TestSite::seeded(),
                "modify user ada set MaxTRES=mem=1.5T,gres/gpu:a100=2 MaxWall=1-0\n\
                 modify user bo cluster=alpha partition=short set GrpJobs=2\n"
            ),
            "Cluster - 'alpha'\nParent - 'chem'\n\
             User - 'ada':MaxTRES='gres/gpu:a100=2,mem=1572864M':MaxWall='1440'\n\
             Parent - 'physics'\nUser - 'bo':GrpJobs='2':Partition='short'\n"
        );
    }

    #[test]
    fn odd_names_and_old_releases_are_left_to_modify() {
        let site = TestSite::seeded().with("alpha/chem/a#b", "");
        assert_eq!(
            text(&site, "modify user 'a#b' set MaxJobs=1"),
            "Cluster - 'alpha'\n"
        );
        assert_eq!(
            text(&site.on_release(22, 5), "modify user ada set MaxJobs=1"),
            "Cluster - 'alpha'\n"
        );
    }
}
