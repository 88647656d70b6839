//! The settings in force, and the part of them that the collector is given.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::{Connection, Flags};
use crate::analysis::Rules;
use crate::clock::Clock;
use crate::observation::{Name, Selection, Wants};

/// This many named groups are each watched as closely as the open one.
const FEW: usize = 8;

pub struct Settings {
    pub connection: Connection,
    pub cluster_name: Name,
    pub selection: Selection,
    pub interval: Duration,
    /// Bytes of `__consumer_offsets` that may be read in an hour. Zero turns the scan off.
    pub scan_budget: u64,
    /// Bytes for the past: half for the recording ring, half for the history.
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

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ThemeName {
    #[default]
    Terminal,
    Dark,
    Light,
    Mono,
}

impl Settings {
    pub fn resolve(flags: &Flags) -> anyhow::Result<Self> {
        let connection = Connection::from_flags(flags)?;
        let zone = match flags.timezone.as_deref() {
            None => TimeZone::UTC,
            Some("local") => TimeZone::system(),
            Some(name) => TimeZone::get(name)
                .ok()
                .with_context(|| format!("`{name}` is not a time zone; write it like Europe/Berlin, UTC or local"))?,
        };
        Ok(Self {
            cluster_name: connection.bootstrap[0].as_str().into(),
            connection,
            selection: Selection {
                groups: flags.groups.iter().map(|group| group.as_str().into()).collect(),
                pattern: flags.pattern.clone(),
                ignore: None,
                topics: flags.topics.iter().map(|topic| topic.as_str().into()).collect(),
            },
            interval: flags.interval.unwrap_or(Duration::from_secs(1)),
            scan_budget: if flags.no_scan { 0 } else { 256 << 20 },
            memory_budget: 96 << 20,
            rules: Rules { offsets_retention: flags.offsets_retention, ..Rules::default() },
            look: Look { theme: flags.theme.unwrap_or_default(), ascii: flags.ascii, zone },
            redact: flags.redact,
            bell: flags.bell,
            log: flags.log.clone(),
        })
    }

    pub fn job(&self, clock: Clock) -> anyhow::Result<Job> {
        Ok(Job {
            connection: self.connection.clone(),
            cluster_name: self.cluster_name.clone(),
            selection: self.selection.clone(),
            interval: self.interval,
            settings: true,
            scan_budget: self.scan_budget,
            clock,
            aborts: 0,
            wants: Wants::default(),
        })
    }
}

/// The first line that a collector reads.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub connection: Connection,
    pub cluster_name: Name,
    pub selection: Selection,
    pub interval: Duration,
    /// Whether to read retention settings.
    pub settings: bool,
    pub scan_budget: u64,
    pub clock: Clock,
    /// How many collectors before this one were ended by librdkafka.
    pub aborts: u32,
    pub wants: Wants,
}

impl Job {
    pub fn names_few(&self) -> bool {
        self.selection.pattern.is_none() && (1..=FEW).contains(&self.selection.groups.len())
    }
}
