//! The value of a key that is not a limit, by its shape.

use super::action::{Assignment, Op, SetEdit};
use super::amount;
use super::word::{Operator, unquoted};
use crate::finding::{Code, Finding};
use crate::model::{Attribute, Members, Name, Names, Shape, Value, shown};
use crate::text::{nearest, only, quoted, starts_with_ignoring_case};

/// Slurm takes the two numbers above this for "no value" and "no limit".
const MAX_COUNT: u64 = u32::MAX as u64 - 2;

/// The database cuts a longer text, and says nothing.
const MAX_TEXT_BYTES: usize = 65_535;

/// Why sacctmgr would not store what the text says.
#[derive(Debug)]
pub struct Misread {
    pub code: Code,
    pub why: String,
    pub help: String,
    pub repair: Option<String>,
    /// Whether the value is like no word that we know, so that a newer Slurm may have it.
    pub may_be_newer: bool,
}

impl Misread {
    pub fn finding(&self) -> Finding {
        Finding::new(self.code, &self.why).help(&self.help)
    }
}

type Read<T> = Result<T, Box<Misread>>;

fn misread(why: impl Into<String>, help: impl Into<String>) -> Box<Misread> {
    Box::new(Misread {
        code: Code::BAD_VALUE,
        why: why.into(),
        help: help.into(),
        repair: None,
        may_be_newer: false,
    })
}

pub fn read(attribute: Attribute, operator: Operator, typed: &str) -> Read<Op> {
    let text = unquoted(typed);
    let shape = attribute.shape();
    let clears = operator == Operator::Assign && is_cleared_by(attribute, text);
    if shape.is_set() {
        let edit = match clears {
            true => SetEdit {
                start: Some(Names::new()),
                ..SetEdit::default()
            },
            false => read_set(attribute, operator, text)?,
        };
        return Ok(Op::Edit(edit.into()));
    }
    // Whether a user may be without a default account depends on the site, so the planner judges that.
    let is_blank_text = shape == Shape::Text && text.trim_ascii().is_empty();
    if clears || is_blank_text || attribute == Attribute::DefaultAccount && text.is_empty() {
        return Ok(Op::Clear);
    }
    if text.is_empty() {
        return Err(empty(attribute));
    }
    Ok(Op::Set(match shape {
        Shape::Duration => Value::Number(read_duration(attribute, text)?),
        Shape::Decimal => Value::Number(read_factor(attribute, text)?),
        Shape::Text => Value::Text(read_text(typed)?.into()),
        Shape::OneOf(_) => Value::Name(word_of(attribute, text)?),
        Shape::NameOf(_) | Shape::Word => Value::Name(read_name(text)?),
        _ => Value::Number(read_count(attribute, text)?),
    }))
}

/// Whether every release makes the same of a value that `read` takes.
pub fn is_literal(attribute: Attribute, operator: Operator, typed: &str) -> bool {
    match attribute.shape() {
        Shape::Text => unquoted(typed).trim_ascii() == unquoted(typed),
        _ if attribute == Attribute::DefaultAccount => true,
        _ if typed.contains(['"', '\'']) && attribute != Attribute::Parent => false,
        Shape::Count | Shape::Shares | Shape::Seconds => !typed.contains('.'),
        Shape::SetOf(Members::Words(words)) => {
            let are_whole = (typed.split(','))
                .all(|item| words.iter().any(|word| word.eq_ignore_ascii_case(item)));
            is_cleared_by(attribute, typed)
                || are_whole && (operator == Operator::Assign || attribute == Attribute::QosFlags)
        }
        _ => true,
    }
}

/// Adds an assignment to those of its line, and returns what it replaces. Edits of one set add up. Among other repeats,
/// the last counts.
pub fn assign(assignments: &mut Vec<Assignment>, attribute: Attribute, op: Op) -> Option<Op> {
    let earlier = assignments
        .iter_mut()
        .find(|it| it.key.attribute == attribute);
    match (earlier.map(|earlier| &mut earlier.op), op) {
        (Some(Op::Edit(earlier)), Op::Edit(later)) => earlier.then(*later),
        (Some(earlier), op) => return Some(std::mem::replace(earlier, op)),
        (None, op) => assignments.push(Assignment::new(attribute.into(), op)),
    }
    None
}

fn is_cleared_by(attribute: Attribute, text: &str) -> bool {
    let Some(word) = attribute.row().cleared_by else {
        return false;
    };
    word.eq_ignore_ascii_case(text)
        || match attribute.shape() {
            Shape::Count | Shape::Seconds => text.parse() == Ok(u32::MAX),
            Shape::Duration => amount::is_clear(text),
            Shape::Decimal => text.parse() == Ok(-1.0),
            Shape::OneOf(_) => !text.is_empty() && starts_with_ignoring_case(word, text),
            _ => attribute == Attribute::PreemptMode && text.is_empty(),
        }
}

fn how_to_clear(attribute: Attribute) -> String {
    match attribute.row().cleared_by {
        Some(word) => format!("to clear it, write {}={word}", attribute.name()),
        None => "give it a value".to_owned(),
    }
}

fn empty(attribute: Attribute) -> Box<Misread> {
    let why = format!("{} is empty: is a shell variable unset?", attribute.name());
    let mut misread = misread(why, how_to_clear(attribute));
    if attribute.shape().refers_to().is_some() {
        misread.code = Code::EMPTY_NAME;
    }
    misread
}

fn read_count(attribute: Attribute, text: &str) -> Read<u64> {
    let (name, shape) = (attribute.name(), attribute.shape());
    if shape == Shape::Shares && text.eq_ignore_ascii_case("parent") {
        return Ok(Shape::PARENT_SHARES);
    }
    let most = if shape == Shape::Shares {
        Shape::PARENT_SHARES
    } else {
        MAX_COUNT
    };
    // Programs print a whole number as 5.0. To a person, 1.000 may be a thousand.
    match text.strip_suffix(".0").unwrap_or(text).parse::<u64>() {
        Ok(count) if count <= most => return Ok(count),
        Ok(_) => {
            let why = format!("Slurm cannot hold more than {most} as {name}");
            return Err(misread(why, how_to_clear(attribute)));
        }
        Err(_) => {}
    }
    let why = format!(
        "{name} takes a whole number: sacctmgr would cut {} short, or skip it",
        quoted(text)
    );
    let mut misread = misread(why, how_to_clear(attribute));
    if shape == Shape::Seconds {
        misread.help = format!("{name} is in seconds");
        // This is the form that `show` prints.
        if text.matches(':').count() == 2 {
            misread.repair = shown::read_seconds(text).map(|seconds| seconds.to_string());
        }
    }
    Err(misread)
}

fn read_duration(attribute: Attribute, text: &str) -> Read<u64> {
    amount::seconds(text).ok_or_else(|| {
        let why = format!(
            "{} is not a duration for {}",
            quoted(text),
            attribute.name()
        );
        misread(why, "write minutes, HH:MM:SS or D-HH:MM:SS")
    })
}

/// Reads a decimal number as millionths.
pub fn read_decimal(name: &str, text: &str) -> Read<u64> {
    let number = text
        .parse::<f64>()
        .ok()
        .filter(|number| (0.0..1e12).contains(number));
    match number.zip(shown::read_decimal(text)) {
        Some((number, 0)) if number > 0.0 => Err(misread(
            format!("Slurm keeps six decimals, so {name}={text} would be 0"),
            "write 0, or at least 0.000001",
        )),
        Some((_, millionths)) => Ok(millionths),
        None => {
            let why = format!(
                "{name} takes a number: sacctmgr would cut {} short, or skip it",
                quoted(text)
            );
            let mut misread = misread(why, "write it like 2 or 0.5");
            // Three digits after a comma may be thousands.
            let is_decimal_comma = text
                .split_once(',')
                .is_some_and(|(_, rest)| rest.len() != 3);
            misread.repair = is_decimal_comma.then(|| text.replace(',', "."));
            Err(misread)
        }
    }
}

fn read_factor(attribute: Attribute, text: &str) -> Read<u64> {
    match read_decimal(attribute.name(), text)? {
        0 if attribute == Attribute::LimitFactor => Err(misread(
            "sacctmgr drops a LimitFactor of 0",
            how_to_clear(attribute),
        )),
        millionths => Ok(millionths),
    }
}

/// Returns the text as sacctmgr stores it: in lower case, with backticks for quotes, and on newer releases without
/// outer blanks. A closing quote would end the text.
fn read_text(typed: &str) -> Read<String> {
    let text = unquoted(typed).trim_ascii();
    if text.len() > MAX_TEXT_BYTES {
        let why = format!("Slurm keeps at most {MAX_TEXT_BYTES} bytes of a text");
        return Err(misread(why, "shorten it"));
    }
    let opening = typed.chars().next().filter(|c| ['"', '\''].contains(c));
    if opening.is_some_and(|quote| text.contains(quote)) || text.starts_with('=') {
        let why = format!("sacctmgr would cut {} short", quoted(typed));
        return Err(misread(why, "start the text with neither a quote nor '='"));
    }
    Ok(text.replace(['"', '\''], "`").to_ascii_lowercase())
}

/// Finds the only word of the attribute that starts with the text.
pub fn word_of(attribute: Attribute, text: &str) -> Read<Name> {
    let words = attribute.shape().words();
    let is_superuser =
        attribute == Attribute::AdminLevel && starts_with_ignoring_case("SuperUser", text);
    let start = if is_superuser { "Administrator" } else { text };
    let fitting = Vec::from_iter(
        words
            .iter()
            .filter(|word| starts_with_ignoring_case(word, start)),
    );
    if let Some(word) = only(&fitting) {
        return Ok(Name::new(word));
    }
    let name = attribute.name();
    let meant = nearest(text, words.iter().copied(), text.len() / 4);
    let (why, is_unheard_of) = match (attribute, text.to_ascii_lowercase().as_str()) {
        (Attribute::PreemptMode, "off") => (
            "sacctmgr stores 'off' as 'cluster', which does not turn preemption off".to_owned(),
            false,
        ),
        (Attribute::AdminLevel, _) => (
            format!(
                "{} is not a value of {name}: sacctmgr would go by its first letter, or skip it",
                quoted(text)
            ),
            false,
        ),
        _ if fitting.len() > 1 => (
            format!("{} is the start of several {name}", quoted(text)),
            false,
        ),
        _ => (
            format!("{} is not a value of {name}", quoted(text)),
            meant.is_none(),
        ),
    };
    let help = match meant {
        Some(meant) => format!("did you mean {meant}?"),
        None => format!(
            "write one of {}; {}",
            words.join(", "),
            how_to_clear(attribute)
        ),
    };
    let mut misread = misread(why, help);
    misread.may_be_newer = is_unheard_of;
    Err(misread)
}

pub fn read_name(text: &str) -> Read<Name> {
    let name = Name::new(text);
    if text.starts_with(['+', '-']) || !name.is_addressable() {
        let why = format!("sacctmgr would not take {} as one name", quoted(text));
        return Err(misread(
            why,
            "write the name alone, with no sign, comma or quote",
        ));
    }
    Ok(name)
}

fn read_set(attribute: Attribute, operator: Operator, text: &str) -> Read<SetEdit> {
    let mut edit = SetEdit::default();
    for item in text.split(',').filter(|item| !item.is_empty()) {
        if item == "-1" {
            let why = format!("-1 does not clear {} here", attribute.name());
            return Err(misread(why, how_to_clear(attribute)));
        }
        let (operator, item) = match (operator, item.split_at_checked(1)) {
            (Operator::Assign, Some(("+", name))) => (Operator::Add, name),
            (Operator::Assign, Some(("-", name))) => (Operator::Remove, name),
            _ => (operator, item),
        };
        let member = match attribute.shape() {
            _ if item.is_empty() => return Err(empty(attribute)),
            Shape::SetOf(Members::Words(_)) => word_of(attribute, item)?,
            _ => read_name(item)?,
        };
        match operator {
            Operator::Assign => edit.start.get_or_insert_default().insert(member),
            Operator::Add => edit.added.insert(member),
            Operator::Remove => edit.removed.insert(member),
        };
    }
    match (
        edit.start.is_some(),
        edit.added.is_empty() && edit.removed.is_empty(),
    ) {
        (false, true) => Err(empty(attribute)),
        (true, false) => Err(misread(
            "sacctmgr takes plain items or signed ones, not both",
            "give every item a sign, or none",
        )),
        _ => Ok(edit),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Attribute::*;

    fn assigned(attribute: Attribute, text: &str) -> Option<String> {
        Some(match read(attribute, Operator::Assign, text).ok()? {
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
            (Fairshare, "5.0", "5"),
            (Priority, "4294967295", "Clear"),
            (AdminLevel, "SuperUser", "Administrator"),
            (UsageFactor, "1e-3", "0.001"),
            (PreemptExemptTime, "unlimited", "Clear"),
            (GraceTime, "'600'", "600"),
            (PreemptExemptTime, "1:30", "00:01:30"),
            (PreemptExemptTime, "30", "00:30:00"),
            (UsageFactor, "1.500000", "1.5"),
            (Description, "Bob's lab", "bob`s lab"),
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
            (Priority, "4294967296"),
            (Priority, "-5"),
            (Fairshare, "1.000"),
            (Fairshare, "2147483648"),
            (LimitFactor, "0"),
            (UsageFactor, "nan"),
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
