//! Plays out every way in which offsets expire, side by side, and notes what lagtop foretold and what the broker did.
//!
//! Unlike other scenes this one follows the clock, since when a member leaves is the very thing under test.
//!
//! | Second | Step |
//! |---|---|
//! | 0 | every group commits |
//! | 30 | the early leavers go, and two groups commit again; then lagtop is asked |
//! | 70 | lagtop is asked about the groups that are still Stable, whose commits are now older than the retention |
//! | 80 | the late leavers go; then lagtop is asked again |

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, SystemTime};

use rig::{ClassicGroup, Cluster, ConsumerMember, Member, Wire, until};

use super::{RETENTION, describe_only};
use crate::support::{Lagtop, Run};

const TOPIC: &str = "timeline.main";
const OTHER_TOPIC: &str = "timeline.other";

/// One group's offset on one topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub group: &'static str,
    pub topic: &'static str,
    /// The second at which Kafka's rules make it expire.
    pub due: u64,
}

pub const CLASSIC_EARLY: Row = Row { group: "timeline-classic-early", topic: TOPIC, due: 90 };
pub const CLASSIC_LATE: Row = Row { group: "timeline-classic-late", topic: TOPIC, due: 140 };
pub const CLASSIC_UNSUBSCRIBED: Row = Row { group: "timeline-classic-stable", topic: OTHER_TOPIC, due: 60 };
const CLASSIC_RECOMMITTED: Row = Row { group: "timeline-classic-recommitted", topic: TOPIC, due: 60 };
pub const SIMPLE_NEGLECTED: Row = Row { group: "timeline-simple", topic: OTHER_TOPIC, due: 60 };
const SIMPLE_RECOMMITTED: Row = Row { group: "timeline-simple", topic: TOPIC, due: 90 };
const KIP_848_EARLY: Row = Row { group: "timeline-kip848-early", topic: TOPIC, due: 60 };
pub const KIP_848_LATE: Row = Row { group: "timeline-kip848-late", topic: TOPIC, due: 80 };
const KIP_848_UNSUBSCRIBED: Row = Row { group: "timeline-kip848-stable", topic: OTHER_TOPIC, due: 60 };

const CLASSIC_ROWS: [Row; 6] =
    [CLASSIC_EARLY, CLASSIC_LATE, CLASSIC_UNSUBSCRIBED, CLASSIC_RECOMMITTED, SIMPLE_NEGLECTED, SIMPLE_RECOMMITTED];
const KIP_848_ROWS: [Row; 3] = [KIP_848_EARLY, KIP_848_LATE, KIP_848_UNSUBSCRIBED];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Protocols {
    ClassicOnly,
    Both,
}

/// An offset went at some moment between these two.
#[derive(Clone, Copy, Debug)]
pub struct Deletion {
    pub last_seen: SystemTime,
    pub gone_by: SystemTime,
}

/// Reports from two lagtops that started at the same moment, knowing nothing of what went before.
pub struct Forecast {
    pub exact: Run,
    pub describe_only: Run,
}

pub struct Timeline {
    pub start: SystemTime,
    pub deletions: BTreeMap<Row, Deletion>,
    /// From a lagtop with only Describe that watched the early leavers go.
    pub watched: Run,
    pub while_stable: Run,
    after_early_leavers: Forecast,
    after_late_leavers: Forecast,
}

/// Members that are yet to leave.
struct Leavers {
    classic: ClassicGroup,
    kip_848: Option<ConsumerMember>,
}

impl Timeline {
    pub fn play(kafka: &Cluster, protocols: Protocols) -> Self {
        let wire = kafka.wire();
        let (start, early, late) = stage(wire, protocols);
        let rows = CLASSIC_ROWS.iter().chain(KIP_848_ROWS.iter().filter(|_| protocols == Protocols::Both));
        let all_powerful = Lagtop::on(kafka).matching("^timeline-");
        let restricted = describe_only(kafka).matching("^timeline-").flags(&["--offsets-retention", "1m"]);
        let forecast = || Forecast { exact: all_powerful.run_report(), describe_only: restricted.run_report() };
        let at_second = |second| {
            thread::sleep((start + Duration::from_secs(second)).duration_since(SystemTime::now()).unwrap_or_default());
        };

        thread::scope(|scope| {
            let witnesses: Vec<_> = rows.map(|&row| (row, scope.spawn(move || witness(wire, row)))).collect();
            let watched = scope.spawn(|| restricted.flags(&["--for", "45s"]).run_report());

            at_second(30);
            early.leave();
            for row in [CLASSIC_RECOMMITTED, SIMPLE_RECOMMITTED] {
                wire.commit(row.group, row.topic, [6]);
            }
            let after_early_leavers = forecast();

            at_second(70);
            let while_stable = all_powerful.run_report();

            at_second(80);
            late.leave();
            let after_late_leavers = forecast();

            let deletions = witnesses.into_iter().map(|(row, witness)| (row, witness.join().expect("a deletion")));
            let watched = watched.join().expect("a report");
            Self {
                start,
                deletions: deletions.collect(),
                watched,
                while_stable,
                after_early_leavers,
                after_late_leavers,
            }
        })
    }

    /// The first forecast made once the row's clock was running.
    pub fn forecast(&self, row: Row) -> &Forecast {
        if row == CLASSIC_LATE { &self.after_late_leavers } else { &self.after_early_leavers }
    }
}

impl Leavers {
    fn leave(self) {
        self.classic.leave_all();
        if let Some(member) = self.kip_848 {
            member.leave();
        }
    }
}

/// Forms the groups first, which takes a while, so that all commits fall within a moment of the returned start.
fn stage(wire: &Wire, protocols: Protocols) -> (SystemTime, Leavers, Leavers) {
    wire.create_topics(&[TOPIC, OTHER_TOPIC], 1, 1, &[]);
    let [early, late, stable, recommitted] = [CLASSIC_EARLY, CLASSIC_LATE, CLASSIC_UNSUBSCRIBED, CLASSIC_RECOMMITTED]
        .map(|row| wire.classic_group(row.group, [Member::new("app").owns(TOPIC, [0])]));
    let modern = KIP_848_ROWS.map(|row| {
        let mut member =
            (protocols == Protocols::Both).then(|| wire.join_consumer_group(row.group, "app", &[TOPIC]))?;
        ConsumerMember::reconcile(&mut [&mut member]);
        Some(member)
    });
    for topic in [TOPIC, OTHER_TOPIC] {
        wire.produce(topic, [10]);
    }

    let start = SystemTime::now();
    for group in [&early, &late, &stable, &recommitted] {
        group.commit(TOPIC, [5]);
    }
    stable.commit(OTHER_TOPIC, [5]);
    recommitted.leave_all();
    for row in [SIMPLE_NEGLECTED, SIMPLE_RECOMMITTED] {
        wire.commit(row.group, row.topic, [5]);
    }
    for (row, member) in KIP_848_ROWS.iter().zip(&modern) {
        if let Some(member) = member {
            member.commit(row.topic, [5]);
        }
    }

    let [modern_early, modern_late, _stays] = modern;
    (start, Leavers { classic: early, kip_848: modern_early }, Leavers { classic: late, kip_848: modern_late })
}

fn witness(wire: &Wire, row: Row) -> Deletion {
    let mut last_seen = None;
    until(&format!("{row:?} to expire"), RETENTION * 3, || {
        let asked = SystemTime::now();
        let gone = wire.committed(row.group, row.topic).is_empty();
        if !gone {
            last_seen = Some(asked);
        }
        gone
    });
    Deletion { last_seen: last_seen.expect("an offset to begin with"), gone_by: SystemTime::now() }
}
