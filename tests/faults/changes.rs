//! Groups, topics and permissions come, go and change while they are watched.

use rig::{Acl, ConsumerMember, Member, Operation, Resource, api};

use crate::shared;
use crate::stage::{Dashboard, Stage, shows_trouble};
use crate::support::{Lagtop, has_row};

/// One group in a list, opened from a list, and named.
pub struct Views(pub [Dashboard; 3]);

impl Views {
    pub fn of(lagtop: &Lagtop, id: &str) -> Self {
        let sweep = lagtop.matching(&format!("^{id}$"));
        let views = [&sweep, &sweep, &lagtop.group(id)].map(Dashboard::start);
        views[1].open(id);
        Self(views)
    }

    #[track_caller]
    pub fn await_all(&self, what: &str, accept: impl Fn(&str) -> bool) {
        for (index, view) in self.0.iter().enumerate() {
            view.terminal.wait_for(&format!("{what} in view {index}"), &accept);
        }
    }

    #[track_caller]
    pub fn await_lag(&self, lag: i64) {
        self.await_all(&format!("a lag of {lag}"), |screen| {
            has_row(screen, &[&lag.to_string()]) && !shows_trouble(screen)
        });
    }

    #[track_caller]
    pub fn assert_told(self, kinds: &[&str], never: &[&str]) {
        for events in self.0.map(Dashboard::quit) {
            let told = |kind: &&str| events.iter().any(|event| event["kind"] == *kind);
            assert!(kinds.iter().all(told) && !never.iter().any(told), "{events:#?}");
        }
    }
}

/// A topic of 900 records, of which the group of the same name has 777 to go.
pub fn backlog(stage: &Stage, id: &str) {
    let wire = stage.cluster.wire();
    wire.create_topics(&[id], 1, 3, &[]);
    wire.produce(id, [900]);
    wire.commit(id, id, [123]);
}

#[test]
fn offsets_are_reset_backwards_and_forwards() {
    let (stage, id) = (shared(), "reset");
    backlog(&stage, id);
    let views = Views::of(&stage.lagtop(), id);
    views.await_lag(777);

    for offset in [456, 12] {
        stage.cluster.wire().commit(id, id, [offset]);
        views.await_lag(900 - offset);
    }

    views.assert_told(&["rewind"], &["topic-reset", "offsets-gone"]);
}

#[test]
fn a_group_changes_protocol_and_back() {
    let (stage, id) = (shared(), "migrating");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    let classic = wire.classic_group(id, [Member::new("old").owns(id, [0])]);
    let views = Views::of(&stage.lagtop(), id);
    views.await_lag(777);

    classic.leave_all();
    let mut member = wire.join_consumer_group(id, "modern", &[id]);
    ConsumerMember::reconcile(&mut [&mut member]);
    member.commit(id, [345]);
    views.await_lag(555);
    views.await_all("the new member", |screen| screen.contains("modern") && screen.contains("Stable"));

    member.leave();
    wire.classic_group(id, [Member::new("relapsed").owns(id, [0])]).commit(id, [567]);
    views.await_lag(333);
    views.await_all("the new member", |screen| screen.contains("relapsed") && screen.contains("Stable"));

    views.assert_told(&[], &["group-gone", "offsets-gone"]);
}

/// The call for each type of group takes a group of another type for a missing one.
#[test]
fn a_group_that_turns_to_kip_848_with_its_members_in_place_is_never_empty() {
    let (stage, id) = (shared(), "upgraded");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    wire.classic_group(id, [Member::new("old").owns(id, [0])]);
    let views = Views::of(&stage.lagtop(), id);
    views.await_all("the member", |screen| screen.contains("Stable"));

    wire.join_consumer_group(id, "modern", &[id]);

    views.await_all("the new member", |screen| screen.contains("modern"));
    for events in views.0.map(Dashboard::quit) {
        assert!(events.iter().all(|event| event["to"] != "Empty" && event["to"] != "Dead"), "{events:#?}");
    }
}

/// This is how Kafka Streams moves to its own protocol.
#[test]
fn an_empty_classic_group_becomes_a_streams_group_and_is_followed() {
    let (stage, id) = (shared(), "restreamed");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    wire.classic_group(id, [Member::new("old").owns(id, [0])]).leave_all();
    let views = Views::of(&stage.lagtop(), id);
    views.await_all("the idle group", |screen| screen.contains("Empty"));

    wire.join_streams_group(id, &[id]);

    views.await_all("its new protocol", |screen| screen.contains("Stable") && has_row(screen, &["streams"]));
    wire.leave_streams_group(id);
    views.await_all("the outage", |screen| screen.contains("The last member left"));
}

#[test]
fn a_kip_848_group_that_starts_on_a_hidden_topic_is_unknown_and_not_empty() {
    let (stage, id, hidden) = (shared(), "veiled", "veiled-secret");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    wire.create_topics(&[hidden], 1, 3, &[]);
    wire.add_acl(Acl::allow("visitor", Operation::Describe, Resource::Group(id)));
    wire.add_acl(Acl::allow("visitor", Operation::Describe, Resource::Topic(id)));
    let visitor = Lagtop::as_user(&stage.cluster, "visitor");
    let views = Views::of(&visitor, id);
    views.await_lag(777);

    let mut member = wire.join_consumer_group(id, "modern", &[id, hidden]);
    ConsumerMember::reconcile(&mut [&mut member]);

    for offset in [345, 456] {
        member.commit(id, [offset]);
        views.await_all("the denial, beside a fresh part of the lag", |screen| {
            let partial = screen.contains(&format!("{}+?", 900 - offset));
            partial
                && screen.contains("Describe on all its topics")
                && shows_trouble(screen)
                && !screen.contains("Empty")
        });
    }
    assert_eq!(visitor.group(id).run_report().status.code(), Some(3));
    let doctor = visitor.group(id).run(&["doctor"]);
    assert!(doctor.status.code() == Some(3) && doctor.stdout.contains("some topic of veiled"), "{doctor:?}");

    member.leave();
    views.0[0].terminal.wait_for("the idle group, still not known whole", |screen| {
        has_row(screen, &[id, "Empty"]) && screen.contains("444+?")
    });
}

#[test]
fn a_group_on_a_hidden_topic_does_not_become_ok_when_it_stops() {
    let (stage, id) = (shared(), "secretive");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    wire.add_acl(Acl::allow("visitor", Operation::Describe, Resource::Group(id)));
    let live = wire.classic_group(id, [Member::new("app").owns(id, [0])]);
    let visitor = Lagtop::as_user(&stage.cluster, "visitor");
    let views = Views::of(&visitor, id);
    views.await_all("the denial", |screen| screen.contains("Stable") && shows_trouble(screen));

    live.leave_all();

    views.await_all("the idle group, still unknown", |screen| screen.contains("Empty") && shows_trouble(screen));
    let check = visitor.group(id).run(&["check", "--for", "1s"]);
    assert!(check.status.code() == Some(3) && check.stdout.contains("that you may describe"), "{check:?}");
}

/// Leaders are otherwise asked for every half minute.
#[test]
fn a_commit_on_a_new_partition_has_its_leader_asked_for() {
    let (stage, id) = (crate::alone(), "widened");
    let (wire, relay) = (stage.cluster.wire(), stage.cluster.relay());
    backlog(&stage, id);
    let dashboard = Dashboard::start(&stage.lagtop().group(id));
    dashboard.terminal.wait_for("the lag", |screen| has_row(screen, &["777"]));
    wire.grow_topic(id, 2);
    wire.produce(id, [0, 111]);

    wire.commit(id, id, [123, 0]);

    relay.take_traffic();
    dashboard.terminal.wait_for("the whole lag", |screen| has_row(screen, &["888"]));
    let readings = relay.take_traffic().requests.get(&api::OFFSET_FETCH).copied();
    assert!(readings < Some(10), "it took {readings:?} readings of the commits");
}

#[test]
fn a_group_and_its_topic_go_and_come_again() {
    let (stage, id) = (shared(), "transient");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    let views = Views::of(&stage.lagtop(), id);
    views.await_lag(777);

    wire.delete_group(id);
    wire.delete_topic(id);
    views.await_all("the deletion", |screen| screen.contains("was deleted"));

    wire.create_topics(&[id], 2, 3, &[]);
    wire.produce(id, [500, 0]);
    wire.commit(id, id, [56, 0]);
    views.await_lag(444);

    views.assert_told(&["group-gone"], &[]);
}

/// A denied call is repeated only every five minutes. A sweep sees the permission come back in its listings.
#[test]
fn a_permission_goes_and_comes_back() {
    let (stage, id) = (shared(), "guarded");
    let wire = stage.cluster.wire();
    backlog(&stage, id);
    let on_group = Acl::allow("visitor", Operation::Describe, Resource::Group(id));
    wire.add_acl(Acl::allow("visitor", Operation::Describe, Resource::Topic(id)));
    wire.add_acl(on_group);
    let visitor = Lagtop::as_user(&stage.cluster, "visitor");
    let views = Views::of(&visitor, id);
    views.await_lag(777);

    wire.remove_acl(on_group);

    views.await_all("the denial, and the last lag", |screen| {
        screen.to_lowercase().contains("not authorised") && shows_trouble(screen) && screen.contains("777")
    });
    assert_eq!(visitor.group(id).run_report().status.code(), Some(3));

    wire.add_acl(on_group);
    wire.commit(id, id, [345]);

    // With `-g` alone there is no listing, so it depends on whether its one early retry is already spent.
    for view in &views.0[..2] {
        view.terminal.wait_for("a fresh lag", |screen| has_row(screen, &["555"]) && !shows_trouble(screen));
    }
    views.assert_told(&[], &["group-gone", "offsets-gone"]);
}
