//! The part of the diff for a user who moves to another account.

use super::appearance::{Appearance, YELLOW};
use super::grid::Grid;
use super::limit_table::{NO_LIMIT, cell};
use crate::model::{Key, Name, RecordId, Settings, setting_words};
use crate::plan::{Effect, MovedUser, Plan};
use crate::text::shell_line;

pub fn moved_users(plan: &Plan, look: Appearance) -> String {
    Vec::from_iter(plan.moved_users().map(|it| moved_user(plan, &it, look))).join("\n")
}

fn moved_user(
    plan: &Plan,
    MovedUser {
        from,
        to,
        qos,
        effects,
    }: &MovedUser,
    look: Appearance,
) -> String {
    let account = |id: &RecordId| id.assoc().map(|it| it.account.clone()).unwrap_or_default();
    let mut text = look.heading(&format!("move {from}, to account {}", account(to)));
    let mut grid = Grid::new(&["In force", "Now", "After"]).with_whole(&[0]);
    for Effect { key, before, after } in effects {
        let is_of_qos = before.or(*after).is_some_and(|it| it.source.is_qos());
        let [now, then] = [(before, from), (after, to)].map(|(value, id)| match value {
            Some(_) => cell(*value, id),
            None if is_of_qos || key.attribute.is_group() => "-".to_owned(),
            None if key.is_limit() => NO_LIMIT.to_owned(),
            None => "not set".to_owned(),
        });
        grid.add(&[key.to_string(), now, then], YELLOW);
    }
    text += &grid.draw(look);
    for (verb, names) in [("gains", &qos.gained), ("loses", &qos.lost)] {
        if !names.is_empty() {
            text += &look.fold(
                "  ",
                &format!("It {verb} QOS {}.", Name::join(names).replace(',', ", ")),
            );
        }
    }
    let own = plan.before.get(from).into_iter().flat_map(|it| &it.own);
    let own = Settings::from_iter(own.map(|(key, value)| (key.clone(), Some(value.clone()))));
    if !own.is_empty() {
        text += &look.fold(
            "  ",
            &format!(
                "Its own values come along: {}",
                shell_line(setting_words(&own, Key::display))
            ),
        );
    }
    text + &look.fold(
        "  ",
        &format!(
            "Its usage in account {} stays behind, and does not count in the new one.",
            account(from)
        ),
    )
}
