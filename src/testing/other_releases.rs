//! The releases that no sandbox starts, as their source and notes describe them.

use super::{Advised, TestSite};
use crate::finding::Code;
use crate::model::{Name, Release, SiteTres, Tres};

fn with_tres(name: &str, id: u32) -> TestSite {
    let mut site = TestSite::seeded();
    site.0.tres.push(SiteTres {
        id: Some(id),
        tres: Tres::new(name),
    });
    site
}

#[test]
fn a_name_that_25_11_would_cut_is_sent_as_its_id() {
    const LINE: &str = "modify qos normal set GrpTRES=gres/gpu:v100-32g=1,gres/gpu=2";
    let mut site = with_tres("gres/gpu:v100-32g", 1007);
    assert!(site.calls(LINE)[0].contains("v100-32g=1"));

    site.0.client_release = Some(Release(25, 11, 0));
    assert_eq!(
        site.calls(LINE),
        ["modify qos where name=normal set GrpTRES=1007=1,gres/gpu=2"]
    );

    assert!(site.calls("add qos new MaxTRES=gres/gpu:v100-32g=1")[0].ends_with("MaxTRES=1007=1"));
}

#[test]
fn the_new_key_and_tres_of_26_11_are_taken() {
    let site = with_tres("pids", 9).on_release(26, 11);
    assert_eq!(
        site.calls("modify qos normal set MaxTRES=pids=500"),
        ["modify qos where name=normal set MaxTRES=pids=500"]
    );
    for record in ["qos normal", "account chem", "user ada"] {
        let line = format!("modify {record} set TresDecayHalfLife=cpu=7-0,mem=0 GrpJobs=1");
        let plan = site.plan(&line);
        assert!(
            plan.unchecked()
                .concat()
                .contains("TresDecayHalfLife=cpu=7-0,mem=0")
        );
        let calls = TestSite::calls_of(&plan).concat();
        assert!(
            calls.contains("GrpJobs=1") && calls.contains("cpu=7-0,mem=0"),
            "{calls}"
        );
    }
}

#[test]
fn a_delete_on_26_11_says_what_undo_may_lack() {
    let rule = || Advised::by(Code::NOT_CHECKED);
    rule().is_silent("delete qos workgroup");
    rule()
        .on_release(26, 11)
        .says("delete qos workgroup", &["TresDecayHalfLife"]);
}

#[test]
fn a_partition_admits_sub_accounts_from_23_02() {
    const LINE: &str = "modify user ada set MaxTRES=cpu=41";
    let rule = |year, month| {
        Advised::by(crate::rules::list::partition_defaults::CODE).with_controller(|controller| {
            controller.release = Some(Release(year, month, 0));
            controller.partitions[0].cpus_per_gpu = Some(12);
            controller.partitions[0].allow_accounts = Name::list("science");
        })
    };
    rule(22, 5).is_silent(LINE);
    rule(23, 2).says(LINE, &["in partition gpu"]);
}
