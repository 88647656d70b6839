//! Groups that are not consumers, or whose members send nonsense, spoil nothing but their own rows.

use std::sync::LazyLock;

use rig::{Cluster, Member, Protocol};

use crate::support::{Lagtop, Report, has_row};

const TOPIC: &str = "orders";

/// Version 0, and then a count of two billion topics.
const HUGE_COUNT: &[u8] = &[0, 0, 0x7f, 0xff, 0xff, 0xf0];

/// A cluster of their own, so that lagtop has to find these groups in an unfiltered listing.
static KAFKA: LazyLock<Cluster> = LazyLock::new(|| {
    let kafka = Cluster::builder().start();
    let wire = kafka.wire();
    wire.create_topic(TOPIC, 2);
    wire.produce(TOPIC, [100, 100]);

    let foreign = |id, kind, bytes: &[u8]| {
        let member = Member::new("worker").raw_subscription(bytes).raw_assignment(bytes);
        wire.classic_group_with(id, Protocol { kind, assignor: "default" }, [member]);
    };
    foreign("connect-cluster", "connect", b"\x00\x01\x00\x00\x00\x06leader");
    foreign("schema-registry", "sr", br#"{"error":0,"master":"sr-1","version":1}"#);

    wire.join_share_group("share", TOPIC);
    wire.commit("streams", TOPIC, [90, 77]);
    wire.join_streams_group_in_vain("unready", &[TOPIC, "absent"]);
    wire.create_topic("narrow", 1);
    wire.join_streams_group("streams", &[TOPIC, "narrow"]);

    let valid = Member::new("odd").owns(TOPIC, [1]).assignment();
    let trailing = [&valid[..], b"from a newer client"].concat();
    let assignments: [(_, &[u8]); 6] = [
        ("connect-sink", &valid),
        ("huge-count", HUGE_COUNT),
        ("no-bytes", &[]),
        ("one-byte", &[0]),
        ("trailing-bytes", &trailing),
        ("well-behaved", &valid),
    ];
    for (id, bytes) in assignments {
        let members = [Member::new("sane").owns(TOPIC, [0]), Member::new("odd").raw_assignment(bytes)];
        wire.classic_group(id, members).commit(TOPIC, [90, 77]);
    }
    kafka
});

fn report() -> Report {
    Lagtop::on(&KAFKA).report()
}

#[test]
fn other_protocols_are_named_and_not_decoded() {
    let report = report();
    for (id, protocol_type) in [("connect-cluster", "connect"), ("schema-registry", "sr")] {
        let group = report.group(id);
        assert_eq!((group.protocol.as_str(), group.protocol_type.as_deref()), ("other", Some(protocol_type)));
        assert!(group.partitions.is_empty() && group.alarms().is_empty(), "{group:#?}");
    }
}

#[test]
fn share_and_streams_groups_are_found_however_they_are_selected() {
    let all = Lagtop::on(&KAFKA);
    for lagtop in [all.matching("^s"), all.group("share").group("streams"), all] {
        let report = lagtop.report();
        let (share, streams) = (report.group("share"), report.group("streams"));
        assert_eq!(
            (share.protocol.as_str(), share.protocol_type.as_deref(), share.lag),
            ("other", Some("share"), None)
        );
        assert_eq!((streams.protocol.as_str(), streams.members.len()), ("streams", 1), "{streams:#?}");
        // Its second task has no partition of the narrow topic to read.
        assert_eq!((streams.members[0].lag, streams.partitions.len(), report.complete), (Some(33), 3, true));
    }
}

#[test]
fn a_share_group_is_never_called_healthy() {
    let all = Lagtop::on(&KAFKA);
    assert_eq!(all.report().group("share").health, "unknown");
    let named = all.group("share").run(&["check", "--for", "1s"]);
    assert!(named.status.code() == Some(3) && named.stdout.contains("whose lag is not read"), "{named:?}");
    let beside = all.matching("^(share|connect-cluster)$").run(&["check", "--for", "1s"]);
    assert_eq!(beside.printed(), "OK: 1 group healthy; 1 share group not judged\n");
}

#[test]
fn a_streams_group_that_lacks_a_topic_names_it() {
    let report = report();
    let group = report.group("unready");
    assert_eq!((group.state.as_deref(), group.health.as_str()), (Some("NotReady"), "pending"));
    assert!(group.finding("not-ready").summary.contains("no topic absent"), "{group:#?}");
}

#[test]
fn readable_groups_beside_them_are_whole() {
    let report = report();
    for id in ["connect-sink", "trailing-bytes", "well-behaved"] {
        let group = report.group(id);
        assert_eq!((group.protocol.as_str(), group.lag), ("classic", Some(33)), "{group:#?}");
        assert_eq!((group.member("sane").lag, group.member("odd").lag), (Some(10), Some(23)), "{group:#?}");
    }
}

#[test]
fn an_empty_assignment_is_a_member_without_partitions() {
    let report = report();
    let group = report.group("no-bytes");
    let member = group.member("odd");
    assert_eq!((member.partitions, member.assignment_readable, group.lag), (Some(0), true, Some(33)));
    assert_eq!(group.partition(TOPIC, 1).member, None);
}

#[test]
fn an_unreadable_assignment_is_flagged_and_its_lag_still_shown() {
    let report = report();
    for id in ["huge-count", "one-byte"] {
        let group = report.group(id);
        assert_eq!((group.state.as_deref(), group.lag), (Some("Stable"), Some(33)), "{group:#?}");
        assert!(!group.member("odd").assignment_readable, "{group:#?}");
        assert_eq!(group.finding("unreadable-assignment").severity, "warning");
    }
}

#[test]
fn the_dashboard_lists_them_all() {
    Lagtop::on(&KAFKA).dashboard().wait_for("every group", |screen| {
        ["connect-cluster", "schema-registry"].iter().all(|id| has_row(screen, &[id]))
            && ["huge-count", "no-bytes", "one-byte", "well-behaved"].iter().all(|id| has_row(screen, &[id, "33"]))
    });
}
