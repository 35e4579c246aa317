//! A temporary value ends, whatever happens to its record in between.

use crate::support::{Random, Site, number_in};

const GRANT: &str = "modify user cy set AdminLevel=admin";

fn admins(site: &Site) -> Vec<String> {
    let mut admins = site.query("select name as it from user_table where admin_level > 1 and not deleted and name != 'root' order by name");
    // The sandbox makes its own user an administrator.
    let me = site.me();
    admins.retain(|it| *it != me);
    admins
}

on_releases!(the_end_follows_a_rename);
fn the_end_follows_a_rename(release: &str) {
    let site = site!(private, release);
    site.until(2, GRANT);
    site.ours("-y modify user cy set NewName=cz").exits(0);
    site.ours("-y add user cy account=chem cluster=alpha AdminLevel=admin")
        .exits(0)
        .lacks("temporary-value");
    site.ours("-y modify user cz set NewName=da").exits(0);
    site.expire(2).exits(0);
    assert_eq!(admins(&site), ["cy"]);
}

#[test]
fn an_undo_that_brings_a_temporary_value_back_brings_back_its_end() {
    let site = Site::private(Site::newest());
    for taken_by in [
        "delete user cy",
        "modify user cy set AdminLevel=operator",
        "modify user cy set AdminLevel=none",
    ] {
        site.until(2, GRANT);
        let id = site
            .ours(&format!("-y --output json {taken_by}"))
            .exits(0)
            .json()["id"]
            .clone();
        site.expire(2);
        site.on_day(2, &format!("-y undo {id}"))
            .exits(0)
            .says("which ends at 2030-01-02");
        assert_eq!(admins(&site), ["cy"]);
        site.expire(2).exits(0);
        assert_eq!(admins(&site), [""; 0], "{taken_by}");
    }
    // The end of a temporary delete brings the value back too.
    site.until(2, GRANT);
    site.until(5, "delete user cy");
    site.is_idle(2);
    site.expire(5).exits(0);
    assert_eq!(admins(&site), [""; 0]);
    site.is_idle(9);
    // It also comes back with its end if a second delete has put off the first.
    site.until(2, GRANT);
    site.until(5, "delete user cy");
    site.until(7, "delete user cy");
    for day in [2, 5, 7] {
        site.expire(day).exits(0);
    }
    assert_eq!(admins(&site), [""; 0]);
    site.ours("limits user=cy").exits(0);
    site.is_idle(9);
}

#[test]
fn a_value_that_comes_back_under_an_old_name_ends_too() {
    let site = Site::private(Site::newest());
    site.until(2, GRANT);
    for line in [
        "delete user cy",
        "undo 2",
        "modify user cy set NewName=cz",
        "undo 2",
    ] {
        site.ours(&format!("-y {line}")).exits(0);
    }
    assert_eq!(admins(&site), ["cy", "cz"]);
    site.expire(2).exits(0);
    assert_eq!(admins(&site), [""; 0]);
}

/// Each temporary limit is 1000 or more, and no other is.
#[test]
fn generated_lives_leave_no_temporary_value() {
    let site = Site::private(Site::newest());
    let (seed, start) = (number_in("TEMPORARY_SEED", 0), site.state());
    let mut temporaries = 0;
    for case in seed..seed + number_in("TEMPORARY_CASES", 8) {
        let mut random = Random::new(case);
        drop(std::fs::remove_dir_all(site.home(".local")));
        site.raw("add user u0,u1 account=chem cluster=alpha");
        let (mut day, mut ids, mut story) = (1, Vec::new(), String::new());
        for step in 0..16 {
            let present = site.query("select name as it from user_table where name like 'u_' and not deleted order by name");
            let user = present
                .get(random.below(2) as usize)
                .or(present.last())
                .map_or("u0", String::as_str);
            let (key, other) = (
                random.pick(&["MaxJobs", "MaxJobs", "GrpJobs"]),
                random.below(4),
            );
            let until = format!("--allow never-expires --until {}d", 1 + random.below(4));
            let line = match random.below(13) {
                0..3 => format!("{until} modify user {user} set {key}={}", 1000 + step),
                3 => format!("modify user {user} set {key}={}", 1 + step),
                4 => format!("modify user {user} set NewName=u{other}"),
                5 => format!("delete user {user}"),
                6 => format!("{until} delete user {user}"),
                7 => format!("add user u{other} account=chem cluster=alpha"),
                8..11 if !ids.is_empty() => format!(
                    "undo {}",
                    ids[ids.len() - 1 - random.below(ids.len().min(3) as u64) as usize]
                ),
                _ => {
                    day += random.below(2) as u32 + 1;
                    "expire".to_owned()
                }
            };
            let ran = site.on_day(day.min(25), &format!("-y --output json {line}"));
            assert!(
                [0, 2, 4].contains(&ran.status),
                "{story}{line}: {}",
                ran.screen()
            );
            ids.extend(ran.json()["id"].as_u64());
            temporaries += usize::from(ran.status == 0 && line.contains("--until"));
            story += &format!(
                "day {day}, entry {}: {line}\n{}",
                ran.json()["id"],
                ran.stderr
            );
        }
        let last = site.expire(31);
        assert!(
            [0, 4].contains(&last.status),
            "case {case}\n{story}{}",
            last.screen()
        );
        let left = site.query("select concat(user, ' ', ifnull(max_jobs, ''), ' ', ifnull(grp_jobs, '')) as it from alpha_assoc_table where not deleted and (max_jobs >= 1000 or grp_jobs >= 1000)");
        assert_eq!(left, [""; 0], "case {case}\n{story}{}", last.stderr);
        site.is_idle(31);
        site.delete_since(&start);
    }
    assert!(temporaries > 0);
}
