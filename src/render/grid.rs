//! A table that fits the width, and never cuts a name or a number.

use anstyle::Style;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::Look;
use crate::text::plain;

const GAP: usize = 2;

pub struct Grid {
    /// The titles first.
    rows: Vec<(Vec<String>, Style)>,
}

impl Grid {
    pub fn new(titles: &[&str]) -> Self {
        let mut grid = Self { rows: Vec::new() };
        grid.add(titles, Style::new().bold());
        grid
    }

    pub fn add<S: AsRef<str>>(&mut self, cells: &[S], style: Style) {
        self.rows.push((
            cells
                .iter()
                .map(|cell| plain(cell.as_ref()).into_owned())
                .collect(),
            style,
        ));
    }

    /// The columns that hold anything, each with the width that `measure` asks for.
    fn columns(&self, measure: fn(&str) -> usize) -> Vec<(usize, usize)> {
        let cells = |at: usize| self.rows.iter().filter_map(move |(cells, _)| cells.get(at));
        (0..self.rows[0].0.len())
            .filter(|at| cells(*at).skip(1).any(|cell| !cell.is_empty()))
            .map(|at| {
                (
                    at,
                    cells(at).map(|cell| measure(cell)).max().unwrap_or(0) + GAP,
                )
            })
            .collect()
    }

    pub fn fits(&self, look: Look) -> bool {
        total(&self.columns(str::width)) <= look.width.into()
    }

    pub fn draw(&self, look: Look) -> String {
        let least = self.columns(|cell| cell.split(' ').map(str::width).max().unwrap_or(0));
        if least.is_empty() {
            return String::new();
        } else if total(&least) > look.width.into() {
            return self.stacked(look);
        }
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Disabled);
        table.add_rows(
            self.rows
                .iter()
                .map(|(cells, _)| Vec::from_iter(least.iter().map(|(at, _)| &cells[*at]))),
        );
        for (column, width) in table.column_iter_mut().zip(self.widths(&least, look)) {
            column
                .set_padding((GAP as u16, 0))
                .set_constraint(ColumnConstraint::Absolute(Width::Fixed(width as u16)));
        }
        let lines: Vec<String> = table.lines().collect();
        // Colour goes by line, so a table with folded cells has none.
        let look = Look {
            color: look.color && lines.len() == self.rows.len(),
            ..look
        };
        let styles = self
            .rows
            .iter()
            .map(|(_, style)| *style)
            .chain(std::iter::repeat(Style::new()));
        lines
            .iter()
            .zip(styles)
            .map(|(line, style)| look.paint(style, line.trim_end()) + "\n")
            .collect()
    }

    /// Takes what is too much from the columns that can fold the most.
    fn widths(&self, least: &[(usize, usize)], look: Look) -> Vec<usize> {
        let mut widths: Vec<usize> = self
            .columns(str::width)
            .iter()
            .map(|(_, width)| (*width).min(look.width.into()))
            .collect();
        for _ in usize::from(look.width)..widths.iter().sum() {
            let loosest = widths
                .iter_mut()
                .zip(least)
                .max_by_key(|(width, (_, least))| width.saturating_sub(*least));
            loosest.into_iter().for_each(|(width, _)| *width -= 1);
        }
        widths
    }

    /// For a narrow terminal: a paragraph for each row.
    fn stacked(&self, look: Look) -> String {
        let titled = |(title, cell): (&String, &String)| {
            if title.is_empty() {
                cell.clone()
            } else {
                format!("{title}: {cell}")
            }
        };
        let paragraph = |(cells, _): &(Vec<String>, Style)| {
            let filled = self.rows[0]
                .0
                .iter()
                .zip(cells)
                .filter(|(_, cell)| !cell.is_empty());
            look.fold("  ", &filled.map(titled).collect::<Vec<_>>().join("; "))
        };
        self.rows[1..].iter().map(paragraph).collect()
    }
}

fn total(columns: &[(usize, usize)]) -> usize {
    columns.iter().map(|(_, width)| width).sum()
}
