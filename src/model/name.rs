use std::borrow::Borrow;
use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Deref;
use std::sync::Arc;

/// Names compare without their letter case, as they do in Slurm's database.
#[derive(Clone, Debug, Default)]
pub struct Name(Arc<str>);

impl Name {
    /// Keeps the letter case, for a name that Slurm holds or will hold with capitals.
    pub fn as_stored(name: &str) -> Self {
        if name.is_empty() {
            Self::default()
        } else {
            Self(name.into())
        }
    }

    /// Turns the name into lower case, as sacctmgr does with most typed names.
    pub fn new(name: &str) -> Self {
        if has_capitals(name) {
            Self(name.to_ascii_lowercase().into())
        } else {
            Self::as_stored(name)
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

    /// After it deletes a user's association, sacctmgr cuts the name at the first unusual character,
    /// and deletes the user of that shorter name if that one has no association.
    pub fn is_cut_after_delete(&self) -> bool {
        self.contains(|c: char| !c.is_ascii_alphanumeric() && !"_.@-".contains(c))
    }

    /// Whether a condition can hold this name. sacctmgr takes these characters for syntax.
    pub fn is_addressable(&self) -> bool {
        !self.starts_with('=') && !self.contains([',', '[', ']', '"', '\''])
    }
}

fn has_capitals(name: &str) -> bool {
    name.bytes().any(|byte| byte.is_ascii_uppercase())
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.0.eq_ignore_ascii_case(&other.0)
    }
}

impl Eq for Name {}

impl Hash for Name {
    fn hash<H: Hasher>(&self, state: &mut H) {
        if has_capitals(self) {
            self.to_ascii_lowercase().hash(state)
        } else {
            self.0.hash(state)
        }
    }
}

impl Ord for Name {
    /// The names of one read are shared, and most names that are compared are the same.
    fn cmp(&self, other: &Self) -> Ordering {
        if Arc::ptr_eq(&self.0, &other.0) {
            return Ordering::Equal;
        }
        let [own, others] =
            [self, other].map(|name| name.bytes().map(|byte| byte.to_ascii_lowercase()));
        own.cmp(others)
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

/// A lookup by `&str` is right only among names in lower case, such as those of QOS and TRES.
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
