//! Users who may see only a part of the cluster.

use std::collections::BTreeMap;

use rig::{Acl, Member, Operation, PASSWORD, PATIENCE, Process, Resource, api};

use crate::support::{GROUP, Home, KAFKA, LAG, address, plain_login, tap};

fn as_user(user: &str) -> (Home, String) {
    let home = Home::new();
    let login = plain_login(user, PASSWORD);
    let properties = format!("bootstrap.servers={}\nsecurity.protocol=SASL_PLAINTEXT\n{login}", address("SASL"));
    let flag = format!("--command-config={}", home.write("client.properties", &properties));
    (home, flag)
}

#[test]
fn describe_on_a_prefix_gives_lag_members_and_findings_and_no_denial_repeats() {
    let wire = KAFKA.wire();
    wire.add_acl(Acl::allow("tenant", Operation::Describe, Resource::GroupPrefix("team.")));
    wire.add_acl(Acl::allow("tenant", Operation::Describe, Resource::TopicPrefix("team.")));
    wire.create_topic("team.events", 2);
    wire.produce("team.events", [50, 20]);
    let group = wire.classic_group("team.workers", [Member::new("worker").owns("team.events", [1])]);
    group.commit("team.events", [10, 20]);
    wire.commit("team.stopped", "team.events", [0, 0]);
    let ((home, file), (relay, mapping)) = (as_user("tenant"), tap("SASL"));
    home.configure("[[group_thresholds]]\nmatch = 'workers'\ndeploy_grace = '5s'");

    // Longer than the 30 s after which metadata is refreshed.
    let run = home.report(&[&file, &mapping, "--for", "40s"]);

    run.expect(0, &[]);
    assert_eq!(run.json()["groups"].as_array().map(Vec::len), Some(2), "{run:?}");
    let workers = run.group("team.workers");
    assert_eq!((&workers["lag"], &workers["members"][0]["client_id"]), (&40.into(), &"worker".into()));
    assert!(workers["behind_seconds"].as_f64() > Some(30.0), "{workers}");
    assert_eq!(workers["findings"][0]["kind"], "unowned-partitions", "{workers}");
    assert_eq!(run.group("team.stopped")["expiry"]["retention_assumed"], true);

    let mut denied = BTreeMap::new();
    for request in relay.requests() {
        let names_offsets_topic = request.body.windows(18).any(|bytes| bytes == b"__consumer_offsets");
        if names_offsets_topic || [api::DESCRIBE_CONFIGS, api::FETCH, api::FIND_COORDINATOR].contains(&request.api_key)
        {
            *denied.entry((request.api_key, String::from_utf8_lossy(&request.body).into_owned())).or_insert(0) += 1;
        }
    }
    assert!(denied.len() >= 2 && denied.values().all(|times| *times == 1), "{denied:?}");
}

#[test]
fn one_denied_group_spoils_only_its_own_row() {
    let wire = KAFKA.wire();
    wire.commit("internal", "orders", [1]);
    for resource in [Resource::Cluster, Resource::Group("*"), Resource::Topic("*")] {
        wire.add_acl(Acl::allow("auditor", Operation::Describe, resource));
    }
    wire.add_acl(Acl::deny("auditor", Operation::Describe, Resource::Group("internal")));
    let (home, file) = as_user("auditor");

    let run = home.report(&[&file]);

    run.expect(3, &["not authorised to read group internal", "Describe"]);
    assert_eq!((&run.group(GROUP)["lag"], &run.group("internal")["health"]), (&LAG.into(), &"unknown".into()));
    home.doctor(&[&file]).expect(3, &["--allow-principal User:auditor --operation Describe --group internal"]);
}

#[test]
fn the_doctors_lines_grant_what_is_missing() {
    let wire = KAFKA.wire();
    wire.create_topic("audit", 1);
    wire.produce("audit", [9]);
    wire.classic_group("archiver", [Member::new("a").owns("audit", [0])]).commit("audit", [4]);
    let (home, file) = as_user("newcomer");
    let admin = home.write("admin.properties", "");
    home.doctor(&[&file]).expect(0, &["none is listed", "--operation Describe --group '*'"]);

    // Each permission brings the next into view.
    let mut granted = Vec::new();
    for code in [3, 3, 0] {
        let run = home.doctor(&[&file, "-g", "archiver"]);
        run.expect(code, &[]);
        for line in run.stdout.lines().filter_map(|line| line.split_once("admin.properties ")).map(|(_, rest)| rest) {
            let mut acls = KAFKA.tools().command("org.apache.kafka.tools.AclCommand");
            acls.args(["--bootstrap-server", &KAFKA.bootstrap(), "--command-config", &admin]).args(line.split(' '));
            assert!(Process::run(&mut acls, PATIENCE).status.success(), "{line}");
            granted.extend(line.split_once("--operation ").map(|(_, what)| what.to_owned()));
        }
    }

    let expected = [
        "Describe --group archiver",
        "DescribeConfigs --cluster",
        "Describe --topic audit",
        "Read --topic __consumer_offsets",
        "DescribeConfigs --topic audit",
    ];
    assert_eq!(granted, expected);
    let run = home.doctor(&[&file, "-g", "archiver"]);
    assert!(run.code == Some(0) && !run.stdout.contains("kafka-acls"), "{run:?}");
}
