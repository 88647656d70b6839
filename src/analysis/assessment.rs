//! What the analysis says about a group. Unknown is `None`, never zero.

use std::sync::Arc;
use std::time::Duration;

use super::{Expiry, Family, Finding, Kind, Problem, RecordLoss, Severity};
use crate::observation::{
    BrokerId, Failure, GroupId, GroupState, Member, Name, Offset, Partition, Protocol, Time, TopicName,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    Ok,
    /// It has lag, and too little has been seen to judge.
    Pending,
    Unknown,
    Warning,
    Critical,
}

impl Health {
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Pending => "pending",
            Self::Unknown => "unknown",
            Self::Warning => "warning",
            Self::Critical => "critical",
        }
    }
}

/// When a record was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Dated {
    pub time: Time,
    /// It may be older.
    pub at_latest: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Age {
    pub span: Duration,
    pub at_least: bool,
}

impl Age {
    /// No lag is no age; lag with no date is unknown.
    pub(super) fn of(lag: Option<u64>, oldest_unread: Option<Dated>, now: Time) -> Option<Self> {
        match oldest_unread {
            Some(oldest) => Some(Self { span: now - oldest.time, at_least: oldest.at_latest }),
            None => (lag == Some(0)).then(Self::default),
        }
    }
}

impl std::fmt::Display for Age {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", if self.at_least { ">" } else { "" }, crate::text::duration(self.span))
    }
}

/// In order from best to worst, so that a group's is the maximum of its members'.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum CatchUp {
    #[default]
    KeepingUp,
    In(Duration),
    Unknown,
    Never,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Summary {
    pub id: GroupId,
    /// When its commits were last read.
    pub seen: Option<Time>,
    pub protocol: Option<Protocol>,
    pub state: Option<GroupState>,
    /// Known only once the change has been seen, or read from `__consumer_offsets`.
    pub state_since: Option<Time>,
    /// It has no members, yet its commits move.
    pub self_assigned: bool,
    pub assignor: Option<Name>,
    pub coordinator: Option<BrokerId>,
    pub members: Option<u32>,
    /// Those seen since lagtop started: a minimum.
    pub rebalances: u32,
    /// Over the partitions that have one, leaving out abandoned topics.
    pub lag: Option<u64>,
    pub lag_complete: bool,
    /// Its commits and all their ends have been read at least once.
    pub is_read: bool,
    pub never_committed: u64,
    pub lost: u64,
    /// Records that it has read and the topics still hold: what a reset to earliest would read again.
    pub retained: u64,
    pub oldest_unread: Option<Dated>,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
    pub catch_up: CatchUp,
    /// The share of the lag that its worst member holds, where there are several.
    pub skew: Option<f64>,
    pub health: Health,
    /// Why these values are old, or partly so.
    pub problem: Option<Problem>,
    /// Worst first.
    pub findings: Vec<Finding>,
    pub expiry: Option<Expiry>,
    pub record_loss: Option<RecordLoss>,
    /// The settings of all its topics have been read, so no `record_loss` means that there is none.
    pub retention_known: bool,
    pub topics: Vec<TopicRow>,
}

impl Summary {
    /// As of `now`, or of the last reading if that is earlier: nothing is extrapolated.
    pub fn behind(&self, now: Time) -> Option<Age> {
        Age::of(self.lag, self.oldest_unread, now.min(self.seen?))
    }

    /// It was asked for by name, and has never been seen to exist.
    pub fn is_missing(&self) -> bool {
        self.state == Some(GroupState::Dead) && self.state_since.is_none()
    }

    pub fn is_share(&self) -> bool {
        self.protocol.as_ref().is_some_and(Protocol::is_share) && self.state != Some(GroupState::Dead)
    }

    /// Lower is more urgent: live incidents, then countdowns, then what cannot be judged, then the rest.
    pub fn rank(&self) -> u8 {
        let live = self.findings.iter().filter(|finding| finding.kind.family() != Family::Retention);
        let worst = live.map(|finding| finding.severity).max();
        let emptied = self.findings.iter().any(|finding| finding.kind == Kind::NoMembers && finding.fresh);
        match (worst, self.health) {
            _ if emptied => 0,
            (Some(Severity::Critical), _) => 1,
            (Some(Severity::Warning), _) => 2,
            (_, Health::Critical) => 3,
            (_, Health::Warning) => 4,
            _ if self.state == Some(GroupState::Dead) => 9,
            _ if self.is_share() => 8,
            (_, Health::Unknown) => 5,
            (_, Health::Pending) if self.lag.is_some() => 6,
            (_, Health::Ok) => 7,
            (_, Health::Pending) => 8,
        }
    }
}

/// One group's view of one topic.
#[derive(Debug, Clone, PartialEq)]
pub struct TopicRow {
    pub name: TopicName,
    pub partitions: u32,
    pub abandoned: bool,
    pub compacted: bool,
    pub lag: Option<u64>,
    pub oldest_unread: Option<Dated>,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
    /// The busiest partition's input over the mean.
    pub input_skew: Option<f64>,
}

impl TopicRow {
    pub fn behind(&self, now: Time) -> Option<Age> {
        Age::of(self.lag, self.oldest_unread, now)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Detail {
    /// When the commits were read.
    pub seen: Time,
    pub members: Vec<MemberRow>,
    /// By topic and number.
    pub partitions: Vec<PartitionRow>,
}

#[derive(Debug, Clone)]
pub struct MemberRow {
    description: Arc<crate::observation::Description>,
    index: usize,
    /// The shortest name that tells it from the others.
    pub name: Name,
    pub joined: Option<Time>,
    /// Indexes into [`Detail::partitions`].
    pub partitions: Vec<usize>,
    pub lag: Option<u64>,
    pub oldest_unread: Option<Dated>,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
    pub catch_up: CatchUp,
}

impl MemberRow {
    pub(super) fn new(description: Arc<crate::observation::Description>, index: usize, name: Name) -> Self {
        Self {
            description,
            index,
            name,
            joined: None,
            partitions: Vec::new(),
            lag: None,
            oldest_unread: None,
            in_rate: None,
            out_rate: None,
            catch_up: CatchUp::Unknown,
        }
    }

    pub fn member(&self) -> &Member {
        &self.description.members[self.index]
    }

    pub fn behind(&self, now: Time) -> Option<Age> {
        Age::of(self.lag, self.oldest_unread, now)
    }
}

/// A past owner of a partition.
#[derive(Debug, Clone)]
pub struct Tenure {
    pub name: Name,
    pub until: Time,
}

#[derive(Debug, Clone, Default)]
pub struct PartitionRow {
    pub topic: TopicName,
    pub partition: Partition,
    pub start: Option<Offset>,
    pub committed: Option<Offset>,
    pub end: Option<Offset>,
    pub lag: Option<u64>,
    pub lost: u64,
    /// What it holds, when it has no commit.
    pub never_committed: u64,
    pub oldest_unread: Option<Dated>,
    pub in_rate: Option<f64>,
    pub out_rate: Option<f64>,
    /// When its commit was last seen to move.
    pub moved: Option<Time>,
    /// An index into [`Detail::members`].
    pub member: Option<usize>,
    pub past_owners: Vec<Tenure>,
    pub abandoned: bool,
    pub compacted: bool,
    pub failure: Option<Arc<Failure>>,
    pub expiry: Option<Expiry>,
    pub record_loss: Option<RecordLoss>,
    pub(super) signs: super::track::Signs,
}

impl PartitionRow {
    /// A lag of one with nothing after it may be a transaction marker, which no consumer will ever read.
    pub fn may_be_marker(&self) -> bool {
        self.lag == Some(1) && self.in_rate.is_none_or(|rate| rate == 0.0)
    }

    pub fn has_unread(&self) -> bool {
        self.lag > Some(1)
    }

    pub fn behind(&self, now: Time) -> Option<Age> {
        Age::of(self.lag, self.oldest_unread, now)
    }
}
