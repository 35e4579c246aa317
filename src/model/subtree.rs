use super::id::{AssocId, RecordId};
use super::name::Name;

/// An account of one cluster, and all under it. The subtree of `root` is the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subtree {
    pub cluster: Name,
    pub top: Name,
}

impl Subtree {
    pub fn is_whole_cluster(&self) -> bool {
        self.top == Name::root()
    }

    pub fn top_id(&self) -> RecordId {
        self.account(&self.top)
    }

    pub fn account(&self, name: &Name) -> RecordId {
        AssocId::of_account(&self.cluster, name).into()
    }
}
