//! Lag over time, with the group's state on the same axis, and its small form for a table cell.

use std::ops::Range;
use std::time::Duration;

use super::Frame;
use super::canvas::{Canvas, span};
use super::theme::Role;
use crate::analysis::{Event, EventKind};
use crate::history::Sample;
use crate::observation::{GroupState, Time};
use crate::text;

const LEVELS: [char; 8] = ['▁', '▂', '▃', '▄', '▅', '▆', '▇', '█'];
const TREND: Duration = Duration::from_mins(2);
/// The axis and its labels.
const MARGIN: usize = 7;
/// With a change after so long a gap, lagtop was not looking in between.
const UNWATCHED: Duration = Duration::from_secs(100);

#[derive(Clone, Copy, Default)]
struct Slice {
    lag: Option<u64>,
    state: Option<GroupState>,
}

/// Equal stretches of time that end with the one that holds `until`. They lie on a fixed grid, so that a
/// chart moves a whole column at a time instead of shimmering.
#[derive(Clone, Copy)]
struct Axis {
    start: Time,
    step_ms: i64,
    columns: usize,
}

impl Axis {
    fn new(until: Time, window: Duration, columns: usize) -> Self {
        let exact = (window.as_millis() as i64 / columns.max(1) as i64).max(1);
        let grain = (1 << exact.ilog2().saturating_sub(4)).max(1);
        let step_ms = (exact + grain - 1) / grain * grain;
        Self { start: Time((until.0.div_euclid(step_ms) + 1 - columns as i64) * step_ms), step_ms, columns }
    }

    fn time(self, column: usize) -> Time {
        self.start.shifted(self.step_ms * column as i64)
    }

    fn column(self, time: Time) -> Option<usize> {
        usize::try_from((time.0 - self.start.0).div_euclid(self.step_ms)).ok().filter(|column| *column < self.columns)
    }

    /// Each column's highest lag, and its least settled state.
    fn slices(self, samples: &[Sample]) -> Vec<Slice> {
        let slice = |column| {
            let first = samples.partition_point(|sample| sample.at < self.time(column));
            let within = &samples[first..samples.partition_point(|sample| sample.at < self.time(column + 1))];
            let held = first.checked_sub(1).map(|index| &samples[index]);
            let held = held.filter(|held| {
                samples.get(first).is_none_or(|next| next.lag == held.lag || next.at - held.at < UNWATCHED)
            });
            let shown = || within.iter().chain(held.filter(|_| within.is_empty()));
            Slice {
                lag: shown().filter_map(|sample| sample.lag).max(),
                state: shown().filter_map(|sample| sample.state).min(),
            }
        };
        (0..self.columns).map(slice).collect()
    }
}

/// In eighths of a row. Any lag at all shows.
fn height(lag: u64, top: u64, rows: usize) -> usize {
    if lag == 0 { 0 } else { ((lag as f64 / top as f64 * (rows * 8) as f64).round() as usize).max(1) }
}

/// The peaks of the last two minutes. A `calm` group stays flat, whatever its saw-tooth does.
pub fn trend(samples: &[Sample], until: Time, columns: usize, calm: bool) -> String {
    let step_ms = TREND.as_millis() as i64 / columns as i64;
    let mut slices = Axis { start: until.shifted(1 - step_ms * columns as i64), step_ms, columns }.slices(samples);
    // It ends on the present, so that a recovery shows at once.
    slices[columns - 1].lag = samples.last().and_then(|sample| sample.lag);
    let top = slices.iter().filter_map(|slice| slice.lag).max().unwrap_or(0).max(1);
    // The top levels are left out, so that one row's trend does not run into the next.
    let level = |lag: u64| if calm { 0 } else { (lag as f64 / top as f64 * 5.0).round() as usize };
    slices.iter().map(|slice| slice.lag.map_or(' ', |lag| LEVELS[level(lag)])).collect()
}

pub struct Chart<'a> {
    pub samples: &'a [Sample],

    /// The group's own samples and events, for the state strip.
    pub states: &'a [Sample],
    pub events: &'a [std::sync::Arc<Event>],
}

impl Chart<'_> {
    /// The last two of `lines` take the state strip and the times.
    pub fn draw(&self, canvas: &mut Canvas, frame: &Frame, window: Duration, lines: Range<usize>) {
        let rows = lines.len().saturating_sub(2);
        if rows == 0 {
            return;
        }
        let axis = Axis::new(frame.scene.at, window, canvas.width - MARGIN - 1);
        let slices = axis.slices(self.samples);
        let top = slices.iter().filter_map(|slice| slice.lag).max().unwrap_or(0);
        for (row, y) in lines.clone().take(rows).rev().enumerate() {
            let label = match row {
                _ if row + 1 == rows && top > 0 => text::count(top),
                0 => "0".into(),
                _ if rows >= 7 && row == rows / 2 && top >= 10 => {
                    text::count((top as f64 * (row as f64 + 0.5) / rows as f64) as u64)
                }
                _ => String::new(),
            };
            canvas.put(0, y, &format!("{label:>5} ┤"), Role::Faint);
            let glyph = |slice: &Slice| match slice.lag.map(|lag| height(lag, top, rows).saturating_sub(row * 8).min(8))
            {
                Some(0) | None => ' ',
                Some(eighths) => LEVELS[eighths - 1],
            };
            canvas.put(MARGIN, y, &slices.iter().map(glyph).collect::<String>(), Role::Chart);
        }
        self.draw_strip(canvas, axis, lines.end - 2);
        draw_times(canvas, frame, axis, lines.end - 1);
    }

    fn draw_strip(&self, canvas: &mut Canvas, axis: Axis, y: usize) {
        canvas.put(0, y, "state", Role::Faint);
        let slices = axis.slices(self.states);
        for (column, slice) in slices.iter().enumerate() {
            let (letter, role) = match slice.state {
                Some(GroupState::Stable) => span("─", Role::Good),
                Some(state) => span(&state.name()[..1], Role::of_state(state)),
                None if self
                    .states
                    .iter()
                    .take(4)
                    .any(|first| first.state.is_some() && first.at < axis.time(column)) =>
                {
                    span("?", Role::Unknown)
                }
                None => continue,
            };
            canvas.put(MARGIN + column, y, &letter, role);
        }
        let reshuffles = self.events.iter().rev().take_while(|event| event.time >= axis.start);
        for event in
            reshuffles.filter(|event| matches!(event.kind, EventKind::PartitionsMoved | EventKind::MemberReplaced))
        {
            let settled = |column: &usize| {
                (column.saturating_sub(1)..=*column).all(|near| slices[near].state == Some(GroupState::Stable))
            };
            if let Some(column) = axis.column(event.time).filter(settled) {
                canvas.put(MARGIN + column, y, "◆", Role::Warning);
            }
        }
    }
}

fn draw_times(canvas: &mut Canvas, frame: &Frame, axis: Axis, y: usize) {
    let labels = (axis.columns / 32).max(1);
    for column in (0..labels).map(|index| index * (axis.columns - 8) / labels) {
        canvas.put(MARGIN + column, y, &frame.calendar.clock(axis.time(column)), Role::Faint);
    }
    canvas.put_right(y, &[span(frame.calendar.clock(frame.scene.at), Role::Faint)]);
}
