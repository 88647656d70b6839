//! The only user of rdkafka. Sentinels and raw pointers end here.

mod admin;
mod context;
mod diagnosis;
mod dials;
mod faults;
mod handle;
mod hooks;
mod member_bytes;
mod metadata;
mod native;
pub mod offsets_topic;
mod reader;

use rdkafka::error::RDKafkaErrorCode as Code;

pub use admin::{ConfigResource, Configs, Found, RosterEntry};
pub use handle::Handle;
pub use metadata::Metadata;
pub use reader::Reader;

use crate::observation::{Cause, MAX_PARTITIONS, Offset, Partition};

pub type Result<T> = std::result::Result<T, Cause>;

fn cause(code: Code) -> Cause {
    match code {
        Code::OperationTimedOut
        | Code::TimedOutQueue
        | Code::RequestTimedOut
        | Code::BrokerTransportFailure
        | Code::AllBrokersDown
        | Code::Resolve
        | Code::Authentication
        | Code::SSL
        | Code::NetworkException => Cause::TimedOut,
        Code::GroupAuthorizationFailed | Code::TopicAuthorizationFailed | Code::ClusterAuthorizationFailed => {
            Cause::Denied
        }
        Code::NotCoordinator | Code::CoordinatorNotAvailable | Code::CoordinatorLoadInProgress => Cause::NoCoordinator,
        Code::LeaderNotAvailable
        | Code::NotLeaderForPartition
        | Code::OffsetNotAvailable
        | Code::FencedLeaderEpoch
        | Code::UnknownLeaderEpoch
        | Code::NoEnt => Cause::NoLeader,
        Code::UnknownTopicOrPartition | Code::UnknownTopic | Code::UnknownPartition => Cause::UnknownTopic,
        Code::UnsupportedFeature | Code::UnsupportedVersion => Cause::Unsupported,
        other => Cause::Kafka(format!("{other:?}").as_str().into()),
    }
}

fn offset(raw: i64) -> Option<Offset> {
    raw.try_into().ok()
}

fn partition(raw: i32) -> Option<Partition> {
    raw.try_into().ok().filter(|partition| *partition < MAX_PARTITIONS)
}
