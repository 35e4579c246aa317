//! A temporary change ends only if something runs `expire`.

use jiff::{SignedDuration, Timestamp};

use crate::finding::{Code, Finding};
use crate::plan::Plan;
use crate::rules::rule::{Check, Rule, Site};
use crate::text::{PROGRAM, moment};

pub const CODE: Code = Code::danger(
    "never-expires",
    "--until is given, and expire has not run on this journal in the last 25 hours",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Plan(check)]);

/// A nightly `expire` is not silent for longer than this.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(25);

/// Says why nothing can be trusted to end a change, if that is so.
pub fn silence(last_expire: Option<Timestamp>, now: Timestamp) -> Option<String> {
    let Some(last) = last_expire else {
        return Some("expire has never run on this journal".to_owned());
    };
    (now.duration_since(last) > LONGEST_PAUSE)
        .then(|| format!("expire has not run on this journal since {}", moment(last)))
}

fn check(site: &Site, _: &Plan) -> Option<Finding> {
    let temporary = site.run.temporary?;
    (temporary.expiry.is_some() || !temporary.revivals.is_empty()).then_some(())?;
    let why = silence(site.run.last_expire, site.run.now)? + ", so nothing would end the change";
    let finding =
        Finding::new(CODE, why).help(format!("{PROGRAM} doctor shows how to start its timer"));
    // An undo must not be held up by an end that it only brings back.
    Some(if site.run.is_until_typed {
        finding
    } else {
        finding.into_warning(CODE)
    })
}
