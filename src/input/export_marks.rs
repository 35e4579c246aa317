//! The first and the last line of an export. To sacctmgr they are comments. To us they name the
//! file's scope, and show that it is whole.

use super::dump_syntax::{escaped, unescaped};
use crate::finding::{Code, Finding};
use crate::model::Name;
use crate::text::{PROGRAM, starts_with_ignoring_case, trimmed};

const FIRST: &str = "";
const LAST: &str = "end of ";
const ACCOUNT: &str = "account=";

/// The second line of an export. One that does not speak of wckeys says nothing about them.
pub fn preface(has_wckeys: bool) -> String {
    let wckeys = if has_wckeys { ", with wckeys" } else { "" };
    format!("# Own values only{wckeys}. The first and the last line show that the file is whole.\n")
}

pub fn lists_wckeys(text: &str) -> bool {
    let comments = text
        .lines()
        .filter_map(|line| trimmed(line).strip_prefix('#'));
    comments
        .map(trimmed)
        .any(|comment| starts_with_ignoring_case(comment, "Own values only, with wckeys"))
}

/// The first and the last line for the subtree of this account.
pub fn lines(top: &Name) -> [String; 2] {
    let scope = match *top == Name::root() {
        true => String::new(),
        false => format!(" {ACCOUNT}{}", escaped(top)),
    };
    [FIRST, LAST].map(|start| format!("# {start}{PROGRAM} export{scope}\n"))
}

fn top_in(text: &str, start: &str) -> Option<Name> {
    let words = format!("{start}{PROGRAM} export");
    text.lines().find_map(|line| {
        let comment = trimmed(trimmed(line).strip_prefix('#')?);
        let scope = after(comment, &words)?;
        match scope {
            "" => Some(Name::root()),
            _ => Some(Name::new(&unescaped(after(scope, ACCOUNT)?))),
        }
    })
}

fn after<'a>(text: &'a str, start: &str) -> Option<&'a str> {
    starts_with_ignoring_case(text, start).then(|| trimmed(&text[start.len()..]))
}

/// Returns the top account if the text is an export.
pub fn top(file: &str, text: &str) -> Result<Option<Name>, Box<Finding>> {
    let (top, lacking) = match (top_in(text, FIRST), top_in(text, LAST)) {
        (first, last) if first == last => return Ok(first),
        (Some(first), _) => (first, 1),
        (None, last) => (last.unwrap_or_default(), 0),
    };
    let why = format!(
        "{file} is an export that was cut short: it lacks the line '{}'",
        lines(&top)[lacking].trim_end()
    );
    let help = "export it again, or put that line back if nothing else is missing";
    Err(Finding::new(Code::BAD_INPUT, why).help(help).into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_both_lines_make_an_export() {
        for name in ["root", "chem", "a#b c"].map(Name::new) {
            let [first, last] = lines(&name);
            let whole = format!("{first}Cluster - 'a'\n{last}");
            for text in [&whole, &whole.to_uppercase(), &format!("{whole}User - 'x'")] {
                assert_eq!(top("f", text).unwrap(), Some(name.clone()));
            }
            for end in first.len()..whole.len() - 1 {
                assert!(top("f", &whole[..end]).is_err(), "{}", &whole[..end]);
            }
            assert!(top("f", &whole[first.len()..]).is_err());
        }
        assert_eq!(top("f", "# an export\nCluster - 'a'\n").unwrap(), None);
    }
}
