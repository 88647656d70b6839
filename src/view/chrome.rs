//! What every frame has: the header, the tabs, the line for trouble with the cluster, and the footer.

use std::time::Duration;

use super::canvas::{Canvas, Span, span, spans_width};
use super::theme::Role;
use super::{Frame, cells};
use crate::analysis::Health;
use crate::app::keys::{Action, hint};
use crate::app::{App, Layout, Mode, Prompt, Screen, Sort};
use crate::observation::Scan;
use crate::text;

/// Data older than this many refreshes looks old.
const LATE: Duration = Duration::from_secs(8);

pub fn header(canvas: &mut Canvas, app: &App, frame: &Frame) {
    let scene = frame.scene;
    let status = match (app.playhead.mode, app.playhead.replay) {
        (Mode::Live, _) => {
            let heard = scene.open.as_ref().map_or(scene.history.heard(), |open| open.seen);
            match heard.map(|heard| frame.now - heard) {
                Some(age) if age > LATE.max(frame.interval * 3) => {
                    span(format!("STALE {}", text::rough(age)), Role::Critical)
                }
                Some(age) => span(format!("LIVE {}", text::fine(age)), Role::Good),
                None if scene.cluster.problems().next().is_some() => span("NO DATA", Role::Critical),
                None => span("LIVE", Role::Faint),
            }
        }
        (Mode::Playing(_), _) => span(format!("REPLAY {}x", app.playhead.speed), Role::Accent),
        (Mode::Paused(_), true) => span("REPLAY paused", Role::Warning),
        (Mode::Paused(at), false) => span(format!("PAUSED -{}", text::rough(frame.now - at)), Role::Warning),
    };
    let time = frame.calendar.full(if scene.history.span().is_some() { scene.at } else { frame.now });
    let time = if canvas.width < 70 { time.split_once(' ').map_or("", |(_, clock)| clock) } else { &time };
    let right = canvas.put_right(0, &[span(format!("{time} "), Role::Plain), status]);
    let cluster = scene.cluster.cluster.as_ref().map_or(frame.cluster_name, |cluster| &cluster.name);
    // Whoever is shown a screenshot needs the group's name more than the program's.
    let names = text::width(cluster) + app.open.as_ref().map_or(0, |open| text::width(&open.group) + 3);
    let x = canvas.put(1, 0, if names + 9 <= right { "lagtop " } else { "" }, Role::Accent);
    let room = right.saturating_sub(x + 1);
    let Some(open) = &app.open else {
        canvas.put(x, 0, &text::shorten(cluster, room), Role::Strong);
        return;
    };
    let cluster = text::shorten(cluster, room.saturating_sub(text::width(&open.group) + 3).max(room / 5));
    let group = text::shorten(&open.group, room.saturating_sub(text::width(&cluster) + 3));
    canvas.put_spans(x, 0, &[span(cluster, Role::Plain), span(" › ", Role::Faint), span(group, Role::Strong)]);
}

pub fn tabs(canvas: &mut Canvas, app: &App, frame: &Frame) {
    let mut x = 0;
    for (number, screen) in (1..).zip(Screen::ALL) {
        let tab = format!("{number} {}", screen.title());
        if screen == app.screen {
            x = canvas.put(x.max(1), 1, &format!("[{tab}]"), Role::Accent);
        } else if canvas.width >= 70 {
            x = canvas.put(x.max(1), 1, &format!(" {tab} "), Role::Faint);
        }
    }
    if frame.scene.cluster.cluster.is_none() {
        return;
    }
    let mut tally = [0; 5];
    frame
        .scene
        .history
        .groups_at(frame.scene.at)
        .filter(|summary| !summary.is_missing())
        .for_each(|summary| tally[summary.health as usize] += 1);
    let mut parts = vec![span(text::plural(tally.iter().sum(), "group"), Role::Plain)];
    for (health, word) in [
        (Health::Critical, "crit"),
        (Health::Warning, "warn"),
        (Health::Unknown, "unknown"),
        (Health::Pending, "pending"),
    ] {
        let part = [
            span(" · ", Role::Faint),
            span(format!("{} {word}", text::exact(tally[health as usize] as u64)), Role::of_health(health)),
        ];
        if tally[health as usize] > 0 && x + spans_width(&parts) + spans_width(&part) + 2 < canvas.width {
            parts.extend(part);
        }
    }
    canvas.put_right(1, &parts);
}

/// The lines above the footer: a notice, or what cannot be read, and any filter or order that is not the usual.
pub fn alerts(canvas: &Canvas, app: &App, frame: &Frame) -> Vec<Vec<Span>> {
    let (cluster, at) = (&frame.scene.cluster, frame.scene.at);
    let mut lines = Vec::new();
    // The open group's own problem is told at the top of its screen.
    let told = frame.scene.open.as_ref().and_then(|open| open.problem.as_ref());
    if let Some(problem) = cluster.problems().find(|problem| cluster.cluster.is_some() && Some(*problem) != told) {
        let more = cluster.problems().count() - 1;
        let more =
            if more > 0 { format!(" {} more cannot be read.", text::plural(more, "broker")) } else { String::new() };
        lines.extend(canvas.prose(&format!("{}{more}", cells::problem(problem, at)), Role::Unknown));
    } else if let Some(hidden) = cluster.hidden_groups().filter(|_| app.open.is_none()) {
        lines.extend(canvas.prose(&format!("{hidden}."), Role::Unknown));
    }
    if let Some(Scan::Reading { partitions_done, partitions: partitions @ 1.., bytes }) = cluster.scan {
        let progress = format!(
            "Reading __consumer_offsets for exact deadlines: {partitions_done} of {partitions} partitions, {} MiB.",
            bytes >> 20
        );
        lines.extend(canvas.prose(&progress, Role::Faint));
    }
    let order = app.open.as_ref().map_or(app.order, |open| open.order);
    let sorted = (order.sort != Sort::Worst || order.reversed) && (app.open.is_some() || app.screen == Screen::Groups);
    let filter = app.active_filter();
    let state = [
        (filter.is_on() && app.prompt.is_none())
            .then(|| format!("filter /{}: {}", filter.text, text::plural(app.rows.len(), "row"))),
        frame.selection.clone().filter(|_| app.open.is_none()),
        sorted.then(|| format!("sorted by {}{}", order.sort.name(), if order.reversed { ", reversed" } else { "" })),
        (app.playhead.mode != Mode::Live && !app.playhead.replay)
            .then(|| format!("history reaches back to {}", frame.calendar.clock(frame.scene.span.0))),
    ];
    lines.extend(canvas.prose(&state.into_iter().flatten().collect::<Vec<_>>().join(" · "), Role::Accent));
    lines.extend(app.notice.iter().flat_map(|notice| canvas.prose(notice, Role::Strong)));
    lines
}

pub fn footer(canvas: &mut Canvas, app: &App, frame: &Frame) {
    let y = canvas.height - 1;
    if let Some(prompt) = &app.prompt {
        let filter = app.active_filter();
        let (lead, typed, help) = match prompt {
            Prompt::Filter if filter.incomplete => ("/", &filter.text, "incomplete pattern".to_owned()),
            Prompt::Filter => {
                ("/", &filter.text, format!("{} · Enter keeps, Esc clears", text::plural(app.rows.len(), "row")))
            }
            Prompt::Time(typed) => ("go to: ", typed, "07:31, -5m, or a date and time".to_owned()),
        };
        canvas.put_right(y, &[span(help, Role::Faint)]);
        canvas.put_spans(1, y, &[span(lead, Role::Accent), span(typed, Role::Plain), span("█ ", Role::Accent)]);
        return;
    }
    let mut room = canvas.width - 1;
    if app.playhead.replay {
        let (first, last) = frame.scene.span;
        room = canvas.put_right(
            y,
            &[span(
                format!("{} of {}", text::duration(frame.scene.at - first), text::duration(last - first)),
                Role::Faint,
            )],
        );
    }
    let spans =
        |&(action, word): &(Action, &str)| [span(hint(action), Role::Accent), span(format!(" {word}  "), Role::Faint)];
    let mut hints = hints(app);
    // Help and quit come last, and are the last to go.
    while hints.len() > 2 && spans_width(&hints.iter().flat_map(spans).collect::<Vec<_>>()) > room {
        hints.remove(hints.len() - 3);
    }
    canvas.put_spans(1, y, &hints.iter().flat_map(spans).collect::<Vec<_>>());
}

fn hints(app: &App) -> Vec<(Action, &'static str)> {
    let pause = match (app.playhead.mode, app.playhead.replay) {
        (Mode::Paused(_), true) => "play",
        (Mode::Paused(_), false) => "live",
        _ => "pause",
    };
    let mut hints = match (&app.open, app.screen) {
        _ if app.help.is_some() => {
            return vec![(Action::Page(1), "scroll"), (Action::Back, "close"), (Action::Quit, "quit")];
        }
        (Some(open), _) if open.part.is_some() => vec![(Action::Back, "back")],
        (Some(open), _) => {
            let next = match open.layout.next() {
                Layout::Members => "by member",
                Layout::Partitions => "by partition",
                Layout::Heat => "heat map",
            };
            vec![(Action::Back, "back"), (Action::Layout, next)]
        }
        (None, Screen::Retention) => vec![(Action::Open, "open"), (Action::SaveOffsets, "save offsets")],
        (None, Screen::Events) => vec![(Action::Open, "go there"), (Action::Filter, "filter")],
        (None, _) => vec![(Action::Open, "open"), (Action::Filter, "filter")],
    };
    hints.extend([(Action::Pause, pause), (Action::Step(1), "step"), (Action::SavePicture, "export")]);
    hints.extend((app.open.is_some() || app.screen == Screen::Groups).then_some((Action::Sort, "sort")));
    hints.extend(app.playhead.replay.then_some((Action::Speed(1), "speed")));
    hints.extend([
        (Action::JumpToEvent(1), "events"),
        (Action::SaveBundle, "postmortem"),
        (Action::Help, "help"),
        (Action::Quit, "quit"),
    ]);
    hints
}
