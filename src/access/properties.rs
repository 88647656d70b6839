//! Client properties from every source, each with its origin. Secrets that live elsewhere are not fetched yet.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Context;
use serde::{Deserialize, Serialize};

use super::{Environment, command, read_text, syntax};

const ALIASES: &[(&str, &str)] = &[
    ("metadata.broker.list", "bootstrap.servers"),
    ("sasl.mechanisms", "sasl.mechanism"),
    ("sasl.oauthbearer.client.credentials.client.id", "sasl.oauthbearer.client.id"),
    ("sasl.oauthbearer.client.credentials.client.secret", "sasl.oauthbearer.client.secret"),
];

/// Only the values of keys with these endings are ever shown.
const PUBLIC: &[&str] = &[
    ".algorithm",
    ".class",
    ".id",
    ".location",
    ".mechanism",
    ".method",
    ".ms",
    ".protocol",
    ".protocols",
    ".scope",
    ".servers",
    ".suites",
    ".type",
    ".username",
    ".verification",
];

/// Has neither `Debug` nor `Display`. It is serialised only for the collector's pipe.
#[derive(Clone, Serialize, Deserialize)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

#[derive(Clone)]
pub enum Value {
    Text(String),
    Variable(String),
    File(PathBuf),
    Command(String),
}

impl Value {
    pub(super) fn fetch(&self, environment: &Environment) -> anyhow::Result<String> {
        match self {
            Self::Text(text) => Ok(text.clone()),
            Self::Variable(name) => {
                Ok(environment.get(name).with_context(|| format!("the variable {name} is not set"))?.to_owned())
            }
            Self::File(path) => read_text(path),
            Self::Command(line) => command::attended(line),
        }
    }
}

#[derive(Clone)]
pub(super) struct Property {
    pub value: Value,
    pub origin: String,
    /// Where a relative path starts, if not in the current directory.
    pub folder: Option<PathBuf>,
    /// Later properties have higher ranks, and win.
    pub rank: usize,
}

#[derive(Clone, Default)]
pub struct Properties {
    pub(super) by_key: BTreeMap<String, Property>,
    count: usize,
}

impl Properties {
    pub fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub fn set(&mut self, key: &str, value: Value, origin: String, folder: Option<&Path>) {
        let key = ALIASES.iter().find(|(alias, _)| *alias == key).map_or(key, |(_, name)| name);
        self.count += 1;
        self.by_key.insert(key.into(), Property { value, origin, folder: folder.map(Into::into), rank: self.count });
    }

    pub fn load(&mut self, path: &Path, folder: Option<&Path>) -> anyhow::Result<()> {
        for entry in syntax::parse(&read_text(path)?).with_context(|| path.display().to_string())? {
            self.set(&entry.key, Value::Text(entry.value), format!("{}:{}", path.display(), entry.line), folder);
        }
        Ok(())
    }

    /// Each property's key, value and origin, fit to be shown.
    pub fn masked(&self) -> impl Iterator<Item = [String; 3]> {
        self.by_key.iter().map(|(key, property)| {
            let value = match &property.value {
                Value::Text(text) if PUBLIC.iter().any(|ending| key.ends_with(ending)) => text.clone(),
                Value::Text(_) => "********".into(),
                Value::Variable(name) => format!("(from the variable {name})"),
                Value::File(path) => format!("(from the file {})", path.display()),
                Value::Command(_) => "(from a command)".into(),
            };
            [shown(key).to_owned(), value, property.origin.clone()]
        })
    }
}

/// A line of a private key that has lost its backslash is read as a key, and must not be shown as one.
pub(super) fn shown(key: &str) -> &str {
    let plain = key.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"._-".contains(&byte));
    if plain && (key.contains('.') || ["acks", "debug", "retries"].contains(&key)) { key } else { "(not a key)" }
}
