//! Name lists: `ada,bo` and `n[01-03,7]`.

use super::word::unquoted;
use crate::finding::{Code, Finding};
use crate::text::quoted;

/// The most names that one list may have. sacctmgr's own ranges stop at 65,536.
pub const MAX_NAMES: usize = 200_000;
/// Slurm's name columns are `tinytext`.
pub const MAX_NAME_BYTES: usize = 255;

fn bad(why: String) -> Finding {
    Finding::new(Code::BAD_NAME, why)
}

/// Returns the names in their own letter case. No name is empty.
pub fn expand(list: &str) -> Result<Vec<String>, Box<Finding>> {
    let list = unquoted(list);
    if list.contains(['"', '\'']) {
        return Err(bad(format!(
            "sacctmgr turns the quote in {} into a backtick",
            quoted(list)
        ))
        .help("leave it out")
        .into());
    }
    let mut names = Vec::new();
    for item in items(list) {
        if item.trim().is_empty() {
            return Err(Finding::new(
                Code::EMPTY_NAME,
                "a name is empty: is a shell variable unset?",
            )
            .into());
        }
        if item.trim() != item {
            return Err(bad(format!(
                "the blank in {} would be part of the name",
                quoted(item)
            ))
            .help("leave it out")
            .into());
        }
        if item
            .split('[')
            .next()
            .is_some_and(|name| name.len() > MAX_NAME_BYTES)
        {
            return Err(bad(format!(
                "Slurm keeps at most {MAX_NAME_BYTES} bytes of a name"
            ))
            .into());
        }
        if item.contains(['[', ']']) {
            range(item, &mut names).ok_or_else(|| {
    bad(format!("{} is not a usable range", quoted(item)))
       .help(format!("write a range as name[1-5,8], at the end of the name, for at most {MAX_NAMES} names"))
})?;
        } else {
            names.push(item.to_owned());
        }
    }
    Ok(names)
}

/// Cuts the list at the commas outside brackets.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let mut in_range = false;
    list.split(move |c: char| {
        in_range = c == '[' || in_range && c != ']';
        c == ',' && !in_range
    })
}

fn number(text: &str) -> Option<u32> {
    if text.len() > 20 || text.starts_with('+') {
        return None;
    }
    text.parse().ok()
}

fn range(item: &str, names: &mut Vec<String>) -> Option<()> {
    let (prefix, parts) = item
        .strip_suffix(']')?
        .split_once('[')
        .filter(|(prefix, _)| !prefix.contains(']'))?;
    for part in parts.split(',') {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        let (low, high) = (number(first)?, number(last)?);
        if low > high || names.len() + (high - low) as usize >= MAX_NAMES {
            return None;
        }
        names.extend((low..=high).map(|n| format!("{prefix}{n:0width$}", width = first.len())));
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_keep_their_padding() {
        assert_eq!(
            expand("'Ada,n[08-10,3],x'").unwrap(),
            ["Ada", "n08", "n09", "n10", "n3", "x"]
        );
    }

    #[test]
    fn what_sacctmgr_would_read_differently_is_refused() {
        for list in [
            "",
            "a,",
            ",a",
            "a,,b",
            "a, b",
            "n[1-2]x",
            "n[2-1]",
            "n[1-",
            "n[1-4000000000]",
            "o'neil",
        ] {
            assert!(expand(list).is_err(), "{list}");
        }
    }
}
