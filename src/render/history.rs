//! The journal, for people.

use anstyle::Style;

use super::grid::Grid;
use super::{Look, own_value, records};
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
    let mut grid = Grid::new(&["Record", "Limit", "Before", "After", "Stored instead"]);
    for ((id, limit), trace) in traces.iter().take(look.at_most(MAX_ROWS)) {
        let instead = if trace.stored == trace.planned {
            String::new()
        } else {
            own_value(limit, trace.stored)
        };
        grid.add(
            &[
                records::path(id),
                limit.to_string(),
                own_value(limit, trace.before),
                own_value(limit, trace.planned),
                instead,
            ],
            Style::new(),
        );
    }
    text += &(grid.draw(look) + &look.left_out(traces.len(), MAX_ROWS));
    for (title, names) in [
        ("  create: ", &intent.created),
        ("  delete: ", &intent.deleted),
    ] {
        text.extend(names.first().map(|_| {
            look.line(
                title,
                &some_of(
                    names.iter().map(|name| records::path(&name.id())),
                    look.at_most(MAX_ROWS),
                ),
            )
        }));
    }
    text.extend(
        intent
            .unchecked
            .iter()
            .take(look.at_most(MAX_ROWS))
            .map(|what| look.line("  also sets, not checked: ", what)),
    );
    text + &look.left_out(intent.unchecked.len(), MAX_ROWS)
}
