//! Tables. Columns drop whole, by priority; names shorten in the middle; a number is never cut.

use std::ops::Range;

use super::canvas::{Canvas, Span, span};
use super::theme::Role;
use crate::app::{App, Row};
use crate::text;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Left,
    Right,
    /// Gives up room before any column that must stay is dropped, down to its width.
    Name,
    /// Takes what is left, and loses its end if that is too little.
    Rest,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub title: &'static str,
    pub fit: Fit,
    /// The least that it takes, so that columns stay put as values change.
    pub width: usize,
    /// Columns drop highest first. Zero stays.
    pub priority: u8,
}

pub const fn column(title: &'static str, fit: Fit, width: usize, priority: u8) -> Column {
    Column { title, fit, width, priority }
}

#[derive(Clone, Default)]
pub enum Cell {
    #[default]
    Blank,
    Text(Span),
    /// Text of which only the middle part may be shortened.
    Name {
        prefix: String,
        name: Span,
        suffix: Span,
    },
    /// A share of the column's width.
    Bar(f64, Role),
}

impl Cell {
    pub fn text(text: impl Into<String>, role: Role) -> Self {
        Self::Text(span(text, role))
    }

    pub fn name(prefix: &str, name: &str, role: Role) -> Self {
        Self::Name { prefix: prefix.into(), name: span(name, role), suffix: span("", role) }
    }

    fn width(&self) -> usize {
        match self {
            Self::Text((text, _)) => text::width(text),
            Self::Name { prefix, name, suffix } => text::width(prefix) + text::width(&name.0) + text::width(&suffix.0),
            Self::Blank | Self::Bar(..) => 0,
        }
    }
}

/// Names may shrink to this when even the columns that stay do not fit.
const NARROWEST_NAME: usize = 8;

/// Each column's width, or zero for one that is dropped.
fn widths(columns: &[Column], cells: &[Vec<Cell>], room: usize, gap: usize) -> Vec<usize> {
    let wanted = |index: usize| {
        cells.iter().filter_map(|row| row.get(index)).map(Cell::width).fold(columns[index].title.len(), usize::max)
    };
    let least = |(index, column): (usize, &Column)| match column.fit {
        Fit::Left | Fit::Right => wanted(index).max(column.width),
        Fit::Name => wanted(index).min(column.width),
        Fit::Rest => column.width,
    };
    let mut widths: Vec<_> = columns.iter().enumerate().map(least).collect();
    let used = |widths: &[usize]| widths.iter().filter(|width| **width > 0).map(|width| width + gap).sum::<usize>();
    let names = || (0..columns.len()).filter(|index| columns[*index].fit == Fit::Name);
    // Whole names are worth more than the columns that only a wide terminal has.
    let lacking = |widths: &[usize]| {
        names().filter(|index| widths[*index] > 0).map(|index| wanted(index).min(60) - widths[index]).sum::<usize>()
    };
    let mut droppable: Vec<_> = (0..columns.len()).filter(|index| columns[*index].priority > 0).collect();
    droppable.sort_by_key(|index| std::cmp::Reverse(columns[*index].priority));
    for index in droppable {
        if used(&widths) + if columns[index].priority >= 5 { lacking(&widths) } else { 0 } > room {
            widths[index] = 0;
        }
    }
    for index in names() {
        if widths[index] > 0 {
            let fitting = (widths[index] + room).saturating_sub(used(&widths));
            widths[index] = fitting.max(NARROWEST_NAME).min(wanted(index));
        }
    }
    if let Some(index) = (0..columns.len()).find(|index| columns[*index].fit == Fit::Rest && widths[*index] > 0) {
        widths[index] += room.saturating_sub(used(&widths));
    }
    widths
}

/// Draws a heading on the first of `lines`, and the rows around the cursor on the rest.
pub fn draw(
    canvas: &mut Canvas,
    app: &mut App,
    lines: Range<usize>,
    columns: &[Column],
    cells: impl Fn(&Row) -> Vec<Cell>,
) {
    let room = lines.len().saturating_sub(1);
    let top = app.scroll(room);
    let cells: Vec<_> = app.rows.iter().skip(top).take(room).map(cells).collect();
    let gap = if canvas.width >= 120 { 2 } else { 1 };
    let widths = widths(columns, &cells, canvas.width + gap - 2, gap);
    let heading: Vec<_> = columns.iter().map(|column| Cell::text(column.title, Role::Faint)).collect();
    for (y, row) in lines.clone().zip(std::iter::once(&heading).chain(&cells)) {
        let mut x = 1;
        for ((cell, column), width) in row.iter().zip(columns).zip(&widths).filter(|(_, width)| **width > 0) {
            // What would cross the edge is left out whole.
            if x + width <= canvas.width {
                draw_cell(canvas, (x, y), *width, column.fit, cell);
            }
            x += width + gap;
        }
    }
    draw_cursor(canvas, app, lines.start + 1..lines.end);
}

/// Marks the selected row among those on `lines`, and whether there are more above and below.
pub fn draw_cursor(canvas: &mut Canvas, app: &App, lines: Range<usize>) {
    let (cursor, edge) = (app.cursor(), canvas.width - 1);
    if lines.is_empty() || app.rows.is_empty() {
        return;
    }
    let y = lines.start + cursor.index - cursor.top;
    canvas.put(0, y, ">", Role::Accent);
    canvas.emphasise(0, y, canvas.width);
    if cursor.top > 0 {
        canvas.put(edge, lines.start, "↑", Role::Accent);
    }
    if cursor.top + lines.len() < app.rows.len() {
        canvas.put(edge, lines.end - 1, "↓", Role::Accent);
    }
}

fn draw_cell(canvas: &mut Canvas, (x, y): (usize, usize), width: usize, fit: Fit, cell: &Cell) {
    match cell {
        Cell::Blank => {}
        Cell::Text((text, role)) if fit == Fit::Right => {
            canvas.put(x + width - text::width(text), y, text, *role);
        }
        Cell::Text((text, role)) => {
            canvas.put(x, y, &text::clip(text, width), *role);
        }
        Cell::Name { prefix, name, suffix } => {
            let room = width.saturating_sub(text::width(prefix));
            // A faint suffix is an extra, and goes before the name suffers.
            let extra = suffix.1 == Role::Faint
                && name.1 != Role::Faint
                && text::width(&name.0) + text::width(&suffix.0) > room;
            let suffix = if extra { &span("", suffix.1) } else { suffix };
            let name = span(text::shorten(&name.0, room.saturating_sub(text::width(&suffix.0))), name.1);
            canvas.put_spans(x, y, &[span(prefix, Role::Faint), name, suffix.clone()]);
        }
        Cell::Bar(share, role) => {
            // Lower than a cell, so that the bars of two rows stay apart.
            let cells = (share.clamp(0.0, 1.0) * width.min(40) as f64).round() as usize;
            canvas.put(x, y, &if cells == 0 && *share > 0.0 { "▏".into() } else { "▆".repeat(cells) }, *role);
        }
    }
}
