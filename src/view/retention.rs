//! The Retention screen: when offsets expire, when unread records are deleted, and what a restart would then do.

use std::ops::Range;

use super::canvas::{Canvas, Span, span};
use super::table::{self, Cell, Column, Fit, column};
use super::theme::Role;
use super::{Frame, cells};
use crate::analysis::{Basis, Expiry, Family, Health, Kind, Severity, Summary};
use crate::app::rows::retention_severity;
use crate::app::{App, Row};
use crate::observation::{GroupState, Scan, Time};
use crate::text;

const COLUMNS: &[Column] = &[
    column("", Fit::Left, 4, 0),
    column("GROUP", Fit::Name, 20, 0),
    column("STATE", Fit::Left, 10, 1),
    column("LAG", Fit::Right, 5, 5),
    column("OFFSETS EXPIRE", Fit::Left, 15, 0),
    column("KEPT FOR", Fit::Left, 8, 6),
    column("UNREAD DELETED", Fit::Left, 14, 0),
];

pub fn draw(canvas: &mut Canvas, app: &mut App, frame: &Frame, lines: Range<usize>) {
    let at = frame.scene.at;
    let pane = if lines.len() >= 14 { 9.max(lines.len().saturating_sub(app.rows.len() + 2)) } else { 0 };
    table::draw(canvas, app, lines.start..lines.end - pane, COLUMNS, |row| match row {
        Row::Group(summary) => cells_of(summary, at),
        _ => Vec::new(),
    });
    if let Some(Row::Group(summary)) = app.selected().filter(|_| pane > 0) {
        canvas.rule(lines.end - pane, &summary.id);
        canvas.put_lines(lines.end - pane + 1..lines.end, &explain(canvas, summary, frame));
    }
}

fn role_of(summary: &Summary, kinds: &[Kind]) -> Option<Role> {
    let finding = summary.findings.iter().find(|finding| kinds.contains(&finding.kind))?;
    Some(if finding.severity == Severity::Note { Role::Plain } else { Role::of_severity(finding.severity) })
}

/// It has unread records, on a topic whose retention cannot be read.
fn is_unforeseeable(summary: &Summary) -> bool {
    !summary.retention_known && summary.oldest_unread.is_some()
}

fn cells_of(summary: &Summary, at: Time) -> Vec<Cell> {
    let health = match retention_severity(summary) {
        Some(severity) if severity > Severity::Note => cells::severity(severity),
        _ if summary.health == Health::Unknown || summary.seen.is_none() || is_unforeseeable(summary) => {
            cells::health(Health::Unknown)
        }
        // Not `ok`: this screen says nothing of the group's other troubles.
        _ => span("", Role::Plain),
    };
    let offsets = match (summary.expiry.filter(Expiry::is_running), role_of(summary, &[Kind::OffsetsExpireOnStop])) {
        _ if summary.state == Some(GroupState::Dead) && !summary.is_missing() => span("gone", Role::Unknown),
        (Some(expiry), _) => {
            span(expiry.countdown(at), role_of(summary, &[Kind::OffsetsExpiring]).unwrap_or(Role::Plain))
        }
        (None, Some(Role::Plain)) => span("on stop, maybe", Role::Plain),
        (None, Some(role)) => span("when it stops", role),
        (None, None) => span("-", Role::Faint),
    };
    let role = role_of(summary, &[Kind::RecordsLost, Kind::RecordsExpiring]);
    let records = match summary.record_loss {
        _ if summary.lost > 0 => {
            span(format!("{} lost already", text::count(summary.lost)), role.unwrap_or(Role::Plain))
        }
        None if is_unforeseeable(summary) => span("not known", Role::Unknown),
        Some(_) if role.is_none() && summary.health == Health::Ok && summary.members > Some(0) => {
            span("-", Role::Faint)
        }
        Some(loss) if loss.at <= at => span("due now", role.unwrap_or(Role::Plain)),
        Some(loss) => span(
            format!("{} ~{}", if loss.at_latest { "within" } else { "in" }, text::rough(loss.at - at)),
            role.unwrap_or(Role::Plain),
        ),
        None => span("-", Role::Faint),
    };
    vec![
        Cell::Text(health),
        Cell::name("", &summary.id, Role::Plain),
        Cell::Text(cells::state(summary, at, false)),
        Cell::text(cells::lag(summary), Role::Plain),
        Cell::Text(offsets),
        summary.expiry.map_or(Cell::Blank, |expiry| Cell::text(kept_for(&expiry), Role::Faint)),
        Cell::Text(records),
    ]
}

fn kept_for(expiry: &Expiry) -> String {
    format!("{}{}", text::duration(expiry.retention), if expiry.retention_assumed { " (assumed)" } else { "" })
}

fn explain(canvas: &Canvas, summary: &Summary, frame: &Frame) -> Vec<Vec<Span>> {
    let at = frame.scene.at;
    let mut lines = Vec::new();
    let findings = summary.findings.iter().filter(|finding| finding.kind.family() == Family::Retention);
    let expiry = summary.expiry.filter(Expiry::is_running);
    for finding in findings.filter(|finding| finding.kind != Kind::OffsetsExpiring) {
        lines.extend(cells::finding(canvas, finding, expiry.is_none() && finding.severity > Severity::Note));
    }
    if is_unforeseeable(summary) {
        let why = "When its unread records are deleted is not known: that needs DescribeConfigs on its topics.";
        lines.extend(canvas.paragraph(span("?    ", Role::Unknown), why, Role::Plain));
    }
    let Some(expiry) = expiry else {
        let calm = match summary.state {
            Some(GroupState::Dead) if !summary.is_missing() => {
                "The group and its offsets are gone. w saves the offsets that it had."
            }
            _ if summary.lag.is_none() => "It has no committed offsets to lose.",
            _ => "Its offsets cannot expire while members subscribe to their topics.",
        };
        return [lines, canvas.prose(calm, Role::Plain)].concat();
    };
    let from = if expiry.basis == Basis::EmptySince { "when it became Empty" } else { "each one's last commit" };
    let when = if expiry.exact {
        format!("at {} (read from __consumer_offsets)", frame.calendar.full(expiry.latest(at)))
    } else {
        let why = match frame.scene.cluster.scan {
            Some(Scan::Denied) => "; Read on __consumer_offsets would make it exact",
            Some(Scan::OverBudget) => "; __consumer_offsets is larger than the scan budget",
            _ => "",
        };
        format!("by {}{why}", frame.calendar.full(expiry.latest(at)))
    };
    let clock = format!(
        "Offsets are kept for {} from {from}, so the first go {when}. A restart after that will:",
        kept_for(&expiry)
    );
    let mut explained = canvas.prose(&clock, Role::Plain);
    let outcomes = [
        ("earliest", format!("read {} records again", text::count(summary.retained))),
        ("latest", format!("skip {} unread records", text::count(summary.lag.unwrap_or(0)))),
        ("none", "fail".to_owned()),
    ];
    explained.extend(outcomes.map(|(reset, outcome)| {
        vec![span(format!("  auto.offset.reset={reset:10}"), Role::Faint), span(outcome, Role::Strong)]
    }));
    let remedy = if expiry.basis == Basis::EmptySince {
        "Starting any member restarts the clock."
    } else {
        "A new commit restarts an offset's clock."
    };
    explained.extend(canvas.paragraph(
        span("→ ", Role::Accent),
        &format!("{remedy} w saves the offsets as a reset file."),
        Role::Plain,
    ));
    [explained, lines].concat()
}
