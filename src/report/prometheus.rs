//! Prometheus's text format. Unknown values and deleted groups leave no series.

use std::io::{self, Write};

use super::{Report, rounded};
use crate::analysis::{CatchUp, Expiry, Health, PartitionRow, Summary};
use crate::observation::{GroupState, Time};

pub struct Metric<T: 'static> {
    pub name: &'static str,
    pub help: &'static str,
    value: fn(&T, Time) -> Option<f64>,
}

const fn metric<T>(name: &'static str, help: &'static str, value: fn(&T, Time) -> Option<f64>) -> Metric<T> {
    Metric { name, help, value }
}

/// Only what is current: an old value is not a measurement.
fn fresh(summary: &Summary) -> Option<&Summary> {
    Some(summary).filter(|summary| summary.problem.is_none() && summary.is_read)
}

fn until(deadline: Time, now: Time) -> f64 {
    (deadline - now).as_secs_f64()
}

#[rustfmt::skip]
const OF_GROUPS: &[Metric<Summary>] = &[
    metric("lagtop_group_lag", "Unread offsets over the partitions that have a commit.", |group, _| Some(fresh(group)?.lag? as f64)),
    metric("lagtop_group_never_committed", "Offsets on partitions that have no commit.", |group, _| Some(fresh(group)?.never_committed as f64)),
    metric("lagtop_group_lost", "Offsets that were deleted before they were read.", |group, _| Some(fresh(group)?.lost as f64)),
    metric("lagtop_group_behind_seconds", "Age of the oldest unread record, or a lower bound on it.", |group, now| Some(fresh(group)?.behind(now)?.span.as_secs_f64())),
    metric("lagtop_group_catch_up_seconds", "Time until the slowest member has no lag, while it is gaining.", |group, _| match fresh(group)?.catch_up {
        CatchUp::KeepingUp => Some(0.0),
        CatchUp::In(span) => Some(span.as_secs_f64()),
        CatchUp::Unknown | CatchUp::Never => None,
    }),
    metric("lagtop_group_members", "Members of the group.", |group, _| fresh(group)?.members.map(f64::from)),
    metric("lagtop_group_rebalances_total", "Rebalances seen since lagtop started; a minimum.", |group, _| Some(group.rebalances.into())),
    metric("lagtop_group_offsets_expiry_earliest_seconds", "Time until the first offset may expire.", |group, now| {
        Some(until(group.expiry.filter(|expiry| expiry.is_running() && expiry.has_early_end())?.earliest(now), now))
    }),
    metric("lagtop_group_offsets_expiry_latest_seconds", "Time until the first offset has expired at the latest.", |group, now| Some(until(group.expiry.filter(Expiry::is_running)?.latest(now), now))),
    metric("lagtop_group_record_loss_seconds", "Time until the oldest unread record is due for deletion.", |group, now| Some(until(fresh(group)?.record_loss?.at, now))),
    metric("lagtop_group_data_age_seconds", "Time since the group's commits were last read.", |group, now| Some(until(now, group.seen?))),
];

#[rustfmt::skip]
const OF_PARTITIONS: &[Metric<PartitionRow>] = &[
    metric("lagtop_partition_lag", "Unread offsets on one partition.", |row, _| Some(row.lag? as f64)),
    metric("lagtop_partition_behind_seconds", "Age of the oldest unread record on one partition.", |row, seen| Some(row.behind(seen)?.span.as_secs_f64())),
    metric("lagtop_partition_committed_offset", "The group's committed offset.", |row, _| Some(row.committed? as f64)),
    metric("lagtop_partition_end_offset", "The partition's high watermark.", |row, _| Some(row.end? as f64)),
];

/// Characters that a terminal would act on are spelled out, and not all made `?`: two names must stay two series.
fn label(value: &str) -> String {
    let spell = |letter: char| {
        if letter.is_control() && letter != '\n' { letter.escape_unicode().to_string() } else { letter.into() }
    };
    let value = if value.contains(char::is_control) { &value.chars().map(spell).collect::<String>() } else { value };
    value.replace('\\', r"\\").replace('"', "\\\"").replace('\n', r"\n")
}

fn head(output: &mut impl Write, name: &str, help: &str) -> io::Result<()> {
    writeln!(
        output,
        "# HELP {name} {help}\n# TYPE {name} {}",
        if name.ends_with("_total") { "counter" } else { "gauge" }
    )
}

/// `now` may be later than the report's last tick, and then the data's age says so.
pub fn write(report: &Report, now: Time, partitions: bool, output: &mut impl Write) -> io::Result<()> {
    head(output, "lagtop_complete", "1 when everything that lag depends on could be read.")?;
    writeln!(output, "lagtop_complete {}", u8::from(report.gaps().is_empty()))?;
    if let Some(heard) = report.history.heard() {
        head(output, "lagtop_data_age_seconds", "Time since the cluster last answered.")?;
        writeln!(output, "lagtop_data_age_seconds {}", until(now, heard))?;
    }
    let alive = report.groups().filter(|summary| summary.state != Some(GroupState::Dead));
    let groups: Vec<_> = alive.map(|summary| (format!("group=\"{}\"", label(&summary.id)), summary)).collect();
    for Metric { name, help, value } in OF_GROUPS {
        head(output, name, help)?;
        for (group, value) in groups.iter().filter_map(|(group, summary)| Some((group, value(summary, now)?))) {
            writeln!(output, "{name}{{{group}}} {}", rounded(value))?;
        }
    }
    head(output, "lagtop_group_state", "1 for the group's state.")?;
    for (group, state) in groups.iter().filter_map(|(group, summary)| Some((group, fresh(summary)?.state?))) {
        writeln!(output, "lagtop_group_state{{{group},state=\"{}\"}} 1", state.name())?;
    }
    head(output, "lagtop_group_health", "1 for the group's health: ok, pending, unknown, warning or critical.")?;
    for (group, summary) in &groups {
        let health = if summary.is_read { summary.health } else { summary.health.max(Health::Unknown) };
        writeln!(output, "lagtop_group_health{{{group},health=\"{}\"}} 1", health.name())?;
    }
    head(output, "lagtop_group_finding", "1 for each finding that the group has.")?;
    for (group, finding) in
        groups.iter().flat_map(|(group, summary)| summary.findings.iter().map(move |finding| (group, finding)))
    {
        writeln!(
            output,
            "lagtop_group_finding{{{group},finding=\"{}\",severity=\"{}\"}} 1",
            finding.kind.name(),
            finding.severity.name()
        )?;
    }
    head(output, "lagtop_topic_lag", "A group's unread offsets on one topic that it still reads.")?;
    for (group, summary) in groups.iter().filter(|(_, summary)| fresh(summary).is_some()) {
        for (topic, lag) in
            summary.topics.iter().filter(|topic| !topic.abandoned).filter_map(|topic| Some((&topic.name, topic.lag?)))
        {
            writeln!(output, "lagtop_topic_lag{{{group},topic=\"{}\"}} {lag}", label(topic))?;
        }
    }
    if partitions { write_partitions(report, &groups, output) } else { Ok(()) }
}

/// A metric's series must stand together, so each is gathered apart.
fn write_partitions(
    report: &Report,
    groups: &[(String, &std::sync::Arc<Summary>)],
    output: &mut impl Write,
) -> io::Result<()> {
    let mut series = vec![Vec::new(); OF_PARTITIONS.len()];
    for (group, summary) in groups.iter().filter(|(_, summary)| summary.health != Health::Unknown) {
        let detail = report.detail(summary);
        for row in detail.partitions.iter().filter(|row| row.failure.is_none()) {
            let labels = format!("{group},topic=\"{}\",partition=\"{}\"", label(&row.topic), row.partition);
            for (metric, lines) in OF_PARTITIONS.iter().zip(&mut series) {
                (metric.value)(row, detail.seen)
                    .map_or(Ok(()), |value| writeln!(lines, "{}{{{labels}}} {}", metric.name, rounded(value)))?;
            }
        }
    }
    OF_PARTITIONS
        .iter()
        .zip(series)
        .try_for_each(|(metric, lines)| head(output, metric.name, metric.help).and_then(|()| output.write_all(&lines)))
}
