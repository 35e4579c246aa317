//! A user, account, cluster, partition or QOS name.

use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

/// In lower case, since Slurm's database ignores case.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Name(Arc<str>);

impl Name {
    pub fn new(name: &str) -> Self {
        if name.is_empty() {
            Self::default()
        } else if name.bytes().any(|byte| byte.is_ascii_uppercase()) {
            Self(name.to_ascii_lowercase().into())
        } else {
            Self(name.into())
        }
    }

    /// The top account of every cluster, and the user that each cluster starts with.
    pub fn root() -> Self {
        Self::new("root")
    }

    pub fn join<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
        let names: Vec<&str> = names.into_iter().map(Name::as_str).collect();
        names.join(",")
    }

    /// From a comma list that Slurm printed.
    pub fn list(text: &str) -> Vec<Name> {
        text.split(',')
            .filter(|name| !name.is_empty())
            .map(Name::new)
            .collect()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn unless_empty(&self) -> Option<String> {
        (!self.is_empty()).then(|| self.to_string())
    }

    /// Whether a condition can name it: sacctmgr takes these characters for syntax.
    pub fn is_addressable(&self) -> bool {
        !self.starts_with('=') && !self.contains([',', '[', ']', '"', '\''])
    }
}

impl Ord for Name {
    /// The names of one read are shared, and most that are compared are the same.
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            Ordering::Equal
        } else {
            self.0.cmp(&other.0)
        }
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Deref for Name {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Name {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
