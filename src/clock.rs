//! The one clock that lagtop's two processes share.

use std::time::{SystemTime, UNIX_EPOCH};

use rustix::time::{ClockId, clock_gettime};
use serde::{Deserialize, Serialize};

use crate::observation::Time;

/// Counts through a suspended laptop, so that a gap in sight has its true length.
#[cfg(target_os = "linux")]
const STEADY: ClockId = ClockId::Boottime;
#[cfg(not(target_os = "linux"))]
const STEADY: ClockId = ClockId::Monotonic;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Clock {
    wall_at_boot_ms: i64,
}

impl Clock {
    pub fn start() -> Self {
        Self { wall_at_boot_ms: wall_ms() - steady_ms() }
    }

    pub fn now(self) -> Time {
        Time(self.wall_at_boot_ms + steady_ms())
    }

    /// How far the wall clock has been stepped since the start, in whole seconds so that it does not jitter.
    pub fn wall_step_ms(self) -> i64 {
        ((wall_ms() - self.now().0) as f64 / 1000.0).round() as i64 * 1000
    }
}

fn steady_ms() -> i64 {
    let now = clock_gettime(STEADY);
    now.tv_sec * 1000 + now.tv_nsec / 1_000_000
}

fn wall_ms() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |since| since.as_millis() as i64)
}
