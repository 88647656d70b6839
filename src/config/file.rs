//! The TOML file. Errors give a line and a key, and never quote the line: it may hold a password.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};
use toml::Spanned;
use toml::de::{DeString, DeTable, DeValue};

use super::keys::{self, Key, THRESHOLDS};
use super::layers::{Given, Level};
use crate::access::{Environment, Value, nearest, read_text};

const SECTIONS: &[&str] = &["thresholds", "group_thresholds", "properties", "clusters", "default_cluster"];

type Item<'a> = Spanned<DeValue<'a>>;
type Name<'a> = Spanned<DeString<'a>>;

#[derive(Default)]
pub struct File {
    pub top: Section,
    pub default_cluster: Option<Given>,
    pub clusters: BTreeMap<String, Section>,
}

#[derive(Default)]
pub struct Section {
    pub settings: BTreeMap<String, Given>,
    /// Each has `match` and some thresholds.
    pub group_thresholds: Vec<BTreeMap<String, Given>>,
    /// Each with its origin.
    pub properties: Vec<(String, Value, String)>,
}

/// Never the current directory: this file decides where credentials go.
pub fn usual_places(environment: &Environment) -> Vec<PathBuf> {
    let absolute = |name| environment.get(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let own = absolute("XDG_CONFIG_HOME").or_else(|| Some(absolute("HOME")?.join(".config")));
    own.into_iter().chain(["/etc".into()]).map(|folder| folder.join("lagtop/lagtop.toml")).collect()
}

impl File {
    pub fn load(path: &Path, environment: &Environment) -> anyhow::Result<Self> {
        Self::parse(&read_text(path)?, path, environment)
    }

    pub fn parse(text: &str, path: &Path, environment: &Environment) -> anyhow::Result<Self> {
        let parser = Parser { text, path, environment, keys: keys::all() };
        let table = DeTable::parse(text).map_err(|error| {
            anyhow!(
                "{}: this is not valid TOML: {}",
                parser.place(error.span().unwrap_or_default().start),
                error.message()
            )
        })?;
        let mut file = Self::default();
        for (name, item) in table.get_ref() {
            match name.get_ref().as_ref() {
                "default_cluster" => file.default_cluster = Some(parser.given(name, item, false, Level::Top)?),
                "clusters" => {
                    for (cluster, item) in parser.table(name, item, "[clusters.NAME]")? {
                        let section = file.clusters.entry(cluster.get_ref().to_string()).or_default();
                        for (name, item) in parser.table(cluster, item, "[clusters.NAME]")? {
                            parser.entry(section, name, item, Level::Cluster)?;
                        }
                    }
                }
                _ => parser.entry(&mut file.top, name, item, Level::Top)?,
            }
        }
        Ok(file)
    }
}

struct Parser<'a> {
    text: &'a str,
    path: &'a Path,
    environment: &'a Environment,
    keys: Vec<Key>,
}

impl Parser<'_> {
    fn place(&self, offset: usize) -> String {
        let line = 1 + self.text.bytes().take(offset).filter(|byte| *byte == b'\n').count();
        format!("{}:{line}", self.path.display())
    }

    fn refuse(&self, name: &Name, reason: &str) -> anyhow::Error {
        anyhow!("{}: `{}` {reason}", self.place(name.span().start), name.get_ref().escape_debug())
    }

    fn unknown<'k>(&self, name: &Name, known: impl IntoIterator<Item = &'k str>) -> anyhow::Error {
        let word = name.get_ref();
        let known: Vec<_> = known.into_iter().collect();
        let overlaps = |key: &&str| word.len() > 3 && (word.starts_with(*key) || key.ends_with(word.as_ref()));
        match nearest(word, known.iter().copied(), 1 + word.len() / 4).or(known.into_iter().find(overlaps)) {
            Some(meant) if meant != word => {
                self.refuse(name, &format!("is not a setting here; did you mean `{meant}`?"))
            }
            Some(_) => self.refuse(name, "belongs at the top of the file, above the first [section]"),
            None => self.refuse(name, "is not a setting here; `lagtop config --example` shows them all"),
        }
    }

    fn table<'t, 'i>(&self, name: &Name, item: &'t Item<'i>, shape: &str) -> anyhow::Result<&'t DeTable<'i>> {
        item.get_ref().as_table().ok_or_else(|| self.refuse(name, &format!("must be a section, written {shape}")))
    }

    fn entry(&self, section: &mut Section, name: &Name, item: &Item, level: Level) -> anyhow::Result<()> {
        let key = self.keys.iter().find(|key| key.name == *name.get_ref());
        let word = name.get_ref().as_ref();
        if level == Level::Top && (word == "properties" || key.is_some_and(|key| key.per_cluster)) {
            bail!(self.refuse(name, "belongs to one cluster; put it under [clusters.NAME], and set default_cluster"));
        }
        match (word, key) {
            (_, Some(key)) => drop(section.settings.insert(word.into(), self.given(name, item, key.is_list, level)?)),
            ("thresholds", _) => {
                let thresholds = self.thresholds(self.table(name, item, "[thresholds]")?, None, level)?;
                section
                    .settings
                    .extend(thresholds.into_iter().map(|(name, given)| (format!("thresholds.{name}"), given)));
            }
            ("group_thresholds", _) => {
                let shape = "[[group_thresholds]]";
                let rules =
                    item.get_ref().as_array().ok_or_else(|| self.refuse(name, &format!("must be written {shape}")))?;
                for rule in rules {
                    let given = self.thresholds(self.table(name, rule, shape)?, Some("match"), level)?;
                    if !given.contains_key("match") {
                        bail!("{}: {shape} needs a `match` pattern for its groups", self.place(rule.span().start));
                    }
                    section.group_thresholds.push(given);
                }
            }
            ("properties", _) => self.properties(section, "", self.table(name, item, "[clusters.NAME.properties]")?)?,
            _ => {
                bail!(self.unknown(name, self.keys.iter().map(|key| key.name.as_str()).chain(SECTIONS.iter().copied())))
            }
        }
        Ok(())
    }

    fn thresholds(&self, table: &DeTable, also: Option<&str>, level: Level) -> anyhow::Result<BTreeMap<String, Given>> {
        let known = THRESHOLDS.iter().map(|(name, _)| *name).chain(also);
        let read = |(name, item): (&Name, &Item)| {
            if !known.clone().any(|known| known == name.get_ref()) {
                let elsewhere = self.keys.iter().map(|key| key.name.as_str()).filter(|key| key == name.get_ref());
                bail!(self.unknown(name, known.clone().chain(elsewhere)));
            }
            Ok((name.get_ref().to_string(), self.given(name, item, false, level)?))
        };
        table.iter().map(read).collect()
    }

    /// A property's name may be quoted or not; unquoted, its dots make nested tables.
    fn properties(&self, section: &mut Section, prefix: &str, table: &DeTable) -> anyhow::Result<()> {
        for (name, item) in table {
            let key = format!("{prefix}{}", name.get_ref());
            let value = match item.get_ref() {
                DeValue::Table(inner) => match self.secret(inner)? {
                    Some(value) => value,
                    None if prefix.is_empty() && key.contains('.') || self.text[item.span()].starts_with('{') => {
                        bail!(self.refuse(
                            name,
                            r#"must be text, { env = "NAME" }, { file = "PATH" } or { command = "..." }"#
                        ))
                    }
                    None => {
                        self.properties(section, &format!("{key}."), inner)?;
                        continue;
                    }
                },
                _ => Value::Text(self.scalar(name, item)?),
            };
            section.properties.push((key, value, self.place(name.span().start)));
        }
        Ok(())
    }

    fn secret(&self, table: &DeTable) -> anyhow::Result<Option<Value>> {
        let Some((name, item)) = table.iter().next().filter(|_| table.len() == 1) else { return Ok(None) };
        Ok(match name.get_ref().as_ref() {
            "env" => Some(Value::Variable(self.scalar(name, item)?)),
            "file" => Some(Value::File(self.environment.path(&self.scalar(name, item)?, self.path.parent()))),
            "command" => Some(Value::Command(self.scalar(name, item)?)),
            _ => None,
        })
    }

    fn given(&self, name: &Name, item: &Item, is_list: bool, level: Level) -> anyhow::Result<Given> {
        let items = match item.get_ref() {
            DeValue::Array(items) if is_list => {
                items.iter().map(|item| self.scalar(name, item)).collect::<Result<_, _>>()?
            }
            _ => vec![self.scalar(name, item)?],
        };
        let items = items.into_iter().filter(|item| !item.is_empty()).collect();
        Ok(Given { items, origin: self.place(name.span().start), level })
    }

    fn scalar(&self, name: &Name, item: &Item) -> anyhow::Result<String> {
        match item.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Boolean(flag) => Ok(flag.to_string()),
            DeValue::Integer(number) if number.radix() == 10 => Ok(number.as_str().into()),
            _ => Err(self.refuse(name, "must be one value, in quotes")),
        }
    }
}
