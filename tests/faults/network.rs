//! The brokers are well, and the way to them is not.

use std::time::Duration;

use rig::{PATIENCE, Port, Request, api, until};
use serde_json::Value;

use crate::alone;
use crate::stage::{Audience, Dashboard, NODES, row_of, shows_trouble};
use crate::support::Lagtop;

/// The report of a run that must say that it is incomplete.
#[track_caller]
pub fn incomplete_report(lagtop: &Lagtop) -> Value {
    let run = lagtop.run(&["report", "--quick", "-o", "json"]);
    assert_eq!(run.status.code(), Some(3), "{run:?}");
    let report: Value = serde_json::from_str(&run.stdout).expect("a report");
    assert_eq!(report["complete"], false, "{report}");
    report
}

#[track_caller]
pub fn group_in<'a>(report: &'a Value, id: &str) -> &'a Value {
    let found = report["groups"].as_array().expect("groups").iter().find(|group| group["id"] == id);
    found.unwrap_or_else(|| panic!("{id} is not in {report}"))
}

#[test]
fn a_black_holed_coordinator_is_named_and_the_rest_stays_fresh() {
    let stage = alone();
    let (mut audience, node) = (Audience::seat(&stage), stage.coordinator());

    stage.cluster.relay().black_hole(node);

    audience.await_blind_to(node);
    audience.assert_keys_answer();
    audience.assert_no_storm();
    for lagtop in [stage.lagtop(), stage.lagtop().group(&stage.live[1])] {
        let report = incomplete_report(&lagtop);
        assert!(report["problems"].to_string().contains(&format!("broker {node}")), "{report}");
        let other = group_in(&report, &stage.live[1]);
        assert!(other["state"] == "Stable" && other["lag"].is_u64() && other["lag_complete"] == false, "{other}");
    }
    let report = incomplete_report(&stage.lagtop().group(stage.subject()));
    let hidden = group_in(&report, stage.subject());
    assert!(hidden["health"] == "unknown" && hidden["lag"].is_null() && hidden["state"].is_null(), "{hidden}");

    stage.cluster.relay().heal(node);

    audience.await_fresh();
    audience.assert_no_spike();
    audience.assert_recovers();
}

/// After half a minute the list asks the other brokers for the group, and then rests from searching.
#[test]
fn a_coordinator_that_was_long_silent_is_asked_as_soon_as_it_is_back() {
    let stage = alone();
    let (relay, node, group) = (stage.cluster.relay(), stage.coordinator(), stage.subject());
    let list = Dashboard::start(&stage.lagtop());
    let is_fresh =
        |screen: &str| row_of(screen, group).is_some_and(|row| row.contains("Stable") && !shows_trouble(row));
    let asks_for_commits = |request: &Request| {
        request.api_key == api::OFFSET_FETCH && String::from_utf8_lossy(&request.body).contains(group)
    };
    list.terminal.wait_for("the group", is_fresh);
    relay.black_hole(node);
    relay.start_logging();
    until("a search", PATIENCE, || {
        relay.requests().iter().any(|request| request.node != node && asks_for_commits(request))
    });

    relay.start_logging();
    relay.heal(node);

    list.terminal.wait_for("the group to be read again", is_fresh);
    let requests = relay.requests();
    relay.stop_logging();
    let before =
        requests.iter().filter(|request| request.node == node).take_while(|request| !asks_for_commits(request));
    let listings = before.filter(|request| request.api_key == api::LIST_GROUPS).count();
    // One finds the broker back, and one more can cross the question on its way.
    assert!(listings <= 2, "the broker answered {listings} listings before it was asked for the group's commits");
}

#[test]
fn connections_cut_in_mid_reply_cost_nothing_lasting() {
    let stage = alone();
    let (audience, relay) = (Audience::seat(&stage), stage.cluster.relay());

    for node in NODES {
        relay.tear_next_reply(node);
        until("a reply to be torn", PATIENCE, || !relay.will_tear(node));
        relay.cut(node);
    }

    audience.assert_keys_answer();
    audience.assert_recovers();
}

#[test]
fn slow_replies_are_waited_for_and_slower_ones_given_up() {
    let stage = alone();
    let (audience, relay) = (Audience::seat(&stage), stage.cluster.relay());

    relay.set_round_trip(Duration::from_secs(1));
    audience.await_fresh();
    relay.set_round_trip(Duration::from_secs(5));
    audience.await_blind();
    audience.assert_keys_answer();
    relay.set_round_trip(Duration::ZERO);

    audience.await_fresh();
    audience.assert_no_spike();
    audience.assert_recovers();
}

#[test]
fn a_dead_first_bootstrap_address_is_passed_over() {
    let stage = crate::shared();
    let closed = Port::reserve();

    let lagtop = Lagtop::at(&format!("{},{}", closed.address(), stage.cluster.bootstrap()));

    // librdkafka picks among the addresses at random.
    for group in &stage.live {
        assert!(lagtop.group(group).report().group(group).lag.is_some());
    }
    assert_eq!(lagtop.matching("^live-").report().groups.len(), 3);
}
