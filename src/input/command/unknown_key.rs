use crate::finding::{Code, Finding};
use crate::input::keywords::{
    self, Clause, Keyword, LimitKeyword, Meaning, OTHER_TITLES, resembles_limit,
};
use crate::input::word::{Operator, Pair, Word};
use crate::model::{Attribute, Entity};
use crate::text::{nearest, quoted};

#[derive(Default)]
struct Diagnosis {
    message: Option<String>,
    help: Option<String>,
    right: Option<String>,
}

pub fn unknown_key(entity: Entity, clause: Clause, word: Word, pair: Pair) -> Finding {
    let Diagnosis {
        message,
        mut help,
        right,
    } = diagnose(entity, clause, pair.key);
    let article = if entity == Entity::Account { "an" } else { "a" };
    let message = message.unwrap_or_else(|| {
        format!(
            "{article} {} has no key {}",
            entity.noun(),
            quoted(pair.key)
        )
    });
    let mut finding =
        Finding::new(Code::UNKNOWN_KEY, message).mark(word.text, 0..pair.key.len(), "");
    if let Some(right) = right
        && pair.operator == Operator::Assign
    {
        help.get_or_insert_with(|| format!("did you mean {right}?"));
        finding = finding.edit(word.index, 0..pair.start, right);
    }
    finding.help(
        help.as_deref()
            .unwrap_or("man safe-sacctmgr lists the keys"),
    )
}

/// Whether the key is like none that we know, so that a newer Slurm may have it.
pub fn is_unheard_of(entity: Entity, clause: Clause, key: &str) -> bool {
    let Diagnosis { message, right, .. } = diagnose(entity, clause, key);
    let is_anothers = Entity::ALL.into_iter().any(|other| {
        [Clause::Where, Clause::Set]
            .into_iter()
            .any(|clause| keywords::key(other, clause, key).is_some())
    });
    let is_word = key.len() > 3 && key.chars().all(|c| c.is_ascii_alphabetic());
    is_word && !is_anothers && message.is_none() && right.is_none()
}

fn diagnose(entity: Entity, clause: Clause, key: &str) -> Diagnosis {
    let lower = key.to_ascii_lowercase();
    let mut longer: Vec<&Keyword<Meaning>> = keywords::keys(entity, clause)
        .filter(|keyword| keyword.name.to_ascii_lowercase().starts_with(&lower))
        .collect();
    longer.dedup_by_key(|keyword| keyword.meaning);
    if longer.len() > 1 {
        let names: Vec<&str> = longer.iter().map(|keyword| keyword.name).take(6).collect();
        return Diagnosis {
            message: Some(format!(
                "{} is ambiguous, and releases read it differently",
                quoted(key)
            )),
            help: Some(format!("write one of {}", names.join(", "))),
            right: None,
        };
    }
    if entity != Entity::Qos
        && clause != Clause::Where
        && resembles_limit(key)
        && let Some(of_qos) = keywords::key(Entity::Qos, Clause::Set, key)
    {
        return limit_of_qos(entity, key, of_qos.meaning);
    }
    let right = match invented_limit(&lower) {
        Some((right, "" | "perjob")) => Some(right.to_owned()),
        Some(_) => None,
        None => {
            let cut_short = longer.first().map(|keyword| keyword.name);
            misspelt(entity, clause, &lower, cut_short).map(|name| format!("{name}="))
        }
    };
    Diagnosis {
        right,
        ..Diagnosis::default()
    }
}

/// Whether the key is a QOS's limit for each user, and has a Grp limit as its twin. On an account, that twin would be
/// for all users together.
pub fn needs_each_user(entity: Entity, key: &str) -> bool {
    let limit = keywords::key(Entity::Qos, Clause::Set, key).and_then(|it| it.meaning.limit());
    matches!(entity, Entity::Account | Entity::Cluster)
        && keywords::key(entity, Clause::Set, key).is_none()
        && limit.is_some_and(|it| {
            matches!(
                it.attribute,
                Attribute::MaxTRESPU | Attribute::MaxTRESRunMinsPU
            )
        })
}

fn limit_of_qos(entity: Entity, key: &str, meaning: Meaning) -> Diagnosis {
    let mut diagnosis = Diagnosis {
        message: Some(format!("{} is a limit of a QOS", quoted(key))),
        ..Diagnosis::default()
    };
    if let Some(LimitKeyword { attribute, tres }) = meaning.limit()
        && let Some(twin) = association_twin(attribute)
    {
        diagnosis.help = Some(match needs_each_user(entity, key) {
            true => format!(
                "set {} on each user, since here it would be for all users together. A QOS with {} also covers users who come later",
                twin.name(),
                attribute.name()
            ),
            false => format!(
                "on an association, {} is for {}",
                twin.name(),
                twin.row().about
            ),
        });
        diagnosis.right = Some(match tres {
            Some(tres) => format!("{}={tres}=", twin.name()),
            None => format!("{}=", twin.name()),
        });
    }
    diagnosis
}

/// The limit of an association that caps the same running total as this limit of a QOS.
fn association_twin(attribute: Attribute) -> Option<Attribute> {
    use Attribute::*;
    Some(match attribute {
        MaxTRESPU | MaxTRESPA => GrpTRES,
        MaxTRESRunMinsPU | MaxTRESRunMinsPA => GrpTRESRunMins,
        MaxJobsPU => MaxJobs,
        MaxJobsPA => GrpJobs,
        MaxSubmitJobsPU => MaxSubmitJobs,
        MaxSubmitJobsPA => GrpSubmitJobs,
        MaxJobsAccruePU => MaxJobsAccrue,
        MaxJobsAccruePA => GrpJobsAccrue,
        _ => return None,
    })
}

/// For a keyword that people expect and Slurm lacks, returns what to write and the rest of the key.
fn invented_limit(key: &str) -> Option<(&'static str, &str)> {
    [
        ("maxmemory", "MaxTRES=mem="),
        ("maxmem", "MaxTRES=mem="),
        ("maxgpus", "MaxTRES=gres/gpu="),
        ("maxgpu", "MaxTRES=gres/gpu="),
        ("grpgpus", "GrpTRES=gres/gpu="),
        ("grpgpu", "GrpTRES=gres/gpu="),
    ]
    .into_iter()
    .find_map(|(start, right)| Some((right, key.strip_prefix(start)?)))
}

/// `cut_short` is the only keyword that starts with the key.
fn misspelt(
    entity: Entity,
    clause: Clause,
    key: &str,
    cut_short: Option<&'static str>,
) -> Option<&'static str> {
    if key.len() > 2 && cut_short.is_some() {
        return cut_short;
    }
    if let Some(keyword) = keywords::key(entity, clause, &key.replace("acct", "account")) {
        return Some(keyword.name);
    }
    let heading = OTHER_TITLES
        .iter()
        .find(|(_, titles)| titles.contains(&key));
    let meant = heading
        .map(|(name, _)| *name)
        .or((key == "defacct").then_some("defaultaccount"));
    if let Some(keyword) = meant.and_then(|name| keywords::key(entity, clause, name)) {
        return Some(match keyword.meaning {
            Meaning::Sets(attribute) => attribute.name(),
            _ => keyword.name,
        });
    }
    let slips = match key.len() {
        0..=3 => return None,
        4..=9 => 1,
        _ => 2,
    };
    let spellings = keywords::keys(entity, clause).flat_map(|keyword| match keyword.meaning {
        Meaning::Sets(attribute) if attribute.is_limit() => [keyword.name, attribute.name()],
        _ => [keyword.name, keyword.name.trim_end_matches('s')],
    });
    nearest(key, spellings, slips)
}

#[cfg(test)]
mod tests {
    use crate::testing::TestSite;

    #[test]
    fn a_heading_of_show_is_taken_or_gets_its_key() {
        for (record, heading, key) in [
            ("qos normal", "MaxSubmitPU=3", "MaxSubmitJobsPU=3"),
            ("qos normal", "MaxSubmitPA=3", "MaxSubmitJobsPA=3"),
            ("qos normal", "MinPrioThres=3", ""),
            ("qos normal", "UsageThres=0.5", ""),
            ("qos normal", "Descr=fast", ""),
            ("qos normal", "GrpSubmit=3", ""),
            ("user ada", "MaxSubmit=3", ""),
            ("user ada", "Share=3", ""),
            ("user ada", "DefQOS=normal", "DefaultQOS=normal"),
            (
                "user cy cluster=alpha",
                "DefAcct=chem",
                "DefaultAccount=chem",
            ),
            ("user ada", "Admin=Operator", ""),
            ("account chem", "Org=lab", ""),
            ("account chem", "ParentName=physics", "Parent=physics"),
        ] {
            let (site, line) = (TestSite::seeded(), format!("modify {record} set {heading}"));
            match key {
                "" => assert_eq!(site.calls(&line).len(), 1, "{line}"),
                _ => assert!(
                    site.fixes(&line).concat().ends_with(key),
                    "{line}: {:?}",
                    site.fixes(&line)
                ),
            }
        }
    }
}
