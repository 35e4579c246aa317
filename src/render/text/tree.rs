//! Many new records, with one row for each, under the account that they are in. Like records share a row.

use std::collections::{BTreeMap, HashMap};

use super::appearance::Appearance;
use super::records::{FEW, listed_with_ranges};
use super::settings::Setting;
use crate::model::{
    AssocId, Attribute, Entity, Key, Kind, Name, RecordId, Settings, setting_words,
};
use crate::plan::{Existence, Plan, RecordDiff, new_record};
use crate::text::shell_line;

const MAX_ROWS: usize = 400;
/// An account that lies deeper is not indented any further, and its row names its parent.
const MAX_INDENT: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Row {
    depth: usize,
    text: String,
}

/// All that records must have in common to share a row.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Likeness {
    /// The words before the names, as in `in account`.
    noun: String,
    /// The words after the names.
    rest: String,
    below: Vec<Row>,
}

struct Tree<'a> {
    plan: &'a Plan,
    new: HashMap<&'a RecordId, &'a RecordDiff<'a>>,
    /// The new associations under each association, whether that is new or not.
    children: BTreeMap<RecordId, Vec<&'a RecordId>>,
    look: Appearance,
}

/// `diffs` must be sorted. Only the new records among them are shown.
pub fn tree(plan: &Plan, diffs: &[RecordDiff], look: Appearance) -> String {
    let created = Vec::from_iter(diffs.iter().filter(|it| it.existence == Existence::Created));
    let mut tree = Tree {
        plan,
        new: created.iter().map(|diff| (diff.id, *diff)).collect(),
        children: BTreeMap::new(),
        look,
    };
    let mut tops: BTreeMap<&Name, Vec<RecordId>> = BTreeMap::new();
    let mut others = Vec::new();
    for id in created.iter().map(|diff| diff.id) {
        match (
            id.assoc(),
            plan.after.get(id).and_then(|it| it.parent_of(id)),
        ) {
            (Some(assoc), Some(parent)) => {
                if !tree.new.contains_key(&parent) && !tree.children.contains_key(&parent) {
                    tops.entry(&assoc.cluster).or_default().push(parent.clone());
                }
                tree.children.entry(parent).or_default().push(id);
            }
            (Some(assoc), None) => tops.entry(&assoc.cluster).or_default().push(id.clone()),
            // The values of a user or an account stand in the row of its association.
            (None, _)
                if matches!(id.kind(), Kind::User | Kind::Account) && tree.has_new_assoc(id) => {}
            (None, _) => others.push(id),
        }
    }
    let clusters = tops.iter().map(|(cluster, ids)| {
        let below = tree.rows(ids.iter(), 1);
        (
            cluster.as_str(),
            Likeness {
                noun: "create on cluster".to_owned(),
                rest: ":".to_owned(),
                below,
            },
        )
    });
    let mut rows = Vec::from_iter(others.first().map(|_| Row {
        depth: 0,
        text: "create:".to_owned(),
    }));
    rows.extend(tree.rows(others.into_iter(), 1));
    rows.extend(tree.folded(clusters, 0));
    let lines = rows
        .iter()
        .take(look.at_most(MAX_ROWS))
        .map(|Row { depth, text }| match depth {
            0 => look.heading(text),
            _ => look.tree_row(MAX_INDENT.min(*depth), text),
        });
    String::from_iter(lines) + &look.left_out(rows.len(), MAX_ROWS)
}

impl Tree<'_> {
    fn has_new_assoc(&self, owner: &RecordId) -> bool {
        let mut assocs = self.plan.after.assocs_of(owner).into_iter();
        assocs.any(|it| self.new.contains_key(&RecordId::from(it.clone())))
    }

    fn rows<'a>(&self, ids: impl Iterator<Item = &'a RecordId>, depth: usize) -> Vec<Row> {
        let mut ids = Vec::from_iter(ids);
        ids.sort_by_key(|id| (!id.is_user_assoc(), *id));
        let nodes = ids.into_iter().map(|id| {
            let children = self.children.get(id).into_iter().flatten().copied();
            let below = if depth < crate::model::MAX_DEPTH {
                self.rows(children, depth + 1)
            } else {
                Vec::new()
            };
            let noun = Entity::of(id).noun();
            let (noun, rest) = match self.new.contains_key(id) {
                true => (noun.to_owned(), self.values(id, depth)),
                false => (format!("in {noun}"), ":".to_owned()),
            };
            (id.name().as_str(), Likeness { noun, rest, below })
        });
        self.folded(nodes, depth)
    }

    fn folded<'a>(
        &self,
        nodes: impl Iterator<Item = (&'a str, Likeness)>,
        depth: usize,
    ) -> Vec<Row> {
        let mut alike: HashMap<Likeness, (usize, Vec<&str>)> = HashMap::new();
        for (at, (name, likeness)) in nodes.enumerate() {
            alike
                .entry(likeness)
                .or_insert((at, Vec::new()))
                .1
                .push(name);
        }
        let mut alike = Vec::from_iter(alike);
        alike.sort_by_key(|(_, (first, _))| *first);
        let rows = alike
            .into_iter()
            .flat_map(|(Likeness { noun, rest, below }, (_, names))| {
                let text = listed_with_ranges(&noun, &names, self.look.at_most(FEW)) + &rest;
                [Row { depth, text }].into_iter().chain(below)
            });
        rows.collect()
    }

    /// The record's partition and its own values, as one would type them.
    fn values(&self, id: &RecordId, depth: usize) -> String {
        let (after, assoc) = (&self.plan.after, id.assoc());
        let parent = after.get(id).and_then(|it| it.name(Attribute::Parent));
        let is_elsewhere = |key: &Key| {
            key.cluster()
                .zip(assoc)
                .is_some_and(|(one, own)| *one != own.cluster)
        };
        let mut settings = Settings::new();
        for diff in [id.clone(), id.owner()]
            .iter()
            .filter_map(|it| self.new.get(it))
        {
            let bare = new_record(diff.id, parent, after);
            let others = Setting::all_of(self.plan, diff)
                .into_iter()
                .map(|it| it.key);
            for key in others.chain(diff.updates.iter().map(|it| it.key.clone())) {
                let value = after.get(diff.id).and_then(|it| it.own.get(&key));
                let is_shown = match key.attribute {
                    Attribute::Parent => depth > MAX_INDENT,
                    // Slurm fills this in from the parent's name.
                    Attribute::Organization => value != bare.own.get(&key),
                    _ => !is_elsewhere(&key),
                };
                if is_shown {
                    settings.insert(key, value.cloned());
                }
            }
        }
        let partition = assoc.and_then(|AssocId { partition, .. }| partition.unless_empty());
        let partition = partition
            .map(|it| format!(" in partition {it}"))
            .unwrap_or_default();
        match shell_line(setting_words(&settings, Key::display)) {
            words if words.is_empty() => partition,
            words => format!("{partition}: {words}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::render::{Appearance, diff};
    use crate::testing::TestSite;

    #[test]
    fn each_new_record_has_a_row_and_like_ones_share_it() {
        let plan = TestSite::seeded().plan(
            "add qos fast,slow MaxWall=60
            add account bio parent=science GrpTRES=gres/gpu=4 Description='life sciences'
            add account lab1,lab2 parent=bio QOS+=fast
            add user u[1-9] account=lab1,lab2 DefaultAccount=lab1
            add user pi account=bio partition=gpu AdminLevel=operator MaxJobs=2
            add user ada account=physics cluster=beta
            ",
        );
        let look = Appearance {
            color: false,
            width: 80,
            wrap: false,
            complete: false,
        };
        insta::assert_snapshot!(diff(&plan, look), @"
        create:
          QOS fast, slow: MaxWall=01:00:00
        create on cluster alpha:
          in account science:
            account bio: GrpTRES=gres/gpu=4 'Description=life sciences'
              user pi in partition gpu: MaxJobs=2 AdminLevel=Operator
              accounts lab1, lab2: QOS=+fast
                users u[1-9]: DefaultAccount=lab1
        create on cluster beta:
          in account physics:
            user ada
          in account science:
            account bio: GrpTRES=gres/gpu=4 'Description=life sciences'
              user pi in partition gpu: MaxJobs=2 AdminLevel=Operator
              accounts lab1, lab2: QOS=+fast
                users u[1-9]: DefaultAccount=lab1
        6 limits change on 4 associations and 2 QOS.
        45 associations, 10 users, 3 accounts and 2 QOS are created.
        ");
    }
}
