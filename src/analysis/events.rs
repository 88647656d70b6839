//! What changed.

use super::{Kind, Severity};
use crate::observation::{GroupId, GroupState, Time};

#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    pub time: Time,
    pub group: GroupId,
    pub kind: EventKind,
    pub weight: Weight,
    pub summary: String,
}

impl Event {
    /// Its sentence for a timeline, where no column gives the severity.
    pub fn line(&self) -> String {
        match self.kind {
            EventKind::FindingRaised(_, Severity::Critical) => format!("CRIT {}", self.summary),
            EventKind::FindingRaised(_, Severity::Warning) => format!("WARN {}", self.summary),
            _ => self.summary.clone(),
        }
    }
}

/// A rebalance is many events and one line on the timeline.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Weight {
    /// Another event tells it too, or it is a note.
    Minor,
    /// A state inside a rebalance: worth a line until the rebalance has ended.
    Step,
    Line,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EventKind {
    State { from: GroupState, to: GroupState },
    MemberJoined,
    MemberLeft,
    MemberReplaced,
    PartitionsMoved,
    PartitionsAdded,
    Rewind,
    Skip,
    TopicReset,
    OffsetsGone,
    GroupAppeared,
    GroupGone,
    FindingRaised(Kind, Severity),
    FindingCleared(Kind, Severity),
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::State { .. } => "state",
            Self::MemberJoined => "member-joined",
            Self::MemberLeft => "member-left",
            Self::MemberReplaced => "member-replaced",
            Self::PartitionsMoved => "partitions-moved",
            Self::PartitionsAdded => "partitions-added",
            Self::Rewind => "rewind",
            Self::Skip => "skip",
            Self::TopicReset => "topic-reset",
            Self::OffsetsGone => "offsets-gone",
            Self::GroupAppeared => "group-appeared",
            Self::GroupGone => "group-gone",
            Self::FindingRaised(..) => "finding-raised",
            Self::FindingCleared(..) => "finding-cleared",
        }
    }

    pub fn finding(self) -> Option<(Kind, Severity)> {
        match self {
            Self::FindingRaised(kind, severity) | Self::FindingCleared(kind, severity) => Some((kind, severity)),
            _ => None,
        }
    }
}

/// One group's events since its last assessment.
pub(super) struct Journal {
    group: GroupId,
    pub events: Vec<Event>,
}

impl Journal {
    pub fn new(group: GroupId) -> Self {
        Self { group, events: Vec::new() }
    }

    pub fn add(&mut self, time: Time, kind: EventKind, weight: Weight, summary: String) {
        self.events.push(Event { time, group: self.group.clone(), kind, weight, summary });
    }
}
