//! The digest of a diff, with which `--expect` applies only what was reviewed.

use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::finding::{Code, Finding};
use crate::model::{Key, Name, RecordId, Shape, Snapshot, Value};
use crate::plan::{Effect, Existence, Plan, RecordDiff};
use crate::temporary::{Expiry, TemporaryEffect};
use crate::text::{quoted, trimmed};

/// This many bytes fit on a narrow terminal with their title, and are too many for two diffs to share by chance.
const LENGTH: usize = 16;

/// `until` is the value of `--until` as it was typed, since a span gives another time on each run.
pub fn of(plan: &Plan, temporary: &TemporaryEffect, until: Option<&str>) -> String {
    let mut facts = Facts(Sha256::new());
    facts.add(("site", &plan.before.site, "until", until));
    for (from, to) in plan.renamed() {
        facts.add(("rename", from.as_str(), to.as_str()));
    }
    for id in plan.deleted() {
        facts.add(("delete", id.names()));
    }
    for diff in plan.changed() {
        facts.add_record(plan, &diff);
    }
    for moved in plan.moved_users() {
        facts.add((
            "move",
            moved.to.names(),
            Name::join(&moved.qos.gained),
            Name::join(&moved.qos.lost),
        ));
        for Effect { key, before, after } in moved.effects {
            facts.add((
                key.to_string(),
                [before, after].map(|it| text(&key, it.map(|it| it.value))),
            ));
        }
    }
    let mut resets = Vec::from_iter(plan.usage_resets().flat_map(|reset| {
        (reset.ids.iter()).map(|id| (reset.cluster.as_str(), id.names(), reset.to))
    }));
    resets.sort();
    facts.add((
        resets,
        Vec::from_iter(plan.resets.iter().map(RecordId::names)),
    ));
    facts.add(plan.unchecked());
    let revivals = temporary.revivals.iter().map(|it| &it.expiry);
    for expiry in temporary.expiry.iter().chain(revivals) {
        facts.add_end(expiry);
    }
    let bytes = facts.0.finalize().into_iter().take(LENGTH);
    String::from_iter(bytes.map(|byte| format!("{byte:02x}")))
}

/// Gives the error for a diff that is not the expected one.
pub fn mismatch(digest: &str, expected: &str) -> Option<Finding> {
    let expected = trimmed(expected);
    if expected.eq_ignore_ascii_case(digest) {
        return None;
    }
    let is_digest =
        expected.len() == 2 * LENGTH && expected.bytes().all(|it| it.is_ascii_hexdigit());
    let why = match is_digest {
        true => "this diff is not the one that --expect names: the input, the records, the site or --until is different now".to_owned(),
        false => format!("--expect {} is not a digest, which has {} hexadecimal digits", quoted(expected), 2 * LENGTH),
    };
    let help = format!("review this diff; to apply it, use --expect {digest}");
    Some(Finding::new(Code::STALE_PLAN, why).help(help))
}

struct Facts(Sha256);

impl Facts {
    /// JSON keeps one name or text from running into the next.
    fn add(&mut self, fact: impl Serialize) {
        self.0.update(serde_json::to_vec(&fact).unwrap_or_default());
    }

    fn add_record(&mut self, plan: &Plan, diff: &RecordDiff) {
        let (id, states) = (diff.id, [&plan.before, &plan.after]);
        self.add((
            "record",
            id.names(),
            id.assoc().is_some(),
            diff.existence == Existence::Created,
        ));
        for update in diff.updates.iter().chain(&diff.settings) {
            let own = [&update.before, &update.after].map(|it| text(&update.key, it.as_ref()));
            self.add(("own", update.key.to_string(), own));
        }
        if diff.existence == Existence::Deleted {
            return;
        }
        let limits = plan.with_other_gpus(id, diff.updates.iter().map(|it| it.key.clone()));
        for key in limits.into_iter().chain(plan.settings(diff)) {
            self.add((
                "in force",
                key.to_string(),
                states.map(|it| in_force(it, id, &key)),
            ));
        }
        // How exactly a size of another record was read depends on the other lines of the input.
        for Effect { key, before, after } in
            plan.effects(diff).into_iter().chain(plan.qos_effects(diff))
        {
            let amounts = [before, after].map(|it| Some(key.as_shown(it?.amount())));
            self.add(("comes or goes", key.to_string(), amounts));
        }
    }

    fn add_end(&mut self, expiry: &Expiry) {
        for (slot, step) in &expiry.steps {
            let states = [&step.before, &step.after].map(|it| {
                (
                    it.is_present(),
                    slot.key().and_then(|key| text(key, it.value())),
                )
            });
            self.add(("ends", slot.id.names(), slot.part.to_string(), states));
        }
    }
}

fn text(key: &Key, value: Option<&Value>) -> Option<String> {
    value.map(|value| key.display(value))
}

fn in_force(state: &Snapshot, id: &RecordId, key: &Key) -> Option<String> {
    match key.shape() {
        Shape::QosList => text(key, Value::set(state.allowed_qos(id)).as_ref()),
        _ => text(key, state.in_force(id, key).map(|it| it.value)),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::testing::TestSite;

    fn digest(site: &TestSite, text: &str) -> String {
        of(&site.plan(text), &TemporaryEffect::default(), None)
    }

    #[test]
    fn the_wording_and_the_order_of_lines_do_not_count() {
        let site = TestSite::seeded();
        let all = [
            "modify user ada set MaxTRES=cpu=44,mem=1T MaxJobs=3",
            "update user where name=ADA account=chem set maxjobs=3 MaxTRES=mem=1024G,cpu+=4,gres/gpu=8",
            "modify user ada set MaxJobs=9\nmodify user ada set MaxTRES=cpu=44,mem=1T\nmodify user ada set MaxJobs=3\n",
            "User,Account,MaxTRES,MaxJobs\nada,chem,\"cpu=44,gres/gpu=8,mem=1T\",3\n",
        ];
        assert_eq!(HashSet::from(all.map(|it| digest(&site, it))).len(), 1);
    }

    #[test]
    fn each_other_diff_has_another_digest() {
        let site = TestSite::seeded();
        let all = [
            "modify user ada set MaxJobs=3",
            "modify user ada set MaxJobs=4",
            "modify user ada set GrpJobs=3",
            "modify user cy account=chem set MaxJobs=3",
            "modify user cy set MaxJobs=3",
            "modify user ada set NewName=eda",
            "modify user ada set NewName=ida",
            "modify user ada account=chem set RawUsage=0",
            "modify qos normal set RawUsage=0",
            "modify user ada set QOS+=workgroup",
            "modify user ada set QOS=workgroup",
            "modify account chem set Description=a",
            "modify account chem set Parent=root",
            "modify qos normal set Unheardof=1",
            "modify qos normal set Unheardof=2",
            "add user dee account=chem cluster=alpha",
            "add coordinator account=chem names=ada",
            "delete user ada",
            "delete user ada\nadd user ada account=chem cluster=alpha MaxTRES=cpu=40,gres/gpu=8,mem=200G\n",
            "modify user ada set MaxTRES=cpu=40",
        ];
        assert_eq!(
            HashSet::from(all.map(|it| digest(&site, it))).len(),
            all.len()
        );
    }

    #[test]
    fn only_the_values_that_the_diff_shows_count() {
        let line = "modify user bo cluster=alpha partition=short set MaxTRES=cpu=64,gres/gpu:a100=1 QOS+=gpu_normal";
        let site = TestSite::seeded();
        for (meanwhile, counts) in [
            ("modify user ada set MaxTRES=cpu=1", false),
            ("modify user bo set MaxJobs=7", false),
            ("add user dee account=physics cluster=alpha", false),
            ("modify qos workgroup set MaxJobsPU=1", false),
            ("modify user bo set MaxTRES=cpu=128", true),
            ("modify account physics set MaxTRES=cpu=50", true),
            ("modify account physics set MaxTRES=gres/gpu=1", true),
            ("modify qos gpu_normal set MaxJobsPU=1", true),
        ] {
            let differs = digest(&site, line) != digest(&site.after(meanwhile), line);
            assert_eq!(differs, counts, "{meanwhile}");
        }
        let mut other = site.clone();
        other.0.site = "other:6819".to_owned();
        assert_ne!(digest(&site, line), digest(&other, line));
    }
}
