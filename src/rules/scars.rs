//! Values that only a slip can have stored. The parser keeps new ones out, so this is for the audit.

use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{MAX_TRES, Measure};

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id, limit, value, ..
    } = *subject;
    if site.plan.is_some() {
        None
    } else if value > MAX_TRES {
        let why = format!(
            "{} on {} is a negative number that wrapped around, and limits nothing",
            limit.word(&limit.as_shown(value)),
            id.brief()
        );
        Some(
            Finding::new(Code::WrappedNegative, why)
                .help("only -1 clears a limit")
                .fix(setting(id, limit, None)),
        )
    } else if limit.key() == "mem"
        && limit.field.measure() == Measure::Tres
        && subject.is_ceiling()
        && (1..1024).contains(&value)
    {
        let finding = Finding::new(
            Code::TinyMemory,
            format!("{} is only {value} MB", subject.described()),
        );
        Some(
            finding
                .help("sacctmgr stores 1.5T as 1M, and 200 as 200M; set the size that was meant, or clear it")
                .fix(setting(id, limit, None)),
        )
    } else {
        None
    }
}
