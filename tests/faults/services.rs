//! Managed services that speak only part of Kafka's protocol.

use rig::{Disguise, Member, api};

use crate::alone;
use crate::changes::{Views, backlog};
use crate::stage::{Audience, Dashboard};
use crate::support::has_row;

/// As MSK Serverless does.
#[test]
fn a_service_without_the_optional_calls_loses_only_their_features() {
    let stage = alone();
    let optional = [api::DESCRIBE_CONFIGS, api::DESCRIBE_LOG_DIRS, api::DESCRIBE_CLUSTER, api::DESCRIBE_ACLS];
    let trimmed = Disguise::default().versions(api::LIST_OFFSETS, 5..=6);
    stage.cluster.relay().disguise(optional.into_iter().fold(trimmed, Disguise::without));

    let report = stage.lagtop().report();

    assert!(report.complete);
    for group in stage.live.iter().map(|id| report.group(id)) {
        assert!(group.lag.is_some() && group.members.len() == 1 && group.records_expire_at.is_none(), "{group:?}");
    }
    Audience::seat(&stage).assert_recovers();

    backlog(&stage, "serverless");
    let dashboard = Dashboard::start(&stage.lagtop().matching("^serverless$"));
    dashboard.terminal.wait_for("the lag", |screen| has_row(screen, &["serverless", "777"]));
    dashboard.terminal.send("4");
    dashboard.terminal.wait_for("one note on what is missing", |screen| {
        has_row(screen, &["serverless", "assumed", "not", "known"]) && screen.matches("DescribeConfigs").count() == 1
    });
}

/// As Event Hubs does.
#[test]
fn a_group_that_drops_out_of_the_listing_is_not_deleted_and_can_be_named() {
    let (stage, id) = (alone(), "unlisted");
    let (wire, relay) = (stage.cluster.wire(), stage.cluster.relay());
    let hiding = Disguise::default().hiding_empty_groups().without(api::DESCRIBE_CONFIGS);
    relay.disguise(hiding.clone().without(api::CONSUMER_GROUP_DESCRIBE));
    backlog(&stage, id);
    let live = wire.classic_group(id, [Member::new("app").owns(id, [0])]);
    let views = Views::of(&stage.lagtop(), id);
    views.await_all("the member", |screen| screen.contains("Stable"));

    live.leave_all();
    wire.commit(id, id, [345]);

    views.await_all("the idle group", |screen| screen.contains("Empty") && has_row(screen, &["555"]));
    for events in views.0.map(Dashboard::quit) {
        assert!(events.iter().all(|event| event["kind"] != "group-gone"), "{events:#?}");
    }
    assert_eq!(stage.lagtop().matching(id).report().ids(), [""; 0]);
    assert_eq!(stage.lagtop().group(id).report().group(id).lag, Some(555));

    relay.disguise(hiding.without(api::CONSUMER_GROUP_DESCRIBE).without(api::DESCRIBE_GROUPS));

    let run = stage.lagtop().group(id).run_report();
    assert!(run.stdout.contains(r#""lag":555"#), "{run:?}");
}

/// A coordinator that is loading answers so, and a newer broker may use a code that librdkafka has never heard of.
#[test]
fn a_listing_that_fails_makes_the_report_incomplete_though_all_else_answers() {
    let stage = alone();
    for (code, named) in [(14, "coordinator"), (4242, "error code 4242")] {
        stage.cluster.relay().disguise(Disguise::default().failing_listings(code));

        let run = stage.lagtop().run_report();

        assert_eq!(run.status.code(), Some(3), "{run:?}");
        assert!(run.stderr.contains(named), "{run:?}");
    }
}
