//! Writes the man pages, and the table of flags in the docs, from what the program itself uses.

use std::fs;
use std::path::Path;

use clap::CommandFactory;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use super::flags::{Flags, flag_table};
use super::help::Help;
use super::pages::{Block, COMMANDS, FINDINGS};
use crate::input::keywords::{self, Clause, Meaning};
use crate::model::{Attribute, Entity, Kind, Quirk};
use crate::text::PROGRAM;

const DATE: &str = "2027-01-01";
const SUMMARY: &str = "check, show and verify changes to Slurm accounts and limits";

/// `level` is `SH` for a section, and `SS` for a part of one.
fn section(level: &str, title: &str, blocks: &[Block]) -> String {
    let mut roff = Roff::new();
    roff.control(level, [title]);
    for (at, block) in blocks.iter().enumerate() {
        if at > 0 && !matches!(block, Block::Terms(_)) {
            roff.control("PP", []);
        }
        match block {
            Block::Paragraph(text) => drop(roff.text([roman(text.replace('`', ""))])),
            Block::Usage(lines) | Block::Examples(lines) => {
                roff.control("nf", [])
                    .text([roman(lines)])
                    .control("fi", []);
            }
            Block::Terms(terms) => terms.iter().for_each(|(term, meaning)| {
                roff.control("TP", []).text([bold(term.replace('`', ""))]);
                roff.text([roman(meaning.replace('`', ""))]);
            }),
        }
    }
    roff.to_roff()
}

fn page(name: &str, help: Help, more: &str, see_also: &str) -> (String, String) {
    let has_flags = help.command.get_arguments().next().is_some();
    let has_commands = help.command.has_subcommands();
    let man = Man::new(help.command.display_name(name.to_owned()).bin_name(PROGRAM))
        .title(name.to_uppercase())
        .date(DATE)
        .source(format!("{PROGRAM} {}", env!("CARGO_PKG_VERSION")))
        .manual("User Commands");
    let mut text = Vec::new();
    man.render_title(&mut text).unwrap();
    man.render_name_section(&mut text).unwrap();
    man.render_synopsis_section(&mut text).unwrap();
    text.extend(section("SH", "DESCRIPTION", &help.description).bytes());
    if has_commands {
        man.render_subcommands_section(&mut text).unwrap();
    }
    if has_flags {
        man.render_options_section(&mut text).unwrap();
    }
    let text = [
        String::from_utf8(text).unwrap(),
        more.to_owned(),
        section("SH", "EXAMPLES", &[Block::Examples(help.examples)]),
        section("SH", "SEE ALSO", &[Block::Paragraph(see_also.to_owned())]),
    ];
    (format!("man/{name}.1"), text.concat())
}

fn pages() -> Vec<(String, String)> {
    let mut program = Help::of_program().unwrap();
    let all = Flags::command();
    let others = all.get_arguments().filter(|it| {
        !program
            .command
            .get_arguments()
            .any(|own| own.get_id() == it.get_id())
    });
    let others = Vec::from_iter(others.cloned());
    program.command = program.command.about(SUMMARY).args(others);
    let see_also =
        "sacctmgr(1), slurm.conf(5), and the manual in /usr/share/doc/safe-sacctmgr/docs";
    let mut pages = vec![page(PROGRAM, program, &reference(), see_also)];
    for entry in COMMANDS.entries() {
        let mut help = Help::of_command(entry);
        help.description.remove(0);
        let findings = FINDINGS
            .entries()
            .map(|it| section("SS", it.title, &it.blocks()));
        let more = match entry.title {
            "explain" => section("SH", "FINDINGS", &[]) + &String::from_iter(findings),
            _ => String::new(),
        };
        let name = format!("{PROGRAM}-{}", entry.title);
        pages.push(page(&name, help, &more, "safe-sacctmgr(1), sacctmgr(1)"));
    }
    pages
}

/// The sections that only the program's own page has.
fn reference() -> String {
    let general = COMMANDS
        .sections()
        .skip_while(|it| it.title != "Flags")
        .map(|it| {
            let mut blocks = it.blocks();
            // The section OPTIONS has the table of flags.
            blocks.truncate(if it.title == "Flags" { 1 } else { usize::MAX });
            section("SH", &it.title.to_uppercase(), &blocks)
        });
    let alone = [
        ("NewName", "Renames a user, on all clusters"),
        (
            "RawUsage",
            "0 resets the usage of a QOS, a user, or an account and all under it. Undo brings back only the RawUsage of a QOS",
        ),
    ];
    let alone = Block::Terms(
        alone
            .map(|(key, about)| (key.to_owned(), about.to_owned()))
            .into(),
    );
    let keys = [
        (
            "Limits of users, accounts and clusters",
            limits(Entity::User),
        ),
        ("Limits of a QOS", limits(Entity::Qos)),
        (
            "Settings of an association",
            settings(Entity::Account, Kind::Association),
        ),
        ("Settings of a user", settings(Entity::User, Kind::User)),
        (
            "Settings of an account",
            settings(Entity::Account, Kind::Account),
        ),
        (
            "Settings of a cluster",
            settings(Entity::Cluster, Kind::Cluster),
        ),
        ("Settings of a QOS", settings(Entity::Qos, Kind::Qos)),
        ("Keys that need a command of their own", alone),
    ];
    let of_keys = "Keys may be shortened and in any letter case, as in sacctmgr. FedState and keys that only a newer Slurm knows \
        are passed on, and the diff lists them as not checked.";
    let of_releases = "These differences between releases are taken into account. Each goes by the release of the program that is named.";
    let quirks = Block::Terms(Quirk::ALL.iter().map(quirk).collect());
    String::from_iter(general)
        + &section("SH", "KEYS", &[Block::Paragraph(of_keys.to_owned())])
        + &String::from_iter(keys.map(|(title, keys)| section("SS", title, &[keys])))
        + &section(
            "SH",
            "SLURM RELEASES",
            &[Block::Paragraph(of_releases.to_owned()), quirks],
        )
}

fn limits(entity: Entity) -> Block {
    keys(
        entity,
        Attribute::of(entity.limit_holder()).filter(|it| it.is_limit()),
    )
}

fn settings(entity: Entity, kind: Kind) -> Block {
    let settings = Attribute::of(kind).filter(|it| !it.is_limit() && *it != Attribute::Coordinator);
    keys(entity, settings)
}

fn keys(entity: Entity, attributes: impl Iterator<Item = Attribute>) -> Block {
    Block::Terms(Vec::from_iter(attributes.map(|attribute| {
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
    })))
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

fn with_table_of_flags(page: &str) -> String {
    const HEADER: &str = "| Flag | Meaning |\n|---|---|\n";
    let (before, table) = page.split_once(HEADER).unwrap();
    let rows = flag_table().into_iter().map(|flag| {
        let value = flag.value.map(|it| format!(" {}", it.replace('|', "\\|")));
        format!(
            "| `--{}{}` | {} |\n",
            flag.name,
            value.unwrap_or_default(),
            flag.about
        )
    });
    let after = table.split_once("\n\n").unwrap().1;
    format!("{before}{HEADER}{}\n{after}", String::from_iter(rows))
}

#[test]
fn the_man_page_is_up_to_date_for_each_command() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let read = |path: &str| fs::read_to_string(root.join(path)).unwrap_or_default();
    let mut files = pages();
    let pages = files.len();
    let reference = "docs/commands.md";
    files.push((reference.to_owned(), with_table_of_flags(&read(reference))));
    for (path, text) in files {
        if read(&path) != text && std::env::var("INSTA_UPDATE").is_ok_and(|it| it == "always") {
            fs::write(root.join(&path), &text).unwrap();
        }
        assert!(
            read(&path) == text,
            "{path} is out of date: run the tests with INSTA_UPDATE=always"
        );
    }
    assert_eq!(fs::read_dir(root.join("man")).unwrap().count(), pages);
}
