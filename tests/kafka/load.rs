//! What lagtop asks of a cluster follows what it watches, not what the cluster holds.

use std::collections::BTreeSet;

use regex::bytes::Regex;
use rig::{Cluster, Disguise, Fleet, api};

use crate::support::Lagtop;

#[test]
fn many_groups_take_few_requests_and_an_old_broker_gives_the_same_lags() {
    const GROUPS: usize = 600;
    let kafka = Cluster::builder().start();
    kafka.wire().fleet(&Fleet { partitions: 3, ..Fleet::new(GROUPS, 4) });
    let look = || {
        let report = Lagtop::at(&kafka.relayed_bootstrap()).flags(&["--no-scan"]).report();
        assert!(report.complete && report.groups.len() == GROUPS);
        let lags: Vec<_> = report.groups.iter().map(|group| group.lag.expect("a lag")).collect();
        (lags, kafka.relay().take_traffic().requests)
    };

    let (lags, requests) = look();
    kafka.relay().disguise(Disguise::default().versions(api::OFFSET_FETCH, 2..=7));
    let (one_by_one, single_requests) = look();

    assert!(requests[&api::OFFSET_FETCH] + requests[&api::DESCRIBE_GROUPS] < 30, "{requests:?}");
    assert_eq!((one_by_one, single_requests[&api::OFFSET_FETCH]), (lags, GROUPS as u64));
}

#[test]
fn groups_that_are_filtered_out_are_never_asked_about() {
    let kafka = Cluster::builder().start();
    kafka.wire().fleet(&Fleet { partitions: 3, ..Fleet::new(200, 4) });
    let wanted = [110, 111].map(Fleet::group_name);
    let lagtop = Lagtop::at(&kafka.relayed_bootstrap());

    assert_eq!(lagtop.flags(&["--match", "0011[01]$"]).report_after("2s").ids(), wanted);
    assert_eq!(lagtop.flags(&["-g", &wanted[0], "-g", &wanted[1]]).report_after("2s").ids(), wanted);

    let (requests, any_group) = (kafka.relay().requests(), Regex::new(r"fleet\.group-\d{5}").expect("a pattern"));
    let named: BTreeSet<_> =
        requests.iter().flat_map(|request| any_group.find_iter(&request.body)).map(|name| name.as_bytes()).collect();
    assert_eq!(named, wanted.iter().map(String::as_bytes).collect());
}
