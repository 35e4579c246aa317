use anyhow::{Context, Result};

use super::stale;
use crate::cli::{Invocation, usage};
use crate::finding::{Code, Finding, WithHelp};
use crate::in_force::reports::caveats;
use crate::in_force::{JobAnswer, JobSetting, Outlook, Queue, Waiting};
use crate::input::word::unquoted;
use crate::model::{Controller, Job, JobRequest, Key, Live, Scope, Snapshot};
use crate::outcome::Stop;
use crate::render;
use crate::slurm::{ActivityQuery, JobId, Slurm, join};
use crate::temporary::Ends;
use crate::text::quoted;

const KEYS: [&str; 3] = ["job", "jobs", "jobid"];

pub fn named_in(words: &[String]) -> Result<Option<JobId>, Box<Finding>> {
    let conditions: Vec<&String> =
        (words.iter().filter(|it| !it.eq_ignore_ascii_case("where"))).collect();
    let value = conditions.iter().find_map(|word| {
        let (key, value) = word.split_once('=')?;
        KEYS.iter()
            .any(|it| it.eq_ignore_ascii_case(key))
            .then(|| unquoted(value))
    });
    let Some(value) = value else {
        return Ok(None);
    };
    if conditions.len() > 1 {
        return Err(usage(
            "limits takes a job with no other condition",
            "limits job=ID",
        ));
    }
    let why = format!(
        "{} is not the id of one job, such as 12 or 12_3",
        quoted(value)
    );
    JobId::parse(value)
        .map(Some)
        .ok_or_else(|| usage(why, "limits job=ID"))
}

pub fn run(invocation: &Invocation, id: &JobId) -> Result<u8, Stop> {
    let slurm = invocation.slurm()?.with_report_timeout();
    let (lines, controller) = join(|| slurm.job(id), || slurm.controller(true));
    let (lines, controller) = (lines.and_then(|lines| Ok((lines, controller?)))).context(WithHelp {
        what: format!("cannot ask slurmctld about job {id}"),
        help: "check that it is up; controller_timeout in the site config sets how long to wait",
    })?;
    let Some(mut answer) = JobAnswer::of(id.to_string(), &lines) else {
        let answer = JobAnswer::ended(id.to_string(), last_state(&slurm, id, &controller)?);
        return Ok(print(invocation, &answer, &Ends::default(), Vec::new()));
    };
    let Some(job) = answer.job.filter(|job| !job.running) else {
        return Ok(print(invocation, &answer, &Ends::default(), Vec::new()));
    };
    let (state, request, mut live) = read(&slurm, controller, job)?;
    let assoc = JobSetting::of_job(&state, &live, job, &job.qos).and_then(|it| state.entry(it.id));
    let lineage = assoc.into_iter().flat_map(|(id, _)| state.lineage(id));
    let records = lineage.chain(state.all_qos()).map(|(id, _)| id).collect();
    let mut findings = stale::compare(
        &slurm,
        &state,
        &mut live,
        &records,
        &[].into(),
        Key::is_limit,
    );
    answer.waiting = Waiting::of(&state, &live, job, &request);
    findings.extend(doubts(&state, &live, job, answer.waiting.as_ref()));
    let chances = answer.waiting.iter().flat_map(|it| &it.chances);
    let holds = Vec::from_iter(chances.flat_map(|it| &it.holds).map(|it| &it.hold.bound));
    let ends = invocation.ends(&state, |slot| {
        (holds.iter()).any(|it| *it.holder == slot.id && slot.key() == Some(it.key))
    });
    Ok(print(invocation, &answer, &ends, findings))
}

fn last_state(slurm: &Slurm, id: &JobId, controller: &Controller) -> Result<String, Box<Finding>> {
    let mut why = format!("cluster {} has no job {id}", controller.cluster);
    match slurm.recorded_state(id) {
        // slurmdbd may show a queued job that slurmctld hides.
        Ok(Some(state)) if !["PENDING", "RUNNING", "SUSPENDED"].contains(&state.as_str()) => {
            return Ok(state);
        }
        Ok(_) => {}
        Err(error) => {
            why += &format!(" in its queue, and whether it had one is not known ({error:#})")
        }
    }
    if controller.keeps_private("jobs") {
        why += ", or PrivateData hides it from you";
    }
    Err(Finding::new(Code::NO_MATCH, why)
        .help("squeue and sacct list the jobs")
        .into())
}

fn read(slurm: &Slurm, controller: Controller, job: &Job) -> Result<(Snapshot, JobRequest, Live)> {
    let mut scope = Scope::of_limits();
    scope.add_users([&job.user], std::slice::from_ref(&job.account));
    let (state, request) = join(|| slurm.snapshot(&scope), || slurm.request(job));
    let (state, request) = (state?.with_local(Some(&controller)), request?);
    let mut live = Live::new(Ok(controller));
    let assoc = JobSetting::of_job(&state, &live, job, &job.qos).map(|it| it.id);
    let lineage = assoc.into_iter().flat_map(|id| state.lineage(id));
    let ids = lineage.chain(state.all_qos()).map(|(id, _)| id);
    let query = ActivityQuery::of_all_jobs().with_usage(ids);
    live.add_activity(slurm.activity(&query));
    Ok((state, request, live))
}

/// What the answer may lack.
fn doubts(state: &Snapshot, live: &Live, job: &Job, waiting: Option<&Waiting>) -> Vec<Finding> {
    let Some(waiting) = waiting else {
        let why = format!(
            "not checked: its limits, since user {} has no association in account {} that you may see",
            job.user,
            quoted(&job.account)
        );
        return vec![Finding::new(Code::NOT_CHECKED, why)];
    };
    let mut findings = Vec::from_iter(caveats::of_enforcement(live, []));
    findings.extend(caveats::of_gaps(live, &[waiting.assoc]));
    let holds = waiting.chances.iter().flat_map(|chance| &chance.holds);
    findings.extend(caveats::of_billing(
        live,
        holds.clone().map(|it| &it.hold.bound),
    ));
    let queue = Queue::new(state, live);
    let mut summed = holds
        .map(|it| &it.hold.bound)
        .filter(|it| it.used.is_some());
    if summed.any(|bound| !queue.is_whole(bound.holder)) {
        findings.push(caveats::of_private_data("other users' jobs"));
    }
    let spread = waiting.chances.iter().find(|it| it.demand.adds_nodes);
    if let Some(chance) = spread
        && waiting.outlook == Outlook::Free
    {
        let why = format!(
            "it needs {} nodes. If it named fewer with --nodes, which Slurm does not show, it never starts",
            chance.demand.amount("node")
        );
        findings.push(Finding::new(Code::NOT_CHECKED, why));
    }
    if waiting.hides_usage {
        findings.push(caveats::of_private_data("the usage of the accounts above"));
    } else if state.hides_ancestors(waiting.assoc) {
        findings.push(caveats::of_private_data("limits of the accounts above"));
    } else if waiting.outlook == Outlook::Unknown && live.failure.is_none() {
        let why = "the job is not over that limit as slurmdbd holds it, and as the job is queued";
        let help = "Slurm may not have looked again since a change, or counts nodes that it \
                    picked; ask again in a minute";
        findings.push(Finding::new(Code::NOT_CHECKED, why).help(help));
    }
    findings
}

fn print(
    invocation: &Invocation,
    answer: &JobAnswer,
    ends: &Ends,
    mut findings: Vec<Finding>,
) -> u8 {
    findings.retain(|finding| !invocation.allowed().contains(&finding.code));
    let console = invocation.console;
    console.print(&render::job(answer, ends, console.out));
    console.report(&findings);
    console.print_json(|| render::json::job(answer, ends, &findings));
    0
}
