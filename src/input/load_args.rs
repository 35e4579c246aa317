//! The words after `load`.

use super::keywords::{Keyword, find, k};
use super::word::unquoted;
use crate::finding::{Code, Finding};
use crate::model::{Entity, Name};
use crate::text::quoted;

#[derive(Clone, Copy, PartialEq, Eq)]
enum LoadKey {
    Clean,
    Cluster,
    File,
}

const KEYS: &[Keyword<LoadKey>] = &[
    k("clean", 3, LoadKey::Clean),
    k("cluster", 3, LoadKey::Cluster),
    k("file", 1, LoadKey::File),
];

#[derive(Clone, Debug, Default)]
pub struct LoadArgs {
    pub file: String,
    pub cluster: Option<Name>,
    pub clean: Option<Clean>,
}

/// The cluster is deleted first.
#[derive(Clone, Debug, Default)]
pub struct Clean {
    /// And every record of these: `clean=account,qos,user`.
    pub also: Vec<Entity>,
}

impl Clean {
    fn parse(list: &str) -> Self {
        let list = list.to_ascii_lowercase().replace("acct", "account");
        let mut also = vec![Entity::User, Entity::Account, Entity::Qos];
        also.retain(|entity| list.contains(entity.word()));
        Self { also }
    }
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
                    return Err(Finding::new(Code::EmptyName, why).into());
                }
                (Some(LoadKey::Clean), list) => {
                    args.clean = Some(Clean::parse(list.unwrap_or_default()))
                }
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

fn usage(why: String) -> Box<Finding> {
    Finding::new(Code::Usage, why)
        .help("write load FILE [cluster=NAME] [clean]")
        .into()
}
