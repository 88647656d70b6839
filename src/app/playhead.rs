//! Which moment is shown, and how far back its chart reaches.

use std::time::Duration;

use crate::observation::Time;

const WINDOW_MINUTES: [u64; 10] = [1, 2, 5, 10, 15, 30, 60, 180, 720, 1440];
/// Left alone, the chart grows with what has been seen, up to this step.
const WIDEST_AUTOMATIC: usize = 3;
const FASTEST: u32 = 1024;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Live,
    Paused(Time),
    /// A recording, running.
    Playing(Time),
}

#[derive(Debug, Clone, Copy)]
pub struct Playhead {
    pub mode: Mode,
    pub replay: bool,
    pub speed: u32,
    zoom: Option<usize>,
}

impl Playhead {
    pub fn live() -> Self {
        Self { mode: Mode::Live, replay: false, speed: 1, zoom: None }
    }

    pub fn replay(mode: Mode) -> Self {
        Self { mode, replay: true, ..Self::live() }
    }

    /// `None` while it follows the present.
    pub fn at(&self) -> Option<Time> {
        match self.mode {
            Mode::Live => None,
            Mode::Paused(at) | Mode::Playing(at) => Some(at),
        }
    }

    pub fn toggle(&mut self, shown: Time, (first, last): (Time, Time)) {
        self.mode = match self.mode {
            Mode::Live | Mode::Playing(_) => Mode::Paused(shown),
            Mode::Paused(at) if self.replay => Mode::Playing(if at >= last { first } else { at }),
            Mode::Paused(_) => Mode::Live,
        };
    }

    pub fn go_to(&mut self, time: Time, (first, last): (Time, Time)) {
        self.mode = Mode::Paused(time.min(last).max(first));
    }

    pub fn advance(&mut self, elapsed: Duration, span: (Time, Time)) {
        match self.mode {
            Mode::Playing(at) if at + elapsed * self.speed < span.1 => {
                self.mode = Mode::Playing(at + elapsed * self.speed);
            }
            Mode::Playing(_) => self.mode = Mode::Paused(span.1),
            // The ring may have let go of the moment.
            Mode::Paused(at) => self.go_to(at, span),
            Mode::Live => {}
        }
    }

    pub fn change_speed(&mut self, direction: i32) {
        self.speed = if direction > 0 { (self.speed * 2).min(FASTEST) } else { (self.speed / 2).max(1) };
    }

    fn level(&self, seen: Duration) -> usize {
        let fitting = WINDOW_MINUTES.iter().position(|minutes| Duration::from_mins(*minutes) >= seen);
        self.zoom.unwrap_or(fitting.unwrap_or(usize::MAX).min(WIDEST_AUTOMATIC))
    }

    /// `seen` is how much lies before the shown moment.
    pub fn window(&self, seen: Duration) -> Duration {
        let window = Duration::from_mins(WINDOW_MINUTES[self.level(seen)]);
        if self.zoom.is_some() { window } else { seen.clamp(Duration::from_secs(20), window) }
    }

    pub fn zoom(&mut self, direction: isize, seen: Duration) {
        self.zoom = Some(self.level(seen).saturating_add_signed(direction).min(WINDOW_MINUTES.len() - 1));
    }

    /// One second, or about a column of a chart that has been zoomed out.
    pub fn step(&self) -> Duration {
        Duration::from_secs(self.zoom.map_or(1, |level| WINDOW_MINUTES[level]))
    }
}
