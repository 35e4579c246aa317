//! A table that fits the width, and never cuts a name or a number.

use anstyle::Style;
use comfy_table::{ColumnConstraint, ContentArrangement, Table, Width, presets};
use unicode_width::UnicodeWidthStr;

use super::appearance::Appearance;
use crate::text::plain;

/// The blanks before each column.
const GAP: u16 = 2;

struct GridRow {
    cells: Vec<String>,
    style: Style,
}

pub struct Grid {
    /// The first row holds the titles.
    rows: Vec<GridRow>,
    /// The columns that hold names, and so are not folded even at a blank.
    whole: &'static [usize],
}

impl Grid {
    pub fn new(titles: &[&str]) -> Self {
        let mut grid = Self {
            rows: Vec::new(),
            whole: &[],
        };
        grid.add(titles, Style::new().bold());
        grid
    }

    pub fn with_whole(self, whole: &'static [usize]) -> Self {
        Self { whole, ..self }
    }

    pub fn add<S: AsRef<str>>(&mut self, cells: &[S], style: Style) {
        let cells = cells.iter().map(|cell| plain(cell.as_ref()).into_owned());
        self.rows.push(GridRow {
            cells: cells.collect(),
            style,
        });
    }

    pub fn fits(&self, look: Appearance) -> bool {
        self.total_width(str::width) <= look.width.into()
    }

    pub fn can_fold_into(&self, look: Appearance) -> bool {
        self.total_width(longest_word) <= look.width.into()
    }

    /// Makes a narrower grid, in which each cell of the first column becomes a row in the second.
    pub fn with_headings(self) -> Self {
        let mut rows = Vec::new();
        for (at, GridRow { mut cells, style }) in self.rows.into_iter().enumerate() {
            let heading = cells.remove(0);
            if at > 0 && !heading.is_empty() {
                let mut cells = vec![String::new(); cells.len()];
                cells[0] = heading + ":";
                rows.push(GridRow {
                    cells,
                    style: Style::new().bold(),
                });
            }
            if cells.iter().any(|cell| !cell.is_empty()) {
                rows.push(GridRow { cells, style });
            }
        }
        Self { rows, whole: &[0] }
    }

    pub fn draw(&self, look: Appearance) -> String {
        let columns = self.filled_columns();
        if columns.is_empty() {
            return String::new();
        }
        if !self.can_fold_into(look) {
            return self.paragraphs(look);
        }
        let mut table = Table::new();
        table
            .load_style(presets::NOTHING)
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(look.width);
        for row in &self.rows {
            table.add_row(columns.iter().map(|at| &row.cells[*at]));
        }
        for (column, at) in table.column_iter_mut().zip(columns) {
            let least = Width::Fixed(self.width(at, longest_word) as u16);
            column
                .set_padding((GAP, 0))
                .set_constraint(ColumnConstraint::LowerBoundary(least));
        }
        let lines: Vec<String> = table.lines().collect();
        // Colour goes by row, so a table with folded cells has none.
        if lines.len() != self.rows.len() {
            return lines
                .iter()
                .flat_map(|line| [line.trim_end(), "\n"])
                .collect();
        }
        lines
            .iter()
            .zip(&self.rows)
            .map(|(line, row)| look.paint(row.style, line.trim_end()) + "\n")
            .collect()
    }

    /// Draws the grid one level further in.
    pub fn draw_indented(&self, look: Appearance) -> String {
        let width = look.width - GAP;
        let text = self.draw(Appearance { width, ..look });
        text.lines().flat_map(|line| ["  ", line, "\n"]).collect()
    }

    /// The columns that hold more than a title.
    fn filled_columns(&self) -> Vec<usize> {
        (0..self.rows[0].cells.len())
            .filter(|at| self.rows[1..].iter().any(|row| !row.cells[*at].is_empty()))
            .collect()
    }

    fn width(&self, column: usize, measure: fn(&str) -> usize) -> usize {
        let measure = if self.whole.contains(&column) {
            str::width
        } else {
            measure
        };
        let widths = self.rows.iter().map(|row| measure(&row.cells[column]));
        widths.max().unwrap_or(0) + usize::from(GAP)
    }

    fn total_width(&self, measure: fn(&str) -> usize) -> usize {
        let columns = self.filled_columns().into_iter();
        columns.map(|at| self.width(at, measure)).sum()
    }

    /// Draws a paragraph for each row, for a narrow terminal.
    fn paragraphs(&self, look: Appearance) -> String {
        let mut text = String::new();
        for row in &self.rows[1..] {
            let parts: Vec<String> = (self.rows[0].cells.iter().zip(&row.cells))
                .filter(|(_, cell)| !cell.is_empty())
                .map(|(title, cell)| titled(title, cell))
                .collect();
            text += &look.fold("  ", &parts.join("; "));
        }
        text
    }
}

fn longest_word(cell: &str) -> usize {
    cell.split(' ').map(str::width).max().unwrap_or(0)
}

fn titled(title: &str, cell: &str) -> String {
    if title.is_empty() {
        cell.to_owned()
    } else {
        format!("{title}: {cell}")
    }
}
