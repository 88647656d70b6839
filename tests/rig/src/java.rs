//! Kafka's jars, and JVMs that run them.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::{PATIENCE, Process, cache};

pub const DEFAULT_VERSION: &str = "4.3.0";

const POM: &str = include_str!("../java/pom.xml");
const DOWNLOAD_TIME: Duration = Duration::from_mins(20);

/// How a JVM trades start-up against peak speed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tuning {
    Frugal,
    FullSpeed,
}

#[derive(Clone, Debug)]
pub struct Classpath(OsString);

impl Classpath {
    /// The broker, clients and tools of one Kafka version, fetched on first use.
    pub fn kafka(version: &str) -> Self {
        let jars = cache::folder(&format!("kafka-{version}"), POM, |folder| download(version, folder));
        Self(jars.join("*").into())
    }

    /// This classpath and the class `name`, compiled from `source` on first use.
    pub fn with_program(mut self, name: &str, source: &str) -> Self {
        let classes = cache::folder(name, source, |folder| {
            let file = folder.join(format!("{name}.java"));
            fs::write(&file, source).expect("a source file in the cache");
            let mut javac = Command::new("javac");
            javac.args(["--release", "17", "-proc:none", "-cp"]).arg(&self.0).arg("-d").arg(folder).arg(file);
            succeed(&mut javac, PATIENCE);
        });
        self.0.push(":");
        self.0.push(classes);
        self
    }

    pub fn command(&self, main_class: &str, tuning: Tuning) -> Command {
        let mut java = Command::new("java");
        java.args(match tuning {
            Tuning::Frugal => ["-Xmx512m", "-XX:TieredStopAtLevel=1"],
            Tuning::FullSpeed => ["-Xmx2g", "-XX:TieredStopAtLevel=4"],
        });
        // A killed JVM would leave its performance data behind in the temporary folder.
        java.args(["-XX:+UseSerialGC", "-XX:-UsePerfData", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]);
        java.arg("-cp").arg(&self.0).arg(main_class);
        java
    }
}

fn download(version: &str, folder: &Path) {
    let pom = folder.join("pom.xml");
    fs::write(&pom, POM).expect("a file in the cache");
    let mut maven = Command::new("mvn");
    maven.args(["--quiet", "--batch-mode", "--strict-checksums", "dependency:copy-dependencies", "--file"]).arg(pom);
    maven.arg(format!("-Dkafka.version={version}")).arg(format!("-DoutputDirectory={}", folder.display()));
    succeed(&mut maven, DOWNLOAD_TIME);
}

/// Runs a command that must succeed, and returns its standard output.
pub fn succeed(command: &mut Command, timeout: Duration) -> String {
    let output = Process::run(command, timeout);
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} ended with {}\n{stdout}\n{stderr}", output.status);
    stdout.into_owned()
}
