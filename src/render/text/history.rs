use anstyle::Style;

use super::appearance::Appearance;
use super::grid::Grid;
use super::records;
use crate::history::{Event, Logged, LoggedChange, LoggedValue, PlainWrite};
use crate::journal::{Entry, Intent};
use crate::text::{moment, plain, shell_line, some_of};

/// `history` shows this many of the latest entries.
pub const MAX_ENTRIES: usize = 50;
const MAX_ROWS: usize = 400;

fn author(intent: &Intent) -> String {
    let user = intent
        .user
        .clone()
        .unwrap_or_else(|| format!("uid {}", intent.uid));
    intent
        .sudo_user
        .as_ref()
        .map_or(user.clone(), |sudo_user| format!("{sudo_user} as {user}"))
}

fn local_time(time: &str) -> String {
    let local = |it: jiff::Timestamp| it.to_zoned_datetime(jiff::tz::TimeZone::system());
    let print = |it| local(it).strftime("%Y-%m-%d %H:%M %Z").to_string();
    time.parse().map_or(time.to_owned(), print)
}

/// Lists the oldest entry first, so that the latest is next to the prompt.
pub fn history(entries: &[Entry], skipped: usize, look: Appearance) -> String {
    if entries.is_empty() {
        return "The journal is empty.\n".to_owned();
    }
    let mut text = left_out(skipped, look);
    for entry in entries {
        let Entry { id, intent, .. } = entry;
        let links = [
            entry
                .owner
                .uid()
                .is_none()
                .then(|| "  author not verified".to_owned()),
            intent.old_id.map(|old| format!("  was {old}")),
            intent
                .revives
                .map(|other| format!("  brings back the end of {other}")),
            intent.undoes.map(|other| format!("  undoes {other}")),
            intent.expires.map(|other| format!("  expires {other}")),
            intent.until.map(|end| format!("  until {}", moment(end))),
        ];
        let links = String::from_iter(links.into_iter().flatten());
        text += &look.heading(&format!(
            "{id}  {}  {}  {}{links}",
            local_time(&intent.time),
            author(intent),
            entry.outcome()
        ));
        let command = shell_line(&intent.command);
        let end = command.floor_char_boundary(look.at_most(300));
        text += &look.line(
            "    ",
            &format!(
                "{}{}",
                &command[..end],
                if end < command.len() { "..." } else { "" }
            ),
        );
        text.extend(
            intent
                .reason
                .as_ref()
                .map(|reason| look.line("    reason: ", reason)),
        );
    }
    text
}

fn left_out(skipped: usize, look: Appearance) -> String {
    match skipped {
        0 => String::new(),
        _ => look.line(
            "",
            &format!("{skipped} earlier entries are left out; -v lists all."),
        ),
    }
}

/// Lists what a filter has found, oldest first.
pub fn events(events: &[Event], look: Appearance) -> String {
    if events.is_empty() {
        return "No change matches.\n".to_owned();
    }
    let skipped = events.len().saturating_sub(look.at_most(MAX_ENTRIES));
    let parts = events[skipped..].iter().map(|event| match event {
        Event::Entry(entry) => {
            history(std::slice::from_ref(entry), 0, look) + &changes(entry, look)
        }
        Event::Plain(it) => outside(it, look),
    });
    left_out(skipped, look) + &Vec::from_iter(parts).join("\n")
}

fn outside(outside: &PlainWrite, look: Appearance) -> String {
    let PlainWrite {
        number,
        time,
        actor,
        changes,
    } = outside;
    let time = local_time(&time.to_string());
    let mut text = look.heading(&format!(
        "-  {time}  {actor}  plain sacctmgr (transaction {number})"
    ));
    let mut grid = Grid::new(&["Record", "Key", "Before", "After"]).with_whole(&[0, 1]);
    let mut lines = String::new();
    for Logged { id, what } in changes.iter().take(look.at_most(MAX_ROWS)) {
        let path = records::path(id);
        lines += &match what {
            LoggedChange::Created => look.line("  create: ", &path),
            LoggedChange::Deleted => look.line("  delete: ", &path),
            LoggedChange::Renamed(to) => look.line("  rename: ", &format!("{path} to {to}")),
            LoggedChange::Unreadable => {
                look.line("  changed, and the log is cut or unclear: ", &path)
            }
            LoggedChange::Value { key, before, after } => {
                let [before, after] = [before, after].map(|it| match it {
                    LoggedValue::Unknown => "unknown".to_owned(),
                    LoggedValue::Own(value) => key.display_own(value.as_ref()),
                });
                grid.add(&[path, key.to_string(), before, after], Style::new());
                continue;
            }
        };
    }
    text += &grid.draw(look);
    text + &lines + &look.left_out(changes.len(), MAX_ROWS)
}

pub fn entry(entry: &Entry, look: Appearance) -> String {
    let intent = &entry.intent;
    let mut text = history(
        std::slice::from_ref(entry),
        0,
        Appearance {
            complete: true,
            ..look
        },
    ) + &format!("    site: {}\n", plain(&intent.site));
    if entry.ending.is_none() {
        text += &look.line(
            "    ",
            "It is still running, or was killed. undo reverts what was stored.",
        );
    }
    let findings = Vec::from_iter(
        entry
            .findings()
            .map(|it| format!("{}[{}]: {}", it.severity, it.code, it.message)),
    );
    text + &changes(entry, look) + &look.lines("  ", &findings, MAX_ROWS)
}

fn changes(entry: &Entry, look: Appearance) -> String {
    let intent = &entry.intent;
    let histories = entry.histories();
    let title = if histories.keys().all(|(_, key)| key.is_limit()) {
        "Limit"
    } else {
        "Key"
    };
    let mut grid =
        Grid::new(&["Record", title, "Before", "After", "Stored instead"]).with_whole(&[0, 1]);
    for ((id, key), history) in histories.iter().take(look.at_most(MAX_ROWS)) {
        let [before, planned, mut stored] = [&history.before, &history.planned, &history.stored]
            .map(|value| key.display_own(value.as_ref()));
        if history.stored == history.planned {
            stored.clear();
        }
        grid.add(
            &[records::path(id), key.to_string(), before, planned, stored],
            Style::new(),
        );
    }
    let mut text = grid.draw(look) + &look.left_out(histories.len(), MAX_ROWS);
    for (title, names) in [
        ("  create: ", &intent.created),
        ("  delete: ", &intent.deleted),
        ("  reset the usage of: ", &intent.usage_reset),
    ] {
        if !names.is_empty() {
            let paths = names.iter().map(|name| records::path(&name.id()));
            text += &look.line(title, &some_of(paths, look.at_most(MAX_ROWS)));
        }
    }
    let renames = Vec::from_iter(
        intent
            .renamed
            .iter()
            .map(|it| format!("user {} to {}", it.from, it.to)),
    );
    let repeats = Vec::from_iter(
        intent
            .repeats
            .iter()
            .filter_map(|it| Some(it.slot()?.to_string())),
    );
    text + &look.lines("  rename: ", &renames, MAX_ROWS)
        + &look.lines("  new end for: ", &repeats, MAX_ROWS)
        + &look.lines("  sent, not checked: ", &intent.unchecked, MAX_ROWS)
}
