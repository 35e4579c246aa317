//! What slurmdbd lets a caller do who is not an administrator.

use super::name::Name;
use super::value::Names;

#[derive(Clone, Debug, Default)]
pub struct Rights {
    pub user: Name,
    pub is_operator: bool,
    /// The accounts that the user coordinates, with those that come from a parent account.
    pub accounts: Names,
}

impl Rights {
    pub fn is_only_coordinator(&self) -> bool {
        !self.is_operator && !self.accounts.is_empty()
    }
}
