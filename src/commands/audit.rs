use std::cmp::Reverse;

use anyhow::Result;

use crate::cli::Invocation;
use crate::finding::{Code, Finding, Severity};
use crate::logins;
use crate::model::{Live, Owner};
use crate::outcome::{ATTENTION, Stop};
use crate::rules::RunFacts;
use crate::rules::accepted::take_accepted;
use crate::rules::list::unknown_user;
use crate::slurm::{ActivityQuery, join};
use crate::{pipeline, render, rules};

pub fn run(invocation: &Invocation) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let slurm = invocation.slurm()?.with_report_timeout();
    let (state, (controller, queue)) = join(
        || {
            invocation
                .console
                .during("Reading the site", || slurm.whole_site())
        },
        || {
            join(
                || slurm.controller(true),
                || slurm.activity(&ActivityQuery::of_all_jobs()),
            )
        },
    );
    let state = state?.with_local(controller.as_ref().ok());
    let mut live = Live::new(controller);
    let records = state.limit_holders().map(|(id, _)| id).collect();
    let compare = || {
        slurm
            .with_safety_timeout()
            .compare_for_report(&state, &records)
    };
    if live.controller.is_some() {
        live.comparison = invocation
            .console
            .during("Comparing with slurmctld", compare);
    }
    if let Some(controller) = &live.controller {
        live.add_activity(queue.and_then(|queue| {
            let summed = rules::summed_over_jobs(&state, controller, &queue.jobs);
            slurm.usage_with(queue.jobs, summed)
        }));
    }
    if !invocation.allowed().contains(&unknown_user::CODE) {
        live.unknown_users = pipeline::unknown_users(&unknown_user::names_to_check(&state, None));
    }
    let temporaries = (invocation.journal())
        .and_then(|it| invocation.proven_temporaries(&it.read()?, Owner::User(logins::me())));
    let still_due = invocation
        .journal()
        .map(|it| it.still_due())
        .unwrap_or_default();
    let run = RunFacts {
        still_due: Some(&still_due),
        temporaries: temporaries.as_ref().ok(),
        now: invocation.now,
        ..RunFacts::default()
    };
    let mut findings = rules::about_site(&state, &live, run);
    if let Err(error) = &temporaries {
        let why = format!("not checked: temporary changes, since {error:#}");
        findings.push(Finding::new(Code::NOT_CHECKED, why));
    }
    let accepted = take_accepted(invocation.accepted(), &mut findings);
    let allowed = invocation.allowed();
    findings.retain(|finding| !allowed.contains(&finding.code));
    rules::try_fixes(&state, &live, &allowed, &mut findings);
    findings.sort_by_key(|finding| (Reverse(finding.severity), rules::rank(finding.code)));

    let needs_attention = findings
        .iter()
        .any(|finding| finding.severity >= Severity::Warning);
    let records = state.limit_holders().count();
    let console = invocation.console;
    console.print(&render::audit(&findings, &accepted, records, console.out));
    console.print(&render::pointer(&findings, console.out));
    console.print_json(|| render::json::audit(&findings, &accepted, records, needs_attention));
    Ok(if needs_attention { ATTENTION } else { 0 })
}
