//! Real Java consumers and producers, run as threads of one JVM by `java/Clients.java`.

mod spec;

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{ChildStdin, ChildStdout, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub use spec::ConsumerSpec;

use crate::java::{Classpath, Tuning};
use crate::process::Scratch;
use crate::{DEFAULT_VERSION, Process};

const SOURCE: &str = include_str!("../../java/Clients.java");

/// The JVM is killed once this and all of its consumers and producers are dropped. Their groups are not told,
/// as after a crash.
pub struct Clients(Arc<Jvm>);

struct Jvm {
    pipes: Mutex<(ChildStdin, BufReader<ChildStdout>)>,
    started: AtomicU32,
    _process: Process,
    folder: Scratch,
}

/// Dropping it leaves the consumer running.
pub struct Consumer(Handle);

/// Dropping it leaves the producer running.
pub struct Producer(Handle);

struct Handle {
    jvm: Arc<Jvm>,
    name: u32,
}

impl Clients {
    pub fn start(bootstrap: &str) -> Self {
        let folder = Scratch::new();
        let log = File::create(folder.path().join("log")).expect("a log file");
        let classpath = Classpath::kafka(DEFAULT_VERSION).with_program("Clients", SOURCE);
        let mut java = classpath.command("Clients", Tuning::Frugal);
        let mut process = Process::start(java.arg(bootstrap).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(log));
        let pipes = Mutex::new((process.take_stdin(), BufReader::new(process.take_stdout())));
        Self(Arc::new(Jvm { pipes, started: AtomicU32::new(0), _process: process, folder }))
    }

    /// Starts a consumer. It joins its group in the background.
    pub fn consume(&self, spec: &ConsumerSpec) -> Consumer {
        Consumer(self.launch("consume", &spec.arguments()))
    }

    /// Writes `per_second` records a second to a topic, to each partition in turn.
    pub fn produce(&self, topic: &str, per_second: f64) -> Producer {
        Producer(self.launch("produce", &[topic.into(), "all".into(), nanos_per_record(per_second)]))
    }

    pub fn produce_to(&self, topic: &str, partition: i32, per_second: f64) -> Producer {
        Producer(self.launch("produce", &[topic.into(), partition.to_string(), nanos_per_record(per_second)]))
    }

    fn launch(&self, verb: &str, arguments: &[String]) -> Handle {
        let handle = Handle { jvm: self.0.clone(), name: self.0.started.fetch_add(1, Ordering::Relaxed) };
        handle.ask(verb, arguments);
        handle
    }
}

impl Consumer {
    pub fn set_time_per_record(&self, time: Duration) {
        self.0.ask("pace", &[time.as_nanos().to_string()]);
    }

    /// Stops reading one partition, as an application does while it retries a record.
    pub fn pause(&self, topic: &str, partition: i32) {
        self.0.ask("pause", &[topic.into(), partition.to_string()]);
    }

    pub fn resume(&self, topic: &str, partition: i32) {
        self.0.ask("resume", &[topic.into(), partition.to_string()]);
    }

    /// Hangs the poll loop. Heartbeats go on until `max.poll.interval.ms`.
    pub fn block(&self) {
        self.0.ask("block", &[]);
    }

    pub fn unblock(&self) {
        self.0.ask("unblock", &[]);
    }

    /// The topics and partitions that it held at its last poll.
    pub fn assignment(&self) -> BTreeSet<(String, i32)> {
        let listed = self.0.ask("assignment", &[]);
        let pairs = listed.split(',').filter_map(|pair| pair.split_once(':'));
        pairs.map(|(topic, partition)| (topic.into(), partition.parse().expect("a partition number"))).collect()
    }

    pub fn records_read(&self) -> i64 {
        self.0.count()
    }

    /// Finishes the batch in hand at full speed, commits, and closes.
    pub fn stop(self) {
        self.0.ask("stop", &[]);
    }
}

impl Producer {
    /// Returns the number of records written, once the broker has them all.
    pub fn stop(self) -> i64 {
        self.0.ask("stop", &[]);
        self.0.count()
    }
}

impl Handle {
    fn count(&self) -> i64 {
        self.ask("count", &[]).parse().expect("a count")
    }

    fn ask(&self, verb: &str, arguments: &[String]) -> String {
        let command = format!("{verb}\t{}\t{}", self.name, arguments.join("\t"));
        let mut answer = String::new();
        let exchange = {
            let (input, output) = &mut *self.jvm.pipes.lock().expect("no panic in the middle of a command");
            writeln!(input, "{command}").and_then(|()| output.read_line(&mut answer))
        };
        let Some(value) = answer.strip_prefix("ok\t") else {
            let log = fs::read_to_string(self.jvm.folder.path().join("log")).unwrap_or_default();
            panic!("the Java clients failed at {command:?} ({exchange:?}): {answer}\n{log}");
        };
        value.trim_end().into()
    }
}

fn nanos_per_record(per_second: f64) -> String {
    assert!(per_second > 0.0, "a producer needs a rate above zero; stop it instead");
    Duration::from_secs_f64(1.0 / per_second).as_nanos().to_string()
}
