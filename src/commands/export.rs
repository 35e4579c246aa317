//! `export`.

use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding, condense};
use crate::input::command;
use crate::model::{Entity, Name, Scope, Selector, Snapshot, Subtree};
use crate::outcome::Stop;
use crate::plan::select;
use crate::render;
use crate::slurm::{Slurm, join};
use crate::text::only;

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let (cluster, top) = conditions(words)?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let mut scope = Scope {
        all_tres: true,
        ..Scope::default()
    };
    scope.add_context(true);
    scope.add_site();
    let (state, cluster) = join(
        || slurm.snapshot(&scope),
        || cluster.clone().or_else(|| local_cluster(&slurm)),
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

    let export = render::export(&state, &subtree);
    let findings = condense(export.findings, &invocation.allowed());
    let console = invocation.console;
    console.print(&export.text);
    console.report(&findings);
    console.print_json(|| render::json::export(&subtree, &export.text, &findings));
    Ok(0)
}

/// The cluster, if one is named, and the top account.
fn conditions(words: &[String]) -> Result<(Option<Name>, Name), Stop> {
    // `dump` takes the cluster as a bare word.
    let words =
        words.iter().map(
            |word| match word.contains('=') || word.eq_ignore_ascii_case("where") {
                true => word.clone(),
                false => format!("cluster={word}"),
            },
        );
    let selector = command::parse_conditions(&Vec::from_iter(words)).map_err(Stop::refused)?;
    let Selector {
        entity,
        names,
        clusters,
        mut accounts,
        partitions,
        filters,
        ..
    } = selector;
    if entity == Entity::Qos
        || !names.is_empty()
        || !partitions.is_empty()
        || !filters.is_empty()
        || clusters.len() > 1
        || accounts.len() > 1
    {
        return Err(usage(
            "export takes at most one cluster and one account",
            "export [cluster=NAME] [account=NAME]",
        )
        .into());
    }
    Ok((only(clusters), accounts.pop().unwrap_or_else(Name::root)))
}

fn local_cluster(slurm: &Slurm) -> Option<Name> {
    Some(slurm.controller(false).ok()?.cluster)
}

/// An export that lacks records would have `--prune` delete them.
fn require_whole(state: &Snapshot, subtree: &Subtree) -> Result<(), Stop> {
    let top = Selector::of(&subtree.top_id());
    let (hits, faults) = select(state, &top);
    if state.private && hits.is_empty() {
        let why = format!("PrivateData may hide {} from you", subtree.top_id());
        return Err(Finding::new(Code::NoMatch, why)
            .help("check the names; an export takes an operator, or a coordinator of that account")
            .into());
    }
    if faults.is_empty() {
        Ok(())
    } else {
        Err(Stop::refused(faults))
    }
}
