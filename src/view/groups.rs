//! The Groups screen: who is in trouble, how far behind, and why.

use std::ops::Range;

use super::canvas::Canvas;
use super::table::{self, Cell, Column, Fit, column};
use super::theme::Role;
use super::{Frame, cells, chart, group, split_for_pane};
use crate::analysis::{CatchUp, Health, Summary};
use crate::app::{App, Row};
use crate::text;

/// From this width on, states have their full names and the trend is longer.
const WIDE: usize = 130;

const COLUMNS: &[Column] = &[
    column("", Fit::Left, 4, 0),
    column("GROUP", Fit::Name, 20, 0),
    column("STATE", Fit::Left, 10, 0),
    column("MEM", Fit::Right, 3, 2),
    column("LAG", Fit::Right, 5, 0),
    column("BEHIND", Fit::Right, 6, 1),
    column("TREND", Fit::Left, 5, 3),
    column("IN/s", Fit::Right, 5, 5),
    column("OUT/s", Fit::Right, 5, 5),
    column("SKEW", Fit::Right, 4, 7),
    column("CATCH-UP", Fit::Right, 8, 6),
    column("COORD", Fit::Right, 5, 8),
    column("PROTOCOL", Fit::Left, 8, 9),
    column("WHY", Fit::Left, 12, 0),
];

pub fn draw(canvas: &mut Canvas, app: &mut App, frame: &Frame, lines: Range<usize>) {
    let (list, pane) = split_for_pane(lines.clone(), app.rows.len(), if lines.len() > 30 { 12 } else { 5 });
    let wide = canvas.width >= WIDE;
    table::draw(canvas, app, list, COLUMNS, |row| match row {
        Row::Group(summary) => cells_of(summary, frame, wide),
        _ => Vec::new(),
    });
    let Some(Row::Group(summary)) = app.selected().filter(|_| !pane.is_empty()) else { return };
    canvas.rule(pane.start, &summary.id);
    let verdict = cells::verdict(canvas, summary, frame.scene.at, pane.len() - 1);
    canvas.put_lines(pane.start + 1..pane.end, &verdict);
    // What the list leaves free shows how the selected group came to this.
    let free = (pane.start + 1 + verdict.len().max(4)).min(pane.end)..pane.end;
    if free.len() >= 5 {
        let events = if free.len() >= 12 { (free.len() / 3).max(free.len().saturating_sub(14)) } else { 0 };
        group::draw_chart(canvas, app, frame, summary, free.start..free.end - events);
        group::draw_events(canvas, frame, &summary.id, free.end - events..free.end);
    }
}

fn cells_of(summary: &Summary, frame: &Frame, wide: bool) -> Vec<Cell> {
    let at = frame.scene.at;
    let value = if cells::is_wholly_old(summary) { Role::Faint } else { Role::Plain };
    let alarm = if summary.health >= Health::Warning { Role::of_health(summary.health) } else { Role::Faint };
    let samples = frame.scene.history.past(&summary.id).map_or(&[][..], |past| past.samples_until(at));
    let (why, why_role) = cells::why(summary, at);
    let mut row = vec![
        Cell::Text(cells::health(summary.health)),
        Cell::name("", &summary.id, Role::Plain),
        Cell::Text(cells::state(summary, at, wide)),
        cells::count(summary.members.filter(|_| !summary.self_assigned).map(u64::from), value),
        Cell::text(cells::lag(summary), value),
        cells::behind(summary.behind(at), value),
        Cell::text(
            chart::trend(
                samples,
                at,
                if wide { 12 } else { 5 },
                summary.health == Health::Ok && summary.catch_up == CatchUp::KeepingUp,
            ),
            alarm,
        ),
        cells::rate(summary.in_rate, value),
        cells::rate(summary.out_rate, value),
        summary
            .skew
            .filter(|_| summary.catch_up != CatchUp::KeepingUp)
            .map_or(Cell::Blank, |skew| Cell::text(format!("{:.0}%", skew * 100.0), value)),
        match summary.catch_up {
            CatchUp::In(span) => Cell::text(format!("~{}", text::rough(span)), value),
            CatchUp::Never => Cell::text("never", value),
            CatchUp::KeepingUp | CatchUp::Unknown => Cell::Blank,
        },
        summary.coordinator.map_or(Cell::Blank, |broker| Cell::text(broker.0.to_string(), Role::Faint)),
        Cell::text(text::clip(&cells::protocol(summary), 27), Role::Faint),
        Cell::text(text::shorten(&why, if wide { 24 } else { 18 }), why_role),
    ];
    if !summary.is_read && summary.lag.is_none() {
        row[3..11].fill(Cell::Blank);
    }
    row
}
