//! A change without an end may meet a value that has one.

use crate::finding::{Code, Finding};
use crate::model::Value;
use crate::rules::rule::{Check, Rule, Site};
use crate::temporary::Slot;
use crate::text::{PROGRAM, moment};

pub const CODE: Code = Code::note(
    "temporary-value",
    "A change without an end meets a value that has one",
);
pub const RULE: Rule = Rule::new(CODE, &[Check::Whole(check)]);

fn check(site: &Site) -> Vec<Finding> {
    let (Some(plan), Some(temporaries), Some(temporary)) =
        (site.plan, site.run.temporaries, site.run.temporary)
    else {
        return Vec::new();
    };
    if site.run.has_until && temporary.expiry.is_none() {
        return vec![Finding::new(
            Code::SKIPPED,
            "nothing changes, so nothing will end",
        )];
    }
    if temporary.needs_entry() || temporaries.is_empty() {
        return Vec::new();
    }
    let note = |slot: &Slot, why: String| Finding::new(CODE, why).about(&slot.id);
    let kept = (temporary.overridden.iter()).filter(|(slot, _)| plan.after.contains(&slot.id));
    let mut notes = Vec::from_iter(kept.map(|(slot, entry)| {
        note(
            slot,
            format!("{slot} was temporary (entry {entry}), and this change has no end"),
        )
        .help("--until gives it one")
    }));
    for (id, target) in &plan.targets {
        for key in target.named.keys() {
            let slot = Slot::of_value(id, key);
            let value: Option<Value> = plan.after.get(id).and_then(|it| it.own.get(key).cloned());
            let Some((top, step)) = temporaries.top(&slot, &plan.before.site, None) else {
                continue;
            };
            if slot.is_same(&step.after, &value.into()) {
                let (entry, end) = (top.id(), moment(top.until));
                let why = format!("{slot} has that value only until {end} (entry {entry})");
                let help = format!("to keep it, run {PROGRAM} undo {entry}, and then this again");
                notes.push(note(&slot, why).help(help));
            }
        }
    }
    notes
}
