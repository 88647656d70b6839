//! `report`'s table: the columns of `kafka-consumer-groups.sh --describe`, under each group's verdict.

use std::io::{self, Write};

use super::Report;
use crate::analysis::{CatchUp, Detail, Summary};
use crate::observation::Time;
use crate::text;

const HEADINGS: [&str; 10] = [
    "GROUP",
    "TOPIC",
    "PARTITION",
    "CURRENT-OFFSET",
    "LOG-END-OFFSET",
    "LAG",
    "LOST",
    "CONSUMER-ID",
    "HOST",
    "CLIENT-ID",
];
const LOST: usize = 6;

pub fn write(report: &Report, output: &mut impl Write) -> io::Result<()> {
    for (index, summary) in report.groups().enumerate() {
        writeln!(output, "{}# {}", if index == 0 { "" } else { "\n" }, text::harmless(&headline(summary, report.at)))?;
        for finding in &summary.findings {
            let line =
                format!("{} {}: {} {}", finding.severity.name(), finding.kind.name(), finding.summary, finding.advice);
            writeln!(output, "#   {}", text::harmless(&line))?;
        }
        write_rows(summary, &report.detail(summary), output)?;
    }
    Ok(())
}

pub(super) fn headline(summary: &Summary, now: Time) -> String {
    let uncommitted =
        (summary.never_committed > 0).then(|| format!("{} more with no commit", text::exact(summary.never_committed)));
    let is_partial = summary.problem.as_ref().is_some_and(|problem| !problem.failure.hides_commits());
    let expiry = summary.expiry.filter(crate::analysis::Expiry::is_running);
    let parts = [
        Some(summary.health.name().to_owned()),
        if summary.self_assigned {
            Some("self-assigned")
        } else {
            summary.state.map(crate::observation::GroupState::name)
        }
        .map(str::to_owned),
        summary.members.filter(|members| *members > 0).map(|members| text::plural(members as usize, "member")),
        summary.lag.map(|lag| format!("lag {}{}", text::exact(lag), if is_partial { "+?" } else { "" })),
        uncommitted,
        summary
            .behind(now)
            .filter(|age| summary.lag > Some(0) && !age.span.is_zero())
            .map(|age| format!("{age} behind")),
        if let CatchUp::In(span) = summary.catch_up {
            Some(format!("catches up in ~{}", text::rough(span)))
        } else {
            None
        },
        expiry.map(|expiry| {
            format!(
                "offsets expire {}{}",
                expiry.countdown(now),
                if expiry.retention_assumed { " (7d assumed)" } else { "" }
            )
        }),
        summary.problem.as_ref().map(|problem| problem.failure.to_string()),
    ];
    format!("{}: {}", summary.id, parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
}

fn write_rows(summary: &Summary, detail: &Detail, output: &mut impl Write) -> io::Result<()> {
    let number = |value: Option<u64>| value.map_or_else(|| "-".to_owned(), |value| value.to_string());
    let name = |name: Option<&str>| text::harmless(name.filter(|name| !name.is_empty()).unwrap_or("-")).into_owned();
    let mut rows = vec![HEADINGS.map(str::to_owned)];
    rows.extend(detail.partitions.iter().map(|row| {
        let member = row.member.map(|index| detail.members[index].member());
        [
            name(Some(&summary.id)),
            name(Some(&row.topic)),
            row.partition.to_string(),
            number(row.committed),
            number(row.end),
            number(row.lag),
            number(row.lag.map(|_| row.lost)),
            name(member.map(|member| &*member.id)),
            name(member.map(|member| &*member.host)),
            name(member.map(|member| &*member.client_id)),
        ]
    }));
    let lost = detail.partitions.iter().any(|row| row.lost > 0);
    let widths: Vec<_> =
        (0..HEADINGS.len()).map(|column| rows.iter().map(|row| text::width(&row[column])).max().unwrap_or(0)).collect();
    for row in rows.iter().filter(|_| rows.len() > 1) {
        let mut line = String::new();
        for (column, cell) in row.iter().enumerate().filter(|(column, _)| lost || *column != LOST) {
            line += cell;
            line.extend(std::iter::repeat_n(' ', widths[column] - text::width(cell) + 2));
        }
        writeln!(output, "{}", line.trim_end())?;
    }
    Ok(())
}
