//! Groups pass from one coordinator to another, and brokers disagree meanwhile.

use std::collections::BTreeSet;

use rig::{Disguise, PATIENCE, Request, api, until};

use crate::alone;
use crate::changes::{Views, backlog};
use crate::stage::{Audience, Dashboard, NODES, Stage, row_of, shows_trouble};
use crate::support::has_row;

const LOADING: i16 = 14;

/// Returns the requests up to the moment at which each broker has been sent `count` more listings.
fn over_listings(stage: &Stage, count: usize) -> Vec<Request> {
    let relay = stage.cluster.relay();
    relay.start_logging();
    let requests = until("more listings", PATIENCE, || {
        let requests = relay.requests();
        let listings = |node| requests.iter().filter(|it| it.node == node && it.api_key == api::LIST_GROUPS).count();
        NODES.into_iter().all(|node| listings(node) >= count).then_some(requests)
    });
    relay.stop_logging();
    requests
}

fn asked_for_commits(requests: &[Request]) -> BTreeSet<i32> {
    requests.iter().filter(|request| request.api_key == api::OFFSET_FETCH).map(|request| request.node).collect()
}

/// One partition of `__consumer_offsets` that is loading fails a broker's whole listing.
#[test]
fn groups_with_members_stay_in_sight_while_their_broker_cannot_list() {
    let stage = alone();
    let audience = Audience::seat(&stage);

    stage.cluster.relay().disguise(Disguise::default().failing_listings(LOADING));

    audience.sweep.terminal.wait_for("the failure", |screen| screen.contains("cannot list its groups"));

    over_listings(&stage, 4);
    let screen = audience.sweep.terminal.text();
    let rows = |groups: &[String]| groups.iter().map(|id| row_of(&screen, id).map(shows_trouble)).collect::<Vec<_>>();
    // Only a listing would show that an Empty group has members again.
    assert_eq!((rows(&stage.live), rows(&stage.gauges)), (vec![Some(false); 3], vec![Some(true); 3]), "{screen}");

    stage.mend();
    audience.assert_recovers();
}

#[test]
fn a_group_that_is_loading_says_so_and_is_not_looked_for_elsewhere() {
    let (stage, id) = (alone(), "loading");
    let (relay, node) = (stage.cluster.relay(), stage.cluster.wire().coordinator(id));
    backlog(&stage, id);
    let views = Views::of(&stage.lagtop(), id);
    views.await_lag(777);

    relay.disguise(Disguise::default().loading_commits());

    views.await_all("the reason, and the last lag", |screen| {
        screen.contains("still loading") && shows_trouble(screen) && screen.contains("777")
    });
    assert_eq!(asked_for_commits(&over_listings(&stage, 2)), [node].into());
    let run = stage.lagtop().group(id).run_report();
    assert!(run.status.code() == Some(3) && run.stderr.contains("still loading"), "{run:?}");

    stage.mend();
    stage.cluster.wire().commit(id, id, [345]);
    views.await_lag(555);
}

/// As one does that is cut off from its controller, and has not heard that it was replaced.
#[test]
fn a_broker_that_goes_on_listing_a_group_does_not_get_it_back() {
    let (stage, id) = (alone(), "contested");
    let node = stage.cluster.wire().coordinator(id);
    let outdated = node % 3 + 1;
    stage.cluster.relay().disguise(Disguise::default().also_listing(outdated, id));
    let list = Dashboard::start(&stage.lagtop().matching(id));
    list.terminal.wait_for("the group", |screen| has_row(screen, &[id]));

    backlog(&stage, id);

    list.terminal.wait_for("its lag", |screen| has_row(screen, &[id, "777"]) && !shows_trouble(screen));
    over_listings(&stage, 1);
    assert_eq!(asked_for_commits(&over_listings(&stage, 3)), [node].into());
}
