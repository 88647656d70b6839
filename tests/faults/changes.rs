//! Groups, topics and permissions come, go and change while they are watched.

use std::time::Duration;

use rig::{Acl, ConsumerMember, Member, Operation, PATIENCE, Resource, api, until};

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
    fn assert_told(self, kinds: &[&str], never: &[&str]) {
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

/// librdkafka asks for a KIP-848 group and then for a classic one, and calls one that forms in between Dead.
#[test]
fn a_group_that_forms_in_the_middle_of_a_description_is_not_taken_for_a_share_group() {
    let (stage, id) = (crate::alone(), "newborn");
    let (wire, relay) = (stage.cluster.wire(), stage.cluster.relay());
    backlog(&stage, id);
    relay.delay_api(api::DESCRIBE_GROUPS, Duration::from_secs(2));
    relay.take_traffic();
    let dashboard = Dashboard::start(&Lagtop::at(&stage.cluster.relayed_bootstrap()).group(id));
    until("the first request", PATIENCE, || relay.take_traffic().requests.contains_key(&api::CONSUMER_GROUP_DESCRIBE));

    let mut member = wire.join_consumer_group(id, "modern", &[id]);
    relay.delay_api(api::DESCRIBE_GROUPS, Duration::ZERO);
    ConsumerMember::reconcile(&mut [&mut member]);

    dashboard.terminal.wait_for("the member", |screen| screen.contains("modern") && screen.contains("Stable"));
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
