//! `limits user=U -- SBATCH-OPTIONS`. Nothing is submitted.

use anyhow::Context;

use crate::cli::{Invocation, config, usage};
use crate::finding::{Code, Finding, WithHelp};
use crate::in_force::reports::attempt::Verdict;
use crate::in_force::reports::caveats;
use crate::in_force::reports::submission::{Judge, SubmissionAnswer};
use crate::input::{command, sbatch};
use crate::model::{
    Attribute, Entity, Filter, Key, Live, Name, Scope, Selector, Snapshot, Submission,
};
use crate::outcome::Stop;
use crate::plan::select;
use crate::render;
use crate::slurm::{ActivityQuery, join};

use super::stale;

const SYNOPSIS: &str = "limits user=NAME -- SBATCH-OPTIONS";

pub fn run(invocation: &Invocation, conditions: &[String], options: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let mut job = sbatch::read(options)?;
    let user = take_conditions(conditions, &mut job)?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let mut scope = Scope::of_limits();
    scope.add_whole_users(&user);
    scope.attributes.insert(Attribute::DefaultAccount);
    let (state, controller) = join(|| slurm.snapshot(&scope), || slurm.controller(true));
    let mut controller = controller.context(WithHelp {
        what: "cannot ask slurmctld about its partitions".to_owned(),
        help: "check that it is up; controller_timeout in the site config sets how long to wait",
    })?;
    let state = state?.with_local(Some(&controller));
    Stop::unless_none(select(&state, &user).1)?;
    let cluster = user.clusters.first().unwrap_or(&controller.cluster).clone();
    let slurm = slurm.on_cluster(&cluster, &state);
    if cluster != controller.cluster {
        controller = slurm.controller(true)?;
    }

    let own = state
        .of_user(&user.names[0])
        .filter(|it| it.cluster == cluster);
    let lineages = own.flat_map(|it| state.lineage(&it.clone().into()));
    let records = lineages.chain(state.all_qos()).map(|(id, _)| id).collect();
    let mut live = Live::new(Ok(controller));
    let mut findings = stale::compare(
        &slurm,
        &state,
        &mut live,
        &records,
        &[].into(),
        Key::is_limit,
    );
    live.add_activity(Ok(
        slurm.activity(&ActivityQuery::of_all_jobs().with_usage(records))?
    ));
    let answer = Judge::new(&state, &live, user.names[0].clone())
        .context("slurmctld did not answer")?
        .answer(&job);

    findings.extend(doubts(&state, &live, &answer));
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let console = invocation.console;
    console.print(&render::submission(&answer, &job.unjudged, console.out));
    console.report(&findings);
    console.print_json(|| render::json::submission(&answer, &job.unjudged, &findings));
    Ok(0)
}

/// Gives the selector of the user. An account, QOS or partition among the conditions counts where the options name none.
fn take_conditions(words: &[String], job: &mut Submission) -> Result<Selector, Stop> {
    let Selector {
        mut names,
        accounts,
        clusters,
        partitions,
        mut filters,
        ..
    } = command::parse_conditions(words).map_err(Stop::refused)?;
    let qos = filters
        .remove(&Filter::Value(Attribute::QOS))
        .unwrap_or_default();
    if names.is_empty() {
        names.extend(config::user_name().map(|it| Name::new(&it)));
    }
    if names.len() != 1 || accounts.len() > 1 || clusters.len() > 1 || !filters.is_empty() {
        return Err(usage(
            "a job is of one user, in one account and on one cluster",
            SYNOPSIS,
        )
        .into());
    }
    job.account = job.account.take().or(accounts.into_iter().next());
    if job.qos.is_empty() {
        job.qos = qos;
    }
    if job.partitions.is_empty() {
        job.partitions
            .extend(partitions.iter().filter_map(Name::unless_empty));
    }
    Ok(Selector {
        clusters,
        ..Selector::named(Entity::User, names)
    })
}

/// What the answer may lack.
fn doubts(state: &Snapshot, live: &Live, answer: &SubmissionAnswer) -> Vec<Finding> {
    let mut findings = Vec::from_iter(caveats::of_enforcement(live, []));
    findings.extend(caveats::of_plugin(live));
    let holds = answer
        .attempts
        .iter()
        .flat_map(|it| &it.chance.holds)
        .map(|it| &it.hold.bound);
    findings.extend(caveats::of_billing(
        live,
        holds.chain(answer.attempts.iter().flat_map(|it| &it.rejected_by)),
    ));
    let best = answer.attempts.first();
    if answer.verdict == Verdict::Unknown && best.is_some_and(|it| it.is_reshaped) {
        let why = "MaxMemPerCPU or DefCpuPerGPU of the partition changes the CPUs of each task, and Slurm may then find no nodes for --gpus-per-task";
        let help = "give --mem-per-cpu and --cpus-per-task, or try it with sbatch --test-only";
        findings.push(Finding::new(Code::NOT_CHECKED, why).help(help));
    } else if answer.verdict == Verdict::Unknown {
        findings.push(caveats::of_private_data("the usage of the accounts above"));
    } else if state
        .of_user(&answer.user)
        .any(|it| state.hides_ancestors(&it.clone().into()))
    {
        findings.push(caveats::of_private_data("limits of the accounts above"));
    }
    if best.is_some_and(|it| it.differs_by_node) {
        let why = "the job counts as more on some nodes of the partition than on others, so the answer depends on the nodes that Slurm picks";
        findings.push(
            Finding::new(Code::NOT_CHECKED, why)
                .help("name a GPU type, and the CPUs and the memory"),
        );
    }
    findings
}
