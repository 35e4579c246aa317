//! The grammar of one value: a count, a size or a duration.

use nom::branch::alt;
use nom::bytes::complete::{tag_no_case, take_while};
use nom::character::complete::{char, digit0, digit1, one_of};
use nom::combinator::{all_consuming, map_res, opt};
use nom::multi::separated_list1;
use nom::sequence::{preceded, terminated};
use nom::{IResult, Parser};

use crate::finding::Code;
use crate::model::{Limit, MAX_TRES, Measure, Unit};
use crate::text::{is_blank, quoted, trimmed};

/// Slurm keeps job counts in a signed 32-bit column.
const MAX_JOBS: u128 = i32::MAX as u128;
/// And adds up a duration in signed 32-bit seconds.
const MAX_MINUTES: u128 = (i32::MAX as u128 - 59) / 60;
/// Slurm prints memory through a double.
const MAX_MEGABYTES: u128 = 1 << 50;

#[derive(Debug, PartialEq)]
pub struct Amount {
    /// `None` clears the limit.
    pub value: Option<u64>,
    /// A warning or a note about how it was read.
    pub remark: Option<(Code, String)>,
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    pub why: String,
    /// The right spelling, where one is certain.
    pub repair: Option<String>,
}

fn fault<T>(why: impl Into<String>, repair: Option<String>) -> Result<T, Fault> {
    Err(Fault {
        why: why.into(),
        repair,
    })
}

struct Number<'a> {
    whole: &'a str,
    fraction: &'a str,
    /// K is 1, M is 2, and so on.
    power: Option<u32>,
    /// The unit ends in `B`, `i` or `iB`.
    of_bytes: bool,
}

fn number(input: &str) -> IResult<&str, Number<'_>> {
    let unit = (
        take_while(is_blank),
        one_of("KMGTPkmgtp"),
        opt(alt((tag_no_case("ib"), tag_no_case("i"), tag_no_case("b")))),
    );
    (digit0, opt(preceded(char('.'), digit1)), opt(unit))
        .map(|(whole, fraction, unit)| Number {
            whole,
            fraction: fraction.unwrap_or(""),
            power: unit
                .and_then(|(_, letter, _)| "KMGTP".find(letter.to_ascii_uppercase()))
                .map(|at| at as u32 + 1),
            of_bytes: unit.is_some_and(|(_, _, tail)| tail.is_some()),
        })
        .parse(input)
}

/// Days, if any, and the parts between colons.
fn duration(input: &str) -> IResult<&str, (Option<u64>, Vec<u64>)> {
    let part = || map_res(digit1, str::parse::<u64>);
    let parts = || separated_list1(char(':'), part());
    alt((
        (terminated(part(), char('-')), opt(parts()))
            .map(|(days, rest)| (Some(days), rest.unwrap_or_else(|| vec![0]))),
        parts().map(|parts| (None, parts)),
    ))
    .parse(input)
}

fn is_clear(text: &str) -> bool {
    ["-1", "unlimited", "infinite"]
        .iter()
        .any(|word| text.eq_ignore_ascii_case(word))
}

pub fn parse(limit: &Limit, text: &str) -> Result<Amount, Fault> {
    read(limit, trimmed(text)).map_err(|fault| Fault {
        repair: fault
            .repair
            .or_else(|| repair(limit, text.trim()))
            .filter(|repair| read(limit, repair).is_ok()),
        why: fault.why,
    })
}

fn read(limit: &Limit, text: &str) -> Result<Amount, Fault> {
    let wall = limit.field.measure() == Measure::Wall;
    if text.is_empty() {
        return fault("the value is empty: is a shell variable unset?", None);
    }
    if is_clear(text) {
        let remark = (text != "-1" && !wall).then(|| {
            (
                Code::Respelled,
                format!("{} is sent as -1, which clears {limit}", quoted(text)),
            )
        });
        return Ok(Amount {
            value: None,
            remark,
        });
    }
    if text.starts_with('-') {
        return fault(
            "the only negative value is -1, which clears the limit",
            None,
        );
    }
    if text.starts_with('+') {
        return fault(
            "a leading + is ambiguous: write key=N to set a value, or key+=N to add to a TRES",
            None,
        );
    }
    if wall {
        read_duration(text)
    } else {
        read_number(limit, text)
    }
}

fn read_duration(text: &str) -> Result<Amount, Fault> {
    const FORMS: &str = "write minutes, HH:MM:SS or D-HH:MM:SS";
    let Ok((_, (days, parts))) = all_consuming(duration).parse(text) else {
        return fault(format!("{} is no duration: {FORMS}", quoted(text)), None);
    };
    let [hours, minutes, seconds] = match (days, &parts[..]) {
        (None, &[minutes]) => [0, minutes, 0],
        (None, &[minutes, seconds]) => [0, minutes, seconds],
        (Some(_), &[hours]) => [hours, 0, 0],
        (Some(_), &[hours, minutes]) => [hours, minutes, 0],
        (_, &[hours, minutes, seconds]) => [hours, minutes, seconds],
        _ => {
            return fault(
                format!("{} has too many parts: {FORMS}", quoted(text)),
                None,
            );
        }
    }
    .map(u128::from);
    let total = (u128::from(days.unwrap_or(0)) * 24 + hours) * 60 + minutes + seconds.div_ceil(60);
    if total > MAX_MINUTES {
        return fault(
            "Slurm's arithmetic wraps above 24855 days: write -1 for no limit",
            None,
        );
    }
    let remark = (days.is_none() && parts.len() == 2 && total > 0).then(|| {
        (
            Code::WallMinutes,
            format!("{text} is minutes and seconds, so {total} min; for hours write {text}:00"),
        )
    });
    Ok(Amount {
        value: Some(total as u64),
        remark,
    })
}

fn read_number(limit: &Limit, text: &str) -> Result<Amount, Fault> {
    let unit = limit.unit();
    let parsed = all_consuming(number)
        .parse(text)
        .ok()
        .map(|(_, number)| number);
    let Some(number) =
        parsed.filter(|number| !number.whole.is_empty() || !number.fraction.is_empty())
    else {
        let wanted = if unit == Unit::Count {
            "a whole number"
        } else {
            "a size such as 512M, 64G or 1.5T"
        };
        return fault(
            format!("{} is not {wanted}; -1 clears a limit", quoted(text)),
            None,
        );
    };
    let fraction = number.fraction.trim_end_matches('0');
    if unit == Unit::Count && number.power.is_some() {
        // K is 2% from a thousand at worst. M may as well mean minutes, and G a misplaced size.
        let counts_thousands =
            limit.tres.is_some() && !limit.is_gpu() && number.power == Some(1) && !number.of_bytes;
        if !counts_thousands || !fraction.is_empty() {
            return fault(
                format!("{limit} is a count and takes no unit: write the number out"),
                None,
            );
        }
    }
    if number.power.is_none() && !fraction.is_empty() {
        let wanted = if unit == Unit::Count {
            "must be a whole number"
        } else {
            "needs a unit after a fraction"
        };
        return fault(format!("{limit} {wanted}"), None);
    }
    let base = if unit == Unit::Megabytes { 2 } else { 0 };
    let most = match (limit.tres.is_some(), unit) {
        (false, _) => MAX_JOBS,
        (true, Unit::Megabytes) => MAX_MEGABYTES,
        (true, _) => u128::from(MAX_TRES),
    };
    let scaled = || {
        let top = format!("0{}{fraction}", number.whole)
            .parse::<u128>()
            .ok()?
            .checked_mul(1 << (10 * number.power.unwrap_or(base)))?;
        let bottom = 10u128
            .checked_pow(u32::try_from(fraction.len()).ok()?)?
            .checked_mul(1 << (10 * base))?;
        Some((
            top.checked_add(bottom / 2)? / bottom,
            top.is_multiple_of(bottom),
        ))
    };
    let Some((value, exact)) = scaled().filter(|(value, _)| *value <= most) else {
        return fault(
            format!("Slurm cannot hold more than {most} here: write -1 for no limit"),
            None,
        );
    };
    if value == 0 && !exact {
        return fault(format!("{text} rounds to zero"), None);
    }
    let value = value as u64;
    let remark = if limit.key() == "mem"
        && limit.field.measure() == Measure::Tres
        && number.power.is_none()
        && (1..1024).contains(&value)
    {
        Some((
            Code::TinyMemory,
            format!(
                "memory without a unit is in MB, so this is {value} MB; for gigabytes write {value}G"
            ),
        ))
    } else if !exact {
        Some((
            Code::Respelled,
            format!("{text} is rounded, and sent as {}", limit.with(value)),
        ))
    } else {
        (unit == Unit::Count && number.power.is_some()).then(|| {
            (
                Code::Respelled,
                format!("{text} is {value}, as K is 1024 to Slurm"),
            )
        })
    };
    Ok(Amount {
        value: Some(value),
        remark,
    })
}

/// The slips whose meaning is certain.
fn repair(limit: &Limit, text: &str) -> Option<String> {
    let (digits, tail) = text.split_at(
        text.find(|c: char| !c.is_ascii_digit())
            .unwrap_or(text.len()),
    );
    let count = digits.parse::<u64>().ok();
    let tail = tail.trim().to_ascii_lowercase();
    if matches!(limit.field.measure(), Measure::Wall | Measure::TresMinutes)
        && limit.unit() == Unit::Count
    {
        let wall = limit.field.measure() == Measure::Wall;
        let minutes = match tail.as_str() {
            "m" if wall => count,
            "min" | "mins" | "minutes" => count,
            "h" | "hr" | "hrs" | "hour" | "hours" if wall => {
                return Some(format!("{digits}:00:00"));
            }
            "h" | "hr" | "hrs" | "hour" | "hours" => count?.checked_mul(60),
            "d" | "day" | "days" if wall => return Some(format!("{digits}-00:00:00")),
            _ if text.matches(':').count() == 2 => read_duration(text).ok()?.value,
            _ => None,
        };
        if minutes.is_some() {
            return minutes.map(|minutes| minutes.to_string());
        }
    }
    if limit.unit() == Unit::Megabytes && tail == "b" {
        return count
            .filter(|bytes| bytes.is_multiple_of(1 << 20))
            .map(|bytes| limit.display(bytes >> 20));
    }
    if limit.unit() == Unit::Count
        && ["cpu", "core", "node", "gpu", "job", "token", "license"]
            .contains(&tail.trim_end_matches('s'))
    {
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
    let grouped = text.split([',', '_']).skip(1).all(|group| group.len() == 3);
    let cleaned: String = text
        .chars()
        .filter(|c| !("\"'“”‘’".contains(*c) || grouped && ",_".contains(*c)))
        .map(|c| match c {
            '–' | '—' | '−' => '-',
            'O' | 'o' if count.is_some() && limit.unit() == Unit::Count => '0',
            c => c,
        })
        .collect();
    Some(cleaned)
}

/// What sacctmgr makes of a value in a TRES list: leading digits, one unit letter, and no more.
pub fn sacctmgr_reads(limit: &Limit, text: &str) -> Option<u64> {
    let text = text.trim_start_matches(' ');
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (digits, tail) = unsigned.split_at(
        unsigned
            .find(|c: char| !c.is_ascii_digit())
            .unwrap_or(unsigned.len()),
    );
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
    let letters = if limit.key() == "mem" || limit.key().starts_with("bb/") {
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
    use crate::model::Field;

    fn limit(name: &str) -> Limit {
        match name.split_once(' ') {
            Some((field, key)) => Limit::keyed(Field::named(field).unwrap(), key),
            None => Limit::plain(Field::named(name).unwrap()),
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
