//! A value that names a QOS must name one that exists.

use super::draft::Draft;
use crate::finding::{Code, Finding};
use crate::input::{Command, Op};
use crate::model::{Kind, Name, RecordId};
use crate::text::{nearest, quoted};

pub fn check_qos_names(draft: &mut Draft, command: &Command, is_in_batch: bool) {
    for assignment in &command.assignments {
        if assignment.key.shape().refers_to() != Some(Kind::Qos) {
            continue;
        }
        let (given, removed): (Vec<&Name>, Vec<&Name>) = match &assignment.op {
            Op::Set(value) => (Vec::from_iter(value.name()), Vec::new()),
            Op::Edit(edit) => (
                edit.start.iter().flatten().chain(&edit.added).collect(),
                edit.removed.iter().collect(),
            ),
            Op::Clear | Op::Raise(_) | Op::Lower(_) => continue,
        };
        report_unknown(draft, &given, Code::NoMatch);
        // A batch must run twice, and its first run may have deleted that QOS.
        let code = if is_in_batch {
            Code::Skipped
        } else {
            Code::NoMatch
        };
        report_unknown(draft, &removed, code);
    }
}

fn report_unknown(draft: &mut Draft, names: &[&Name], code: Code) {
    for &name in names {
        if draft.contains(&RecordId::Qos(name.clone())) {
            continue;
        }
        let known = draft.state.all_qos().map(|(id, _)| id.name().as_str());
        let help = match nearest(name, known, 2) {
            Some(meant) => format!("did you mean {}?", quoted(meant)),
            None => "check the spelling with sacctmgr show qos".to_owned(),
        };
        draft.report(Finding::new(code, format!("there is no QOS {}", quoted(name))).help(help));
    }
}

#[cfg(test)]
mod tests {
    use crate::finding::Code;

    use crate::testing::TestSite;

    fn codes(text: &str) -> Vec<Code> {
        let findings = TestSite::seeded().planned(text).findings;
        findings.iter().map(|finding| finding.code).collect()
    }

    #[test]
    fn an_unknown_qos_is_refused_in_each_key_that_names_one() {
        for line in [
            "modify user ada set QOS+=hihg",
            "modify user ada set QOS-=hihg",
            "modify account chem set QOS=normal,hihg",
            "modify user ada set DefaultQOS=hihg",
            "add user dee account=chem QOS=+hihg",
            "add qos fast Preempt=hihg",
        ] {
            assert_eq!(codes(line), [Code::NoMatch], "{line}");
        }
    }

    #[test]
    fn nothing_is_sent_about_a_qos_that_is_gone() {
        assert_eq!(
            TestSite::seeded().calls("delete qos workgroup\nmodify user ada set QOS-=workgroup\n"),
            ["delete qos name=workgroup"]
        );
    }

    #[test]
    fn a_batch_may_name_what_it_adds_and_take_away_what_is_gone() {
        assert_eq!(codes("add qos high\nmodify user ada set QOS+=high\n"), []);
        assert_eq!(
            codes("modify user ada set QOS-=old\nmodify user bo set MaxJobs=1\n"),
            [Code::Skipped]
        );
    }
}
