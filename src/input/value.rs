//! The value of a key that is no limit, by its shape.

use super::action::{Assignment, Op, SetEdit};
use super::amount;
use super::word::{Operator, unquoted};
use crate::model::{Attribute, Kind, Members, Name, Names, Shape, Value, shown};
use crate::text::{only, starts_with_ignoring_case};

/// Slurm takes the two numbers above this for "no value" and "no limit".
const MAX_COUNT: u32 = u32::MAX - 2;

/// `None` unless it is certain what sacctmgr makes of the text.
pub fn read(attribute: Attribute, operator: Operator, typed: &str) -> Option<Op> {
    let text = unquoted(typed);
    let shape = attribute.shape();
    if shape.is_set() {
        return Some(Op::Edit(read_set(attribute, operator, text)?.into()));
    }
    if is_cleared_by(attribute, text) {
        return Some(Op::Clear);
    }
    let value = match shape {
        Shape::Shares if text.eq_ignore_ascii_case("parent") => Value::Number(Shape::PARENT_SHARES),
        Shape::Count | Shape::Shares | Shape::Seconds => Value::Number(
            text.parse()
                .ok()
                .filter(|count: &u32| *count <= MAX_COUNT)?
                .into(),
        ),
        Shape::Duration => Value::Number(amount::seconds(text)?),
        Shape::Decimal => Value::Number(read_decimal(text)?),
        Shape::Text => Value::Text(read_text(typed)?.into()),
        Shape::OneOf(words) => Value::Name(word_among(words, text)?),
        Shape::NameOf(kind) | Shape::NameByCluster(kind) => Value::Name(read_name(kind, text)?),
        Shape::Minutes
        | Shape::TresList
        | Shape::TresMinutes
        | Shape::SetOf(_)
        | Shape::QosList => return None,
    };
    Some(Op::Set(value))
}

/// Adds it to those of its line. Edits of one set add up; of other repeats, the last counts.
pub fn assign(assignments: &mut Vec<Assignment>, attribute: Attribute, op: Op) {
    let earlier = assignments
        .iter_mut()
        .find(|it| it.key.attribute == attribute);
    match (earlier.map(|earlier| &mut earlier.op), op) {
        (Some(Op::Edit(earlier)), Op::Edit(later)) => earlier.then(*later),
        (Some(earlier), op) => *earlier = op,
        (None, op) => assignments.push(Assignment::new(attribute.into(), op)),
    }
}

fn is_cleared_by(attribute: Attribute, text: &str) -> bool {
    attribute
        .row()
        .cleared_by
        .is_some_and(|word| word.eq_ignore_ascii_case(text))
}

fn read_decimal(text: &str) -> Option<u64> {
    let is_plain = text.len() < 20
        && text
            .bytes()
            .all(|byte| byte.is_ascii_digit() || byte == b'.');
    if is_plain {
        shown::read_decimal(text)
    } else {
        None
    }
}

/// sacctmgr ends a quoted text at its closing quote, and turns other quotes into backticks.
fn read_text(typed: &str) -> Option<String> {
    let text = unquoted(typed);
    let opening = typed.chars().next().filter(|c| ['"', '\''].contains(c));
    if opening.is_some_and(|quote| text.contains(quote)) || text.starts_with('=') {
        return None;
    }
    Some(text.replace(['"', '\''], "`"))
}

/// The only word that starts so.
fn word_among(words: &[&str], text: &str) -> Option<Name> {
    if text.is_empty() {
        return None;
    }
    only(
        words
            .iter()
            .filter(|word| starts_with_ignoring_case(word, text)),
    )
    .map(|word| Name::new(word))
}

fn read_name(kind: Kind, text: &str) -> Option<Name> {
    let name = Name::new(text);
    let may_be_qos_id = kind == Kind::Qos && text.bytes().all(|byte| byte.is_ascii_digit());
    let is_plain = !text.is_empty() && !text.starts_with(['+', '-']) && name.is_addressable();
    (is_plain && !may_be_qos_id).then_some(name)
}

fn read_set(attribute: Attribute, operator: Operator, text: &str) -> Option<SetEdit> {
    let mut edit = SetEdit::default();
    if operator == Operator::Assign && is_cleared_by(attribute, text) {
        edit.start = Some(Names::new());
        return Some(edit);
    }
    for item in text.split(',').filter(|item| !item.is_empty()) {
        let (operator, item) = match (operator, item.split_at_checked(1)) {
            (Operator::Assign, Some(("+", name))) => (Operator::Add, name),
            (Operator::Assign, Some(("-", name))) => (Operator::Remove, name),
            _ => (operator, item),
        };
        let member = match attribute.shape() {
            Shape::SetOf(Members::Words(words)) => word_among(words, item)?,
            shape => read_name(shape.refers_to()?, item)?,
        };
        match operator {
            Operator::Assign => edit.start.get_or_insert_default().insert(member),
            Operator::Add => edit.added.insert(member),
            Operator::Remove => edit.removed.insert(member),
        };
    }
    // sacctmgr takes plain items or signed ones, not both.
    let has_signed = !edit.added.is_empty() || !edit.removed.is_empty();
    (edit.start.is_some() != has_signed).then_some(edit)
}

#[cfg(test)]
mod tests {
    use super::*;
    use Attribute::*;

    fn assigned(attribute: Attribute, text: &str) -> Option<String> {
        Some(match read(attribute, Operator::Assign, text)? {
            Op::Set(value) => crate::model::Key::from(attribute).display(&value),
            Op::Edit(edit) => format!(
                "{:?} +{} -{}",
                edit.start.as_ref().map(Name::join),
                Name::join(&edit.added),
                Name::join(&edit.removed)
            ),
            other => format!("{other:?}"),
        })
    }

    #[test]
    fn each_shape_has_its_spellings() {
        for (attribute, text, value) in [
            (Fairshare, "Parent", "parent"),
            (Fairshare, "-1", "Clear"),
            (GraceTime, "'600'", "600"),
            (PreemptExemptTime, "1:30", "00:01:30"),
            (PreemptExemptTime, "30", "00:30:00"),
            (UsageFactor, "1.500000", "1.5"),
            (Description, "Bob's lab", "Bob`s lab"),
            (Description, "", "Clear"),
            (Comment, "-1", "-1"),
            (AdminLevel, "admin", "Administrator"),
            (AdminLevel, "none", "Clear"),
            (Parent, "Chem", "chem"),
            (QOS, "b,A,", "Some(\"a,b\") + -"),
            (QOS, "+a,-b", "None +a -b"),
            (QOS, "", "Some(\"\") + -"),
            (
                QosFlags,
                "deny,NoDecay",
                "Some(\"denyonlimit,nodecay\") + -",
            ),
            (PreemptMode, "cluster", "Some(\"\") + -"),
        ] {
            assert_eq!(
                assigned(attribute, text).as_deref(),
                Some(value),
                "{attribute:?}={text}"
            );
        }
    }

    #[test]
    fn what_sacctmgr_might_read_otherwise_is_not_read() {
        for (attribute, text) in [
            (Fairshare, ""),
            (Priority, "4294967295"),
            (UsageFactor, "0,5"),
            (UsageFactor, "1e-7"),
            (Description, "\"Wet\" lab"),
            (AdminLevel, "standard"),
            (Parent, ""),
            (DefaultQOS, "-a"),
            (QOS, "a,+b"),
            (QOS, "-1"),
            (QosFlags, "no"),
            (QosFlags, ""),
            (PreemptMode, "off"),
        ] {
            assert_eq!(assigned(attribute, text), None, "{attribute:?}={text}");
        }
    }
}
