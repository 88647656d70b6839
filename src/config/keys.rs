//! Every setting: its name in the file, its default, and its flag. Its variable is its name after `LAGTOP_`.

use std::time::Duration;

use clap::ValueEnum;
use clap::builder::PossibleValue;

use super::Flags;
use crate::analysis::{Rules, Thresholds};

pub struct Key {
    pub name: String,
    pub default: Vec<String>,
    pub is_list: bool,
    /// It says where credentials go or which groups are meant, so in the file it belongs to one cluster.
    pub per_cluster: bool,
    pub flag: Option<(&'static str, FromFlags)>,
}

type FromFlags = fn(&Flags) -> Vec<String>;
type Field = fn(&mut Thresholds) -> &mut Duration;

pub const THRESHOLDS: &[(&str, Field)] = &[
    ("behind", |all| &mut all.behind),
    ("frozen", |all| &mut all.frozen),
    ("old_backlog", |all| &mut all.old_backlog),
    ("far_behind", |all| &mut all.far_behind),
    ("deploy_grace", |all| &mut all.deploy_grace),
    ("expiry_warning", |all| &mut all.expiry_warning),
    ("expiry_critical", |all| &mut all.expiry_critical),
];

/// In the order in which `lagtop config` prints them.
pub fn all() -> Vec<Key> {
    let mut keys = vec![
        key("bootstrap", "localhost:9092").list().per_cluster().flag("-b", |flags| text(flags.bootstrap.as_ref())),
        key("command_config", "").per_cluster().flag("--command-config", |flags| text(flags.command_config.as_ref())),
        key("map", "").list().per_cluster().flag("--map", |flags| flags.map.clone()),
        key("socks5", "").per_cluster().flag("--socks5", |flags| text(flags.socks5.as_ref())),
        key("token_command", "").per_cluster().flag("--token-command", |flags| text(flags.token_command.as_ref())),
        key("groups", "").list().per_cluster().flag("-g", |flags| flags.groups.clone()),
        key("match", "").per_cluster().flag("--match", |flags| text(flags.pattern.as_ref())),
        key("topics", "").list().per_cluster().flag("-t", |flags| flags.topics.clone()),
        key("ignore", "").list(),
        key("throwaway", Rules::THROWAWAY).list(),
        key("timeout", "10s").flag("--timeout", |flags| time(flags.timeout)),
        key("interval", "1s").flag("--interval", |flags| time(flags.interval)),
        key("offsets_retention", "").flag("--offsets-retention", |flags| time(flags.offsets_retention)),
        key("scan_budget", "256MiB").flag("--no-scan", |flags| text(flags.no_scan.then_some(0))),
        key("memory_budget", "96MiB"),
        key("theme", "terminal").flag("--theme", |flags| {
            text(flags.theme.and_then(|theme| theme.to_possible_value()).as_ref().map(PossibleValue::get_name))
        }),
        key("ascii", "auto").flag("--ascii", |flags| switch(flags.ascii)),
        key("timezone", "UTC").flag("--timezone", |flags| text(flags.timezone.as_ref())),
        key("bell", "false").flag("--bell", |flags| switch(flags.bell)),
        key("redact", "false").flag("--redact", |flags| switch(flags.redact)),
        key("log", "").flag("--log", |flags| text(flags.log.as_ref().map(|path| path.display()))),
    ];
    keys.extend(THRESHOLDS.iter().map(|(name, field)| {
        key(&format!("thresholds.{name}"), &humantime::format_duration(*field(&mut Thresholds::default())).to_string())
    }));
    keys
}

fn key(name: &str, default: &str) -> Key {
    let default = text((!default.is_empty()).then_some(default));
    Key { name: name.into(), default, is_list: false, per_cluster: false, flag: None }
}

impl Key {
    fn list(self) -> Self {
        Self { is_list: true, ..self }
    }

    fn per_cluster(self) -> Self {
        Self { per_cluster: true, ..self }
    }

    fn flag(self, name: &'static str, read: FromFlags) -> Self {
        Self { flag: Some((name, read)), ..self }
    }

    pub fn variable(&self) -> String {
        format!("LAGTOP_{}", self.name.to_uppercase().replace('.', "_"))
    }

    /// A pattern may have commas of its own, so its variable holds one item.
    pub fn split(&self, variable: &str) -> Vec<String> {
        if self.is_list && self.per_cluster {
            variable.split(',').map(|item| item.trim().to_owned()).collect()
        } else {
            vec![variable.to_owned()]
        }
    }
}

fn text(value: Option<impl ToString>) -> Vec<String> {
    value.into_iter().map(|value| value.to_string()).collect()
}

fn time(span: Option<Duration>) -> Vec<String> {
    text(span.map(humantime::format_duration))
}

fn switch(on: bool) -> Vec<String> {
    text(on.then_some(true))
}
