//! Slurm checks each DefaultQOS against the QOS list of that moment. So on the way between two valid states, a default
//! may have to be cleared first, and set again last.

use std::collections::{BTreeSet, HashSet};

use super::stage::Stage;
use super::task::{Phase, Task, Work};
use crate::model::{Attribute, Record, RecordId, Settings, Snapshot};
use crate::plan::verify::default_qos::outside;

const RELEVANT: [Attribute; 3] = [Attribute::Parent, Attribute::QOS, Attribute::DefaultQOS];

/// The associations whose own default would make Slurm refuse one of the tasks. `end` is the state after the tasks.
pub fn in_the_way(tasks: &[Task], stage: &Stage, end: &Snapshot) -> BTreeSet<RecordId> {
    let mut holders = BTreeSet::new();
    let mut settings = tasks.iter().flat_map(calls).flat_map(Settings::keys);
    if !settings.any(|key| RELEVANT.contains(&key.attribute)) {
        return holders;
    }
    let mut now = stage.start(end);
    // Later phases only delete, or put back the defaults that were cleared.
    let phases = tasks.chunk_by(|one, next| one.phase == next.phase);
    for tasks in phases.filter(|tasks| tasks[0].phase <= Phase::Modify) {
        for nth in 0..tasks.iter().map(|it| calls(it).len()).max().unwrap_or(0) {
            let edited: HashSet<&RecordId> = (tasks.iter())
                .filter(|task| play(task, nth, &mut now, end))
                .map(|task| task.id)
                .collect();
            if edited.is_empty() {
                continue;
            }
            let refused = now.records().map(|(id, _)| id).filter(|id| {
                outside(&now, id).is_some()
                    && outside(end, id).is_none()
                    && now.lineage(id).any(|(above, _)| edited.contains(above))
            });
            let defaults = refused.filter_map(|id| now.in_force(id, &Attribute::DefaultQOS.into()));
            holders.extend(defaults.map(|default| default.source.clone()));
        }
    }
    holders
}

fn calls<'a>(task: &'a Task) -> &'a [Settings] {
    match &task.work {
        _ if task.id.assoc().is_none() => &[],
        Work::Add(settings) => std::slice::from_ref(settings),
        Work::Modify(calls) => calls,
        _ => &[],
    }
}

/// Applies the task's nth call to `now`, and returns whether Slurm checks the defaults after it.
fn play(task: &Task, nth: usize, now: &mut Snapshot, end: &Snapshot) -> bool {
    let Some(settings) = calls(task).get(nth) else {
        return false;
    };
    let is_new = !now.contains(task.id);
    if is_new {
        now.insert(task.id.clone(), Record::default());
    }
    let relevant = (settings.iter()).filter(|(key, _)| RELEVANT.contains(&key.attribute));
    let mut is_checked = is_new;
    for (key, value) in relevant {
        // A call may carry only the signs that a list gains.
        let whole = (value.as_ref()).and_then(|_| end.get(task.id)?.own.get(key));
        if let Some(record) = now.get_mut(task.id) {
            record.set(key, whole.cloned());
        }
        is_checked = true;
    }
    is_checked
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    fn settings(site: &TestSite, lines: &str) -> Vec<String> {
        let calls = site.calls(&format!("Cluster - 'alpha'\nParent - 'science'\n{lines}\n"));
        let brief = calls.iter().map(|call| {
            let words = call.split(' ');
            let told = words.filter(|word| word.starts_with("name=") || word.contains("QOS"));
            Vec::from_iter(told).join(" ")
        });
        brief.collect()
    }

    #[test]
    fn a_list_is_widened_before_those_below_rely_on_it() {
        let site = TestSite::seeded().with("alpha/root", "DefaultQOS=normal");
        assert_eq!(
            settings(
                &site,
                "Parent - 'chem'\nUser - 'dee':DefaultQOS=workgroup\nParent - 'science'\nAccount - 'chem':QOS='+workgroup'"
            ),
            ["name=chem QOS=+workgroup", "name=dee DefaultQOS=workgroup"]
        );
    }

    #[test]
    fn a_default_is_lifted_while_its_list_is_exchanged() {
        let site = TestSite::seeded().with("alpha/chem/ada", "DefaultQOS=normal");
        assert_eq!(
            settings(
                &site,
                "Account - 'chem':QOS='workgroup'\nParent - 'chem'\nUser - 'ada':DefaultQOS=workgroup"
            ),
            [
                "name=ada DefaultQOS=-1",
                "name=chem QOS=workgroup",
                "name=ada DefaultQOS=workgroup"
            ]
        );
    }

    #[test]
    fn so_is_the_one_that_this_uncovers() {
        let site = TestSite::seeded()
            .with("alpha/science", "DefaultQOS=normal")
            .with("alpha/chem", "QOS=normal,gpu_normal")
            .with("alpha/chem/cy", "QOS=-normal DefaultQOS=gpu_normal");
        assert_eq!(
            settings(
                &site,
                "Account - 'chem':QOS='normal,workgroup'\nParent - 'chem'\nUser - 'cy':DefaultQOS=workgroup"
            ),
            [
                "name=science DefaultQOS=-1",
                "name=cy DefaultQOS=-1",
                "name=chem QOS=normal,workgroup",
                "name=cy DefaultQOS=workgroup",
                "name=science DefaultQOS=normal"
            ]
        );
    }
}
