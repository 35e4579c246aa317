//! Gives libFuzzer the target that FUZZ_TARGET names. Without a name, it lists the targets.

#![no_main]

use std::sync::LazyLock;
use std::{env, fs, process};

use safe_sacctmgr::fuzz::{Target, targets};

static TARGET: LazyLock<&Target> = LazyLock::new(|| {
    let Ok(name) = env::var("FUZZ_TARGET") else {
        targets().for_each(|target| println!("{}", target.name));
        process::exit(0)
    };
    let target = targets().find(|target| target.name == name);
    target.expect("FUZZ_TARGET names no target")
});

/// libFuzzer starts from the files in this folder, and adds each input that reaches new code.
fn write_samples() {
    let corpus = format!("{}/corpus/{}", env!("CARGO_MANIFEST_DIR"), TARGET.name);
    fs::create_dir_all(&corpus).unwrap();
    for (nth, sample) in TARGET.samples.iter().enumerate() {
        fs::write(format!("{corpus}/sample-{nth}"), sample).unwrap();
    }
}

libfuzzer_sys::fuzz_target!(init: write_samples(), |bytes: &[u8]| (TARGET.run)(bytes));
