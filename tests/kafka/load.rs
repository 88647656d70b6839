//! What lagtop asks of a cluster follows what it watches, not what the cluster holds.

use std::collections::BTreeSet;

use regex::bytes::Regex;
use rig::{Cluster, Fleet};

use crate::support::Lagtop;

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
