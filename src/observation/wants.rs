//! What the user chose to watch, and what the analysis would like looked up.

use regex::Regex;
use serde::{Deserialize, Serialize};

use super::{Fact, GroupId, Observation, Subject, Time, TopicName, TopicPartition};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Wants {
    pub open: Option<GroupId>,
    pub visible: Vec<GroupId>,
    /// Groups whose commit times should be read from `__consumer_offsets`.
    pub deadlines: Vec<GroupId>,
    /// Goes up with each new set of the look-ups below, which are done once.
    pub serial: u64,
    pub offsets_at_times: Vec<(TopicPartition, Time)>,
    pub stable_offsets: Vec<TopicPartition>,
}

/// Which groups to watch: those that are named or match, narrowed to the readers of `topics`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Selection {
    pub groups: Vec<GroupId>,
    #[serde(with = "pattern")]
    pub pattern: Option<Regex>,
    /// Naming a group overrides this.
    #[serde(with = "pattern")]
    pub ignore: Option<Regex>,
    pub topics: Vec<TopicName>,
}

impl Selection {
    pub fn admits(&self, group: &GroupId) -> bool {
        let matched = self.pattern.as_ref().map_or(self.groups.is_empty(), |pattern| pattern.is_match(group));
        self.groups.contains(group) || (matched && !self.ignore.as_ref().is_some_and(|ignore| ignore.is_match(group)))
    }

    /// The observation without what it says about other groups.
    pub fn narrow(&self, observation: Observation) -> Option<Observation> {
        match &*observation.fact {
            Fact::Listing { broker, groups } if !groups.iter().all(|listed| self.admits(&listed.group)) => {
                let groups = groups.iter().filter(|listed| self.admits(&listed.group)).cloned().collect();
                let fact = Fact::Listing { broker: *broker, groups };
                Some(Observation::new(observation.asked, observation.answered, fact))
            }
            fact if fact.group().is_some_and(|group| !self.admits(group)) => None,
            _ => Some(observation),
        }
    }
}

impl Fact {
    /// The one group that this is about.
    pub fn group(&self) -> Option<&GroupId> {
        match self {
            Self::Description { group, .. }
            | Self::Commits { group, .. }
            | Self::CommitTimes { group, .. }
            | Self::Failure(super::Failure { subject: Subject::Group(group), .. }) => Some(group),
            _ => None,
        }
    }

    /// The one topic that this is about.
    pub fn topic(&self) -> Option<&TopicName> {
        match self {
            Self::Topic { name, .. } | Self::TopicSettings { name, .. } => Some(name),
            Self::Offsets { offsets, .. } => Some(&offsets.topic),
            Self::OffsetAtTime { at, .. } => Some(&at.topic),
            _ => None,
        }
    }
}

mod pattern {
    use regex::Regex;
    use serde::de::Error;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[expect(clippy::ref_option, reason = "serde passes the field by reference")]
    pub fn serialize<S: Serializer>(pattern: &Option<Regex>, serializer: S) -> Result<S::Ok, S::Error> {
        pattern.as_ref().map(Regex::as_str).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Regex>, D::Error> {
        Option::<String>::deserialize(deserializer)?.map(|text| Regex::new(&text).map_err(D::Error::custom)).transpose()
    }
}
