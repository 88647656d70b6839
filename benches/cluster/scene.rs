//! The cluster that is measured, and the three programs that read it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use rig::{ClassicGroup, Cluster, Fleet, Member};

use crate::measure;

static KADM: LazyLock<PathBuf> = LazyLock::new(|| {
    let binary = Path::new(env!("CARGO_TARGET_TMPDIR")).join("kadm");
    let mut go = Command::new("go");
    go.args(["build", "-o"]).arg(&binary).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/benches/cluster/kadm"));
    assert!(go.status().expect("Go is installed").success());
    binary
});

pub struct Scene {
    pub kafka: Cluster,
    pub fleet: Fleet,
    /// The tenth of the groups that read the first tenth of the topics, with the members of those that have any.
    pub movers: Vec<(usize, Option<ClassicGroup>)>,
}

pub struct Traffic {
    pub requests: u64,
    pub bytes: u64,
}

impl Scene {
    pub fn empty() -> Self {
        let kafka = Cluster::builder().nodes(3).full_speed().setting("log.index.size.max.bytes", "65536").start();
        kafka.relay().set_round_trip(Duration::from_millis(20));
        kafka.relay().stop_logging();
        Self { kafka, fleet: Fleet::new(0, 0), movers: Vec::new() }
    }

    /// Each group commits on two topics of 12 partitions. Half are Stable with three members, and half have none.
    pub fn with_fleet(groups: usize, topics: usize) -> Self {
        let mut scene = Self { fleet: Fleet::new(groups, topics), ..Self::empty() };
        let wire = scene.kafka.wire();
        for first in (0..groups).step_by(topics) {
            wire.fleet(&Fleet { groups: first + topics / 10..(first + topics).min(groups), ..scene.fleet.clone() });
            for number in first..first + topics / 10 {
                let owned = |index: i32| {
                    let member = Member::new(&format!("app-{index}"));
                    scene
                        .fleet
                        .topics_of(number)
                        .iter()
                        .fold(member, |member, topic| member.owns(topic, (index..12).step_by(3)))
                };
                let mover = (
                    number,
                    (number % 2 == 0).then(|| wire.classic_group(&Fleet::group_name(number), (0..3).map(owned))),
                );
                scene.commit(&mover, &scene.fleet.commits_of(number));
                scene.movers.push(mover);
            }
        }
        scene.warm_up();
        scene
    }

    /// The brokers' JIT compilers favour whichever program ran last, so both run.
    pub fn warm_up(&self) {
        for _ in 0..4 {
            measure::run(self.kadm(3, &[]));
            measure::run(self.lagtop(&["report", "--no-scan", "--timeout", "60s"]));
        }
    }

    pub fn commit(&self, (number, members): &(usize, Option<ClassicGroup>), offsets: &[i64]) {
        for topic in self.fleet.topics_of(*number) {
            match members {
                Some(group) => group.commit(&topic, offsets.to_vec()),
                None => self.kafka.wire().commit(&Fleet::group_name(*number), &topic, offsets.to_vec()),
            }
        }
    }

    /// What has crossed the relay since this was last called.
    pub fn take_traffic(&self) -> Traffic {
        let traffic = self.kafka.relay().take_traffic();
        Traffic { requests: traffic.requests.values().sum(), bytes: traffic.request_bytes + traffic.reply_bytes }
    }

    pub fn lagtop(&self, arguments: &[&str]) -> Command {
        let mut command = measure::lagtop(arguments);
        command.args(["-b", &self.kafka.relayed_bootstrap()]);
        command
    }

    pub fn kadm(&self, calls: usize, groups: &[&str]) -> Command {
        let mut command = Command::new(&*KADM);
        command.arg(self.kafka.relayed_bootstrap()).arg(calls.to_string()).args(groups);
        command
    }

    pub fn kafkas_tool(&self, group: &str) -> Command {
        let mut command = self.kafka.tools().command("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand");
        command.args(["--bootstrap-server", &self.kafka.relayed_bootstrap(), "--describe", "--group", group]);
        command
    }
}

/// Each of kadm's calls: its total lag, and how long it took.
pub fn kadm_calls(output: &str) -> Vec<(u64, Duration)> {
    let call = |line: &str| {
        let numbers: Vec<u64> = line.split(' ').map(|number| number.parse().expect("a number")).collect();
        (numbers[1], Duration::from_micros(numbers[2]))
    };
    output.lines().map(call).collect()
}

pub fn total_lag(json: &str) -> u64 {
    let report: serde_json::Value = serde_json::from_str(json).expect("a report");
    report["groups"].as_array().expect("groups").iter().map(|group| group["lag"].as_u64().expect("a lag")).sum()
}
