//! A temporary change ends only if something runs `expire`.

use jiff::{SignedDuration, Timestamp};

use crate::finding::{Code, Finding};
use crate::temporary::{Ledger, Temporary};
use crate::text::{PROGRAM, moment};

/// An hourly job is not late before it.
const GRACE: SignedDuration = SignedDuration::from_mins(65);
/// Nor is a nightly one silent for longer.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(25);

fn overdue(ledger: &Ledger, now: Timestamp) -> impl Iterator<Item = &Temporary> {
    (ledger.open()).filter(move |it| it.until <= now && ledger.has_effect(it, now))
}

pub fn in_audit(ledger: &Ledger, site: &str, now: Timestamp) -> Vec<Finding> {
    let findings = overdue(ledger, now).filter(|it| it.is_on(site)).map(|it| {
        let why = format!("entry {} was to end at {}", it.id(), moment(it.until));
        let mut finding = Finding::new(Code::OverdueChange, why).help(format!(
            "{PROGRAM} expire reverts what is due; check its timer"
        ));
        finding.record = it.entry.changes.iter().find_map(|it| it.id()).cloned();
        finding
    });
    findings.collect()
}

/// For a new temporary change. `last_run` is that of `expire` on this journal.
pub fn of_new(ledger: &Ledger, last_run: Option<Timestamp>, now: Timestamp) -> Option<Finding> {
    let evidence = match last_run {
        None => "expire has never run on this journal".to_owned(),
        Some(last) => {
            let has_missed = overdue(ledger, now)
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
            Code::OverdueChange,
            format!("{evidence}, and nothing else ends the change"),
        )
        .help(help),
    )
}
