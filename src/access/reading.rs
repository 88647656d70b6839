//! Takes properties one by one, and knows which were left.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, anyhow, ensure};

use super::{Environment, Properties, Secret, providers};

pub struct Reading<'a> {
    properties: &'a Properties,
    pub environment: &'a Environment,
    taken: BTreeSet<&'a str>,
}

impl<'a> Reading<'a> {
    pub fn new(properties: &'a Properties, environment: &'a Environment) -> Self {
        Self { properties, environment, taken: BTreeSet::new() }
    }

    /// The value, which may be empty. This is when a secret is fetched.
    pub fn text_or_empty(&mut self, key: &str) -> anyhow::Result<Option<String>> {
        let Some((key, property)) = self.properties.by_key.get_key_value(key) else { return Ok(None) };
        self.taken.insert(key);
        let fetch = || {
            let text = providers::expand(&property.value.fetch(self.environment)?, self.properties, self.environment)?;
            ensure!(!text.contains('\0'), "it has a NUL character in it");
            Ok(Some(text.trim().to_owned()))
        };
        fetch().with_context(|| self.place(key))
    }

    pub fn text(&mut self, key: &str) -> anyhow::Result<Option<String>> {
        Ok(self.text_or_empty(key)?.filter(|text| !text.is_empty()))
    }

    /// The value of the first of `keys` that has one.
    pub fn any(&mut self, keys: &[&str]) -> anyhow::Result<Option<String>> {
        self.accept(keys);
        keys.iter().find_map(|key| self.text(key).transpose()).transpose()
    }

    pub fn secret(&mut self, key: &str) -> anyhow::Result<Option<Secret>> {
        Ok(self.text(key)?.map(Secret::new))
    }

    pub fn path(&mut self, key: &str) -> anyhow::Result<Option<PathBuf>> {
        let text = self.text(key)?;
        Ok(text.map(|text| self.environment.path(&text, self.properties.by_key[key].folder.as_deref())))
    }

    /// The one of `choices` that the value spells, in any case.
    pub fn choice(&mut self, key: &str, choices: &[&'static str]) -> anyhow::Result<Option<&'static str>> {
        let Some(text) = self.text(key)? else { return Ok(None) };
        if text.starts_with(['"', '\'']) {
            return Err(self.refuse(key, "quotes are part of a property's value; leave them out"));
        }
        let found = choices.iter().find(|choice| choice.eq_ignore_ascii_case(&text));
        found.map(|choice| Some(*choice)).ok_or_else(|| self.refuse(key, &format!("write {}", choices.join(" or "))))
    }

    /// Of several keys that do the same job, the one that was given last.
    pub fn latest(&self, keys: &[&'static str]) -> Option<&'static str> {
        let ranked = keys.iter().filter_map(|key| {
            let property = self.properties.by_key.get(*key)?;
            let blank = matches!(&property.value, super::Value::Text(text) if text.trim().is_empty());
            (!blank).then_some((property.rank, *key))
        });
        ranked.max().map(|(_, key)| key)
    }

    /// Counts keys as dealt with, without reading them.
    pub fn accept(&mut self, keys: &[&str]) {
        self.taken.extend(self.properties.by_key.keys().map(String::as_str).filter(|key| keys.contains(key)));
    }

    pub fn left(&self) -> Vec<&'a str> {
        self.properties.by_key.keys().map(String::as_str).filter(|key| !self.taken.contains(key)).collect()
    }

    pub fn origin(&self, key: &str) -> &'a str {
        self.properties.by_key.get(key).map_or("not set", |property| &property.origin)
    }

    pub fn place(&self, key: &str) -> String {
        format!("{key} ({})", self.origin(key))
    }

    pub fn refuse(&self, key: &str, reason: &str) -> anyhow::Error {
        anyhow!("{}: {reason}", self.place(key))
    }
}

/// The one of `known` that `word` is most like, if at most `slips` keystrokes apart.
pub fn nearest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>, slips: usize) -> Option<&'a str> {
    let plain = |text: &str| text.to_lowercase().replace(['_', '-'], ".");
    let distances = known.into_iter().map(|name| (strsim::osa_distance(&plain(word), &plain(name)), name));
    distances.min().filter(|(distance, _)| *distance <= slips).map(|(_, name)| name)
}
