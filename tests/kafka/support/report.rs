//! `lagtop report -o json` as a script would read it. These types share nothing with lagtop's own, so a renamed
//! field fails here. Counts are unsigned, so a negative one does too.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::de::Error;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Deserialize)]
pub struct Report {
    pub version: u32,
    pub time: Time,
    pub complete: bool,
    pub groups: Vec<Group>,
}

#[derive(Debug, Deserialize)]
pub struct Group {
    pub id: String,
    pub protocol: String,
    pub protocol_type: Option<String>,
    pub state: Option<String>,
    pub assignor: Option<String>,
    pub coordinator: Option<i32>,
    pub health: String,
    pub lag: Option<u64>,
    pub never_committed: Option<u64>,
    pub lost: Option<u64>,
    pub behind_seconds: Option<f64>,
    pub behind_is_lower_bound: Option<bool>,
    pub expiry: Option<Expiry>,
    pub records_expire_at: Option<Time>,
    pub members: Vec<Member>,
    pub partitions: Vec<Partition>,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Deserialize)]
pub struct Member {
    pub id: String,
    pub client_id: String,
    pub host: String,
    pub instance_id: Option<String>,
    pub partitions: Option<u64>,
    pub lag: Option<u64>,
    pub target: Option<Vec<String>>,
    pub assignment_readable: bool,
}

#[derive(Debug, Deserialize)]
pub struct Partition {
    pub topic: String,
    #[serde(rename = "partition")]
    pub number: i32,
    pub start: Option<u64>,
    pub committed: Option<u64>,
    pub end: Option<u64>,
    pub lag: Option<u64>,
    pub lost: Option<u64>,
    pub never_committed: Option<u64>,
    pub member: Option<String>,
    pub abandoned: bool,
    pub compacted: Option<bool>,
    pub expiry: Option<Expiry>,
}

#[derive(Debug, Deserialize)]
pub struct Finding {
    pub kind: String,
    pub severity: String,
    pub summary: String,
    pub member: Option<String>,
    pub topic: Option<String>,
    pub partition: Option<i32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
pub struct Expiry {
    pub earliest: Time,
    pub latest: Time,
    pub exact: bool,
    pub retention_seconds: f64,
    pub retention_assumed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Time(pub SystemTime);

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let time: jiff::Timestamp = String::deserialize(deserializer)?.parse().map_err(D::Error::custom)?;
        Ok(Self(UNIX_EPOCH + Duration::from_millis(time.as_millisecond() as u64)))
    }
}

impl Report {
    #[track_caller]
    pub fn group(&self, id: &str) -> &Group {
        found(self.groups.iter().find(|group| group.id == id), id, self)
    }

    pub fn ids(&self) -> Vec<&str> {
        self.groups.iter().map(|group| group.id.as_str()).collect()
    }
}

impl Group {
    #[track_caller]
    pub fn member(&self, client_id: &str) -> &Member {
        found(self.members.iter().find(|member| member.client_id == client_id), client_id, self)
    }

    #[track_caller]
    pub fn partition(&self, topic: &str, number: i32) -> &Partition {
        let row = self.partitions.iter().find(|row| row.topic == topic && row.number == number);
        found(row, &format!("{topic}:{number}"), self)
    }

    #[track_caller]
    pub fn finding(&self, kind: &str) -> &Finding {
        found(self.findings.iter().find(|finding| finding.kind == kind), kind, self)
    }

    pub fn has_finding(&self, kind: &str) -> bool {
        self.findings.iter().any(|finding| finding.kind == kind)
    }

    /// The kinds of its findings that are worse than a note.
    pub fn alarms(&self) -> Vec<&str> {
        self.findings.iter().filter(|each| each.severity != "note").map(|each| each.kind.as_str()).collect()
    }

    /// One figure from each partition, all of which must be known.
    #[track_caller]
    pub fn column(&self, figure: impl Fn(&Partition) -> Option<u64>) -> Vec<u64> {
        found(self.partitions.iter().map(figure).collect(), "a figure on every partition", self)
    }
}

#[track_caller]
fn found<T>(item: Option<T>, what: &str, within: &impl std::fmt::Debug) -> T {
    let Some(item) = item else { panic!("lagtop did not report {what} in {within:#?}") };
    item
}
