use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt;

use super::name::Name;

/// Above this amount, a value cannot be told from a negative one that wrapped.
pub const MAX_TRES: u64 = i64::MAX as u64;

/// A trackable resource by its lower-case name: `cpu`, `gres/gpu:a100`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tres(Name);

pub type Amounts = BTreeMap<Tres, u64>;

#[derive(Clone, Debug)]
pub struct SiteTres {
    /// The id of a TRES that the site has added is known only from the full TRES list.
    pub id: Option<u32>,
    pub tres: Tres,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Count,
    Megabytes,
    Bytes,
}

impl Tres {
    pub const GPU: &str = "gres/gpu";
    /// These TRES are parts of a card, and no GPU limit counts them.
    pub const SHARED_GPU: [&str; 2] = ["gres/shard", "gres/mps"];
    /// The TRES that every site has, in the order of their ids, which are 1 to 8.
    pub const BUILT_IN: [&str; 8] = [
        "cpu", "mem", "energy", "node", "billing", "fs/disk", "vmem", "pages",
    ];

    pub fn new(name: &str) -> Self {
        Self(Name::new(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_built_in(&self) -> bool {
        Self::BUILT_IN.contains(&self.as_str())
    }

    pub fn gpu_type(&self) -> Option<&str> {
        self.0.strip_prefix("gres/gpu:")
    }

    /// `gres/gpumem` and `gres/gpuutil` are not GPUs.
    pub fn is_gpu(&self) -> bool {
        self.as_str() == Self::GPU || self.gpu_type().is_some()
    }

    /// Whether `other` counts as this TRES, because it is the same or is a type of it.
    pub fn covers(&self, other: &Tres) -> bool {
        (other.as_str().strip_prefix(self.as_str()))
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(':'))
    }

    /// Where this TRES is not among the amounts, it is the sum of its types.
    pub fn amount_in(&self, amounts: &Amounts) -> u64 {
        amounts.get(self).copied().unwrap_or_else(|| {
            let types = amounts.iter().filter(|(own, _)| self.covers(own));
            types.map(|(_, count)| *count).fold(0, u64::saturating_add)
        })
    }

    pub fn unit(&self) -> Unit {
        match self.as_str() {
            "mem" | "gres/gpumem" => Unit::Megabytes,
            "vmem" => Unit::Bytes,
            name if name.starts_with("bb/") => Unit::Megabytes,
            name if name.starts_with("fs/") || name.starts_with("ic/") => Unit::Bytes,
            _ => Unit::Count,
        }
    }
}

impl Borrow<str> for Tres {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl From<Name> for Tres {
    fn from(name: Name) -> Self {
        Self(name)
    }
}

impl fmt::Display for Tres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
