//! Picks each setting's value: flags, then variables, then the cluster's section, the top of the file and defaults.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::file::{self, File, Section};
use super::{Flags, keys};
use crate::access::{Environment, Value, nearest};
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    Default,
    Top,
    Cluster,
    Variable,
    Flag,
}

/// A setting as it was written.
#[derive(Clone)]
pub struct Given {
    /// One item, unless it is a list. None means unset.
    pub items: Vec<String>,
    pub origin: String,
    pub level: Level,
}

impl Given {
    pub fn one(item: &str, origin: &str, level: Level) -> Self {
        Self { items: vec![item.into()], origin: origin.into(), level }
    }

    pub fn parse<T>(&self, name: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
        self.items.iter().map(|item| parse(item).with_context(|| format!("{name} ({})", self.origin))).collect()
    }
}

/// Whether a cluster is in use. A recording is not the default cluster, nor narrowed to its groups.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Use {
    Cluster,
    Recording,
}

pub struct Layers<'a> {
    pub environment: &'a Environment,
    pub file: Option<Given>,
    pub cluster: Option<Given>,
    settings: BTreeMap<String, Given>,
    pub group_thresholds: Vec<BTreeMap<String, Given>>,
    pub properties: Vec<(String, Value, String)>,
}

impl<'a> Layers<'a> {
    pub fn gather(flags: &Flags, environment: &'a Environment, purpose: Use) -> anyhow::Result<Self> {
        let chosen = |flag: Option<&String>, name: &str, variable: &str| {
            let variable = environment.get(variable).map(|value| Given::one(value, variable, Level::Variable));
            flag.map(|value| Given::one(value, name, Level::Flag)).or(variable)
        };
        let mut path = chosen(flags.config.as_ref(), "--config", "LAGTOP_CONFIG");
        if path.is_none() {
            let found = file::usual_places(environment).into_iter().find(|path| path.exists());
            path = found.map(|path| Given::one(&path.to_string_lossy(), "default", Level::Default));
        }
        let file = path.as_ref().map(|path| File::load(&environment.path(&path.items[0], None), environment));
        let File { top, default_cluster, clusters } = file.transpose()?.unwrap_or_default();

        // A cluster's credentials go to brokers that were named elsewhere only if it was chosen just as expressly.
        let flagged = flags.bootstrap.is_some() || flags.command_config.is_some();
        let in_variables = environment.get("LAGTOP_BOOTSTRAP").or(environment.get("LAGTOP_COMMAND_CONFIG")).is_some();
        let cluster = chosen(flags.cluster.as_ref(), "-c", "LAGTOP_CLUSTER").or(default_cluster).filter(|cluster| {
            let outranked = flagged || purpose == Use::Recording || in_variables && cluster.level < Level::Variable;
            !cluster.items.is_empty() && (cluster.level == Level::Flag || !outranked)
        });
        let own =
            cluster.as_ref().map(|cluster| section(clusters, cluster, path.is_some())).transpose()?.unwrap_or_default();

        let mut settings = BTreeMap::new();
        let cluster_by_flag = flags.cluster.is_some();
        for key in keys::all() {
            let flag =
                key.flag.map(|(name, read)| Given { items: read(flags), origin: name.into(), level: Level::Flag });
            let variable = environment.get(&key.variable());
            let variable = variable.filter(|_| !key.per_cluster || !cluster_by_flag && purpose == Use::Cluster);
            let variable =
                variable.map(|text| Given { items: key.split(text), origin: key.variable(), level: Level::Variable });
            let in_file = own.settings.get(&key.name).or(top.settings.get(&key.name)).cloned();
            let given = flag.filter(|given| !given.items.is_empty()).or(variable).or(in_file);
            let default = Given { items: key.default, origin: "default".into(), level: Level::Default };
            settings.insert(key.name, given.unwrap_or(default));
        }
        let group_thresholds = [own.group_thresholds, top.group_thresholds].concat();
        Ok(Self { environment, file: path, cluster, settings, group_thresholds, properties: own.properties })
    }

    pub fn get(&self, name: &str) -> &Given {
        &self.settings[name]
    }

    pub fn set(&mut self, name: &str, given: Given) {
        self.settings.insert(name.into(), given);
    }

    pub fn each<T>(&self, name: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Vec<T>> {
        self.get(name).parse(name, parse)
    }

    pub fn optional<T>(&self, name: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> anyhow::Result<Option<T>> {
        Ok(self.each(name, parse)?.pop())
    }

    pub fn required<T>(&self, name: &str, parse: impl Fn(&str) -> anyhow::Result<T>) -> anyhow::Result<T> {
        self.optional(name, parse)?
            .ok_or_else(|| anyhow!("{name} ({}) is empty; give it a value", self.get(name).origin))
    }

    /// The folder of the configuration file.
    pub fn folder(&self) -> Option<PathBuf> {
        self.environment.path(&self.file.as_ref()?.items[0], None).parent().map(Path::to_owned)
    }

    /// A relative path in the file starts at the file.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        let given = self.get(name);
        let folder = self.folder().filter(|_| given.level < Level::Variable);
        Some(self.environment.path(given.items.first()?, folder.as_deref()))
    }
}

fn section(mut clusters: BTreeMap<String, Section>, cluster: &Given, has_file: bool) -> anyhow::Result<Section> {
    let name = &cluster.items[0];
    if let Some(section) = clusters.remove(name) {
        return Ok(section);
    }
    let hint = match nearest(name, clusters.keys().map(String::as_str), 2) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None if !has_file => "there is no configuration file; `lagtop config --example` prints one".into(),
        None if clusters.is_empty() => "the configuration file names none".into(),
        None => format!("the configuration file has {}", text::list(clusters.keys())),
    };
    bail!("there is no cluster `{name}` ({}); {hint}", cluster.origin)
}
