//! How to reach a cluster: first as a plan, which costs nothing, and then with every store and secret read.

use std::time::Duration;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;

use super::properties::shown;
use super::reading::Reading;
use super::{Bearer, Environment, Native, Properties, Route, Sasl, Tls, Value, nearest};

const BOOTSTRAP: &str = "bootstrap.servers";
const PROTOCOL: &str = "security.protocol";

/// Handed to librdkafka as they are. No other key of the user's ever is.
const PASSED_ON: &[&str] = &[
    "broker.address.family",
    "broker.address.ttl",
    "client.dns.lookup",
    "client.id",
    "debug",
    "receive.message.max.bytes",
    "socket.connection.setup.timeout.ms",
    "socket.keepalive.enable",
    "socket.timeout.ms",
];

/// Keys that give credentials or trust, which would go unused over plain text.
const CREDENTIALS: &[&str] = &[
    "sasl.jaas.config",
    "sasl.mechanism",
    "sasl.password",
    "sasl.username",
    "ssl.ca.location",
    "ssl.ca.pem",
    "ssl.certificate.location",
    "ssl.certificate.pem",
    "ssl.key.location",
    "ssl.key.pem",
    "ssl.keystore.certificate.chain",
    "ssl.keystore.key",
    "ssl.keystore.location",
    "ssl.truststore.certificates",
    "ssl.truststore.location",
];

/// Beginnings of security keys that can be left unused without weakening a client: the brokers' own, Java's
/// timings and algorithm choices, and passwords and settings for what is not in use.
const HARMLESS: &[&str] = &[
    "sasl.enabled.mechanisms",
    "sasl.kerberos.",
    "sasl.login.connect.",
    "sasl.login.read.",
    "sasl.login.refresh.",
    "sasl.login.retry.",
    "sasl.mechanism.",
    "sasl.oauthbearer.client.",
    "sasl.oauthbearer.clock.",
    "sasl.oauthbearer.expected.",
    "sasl.oauthbearer.jwks.",
    "sasl.oauthbearer.jwt.validator.class",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.sub.",
    "security.inter.broker.protocol",
    "ssl.client.auth",
    "ssl.key.password",
    "ssl.keymanager.algorithm",
    "ssl.keystore.password",
    "ssl.principal.mapping.rules",
    "ssl.secure.random.implementation",
    "ssl.trustmanager.algorithm",
    "ssl.truststore.password",
];

#[derive(Clone)]
pub struct ConnectionPlan {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub timeout: Duration,
    pub route: Route,
    pub properties: Properties,
    pub token_command: Option<String>,
    pub environment: Environment,
}

/// Holds secrets, so it has no `Debug`. It is serialised only for the collector's pipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub timeout: Duration,
    pub route: Route,
    pub tls: Option<Tls>,
    pub sasl: Option<Sasl>,
    /// The user's properties that have no effect.
    pub ignored: Vec<String>,
    passed_on: Native,
}

impl Properties {
    /// Removes the list of brokers. If there was one, returns these properties as they were.
    pub fn take_bootstrap(&mut self) -> Option<Self> {
        let before = self.clone();
        self.by_key.remove(BOOTSTRAP).map(|_| before)
    }

    /// The list of brokers and its origin. No command is run for it.
    pub fn bootstrap(&self, environment: &Environment) -> anyhow::Result<(String, String)> {
        let mut reading = Reading::new(self, environment);
        if self.by_key.get(BOOTSTRAP).is_some_and(|property| matches!(property.value, Value::Command(_))) {
            bail!(reading.refuse(BOOTSTRAP, "it cannot come from a command"));
        }
        Ok((reading.text(BOOTSTRAP)?.unwrap_or_default(), reading.origin(BOOTSTRAP).into()))
    }
}

impl ConnectionPlan {
    /// Reads the stores and runs the commands for secrets. Nothing is dialled yet.
    pub fn prepare(&self) -> anyhow::Result<Connection> {
        let reading = &mut Reading::new(&self.properties, &self.environment);
        refuse_misspelt(reading)?;
        let protocol = reading.choice(PROTOCOL, &["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"])?;
        if let (None, Some(key)) = (protocol, reading.latest(CREDENTIALS)) {
            bail!(reading.refuse(key, "security.protocol is not set, so this would go unused; set it to SASL_SSL, SSL, SASL_PLAINTEXT or PLAINTEXT"));
        }
        let protocol = protocol.unwrap_or("PLAINTEXT");
        let (tls, sasl) = (protocol.ends_with("SSL"), protocol.starts_with("SASL"));
        let command = self.token_command.as_deref();
        anyhow::ensure!(
            sasl || command.is_none(),
            "a token command needs security.protocol=SASL_SSL or SASL_PLAINTEXT"
        );

        let mut connection = Connection {
            bootstrap: self.bootstrap.clone(),
            timeout: self.timeout,
            route: self.route.clone(),
            tls: tls.then(|| Tls::read(reading)).transpose()?,
            sasl: sasl.then(|| Sasl::read(reading, &self.bootstrap, command)).transpose()?,
            ignored: Vec::new(),
            passed_on: Vec::new(),
        };
        // Looking a tunnel's address up in reverse would give the wrong name.
        for key in PASSED_ON.iter().filter(|key| self.route.is_direct() || **key != "client.dns.lookup") {
            connection.passed_on.extend(reading.text(key)?.map(|value| ((*key).to_owned(), value)));
        }
        for key in reading.left().into_iter().filter(|key| !key.starts_with("config.providers")) {
            let in_force = match key.trim_start_matches("enable.").split('.').next() {
                Some("ssl") => tls,
                Some("sasl") => sasl && command.is_none() && (connection.bearer().is_some() || !key.contains("oauth")),
                family => family == Some("security"),
            };
            let harmless = CREDENTIALS.contains(&key) || HARMLESS.iter().any(|start| key.starts_with(start));
            if in_force && !harmless && !matches!(reading.text(key)?.as_deref(), None | Some("null")) {
                bail!(
                    reading.refuse(key, "lagtop cannot honour this security setting, and will not connect without it")
                );
            }
            connection.ignored.push(match shown(key) {
                name if name == key => key.to_owned(),
                _ => format!("the line at {}", reading.origin(key)),
            });
        }
        Ok(connection)
    }
}

/// A slip in one of these keys would otherwise give a weaker connection, or one to another cluster.
fn refuse_misspelt(reading: &Reading) -> anyhow::Result<()> {
    for key in reading.left() {
        let known = CREDENTIALS.iter().copied().chain([PROTOCOL, BOOTSTRAP]);
        if let Some(meant) = nearest(key, known, 2).filter(|meant| *meant != key) {
            bail!(reading.refuse(key, &format!("there is no such key; did you mean {meant}?")));
        }
    }
    Ok(())
}

impl Connection {
    pub fn protocol(&self) -> &'static str {
        match (&self.sasl, &self.tls) {
            (None, None) => "PLAINTEXT",
            (None, Some(_)) => "SSL",
            (Some(_), None) => "SASL_PLAINTEXT",
            (Some(_), Some(_)) => "SASL_SSL",
        }
    }

    pub fn bearer(&self) -> Option<&Bearer> {
        match &self.sasl {
            Some(Sasl::Bearer(bearer)) => Some(bearer),
            _ => None,
        }
    }

    /// With a file that must be kept until the client has been created.
    pub fn properties(&self) -> anyhow::Result<(Native, Option<NamedTempFile>)> {
        let tls = self.tls.as_ref().map(Tls::properties).transpose().context("cannot set up TLS")?;
        let (mut properties, file) = tls.unwrap_or_default();
        properties.push((PROTOCOL.into(), self.protocol().into()));
        properties.extend(self.sasl.iter().flat_map(Sasl::properties).chain(self.passed_on.clone()));
        Ok((properties, file))
    }
}
