//! Values as Slurm prints them, in both directions.

use super::name::Name;
use super::shape::Shape;
use super::tres::{Amounts, Tres};
use super::value::Value;

const UNITS: [char; 5] = ['M', 'G', 'T', 'P', '?'];

/// Prints memory as Slurm does. It moves up a unit while the whole part divides by 512, and keeps two decimals.
pub fn megabytes(value: u64) -> String {
    if value == 0 {
        return "0".to_owned();
    }
    let (mut number, mut unit) = (value as f64, 0);
    while number >= 1024.0 && (number as u128).is_multiple_of(512) {
        number /= 1024.0;
        unit += 1;
    }
    let unit = UNITS.get(unit).unwrap_or(&'?');
    if number.fract() == 0.0 {
        format!("{number:.0}{unit}")
    } else {
        format!("{number:.2}{unit}")
    }
}

/// Prints memory in the largest unit that divides the value, so that nothing is rounded.
pub fn whole_units(value: u64) -> String {
    if value == 0 {
        return "0".to_owned();
    }
    let unit = (value.trailing_zeros() / 10).min(3);
    format!("{}{}", value >> (10 * unit), UNITS[unit as usize])
}

pub fn minutes(minutes: u64) -> String {
    let clock = format!("{:02}:{:02}:00", minutes / 60 % 24, minutes % 60);
    match minutes / 1440 {
        0 => clock,
        days => format!("{days}-{clock}"),
    }
}

pub fn seconds(seconds: u64) -> String {
    let whole_minutes = minutes(seconds / 60);
    format!(
        "{}{:02}",
        &whole_minutes[..whole_minutes.len() - 2],
        seconds % 60
    )
}

pub fn decimal(millionths: u64) -> String {
    let text = format!("{}.{:06}", millionths / Shape::ONE, millionths % Shape::ONE);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

/// Reads a cell of `show` that is not empty. A TRES list is read item by item, with `read_number`.
pub fn read_value(shape: Shape, cell: &str) -> Option<Value> {
    let number = match shape {
        Shape::Shares if cell == "parent" => Shape::PARENT_SHARES,
        Shape::Count | Shape::Shares => cell.parse().ok()?,
        Shape::Minutes => read_minutes(cell)?,
        Shape::Duration | Shape::Seconds => read_seconds(cell)?,
        Shape::Decimal => read_decimal(cell)?,
        Shape::TresList | Shape::TresMinutes => return None,
        Shape::Text => return Some(Value::Text(cell.into())),
        Shape::OneOf(_) | Shape::NameOf(_) | Shape::Word => {
            return Some(Value::Name(Name::new(cell)));
        }
        Shape::SetOf(_) | Shape::QosList => {
            return Value::set(Name::list(cell).into_iter().collect());
        }
    };
    Some(Value::Number(number))
}

pub fn read_decimal(text: &str) -> Option<u64> {
    let number: f64 = text.parse().ok()?;
    (number >= 0.0).then(|| (number * Shape::ONE as f64).round() as u64)
}

/// A number read from Slurm's output.
#[derive(Debug, PartialEq, Eq)]
pub struct Reading {
    pub value: u64,
    /// Whether other values are printed in the same way.
    pub rounded: bool,
}

pub fn read_number(text: &str) -> Option<Reading> {
    if let Ok(value) = text.parse() {
        return Some(Reading {
            value,
            rounded: false,
        });
    }
    let unit = UNITS.iter().position(|unit| text.ends_with(*unit))?;
    let digits = &text[..text.len() - 1];
    if !digits
        .bytes()
        .all(|byte| byte.is_ascii_digit() || byte == b'.')
    {
        return None;
    }
    let nearest = (digits.parse::<f64>().ok()? * (1u64 << (10 * unit)) as f64) as u64;
    // Every unit above P is printed as '?'. Sixteen of them are what a wrapped negative looks like.
    let nearest = if text == "16?" { u64::MAX } else { nearest };
    if UNITS[unit] == '?' || nearest >= 1 << 53 {
        return Some(Reading {
            value: nearest.min(u64::MAX - 2),
            rounded: true,
        });
    }
    if !digits.contains('.') {
        return Some(Reading {
            value: nearest,
            rounded: false,
        });
    }
    // Each step to a larger unit may hide one half, so 1.50T is 1536G or 1536.5G.
    let mut alike = [0, 512, 1 << 19, 512 + (1 << 19)]
        .into_iter()
        .map(|hidden| nearest + hidden)
        .filter(|value| megabytes(*value) == text);
    Some(Reading {
        value: alike.next().unwrap_or(nearest),
        rounded: alike.next().is_some(),
    })
}

/// Reads a TRES list such as `cpu=4,mem=62.50G`.
pub fn read_amounts(list: &str) -> Amounts {
    let items = list.split(',').filter_map(|item| item.split_once('='));
    items
        .filter_map(|(tres, amount)| Some((Tres::new(tres), read_number(amount)?.value)))
        .collect()
}

/// Counts the tasks of an array such as `1-9:2,14`, which has six.
pub fn count_tasks(ranges: &str) -> Option<u64> {
    ranges.split(',').try_fold(0u64, |sum, range| {
        let (span, step) = range.split_once(':').unwrap_or((range, "1"));
        let (first, last) = span.split_once('-').unwrap_or((span, span));
        let length = last.parse::<u64>().ok()?.checked_sub(first.parse().ok()?)?;
        Some(sum.saturating_add(length.checked_div(step.parse().ok()?)?.saturating_add(1)))
    })
}

/// Reads `[D-]H:M:S` or `M:S`.
pub fn read_seconds(text: &str) -> Option<u64> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let parts: Vec<u32> = clock
        .split(':')
        .map(|part| part.parse().ok())
        .collect::<Option<_>>()?;
    if !(2..=3).contains(&parts.len()) {
        return None;
    }
    let seconds = parts
        .iter()
        .fold(0, |sum, part| sum * 60 + u64::from(*part));
    Some(u64::from(days.parse::<u32>().ok()?) * 86_400 + seconds)
}

/// Reads `[D-]H:M:S` or `M:S` as whole minutes.
pub fn read_minutes(text: &str) -> Option<u64> {
    Some(read_seconds(text)? / 60)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_is_read_exactly_unless_two_values_look_alike() {
        for (stored, text, value, rounded) in [
            (1_572_864, "1.50T", 1_572_864, true),
            (1_573_376, "1.50T", 1_572_864, true),
            (1_049_088, "1.00T", 1_049_088, false),
            (524_800, "512.50G", 524_800, false),
            (1_310_720, "1280G", 1_310_720, false),
            (1_048_577, "1048577M", 1_048_577, false),
            (u64::MAX - 3, "16?", u64::MAX - 2, true),
        ] {
            assert_eq!(megabytes(stored), text);
            assert_eq!(read_number(text), Some(Reading { value, rounded }));
        }
    }

    #[test]
    fn a_reading_that_claims_to_be_exact_is() {
        for value in (0..6 << 20)
            .step_by(512)
            .chain(((1 << 30)..(3 << 30)).step_by((1 << 19) - 512))
        {
            let reading = read_number(&megabytes(value)).unwrap();
            assert!(reading.rounded || reading.value == value, "{value}");
        }
    }

    #[test]
    fn times_and_decimals_round_trip() {
        for number in [0, 59, 90, 1440, 100_000, 527_041, 2_000_000] {
            assert_eq!(read_minutes(&minutes(number)), Some(number));
            assert_eq!(read_seconds(&seconds(number)), Some(number));
            assert_eq!(read_decimal(&decimal(number)), Some(number));
        }
    }
}
