//! One group: its verdict, its lag over time, who holds that lag, and what changed.

use std::ops::Range;

use super::canvas::{Canvas, Span, span, spans_width};
use super::chart::Chart;
use super::table::{self, Cell, Column, Fit, column};
use super::theme::Role;
use super::{Frame, cells, events, heat};
use crate::analysis::{Detail, Health, MemberRow, PartitionRow, Severity, Summary, Weight};
use crate::app::{App, Layout, Row};
use crate::history::timeline;
use crate::observation::{Assignment, GroupId, GroupState, Time};
use crate::text;

const COLUMNS: [Column; 11] = [
    column("MEMBER / PARTITION", Fit::Name, 22, 0),
    column("OWNER", Fit::Name, 10, 4),
    column("START", Fit::Right, 6, 6),
    column("COMMIT", Fit::Right, 6, 2),
    column("END", Fit::Right, 6, 3),
    column("LAG", Fit::Right, 5, 0),
    column("IN/s", Fit::Right, 4, 1),
    column("OUT/s", Fit::Right, 5, 1),
    column("BEHIND", Fit::Right, 6, 0),
    column("LAST COMMIT", Fit::Right, 11, 7),
    column("SHARE OF LAG", Fit::Rest, 12, 0),
];

pub fn draw(canvas: &mut Canvas, app: &mut App, frame: &Frame, summary: &Summary, lines: Range<usize>) {
    let at = frame.scene.at;
    draw_status(canvas, summary, at, lines.start);
    let room = (lines.len() / 4).max(2);
    let verdict = cells::verdict(canvas, summary, at, room);
    // The chart keeps its place as findings come and go.
    let chart_start = lines.start + 1 + verdict.len().clamp(2, room);
    canvas.put_lines(lines.start + 1..chart_start, &verdict);

    let left = lines.end - chart_start;
    let spare = left.saturating_sub(app.rows.len() + 1);
    let chart = if left < 12 { 0 } else { (spare * 3 / 5).clamp(5.max(left / 4), 18) };
    let told = frame.scene.history.past(&summary.id).map_or(0, |past| {
        past.events_until(at).iter().rev().take(200).filter(|event| event.weight > Weight::Minor).count()
    });
    let events =
        if left < 14 || told == 0 { 0 } else { (told + 1).min(spare.saturating_sub(chart).max(3.max(left / 6))) };
    draw_chart(canvas, app, frame, summary, chart_start..chart_start + chart);
    draw_events(canvas, frame, &summary.id, lines.end - events..lines.end);

    let list = chart_start + chart..lines.end - events;
    let detail = &frame.scene.detail;
    let layout = app.open.as_ref().map_or(Layout::Members, |open| open.layout);
    if layout == Layout::Heat {
        return heat::draw(canvas, app, detail, list);
    }
    let nested = layout == Layout::Members && !detail.members.is_empty();
    let mut columns = COLUMNS.to_vec();
    if !nested {
        columns[0].title = "PARTITION";
    } else if summary.state.is_some_and(|state| state.is_rebalancing() && state != GroupState::Reconciling) {
        columns[0].title = "MEMBER / PREVIOUSLY";
    }
    let owners = !nested && !detail.members.is_empty();
    columns.retain(|column| owners || column.title != "OWNER");
    table::draw(canvas, app, list, &columns, |row| {
        let mut cells = match row {
            Row::Member { index, folded } => member_cells(summary, detail, &detail.members[*index], *folded),
            Row::Partition(index) => partition_cells(summary, detail, &detail.partitions[*index], nested),
            Row::Unowned(rows) => {
                vec![Cell::name("  ", &format!("no owner ({})", rows.len()), Role::Faint), Cell::Blank]
            }
            _ => return Vec::new(),
        };
        if !owners {
            cells.remove(1);
        }
        cells
    });
}

/// The parts at the end go first when the line is too short.
fn draw_status(canvas: &mut Canvas, summary: &Summary, at: Time, y: usize) {
    let plain = |text: String| span(text, Role::Plain);
    let rates = summary.in_rate.zip(summary.out_rate);
    let parts = [
        Some(cells::state(summary, at, true)),
        (summary.lag.is_some() || summary.never_committed > 0)
            .then(|| span(format!("lag {}", cells::lag(summary)), Role::Strong)),
        (summary.lost > 0).then(|| span(format!("{} lost", text::count(summary.lost)), Role::Critical)),
        summary
            .behind(at)
            .filter(|_| summary.oldest_unread.is_some())
            .map(|age| span(format!("{age} behind"), Role::Strong)),
        cells::catch_up(summary.catch_up).filter(|_| summary.health != Health::Pending).map(plain),
        Some(span(cells::protocol(summary), Role::Faint)),
        summary.members.filter(|members| *members > 0).map(|members| plain(text::plural(members as usize, "member"))),
        rates.map(|(input, output)| plain(format!("in {}/s, out {}/s", text::rate(input), text::rate(output)))),
        summary.coordinator.map(|broker| span(format!("coordinator {}", broker.0), Role::Faint)),
    ];
    let mut line: Vec<Span> = Vec::new();
    for part in parts.into_iter().flatten().filter(|(text, _)| !text.is_empty()) {
        if spans_width(&line) + text::width(&part.0) + 5 <= canvas.width {
            line.extend((!line.is_empty()).then(|| span(" · ", Role::Faint)));
            line.push(part);
        }
    }
    canvas.put_spans(1, y, &line);
}

pub fn draw_chart(canvas: &mut Canvas, app: &App, frame: &Frame, summary: &Summary, lines: Range<usize>) {
    let scene = frame.scene;
    if let Some(past) = scene.history.past(&summary.id) {
        let samples = past.samples_until(scene.at);
        let chart = Chart { samples, states: samples, events: past.events_until(scene.at) };
        chart.draw(canvas, frame, app.playhead.window(scene.at - scene.span.0), lines);
    }
}

pub fn draw_events(canvas: &mut Canvas, frame: &Frame, group: &GroupId, lines: Range<usize>) {
    let all = frame.scene.history.past(group).map_or(&[][..], |past| past.events_until(frame.scene.at));
    if lines.len() < 2 || timeline(all.iter()).next().is_none() {
        return;
    }
    canvas.rule(lines.start, "events");
    for (y, event) in lines.skip(1).zip(timeline(all.iter())) {
        let x = canvas.put(1, y, &frame.calendar.clock(event.time), Role::Faint) + 1;
        canvas.put(x, y, &events::brief(event, canvas.width - x - 1), events::role(event));
    }
}

/// The colour of the worst finding that names this member or partition.
fn blame(summary: &Summary, names: impl Fn(&crate::analysis::Finding) -> bool) -> Option<Role> {
    let named = summary
        .findings
        .iter()
        .find(|finding| names(finding) && (finding.severity > Severity::Note || finding.kind.explains_backlog()));
    named.map(|finding| Role::of_severity(finding.severity.max(Severity::Warning)))
}

fn share(summary: &Summary, lag: Option<u64>, role: Option<Role>) -> Cell {
    let share = lag.zip(summary.lag.filter(|total| *total > 0)).map(|(lag, total)| lag as f64 / total as f64);
    share.map_or(Cell::Blank, |share| Cell::Bar(share, role.unwrap_or(Role::Chart)))
}

/// `t:0,1 u:2`, without the topic's name where there is only one.
pub fn spell(assignment: &Assignment) -> String {
    let topics = assignment.iter().map(|(topic, partitions)| {
        let partitions = partitions.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        if assignment.len() > 1 { format!("{topic}:{partitions}") } else { partitions }
    });
    if assignment.is_empty() { "none".into() } else { topics.collect::<Vec<_>>().join(" ") }
}

fn member_cells(summary: &Summary, detail: &Detail, row: &MemberRow, folded: bool) -> Vec<Cell> {
    let member = row.member();
    let blamed = blame(summary, |finding| finding.member.as_ref() == Some(&member.id));
    let role = blamed.unwrap_or(Role::Strong);
    let host = if row.name.contains('@') { String::new() } else { format!(" {}", member.host) };
    let moved = row.partitions.iter().filter_map(|index| detail.partitions[*index].moved).max();
    let target = member.target.as_ref().filter(|target| Some(*target) != member.assignment.as_ref());
    vec![
        Cell::Name {
            prefix: if folded { "▸ " } else { "▾ " }.into(),
            name: span(&*row.name, role),
            suffix: span(host, Role::Faint),
        },
        Cell::Blank,
        Cell::Blank,
        Cell::Blank,
        Cell::Blank,
        cells::count(row.lag, role),
        cells::rate(row.in_rate, Role::Strong),
        cells::rate(row.out_rate, Role::Strong),
        cells::behind(row.behind(detail.seen), role),
        last_commit(moved, detail.seen),
        match (target, &member.assignment) {
            (Some(target), _) => Cell::text(format!("target {}", spell(target)), Role::Warning),
            (_, None) => Cell::text("unreadable", Role::Warning),
            _ if row.partitions.is_empty() => Cell::text("owns nothing", Role::Faint),
            _ => share(summary, row.lag, blamed),
        },
    ]
}

fn last_commit(moved: Option<Time>, seen: Time) -> Cell {
    moved.map_or(Cell::Blank, |moved| Cell::text(format!("{} ago", text::rough(seen - moved)), Role::Faint))
}

fn partition_cells(summary: &Summary, detail: &Detail, row: &PartitionRow, nested: bool) -> Vec<Cell> {
    let owner = row.member.map(|index| &detail.members[index]);
    let blamed = blame(summary, |finding| match &finding.partition {
        Some(at) => at.partition == row.partition && at.topic == row.topic,
        None => owner.is_some_and(|owner| finding.member.as_ref() == Some(&owner.member().id)),
    });
    let role = if row.abandoned || row.failure.is_some() { Role::Faint } else { Role::Plain };
    let remark = match &row.failure {
        Some(failure) => Some(span(failure.label(), Role::Unknown)),
        None if row.abandoned => Some(span("not assigned", Role::Faint)),
        None if row.lost > 0 => Some(span(format!("{} lost", text::count(row.lost)), Role::Critical)),
        None if row.end.is_some() && row.committed > row.end => Some(span("past the end", Role::Warning)),
        None if row.never_committed > 0 => Some(span("no commit", Role::Faint)),
        None if row.may_be_marker() => Some(span("txn marker?", Role::Faint)),
        None => None,
    };
    let lag = match (row.lag, row.never_committed) {
        (None, held @ 1..) => Cell::text(format!("+{}?", text::count(held)), role),
        (Some(lag @ 1..), _) if row.compacted => Cell::text(format!("≤{}", text::count(lag)), role),
        (lag, _) => cells::count(lag, blamed.unwrap_or(role)),
    };
    vec![
        Cell::Name {
            prefix: if nested { "    " } else { "" }.into(),
            name: span(&*row.topic, role),
            suffix: span(format!(" {}", row.partition), role),
        },
        owner.map_or(Cell::Blank, |owner| Cell::name("", &owner.name, role)),
        cells::offset(row.start),
        cells::offset(row.committed),
        cells::offset(row.end),
        lag,
        cells::rate(row.in_rate, role),
        cells::rate(row.out_rate, role),
        cells::behind(row.behind(detail.seen), role),
        last_commit(row.moved, detail.seen),
        remark.map_or_else(|| share(summary, row.lag, blamed), Cell::Text),
    ]
}
