//! The words that say what a command sets.

use super::keywords::{self, Clause, Key, Keyword, find, resembles_limit};
use super::limits::LimitReader;
use super::tres_key::KnownTres;
use super::word::{Pair, Word, unquoted};
use crate::finding::{Code, Finding};
use crate::model::{Field, shown};
use crate::request::{Assignment, Entity, Extra, Operator};
use crate::text::{nearest, quoted};

pub struct Settings<'a> {
    adding: bool,
    sets_limit: bool,
    limits: LimitReader<'a>,
    extras: Vec<Extra>,
    /// The last word that held a TRES list.
    last_list: Option<usize>,
}

impl<'a> Settings<'a> {
    pub fn new(adding: bool, sets_limit: bool, known: KnownTres<'a>) -> Self {
        Self {
            adding,
            sets_limit,
            limits: LimitReader::new(known),
            extras: Vec::new(),
            last_list: None,
        }
    }

    pub fn finish(self) -> (Vec<Assignment>, Vec<Extra>, Vec<Finding>) {
        (self.limits.assignments, self.extras, self.limits.findings)
    }

    /// The fault if this word is an item that a blank cut from its list: `MaxTRES=cpu=4 mem=8G`.
    pub fn split_item(
        &self,
        word: Word,
        pair: Pair,
        keyword: Option<&Keyword<Key>>,
        words: &[String],
    ) -> Option<Finding> {
        let list = self.last_list.filter(|_| {
            pair.value
                .starts_with(|c: char| c.is_ascii_digit() || c == '-')
        })?;
        let effect = match keyword {
            None => "it",
            Some(keyword)
                if pair.key.len() > 1 || !matches!(keyword.name, "NewName" | "Name" | "Names") =>
            {
                return None;
            }
            Some(_) => "sacctmgr would take it as a name. It",
        };
        let tres = self.limits.known.meant(pair.key)?;
        let end = words[list].len();
        let finding = Finding::new(
            Code::StrayWord,
            format!(
                "{} stands alone: {effect} belongs in the TRES list, after a comma",
                quoted(word.text)
            ),
        );
        Some(
            finding
                .edit(
                    list,
                    end..end,
                    format!(",{tres}{}", &word.text[pair.key.len()..]),
                )
                .edit(word.index, word.all(), ""),
        )
    }

    pub fn pair(&mut self, keyword: &Keyword<Key>, word: Word, pair: Pair) {
        let value = unquoted(pair.value);
        let (field, alias) = match keyword.meaning {
            Key::NotOnCluster => {
                let finding = Finding::new(
                    Code::UnknownKey,
                    format!("sacctmgr does not set {} on a cluster", keyword.name),
                );
                return self.fault(
                    word,
                    finding.help("set it with modify account root cluster=NAME"),
                );
            }
            key if pair.operator != Operator::Assign && key != Key::List => {
                let help = match key {
                    Key::Limit(field) if field.has_tres() => {
                        format!(
                            "a plain '=' keeps the other keys; to add to one, write {}=cpu+=4",
                            field.name()
                        )
                    }
                    _ => "give the new value with a plain '='".to_owned(),
                };
                let why = format!(
                    "{} takes no += or -=: sacctmgr would set the value, or fail",
                    quoted(pair.key)
                );
                return self.fault(word, Finding::new(Code::BadOperator, why).help(help));
            }
            Key::Limit(field) => (field, None),
            Key::Alias(field, key) => (field, Some(key)),
            _ => return self.extra(keyword, word, pair, value),
        };
        if field.has_tres() && alias.is_none() {
            self.last_list = Some(word.index);
        }
        self.limits.read(field, alias, word, pair.start);
    }

    fn extra(&mut self, keyword: &Keyword<Key>, word: Word, pair: Pair, value: &str) {
        let is_share = matches!(keyword.name, "Fairshare" | "Shares");
        let is_count = value == "-1"
            || value.parse::<u32>().is_ok()
            || is_share && value.eq_ignore_ascii_case("parent");
        // Without a limit, only a count that sacctmgr would cut short is ours to refuse.
        if keyword.meaning == Key::Count
            && !is_count
            && (self.sets_limit || value.starts_with(|c: char| c.is_ascii_digit()))
        {
            let mut finding = Finding::new(
                Code::BadValue,
                format!(
                    "{} takes a whole number: sacctmgr would cut {} short, or skip it",
                    keyword.name,
                    quoted(value)
                ),
            );
            if let Some(minutes) = shown::read_wall(value).filter(|_| {
                keyword.name == "GraceTime" && value.len() > 6 && value.ends_with(":00")
            }) {
                finding = finding.help("GraceTime is in seconds").edit(
                    word.index,
                    pair.start..word.text.len(),
                    (minutes * 60).to_string(),
                );
            }
            return self.fault(word, finding);
        }
        let effect = match keyword.name {
            "RawUsage" if self.sets_limit => {
                "with RawUsage, sacctmgr skips every other key and reports success"
            }
            "NewName" if self.sets_limit => {
                "this renames the user, and sacctmgr then skips the limits"
            }
            "Parent" | "DefaultAccount" if self.adding && value.is_empty() => {
                return self.fault(
                    word,
                    Finding::new(
                        Code::EmptyName,
                        "a name is empty: is a shell variable unset?",
                    ),
                );
            }
            _ => {
                let keyword = if is_share { "Fairshare" } else { keyword.name };
                return self.extras.push(Extra {
                    keyword,
                    operator: pair.operator,
                    value: value.to_owned(),
                    word: word.text.to_owned(),
                });
            }
        };
        self.fault(
            word,
            Finding::new(Code::StrayWord, effect)
                .help("give it in a command of its own")
                .edit(word.index, word.all(), ""),
        );
    }

    fn fault(&mut self, word: Word, finding: Finding) {
        self.limits
            .findings
            .push(word.marked(finding, word.all(), ""));
    }
}

/// Says why the entity has no such key, and which one was meant.
pub fn unknown_key(entity: Entity, clause: Clause, word: Word, pair: Pair) -> Finding {
    let keys = keywords::keys(entity, clause);
    let lower = pair.key.to_ascii_lowercase();
    let mut finding = Finding::new(
        Code::UnknownKey,
        format!("a {} has no key {}", entity.noun(), quoted(pair.key))
            .replace("a account", "an account"),
    );
    let mut longer: Vec<&Keyword<Key>> = keys
        .clone()
        .filter(|keyword| keyword.name.to_ascii_lowercase().starts_with(&lower))
        .collect();
    longer.dedup_by_key(|keyword| keyword.meaning);
    let other = if entity == Entity::Qos {
        Entity::User
    } else {
        Entity::Qos
    };
    let of_other = find(keywords::keys(other, Clause::Set), pair.key)
        .filter(|_| clause != Clause::Where && resembles_limit(pair.key));

    let right = if longer.len() > 1 {
        let names: Vec<&str> = longer.iter().map(|keyword| keyword.name).take(6).collect();
        finding.message = format!(
            "{} is ambiguous, and releases read it differently",
            quoted(pair.key)
        );
        finding.help = Some(format!("write one of {}", names.join(", ")));
        None
    } else if let Some(keyword) = of_other.filter(|_| entity != Entity::Qos) {
        let twin = association_twin(keyword.meaning);
        finding.message = format!("{} is a limit of a QOS", quoted(pair.key));
        finding.help = twin.map(|twin| {
            format!(
                "on an association, {} is for {}",
                twin.0.name(),
                twin.0.about()
            )
        });
        twin.map(|(field, key)| {
            format!(
                "{}={}",
                field.name(),
                key.map(|key| format!("{key}=")).unwrap_or_default()
            )
        })
    } else if let Some(tail) = [
        "maxmemory",
        "maxmem",
        "maxgpus",
        "maxgpu",
        "grpgpus",
        "grpgpu",
    ]
    .iter()
    .find_map(|start| lower.strip_prefix(start))
    {
        let field = if lower.starts_with("grp") {
            "GrpTRES"
        } else {
            "MaxTRES"
        };
        let key = if lower.contains("mem") {
            "mem"
        } else {
            "gres/gpu"
        };
        matches!(tail, "" | "perjob").then(|| format!("{field}={key}="))
    } else {
        let spelled_out = lower.replace("acct", "account");
        let by_prefix = longer
            .first()
            .map(|keyword| keyword.name)
            .filter(|_| lower.len() > 2);
        let by_word = || find(keys.clone(), &spelled_out).map(|keyword| keyword.name);
        let names = keys.clone().flat_map(|keyword| match keyword.meaning {
            Key::Limit(field) => [keyword.name, field.name()],
            _ => [keyword.name, keyword.name.trim_end_matches('s')],
        });
        let by_slip = || {
            nearest(&lower, names, if lower.len() > 9 { 2 } else { 1 }).filter(|_| lower.len() > 3)
        };
        by_prefix
            .or_else(by_word)
            .or_else(by_slip)
            .map(|name| format!("{name}="))
    };
    if let Some(right) = right.filter(|_| pair.operator == Operator::Assign) {
        finding
            .help
            .get_or_insert_with(|| format!("did you mean {right}?"));
        finding = finding.edit(word.index, 0..pair.start, right);
    }
    finding
        .help
        .get_or_insert_with(|| "man safe-sacctmgr lists the limit keywords".to_owned());
    word.marked(finding, 0..pair.key.len(), "")
}

/// What caps a user's or an account's running total, as the per-user and per-account fields of a QOS do.
fn association_twin(key: Key) -> Option<(Field, Option<&'static str>)> {
    let (field, alias) = match key {
        Key::Limit(field) => (field, None),
        Key::Alias(field, alias) => (field, Some(alias)),
        _ => return None,
    };
    let twin = match field {
        Field::MaxTRESPU | Field::MaxTRESPA => Field::GrpTRES,
        Field::MaxTRESRunMinsPU | Field::MaxTRESRunMinsPA => Field::GrpTRESRunMins,
        Field::MaxJobsPU => Field::MaxJobs,
        Field::MaxJobsPA => Field::GrpJobs,
        Field::MaxSubmitJobsPU => Field::MaxSubmitJobs,
        Field::MaxSubmitJobsPA => Field::GrpSubmitJobs,
        Field::MaxJobsAccruePU => Field::MaxJobsAccrue,
        Field::MaxJobsAccruePA => Field::GrpJobsAccrue,
        _ => return None,
    };
    Some((twin, alias))
}
