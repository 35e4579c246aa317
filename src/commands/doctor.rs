//! Says whether the guard is on, and prints the command that mends each fault.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;

use super::confirm;
use crate::cli::{Invocation, config};
use crate::journal::{self, Journal};
use crate::logins::{self, ROOT};
use crate::model::{Kind, Owner, Release, Scope};
use crate::outcome::{ATTENTION, Stop};
use crate::render::{self, Check};
use crate::rules::list::{never_expires, overdue_change};
use crate::slurm::{Slurm, is_this_program, join};
use crate::text::{PROGRAM, moment, shell_word};

pub fn run(invocation: &Invocation) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let mut checks = match invocation.slurm() {
        Ok(slurm) => of_slurm(&slurm.with_report_timeout()),
        Err(error) => vec![Check::fault(
            "sacctmgr",
            format!("{error:#}"),
            "export PATH=/path/to/slurm/bin:$PATH",
        )],
    };
    checks.insert(1, link());
    let of_journal = invocation.journal().and_then(|journal| {
        checks.push(folder(&journal));
        of_entries(invocation, &journal)
    });
    checks.extend(of_journal.unwrap_or_else(|error| {
        vec![Check::fault(
            "journal",
            format!("{error:#}"),
            team_journal(),
        )]
    }));
    let console = invocation.console;
    console.print(&render::doctor(&checks, console.out));
    console.print_json(|| render::json::doctor(&checks));
    Ok(if checks.iter().all(|it| it.ok) {
        0
    } else {
        ATTENTION
    })
}

fn of_slurm(slurm: &Slurm) -> Vec<Check> {
    // sacctmgr shows its config without slurmdbd, so some records are read too.
    let scope = Scope {
        kinds: [Kind::Cluster].into(),
        ..Scope::default()
    };
    let (site, controller) = join(|| slurm.snapshot(&scope), || slurm.controller(false));
    let release = |release: Option<Release>| {
        release.map_or("a release that it does not tell".to_owned(), |it| {
            format!("release {it}")
        })
    };
    let client = site
        .as_ref()
        .ok()
        .and_then(|it| it.client_release)
        .map(|it| format!(", release {it}"));
    let real = format!(
        "The real one is {}{}",
        slurm.program().display(),
        client.unwrap_or_default()
    );
    let database = match site {
        Ok(site) => Check::ok(
            "slurmdbd",
            format!(
                "It answers at {}, on {}",
                site.site,
                release(site.told_release())
            ),
        ),
        Err(error) => Check::fault("slurmdbd", format!("{error:#}"), "systemctl start slurmdbd"),
    };
    let controller = match controller {
        Ok(it) => Check::ok(
            "slurmctld",
            format!(
                "It answers for cluster {}, on {}",
                it.cluster,
                release(it.release)
            ),
        ),
        Err(error) => Check::fault(
            "slurmctld",
            format!("It does not answer: {error:#}"),
            "systemctl start slurmctld",
        ),
    };
    vec![Check::ok("sacctmgr", real), database, controller]
}

fn link() -> Check {
    let all = Vec::from_iter(which::which_all("sacctmgr").into_iter().flatten());
    let folder_of = |path: &Path| word(path.parent().unwrap_or(path));
    match all.iter().position(|it| is_this_program(it)) {
        Some(0) => Check::ok(
            "link",
            format!("{} is this program, and is first on PATH", all[0].display()),
        ),
        Some(at) => Check::fault(
            "link",
            format!(
                "{} is before the link on PATH, so a plain sacctmgr command is not checked",
                all[0].display()
            ),
            format!("export PATH={}:$PATH", folder_of(&all[at])),
        ),
        None => {
            let program = word(&std::env::current_exe().unwrap_or(PROGRAM.into()));
            let is_taken = Path::new("/usr/local/bin/sacctmgr").exists();
            let folder = if is_taken {
                "/opt/safe-sacctmgr"
            } else {
                "/usr/local/bin"
            };
            let mend = format!(
                "mkdir -p {folder} && ln -s {program} {folder}/sacctmgr && export PATH={folder}:$PATH"
            );
            Check::fault(
                "link",
                "There is none on PATH, so a plain sacctmgr command is not checked",
                mend,
            )
        }
    }
}

fn folder(journal: &Journal) -> Check {
    let (path, me) = (journal.path(), logins::me());
    let team = Path::new(config::TEAM_JOURNAL);
    if config::private_journal().as_deref() == Some(path)
        && let Ok(found) = team.metadata()
    {
        let why = format!(
            "{} is used, since you cannot write the team's journal in {}",
            path.display(),
            team.display()
        );
        let mend = format!(
            "usermod -aG {} {}",
            logins::group_name(found.gid()),
            logins::name_of(me)
        );
        return Check::fault("journal", why, mend);
    }
    if !path
        .ancestors()
        .find(|it| it.exists())
        .is_some_and(config::can_write)
    {
        let why = format!(
            "You cannot write {}, so every write is refused",
            path.display()
        );
        let group = path
            .metadata()
            .ok()
            .filter(|it| it.mode() & 0o020 != 0)
            .map(|it| logins::group_name(it.gid()));
        let mend = match group {
            Some(group) => format!("usermod -aG {group} {}", logins::name_of(me)),
            None => format!("install -d -m 3770 -g {PROGRAM} {}", word(path)),
        };
        return Check::fault("journal", why, mend);
    }
    let (uid, gid, mode) = path
        .metadata()
        .map_or((me, 0, 0), |it| (it.uid(), it.gid(), it.mode()));
    let writers = match mode & 0o022 {
        0 => format!("Only {} can write it", logins::name_of(uid)),
        0o020 => format!("The group {} can write it", logins::group_name(gid)),
        _ => "Everybody can write it".to_owned(),
    };
    let text = format!("{} is used. {writers}", path.display());
    match mode & 0o022 {
        0 => Check::ok("journal", text),
        _ if mode & 0o3000 != 0o3000 => Check::fault(
            "journal",
            text + ", and can remove each other's entries",
            format!("chmod g+s,+t {}", word(path)),
        ),
        _ if uid != ROOT => Check::fault(
            "journal",
            text + ", and its owner can remove the entries of others",
            format!("chown root {}", word(path)),
        ),
        _ => Check::ok("journal", text),
    }
}

fn of_entries(invocation: &Invocation, journal: &Journal) -> Result<Vec<Check>> {
    let contents = journal.read()?;
    let look = format!("ls -lR {}", word(journal.path()));
    let mut checks = Vec::from_iter(
        contents
            .gaps()
            .into_iter()
            .map(|it| Check::fault("entries", it.message, &look)),
    );
    let last = journal.last_expire();
    checks.push(match never_expires::silence(last, invocation.now) {
        Some(silence) => Check::fault(
            "expire",
            silence + ", so --until is refused",
            timer(journal),
        ),
        None => Check::ok(
            "expire",
            format!("It last ran at {}", last.map(moment).unwrap_or_default()),
        ),
    });
    let waiting = confirm::waiting(invocation, &contents);
    checks.extend(
        waiting.map(|it| Check::fault("unverified", it.message, format!("sudo {PROGRAM} expire"))),
    );
    let repairs = journal
        .authors()
        .into_iter()
        .filter_map(|author| journal.overdue_repair(author, invocation.now));
    checks.extend(repairs.map(|why| Check::fault("repair", why, format!("sudo {PROGRAM} expire"))));
    let temporaries = invocation.proven_temporaries(&contents, Owner::User(logins::me()))?;
    let causes = journal.still_due();
    for overdue in overdue_change::overdue(&temporaries, invocation.now)
        .filter(|it| it.owner() != Owner::Unverified)
    {
        let cause = causes.get(&overdue.id());
        let mend = cause.map_or(format!("{PROGRAM} expire"), |_| {
            format!("{PROGRAM} undo {}", overdue.id())
        });
        checks.push(Check::fault(
            "overdue",
            overdue_change::finding(overdue, cause).message,
            mend,
        ));
    }
    Ok(checks)
}

/// The packaged timer runs as root, and finds only root's journal.
fn timer(journal: &Journal) -> String {
    let is_shared = journal
        .path()
        .metadata()
        .is_ok_and(|it| journal::others_can_write(&it));
    match is_shared || logins::me() == ROOT {
        true => format!(
            "systemctl enable --now {PROGRAM}-expire.timer && systemctl start {PROGRAM}-expire.service"
        ),
        false => {
            let line = format!(
                "{} expire --yes -Q",
                word(&std::env::current_exe().unwrap_or(PROGRAM.into()))
            );
            format!(
                "{line} && (crontab -l; echo {}) | crontab -",
                shell_word(&format!("*/5 * * * * {line}"))
            )
        }
    }
}

fn team_journal() -> String {
    format!(
        "groupadd -rf {PROGRAM} && install -d -m 3770 -g {PROGRAM} {}",
        config::TEAM_JOURNAL
    )
}

fn word(path: &Path) -> String {
    shell_word(&path.to_string_lossy()).into_owned()
}
