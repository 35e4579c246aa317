//! The lines of a `sacctmgr dump` file: `Kind - 'name':Key=value:Key=value`.

use super::command;
use super::script::after_program;
use super::table_header::MAX_LINES_ABOVE;
use super::word::unquoted;
use crate::text::{is_blank, is_hazard, trimmed};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Cluster,
    Parent,
    Account,
    User,
    Qos,
}

#[derive(Debug, PartialEq)]
pub struct DumpLine {
    pub kind: LineKind,
    pub name: String,
    pub options: Vec<String>,
}

fn kind(line: &str) -> Option<(LineKind, &str)> {
    let (word, rest) = line.split_once('-')?;
    let kind = match trimmed(word).to_ascii_lowercase().as_str() {
        "cluster" | "machine" => LineKind::Cluster,
        "parent" => LineKind::Parent,
        "account" | "project" => LineKind::Account,
        "user" => LineKind::User,
        "qos" => LineKind::Qos,
        _ => return None,
    };
    Some((kind, rest.trim()))
}

/// Judges by most of the first lines, since a title may stand above a dump, or look like a line of one.
pub fn is_dump(text: &str) -> bool {
    let (records, others): (Vec<_>, Vec<_>) =
        logical(text).take(MAX_LINES_ABOVE).partition(|(_, line)| {
            line.split_once('-')
                .is_some_and(|(_, rest)| rest.starts_with(is_blank))
                && kind(line).is_some()
        });
    !records.is_empty() && records.len() >= others.len()
}

/// Reads each line, and gives it with its number, or says why it cannot be read.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, Result<DumpLine, &'static str>)> {
    logical(text)
        .skip_while(|(_, line)| is_title(line))
        .map(|(number, line)| (number, read(&line)))
}

/// A title is skipped, so nothing counts as one that might be a mistyped record or a command.
fn is_title(line: &str) -> bool {
    let words: Vec<String> = line.split_whitespace().take(8).map(str::to_owned).collect();
    let names_record = matches!(&words[..], [word, _] if kind(&format!("{word}-")).is_some())
        || matches!(&words[..], [_, dash, _] if dash == "-");
    kind(line).is_none()
        && !names_record
        && !line.contains('=')
        && !line.ends_with(['\'', '"'])
        && after_program(&words).is_none()
        && command::object(&words).is_none()
}

/// Joins continued lines, and drops comments.
fn logical(text: &str) -> impl Iterator<Item = (usize, String)> {
    let mut physical = text.lines().enumerate();
    std::iter::from_fn(move || {
        while let Some((index, first)) = physical.next() {
            let mut line = trimmed(first).to_owned();
            while !line.starts_with('#') && line.ends_with('\\') {
                line.pop();
                line += physical.next().map_or("", |(_, next)| trimmed(next));
            }
            if !line.is_empty() && !line.starts_with('#') {
                return Some((index + 1, line));
            }
        }
        None
    })
}

fn read(line: &str) -> Result<DumpLine, &'static str> {
    let (kind, rest) = kind(line)
        .ok_or("a line of a dump starts with Cluster, Parent, Account, User or QOS, and a '-'")?;
    let mut fields = fields(rest)?.into_iter();
    let name = unescaped(unquoted(&fields.next().unwrap_or_default()));
    if name.is_empty() {
        return Err("the name is empty");
    }
    Ok(DumpLine {
        kind,
        name,
        options: fields
            .filter(|field| !field.is_empty())
            .map(|field| unescaped(&field))
            .collect(),
    })
}

/// Cuts at colons, but not at those that dump itself leaves unquoted in `gres/gpu:a100=2`, nor in `1:00:00`.
fn fields(text: &str) -> Result<Vec<String>, &'static str> {
    let mut parts = vec![String::new()];
    let (mut quote, mut is_escaped) = (None, false);
    for c in text.chars() {
        let follows_backslash = is_escaped;
        is_escaped = c == '\\' && !follows_backslash;
        match (quote, c) {
            (None, '#') if !follows_backslash => break,
            (None, ':') => {
                parts.push(String::new());
                continue;
            }
            (None, '\'' | '"') => quote = Some(c),
            (Some(open), c) if open == c => quote = None,
            _ => {}
        }
        if let Some(part) = parts.last_mut() {
            part.push(c);
        }
    }
    if quote.is_some() {
        return Err("a quote is not closed");
    }
    let mut fields: Vec<String> = Vec::new();
    for part in parts.iter().map(|part| trimmed(part)) {
        let is_option = part
            .split_once('=')
            .is_some_and(|(key, _)| key.starts_with(char::is_alphabetic) && !key.contains(','));
        match fields.get_mut(1..).and_then(<[String]>::last_mut) {
            Some(last) if !part.is_empty() && (!is_option || ends_in_tres_name(last)) => {
                last.push(':');
                last.push_str(part);
            }
            _ => fields.push(part.to_owned()),
        }
    }
    Ok(fields)
}

fn ends_in_tres_name(field: &str) -> bool {
    let item = field
        .rsplit([',', '='])
        .next()
        .unwrap_or_default()
        .to_ascii_lowercase();
    item.starts_with("gres/") && !item.contains(':') && !item.ends_with(['\'', '"'])
}

/// Makes the text fit to stand in quotes. sacctmgr knows `\#` and `\\`, and has no way to write the other escapes.
pub fn escaped(text: &str) -> String {
    let mut result = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '#' | '\\' => result.extend(['\\', c]),
            _ if c == '\'' || is_hazard(c) => result.extend(c.escape_unicode()),
            _ => result.push(c),
        }
    }
    result
}

/// A backslash that starts none of our escapes stays, since `dump` escapes nothing.
pub fn unescaped(text: &str) -> String {
    let (mut result, mut rest) = (String::with_capacity(text.len()), text);
    while let Some((before, after)) = rest.split_once('\\') {
        let (c, next) = escape_in(after).unwrap_or(('\\', after));
        result.push_str(before);
        result.push(c);
        rest = next;
    }
    result + rest
}

/// Reads the escape that follows a backslash, and returns its character and the rest of the text.
fn escape_in(text: &str) -> Option<(char, &str)> {
    if let Some(rest) = text.strip_prefix(['#', '\\']) {
        return text.chars().next().zip(Some(rest));
    }
    let digits = text.strip_prefix("u{")?;
    let (code, rest) = digits.split_at(digits.find(|c: char| !c.is_ascii_hexdigit())?);
    let c = char::from_u32(u32::from_str_radix(code, 16).ok()?).filter(|c| *c != '\0');
    c.zip(rest.strip_prefix('}'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_is_skipped_and_a_mistyped_record_is_not() {
        for (first, is_skipped) in [
            ("Accounts of alpha - 26.12.2026", true),
            ("Bob's cluster", true),
            ("QSO - fast", false),
            ("QOS fast", false),
            ("QOS fast:Priority=1", false),
            ("OQS: 'fast'", false),
            ("sacctmgr -i add qos fast", false),
            ("delete user ada", false),
        ] {
            let text = format!("{first}\n\nCluster - 'a'\n");
            assert!(is_dump(&text));
            assert_eq!(lines(&text).all(|it| it.1.is_ok()), is_skipped, "{first}");
        }
        assert!(!is_dump("Account - limits\nUser,MaxJobs\nada,1\n"));
    }

    #[test]
    fn only_a_separator_cuts() {
        let line = read("User - 'a-b':Description='x:#y':GrpTRES=cpu=1,gres/gpu:1g.5gb=2,gres/gpu:a100=2:MaxWall=1:00:00:QOS='n' # c").unwrap();
        assert_eq!(line.name, "a-b");
        assert_eq!(
            line.options,
            [
                "Description='x:#y'",
                "GrpTRES=cpu=1,gres/gpu:1g.5gb=2,gres/gpu:a100=2",
                "MaxWall=1:00:00",
                "QOS='n'"
            ]
        );
    }
}
