use super::site::{Site, Subject, setting};
use crate::finding::{Code, Finding};
use crate::model::{Field, Tres};

pub fn check(site: &Site, subject: &Subject) -> Option<Finding> {
    let Subject {
        id,
        limit,
        value: 0,
        ..
    } = subject
    else {
        return None;
    };
    let field = limit.field.name();
    let blocks = match (limit.key(), limit.gpu_type()) {
        _ if limit.field == Field::MinTRES => return None,
        (_, Some(gpu_type)) => format!("blocks every job that asks for {gpu_type} GPUs by type"),
        (Tres::GPU, _) => "blocks every GPU job, of any type".to_owned(),
        ("cpu" | "mem" | "node" | "billing", _) => "blocks every job".to_owned(),
        ("", _) if field.contains("Submit") => "rejects every new job".to_owned(),
        ("", _) if field.contains("Accrue") => {
            "keeps every pending job from gaining age priority".to_owned()
        }
        ("", _) => "keeps every job from starting".to_owned(),
        (key, _) => format!("blocks every job that asks for {key}"),
    };
    let finding = Finding::new(Code::ZeroLimit, format!("{} {blocks}", subject.described()));
    Some(match site.plan {
        Some(_) => finding.help("if you meant no limit, write -1"),
        None => finding
            .help("sacctmgr stores 0 for gres/gpu=TYPE:N and for 'unlimited'; if it is not meant, clear it")
            .fix(setting(id, limit, None)),
    })
}
