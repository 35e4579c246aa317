//! The requests that take a user from one account to another. Slurm has no move for users, so the new associations are
//! added with the old own values, and then the old ones are deleted.

use super::request::Request;
use super::roster::members;
use super::scope::add_action;
use crate::finding::{Code, Finding};
use crate::input::{Action, Assignment, Command, Op};
use crate::model::{AssocId, Name, RecordId, Scope, Selector, Snapshot};
use crate::plan::delete::pruning::default_to;
use crate::plan::simulate::select::{hits, select, unknown_names};
use crate::text::our_command;

pub struct UserMove {
    pub user: Name,
    pub from: Name,
    pub to: Name,
    /// With no cluster, each cluster counts on which the user is in the old account.
    pub clusters: Vec<Name>,
}

impl UserMove {
    fn in_account(&self, account: &Name) -> Selector {
        members(account, &self.clusters, vec![self.user.clone()])
    }

    pub fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        add_action(
            &mut scope,
            &Action::Delete(Command::selecting(self.in_account(&self.from))),
        );
        scope
    }

    /// Each old association, with the one that takes its place.
    pub fn pairs(&self, state: &Snapshot) -> Vec<(RecordId, RecordId)> {
        let old = hits(state, &self.in_account(&self.from)).into_iter();
        Vec::from_iter(old.filter_map(|id| {
            let new = AssocId {
                account: self.to.clone(),
                ..id.assoc()?.clone()
            };
            Some((id, new.into()))
        }))
    }

    pub fn requests<'a>(&self, state: &Snapshot) -> Vec<Request<'a>> {
        let (_, mut faults) = select(state, &self.in_account(&self.from));
        faults.extend(unknown_names(state, &members(&self.to, &[], Vec::new())));
        let pairs = self.pairs(state);
        faults.extend(
            pairs
                .iter()
                .filter_map(|(old, new)| conflict(state, old, new)),
        );
        if !faults.is_empty() {
            return vec![Request::reporting(faults, None)];
        }
        let mut actions = Vec::new();
        for (old, new) in &pairs {
            let own = state.get(old).into_iter().flat_map(|it| &it.own);
            let values =
                own.map(|(key, value)| Assignment::new(key.clone(), Op::Set(value.clone())));
            let mut command = Command::assigning(values.collect());
            command.spellings.note_name(old.name());
            actions.push(Action::Set(new.clone(), command));
        }
        let mut defaults = Vec::from_iter(
            pairs
                .iter()
                .filter(|(old, _)| old.assoc().is_some_and(|it| state.is_default(it))),
        );
        defaults.dedup_by_key(|(old, _)| old.assoc().map(|it| &it.cluster));
        actions.extend(
            defaults
                .into_iter()
                .filter_map(|(_, new)| new.assoc())
                .map(default_to),
        );
        actions.push(Action::Delete(Command::selecting(
            self.in_account(&self.from),
        )));
        actions
            .into_iter()
            .map(|it| Request::new(it, None))
            .collect()
    }
}

/// Why the new association cannot take the old one's place.
fn conflict(state: &Snapshot, old: &RecordId, new: &RecordId) -> Option<Finding> {
    let AssocId {
        cluster,
        account,
        user,
        ..
    } = new.assoc()?;
    if !state.contains(&AssocId::of_account(cluster, account).into()) {
        let why = format!("{old} cannot move, since that cluster has no account {account}");
        let finding = Finding::new(Code::NO_MATCH, why)
            .help("add the account there first, or name another cluster with cluster=");
        return state
            .knows(&RecordId::Account(account.clone()))
            .then_some(finding);
    }
    let (own, present) = (state.get(old)?, state.get(new)?);
    let (key, value) = own
        .own
        .iter()
        .find(|(key, value)| present.own.contains_key(key) && !present.holds(key, Some(value)))?;
    let why = format!(
        "{new} exists, with {} and not the {} that the move would bring",
        key.word(&key.display_own(present.own.get(key))),
        key.display(value)
    );
    let delete = our_command([
        "delete",
        "user",
        user,
        &format!("account={}", old.assoc()?.account),
    ]);
    Some(Finding::new(Code::ALREADY_EXISTS, why).help(format!(
        "give both the same value first, or only leave the old account: {delete}"
    )))
}
