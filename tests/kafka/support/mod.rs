//! The shared brokers, and ways to run lagtop and to read what it shows.

mod events;
mod lagtop;
mod report;

use std::sync::LazyLock;
use std::time::SystemTime;

pub use lagtop::{Lagtop, Run};
pub use report::{Expiry, Group, Report};
use rig::{Clients, Cluster};

/// The last version with the old group coordinator.
pub const OLD_VERSION: &str = "3.9.1";

pub static KAFKA_4: LazyLock<Cluster> =
    LazyLock::new(|| Cluster::builder().setting("log.retention.check.interval.ms", "1000").start());

pub static KAFKA_3: LazyLock<Cluster> = LazyLock::new(|| Cluster::builder().version(OLD_VERSION).start());

/// Real consumers and producers on [`KAFKA_4`].
pub static CLIENTS: LazyLock<Clients> = LazyLock::new(|| KAFKA_4.clients());

/// The number of the first line that has each of `words` as a whole word, in any order.
pub fn find_row(text: &str, words: &[&str]) -> Option<usize> {
    text.lines().position(|line| {
        let on_line = line.split(|c: char| !c.is_alphanumeric() && !"-_.,".contains(c));
        let on_line: Vec<_> = on_line.map(|word| word.trim_end_matches(['.', ','])).collect();
        words.iter().all(|word| on_line.contains(word))
    })
}

pub fn has_row(text: &str, words: &[&str]) -> bool {
    find_row(text, words).is_some()
}

/// Negative if `to` is the earlier.
pub fn seconds_between(from: SystemTime, to: SystemTime) -> f64 {
    to.duration_since(from).map_or_else(|earlier| -earlier.duration().as_secs_f64(), |later| later.as_secs_f64())
}
