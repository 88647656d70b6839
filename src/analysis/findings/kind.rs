//! Every finding that lagtop can make. Names are part of the interface; help and the manual read this table.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    Progress,
    Membership,
    Retention,
}

macro_rules! kinds {
    ($($variant:ident $family:ident $name:literal $meaning:literal,)*) => {
        /// In the order in which findings of one severity are shown.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Kind { $($variant),* }

        impl Kind {
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name),* }
            }

            pub fn family(self) -> Family {
                match self { $(Self::$variant => Family::$family),* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning),* }
            }
        }
    };
}

kinds! {
    RebalanceStuck Membership "rebalance-stuck" "a rebalance has not finished in a minute",
    NotReady Membership "not-ready" "a streams group gives its members no tasks",
    NoMembers Progress "no-members" "nobody is in the group, and records are unread",
    Stalled Progress "stalled" "no member commits, and records are unread",
    OpenTransaction Progress "open-transaction" "a producer's open transaction blocks reading",
    StuckPartition Progress "stuck-partition" "one offset stands still while its owner works",
    FrozenMember Progress "frozen-member" "one member commits nothing while others do",
    RebalanceLoop Membership "rebalance-loop" "a member keeps dropping out and coming back",
    MemberFlapping Membership "member-flapping" "a static member keeps restarting",
    HotPartition Progress "hot-partition" "one partition gets more than its owner can read",
    SlowMember Progress "slow-member" "one member falls behind while others keep up",
    Surge Progress "surge" "input rose above what the members can read",
    FallingBehind Progress "falling-behind" "the backlog grows or is old; no cause is clear yet",
    LagSkew Progress "lag-skew" "one member holds nearly all of a backlog",
    MixedSubscriptions Membership "mixed-subscriptions" "members subscribe to different topics",
    UnownedPartitions Membership "unowned-partitions" "partitions with records have no owner",
    UnreadableAssignment Membership "unreadable-assignment" "a member's assignment cannot be decoded",
    RecordsLost Retention "records-lost" "records were deleted before they were read",
    OffsetsExpiring Retention "offsets-expiring" "the broker will soon delete the committed offsets",
    RecordsExpiring Retention "records-expiring" "unread records will soon be deleted",
    OffsetsExpireOnStop Retention "offsets-expire-on-stop" "old KIP-848 commits go as soon as the group stops",
    CommitPastEnd Retention "commit-past-end" "a commit lies beyond the end of its partition",
    RecordsSkipped Retention "records-skipped" "a commit jumped from a lost position to the end",
    InputStopped Progress "input-stopped" "steady input has stopped arriving",
    FewerMembers Membership "fewer-members" "the group has fewer members than it had",
    IdleMembers Membership "idle-members" "members own no partition",
    UnevenAssignment Membership "uneven-assignment" "some members own many more partitions",
    NeverCommitted Retention "never-committed" "partitions hold records and have no commit",
    AbandonedTopic Retention "abandoned-topic" "commits remain on a topic that the group has left",
}

impl Kind {
    /// Explanations of a backlog that grows. They are told apart by degree, so one gives way to another slowly.
    pub(super) fn is_about_pace(self) -> bool {
        matches!(self, Self::HotPartition | Self::SlowMember | Self::Surge | Self::FallingBehind | Self::LagSkew)
    }

    /// A cause replaces its symptoms: a group has only one of these at a time.
    pub fn explains_backlog(self) -> bool {
        matches!(self, Self::RebalanceStuck | Self::NotReady)
            || self.family() == Family::Progress && self != Self::InputStopped
    }
}
