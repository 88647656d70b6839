//! One member or one partition: every fact about it in full, and its own chart.

use std::ops::Range;

use super::canvas::{Canvas, span};
use super::chart::Chart;
use super::theme::Role;
use super::{Frame, cells, group};
use crate::analysis::{Age, MemberRow, PartitionRow, Summary};
use crate::app::{App, Part};
use crate::history::Sample;
use crate::text;

type Facts = Vec<(&'static str, Option<String>)>;

pub fn draw(canvas: &mut Canvas, app: &App, frame: &Frame, summary: &Summary, lines: Range<usize>) {
    let (scene, detail) = (frame.scene, &frame.scene.detail);
    let Some(part) = app.open.as_ref().and_then(|open| open.part.as_ref()) else { return };
    let (title, facts) = match (part, part.find(detail)) {
        (Part::Member(_), Some(index)) => {
            (format!("member {}", detail.members[index].name), member(&detail.members[index], frame))
        }
        (Part::Partition(at), Some(index)) => (at.to_string(), partition(&detail.partitions[index], frame)),
        (Part::Member(id), None) => {
            (format!("member {id}"), vec![("gone", Some("It is not in the group at this moment.".into()))])
        }
        (Part::Partition(at), None) => {
            (at.to_string(), vec![("gone", Some("The group does not read it at this moment.".into()))])
        }
    };
    canvas.rule(lines.start, &title);
    let about = |finding: &&crate::analysis::Finding| match part {
        Part::Member(id) => finding.member.as_ref() == Some(id),
        Part::Partition(at) => finding.partition.as_ref() == Some(at),
    };
    let mut text: Vec<_> = summary
        .findings
        .iter()
        .filter(about)
        .take(1)
        .flat_map(|finding| cells::finding(canvas, finding, true))
        .collect();
    for (name, value) in facts {
        text.extend(
            value
                .iter()
                .flat_map(|value| canvas.paragraph(span(format!("{name:15}"), Role::Faint), value, Role::Plain))
                .take(3),
        );
    }
    let chart = lines.len().saturating_sub(text.len() + 2).clamp(if lines.len() >= 16 { 5 } else { 0 }, 20);
    let end = (lines.start + 2 + text.len()).min(lines.end - chart);
    canvas.put_lines(lines.start + 1..end, &text);
    if let Some(past) = scene.history.past(&summary.id) {
        let (states, events) = (past.samples_until(scene.at), past.events_until(scene.at));
        // The recording that these come from trails the live figures by a moment.
        let latest = Sample { at: scene.at, lag: part.lag(detail), behind_seconds: 0, state: None };
        let samples = [&scene.part_samples[..], &[latest]].concat();
        let drawing = Chart { samples: &samples, states, events };
        drawing.draw(canvas, frame, app.playhead.window(scene.at - scene.span.0), end..end + chart);
    }
}

fn lag(lag: Option<u64>, behind: Option<Age>) -> Option<String> {
    let behind = behind.filter(|_| lag > Some(0)).map_or(String::new(), |age| format!(", {age} behind"));
    lag.map(|lag| format!("{}{behind}", text::exact(lag)))
}

fn pace(input: Option<f64>, output: Option<f64>) -> Option<String> {
    let known = |rate: Option<f64>| rate.map_or("not known yet".into(), |rate| format!("{}/s", text::rate(rate)));
    input.or(output).map(|_| format!("in {}, out {}", known(input), known(output)))
}

fn member(row: &MemberRow, frame: &Frame) -> Facts {
    let (member, seen) = (row.member(), frame.scene.detail.seen);
    let owns = member.assignment.as_ref().map(|owned| match &owned[..] {
        [(topic, _)] => format!("{topic}:{}", group::spell(owned)),
        _ => group::spell(owned),
    });
    vec![
        ("member id", Some(member.id.to_string())),
        ("client id", Some(member.client_id.to_string())),
        ("instance id", member.instance_id.as_ref().map(ToString::to_string)),
        ("host", Some(member.host.to_string())),
        (
            "joined",
            row.joined.map(|joined| {
                format!("{}, {} ago", frame.calendar.clock(joined), text::duration(frame.scene.at - joined))
            }),
        ),
        (
            "subscribes",
            member
                .subscription
                .as_ref()
                .map(|topics| topics.iter().map(|topic| &**topic).collect::<Vec<_>>().join(" ")),
        ),
        ("owns", Some(owns.unwrap_or_else(|| "its assignment is unreadable".into()))),
        (
            "target",
            member.target.as_ref().filter(|target| Some(*target) != member.assignment.as_ref()).map(group::spell),
        ),
        ("lag", lag(row.lag, row.behind(seen))),
        (
            "pace",
            pace(row.in_rate, row.out_rate).map(|pace| {
                [Some(pace), cells::catch_up(row.catch_up)].into_iter().flatten().collect::<Vec<_>>().join(", ")
            }),
        ),
    ]
}

fn partition(row: &PartitionRow, frame: &Frame) -> Facts {
    let (detail, calendar, at) = (&frame.scene.detail, &frame.calendar, frame.scene.at);
    let owner = row.member.map(|index| &detail.members[index]);
    let offset = |offset: Option<u64>| offset.map_or("-".into(), |offset| offset.to_string());
    let past = row.past_owners.iter().map(|tenure| format!("{} until {}", tenure.name, calendar.clock(tenure.until)));
    let written = |oldest: crate::analysis::Dated| {
        format!("written {} {}", if oldest.at_latest { "before" } else { "about" }, calendar.full(oldest.time))
    };
    vec![
        ("cannot read", row.failure.as_ref().map(ToString::to_string)),
        ("owner", Some(owner.map_or("none".into(), |owner| format!("{} on {}", owner.name, owner.member().host)))),
        ("past owners", (!row.past_owners.is_empty()).then(|| past.collect::<Vec<_>>().join(", "))),
        (
            "offsets",
            Some(format!("start {}, committed {}, end {}", offset(row.start), offset(row.committed), offset(row.end))),
        ),
        (
            "last commit",
            row.moved.map(|moved| format!("{}, {} ago", calendar.clock(moved), text::duration(detail.seen - moved))),
        ),
        (
            "lag",
            lag(row.lag, row.behind(detail.seen)).map(|lag| {
                if row.compacted {
                    format!("{lag}; the topic is compacted, so there may be fewer records")
                } else {
                    lag
                }
            }),
        ),
        ("oldest unread", row.oldest_unread.map(written)),
        ("lost", (row.lost > 0).then(|| format!("{} deleted unread", text::exact(row.lost)))),
        ("pace", pace(row.in_rate, row.out_rate)),
        (
            "deletion",
            row.record_loss.map(|loss| format!("its oldest unread record is due in ~{}", text::rough(loss.at - at))),
        ),
        (
            "expiry",
            row.expiry
                .filter(crate::analysis::Expiry::is_running)
                .map(|expiry| format!("its committed offset expires {}", expiry.countdown(at))),
        ),
    ]
}
