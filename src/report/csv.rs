//! CSV: a row for each partition, and the file from which Kafka's own tool resets offsets.

use std::io::{self, Write};

use super::{Report, rounded};
use crate::observation::TopicOffsets;
use crate::text;

const HEADINGS: &str = "time,group,state,health,topic,partition,start,committed,end,lag,lost,behind_seconds,member,client_id,host,abandoned";

/// A spreadsheet runs a cell that starts with one of these as a formula, unless an apostrophe comes first.
fn field(name: &str) -> String {
    let name = text::harmless(name);
    let guard = if name.trim_start().starts_with(['=', '+', '-', '@']) { "'" } else { "" };
    if name.contains([',', '"', ';']) {
        format!("\"{guard}{}\"", name.replace('"', "\"\""))
    } else {
        format!("{guard}{name}")
    }
}

fn number(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn write(report: &Report, output: &mut impl Write) -> io::Result<()> {
    writeln!(output, "{HEADINGS}")?;
    let time = report.calendar.rfc3339(report.at);
    for summary in report.groups() {
        let detail = report.detail(summary);
        let group = format!(
            "{time},{},{},{}",
            field(&summary.id),
            summary.state.map_or("", |state| state.name()),
            summary.health.name()
        );
        if detail.partitions.is_empty() {
            writeln!(output, "{group},,,,,,,,,,,,")?;
        }
        for row in &detail.partitions {
            let member = row.member.map(|index| detail.members[index].member());
            let member = member.map_or_else(
                || ",,".to_owned(),
                |member| [&*member.id, &member.client_id, &member.host].map(field).join(","),
            );
            let offsets = [row.start, row.committed, row.end, row.lag, row.end.map(|_| row.lost)].map(number).join(",");
            let behind = number(row.behind(detail.seen).map(|age| rounded(age.span.as_secs_f64())));
            writeln!(
                output,
                "{group},{},{},{offsets},{behind},{member},{}",
                field(&row.topic),
                row.partition,
                row.abandoned
            )?;
        }
    }
    Ok(())
}

/// Brokers allow only letters, digits, `.`, `_` and `-` in the name of a topic that has offsets.
pub fn reset_file(topics: &[TopicOffsets]) -> String {
    let lines = topics.iter().flat_map(|topic| {
        topic
            .offsets
            .iter()
            .map(|(partition, offset)| format!("{},{partition},{offset}\n", text::harmless(&topic.topic)))
    });
    lines.collect()
}
