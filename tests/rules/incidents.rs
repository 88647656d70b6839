//! Every recorded incident gets its verdict in time, keeps it, and gets no other.

use std::ops::RangeInclusive;
use std::sync::Arc;

use lagtop::analysis::{Event, EventKind, Family, Finding, Health, Kind, Severity, Summary};
use lagtop::history::{History, timeline};
use lagtop::observation::GroupState;

use crate::{alarms, fold, new_history, recorded};

const END: f64 = f64::MAX;

struct Run {
    history: History,
    moments: Vec<(f64, Arc<Summary>)>,
}

fn run(name: &str) -> Run {
    let mut history = new_history();
    let moments = recorded::batches(name).iter().map(|(t, batch)| (*t, fold(&mut history, batch))).collect();
    Run { history, moments }
}

fn names_b(finding: &Finding) -> bool {
    finding.member.as_ref().is_some_and(|id| id.starts_with("b-"))
}

fn names_p2(finding: &Finding) -> bool {
    finding.partition.as_ref().is_some_and(|at| at.partition == 2)
}

impl Run {
    fn during(&self, seconds: RangeInclusive<f64>) -> Vec<&(f64, Arc<Summary>)> {
        let moments: Vec<_> = self.moments.iter().filter(|(t, _)| seconds.contains(t)).collect();
        assert!(!moments.is_empty(), "the recording does not reach {seconds:?}");
        moments
    }

    /// It is raised by the start of `seconds`, and from then on is there at every moment up to their end.
    #[track_caller]
    fn holds(&self, kind: Kind, seconds: RangeInclusive<f64>, right: impl Fn(&Finding) -> bool) -> &Self {
        let has = |summary: &Summary| summary.findings.iter().any(|finding| finding.kind == kind && right(finding));
        let raised = self.moments.iter().find(|(_, summary)| has(summary)).map_or(END, |(t, _)| *t);
        println!("{} is raised at {raised:.0} s", kind.name());
        for (t, summary) in self.during(raised.min(*seconds.start())..=*seconds.end()) {
            assert!(has(summary), "no right {} at {t} s: {:#?}", kind.name(), summary.findings);
        }
        self
    }

    /// Nothing warns before the fault, and nothing after it unless `allowed`.
    #[track_caller]
    fn warns_only(&self, allowed: impl Fn(&Finding) -> bool) -> &Self {
        for (t, summary) in &self.moments {
            let wrong = alarms(summary).find(|finding| *t < 0.0 || !allowed(finding));
            assert!(wrong.is_none(), "at {t} s: {wrong:#?}");
        }
        self
    }

    #[track_caller]
    fn is_only(&self, kind: Kind, right: impl Fn(&Finding) -> bool + Copy) {
        self.holds(kind, 45.0..=END, right).warns_only(|finding| finding.kind == kind && right(finding));
    }

    #[track_caller]
    fn is_ok(&self, seconds: RangeInclusive<f64>) -> &Self {
        for (t, summary) in self.during(seconds) {
            assert_eq!(summary.health, Health::Ok, "at {t} s: {:#?}", summary.findings);
        }
        self
    }

    fn events(&self, kind: impl Fn(EventKind) -> bool) -> Vec<&Arc<Event>> {
        self.history.events_until(self.history.now()).filter(|event| kind(event.kind)).collect()
    }

    fn timeline(&self) -> Vec<&str> {
        let mut lines: Vec<_> =
            timeline(self.history.events_until(self.history.now())).map(|event| event.summary.as_str()).collect();
        lines.reverse();
        lines
    }

    /// From just after the first commit has been seen.
    fn is_ok_throughout(&self) {
        self.warns_only(|_| false).is_ok(self.moments[0].0 + 7.0..=END);
    }
}

#[test]
fn healthy_groups_are_ok_at_every_moment() {
    for name in ["healthy-java", "healthy-librdkafka", "roundrobin-3x7"] {
        let run = run(name);
        run.is_ok_throughout();
        assert!(
            run.moments
                .iter()
                .all(|(_, summary)| summary.findings.iter().all(|finding| finding.kind == Kind::NeverCommitted)),
            "{name}"
        );
    }
}

#[test]
fn rates_of_a_healthy_group_do_not_follow_its_saw_tooth() {
    for (t, summary) in run("healthy-java").moments.iter().skip(25) {
        let (input, output) = (summary.in_rate.unwrap(), summary.out_rate.unwrap());
        assert!(
            (900.0..1100.0).contains(&input) && (900.0..1100.0).contains(&output),
            "at {t} s: {input} in, {output} out"
        );
    }
}

#[test]
fn slow_member() {
    run("slow-member").is_only(Kind::SlowMember, names_b);
}

#[test]
fn hot_partition() {
    run("hot-partition")
        .is_only(Kind::HotPartition, |finding| names_p2(finding) && finding.advice.contains("will not help"));
}

#[test]
fn surge() {
    run("surge").is_only(Kind::Surge, |_| true);
}

#[test]
fn stuck_partition() {
    let offset = recorded::samples("stuck-partition").pop().unwrap().1.committed.pop_first().unwrap().1[2].1;
    let offset = lagtop::text::exact(offset);
    run("stuck-partition")
        .is_only(Kind::StuckPartition, |finding| names_p2(finding) && finding.summary.contains(&offset));
}

#[test]
fn blocked_thread() {
    run("blocked-thread").is_only(Kind::FrozenMember, names_b);
}

#[test]
fn killed_member() {
    let run = run("killed-member");
    run.holds(Kind::FrozenMember, 40.0..=44.0, names_b)
        .warns_only(|finding| finding.kind == Kind::FrozenMember)
        .is_ok(70.0..=END);
}

#[test]
fn rebalance_stuck() {
    let run = run("rebalance-stuck");
    run.holds(Kind::RebalanceStuck, 90.0..=END, |finding| names_b(finding) && finding.severity == Severity::Critical);
    run.warns_only(|finding| matches!(finding.kind, Kind::RebalanceStuck | Kind::FrozenMember) && names_b(finding));
}

#[test]
fn max_poll_loop() {
    let run = run("max-poll-loop");
    run.holds(Kind::RebalanceLoop, 75.0..=END, |finding| {
        names_b(finding) && finding.summary.contains("about every 15s") || finding.summary.contains("about every 14s")
    });
    run.warns_only(|finding| {
        names_b(finding) && (finding.kind == Kind::RebalanceLoop || finding.kind.family() == Family::Progress)
    });
}

#[test]
fn max_poll_loop_on_kip_848() {
    let b = recorded::samples("max-poll-loop-kip848")[0]
        .1
        .description
        .members
        .iter()
        .find(|member| &*member.client_id == "b")
        .unwrap()
        .id
        .clone();
    let run = run("max-poll-loop-kip848");
    run.holds(Kind::RebalanceLoop, 75.0..=END, |_| true);
    run.warns_only(|finding| {
        finding.kind == Kind::RebalanceLoop
            || finding.kind.family() == Family::Progress && finding.member.as_ref() == Some(&b)
    });
}

#[test]
fn poison_that_changes_owner() {
    let run = run("poison-changes-owner");
    run.holds(Kind::StuckPartition, 45.0..=END, names_p2);
    run.warns_only(|finding| {
        finding.kind == Kind::RebalanceLoop || finding.kind == Kind::StuckPartition && names_p2(finding)
    });
}

#[test]
fn rolling_restarts_are_on_the_timeline_and_raise_nothing() {
    for name in ["rolling-eager", "rolling-cooperative", "rolling-kip848"] {
        let run = run(name);
        run.warns_only(|_| false);
        let timeline = run.timeline();
        for told in ["a left", "b left", "c left", "a joined", "b joined", "c joined"] {
            assert_eq!(
                timeline.iter().filter(|line| line.contains(told)).count(),
                2,
                "{name}: {told} in {timeline:#?}"
            );
        }
        assert!(timeline.iter().any(|line| line.contains("rolling restart")), "{timeline:#?}");
    }
}

#[test]
fn static_restarts_replace_members_without_a_rebalance() {
    let run = run("rolling-static");
    run.warns_only(|_| false);
    assert_eq!(run.events(|kind| kind == EventKind::MemberReplaced).len(), 6);
    assert_eq!((run.timeline().len(), run.moments.last().unwrap().1.rebalances), (6, 0), "{:#?}", run.timeline());
}

#[test]
fn stop_all_deploys_show_as_empty_and_recover() {
    for name in ["stop-all", "stop-all-kip848"] {
        let run = run(name);
        run.warns_only(|finding| finding.kind == Kind::NoMembers).is_ok(40.0..=48.0).is_ok(95.0..=END);
        assert_eq!(run.events(|kind| matches!(kind, EventKind::State { to: GroupState::Empty, .. })).len(), 2);
        assert_eq!(run.events(|kind| kind == EventKind::FindingRaised(Kind::NoMembers, Severity::Warning)).len(), 2);
        assert!(run.timeline().iter().any(|line| line.contains("with no members")), "{:#?}", run.timeline());
    }
}

#[test]
fn one_member_finishes_and_the_other_is_still_working() {
    let run = run("uneven3");
    run.holds(Kind::LagSkew, -22.0..=-15.0, |finding| {
        finding.member.as_ref().is_some_and(|id| id.starts_with("drain-slow"))
    });
    let last = &run.moments.last().unwrap().1;
    assert_eq!((last.state, last.lag, last.self_assigned), (Some(GroupState::Empty), Some(158), false));
    let lags: Vec<_> =
        run.history.analysis().detail(&last.id).unwrap().partitions.iter().map(|row| row.lag.unwrap()).collect();
    assert_eq!(lags, [0, 0, 0, 0, 70, 88]);
    let mut raised = run.moments.iter().flat_map(|(_, summary)| alarms(summary));
    assert!(raised.all(|finding| matches!(finding.kind, Kind::NoMembers | Kind::LagSkew | Kind::SlowMember)));
}

/// These three have no fault at zero: what they show is true from their first Stable moment.
fn standing(name: &str, kind: Kind, right: impl Fn(&Finding) -> bool) {
    let run = run(name);
    run.holds(kind, run.moments[0].0 + 45.0..=END, right);
    let wrong = run.moments.iter().flat_map(|(_, summary)| alarms(summary)).find(|finding| finding.kind != kind);
    assert!(wrong.is_none(), "{wrong:#?}");
}

#[test]
fn shared_group_id() {
    standing("shared-group-id", Kind::MixedSubscriptions, |finding| finding.severity == Severity::Warning);
}

#[test]
fn eight_members_on_six_partitions() {
    standing("eight-on-six", Kind::IdleMembers, |finding| {
        finding.severity == Severity::Note && finding.summary.starts_with("2 of 8")
    });
}

#[test]
fn range_on_three_topics() {
    standing("range-3x7", Kind::UnevenAssignment, |finding| {
        finding.severity == Severity::Note && finding.summary.contains("9/6/6") && finding.summary.contains("7/7/7")
    });
}
