//! A subtree's own values, in the format of `sacctmgr dump`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use crate::finding::{Code, Finding, Fix};
use crate::input::dump_syntax::escaped;
use crate::input::export_marks;
use crate::model::{
    AssocId, Attribute, Key, Name, Record, RecordId, Shape, Snapshot, Subtree, Value,
};
use crate::plan::{default_outside_list, new_record, victims};
use crate::rules::list::temporary_value;
use crate::temporary::{End, Ends, Slot};
use crate::text::{moment, some_of};

pub struct Export {
    pub text: String,
    /// The findings say what the text lacks, and which of its values are to end.
    pub findings: Vec<Finding>,
}

pub fn export(state: &Snapshot, subtree: &Subtree, ends: &Ends) -> Export {
    let top = subtree.top_id();
    let on_cluster = state.assocs_of(&RecordId::Cluster(subtree.cluster.clone()));
    let members = (on_cluster.into_iter()).filter(|assoc| {
        state
            .lineage(&(*assoc).clone().into())
            .any(|(id, _)| *id == top)
    });
    let members = members.collect();
    let mut writer = Writer {
        state,
        subtree,
        main_lines: main_lines(state, &members),
        members,
        text: String::new(),
        findings: Vec::new(),
    };
    let [first, last] = export_marks::lines(&subtree.top);
    writer.text = first + &export_marks::preface(!state.hides_wckeys);
    for qos in writer.qos() {
        writer.line("QOS", &qos, writer.own(&qos));
    }
    writer.tree();
    writer.warn_of_ends(ends);
    let Writer { text, findings, .. } = writer.with_notes();
    Export {
        text: text + &last,
        findings,
    }
}

/// Slurm's own check misses cases, and Slurm does not add a record whose default QOS is outside its list.
fn unusable_default(state: &Snapshot, id: &RecordId) -> Option<Finding> {
    let default = default_outside_list(state, id)?;
    let why = format!(
        "the default QOS of {id} is {default}, which is not in its QOS list, so this file cannot create it anew"
    );
    let fix = match state.allowed_qos(id).pop_first() {
        Some(other) => Fix::set(id, &Attribute::DefaultQOS.into(), Some(Value::Name(other))),
        None => Fix::set(
            id,
            &Attribute::QOS.into(),
            Value::set([default.clone()].into()),
        ),
    };
    let finding = Finding::new(Code::BEYOND_FILE, why)
        .about(id)
        .help("choose another default, or put this one in the list");
    Some(finding.fix(fix).into_warning(Code::BEYOND_FILE))
}

fn without_its_end(slot: &Slot, End { entry, until, .. }: &End) -> Finding {
    let until = moment(*until);
    let why = format!(
        "{slot} is temporary until {until} (entry {entry}), and the file holds it without its end"
    );
    Finding::new(temporary_value::CODE, why)
        .about(&slot.id)
        .help("export again after that time; otherwise, applying this file will bring it back for good")
        .into_warning(temporary_value::CODE)
}

/// A user's own values stand once, on the line of the default account, so that no other line can take them along.
fn main_lines<'a>(
    state: &Snapshot,
    members: &BTreeSet<&'a AssocId>,
) -> BTreeMap<&'a Name, &'a AssocId> {
    let defaults = members.iter().filter(|it| state.is_default(it));
    let mut lines = BTreeMap::new();
    for assoc in defaults.chain(members) {
        lines.entry(&assoc.user).or_insert(*assoc);
    }
    lines
}

fn in_quotes(name: &Name) -> String {
    format!("'{}'", escaped(name))
}

/// A record's own values. A key holds `None` where a new record would have a value and this one has none.
type Values = BTreeMap<Key, Option<Value>>;

struct Writer<'a> {
    state: &'a Snapshot,
    subtree: &'a Subtree,
    members: BTreeSet<&'a AssocId>,
    main_lines: BTreeMap<&'a Name, &'a AssocId>,
    text: String,
    findings: Vec<Finding>,
}

impl<'a> Writer<'a> {
    /// The export of a subtree has only the QOS that it needs.
    fn qos(&self) -> BTreeSet<RecordId> {
        let state = self.state;
        if self.subtree.is_whole_cluster() {
            return state.all_qos().map(|(id, _)| id.clone()).collect();
        }
        let records = self
            .members
            .iter()
            .filter_map(|assoc| state.get(&(*assoc).clone().into()));
        let named: BTreeSet<RecordId> = records.flat_map(Record::named_qos).collect();
        let preempted = named
            .iter()
            .flat_map(|qos| victims(qos.name(), |qos| state.get(qos)));
        let all = preempted.map(RecordId::Qos).chain(named.iter().cloned());
        all.filter(|qos| state.contains(qos)).collect()
    }

    fn warn_of_ends(&mut self, ends: &Ends) {
        let qos = self.qos();
        for (slot, end) in ends.iter() {
            let mut assocs = self
                .state
                .assocs_of(&slot.id)
                .into_iter()
                .chain(slot.id.assoc());
            if qos.contains(&slot.id) || assocs.any(|it| self.members.contains(it)) {
                self.findings.push(without_its_end(slot, end));
            }
        }
    }

    /// Each account's users and sub-accounts stand under its Parent line, as in a dump.
    fn tree(&mut self) {
        let state = self.state;
        let cluster = RecordId::Cluster(self.subtree.cluster.clone());
        let mut children: BTreeMap<Name, Vec<&AssocId>> = BTreeMap::new();
        let mut open = Vec::new();
        for assoc in &self.members {
            let id = (*assoc).clone().into();
            let Some(parent) = state.get(&id).and_then(|record| record.parent_of(&id)) else {
                continue;
            };
            children
                .entry(parent.name().clone())
                .or_default()
                .push(assoc);
            open.extend((id == self.subtree.top_id()).then(|| parent.name().clone()));
        }
        let mut values = Values::new();
        if self.subtree.is_whole_cluster() {
            values = self.of_root(&cluster);
            open = vec![Name::root()];
        }
        self.line("Cluster", &cluster, values);
        while let Some(parent) = open.pop() {
            let Some(mut assocs) = children.remove(&parent) else {
                continue;
            };
            self.line("Parent", &RecordId::Account(parent), Values::new());
            assocs.sort_by_key(|assoc| !assoc.is_user());
            for assoc in &assocs {
                self.association(assoc);
            }
            open.extend(
                assocs
                    .iter()
                    .rev()
                    .filter(|it| !it.is_user())
                    .map(|it| it.account.clone()),
            );
        }
    }

    fn of_root(&self, cluster: &RecordId) -> Values {
        let account = RecordId::Account(Name::root());
        let bare = new_record(&account, None, self.state);
        let mut values = self.own(&account);
        values.retain(|key, value| !bare.holds(key, value.as_ref()));
        // The format has no key for a cluster's federation and features.
        let of_cluster = self.own(cluster).into_iter();
        values.extend(of_cluster.filter(|(key, _)| key.attribute == Attribute::Classification));
        values.extend(self.own(&self.subtree.top_id()));
        values
    }

    fn association(&mut self, assoc: &AssocId) {
        let id = assoc.clone().into();
        let mut values = self.own(&id);
        values.remove(&Attribute::Parent.into());
        self.findings.extend(unusable_default(self.state, &id));
        if !assoc.is_user() {
            values.extend(self.own(&assoc.owner()));
            return self.line("Account", &id, values);
        }
        if self.main_lines.get(&assoc.user) == Some(&assoc) {
            values.extend(self.of_user(assoc));
        }
        self.line("User", &id, values);
    }

    /// A user's own values, without those that name accounts outside the file.
    fn of_user(&self, assoc: &AssocId) -> Values {
        let mut values = self.own(&assoc.owner());
        values.retain(|key, _| {
            key.cluster().is_none_or(|it| {
                *it == assoc.cluster
                    && (key.attribute.is_of_wckeys() || self.state.is_default(assoc))
            })
        });
        if let Some(rights) = values.remove(&Attribute::Coordinator.into()) {
            let here = Value::members(rights.as_ref())
                .iter()
                .filter(|it| self.has_account(it));
            values.extend(
                Value::set(here.cloned().collect())
                    .map(|it| (Attribute::Coordinator.into(), Some(it))),
            );
        }
        values
    }

    fn has_account(&self, account: &Name) -> bool {
        self.members
            .contains(&AssocId::of_account(&self.subtree.cluster, account))
    }

    fn own(&self, id: &RecordId) -> Values {
        let Some(record) = self.state.get(id).filter(|record| !record.hidden) else {
            return Values::new();
        };
        let filled_in = new_record(id, None, self.state)
            .own
            .into_iter()
            .map(|(key, _)| (key, None));
        let own = (record.own.iter()).filter(|(key, value)| !key.is_same(Some(value), None));
        filled_in
            .chain(own.map(|(key, value)| (key.clone(), Some(value.clone()))))
            .collect()
    }

    fn line(&mut self, kind: &str, id: &RecordId, values: Values) {
        let mut line = format!("{kind} - {}", in_quotes(id.name()));
        if let Some(assoc) = id.assoc().filter(|assoc| !assoc.partition.is_empty()) {
            line += &format!(":Partition={}", in_quotes(&assoc.partition));
        }
        let holder = if let RecordId::Cluster(cluster) = id {
            &AssocId::root(cluster).into()
        } else {
            id
        };
        let mut values = Vec::from_iter(values);
        // As in a dump, what says who this is comes before the limits.
        values.sort_by_key(|(key, _)| (key.is_limit(), key.attribute.is_on(holder.kind())));
        for items in values.chunk_by(|(one, _), (next, _)| one.attribute == next.attribute) {
            let attribute = items[0].0.attribute;
            let texts = Vec::from_iter(
                items
                    .iter()
                    .map(|(key, value)| self.item(holder, key, value.as_ref())),
            );
            let text = escaped(&texts.join(","));
            let is_bare = attribute.shape().is_number()
                && text.chars().all(|c| c.is_alphanumeric() || c == '.');
            let quote = if is_bare { "" } else { "'" };
            line += &format!(":{}={quote}{text}{quote}", attribute.name());
        }
        self.text += &(line + "\n");
    }

    fn item(&mut self, id: &RecordId, key: &Key, value: Option<&Value>) -> String {
        let text = match value {
            Some(Value::Number(number))
                if self.state.get(id).is_some_and(|it| it.is_rounded(key)) =>
            {
                let why = format!("{key} of {id} is known only as Slurm rounds it");
                self.findings.push(
                    Finding::new(Code::ROUNDED_VALUE, why)
                        .about(id)
                        .help("set it again, to the value that is meant"),
                );
                key.as_shown(*number)
            }
            // sacctmgr stores a quote as a backtick.
            Some(value) if key.shape() == Shape::Text => {
                key.display(value).replace(['\'', '"'], "`")
            }
            Some(value) => key.display(value),
            None => String::new(),
        };
        match key.tres() {
            Some(tres) => format!("{tres}={text}"),
            None => text,
        }
    }

    fn with_notes(mut self) -> Self {
        let listed: HashSet<&Name> = self.members.iter().map(|assoc| &assoc.user).collect();
        let outsiders = self.state.records().filter(|(id, record)| {
            !listed.contains(id.name())
                && record
                    .members(Attribute::Coordinator)
                    .iter()
                    .any(|it| self.has_account(it))
        });
        let outsiders = some_of(outsiders.map(|(id, _)| id.name().as_str()), 5);
        let lacking = [
            (!outsiders.is_empty()).then(|| {
                format!("the coordinator rights of {outsiders}, who have no association in it")
            }),
            (self.members.iter())
                .any(|it| self.state.get(&it.owner()).is_none_or(|it| it.hidden))
                .then(|| "the values of users and accounts that PrivateData hides".to_owned()),
            (self.state.hides_wckeys)
                .then(|| "the users' wckeys, which only an operator may see".to_owned()),
        ];
        let notes = lacking.into_iter().flatten();
        self.findings.extend(
            notes.map(|what| Finding::new(Code::BEYOND_FILE, format!("the export lacks {what}"))),
        );
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TestSite;

    fn text(site: &TestSite, top: &str) -> String {
        export(
            &site.0,
            &Subtree {
                cluster: Name::new("alpha"),
                top: Name::new(top),
            },
            &Ends::default(),
        )
        .text
    }

    #[test]
    fn a_subtree_has_the_qos_that_it_needs_and_names_no_account_outside() {
        let site = TestSite::seeded()
            .with("alpha/chem", "QOS=+workgroup")
            .with("qos/workgroup", "Preempt=gpu_normal")
            .with("user/cy", "Coordinator=chem,physics");
        assert_eq!(
            Vec::from_iter(text(&site, "chem").lines().skip(2)),
            [
                "QOS - 'gpu_normal':Description='':MaxTRESPU='gres/gpu=4'",
                "QOS - 'workgroup':Description='':Preempt='gpu_normal':GrpTRES='cpu=248,gres/gpu:a100=2'",
                "Cluster - 'alpha'",
                "Parent - 'science'",
                "Account - 'chem':Description='chem':Organization='science':QOS='+workgroup'",
                "Parent - 'chem'",
                "User - 'ada':DefaultAccount='chem':MaxTRES='cpu=40,gres/gpu=8,mem=200G'",
                "User - 'cy':Coordinator='chem'",
                "# end of safe-sacctmgr export account=chem"
            ]
        );
    }

    #[test]
    fn odd_names_and_texts_come_back_as_they_were() {
        let mut site = TestSite::seeded()
            .with("user/a#b\\:c\n'", "DefaultAccount=alpha=chem")
            .with("alpha/chem/a#b\\:c\n'", "");
        let chem = site.0.get_mut(&crate::testing::id("account/chem")).unwrap();
        chem.set(
            &Attribute::Description.into(),
            Some(Value::Text("Bob's #1: \\ \u{1b}[2J\n".into())),
        );
        let text = text(&site, "root");
        assert!(!text.contains('\u{1b}'));
        let planned = site.applied(&text, true, true);
        assert!(
            planned.findings.is_empty() && planned.plan.calls.is_empty(),
            "{:?} {:?}",
            planned.findings,
            planned.plan.calls
        );
    }
}
