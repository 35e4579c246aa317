//! A value that names a record must name one that exists, and preemption must not go round in a circle.

use super::draft::Draft;
use super::select::unknown;
use crate::finding::{Code, Finding};
use crate::input::{Command, Op};
use crate::model::{Attribute, Entity, Kind, Name, Names, Record, RecordId};
use crate::plan::tolerance::RequestKind;

pub fn check_names(draft: &mut Draft, command: &Command) {
    for assignment in &command.assignments {
        let entity = match (assignment.key.shape().refers_to(), assignment.key.attribute) {
            (Some(Kind::Qos), _) => Entity::Qos,
            (_, Attribute::Coordinator) => Entity::Account,
            _ => continue,
        };
        let removed = match &assignment.op {
            Op::Edit(edit) => Vec::from_iter(&edit.removed),
            _ => Vec::new(),
        };
        let [given, removed] = [Vec::from_iter(assignment.op.given()), removed].map(|mut names| {
            names.retain(|name| !draft.contains(&entity.record(name)));
            unknown(draft.state, entity, names)
        });
        draft.result.findings.extend(given);
        // A batch must run twice, and its first run may have deleted that QOS.
        draft
            .result
            .findings
            .extend(removed.map(|fault| match draft.kind {
                RequestKind::Batch => fault.into_warning(Code::SKIPPED).into_note(),
                _ => fault,
            }));
    }
}

/// A default account can be cleared only with AllowNoDefAcct.
pub fn check_default_account(draft: &mut Draft, command: &Command) {
    let may_clear = draft.state.allows_no_default && !draft.is_adding;
    if command.op_for(Attribute::DefaultAccount) == Some(&Op::Clear) && !may_clear {
        let why = "DefaultAccount is empty: is a shell variable unset?";
        let help =
            "give it a value; modify can clear it only with AllowNoDefAcct=yes in slurmdbd.conf";
        draft.report(Finding::new(Code::EMPTY_NAME, why).help(help));
    }
}

pub fn check_preemption(draft: &mut Draft, command: &Command) {
    if !command.attributes().any(|it| it == Attribute::Preempt) {
        return;
    }
    let all = draft
        .state
        .all_qos()
        .map(|(id, _)| id.name())
        .chain(&command.selector.names);
    let mut edited = all.filter(|name| {
        let id = RecordId::Qos((*name).clone());
        draft.get(&id) != draft.state.get(&id)
    });
    if let Some(name) = edited.find(|name| victims(name, |qos| draft.get(qos)).contains(*name)) {
        let why = format!("QOS {name} would preempt itself, directly or through others");
        draft
            .report(Finding::new(Code::BAD_VALUE, why).help("take one link out of the loop first"));
    }
}

/// The QOS that `start` can preempt, directly or through others.
pub fn victims<'a>(start: &Name, record: impl Fn(&RecordId) -> Option<&'a Record>) -> Names {
    let (mut reached, mut open) = (Names::new(), vec![start.clone()]);
    while let Some(name) = open.pop() {
        let victims = record(&RecordId::Qos(name))
            .into_iter()
            .flat_map(|qos| qos.members(Attribute::Preempt));
        open.extend(
            victims
                .filter(|victim| reached.insert((*victim).clone()))
                .cloned(),
        );
    }
    reached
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
            assert_eq!(codes(line), [Code::NO_MATCH], "{line}");
        }
    }

    #[test]
    fn a_loop_of_preemption_is_refused() {
        assert_eq!(
            codes("modify qos normal set Preempt=normal"),
            [Code::BAD_VALUE]
        );
        let chain = "modify qos normal set Preempt=workgroup\nmodify qos workgroup set Preempt=gpu_normal\n";
        assert_eq!(codes(chain), []);
        assert_eq!(
            codes(&format!(
                "{chain}modify qos gpu_normal set Preempt+=normal\n"
            )),
            [Code::BAD_VALUE]
        );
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
            [Code::SKIPPED]
        );
    }
}
