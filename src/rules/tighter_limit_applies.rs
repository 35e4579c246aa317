use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{MAX_TRES, Tres};

pub fn check(_: &Site, subject: &Subject) -> Option<Finding> {
    if !subject.is_ceiling() || subject.value > MAX_TRES {
        return None;
    }
    let generic = subject
        .limit
        .gpu_type()
        .and_then(|_| subject.lowest_cap(Tres::GPU));
    // A QOS that caps one job above its per-user total is a matter of taste.
    let same_key = subject
        .lowest_cap(subject.limit.key())
        .filter(|_| !subject.id.is_qos());
    let generic =
        generic.filter(|cap| !subject.id.is_qos() || cap.limit.field == subject.limit.field);
    let cap = generic
        .into_iter()
        .chain(same_key)
        .filter(|cap| cap.value < subject.value)
        .min_by_key(|cap| cap.value)?;
    // An inherited Max value is best raised here, not for the whole account.
    let holder = if cap.limit.field.is_group() {
        cap.holder
    } else {
        subject.id
    };
    let finding = Finding::new(
        Code::TighterLimitApplies,
        format!(
            "{} cannot be reached: {} binds first",
            subject.described(),
            cap.described()
        ),
    );
    Some(finding.help("to make room, raise that too").fix(setting(
        holder,
        cap.limit,
        Some(subject.value),
    )))
}
