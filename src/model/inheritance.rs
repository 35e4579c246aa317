//! What a record inherits from the records above it. No other file works this out.

use std::collections::{BTreeSet, HashMap};
use std::iter;

use super::attribute::Attribute;
use super::id::{AssocId, RecordId};
use super::key::Key;
use super::name::Name;
use super::qos_list;
use super::record::Record;
use super::snapshot::Snapshot;
use super::value::{Names, Value};
use crate::text::only;

/// No real tree is this deep. The limit ends a walk if a damaged database has a loop.
pub const MAX_DEPTH: usize = 256;

pub type RecordRef<'a> = (&'a RecordId, &'a Record);

/// A value that applies to a record, with the record that holds it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct InForce<'a> {
    pub source: &'a RecordId,
    pub key: &'a Key,
    pub value: &'a Value,
}

impl InForce<'_> {
    /// The amount, if the value is a limit.
    pub fn amount(&self) -> u64 {
        self.value.number().unwrap_or(u64::MAX)
    }

    /// Describes the value with its record, as in `MaxTRES=cpu=4 on user ada`.
    pub fn described(&self) -> String {
        format!(
            "{} on {}",
            self.key.word(&self.key.display(self.value)),
            self.source.brief()
        )
    }
}

/// The values that apply to the first record of a lineage. For a Grp limit, those are the values of all ancestors. For
/// an inherited key it is the nearest value, and otherwise the record's own.
pub fn binding<'a>(
    lineage: impl Iterator<Item = RecordRef<'a>>,
    attribute: Attribute,
    item: &str,
) -> impl Iterator<Item = InForce<'a>> {
    let (records, values) = match (attribute.is_group(), attribute.row().is_inherited) {
        (true, _) => (usize::MAX, usize::MAX),
        (false, true) => (usize::MAX, 1),
        (false, false) => (1, 1),
    };
    lineage
        .take(records)
        .filter_map(move |(source, record)| {
            let mut own = record.own.iter();
            let (key, value) =
                own.find(|(key, _)| key.attribute == attribute && key.item() == item)?;
            Some(InForce { source, key, value })
        })
        .take(values)
}

impl Snapshot {
    /// Lists the record, and then its ancestors up to `root`.
    pub fn lineage<'a>(&'a self, id: &RecordId) -> impl Iterator<Item = RecordRef<'a>> + use<'a> {
        let mut first = Some(self.entry(id));
        let mut last: Option<RecordRef> = None;
        // Unlike `successors`, this does not look ahead, and most callers stop at the first record.
        iter::from_fn(move || {
            last = first.take().unwrap_or_else(|| {
                let (id, record) = last?;
                self.entry(&record.parent_of(id)?)
            });
            last
        })
        .take(MAX_DEPTH)
    }

    /// Lists the associations that are among `tops`, or below one of them.
    pub fn at_or_below<'a>(
        &'a self,
        tops: &BTreeSet<RecordId>,
    ) -> impl Iterator<Item = &'a RecordId> {
        let ids = (!tops.is_empty()).then(|| self.records().map(|(id, _)| id));
        (ids.into_iter().flatten())
            .filter(|id| self.lineage(id).any(|(above, _)| tops.contains(above)))
    }

    /// The users and sub-accounts of each account.
    pub fn children(&self) -> HashMap<RecordId, Vec<&RecordId>> {
        let mut children: HashMap<RecordId, Vec<&RecordId>> = HashMap::new();
        for (id, record) in self.records() {
            if let Some(parent) = record.parent_of(id) {
                children.entry(parent).or_default().push(id);
            }
        }
        children
    }

    /// Whether PrivateData keeps an account above the association from us.
    pub fn hides_ancestors(&self, id: &RecordId) -> bool {
        let top = self.lineage(id).last();
        self.lineage(id).any(|(_, record)| record.hidden)
            || top
                .and_then(|(top, _)| top.assoc())
                .is_some_and(|top| !top.is_root())
    }

    /// The lineage that the record would have if these accounts had these parents. The records need not exist.
    pub fn lineage_with(
        &self,
        id: &RecordId,
        parents: &HashMap<RecordId, RecordId>,
    ) -> impl Iterator<Item = RecordId> {
        let lineage = iter::successors(Some(id.clone()), |id| match id.assoc()? {
            assoc if assoc.is_user() => {
                Some(AssocId::of_account(&assoc.cluster, &assoc.account).into())
            }
            _ => (parents.get(id).cloned()).or_else(|| self.get(id)?.parent_of(id)),
        });
        lineage.take(MAX_DEPTH)
    }

    /// The part of the lineage from which `show` takes a value. `show` gives no ancestor's Grp limit.
    fn shown_lineage<'a>(
        &'a self,
        id: &RecordId,
        attribute: Attribute,
    ) -> impl Iterator<Item = RecordRef<'a>> + use<'a> {
        self.lineage(id).take(if attribute.row().is_inherited {
            MAX_DEPTH
        } else {
            1
        })
    }

    /// The own value or the inherited one, as `show` gives it.
    pub fn in_force(&self, id: &RecordId, key: &Key) -> Option<InForce<'_>> {
        binding(
            self.shown_lineage(id, key.attribute),
            key.attribute,
            key.item(),
        )
        .next()
    }

    /// The keys of an attribute that have a value in force on the record.
    pub fn keys_in_force(&self, id: &RecordId, attribute: Attribute) -> BTreeSet<&Key> {
        self.shown_lineage(id, attribute)
            .flat_map(|(_, record)| record.own.keys())
            .filter(|key| key.attribute == attribute)
            .collect()
    }

    pub fn allowed_qos(&self, id: &RecordId) -> Names {
        allowed_on(&Vec::from_iter(self.lineage(id)))
    }

    pub fn job_qos(&self, id: &RecordId) -> Name {
        job_qos(&Vec::from_iter(self.lineage(id)))
    }
}

fn allowed_on(lineage: &[RecordRef]) -> Names {
    (lineage.iter().rev()).fold(Names::new(), |inherited, (_, record)| {
        qos_list::allowed(record.members(Attribute::QOS), inherited)
    })
}

/// What `show` prints for an inherited key of the first record of a lineage.
pub fn shown_on(lineage: &[RecordRef], key: &Key) -> Option<Value> {
    match key.attribute {
        Attribute::QOS => Value::set(allowed_on(lineage)),
        attribute => Some(
            binding(lineage.iter().copied(), attribute, key.item())
                .next()?
                .value
                .clone(),
        ),
    }
}

/// The QOS of a job that names none.
pub fn job_qos(lineage: &[RecordRef]) -> Name {
    let default = binding(lineage.iter().copied(), Attribute::DefaultQOS, "").next();
    if let Some(name) = default.and_then(|default| default.value.name()) {
        return name.clone();
    }
    only(allowed_on(lineage)).unwrap_or_else(|| Name::new("normal"))
}
