//! A temporary change ends only if something runs `expire`.

use jiff::{SignedDuration, Timestamp};

use crate::finding::{Code, Finding};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::temporary::{Temporary, TemporaryChanges};
use crate::text::{PROGRAM, moment};

pub const CODE: Code = Code::warning(
    "overdue-change",
    "A temporary change is past its end, or nothing runs expire",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Audit(in_audit), Check::Plan(of_new)]);

/// An hourly `expire` is not late before this much time has passed.
const GRACE: SignedDuration = SignedDuration::from_mins(65);
/// A nightly `expire` is not silent for longer than this.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(25);

fn overdue(temporaries: &TemporaryChanges, now: Timestamp) -> impl Iterator<Item = &Temporary> {
    (temporaries.open()).filter(move |it| it.until <= now && temporaries.has_effect(it, now))
}

fn in_audit(site: &Site) -> Vec<Finding> {
    let overdue = site
        .run
        .temporaries
        .into_iter()
        .flat_map(|it| overdue(it, site.run.now));
    let findings = overdue.filter(|it| it.is_on(&site.state.site)).map(|it| {
        let why = format!("entry {} was to end at {}", it.id(), moment(it.until));
        let mut finding = Finding::new(CODE, why).help(format!(
            "{PROGRAM} expire reverts what is due; check its timer"
        ));
        finding.record = it.entry.changes.iter().find_map(|it| it.id()).cloned();
        finding
    });
    findings.collect()
}

fn of_new(site: &Site, _: &Plan) -> Option<Finding> {
    site.run.temporary?.expiry.as_ref()?;
    let (temporaries, now) = (site.run.temporaries?, site.run.now);
    let evidence = match site.run.last_expire {
        None => "expire has never run on this journal".to_owned(),
        Some(last) => {
            let has_missed = overdue(temporaries, now)
                .any(|it| last < it.until && now.duration_since(it.until) > GRACE);
            (has_missed || now.duration_since(last) > LONGEST_PAUSE)
                .then(|| format!("expire has not run on this journal since {}", moment(last)))?
        }
    };
    let help = format!(
        "enable {PROGRAM}-expire.timer or a cron line, for a user who has this journal; see man {PROGRAM}"
    );
    Some(
        Finding::new(
            CODE,
            format!("{evidence}, and nothing else ends the change"),
        )
        .help(help),
    )
}
