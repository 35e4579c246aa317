//! The little SQL that the transaction log holds. A `+=` is there as an expression, not as its result.

use std::collections::HashMap;

use nom::branch::alt;
use nom::bytes::complete::{tag, take_till, take_while1};
use nom::character::complete::{char, multispace0, one_of};
use nom::combinator::{fail, map, opt};
use nom::multi::separated_list1;
use nom::sequence::{delimited, preceded};
use nom::{IResult, Parser};

/// Each QOS in a `+=` nests the expression a few levels deeper.
const MAX_DEPTH: usize = 150;
/// This is far above any list of QOS. Nested replacements could otherwise grow without end.
const MAX_TEXT: usize = 1 << 16;

pub enum Expression<'a> {
    /// NULL is an empty literal.
    Literal(&'a str),
    Column(&'a str),
    /// A call of a function or of an operator.
    Call(&'a str, Vec<Expression<'a>>),
}

pub struct SqlAssignment<'a> {
    pub column: &'a str,
    /// The id of the one record that the value is for. A TRES list is given for each record in this way.
    pub only_for: Option<u32>,
    pub value: Expression<'a>,
}

#[derive(Clone, Default)]
pub struct SqlRow {
    /// A column that holds `None` is unknown.
    columns: HashMap<String, Option<String>>,
    /// Whether the log has the record's add, so that a column that was never set is empty.
    is_whole: bool,
}

impl SqlRow {
    pub fn added() -> Self {
        Self {
            is_whole: true,
            ..Self::default()
        }
    }

    pub fn get(&self, column: &str) -> Option<&str> {
        match self.columns.get(column) {
            Some(value) => value.as_deref(),
            None => self.is_whole.then_some(""),
        }
    }

    pub fn set(&mut self, column: &str, value: Option<String>) {
        if self.is_whole && value.as_deref() == Some("") {
            self.columns.remove(column);
        } else {
            self.columns.insert(column.to_owned(), value);
        }
    }

    /// As in MySQL, each assignment sees what those before it have set.
    pub fn assign(&mut self, assignment: &SqlAssignment) {
        self.set(assignment.column, self.value_of(&assignment.value));
    }

    fn value_of(&self, expression: &Expression) -> Option<String> {
        let text = |it| self.value_of(it);
        let bits = |it| Some(text(it)?.parse::<u64>().unwrap_or(0));
        let (name, arguments) = match expression {
            Expression::Literal(text) => return Some((*text).to_owned()),
            Expression::Column(column) => return self.get(column).map(str::to_owned),
            Expression::Call(name, arguments) => (*name, &arguments[..]),
        };
        let value = match (name, arguments) {
            ("if", [test, then, other]) => text(if bits(test)? == 0 { other } else { then })?,
            ("concat", parts) => parts.iter().map(text).collect::<Option<String>>()?,
            ("replace", [whole, old, new]) => {
                let (whole, old, new) = (text(whole)?, text(old)?, text(new)?);
                let is_modest = !old.is_empty() && whole.len() * new.len() <= MAX_TEXT * old.len();
                is_modest.then(|| whole.replace(&old, &new))?
            }
            ("=", [one, other]) => u8::from(text(one)? == text(other)?).to_string(),
            ("|", [one, other]) => (bits(one)? | bits(other)?).to_string(),
            ("&", [one, other]) => (bits(one)? & bits(other)?).to_string(),
            ("~", [one]) => (!bits(one)?).to_string(),
            _ => return None,
        };
        (value.len() <= MAX_TEXT).then_some(value)
    }
}

/// Returns the assignments that can be read, and whether those are all.
pub fn assignments(info: &str) -> (Vec<SqlAssignment<'_>>, bool) {
    if matches!(info, "" | "(null)") {
        return (Vec::new(), true);
    }
    let column = alt((word, delimited(char('`'), word, char('`'))));
    let one = (preceded(multispace0, column), sign('='), |it| {
        expression(it, 0)
    });
    let all = separated_list1(
        char(','),
        map(one, |(column, _, value)| assignment(column, value)),
    )
    .parse(info);
    all.map_or((Vec::new(), false), |(rest, all)| {
        (all, rest.trim().is_empty())
    })
}

/// Recognises the form `column = if (id=7, 'list', column)`.
fn assignment<'a>(column: &'a str, value: Expression<'a>) -> SqlAssignment<'a> {
    use Expression::{Call, Column, Literal};
    let (only_for, value) = match &value {
        Call("if", parts) => match &parts[..] {
            [Call("=", test), Literal(list), _] => match test[..] {
                [Column("id" | "id_assoc"), Literal(id)] => (id.parse().ok(), Literal(list)),
                _ => (None, value),
            },
            _ => (None, value),
        },
        _ => (None, value),
    };
    SqlAssignment {
        column,
        only_for,
        value,
    }
}

fn word(text: &str) -> IResult<&str, &str> {
    take_while1(|c: char| c.is_ascii_alphanumeric() || "_.-".contains(c))(text)
}

fn sign<'a>(sign: char) -> impl Parser<&'a str, Output = char, Error = nom::error::Error<&'a str>> {
    preceded(multispace0, char(sign))
}

fn expression(text: &str, depth: usize) -> IResult<&str, Expression<'_>> {
    let (rest, left) = operand(text, depth)?;
    let Ok((rest, operator)) = preceded(multispace0::<_, ()>, one_of("=|&")).parse(rest) else {
        return Ok((rest, left));
    };
    let (rest, right) = operand(rest, depth)?;
    let name = match operator {
        '=' => "=",
        '|' => "|",
        _ => "&",
    };
    Ok((rest, Expression::Call(name, vec![left, right])))
}

fn operand(text: &str, depth: usize) -> IResult<&str, Expression<'_>> {
    let text = text.trim_start();
    if depth > MAX_DEPTH {
        return fail().parse(text);
    }
    let inner = |it| expression(it, depth + 1);
    match text.chars().next() {
        Some('\'') => {
            let quoted = delimited(tag("'"), take_till(|c| c == '\''), tag("'"));
            map(quoted, Expression::Literal).parse(text)
        }
        Some('(') => delimited(char('('), inner, sign(')')).parse(text),
        Some('~') => {
            let (rest, it) = operand(&text[1..], depth + 1)?;
            Ok((rest, Expression::Call("~", vec![it])))
        }
        _ => {
            let (rest, name) = word(text)?;
            let list = delimited(sign('('), separated_list1(sign(','), inner), sign(')'));
            let (rest, arguments) = opt(list).parse(rest)?;
            let expression = match arguments {
                Some(arguments) => Expression::Call(name, arguments),
                None if name == "NULL" => Expression::Literal(""),
                None if name.starts_with(char::is_alphabetic) => Expression::Column(name),
                None => Expression::Literal(name),
            };
            Ok((rest, expression))
        }
    }
}

/// The names in `(name='a' || name='b')` or `name in('a','b')`.
pub fn names(condition: &str) -> impl Iterator<Item = &str> {
    condition.split('\'').skip(1).step_by(2)
}

/// The ids in `(id_assoc=7 || id_assoc=8)` or `id='4'`.
pub fn numbers(condition: &str) -> impl Iterator<Item = u32> {
    let words = condition.split(|c: char| !c.is_ascii_digit());
    words.filter_map(|word| word.parse().ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_expression_needs_the_old_value() {
        let (all, is_all) =
            assignments("flags=(flags & ~256), a='x, y=z', b=NULL, flags=(flags | 16)");
        assert!(is_all);
        let mut known = SqlRow::added();
        known.set("flags", Some("320".to_owned()));
        for (mut row, flags) in [(known, Some("80")), (SqlRow::default(), None)] {
            all.iter().for_each(|it| row.assign(it));
            assert_eq!(
                ["flags", "a", "b"].map(|it| row.get(it)),
                [flags, Some("x, y=z"), Some("")]
            );
        }
    }

    #[test]
    fn endless_nesting_is_unreadable() {
        for open in ["(", "~", "if(", "(a="] {
            assert!(
                !assignments(&format!("a={}1", open.repeat(100_000))).1,
                "{open}"
            );
        }
    }
}
