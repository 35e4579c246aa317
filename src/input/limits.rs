//! Reads the value of a limit keyword into assignments, and says what is wrong with it.

use std::ops::Range;

use nom::bytes::complete::take_till;
use nom::character::complete::char;
use nom::combinator::rest;
use nom::sequence::separated_pair;
use nom::{IResult, Parser};

use super::action::{Assignment, Op, Repeat, Span};
use super::amount::{self, Amount, AmountFault, sacctmgr_reads};
use super::keywords::{LimitKeyword, resembles_limit};
use super::tres_key::KnownTres;
use super::word::{Operator, Word, split_operator, unquote};
use crate::finding::{Code, Finding};
use crate::model::{Attribute, Key, Shape, Tres, Unit, Value};
use crate::text::quoted;

#[derive(Default)]
pub struct LimitReader<'a> {
    pub known: KnownTres<'a>,
    pub assignments: Vec<Assignment>,
    pub findings: Vec<Finding>,
    /// Whether some release would not read the words as we do.
    pub needs_repair: bool,
    /// The limits to which a later word gives another number.
    pub repeats: Vec<Repeat>,
    /// How many of the `assignments` come from earlier words.
    of_earlier_words: usize,
}

struct Item<'a> {
    attribute: Attribute,
    word: Word<'a>,
    range: Range<usize>,
    /// The TRES and the operator, as typed.
    left: &'a str,
    tres: &'a str,
    operator: Operator,
    value: &'a str,
}

struct Typed<'a> {
    key: Key,
    operator: Operator,
    word: Word<'a>,
    range: Range<usize>,
    /// The whole item, if sacctmgr would read the amount as one of a TRES list.
    item: Option<Range<usize>>,
}

impl<'a> LimitReader<'a> {
    pub fn new(known: KnownTres<'a>) -> Self {
        Self {
            known,
            ..Self::default()
        }
    }

    pub(super) fn read(&mut self, keyword: LimitKeyword, word: Word, start: usize) {
        let range = unquote(word.text, start..word.text.len());
        self.of_earlier_words = self.assignments.len();
        self.needs_repair |= range.start != start || word.text.contains(char::is_whitespace);
        if !keyword.takes_list() {
            let key = Key::new(keyword.attribute, keyword.tres.map(Tres::new));
            return self.amount(Typed {
                key,
                operator: Operator::Assign,
                word,
                range,
                item: None,
            });
        }
        let name = keyword.attribute.name();
        let list = &word.text[range.clone()];
        if list.trim().is_empty() || list == "-1" {
            let why = match list {
                "-1" => "a TRES field is cleared key by key",
                _ => "the list is empty: is a shell variable unset?",
            };
            let finding = Finding::new(Code::TRES_SYNTAX, why)
                .help(format!("to clear, write {name}=cpu=-1,mem=-1 and so on"));
            return self.findings.push(word.marked(finding));
        }
        if range.start != start {
            self.respelled(format!("{name}: the quotes around the list are left out"));
        } else if list.contains(", ") {
            self.respelled(format!("{name}: the blank after a comma is left out"));
        }
        for (index, range) in items(list, range.start).into_iter().enumerate() {
            let text = &word.text[range.clone()];
            let padding = text.len() - text.trim_start().len();
            if padding < text.len() {
                self.item(
                    keyword.attribute,
                    word,
                    range.start + padding..range.start + text.trim_end().len(),
                );
            } else if index > 0 {
                let comma = range.start - 1..range.end;
                let why = "an item of the list is empty: is a shell variable unset?";
                let finding =
                    Finding::new(Code::TRES_SYNTAX, why).mark(word.text, comma.clone(), "");
                self.findings.push(finding.edit(word.index, comma, ""));
            }
        }
    }

    fn respelled(&mut self, note: String) {
        self.needs_repair = true;
        self.findings.push(Finding::new(Code::RESPELLED, note));
    }

    fn item(&mut self, attribute: Attribute, word: Word, range: Range<usize>) {
        let text = &word.text[range.clone()];
        let Ok((_, (left, value))) = key_and_value(text) else {
            let why = format!("{} has no '=': a limit is written key=value", quoted(text));
            let finding = Finding::new(Code::TRES_SYNTAX, why).mark(word.text, range.clone(), "");
            let right = self.with_equals_sign(text).map(|right| vec![right]);
            return self.findings.push(rewritten(finding, word, range, right));
        };
        let (tres, operator) = split_operator(left);
        let item = Item {
            attribute,
            word,
            range,
            left,
            tres: tres.trim_end(),
            operator,
            value,
        };
        let found = self.known.find(item.tres);
        if let Some(finding) = self.type_after_equals_sign(&item, found.as_ref()) {
            return self.findings.push(finding);
        }
        let Some(tres) = found else {
            return self.unknown_tres(&item);
        };
        if value.contains('=') {
            let why = "the items of a TRES list are separated by commas";
            let finding = Finding::new(Code::TRES_SYNTAX, why).mark(
                word.text,
                item.range.clone(),
                item.would_store(&tres),
            );
            let right = self.with_separator(&item);
            return self
                .findings
                .push(rewritten(finding, word, item.range, right));
        }
        if is_digits(item.tres) {
            self.respelled(format!("TRES id {} is {tres}", item.tres));
        }
        self.amount(item.amount_of(tres));
    }

    /// Repairs `gres/gpu:2` to `gres/gpu=2`.
    fn with_equals_sign(&self, text: &str) -> Option<String> {
        let (tres, count) = text
            .rsplit_once(':')
            .filter(|(_, count)| is_digits(count))?;
        Some(format!("{}={count}", self.known.meant(tres)?))
    }

    /// Finds the slip `gres/gpu=a100:2`, which sacctmgr stores as 0.
    fn type_after_equals_sign(&self, item: &Item, found: Option<&Tres>) -> Option<Finding> {
        let (gpu_type, count) = misplaced_type(item.value)?;
        if self.known.meant(item.tres)?.as_str() != Tres::GPU {
            return None;
        }
        let label = found.map(|tres| item.would_store(tres)).unwrap_or_default();
        let finding = Finding::new(
            Code::GPU_TYPE_ORDER,
            "the GPU type goes before the '=', the count after it",
        )
        .help(self.known.advice(&format!("{}:{gpu_type}", Tres::GPU)))
        .mark(item.word.text, item.range.clone(), label);
        let right = self
            .known
            .gpu_of_type(gpu_type)
            .map(|tres| vec![format!("{tres}={count}")]);
        Some(rewritten(finding, item.word, item.range.clone(), right))
    }

    fn unknown_tres(&mut self, item: &Item) {
        let Item {
            word, tres: typed, ..
        } = *item;
        let start = item.range.start;
        let range = start..start + typed.len();
        if resembles_limit(typed) && word.text[..start].ends_with(',') {
            let why = format!(
                "{} is a keyword of its own: put a blank before it, not a comma",
                quoted(typed)
            );
            let finding = Finding::new(Code::TRES_SYNTAX, why).mark(word.text, range, "");
            return self
                .findings
                .push(finding.split_word(word.index, start - 1..start));
        }
        let why = format!("there is no TRES named {}", quoted(typed));
        let Some(meant) = self.known.meant(typed) else {
            let finding = Finding::new(Code::UNKNOWN_TRES, why).help(self.known.advice(typed));
            return self.findings.push(finding.mark(word.text, range, ""));
        };
        let mut finding = Finding::new(Code::UNKNOWN_TRES, format!("{why}; did you mean {meant}?"))
            .mark(word.text, range.clone(), "")
            .edit(word.index, range, meant.as_str());
        if meant.gpu_type().is_some() {
            finding = finding.help(self.known.advice(typed));
        }
        self.findings.push(finding);
        // The value is checked too, so that all faults show at once.
        self.amount(Typed {
            item: None,
            ..item.amount_of(meant)
        });
    }

    /// The words that `cpu=4;mem=8G` or `cpu=4;MaxJobs=2` was meant to be.
    fn with_separator(&self, item: &Item) -> Option<Vec<String>> {
        let (head, tail) = item
            .value
            .split_once('=')
            .filter(|(head, _)| head.len() < 200)?;
        let (number, key) = (head.char_indices().skip(1))
            .map(|(at, _)| head.split_at(at))
            .find(|(_, key)| {
                resembles_limit(key) || !is_digits(key) && self.known.find(key).is_some()
            })?;
        let first = format!("{}={}", item.left, number.trim_end_matches([';', ':', ' ']));
        let second = if tail.contains('=') {
            format!("{key}={}", tail.replace([';', ' '], ","))
        } else {
            format!("{key}={tail}")
        };
        Some(if resembles_limit(key) {
            vec![first, second]
        } else {
            vec![format!("{first},{second}")]
        })
    }

    fn amount(&mut self, typed: Typed) {
        let amount = match amount::parse(&typed.key, typed.text()) {
            Ok(amount) => amount,
            Err(fault) => return self.findings.push(typed.bad_value(fault)),
        };
        let op = match (typed.operator, amount.value) {
            (Operator::Assign, value) => Op::from(value.map(Value::Number)),
            (Operator::Add, Some(value)) => Op::Raise(value),
            (Operator::Remove, Some(value)) => Op::Lower(value),
            (_, None) => {
                let finding = Finding::new(Code::BAD_OPERATOR, "+= and -= take a positive amount")
                    .help(format!("to clear, write {}", typed.key.word("-1")));
                return self.findings.push(typed.marked(finding, ""));
            }
        };
        self.needs_repair |= typed.operator != Operator::Assign
            || typed.is_misread(amount.value)
            || typed.text().contains('.');
        self.findings.extend(typed.remark(amount));
        self.assign(&typed, op);
    }

    fn assign(&mut self, typed: &Typed, op: Op) {
        let Some(at) = self.assignments.iter().position(|it| it.key == typed.key) else {
            return self.assignments.push(typed.assignment(op));
        };
        let earlier = &self.assignments[at].op;
        if *earlier == op && typed.operator == Operator::Assign {
            return;
        }
        let are_absolute = [earlier, &op]
            .iter()
            .all(|op| matches!(op, Op::Set(_) | Op::Clear));
        let repeat = Repeat {
            key: typed.key.clone(),
            word: typed.word.text.to_owned(),
            range: typed.extent(),
        };
        if are_absolute && at < self.of_earlier_words {
            self.assignments[at] = typed.assignment(op);
            self.repeats.push(repeat);
        } else {
            self.findings.push(repeat.conflict());
        }
    }
}

impl<'a> Item<'a> {
    fn amount_of(&self, tres: Tres) -> Typed<'a> {
        Typed {
            key: Key::new(self.attribute, Some(tres)),
            operator: self.operator,
            word: self.word,
            range: self.range.end - self.value.len()..self.range.end,
            item: Some(self.range.clone()),
        }
    }

    fn would_store(&self, tres: &Tres) -> String {
        self.amount_of(tres.clone()).would_store()
    }
}

impl Typed<'_> {
    fn text(&self) -> &str {
        &self.word.text[self.range.clone()]
    }

    /// The part of the word that a finding about the amount marks.
    fn extent(&self) -> Range<usize> {
        match &self.item {
            Some(item) => item.clone(),
            None if self.range.is_empty() => self.word.all(),
            None => self.range.clone(),
        }
    }

    fn marked(&self, finding: Finding, label: &str) -> Finding {
        finding.mark(self.word.text, self.extent(), label)
    }

    fn would_store(&self) -> String {
        match sacctmgr_reads(&self.key, self.text()) {
            Some(stored) => format!(
                "sacctmgr would store {}={}",
                self.key.item(),
                self.key.display_number(stored)
            ),
            None => "sacctmgr would remove the limit".to_owned(),
        }
    }

    fn bad_value(&self, fault: AmountFault) -> Finding {
        let text = self.text();
        let is_predictable =
            self.item.is_some() && self.operator == Operator::Assign && !text.contains(',');
        let label = if is_predictable {
            self.would_store()
        } else {
            String::new()
        };
        let finding = self.marked(Finding::new(Code::BAD_VALUE, fault.why), &label);
        if let Some(comma) = text
            .find(',')
            .filter(|comma| resembles_limit(&text[comma + 1..]))
        {
            let comma = self.range.start + comma;
            return finding
                .help("put a blank between keywords, not a comma")
                .split_word(self.word.index, comma..comma + 1);
        }
        match fault.repair {
            Some(repair) => finding.help_to_write(&self.key.word(&repair)).edit(
                self.word.index,
                self.range.clone(),
                repair,
            ),
            None => finding,
        }
    }

    /// What to tell about an amount that is accepted.
    fn remark(&self, amount: Amount) -> Option<Finding> {
        match amount.remark {
            // A small step with += or -= is not a small limit.
            Some(it) if it.code == Code::TINY_MEMORY && self.operator != Operator::Assign => None,
            Some(it) if it.code == Code::RESPELLED => Some(it),
            Some(it) => Some(self.marked(it, "")),
            // Hours are our own spelling, and the diff shows what they come to.
            None if amount::hours_in(&self.key, self.text().trim()).is_some() => None,
            None if self.is_misread(amount.value) => {
                let sent = match amount.value {
                    Some(value) if self.key.item() == "mem" => self.key.word_for(value),
                    Some(value) => self.key.word(&value.to_string()),
                    None => self.key.word("-1"),
                };
                let note = format!(
                    "{} is sent as {sent}; sacctmgr would misread it",
                    quoted(self.text())
                );
                Some(Finding::new(Code::RESPELLED, note))
            }
            None => None,
        }
    }

    fn is_misread(&self, meant: Option<u64>) -> bool {
        match self.item {
            _ if self.key.shape() == Shape::Minutes => false,
            Some(_) => sacctmgr_reads(&self.key, self.text()) != meant,
            None => self.text().trim().parse::<i64>().is_err(),
        }
    }

    fn assignment(&self, op: Op) -> Assignment {
        let mut assignment = Assignment::new(self.key.clone(), op);
        if self.operator != Operator::Assign {
            let range = self.range.start - "+=".len()..self.range.end;
            assignment.span = Some(Span {
                word: self.word.index,
                range,
            });
        } else if self.key.unit() == Unit::Megabytes && self.text().contains('.') {
            assignment.pasted = Some(self.text().trim().into());
        }
        assignment
    }
}

/// Gives the finding the words that should stand in place of `range`, if those are known.
fn rewritten(
    finding: Finding,
    word: Word,
    range: Range<usize>,
    right: Option<Vec<String>>,
) -> Finding {
    match right {
        Some(right) => finding
            .help_to_write(&right.join(" "))
            .edit_into_words(word.index, range, right),
        None => finding,
    }
}

fn key_and_value(input: &str) -> IResult<&str, (&str, &str)> {
    separated_pair(take_till(|c| c == '='), char('='), rest).parse(input)
}

fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Finds the items between commas. The thousands of `1,500` stay with their number.
fn items(list: &str, offset: usize) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    let mut start = offset;
    let mut after_digit = false;
    for part in list.split(',') {
        let end = start + part.len();
        match ranges.last_mut() {
            Some(last) if after_digit && part.len() == 3 && is_digits(part) => last.end = end,
            _ => ranges.push(start..end),
        }
        after_digit = part.ends_with(|c: char| c.is_ascii_digit());
        start = end + 1;
    }
    ranges
}

/// The type and count in `a100:2`, `2:a100` or `a100=2`.
fn misplaced_type(value: &str) -> Option<(&str, &str)> {
    let value = value
        .strip_prefix("gpu:")
        .filter(|rest| rest.contains(':'))
        .unwrap_or(value);
    let (first, second) = value.split_once([':', '='])?;
    // `4mem=8` lacks a comma, and `1g.5gb=2` is a type.
    let lacks_comma = value.contains('=')
        && first.starts_with(|c: char| c.is_ascii_digit())
        && !first.contains('.');
    if is_count(second) && may_be_type(first) && !lacks_comma {
        Some((first, second))
    } else {
        (is_count(first) && may_be_type(second)).then_some((second, first))
    }
}

fn is_count(text: &str) -> bool {
    is_digits(text) || text == "-1"
}

fn may_be_type(text: &str) -> bool {
    !text.is_empty() && !text.contains(['=', ':', ';', ' '])
}
