//! Users who may see only a part of the cluster.

use rig::{Acl, Member, Operation, PASSWORD, PATIENCE, Process, Relay, Resource, api};

use crate::support::{GROUP, Home, KAFKA, LAG, address, plain_login, tap};

fn as_user(user: &str) -> (Home, String) {
    let home = Home::new();
    let login = plain_login(user, PASSWORD);
    let properties = format!("bootstrap.servers={}\nsecurity.protocol=SASL_PLAINTEXT\n{login}", address("SASL"));
    let flag = format!("--command-config={}", home.write("client.properties", &properties));
    (home, flag)
}

/// Looks at the requests that a user with only Describe is denied.
#[track_caller]
fn assert_no_denial_repeats(relay: &Relay) {
    let requests = relay.requests();
    let of_kind = |key| requests.iter().filter(move |request| request.api_key == key).map(|request| &request.body);
    let settings: Vec<_> = of_kind(api::DESCRIBE_CONFIGS).collect();
    let offsets_topic =
        of_kind(api::METADATA).filter(|body| String::from_utf8_lossy(body).contains("__consumer_offsets"));

    assert!(
        matches!(settings[..], [first, second] if first != second),
        "one for the topic, one for the broker: {settings:?}"
    );
    assert!(offsets_topic.count() <= 1);
    assert_eq!(of_kind(api::FETCH).chain(of_kind(api::FIND_COORDINATOR)).count(), 0);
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

    assert_no_denial_repeats(&relay);
}

#[test]
fn a_named_group_needs_no_more_and_is_as_quiet() {
    let wire = KAFKA.wire();
    wire.add_acl(Acl::allow("owner", Operation::Describe, Resource::Group("own")));
    wire.add_acl(Acl::allow("owner", Operation::Describe, Resource::Topic("orders")));
    wire.commit("own", "orders", [30]);
    let ((home, file), (relay, mapping)) = (as_user("owner"), tap("SASL"));

    let run = home.report(&[&file, &mapping, "-g", "own", "--for", "40s"]);

    assert_eq!((run.code, &run.group("own")["lag"]), (Some(0), &50.into()));
    assert_no_denial_repeats(&relay);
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
