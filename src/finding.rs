//! What the checks say. A code that only one rule gives is in that rule's file, and the other codes are here.

use std::collections::HashMap;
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

/// The kind of a finding. Its name is public interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Code {
    pub name: &'static str,
    pub severity: Severity,
    pub about: &'static str,
    /// Whether a count may stand for further findings with this code.
    is_folded: bool,
}

impl Code {
    const fn new(name: &'static str, severity: Severity, about: &'static str) -> Self {
        Self {
            name,
            severity,
            about,
            is_folded: true,
        }
    }

    pub const fn error(name: &'static str, about: &'static str) -> Self {
        Self::new(name, Severity::Error, about)
    }

    pub const fn danger(name: &'static str, about: &'static str) -> Self {
        Self::new(name, Severity::Danger, about)
    }

    pub const fn warning(name: &'static str, about: &'static str) -> Self {
        Self::new(name, Severity::Warning, about)
    }

    pub const fn note(name: &'static str, about: &'static str) -> Self {
        Self::new(name, Severity::Note, about)
    }

    pub const fn never_folded(mut self) -> Self {
        self.is_folded = false;
        self
    }
}

macro_rules! codes {
    ($($code:ident, $name:literal, $severity:ident, $about:literal;)*) => {
        impl Code {
            $(pub const $code: Code = Code::new($name, Severity::$severity, $about);)*
            pub const SHARED: &[Code] = &[$(Code::$code),*];
        }
    };
}

codes! {
    GPU_TYPE_ORDER, "gpu-type-order", Error, "A GPU type stands after the '='";
    BAD_VALUE, "bad-value", Error, "sacctmgr would misread the value, or it is ambiguous";
    TRES_SYNTAX, "tres-syntax", Error, "A TRES list is not key=value,key=value";
    UNKNOWN_TRES, "unknown-tres", Error, "The site has no such TRES";
    UNKNOWN_KEY, "unknown-key", Error, "The entity has no such key, or the abbreviation is ambiguous";
    CONFLICTING_VALUES, "conflicting-values", Error, "One key is given two values";
    BAD_OPERATOR, "bad-operator", Error, "+= or -= stands where sacctmgr ignores it";
    NO_OWN_VALUE, "no-own-value", Error, "+= or -= has no exact own value to start from";
    STRAY_WORD, "stray-word", Error, "A word would be dropped, or would create or rename a record";
    EMPTY_NAME, "empty-name", Error, "A name or condition is empty";
    BAD_NAME, "bad-name", Error, "sacctmgr would read a name list differently";
    IGNORED_CONDITION, "ignored-condition", Error, "sacctmgr would ignore or misapply a condition";
    NO_MATCH, "no-match", Error, "A name matches nothing";
    ALREADY_EXISTS, "already-exists", Error, "add would not set a value of a record that exists, or would overwrite the record";
    IN_USE, "in-use", Error, "Jobs or a default still need what would be deleted";
    NOT_PERMITTED, "not-permitted", Error, "Slurm would deny you this change";
    USAGE, "usage", Error, "An unknown flag, or a command that is incomplete";
    BAD_INPUT, "bad-input", Error, "A file cannot be read as a batch, or is too large";
    SHELL_SYNTAX, "shell-syntax", Error, "A batch line needs a shell";
    STALE_PLAN, "stale-plan", Error, "The records changed between the diff and the write";
    UNDO_CONFLICT, "undo-conflict", Error, "The records have changed since, or the entry is another site's";
    SYSTEM_FAILURE, "system-failure", Error, "Slurm, the journal or the system failed";
    ALL_RECORDS, "all-records", Danger, "No condition, or only cluster= in a delete: it hits every record";
    LOAD_CLEAN, "load-clean", Danger, "load clean would delete a record";
    UNAPPLIED_EDIT, "unapplied-edit", Danger, "A table has an edit that cannot be applied, such as of an id";
    TINY_MEMORY, "tiny-memory", Danger, "A memory limit without a unit is only a few megabytes";
    WALL_MINUTES, "wall-minutes", Danger, "24:00 is 24 minutes";
    PURGES_RECORDS, "purges-records", Danger, "archive dump would purge a kind of record that it does not archive";
    UNVERIFIED_ENTRY, "unverified-entry", Danger, "A temporary change is in a journal file that several users can write, and root has not confirmed it";
    LIMITS_NOT_ENFORCED, "limits-not-enforced", Warning, "Slurm does not enforce the limit";
    ROUNDED_VALUE, "rounded-value", Warning, "The old value is known only as Slurm rounds it";
    IGNORED_COLUMN, "ignored-column", Warning, "A table column is unknown, and is not applied";
    NOT_REVERTED, "not-reverted", Warning, "undo or expire leaves a part of the change in place";
    STILL_HAS_JOBS, "still-has-jobs", Warning, "A user who is not on the roster has jobs, and is closed and not yet removed";
    SACCTMGR_SAID, "sacctmgr-said", Warning, "sacctmgr complained or hung, though all was stored";
    RESPELLED, "respelled", Note, "A value is sent in a form that sacctmgr reads right";
    REPAIRED, "repaired", Note, "Values were sent again, since Slurm had not passed them on to slurmctld";
    OVERTAKEN, "overtaken", Note, "Somebody changed the record again, just after the change was stored";
    KEY_STAYS, "key-stays", Note, "A key taken out of a cell keeps its value";
    BEYOND_FILE, "beyond-file", Note, "The site has values or records that a dump or an export lacks";
    SKIPPED, "skipped", Note, "A line or a part of it has nothing to do";
    NOT_CHECKED, "not-checked", Note, "Some checks could not be made";
}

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

/// The faulty part of a word, with a label that says what sacctmgr would make of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    pub text: String,
    pub range: Range<usize>,
    pub label: String,
}

/// A repair to one word of a command. A word that is edited to nothing is removed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    pub word: usize,
    pub range: Range<usize>,
    /// What takes the place of the range. Each part after the first starts a new word.
    pub parts: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// These commands are to be run one after another.
    Several(Vec<Vec<String>>),
    /// This record is to get these own values.
    Set(RecordId, Settings),
}

impl Fix {
    pub fn command(words: Vec<String>) -> Self {
        Self::Several(vec![words])
    }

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
    /// The next step for the admin, in words.
    pub help: Option<String>,
    /// Whether the fix, if there is one, says all that the help does.
    pub is_help_in_fix: bool,
    pub fix: Option<Box<Fix>>,
    pub place: Option<Place>,
    pub record: Option<RecordId>,
    /// The user, account, cluster or QOS that a name was to match, so that a near name can be looked for.
    pub absent: Option<Box<RecordId>>,
    /// The limit or the TRES that the finding is about.
    pub topic: Option<Box<str>>,
    pub mark: Option<Box<Mark>>,
    pub edits: Vec<Edit>,
    /// How many findings of this kind the finding stands for.
    pub count: usize,
    /// The other lines of the file that have just this error.
    pub later_lines: Vec<usize>,
}

impl Finding {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            severity: code.severity,
            message: message.into(),
            help: None,
            is_help_in_fix: false,
            fix: None,
            place: None,
            record: None,
            absent: None,
            topic: None,
            mark: None,
            edits: Vec::new(),
            count: 1,
            later_lines: Vec::new(),
        }
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn help_to_write(mut self, words: &str) -> Self {
        self.is_help_in_fix = true;
        self.help(format!("write {words}"))
    }

    pub fn fix(mut self, fix: impl Into<Option<Fix>>) -> Self {
        self.fix = fix.into().map(Box::new);
        self
    }

    pub fn about(mut self, id: &RecordId) -> Self {
        self.record = Some(id.clone());
        self
    }

    pub fn lacking(mut self, id: impl Into<Option<RecordId>>) -> Self {
        self.absent = id.into().map(Box::new);
        self
    }

    pub fn on(mut self, topic: impl ToString) -> Self {
        self.topic = Some(topic.to_string().into());
        self
    }

    pub fn at(mut self, place: Option<&Place>) -> Self {
        self.place = place.cloned();
        self
    }

    /// Turns an error or a danger into a warning, where the rest of the work can go on.
    pub fn into_warning(mut self, code: Code) -> Self {
        (self.code, self.severity) = (code, Severity::Warning);
        self
    }

    /// Leaves the code, the place and the general cause.
    pub fn remove_text(&mut self) {
        let help = "under sudo, the text of a file that you cannot read is not shown; give the file on stdin to see more";
        *self = Self {
            severity: self.severity,
            count: self.count,
            ..Self::new(self.code, self.code.about)
                .help(help)
                .at(self.place.as_ref())
        };
    }

    pub fn into_note(mut self) -> Self {
        self.severity = Severity::Note;
        self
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

    /// Adds the repair that puts a new word before the word at `before`.
    pub fn add_word(self, before: usize, text: String) -> Self {
        self.edit_into_words(before, 0..0, vec![text, String::new()])
    }

    /// Adds the repair that cuts a word in two, where `range` stood.
    pub fn split_word(self, word: usize, range: Range<usize>) -> Self {
        self.edit_into_words(word, range, vec![String::new(); 2])
    }

    /// Returns the message, with the number of other findings that this one stands for.
    pub fn with_count(&self) -> String {
        match self.count {
            0 | 1 => self.message.clone(),
            count => format!("{} (and {} more like it)", self.message, count - 1),
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = usize> {
        (self.place.iter().map(|it| it.line)).chain(self.later_lines.iter().copied())
    }

    /// Whether the finding stops a command that nobody confirms by hand.
    pub fn stops(&self) -> bool {
        self.severity >= Severity::Danger
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Keeps every different error, and the first finding of each other kind with a count. The worst come first.
pub fn condense(findings: impl IntoIterator<Item = Finding>, allowed: &[Code]) -> Vec<Finding> {
    let mut errors: Vec<Finding> = Vec::new();
    let mut firsts: HashMap<String, usize> = HashMap::new();
    let mut kinds: Vec<Finding> = Vec::new();
    for finding in findings {
        if finding.is_error() {
            let first = *firsts
                .entry(finding.message.clone())
                .or_insert(errors.len());
            match (errors.get_mut(first), &finding.place) {
                (Some(first), Some(place)) if is_repeated(first, &finding) => {
                    first.count += finding.count;
                    first.later_lines.push(place.line);
                }
                _ => errors.push(finding),
            }
        } else if !allowed.contains(&finding.code) {
            match kinds.iter_mut().find(|kept| stands_for(kept, &finding)) {
                Some(kept) => kept.count += finding.count,
                None => kinds.push(finding),
            }
        }
    }
    kinds.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    errors.append(&mut kinds);
    errors
}

/// Whether the two errors, which have one message, differ only in their line.
fn is_repeated(first: &Finding, next: &Finding) -> bool {
    let [file, next_file] = [first, next].map(|it| it.place.as_ref().map(|it| &it.file));
    (
        first.code,
        file,
        &first.help,
        &first.fix,
        &first.mark,
        &first.record,
        &first.topic,
    ) == (
        next.code,
        next_file,
        &next.help,
        &next.fix,
        &next.mark,
        &next.record,
        &next.topic,
    )
}

/// Whether a count on `kept` can take the place of `next`, and hide nothing to act on.
fn stands_for(kept: &Finding, next: &Finding) -> bool {
    if (kept.code, kept.severity) != (next.code, next.severity) {
        return false;
    }
    match kept.code {
        Code::UNAPPLIED_EDIT | Code::IGNORED_COLUMN | Code::NOT_REVERTED | Code::NOT_CHECKED => {
            false
        }
        Code::SKIPPED if kept.severity == Severity::Warning && kept.place.is_none() => false,
        Code::PURGES_RECORDS => false,
        Code::BEYOND_FILE => kept.severity == Severity::Warning,
        Code::RESPELLED => kept.place.is_some(),
        code => code.is_folded,
    }
}

pub fn dangers<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> Vec<Code> {
    let mut codes = Vec::new();
    for finding in findings {
        if finding.severity == Severity::Danger && !codes.contains(&finding.code) {
            codes.push(finding.code);
        }
    }
    codes
}

/// The context of a failure whose next step is known where it arises.
#[derive(Debug)]
pub struct WithHelp {
    pub what: String,
    pub help: &'static str,
}

impl fmt::Display for WithHelp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.what)
    }
}

impl From<&anyhow::Error> for Finding {
    fn from(error: &anyhow::Error) -> Self {
        let mut finding = Self::new(Code::SYSTEM_FAILURE, format!("{error:#}"));
        finding.help = error
            .downcast_ref::<WithHelp>()
            .map(|with_help| with_help.help.to_owned());
        finding
    }
}
