//! `lagtop check`: one verdict for all that is watched, in the manner of a monitoring plugin.

use std::io::{self, Write};
use std::sync::Arc;

use super::{Report, table};
use crate::analysis::{CatchUp, Family, Health, Severity, Summary};
use crate::observation::GroupState;
use crate::text;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Ok = 0,
    Warning = 1,
    Critical = 2,
    Unknown = 3,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// No finding this severe or worse.
    Healthy(Severity),
    CaughtUp,
}

pub fn is_caught_up(summary: &Summary) -> bool {
    let troubled = summary
        .findings
        .iter()
        .any(|finding| finding.kind.family() != Family::Retention && finding.severity > Severity::Note);
    let reading = summary.state == Some(GroupState::Stable) || summary.self_assigned;
    // Until a commit covers them, records on partitions with no commit are a backlog like any other.
    reading && !troubled && summary.lag_complete && summary.lag.is_none_or(|_| summary.catch_up == CatchUp::KeepingUp)
}

/// One share group must not leave a whole cluster unknown for good. The headline counts those that are left out.
fn judged<'a>(report: &Report<'a>) -> impl Iterator<Item = &'a Arc<Summary>> + use<'a> {
    report.groups().filter(|summary| !summary.is_share())
}

/// Kafka hides commits on topics that may not be described, so a group with nothing to show may be far behind.
fn named_in_vain<'a>(report: &Report<'a>) -> impl Iterator<Item = String> + use<'a> {
    let named = report.named;
    report.groups().filter(move |summary| named.contains(&summary.id)).filter_map(|summary| match summary.state {
        _ if summary.is_share() => Some(format!("{} is a share group, whose lag is not read", summary.id)),
        Some(GroupState::Empty) if summary.is_read && summary.topics.is_empty() => {
            Some(format!("{} has no members, and no commits on any topic that you may describe", summary.id))
        }
        _ => None,
    })
}

/// What could not be seen is unknown, never ok. A finding that was seen outranks that.
pub fn status(report: &Report, goal: Goal) -> Status {
    let any = |health| judged(report).any(|summary| summary.health == health);
    let unseen = !report.gaps().is_empty()
        || report.missing().next().is_some()
        || judged(report).next().is_none()
        || named_in_vain(report).next().is_some();
    match goal {
        Goal::CaughtUp if !unseen && judged(report).all(|summary| is_caught_up(summary)) => Status::Ok,
        _ if any(Health::Critical) => Status::Critical,
        Goal::CaughtUp if unseen => Status::Unknown,
        Goal::CaughtUp => Status::Warning,
        Goal::Healthy(least) if least <= Severity::Warning && any(Health::Warning) => Status::Warning,
        Goal::Healthy(_) if unseen || any(Health::Pending) || any(Health::Unknown) => Status::Unknown,
        Goal::Healthy(_) => Status::Ok,
    }
}

pub fn write(report: &Report, goal: Goal, output: &mut impl Write) -> io::Result<()> {
    let status = status(report, goal);
    let word = ["OK", "WARNING", "CRITICAL", "UNKNOWN"][status as usize];
    let is_amiss =
        |summary: &Summary| if goal == Goal::CaughtUp { !is_caught_up(summary) } else { summary.health != Health::Ok };
    let mut amiss: Vec<_> = judged(report).filter(|summary| is_amiss(summary)).collect();
    amiss.sort_by_key(|summary| (std::cmp::Reverse(summary.health), summary.rank()));
    let missing = report.missing().map(|group| format!("group {group} does not exist"));
    let gaps: Vec<_> =
        missing.chain(named_in_vain(report)).chain(report.gaps().into_iter().map(|gap| gap.message)).collect();
    let named = amiss.iter().map(|summary| {
        match summary.findings.first().filter(|finding| finding.severity > Severity::Note) {
            Some(finding) => format!("{} ({})", summary.id, finding.label),
            None if goal == Goal::CaughtUp => format!("{} (not caught up)", summary.id),
            None => format!("{} ({})", summary.id, summary.health.name()),
        }
    });
    let (total, shares) = (judged(report).count(), report.groups().filter(|summary| summary.is_share()).count());
    let total = text::plural(total, "group");
    let besides =
        if shares > 0 { format!("; {} not judged", text::plural(shares, "share group")) } else { String::new() };
    let headline = match gaps.first() {
        Some(gap) if status == Status::Unknown || amiss.is_empty() => gap.clone(),
        _ if !amiss.is_empty() => format!("{} of {total}: {}", amiss.len(), text::list(named)),
        _ if status == Status::Unknown => "no consumer group matches".to_owned(),
        _ => format!("{total} {}", if goal == Goal::CaughtUp { "caught up" } else { "healthy" }),
    };
    // Monitoring systems read what follows a `|` as performance data.
    let mut line = |text: String| writeln!(output, "{}", text::harmless(&text).replace('|', "¦"));
    line(format!("{word}: {headline}{besides}"))?;
    for summary in amiss {
        line(table::headline(summary, report.at))?;
        for finding in &summary.findings {
            line(format!(
                "  {} {}: {} {}",
                finding.severity.name(),
                finding.kind.name(),
                finding.summary,
                finding.advice
            ))?;
        }
    }
    gaps.into_iter().filter(|gap| *gap != headline).try_for_each(line)
}
