//! A librdkafka client that belongs to no group, and so sends nothing of its own but requests for metadata.

use std::thread;
use std::time::{Duration, SystemTime};

use rdkafka::ClientConfig;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;

use super::context::Context;
use super::metadata::{self, Metadata};

use super::{Result, hooks, native};
use crate::access::{Bearer, Connection, Environment, Token};
use crate::observation::{BrokerId, Cause, ConnectFault};

/// A token is due by the wall clock, which runs on while a laptop sleeps, so it is looked at often.
const TOKEN_CHECK: Duration = Duration::from_secs(1);
const LONGEST_TOKEN_PAUSE: Duration = Duration::from_secs(30);

pub type Client = BaseConsumer<Context>;

pub struct Handle {
    pub(super) client: &'static Client,

    pub(super) timeout: Duration,
}

impl Handle {
    /// Handles live as long as the process: making and destroying them is slow and grows memory.
    pub fn open(connection: &Connection) -> Result<&'static Self> {
        let client = create(connection, &[])?;
        connect(client, connection);
        Ok(Box::leak(Box::new(Self { client, timeout: connection.timeout })))
    }

    /// One topic, or all. Blocks, but before the first answer only until it is plain that none will come.
    pub fn metadata(&self, topic: Option<&str>, timeout: Duration) -> Result<Metadata> {
        let (client, topic) = (self.client, topic.map(str::to_owned));
        client.context().faults.attempt(move || metadata::fetch(client, topic.as_deref(), timeout))
    }

    /// Brings back the bootstrap addresses until the next answer, in case every broker has a new address.
    pub fn redial(&self, connection: &Connection) {
        native::add_brokers(self.client, &connection.bootstrap.join(","));
    }

    /// The brokers alone, for a handle that has just been opened. Blocks.
    pub fn first_brokers(&self, timeout: Duration) -> Result<Metadata> {
        let client = self.client;
        client.context().faults.attempt(move || metadata::first_brokers(client, timeout))
    }

    /// Why the cluster as a whole cannot be reached, once that is certain.
    pub fn explain_failure(&self, _: &Connection) -> Option<Cause> {
        self.client.context().faults.verdict()
    }

    /// Why `broker`, or the cluster as a whole, gave no answer.
    pub fn explain_silence(&self, broker: Option<BrokerId>) -> Cause {
        self.client.context().faults.explain(broker)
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
        ("reconnect.backoff.max.ms", "1000"),
        // Attempts are paced where names are resolved, so each must come that way.
        ("broker.address.ttl", "0"),
        // librdkafka's own recovery drops every broker, and fails the calls that wait for them. See `redial`.
        ("metadata.recovery.strategy", "none"),
    ];
    let forced = [
        ("allow.auto.create.topics", "false"),
        ("enable.auto.commit", "false"),
        ("enable.auto.offset.store", "false"),
        ("enable.metrics.push", "false"),
        ("log.connection.close", "true"),
    ];
    let (given, _trust_file) = connection.properties().map_err(|error| unusable(connection, &format!("{error:#}")))?;
    let given = given.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    for (key, value) in defaults.into_iter().chain(given).chain(forced).chain(own.iter().copied()) {
        config.set(key, value);
    }
    config.set_log_level(if config.get("debug").is_some() { RDKafkaLogLevel::Debug } else { RDKafkaLogLevel::Info });
    let client = config.create_with_context(Context::new(connection)).map_err(|error| refused(connection, &error))?;
    Ok(Box::leak(Box::new(client)))
}

pub(super) fn connect(client: &'static Client, connection: &Connection) {
    hooks::install_route(client);
    if let Some(bearer) = client.context().connection.bearer() {
        thread::spawn(move || supply_tokens(client, bearer));
    }
    native::add_brokers(client, &connection.bootstrap.join(","));
    // The causes of errors arrive only through `poll`.
    thread::spawn(|| {
        loop {
            client.poll(Duration::from_mins(1));
        }
    });
}

/// rdkafka's own callback for this cannot pass SASL extensions, and waits 10 s after a failure.
fn supply_tokens(client: &Client, bearer: &Bearer) {
    let (environment, faults) = (Environment::current(), &client.context().faults);
    let (mut current, mut pause) = (None::<Token>, TOKEN_CHECK);
    loop {
        let renewed = bearer.token(&environment).and_then(|token| {
            if current.as_ref().is_none_or(|current| current.expires != token.expires) {
                hooks::set_token(client, &token, &bearer.extensions)?;
            }
            Ok(token)
        });
        match renewed {
            Ok(token) => {
                faults.set_token_fault(None);
                (current, pause) = (Some(token), TOKEN_CHECK);
            }
            Err(error) => {
                tracing::warn!("no new token: {error:#}");
                if current.as_ref().is_none_or(|current| current.expires <= SystemTime::now() + pause * 2) {
                    faults.set_token_fault(Some(format!("{error:#}")));
                }
                pause = (pause * 2).min(LONGEST_TOKEN_PAUSE);
            }
        }
        thread::sleep(pause);
    }
}

fn refused(connection: &Connection, error: &KafkaError) -> Cause {
    let detail = match error {
        // This variant's own text would repeat the value, which may be a secret.
        KafkaError::ClientConfig(_, _, key, _) => format!("{key} is not a property, or does not take that value"),
        other => other.to_string(),
    };
    unusable(connection, &detail)
}

fn unusable(connection: &Connection, detail: &str) -> Cause {
    let address = connection.bootstrap.join(",").as_str().into();
    Cause::Connect { address, fault: ConnectFault::Settings, detail: detail.into() }
}
