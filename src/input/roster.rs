//! A list of people for one account: one login a line, or a table in which one column has the logins.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::decode;
use super::names::MAX_NAME_BYTES;
use super::rows::{self, CsvRow};
use super::size::{self, MAX_RECORDS, too_many};
use super::table_header::{DELIMITERS, MAX_LINES_ABOVE};
use crate::finding::{Code, Finding, Place};
use crate::model::{AssocId, Key, Name, RecordId, Value};
use crate::text::{counted, is_blank, is_hazard, quoted, some_of};

/// A column with one of these titles has logins, and nothing else.
const LOGIN_TITLES: [&str; 14] = [
    "user",
    "users",
    "username",
    "usernames",
    "login",
    "logins",
    "loginname",
    "loginid",
    "netid",
    "unixname",
    "unixlogin",
    "sisloginid",
    "userlogin",
    "benutzername",
];
/// These may be the title of logins too, but only where there is no other column.
const LONE_TITLES: [&str; 13] = [
    "userid",
    "uid",
    "id",
    "name",
    "names",
    "account",
    "member",
    "members",
    "student",
    "students",
    "roster",
    "people",
    "participants",
];
#[derive(Default)]
pub struct Roster {
    pub account: Name,
    /// With no cluster, each cluster that has the account counts.
    pub clusters: Vec<Name>,
    /// The logins, in the letter case of the file.
    pub logins: BTreeSet<Name>,
    pub findings: Vec<Finding>,
    pub prunes: bool,
    /// The users who have jobs in the account, each as the association without a partition.
    pub busy: BTreeSet<AssocId>,
    /// The blocks that an earlier roster has set, each with the own value that it replaced.
    pub blocks: Vec<(RecordId, Key, Option<Value>)>,
}

/// Where the logins stand in a file.
struct Layout {
    delimiter: u8,
    /// The line of the header, or 0 if there is none.
    header: usize,
    titles: Vec<String>,
    column: usize,
}

impl Roster {
    pub fn read(
        file: &str,
        bytes: &[u8],
        account: Name,
        column: Option<&str>,
    ) -> Result<Self, Box<Finding>> {
        let file: Arc<str> = file.into();
        let text = decode::text(&file, bytes)?;
        let layout = Layout::find(&file, &text, column)?;
        let rows = || layout.rows(&text);
        if size::past(MAX_RECORDS, &text, rows).is_some() {
            return Err(too_many("names", MAX_RECORDS, "users").into());
        }
        let mut roster = Self {
            account,
            ..Self::default()
        };
        let of_accounts = layout.account_column(&text, &roster.account, column.is_some())?;
        let mut of_others = 0;
        for row in rows() {
            match of_accounts.map(|at| Name::new(cell(&row, at))) {
                Some(other)
                    if other != roster.account && !other.is_empty() && !row.has_open_quote =>
                {
                    of_others += 1
                }
                _ => roster.add(&layout, &row, Place::new(&file, row.line)),
            }
        }
        if of_others > 0 {
            let why = format!(
                "left out, since they name another account: {}",
                counted(of_others, "row")
            );
            roster.findings.push(Finding::new(Code::SKIPPED, why));
        }
        Ok(roster)
    }

    fn add(&mut self, layout: &Layout, row: &CsvRow, place: Place) {
        let login = cell(row, layout.column);
        let width = row
            .cells
            .iter()
            .rposition(|it| !it.is_empty())
            .map_or(0, |last| last + 1);
        let is_above_all =
            layout.header == 0 && self.logins.is_empty() && row.line <= MAX_LINES_ABOVE;
        let finding = if row.has_open_quote {
            Finding::new(
                Code::BAD_INPUT,
                "a quote is not closed in this row, and would take in the rows below",
            )
            .help("close it")
        } else if is_above_all && (!is_login(login) || width > 1) {
            Finding::new(
                Code::SKIPPED,
                format!("{} is taken for a title", quoted(login)),
            )
        } else if width > layout.titles.len().max(1) {
            let why = format!(
                "the row has {width} cells, and the header {}",
                layout.titles.len().max(1)
            );
            Finding::new(Code::BAD_INPUT, why)
                .help("check its separators; a cell that holds one needs quotes")
        } else if login.is_empty() {
            Finding::new(Code::SKIPPED, "the row has no login, and is left out")
                .into_warning(Code::SKIPPED)
        } else if !is_login(login) {
            Finding::new(Code::BAD_NAME, format!("{} is not a login", quoted(login)))
                .help("correct the row, or put a # before it")
        } else {
            self.logins.insert(Name::as_stored(login));
            return;
        };
        self.findings.push(finding.at(Some(&place)));
    }
}

fn cell(row: &CsvRow, column: usize) -> &str {
    row.cells.get(column).map_or("", String::as_str)
}

fn is_login(text: &str) -> bool {
    let is_syntax = |c: char| is_blank(c) || is_hazard(c) || ",;|:=[]()\"'/*".contains(c);
    (1..=MAX_NAME_BYTES).contains(&text.len())
        && !text.contains(is_syntax)
        && !text.starts_with(['-', '+'])
}

fn usual(title: &str) -> String {
    String::from_iter(title.chars().filter(|it| it.is_alphanumeric())).to_lowercase()
}

impl Layout {
    fn find(file: &Arc<str>, text: &str, wanted: Option<&str>) -> Result<Self, Box<Finding>> {
        let with_text = text
            .lines()
            .enumerate()
            .filter(|(_, line)| line.contains(char::is_alphanumeric));
        let last = with_text
            .take(2 * MAX_LINES_ABOVE)
            .last()
            .map_or(0, |(at, _)| at);
        let start = String::from_iter(text.split_inclusive('\n').take(last + 1));
        let (delimiter, width) = widest(&start);
        let rows = Vec::from_iter(rows::read(&start, delimiter).filter(|row| filled(row) > 0));
        let is_wanted = |title: &String| match wanted {
            Some(wanted) => usual(title) == usual(wanted),
            None => LOGIN_TITLES.contains(&&*usual(title)),
        };
        let layout = |row: &CsvRow, column| Self {
            delimiter,
            header: row.line,
            titles: row.cells.clone(),
            column,
        };
        // A title may have the same words as a column, so the header is as wide as the rows below it.
        for row in rows
            .iter()
            .filter(|row| filled(row) >= width.min(2))
            .take(MAX_LINES_ABOVE)
        {
            let columns =
                Vec::from_iter((0..row.cells.len()).filter(|at| is_wanted(&row.cells[*at])));
            match columns[..] {
                [] => {}
                [column] => return Ok(layout(row, column)),
                _ => {
                    return Err(unclear(
                        file,
                        row,
                        "several columns may have the logins".to_owned(),
                    ));
                }
            }
            // Below a login, such a word is the name of a user.
            if width == 1
                && wanted.is_none()
                && row.cells.iter().any(|it| is_login(it))
                && !is_title_above(row, &rows)
            {
                break;
            }
        }
        let header = rows.iter().find(|row| filled(row) >= width);
        match (header, wanted) {
            (Some(row), Some(wanted)) => Err(unclear(
                file,
                row,
                format!("no column has the title {}", quoted(wanted)),
            )),
            (Some(row), None) if width > 1 => Err(unclear(
                file,
                row,
                "it is not certain which column has the logins".to_owned(),
            )),
            _ => {
                let first = rows
                    .iter()
                    .find(|row| filled(row) == 1 && row.cells.iter().any(|it| is_login(it)));
                let column = first
                    .and_then(|row| row.cells.iter().position(|it| !it.is_empty()))
                    .unwrap_or(0);
                Ok(
                    match first.filter(|row| LONE_TITLES.contains(&&*usual(cell(row, column)))) {
                        Some(row) => layout(row, column),
                        None => Self {
                            delimiter,
                            header: 0,
                            titles: vec![String::new(); column + 1],
                            column,
                        },
                    },
                )
            }
        }
    }

    /// The rows below the header, but for empty rows, comments, ruled lines and the header of another page.
    fn rows(&self, text: &str) -> impl Iterator<Item = CsvRow> {
        let above: usize = text
            .split_inclusive('\n')
            .take(self.header)
            .map(str::len)
            .sum();
        let rows = rows::read(&text[above..], self.delimiter).filter(|row| {
            let first = row.cells.iter().find(|it| it.contains(|c| c != '-'));
            row.has_open_quote
                || first.is_some_and(|it| !it.starts_with('#')) && row.cells != self.titles
        });
        rows.map(|row| CsvRow {
            line: row.line + self.header,
            ..row
        })
    }

    /// A table such as `User,Account` may have the members of several accounts.
    fn account_column(
        &self,
        text: &str,
        account: &Name,
        is_chosen: bool,
    ) -> Result<Option<usize>, Box<Finding>> {
        let Some(at) = self
            .titles
            .iter()
            .position(|it| usual(it) == "account")
            .filter(|at| *at != self.column)
        else {
            return Ok(None);
        };
        let named = BTreeSet::from_iter(
            self.rows(text)
                .map(|row| Name::new(cell(&row, at)))
                .filter(|it| !it.is_empty()),
        );
        if named.contains(account) {
            return Ok(Some(at));
        }
        if is_chosen || named.is_empty() {
            return Ok(None);
        }
        let why = format!(
            "no row has {account} in the column Account, which has {}",
            some_of(named.iter().map(|it| quoted(it)), 5)
        );
        let help = format!(
            "if all rows are meant, add --column {}",
            crate::text::shell_word(&self.titles[self.column])
        );
        Err(Finding::new(Code::BAD_INPUT, why).help(help).into())
    }
}

fn filled(row: &CsvRow) -> usize {
    row.cells.iter().filter(|it| !it.is_empty()).count()
}

/// A title of one word, such as `CS101`, stands directly above the header.
fn is_title_above(row: &CsvRow, rows: &[CsvRow]) -> bool {
    let next = rows.iter().find(|it| it.line > row.line);
    rows[0].line == row.line
        && next.is_some_and(|it| {
            it.cells
                .iter()
                .any(|it| LOGIN_TITLES.contains(&&*usual(it)))
        })
}

/// The separator that gives most rows the most cells, with that number of cells.
fn widest(text: &str) -> (u8, usize) {
    let widths = DELIMITERS.map(|delimiter| {
        let rows = rows::read(text, delimiter).filter(|row| !cell(row, 0).starts_with('#'));
        let mut widths = Vec::from_iter(rows.map(|row| filled(&row)).filter(|it| *it > 0));
        widths.sort_unstable();
        (
            widths.get(widths.len() / 2).copied().unwrap_or(1),
            text.bytes().any(|it| it == delimiter),
            delimiter,
        )
    });
    // Among equals the earlier one wins, since a comma is more likely a part of a name.
    let best = widths
        .into_iter()
        .rev()
        .max_by_key(|(width, is_used, _)| (*width, *is_used));
    best.map_or((b',', 1), |(width, _, delimiter)| (delimiter, width))
}

fn unclear(file: &Arc<str>, header: &CsvRow, why: String) -> Box<Finding> {
    let titles = some_of(
        header
            .cells
            .iter()
            .filter(|it| !it.is_empty())
            .map(|it| quoted(it)),
        40,
    );
    let finding = Finding::new(Code::BAD_INPUT, format!("{why}; the columns are {titles}"));
    let help = "name one with --column NAME. If that line is no header, put a header above it";
    finding
        .help(help)
        .at(Some(&Place::new(file, header.line)))
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &[u8], column: Option<&str>) -> Result<String, String> {
        let roster =
            Roster::read("file", text, Name::new("chem"), column).map_err(|it| it.message)?;
        match roster.findings.iter().find(|it| it.is_error()) {
            Some(error) => Err(error.message.clone()),
            None => Ok(Name::join(&roster.logins).to_lowercase()),
        }
    }

    #[test]
    fn a_file_as_people_save_it_gives_the_same_logins() {
        for text in [
            &b"ada\nbo\n"[..],
            b"\xef\xbb\xbf ADA \r\n\r\nBo\r\nada\r\n# cy has left\r\n",
            b"Chemistry 101, autumn\nada\nbo\n",
            b"Students\nada\nbo",
            b"CS101\nLogin\nada\nbo\n",
            b"ada;;\nbo;;\n;;\n",
            b"Users\n\nName;User name;Year\nM\xfcller, Ada;ada;1\n;;\nBerg, Bo; BO ;2\n",
            b"Course list,,\nName,NetID,Mail\n\"Lovelace, Ada\",ada,a@x\nBo,bo\nName,NetID,Mail\n",
            b"Name\tLOGIN\nLovelace, Ada, Lady\tada\nBerg, Bo\tbo\nNo login yet\t\n",
            b"User,Account\nada,chem\ncy,physics\nbo,Chem\n",
            b"User|Account|\nada|chem|\nbo|chem|\n",
        ] {
            assert_eq!(
                read(text, None).as_deref(),
                Ok("ada,bo"),
                "{}",
                String::from_utf8_lossy(text)
            );
        }
        assert_eq!(
            read(b"Name,Kennung\nAda L,ada\n", Some("KENNUNG")).as_deref(),
            Ok("ada")
        );
        assert_eq!(read(b"ada\nbo\nuser\n", None).as_deref(), Ok("ada,bo,user"));
        assert_eq!(read(b"Name,Login\n", None).as_deref(), Ok(""));
    }

    #[test]
    fn what_is_not_certain_is_an_error_that_names_the_cause() {
        for (text, column, cause) in [
            (
                "Title\nName,Kennung\nAda,ada\nBo,bo\n",
                None,
                "the columns are 'Name', 'Kennung'",
            ),
            ("Login,NetID\na,b\n", None, "several columns"),
            (
                "Name,Login\nAda,ada\n",
                Some("id"),
                "no column has the title 'id'",
            ),
            ("ada,bo,cy\n", None, "not certain"),
            ("ada\nBo Berg\n", None, "'Bo Berg' is not a login"),
            ("Name,Login\nLovelace, Ada,ada\n", None, "3 cells"),
            ("Name,Login\n\"Ada,ada\nBo,bo\n", None, "quote"),
            ("User,Account\nada,physics\n", None, "no row has chem"),
        ] {
            let error = read(text.as_bytes(), column).unwrap_err();
            assert!(error.contains(cause), "{text}: {error}");
        }
    }
}
