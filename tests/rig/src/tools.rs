//! Kafka's own command-line tools: the reference that lagtop's figures are compared with.

use std::collections::BTreeMap;
use std::process::Command;

use crate::PATIENCE;
use crate::java::{Classpath, Tuning, succeed};

const CONSUMER_GROUPS: &str = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";

pub struct Tools {
    classpath: Classpath,
    bootstrap: String,
}

/// A row of `kafka-consumer-groups.sh --describe`. A dash there is `None` here.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct OffsetRow {
    pub group: String,
    pub topic: String,
    pub partition: i32,
    pub committed: Option<i64>,
    pub end: Option<i64>,
    pub lag: Option<i64>,
    pub member_id: Option<String>,
    /// Without the slash that Java puts before an address.
    pub host: Option<String>,
    pub client_id: Option<String>,
}

/// A row of `kafka-consumer-groups.sh --describe --state`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateRow {
    pub coordinator: i32,
    pub assignor: Option<String>,
    pub state: String,
    pub members: usize,
}

impl Tools {
    pub(crate) fn new(classpath: Classpath, bootstrap: String) -> Self {
        Self { classpath, bootstrap }
    }

    /// Any of the tools, with no arguments yet.
    pub fn command(&self, main_class: &str) -> Command {
        self.classpath.command(main_class, Tuning::Frugal)
    }

    /// Runs `kafka-consumer-groups.sh` on this cluster and returns what it prints.
    pub fn consumer_groups(&self, arguments: &[&str]) -> String {
        let mut tool = self.command(CONSUMER_GROUPS);
        let printed = succeed(tool.args(["--bootstrap-server", &self.bootstrap]).args(arguments), PATIENCE);
        // The tool reports its failures on standard output, and can still exit with 0.
        assert!(!printed.contains("Error:"), "kafka-consumer-groups {arguments:?} failed\n{printed}");
        printed
    }

    /// Sorted by group, topic and partition.
    pub fn offsets(&self, groups: &[&str]) -> Vec<OffsetRow> {
        let mut rows: Vec<_> = self.describe("--offsets", groups).iter().map(|line| parse_offsets(line)).collect();
        rows.sort();
        rows
    }

    pub fn states(&self, groups: &[&str]) -> BTreeMap<String, StateRow> {
        self.describe("--state", groups).iter().map(|line| parse_state(line)).collect()
    }

    fn describe(&self, view: &str, groups: &[&str]) -> Vec<String> {
        let mut arguments = vec!["--describe", view];
        arguments.extend(groups.iter().flat_map(|group| ["--group", group]));
        let is_row = |line: &&str| line.split_whitespace().next().is_some_and(|first| groups.contains(&first));
        self.consumer_groups(&arguments).lines().filter(is_row).map(String::from).collect()
    }
}

fn parse_offsets(line: &str) -> OffsetRow {
    let cells: Vec<_> = line.split_whitespace().collect();
    let [group, topic, partition, committed, end, lag, member_id, host, client_id] = cells[..] else {
        panic!("not a row of offsets: {line}");
    };
    let number = |cell| given(cell).map(|text| text.parse().expect("an offset"));
    OffsetRow {
        group: group.into(),
        topic: topic.into(),
        partition: partition.parse().expect("a partition number"),
        committed: number(committed),
        end: number(end),
        lag: number(lag),
        member_id: given(member_id),
        host: given(host.trim_start_matches('/')),
        client_id: given(client_id),
    }
}

fn parse_state(line: &str) -> (String, StateRow) {
    let cells: Vec<_> = line.split_whitespace().collect();
    // Kafka 3 leaves the assignor's cell blank where Kafka 4 prints a dash.
    let [group, _address, coordinator, ref assignor @ .., state, members] = cells[..] else {
        panic!("not a row of states: {line}");
    };
    let row = StateRow {
        coordinator: coordinator.trim_matches(['(', ')']).parse().expect("a node id"),
        assignor: assignor.first().and_then(|cell| given(cell)),
        state: state.into(),
        members: members.parse().expect("a number of members"),
    };
    (group.into(), row)
}

fn given(cell: &str) -> Option<String> {
    (cell != "-").then(|| cell.into())
}
