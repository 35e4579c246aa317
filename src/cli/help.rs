//! The help of the program and of each command, from `docs/commands.md`.

use clap::{Command, CommandFactory};

use super::flags::Flags;
use super::pages::{self, Block, COMMANDS, Section};
use crate::input::command;
use crate::input::keywords::Verb;
use crate::text::PROGRAM;

const MAX_WIDTH: usize = 80;

/// The page lists these flags for one command or another, and not as "those of a change".
const FLAGS_OF_FILES: [&str; 3] = ["exact", "prune", "column"];

/// What the page says of one command, or of the whole program.
pub struct Help {
    /// The command has the name, the summary, the usage and the flags.
    pub command: Command,
    pub description: Vec<Block>,
    pub examples: String,
}

impl Help {
    fn new(name: &'static str, section: Section) -> Self {
        let mut help = Self {
            command: Command::new(name)
                .about(section.summary())
                .disable_help_flag(true)
                .disable_help_subcommand(true),
            description: Vec::new(),
            examples: String::new(),
        };
        for block in section.blocks() {
            match block {
                Block::Usage(lines) => {
                    help.command = help
                        .command
                        .override_usage(lines.replace('\n', "\n       "))
                }
                Block::Examples(lines) => help.examples = lines,
                Block::Paragraph(list) if list.starts_with("Flags:") => {
                    help.command = help.command.args(flags_in(&list))
                }
                other => help.description.push(other),
            }
        }
        help
    }

    pub fn of_command(section: Section) -> Self {
        Self::new(section.title, section)
    }

    pub fn of_program() -> Option<Self> {
        let mut help = Self::new(PROGRAM, COMMANDS.sections().next()?);
        let commands = COMMANDS.entries().map(|it| Self::of_command(it).command);
        help.command = help.command.subcommands(commands);
        Some(help)
    }

    fn text(self, width: usize) -> String {
        let examples = Block::Examples(self.examples).text(width);
        let mut command = (self.command)
            .about(pages::text(&self.description, width))
            .after_help(format!("Examples:\n{examples}"))
            .term_width(width);
        command.render_help().to_string()
    }
}

fn flags_in(list: &str) -> Vec<clap::Arg> {
    let is_listed = |name: &str| {
        list.contains(&format!("`--{name}`"))
            || list.ends_with("those of a change") && !FLAGS_OF_FILES.contains(&name)
    };
    let all = Flags::command();
    let listed = (all.get_arguments()).filter(|it| it.get_long().is_some_and(is_listed));
    listed.cloned().collect()
}

/// The help of the command that the words start with. For any other words, it is the help of the program.
pub fn for_words(words: &[String], width: u16) -> String {
    let first = words.first().map(String::as_str).unwrap_or_default();
    let name = match command::verb(words) {
        Some(Verb::Add) => "add",
        Some(Verb::Modify) => "modify",
        Some(Verb::Delete) => "delete",
        Some(Verb::Load) => "load",
        _ => first,
    };
    let help = (COMMANDS.entry(name).map(Help::of_command)).or_else(Help::of_program);
    (help.map(|it| it.text(usize::from(width).min(MAX_WIDTH)))).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn help(line: &str) -> String {
        for_words(&Vec::from_iter(line.split(' ').map(String::from)), 80)
    }

    #[test]
    fn the_top_page_fits_on_two_screens_and_lists_each_command() {
        let top = help("show qos");
        assert!(top.lines().count() <= 48, "{top}");
        for entry in COMMANDS.entries() {
            assert!(top.contains(&format!("\n  {} ", entry.title)), "{top}");
        }
        insta::assert_snapshot!(top);
    }

    #[test]
    fn each_command_has_its_own_page_with_examples() {
        for entry in COMMANDS.entries() {
            let page = help(entry.title);
            let (about, examples) = page.split_once("\nExamples:\n").unwrap();
            let called = format!("{PROGRAM} {}", entry.title);
            assert!(about.contains(&format!("Usage: {called}")), "{page}");
            assert!(examples.contains(&called), "{page}");
            assert!(page.lines().all(|it| it.len() <= 80), "{page}");
        }
        assert_eq!(help("update user ada"), help("modify"));
        assert!(help("members").contains("--column") && !help("move").contains("--column"));
        insta::assert_snapshot!(help("modify"));
    }
}
