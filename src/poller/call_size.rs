//! How many groups go in one call to a broker. Groups and links differ a thousandfold, so it follows the answers.

use std::time::Duration;

/// A reply about this many ordinary groups takes a broker a few milliseconds.
pub const LARGEST: usize = 250;
/// A smaller call is no quicker when it is the distance that takes the time.
const USUAL_LEAST: usize = 40;
const GROWTH: usize = 4;

#[derive(Debug, Clone, Copy)]
pub struct CallSize(usize);

impl Default for CallSize {
    fn default() -> Self {
        Self(USUAL_LEAST)
    }
}

impl CallSize {
    pub fn get(self) -> usize {
        self.0
    }

    /// Aims for answers in a fifth of the time-out, from a full call of `groups` that `took` so long.
    pub fn answered(&mut self, groups: usize, took: Duration, timeout: Duration) {
        let fitting = (groups as f64 * (timeout / 5).div_duration_f64(took)) as usize;
        let least = if took < timeout / 2 { groups * 2 } else { groups };
        self.0 = fitting.clamp(least.min(USUAL_LEAST), groups * GROWTH).min(LARGEST);
    }

    /// The reply may have been too large for the link, or for the client.
    pub fn timed_out(&mut self, groups: usize) {
        self.0 = self.0.min((groups / GROWTH).max(1));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TIMEOUT: Duration = Duration::from_secs(10);

    /// The sizes of twenty calls in turn, each with whether it was answered.
    fn calls(round_trip: Duration, each_group: Duration) -> Vec<(usize, bool)> {
        let mut size = CallSize::default();
        let mut call = || {
            let (groups, took) = (size.get(), round_trip + each_group * size.get() as u32);
            if took < TIMEOUT {
                size.answered(groups, took, TIMEOUT);
            } else {
                size.timed_out(groups);
            }
            (groups, took < TIMEOUT)
        };
        (0..20).map(|_| call()).collect()
    }

    #[test]
    fn a_quick_broker_soon_gets_the_largest() {
        assert!(
            calls(Duration::from_millis(20), Duration::from_micros(20))[2..]
                .iter()
                .all(|call| *call == (LARGEST, true))
        );
    }

    #[test]
    fn distance_alone_does_not_shrink_it() {
        assert!(calls(Duration::from_secs(6), Duration::ZERO).iter().all(|call| *call == (USUAL_LEAST, true)));
    }

    #[test]
    fn a_narrow_link_is_never_given_more_than_it_can_carry_in_time() {
        assert!(calls(Duration::from_millis(20), Duration::from_millis(100)).iter().all(|(_, answered)| *answered));
    }

    #[test]
    fn it_grows_again_after_an_outage_even_on_a_slow_link() {
        let mut size = CallSize::default();
        size.timed_out(1);
        (0..6).for_each(|_| size.answered(size.get(), Duration::from_secs(3), TIMEOUT));
        assert_eq!(size.get(), USUAL_LEAST);
    }

    #[test]
    fn huge_groups_get_through_in_small_calls() {
        let calls = calls(Duration::ZERO, Duration::from_secs(3));
        assert!(calls[3..].iter().all(|(_, answered)| *answered), "{calls:?}");
    }
}
