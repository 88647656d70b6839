//! Starting lagtop, cut off from the configuration of whoever runs the tests.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{env, fs};

use rig::{Cluster, PASSWORD, Process, Terminal};

use super::Report;
use super::events::Events;

/// Longer than any `--for` in these tests.
const LONGEST_RUN: Duration = Duration::from_mins(3);

/// The flags that say which cluster and groups to look at.
#[derive(Clone, Default)]
pub struct Lagtop {
    flags: Vec<String>,
}

#[derive(Debug)]
pub struct Run {
    pub status: ExitStatus,
    pub stdout: String,
    pub stderr: String,
}

impl Lagtop {
    pub fn at(bootstrap: &str) -> Self {
        Self { flags: vec!["-b".into(), bootstrap.into()] }
    }

    pub fn on(cluster: &Cluster) -> Self {
        Self::at(&cluster.bootstrap())
    }

    pub fn as_user(cluster: &Cluster, user: &str) -> Self {
        Self::at(&cluster.sasl_bootstrap())
            .flags(&["-X", "security.protocol=SASL_PLAINTEXT", "-X", "sasl.mechanism=PLAIN"])
            .flags(&["-X", &format!("sasl.username={user}"), "-X", &format!("sasl.password={PASSWORD}")])
    }

    pub fn flags(&self, flags: &[&str]) -> Self {
        Self { flags: self.flags.iter().cloned().chain(flags.iter().map(ToString::to_string)).collect() }
    }

    pub fn group(&self, id: &str) -> Self {
        self.flags(&["-g", id])
    }

    pub fn matching(&self, pattern: &str) -> Self {
        self.flags(&["--match", pattern])
    }

    pub fn command(&self, subcommand: &[&str]) -> Command {
        let empty = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-config");
        fs::create_dir_all(&empty).expect("an empty configuration folder");
        // Another build can stand in, such as one with a sanitizer.
        let mut command = Command::new(env::var_os("LAGTOP_BINARY").unwrap_or(env!("CARGO_BIN_EXE_lagtop").into()));
        command.args(subcommand).args(&self.flags).env("XDG_CONFIG_HOME", empty);
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"LAGTOP_")) {
            command.env_remove(name);
        }
        command
    }

    pub fn run(&self, subcommand: &[&str]) -> Run {
        let output = Process::run(&mut self.command(subcommand), LONGEST_RUN);
        let text = |bytes| String::from_utf8(bytes).expect("lagtop prints UTF-8");
        Run { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    pub fn run_report(&self) -> Run {
        self.run(&["report", "-o", "json"])
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        self.run_report().report()
    }

    #[track_caller]
    pub fn report_after(&self, watching: &str) -> Report {
        self.flags(&["--for", watching]).report()
    }

    pub fn events(&self) -> Events {
        Events::start(&mut self.command(&["events", "-o", "json"]))
    }

    pub fn dashboard(&self) -> Terminal {
        Terminal::start(&self.command(&[]), 80, 24)
    }
}

impl Run {
    /// The standard output of a run that must have succeeded.
    #[track_caller]
    pub fn printed(&self) -> &str {
        assert!(self.status.success(), "lagtop ended with {}\n{}\n{}", self.status, self.stderr, self.stdout);
        &self.stdout
    }

    #[track_caller]
    pub fn report(&self) -> Report {
        match serde_json::from_str(self.printed()) {
            Ok(report) => report,
            Err(error) => panic!("lagtop printed no valid report: {error}\n{}", self.stdout),
        }
    }
}
