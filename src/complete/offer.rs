//! What completion can offer, and where the names for it come from.

use crate::slurm::NameList;
use crate::text::starts_with_ignoring_case;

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

/// The offers in `all` that start with `typed`, in any letter case.
pub(super) fn matching<T: Into<String>, A: Into<String>>(
    typed: &str,
    all: impl IntoIterator<Item = (T, A)>,
) -> Offers {
    let offers = all.into_iter().map(|(text, about)| Offer {
        text: text.into(),
        about: about.into(),
    });
    let list = offers.filter(|offer| starts_with_ignoring_case(&offer.text, typed));
    Offers {
        typed: typed.len(),
        list: list.collect(),
        files: false,
    }
}

pub(super) fn files() -> Offers {
    Offers {
        files: true,
        ..Offers::default()
    }
}

pub(super) fn last_item(list: &str) -> &str {
    list.rsplit(',').next().unwrap_or(list)
}

pub(super) fn listed(list: NameList, value: &str, names: &dyn Names) -> Offers {
    matching(
        last_item(value).trim_start_matches(['+', '-']),
        names.of_site(list).into_iter().map(|name| (name, "")),
    )
}
