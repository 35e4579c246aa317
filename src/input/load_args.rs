use std::collections::BTreeSet;

use super::keywords::{Keyword, find, k};
use super::strictness::Strictness;
use super::word::unquoted;
use crate::finding::{Code, Finding};
use crate::model::{Entity, Kind, Name};
use crate::text::quoted;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoadKey {
    Clean,
    Cluster,
    Declarative,
    File,
}

const KEYS: &[Keyword<LoadKey>] = &[
    k("clean", 3, LoadKey::Clean),
    k("cluster", 3, LoadKey::Cluster),
    k("declarative", 3, LoadKey::Declarative),
    k("file", 1, LoadKey::File),
];

#[derive(Clone, Debug, Default)]
pub struct LoadArgs {
    pub file: String,
    pub cluster: Option<Name>,
    pub strictness: Strictness,
}

/// `clean` is about the cluster's associations, and `clean=account,qos,user` about those too.
fn cleaned(list: &str) -> BTreeSet<Kind> {
    let list = list.to_ascii_lowercase().replace("acct", "account");
    let also = [Entity::User, Entity::Account, Entity::Qos]
        .into_iter()
        .filter(|entity| list.contains(entity.word()));
    also.map(Entity::kind).chain([Kind::Association]).collect()
}

impl LoadArgs {
    pub fn parse(words: &[String]) -> Result<Self, Box<Finding>> {
        let mut args = Self::default();
        for word in words {
            let (key, value) = match word.split_once('=') {
                Some((key, value)) => (key, Some(unquoted(value))),
                None => (word.as_str(), None),
            };
            match (find(KEYS, key).map(|keyword| keyword.meaning), value) {
                (_, Some("")) => {
                    let why = format!("{word} is empty: is a shell variable unset?");
                    return Err(Finding::new(Code::EMPTY_NAME, why).into());
                }
                (Some(LoadKey::Clean), _) if args.strictness.spares_root => return Err(both()),
                (Some(LoadKey::Declarative), None) if args.strictness.pruning.is_some() => {
                    return Err(both());
                }
                (Some(LoadKey::Clean), list) => {
                    args.strictness = Strictness::clean(cleaned(list.unwrap_or_default()))
                }
                (Some(LoadKey::Declarative), None) => args.strictness = Strictness::declarative(),
                (Some(LoadKey::Cluster), Some(cluster)) => args.cluster = Some(Name::new(cluster)),
                (Some(LoadKey::File), _) | (_, None) if args.file.is_empty() => {
                    args.file = value.unwrap_or(word).to_owned();
                }
                _ => return Err(usage(format!("load does not take {}", quoted(word)))),
            }
        }
        if args.file.is_empty() {
            return Err(usage("load needs a file".to_owned()));
        }
        Ok(args)
    }
}

fn both() -> Box<Finding> {
    usage("load takes clean or declarative, not both".to_owned())
}

fn usage(why: String) -> Box<Finding> {
    Finding::new(Code::USAGE, why)
        .help("write load FILE [cluster=NAME] [clean | declarative]")
        .into()
}
