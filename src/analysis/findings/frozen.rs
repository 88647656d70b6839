//! Offsets that stand still in front of unread records: is it a record, a member, a producer or everyone?

use std::time::Duration;

use super::{Case, Finding, Kind, Severity};
use crate::analysis::{MemberRow, PartitionRow};
use crate::text::{count, duration, exact, list, plural};

const TRANSACTION_TIMEOUT: Duration = Duration::from_mins(1);

/// What one reader's partitions say about it.
enum Verdict<'a> {
    /// It commits on its other partitions, and keeps up on them.
    Stuck(&'a PartitionRow),
    /// It commits nothing.
    Frozen(&'a PartitionRow),
}

pub fn examine(case: &Case) -> Option<Finding> {
    if let Some(finding) = open_transaction(case).or_else(|| poison(case)) {
        return Some(finding);
    }
    let verdicts: Vec<_> = match &case.detail.members[..] {
        [] => judge(case, &case.rows()).into_iter().collect(),
        members => members.iter().filter_map(|member| judge(case, &case.rows_of(member))).collect(),
    };
    // Whatever froze first is the suspect.
    let first = verdicts.iter().min_by_key(|(Verdict::Stuck(row) | Verdict::Frozen(row))| case.still_since(row))?;
    Some(match *first {
        Verdict::Stuck(row) => stuck(case, row),
        Verdict::Frozen(row) => match case.owner(row).filter(|_| !is_everyone(case, row)) {
            Some(member) => frozen_member(case, member, row, verdicts.len()),
            None => stalled(case, row),
        },
    })
}

pub fn is_frozen(case: &Case, row: &PartitionRow) -> bool {
    case.waited(row) >= case.patience(row)
}

fn still_for(case: &Case, row: &PartitionRow) -> Duration {
    case.still_since(row).map_or(Duration::ZERO, |since| case.detail.seen - since)
}

/// A commit that has never been seen to move may have stood still since long before the first look.
fn still_in_words(case: &Case, row: &PartitionRow) -> String {
    let (seen, age) = (still_for(case, row), case.backlog_age(row));
    match row.moved {
        Some(_) => duration(seen),
        None if age > seen * 3 / 2 => format!("at least {} (its next record is {} old)", duration(seen), duration(age)),
        None => format!("at least {}", duration(seen)),
    }
}

fn judge<'a>(case: &Case, rows: &(impl Iterator<Item = &'a PartitionRow> + Clone)) -> Option<Verdict<'a>> {
    let frozen = || rows.clone().filter(|row| is_frozen(case, row));
    let first = frozen().min_by_key(|row| case.still_since(row))?;
    let began = case.still_since(first)? + case.rhythm_of(first).unwrap_or_default().min(case.patience(first) / 3);
    let landed = rows.clone().filter_map(|row| row.signs.landed_after).max().filter(|landed| *landed > began);
    let others = || rows.clone().filter(|row| !is_frozen(case, row));
    let lately = landed.is_some_and(|landed| case.detail.seen - landed < case.patience(first));
    if landed.is_none() || !lately && frozen().count() > 1 && !others().any(|row| row.moved >= landed) {
        return Some(Verdict::Frozen(first));
    }
    // With a backlog on the others too, now or until just now, it is only waiting for its turn.
    let clear =
        |row: &PartitionRow| row.signs.backlogged_at.is_none_or(|at| case.detail.seen - at >= case.patience(first));
    let keeps_up = others().all(|row| row.signs.slipped < case.tolerance / 2 && clear(row));
    (keeps_up && frozen().count() <= others().count()).then_some(Verdict::Stuck(first))
}

fn is_everyone(case: &Case, first: &PartitionRow) -> bool {
    let half = case.patience(first) / 2;
    let quiet = case.rows().all(|row| row.moved.is_none_or(|moved| case.detail.seen - moved >= half));
    let waiting =
        case.detail.members.iter().filter(|member| case.rows_of(member).any(|row| case.waited(row) >= half)).count();
    quiet && waiting >= case.detail.members.len().min(2)
}

fn open_transaction(case: &Case) -> Option<Finding> {
    // With no rhythm to go by, a transaction is too long once it has outlived the default time-out.
    let too_long = |row| {
        is_frozen(case, row)
            || case.is_old(row)
            || case.rhythm.is_none() && case.backlog_age(row) >= TRANSACTION_TIMEOUT
    };
    let held = || case.rows().filter(|row| row.signs.held_by_transaction && too_long(row));
    let row = held().max_by_key(|row| case.backlog_age(row))?;
    let sentence = format!(
        "{} p{} is held at offset {} by a transaction that has been open for {}. {} records wait behind it on {}.",
        row.topic,
        row.partition,
        exact(row.committed?),
        duration(case.backlog_age(row)),
        count(held().filter_map(|row| row.lag).sum()),
        plural(held().count(), "partition"),
    );
    let advice = "The consumers are not at fault. Find the producer with kafka-transactions.sh find-hanging.";
    Some(Finding::new(Kind::OpenTransaction, Severity::Warning, "open txn", sentence, advice).on_partition(row))
}

/// One record that stops whoever is given it looks like several bad hosts.
fn poison(case: &Case) -> Option<Finding> {
    let tried = |row: &PartitionRow| {
        let current = row.member.is_some()
            && case.rhythm.is_some_and(|rhythm| {
                case.detail.seen - row.signs.owned_since >= (rhythm * 2).max(Duration::from_secs(5))
            });
        usize::from(row.signs.failed_owners) + usize::from(current)
    };
    let suspects = case.rows().filter(|row| tried(row) >= 3 && still_for(case, row) >= case.patience(row));
    let row = suspects.min_by_key(|row| case.still_since(row))?;
    // If nothing else moves either, the record is not to blame.
    case.rows().find(|other| other.moved > case.still_since(row).map(|since| since + case.patience(row) / 2))?;
    let sentence = format!(
        "{} p{} has stood at offset {} for {} under {} owners in turn. {} records wait behind it.",
        row.topic,
        row.partition,
        exact(row.committed?),
        still_in_words(case, row),
        tried(row),
        count(row.lag?),
    );
    Some(stuck_finding(case, row, sentence))
}

fn stuck(case: &Case, row: &PartitionRow) -> Finding {
    let owner = case.owner(row).map_or("the group", |member| &member.name);
    let sentence = format!(
        "{} p{} has stood at offset {} for {}, while {owner} keeps up on its other partitions. {} records wait behind it.",
        row.topic,
        row.partition,
        exact(row.committed.unwrap_or(0)),
        still_in_words(case, row),
        count(row.lag.unwrap_or(0)),
    );
    stuck_finding(case, row, sentence)
}

fn stuck_finding(case: &Case, row: &PartitionRow, sentence: String) -> Finding {
    let advice =
        "Look for that offset in the owner's log: a record that fails again and again, or a pause never resumed.";
    let finding =
        Finding::new(Kind::StuckPartition, Severity::Warning, format!("stuck p{}", row.partition), sentence, advice);
    finding.on_partition(row).on_member(case.owner(row))
}

fn frozen_member(case: &Case, member: &MemberRow, first: &PartitionRow, frozen: usize) -> Finding {
    let topic =
        |row: &PartitionRow| if case.summary.topics.len() > 1 { format!("{} ", row.topic) } else { String::new() };
    let waiting =
        case.rows_of(member).filter(|row| row.has_unread()).map(|row| format!("{}p{}", topic(row), row.partition));
    let others = if frozen > 1 { format!(" {} more stopped later.", frozen - 1) } else { String::new() };
    let sentence = format!(
        "{} on {} has committed nothing for {}. {} records wait on {}.{others}",
        member.name,
        member.member().host,
        still_in_words(case, first),
        count(member.lag.unwrap_or(0)),
        list(waiting),
    );
    let advice = "It is dead, or blocked on a call or a record. Take a thread dump, then restart it.";
    Finding::new(Kind::FrozenMember, Severity::Warning, "frozen member", sentence, advice).on_member(Some(member))
}

fn stalled(case: &Case, first: &PartitionRow) -> Finding {
    let who = match case.detail.members.len() {
        0 => "Nothing has been committed".to_owned(),
        1 => "Its only member has committed nothing".to_owned(),
        2 => "Neither of its members has committed".to_owned(),
        members => format!("None of its {members} members has committed"),
    };
    // They may have stopped one after another.
    let last = case
        .rows()
        .filter(|row| row.moved.is_some() && case.still_since(row).is_some())
        .max_by_key(|row| row.moved)
        .unwrap_or(first);
    let sentence = format!(
        "{who} for {}, and {} records are unread.",
        still_in_words(case, last),
        count(case.summary.lag.unwrap_or(0))
    );
    let advice = "Check what they all depend on: a database, a downstream service, or their credentials.";
    Finding::new(Kind::Stalled, Severity::Critical, "all stalled", sentence, advice)
}
