//! Three dashboards on one stage, one for each way of polling, and the promises that they must keep.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use rig::{PATIENCE, Signal, Terminal, send_signal};
use serde_json::Value;
use tempfile::TempDir;

use super::screen::{cell, number, row_of, shows_trouble};
use super::{RECORDS_A_SECOND, Stage, TOPIC};
use crate::support::{Lagtop, has_row};

/// Ten seconds, and room for a busy machine. The chaos run reports the times themselves.
const RECOVERY: Duration = Duration::from_secs(30);
/// About twice what the three send to a healthy cluster.
const MOST_REQUESTS_A_SECOND: f64 = 120.0;
/// The three have up to six clients, each of which may dial each broker four times at once and then once a second.
const MOST_CONNECTIONS: (f64, f64) = (72.0, 18.0);
/// A short fault is judged as if it had lasted this long, since everything is asked anew at its end.
const SHORTEST_COUNT: Duration = Duration::from_secs(5);

/// A dashboard that records, so that all it ever concluded can be read afterwards.
pub struct Dashboard {
    pub terminal: Terminal,
    folder: TempDir,
}

impl Dashboard {
    pub fn start(lagtop: &Lagtop) -> Self {
        Self::start_with(lagtop, |_| {})
    }

    fn start_with(lagtop: &Lagtop, prepare: impl Fn(&mut Command)) -> Self {
        let folder = TempDir::new().expect("a folder for the recording");
        let mut command = lagtop.command(&[]);
        prepare(command.arg("--record").arg(Self::recording(&folder)));
        Self { terminal: Terminal::start(&command, 140, 50), folder }
    }

    fn recording(folder: &TempDir) -> PathBuf {
        folder.path().join("seen.lagtop")
    }

    pub fn open(&self, group: &str) {
        self.terminal.wait_for("the group in the list", |screen| row_of(screen, group).is_some());
        self.terminal.send(&format!("/^{group}$\r"));
        self.terminal.wait_for("the filter", |screen| screen.contains(": 1 row"));
        self.terminal.send("\r");
        self.terminal.wait_for("the group's screen", |screen| screen.contains(&format!("› {group}")));
    }

    pub fn collector(&self) -> u32 {
        let [collector] = self.terminal.children()[..] else { panic!("lagtop should have one child, its collector") };
        collector
    }

    /// Quits, and returns every event since the start.
    pub fn quit(mut self) -> Vec<Value> {
        self.terminal.send("q");
        assert!(self.terminal.wait_for_exit(PATIENCE).success(), "{}", self.terminal.text());
        let recording = Self::recording(&self.folder);
        let from = recording.to_str().expect("a plain path");
        let run = Lagtop::default().run(&["events", "-o", "json", "--from", from]);
        run.printed().lines().map(|line| serde_json::from_str(line).expect("an event")).collect()
    }
}

pub struct Audience<'a> {
    stage: &'a Stage,
    /// The list of all groups.
    pub sweep: Dashboard,
    /// The subject, opened from that list.
    pub open: Dashboard,
    /// The subject, named with `-g`.
    pub named: Dashboard,
    /// The collector of each. No fault of a cluster may end one.
    collectors: [u32; 3],
    counting_since: Instant,
}

impl<'a> Audience<'a> {
    pub fn seat(stage: &'a Stage) -> Self {
        Self::seat_with(stage, &stage.lagtop(), |_| {})
    }

    pub fn seat_with(stage: &'a Stage, lagtop: &Lagtop, prepare: impl Fn(&mut Command)) -> Self {
        let [sweep, open, named] =
            [lagtop, lagtop, &lagtop.group(stage.subject())].map(|lagtop| Dashboard::start_with(lagtop, &prepare));
        open.open(stage.subject());
        let mut audience = Self { stage, sweep, open, named, collectors: [0; 3], counting_since: Instant::now() };
        audience.await_fresh();
        audience.collectors = audience.all().map(Dashboard::collector);
        stage.cluster.relay().take_traffic();
        audience.counting_since = Instant::now();
        audience
    }

    pub fn all(&self) -> [&Dashboard; 3] {
        [&self.sweep, &self.open, &self.named]
    }

    /// Both processes of each dashboard.
    pub fn processes(&self) -> Vec<u32> {
        self.all().iter().zip(self.collectors).flat_map(|(each, collector)| [each.terminal.id(), collector]).collect()
    }

    pub fn signal(&self, signal: Signal) {
        self.processes().into_iter().for_each(|process| send_signal(process, signal));
    }

    /// Waits until every screen shows what the cluster holds now, with nothing marked as unreadable.
    /// Returns how long that took after the cluster itself could say.
    #[track_caller]
    pub fn await_fresh(&self) -> Duration {
        let (stage, wire) = (self.stage, self.stage.cluster.wire());
        let gauges = stage.turn_gauges(None);
        let floor = wire.committed(stage.subject(), TOPIC).into_values().min().expect("commits");
        for partition in 0..3 {
            wire.log_end(TOPIC, partition);
        }
        let began = Instant::now();
        self.sweep.terminal.wait_within("a fresh list", RECOVERY, |screen| {
            shows_lags(screen, &gauges)
                && stage.live.iter().all(|group| row_of(screen, group).is_some_and(|row| !shows_trouble(row)))
        });
        for (name, dashboard) in [("the open group", &self.open), ("the named group", &self.named)] {
            dashboard.terminal.wait_within(&format!("{name} to be fresh"), RECOVERY, |screen| {
                // A commit and an end for each of three partitions.
                offsets(screen).filter(|offset| *offset >= floor).count() >= 6 && !shows_trouble(screen)
            });
        }
        began.elapsed()
    }

    /// Waits until every screen names `node`, with the last values still there, while the rest of the list moves on.
    #[track_caller]
    pub fn await_blind_to(&self, node: i32) {
        let broker = format!("broker {node}");
        let blames = |text: &str| shows_trouble(text) && text.to_lowercase().contains(&broker);
        let has_age = |row: &str| row.split(&broker).nth(1).is_some_and(|age| age.trim().ends_with(['s', 'm']));
        self.sweep.terminal.wait_within("the broker's name and an age", RECOVERY, |screen| {
            let row = row_of(screen, self.stage.subject());
            let lag = cell(screen, self.stage.subject(), "LAG");
            row.is_some_and(|row| blames(row) && has_age(row) && row.contains("Stable"))
                && lag.is_some_and(|lag| lag.starts_with(|c: char| c.is_ascii_digit()))
        });
        for dashboard in [&self.open, &self.named] {
            dashboard.terminal.wait_within("the broker's name and the last offsets", RECOVERY, |screen| {
                blames(screen) && offsets(screen).count() >= 6
            });
        }
        let gauges = self.stage.turn_gauges(Some(node));
        assert!(!gauges.is_empty(), "some gauge should have another coordinator");
        self.sweep.terminal.wait_within("the other brokers' groups", RECOVERY, |screen| shows_lags(screen, &gauges));
    }

    /// Waits until no screen claims to know how the live groups are, though each still shows them.
    #[track_caller]
    pub fn await_blind(&self) {
        self.sweep.terminal.wait_within("every group unknown", RECOVERY, |screen| {
            self.stage.live.iter().all(|group| row_of(screen, group).is_some_and(shows_trouble))
        });
        for dashboard in [&self.open, &self.named] {
            dashboard.terminal.wait_within("the last offsets, marked as such", RECOVERY, |screen| {
                shows_trouble(screen) && offsets(screen).count() >= 6
            });
        }
    }

    #[track_caller]
    pub fn assert_keys_answer(&self) {
        for paused in [true, false] {
            self.all().iter().for_each(|dashboard| dashboard.terminal.send(" "));
            for dashboard in self.all() {
                dashboard
                    .terminal
                    .wait_within("the key's effect", RECOVERY, |screen| screen.contains("PAUSED") == paused);
            }
        }
    }

    /// For after a gap in sight in which the consumers kept their pace. Commits seen in a lump would be a spike.
    #[track_caller]
    pub fn assert_no_spike(&self) {
        let screen = self.sweep.terminal.wait_for("the list", |screen| screen.contains("OUT/s"));
        for (group, heading) in self.stage.live.iter().flat_map(|group| [(group, "IN/s"), (group, "OUT/s")]) {
            let shown = cell(&screen, group, heading).unwrap_or_default();
            let unknown = !shown.contains(|c: char| c.is_ascii_digit());
            let sound = shown.parse::<f64>().is_ok_and(|rate| rate < RECORDS_A_SECOND * 3.0);
            assert!(unknown || sound, "{group} shows {heading} {shown}\n{screen}");
        }
    }

    /// Returns the requests a second since the last call.
    #[track_caller]
    pub fn assert_no_storm(&mut self) -> f64 {
        let traffic = self.stage.cluster.relay().take_traffic();
        let span = std::mem::replace(&mut self.counting_since, Instant::now()).elapsed();
        let requests = traffic.requests.values().sum::<u64>() as f64 / span.max(SHORTEST_COUNT).as_secs_f64();
        let most_connections = MOST_CONNECTIONS.0 + MOST_CONNECTIONS.1 * span.as_secs_f64();
        assert!(
            requests < MOST_REQUESTS_A_SECOND && traffic.connections as f64 <= most_connections,
            "in {span:?}: {traffic:?}"
        );
        requests
    }

    /// Quits, and returns every event that is untrue of consumers that never stopped, left or went back.
    pub fn leave(self) -> Vec<String> {
        assert_eq!(self.all().map(Dashboard::collector), self.collectors, "a collector was restarted");
        let is_false = |event: &Value| match event["kind"].as_str().expect("a kind") {
            "finding-raised" => event["severity"] != "note",
            "state" => event["to"] == "Empty" || event["to"] == "Dead",
            kind => ["group-gone", "group-appeared", "offsets-gone", "rewind", "skip", "topic-reset"].contains(&kind),
        };
        let events = [self.sweep, self.open, self.named].into_iter().flat_map(Dashboard::quit);
        let of_live = events.filter(|event| self.stage.live.iter().any(|group| event["group"] == **group));
        of_live.filter(is_false).map(|event| event.to_string()).collect()
    }

    /// What every test ends with, once its fault is over.
    #[track_caller]
    pub fn assert_recovers(mut self) {
        self.await_fresh();
        self.assert_no_storm();
        assert_eq!(self.leave(), [""; 0]);
    }
}

fn offsets(screen: &str) -> impl Iterator<Item = i64> {
    screen.split_whitespace().filter_map(number).filter(|offset| *offset >= super::FIRST_OFFSET)
}

fn shows_lags(screen: &str, gauges: &[(&str, i64)]) -> bool {
    gauges.iter().all(|(gauge, lag)| has_row(screen, &[gauge, &lag.to_string()]))
}
