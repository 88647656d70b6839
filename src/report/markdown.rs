//! The text of a postmortem: what happened, how bad it got, the evidence and the timeline.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use super::Report;
use crate::analysis::{Event, EventKind, Health, Severity, Summary};
use crate::history::{Sample, timeline};
use crate::observation::{GroupId, GroupState, Time};
use crate::text;

/// Beyond these a document is no longer read. JSON and the recording have everything.
const MOST_GROUPS: usize = 25;
const MOST_EVENTS: usize = 500;

/// A picture that lies beside the document.
pub struct Picture {
    pub file: String,
    /// The group that it shows, or none for one of the whole cluster.
    pub group: Option<GroupId>,
}

/// Foreign text stays text: no markup, no HTML, no link and no new table cell.
fn escaped(text: &str) -> String {
    let mut safe = String::new();
    for letter in text::harmless(text).chars() {
        if "\\`*_[]<>|~#&!@$".contains(letter) {
            safe.push('\\');
        }
        safe.push(letter);
    }
    safe.replace("://", "\\://").replace("www.", "www\\.")
}

fn raised<'a>(report: &Report<'a>, group: &GroupId) -> impl DoubleEndedIterator<Item = &'a Arc<Event>> + use<'a> {
    let events = report.history.past(group).map_or(&[][..], |past| past.events_until(report.at));
    events
        .iter()
        .filter(|event| matches!(event.kind, EventKind::FindingRaised(_, Severity::Warning | Severity::Critical)))
}

/// From when the finding of the event `raised` first appeared, at any severity, until it was cleared.
fn last_spell(report: &Report, raised: &Event) -> (Time, Time) {
    let events = report.history.past(&raised.group).map_or(&[][..], |past| past.events_until(report.at));
    let kind = |event: &Event| event.kind.finding().map(|(kind, _)| kind);
    let alike = || events.iter().filter(|event| kind(event) == kind(raised));
    let is_cleared = |event: &&Arc<Event>| matches!(event.kind, EventKind::FindingCleared(..));
    let first =
        alike().rev().skip_while(|event| event.time > raised.time).take_while(|event| !is_cleared(event)).last();
    let cleared = alike().filter(is_cleared).find(|event| event.time > raised.time);
    (first.map_or(raised.time, |event| event.time), cleared.map_or(report.at, |event| event.time))
}

/// The moment that shows a group's trouble best: the present while it lasts, and otherwise its highest lag.
pub fn worst_moment(report: &Report, summary: &Summary) -> Time {
    let spell = raised(report, &summary.id)
        .next_back()
        .filter(|_| summary.health < Health::Unknown)
        .map(|event| last_spell(report, event));
    let during = |sample: &&Sample| spell.is_some_and(|(from, to)| (from..to).contains(&sample.at));
    samples(report, &summary.id)
        .iter()
        .filter(during)
        .max_by_key(|sample| sample.lag)
        .map_or(report.at, |sample| sample.at)
}

/// The groups that are in trouble or have been, worst first.
pub fn troubled<'a>(report: &Report<'a>) -> Vec<&'a Arc<Summary>> {
    let mut groups: Vec<_> = report
        .groups()
        .filter(|summary| summary.health > Health::Pending || raised(report, &summary.id).next().is_some())
        .collect();
    groups.sort_by_key(|summary| summary.rank());
    groups
}

pub fn write(
    report: &Report,
    pictures: &[Picture],
    recording: Option<&str>,
    output: &mut impl Write,
) -> io::Result<()> {
    let calendar = &report.calendar;
    let name = report.cluster.cluster.as_ref().map_or("", |cluster| &cluster.name);
    let began = report.history.span().map_or(report.at, |span| span.0);
    writeln!(output, "# Consumer groups on {}, {}\n", escaped(name), calendar.full(report.at))?;
    let (troubled, total) = (troubled(report), report.groups().count());
    let verdict = match troubled.len() {
        0 => "none raised a warning".to_owned(),
        count => format!("{count} raised a warning or could not be read"),
    };
    writeln!(
        output,
        "Watched for {}, from {}. Of {}, {verdict}.\n",
        text::duration(report.at - began),
        calendar.full(began),
        text::plural(total, "group")
    )?;
    for gap in report.gaps().iter().take(MOST_GROUPS) {
        writeln!(output, "> Incomplete: {}\n", escaped(&gap.message))?;
    }
    write_pictures(pictures, None, output)?;
    let others =
        report.groups().filter(|summary| !troubled.iter().take(MOST_GROUPS).any(|listed| listed.id == summary.id));
    let listed: Vec<_> = troubled.iter().copied().take(MOST_GROUPS).chain(others).take(MOST_GROUPS).collect();
    write_overview(report, &listed, total, output)?;
    let pictured = |summary: &Summary| pictures.iter().any(|picture| picture.group.as_ref() == Some(&summary.id));
    for summary in listed
        .iter()
        .enumerate()
        .filter(|(index, summary)| *index < troubled.len() || pictured(summary))
        .map(|(_, summary)| summary)
    {
        write_group(report, summary, pictures, output)?;
    }
    write_timeline(report, output)?;
    recording.map_or(Ok(()), |file| writeln!(output, "\nTo see any moment again: `lagtop replay {file}`"))
}

fn write_pictures(pictures: &[Picture], group: Option<&GroupId>, output: &mut impl Write) -> io::Result<()> {
    let mut shown = pictures.iter().filter(|picture| picture.group.as_ref() == group);
    shown.try_for_each(|picture| {
        writeln!(output, "![{}]({})\n", escaped(picture.file.trim_end_matches(".png")), picture.file)
    })
}

fn samples<'a>(report: &Report<'a>, group: &GroupId) -> &'a [Sample] {
    report.history.past(group).map_or(&[], |past| past.samples_until(report.at))
}

fn write_overview(report: &Report, groups: &[&Arc<Summary>], total: usize, output: &mut impl Write) -> io::Result<()> {
    writeln!(
        output,
        "## What happened\n\n| Group | Now | State | Lag | Peak lag | Peak time behind | Findings |\n|---|---|---|--:|--:|--:|---|"
    )?;
    for summary in groups {
        let samples = samples(report, &summary.id);
        let peak = samples.iter().rev().max_by_key(|sample| sample.lag).and_then(|peak| Some((peak.lag?, peak.at)));
        let behind = samples.iter().filter(|sample| sample.lag.is_some()).map(|sample| sample.behind_seconds).max();
        let mut kinds: Vec<_> =
            raised(report, &summary.id).filter_map(|event| event.kind.finding()).map(|(kind, _)| kind.name()).collect();
        kinds.sort_unstable();
        kinds.dedup();
        writeln!(
            output,
            "| {} | {} | {} | {} | {} | {} | {} |",
            escaped(&summary.id),
            summary.health.name(),
            summary.state.map_or("-", GroupState::name),
            summary.lag.map_or("-".into(), text::exact),
            peak.map_or("-".into(), |(lag, at)| format!("{} at {}", text::exact(lag), report.calendar.clock(at))),
            behind.map_or("-".into(), |seconds| text::duration(Duration::from_secs(seconds.into()))),
            kinds.join(", "),
        )?;
    }
    if total > groups.len() {
        writeln!(output, "\n{} more are left out.\n", text::exact((total - groups.len()) as u64))
    } else {
        writeln!(output)
    }
}

fn write_group(report: &Report, summary: &Summary, pictures: &[Picture], output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "## {}\n", escaped(&summary.id))?;
    write_pictures(pictures, Some(&summary.id), output)?;
    if let Some(problem) = &summary.problem {
        writeln!(
            output,
            "- **Unknown since {}**: {}.",
            report.calendar.clock(problem.since),
            escaped(&problem.failure.to_string())
        )?;
    }
    let last_raised =
        |kind| raised(report, &summary.id).rfind(|event| event.kind.finding().is_some_and(|found| found.0 == kind));
    for finding in &summary.findings {
        let since = last_raised(finding.kind).map_or(String::new(), |event| {
            format!(", first seen at {}", report.calendar.clock(last_spell(report, event).0))
        });
        writeln!(
            output,
            "- **{}** ({}{since}): {} {}",
            finding.title(),
            finding.severity.name(),
            escaped(&finding.summary),
            finding.advice
        )?;
    }
    let over =
        crate::analysis::Kind::ALL.iter().filter(|kind| summary.findings.iter().all(|finding| finding.kind != **kind));
    for event in over.filter_map(|kind| last_raised(*kind)) {
        let (from, to) = last_spell(report, event);
        let span =
            format!("{} to {}, {}", report.calendar.clock(from), report.calendar.clock(to), text::duration(to - from));
        writeln!(output, "- **Earlier** ({span}). {}", escaped(&event.line()))?;
    }
    writeln!(output)
}

fn write_timeline(report: &Report, output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "## Timeline (UTC)\n")?;
    let events: Vec<_> = timeline(report.history.events_until(report.at)).collect();
    match events.len() {
        0 => return writeln!(output, "Nothing changed."),
        count if count > MOST_EVENTS => {
            writeln!(output, "The last {MOST_EVENTS} of {}.\n", text::plural(count, "event"))?;
        }
        _ => {}
    }
    writeln!(output, "| Time | Group | Event |\n|---|---|---|")?;
    let mut lines = events.iter().take(MOST_EVENTS).rev();
    lines.try_for_each(|event| {
        writeln!(
            output,
            "| {} | {} | {} |",
            report.calendar.clock(event.time),
            escaped(&event.group),
            escaped(&event.line())
        )
    })
}
