//! Reads the two pages of the docs that the help, `explain` and the man pages are made from.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const COMMANDS: Page = Page(include_str!("../../docs/commands.md"));
pub const FINDINGS: Page = Page(include_str!("../../docs/findings.md"));

#[derive(Clone, Copy)]
pub struct Page(&'static str);

/// A heading, and all up to the next one.
#[derive(Clone, Copy)]
pub struct Section {
    pub title: &'static str,
    /// Whether the section is about one command or one finding, whose name is the title.
    pub is_entry: bool,
    markdown: &'static str,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Block {
    Paragraph(String),
    /// The lines of a block that is marked `text`.
    Usage(String),
    /// The lines of a block that is marked `sh`.
    Examples(String),
    /// The rows of a table of two columns, without its header.
    Terms(Vec<(String, String)>),
}

impl Page {
    pub fn sections(self) -> impl Iterator<Item = Section> {
        self.0.split("\n##").skip(1).filter_map(|part| {
            let (heading, markdown) = part.split_once('\n')?;
            Some(Section {
                title: heading.trim_matches(['#', ' ', '`']),
                is_entry: heading.starts_with('#'),
                markdown,
            })
        })
    }

    pub fn entries(self) -> impl Iterator<Item = Section> {
        self.sections().filter(|it| it.is_entry)
    }

    pub fn entry(self, name: &str) -> Option<Section> {
        self.entries().find(|it| it.title == name)
    }
}

impl Section {
    /// The first line, which for a command says what it does.
    pub fn summary(self) -> &'static str {
        self.markdown
            .trim_start()
            .lines()
            .next()
            .unwrap_or_default()
    }

    pub fn blocks(self) -> Vec<Block> {
        let (mut blocks, mut cells, mut terms) = (Vec::new(), Vec::new(), Vec::new());
        let (mut text, mut link, mut is_shell) = (String::new(), String::new(), false);
        for event in Parser::new_ext(self.markdown, Options::ENABLE_TABLES) {
            let mut take = || std::mem::take(&mut text).trim_end().to_owned();
            match event {
                Event::End(TagEnd::Paragraph) => blocks.push(Block::Paragraph(take())),
                Event::End(TagEnd::CodeBlock) if is_shell => blocks.push(Block::Examples(take())),
                Event::End(TagEnd::CodeBlock) => blocks.push(Block::Usage(take())),
                Event::End(TagEnd::TableCell) => cells.push(take()),
                Event::End(TagEnd::TableHead) => cells.clear(),
                Event::End(TagEnd::TableRow) => {
                    let mut row = cells.drain(..);
                    terms.extend(row.next().zip(row.next()));
                }
                Event::End(TagEnd::Table) => blocks.push(Block::Terms(std::mem::take(&mut terms))),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(kind))) => {
                    is_shell = &*kind == "sh"
                }
                Event::Start(Tag::Link { dest_url, .. }) => {
                    link = dest_url.split('#').next().unwrap_or_default().to_owned()
                }
                Event::End(TagEnd::Link) => text += &format!(" (docs/{link})"),
                Event::Text(part) => text += &part,
                Event::Code(part) => text += &format!("`{part}`"),
                Event::SoftBreak => text.push(' '),
                _ => {}
            }
        }
        blocks
    }
}

impl Block {
    /// The block for a terminal. A command is never folded, so that it can be pasted.
    pub fn text(&self, width: usize) -> String {
        let options = textwrap::Options::new(width)
            .break_words(false)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .word_splitter(textwrap::WordSplitter::NoHyphenation);
        match self {
            Self::Paragraph(text) => textwrap::fill(text, options),
            Self::Usage(lines) | Self::Examples(lines) => textwrap::indent(lines, "  "),
            Self::Terms(terms) => {
                let options = options.initial_indent("      ").subsequent_indent("      ");
                let rows = terms.iter().map(|(term, meaning)| {
                    let meaning = textwrap::fill(meaning, &options);
                    format!("  {}\n{meaning}", term.replace('`', ""))
                });
                Vec::from_iter(rows).join("\n")
            }
        }
    }
}

pub fn text(blocks: &[Block], width: usize) -> String {
    Vec::from_iter(blocks.iter().map(|it| it.text(width))).join("\n\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_becomes_plain_text() {
        let page = Page(
            "# Title\n\n## Part\n\n### `name`\n\nSee [the\nteam](team.md#a), and `--x`.\n\n```sh\na b\nc\n```\n\n| A | B |\n|---|---|\n| `k` | v w |\n",
        );
        assert!(page.entry("Part").is_none());
        assert_eq!(
            text(&page.entry("name").unwrap().blocks(), 30),
            "See the team (docs/team.md),\nand `--x`.\n\n  a b\n  c\n\n  k\n      v w"
        );
    }

    #[test]
    fn each_code_has_an_entry_with_an_example_and_is_backed_by_evidence() {
        let (entries, evidence) = FINDINGS.0.split_once("## What showed each").unwrap();
        assert_eq!(FINDINGS.entries().count(), crate::rules::codes().count());
        for code in crate::rules::codes() {
            let blocks = FINDINGS.entry(code.name).expect(code.name).blocks();
            let has_example = blocks.iter().any(|it| match it {
                Block::Paragraph(text) => text.to_lowercase().contains("for example"),
                other => matches!(other, Block::Examples(_)),
            });
            assert!(has_example && blocks.len() > 1, "{}", code.name);
            let before = entries.split(&format!("### `{}`", code.name)).next();
            let level = before
                .unwrap()
                .rsplit("\n## ")
                .next()
                .unwrap()
                .to_lowercase();
            assert!(level.starts_with(code.severity.name()), "{}", code.name);
            assert!(
                evidence.contains(&format!("`{}`", code.name)),
                "{}",
                code.name
            );
        }
    }
}
