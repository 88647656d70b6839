//! Is the group getting through its records? One backlog gets one finding, the most specific that fits.

use std::time::Duration;

use super::case::LONGEST_INTERVAL;
use super::{Case, Finding, Kind, Severity, frozen, pace};
use crate::analysis::log::Log;
use crate::analysis::{CatchUp, PartitionRow, expiry};
use crate::observation::{GroupState, Protocol, Time};
use crate::text::{count, duration, rate, rough};

const DORMANT: Duration = Duration::from_hours(24);
/// The shortest restart. Members that are back within it raise no warning.
const RESTART: Duration = Duration::from_secs(10);
const FRESH: Duration = Duration::from_mins(15);
const SILENCE: Duration = Duration::from_mins(2);

pub fn examine(case: &Case) -> Option<Finding> {
    if !case.is_consuming() {
        return no_members(case);
    }
    let mut finding = frozen::examine(case).or_else(|| pace::examine(case))?;
    let far_behind = case.rows().any(|row| case.backlog_age(row) >= case.limits.far_behind);
    if finding.severity == Severity::Warning && far_behind && !matches!(case.summary.catch_up, CatchUp::In(_)) {
        finding.severity = Severity::Critical;
    }
    Some(finding)
}

/// When a group that has had no members and no commits for a day was last at work.
pub fn dormant_since(case: &Case) -> Option<Time> {
    // A group that has consumed nothing that is still there has been idle for at least its backlog's age.
    let oldest_unread = || case.rows().filter_map(|row| row.signs.unread_since).min();
    expiry::last_activity(case.group, case.world).or_else(oldest_unread).filter(|active| case.now - *active >= DORMANT)
}

fn no_members(case: &Case) -> Option<Finding> {
    let summary = case.summary;
    let lag = summary
        .lag
        .filter(|_| summary.state == Some(GroupState::Empty) && case.rows().any(PartitionRow::has_unread))?;
    let arriving = match summary.in_rate {
        Some(input) if input > 0.0 => format!(", and {}/s keep arriving", rate(input)),
        _ => String::new(),
    };
    let unread = format!("{} records are unread{arriving}.", count(lag));
    if let Some(active) = dormant_since(case) {
        let sentence = format!("It has been idle for about {}. {unread}", rough(case.now - active));
        return Some(Finding::new(
            Kind::NoMembers,
            Severity::Note,
            "dormant",
            sentence,
            "Delete the group if nobody needs it.",
        ));
    }
    let advice = "Start its consumers, or find out why they stopped.";
    let empty_for =
        summary.state_since.filter(|_| summary.protocol != Some(Protocol::Simple)).map(|since| case.now - since);
    let Some(empty_for) = empty_for else {
        // It may be a job that commits now and then without joining, and has not done so yet.
        let age = case.rows().map(|row| case.backlog_age(row)).max()?;
        let watched = case.rows().filter_map(|row| case.still_since(row)).min().map(|since| case.detail.seen - since);
        let deserted = case.group.has_had_members() && watched >= Some(LONGEST_INTERVAL.max(case.limits.deploy_grace));
        if age < case.limits.old_backlog * 3 && !deserted {
            return None;
        }
        let sentence =
            format!("It has no members, and nothing written in the last {} is committed. {unread}", rough(age));
        return Some(Finding::new(Kind::NoMembers, Severity::Critical, "no members", sentence, advice));
    };
    let membership = &case.group.membership;
    let left = membership.departures.iter().filter(|gone| case.now - gone.left < empty_for + RESTART).count();
    let who = match left {
        0 | 1 => "The last member left".to_owned(),
        2 => "Both members left".to_owned(),
        all => format!("All {all} members left"),
    };
    let severity = match empty_for {
        span if span >= case.limits.deploy_grace => Severity::Critical,
        span if span >= RESTART => Severity::Warning,
        _ => Severity::Note,
    };
    let finding = Finding::new(
        Kind::NoMembers,
        severity,
        "no members",
        format!("{who} {} ago. {unread}", duration(empty_for)),
        advice,
    );
    Some(Finding { fresh: empty_for < FRESH, ..finding })
}

/// A caught-up group looks healthy when its producers have died.
pub fn input_stopped(case: &Case) -> Option<Finding> {
    let topics = || {
        case.group
            .reads
            .iter()
            .filter(|read| read.abandoned.is_none())
            .filter_map(|read| case.world.topics.get(&read.topic))
    };
    let logs = || topics().flat_map(|topic| &topic.logs);
    let last = logs()
        .filter(|_| case.is_consuming() && case.summary.in_rate == Some(0.0))
        .filter_map(Log::last_input)
        .max()?;
    let silent = Some(case.now - last).filter(|silent| (SILENCE..SILENCE * 30).contains(silent))?;
    let input = |from: u32, to: u32| -> f64 {
        logs().filter_map(|log| log.input_rate(last - SILENCE * from / 2, last - SILENCE * to / 2, SILENCE / 4)).sum()
    };
    // Both of the last two minutes had input, so it was not one burst.
    let steady = input(1, 0).min(input(2, 1));
    (steady * SILENCE.as_secs_f64() >= 100.0).then(|| {
        let sentence = format!("Nothing has arrived for {}, after a steady {}/s.", rough(silent), rate(steady));
        Finding::new(
            Kind::InputStopped,
            Severity::Note,
            "no input",
            sentence,
            "If that is not usual, check the producers.",
        )
    })
}
