//! What completion can offer, and where the names for it come from.

use crate::slurm::NameList;

pub const SCRIPTS: [(&str, &str); 3] = [
    ("bash", include_str!("../../completions/safe-sacctmgr.bash")),
    ("zsh", include_str!("../../completions/_safe-sacctmgr")),
    ("fish", include_str!("../../completions/safe-sacctmgr.fish")),
];

#[derive(Debug)]
pub struct Offer {
    pub text: String,
    pub about: String,
}

/// What may take the place of the last `typed` bytes of the word.
#[derive(Debug, Default)]
pub struct Offers {
    pub typed: usize,
    pub list: Vec<Offer>,
    pub files: bool,
}

pub trait Names {
    fn of_site(&self, list: NameList) -> Vec<String>;
    /// Each journal id with its command, latest first.
    fn of_journal(&self) -> Vec<(String, String)>;
}
