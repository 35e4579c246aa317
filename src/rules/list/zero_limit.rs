//! 0 is a limit, not the lack of one.

use crate::finding::{Code, Finding};
use crate::model::{Key, Tres};
use crate::rules::rule::{Check, Rule, Site, Subject};

pub const CODE: Code = Code::warning("zero-limit", "A limit becomes 0");
pub const RULE: Rule = Rule::new(CODE, &[Check::Limit(check), Check::Grant(check)]);

fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    if subject.amount != 0 || !subject.is_ceiling() {
        return None;
    }
    let why = format!("{} {}", subject.described(), consequence(subject.key));
    let finding = Finding::new(CODE, why);
    if !site.is_audit() {
        return Some(finding.help("if you meant no limit, write -1"));
    }
    let help = "sacctmgr stores 0 for gres/gpu=TYPE:N and for 'unlimited'; -1 clears a limit";
    Some(finding.help(help))
}

fn consequence(key: &Key) -> String {
    if let Some(gpu_type) = key.gpu_type() {
        return format!("blocks every job that asks for {gpu_type} GPUs by type");
    }
    let name = key.attribute.name();
    match key.item() {
        Tres::GPU => "blocks every GPU job, of any type".to_owned(),
        "cpu" | "mem" | "node" | "billing" => "blocks every job".to_owned(),
        "" if name.contains("Submit") => "rejects every new job".to_owned(),
        "" if name.contains("Accrue") => {
            "keeps every pending job from gaining age priority".to_owned()
        }
        "" => "keeps every job from starting".to_owned(),
        tres => format!("blocks every job that asks for {tres}"),
    }
}

#[cfg(test)]
mod tests {

    use crate::testing::Advised;

    fn rule() -> Advised {
        Advised::by(super::CODE)
    }

    #[test]
    fn it_names_what_is_blocked() {
        for (setting, blocked) in [
            ("MaxTRES=gres/gpu=0", "every GPU job"),
            ("MaxTRES=gres/gpu:a100=0", "a100 GPUs by type"),
            ("GrpTRES=mem=0", "blocks every job"),
            ("MaxSubmitJobs=0", "rejects every new job"),
            ("MaxJobsAccrue=0", "age priority"),
            ("MaxWall=0", "from starting"),
        ] {
            rule().says(
                &format!("modify user ada set {setting}"),
                &["warning", blocked],
            );
        }
    }

    #[test]
    fn a_floor_and_a_priority_of_zero_block_nothing() {
        rule().is_silent("modify qos normal set MinTRES=cpu=0");
        rule().is_silent("modify user ada set MaxJobs=1 Priority=0");
    }

    #[test]
    fn a_zero_that_a_clear_uncovers_counts() {
        rule().with("alpha/chem", "MaxTRES=gres/gpu=0").says(
            "modify user ada set MaxTRES=gres/gpu=-1",
            &["gres/gpu=0 on account chem"],
        );
    }

    #[test]
    fn a_zero_that_a_move_brings_counts() {
        rule().with("alpha/physics", "GrpJobs=0").says(
            "modify account chem set Parent=physics",
            &["GrpJobs=0 on account physics"],
        );
    }

    #[test]
    fn so_does_one_in_a_qos_that_is_granted() {
        rule().with("qos/workgroup", "MaxTRESPU=gres/gpu=0").says(
            "modify user ada,bo set QOS+=workgroup",
            &["gres/gpu=0 on QOS workgroup"],
        );
    }

    #[test]
    fn a_new_record_is_not_told_of_what_it_inherits() {
        rule()
            .with("alpha/chem", "MaxJobs=0")
            .is_silent("add user dee account=chem MaxWall=5");
    }

    #[test]
    fn an_audit_does_not_offer_to_unblock_anybody() {
        let told = rule().with("alpha/chem/ada", "MaxJobs=0").in_audit();
        assert!(told.len() == 1 && !told[0].contains("->"), "{told:?}");
    }

    #[test]
    fn the_flag_relative_can_round_a_limit_down_to_nothing() {
        rule().says(
            "modify qos gpu_normal set Flags=Relative",
            &["gres/gpu=4 (a percentage, so 0)", "blocks every GPU job"],
        );
    }
}
