//! Writes the man page from the tables that the program itself uses.

use super::help::{self, ENVIRONMENT, EXAMPLES, FILES, GUARDED, STATUSES, SUMMARY, VALUES};
use crate::finding::Severity;
use crate::input::keywords::{self, Clause, Meaning};
use crate::model::{Attribute, Entity, Kind, Quirk};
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
    keys(
        entity,
        Attribute::of(entity.limit_holder()).filter(|it| it.is_limit()),
    )
}

fn settings(title: &str, entity: Entity, kind: Kind) -> String {
    let settings = Attribute::of(kind).filter(|it| !it.is_limit() && *it != Attribute::Coordinator);
    format!(".SS {title}\n{}", keys(entity, settings))
}

fn keys(entity: Entity, attributes: impl Iterator<Item = Attribute>) -> String {
    list(attributes.map(|attribute| {
        let (first, rest) = attribute.row().about.split_at(1);
        let mut about = first.to_uppercase() + rest;
        if !attribute.shape().words().is_empty() {
            about += &format!(": {}", attribute.shape().words().join(", "));
        }
        if attribute.shape().is_set() {
            about += ". Takes += and -=";
        }
        if let (Some(word), false) = (attribute.row().cleared_by, attribute.is_limit()) {
            about += &format!(". To clear: {}={word}", attribute.name());
        }
        let spellings = other_spellings(entity, attribute);
        if !spellings.is_empty() {
            about += &format!(". Also: {}", spellings.join(", "));
        }
        (attribute.name().to_owned(), about)
    }))
}

fn other_spellings(entity: Entity, attribute: Attribute) -> Vec<String> {
    keywords::keys(entity, Clause::Set)
        .filter(|keyword| keyword.name != attribute.name())
        .filter_map(|keyword| match keyword.meaning {
            Meaning::Sets(of) if of == attribute => Some(keyword.name.to_owned()),
            Meaning::Alias(of, tres) if of == attribute => {
                Some(format!("{} (its {tres})", keyword.name))
            }
            _ => None,
        })
        .collect()
}

fn codes(severity: Severity) -> String {
    list(
        crate::rules::codes()
            .filter(|code| code.severity == severity)
            .map(|code| (code.name, code.about)),
    )
}

fn page() -> String {
    let name = escape(PROGRAM);
    let examples: String = EXAMPLES
        .iter()
        .map(|example| escape(&format!("{PROGRAM} {example}\n")))
        .collect();
    let version = env!("CARGO_PKG_VERSION");
    let promise = paragraph(
        "What Slurm stores is what you were shown, or you are told. Keywords may be abbreviated \
         and in any case, as in sacctmgr.  FedState and keys that only a newer \
         Slurm knows are passed on, and the diff lists them as not checked.",
    );
    let as_link = paragraph(
        "Linked as sacctmgr earlier on PATH, it finds the real one, and --help and --version are \
         then sacctmgr's.",
    );
    let of_flags =
        paragraph("They may stand anywhere on the line, and count only when spelled in full.");
    let of_until = paragraph(
        "With --until, a change ends by itself: at the end of a date such as 2027-01-15, at a local \
         time such as 2027-01-15T17:00, or after a span such as 14d, 36h or 90s. Repeat it with \
         another --until to move its end. undo ends it early, and history temporary lists what is open.",
    );
    let of_expire = paragraph(
        "There is no daemon. The packages enable safe-sacctmgr-expire.timer, which runs expire --yes as root. It reverts \
         each entry with the Unix identity of its author. It spares \
         values that have changed since, names them, and exits 4, once. A revert that is refused stays due.",
    );
    let of_prompt = paragraph(
        "Each line at the prompt is run as if it were a command line, with the flags that the prompt was started with. \
         Tab completes, and the Up key and Ctrl-R find earlier lines. An error or Ctrl-C ends only the line. Ctrl-D, quit \
         and exit leave. The words verbose, quiet, readonly, associations and oneliner count for all later lines, and !! \
         repeats the last line.",
    );
    let of_review = paragraph(
        "A dry run prints the digest of its diff. With --expect DIGEST, any other diff is shown and refused with status 2. \
         The digest depends only on the site, the records, their values before and after, and --until as it was typed.",
    );
    let of_impact = paragraph(
        "The diff lists by user the running and pending jobs that the change hurts. With --impact SPAN, it also lists the \
         jobs of that past span which the new limits would have held or rejected. For limits on jobs together, that is an \
         estimate.",
    );
    let of_releases = paragraph(
        "These differences between releases are taken into account. Each goes by the release of the program that is named.",
    );
    let of_dangers =
        paragraph("A danger needs its code, typed at the question or given to --allow.");
    [
        format!(".TH SAFE\\-SACCTMGR 1 2026-12-25 \"{name} {version}\" \"User Commands\"\n"),
        format!(".SH NAME\n{name} \\- {SUMMARY}\n"),
        format!(".SH SYNOPSIS\n.B {name}\n.RI [ flags ] \" sacctmgr\\-arguments\"\n"),
        format!(".br\n.B {name}\n.RI [ flags ] \" command\"\n"),
        format!(
            ".SH DESCRIPTION\n{}.PP\n{promise}.PP\n{as_link}",
            paragraph(GUARDED)
        ),
        format!(".SH COMMANDS\n{}", list(help::commands())),
        format!(".SH OPTIONS\n{of_flags}{}", list(help::flags())),
        format!(".SH THE PROMPT\n{of_prompt}"),
        format!(".SH BEFORE A CHANGE\n{of_impact}.PP\n{of_review}"),
        format!(".SH TEMPORARY CHANGES\n{of_until}.PP\n{of_expire}"),
        format!(".SH VALUES\n{}", list(VALUES)),
        format!(
            ".SH LIMITS\n.SS Users, accounts and clusters\n{}",
            limits(Entity::User)
        ),
        format!(".SS QOS\n{}", limits(Entity::Qos)),
        ".SH SETTINGS\n".to_owned(),
        settings("Associations", Entity::Account, Kind::Association),
        settings("Users", Entity::User, Kind::User),
        settings("Accounts", Entity::Account, Kind::Account),
        settings("Clusters", Entity::Cluster, Kind::Cluster),
        settings("QOS", Entity::Qos, Kind::Qos),
        format!(".SS In a command of its own\n{}", list([
            ("NewName", "Renames a user, on all clusters"),
            ("RawUsage", "0 resets the usage of a QOS, a user, or an account and all under it. Undo brings back only the RawUsage of a QOS"),
        ])),
        format!(
            ".SH FINDINGS\n.SS Errors\nAn error stops the command.\n{}",
            codes(Severity::Error)
        ),
        format!(".SS Dangers\n{of_dangers}{}", codes(Severity::Danger)),
        format!(".SS Warnings\n{}", codes(Severity::Warning)),
        format!(".SS Notes\n{}", codes(Severity::Note)),
        format!(".SH SLURM RELEASES\n{of_releases}{}", list(Quirk::ALL.iter().map(quirk))),
format!(".SH ENVIRONMENT\n{}", list(ENVIRONMENT)),
        format!(".SH FILES\n{}", list(FILES)),
        format!(".SH EXIT STATUS\n{}", list(STATUSES)),
        format!(".SH EXAMPLES\n.nf\n{examples}.fi\n"),
        ".SH SEE ALSO\n.BR sacctmgr (1),\n.BR slurm.conf (5)\n".to_owned(),
    ]
    .concat()
}

fn quirk(quirk: &Quirk) -> (String, String) {
    let row = quirk.row();
    let program = format!("{:?}", row.program).to_lowercase();
    let commit = row
        .commit
        .map(|commit| format!(" See Slurm's commit {commit}."));
    (
        format!("{program} {}", quirk.releases()),
        format!("{}{}", row.about, commit.unwrap_or_default()),
    )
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
fn the_docs_explain_every_code_and_say_what_showed_it() {
    let page = include_str!("../../docs/findings.md");
    let (tables, evidence) = page.split_once("## What showed each").unwrap();
    for code in crate::rules::codes().map(|code| format!("`{}`", code.name)) {
        assert!(
            tables.contains(&code) && evidence.contains(&code),
            "docs/findings.md lacks {code}"
        );
    }
}
