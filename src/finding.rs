//! What the checks say. The one table of codes is here.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use crate::model::{Key, RecordId, Settings, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    Note,
    Warning,
    Danger,
    Error,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Note => "note",
            Self::Warning => "warning",
            Self::Danger => "danger",
            Self::Error => "error",
        }
    }
}

macro_rules! codes {
    ($($code:ident, $name:literal, $severity:ident, $about:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Code { $($code),* }

        impl Code {
            pub const ALL: &[Code] = &[$(Code::$code),*];

            pub fn name(self) -> &'static str {
                match self { $(Code::$code => $name),* }
            }

            pub fn severity(self) -> Severity {
                match self { $(Code::$code => Severity::$severity),* }
            }

            pub fn about(self) -> &'static str {
                match self { $(Code::$code => $about),* }
            }
        }
    };
}

codes! {
    GpuTypeOrder, "gpu-type-order", Error, "A GPU type stands after the '='";
    BadValue, "bad-value", Error, "sacctmgr would misread the value, or it is ambiguous";
    TresSyntax, "tres-syntax", Error, "A TRES list is not key=value,key=value";
    UnknownTres, "unknown-tres", Error, "The site has no such TRES";
    UnknownKey, "unknown-key", Error, "The entity has no such key, or the abbreviation is ambiguous";
    ConflictingValues, "conflicting-values", Error, "One key is given two values";
    BadOperator, "bad-operator", Error, "+= or -= stands where sacctmgr ignores it";
    NoOwnValue, "no-own-value", Error, "+= or -= has no exact own value to start from";
    StrayWord, "stray-word", Error, "A word would be dropped, or would create or rename a record";
    EmptyName, "empty-name", Error, "A name or condition is empty";
    BadName, "bad-name", Error, "sacctmgr would read a name list differently";
    IgnoredCondition, "ignored-condition", Error, "sacctmgr would ignore or misapply a condition";
    NoMatch, "no-match", Error, "A name matches nothing";
    AlreadyExists, "already-exists", Error, "add would not set a value of a record that exists, or would overwrite the record";
    InUse, "in-use", Error, "Jobs or a default still need what would be deleted";
    CollateralDelete, "collateral-delete", Error, "Slurm would delete other associations too";
    Usage, "usage", Error, "An unknown flag, or a command that is incomplete";
    BadInput, "bad-input", Error, "A file cannot be read as a batch, or is too large";
    ShellSyntax, "shell-syntax", Error, "A batch line needs a shell";
    StalePlan, "stale-plan", Error, "The records changed while the question was open";
    UndoConflict, "undo-conflict", Error, "The records have changed since, or the entry is another site's";
    SystemFailure, "system-failure", Error, "Slurm, the journal or the system failed";
    AllRecords, "all-records", Danger, "No condition, or only cluster= in a delete: it hits every record";
    LoadClean, "load-clean", Danger, "load clean would delete a record";
    KillsRunningJobs, "kills-running-jobs", Danger, "A minutes limit under what running jobs use";
    BreaksController, "breaks-controller", Danger, "A partition names the QOS, and slurmctld would not start again";
    ManyRecords, "many-records", Danger, "More records would change than max_records allows";
    UnappliedEdit, "unapplied-edit", Danger, "A table has an edit that cannot be applied, such as of an id";
    TinyMemory, "tiny-memory", Danger, "A memory limit without a unit is only a few megabytes";
    WallMinutes, "wall-minutes", Danger, "24:00 is 24 minutes";
    PurgesRecords, "purges-records", Danger, "archive dump would purge a kind of record that it does not archive";
    ZeroLimit, "zero-limit", Warning, "A limit becomes 0";
    WrappedNegative, "wrapped-negative", Warning, "A stored negative number that wrapped around";
    UntypedGpuEscape, "untyped-gpu-escape", Warning, "Requests without a type get past a typed limit";
    SharedGpuEscape, "shared-gpu-escape", Warning, "Shards or mps reach the cards past a GPU limit";
    AboveCapacity, "above-capacity", Warning, "A limit is above what the cluster has";
    UnknownPartition, "unknown-partition", Warning, "The local cluster has no such partition";
    UntrackedTres, "untracked-tres", Warning, "The cluster does not track the TRES";
    UntypedUsage, "untyped-usage", Warning, "This release does not charge untyped jobs to a type";
    LimitsNotEnforced, "limits-not-enforced", Warning, "Slurm does not enforce the limit";
    QosOverrides, "qos-overrides", Warning, "A QOS sets the same limit, and wins";
    TighterLimitApplies, "tighter-limit-applies", Warning, "A generic or Grp limit is lower";
    InheritedLimit, "inherited-limit", Warning, "-1 leaves an inherited limit in force";
    BelowUsage, "below-usage", Warning, "The limit is under usage or a pending request";
    NotReversible, "not-reversible", Warning, "Usage is reset, or goes with a deleted record";
    StrandsJobs, "strands-jobs", Warning, "Queued jobs lose their QOS";
    ControllerDiffers, "controller-differs", Warning, "slurmctld enforces something other than what is stored";
    StaleLineage, "stale-lineage", Warning, "A move leaves the old lineage on deep associations";
    RoundedValue, "rounded-value", Warning, "The old value is known only as Slurm rounds it";
    IgnoredColumn, "ignored-column", Warning, "A table column is unknown, and is not applied";
    NotReverted, "not-reverted", Warning, "undo or expire leaves a part of the change in place";
    OverdueChange, "overdue-change", Warning, "A temporary change is past its end, or nothing runs expire";
    SacctmgrSaid, "sacctmgr-said", Warning, "sacctmgr complained or hung, though all was stored";
    PartitionSibling, "partition-sibling", Note, "The user's partition association is not matched";
    PartitionDefaults, "partition-defaults", Note, "Partition settings make a job reach a cpu or mem limit first";
    Respelled, "respelled", Note, "A value is sent in a form that sacctmgr reads right";
    TemporaryValue, "temporary-value", Note, "A change without an end meets a value that has one";
    KeyStays, "key-stays", Note, "A key taken out of a cell keeps its value";
    BeyondFile, "beyond-file", Note, "The site has values or records that a dump or an export lacks";
    Skipped, "skipped", Note, "A line or a part of it has nothing to do";
    NotChecked, "not-checked", Note, "Some checks could not be made";
}

impl Code {
    pub fn named(name: &str) -> Option<Code> {
        Self::ALL.iter().copied().find(|code| code.name() == name)
    }

    /// The codes that `--allow` takes.
    pub fn allowable() -> impl Iterator<Item = Code> {
        Self::ALL
            .iter()
            .copied()
            .filter(|code| code.severity() < Severity::Error)
    }
}

/// A line of an input file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    pub file: Arc<str>,
    pub line: usize,
}

impl Place {
    pub fn new(file: &Arc<str>, line: usize) -> Self {
        Self {
            file: file.clone(),
            line,
        }
    }
}

/// The faulty part of a word, and what would come of it.
#[derive(Clone, Debug)]
pub struct Mark {
    pub text: String,
    pub range: Range<usize>,
    pub label: String,
}

/// A repair to one word of a command. A word that is edited to nothing goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub word: usize,
    pub range: Range<usize>,
    /// What takes the place of the range. Each part after the first starts a new word.
    pub parts: Vec<String>,
}

/// A command that mends a finding.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// The admin's own line, corrected.
    Corrected(Vec<String>),
    /// Commands to run one after another.
    Several(Vec<Vec<String>>),
    /// Give one record these own values.
    Set(RecordId, Settings),
}

impl Fix {
    pub fn set(id: &RecordId, key: &Key, value: Option<Value>) -> Self {
        Self::Set(id.clone(), Settings::from_iter([(key.clone(), value)]))
    }

    pub fn set_limit(id: &RecordId, key: &Key, amount: u64) -> Self {
        Self::set(id, key, Some(Value::Number(amount)))
    }

    pub fn clear(id: &RecordId, key: &Key) -> Self {
        Self::set(id, key, None)
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub code: Code,
    pub severity: Severity,
    pub message: String,
    /// The next step, in words.
    pub help: Option<String>,
    pub fix: Option<Box<Fix>>,
    pub place: Option<Place>,
    pub record: Option<RecordId>,
    /// The limit, or the TRES, that it is about.
    pub topic: Option<Box<str>>,
    pub mark: Option<Box<Mark>>,
    pub edits: Vec<Edit>,
    /// How many findings of this kind it stands for.
    pub count: usize,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity(),
            message: message.into(),
            help: None,
            fix: None,
            place: None,
            record: None,
            topic: None,
            mark: None,
            edits: Vec::new(),
            count: 1,
        }
    }

    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    pub fn fix(mut self, fix: impl Into<Option<Fix>>) -> Self {
        self.fix = fix.into().map(Box::new);
        self
    }

    pub fn about(mut self, id: &RecordId) -> Self {
        self.record = Some(id.clone());
        self
    }

    pub fn on(self, topic: impl ToString) -> Self {
        Self {
            topic: Some(topic.to_string().into()),
            ..self
        }
    }

    pub fn at(self, place: Option<&Place>) -> Self {
        Self {
            place: place.cloned(),
            ..self
        }
    }

    /// What was an error or a danger, where the rest can go on without it.
    pub fn into_warning(self, code: Code) -> Self {
        Self {
            code,
            severity: Severity::Warning,
            ..self
        }
    }

    pub fn into_note(self) -> Self {
        Self {
            severity: Severity::Note,
            ..self
        }
    }

    pub fn mark(self, text: &str, range: Range<usize>, label: impl Into<String>) -> Self {
        // A long word can hold thousands of faults, so each keeps only its surroundings.
        let start = text.floor_char_boundary(range.start.saturating_sub(200));
        let end = text.ceil_char_boundary(range.end.min(range.start + 200) + 200);
        let range = range.start - start..range.end.min(end) - start;
        Self {
            mark: Some(Box::new(Mark {
                text: text[start..end].to_owned(),
                range,
                label: label.into(),
            })),
            ..self
        }
    }

    pub fn edit(self, word: usize, range: Range<usize>, text: impl Into<String>) -> Self {
        self.edit_into_words(word, range, vec![text.into()])
    }

    pub fn edit_into_words(mut self, word: usize, range: Range<usize>, parts: Vec<String>) -> Self {
        self.edits.push(Edit { word, range, parts });
        self
    }

    /// The repair that puts a new word before this one.
    pub fn add_word(self, before: usize, text: String) -> Self {
        self.edit_into_words(before, 0..0, vec![text, String::new()])
    }

    /// The repair that parts a word in two, where `range` stood.
    pub fn split_word(self, word: usize, range: Range<usize>) -> Self {
        self.edit_into_words(word, range, vec![String::new(); 2])
    }

    /// Its message, and how many others it stands for.
    pub fn with_count(&self) -> String {
        match self.count {
            0 | 1 => self.message.clone(),
            count => format!("{} (and {} more like it)", self.message, count - 1),
        }
    }

    /// Whether it stops a command that nobody confirms by hand.
    pub fn stops(&self) -> bool {
        self.severity >= Severity::Danger
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Keeps every error and danger, and of each other kind the first, with a count. Worst first.
pub fn condense(findings: impl IntoIterator<Item = Finding>, allowed: &[Code]) -> Vec<Finding> {
    let mut errors = Vec::new();
    let mut kinds: Vec<Finding> = Vec::new();
    for finding in findings {
        if finding.is_error() {
            errors.push(finding);
        } else if !allowed.contains(&finding.code) {
            match kinds.iter_mut().find(|kept| stands_for(kept, &finding)) {
                Some(kept) => kept.count += finding.count,
                None => kinds.push(finding),
            }
        }
    }
    kinds.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.code));
    errors.append(&mut kinds);
    errors
}

/// Whether a count on `kept` can take the place of `next`, and hide nothing to act on.
fn stands_for(kept: &Finding, next: &Finding) -> bool {
    if (kept.code, kept.severity) != (next.code, next.severity) {
        return false;
    }
    match kept.code {
        Code::UnappliedEdit | Code::IgnoredColumn | Code::NotReverted | Code::NotChecked => false,
        Code::Skipped if kept.severity == Severity::Warning && kept.place.is_none() => false,
        Code::BreaksController | Code::KillsRunningJobs | Code::PurgesRecords => false,
        Code::BeyondFile => kept.severity == Severity::Warning,
        Code::Respelled => kept.place.is_some() || kept.message == next.message,
        _ => true,
    }
}

/// The codes of the dangers, each once. `findings` are condensed.
pub fn dangers<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Code> {
    let dangers = findings
        .into_iter()
        .filter(|finding| finding.severity == Severity::Danger);
    let mut codes: Vec<Code> = dangers.map(|finding| finding.code).collect();
    codes.dedup();
    codes
}

/// The context of a failure whose next step is known where it arises.
#[derive(Debug)]
pub struct Trouble {
    pub what: String,
    pub help: &'static str,
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

impl From<&anyhow::Error> for Finding {
    fn from(error: &anyhow::Error) -> Self {
        let mut finding = Self::new(Code::SystemFailure, format!("{error:#}"));
        finding.help = error
            .downcast_ref::<Trouble>()
            .map(|trouble| trouble.help.to_owned());
        finding
    }
}
