//! When to ask again.

use std::time::Duration;

use crate::observation::Time;

/// A rolling restart's rebalance can be over in 140 ms.
pub const WATCHED_STATE: Duration = Duration::from_millis(250);
pub const SWEEP_BEAT: Duration = Duration::from_secs(1);
pub const ROUND: Duration = Duration::from_secs(5);
pub const QUIET: Duration = Duration::from_mins(1);
/// Every denial is a line in somebody's audit log.
pub const DENIED: Duration = Duration::from_secs(305);
/// Long enough for a listing to miss a group that stays denied, and so to show when it is allowed again.
const SECOND_CHANCE: Duration = Duration::from_secs(8);

/// One repeating question. It is never asked again while an answer is awaited, so refreshes cannot pile up.
#[derive(Debug, Default, Clone, Copy)]
pub struct Cadence {
    /// When it was last asked.
    pub asked: Option<Time>,
    pub busy: bool,
    hurried: bool,
    /// It has been answered since it was last denied.
    allowed: bool,
    not_before: Time,
}

impl Cadence {
    /// Times are counted on a grid from `origin`, so that questions at one pace go out together.
    pub fn is_due(&self, now: Time, pace: Duration, origin: Time) -> bool {
        let (pace, step) = (pace.as_millis() as i64, (pace.min(ROUND).as_millis() as i64).max(1));
        let slot = |time: Time| (time.0 - origin.0) / step;
        let elapsed = |asked: Time| now.0 - asked.0 + step > pace && (slot(now) - slot(asked)) * step >= pace;
        !self.busy && now >= self.not_before && (self.hurried || self.asked.is_none_or(elapsed))
    }

    pub fn start(&mut self, now: Time) {
        (self.asked, self.busy, self.hurried) = (Some(now), true, false);
    }

    /// A broker that is slow to answer is left alone for as long again.
    pub fn finish(&mut self, asked: Time, now: Time) {
        self.allowed = true;
        self.rest(now, (now - asked).min(ROUND / 2));
    }

    /// A permission that was there a moment ago may only be in the middle of a change, so it gets one early retry.
    pub fn deny(&mut self, now: Time) {
        let wait = if std::mem::take(&mut self.allowed) { SECOND_CHANCE } else { DENIED };
        self.retry_after(now, wait);
    }

    /// Ends an attempt. Even if it is hurried, the next one waits this long.
    pub fn rest(&mut self, now: Time, wait: Duration) {
        (self.busy, self.not_before) = (false, now + wait);
    }

    /// Ends a failed attempt; the next one comes after `wait`, and no sooner.
    pub fn retry_after(&mut self, now: Time, wait: Duration) {
        (self.busy, self.hurried, self.not_before) = (false, true, now + wait);
    }

    pub fn hurry(&mut self) {
        self.hurried = true;
    }

    /// Drops any wait as well: the reason for it is gone.
    pub fn release(&mut self) {
        (self.hurried, self.not_before) = (true, Time::default());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_is_not_repeated_until_it_is_answered() {
        let mut cadence = Cadence::default();
        cadence.start(Time(0));
        assert!(!cadence.is_due(Time(60_000), ROUND, Time(0)));
        cadence.finish(Time(0), Time(60_000));
        assert!(cadence.is_due(Time(65_000), ROUND, Time(0)));
    }

    #[test]
    fn late_questions_fall_back_onto_the_grid() {
        let mut cadence = Cadence::default();
        cadence.start(Time(1200));
        cadence.finish(Time(1200), Time(1220));
        assert!(!cadence.is_due(Time(4999), ROUND, Time(0)));
        assert!(cadence.is_due(Time(5000), ROUND, Time(0)));
    }

    #[test]
    fn a_lost_permission_is_tried_once_more_and_then_rarely() {
        let mut cadence = Cadence::default();
        cadence.finish(Time(0), Time(0));
        cadence.deny(Time(1000));
        assert!(cadence.is_due(Time(9000), ROUND, Time(0)));
        cadence.deny(Time(9000));
        assert!(!cadence.is_due(Time(300_000), ROUND, Time(0)));
    }

    #[test]
    fn hurrying_does_not_cut_a_denial_short() {
        let mut cadence = Cadence::default();
        cadence.retry_after(Time(0), DENIED);
        cadence.hurry();
        assert!(!cadence.is_due(Time(300_000), ROUND, Time(0)));
    }
}
