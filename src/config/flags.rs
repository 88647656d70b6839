//! The flags that every command takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use regex::Regex;

use super::ThemeName;

#[derive(Default, Args)]
#[expect(clippy::struct_excessive_bools, reason = "each is a switch on the command line")]
pub struct Flags {
    /// Brokers to start from [default: localhost:9092]
    #[arg(short, long = "bootstrap-server", value_name = "HOST:PORT,...", global = true, help_heading = "Connection")]
    pub bootstrap: Option<String>,
    /// Client properties: the file that Kafka's own tools, librdkafka or kcat take
    #[arg(long, value_name = "FILE", global = true, help_heading = "Connection")]
    pub command_config: Option<String>,
    /// One client property; repeat for more
    #[arg(short = 'X', value_name = "KEY=VALUE", global = true, help_heading = "Connection")]
    pub properties: Vec<String>,
    /// A named cluster from the configuration file
    #[arg(short, long, value_name = "NAME", global = true, help_heading = "Connection")]
    pub cluster: Option<String>,
    /// The configuration file [default: ~/.config/lagtop/lagtop.toml]
    #[arg(long, value_name = "FILE", global = true, help_heading = "Connection")]
    pub config: Option<String>,
    /// Reach the broker that advertises one address at another; repeat for more
    #[arg(long, value_name = "HOST:PORT=HOST:PORT", global = true, help_heading = "Connection")]
    pub map: Vec<String>,
    /// Reach every broker through this proxy, such as that of ssh -D
    #[arg(long, value_name = "HOST:PORT", global = true, help_heading = "Connection")]
    pub socks5: Option<String>,
    /// A shell command that prints an OAUTHBEARER token
    #[arg(long, value_name = "COMMAND", global = true, help_heading = "Connection")]
    pub token_command: Option<String>,
    /// How long to wait for a broker [default: 10s]
    #[arg(long, value_name = "DURATION", value_parser = span, global = true, help_heading = "Connection")]
    pub timeout: Option<Duration>,

    /// Watch this group, even if no broker lists it; repeat for more
    #[arg(short, long = "group", value_name = "ID", global = true, help_heading = "Groups")]
    pub groups: Vec<String>,
    /// Watch the groups whose ids contain a match
    #[arg(long = "match", value_name = "REGEX", global = true, help_heading = "Groups")]
    pub pattern: Option<Regex>,
    /// Watch only groups that read this topic; repeat for more
    #[arg(short, long = "topic", value_name = "NAME", global = true, help_heading = "Groups")]
    pub topics: Vec<String>,

    /// How often to refresh named, open and visible groups [default: 1s]
    #[arg(long, value_name = "DURATION", value_parser = span, global = true, help_heading = "Polling")]
    pub interval: Option<Duration>,
    /// The brokers' offsets.retention.minutes, for when it cannot be read [default: 7d, marked as assumed]
    #[arg(long, value_name = "DURATION", value_parser = span, global = true, help_heading = "Polling")]
    pub offsets_retention: Option<Duration>,
    /// Never read __consumer_offsets; deadlines are then ranges
    #[arg(long, global = true, help_heading = "Polling")]
    pub no_scan: bool,

    /// Replace cluster, group, topic, client and host names everywhere
    #[arg(long, global = true, help_heading = "Output")]
    pub redact: bool,
    /// Draw with ASCII only [default: when the locale is not UTF-8]
    #[arg(long, global = true, help_heading = "Output")]
    pub ascii: bool,
    /// Colours [default: terminal, or mono with NO_COLOR]
    #[arg(long, value_name = "NAME", ignore_case = true, global = true, help_heading = "Output")]
    pub theme: Option<ThemeName>,
    /// The zone of times on the screen, such as Europe/Berlin or local [default: UTC]
    #[arg(long, value_name = "ZONE", global = true, help_heading = "Output")]
    pub timezone: Option<String>,
    /// Ring the terminal's bell when a group turns critical
    #[arg(long, global = true, help_heading = "Output")]
    pub bell: bool,
    /// Append the client's log to this file
    #[arg(long, value_name = "FILE", global = true, help_heading = "Output")]
    pub log: Option<PathBuf>,
}

/// A humantime duration within what any setting can sensibly be.
pub fn span(text: &str) -> Result<Duration, String> {
    let span =
        humantime::parse_duration(text.trim()).map_err(|error| format!("{error}; write it like 500ms, 10s or 7d"))?;
    let sensible = Duration::from_millis(50)..=Duration::from_hours(100 * 365 * 24);
    if sensible.contains(&span) { Ok(span) } else { Err("it must be between 50ms and 100 years".into()) }
}
