//! The requests that make an account's own users match a roster.

use std::collections::{BTreeMap, BTreeSet};

use super::request::Request;
use super::scope::add_action;
use crate::finding::{Code, Finding};
use crate::input::{Action, Assignment, Command, Op, Roster, Size};
use crate::model::Attribute::{GrpSubmitJobs, MaxSubmitJobs, MaxSubmitJobsPA, MaxSubmitJobsPU};
use crate::model::{
    AssocId, Entity, Name, Names, Record, RecordId, Scope, Selector, Snapshot, Value,
};
use crate::plan::delete::pruning::default_to;
use crate::plan::simulate::select::select;
use crate::text::{counted, some_of};

pub fn scope(roster: &Roster) -> Scope {
    let mut scope = Scope::default();
    let of =
        |names: Vec<Name>| Command::selecting(members(&roster.account, &roster.clusters, names));
    if !roster.logins.is_empty() {
        add_action(
            &mut scope,
            &Action::Add(of(roster.logins.iter().cloned().collect())),
        );
    }
    if roster.prunes {
        add_action(&mut scope, &Action::Delete(of(Vec::new())));
    }
    scope
}

pub fn members(account: &Name, clusters: &[Name], names: Vec<Name>) -> Selector {
    Selector {
        accounts: vec![account.clone()],
        clusters: clusters.to_vec(),
        ..Selector::named(Entity::User, names)
    }
}

pub fn requests<'a>(roster: &Roster, snapshot: Option<&Snapshot>) -> Vec<Request<'a>> {
    let mut findings = roster.findings.clone();
    let has_errors = findings.iter().any(Finding::is_error);
    let (Some(state), false) = (snapshot, has_errors) else {
        return vec![Request::reporting(findings, None)];
    };
    let account = Selector {
        clusters: roster.clusters.clone(),
        ..Selector::named(Entity::Account, vec![roster.account.clone()])
    };
    let (accounts, faults) = select(state, &account);
    findings.extend(faults);
    if roster.logins.is_empty() {
        findings.push(match roster.prunes {
            true => Finding::new(
                Code::ALL_RECORDS,
                format!(
                    "the roster has no login, so --prune removes every user of account {}",
                    roster.account
                ),
            )
            .help("check that the file is whole"),
            false => Finding::new(Code::SKIPPED, "the roster has no login"),
        });
    }
    let (mut requests, mut size) = (Vec::new(), Size::default());
    for account in accounts.iter().filter_map(RecordId::assoc) {
        let mut present: BTreeMap<&Name, Vec<&AssocId>> = BTreeMap::new();
        for assoc in state
            .in_account(&account.cluster, &account.account)
            .filter(|it| it.is_user())
        {
            present.entry(&assoc.user).or_default().push(assoc);
        }
        let newcomers = Vec::from_iter(roster.logins.iter().filter(|it| !present.contains_key(it)));
        size.added += newcomers.len();
        if let Some(fault) = size.excess() {
            return vec![Request::reporting(vec![fault], None)];
        }
        requests.extend(add(state, account, &newcomers));
        // Slurm makes the user root with each cluster, and needs it there.
        present.retain(|user, _| {
            roster.prunes
                && !roster.logins.contains(*user)
                && !(account.is_root() && **user == Name::root())
        });
        let (busy, idle): (BTreeMap<_, _>, _) = present
            .into_iter()
            .partition(|(user, _)| roster.busy.contains(&account.with_user(user)));
        requests.extend(close(state, account, &busy, &mut findings));
        requests.extend(remove(state, account, idle.into_keys().cloned().collect()));
    }
    requests.extend(reopen(roster, state));
    requests.insert(0, Request::reporting(findings, None));
    requests
}

fn add<'a>(state: &Snapshot, account: &AssocId, logins: &[&Name]) -> Option<Request<'a>> {
    logins.first()?;
    let names = logins.iter().map(|it| Name::new(it)).collect();
    let mut command = Command::selecting(members(
        &account.account,
        std::slice::from_ref(&account.cluster),
        names,
    ));
    if state.preserves_user_case == Some(true) {
        // Registrars write whole columns in capitals, and only a mix of cases is a login's own spelling.
        let is_mixed = |it: &&Name| it.contains(char::is_lowercase);
        let spellings = logins
            .iter()
            .filter_map(|it| state.stored_user(it).or(Some(*it).filter(is_mixed)));
        spellings.for_each(|it| command.spellings.note_name(it));
    }
    Some(Request::new(Action::Add(command), None))
}

/// A user whose default is this account gets the first of their other accounts.
fn remove<'a>(state: &Snapshot, account: &AssocId, users: Vec<Name>) -> Vec<Request<'a>> {
    let defaults = users
        .iter()
        .filter(|user| state.is_default(&account.with_user(user)))
        .filter_map(|user| {
            let mut others = state
                .of_user(user)
                .filter(|it| it.cluster == account.cluster);
            others
                .find(|it| it.account != account.account)
                .map(default_to)
        });
    let mut actions = Vec::from_iter(defaults);
    if !users.is_empty() {
        let selector = members(
            &account.account,
            std::slice::from_ref(&account.cluster),
            users,
        );
        actions.push(Action::Delete(Command::selecting(selector)));
    }
    actions
        .into_iter()
        .map(|it| Request::new(it, None))
        .collect()
}

/// Slurm deletes nobody who has jobs. A limit on submitted jobs stops new ones, and leaves those in the queue alone.
fn close<'a>(
    state: &Snapshot,
    account: &AssocId,
    users: &BTreeMap<&Name, Vec<&AssocId>>,
    findings: &mut Vec<Finding>,
) -> Vec<Request<'a>> {
    if users.is_empty() {
        return Vec::new();
    }
    // A QOS with such a limit replaces the association's, so the other one is needed too.
    let replaces_max = |qos: &Record| {
        qos.get(MaxSubmitJobsPU)
            .or(qos.get(MaxSubmitJobsPA))
            .is_some()
    };
    let replacing = Vec::from_iter(state.all_qos().filter(|(_, qos)| replaces_max(qos)));
    let limits = if replacing.is_empty() {
        &[MaxSubmitJobs][..]
    } else {
        &[MaxSubmitJobs, GrpSubmitJobs]
    };
    let block = Vec::from_iter(
        limits
            .iter()
            .map(|it| Assignment::new((*it).into(), Op::Set(Value::Number(0)))),
    );

    let (cluster, names) = (
        &account.cluster,
        some_of(users.keys().map(|it| it.as_str()), 50),
    );
    let mut why = format!(
        "{} of account {} on cluster {cluster} cannot be removed yet, since they have jobs: {names}. These jobs go on, and they can submit no more",
        counted(users.len(), "user"),
        account.account
    );
    let open = Names::from_iter(
        replacing
            .iter()
            .filter(|(_, qos)| qos.get(GrpSubmitJobs).is_some())
            .map(|(id, _)| id.name().clone()),
    );
    if !open.is_empty() {
        why += &format!(
            ", except in QOS {}, whose own limits replace that block",
            Name::join(&open)
        );
    }
    findings.push(
        Finding::new(Code::STILL_HAS_JOBS, why).help("run this again when their jobs have ended"),
    );
    let assocs = users.values().flatten();
    Vec::from_iter(assocs.map(|it| {
        Request::new(
            Action::Amend((*it).clone().into(), Command::assigning(block.clone())),
            None,
        )
    }))
}

fn reopen<'a>(roster: &Roster, state: &Snapshot) -> Vec<Request<'a>> {
    let clusters = BTreeSet::from_iter(state.named_or_all_clusters(&roster.clusters));
    let blocks = roster.blocks.iter().filter(|(id, key, _)| {
        let is_listed = id
            .assoc()
            .is_some_and(|it| clusters.contains(&it.cluster) && roster.logins.contains(&it.user));
        is_listed && state.get(id).is_some_and(|it| it.amount(key) == Some(0))
    });
    Vec::from_iter(blocks.map(|(id, key, former)| {
        let command = Command::assigning(vec![Assignment::new(key.clone(), former.clone().into())]);
        Request::new(Action::Amend(id.clone(), command), None)
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::Source;
    use crate::testing::{TestSite, id};

    fn pruned(
        site: &TestSite,
        account: &str,
        logins: &str,
        busy: &[&str],
    ) -> (TestSite, Vec<&'static str>) {
        let roster = Roster {
            account: Name::new(account),
            logins: Name::list(logins).into_iter().collect(),
            prunes: true,
            busy: busy
                .iter()
                .map(|it| id(it).assoc().unwrap().clone())
                .collect(),
            ..Roster::default()
        };
        let planned = site.plan_source(&Source::Roster(roster));
        (
            TestSite(planned.plan.after),
            planned.findings.iter().map(|it| it.code.name).collect(),
        )
    }

    #[test]
    fn leavers_go_and_their_default_moves() {
        let (after, codes) = pruned(&TestSite::seeded(), "physics", "dee", &[]);
        assert!(
            codes.is_empty() && after.has("alpha/physics/dee") && after.has("beta/physics/dee"),
            "{codes:?}"
        );
        assert!(!after.has("user/bo") && !after.has("alpha/physics/cy"));
        assert_eq!(after.own("user/cy"), "DefaultAccount=alpha=chem");
    }

    #[test]
    fn sub_accounts_and_the_user_root_stay() {
        let (after, codes) = pruned(&TestSite::seeded(), "root", "", &[]);
        assert!(after.has("alpha/root/root") && after.has("alpha/chem/ada"));
        assert_eq!(codes, ["all-records"]);
    }

    #[test]
    fn a_leaver_with_jobs_is_closed_in_a_way_that_no_qos_lifts() {
        let site = TestSite::seeded().with("qos/normal", "MaxSubmitJobsPU=9");
        let (after, codes) = pruned(&site, "physics", "cy", &["alpha/physics/bo"]);
        assert_eq!(codes, ["still-has-jobs"]);
        assert_eq!(
            after.own("alpha/physics/bo/short"),
            "GrpSubmitJobs=0 MaxJobs=2 MaxSubmitJobs=0"
        );
        assert!(!after.has("beta/physics/bo"));
    }
}
