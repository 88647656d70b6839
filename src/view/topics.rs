//! The Topics screen: each topic, and under it every group that reads it.

use std::ops::Range;
use std::sync::Arc;

use super::canvas::Canvas;
use super::table::{self, Cell, Column, Fit, column};
use super::theme::Role;
use super::{Frame, cells};
use crate::analysis::Summary;
use crate::app::{App, Row};
use crate::text;

const COLUMNS: &[Column] = &[
    column("TOPIC / GROUP", Fit::Name, 24, 0),
    column("STATE", Fit::Left, 10, 2),
    column("IN/s", Fit::Right, 5, 0),
    column("OUT/s", Fit::Right, 5, 1),
    column("LAG", Fit::Right, 5, 0),
    column("BEHIND", Fit::Right, 6, 3),
    column("WHY", Fit::Rest, 14, 0),
];

pub fn draw(canvas: &mut Canvas, app: &mut App, frame: &Frame, lines: Range<usize>) {
    let pane = if lines.len() >= 12 { 3 } else { 0 };
    let at = frame.scene.at;
    table::draw(canvas, app, lines.start..lines.end - pane, COLUMNS, |row| match row {
        Row::Topic(readers) => {
            let topic = Overview::of(readers);
            let skew = topic.skew.filter(|skew| *skew >= 1.5).map(|skew| {
                Cell::text(format!("skew {skew:.1}x"), if skew >= 3.0 { Role::Warning } else { Role::Plain })
            });
            vec![
                Cell::name("", topic.name, Role::Strong),
                Cell::text(text::plural(topic.partitions as usize, "part"), Role::Faint),
                cells::rate(topic.in_rate, Role::Strong),
                cells::rate(topic.deliveries, Role::Strong),
                Cell::Blank,
                Cell::Blank,
                skew.unwrap_or_default(),
            ]
        }
        Row::Reader(summary, index) => {
            let topic = &summary.topics[*index];
            let role = if topic.abandoned { Role::Faint } else { Role::Plain };
            vec![
                Cell::name("  ", &summary.id, role),
                Cell::Text(cells::state(summary, at, false)),
                Cell::Blank,
                cells::rate(topic.out_rate, role),
                cells::count(topic.lag, role),
                cells::behind(topic.behind(summary.seen.unwrap_or(at).min(at)), role),
                if topic.abandoned { Cell::text("left it", role) } else { Cell::Text(cells::why(summary, at)) },
            ]
        }
        _ => Vec::new(),
    });
    let mut above = app.rows.iter().take(app.cursor().index + 1).rev();
    if let Some(readers) =
        above.find_map(|row| if let Row::Topic(readers) = row { Some(readers) } else { None }).filter(|_| pane > 0)
    {
        let topic = Overview::of(readers);
        canvas.rule(lines.end - pane, topic.name);
        canvas.put_lines(lines.end - pane + 1..lines.end, &canvas.prose(&topic.sentence(), Role::Plain));
    }
}

struct Overview<'a> {
    name: &'a str,
    partitions: u32,
    readers: usize,
    in_rate: Option<f64>,
    deliveries: Option<f64>,
    skew: Option<f64>,
}

impl<'a> Overview<'a> {
    fn of(readers: &'a [(Arc<Summary>, usize)]) -> Self {
        let views = || readers.iter().map(|(summary, index)| &summary.topics[*index]);
        let (summary, index) = readers.iter().max_by_key(|(summary, _)| summary.seen).unwrap_or(&readers[0]);
        let freshest = &summary.topics[*index];
        Self {
            name: &freshest.name,
            partitions: freshest.partitions,
            readers: views().filter(|view| !view.abandoned).count(),
            in_rate: freshest.in_rate,
            deliveries: views().filter_map(|view| view.out_rate).reduce(|a, b| a + b),
            skew: freshest.input_skew,
        }
    }

    fn sentence(&self) -> String {
        let readers = text::plural(self.readers, "group");
        let Some(input) = self.in_rate.filter(|input| *input > 0.0) else {
            return format!("It has {} and is read by {readers}.", text::plural(self.partitions as usize, "partition"));
        };
        let skew =
            self.skew.map_or(String::new(), |skew| format!(" Its busiest partition gets {skew:.1} times the mean."));
        format!(
            "Every record goes to each of {readers}: {}/s in make {} deliveries/s.{skew}",
            text::rate(input),
            text::rate(input * self.readers as f64)
        )
    }
}
