//! Commits land, but leave more behind each time: is it one member, one partition, or the input?

use std::time::Duration;

use super::case::median;
use super::frozen::is_frozen;
use super::{Case, Finding, Kind, Severity};
use crate::analysis::measure::Totals;
use crate::analysis::{CatchUp, MemberRow, PartitionRow};
use crate::observation::Time;
use crate::text::{count, duration, rate, rough};

const HOT: f64 = 3.0;
const RISEN: f64 = 1.3;
const SKEWED: f64 = 0.8;
const BASELINE: Duration = Duration::from_mins(5);
const SHORTEST_SPAN: Duration = Duration::from_secs(5);

pub fn examine(case: &Case) -> Option<Finding> {
    let read = |row: &&PartitionRow| {
        row.member.is_some() || case.detail.members.iter().all(|member| member.partitions.is_empty())
    };
    let behind: Vec<_> = case.rows().filter(read).filter(|row| is_behind(case, row)).collect();
    let Some(&worst) = behind.iter().max_by_key(|row| row.lag) else {
        return skew(case, Severity::Note);
    };
    // The input's history says why only if the backlog was seen to begin.
    let onset = behind
        .iter()
        .filter(|row| row.signs.slipped > Duration::ZERO || row.moved.is_some())
        .filter_map(|row| row.signs.calm_at)
        .min();
    let input = Input { case, onset };
    let strained: Vec<_> =
        case.detail.members.iter().filter(|member| case.rows_of(member).any(|row| is_strained(case, row))).collect();
    let gaining =
        matches!(case.summary.catch_up, CatchUp::In(_)) && behind.iter().all(|row| row.signs.slipped < case.tolerance);
    let cause = || {
        hot_partition(&input, worst).or_else(|| surge(&input, &behind)).or_else(|| slow_member(case, &strained, worst))
    };
    let cause = (!gaining).then(cause).flatten();
    cause.or_else(|| skew(case, Severity::Warning)).or_else(|| Some(falling_behind(case)))
}

fn is_behind(case: &Case, row: &PartitionRow) -> bool {
    let signs = &row.signs;
    // A burst also leaves old records behind, but its reader has fewer at each commit, whichever partition waits.
    let gaining = || {
        case.owner(row).is_some_and(|owner| {
            matches!(owner.catch_up, CatchUp::In(_))
                || case.rows_of(owner).map(|row| row.signs.growth).sum::<f64>() < 0.0
        })
    };
    let worsening = || signs.worsening.is_some_and(|before| before >= case.tolerance / 2) && !gaining();
    signs.slipped >= case.tolerance && (case.lagging || worsening()) || is_frozen(case, row) || case.is_old(row)
}

fn is_strained(case: &Case, row: &PartitionRow) -> bool {
    row.signs.slipped >= case.tolerance / 3 || case.waited(row) > case.patience(row) / 2 || case.is_old(row)
}

/// Input rates before the backlog began, and since.
struct Input<'a> {
    case: &'a Case<'a>,
    onset: Option<Time>,
}

impl Input<'_> {
    fn between(&self, row: &PartitionRow, from: Time, to: Time) -> Option<f64> {
        self.case.world.topics.get(&row.topic)?.logs.get(row.partition as usize)?.input_rate(from, to, SHORTEST_SPAN)
    }

    fn before(&self, row: &PartitionRow) -> Option<f64> {
        // The last calm commit can land a little after the trouble has begun.
        let until = self.onset? - self.case.limits.behind;
        self.between(row, until - BASELINE, until)
    }

    fn since(&self, row: &PartitionRow) -> Option<f64> {
        let now = self.case.now;
        let span =
            self.onset.map_or(BASELINE, |onset| (now - onset).mul_f64(0.7)).clamp(self.case.limits.behind, BASELINE);
        self.between(row, now - span, now)
    }
}

fn hot_partition(input: &Input, row: &PartitionRow) -> Option<Finding> {
    let case = input.case;
    let others = case.rows().filter(|other| other.topic == row.topic && other.partition != row.partition);
    let (hot, usual) = (input.since(row)?, median(others.filter_map(|other| input.since(other)))?);
    // A partition that has always been the busiest does not explain a backlog that has just begun.
    let rose = input.before(row).is_none_or(|before| hot >= before * RISEN);
    let lag = row.lag.filter(|lag| *lag >= 20 && hot > 0.0 && hot >= usual * HOT && rose)?;
    let owner = case.owner(row);
    let reading =
        owner.and_then(|owner| Some(format!(" Its owner {} reads {}/s in all.", owner.name, rate(owner.out_rate?))));
    let sentence = format!(
        "{} p{} gets {}/s against {}/s on its other partitions, and holds {} of the lag.{}",
        row.topic,
        row.partition,
        rate(hot),
        rate(usual),
        count(lag),
        reading.unwrap_or_default(),
    );
    let advice = "More consumers will not help: a partition has one reader. Find the hot key, or spread it.";
    Some(
        Finding::new(Kind::HotPartition, Severity::Warning, format!("hot p{}", row.partition), sentence, advice)
            .on_partition(row)
            .on_member(owner),
    )
}

fn surge(input: &Input, behind: &[&PartitionRow]) -> Option<Finding> {
    let case = input.case;
    let (before, since) = (
        case.rows().filter_map(|row| input.before(row)).reduce(|a, b| a + b)?,
        case.rows().filter_map(|row| input.since(row)).sum::<f64>(),
    );
    // Members that have slowed down read less than they used to; under a surge they read no less.
    let theirs = || case.rows().filter(|row| behind.iter().take(64).any(|late| late.member == row.member));
    let used_to: f64 = theirs().filter_map(|row| input.before(row)).sum();
    let reads = Totals::of(theirs()).out_rate?;
    (since > before * RISEN && reads >= used_to * 0.95).then(|| {
        let sentence = format!(
            "Input rose from {}/s to {}/s, and the group reads {}/s. {}",
            rate(before),
            rate(since),
            rate(case.summary.out_rate.unwrap_or(reads)),
            outlook(case),
        );
        Finding::new(Kind::Surge, Severity::Warning, "input surge", sentence, scaling_advice(case))
    })
}

fn slow_member(case: &Case, strained: &[&MemberRow], worst: &PartitionRow) -> Option<Finding> {
    let member = case.owner(worst)?;
    let working = case.detail.members.iter().filter(|member| !member.partitions.is_empty()).count();
    let (output, input) = member.out_rate.zip(member.in_rate).filter(|_| strained.len() * 2 <= working)?;
    // A member that keeps up wherever it commits is not slow: one of its partitions may be stuck.
    case.rows_of(member)
        .find(|row| row.moved.is_some() && (row.signs.backlogged_at.is_some() || row.signs.slipped > Duration::ZERO))?;
    let sentence = format!(
        "{} on {} reads {}/s{}, and holds {} of the lag. The other {} up.",
        member.name,
        member.member().host,
        rate(output),
        if input > 0.0 { format!(" of the {}/s that it gets", rate(input)) } else { String::new() },
        share(case, member),
        match working - strained.len() {
            1 => "member keeps".to_owned(),
            others => format!("{others} keep"),
        },
    );
    let advice = "Compare that instance with the others: CPU limits, garbage collection, a slow dependency.";
    Some(Finding::new(Kind::SlowMember, Severity::Warning, "slow member", sentence, advice).on_member(Some(member)))
}

fn skew(case: &Case, severity: Severity) -> Option<Finding> {
    case.summary.skew.filter(|skew| *skew >= SKEWED)?;
    let member = case.detail.members.iter().max_by_key(|member| member.lag)?;
    // Members commit at different moments, so between commits one of them often holds most of a healthy lag.
    let left_behind = |row: &PartitionRow| {
        row.signs
            .landed_after
            .zip(row.signs.unread_since)
            .is_some_and(|(landed, written)| landed - written >= case.limits.behind / 2)
    };
    case.rows_of(member).find(|row| left_behind(row) || case.is_old(row))?;
    let behind = member.behind(case.detail.seen)?;
    let reading =
        member.out_rate.map_or(String::new(), |output| format!(" It reads {}/s, and sets the finish.", rate(output)));
    let lone = case.rows_of(member).find(|row| {
        member.partitions.len() > 1 && row.lag.unwrap_or(0) as f64 >= member.lag.unwrap_or(0) as f64 * SKEWED
    });
    let place = lone.map_or(String::new(), |row| format!(", nearly all on {} p{}", row.topic, row.partition));
    let sentence =
        format!("{} holds {} of the lag{place}, and is {behind} behind.{reading}", member.name, share(case, member));
    let advice = "If one of its partitions is behind, look at the keys; if all are, at the instance.";
    Some(Finding::new(Kind::LagSkew, severity, "lag skew", sentence, advice).on_member(Some(member)))
}

fn falling_behind(case: &Case) -> Finding {
    let summary = case.summary;
    let age = summary.behind(case.now).map_or(String::new(), |age| format!(", the oldest for {age}"));
    let (label, pace) = match (summary.catch_up, summary.in_rate.zip(summary.out_rate)) {
        (CatchUp::Unknown, _) | (_, None) => ("old backlog", "No pace has been seen yet.".to_owned()),
        (catch_up, Some((input, output))) => (
            if matches!(catch_up, CatchUp::In(_)) { "catching up" } else { "falling behind" },
            format!("It gets {}/s and reads {}/s. {}", rate(input), rate(output), outlook(case)),
        ),
    };
    let sentence = format!("{} records wait{age}. {pace}", count(summary.lag.unwrap_or(0)));
    Finding::new(Kind::FallingBehind, Severity::Warning, label, sentence, scaling_advice(case))
}

fn share(case: &Case, member: &MemberRow) -> String {
    format!("{:.0}%", 100.0 * member.lag.unwrap_or(0) as f64 / case.summary.lag.unwrap_or(0).max(1) as f64)
}

fn outlook(case: &Case) -> String {
    match case.summary.catch_up {
        CatchUp::In(span) => {
            format!("It catches up in ~{}.", if span.as_secs() < 100 { duration(span) } else { rough(span) })
        }
        _ => "It is not catching up.".into(),
    }
}

fn scaling_advice(case: &Case) -> &'static str {
    let members = &case.detail.members;
    if !members.is_empty() && members.iter().all(|member| member.partitions.len() <= 1) {
        "More consumers will not help: each partition has its own already. Speed up the handler, or add partitions."
    } else {
        "Add consumers, up to one for each partition, or speed up the handler."
    }
}
