use super::subtree::{Bare, conditions};
use crate::cli::{Invocation, config, usage};
use crate::finding::{Code, Finding, condense};
use crate::model::{Attribute, Name, RecordId, Scope, Selector, Snapshot, Subtree};
use crate::outcome::Stop;
use crate::plan::select;
use crate::render;
use crate::slurm::join;
use crate::text::only;

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    // `dump` takes the cluster as a bare word.
    let (cluster, top) = conditions("export", Bare::Cluster, words)?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let mut scope = Scope {
        all_tres: true,
        ..Scope::default()
    };
    scope.add_context(true);
    scope.add_site();
    let (state, cluster) = join(
        || {
            invocation
                .console
                .during("Reading the site", || slurm.snapshot(&scope))
        },
        || {
            cluster
                .clone()
                .or_else(|| Some(slurm.controller(false).ok()?.cluster))
        },
    );
    let state = state?;
    let cluster = cluster.or_else(|| only(state.clusters())).ok_or_else(|| {
        usage(
            "slurmctld does not answer, so the local cluster is not known",
            "export cluster=NAME",
        )
    })?;
    let subtree = Subtree { cluster, top };
    require_whole(&state, &subtree)?;

    let export = render::export(&state, &subtree, &invocation.ends(&state, |_| true));
    let findings = condense(export.findings, &invocation.allowed());
    let console = invocation.console;
    console.print(&export.text);
    console.report(&findings);
    console.print_json(|| render::json::export(&subtree, &export.text, &findings));
    Ok(0)
}

/// An export that lacks records would have `--prune` delete them.
fn require_whole(state: &Snapshot, subtree: &Subtree) -> Result<(), Stop> {
    let (hits, faults) = select(state, &Selector::of(&subtree.top_id()));
    if !sees_all(state) && (hits.is_empty() || !coordinates(state, subtree)) {
        let why = format!(
            "PrivateData may hide {}, or what is under it, from you",
            subtree.top_id()
        );
        return Err(Finding::new(Code::NO_MATCH, why)
            .help("check the names; an export takes an operator, or a coordinator of that account")
            .into());
    }
    Stop::unless_none(faults)
}

/// Under PrivateData, only an operator is shown the user root in the account root.
fn sees_all(state: &Snapshot) -> bool {
    !state.private || state.of_user(&Name::root()).any(|it| it.account == it.user)
}

/// Seeing the top account is not enough: 22.05 shows everybody the accounts above their own.
fn coordinates(state: &Snapshot, subtree: &Subtree) -> bool {
    let caller = config::user_name().and_then(|name| state.get(&RecordId::User(Name::new(&name))));
    caller.is_some_and(|caller| {
        let accounts = caller.members(Attribute::Coordinator);
        (state.lineage(&subtree.top_id())).any(|(id, _)| accounts.contains(id.name()))
    })
}
