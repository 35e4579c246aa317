use crate::finding::{Code, Finding};
use crate::input::{Action, Command};
use crate::model::{Name, Selector};

use crate::plan::tolerance::Tolerance;

pub fn judge_offline(action: &Action, tolerance: Tolerance) -> Vec<Finding> {
    let mut findings = unconditional(action);
    for repeat in action.command().iter().flat_map(|command| &command.repeats) {
        // A client may give a field its defaults first, and then the record's own value.
        findings.push(if tolerance.repeated_limits {
            let why = format!("{} is given twice, and the last counts", repeat.key);
            Finding::new(Code::SKIPPED, why).into_warning(Code::SKIPPED)
        } else {
            repeat.conflict()
        });
    }
    findings
}

fn unconditional(action: &Action) -> Vec<Finding> {
    match action {
        Action::Modify(Command { selector, .. }) if selector.is_unconditional() => {
            vec![danger(format!(
                "there is no condition, so this changes every {}",
                selector.entity.noun()
            ))]
        }
        Action::Delete(Command { selector, .. }) if selector.is_unconditional() => {
            let entity = selector.entity;
            vec![
                // sacctmgr refuses this too, so no --allow lets it through.
                Finding::new(
                    Code::USAGE,
                    format!("delete {} needs a condition", entity.word()),
                ),
                danger(format!(
                    "there is no condition, so this would delete every {}",
                    entity.noun()
                )),
            ]
        }
        Action::Delete(Command { selector, .. }) if has_only_clusters(selector) => {
            vec![danger(format!(
                "the only condition is the cluster, so this deletes every {} on {}, root too",
                selector.entity.noun(),
                Name::join(&selector.clusters)
            ))]
        }
        _ => Vec::new(),
    }
}

fn has_only_clusters(selector: &Selector) -> bool {
    let rest = Selector {
        clusters: Vec::new(),
        ..selector.clone()
    };
    rest.is_unconditional()
}

fn danger(why: String) -> Finding {
    Finding::new(Code::ALL_RECORDS, why)
        .help("if a shell variable was meant to name one, it is unset")
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn no_condition_is_a_danger_and_so_is_only_a_cluster_in_a_delete() {
        for (line, is_danger) in [
            ("modify qos set GrpJobs=1", true),
            ("modify user set Fairshare=1", true),
            ("delete user", true),
            ("delete user cluster=beta", true),
            ("delete account where cluster=beta", true),
            ("delete cluster beta", false),
            ("delete user account=chem cluster=alpha", false),
            ("modify account cluster=beta set Fairshare=2", false),
        ] {
            let told = TestSite::seeded().findings(line);
            assert_eq!(
                told.iter().any(|it| it.starts_with("all-records")),
                is_danger,
                "{line}"
            );
        }
    }
}
