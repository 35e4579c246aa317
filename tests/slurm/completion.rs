//! Real Tab presses in bash, zsh and fish.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::{OURS, Site, Terminal, eventually, run, tool};

/// An interactive shell in which our program only notes its arguments, unless it is asked to complete.
fn shell(site: &Site, name: &str) -> Terminal {
    std::fs::remove_file(site.home("bin/safe-sacctmgr")).unwrap();
    site.stand_in(
        "safe-sacctmgr",
        &format!("[[ $1 != *complet* ]] || exec {OURS} \"$@\"\nprintf '<%s>' \"$@\" >got.new; mv got.new got"),
    );
    let program = tool(name);
    let mut command = site.program(&program);
    command.env("TERM", "xterm").env("COLUMNS", "200");
    let alias = "alias sacctmgr=safe-sacctmgr";
    match name {
        "bash" => {
            site.write(
                "rc",
                format!("{alias}; . <(safe-sacctmgr completions bash); PS1='ready> '"),
            );
            command.args(["--rcfile", "rc"]);
        }
        "zsh" => {
            // An unpacked zsh has to be told where its parts are.
            let usr = program
                .canonicalize()
                .unwrap()
                .ancestors()
                .nth(2)
                .unwrap()
                .display()
                .to_string();
            let parts = format!(
                "module_path=({usr}/lib/*/zsh/$ZSH_VERSION(N) $module_path); fpath=(~/functions {usr}/share/zsh/functions/**/*(N/) $fpath)"
            );
            site.shell("mkdir functions; safe-sacctmgr completions zsh >functions/_safe-sacctmgr")
                .exits(0);
            site.write(
                ".zshrc",
                format!("{parts}\n{alias}; autoload compinit; compinit -u; PS1='ready> '"),
            );
            command.arg("-d");
        }
        _ => {
            // Without this folder, fish reads every man page of the machine in a process that outlives the test.
            site.shell("mkdir -p {.local/share,.cache}/fish/generated_completions")
                .exits(0);
            command.args([
                "-C",
                &format!("{alias}; safe-sacctmgr completions fish | source; function fish_prompt; echo 'ready> '; end"),
            ]);
        }
    }
    let mut terminal = Terminal::run(command);
    terminal.until("ready>");
    terminal
}

fn completes(name: &str) {
    let site = Site::private(Site::newest());
    site.raw("add user 'x$(touch>ran);y z' account=chem cluster=alpha");
    site.ours("-y modify user ada set MaxJobs=1").exits(0);
    site.write("my batch", "");
    // On a busy machine the first look at Slurm may miss its deadline.
    for (line, wanted) in [
        ("m u ada set MaxTRES=", "a100"),
        ("m u ", "ada"),
        ("limits account=", "chem"),
        ("limits partition=", "short"),
        ("limits qos=", "normal"),
    ] {
        eventually("names in the cache", 120, || {
            site.ours(&format!("__complete fish 's {line}'"))
                .stdout
                .contains(wanted)
                .then_some(())
        });
    }
    let mut terminal = shell(&site, name);
    for (keys, arguments) in [
        (
            "safe-sacctmgr mod\tus\tad\tse\tMaxTRES=cpu=4,gres/gpu:p\t2",
            "<modify><user><ada><set><MaxTRES=cpu=4,gres/gpu:p100=2>",
        ),
        (
            "sacctmgr m q work\tset maxtresperu\tbil\t1",
            "<m><q><workgroup><set><MaxTRESPerUser=billing=1>",
        ),
        (
            "sacctmgr m u ada set 'GrpTRES=cpu=4,GRES/GPU:K\t",
            "<m><u><ada><set><GrpTRES=cpu=4,gres/gpu:k4200=>",
        ),
        (
            "sacctmgr m u ada set GrpTRES=\"cpu=4,lic\t",
            "<m><u><ada><set><GrpTRES=cpu=4,license/matlab=>",
        ),
        (
            "sacctmgr limits user=ada,x\tacc\tph\tpartition=s\t",
            "<limits><user=ada,x$(touch>ran);y z><account=physics><partition=short>",
        ),
        (
            "sacctmgr undo \t--dry\t--allow zero\t",
            "<undo><1><--dry-run><--allow><zero-limit>",
        ),
        ("sacctmgr apply my\t", "<apply><my batch>"),
    ] {
        for part in keys.split_inclusive('\t') {
            terminal.types(part);
        }
        // The shells differ in which quotes they leave open.
        let quote = keys
            .chars()
            .find(|c| "'\"".contains(*c))
            .filter(|quote| name == "zsh" && *quote == '\'' || name == "fish" && *quote == '"');
        terminal.types(&format!("{}\r", String::from_iter(quote)));
        let got = eventually(keys, 30, || {
            terminal.drain();
            std::fs::read_to_string(site.home("got")).ok()
        });
        assert_eq!(got.to_lowercase(), arguments.to_lowercase(), "{keys:?}");
        std::fs::remove_file(site.home("got")).unwrap();
    }
    assert!(!site.home("ran").exists());
    terminal
        .types("sacctmgr m u ada set GrpTRES\t\t")
        .until(if name == "bash" {
            "GrpTRESRunMins="
        } else {
            "all running jobs together"
        });
}

#[test]
fn in_bash() {
    completes("bash");
}

#[test]
fn in_zsh() {
    completes("zsh");
}

#[test]
fn in_fish() {
    completes("fish");
}

#[test]
fn names_are_cached_and_a_dead_slurm_costs_one_short_wait() {
    let site = Site::any();
    let tab = |command: &mut Command| run(command, b"").exits(0).screen();
    let line = || site.command("__complete bash 's modify user ada set MaxTRES=gres/gpu' gres/gpu");
    site.stand_in("sacctmgr", "echo >>calls; echo noise >&2; exec sleep 60");
    let started = Instant::now();
    assert_eq!(
        [tab(&mut line()), tab(&mut line())],
        ["status 0\n--- stdout\nwords\ngres/gpu=\n--- stderr\n"; 2]
    );
    assert!(started.elapsed() < Duration::from_secs(10));
    assert_eq!(site.read("calls").len(), 1);
    tab(line().env("SLURM_CONF", site.home("another site")));
    assert_eq!(site.read("calls").len(), 2);
}
