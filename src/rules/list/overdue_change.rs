//! A temporary change is past its end.

use jiff::{SignedDuration, Timestamp};

use super::never_expires;
use crate::finding::{Code, Finding};
use crate::model::Owner;
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::temporary::{Temporary, TemporaryChanges};
use crate::text::{PROGRAM, moment};

pub const CODE: Code = Code::warning(
    "overdue-change",
    "A temporary change is past its end, or expire runs too seldom",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Audit(in_audit), Check::Plan(of_new)]);

/// An hourly `expire` is not late before this much time has passed.
const GRACE: SignedDuration = SignedDuration::from_mins(65);

pub fn overdue(temporaries: &TemporaryChanges, now: Timestamp) -> impl Iterator<Item = &Temporary> {
    (temporaries.open()).filter(move |it| it.until <= now && temporaries.has_effect(it, now))
}

/// `cause` is why `expire` has failed to end the entry, if it has tried.
pub fn finding(temporary: &Temporary, cause: Option<&String>) -> Finding {
    let (id, end) = (temporary.id(), moment(temporary.until));
    let by_hand = format!("an admin can end it by hand with {PROGRAM} undo {id}");
    let (cause, help) = match cause {
        Some(cause) => (format!(", and expire could not end it: {cause}"), by_hand),
        None if temporary.owner() == Owner::Unverified => (
            ", and its author is not verified".to_owned(),
            format!("root must run {PROGRAM} expire on a terminal once, to confirm it"),
        ),
        None => (
            String::new(),
            format!("{PROGRAM} expire reverts what is due; check its timer"),
        ),
    };
    let mut finding =
        Finding::new(CODE, format!("entry {id} was to end at {end}{cause}")).help(help);
    finding.record = temporary
        .entry
        .changes
        .iter()
        .find_map(|it| it.id())
        .cloned();
    finding
}

fn in_audit(site: &Site) -> Vec<Finding> {
    let all = site
        .run
        .temporaries
        .into_iter()
        .flat_map(|it| overdue(it, site.run.now));
    let here = all.filter(|it| it.is_on(&site.state.site));
    here.map(|it| {
        finding(
            it,
            site.run.still_due.and_then(|causes| causes.get(&it.id())),
        )
    })
    .collect()
}

fn of_new(site: &Site, _: &Plan) -> Option<Finding> {
    site.run.temporary?.expiry.as_ref()?;
    let (last, now) = (site.run.last_expire?, site.run.now);
    let mut overdue = overdue(site.run.temporaries?, now);
    let missed = overdue.find(|it| last < it.until && now.duration_since(it.until) > GRACE)?;
    let why = format!(
        "expire has not run on this journal since {}, and entry {} is overdue",
        moment(last),
        missed.id()
    );
    let finding = Finding::new(CODE, why).help(format!("{PROGRAM} doctor checks its timer"));
    never_expires::silence(Some(last), now)
        .is_none()
        .then_some(finding)
}
