//! The only user of rdkafka. Sentinels and raw pointers end here.

mod configs;
mod context;
mod descriptions;
mod diagnosis;
mod dials;
mod exchange;
mod faults;
mod groups;
mod handle;
mod hooks;
mod logs;
mod member_bytes;
mod members;
mod metadata;
mod native;
pub mod offsets_topic;
mod reader;

use kafka_protocol::protocol::StrBytes;
use rdkafka::error::RDKafkaErrorCode as Code;

pub use configs::{ConfigResource, Configs};
pub use descriptions::GroupType;
pub use handle::Handle;
pub use logs::Found;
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
        Code::NotCoordinator | Code::CoordinatorNotAvailable => Cause::NoCoordinator,
        Code::CoordinatorLoadInProgress => Cause::Loading,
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

fn left_out() -> Cause {
    Cause::Kafka("the broker's reply leaves it out".into())
}

/// Makes all the calls at once, and gives their answers in order.
pub async fn together<T: Send + 'static>(
    calls: impl Iterator<Item = impl Future<Output = T> + Send + 'static>,
) -> Vec<T> {
    let mut answers = Vec::new();
    for call in calls.map(tokio::spawn).collect::<Vec<_>>() {
        answers.push(call.await.expect("no call panics"));
    }
    answers
}

/// A name as a field of a request.
fn wire<T: From<StrBytes>>(name: &str) -> T {
    StrBytes::from_string(name.into()).into()
}

fn offset(raw: i64) -> Option<Offset> {
    raw.try_into().ok()
}

fn partition(raw: i32) -> Option<Partition> {
    raw.try_into().ok().filter(|partition| *partition < MAX_PARTITIONS)
}
