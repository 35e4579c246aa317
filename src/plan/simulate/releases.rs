//! Keys and values that the site's release does not have. sacctmgr may drop them, and exit 0.

use crate::finding::{Code, Finding};
use crate::input::{Assignment, Command};
use crate::model::{Attribute, Entity, Name, Quirk, Release, Snapshot};

/// The words of a set that came later than their key.
const LATER_WORDS: [(Attribute, &str, Quirk); 3] = [
    (Attribute::QosFlags, "Relative", Quirk::LacksRelativeFlag),
    (Attribute::PreemptMode, "within", Quirk::LacksPreemptWithin),
    (
        Attribute::PreemptMode,
        "priority",
        Quirk::LacksPreemptPriority,
    ),
];

pub fn too_new(command: &Command, state: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::from_iter(
        command
            .assignments
            .iter()
            .filter_map(|it| of_assignment(it, state)),
    );
    let may_set_usage =
        command.selector.entity == Entity::Qos && !state.has(Quirk::OnlyResetsQosUsage);
    if command.raw_usage.is_some_and(|usage| usage > 0) && !may_set_usage {
        let finding = Finding::new(Code::BAD_VALUE, "here RawUsage can only be reset");
        findings.push(finding.help("write RawUsage=0"));
    }
    if state
        .release
        .is_some_and(|release| !release.is_newer_than_known())
    {
        findings.extend(command.doubt.as_deref().cloned());
    }
    findings
}

fn of_assignment(Assignment { key, op, .. }: &Assignment, state: &Snapshot) -> Option<Finding> {
    if let Some(since) = state.release_needed_for(key.attribute) {
        return Some(needs(Code::UNKNOWN_KEY, key.attribute.name(), since));
    }
    let (_, word, quirk) = LATER_WORDS.into_iter().find(|(attribute, word, quirk)| {
        *attribute == key.attribute
            && state.has(*quirk)
            && op.given().any(|it| *it == Name::new(word))
    })?;
    Some(needs(Code::BAD_VALUE, word, quirk.end()))
}

fn needs(code: Code, what: &str, since: Release) -> Finding {
    Finding::new(code, format!("{what} needs Slurm {since} or later")).help("leave it out")
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn what_an_old_release_lacks_is_refused_there() {
        for line in [
            "modify user ada set Comment=x",
            "modify qos normal set Flags=NoDecay,Relative",
            "modify qos normal set RawUsage=5",
        ] {
            assert!(TestSite::seeded().findings(line).is_empty(), "{line}");
            assert_eq!(
                TestSite::seeded().on_release(22, 5).findings(line).len(),
                1,
                "{line}"
            );
        }
    }

    #[test]
    fn a_word_that_we_do_not_know_is_passed_on_only_to_a_newer_release() {
        const LINE: &str = "modify qos normal set MaxJobsPU=4 Flags=Frugal";
        assert!(TestSite::seeded().findings(LINE)[0].starts_with("bad-value"));
        assert_eq!(
            TestSite::seeded().on_release(27, 5).calls(LINE),
            [
                "modify qos where name=normal set Flags=Frugal",
                "modify qos where name=normal set MaxJobsPU=4"
            ]
        );
    }
}
