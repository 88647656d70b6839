//! `report -o json`. Field names are part of the interface; what is not known is null.

use std::io::{self, Write};

use serde::Serialize;

use super::{Gap, Report, rounded};
use crate::analysis::{self, Age, CatchUp, Detail, EventKind, Summary};
use crate::calendar::Calendar;
use crate::observation::{GroupState, Protocol, Time};

const VERSION: u32 = 1;

#[derive(Serialize)]
struct Head<'a> {
    version: u32,
    time: String,
    cluster: Cluster<'a>,
    complete: bool,
    problems: Vec<Gap>,
}

#[derive(Serialize)]
struct Cluster<'a> {
    id: Option<&'a str>,
    brokers: Option<usize>,
}

#[derive(Serialize)]
struct Group<'a> {
    id: &'a str,
    protocol: Option<&'static str>,
    protocol_type: Option<&'a str>,
    state: Option<&'static str>,
    self_assigned: bool,
    assignor: Option<&'a str>,
    coordinator: Option<i32>,
    health: &'static str,
    state_since: Option<String>,
    data_age_seconds: Option<f64>,
    lag: Option<u64>,
    lag_complete: bool,
    never_committed: Option<u64>,
    lost: Option<u64>,
    behind_seconds: Option<f64>,
    behind_is_lower_bound: bool,
    in_per_second: Option<f64>,
    out_per_second: Option<f64>,
    catch_up_seconds: Option<f64>,
    expiry: Option<Expiry>,
    records_expire_at: Option<String>,
    records_retention_known: bool,
    members: Vec<Member<'a>>,
    partitions: Vec<Partition<'a>>,
    findings: Vec<Finding<'a>>,
    events: Vec<Event<'a>>,
}

#[derive(Serialize)]
struct Member<'a> {
    id: &'a str,
    client_id: &'a str,
    host: &'a str,
    instance_id: Option<&'a str>,
    partitions: Option<usize>,
    lag: Option<u64>,
    assignment_readable: bool,
    target: Option<Vec<String>>,
}

#[derive(Serialize)]
struct Partition<'a> {
    topic: &'a str,
    partition: u32,
    start: Option<u64>,
    committed: Option<u64>,
    end: Option<u64>,
    lag: Option<u64>,
    lost: Option<u64>,
    never_committed: Option<u64>,
    behind_seconds: Option<f64>,
    behind_is_lower_bound: bool,
    member: Option<&'a str>,
    abandoned: bool,
    compacted: bool,
    expiry: Option<Expiry>,
}

#[derive(Serialize)]
struct Expiry {
    earliest: String,
    latest: String,
    exact: bool,
    retention_seconds: u64,
    retention_assumed: bool,
}

#[derive(Serialize)]
struct Finding<'a> {
    kind: &'static str,
    severity: &'static str,
    summary: &'a str,
    advice: &'static str,
    member: Option<&'a str>,
    topic: Option<&'a str>,
    partition: Option<u32>,
}

#[derive(Serialize)]
pub struct Event<'a> {
    time: String,
    group: &'a str,
    kind: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    from: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    to: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finding: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    severity: Option<&'static str>,
    summary: &'a str,
}

impl<'a> Event<'a> {
    pub fn new(event: &'a analysis::Event, calendar: &Calendar) -> Self {
        let states = if let EventKind::State { from, to } = event.kind { Some((from.name(), to.name())) } else { None };
        let (from, to) = states.unzip();
        let (finding, severity) = event.kind.finding().map(|(kind, severity)| (kind.name(), severity.name())).unzip();
        Self {
            time: calendar.rfc3339(event.time),
            group: &event.group,
            kind: event.kind.name(),
            from,
            to,
            finding,
            severity,
            summary: &event.summary,
        }
    }
}

/// One group to a line, written as it is worked out, so that memory does not grow with the cluster.
pub fn write(report: &Report, output: &mut impl Write) -> io::Result<()> {
    let (cluster, problems) = (report.cluster.cluster.as_ref(), report.gaps());
    let cluster = Cluster {
        id: cluster.and_then(|cluster| cluster.id.as_deref()),
        brokers: cluster.map(|cluster| cluster.brokers.len()),
    };
    let head = Head {
        version: VERSION,
        time: report.calendar.rfc3339(report.at),
        cluster,
        complete: problems.is_empty(),
        problems,
    };
    let mut line = Vec::new();
    serialise(&head, &mut line)?;
    line.pop();
    line.extend(br#","groups":["#);
    for (index, summary) in report.groups().enumerate() {
        line.extend(if index == 0 { &b"\n"[..] } else { b",\n" });
        serialise(&group(report, summary, &report.detail(summary)), &mut line)?;
        output.write_all(&line)?;
        line.clear();
    }
    line.extend(b"\n]}\n");
    output.write_all(&line)
}

/// JSON allows characters that a terminal would act on, so those are escaped too.
pub fn serialise(value: &impl Serialize, bytes: &mut Vec<u8>) -> io::Result<()> {
    let start = bytes.len();
    serde_json::to_writer(&mut *bytes, value)?;
    if !bytes[start..].is_ascii() || bytes[start..].contains(&0x7f) {
        for letter in String::from_utf8_lossy(&bytes.split_off(start)).chars() {
            if crate::text::is_unsafe(letter) {
                letter.encode_utf16(&mut [0; 2]).iter().try_for_each(|unit| write!(bytes, "\\u{unit:04x}"))?;
            } else {
                write!(bytes, "{letter}")?;
            }
        }
    }
    Ok(())
}

fn seconds(age: Option<Age>) -> Option<f64> {
    age.map(|age| rounded(age.span.as_secs_f64()))
}

fn expiry(expiry: Option<analysis::Expiry>, calendar: &Calendar, now: Time) -> Option<Expiry> {
    expiry.filter(analysis::Expiry::is_running).map(|expiry| Expiry {
        earliest: calendar.rfc3339(expiry.earliest(now)),
        latest: calendar.rfc3339(expiry.latest(now)),
        exact: expiry.exact,
        retention_seconds: expiry.retention.as_secs(),
        retention_assumed: expiry.retention_assumed,
    })
}

fn group<'a>(report: &'a Report, summary: &'a Summary, detail: &'a Detail) -> Group<'a> {
    let (calendar, now) = (&report.calendar, report.at);
    let events = report.history.past(&summary.id).map_or(&[][..], |past| past.events_until(now));
    Group {
        id: &summary.id,
        protocol: summary.protocol.as_ref().map(Protocol::name),
        protocol_type: summary.protocol.as_ref().and_then(Protocol::other_type),
        state: summary.state.map(GroupState::name),
        self_assigned: summary.self_assigned,
        assignor: summary.assignor.as_deref(),
        coordinator: summary.coordinator.map(|broker| broker.0),
        health: if summary.is_read { summary.health } else { summary.health.max(analysis::Health::Unknown) }.name(),
        state_since: summary.state_since.map(|since| calendar.rfc3339(since)),
        data_age_seconds: summary.seen.map(|seen| rounded((now - seen).as_secs_f64())),
        lag: summary.lag,
        lag_complete: summary.lag_complete,
        never_committed: summary.seen.map(|_| summary.never_committed),
        lost: summary.seen.map(|_| summary.lost),
        behind_seconds: seconds(summary.behind(now)),
        behind_is_lower_bound: summary.behind(now).is_some_and(|age| age.at_least),
        in_per_second: summary.in_rate.map(rounded),
        out_per_second: summary.out_rate.map(rounded),
        catch_up_seconds: match summary.catch_up {
            CatchUp::KeepingUp => Some(0.0),
            CatchUp::In(span) => Some(rounded(span.as_secs_f64())),
            CatchUp::Unknown | CatchUp::Never => None,
        },
        expiry: expiry(summary.expiry, calendar, now),
        records_expire_at: summary.record_loss.map(|loss| calendar.rfc3339(loss.at)),
        records_retention_known: summary.retention_known,
        members: detail.members.iter().map(member).collect(),
        partitions: detail.partitions.iter().map(|row| partition(row, detail, calendar, now)).collect(),
        findings: summary.findings.iter().map(finding).collect(),
        events: events.iter().map(|event| Event::new(event, calendar)).collect(),
    }
}

fn member(row: &analysis::MemberRow) -> Member<'_> {
    let member = row.member();
    let spelled = |(topic, partitions): &(_, Vec<u32>)| {
        partitions.iter().map(|partition| format!("{topic}:{partition}")).collect::<Vec<_>>()
    };
    Member {
        id: &member.id,
        client_id: &member.client_id,
        host: &member.host,
        instance_id: member.instance_id.as_deref(),
        partitions: member.assignment.as_ref().map(|_| member.partition_count()),
        lag: row.lag,
        assignment_readable: member.assignment.is_some(),
        target: member.target.as_ref().map(|target| target.iter().flat_map(spelled).collect()),
    }
}

fn partition<'a>(row: &'a analysis::PartitionRow, detail: &'a Detail, calendar: &Calendar, now: Time) -> Partition<'a> {
    Partition {
        topic: &row.topic,
        partition: row.partition,
        start: row.start,
        committed: row.committed,
        end: row.end,
        lag: row.lag,
        lost: row.end.map(|_| row.lost),
        never_committed: row.end.map(|_| row.never_committed),
        behind_seconds: seconds(row.behind(detail.seen)),
        behind_is_lower_bound: row.oldest_unread.is_some_and(|oldest| oldest.at_latest),
        member: row.member.map(|index| &*detail.members[index].member().id),
        abandoned: row.abandoned,
        compacted: row.compacted,
        expiry: expiry(row.expiry.filter(analysis::Expiry::has_early_end), calendar, now),
    }
}

fn finding(finding: &analysis::Finding) -> Finding<'_> {
    Finding {
        kind: finding.kind.name(),
        severity: finding.severity.name(),
        summary: &finding.summary,
        advice: finding.advice,
        member: finding.member.as_deref(),
        topic: finding.partition.as_ref().map(|at| &*at.topic),
        partition: finding.partition.as_ref().map(|at| at.partition),
    }
}
