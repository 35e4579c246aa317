//! Data flows one way through the source: no file depends on itself through others.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// Each module may use only the modules before it.
const LAYERS: [&str; 21] = [
    "address_space",
    "text",
    "process",
    "logins",
    "model",
    "finding",
    "input",
    "plan",
    "temporary",
    "in_force",
    "rules",
    "outcome",
    "journal",
    "history",
    "slurm",
    "render",
    "cli",
    "complete",
    "pipeline",
    "link",
    "commands",
];

type Module = Vec<String>;

fn modules() -> BTreeMap<Module, String> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut modules = BTreeMap::new();
    let mut paths: Vec<PathBuf> = vec![root.clone()];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(
                fs::read_dir(path)
                    .unwrap()
                    .map(|entry| entry.unwrap().path()),
            );
            continue;
        }
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let module: Module = relative
            .iter()
            .map(|part| part.to_str().unwrap().to_owned())
            .filter(|part| part != "mod")
            .collect();
        let is_product = !["testing", "lib", "main"].contains(&module[0].as_str())
            && !relative.ends_with("fuzz");
        if is_product {
            let text = fs::read_to_string(&path).unwrap();
            modules.insert(
                module,
                text.split("#[cfg(test)]\nmod tests")
                    .next()
                    .unwrap()
                    .to_owned(),
            );
        }
    }
    modules
}

/// The paths that a module names through `crate::` and `super::`, with braces expanded.
fn paths_in(module: &Module, text: &str) -> Vec<Module> {
    let mut paths = Vec::new();
    for (start, base) in [
        ("crate::", &module[..0]),
        ("super::", &module[..module.len() - 1]),
    ] {
        for (at, _) in text.match_indices(start) {
            let rest = &text[at + start.len()..];
            let end = rest
                .find(|c: char| !c.is_alphanumeric() && !"_:".contains(c))
                .unwrap();
            let (stem, rest) = rest.split_at(end);
            let leaves = rest
                .strip_prefix('{')
                .map_or("", |list| list.split('}').next().unwrap());
            for leaf in leaves
                .split(',')
                .filter(|leaf| leaves.is_empty() || !leaf.trim().is_empty())
            {
                let path = format!("{stem}{}", leaf.trim());
                paths.push(
                    base.iter()
                        .cloned()
                        .chain(path.split("::").map(str::to_owned))
                        .collect(),
                );
            }
        }
    }
    paths
}

/// For each module, those that it uses. A parent uses its children.
fn dependencies() -> BTreeMap<Module, BTreeSet<Module>> {
    let modules = modules();
    let mut all = BTreeMap::new();
    for (module, text) in &modules {
        let children = modules
            .keys()
            .filter(|other| other.starts_with(module) && *other != module);
        let used = paths_in(module, text).into_iter().filter_map(|path| {
            (1..=path.len())
                .rev()
                .map(|length| path[..length].to_vec())
                .find(|start| modules.contains_key(start))
        });
        all.insert(module.clone(), children.cloned().chain(used).collect());
    }
    all
}

fn layer(module: &Module) -> usize {
    LAYERS
        .iter()
        .position(|layer| *layer == module[0])
        .unwrap_or_else(|| panic!("{module:?} is in no layer"))
}

#[test]
fn each_folder_uses_only_those_before_it() {
    let dependencies = dependencies();
    assert!(
        dependencies[&vec!["pipeline".to_owned(), "run".to_owned()]]
            .contains(&vec!["plan".to_owned()])
    );
    for (module, used) in &dependencies {
        for other in used {
            assert!(layer(other) <= layer(module), "{module:?} uses {other:?}");
        }
    }
}

#[test]
fn no_files_use_each_other_in_a_cycle() {
    let mut left = dependencies();
    while let Some(leaf) = left
        .iter()
        .find(|(_, used)| used.iter().all(|other| !left.contains_key(other)))
    {
        let leaf = leaf.0.clone();
        left.remove(&leaf);
    }
    assert!(
        left.is_empty(),
        "some of these form a cycle: {:?}",
        left.keys()
    );
}
