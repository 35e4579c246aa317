//! The requests that put back what a journal entry replaced.

use super::request::Request;
use crate::finding::{Code, Finding, Fix};
use crate::input::{Action, Assignment, Command};
use crate::model::{Record, RecordId, Scope, Selector, Snapshot};
use crate::plan::change::{Change, Status, Update};
use crate::text::some_of;

/// A journal entry, to be turned around.
pub struct Reversal {
    pub id: u64,
    /// The slurmdbd that it was made on.
    pub site: String,
    /// What it did, as far as that can be undone.
    pub changes: Vec<Change>,
    /// What undo leaves as it is.
    pub left: Vec<Finding>,
}

impl Reversal {
    pub(super) fn scope(&self) -> Scope {
        let mut scope = Scope::default();
        for change in &self.changes {
            let Change::Update(id, updates) = change else {
                continue;
            };
            scope.add_selector(&Selector::of(id));
            updates.iter().for_each(|update| scope.add_key(&update.key));
        }
        scope
    }

    pub(super) fn requests<'a>(&self, snapshot: &Snapshot) -> Vec<Request<'a>> {
        if !is_same_site(&snapshot.site, &self.site) {
            let why = format!(
                "entry {} was made on the slurmdbd at {}, and this one is at {}",
                self.id, self.site, snapshot.site
            );
            let help = "run undo on that site, or pick another entry from history";
            return vec![Request::reporting(
                vec![Finding::new(Code::UndoConflict, why).help(help)],
                None,
            )];
        }
        let mut requests = vec![Request::reporting(self.left.clone(), None)];
        let mut gone = Vec::new();
        for change in &self.changes {
            let Change::Update(id, updates) = change else {
                continue;
            };
            match snapshot.get(id) {
                Some(record) => requests.push(self.revert(id, updates, record)),
                None => gone.push(id),
            }
        }
        requests.push(Request::reporting(
            Vec::from_iter(self.told_gone(&gone)),
            None,
        ));
        requests
    }

    /// Records that are gone stop the undo only if it has no others.
    fn told_gone(&self, gone: &[&RecordId]) -> Option<Finding> {
        let why = match gone {
            [] => return None,
            [id] => format!("{id} no longer exists"),
            _ => {
                let listed = some_of(gone.iter().map(|id| format!("[{id}]")), 5);
                format!("{} records no longer exist: {listed}", gone.len())
            }
        };
        let code = if gone.len() == self.changes.len() {
            Code::UndoConflict
        } else {
            Code::NotReverted
        };
        Some(Finding::new(code, why).help(format!("history {} shows the old values", self.id)))
    }

    fn revert<'a>(&self, id: &RecordId, updates: &[Update], record: &Record) -> Request<'a> {
        let (mut assignments, mut findings) = (Vec::new(), Vec::new());
        for update in updates {
            match update.status(record) {
                Status::Done => {
                    let old = update.inverse().applied_to(record);
                    assignments.push(Assignment::new(update.key.clone(), old.into()));
                    findings.extend(rounded(id, update));
                }
                // Never applied, or put back already.
                Status::Pending => {}
                Status::Conflict => findings.push(self.changed_since(id, update, record)),
            }
        }
        Request {
            findings,
            ..Request::new(
                Action::Set(id.clone(), Command::assigning(assignments)),
                None,
            )
        }
    }

    fn changed_since(&self, id: &RecordId, update: &Update, record: &Record) -> Finding {
        let key = &update.key;
        let why = format!(
            "{key} of {id} has changed since: entry {} left it {}, and it is now {}",
            self.id,
            key.display_own(update.after.as_ref()),
            key.display_own(record.own.get(key))
        );
        Finding::new(Code::UndoConflict, why)
            .help("undo the later change first, or set the old value yourself")
            .fix(Fix::set(id, key, update.before.clone()))
    }
}

/// Of `host:port`. A host may be given without its domain, on some nodes and in older entries.
fn is_same_site(one: &str, other: &str) -> bool {
    let [(host, port), (other_host, other_port)] =
        [one, other].map(|site| site.rsplit_once(':').unwrap_or((site, "")));
    let mut labels = host.split('.').zip(other_host.split('.'));
    port == other_port && labels.all(|(label, other)| label == other)
}

fn rounded(id: &RecordId, update: &Update) -> Option<Finding> {
    let Update {
        key,
        before,
        rounded: true,
        ..
    } = update
    else {
        return None;
    };
    let why = format!(
        "the old {key} of {id} is known only as Slurm rounded it, and becomes {}",
        key.display_own(before.as_ref())
    );
    Some(Finding::new(Code::RoundedValue, why))
}

#[cfg(test)]
mod tests {
    use super::{Reversal, is_same_site};
    use crate::plan::{Planned, Source, plan};
    use crate::testing::TestSite;

    const CHANGE: &str = "modify user ada set MaxJobs=1 MaxTRES=cpu=8";

    fn undo(now: &TestSite) -> Planned {
        let changes = TestSite::seeded().plan(CHANGE).changes().cloned().collect();
        plan(
            &Source::Undo(Reversal {
                id: 1,
                site: String::new(),
                changes,
                left: Vec::new(),
            }),
            now.0.clone(),
        )
    }

    #[test]
    fn own_values_come_back_and_what_was_inherited_is_again() {
        assert_eq!(
            TestSite::calls_of(&undo(&TestSite::seeded().after(CHANGE)).plan),
            [
                "modify user where name=ada account=chem cluster=alpha partition= set MaxTRES=cpu=40 MaxJobs=-1"
            ]
        );
    }

    #[test]
    fn what_was_never_applied_is_left() {
        let planned = undo(&TestSite::seeded());
        assert!(planned.findings.is_empty() && planned.plan.calls.is_empty());
    }

    #[test]
    fn later_work_on_the_same_value_is_a_conflict_and_on_others_is_spared() {
        let changed = TestSite::seeded().after(CHANGE);
        assert!(
            undo(&changed.after("modify user ada set MaxJobs=9")).findings[0]
                .message
                .contains("left it 1, and it is now 9")
        );
        let undone = TestSite(
            undo(&changed.after("modify user ada set GrpJobs=9"))
                .plan
                .after,
        );
        assert!(undone.own("alpha/chem/ada").ends_with("GrpJobs=9"));
    }

    #[test]
    fn hosts_differ_by_their_domain_where_both_have_one() {
        for (other, is_same) in [
            ("slurm.test.example.org:6819", true),
            ("slurm:6819", true),
            ("slurm.prod.example.org:6819", false),
            ("slurm2:6819", false),
            ("slurm:7819", false),
        ] {
            assert_eq!(
                is_same_site("slurm.test.example.org:6819", other),
                is_same,
                "{other}"
            );
        }
        assert!(!is_same_site("10.0.0.1:6819", "10.0.0.10:6819"));
    }

    #[test]
    fn a_record_that_is_gone_and_another_site_are_conflicts() {
        assert!(
            undo(&TestSite::seeded().after("delete user ada")).findings[0]
                .message
                .contains("no longer exists")
        );
        let mut other = TestSite::seeded().after(CHANGE);
        other.0.site = "other:6819".to_owned();
        assert!(
            undo(&other).findings[0]
                .message
                .contains("this one is at other:6819")
        );
    }
}
