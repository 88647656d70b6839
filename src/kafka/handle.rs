//! The one kind of librdkafka handle on which the admin calls are safe and silent.

use std::thread;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;

use super::context::Context;
use super::native::Replies;
use super::{Result, cause, native};
use crate::config::Connection;
use crate::observation::{BrokerId, Cause, ConnectFault, Name, TopicName};

pub type Client = BaseConsumer<Context>;

pub struct Handle {
    pub(super) client: &'static Client,
    pub(super) replies: &'static Replies,
    pub(super) timeout: Duration,
    bootstrap: Name,
}

#[derive(Debug, Default)]
pub struct Metadata {
    pub cluster_id: Option<Name>,
    pub brokers: Vec<BrokerId>,
    /// Each partition's leader.
    pub topics: Vec<(TopicName, Result<Vec<Option<BrokerId>>>)>,
}

impl Handle {
    /// Handles live as long as the process: making and destroying them is slow and grows memory.
    pub fn open(connection: &Connection) -> Result<&'static Self> {
        // Without a group, a NOT_COORDINATOR answer to OffsetFetch crashes librdkafka.
        let client = create(connection, &[("group.id", "lagtop-never-joins")])?;
        // An open consumer looks up its own group for ever. That creates __consumer_offsets on a new
        // cluster and fills audit logs, so it is closed before it knows of any broker.
        client.close_queue().map_err(|error| refused(connection, &error))?;
        while !client.closed() {
            client.poll(Duration::from_millis(1));
        }
        connect(client, connection);
        let bootstrap = connection.bootstrap.join(",").as_str().into();
        Ok(Box::leak(Box::new(Self {
            client,
            replies: Replies::serve(client),
            timeout: connection.timeout,
            bootstrap,
        })))
    }

    /// One topic, or all. Blocks.
    pub fn metadata(&self, topic: Option<&str>, timeout: Duration) -> Result<Metadata> {
        metadata(self.client, topic, timeout)
    }

    /// The latest fault of any connection, if there has been one since this was last asked.
    pub fn explain_failure(&self, _: &Connection) -> Option<Cause> {
        self.client.context().take_fault(None)
    }

    /// Why `broker`, or the cluster as a whole, gave no answer.
    pub fn explain_silence(&self, broker: Option<BrokerId>) -> Cause {
        self.client.context().take_fault(broker).unwrap_or_else(|| match broker {
            Some(_) => Cause::TimedOut,
            None => Cause::Connect { address: self.bootstrap.clone(), fault: ConnectFault::Silent, detail: "".into() },
        })
    }
}

/// A client that knows no broker yet. Later settings win, so the user cannot undo the ones that keep it read-only.
pub(super) fn create(connection: &Connection, own: &[(&str, &str)]) -> Result<&'static Client> {
    let mut config = ClientConfig::new();
    let timeout = connection.timeout.as_millis().clamp(1000, 300_000).to_string();
    let defaults = [
        ("client.id", "lagtop"),
        ("socket.timeout.ms", &timeout),
        ("socket.connection.setup.timeout.ms", &timeout),
        ("socket.keepalive.enable", "true"),
        ("socket.nagle.disable", "true"),
        ("reconnect.backoff.max.ms", "3000"),
    ];
    let forced = [
        ("allow.auto.create.topics", "false"),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("enable.metrics.push", "false"),
        ("log.connection.close", "true"),
    ];
    for (key, value) in defaults.into_iter().chain(connection.properties()).chain(forced).chain(own.iter().copied()) {
        config.set(key, value);
    }
    config.set_log_level(RDKafkaLogLevel::Info);
    let client = config.create_with_context(Context::default()).map_err(|error| refused(connection, &error))?;
    Ok(Box::leak(Box::new(client)))
}

pub(super) fn connect(client: &'static Client, connection: &Connection) {
    native::add_brokers(client, &connection.bootstrap.join(","));
    // Tokens and the causes of errors arrive only through `poll`.
    thread::spawn(|| {
        loop {
            client.poll(Duration::from_secs(60));
        }
    });
}

fn refused(connection: &Connection, error: &KafkaError) -> Cause {
    let detail = match error {
        // This variant's own text would repeat the value, which may be a secret.
        KafkaError::ClientConfig(_, _, key, _) => format!("{key} is not a property, or does not take that value"),
        other => other.to_string(),
    };
    let address = connection.bootstrap.join(",").as_str().into();
    Cause::Connect { address, fault: ConnectFault::Settings, detail: detail.as_str().into() }
}

pub(super) fn metadata(client: &Client, topic: Option<&str>, timeout: Duration) -> Result<Metadata> {
    if topic.is_some_and(|name| name.is_empty() || name.len() > 249 || name.contains('\0')) {
        return Err(Cause::UnknownTopic);
    }
    let found = client
        .fetch_metadata(topic, timeout)
        .map_err(|error| error.rdkafka_error_code().map_or(Cause::TimedOut, cause))?;
    let mut brokers: Vec<_> = found.brokers().iter().map(|broker| BrokerId(broker.id())).collect();
    brokers.sort();
    let topics = found.topics().iter().map(|topic| {
        let mut leaders = vec![None; topic.partitions().len()];
        for partition in topic.partitions() {
            if let Some(leader) = super::partition(partition.id()).and_then(|id| leaders.get_mut(id as usize)) {
                *leader = Some(BrokerId(partition.leader())).filter(|id| brokers.contains(id));
            }
        }
        (topic.name().into(), topic.error().map_or(Ok(leaders), |error| Err(cause(error.into()))))
    });
    let topics = topics.collect();
    let cluster_id = client.client().fetch_cluster_id(Duration::ZERO).map(|id| id.as_str().into());
    Ok(Metadata { cluster_id, brokers, topics })
}
