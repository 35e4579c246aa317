use std::collections::{BTreeSet, HashMap};

use anyhow::Result;
use jiff::tz::TimeZone;

use crate::cli::Invocation;
use crate::finding::{Code, Finding};
use crate::history::{
    self, Event, Filter, Logged, LoggedChange, LoggedValue, Merger, PlainWrite, Transaction,
};
use crate::journal::{Contents, Entry, Journal};
use crate::logins;
use crate::model::{Key, Kind, Owner, RecordId, Value};
use crate::outcome::Stop;
use crate::render;
use crate::text::{PROGRAM, moment, only, some_of};

pub fn run(invocation: &Invocation, words: &[String]) -> Result<u8, Stop> {
    invocation.require_known_flags()?;
    let id = only(words).and_then(|word| word.parse().ok());
    let now = || invocation.now.to_zoned_datetime(TimeZone::system());
    let filter = (id.is_none() && !words.is_empty()).then(|| Filter::parse(words, &now()));
    let filter = filter.transpose()?;
    let journal = invocation.journal()?;
    let contents = journal.read()?;
    let console = invocation.console;
    let mut findings = contents.gaps();
    if let Some(filter) = filter {
        let events = events(invocation, &contents, filter.clone(), &mut findings)?;
        if events.is_empty() {
            findings.extend(near_names(invocation, &filter));
        }
        findings.retain(|finding| !invocation.allowed().contains(&finding.code));
        console.print(&render::events(&events, console.out));
        console.print_json(|| render::json::events(&events, &findings));
    } else if let Some(id) = id {
        let entries = find(&journal, &contents, id)?;
        findings.extend(shared_ids(&entries));
        entries
            .iter()
            .for_each(|entry| console.print(&render::entry(entry, console.out)));
        console.print_json(|| render::json::history(&entries, &findings));
    } else {
        let most = match console.json {
            true => usize::MAX,
            false => console.out.at_most(render::MAX_ENTRIES),
        };
        let mut entries: Vec<Entry> = contents.newest_first().take(most).collect::<Result<_>>()?;
        entries.reverse();
        findings.extend(shared_ids(&entries));
        let skipped = contents.count().saturating_sub(entries.len());
        if !console.json {
            console.print(&render::history(&entries, skipped, console.out));
        }
        console.print_json(|| render::json::history(&entries, &findings));
    }
    console.report(&findings);
    Ok(0)
}

pub(super) fn events(
    invocation: &Invocation,
    contents: &Contents,
    mut filter: Filter,
    findings: &mut Vec<Finding>,
) -> Result<Vec<Event>> {
    if filter.temporary {
        let temporaries = invocation.proven_temporaries(contents, Owner::User(logins::me()))?;
        let mut merger = Merger::new(filter);
        for open in temporaries
            .open()
            .rev()
            .filter(|it| temporaries.has_effect(it, invocation.now))
        {
            for entry in contents
                .find(open.id())?
                .into_iter()
                .filter(|it| it.owner == open.owner())
            {
                merger.add(with_repeated_values(contents, entry)?);
            }
        }
        return Ok(merger.finish(Vec::new()));
    }
    let mut log = Vec::new();
    if filter.names_records() {
        match from_slurm(invocation, &mut filter, findings) {
            Ok(rows) => log = rows,
            Err(error) => {
                let why =
                    format!("changes that were made with plain sacctmgr are not listed: {error:#}");
                findings.push(Finding::new(Code::NOT_CHECKED, why).into_warning(Code::NOT_CHECKED));
            }
        }
    }
    let mut merger = Merger::new(filter);
    for entry in contents.newest_first() {
        merger.add(entry?);
    }
    Ok(merger.finish(log))
}

fn with_repeated_values(contents: &Contents, mut entry: Entry) -> Result<Entry> {
    let mut earlier = BTreeSet::new();
    if !entry.intent.repeats.is_empty() {
        earlier.extend(&entry.intent.builds_on);
    }
    while let Some(id) = earlier.pop_last() {
        for lower in contents.find(id)? {
            entry.take_repeated_from(&lower);
            earlier.extend(lower.intent.builds_on.iter().filter(|it| **it < id));
        }
    }
    Ok(entry)
}

/// A name that has no history may be mistyped, or its changes may be older than the logs.
fn near_names(invocation: &Invocation, filter: &Filter) -> Vec<Finding> {
    let lists = [
        (Kind::User, &filter.users),
        (Kind::Account, &filter.accounts),
        (Kind::Qos, &filter.qos),
        (Kind::Cluster, &filter.clusters),
    ];
    let ids = lists.into_iter().flat_map(|(kind, names)| {
        names
            .iter()
            .map(move |it| RecordId::named(kind, it.clone()))
    });
    let mut notes = Vec::from_iter(
        ids.map(|id| Finding::new(Code::SKIPPED, format!("there is no {id}")).lacking(id)),
    );
    if let Ok(slurm) = invocation.slurm() {
        slurm.suggest_names(&mut notes);
    }
    notes.retain(|it| it.help.is_some());
    notes
}

fn from_slurm(
    invocation: &Invocation,
    filter: &mut Filter,
    findings: &mut Vec<Finding>,
) -> Result<Vec<PlainWrite>> {
    let slurm = invocation.slurm()?;
    let (log, ids) =
        (invocation.console).during("Reading Slurm's log", || slurm.transactions(filter))?;
    for (from, to) in history::renames(&log).rev() {
        filter.follow_rename(from, &to);
    }
    findings.extend(blind_spots(&log, filter).map(|why| Finding::new(Code::NOT_CHECKED, why)));
    let mut writes = history::replay(&log, ids, filter);
    history::hide_repairs(&mut writes, invocation.journal()?.repair_periods());
    Ok(writes)
}

/// The own values that accounts once had, by the journal and by Slurm's log. Either may be out of reach.
pub fn former_values(invocation: &Invocation) -> Vec<(RecordId, Key, Option<Value>)> {
    let mut former = BTreeSet::new();
    if let Ok(contents) = invocation.journal().and_then(|journal| journal.read()) {
        former.extend(
            contents
                .newest_first()
                .map_while(Result::ok)
                .flat_map(|entry| entry.former_values()),
        );
    }
    if let Ok((log, ids)) = invocation
        .slurm()
        .and_then(|slurm| slurm.transactions_of_accounts())
    {
        for Logged { id, what } in history::replay(&log, ids, &Filter::default())
            .into_iter()
            .flat_map(|it| it.changes)
        {
            if let LoggedChange::Value { key, before, after } = what
                && id.is_account_assoc()
            {
                // A move is not logged, so only the parent in the add tells of it.
                let readings = [before, after].into_iter().filter(LoggedValue::is_known);
                former.extend(readings.map(|it| (id.clone(), key.clone(), it.value().cloned())));
            }
        }
    }
    former.into_iter().collect()
}

fn blind_spots(log: &[Transaction], filter: &Filter) -> impl Iterator<Item = String> {
    let always = "of plain sacctmgr, Slurm logs no move to another parent, no reset of usage, and nobody behind sudo";
    let purged = match log.first() {
        None => Some("Slurm's log is empty, or hidden from you".to_owned()),
        Some(first) => (first.number > 1).then(|| {
            format!(
                "Slurm's log begins at {}, so earlier changes and some old values are unknown",
                moment(first.time)
            )
        }),
    };
    let cut = log
        .iter()
        .filter(|it| it.lacks_records() && Some(it.time) >= filter.start);
    let cut = some_of(cut.map(|it| it.number.to_string()), 5);
    let cut = (!cut.is_empty())
        .then(|| format!("Slurm's log does not name all the records that transaction {cut} hit"));
    let inherited = (!filter.users.is_empty()).then(|| {
        "only own values are listed; limits shows the accounts and QOS that the rest comes from"
            .to_owned()
    });
    [Some(always.to_owned()), purged, cut, inherited]
        .into_iter()
        .flatten()
}

/// The list is never empty, and has several entries only if the id is forged.
pub(super) fn find(journal: &Journal, contents: &Contents, id: u64) -> Result<Vec<Entry>, Stop> {
    let entries = contents.find(id)?;
    let is_newer = |(newer, owner)| newer == id && entries.iter().all(|it| it.owner == owner);
    if contents.newer().any(is_newer) {
        let why = format!("a later release of {PROGRAM} wrote entry {id}");
        return Err(Finding::new(Code::BAD_INPUT, why)
            .help("use that release")
            .into());
    }
    if entries.is_empty() {
        let why = format!("the journal {} has no entry {id}", journal.path().display());
        return Err(Finding::new(Code::NO_MATCH, why)
            .help("history lists them")
            .into());
    }
    Ok(entries)
}

fn shared_ids(entries: &[Entry]) -> impl Iterator<Item = Finding> {
    let mut owners = HashMap::new();
    let shared = entries
        .iter()
        .filter(move |it| *owners.entry(it.id).or_insert(it.owner) != it.owner);
    shared.map(|Entry { id, .. }| {
        let why = format!("several authors have an entry {id}, so one of them may be forged");
        Finding::new(Code::SKIPPED, why).into_warning(Code::SKIPPED)
    })
}
