//! The journal, for people.

use anstyle::Style;

use super::grid::Grid;
use super::look::Look;
use super::records;
use crate::journal::{Entry, Intent};

use crate::text::{plain, shell_line, some_of};

const MAX_ENTRIES: usize = 50;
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
    let zoned = time
        .parse::<jiff::Timestamp>()
        .map(|time| time.to_zoned_datetime(jiff::tz::TimeZone::system()));
    zoned.map_or(time.to_owned(), |time| {
        time.strftime("%Y-%m-%d %H:%M %Z").to_string()
    })
}

/// Oldest first, so that the latest is next to the prompt.
pub fn history(entries: &[Entry], look: Look) -> String {
    if entries.is_empty() {
        return "The journal is empty.\n".to_owned();
    }
    let skipped = entries.len().saturating_sub(look.at_most(MAX_ENTRIES));
    let mut text = if skipped > 0 {
        look.line(
            "",
            &format!("{skipped} earlier entries are left out; -v lists all."),
        )
    } else {
        String::new()
    };
    for entry in &entries[skipped..] {
        let Entry { id, intent, .. } = entry;
        let undoes = intent
            .undoes
            .map(|other| format!("  undoes {other}"))
            .unwrap_or_default();
        text += &look.heading(&format!(
            "{id}  {}  {}  {}{undoes}",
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

pub fn entry(entry: &Entry, look: Look) -> String {
    let intent = &entry.intent;
    let mut text = history(
        std::slice::from_ref(entry),
        Look {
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
    let traces = entry.traces();
    let title = if traces.keys().all(|(_, key)| key.is_limit()) {
        "Limit"
    } else {
        "Key"
    };
    let mut grid = Grid::new(&["Record", title, "Before", "After", "Stored instead"]);
    for ((id, key), trace) in traces.iter().take(look.at_most(MAX_ROWS)) {
        let [before, planned, mut stored] = [&trace.before, &trace.planned, &trace.stored]
            .map(|value| key.display_own(value.as_ref()));
        if trace.stored == trace.planned {
            stored.clear();
        }
        grid.add(
            &[records::path(id), key.to_string(), before, planned, stored],
            Style::new(),
        );
    }
    text += &(grid.draw(look) + &look.left_out(traces.len(), MAX_ROWS));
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
    let remarks = Vec::from_iter(
        entry
            .remarks()
            .map(|it| format!("{}[{}]: {}", it.severity, it.code, it.message)),
    );
    text + &look.lines("  rename: ", &renames, MAX_ROWS)
        + &look.lines("  sent, not checked: ", &intent.unchecked, MAX_ROWS)
        + &look.lines("  ", &remarks, MAX_ROWS)
}
