//! Which calls do the same as lines of a file for sacctmgr's `load`.

use super::call::{Call, Operation};
use crate::model::{AssocId, Entity, Selector, Settings, Snapshot};
use crate::plan::planned::Plan;
use crate::plan::simulate::select::hits;

/// A call that hits more associations than this is faster as it is.
const MAX_ASSOCS_PER_CALL: usize = 5;

/// A call, as the associations that get its limits.
pub struct Loadable<'a> {
    pub assocs: Vec<AssocId>,
    pub settings: &'a Settings,
}

impl Plan {
    pub fn loadable<'a>(&self, call: &'a Call) -> Option<Loadable<'a>> {
        let Operation::Modify { selector, settings } = &call.operation else {
            return None;
        };
        let is_of_limits = selector.entity == Entity::User && call.sets_only_limits();
        // A rename hides what a name stands for at the time of the call.
        if !is_of_limits || call.is_unverifiable || !self.renames.is_empty() {
            return None;
        }
        // `load` adds what is missing, so each association must exist before and after the plan.
        let ids = hits(&self.before, selector);
        if ids.len() > MAX_ASSOCS_PER_CALL || ids != hits(&self.after, selector) {
            return None;
        }
        let assocs = Vec::from_iter(ids.iter().filter_map(|id| id.assoc()).cloned());
        let is_exact =
            |assoc| is_hit_alone(&self.before, assoc) && is_hit_alone(&self.after, assoc);
        (!assocs.is_empty() && assocs.iter().all(is_exact)).then_some(Loadable { assocs, settings })
    }
}

/// A line without a partition also hits the user's associations that have one.
fn is_hit_alone(site: &Snapshot, assoc: &AssocId) -> bool {
    let in_any_partition = Selector {
        accounts: vec![assoc.account.clone()],
        clusters: vec![assoc.cluster.clone()],
        ..Selector::named(Entity::User, vec![assoc.user.clone()])
    };
    let [users, accounts] = [&assoc.user, &assoc.account].map(|name| [name.clone()].into());
    !assoc.partition.is_empty()
        || site.scope.covers(&users, &accounts) && hits(site, &in_any_partition).len() == 1
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    fn loadable(site: &TestSite, lines: &str) -> Vec<String> {
        let plan = site.plan(lines);
        let calls = plan.calls.iter().filter_map(|call| plan.loadable(call));
        let assocs = calls.flat_map(|call| call.assocs);
        Vec::from_iter(assocs.map(|it| format!("{}/{}/{}", it.account, it.user, it.partition)))
    }

    #[test]
    fn only_limits_of_users_who_are_there_all_along() {
        let site = TestSite::seeded();
        assert_eq!(
            loadable(&site, "modify user cy set MaxJobs=1"),
            ["chem/cy/", "physics/cy/"]
        );
        for lines in [
            "modify user ada set Fairshare=2",
            "modify account chem set MaxJobs=1",
            "add user dee account=chem cluster=alpha\nmodify user dee set MaxJobs=1",
            "modify user ada set MaxJobs=1\nmodify user cy set NewName=dee",
        ] {
            assert_eq!(loadable(&site, lines), [""; 0], "{lines}");
        }
    }

    #[test]
    fn not_an_association_whose_line_would_hit_a_partition_too() {
        let mut site = TestSite::seeded();
        let of_bo = |rest: &str| format!("modify user bo cluster=alpha {rest} set MaxJobs=1");
        assert_eq!(
            loadable(&site, &of_bo("partition=short")),
            ["physics/bo/short"]
        );
        assert_eq!(loadable(&site, &of_bo("partition=")), [""; 0]);
        let with_new =
            "modify user ada set MaxJobs=1\nadd user ada account=chem cluster=alpha partition=gpu";
        assert_eq!(loadable(&site, with_new), [""; 0]);
        site.0.scope.all_assocs = false;
        assert_eq!(loadable(&site, "modify user ada set MaxJobs=1"), [""; 0]);
    }
}
