//! slurmdbd would deny the write. Only the denials that every release makes are foreseen here.

use crate::finding::{Code, Finding};
use crate::model::{Attribute, Kind, RecordId, Rights};
use crate::plan::{Existence, Plan, RecordDiff};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::some_of;

pub const RULE: Rule = Rule::new(Code::NOT_PERMITTED, &[Check::Plan(check)]);

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let finding = denial(plan, site.live.rights.as_ref()?)?;
    // Anybody may look at a diff, as a job that reviews a change does.
    Some(match site.run.is_dry_run {
        true => finding.into_warning(Code::NOT_PERMITTED),
        false => finding,
    })
}

/// The first change that these rights do not cover.
pub fn denial(plan: &Plan, rights: &Rights) -> Option<Finding> {
    plan.changed().find_map(|diff| {
        let (why, help) = match diff.id.kind() {
            Kind::Qos | Kind::Cluster => (
                format!("only a Slurm administrator may {} {}", verb(&diff), diff.id),
                "ask somebody who has AdminLevel=Administrator",
            ),
            Kind::Association if !rights.is_operator => (
                for_coordinator(plan, &diff, rights)?,
                "ask a coordinator of that account, or an operator",
            ),
            _ => return None,
        };
        let finding = Finding::new(Code::NOT_PERMITTED, format!("{why}, and {}", role(rights)));
        Some(finding.help(help).about(diff.id).at(diff.place))
    })
}

fn for_coordinator(plan: &Plan, diff: &RecordDiff, rights: &Rights) -> Option<String> {
    let id = diff.id;
    let is_own_default = id.is_user_assoc()
        && *id.name() == rights.user
        && diff.updates.is_empty()
        && diff
            .settings
            .iter()
            .all(|it| it.key.attribute == Attribute::DefaultQOS);
    if diff.existence == Existence::Kept && is_own_default {
        return None;
    }
    // A coordinator may not change the limits of the account that they coordinate.
    let needs_parent = diff.existence != Existence::Deleted
        && id.assoc().is_some_and(|it| !it.is_user() && !it.is_root());
    let state = if plan.before.contains(id) {
        &plan.before
    } else {
        &plan.after
    };
    let above = state
        .lineage(id)
        .skip(needs_parent.into())
        .map(|(id, _)| id);
    let accounts = Vec::from_iter(above.filter_map(RecordId::assoc).map(|it| &it.account));
    let nearest = accounts.first()?;
    if accounts.iter().any(|it| rights.accounts.contains(*it)) {
        return None;
    }
    let whose = if needs_parent {
        "its parent account"
    } else {
        "account"
    };
    Some(format!(
        "only a coordinator of {whose} {nearest} may {} {}",
        verb(diff),
        id.brief()
    ))
}

fn verb(diff: &RecordDiff) -> &'static str {
    match diff.existence {
        Existence::Created => "add",
        Existence::Kept => "change",
        Existence::Deleted => "delete",
    }
}

fn role(rights: &Rights) -> String {
    let user = &rights.user;
    match some_of(rights.accounts.iter().map(|it| it.as_str()), 5) {
        _ if rights.is_operator => format!("{user} is an operator"),
        accounts if accounts.is_empty() => format!("{user} coordinates no account"),
        accounts => format!("{user} is a coordinator of {accounts}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Name;
    use crate::testing::Advised;

    #[test]
    fn a_coordinator_may_change_what_is_under_the_account() {
        let mut rule = Advised::by(Code::NOT_PERMITTED);
        rule.is_silent("modify qos normal set MaxJobsPU=1");
        rule.live.rights = Some(Rights {
            user: Name::new("bo"),
            accounts: [Name::new("chem")].into(),
            is_operator: false,
        });
        rule.is_silent("modify user ada set MaxJobs=1");
        rule.is_silent("add account lab parent=chem cluster=alpha\nadd user dee account=lab\n");
        rule.says(
            "modify qos normal set MaxJobsPU=1",
            &["error: only a Slurm administrator may change QOS normal"],
        );
        rule.says(
            "modify account chem set MaxJobs=1",
            &["parent account science", "bo is a coordinator of chem"],
        );
        rule.says(
            "modify user cy set MaxJobs=1",
            &["coordinator of account physics"],
        );
    }
}
