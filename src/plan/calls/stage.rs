//! A stage is a run of requests whose net difference can be sent in their place.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use crate::finding::Place;
use crate::model::{
    AssocId, Attribute, Kind, LikePatterns, MAX_DEPTH, Name, Record, RecordId, Snapshot,
};
use crate::plan::change::Change;

#[derive(Clone, Debug)]
pub struct Origin {
    pub index: usize,
    pub place: Option<Place>,
}

/// What the stage's requests have done to one record.
pub struct RecordEdits {
    pub start: Option<Arc<Record>>,
    pub first: Origin,
    pub first_limit: Option<Origin>,
    pub first_other: Option<Origin>,
}

#[derive(Default)]
pub struct Stage {
    pub touched: BTreeMap<RecordId, RecordEdits>,
    /// Whether the QOS list of an account has changed.
    has_account_list_edit: bool,
    /// The deleted names that slurmdbd may also find in the lineages of other records.
    deleted_names: LikePatterns<Name>,
    /// Whether the requests describe a state. Their order then says nothing about an order that Slurm accepts.
    pub is_unordered: bool,
}

impl Stage {
    pub fn new(is_unordered: bool) -> Self {
        Self {
            is_unordered,
            ..Self::default()
        }
    }

    /// Whether the net difference would hide something that Slurm has to see.
    pub fn must_end_before(&self, change: &Change) -> bool {
        let edits = change.id().and_then(|id| self.touched.get(id));
        match change {
            Change::Rename { .. } => true,
            // A record that is deleted and added again loses its usage.
            Change::Create(..) if edits.is_some_and(|edits| edits.start.is_some()) => true,
            // Within a stage the adds go first, and the delete would then take the new record too.
            Change::Create(RecordId::Assoc(assoc), _)
                if !self.is_unordered && self.deletes_one_like(assoc) =>
            {
                true
            }
            // An account stays when its associations go.
            Change::Delete(..) => edits.is_some_and(|edits| edits.start.is_none()),
            Change::Create(..) | Change::Update(..) => {
                change.updates().iter().any(|update| {
                    // Slurm checks each default against the list of that moment.
                    let needs_list = self.has_account_list_edit
                        && !self.is_unordered
                        && update.key.attribute == Attribute::DefaultQOS;
                    // Only a delete takes a default account away, and it must find the default that was set.
                    let loses_new_default =
                        update.key.cluster().is_some() && update.after.is_none() && edits.is_some();
                    needs_list || loses_new_default
                })
            }
        }
    }

    fn deletes_one_like(&self, assoc: &AssocId) -> bool {
        let is_like_another = |name: &Name| {
            self.deleted_names
                .matching(name)
                .any(|deleted| deleted != name)
        };
        is_like_another(&assoc.account)
            || is_like_another(&assoc.user)
            || self
                .deleted_names
                .matching(&assoc.partition)
                .next()
                .is_some()
    }

    pub fn at_start<'a>(&'a self, id: &RecordId, state: &'a Snapshot) -> Option<&'a Record> {
        match self.touched.get(id) {
            Some(edits) => edits.start.as_deref(),
            None => state.get(id),
        }
    }

    /// Lists the record, and then the ancestors that it had at the start of the stage.
    pub fn lineage_at_start(
        &self,
        id: &RecordId,
        state: &Snapshot,
    ) -> impl Iterator<Item = RecordId> {
        iter::successors(Some(id.clone()), move |id| {
            self.at_start(id, state)?.parent_of(id)
        })
        .take(MAX_DEPTH)
    }

    /// All records as they were at the start of the stage.
    pub fn start(&self, state: &Snapshot) -> Snapshot {
        let mut start = state.clone();
        for (id, edits) in &self.touched {
            match &edits.start {
                Some(record) => start.insert(id.clone(), record.clone()),
                None => drop(start.remove(id)),
            }
        }
        start
    }

    /// Notes a change that is about to be applied to `state`.
    pub fn note(&mut self, change: &Change, state: &Snapshot, origin: &Origin) {
        let Some(id) = change.id() else { return };
        if matches!(change, Change::Delete(..))
            && (id.kind() == Kind::Account || id.name().contains('_'))
        {
            self.deleted_names.insert(id.name(), id.name().clone());
        }
        let edits = self
            .touched
            .entry(id.clone())
            .or_insert_with(|| RecordEdits {
                start: state.shared(id).cloned(),
                first: origin.clone(),
                first_limit: None,
                first_other: None,
            });
        let updates = change.updates();
        if updates.iter().any(|update| update.key.is_limit()) {
            edits.first_limit.get_or_insert_with(|| origin.clone());
        }
        if matches!(change, Change::Create(..))
            || updates.iter().any(|update| !update.key.is_limit())
        {
            edits.first_other.get_or_insert_with(|| origin.clone());
        }
        self.has_account_list_edit |= id.is_account_assoc()
            && edits.start.is_some()
            && updates
                .iter()
                .any(|update| update.key.attribute == Attribute::QOS);
    }
}

#[cfg(test)]
mod tests {
    use super::Change;
    use crate::testing::TestSite;

    #[test]
    fn lines_that_cancel_out_send_nothing() {
        assert!(TestSite::seeded().calls("modify user ada set MaxJobs=1 Fairshare=5\nmodify user ada set MaxJobs=-1 Fairshare=1\n").is_empty());
        assert!(
            TestSite::seeded()
                .calls("add qos fast\ndelete qos fast\n")
                .is_empty()
        );
    }

    #[test]
    fn a_new_record_is_added_with_its_final_values() {
        assert_eq!(
            TestSite::seeded()
                .calls("add qos fast GrpJobs=1\nmodify qos fast set GrpJobs=2 Priority=5\n"),
            ["add qos name=fast GrpJobs=2 Priority=5"]
        );
    }

    #[test]
    fn a_delete_and_an_add_stay_both() {
        let plan = TestSite::seeded()
            .plan("delete qos gpu_normal\nadd qos gpu_normal MaxTRESPU=gres/gpu=4\n");
        assert_eq!(
            TestSite::calls_of(&plan),
            [
                "delete qos name=gpu_normal",
                "add qos name=gpu_normal MaxTRESPU=gres/gpu=4"
            ]
        );
        assert!(matches!(
            plan.changes().collect::<Vec<_>>()[..],
            [Change::Delete(..), Change::Create(..)]
        ));
        assert_eq!(plan.unchecked(), ["delete qos name=gpu_normal"]);
    }

    #[test]
    fn a_default_can_move_between_two_lists_of_its_account() {
        let site = TestSite::seeded()
            .with("alpha/chem", "QOS=normal")
            .with("alpha/chem/ada", "DefaultQOS=normal");
        let calls = site.calls("modify account chem set QOS+=workgroup\nmodify user ada set DefaultQOS=workgroup\nmodify account chem set QOS-=normal\n");
        let settings: Vec<&str> = calls
            .iter()
            .map(|call| call.rsplit(' ').next().unwrap())
            .collect();
        assert_eq!(
            settings,
            [
                "QOS=normal,workgroup",
                "DefaultQOS=workgroup",
                "QOS=workgroup"
            ]
        );
    }

    #[test]
    fn what_is_passed_on_keeps_its_place() {
        let calls = TestSite::seeded().calls("add user dee account=chem\nadd federation f\nadd user eve account=chem\nadd federation g\nadd user fay account=chem\n");
        assert_eq!(
            calls,
            [
                "add user name=dee account=chem cluster=alpha",
                "add federation f",
                "add user name=eve account=chem cluster=alpha",
                "add federation g",
                "add user name=fay account=chem cluster=alpha"
            ]
        );
    }
}
