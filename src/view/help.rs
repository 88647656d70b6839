//! Help: the keys, and what each column and finding means.

use std::ops::Range;

use super::canvas::{Canvas, span};
use super::theme::Role;
use crate::analysis::Kind;
use crate::app::App;
use crate::app::keys::BINDINGS;

const COLUMNS: &[(&str, &str)] = &[
    ("CRIT WARN ok", "the worst finding; notes leave a group ok"),
    ("pend", "it has lag, and too few commits have been seen to judge"),
    ("?", "it cannot be read now; its figures are the last known"),
    ("STATE", "Kafka's state, with its age once the change has been seen"),
    ("MEM", "members"),
    ("LAG", "offsets from the commit, or the log start, to the end"),
    ("66 +94?", "94 more lie on partitions that have no commit"),
    ("66+?", "some partitions could not be read"),
    ("≤66", "a compacted topic: there may be fewer records than offsets"),
    ("BEHIND", "the age of the oldest unread record; > marks a bound"),
    ("TREND", "peak lag over the last two minutes"),
    ("IN/s OUT/s", "records written and committed, over whole commit cycles"),
    ("SKEW", "the worst member's share of the lag"),
    ("CATCH-UP", "time until the slowest member has no lag, at present rates"),
    (
        "state strip",
        "─ Stable, E Empty, P Preparing, C Completing, R Reconciling, N NotReady, ◆ members changed between polls",
    ),
];

pub fn draw(canvas: &mut Canvas, app: &mut App, lines: Range<usize>) {
    let sections: [(&str, Vec<(&str, &str)>); 3] = [
        ("Keys", BINDINGS.iter().map(|binding| (binding.keys, binding.meaning)).collect()),
        ("Columns", COLUMNS.to_vec()),
        ("Findings", Kind::ALL.iter().map(|kind| (kind.name(), kind.meaning())).collect()),
    ];
    let mut text = Vec::new();
    for (title, entries) in sections {
        let width = entries.iter().map(|(name, _)| crate::text::width(name)).max().unwrap_or(0);
        text.push(vec![span(title, Role::Strong)]);
        for (name, meaning) in entries {
            text.extend(canvas.paragraph(span(format!(" {name:width$}  "), Role::Accent), meaning, Role::Plain));
        }
        text.push(Vec::new());
    }
    text.pop();
    let first = app.help.unwrap_or(0).min(text.len().saturating_sub(lines.len()));
    (app.help, app.page) = (Some(first), lines.len());
    canvas.put_lines(lines, &text[first..]);
}
