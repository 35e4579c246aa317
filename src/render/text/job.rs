use anstyle::Style;

use super::appearance::Appearance;
use super::grid::Grid;
use super::limits::{amounts, notes_on, origin};
use super::temporary;
use super::usage_bar::usage_bar;
use crate::in_force::{Ask, Bound, Chance, Holding, JobAnswer, Outlook, Scale, Waiting};
use crate::model::Attribute::{GrpTRESMins, GrpWall};
use crate::model::{Attribute, Job, Key, Name, Shape, shown};
use crate::render::fix;
use crate::temporary::Ends;
use crate::text::{counted, plain, some_of};

const MAX_JOBS: usize = 10;

/// What Slurm's usual reasons mean, beside those of limits.
const REASONS: [(&str, &str); 14] = [
    ("None", "Slurm has not looked at it yet"),
    ("Priority", "jobs with a higher priority come first"),
    ("Resources", "it waits for nodes to come free"),
    ("Dependency", "it waits for another job"),
    (
        "DependencyNeverSatisfied",
        "the job that it waits for did not end as it must",
    ),
    ("BeginTime", "its --begin time has not come"),
    ("JobHeldUser", "it is held; scontrol release frees it"),
    (
        "JobHeldAdmin",
        "an admin holds it; scontrol release frees it",
    ),
    ("JobArrayTaskLimit", "the array's own % limit is reached"),
    ("Licenses", "it waits for a licence"),
    ("Reservation", "it waits for its reservation"),
    (
        "ReqNodeNotAvail",
        "nodes that it needs are down or reserved",
    ),
    ("InvalidQOS", "it has lost its QOS"),
    ("InvalidAccount", "it has lost its association"),
];

pub fn job(answer: &JobAnswer, ends: &Ends, look: Appearance) -> String {
    let Some(job) = answer.job else {
        return look.fold(
            "",
            &format!("Job {} has ended: {}.", answer.id, answer.state),
        );
    };
    let mut text = look.heading(&format!(
        "job {} of user {}, account {}",
        job.id, job.user, job.account
    ));
    if answer.tasks.values().sum::<u64>() > 1 {
        let counts = (answer.tasks.iter()).map(|(state, count)| format!("{count} {state}"));
        let counts = Vec::from_iter(counts).join(", ").to_lowercase();
        text += &look.fold("  ", &format!("Of the jobs under {}: {counts}.", answer.id));
    }
    if job.running {
        let state = match answer.has_ended() {
            true => format!("It has ended: {}.", job.state),
            false => format!("It is {}, so no limit holds it.", job.state.to_lowercase()),
        };
        return text + &look.fold("  ", &state);
    }
    text += &look.fold("  ", &format!("Slurm's reason: {}.", reason(job)));
    let Some(waiting) = &answer.waiting else {
        return text;
    };
    for chance in &waiting.chances {
        text += &self::chance(chance, look);
    }
    text += &(suspects(&waiting.suspects, look) + &temporary::ends(ends, look));
    text + &look.fold("", verdict(waiting))
}

fn reason(job: &Job) -> String {
    let word = job.reason.split(',').next().unwrap_or_default();
    match REASONS.iter().find(|(known, _)| *known == word) {
        Some((_, meaning)) => format!("{} ({meaning})", job.reason),
        None => job.reason.clone(),
    }
}

fn verdict(waiting: &Waiting) -> &'static str {
    let mut holds = waiting.chances.iter().flat_map(|chance| &chance.holds);
    let is_used_up = holds.any(|it| matches!(it.hold.bound.key.attribute, GrpTRESMins | GrpWall));
    match waiting.outlook {
        Outlook::Free if waiting.chances.len() > 1 => "No limit holds it in at least one of these.",
        Outlook::Free => "No limit holds it.",
        Outlook::Later if is_used_up => "It can start when that usage decays or is reset.",
        Outlook::Later => "It can start when enough of those jobs have ended.",
        Outlook::Never => "It can never start as it is.",
        Outlook::Unknown => "Whether it can start is not known.",
    }
}

pub(super) fn chance(chance: &Chance, look: Appearance) -> String {
    let mut text = look.heading(&format!(
        "In partition {}, QOS {}",
        chance.partition.name, chance.qos
    ));
    let time = (chance.demand.minutes).map_or("no time limit".to_owned(), shown::minutes);
    let counts_as = format!(
        "It counts as {}, with {time}.",
        amounts(&chance.demand.tres)
    );
    text += &look.fold("  ", &counts_as);
    if let Some(barrier) = &chance.barrier {
        text += &look.fold("  ", &format!("Held: {barrier}."));
    }
    for holding in &chance.holds {
        text += &self::holding(
            holding,
            chance.holds.len() == 1 && chance.barrier.is_none(),
            look,
        );
    }
    if !chance.asks.is_empty() {
        let asks: Vec<String> = chance.asks.iter().map(ask).collect();
        text += &look.fold(
            "  ",
            &format!("No limit would hold it with {}.", asks.join(" and ")),
        );
    }
    if !chance.free_in.is_empty() {
        let names = some_of(chance.free_in.iter().map(Name::as_str), 5);
        text += &look.fold("  ", &format!("No limit would hold it in QOS {names}."));
    }
    text
}

fn ask(ask: &Ask) -> String {
    match ask {
        Ask::SharedNodes => "no --exclusive".to_owned(),
        Ask::Minutes(minutes) => format!("--time={}", shown::minutes(*minutes)),
        Ask::Tres(tres, count) => {
            let key = Key::new(Attribute::MaxTRES, Some(tres.clone()));
            format!("{tres}={}", key.display_number(*count))
        }
    }
}

/// `is_alone` tells whether nothing else holds the job.
fn holding(holding: &Holding, is_alone: bool, look: Appearance) -> String {
    let bound = &holding.hold.bound;
    let mut text = look.fold("  ", &format!("Held by {}:", bound.described()));
    text += &look.fold("    ", &weight(holding));
    text.extend(
        notes_on(bound)
            .iter()
            .map(|it| look.fold("    ", &format!("It {it}."))),
    );
    text += &jobs(holding, look);
    let Some(least) = holding.least_limit else {
        return text;
    };
    let amount = match bound.scale {
        Some(Scale::PercentOf(_)) => least.to_string(),
        _ => bound.key.display_number(least),
    };
    let outcome = if is_alone {
        "It would start"
    } else {
        "This limit would let it start"
    };
    let way = if holding.hold.is_floor() {
        "lowered"
    } else {
        "raised"
    };
    let sentence = format!("{outcome} if {} were {way} to {amount}", bound.key);
    text + &match &holding.fix {
        Some(it) => {
            look.fold("    ", &format!("{sentence}:"))
                + &format!("    fix: {}\n", plain(&fix::command(it)))
        }
        None => look.fold(
            "    ",
            &format!("{sentence}, a change for all of {}.", bound.holder.brief()),
        ),
    }
}

/// What the job and the others count against the limit.
fn weight(Holding { hold, cause, .. }: &Holding) -> String {
    let Bound { key, amount, .. } = hold.bound;
    let cause = cause
        .as_ref()
        .map(|it| format!(", {it}"))
        .unwrap_or_default();
    let asked = match key.shape() {
        Shape::TresMinutes | Shape::Minutes if hold.is_endless => "it has no time limit".to_owned(),
        Shape::Count => "it would be one more".to_owned(),
        _ if hold.asked == 1 && matches!(key.attribute, GrpTRESMins | GrpWall) => {
            "none is left".to_owned()
        }
        Shape::TresMinutes => format!("it needs {} minutes{cause}", key.display_number(hold.asked)),
        _ => format!("it asks for {}{cause}", key.display_number(hold.asked)),
    };
    match hold.bound.used {
        Some(_) => format!(
            "{} {} in use, and {asked}.",
            usage_bar(hold.taken, amount),
            key.display_number(hold.taken)
        ),
        None => asked.replacen("it", "It", 1) + ".",
    }
}

fn jobs(holding: &Holding, look: Appearance) -> String {
    let key = holding.hold.bound.key;
    let title = match key.shape() {
        Shape::TresMinutes => "Minutes to come",
        _ => "Uses",
    };
    let mut grid = Grid::new(&["Job", "User", title, "Time left"]);
    for (job, amount) in holding.jobs.iter().take(look.at_most(MAX_JOBS)) {
        let left = job
            .minutes_left()
            .map_or("unlimited".to_owned(), shown::minutes);
        let amount = match (key.shape(), job.time_limit) {
            (Shape::TresMinutes, None) => "unlimited".to_owned(),
            _ => key.display_number(*amount),
        };
        grid.add(&[&job.id, job.user.as_str(), &amount, &left], Style::new());
    }
    grid.draw_indented(look) + &look.left_out(holding.jobs.len(), MAX_JOBS)
}

fn suspects(bounds: &[Bound], look: Appearance) -> String {
    if bounds.is_empty() {
        return String::new();
    }
    let count = counted(bounds.len(), "limit");
    let mut text = look.heading(&format!("Slurm's reason fits {count}"));
    for bound in bounds {
        let usage = match bound.used {
            Some(used) => format!(", with {} in use", bound.key.display_number(used)),
            None if bound.is_usage_hidden => ", whose usage is hidden".to_owned(),
            None => String::new(),
        };
        let word = bound.key.word_for(bound.amount);
        text += &look.fold("  ", &format!("{word} ({}){usage}", origin(bound)));
    }
    text
}
