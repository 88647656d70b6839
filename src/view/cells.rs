//! How each kind of value reads, the same on every screen.

use std::time::Duration;

use super::canvas::{Canvas, Span, span};
use super::table::Cell;
use super::theme::Role;
use crate::analysis::{Age, CatchUp, Finding, Health, Problem, Severity, Summary};
use crate::observation::{Cause, GroupState, Protocol, Time};
use crate::text;

/// A state is coloured for this long after it has changed.
const RECENT: Duration = Duration::from_mins(2);

pub fn health(health: Health) -> Span {
    let word = match health {
        Health::Ok => "ok",
        Health::Pending => "pend",
        Health::Unknown => "?",
        Health::Warning => "WARN",
        Health::Critical => "CRIT",
    };
    span(word, Role::of_health(health))
}

pub fn severity(severity: Severity) -> Span {
    match severity {
        Severity::Note => span("note", Role::Faint),
        Severity::Warning => health(Health::Warning),
        Severity::Critical => health(Health::Critical),
    }
}

pub fn state(summary: &Summary, now: Time, in_full: bool) -> Span {
    let name = match (summary.state, &summary.protocol) {
        _ if summary.self_assigned => return span("self-assigned", Role::Plain),
        (None, Some(Protocol::Other(_))) => "other kind",
        (None, _) => return span("", Role::Plain),
        (Some(GroupState::PreparingRebalance), _) if !in_full => "Preparing",
        (Some(GroupState::CompletingRebalance), _) if !in_full => "Completing",
        (Some(state), _) => state.name(),
    };
    let age = summary.state_since.map(|since| now - since);
    let role = match summary.state {
        _ if summary.health == Health::Unknown => Role::Faint,
        Some(state) if state.is_rebalancing() || age.is_some_and(|age| age < RECENT) => Role::of_state(state),
        _ => Role::Plain,
    };
    span(age.map_or_else(|| name.to_owned(), |age| format!("{name} {}", text::rough(age))), role)
}

pub fn protocol(summary: &Summary) -> String {
    let name = match &summary.protocol {
        None => "",
        Some(Protocol::Consumer) => "KIP-848",
        Some(protocol) => protocol.other_type().unwrap_or(protocol.name()),
    };
    let assignor = summary.assignor.as_ref().filter(|_| summary.members > Some(0));
    assignor.map_or_else(|| name.to_owned(), |assignor| format!("{name}, {assignor}"))
}

/// `66 +94?`: what has no commit stands beside the total. `66+?` has parts that could not be read.
pub fn lag(summary: &Summary) -> String {
    let known = summary.lag.map(text::count);
    let compacted = summary.topics.iter().any(|topic| topic.compacted && !topic.abandoned && topic.lag > Some(0));
    let known = known.map(|lag| if compacted { format!("≤{lag}") } else { lag });
    match (known, summary.never_committed) {
        (None, 0) => if summary.seen.is_some() { "-" } else { "" }.into(),
        (None, uncommitted) => format!("+{}?", text::count(uncommitted)),
        (Some(lag), 0) if summary.lag_complete || summary.health == Health::Unknown && is_wholly_old(summary) => lag,
        (Some(lag), 0) => format!("{lag}+?"),
        (Some(lag), uncommitted) => format!("{lag} +{}?", text::count(uncommitted)),
    }
}

/// Its coordinator is out of reach, rather than some of its partitions.
pub fn is_wholly_old(summary: &Summary) -> bool {
    summary.problem.as_ref().is_some_and(|problem| problem.failure.hides_commits())
}

fn known(text: Option<String>, role: Role) -> Cell {
    match text {
        Some(text) if text == "0" => Cell::text(text, Role::Faint),
        Some(text) => Cell::text(text, role),
        None => Cell::text("-", Role::Faint),
    }
}

pub fn count(number: Option<u64>, role: Role) -> Cell {
    known(number.map(text::count), role)
}

/// Whole, so that it can be searched for in a log.
pub fn offset(offset: Option<u64>) -> Cell {
    known(offset.map(|offset| offset.to_string()), Role::Plain)
}

pub fn rate(rate: Option<f64>, role: Role) -> Cell {
    known(rate.map(text::rate), role)
}

pub fn behind(age: Option<Age>, role: Role) -> Cell {
    known(age.map(|age| age.to_string()), if age == Some(Age::default()) { Role::Faint } else { role })
}

pub fn catch_up(catch_up: CatchUp) -> Option<String> {
    match catch_up {
        CatchUp::In(span) => Some(format!("catches up in ~{}", text::rough(span))),
        CatchUp::Never => Some("not catching up".into()),
        CatchUp::KeepingUp | CatchUp::Unknown => None,
    }
}

fn is_memberless(summary: &Summary) -> bool {
    summary.members == Some(0) && !summary.self_assigned
}

/// The finding that the list shows. While the group cannot be read, that is the news.
pub fn why(summary: &Summary, now: Time) -> Span {
    match (&summary.problem, summary.findings.first()) {
        (Some(problem), _) if summary.health == Health::Unknown => {
            let age = summary
                .seen
                .filter(|_| !matches!(problem.failure.cause, Cause::Denied | Cause::HiddenTopic))
                .map_or(String::new(), |_| format!(" {}", text::rough(now - problem.since)));
            span(format!("{}{age}", problem.failure.label()), Role::Unknown)
        }
        (_, Some(finding)) => span(&*finding.label, Role::of_severity(finding.severity)),
        _ if summary.is_missing() => span("no such group", Role::Unknown),
        _ if summary.state == Some(GroupState::Dead) => span("deleted", Role::Faint),
        _ if summary.is_share() => span("share: not read", Role::Faint),
        _ if summary.health == Health::Pending && summary.is_read => {
            span(if is_memberless(summary) { "no members?" } else { "watching" }, Role::Faint)
        }
        _ if matches!(summary.protocol, Some(Protocol::Other(_))) => span(protocol(summary), Role::Faint),
        _ => span("", Role::Plain),
    }
}

pub fn problem(problem: &Problem, now: Time) -> String {
    let advice = problem.failure.advice().map_or(String::new(), |advice| format!(" {advice}"));
    format!("{} (for {}).{advice}", text::capitalised(&problem.failure.to_string()), text::rough(now - problem.since))
}

pub fn finding(canvas: &Canvas, finding: &Finding, with_advice: bool) -> Vec<Vec<Span>> {
    let (word, role) = severity(finding.severity);
    let mut lines = canvas.paragraph(
        span(format!("{word} "), role),
        &format!("{}: {}", finding.title(), finding.summary),
        Role::Plain,
    );
    // The title takes the severity's colour.
    if let Some(first) = lines.first_mut()
        && let Some((title, rest)) = first[1].0.clone().split_once(':')
    {
        first.splice(1.., [span(format!("{title}:"), role), span(rest, Role::Plain)]);
    }
    if with_advice {
        lines.extend(canvas.paragraph(span("   → ", Role::Accent), finding.advice, Role::Plain));
    }
    lines
}

/// The group's verdict in sentences, the most important first, for as much as fits in `room` lines.
pub fn verdict(canvas: &Canvas, summary: &Summary, now: Time, room: usize) -> Vec<Vec<Span>> {
    let mut lines = Vec::new();
    if let Some(found) = &summary.problem {
        let old = if summary.seen.is_some() && is_wholly_old(summary) { " These are its last values." } else { "" };
        lines.extend(canvas.paragraph(
            span("?    ", Role::Unknown),
            &format!("{}{old}", problem(found, now)),
            Role::Plain,
        ));
    }
    let brief: Vec<_> = summary.findings.iter().map(|found| finding(canvas, found, false).len()).collect();
    for (index, found) in summary.findings.iter().enumerate() {
        let advised = finding(canvas, found, true);
        // Only the first finding's advice may push a later note off the screen.
        let reserved: usize = (index + 1..brief.len())
            .filter(|later| index > 0 || summary.findings[*later].severity > Severity::Note)
            .map(|later| brief[later])
            .sum();
        if lines.len() + advised.len() + reserved <= room {
            lines.extend(advised);
        } else if lines.len() + brief[index] <= room || found.severity > Severity::Note || lines.is_empty() {
            lines.extend(finding(canvas, found, false));
        }
    }
    let plain = match summary.health {
        _ if summary.is_missing() => "No such group exists. Check its spelling; lagtop keeps looking.",
        _ if summary.state == Some(GroupState::Dead) => "The group has been deleted. w saves the offsets that it had.",
        _ if !lines.is_empty() => "",
        _ if summary.is_share() => {
            "It is a share group, whose lag lagtop does not read. kafka-share-groups.sh shows it."
        }
        Health::Pending if summary.seen.is_none() => "Reading its offsets.",
        Health::Pending if is_memberless(summary) => {
            "It has unread records and no members, since before lagtop looked. Unless it is a job that commits without joining, it is down."
        }
        Health::Pending => {
            "It has lag, and too few commits have been seen to judge it yet. BEHIND shows meanwhile which partitions wait longest."
        }
        _ if summary.lag > Some(0) && summary.oldest_unread.is_none() => {
            "Caught up. A lag of 1 on a partition may be a transaction marker."
        }
        _ if summary.lag == Some(0) => "Caught up.",
        _ if summary.catch_up == CatchUp::KeepingUp => "Keeping up: each commit leaves only the newest records behind.",
        _ if summary.lag.is_some() => "Its commits land, and its backlog is not growing.",
        _ if is_memberless(summary) => {
            "It has no members, and no committed offsets on any topic that you may describe."
        }
        _ => "It has no committed offsets.",
    };
    let (word, role) = health(summary.health);
    lines.extend(canvas.paragraph(span(format!("{word:5}"), role), plain, Role::Plain));
    if let Some(expiry) = summary.expiry.filter(|expiry| expiry.is_running() && is_memberless(summary))
        && lines.len() < room
        && !summary.findings.iter().any(|finding| finding.kind == crate::analysis::Kind::OffsetsExpiring)
    {
        let assumed = if expiry.retention_assumed { " (a retention of 7d is assumed)" } else { "" };
        lines.extend(canvas.paragraph(
            span("     ", Role::Plain),
            &format!("Offsets expire {}{assumed}.", expiry.countdown(now)),
            Role::Faint,
        ));
    }
    lines
}
