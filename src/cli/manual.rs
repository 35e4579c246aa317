//! Writes the man page from the tables that the program itself uses.

use super::help::{self, ENVIRONMENT, EXAMPLES, FILES, GUARDED, STATUSES, SUMMARY, VALUES};
use crate::finding::{Code, Severity};
use crate::input::keywords::{self, Clause, Key};
use crate::model::Field;
use crate::request::Entity;
use crate::text::PROGRAM;

fn escape(text: &str) -> String {
    text.replace('\\', "\\e")
        .replace('-', "\\-")
        .replace('\'', "\\(aq")
        .replace('~', "\\(ti")
}

fn paragraph(text: &str) -> String {
    textwrap::fill(
        &escape(text),
        textwrap::Options::new(76)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation),
    ) + "\n"
}

fn list<S: AsRef<str>>(rows: impl IntoIterator<Item = (S, S)>) -> String {
    rows.into_iter()
        .map(|(term, about)| {
            format!(
                ".TP\n\\fB{}\\fR\n{}",
                escape(term.as_ref()),
                paragraph(&format!("{}.", about.as_ref()))
            )
        })
        .collect()
}

fn limits(entity: Entity) -> String {
    list(Field::of(entity == Entity::Qos).map(|field| {
        let spellings = keywords::keys(entity, Clause::Set)
            .filter(|keyword| keyword.name != field.name())
            .filter_map(|keyword| match keyword.meaning {
                Key::Limit(of) if of == field => Some(keyword.name.to_owned()),
                Key::Alias(of, key) if of == field => Some(format!("{} (its {key})", keyword.name)),
                _ => None,
            });
        let also = spellings.collect::<Vec<_>>().join(", ");
        let about = field.about()[..1].to_uppercase() + &field.about()[1..];
        (
            field.name().to_owned(),
            if also.is_empty() {
                about
            } else {
                format!("{about}. Also: {also}")
            },
        )
    }))
}

fn codes(severity: Severity) -> String {
    list(
        Code::ALL
            .iter()
            .filter(|code| code.severity() == severity)
            .map(|code| (code.name(), code.about())),
    )
}

fn page() -> String {
    let name = escape(PROGRAM);
    let examples: String = EXAMPLES
        .iter()
        .map(|example| escape(&format!("{PROGRAM} {example}\n")))
        .collect();
    [
        format!(".TH SAFE\\-SACCTMGR 1 2026-12-25 \"{name} {}\" \"User Commands\"\n", env!("CARGO_PKG_VERSION")),
        format!(".SH NAME\n{name} \\- {SUMMARY}\n"),
        format!(".SH SYNOPSIS\n.B {name}\n.RI [ flags ] \" sacctmgr\\-arguments\"\n.br\n.B {name}\n.RI [ flags ] \" command\"\n"),
        format!(".SH DESCRIPTION\n{}.PP\n", paragraph(GUARDED)),
        paragraph("What Slurm stores is what you were shown, or you are told. Keywords may be abbreviated and in any case, as in sacctmgr. Keys that are no limits are sent as typed."),
        format!(".PP\n{}", paragraph("Linked as sacctmgr earlier on PATH, it finds the real one, and --help and --version are then sacctmgr's.")),
        format!(".SH COMMANDS\n{}", list(help::commands())),
        format!(".SH OPTIONS\n{}{}", paragraph("They may stand anywhere on the line, and count only when spelled in full."), list(help::flags())),
        format!(".SH VALUES\n{}", list(VALUES)),
        format!(".SH LIMITS\n.SS Users, accounts and clusters\n{}.SS QOS\n{}", limits(Entity::User), limits(Entity::Qos)),
        format!(".SH FINDINGS\n.SS Errors\nAn error stops the command.\n{}", codes(Severity::Error)),
        format!(".SS Dangers\n{}{}", paragraph("A danger needs its code, typed at the prompt or given to --allow."), codes(Severity::Danger)),
        format!(".SS Warnings\n{}.SS Notes\n{}", codes(Severity::Warning), codes(Severity::Note)),
        format!(".SH ENVIRONMENT\n{}.SH FILES\n{}.SH EXIT STATUS\n{}", list(ENVIRONMENT), list(FILES), list(STATUSES)),
        format!(".SH EXAMPLES\n.nf\n{examples}.fi\n.SH SEE ALSO\n.BR sacctmgr (1),\n.BR slurm.conf (5)\n"),
    ]
    .concat()
}

#[test]
fn the_man_page_is_up_to_date() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/man/safe-sacctmgr.1");
    if std::env::var("INSTA_UPDATE").is_ok_and(|value| value == "always") {
        std::fs::write(path, page()).unwrap();
    }
    assert!(
        std::fs::read_to_string(path).unwrap() == page(),
        "out of date: run the tests with INSTA_UPDATE=always"
    );
}

#[test]
fn the_docs_explain_every_code() {
    let docs = include_str!("../../docs/findings.md");
    for code in Code::ALL {
        assert!(
            docs.contains(&format!("`{}`", code.name())),
            "docs/findings.md lacks {}",
            code.name()
        );
    }
}
