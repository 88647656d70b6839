//! A running `lagtop events -o json`.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::{Duration, Instant};

use rig::Process;
use serde::Deserialize;

/// Longer than the slowest finding takes to be sure.
const LONGEST_WAIT: Duration = Duration::from_secs(150);

#[derive(Clone, Debug, Deserialize)]
pub struct Event {
    pub group: String,
    pub kind: String,
    pub finding: Option<String>,
    pub severity: Option<String>,
}

pub struct Events {
    lines: Receiver<String>,
    seen: Vec<String>,
    _process: Process,
}

impl Events {
    pub(super) fn start(command: &mut Command) -> Self {
        let mut process = Process::start(command.stdin(Stdio::null()).stdout(Stdio::piped()));
        let output = BufReader::new(process.take_stdout());
        let (sender, lines) = mpsc::channel();
        thread::spawn(move || output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { lines, seen: Vec::new(), _process: process }
    }

    /// Waits for the next event of a kind, passing over the others.
    #[track_caller]
    pub fn await_kind(&mut self, kind: &str) -> Event {
        self.next(kind, |event| event.kind == kind)
    }

    #[track_caller]
    pub fn await_finding(&mut self, finding: &str) -> Event {
        self.next(finding, |event| event.kind == "finding-raised" && event.finding.as_deref() == Some(finding))
    }

    #[track_caller]
    fn next(&mut self, what: &str, accept: impl Fn(&Event) -> bool) -> Event {
        let deadline = Instant::now() + LONGEST_WAIT;
        loop {
            let line = match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => line,
                Err(error) => panic!("lagtop never told of {what} ({error}). It printed:\n{}", self.seen.join("\n")),
            };
            let event = serde_json::from_str(&line).unwrap_or_else(|error| panic!("not an event: {error}\n{line}"));
            self.seen.push(line);
            if accept(&event) {
                return event;
            }
        }
    }
}
