//! The heat map: a cell for each partition, darker with more lag.

use std::ops::Range;

use super::canvas::{Canvas, Span, span};
use super::table;
use super::theme::Role;
use crate::analysis::{Detail, PartitionRow};
use crate::app::{App, Row};
use crate::text;

const SHADES: [(&str, Role); 4] =
    [("░", Role::Accent), ("▒", Role::Accent), ("▓", Role::Warning), ("█", Role::Critical)];

pub fn draw(canvas: &mut Canvas, app: &mut App, detail: &Detail, lines: Range<usize>) {
    let top = detail.partitions.iter().filter(|row| !row.abandoned).filter_map(|row| row.lag).max().unwrap_or(0).max(1);
    let mut legend = vec![span("LAG BY PARTITION   · 0", Role::Faint)];
    for (quarter, (shade, role)) in (1..).zip(SHADES) {
        legend.extend([
            span(format!("  {shade}"), role),
            span(format!(" ≤{}", text::count((top as f64 * f64::from(quarter) / 4.0) as u64)), Role::Faint),
        ]);
    }
    legend.push(span("  ? unknown", Role::Faint));
    canvas.put_spans(1, lines.start, &legend);
    let list = lines.start + 1..lines.end;
    let first = app.scroll(list.len());
    // Two cells are easier to read, where there is room for them.
    let cells = if canvas.width >= 78 { 2 } else { 1 };
    for (y, row) in list.clone().zip(app.rows.iter().skip(first)) {
        let line = match row {
            Row::HeatTopic(range) => heading(&detail.partitions[range.clone()]),
            // A few partitions have room for their numbers.
            Row::Heat(range) if range.len() <= 8 && detail.partitions[range.start].partition == 0 && cells > 1 => {
                let cell = |row: &PartitionRow| {
                    let (shade, role) = shade(row, top);
                    [span(format!("  p{} ", row.partition), Role::Faint), span(shade.repeat(4), role)]
                };
                detail.partitions[range.clone()].iter().flat_map(cell).collect()
            }
            Row::Heat(range) => {
                let rows = &detail.partitions[range.clone()];
                let mut line = vec![span(format!("{:>6} ", rows[0].partition), Role::Faint)];
                for (index, row) in rows.iter().enumerate() {
                    let (shade, role) = shade(row, top);
                    line.push(span(format!("{}{}", shade.repeat(cells), if index % 8 == 7 { " " } else { "" }), role));
                }
                line
            }
            _ => Vec::new(),
        };
        canvas.put_spans(1, y, &line);
    }
    table::draw_cursor(canvas, app, list);
}

fn shade(row: &PartitionRow, top: u64) -> (&'static str, Role) {
    match row.lag.filter(|_| row.failure.is_none()) {
        None => ("?", Role::Unknown),
        Some(0) => ("·", Role::Faint),
        Some(lag) => {
            let (shade, role) = SHADES[((lag as f64 / top as f64 * 4.0).ceil() as usize).clamp(1, 4) - 1];
            (shade, if row.abandoned { Role::Faint } else { role })
        }
    }
}

fn heading(rows: &[PartitionRow]) -> Vec<Span> {
    let worst =
        rows.iter().max_by_key(|row| row.lag).and_then(|row| Some((row.partition, row.lag.filter(|lag| *lag > 0)?)));
    let worst = worst.map_or(String::new(), |(partition, lag)| format!(", most on p{partition}: {}", text::count(lag)));
    vec![
        span(text::shorten(&rows[0].topic, 40), Role::Strong),
        span(format!("  {}{worst}", text::plural(rows.len(), "partition")), Role::Faint),
    ]
}
