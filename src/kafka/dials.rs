//! Spaces out connection attempts. librdkafka drops its own back-off whenever a call for metadata waits for a broker.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use foldhash::HashMap;

use crate::access::Address;

const SPACING: Duration = Duration::from_secs(1);
/// An address is dialled for bootstrap and again as a broker, and its name may stand for IPv6 and IPv4.
const AT_ONCE: u32 = 4;

/// For each address, the time up to which attempts have been booked.
#[derive(Default)]
pub struct Dials(Mutex<HashMap<(String, u16), Instant>>);

impl Dials {
    /// Books an attempt, and returns how long it must wait.
    pub fn book(&self, address: &Address, now: Instant) -> Duration {
        let mut booked = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        booked.retain(|_, until| *until > now);
        let until = booked.entry((address.host.clone(), address.port)).or_insert(now);
        *until += SPACING;
        (*until - now).saturating_sub(SPACING * AT_ONCE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_attempts_go_at_once_and_the_rest_one_a_second() {
        let (dials, now) = (Dials::default(), Instant::now());
        let at = |port| Address { host: "broker".into(), port };
        assert_eq!([0; 6].map(|_| dials.book(&at(1), now).as_secs()), [0, 0, 0, 0, 1, 2]);
        assert_eq!(dials.book(&at(2), now), Duration::ZERO);
        assert_eq!(dials.book(&at(1), now + SPACING * 6), Duration::ZERO);
    }
}
