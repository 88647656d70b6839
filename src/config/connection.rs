//! How to reach a cluster.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, bail};
use serde::{Deserialize, Serialize};

use super::Flags;

/// Holds secrets, so it has no `Debug`. It is serialised only for the collector's pipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Connection {
    /// Each is `host:port`.
    pub bootstrap: Vec<String>,
    pub timeout: Duration,
    properties: BTreeMap<String, String>,
}

impl Connection {
    pub fn from_flags(flags: &Flags) -> anyhow::Result<Self> {
        let mut properties = BTreeMap::new();
        for property in &flags.properties {
            let (key, value) = property.split_once('=').context("-X takes KEY=VALUE")?;
            properties.insert(key.trim().to_owned(), value.to_owned());
        }
        let listed = ["bootstrap.servers", "metadata.broker.list"].map(|key| properties.remove(key));
        properties.retain(|key, _| !key.starts_with("group."));
        let list = flags.bootstrap.clone().or(listed.into_iter().flatten().next());
        let bootstrap = list.as_deref().unwrap_or("localhost").split(',').map(address).collect::<Result<_, _>>()?;
        Ok(Self { bootstrap, timeout: flags.timeout.unwrap_or(Duration::from_secs(10)), properties })
    }

    /// In librdkafka's terms.
    pub fn properties(&self) -> impl Iterator<Item = (&str, &str)> {
        self.properties.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

fn address(text: &str) -> anyhow::Result<String> {
    let text = text.trim().rsplit("://").next().unwrap_or_default();
    let (host, port) = text.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).unwrap_or((text, "9092"));
    if host.is_empty() || host.contains(char::is_whitespace) || !port.parse::<u16>().is_ok_and(|port| port > 0) {
        bail!("`{text}` is not a broker address; write HOST:PORT, with commas between several");
    }
    Ok(format!("{host}:{port}"))
}
