use std::collections::BTreeSet;
use std::slice;

use super::add::create;
use super::assign::{assign, missing_account};
use super::draft::Draft;
use super::select::{hits, whole_records};
use super::{absent, twins, usage, wckeys};
use crate::finding::{Code, Finding};
use crate::input::Command;
use crate::model::{AssocId, Attribute, Name, Names, RecordId, Selector, Settings};
use crate::plan::calls::call::{Call, Operation};
use crate::plan::change::Change;
use crate::plan::tolerance::RequestKind;
use crate::plan::undo::conflicts::drop_default_outside_list;
use crate::text::{only, quoted, shell_line};

pub fn modify(draft: &mut Draft, command: &Command) {
    let (state, selector) = (draft.state, &command.selector);
    let mut hits = hits(state, selector);
    if command.sets_owner() && !command.sets_limit() {
        let without_association = whole_records(state, selector).into_iter();
        hits.extend(without_association.filter(|id| state.assocs_of(id).is_empty()));
    }
    // A user may have wckeys on a cluster without an association there.
    if command.attributes().eq([Attribute::DefaultWCKey]) && !selector.clusters.is_empty() {
        let on_any_cluster = Selector {
            clusters: Vec::new(),
            ..selector.clone()
        };
        hits.extend(whole_records(state, &on_any_cluster));
    }
    absent::judge(draft, command, &hits);
    absent::refuse_mistaken_names(draft, command);
    if let Some(fault) = default_on_every_cluster(draft, command, &hits) {
        return draft.report(fault);
    }
    draft
        .result
        .findings
        .extend(hits.iter().filter_map(unaddressable));
    draft.result.hits += hits.len();
    for assignment in command
        .assignments
        .iter()
        .filter(|it| !it.key.attribute.is_of_wckeys())
    {
        assign(draft, &hits, assignment);
    }
    wckeys::choose_default(draft, command, &hits);
    if let Some(name) = &command.new_name {
        rename(
            draft,
            &hits,
            &twins::new_user_name(state, command.spellings.as_typed(name)),
        );
    }
    if hits.is_empty() {
        return;
    }
    if let Some(millionths) = command.raw_usage {
        usage::reset(draft, selector, &hits, millionths);
    } else if !command.passed_on.is_empty() {
        let told = format!(
            "{} on {} {}",
            shell_line(&command.passed_on),
            selector.entity.noun(),
            selector.brief()
        );
        let call = Call::new(Operation::Modify {
            selector: selector.clone(),
            settings: Settings::new(),
        });
        draft
            .result
            .calls_before
            .push(call.passing_on(&command.passed_on).told_as(told));
    }
}

/// Without `cluster=`, sacctmgr wants the user in that account on every cluster of the site. It
/// stores the rest of the line all the same.
fn default_on_every_cluster(
    draft: &Draft,
    command: &Command,
    hits: &[RecordId],
) -> Option<Finding> {
    let account = command.name_for(Attribute::DefaultAccount)?;
    if !command.selector.clusters.is_empty() {
        return None;
    }
    let all: Names = draft.state.clusters().into_iter().collect();
    let mut shared = all.clone();
    let mut lacking = None;
    for user in hits.iter().map(RecordId::name) {
        let in_account = draft
            .state
            .of_user(user)
            .filter(|assoc| assoc.account == *account);
        let clusters: Names = in_account.map(|assoc| assoc.cluster.clone()).collect();
        shared = &shared & &clusters;
        lacking = lacking.or((clusters != all).then_some((user, &all - &clusters)));
    }
    let (user, clusters) = lacking?;
    let why = format!(
        "without cluster=, a default account is for every cluster, and {user} is not in {account} on {}",
        Name::join(&clusters)
    );
    let finding = Finding::new(Code::NO_MATCH, why);
    Some(match shared.is_empty() {
        true => finding.help(format!("add the user to {account} first")),
        // The entity is the second word, and conditions may follow it at once.
        false => finding
            .help("name the cluster")
            .add_word(2, format!("cluster={}", Name::join(&shared))),
    })
}

pub fn set(draft: &mut Draft, id: &RecordId, command: &Command) {
    let is_new = !draft.contains(id);
    let id = &match (draft.state.entry(id), id.assoc()) {
        (Some((stored, _)), _) => stored.clone(),
        (None, Some(assoc)) if assoc.is_user() => assoc
            .with_user(&twins::user_as_stored(draft, command, &assoc.user))
            .into(),
        (None, _) => id.clone(),
    };
    if is_new {
        let parent = command.name_for(Attribute::Parent);
        if let Some(fault) = nowhere_to_add(draft, id, parent) {
            return draft.report(fault);
        }
        create(draft, id, parent);
    }
    draft.result.hits += 1;
    for assignment in &command.assignments {
        assign(draft, slice::from_ref(id), assignment);
    }
    let mut holders = id
        .assoc()
        .map(AssocId::owner)
        .into_iter()
        .chain([id.clone()]);
    if holders.any(|it| Change::between(&it, draft.state.shared(&it), draft.shared(&it)).is_some())
    {
        draft.result.findings.extend(unaddressable(id));
    }
    if is_new && draft.kind == RequestKind::Undo {
        drop_default_outside_list(draft, id);
    }
}

fn nowhere_to_add(draft: &Draft, id: &RecordId, parent: Option<&Name>) -> Option<Finding> {
    if !id.kind().holds_limits() {
        return Some(Finding::new(
            Code::NO_MATCH,
            format!("{id} cannot be added without an association"),
        ));
    }
    let assoc = id.assoc().filter(|assoc| !assoc.is_root())?;
    let above = parent.unwrap_or(&assoc.account);
    if draft.contains(&AssocId::of_account(&assoc.cluster, above).into()) {
        return None;
    }
    let mut fault = missing_account(above, &assoc.cluster);
    match draft.kind {
        RequestKind::Undo => fault.message = format!("{id} cannot come back: {}", fault.message),
        _ => fault = fault.help("check the Parent line above"),
    }
    Some(fault)
}

pub fn unaddressable(id: &RecordId) -> Option<Finding> {
    let of_assoc = id
        .assoc()
        .into_iter()
        .flat_map(|assoc| [&assoc.account, &assoc.partition]);
    let name = of_assoc
        .chain([id.name()])
        .find(|name| !name.is_addressable())?;
    let why = format!("sacctmgr cannot address {} by name", quoted(name));
    Some(Finding::new(Code::BAD_NAME, why).help("rename it, or use sacctmgr with id="))
}

/// Slurm renames the user everywhere, whatever the other conditions say.
fn rename(draft: &mut Draft, hits: &[RecordId], to: &Name) {
    let users: BTreeSet<&Name> = hits.iter().map(RecordId::name).collect();
    if users.is_empty() {
        return;
    }
    let Some(from) = only(users) else {
        return draft.report(
            Finding::new(
                Code::USAGE,
                "NewName renames one user, and the conditions match several",
            )
            .help("name that user"),
        );
    };
    // With PreserveCaseUser, another letter case is another name.
    if from.as_str() == to.as_str() {
        return;
    }
    if from != to && draft.contains(&RecordId::User(to.clone())) {
        let why = format!(
            "{from} cannot be renamed: there is a user {} already",
            quoted(to)
        );
        return draft.report(Finding::new(Code::ALREADY_EXISTS, why).help("choose another name"));
    }
    draft.result.changes.push(Change::Rename {
        from: from.clone(),
        to: to.clone(),
    });
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_default_account_needs_its_cluster_unless_the_user_has_it_everywhere() {
        let site = TestSite::seeded();
        assert_eq!(
            site.fixes("modify user cy account=chem set MaxJobs=6 DefaultAccount=chem"),
            ["modify user cluster=alpha cy account=chem set MaxJobs=6 DefaultAccount=chem"]
        );
        assert!(
            site.findings("modify user bo set DefaultAccount=physics")
                .is_empty()
        );
        assert_eq!(
            site.findings("modify user ada cluster=alpha set DefaultAccount=physics"),
            ["no-match: user ada is not in account physics on cluster alpha"]
        );
    }

    #[test]
    fn a_user_without_an_association_can_be_changed() {
        let site = TestSite::seeded().with("user/old", "");
        assert_eq!(
            site.after("modify user old set AdminLevel=Operator")
                .own("user/old"),
            "AdminLevel=Operator"
        );
        assert!(
            site.after("modify user old set NewName=new")
                .has("user/new")
        );
    }

    #[test]
    fn usage_is_reset_on_the_local_cluster_and_by_a_command_of_its_own() {
        let mut site = TestSite::seeded();
        site.0.local_cluster = Some(super::Name::new("alpha"));
        let plan = site.plan("modify account physics set RawUsage=0");
        assert_eq!(
            Vec::from_iter(plan.resets),
            [crate::testing::id("alpha/physics")]
        );
        assert_eq!(
            site.calls("modify qos normal cluster=alpha set RawUsage=0"),
            ["modify qos where name=normal cluster=alpha set RawUsage=0"]
        );
        for line in [
            "qos normal cluster=alpha set Priority=1",
            "qos normal cluster=gamma set RawUsage=0",
            "user cy set RawUsage=0",
            "account chem set RawUsage=0 Fairshare=2",
            "account chem set RawUsage=5",
        ] {
            assert_eq!(site.findings(&format!("modify {line}")).len(), 1, "{line}");
        }
    }

    #[test]
    fn a_rename_covers_all_accounts_and_later_lines_use_the_new_name() {
        let site = TestSite::seeded().after("modify user cy account=chem set NewName=di\nmodify user di account=chem set MaxJobs=7\n");
        assert_eq!(site.own("alpha/chem/di"), "MaxJobs=7");
        assert_eq!(
            site.own("alpha/physics/di"),
            "GrpTRES=gres/gpu:a100=2,mem=1536G"
        );
        assert!(!site.has("user/cy"));
    }

    #[test]
    fn a_rename_takes_one_user_and_a_free_name() {
        assert!(
            TestSite::seeded().findings("modify user ada,cy set NewName=di")[0]
                .contains("match several")
        );
        assert!(
            TestSite::seeded().findings("modify user ada set NewName=cy")[0]
                .starts_with("already-exists")
        );
        assert!(
            TestSite::seeded().findings("delete user cy\nmodify user ada set NewName=cy\n")[0]
                .contains("whom this batch deletes")
        );
    }

    #[test]
    fn a_key_that_only_a_newer_slurm_may_know_is_passed_on_and_a_misspelt_one_refused() {
        let plan = TestSite::seeded().plan("modify qos normal set Priority=4 CarbonBudget=9");
        assert_eq!(
            TestSite::calls_of(&plan),
            [
                "modify qos where name=normal set CarbonBudget=9",
                "modify qos where name=normal set Priority=4"
            ]
        );
        assert_eq!(plan.unchecked(), ["CarbonBudget=9 on QOS name=normal"]);
        assert_eq!(
            TestSite::seeded().fixes("modify qos normal set Prioritty=4"),
            ["modify qos normal set Priority=4"]
        );
    }

    #[test]
    fn a_name_that_no_condition_can_hold_is_refused() {
        assert!(
            TestSite::seeded()
                .with("alpha/chem/a,b", "")
                .findings("modify user account=chem set MaxJobs=1")[0]
                .starts_with("bad-name")
        );
    }
}
