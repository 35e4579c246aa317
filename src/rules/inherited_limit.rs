//! `-1` deletes the own value. It does not mean unlimited.

use super::site::setting;
use crate::finding::{Code, Finding};
use crate::plan::{Plan, RecordDiff};

pub fn check<'a>(plan: &'a Plan, diff: &'a RecordDiff) -> impl Iterator<Item = Finding> + 'a {
    diff.named
        .iter()
        .filter(|(_, value)| value.is_none())
        .filter_map(|(limit, _)| {
            let inherited = plan.after.effective(&diff.id, limit)?;
            let effect = if plan.before.own(&diff.id, limit).is_some() {
                "uncovers"
            } else {
                "cannot lift"
            };
            let why = format!(
                "{} on {} {effect} {}, which it inherits from {}",
                limit.word("-1"),
                diff.id.brief(),
                limit.display(inherited.value),
                inherited.source.brief()
            );
            let finding = Finding::new(Code::InheritedLimit, why)
                .help("set a higher value here, or clear it for the whole account");
            Some(Finding {
                record: Some(diff.id.clone()),
                ..finding.fix(setting(inherited.source, limit, None))
            })
        })
}
