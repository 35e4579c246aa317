//! A database with a small character set stores a question mark for each character that it lacks.

use std::collections::BTreeSet;

use crate::finding::{Code, Finding};
use crate::model::{RecordId, Value};
use crate::plan::{Change, Plan};
use crate::rules::rule::{Check, Rule, Site};
use crate::text::quoted;

pub const RULE: Rule = Rule::new(Code::BAD_VALUE, &[Check::Plan(check)]);

/// This many characters fit into one argument. No writing system has more letters than this in use.
const MAX_CHARACTERS: usize = 20_000;

fn check(site: &Site, plan: &Plan) -> Option<Finding> {
    let character = site.live.unstorable?;
    let (id, text) = new_texts(plan).find(|(_, text)| text.contains(character))?;
    let why = format!(
        "Slurm's database cannot store the character {} of {}, and would store a '?'",
        quoted(&character.to_string()),
        quoted(&text)
    );
    let place = plan.targets.get(&id).and_then(|it| it.place.as_ref());
    Some(
        Finding::new(Code::BAD_VALUE, why)
            .help("leave that character out")
            .about(&id)
            .at(place),
    )
}

/// The characters beyond Latin-1 that the plan sends. Only the database can tell whether it has them.
pub fn rare_characters(plan: &Plan) -> Vec<char> {
    let mut rare = BTreeSet::new();
    new_texts(plan).for_each(|(_, text)| rare.extend(text.chars().filter(|c| *c > '\u{ff}')));
    rare.into_iter().take(MAX_CHARACTERS).collect()
}

/// The new names and values that are not plain ASCII, each with its record.
fn new_texts(plan: &Plan) -> impl Iterator<Item = (RecordId, String)> {
    plan.changes().flat_map(|change| {
        let (id, names) = match change {
            Change::Rename { to, .. } => (RecordId::User(to.clone()), vec![to]),
            Change::Create(id, _) => (
                id.clone(),
                [id.name()]
                    .into_iter()
                    .chain(id.assoc().map(|it| &it.partition))
                    .collect(),
            ),
            Change::Update(id, _) | Change::Delete(id, _) => (id.clone(), Vec::new()),
        };
        let updates = change
            .updates()
            .into_iter()
            .filter(|it| !it.key.shape().is_number());
        let values =
            updates.filter_map(|it| it.after.as_ref().map(|value: &Value| it.key.display(value)));
        let texts = names.into_iter().map(ToString::to_string).chain(values);
        Vec::from_iter(
            texts
                .filter(|text| !text.is_ascii())
                .map(|text| (id.clone(), text)),
        )
    })
}
