//! What one request does to a given state.

use super::select::{select, unknown_places};
use super::write::{self, Write};
use super::{Values, extras, load};
use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, MAX_TRES, Name, RecordId, Snapshot};
use crate::request::{Action, Assignment, Command, Entity, Extra, Op, Request, Selector};
use crate::text::{our_command, quoted, shell_line};

/// Associations that one `add` may create.
const MAX_CREATED: usize = 500_000;

#[derive(Default)]
pub struct Step {
    pub findings: Vec<Finding>,
    pub(super) deleted: Vec<RecordId>,
    /// With the parent, for an account.
    pub(super) created: Vec<(RecordId, Option<Name>)>,
    pub(super) moved: Vec<(RecordId, Name)>,
    pub(super) renamed: Vec<(RecordId, RecordId)>,
    pub(super) values: Vec<(RecordId, Values)>,
    /// For each record of `values`.
    pub(super) extras: Vec<Extra>,
    /// Calls that keep their place in the order.
    pub(super) writes: Vec<Write>,
    /// Those calls set the values too.
    pub(super) sends_values: bool,
}

impl Step {
    pub(super) fn of(request: &Request, state: &Snapshot) -> Self {
        let mut step = Self::default();
        let place = request.place.as_ref();
        step.findings.extend(unconditional(&request.action));
        match &request.action {
            Action::Modify(command) => step.modify(command, state, place),
            Action::Add(command, names, partitions) => {
                step.add(command, names, partitions, state, place)
            }
            Action::Delete(selector) => step.delete(selector, state, place),
            Action::Set(id, assignments) => step.assign([id.clone()], assignments, state),
            Action::Load {
                cluster,
                clean,
                lines,
            } => load::plan(&mut step, cluster, clean.as_deref(), lines, state),
            Action::Other(words) => step
                .writes
                .push(Write::new(words.clone(), place).unchecked(shell_line(words))),
        }
        step
    }

    fn modify(&mut self, command: &Command, state: &Snapshot, place: Option<&Place>) {
        let Command {
            selector,
            assignments,
            extras,
        } = command;
        let (ids, mut faults) = select(state, selector);
        self.findings.append(&mut faults);
        let settled = ids
            .iter()
            .filter_map(|id| state.get(id))
            .all(|record| extras.iter().all(|extra| extras::is_settled(record, extra)));
        self.assign(ids, assignments, state);
        if settled {
            return;
        }
        // Apart from the limits: beside DefaultAccount, sacctmgr drops the account condition for all keys.
        let typed: Vec<String> = extras.iter().map(|extra| extra.word.clone()).collect();
        let described = format!(
            "{} on {} {}",
            shell_line(&typed),
            selector.entity.noun(),
            selector.brief()
        );
        self.writes = write::modify(selector, &typed, place)
            .into_iter()
            .map(|write| write.unchecked(described.clone()))
            .collect();
        self.extras.clone_from(extras);
        self.follow_structure(command, state);
    }

    /// Later lines may rely on a new parent or a new name.
    fn follow_structure(&mut self, command: &Command, state: &Snapshot) {
        let assocs = || self.values.iter().filter_map(|(id, _)| id.assoc());
        if let Some(parent) = command
            .extra("Parent")
            .map(Name::new)
            .filter(|_| command.selector.entity == Entity::Account)
        {
            if let Some(orphan) = assocs()
                .find(|assoc| !state.contains(&AssocId::of_account(&assoc.cluster, &parent).into()))
            {
                self.findings
                    .push(missing_account(&parent, &orphan.cluster));
            }
            self.moved = assocs()
                .map(|assoc| (assoc.clone().into(), parent.clone()))
                .collect();
        }
        if let Some(user) = command.extra("NewName").map(Name::new) {
            self.renamed = assocs()
                .map(|assoc| {
                    (
                        assoc.clone().into(),
                        AssocId {
                            user: user.clone(),
                            ..assoc.clone()
                        }
                        .into(),
                    )
                })
                .collect();
        }
    }

    fn assign(
        &mut self,
        ids: impl IntoIterator<Item = RecordId>,
        assignments: &[Assignment],
        state: &Snapshot,
    ) {
        let mut lacking: Vec<Vec<RecordId>> = vec![Vec::new(); assignments.len()];
        for id in ids {
            let Some(record) = state.get(&id) else {
                continue;
            };
            if let Some(name) = id
                .assoc()
                .into_iter()
                .flat_map(|at| [&at.account, &at.partition])
                .chain([id.name()])
                .find(|name| !name.is_addressable())
            {
                self.findings.push(
                    Finding::new(
                        Code::BadName,
                        format!("sacctmgr cannot address {} by name", quoted(name)),
                    )
                    .help("rename it, or use sacctmgr with id="),
                );
            }
            let mut values = Values::new();
            for (set, lacking) in assignments.iter().zip(&mut lacking) {
                let own = record.own.get(&set.limit).copied();
                if set.span.is_none()
                    && own.zip(set.pasted.as_ref()).is_some_and(|(own, typed)| {
                        set.limit.as_shown(own).eq_ignore_ascii_case(typed)
                    })
                {
                    continue;
                }
                let exact = own.filter(|_| !record.rounded.contains(&set.limit));
                match (set.op, exact.and_then(|own| moved_by(set.op, own))) {
                    (Op::Set(value), _) | (_, Some(value)) => {
                        values.insert(set.limit.clone(), Some(value));
                    }
                    (Op::Clear, _) => drop(values.insert(set.limit.clone(), None)),
                    _ => lacking.push(id.clone()),
                }
            }
            self.values.push((id, values));
        }
        for (set, ids) in assignments.iter().zip(lacking) {
            self.findings
                .extend(no_own_value(set, &ids, self.values.len(), state));
        }
    }

    fn add(
        &mut self,
        command: &Command,
        names: &[String],
        partitions: &[String],
        state: &Snapshot,
        place: Option<&Place>,
    ) {
        let mut selector = command.selector.clone();
        if selector.entity == Entity::User && selector.accounts.is_empty() {
            selector
                .accounts
                .extend(command.extra("DefaultAccount").map(Name::new));
        }
        let parent = (selector.entity == Entity::Account)
            .then(|| Name::new(command.extra("Parent").unwrap_or("root")));
        let ids = self.new_records(&mut selector, parent.as_ref(), state);
        let values: Values = command
            .assignments
            .iter()
            .map(|set| {
                (
                    set.limit.clone(),
                    if let Op::Set(value) = set.op {
                        Some(value)
                    } else {
                        None
                    },
                )
            })
            .collect();
        let (existing, new): (Vec<RecordId>, Vec<RecordId>) =
            ids.into_iter().partition(|id| state.contains(id));

        // A batch must run twice, so there a record that is just as the line wants it is no fault.
        let as_wanted = |id: &RecordId| {
            state.get(id).is_some_and(|record| {
                values
                    .iter()
                    .all(|(limit, value)| record.holds(limit, *value))
            })
        };
        if let Some(first) = existing
            .iter()
            .find(|id| !values.is_empty() && (place.is_none() || !as_wanted(id)))
        {
            let finding = Finding::new(
                Code::AlreadyExists,
                format!("{first} exists, and add would leave its limits as they are"),
            );
            let one_record = existing.len() == 1 && new.is_empty() && command.extras.is_empty();
            self.findings.push(if one_record {
                finding.fix(write::modify_command(first, &values))
            } else {
                finding.help("use modify for the records that exist")
            });
        } else if new.is_empty() && !existing.is_empty() && command.extra("WCKeys").is_none() {
            self.findings.push(Finding::new(
                Code::Skipped,
                format!("{} exists already", existing[0]),
            ));
        } else if !new.is_empty() || !existing.is_empty() {
            let set: Values = values
                .iter()
                .filter(|(_, value)| value.is_some())
                .map(|(limit, value)| (limit.clone(), *value))
                .collect();
            let typed: Vec<String> = command
                .extras
                .iter()
                .map(|extra| extra.word.clone())
                .collect();
            self.writes = write::add(
                &selector,
                names,
                partitions,
                &[write::limit_words(&set), typed.clone()].concat(),
                place,
            );
            if let Some(first) = self.writes.first_mut().filter(|_| !typed.is_empty()) {
                first.unchecked = Some(format!(
                    "{} on the new {}",
                    shell_line(&typed),
                    selector.entity.noun()
                ));
            }
            self.sends_values = true;
            self.extras.clone_from(&command.extras);
            for id in new {
                self.create(id.clone(), parent.clone());
                self.values.push((id, values.clone()));
            }
        }
    }

    pub(super) fn create(&mut self, id: RecordId, parent: Option<Name>) {
        // Slurm gives each new cluster the user root.
        if let Some(root) = id.assoc().filter(|assoc| assoc.is_root()) {
            self.created.push((
                AssocId {
                    user: root.account.clone(),
                    ..root.clone()
                }
                .into(),
                None,
            ));
        }
        self.created.push((id, parent));
    }

    /// The records that `add` names. Narrows the selector to the clusters that have the account.
    fn new_records(
        &mut self,
        selector: &mut Selector,
        parent: Option<&Name>,
        state: &Snapshot,
    ) -> Vec<RecordId> {
        match selector.entity {
            Entity::Qos => return selector.names.iter().cloned().map(RecordId::Qos).collect(),
            Entity::Cluster => {
                return selector
                    .names
                    .iter()
                    .map(|name| AssocId::root(name).into())
                    .collect();
            }
            Entity::User | Entity::Account => {}
        }
        let accounts =
            parent.map_or_else(|| selector.accounts.clone(), |parent| vec![parent.clone()]);
        self.findings.extend(unknown_places(
            state,
            &Selector {
                accounts: accounts.clone(),
                ..selector.clone()
            },
        ));
        if !self.findings.is_empty() {
            return Vec::new();
        }
        let named = !selector.clusters.is_empty();
        let mut homes = Vec::new();
        for cluster in if named {
            std::mem::take(&mut selector.clusters)
        } else {
            state.clusters()
        } {
            for account in &accounts {
                let home = AssocId::of_account(&cluster, account);
                if state.contains(&home.clone().into()) {
                    homes.push(home);
                } else if named {
                    self.findings.push(missing_account(account, &cluster));
                }
            }
            if homes.last().is_some_and(|home| home.cluster == cluster) {
                selector.clusters.push(cluster);
            }
        }
        let partitions = if selector.partitions.is_empty() {
            vec![Name::default()]
        } else {
            selector.partitions.clone()
        };
        if homes
            .len()
            .saturating_mul(selector.names.len())
            .saturating_mul(partitions.len())
            > MAX_CREATED
        {
            self.findings.push(
                Finding::new(
                    Code::BadName,
                    format!("one add creates at most {MAX_CREATED} associations"),
                )
                .help("split it"),
            );
            return Vec::new();
        }
        let mut ids = Vec::new();
        for (home, name) in homes
            .iter()
            .flat_map(|home| selector.names.iter().map(move |name| (home, name)))
        {
            match parent {
                Some(_) => ids.push(AssocId::of_account(&home.cluster, name).into()),
                None => ids.extend(partitions.iter().map(|partition| {
                    RecordId::from(AssocId {
                        user: name.clone(),
                        partition: partition.clone(),
                        ..home.clone()
                    })
                })),
            }
        }
        ids
    }

    fn delete(&mut self, selector: &Selector, state: &Snapshot, place: Option<&Place>) {
        let ids = super::select::hits(state, selector);
        let words = [
            vec!["delete".to_owned(), selector.entity.word().to_owned()],
            selector.words(),
        ]
        .concat();
        if ids.is_empty() {
            return self.findings.push(Finding::new(
                Code::Skipped,
                format!("{} matches nothing", shell_line(&words)),
            ));
        }
        self.writes.push(Write::new(words, place));
        self.deleted = match selector.entity {
            Entity::User | Entity::Qos => ids,
            _ => state
                .records()
                .map(|(id, _)| id)
                .filter(|id| {
                    state
                        .lineage(id)
                        .any(|(above, _)| ids.binary_search(above).is_ok())
                })
                .cloned()
                .collect(),
        };
    }
}

/// The danger of a `modify` with no condition. It needs no snapshot.
pub fn unconditional(action: &Action) -> Option<Finding> {
    let Action::Modify(Command { selector, .. }) = action else {
        return None;
    };
    selector.is_unconditional().then(|| {
        Finding::new(
            Code::AllRecords,
            format!(
                "there is no condition, so this changes every {}",
                selector.entity.noun()
            ),
        )
        .help("if a shell variable was meant to name one, it is unset")
    })
}

pub(super) fn missing_account(account: &Name, cluster: &Name) -> Finding {
    Finding::new(
        Code::NoMatch,
        format!("cluster {cluster} has no account {}", quoted(account)),
    )
    .help(format!(
        "add it first: {}",
        our_command(["add", "account", account, &format!("cluster={cluster}")])
    ))
}

/// Like Slurm's own `-=`, it stops at 0.
fn moved_by(op: Op, from: u64) -> Option<u64> {
    match op {
        Op::Raise(by) => from.checked_add(by),
        Op::Lower(by) => Some(from.saturating_sub(by)),
        Op::Set(_) | Op::Clear => None,
    }
    .filter(|value| *value <= MAX_TRES)
}

fn no_own_value(
    set: &Assignment,
    ids: &[RecordId],
    of_all: usize,
    state: &Snapshot,
) -> Option<Finding> {
    let (id, limit) = (ids.first()?, &set.limit);
    let now = state.effective(id, limit);
    let why = match now {
        Some(now) if now.source == id => format!(
            "{limit} of {id} reads {}, which is not exact or too large to count from",
            limit.as_shown(now.value)
        ),
        Some(now) => format!(
            "{id} has no {limit} of its own to count from: it inherits {} from {}",
            limit.display(now.value),
            now.source.name()
        ),
        None => format!("{id} has no {limit} to count from"),
    };
    let mut finding =
        Finding::new(Code::NoOwnValue, why).help("give the new value with a plain '='");
    finding.count = ids.len();
    let result = |id: &RecordId| {
        state
            .effective(id, limit)
            .filter(|now| now.source != id)
            .and_then(|now| moved_by(set.op, now.value))
    };
    if let (Some(value), Some((word, range))) = (result(id), set.span.clone())
        && ids.len() == of_all
        && ids.iter().all(|id| result(id) == Some(value))
    {
        finding = finding.edit(word, range, format!("={}", limit.display(value)));
    }
    Some(finding)
}
