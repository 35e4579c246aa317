//! What must hold of every plan, on random writes of every kind. The seed is fixed.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::site::TestSite;
use crate::finding::Finding;
use crate::model::{RecordId, Snapshot};
use crate::plan::{Change, Status, Update};

/// The cases for each property, unless PROPERTY_CASES asks for more.
const CASES: u32 = 200;

/// These regular expressions have few names, so that the lines of a batch meet.
const LINES: &[&str] = &[
    "modify user (ada|bo|cy|dee)( account=(chem|physics))?( cluster=alpha)? set (MaxJobs=(-1|1|2)|MaxTRES=cpu=(-1|4)|GrpTRES=mem=(1G|1536G))",
    "modify user (ada,cy|bo|cy|account=physics) set (MaxJobs=1|Fairshare=(-1|1|5|parent)|Priority=(-1|0|3))",
    "modify (user (ada|bo|cy)|account (chem|physics|science|lab)) set QOS(|\\+|-)=(normal|workgroup|normal,gpu_normal|fast)",
    "modify (user (ada|cy)|account (chem|science)) set (QOS=|DefaultQOS=(-1|normal|workgroup))",
    "modify account (chem|physics|science|lab)( cluster=alpha)? set Parent=(root|chem|physics|science|lab)",
    "modify account (chem|lab) set (Description=(x|y|)|Organization=uni|GrpJobs=(-1|9))",
    "modify user (ada|cy|dee) set (AdminLevel=(None|Operator)|NewName=(dee|eve))",
    "modify user cy cluster=alpha set DefaultAccount=(chem|physics)",
    "modify qos (normal|workgroup|fast) set (MaxJobsPU=(-1|3)|Flags(|\\+|-)=(NoDecay|DenyOnLimit)|Preempt=(|gpu_normal)|UsageFactor=(-1|0\\.5))",
    "add user (ada|dee|dee,eve) account=(chem|physics|lab|chem,physics)( cluster=alpha)?( partition=gpu)?( MaxJobs=4)?( AdminLevel=Operator)?",
    "add account lab( parent=(science|chem))?( cluster=alpha)?( GrpJobs=9)?( Description=x)?",
    "add (qos fast( MaxJobsPU=1)?( Preempt=normal)?|cluster gamma( MaxJobs=3)?)",
    "delete user (ada|bo|cy|dee)( account=(chem|physics))?( cluster=alpha)?( partition=short)?",
    "delete (account (chem|lab|science)( cluster=alpha)?|qos (fast|workgroup|gpu_normal)|cluster (beta|gamma))",
];

/// Runs `check` on a site and on lines that each are valid after those before.
fn for_all_batches(check: impl Fn(&TestSite, &[String])) {
    let line = proptest::sample::select(LINES).prop_flat_map(|pattern| pattern);
    let config = Config {
        cases: std::env::var("PROPERTY_CASES").map_or(CASES, |cases| cases.parse().unwrap()),
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let result =
        TestRunner::new(config).run(&(vec(line, 1..12), any::<bool>()), |(lines, is_old)| {
            let site = if is_old {
                TestSite::seeded().on_release(22, 5)
            } else {
                TestSite::seeded()
            };
            let mut valid = Vec::new();
            for line in lines {
                valid.push(line + "\n");
                if site
                    .planned(&valid.concat())
                    .findings
                    .iter()
                    .any(Finding::is_error)
                {
                    valid.pop();
                }
            }
            if !valid.is_empty() {
                check(&site, &valid);
            }
            Ok(())
        });
    result.unwrap();
}

/// The changes that it would take to get from one snapshot to the other.
fn differences(one: &Snapshot, other: &Snapshot) -> Vec<Change> {
    let ids: std::collections::BTreeSet<&RecordId> = one
        .records()
        .chain(other.records())
        .map(|(id, _)| id)
        .collect();
    ids.into_iter()
        .filter_map(|id| Change::between(id, one.shared(id), other.shared(id)))
        .collect()
}

#[test]
fn the_changes_lead_to_the_planned_site_and_their_inverses_back() {
    for_all_batches(|site, lines| {
        let plan = site.plan(&lines.concat());
        let changes: Vec<&Change> = plan.changes().collect();
        let mut state = site.0.clone();
        for change in &changes {
            assert_eq!(change.status(&state), Status::Pending, "{change:?}");
            change.apply(&mut state);
            assert_eq!(change.status(&state), Status::Done, "{change:?}");
        }
        assert_eq!(differences(&state, &plan.after), []);
        for change in changes.iter().rev() {
            change.inverse().apply(&mut state);
        }
        assert_eq!(differences(&state, &site.0), []);
    });
}

#[test]
fn planning_a_line_again_after_it_was_applied_gives_nothing() {
    for_all_batches(|site, lines| {
        let mut site = site.clone();
        for line in lines {
            site = site.after(line);
            let again = site.planned(line).plan;
            assert_eq!(
                (TestSite::calls_of(&again), again.changes().count()),
                (vec![], 0),
                "{line}"
            );
        }
    });
}

#[test]
fn a_batch_ends_as_its_lines_do_one_by_one() {
    for_all_batches(|site, lines| {
        let one_by_one = lines
            .iter()
            .fold(site.clone(), |site, line| site.after(line));
        assert_eq!(
            differences(&site.after(&lines.concat()).0, &one_by_one.0),
            []
        );
    });
}

#[test]
fn the_calls_in_their_order_make_the_plan_and_nothing_else() {
    for_all_batches(|site, lines| {
        let plan = site.plan(&lines.concat());
        let calls = TestSite::calls_of(&plan);
        // From an admin, `user=` is a slip. From us it picks the same accounts.
        let replayed = calls.iter().fold(site.clone(), |site, call| {
            site.after(&call.replace(" user= ", " "))
        });
        assert_eq!(differences(&replayed.0, &plan.after), [], "{calls:#?}");
        assert!(
            plan.compare(replayed.0).differences.is_empty(),
            "{calls:#?}"
        );
    });
}

#[test]
fn the_read_back_sees_a_plan_that_was_not_applied() {
    for_all_batches(|site, lines| {
        let plan = site.plan(&lines.concat());
        let is_seen = !plan.compare(site.0.clone()).differences.is_empty();
        assert_eq!(is_seen, !differences(&site.0, &plan.after).is_empty());
    });
}

#[test]
fn an_update_and_its_inverse_leave_each_value_as_it_was() {
    for_all_batches(|site, lines| {
        let after = site.after(&lines.concat());
        for (id, old) in site.0.records() {
            let Some(new) = after.0.get(id) else { continue };
            for update in Update::between(old, new) {
                assert_eq!(update.applied_to(old), update.after);
                assert_eq!(update.inverse().applied_to(new), update.before);
            }
        }
    });
}
