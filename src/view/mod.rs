//! Draws a frame from state. One file for each screen or widget; nothing here reads a clock.

mod canvas;
mod cells;
mod chart;
mod chrome;
mod events;
mod group;
mod groups;
mod heat;
mod help;
mod part;
mod retention;
mod table;
mod theme;
mod topics;

use std::ops::Range;
use std::time::Duration;

use ratatui::buffer::Buffer;

use crate::app::{App, Scene, Screen};
use crate::calendar::Calendar;
use crate::config::Look;
use crate::observation::{Cause, ConnectFault, Time};
use crate::text;
use canvas::{Canvas, Span};
use theme::Role;

pub const SMALLEST: (usize, usize) = (50, 12);

/// What a frame shows besides the app's own state.
pub struct Frame<'a> {
    pub scene: &'a Scene<'a>,
    pub look: &'a Look,
    pub calendar: Calendar,
    /// For the time before the cluster has answered.
    pub cluster_name: &'a str,
    /// The flags that narrow what is watched, in words.
    pub selection: Option<String>,
    pub now: Time,
    pub interval: Duration,
}

/// Call [`App::refresh`] with the frame's scene first.
pub fn draw(buffer: &mut Buffer, app: &mut App, frame: &Frame) {
    draw_screen(&mut Canvas::new(buffer, frame.look.theme), app, frame);
    if frame.look.ascii {
        theme::to_ascii(buffer);
    }
}

fn draw_screen(canvas: &mut Canvas, app: &mut App, frame: &Frame) {
    if canvas.width < SMALLEST.0 || canvas.height < SMALLEST.1 {
        let note = format!("Too small: lagtop needs {}x{}. q quits.", SMALLEST.0, SMALLEST.1);
        for (y, line) in text::wrap(&note, canvas.width).iter().enumerate() {
            canvas.put(0, y, line, Role::Plain);
        }
        return;
    }
    chrome::header(canvas, app, frame);
    chrome::footer(canvas, app, frame);
    if app.help.is_some() {
        return help::draw(canvas, app, 1..canvas.height - 1);
    }
    let alerts = chrome::alerts(canvas, app, frame);
    let end = canvas.height - 1 - alerts.len().min(canvas.height / 4);
    canvas.put_lines(end..canvas.height - 1, &alerts);
    if app.open.is_none() {
        chrome::tabs(canvas, app, frame);
    }
    match (&app.open, &frame.scene.open) {
        (Some(open), Some(summary)) if open.part.is_some() => part::draw(canvas, app, frame, summary, 1..end),
        (Some(_), Some(summary)) => group::draw(canvas, app, frame, summary, 1..end),
        (None, _) if !app.rows.is_empty() => match app.screen {
            Screen::Groups => groups::draw(canvas, app, frame, 2..end),
            Screen::Topics => topics::draw(canvas, app, frame, 2..end),
            Screen::Events => events::draw(canvas, app, frame, 2..end),
            Screen::Retention => retention::draw(canvas, app, frame, 2..end),
        },
        _ => canvas.put_lines(3..end, &nothing_to_show(canvas, app, frame)),
    }
}

/// Says what is happening instead, and what to try.
fn nothing_to_show(canvas: &Canvas, app: &App, frame: &Frame) -> Vec<Vec<Span>> {
    let cluster = &frame.scene.cluster;
    let any_group = frame.scene.history.groups_at(frame.scene.at).next().is_some();
    let problem = cluster.problems().next().filter(|_| !any_group);
    let (title, role, detail) = match problem {
        Some(problem) => {
            let advice = problem.failure.advice().unwrap_or_default();
            let wrong_password = matches!(problem.failure.cause, Cause::Connect { fault: ConnectFault::Credentials, .. });
let next = if wrong_password { "tries again every 5 minutes" } else { "keeps trying" };
let detail = format!("{advice} lagtop {next}. `lagtop doctor` checks each step of connecting.");
            (format!("{}.", text::capitalised(&problem.failure.to_string())), Role::Critical, detail)
        }
        None if cluster.cluster.is_none() => (format!("Connecting to {}…", frame.cluster_name), Role::Strong, String::new()),
        None if !cluster.tick.swept && !any_group => ("Listing groups…".into(), Role::Strong, String::new()),
        None if app.open.is_some() => ("This group is not known at this moment.".into(), Role::Strong, "Esc goes back to the list.".into()),
        None if app.filter.is_on() => (format!("Nothing matches /{}.", app.filter.text), Role::Strong, "Esc clears the filter.".into()),
        None if !any_group && frame.selection.is_some() => {
            ("No consumer group matches.".into(), Role::Strong, "Check --match and --topic, or leave them out to see every group.".into())
        }
        None if !any_group => (
            "This cluster lists no consumer groups.".into(),
            Role::Strong,
            "They appear here as soon as they exist. Groups that you may not Describe are not listed; -g asks for one by name.".into(),
        ),
        None if app.screen == Screen::Events => {
            (format!("Nothing has changed since {}.", frame.calendar.clock(frame.scene.span.0)), Role::Strong, "Rebalances, restarts, resets and findings appear here.".into())
        }
        None => ("No group reads any topic.".into(), Role::Strong, String::new()),
    };
    [canvas.prose(&title, role), vec![Vec::new()], canvas.prose(&detail, Role::Plain)].concat()
}

/// Splits `lines` into a table's part and a pane of `wanted` lines under a rule. The pane keeps one height
/// while the table is full, so that the rows do not jump as the cursor moves.
fn split_for_pane(lines: Range<usize>, rows: usize, wanted: usize) -> (Range<usize>, Range<usize>) {
    let least = (lines.len() / 3).min(wanted + 1);
    let pane = lines.len().saturating_sub(rows + 2).max(least);
    (lines.start..lines.end - pane, lines.end - pane..lines.end)
}
