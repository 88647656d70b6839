//! The thresholds. They are few, and all are times, so they hold at any rate.

use std::time::Duration;

use regex::Regex;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Thresholds {
    /// What is left at each commit must have aged by this much, and by a commit interval, to be falling behind.
    pub behind: Duration,
    /// The least time that an offset with unread records must stand still. Three commit intervals if longer.
    pub frozen: Duration,
    /// A backlog this old is reported even when nothing else is known. Three times this without members.
    pub old_backlog: Duration,
    /// Any progress warning turns critical this far behind, unless the group is catching up.
    pub far_behind: Duration,
    /// How long a group may be without members, or in one rebalance, before that is critical.
    pub deploy_grace: Duration,
    /// Countdowns warn this long before their end, or in the last third of a shorter retention.
    pub expiry_warning: Duration,
    /// Countdowns turn critical this long before their end, or in the last tenth of a shorter retention.
    pub expiry_critical: Duration,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            behind: Duration::from_secs(10),
            frozen: Duration::from_secs(30),
            old_backlog: Duration::from_mins(5),
            far_behind: Duration::from_mins(30),
            deploy_grace: Duration::from_mins(1),
            expiry_warning: Duration::from_hours(48),
            expiry_critical: Duration::from_hours(12),
        }
    }
}

#[derive(Debug, Clone)]
pub struct Rules {
    pub thresholds: Thresholds,
    /// The first pattern that matches a group's id replaces `thresholds`.
    pub by_group: Vec<(Regex, Thresholds)>,
    /// For these groups everything is a note.
    pub throwaway: Option<Regex>,
    /// Used where the coordinator's own setting cannot be read.
    pub offsets_retention: Option<Duration>,
}

impl Rules {
    pub const THROWAWAY: &str = "^(console-consumer-|perf-consumer-|kcat-|anonymous\\.)";

    pub fn thresholds_for(&self, group: &str) -> Thresholds {
        self.by_group.iter().find(|(pattern, _)| pattern.is_match(group)).map_or(self.thresholds, |(_, found)| *found)
    }
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            thresholds: Thresholds::default(),
            by_group: Vec::new(),
            throwaway: Regex::new(Self::THROWAWAY).ok(),
            offsets_retention: None,
        }
    }
}
