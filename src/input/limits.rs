//! Reads the value of a limit keyword into assignments, and says what is wrong with it.

use std::ops::Range;

use nom::bytes::complete::take_till;
use nom::character::complete::char;
use nom::combinator::rest;
use nom::sequence::separated_pair;
use nom::{IResult, Parser};

use super::amount::{self, sacctmgr_reads};
use super::keywords::resembles_limit;
use super::tres_key::KnownTres;
use super::word::{Word, split_operator, unquote};
use crate::finding::{Code, Finding};
use crate::model::{Field, Limit, Measure, Tres, Unit};
use crate::request::{Assignment, Op, Operator};
use crate::text::quoted;

/// Collects the limits of one command, table row or dump line.
pub struct LimitReader<'a> {
    pub known: KnownTres<'a>,
    pub assignments: Vec<Assignment>,
    pub findings: Vec<Finding>,
}

fn item(input: &str) -> IResult<&str, (&str, &str)> {
    separated_pair(take_till(|c| c == '='), char('='), rest).parse(input)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The items between commas. The thousands of `1,500` stay with their number.
fn items(list: &str, offset: usize) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut start = offset;
    for part in list.split(',') {
        let end = start + part.len();
        match ranges.last_mut() {
            Some(last)
                if part.len() == 3
                    && is_digits(part)
                    && list[..start - offset - 1].ends_with(|c: char| c.is_ascii_digit()) =>
            {
                last.end = end
            }
            _ => ranges.push(start..end),
        }
        start = end + 1;
    }
    ranges
}

impl<'a> LimitReader<'a> {
    pub fn new(known: KnownTres<'a>) -> Self {
        Self {
            known,
            assignments: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Reads `word`, whose value starts at `start`. `alias` is the key that a legacy keyword stands for.
    pub fn read(&mut self, field: Field, alias: Option<&str>, word: Word, start: usize) {
        let range = unquote(word.text, start..word.text.len());
        if alias.is_some() || !field.has_tres() {
            let limit = Limit {
                field,
                tres: alias.map(Tres::new),
            };
            return self.value(limit, Operator::Assign, word, range.clone(), range, false);
        }
        let list = &word.text[range.clone()];
        if list.trim().is_empty() || list == "-1" {
            let why = if list == "-1" {
                "a TRES field is cleared key by key"
            } else {
                "the list is empty: is a shell variable unset?"
            };
            let finding = Finding::new(Code::TresSyntax, why).help(format!(
                "to clear, write {}=cpu=-1,mem=-1 and so on",
                field.name()
            ));
            return self.findings.push(word.marked(finding, word.all(), ""));
        }
        if range.start != start || list.contains(", ") {
            let blank = if range.start == start {
                "the blank after a comma is"
            } else {
                "the quotes around the list are"
            };
            self.findings.push(Finding::new(
                Code::Respelled,
                format!("{}: {blank} left out", field.name()),
            ));
        }
        for (index, range) in items(list, range.start).into_iter().enumerate() {
            let text = &word.text[range.clone()];
            let padding = text.len() - text.trim_start().len();
            if padding < text.len() {
                self.item(
                    field,
                    word,
                    range.start + padding..range.start + text.trim_end().len(),
                );
            } else if index > 0 {
                let finding = Finding::new(
                    Code::TresSyntax,
                    "an item of the list is empty: is a shell variable unset?",
                );
                let comma = range.start - 1..range.end;
                self.findings.push(
                    word.marked(finding, comma.clone(), "")
                        .edit(word.index, comma, ""),
                );
            }
        }
    }

    fn item(&mut self, field: Field, word: Word, range: Range<usize>) {
        let text = &word.text[range.clone()];
        let replace = |finding: Finding, label: String, right: Option<String>| {
            let finding = word.marked(finding, range.clone(), label);
            match right {
                Some(right) => finding
                    .help(format!("write {}", right.replace('\0', " ")))
                    .edit(word.index, range.clone(), right),
                None => finding,
            }
        };
        let Ok((_, (left, value))) = item(text) else {
            let right = text.rsplit_once(':').and_then(|(key, count)| {
                Some(format!("{}={count}", self.known.meant(key)?)).filter(|_| is_digits(count))
            });
            let finding = Finding::new(
                Code::TresSyntax,
                format!("{} has no '=': a limit is written key=value", quoted(text)),
            );
            return self.findings.push(replace(finding, String::new(), right));
        };
        let (key, operator) = split_operator(left);
        let key = key.trim_end();
        let found = self.known.find(key);
        let meant = found.clone().or_else(|| self.known.meant(key));
        let label = |tres: &Tres| {
            would_store(
                &Limit {
                    field,
                    tres: Some(tres.clone()),
                },
                value,
            )
        };

        if meant
            .as_ref()
            .is_some_and(|tres| tres.as_str() == Tres::GPU)
            && let Some((gpu_type, count)) = misplaced_type(value)
        {
            let typed = self.known.gpu_of_type(gpu_type);
            let finding = Finding::new(
                Code::GpuTypeOrder,
                "the GPU type goes before the '=', the count after it",
            )
            .help(self.known.advice(&format!("{}:{gpu_type}", Tres::GPU)));
            let label = found.as_ref().map(label).unwrap_or_default();
            return self.findings.push(replace(
                finding,
                label,
                typed.map(|tres| format!("{tres}={count}")),
            ));
        }
        let Some(tres) = found else {
            let key_range = range.start..range.start + key.len();
            let mut finding = if resembles_limit(key) && word.text[..range.start].ends_with(',') {
                Finding::new(
                    Code::TresSyntax,
                    format!(
                        "{} is a keyword of its own: put a blank before it, not a comma",
                        quoted(key)
                    ),
                )
                .edit(word.index, range.start - 1..range.start, "\0")
            } else {
                Finding::new(
                    Code::UnknownTres,
                    format!("there is no TRES named {}", quoted(key)),
                )
                .help(self.known.advice(key))
            };
            if let Some(tres) = meant.filter(|_| finding.edits.is_empty()) {
                finding.message += &format!("; did you mean {tres}?");
                finding.help = finding.help.filter(|_| tres.gpu_type().is_some());
                finding = finding.edit(word.index, key_range.clone(), tres.as_str());
                // The value is checked too, so that all faults show at once.
                self.findings.push(word.marked(finding, key_range, ""));
                let value_range = range.end - value.len()..range.end;
                return self.value(
                    Limit {
                        field,
                        tres: Some(tres),
                    },
                    operator,
                    word,
                    range,
                    value_range,
                    false,
                );
            }
            return self.findings.push(word.marked(finding, key_range, ""));
        };
        if value.contains('=') {
            let finding = Finding::new(
                Code::TresSyntax,
                "the items of a TRES list are separated by commas",
            );
            let right = self.separate(value).map(|value| format!("{left}={value}"));
            return self.findings.push(replace(finding, label(&tres), right));
        }
        if is_digits(key) {
            self.findings.push(Finding::new(
                Code::Respelled,
                format!("TRES id {key} is {tres}"),
            ));
        }
        let value_range = range.end - value.len()..range.end;
        self.value(
            Limit {
                field,
                tres: Some(tres),
            },
            operator,
            word,
            range,
            value_range,
            true,
        );
    }

    /// Puts the missing separator into `4;mem=8G`.
    fn separate(&self, value: &str) -> Option<String> {
        let (head, tail) = value.split_once('=').filter(|(head, _)| head.len() < 200)?;
        head.char_indices().skip(1).find_map(|(at, _)| {
            let (number, key) = (head[..at].trim_end_matches([';', ':', ' ']), &head[at..]);
            let separator = if resembles_limit(key) {
                Some('\0')
            } else {
                self.known.find(key).map(|_| ',')
            };
            let tail = if tail.contains('=') {
                tail.replace([';', ' '], ",")
            } else {
                tail.to_owned()
            };
            Some(format!(
                "{number}{}{key}={tail}",
                separator.filter(|_| !is_digits(key))?
            ))
        })
    }

    /// `listed`: sacctmgr would read the value as an item of a TRES list.
    fn value(
        &mut self,
        limit: Limit,
        operator: Operator,
        word: Word,
        item: Range<usize>,
        range: Range<usize>,
        listed: bool,
    ) {
        let text = &word.text[range.clone()];
        let marked = if listed {
            item
        } else if range.is_empty() {
            word.all()
        } else {
            range.clone()
        };
        let amount = match amount::parse(&limit, text) {
            Ok(amount) => amount,
            Err(fault) => {
                let label = if listed && operator == Operator::Assign && !text.contains(',') {
                    would_store(&limit, text)
                } else {
                    String::new()
                };
                let mut finding =
                    word.marked(Finding::new(Code::BadValue, fault.why), marked, label);
                if let Some(comma) = text
                    .find(',')
                    .filter(|comma| resembles_limit(&text[comma + 1..]))
                {
                    finding = finding
                        .help("put a blank between keywords, not a comma")
                        .edit(
                            word.index,
                            range.start + comma..range.start + comma + 1,
                            "\0",
                        );
                } else if let Some(repair) = fault.repair {
                    finding = finding
                        .help(format!("write {}", limit.word(&repair)))
                        .edit(word.index, range, repair);
                }
                return self.findings.push(finding);
            }
        };
        let op = match (operator, amount.value) {
            (Operator::Assign, value) => value.map_or(Op::Clear, Op::Set),
            (Operator::Add, Some(value)) => Op::Raise(value),
            (Operator::Remove, Some(value)) => Op::Lower(value),
            (_, None) => {
                let finding = Finding::new(Code::BadOperator, "+= and -= take a positive amount")
                    .help(format!("to clear, write {}", limit.word("-1")));
                return self.findings.push(word.marked(finding, marked, ""));
            }
        };
        let spelled = |value: u64| {
            if limit.key() == "mem" {
                limit.display(value)
            } else {
                value.to_string()
            }
        };
        let right = amount.value.map_or("-1".to_owned(), spelled);
        let misread = limit.field.measure() != Measure::Wall
            && if listed {
                sacctmgr_reads(&limit, text) != amount.value
            } else {
                text.trim().parse::<i64>().is_err()
            };
        let remark = amount
            .remark
            .filter(|(code, _)| operator == Operator::Assign || *code != Code::TinyMemory)
            .or_else(|| {
                misread.then(|| {
                    (
                        Code::Respelled,
                        format!(
                            "{} is sent as {}; sacctmgr would misread it",
                            quoted(text),
                            limit.word(&right)
                        ),
                    )
                })
            });
        if let Some((code, message)) = remark {
            let finding = Finding::new(code, message);
            self.findings.push(if code == Code::Respelled {
                finding
            } else {
                word.marked(finding, marked.clone(), "")
            });
        }
        match self
            .assignments
            .iter()
            .find(|earlier| earlier.limit == limit)
        {
            Some(earlier) if earlier.op == op && operator == Operator::Assign => {}
            Some(_) => {
                let finding =
                    Finding::new(Code::ConflictingValues, format!("{limit} is given twice"))
                        .help("keep one of the two");
                self.findings.push(word.marked(finding, marked, ""));
            }
            None => self.assignments.push(Assignment {
                pasted: (limit.unit() == Unit::Megabytes && text.contains('.'))
                    .then(|| text.trim().into()),
                span: (operator != Operator::Assign)
                    .then(|| (word.index, range.start - 2..range.end)),
                limit,
                op,
            }),
        }
    }
}

fn would_store(limit: &Limit, value: &str) -> String {
    match sacctmgr_reads(limit, value) {
        Some(stored) => format!(
            "sacctmgr would store {}={}",
            limit.key(),
            limit.display(stored)
        ),
        None => "sacctmgr would remove the limit".to_owned(),
    }
}

/// The type and count in `a100:2`, `2:a100` or `a100=2`.
fn misplaced_type(value: &str) -> Option<(&str, &str)> {
    let value = value
        .strip_prefix("gpu:")
        .filter(|rest| rest.contains(':'))
        .unwrap_or(value);
    let (first, second) = value.split_once([':', '='])?;
    let is_count = |text: &str| is_digits(text) || text == "-1";
    let is_type = |text: &str| !text.is_empty() && !text.contains(['=', ':', ';', ' ']);
    if is_count(second)
        && is_type(first)
        && !(value.contains('=')
            && first.starts_with(|c: char| c.is_ascii_digit())
            && !first.contains('.'))
    {
        Some((first, second))
    } else {
        (is_count(first) && is_type(second)).then_some((second, first))
    }
}
