//! One moment, as the screens are given it.

use std::sync::Arc;
use std::time::Duration;

use crate::analysis::{ClusterState, Detail, Summary};
use crate::history::{History, Sample};
use crate::observation::{GroupId, MemberId, Time, TopicPartition};

pub struct Scene<'a> {
    pub history: &'a History,
    pub at: Time,
    /// The times that can be gone to.
    pub span: (Time, Time),
    pub cluster: Arc<ClusterState>,
    /// The group in focus, if it existed at this moment, with its detail.
    pub open: Option<Arc<Summary>>,
    pub detail: Detail,
    /// The lag of the member or partition in focus.
    pub part_samples: Vec<Sample>,
}

/// What a scene must hold in detail.
#[derive(Debug, Clone, PartialEq)]
pub struct Focus {
    pub group: GroupId,
    pub part: Option<Part>,
    /// How far back its chart reaches.
    pub window: Duration,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Part {
    Member(MemberId),
    Partition(TopicPartition),
}

impl Part {
    /// Its index among the detail's members or partitions.
    pub fn find(&self, detail: &Detail) -> Option<usize> {
        match self {
            Self::Member(id) => detail.members.iter().position(|row| row.member().id == *id),
            Self::Partition(at) => {
                detail.partitions.iter().position(|row| row.partition == at.partition && row.topic == at.topic)
            }
        }
    }

    pub fn lag(&self, detail: &Detail) -> Option<u64> {
        let index = self.find(detail)?;
        match self {
            Self::Member(_) => detail.members[index].lag,
            Self::Partition(_) => detail.partitions[index].lag,
        }
    }
}
