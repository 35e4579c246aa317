//! Keys and values that the site's release does not have. sacctmgr may drop them, and exit 0.

use crate::finding::{Code, Finding};
use crate::input::{Assignment, Command};
use crate::model::{Attribute, Entity, Name, Release, Snapshot};

/// The words of a set that came later than their key.
const LATER_WORDS: [(Attribute, &str, Release); 3] = [
    (Attribute::QosFlags, "Relative", Release(23, 11)),
    (Attribute::PreemptMode, "within", Release(22, 5)),
    (Attribute::PreemptMode, "priority", Release(24, 11)),
];

/// Before it, a QOS's usage can only be set to 0, as an association's always can.
const FIRST_TO_SET_USAGE: Release = Release(23, 11);

pub fn too_new(command: &Command, state: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::from_iter(
        command
            .assignments
            .iter()
            .filter_map(|it| of_assignment(it, state)),
    );
    let may_set_usage =
        command.selector.entity == Entity::Qos && !state.is_before(FIRST_TO_SET_USAGE);
    if command.raw_usage.is_some_and(|usage| usage > 0) && !may_set_usage {
        let finding = Finding::new(Code::BadValue, "here RawUsage can only be reset");
        findings.push(finding.help("write RawUsage=0"));
    }
    if state
        .release
        .is_some_and(|release| release <= Release::NEWEST)
    {
        findings.extend(command.doubt.as_deref().cloned());
    }
    findings
}

fn of_assignment(Assignment { key, op, .. }: &Assignment, state: &Snapshot) -> Option<Finding> {
    let row = key.attribute.row();
    if state.is_before(row.since) {
        return Some(needs(Code::UnknownKey, row.name, row.since));
    }
    let (_, word, since) = LATER_WORDS.into_iter().find(|(attribute, word, since)| {
        *attribute == key.attribute
            && state.is_before(*since)
            && op.given().any(|it| *it == Name::new(word))
    })?;
    Some(needs(Code::BadValue, word, since))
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
