//! When there is nothing to show, lagtop says why.

use std::time::{Duration, Instant};

use rig::{Cluster, Port};

use crate::support::{KAFKA_4, Lagtop, has_row};

#[test]
fn an_unreachable_cluster_fails_with_its_address_and_the_cause() {
    let closed = Port::reserve();
    let address = closed.address().to_string();
    let started = Instant::now();

    let run = Lagtop::at(&address).flags(&["--timeout", "2s"]).run_report();

    assert_eq!((run.status.code(), run.stdout.as_str()), (Some(1), ""), "{run:?}");
    assert!(run.stderr.contains(&address) && run.stderr.to_lowercase().contains("refused"), "{run:?}");
    assert!(started.elapsed() < Duration::from_secs(9), "it waited for the default time-out, not ours");
}

#[test]
fn the_dashboard_keeps_trying_until_the_cluster_is_back() {
    let kafka = Cluster::builder().start();
    kafka.wire().create_topic("orders", 1);
    kafka.wire().produce("orders", [80]);
    kafka.wire().commit("billing", "orders", [7]);
    kafka.stop(1);

    let dashboard = Lagtop::on(&kafka).flags(&["--timeout", "2s"]).dashboard();
    dashboard.wait_for("the address and the cause", |screen| {
        screen.contains(&kafka.bootstrap()) && screen.to_lowercase().contains("refused")
    });

    kafka.restart(1);
    dashboard.wait_for("the group", |screen| has_row(screen, &["billing", "73"]));
}

#[test]
fn a_named_group_that_does_not_exist_is_a_failure() {
    let wire = KAFKA_4.wire();
    wire.create_topic("existing", 1);
    wire.commit("existing", "existing", [0]);

    let run = Lagtop::on(&KAFKA_4).group("no-such-group").run_report();

    assert_eq!(run.status.code(), Some(1), "{run:?}");
    assert!(run.stderr.contains("no-such-group"), "{run:?}");
    assert!(!wire.groups().contains_key("no-such-group"));
}

#[test]
fn without_a_terminal_the_dashboard_points_to_report() {
    let run = Lagtop::on(&KAFKA_4).run(&[]);

    assert!(!run.status.success() && run.stdout.is_empty() && run.stderr.contains("report"), "{run:?}");
}
