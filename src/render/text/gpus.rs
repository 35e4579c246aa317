use std::mem;

use anstyle::Style;

use super::appearance::{Appearance, RED};
use super::grid::Grid;
use super::temporary;
use super::usage_bar::usage_bar;
use crate::in_force::{GpuCap, GpuRecord, GpuSite, GpuUse};
use crate::model::{Attribute, Tres};
use crate::temporary::Ends;
use crate::text::counted;

/// With more records than this, those without a cap or a job are left out.
const MAX_WITH_BLANKS: usize = 40;
const MAX_RECORDS: usize = 200;
/// Deeper accounts are not indented any further, or they would not fit.
const MAX_INDENT: usize = 6;

const ESCAPED: &str = "!";
const MAYBE_ESCAPED: &str = "?";
const PAST_HARDWARE: &str = "^";
const LEGEND: [(&str, &str); 3] = [
    (
        ESCAPED,
        "A request without a type, such as --gres=gpu:2, gets past this cap.",
    ),
    (
        MAYBE_ESCAPED,
        "A request without a type gets past this cap, unless a submit plugin stops it.",
    ),
    (
        PAST_HARDWARE,
        "The cap, or the caps together, are more than the cluster has.",
    ),
];

pub fn gpus(site: &GpuSite, ends: &Ends, look: Appearance) -> String {
    let used = Vec::new();
    let mut marks = Marks { used, ends };
    let (title, mut tables) = match site.top {
        None => (
            format!("GPUs of cluster {}", site.cluster),
            whole_cluster(site, &mut marks, look),
        ),
        Some(top) => (
            format!("GPUs of {top}"),
            one_account(site, &mut marks, look),
        ),
    };
    tables.push(temporary::ends(ends, look));
    let legend = LEGEND.iter().filter(|(mark, _)| marks.used.contains(mark));
    let lines = legend.map(|(mark, text)| look.fold("  ", &format!("{mark} {text}")));
    tables.push(lines.collect());
    tables.retain(|table| !table.is_empty());
    look.heading(&title) + &tables.join("\n")
}

fn whole_cluster(site: &GpuSite, marks: &mut Marks, look: Appearance) -> Vec<String> {
    let mut tables = vec![hardware(site, marks, look)];
    for (title, all) in [("Account", &site.accounts), ("QOS", &site.qos)] {
        let shown = worth_showing(all, all.len() <= look.at_most(MAX_WITH_BLANKS));
        tables.push(records(title, &shown, marks, look) + &others(all.len() - shown.len(), look));
    }
    tables
}

/// A QOS counts the jobs of all accounts, so it concerns this one only if it has a cap.
fn one_account(site: &GpuSite, marks: &mut Marks, look: Appearance) -> Vec<String> {
    let accounts = worth_showing(&site.accounts, look.complete);
    let has_cap = |qos: &&GpuRecord| look.complete || qos.gpus.iter().any(|it| !it.caps.is_empty());
    let qos = Vec::from_iter(site.qos.iter().filter(has_cap));
    let own = match accounts.is_empty() {
        true => look.fold("  ", "It has no GPU cap of its own, and no GPU job."),
        false => {
            records("Account", &accounts, marks, look)
                + &others(site.accounts.len() - accounts.len(), look)
        }
    };
    let cluster = match look.complete {
        true => hardware(site, marks, look),
        false => {
            let all = site.hardware.iter().find(|it| it.tres.gpu_type().is_none());
            let [has, used] =
                [all.and_then(|it| it.count), all.and_then(|it| it.in_use)].map(number);
            look.fold(
                "  ",
                &format!(
                    "GPUs of the whole cluster: {has}, with {used} in use; -v lists each type."
                ),
            )
        }
    };
    vec![own, records("QOS", &qos, marks, look), cluster]
}

fn others(count: usize, look: Appearance) -> String {
    match count {
        0 => String::new(),
        _ => look.fold(
            "  ",
            &format!(
                "{} with no GPU cap or job; -v lists all",
                counted(count, "other")
            ),
        ),
    }
}

struct Marks<'a> {
    /// The marks that the legend must explain.
    used: Vec<&'static str>,
    ends: &'a Ends,
}

impl Marks<'_> {
    fn when(&mut self, applies: bool, mark: &'static str) -> &'static str {
        self.used
            .extend((applies && !self.used.contains(&mark)).then_some(mark));
        if applies { mark } else { "" }
    }

    fn of_cap(&mut self, cap: &GpuCap) -> String {
        let temporary = self.ends.until(cap.holder, cap.key).map_or("", |_| "*");
        let escaped = self.when(cap.is_escaped == Some(true), ESCAPED);
        temporary.to_owned() + escaped + self.when(cap.is_escaped.is_none(), MAYBE_ESCAPED)
    }
}

fn kind(tres: &Tres) -> &str {
    tres.gpu_type().unwrap_or("all")
}

fn number(amount: Option<u64>) -> String {
    amount.map_or("unknown".to_owned(), |amount| amount.to_string())
}

fn in_use(used: Option<u64>, limit: Option<u64>) -> String {
    match (used, limit) {
        (Some(used), Some(limit)) => format!("{} {used}", usage_bar(used, limit)),
        _ => number(used),
    }
}

fn style(used: Option<u64>, limit: Option<u64>) -> Style {
    match used.zip(limit) {
        Some((used, limit)) if used >= limit => RED,
        _ => Style::new(),
    }
}

fn hardware(site: &GpuSite, marks: &mut Marks, look: Appearance) -> String {
    let titles = [
        "Type",
        "Has",
        "In use",
        "Waiting",
        "Account caps",
        "QOS caps",
    ];
    let mut grid = Grid::new(&titles);
    for gpus in &site.hardware {
        let mut sum = |caps: u64| match caps {
            0 => String::new(),
            _ => format!(
                "{caps}{}",
                marks.when(gpus.count.is_some_and(|has| caps > has), PAST_HARDWARE)
            ),
        };
        let waiting = match gpus.is_tracked || gpus.tres.gpu_type().is_none() {
            true => number(gpus.waiting),
            false => "untracked".to_owned(),
        };
        let cells = [
            kind(&gpus.tres).to_owned(),
            number(gpus.count),
            in_use(gpus.in_use, gpus.count),
            waiting,
            sum(gpus.account_caps),
            sum(gpus.qos_caps),
        ];
        grid.add(&cells, style(gpus.in_use, gpus.count));
    }
    grid.draw(look)
}

fn records(title: &str, shown: &[&GpuRecord], marks: &mut Marks, look: Appearance) -> String {
    let mut grid = Grid::new(&[title, "Type", "Cap", "In use", "Waiting", "Other caps"]);
    for record in shown.iter().take(look.at_most(MAX_RECORDS)) {
        let mut name = name(record);
        for gpus in record.gpus.iter().filter(|it| has_row(it)) {
            let cap = gpus.group_cap();
            let cells = [
                mem::take(&mut name),
                kind(&gpus.tres).to_owned(),
                group_cap(gpus, marks),
                in_use(gpus.in_use, cap),
                number(gpus.waiting),
                other_caps(gpus, marks),
            ];
            grid.add(&cells, style(gpus.in_use, cap));
        }
    }
    grid.draw(look) + &look.left_out(shown.len(), MAX_RECORDS)
}

/// The caps further down are worth a row only where they are too many.
fn has_row(gpus: &GpuUse) -> bool {
    gpus.tres.gpu_type().is_none()
        || !gpus.caps.is_empty()
        || gpus.in_use.max(gpus.waiting) > Some(0)
        || gpus.is_past(gpus.caps_below)
}

/// The records that have a cap or a job, with every account above them.
fn worth_showing<'a, 'b>(all: &'b [GpuRecord<'a>], with_blanks: bool) -> Vec<&'b GpuRecord<'a>> {
    let mut kept: Vec<&GpuRecord> = Vec::new();
    for record in all.iter().rev() {
        if with_blanks
            || !record.is_blank()
            || kept.last().is_some_and(|it| it.depth > record.depth)
        {
            kept.push(record);
        }
    }
    kept.reverse();
    kept
}

/// The name has no blank in it, so that a table does not fold it.
fn name(record: &GpuRecord) -> String {
    let branch = match record.depth.min(MAX_INDENT) {
        0 => String::new(),
        depth => "|".repeat(depth) + "-",
    };
    let user = if record.id.is_user_assoc() {
        "user:"
    } else {
        ""
    };
    let partition = (record.id.assoc().filter(|it| !it.partition.is_empty()))
        .map(|it| format!("/{}", it.partition));
    format!(
        "{branch}{user}{}{}",
        record.id.name(),
        partition.unwrap_or_default()
    )
}

fn group_cap(gpus: &GpuUse, marks: &mut Marks) -> String {
    let cap = gpus.caps.iter().find(|it| it.key.attribute.is_group());
    cap.map_or("-".to_owned(), |cap| {
        let past = marks.when(gpus.is_past(cap.amount), PAST_HARDWARE);
        format!("{}{}{past}", cap.amount, marks.of_cap(cap))
    })
}

fn other_caps(gpus: &GpuUse, marks: &mut Marks) -> String {
    let others = gpus.caps.iter().filter_map(|cap| {
        let each = match cap.key.attribute {
            Attribute::MaxTRES => "job",
            Attribute::MaxTRESPerNode => "node",
            Attribute::MaxTRESPU => "user",
            Attribute::MaxTRESPA => "account",
            _ => return None,
        };
        Some(format!("{}/{each}{}", cap.amount, marks.of_cap(cap)))
    });
    let mut parts: Vec<String> = others.collect();
    if gpus.is_past(gpus.caps_below) {
        parts.push(format!(
            "{}{} below",
            gpus.caps_below,
            marks.when(true, PAST_HARDWARE)
        ));
    }
    parts.join(", ")
}
