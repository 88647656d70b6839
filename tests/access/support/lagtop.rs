//! Running lagtop as a user with a home folder of their own, and nothing else in the environment.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use lagtop::access::Environment;
use rig::{PATIENCE, Process};
use serde_json::Value as Json;
use tempfile::TempDir;

use super::{GROUP, KEY_PASSWORD, LAG, STORE_PASSWORD};

pub struct Home {
    folder: TempDir,
    variables: BTreeMap<String, String>,
}

#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        let home = Self { folder: TempDir::new().expect("a temporary folder"), variables: BTreeMap::new() };
        // Its presence keeps this machine's own file from being read.
        home.configure("");
        let path = home.path("");
        home.with("HOME", &path).with("PATH", "/usr/bin:/bin").with("AWS_EC2_METADATA_DISABLED", "true")
    }

    pub fn with(mut self, variable: &str, value: &str) -> Self {
        self.variables.insert(variable.into(), value.into());
        self
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        fs::create_dir_all(path.parent().expect("it is in a folder")).expect("a folder in the home");
        fs::write(path, text).expect("a file in the home");
        self.path(name)
    }

    pub fn configure(&self, toml: &str) -> String {
        self.write(".config/lagtop/lagtop.toml", toml)
    }

    pub fn environment(&self) -> Environment {
        self.variables.iter().collect()
    }

    pub fn command(&self, command: &[&str], flags: &[&str]) -> Command {
        let mut lagtop = Command::new(env!("CARGO_BIN_EXE_lagtop"));
        lagtop.args(command).args(flags).env_clear().envs(&self.variables).current_dir(self.folder.path());
        lagtop
    }

    /// Every run is also a check that none of the tests' secrets is printed.
    pub fn run(&self, command: &[&str], flags: &[&str]) -> Run {
        let output = Process::run(&mut self.command(command, flags), PATIENCE);
        let text = |bytes| String::from_utf8(bytes).expect("lagtop prints UTF-8");
        let run = Run { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) };
        for secret in [rig::PASSWORD, STORE_PASSWORD, KEY_PASSWORD, "hunter2", "MIIE", "eyJ"] {
            assert!(!run.stdout.contains(secret) && !run.stderr.contains(secret), "{secret} was printed: {run:?}");
        }
        run
    }

    pub fn report(&self, flags: &[&str]) -> Run {
        self.run(&["report", "-o", "json"], flags)
    }

    pub fn doctor(&self, flags: &[&str]) -> Run {
        self.run(&["doctor"], flags)
    }

    #[track_caller]
    pub fn expect_lag(&self, flags: &[&str]) {
        let run = self.report(&[flags, &["-g", GROUP]].concat());
        assert_eq!(run.code, Some(0), "{run:?}");
        assert_eq!(run.group(GROUP)["lag"], LAG, "{run:?}");
    }

    /// Both a report and the doctor must fail, and say each of `words`.
    #[track_caller]
    pub fn expect_fault(&self, flags: &[&str], words: &[&str]) {
        for run in [self.report(flags), self.doctor(flags)] {
            run.expect(1, words);
        }
    }
}

impl Run {
    #[track_caller]
    pub fn expect(&self, code: i32, words: &[&str]) {
        assert_eq!(self.code, Some(code), "{self:?}");
        for word in words {
            assert!(self.stdout.contains(word) || self.stderr.contains(word), "`{word}` is missing from {self:?}");
        }
    }

    #[track_caller]
    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    #[track_caller]
    pub fn group(&self, id: &str) -> Json {
        let report = self.json();
        let found = report["groups"].as_array().and_then(|groups| groups.iter().find(|group| group["id"] == id));
        found.unwrap_or_else(|| panic!("no group {id} in {self:?}")).clone()
    }
}
