//! The grammar of one value: a count, a size or a duration.

use nom::branch::alt;
use nom::bytes::complete::{tag_no_case, take_while};
use nom::character::complete::{char, digit0, digit1, one_of, u64};
use nom::combinator::{all_consuming, opt};
use nom::multi::separated_list0;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::finding::{Code, Finding};
use crate::model::{Key, MAX_TRES, Shape, Unit};
use crate::text::{is_blank, quoted, trimmed};

/// Slurm keeps job counts in a signed 32-bit column.
const MAX_JOBS: u128 = i32::MAX as u128;
/// Slurm adds up a duration in signed 32-bit seconds.
const MAX_MINUTES: u128 = (i32::MAX as u128 - 59) / 60;
/// To Slurm, the two numbers above this one mean "no value" and "no limit".
const MAX_COUNT: u128 = u64::MAX as u128 - 2;
/// Slurm prints memory through a double.
const MAX_MEGABYTES: u128 = 1 << 50;

const HOURS: [&str; 5] = ["h", "hr", "hrs", "hour", "hours"];

#[derive(Debug)]
pub struct Amount {
    /// The amount, or `None` to clear the limit.
    pub value: Option<u64>,
    /// A danger, a warning or a note about how the amount was read.
    pub remark: Option<Finding>,
}

#[derive(Debug, PartialEq)]
pub struct AmountFault {
    pub why: String,
    pub repair: Option<String>,
}

fn fault<T>(why: impl Into<String>) -> Result<T, AmountFault> {
    Err(AmountFault {
        why: why.into(),
        repair: None,
    })
}

struct Number<'a> {
    whole: &'a str,
    fraction: &'a str,
    /// The power of 1024 that the unit stands for: K is 1, M is 2, and so on.
    power: Option<u32>,
    /// Whether the unit ends in `B`, `i` or `iB`.
    of_bytes: bool,
}

impl Number<'_> {
    /// Returns the rounded number in units of 1024 to the power of `base`, and whether that is exact.
    fn scaled(&self, base: u32) -> Option<(u128, bool)> {
        let digits: u128 = format!("0{}{}", self.whole, self.fraction).parse().ok()?;
        let top = digits.checked_mul(1 << (10 * self.power.unwrap_or(base)))?;
        let bottom = 10u128
            .checked_pow(u32::try_from(self.fraction.len()).ok()?)?
            .checked_mul(1 << (10 * base))?;
        Some((
            top.checked_add(bottom / 2)? / bottom,
            top.is_multiple_of(bottom),
        ))
    }
}

fn number(input: &str) -> IResult<&str, Number<'_>> {
    let bytes = alt((tag_no_case("ib"), tag_no_case("i"), tag_no_case("b")));
    let unit = preceded(take_while(is_blank), (one_of("KMGTPkmgtp"), opt(bytes)));
    (digit0, opt(preceded(char('.'), digit1)), opt(unit))
        .map(|(whole, fraction, unit): (&str, Option<&str>, _)| Number {
            whole,
            fraction: fraction.unwrap_or("").trim_end_matches('0'),
            power: unit
                .and_then(|(letter, _)| "KMGTP".find(letter.to_ascii_uppercase()))
                .map(|at| at as u32 + 1),
            of_bytes: unit.is_some_and(|(_, bytes)| bytes.is_some()),
        })
        .parse(input)
}

struct Duration {
    days: Option<u64>,
    /// The parts between colons.
    clock: Vec<u64>,
}

impl Duration {
    fn seconds(&self) -> Option<u128> {
        let [hours, minutes, seconds] = match (self.days, &self.clock[..]) {
            (None, &[minutes]) => [0, minutes, 0],
            (None, &[minutes, seconds]) => [0, minutes, seconds],
            (Some(_), &[]) => [0, 0, 0],
            (Some(_), &[hours]) => [hours, 0, 0],
            (Some(_), &[hours, minutes]) => [hours, minutes, 0],
            (_, &[hours, minutes, seconds]) => [hours, minutes, seconds],
            _ => return None,
        }
        .map(u128::from);
        Some(((u128::from(self.days.unwrap_or(0)) * 24 + hours) * 60 + minutes) * 60 + seconds)
    }
}

fn duration(input: &str) -> IResult<&str, Duration> {
    let days = opt(terminated(u64, char('-')));
    (days, separated_list0(char(':'), u64))
        .map(|(days, clock)| Duration { days, clock })
        .parse(input)
}

/// Reads a duration that Slurm keeps to the second.
pub fn seconds(text: &str) -> Option<u64> {
    let seconds = all_consuming(duration).parse(text).ok()?.1.seconds()?;
    (seconds <= MAX_MINUTES * 60).then_some(seconds as u64)
}

pub fn is_clear(text: &str) -> bool {
    ["-1", "unlimited", "infinite"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

pub fn parse(key: &Key, text: &str) -> Result<Amount, AmountFault> {
    let text = trimmed(text);
    read(key, text).map_err(|fault| AmountFault {
        repair: repair(key, text).filter(|repair| read(key, repair).is_ok()),
        why: fault.why,
    })
}

fn read(key: &Key, text: &str) -> Result<Amount, AmountFault> {
    let is_duration = key.shape() == Shape::Minutes;
    if text.is_empty() {
        return fault("the value is empty: is a shell variable unset?");
    }
    if is_clear(text) {
        let mut amount = Amount {
            value: None,
            remark: None,
        };
        if text != "-1" && !is_duration {
            amount.remark = Some(Finding::new(
                Code::RESPELLED,
                format!("{} is sent as -1, which clears {key}", quoted(text)),
            ));
        }
        return Ok(amount);
    }
    if text.starts_with('-') {
        return fault("the only negative value is -1, which clears the limit");
    }
    if text.starts_with('+') {
        return fault(
            "a leading + is ambiguous: write key=N to set a value, or key+=N to add to a TRES",
        );
    }
    match hours_in(key, text) {
        Some(hours) => read_hours(key, hours),
        None if is_duration => read_minutes(text),
        None => read_number(key, text),
    }
}

/// Gives the number of `2000h`, where the key counts minutes of a TRES.
pub fn hours_in<'a>(key: &Key, text: &'a str) -> Option<&'a str> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let is_hours = HOURS
        .iter()
        .any(|it| it.eq_ignore_ascii_case(&text[number.len()..]));
    (is_hours && key.shape() == Shape::TresMinutes).then(|| trimmed(number))
}

fn read_hours(key: &Key, text: &str) -> Result<Amount, AmountFault> {
    let read = all_consuming(number).parse(text).ok().map(|(_, it)| it);
    let Some(hours) =
        read.filter(|it| it.power.is_none() && text.contains(|c: char| c.is_ascii_digit()))
    else {
        return fault(format!(
            "{} is not a number of hours, such as 2000h or 1.5h",
            quoted(text)
        ));
    };
    let digits = format!("0{}{}", hours.whole, hours.fraction)
        .parse::<u128>()
        .ok();
    let scale = u32::try_from(hours.fraction.len())
        .ok()
        .and_then(|it| 10u128.checked_pow(it));
    match digits.and_then(|it| it.checked_mul(60)).zip(scale) {
        Some((top, scale)) if top.is_multiple_of(scale) => {
            read_number(key, &(top / scale).to_string())
        }
        Some(_) => fault(format!("{text} hours are not a whole number of minutes")),
        None => fault("the number has too many digits"),
    }
}

fn read_minutes(text: &str) -> Result<Amount, AmountFault> {
    const FORMS: &str = "write minutes, HH:MM:SS or D-HH:MM:SS";
    let Ok((_, duration)) = all_consuming(duration).parse(text) else {
        return fault(format!("{} is not a duration: {FORMS}", quoted(text)));
    };
    let Some(minutes) = duration.seconds().map(|seconds| seconds.div_ceil(60)) else {
        return fault(format!("{} has too many parts: {FORMS}", quoted(text)));
    };
    if minutes > MAX_MINUTES {
        return fault("Slurm's arithmetic wraps above 24855 days: write -1 for no limit");
    }
    let mut amount = Amount {
        value: Some(minutes as u64),
        remark: None,
    };
    if duration.days.is_none() && duration.clock.len() == 2 && minutes > 0 {
        let why =
            format!("{text} is minutes and seconds, so {minutes} min; for hours write {text}:00");
        // People write 30:00 and 720:00 for minutes, and 24:00 and 48:00 for hours.
        let is_like_hours = duration.clock[1] == 0 && !duration.clock[0].is_multiple_of(5);
        let finding = Finding::new(Code::WALL_MINUTES, why);
        amount.remark = Some(if is_like_hours {
            finding
        } else {
            finding.into_warning(Code::WALL_MINUTES)
        });
    }
    Ok(amount)
}

fn read_number(key: &Key, text: &str) -> Result<Amount, AmountFault> {
    let unit = key.unit();
    let has_digits = text.starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let (Ok((_, number)), true) = (all_consuming(number).parse(text), has_digits) else {
        let wanted = if unit == Unit::Count {
            "a whole number"
        } else {
            "a size such as 512M, 64G or 1.5T"
        };
        return fault(format!(
            "{} is not {wanted}; -1 clears a limit",
            quoted(text)
        ));
    };
    check_unit(key, &number)?;
    let most = match (key.tres(), unit) {
        (None, _) => MAX_JOBS,
        (Some(_), Unit::Megabytes) => MAX_MEGABYTES,
        (Some(_), Unit::Count) => MAX_COUNT,
        (Some(_), Unit::Bytes) => u128::from(MAX_TRES),
    };
    let base = if unit == Unit::Megabytes { 2 } else { 0 };
    let Some((value, exact)) = number.scaled(base).filter(|(value, _)| *value <= most) else {
        return fault(format!(
            "Slurm cannot hold more than {most} here: write -1 for no limit"
        ));
    };
    if value == 0 && !exact {
        return fault(format!("{text} rounds to zero"));
    }
    let value = value as u64;
    let remark = if number.power.is_none() && key.is_tiny_memory(value) {
        let why = format!(
            "memory without a unit is in MB, so this is {value} MB; for gigabytes write {value}G"
        );
        Some(Finding::new(Code::TINY_MEMORY, why))
    } else if !exact {
        Some(Finding::new(
            Code::RESPELLED,
            format!("{text} is rounded, and sent as {}", key.word_for(value)),
        ))
    } else if unit == Unit::Count && number.power.is_some() {
        Some(Finding::new(
            Code::RESPELLED,
            format!("{text} is {value}, as K is 1024 to Slurm"),
        ))
    } else {
        None
    };
    Ok(Amount {
        value: Some(value),
        remark,
    })
}

fn check_unit(key: &Key, number: &Number) -> Result<(), AmountFault> {
    let is_whole = number.fraction.is_empty();
    // K is 2% from a thousand at worst. M may as well mean minutes, and G a misplaced size.
    let counts_thousands =
        key.tres().is_some() && !key.is_gpu() && number.power == Some(1) && !number.of_bytes;
    match (key.unit(), number.power) {
        (Unit::Count, Some(_)) if !(counts_thousands && is_whole) => fault(format!(
            "{key} is a count and takes no unit: write the number out"
        )),
        (Unit::Count, None) if !is_whole => fault(format!("{key} must be a whole number")),
        (_, None) if !is_whole => fault(format!("{key} needs a unit after a fraction")),
        _ => Ok(()),
    }
}

/// Returns the right spelling for a slip whose meaning is certain.
fn repair(key: &Key, text: &str) -> Option<String> {
    let (digits, tail) = split_digits(text);
    let tail = tail.trim().to_ascii_lowercase();
    let count = digits.parse::<u64>().ok();
    if key.unit() == Unit::Count
        && let Some(time) = repair_time(key.shape(), text, digits, &tail)
    {
        return Some(time);
    }
    if key.unit() == Unit::Megabytes && tail == "b" {
        let bytes = count.filter(|bytes| bytes.is_multiple_of(1 << 20))?;
        return Some(key.display_number(bytes >> 20));
    }
    let nouns = ["cpu", "core", "node", "gpu", "job", "token", "license"];
    if key.unit() == Unit::Count && nouns.contains(&tail.trim_end_matches('s')) {
        return Some(digits.to_owned());
    }
    if let Some(exponent) = tail
        .strip_prefix('e')
        .and_then(|exponent| exponent.parse().ok())
    {
        return Some(
            count?
                .checked_mul(10u64.checked_pow(exponent)?)?
                .to_string(),
        );
    }
    let has_thousands = text.split([',', '_']).skip(1).all(|group| group.len() == 3);
    let cleaned = text.chars().filter_map(|c| match c {
        '"' | '\'' | '“' | '”' | '‘' | '’' => None,
        ',' | '_' if has_thousands => None,
        '–' | '—' | '−' => Some('-'),
        'O' | 'o' if count.is_some() && key.unit() == Unit::Count => Some('0'),
        c => Some(c),
    });
    Some(cleaned.collect())
}

/// Repairs `24h`, and a duration that stands where minutes are counted.
fn repair_time(shape: Shape, text: &str, digits: &str, unit: &str) -> Option<String> {
    let is_hours = HOURS.contains(&unit);
    let minutes = match (shape, unit) {
        (Shape::Minutes, _) if is_hours => return Some(format!("{digits}:00:00")),
        (Shape::Minutes, "d" | "day" | "days") => return Some(format!("{digits}-00:00:00")),
        (Shape::Minutes, "m")
        | (Shape::Minutes | Shape::TresMinutes, "min" | "mins" | "minutes") => {
            digits.parse().ok()?
        }
        (Shape::TresMinutes, _) if text.matches(':').count() == 2 => {
            read_minutes(text).ok()?.value?
        }
        _ => return None,
    };
    Some(minutes.to_string())
}

fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    )
}

/// What sacctmgr makes of a value in a TRES list: leading digits, one unit letter, and no more.
pub fn sacctmgr_reads(key: &Key, text: &str) -> Option<u64> {
    let text = text.trim_start_matches(' ');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, tail) = split_digits(unsigned);
    let number = if digits.is_empty() {
        0
    } else {
        digits.parse::<u64>().ok()?
    };
    let number = if text.starts_with('-') {
        number.wrapping_neg()
    } else {
        number
    };
    let letters = if key.item() == "mem" || key.item().starts_with("bb/") {
        "GTP"
    } else {
        "KMG"
    };
    let power = tail
        .chars()
        .next()
        .and_then(|letter| letters.find(letter.to_ascii_uppercase()))
        .map_or(0, |at| at + 1);
    Some(number.wrapping_mul(1 << (10 * power))).filter(|value| *value != u64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Attribute;

    fn limit(name: &str) -> Key {
        match name.split_once(' ') {
            Some((field, key)) => Key::of_tres(Attribute::limit_named(field).unwrap(), key),
            None => Key::from(Attribute::limit_named(name).unwrap()),
        }
    }

    #[test]
    fn plain_meanings() {
        for (name, text, value) in [
            ("MaxTRES mem", "1.5T", Some(1_572_864)),
            ("MaxTRES mem", ".5g", Some(512)),
            ("MaxTRES mem", "1.1G", Some(1126)),
            ("MaxTRES mem", "1048576K", Some(1024)),
            ("MaxTRES mem", "64 GiB", Some(65536)),
            ("MaxTRES gres/gpumem", "40G", Some(40960)),
            ("MaxTRES fs/disk", "2T", Some(1 << 41)),
            ("MaxTRES cpu", "Unlimited", None),
            ("MaxTRES cpu", "2k", Some(2048)),
            ("MaxJobs", "10.0", Some(10)),
            ("MaxWall", "2-12", Some(3600)),
            ("MaxWall", "5-", Some(7200)),
            ("MaxWall", "1:30", Some(2)),
            ("MaxWall", "1-2:3:4", Some(1564)),
        ] {
            assert_eq!(
                parse(&limit(name), text).map(|amount| amount.value),
                Ok(value),
                "{name} {text}"
            );
        }
    }

    #[test]
    fn faults_and_their_repairs() {
        for (name, text, repair) in [
            ("MaxTRES mem", "1.5", None),
            ("MaxTRES mem", "100K", None),
            ("MaxTRES mem", "64Gxyz", None),
            ("MaxTRES mem", "17179869184P", None),
            ("MaxTRES mem", "1073741824B", Some("1G")),
            ("MaxTRES cpu", "8G", None),
            ("MaxTRES cpu", "1O0", Some("100")),
            ("MaxTRES cpu", "–1", Some("-1")),
            ("MaxTRES gres/gpu", "2gpus", Some("2")),
            ("GrpTRESMins cpu", "600m", None),
            ("GrpTRESMins cpu", "100:00:00", Some("6000")),
            ("MaxJobs", "2147483648", None),
            ("MaxJobs", "1k", None),
            ("MaxWall", "24h", Some("24:00:00")),
            ("MaxWall", "30000-0", None),
        ] {
            assert_eq!(
                parse(&limit(name), text).unwrap_err().repair.as_deref(),
                repair,
                "{name} {text}"
            );
        }
    }
}
