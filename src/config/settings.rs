//! The settings in force, and the part of them that the collector is given.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use clap::ValueEnum;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::layers::{Given, Layers, Level, Use};
use super::{Flags, connection, keys, rules, span};
use crate::access::{Connection, ConnectionPlan, Environment};
use crate::analysis::Rules;
use crate::clock::Clock;
use crate::observation::{Name, Selection, Wants};

/// This many named groups are each watched as closely as the open one.
const FEW: usize = 8;
const LEAST_MEMORY: u64 = 1 << 20;

pub struct Settings {
    pub connection: ConnectionPlan,
    pub cluster_name: Name,
    pub selection: Selection,
    pub interval: Duration,
    /// Bytes of `__consumer_offsets` that may be read in an hour. Zero turns the scan off.
    pub scan_budget: u64,
    /// Bytes for the past: two thirds for the recording ring, and the rest for the history.
    pub memory_budget: usize,
    pub rules: Rules,
    pub look: Look,
    pub redact: bool,
    pub bell: bool,
    pub log: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Look {
    pub theme: ThemeName,
    pub ascii: bool,
    pub zone: TimeZone,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThemeName {
    #[default]
    Terminal,
    Dark,
    Light,
    Mono,
}

impl Settings {
    /// Reads no store and runs no command; [`Self::job`] does that.
    pub fn resolve(flags: &Flags) -> anyhow::Result<Self> {
        Self::resolve_in(flags, &Environment::current())
    }

    pub fn resolve_in(flags: &Flags, environment: &Environment) -> anyhow::Result<Self> {
        Self::from_layers(&mut Layers::gather(flags, environment, Use::Cluster)?, flags)
    }

    /// For reading a recording, to which a cluster's settings apply only if `-c` names it.
    pub fn for_recording(flags: &Flags) -> anyhow::Result<Self> {
        Self::from_layers(&mut Layers::gather(flags, &Environment::current(), Use::Recording)?, flags)
    }

    fn from_layers(layers: &mut Layers, flags: &Flags) -> anyhow::Result<Self> {
        let connection = connection::plan(layers, flags)?;
        let name = layers.cluster.as_ref().map_or(&connection.bootstrap[0], |cluster| &cluster.items[0]);
        let memory_budget = layers.required("memory_budget", |text| {
            Some(size(text)?).filter(|bytes| *bytes >= LEAST_MEMORY).context("it must be at least 1MiB")
        })?;
        Ok(Self {
            cluster_name: name.as_str().into(),
            connection,
            selection: rules::selection(layers)?,
            interval: layers.required("interval", duration)?,
            scan_budget: layers.required("scan_budget", size)?,
            memory_budget: memory_budget.try_into().unwrap_or(usize::MAX),
            rules: rules::rules(layers)?,
            look: Look::from_layers(layers)?,
            redact: layers.required("redact", switch)?,
            bell: layers.required("bell", switch)?,
            log: layers.path("log"),
        })
    }

    /// Reads the stores and fetches the secrets, which may ask the user something: call it before drawing.
    pub fn job(&self, clock: Clock) -> anyhow::Result<Job> {
        Ok(Job {
            connection: self.connection.prepare()?,
            cluster_name: self.cluster_name.clone(),
            selection: self.selection.clone(),
            interval: self.interval,
            one_look: false,
            settings: true,
            scan_budget: self.scan_budget,
            clock,

            wants: Wants::default(),
        })
    }
}

impl Look {
    fn from_layers(layers: &mut Layers) -> anyhow::Result<Self> {
        let environment = layers.environment;
        if environment.get("NO_COLOR").is_some() && layers.get("theme").level < Level::Flag {
            layers.set("theme", Given::one("mono", "NO_COLOR", Level::Variable));
        }
        if layers.get("ascii").items == ["auto"] {
            let (ascii, reason) = needs_ascii(environment);
            layers.set("ascii", Given::one(&ascii.to_string(), reason, Level::Variable));
        }
        let theme = |name: &str| ThemeName::from_str(name, true).ok().context("write terminal, dark, light or mono");
        let zone = |name: &str| match name {
            "local" => Ok(TimeZone::system()),
            _ => TimeZone::get(name)
                .ok()
                .with_context(|| format!("`{name}` is not a time zone; write it like Europe/Berlin, UTC or local")),
        };
        Ok(Self {
            theme: layers.required("theme", theme)?,
            ascii: layers.required("ascii", switch)?,
            zone: layers.required("timezone", zone)?,
        })
    }
}

/// With what decided it.
fn needs_ascii(environment: &Environment) -> (bool, &'static str) {
    // The Linux console speaks UTF-8, but its font lacks most of the glyphs.
    if environment.get("TERM") == Some("linux") {
        return (true, "TERM");
    }
    let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(|name| Some((environment.get(name)?, name)));
    locale.map_or((true, "no locale is set"), |(value, name)| {
        (!value.to_lowercase().replace('-', "").contains("utf8"), name)
    })
}

/// Each setting's name, value and origin, with secrets masked.
pub fn effective(flags: &Flags, environment: &Environment) -> anyhow::Result<Vec<[String; 3]>> {
    let mut layers = Layers::gather(flags, environment, Use::Cluster)?;
    let settings = Settings::from_layers(&mut layers, flags)?;
    let row = |name: &str, given: Option<&Given>| {
        let value = match given.map_or(&[][..], |given| &given.items) {
            [] => "(none)".into(),
            // Its arguments may hold a client secret.
            [_] if name == "token_command" => "********".into(),
            items => items.join(", "),
        };
        [name.to_owned(), value, given.map_or("default".into(), |given| given.origin.clone())]
    };
    let mut rows = vec![row("config", layers.file.as_ref()), row("cluster", layers.cluster.as_ref())];
    rows.extend(keys::all().iter().map(|key| row(&key.name, Some(layers.get(&key.name)))));
    for rule in &layers.group_thresholds {
        let groups = rule["match"].items.concat();
        let thresholds = rule.iter().filter(|(name, _)| *name != "match");
        rows.extend(thresholds.map(|(name, given)| row(&format!("thresholds.{name} for {groups}"), Some(given))));
    }
    rows.extend(settings.connection.properties.masked());
    Ok(rows)
}

pub(super) fn duration(text: &str) -> anyhow::Result<Duration> {
    span(text).map_err(|reason| anyhow!(reason))
}

fn switch(text: &str) -> anyhow::Result<bool> {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("write true or false"),
    }
}

fn size(text: &str) -> anyhow::Result<u64> {
    const UNITS: &[(&str, u64)] = &[
        ("", 1),
        ("B", 1),
        ("kB", 1000),
        ("MB", 1_000_000),
        ("GB", 1_000_000_000),
        ("KiB", 1 << 10),
        ("MiB", 1 << 20),
        ("GiB", 1 << 30),
    ];
    let text = text.trim();
    let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let unit = UNITS.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit.trim()));
    let bytes = unit.and_then(|(_, bytes)| number.parse::<u64>().ok()?.checked_mul(*bytes));
    bytes.context("write a whole number of bytes, like 500MB or 256MiB")
}

/// The first line that a collector reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub connection: Connection,
    pub cluster_name: Name,
    pub selection: Selection,
    pub interval: Duration,
    /// Only the outcome is wanted, so nothing is refreshed, and groups are judged only once it is all there.
    pub one_look: bool,
    /// Whether to read retention settings.
    pub settings: bool,
    pub scan_budget: u64,
    pub clock: Clock,

    pub wants: Wants,
}

impl Job {
    pub fn names_few(&self) -> bool {
        self.selection.pattern.is_none() && (1..=FEW).contains(&self.selection.groups.len())
    }
}
