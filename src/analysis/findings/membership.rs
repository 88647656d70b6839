//! Who is in the group, and how its partitions are shared out.

use std::time::Duration;

use super::case::median;
use super::{Case, Finding, Kind, Severity};
use crate::analysis::membership::Departure;
use crate::analysis::{MemberRow, PartitionRow};
use crate::observation::{GroupState, Protocol, Time, TopicName};
use crate::text::{count, duration, list, plural, rough};

/// The default max.poll.interval.ms, and a margin for the rejoin.
const LONGEST_TURN: Duration = Duration::from_mins(7);
const LOOP_ADVICE: &str =
    "It probably overruns max.poll.interval.ms, or crashes. Lower max.poll.records, or raise that limit.";

pub fn examine(case: &Case) -> Vec<Finding> {
    let mut findings: Vec<_> =
        [rebalance_stuck(case), not_ready(case), returning_member(case).or_else(|| futile_rebalances(case))]
            .into_iter()
            .flatten()
            .collect();
    if case.is_stable() && case.has_consumer_protocol() && !case.detail.members.is_empty() {
        match unreadable(case) {
            Some(finding) => findings.push(finding),
            None => findings
                .extend([mixed(case), unowned(case), idle(case), uneven(case), fewer(case)].into_iter().flatten()),
        }
    }
    findings
}

/// How long the members and their partitions have been as they are.
fn settled_for(case: &Case) -> Duration {
    case.group.membership.seen - case.group.membership.changed.max(case.group.resumed)
}

fn rebalance_stuck(case: &Case) -> Option<Finding> {
    let state =
        case.summary.state.filter(|state| state.is_rebalancing() && settled_for(case) >= case.limits.deploy_grace)?;
    let began = case.group.membership.rebalancing_since()?;
    let suspect = if state == GroupState::Reconciling { holding_back(case) } else { first_frozen(case, began) };
    let (label, blame) = match &suspect {
        Some((member, why)) => (format!("held by {}", member.name), format!(" {} {why}", member.name)),
        None => ("rebalance stuck".to_owned(), String::new()),
    };
    let sentence = format!("It has been in {} for {}.{blame}", state.name(), duration(case.now - began));
    let advice =
        "The group waits for a member that does not poll, for up to max.poll.interval.ms. Restart that member.";
    Some(
        Finding::new(Kind::RebalanceStuck, Severity::Critical, label, sentence, advice)
            .on_member(suspect.map(|(member, _)| member)),
    )
}

/// A sentence to append, on the subscribed topics that do not exist.
fn missing_topics(case: &Case) -> Option<String> {
    let is_missing = |name| case.world.topics.get(name).is_some_and(|topic| topic.partition_count == Some(0));
    let reads = case.group.reads.iter().filter(|read| read.subscribed && is_missing(&read.topic));
    let names: Vec<_> = reads.map(|read| &*read.topic).collect();
    (!names.is_empty()).then(|| format!(" There is no topic {}.", list(&names)))
}

fn not_ready(case: &Case) -> Option<Finding> {
    if case.summary.state != Some(GroupState::NotReady) {
        return None;
    }
    let missing = missing_topics(case).unwrap_or_default();
    let sentence = format!("Its coordinator gives its members no tasks.{missing}");
    // A new application is in this state while its internal topics are made.
    let severity = if settled_for(case) >= case.limits.deploy_grace / 2 { Severity::Critical } else { Severity::Note };
    let advice =
        "A source topic is missing, or partition counts do not fit the topology. The application's log says which.";
    Some(Finding::new(Kind::NotReady, severity, "not ready", sentence, advice))
}

fn first_frozen<'a>(case: &Case<'a>, began: Time) -> Option<(&'a MemberRow, String)> {
    let waiting = case.detail.members.iter().filter(|member| case.rows_of(member).any(PartitionRow::has_unread));
    let last_commits =
        waiting.filter_map(|member| Some((case.rows_of(member).map(|row| row.signs.committed_since).max()?, member)));
    let (stopped, member) = last_commits.min_by_key(|(stopped, _)| *stopped)?;
    (began - stopped > case.rhythm? * 2)
        .then(|| (member, format!("stopped committing first, {} before it began.", duration(began - stopped))))
}

fn holding_back<'a>(case: &Case<'a>) -> Option<(&'a MemberRow, String)> {
    case.detail.members.iter().find_map(|row| {
        let target = row.member().target.as_ref()?;
        let keeps =
            |topic: &TopicName, partition| target.iter().any(|(name, kept)| name == topic && kept.contains(&partition));
        let extra = case.rows_of(row).filter(|owned| !keeps(&owned.topic, owned.partition)).count();
        (extra > 0).then(|| (row, format!("has not given up {}.", plural(extra, "partition"))))
    })
}

fn is_current(case: &Case, last: Time, period: Duration) -> bool {
    period <= LONGEST_TURN && case.now - last < (period * 5 / 2).max(case.limits.deploy_grace)
}

/// One client leaves for the third time in a row while another member stays throughout. A rolling restart
/// leaves nobody in place. Without such a witness it takes one more turn.
fn returning_member(case: &Case) -> Option<Finding> {
    let membership = &case.group.membership;
    let eldest = case.detail.members.iter().map(|member| member.joined).min();
    let period = |gone: &Departure| (gone.left - gone.first_left) / (gone.turn - 1).max(1);
    let loops = |gone: &&Departure| {
        let witnessed = eldest.is_some_and(|joined| joined < Some(gone.first_left));
        gone.turn >= if witnessed { 3 } else { 4 } && is_current(case, gone.left, period(gone))
    };
    let gone = membership
        .departures
        .iter()
        .filter(loops)
        .min_by_key(|gone| (gone.first_left, std::cmp::Reverse(gone.turn)))?;
    let member =
        case.detail.members.iter().filter(|row| row.member().is_same_client(&gone.member)).max_by_key(|row| row.joined);
    let times =
        format!("{} times in {}, about every {}", gone.turn, rough(case.now - gone.first_left), duration(period(gone)));
    let finding = if gone.member.instance_id.is_some() {
        let sentence = format!("Static member {} has come back under a new id {times}.", gone.name);
        let advice = "It is restarting again and again, or two processes share its group.instance.id.";
        Finding::new(Kind::MemberFlapping, Severity::Warning, "member flaps", sentence, advice)
    } else {
        let sentence =
            format!("{} on {} has dropped out {times}. Each time costs two rebalances.", gone.name, gone.member.host);
        Finding::new(Kind::RebalanceLoop, Severity::Warning, "rebalance loop", sentence, LOOP_ADVICE)
    };
    let id = member.map_or(&gone.member.id, |row| &row.member().id).clone();
    Some(Finding { member: Some(id), ..finding })
}

/// KIP-848 members keep their ids when they rejoin, so their loop shows only as rebalances that change nothing.
fn futile_rebalances(case: &Case) -> Option<Finding> {
    let futile = &case.group.membership.futile;
    let gaps = futile.iter().zip(futile.iter().skip(1)).map(|(earlier, later)| later.0 - earlier.0);
    let recent: Vec<_> = gaps.rev().take_while(|gap| *gap <= LONGEST_TURN).collect();
    let period = median(recent.iter().copied())
        .filter(|period| recent.len() >= 2 && futile.back().is_some_and(|last| is_current(case, last.0, *period)))?;
    let mut absent = futile.iter().rev().filter_map(|(_, absent)| absent.as_ref());
    let member = absent.find_map(|id| case.detail.members.iter().find(|row| row.member().id == *id));
    let blame = member.map_or(String::new(), |member| format!(" {} was seen to drop out.", member.name));
    let sentence =
        format!("{} rebalances have changed nothing, about one every {}.{blame}", recent.len() + 1, duration(period));
    Some(
        Finding::new(Kind::RebalanceLoop, Severity::Warning, "rebalance loop", sentence, LOOP_ADVICE).on_member(member),
    )
}

fn unreadable(case: &Case) -> Option<Finding> {
    let mut members = case.detail.members.iter().filter(|row| row.member().assignment.is_none()).peekable();
    let first = *members.peek()?;
    let sentence = format!(
        "The assignment of {} is unreadable, so its partitions show no owner. Their lag is still right.",
        list(members.map(|row| &*row.name))
    );
    let advice = "The group's leader wrote bytes that are not a consumer assignment. Check its client library.";
    Some(
        Finding::new(Kind::UnreadableAssignment, Severity::Warning, "bad assignment", sentence, advice)
            .on_member(Some(first)),
    )
}

fn mixed(case: &Case) -> Option<Finding> {
    let mut subscribed = case.detail.members.iter().filter_map(|row| Some((row, row.member().subscription.as_ref()?)));
    let (first, ours) = subscribed.next()?;
    let (second, theirs) = subscribed.find(|(_, theirs)| *theirs != ours)?;
    // A deploy that adds a topic mixes subscriptions too, for as long as it rolls. Two services share none.
    let overlap = ours.iter().any(|topic| theirs.contains(topic));
    let grace = if overlap { case.limits.deploy_grace * 10 } else { case.limits.deploy_grace / 2 };
    (settled_for(case) >= grace).then(|| {
        let topics = |topics: &[TopicName]| list(topics.iter().map(|topic| &**topic));
        let sentence =
            format!("{} subscribes to {}, and {} to {}.", first.name, topics(ours), second.name, topics(theirs));
        let advice =
            "Two services may share one group.id, and then each one's deploy stops the other. Give each its own.";
        Finding::new(Kind::MixedSubscriptions, Severity::Warning, "mixed topics", sentence, advice)
    })
}

fn unowned(case: &Case) -> Option<Finding> {
    let rows = || case.rows().filter(|row| row.member.is_none() && (row.has_unread() || row.never_committed > 1));
    let waiting = |row: &&PartitionRow| {
        case.now - row.signs.owned_since.max(case.group.membership.changed) >= case.limits.deploy_grace
            || case.is_old(row)
    };
    let first = rows().find(waiting)?;
    let records = rows().map(|row| row.lag.unwrap_or(row.never_committed)).sum();
    let sentence = format!(
        "No member owns {}, such as {} p{}. {} records wait there.",
        plural(rows().count(), "partition"),
        first.topic,
        first.partition,
        count(records)
    );
    let advice =
        "Consumers notice new partitions within metadata.max.age.ms. If it lasts, restart one to force a rebalance.";
    Some(Finding::new(Kind::UnownedPartitions, Severity::Warning, "no owner", sentence, advice).on_partition(first))
}

fn idle(case: &Case) -> Option<Finding> {
    let members = &case.detail.members;
    let idle = members.iter().filter(|row| row.member().partition_count() == 0).count();
    let owned: usize = members.iter().map(|row| row.member().partition_count()).sum();
    (idle > 0).then(|| {
        let missing = missing_topics(case);
        let advice = if missing.is_some() {
            "Create the topic, or check its name in their settings."
        } else {
            "They may be standbys. More consumers will not read any faster."
        };
        let sentence = format!(
            "{idle} of {} {} nothing: the group has {}.{}",
            plural(members.len(), "member"),
            if idle == 1 { "owns" } else { "own" },
            plural(owned, "partition"),
            missing.unwrap_or_default()
        );
        Finding::new(Kind::IdleMembers, Severity::Note, format!("{idle} idle"), sentence, advice)
    })
}

fn uneven(case: &Case) -> Option<Finding> {
    let members = &case.detail.members;
    let mut counts: Vec<_> = members.iter().map(|row| row.member().partition_count()).collect();
    counts.sort_unstable_by(|a, b| b.cmp(a));
    let alike = members.windows(2).all(|pair| pair[0].member().subscription == pair[1].member().subscription);
    // Kafka Streams shares out tasks, which hold different numbers of partitions.
    let by_task =
        case.summary.assignor.as_deref() == Some("stream") || case.summary.protocol == Some(Protocol::Streams);
    if counts.first()? - counts.last()? < 2 || !alike || by_task {
        return None;
    }
    let (total, size) = (counts.iter().sum::<usize>(), counts.len());
    let even: Vec<_> = (0..size).map(|index| total / size + usize::from(index < total % size)).collect();
    let spell = |counts: &[usize]| match counts {
        [most, .., least] if counts.len() > 6 => format!("{least} to {most}"),
        _ => counts.iter().map(usize::to_string).collect::<Vec<_>>().join("/"),
    };
    let others = if case.summary.protocol == Some(Protocol::Consumer) {
        "The uniform assignor"
    } else {
        "RoundRobin or CooperativeSticky"
    };
    let sentence = format!("Members own {} partitions. {others} would give {}.", spell(&counts), spell(&even));
    let advice = "Range shares out each topic alone, so the first members get every remainder. Keep it only for joins.";
    Some(Finding::new(Kind::UnevenAssignment, Severity::Note, "uneven split", sentence, advice))
}

fn fewer(case: &Case) -> Option<Finding> {
    let ((peak, last_had), members) = (case.group.membership.peak, case.detail.members.len());
    (members < peak && settled_for(case) >= case.limits.deploy_grace).then(|| {
        let sentence =
            format!("It has {}, and had {peak} until {} ago.", plural(members, "member"), rough(case.now - last_had));
        Finding::new(
            Kind::FewerMembers,
            Severity::Note,
            "fewer members",
            sentence,
            "If it was not scaled down, look for instances that did not come back.",
        )
    })
}
