//! The other limits that cap what one limit allows, whatever the partition.

use super::jobs::usable_qos;
use super::precedence::{bounded_by, replaced_in_qos_by};
use super::relative::{is_relative, percent_of, whole};
use crate::model::{Attribute, InForce, Live, RecordRef, Snapshot, Tres, binding, job_qos};

#[derive(Clone, Copy)]
pub struct Caps<'a> {
    pub state: &'a Snapshot,
    pub live: &'a Live,
}

/// A limit, with the amount that it comes to once a percentage is worked out.
#[derive(Clone, Copy)]
pub struct Cap<'a> {
    pub limit: InForce<'a>,
    pub amount: u64,
}

impl Cap<'_> {
    pub fn described(&self) -> String {
        let InForce { source, key, .. } = self.limit;
        match self.limit.amount() {
            stored if stored == self.amount => self.limit.described(),
            percent => format!(
                "{} (a percentage, so {}) on {}",
                key.word(&percent.to_string()),
                key.display_number(self.amount),
                source.brief()
            ),
        }
    }
}

impl<'a> Caps<'a> {
    /// Returns `None` for a percentage of something that slurmctld did not tell.
    pub fn of(self, limit: InForce<'a>) -> Option<Cap<'a>> {
        let mut amount = limit.amount();
        if limit.source.is_qos()
            && let Some(qos) = self.state.entry(limit.source)
            && is_relative(qos, limit.key)
        {
            let controller = self.live.controller.as_ref()?;
            amount = percent_of(amount, whole(self.state, controller, qos, limit.key)?);
        }
        Some(Cap { limit, amount })
    }

    /// The lowest cap for a TRES on this lineage, in the attribute or in one that bounds it. A lineage may start with a
    /// QOS. Otherwise its jobs are taken to be in their default QOS.
    pub fn lowest(
        self,
        lineage: &[RecordRef<'a>],
        attribute: Attribute,
        tres: &str,
    ) -> Option<Cap<'a>> {
        let &(first, _) = lineage.first()?;
        let (qos, assocs) = match first.is_qos() {
            true => (Some(lineage[0]), &lineage[1..]),
            false => (self.state.qos(&job_qos(lineage)), lineage),
        };
        let attributes = [&[attribute], bounded_by(attribute)].concat();
        let caps = attributes.into_iter().flat_map(|attribute| {
            let own_qos = if first.is_qos() { qos } else { None };
            let own = binding(own_qos.into_iter(), attribute, tres);
            let inherited = binding(assocs.iter().copied(), attribute, tres);
            own.chain(inherited.map(move |limit| replacement(qos, limit).unwrap_or(limit)))
        });
        caps.filter_map(|limit| self.of(limit))
            .min_by_key(|cap| cap.amount)
    }

    /// The cap that stops a request without a GPU type, which a typed limit of this attribute does not stop.
    pub fn on_untyped(self, lineage: &[RecordRef<'a>], attribute: Attribute) -> Option<Cap<'a>> {
        let &(id, _) = lineage.first()?;
        let usable = usable_qos(self.state, self.live.controller_for(id), id);
        if usable.is_empty() {
            return self.lowest(lineage, attribute, Tres::GPU);
        }
        // A job picks its QOS, so the loosest QOS counts.
        let mut caps = Vec::new();
        for qos in usable.iter().filter_map(|name| self.state.qos(name)) {
            caps.push(self.lowest(&[&[qos], lineage].concat(), attribute, Tres::GPU)?);
        }
        caps.into_iter().max_by_key(|cap| cap.amount)
    }
}

/// The QOS's value that takes the place of `limit`.
pub fn replacement<'a>(qos: Option<RecordRef<'a>>, limit: InForce) -> Option<InForce<'a>> {
    let (source, record) = qos?;
    let keys = replaced_in_qos_by(limit.source, limit.key);
    let (key, value) = keys.iter().find_map(|key| record.entry(key))?;
    Some(InForce { source, key, value })
}
