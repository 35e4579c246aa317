//! What the journal's folder keeps of repairs. A repair changes nothing in the end, so it has no entry.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, fchown};

use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::entry::own_change;
use super::folder::{Folder, MAX_SIDE_BYTES};
use super::format::{OwnChange, RecordName};
use super::store::Journal;
use crate::logins::{me, name_of};
use crate::plan::repair::{ListWrite, Reach};
use crate::plan::{Detour, Update};
use crate::text::moment;

const PERIODS: &str = "repairs.jsonl";
const OPEN: &str = "repair-";
/// How long a run that was killed may still have written.
const LAST_WRITE: SignedDuration = SignedDuration::from_mins(1);
/// After this long, the repair is not under way any more, and the timer has had its chance.
const OVERDUE: SignedDuration = SignedDuration::from_mins(15);

/// The work that the next run has to do if this one is killed. Its file is there until the work is done.
#[derive(Serialize, Deserialize)]
pub struct OpenRepair {
    #[serde(skip)]
    file: String,
    /// The user in whose folder the file is, and with whose rights the work is done.
    #[serde(skip)]
    author: u32,
    pub site: String,
    time: Timestamp,
    subtrees: Vec<RecordName>,
    /// The associations from which the QOS lists and the defaults are to be sent again.
    lists: Vec<RecordName>,
    has_empty_lists: bool,
    may_end_jobs: bool,
    /// The own values that may be changed for a moment, in the order in which they are put back.
    detours: Vec<OwnChange>,
}

/// When a repair wrote to Slurm. `history` needs this to tell those writes from the writes of plain sacctmgr.
#[derive(Clone, Serialize, Deserialize)]
pub struct RepairPeriod {
    pub from: Timestamp,
    pub to: Timestamp,
}

impl OpenRepair {
    pub fn new(site: &str, reach: &Reach) -> Self {
        let time = Timestamp::now();
        let lists = reach.lists.keys().chain(&reach.defaults);
        Self {
            file: format!(
                "{OPEN}{}-{}.json",
                time.as_microsecond(),
                std::process::id()
            ),
            author: me(),
            site: site.to_owned(),
            time,
            subtrees: reach.subtrees.iter().map(RecordName::from).collect(),
            lists: lists.map(RecordName::from).collect(),
            has_empty_lists: reach.has_empty_lists,
            may_end_jobs: reach.may_end_jobs,
            detours: Vec::new(),
        }
    }

    /// How far the stopped run came is not known, so every list counts as missed.
    pub fn reach(&self) -> Reach {
        let lists = self.lists.iter().map(|it| (it.id(), ListWrite::Missed));
        Reach {
            records: self.detours.iter().map(|it| it.record.id()).collect(),
            subtrees: self.subtrees.iter().map(RecordName::id).collect(),
            lists: lists.collect(),
            defaults: self.lists.iter().map(RecordName::id).collect(),
            has_empty_lists: self.has_empty_lists,
            may_end_jobs: self.may_end_jobs,
        }
    }

    /// Takes on the detours that come next, and the lists that the repair has grown to.
    pub fn expect(&mut self, reach: &Reach, detours: &[Detour]) {
        let stored = detours.iter().map(|it| {
            let update = Update::new(it.key.clone(), it.own.clone(), it.meanwhile.clone());
            own_change(&it.id, &update)
        });
        *self = Self {
            file: self.file.clone(),
            author: self.author,
            detours: stored.collect(),
            ..Self::new(&self.site, reach)
        };
    }

    pub fn detours(&self) -> Vec<Detour> {
        let known = self.detours.iter().filter_map(|it| {
            let key = it.key()?;
            let [own, meanwhile] = [&it.before, &it.after].map(|it| it.as_ref()?.value(&key));
            Some(Detour {
                id: it.record.id(),
                key,
                own,
                meanwhile,
            })
        });
        known.collect()
    }

    /// The time in which a run that was killed may have made its writes.
    pub fn period(&self) -> RepairPeriod {
        RepairPeriod {
            from: self.time,
            to: self.time.checked_add(LAST_WRITE).unwrap_or(self.time),
        }
    }
}

impl Journal {
    /// A repair that holds own values is on disk when this returns.
    pub fn open_repair(&self, repair: &OpenRepair) -> Result<()> {
        let save = || -> Result<()> {
            // In the caller's own folder, another's repair would later be finished with the caller's rights.
            let folder = match repair.author == me() {
                true => self.own()?,
                false => self
                    .folder_of(repair.author)
                    .context("its folder is gone")?,
            };
            let file = folder.keep(&repair.file, repair)?;
            if repair.author != me() {
                fchown(&file, Some(repair.author), None)?;
            }
            if !repair.detours.is_empty() {
                file.sync_data()?;
            }
            Ok(())
        };
        save().with_context(|| self.with_help())
    }

    /// A file that stays only makes the next run look again.
    pub fn close_repair(&self, repair: &OpenRepair) {
        drop(
            self.folder_of(repair.author)
                .map(|folder| fs::remove_file(folder.path(&repair.file))),
        );
    }

    pub(super) fn folder_of(&self, author: u32) -> Option<Folder> {
        Folder::open(&self.path).ok()?.of_author(author)
    }

    /// Lists the folders that hold the files of an author. In a private journal, that is the top folder itself.
    fn folders(&self) -> impl Iterator<Item = Folder> {
        Folder::open(&self.path).into_iter().flat_map(|top| {
            let names = top.list().into_iter().flatten().map(|(name, _)| name);
            let names = names.chain([String::new()]);
            names.filter_map(move |name| top.inner(&name).ok())
        })
    }

    pub fn authors(&self) -> BTreeSet<u32> {
        self.folders().map(|folder| folder.found.uid()).collect()
    }

    /// Tells of the author's oldest repair, if that should have been finished by now.
    pub fn overdue_repair(&self, author: u32, now: Timestamp) -> Option<String> {
        let since = self.open_repairs(author).next()?.time;
        (now.duration_since(since) > OVERDUE).then(|| {
            format!(
                "a run of {} stopped at {} while it repaired slurmctld, so an own value may still be changed",
                name_of(author),
                moment(since)
            )
        })
    }

    /// Lists an author's open repairs, oldest first. The author can write anything there, so each must be finished
    /// with no more rights than theirs.
    pub fn open_repairs(&self, author: u32) -> impl Iterator<Item = OpenRepair> {
        self.folder_of(author).into_iter().flat_map(move |folder| {
            let files = folder
                .list()
                .into_iter()
                .flatten()
                .filter(|(file, _)| file.starts_with(OPEN));
            files.filter_map(move |(file, _)| {
                let repair: OpenRepair = folder.kept(&file)?;
                Some(OpenRepair {
                    file,
                    author,
                    ..repair
                })
            })
        })
    }

    /// A failure is ignored, since `history` then only shows more than it needs to.
    pub fn note_repair(&self, period: &RepairPeriod) {
        let file = self
            .own()
            .and_then(|own| Ok(own.append_to(PERIODS, 0o644)?));
        if let (Ok(mut file), Ok(line)) = (file, serde_json::to_string(period)) {
            drop(file.write_all(format!("{line}\n").as_bytes()));
        }
    }

    pub fn repair_periods(&self) -> Vec<RepairPeriod> {
        let texts = self.folders().filter_map(|folder| {
            let file = folder.read(PERIODS).ok()?;
            io::read_to_string(file.take(MAX_SIDE_BYTES)).ok()
        });
        let periods = |text: String| {
            Vec::from_iter(
                text.lines()
                    .filter_map(|line| serde_json::from_str(line).ok()),
            )
        };
        texts.flat_map(periods).collect()
    }
}

#[test]
fn the_repair_of_an_author_whose_folder_is_gone_does_not_become_the_callers() {
    let folder = tempfile::tempdir().unwrap();
    let journal = Journal::new(folder.path().join("journal"), std::time::Duration::ZERO);
    let own = OpenRepair::new("site", &Reach::default());
    journal.open_repair(&own).unwrap();
    let others = OpenRepair {
        file: format!("{OPEN}other.json"),
        author: me() + 1,
        ..OpenRepair::new("site", &Reach::default())
    };
    let error = journal.open_repair(&others).unwrap_err();
    assert_eq!(error.root_cause().to_string(), "its folder is gone");
    let files = Vec::from_iter(journal.open_repairs(me()).map(|it| it.file));
    assert_eq!(files, [own.file]);
}
