use crate::finding::{Code, Finding};
use crate::model::{Key, RecordId};
use crate::text::{counted, some_of};

#[derive(Default)]
pub struct Irreversible {
    /// Format 1 does not hold all values of the records that an entry created.
    pub created_in_format_1: Vec<RecordId>,
    pub deleted_in_format_1: Vec<RecordId>,
    pub sent_unchecked: Vec<String>,
    /// The values that the read-back found changed although they were not sent.
    pub unplanned: Vec<(RecordId, Key)>,
    /// How many values have a key that this release does not know.
    pub unknown_values: usize,
    /// The records whose usage was reset, where the entry does not tell how much it was.
    pub usage_reset: Vec<RecordId>,
    /// This is set if records were deleted and their usage is not in the entry. It tells whether they had any usage.
    pub usage_deleted: Option<bool>,
    /// The first old text that had capitals.
    pub capitals: Option<(RecordId, Key)>,
}

impl Irreversible {
    pub fn findings(&self, entry: u64) -> Vec<Finding> {
        let mut findings = Vec::new();
        let mut warn = |count: usize, why: String| {
            findings.extend((count > 0).then(|| Finding::new(Code::NOT_REVERTED, why)));
        };
        let listed = |ids: &[RecordId]| some_of(ids.iter().map(|id| format!("[{id}]")), 5);
        let records = |ids: &[RecordId]| counted(ids.len(), "record");
        let (created, deleted) = (&self.created_in_format_1, &self.deleted_in_format_1);
        let why = format!(
            "undo does not delete the {} that the change created, nor clear limits there",
            records(created)
        );
        warn(created.len(), format!("{why}: {}", listed(created)));
        let why = format!(
            "undo does not bring back the {} that the change deleted",
            records(deleted)
        );
        warn(deleted.len(), format!("{why}: {}", listed(deleted)));
        let why = format!(
            "undo cannot revert what was sent unchecked: {}",
            some_of(&self.sent_unchecked, 5)
        );
        warn(self.sent_unchecked.len(), why);
        let values = some_of(
            self.unplanned
                .iter()
                .map(|(id, key)| format!("[{key} of {id}]")),
            5,
        );
        let why = format!(
            "undo leaves what changed meanwhile and was not sent; history {entry} has the old values: {values}"
        );
        warn(self.unplanned.len(), why);
        let values = counted(self.unknown_values, "value");
        warn(
            self.unknown_values,
            format!("undo skips {values} of a kind that this release does not know"),
        );
        let why = format!(
            "undo cannot bring back the usage that was reset: {}",
            listed(&self.usage_reset)
        );
        warn(self.usage_reset.len(), why);

        if let Some(had_usage) = self.usage_deleted {
            let why = "undo cannot bring back usage: what was deleted starts again at 0";
            let finding = Finding::new(Code::NOT_REVERTED, why);
            findings.push(if had_usage {
                finding
            } else {
                finding.into_note()
            });
        }
        if let Some((id, key)) = &self.capitals {
            let why =
                format!("the {key} of {id} comes back in lower case, as sacctmgr writes all text");
            findings.push(Finding::new(Code::NOT_REVERTED, why).into_note());
        }
        findings
    }
}
