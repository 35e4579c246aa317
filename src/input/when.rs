//! A point in time as people type it: a date, a date and a time, or a span from now.

use std::collections::BTreeSet;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::finding::{Code, Finding};
use crate::text::{moment, quoted, trimmed};

/// The forms of a date, with blanks for the separators. Where two of them read a date differently, it is unclear.
const DATES: [&str; 7] = [
    "%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y",
];
const UNREADABLE: &str = "is not a date, a date and time, or a span";

/// Which end of a stretch of time is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Side {
    Start,
    End,
}

/// Reads the value of `--until`. A date lasts to its last second.
pub fn end(text: &str, now: &ZonedDateTime) -> Result<Timestamp, Box<Finding>> {
    let end = read(text, now, Side::End).and_then(|end| match end > now.timestamp() {
        true => Ok(end),
        false => Err(format!("is {}, which is in the past", moment(end))),
    });
    end.map_err(|why| fault("--until ", text, &why))
}

/// Reads the value of `start=`. A span counts back from now.
pub fn start(text: &str, now: &ZonedDateTime) -> Result<Timestamp, Box<Finding>> {
    read(text, now, Side::Start).map_err(|why| fault("start=", text, &why))
}

/// Reads the value of `--impact`, which is a span that ends now, or the time at which it begins.
pub fn span_start(text: &str, now: &ZonedDateTime) -> Result<Timestamp, Box<Finding>> {
    let start = read(text, now, Side::Start).and_then(|start| match start < now.timestamp() {
        true => Ok(start),
        false => Err(format!("is {}, which is not in the past", moment(start))),
    });
    start.map_err(|why| fault("--impact ", text, &why))
}

fn fault(key: &str, text: &str, why: &str) -> Box<Finding> {
    Finding::new(Code::BAD_VALUE, format!("{key}{} {why}", quoted(text)))
        .help("write YYYY-MM-DD, YYYY-MM-DDTHH:MM, or a span such as 14d, 36h or 90s")
        .into()
}

fn read(text: &str, now: &ZonedDateTime, side: Side) -> Result<Timestamp, String> {
    let text = trimmed(text);
    if text.ends_with('M') && text.trim_end_matches('M').parse::<f64>().is_ok() {
        return Err("may be minutes or months".to_owned());
    }
    let text = text.to_ascii_lowercase();
    if let Some(span) = span(&text) {
        let time = match side {
            Side::Start => now.checked_sub(span.abs()),
            Side::End => now.checked_add(span),
        };
        let time = time.and_then(|time| Timestamp::from_second(time.timestamp().as_second()));
        return time.map_err(|_| "is too far off".to_owned());
    }
    let Some(colon) = text.find(':') else {
        let time = match side {
            Side::Start => Time::MIN,
            Side::End => Time::constant(23, 59, 59, 0),
        };
        let local = date(&text, now)?.to_datetime(time);
        return (now.time_zone().to_timestamp(local)).map_err(|_| "is too far off".to_owned());
    };
    let day = text[..colon].trim_end_matches(|c: char| c.is_ascii_digit());
    let rest = &text[day.len()..];
    let zone = rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ':');
    let clock = &rest[..rest.len() - zone.len()];
    let day = day
        .strip_suffix('t')
        .unwrap_or(day)
        .trim_end_matches([' ', ',']);
    if day.is_empty() {
        return Err("has no date".to_owned());
    }
    let time = (Time::strptime("%H:%M:%S", clock).or_else(|_| Time::strptime("%H:%M", clock)))
        .map_err(|_| "has no such time of day")?;
    in_zone(
        date(day, now)?.to_datetime(time),
        zone.trim(),
        now.time_zone(),
    )
}

/// Reads `14d`, `2 weeks`, and Slurm's `now+14days`. `17:00:00` is no span, since most people mean a time of day.
fn span(text: &str) -> Option<Span> {
    match text.strip_prefix("now").unwrap_or(text).trim_start() {
        "" if !text.is_empty() => Some(Span::new()),
        text if text.contains(':') => None,
        text => text.parse().ok(),
    }
}

fn date(text: &str, now: &ZonedDateTime) -> Result<Date, String> {
    let today = now.date();
    let parts = Vec::from_iter(
        text.split([' ', '-', '/', '.', ','])
            .filter(|it| !it.is_empty()),
    );
    let readings: BTreeSet<Date> = match parts[..] {
        ["today"] => [today].into(),
        ["tomorrow"] => today.tomorrow().into_iter().collect(),
        ["yesterday"] => today.yesterday().into_iter().collect(),
        [_, _, _]
            if parts
                .iter()
                .any(|part| part.len() == 4 && part.parse::<u16>().is_ok()) =>
        {
            let text = parts.join(" ");
            let dates = DATES.iter().filter_map(|it| Date::strptime(it, &text).ok());
            dates.filter(|date| date.year() >= 1000).collect()
        }
        [_, _] | [_, _, _] => {
            return Err("needs a day, a month and a year of four digits".to_owned());
        }
        _ => BTreeSet::new(),
    };
    match Vec::from_iter(readings)[..] {
        [date] => Ok(date),
        [one, other, ..] => Err(format!("may be {one} or {other}")),
        [] => Err(UNREADABLE.to_owned()),
    }
}

/// `zone` is empty, an offset, UTC, or the name that the local zone has at that time.
fn in_zone(time: DateTime, zone: &str, local: &TimeZone) -> Result<Timestamp, String> {
    let offset = match zone {
        "z" | "utc" | "gmt" => Some(jiff::tz::Offset::UTC),
        _ => ["%:z", "%z"]
            .iter()
            .find_map(|it| strtime::parse(it, zone).ok()?.offset()),
    };
    if let Some(offset) = offset {
        return offset
            .to_timestamp(time)
            .map_err(|_| "is too far off".to_owned());
    }
    let both = local.to_ambiguous_timestamp(time);
    let fitting = [both.earlier(), both.later()]
        .into_iter()
        .flatten()
        .filter(|it| {
            let info = local.to_offset_info(*it);
            local.to_datetime(*it) == time
                && (zone.is_empty() || info.abbreviation().eq_ignore_ascii_case(zone))
        });
    match Vec::from_iter(BTreeSet::from_iter(fitting))[..] {
        [time] => Ok(time),
        [] if !zone.is_empty() => {
            Err("ends in something other than UTC, an offset or the local zone".to_owned())
        }
        _ => Err(
            "is skipped or comes twice as the clocks change; add an offset such as +01:00"
                .to_owned(),
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn now() -> ZonedDateTime {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap();
        let now: Timestamp = "2027-01-10T11:00:00.4Z".parse().unwrap();
        now.to_zoned_datetime(zone)
    }

    #[test]
    fn each_spelling_gives_its_moment() {
        for (texts, wanted) in [
            (
                "2027-01-15|2027/1/15| 15.01.2027|1/15/2027|15 Jan 2027|JANUARY 15, 2027|15-jan-2027",
                "2027-01-15T22:59:59Z",
            ),
            (
                "2027-01-15T17:00|2027-01-15 17:00:00 CET|2027-01-15t16:00Z|2027-01-15 11:00 -05:00|15 Jan 2027, 17:00",
                "2027-01-15T16:00:00Z",
            ),
            (
                "14d|14D|2w|14 days|+14d|now+14days|336h",
                "2027-01-24T11:00:00Z",
            ),
            ("36h|1d12h|1d 12h|2160m|2160min", "2027-01-11T23:00:00Z"),
            ("90s|1m30s", "2027-01-10T11:01:30Z"),
            ("today|2027-01-10", "2027-01-10T22:59:59Z"),
            ("tomorrow 9:30|tomorrow, 09:30", "2027-01-11T08:30:00Z"),
            (
                "2027-10-31 02:30 CEST|2027-10-31T02:30+0200",
                "2027-10-31T00:30:00Z",
            ),
            ("3/3/2027", "2027-03-03T22:59:59Z"),
        ] {
            for text in texts.split('|') {
                let read = end(text, &now()).map_err(|it| it.message);
                assert_eq!(read.unwrap().to_string(), wanted, "{text}");
            }
        }
    }

    #[test]
    fn what_is_past_or_unclear_is_named() {
        for (texts, cause) in [
            (
                "2027-01-09|yesterday|0s|now|-1d|3 days ago|today 11:59",
                "in the past",
            ),
            ("01/02/2027|1.2.2027", "may be 2027-01-02 or 2027-02-01"),
            (
                "15/01|Jan 15|27-01-15|15/01/27|2027-01",
                "a year of four digits",
            ),
            ("3M", "minutes or months"),
            ("17:00|17:00:00", "has no date"),
            ("2027-01-15 25:00", "no such time"),
            ("2027-03-28 02:30|2027-10-31 02:30", "as the clocks change"),
            (
                "2027-01-15 17:00 EST|2027-01-15 5:00 pm",
                "something other than",
            ),
            ("|14|soon|friday|2027-02-30|14x", UNREADABLE),
            ("9000y", "too far off"),
        ] {
            for text in texts.split('|') {
                let message = end(text, &now()).expect_err(text).message;
                assert!(message.contains(cause), "{message}");
            }
        }
    }

    #[test]
    fn a_start_is_the_first_second_of_its_day_or_a_span_back() {
        for text in ["2027-01-09", "yesterday", "36h", "now-36hours", "36h ago"] {
            assert_eq!(
                start(text, &now()).unwrap().to_string(),
                "2027-01-08T23:00:00Z"
            );
        }
    }
}
