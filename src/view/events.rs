//! The Events screen: the whole cluster's timeline, newest first.

use std::ops::Range;

use super::Frame;
use super::canvas::Canvas;
use super::table::{self, Cell, Column, Fit, column};
use super::theme::Role;
use crate::analysis::{Event, EventKind};
use crate::app::{App, Row};
use crate::observation::GroupState;
use crate::text;

const COLUMNS: &[Column] =
    &[column("TIME", Fit::Left, 8, 0), column("GROUP", Fit::Left, 5, 0), column("WHAT CHANGED", Fit::Rest, 12, 0)];

pub fn role(event: &Event) -> Role {
    match event.kind {
        EventKind::FindingRaised(_, severity) => Role::of_severity(severity),
        EventKind::FindingCleared(..) => Role::Good,
        EventKind::State { to: GroupState::Empty, .. }
        | EventKind::OffsetsGone
        | EventKind::TopicReset
        | EventKind::Rewind
        | EventKind::Skip => Role::Warning,
        _ => Role::Plain,
    }
}

/// The event's sentence, in shorter words where the names of states would leave no room for what happened.
pub fn brief(event: &Event, cells: usize) -> String {
    let line = event.line();
    let short = match (event.kind, line.split_once(" after ")) {
        _ if text::width(&line) <= cells => line.clone(),
        (EventKind::State { from, to: GroupState::Stable }, Some((_, story))) if from.is_rebalancing() => {
            format!("Rebalance, {story}")
        }
        _ => line.replace("gRebalance", "g"),
    };
    text::clip(&short, cells).into_owned()
}

pub fn draw(canvas: &mut Canvas, app: &mut App, frame: &Frame, lines: Range<usize>) {
    let pane = if lines.len() >= 12 { 4 } else { 0 };
    let name_width = canvas.width * 3 / 10;
    let room = canvas.width - name_width - 12;
    table::draw(canvas, app, lines.start..lines.end - pane, COLUMNS, |row| match row {
        Row::Event(event) => vec![
            Cell::text(frame.calendar.clock(event.time), Role::Faint),
            Cell::text(text::shorten(&event.group, name_width), Role::Plain),
            Cell::text(brief(event, room), role(event)),
        ],
        _ => Vec::new(),
    });
    if let Some(Row::Event(event)) = app.selected().filter(|_| pane > 0) {
        canvas.rule(lines.end - pane, &format!("{} {}", frame.calendar.clock(event.time), event.group));
        canvas.put_lines(lines.end - pane + 1..lines.end, &canvas.prose(&event.line(), Role::Plain));
    }
}
