//! `load`, which plain sacctmgr cannot do with its own dump.

use crate::support::Site;

fn dump(site: &Site) -> String {
    site.raw("dump alpha file=dump");
    site.read("dump")
}

on_releases!(a_dump_changes_just_what_was_edited);
fn a_dump_changes_just_what_was_edited(release: &str) {
    let site = site!(shared, release);
    let text = dump(&site);
    assert!(text.contains("1.50T") && text.contains("gres/gpu:a100"));
    site.ours("-y load dump").exits(0).says("Nothing to change");

    site.write("edited", text.replace("gres/gpu:a100=2", "gres/gpu=a100:2"));
    site.ours("-y load edited").exits(2).says("gpu-type-order");
    site.write(
        "edited",
        text.replace("a100=2,mem=1.50T", "a100=3,mem=1.50T")
            .replace("MaxJobs=2", "MaxJobs=4"),
    );
    site.ours("-y load file=edited").exits(0);
    site.holds(&[
        "alpha/physics/bo/short MaxJobs = 4",
        "alpha/physics/cy GrpTRES gres/gpu:a100 = 3",
    ]);
    site.ours("-y undo").exits(0);

    site.write(
        "edited",
        text + "Parent - 'chem'\nUser - 'dee':DefaultAccount='chem':GrpTRES=mem=2.5T,gres/gpu:a100=1:MaxWall=1:30:00\n",
    );
    site.ours("-y apply edited")
        .exits(0)
        .says("create user dee");
    let stored = site.delta();
    assert!(stored.keys().all(|key| key.contains("/dee")), "{stored:?}");
    assert_eq!(
        ["GrpTRES mem", "GrpTRES gres/gpu:a100", "MaxWall"]
            .map(|limit| &stored[&format!("alpha/chem/dee {limit}")]),
        ["2621440", "1", "90"]
    );
}

on_releases!(clean_is_a_danger_and_keeps_exact_values);
fn clean_is_a_danger_and_keeps_exact_values(release: &str) {
    let site = site!(private, release);
    site.raw("modify user bo cluster=beta set GrpTRES=mem=1536G,gres/gpu:a100=1");
    site.raw("dump beta file=dump");
    site.raw("add account extra cluster=beta");
    site.ours("-y load dump clean")
        .exits(2)
        .says("danger[load-clean]")
        .says("delete account extra, cluster beta");
    site.ours("-y load dump clean --allow load-clean").exits(0);
    let stored = site.state();
    assert_eq!(
        [
            &stored["beta/physics/bo GrpTRES mem"],
            &stored["beta/physics MaxTRES gres/gpu:v100"]
        ],
        ["1572864", "4"]
    );
    assert!(!stored.contains_key("beta/extra"));
}
