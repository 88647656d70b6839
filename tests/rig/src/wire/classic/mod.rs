//! Classic groups whose every member is played by the rig, so that a rebalance moves only when the test says so.

mod member;

use std::collections::BTreeSet;

pub use member::{Member, Protocol};

use super::groups::Committer;
use super::routing::Route;
use super::transport::{Header, InFlight, Result, check, check_all};
use super::{PerPartition, SESSION_MS, Wire, api};
use crate::{PATIENCE, until};

const PREPARING: &str = "PreparingRebalance";

/// Dropping it leaves the group as it is.
pub struct ClassicGroup {
    wire: Wire,
    id: String,
    protocol: Protocol,
    generation: i32,
    /// The leader is first.
    seats: Vec<Seat>,
}

struct Seat {
    member: Member,
    /// Empty until the broker has answered its first JoinGroup.
    id: String,
    joining: Option<InFlight>,
}

impl Wire {
    /// Makes a Stable group of consumers that use the Range assignor.
    pub fn classic_group(&self, id: &str, members: impl IntoIterator<Item = Member>) -> ClassicGroup {
        self.classic_group_with(id, Protocol::RANGE, members)
    }

    pub fn classic_group_with(
        &self,
        id: &str,
        protocol: Protocol,
        members: impl IntoIterator<Item = Member>,
    ) -> ClassicGroup {
        let seats = members.into_iter().map(Seat::new).collect();
        let mut group = ClassicGroup { wire: self.clone(), id: id.into(), protocol, generation: 0, seats };
        // The first member joins alone. The broker then waits for it to rejoin, however slowly the others arrive.
        self.persist(&format!("a first member into {id}"), || {
            group.send_join(0)?;
            group.receive_join(0)
        });
        if group.seats.len() == 1 {
            group.sync();
        } else {
            group.admit_newcomers();
            group.rebalance();
        }
        group
    }
}

impl Seat {
    fn new(member: Member) -> Self {
        Self { member, id: String::new(), joining: None }
    }
}

impl ClassicGroup {
    /// The id that the broker gave to a member.
    pub fn member_id(&self, client_id: &str) -> &str {
        &self.seats[self.seat_of(client_id)].id
    }

    pub fn commit(&self, topic: &str, offsets: impl PerPartition) {
        let Seat { id, member, .. } = &self.seats[0];
        let committer = Committer::Classic { id, instance: member.instance_id.as_deref(), generation: self.generation };
        self.wire.commit_as(committer, &self.id, topic, &offsets.into_pairs());
    }

    /// Has `newcomer` join while nobody else rejoins. The group stays in PreparingRebalance until [`Self::rebalance`].
    pub fn hold_rebalance(&mut self, newcomer: Member) {
        self.seats.push(Seat::new(newcomer));
        self.admit_newcomers();
    }

    /// Adds a member, and returns with the group Stable.
    pub fn add(&mut self, newcomer: Member) {
        self.hold_rebalance(newcomer);
        self.rebalance();
    }

    /// Changes what the member with the same client id subscribes to and owns, from the next rebalance on.
    pub fn revise(&mut self, member: Member) {
        let seat = self.seat_of(&member.client_id);
        self.seats[seat].member = member;
    }

    /// Has every member rejoin and take its assignment, which leaves the group Stable.
    pub fn rebalance(&mut self) {
        for seat in 0..self.seats.len() {
            if self.seats[seat].joining.is_some() {
                continue;
            }
            // Only the leader's rejoining starts a rebalance. A follower that overtook it would be turned away.
            if seat == 1 {
                until("the rebalance to start", PATIENCE, || self.describe().0 == PREPARING);
            }
            self.send_join(seat).expect("a JoinGroup request is sent");
        }
        let leaders: Result<Vec<_>> = (0..self.seats.len()).map(|seat| self.receive_join(seat)).collect();
        let leader = leaders.expect("every member joins").remove(0);
        self.seats.sort_by_key(|seat| seat.id != leader);
        self.sync();
    }

    /// If others remain, the group stays in PreparingRebalance until [`Self::rebalance`].
    pub fn leave(&mut self, client_id: &str) {
        let seat = self.seats.remove(self.seat_of(client_id));
        self.send_leave(&[seat]);
    }

    /// All members leave in one request, so the group goes straight to Empty.
    pub fn leave_all(self) {
        self.send_leave(&self.seats);
        until("the group to be Empty", PATIENCE, || self.describe().0 == "Empty");
    }

    fn admit_newcomers(&mut self) {
        for seat in 0..self.seats.len() {
            if self.seats[seat].id.is_empty() && self.seats[seat].joining.is_none() {
                self.send_join(seat).expect("a JoinGroup request is sent");
            }
        }
        until("the newcomers to be listed", PATIENCE, || self.describe() == (PREPARING.into(), self.seats.len()));
    }

    fn send_join(&mut self, seat: usize) -> Result<()> {
        let topics: BTreeSet<_> = self.seats.iter().flat_map(|seat| seat.member.owned_topics()).cloned().collect();
        let Seat { member, id, .. } = &self.seats[seat];
        // Static members need version 5. The others use 3, the last that hands out an id without a second request.
        let version = if member.instance_id.is_some() { 5 } else { 3 };
        let header = Header::new(api::JOIN_GROUP, version).sent_by(&member.client_id);
        let request = self.wire.pool.send(self.wire.resolve(&self.coordinator())?, header, |body| {
            body.string(&self.id).i32(SESSION_MS).i32(SESSION_MS).string(id);
            if let Some(instance) = &member.instance_id {
                body.string(instance);
            }
            body.string(self.protocol.kind).length(1).string(self.protocol.assignor);
            body.bytes(&member.subscription(&Vec::from_iter(topics)))
        })?;
        self.seats[seat].joining = Some(request);
        Ok(())
    }

    /// Returns the leader's id.
    fn receive_join(&mut self, seat: usize) -> Result<String> {
        let mut reply = self.wire.pool.receive(self.seats[seat].joining.take().expect("a join in flight"))?;
        let (_throttle, error) = (reply.i32(), reply.i16());
        check(error)?;
        self.generation = reply.i32();
        let (_assignor, leader) = (reply.string(), reply.string());
        self.seats[seat].id = reply.string();
        Ok(leader)
    }

    /// Followers sync too, or the broker would in the end remove them.
    fn sync(&self) {
        for (index, Seat { member, id, .. }) in self.seats.iter().enumerate() {
            let plan = if index == 0 { &self.seats[..] } else { &[] };
            self.wire.persist(&format!("an assignment in {}", self.id), || {
                let mut reply = self.wire.call(&self.coordinator(), Header::new(api::SYNC_GROUP, 3), |body| {
                    body.string(&self.id).i32(self.generation).string(id).nullable(member.instance_id.as_deref());
                    body.structs(plan, |body, seat| body.string(&seat.id).bytes(&seat.member.assignment()))
                })?;
                let (_throttle, error) = (reply.i32(), reply.i16());
                check(error)
            });
        }
    }

    fn send_leave(&self, seats: &[Seat]) {
        self.wire.persist(&format!("members out of {}", self.id), || {
            let mut reply = self.wire.call(&self.coordinator(), Header::new(api::LEAVE_GROUP, 3), |body| {
                body.string(&self.id)
                    .structs(seats, |body, seat| body.string(&seat.id).nullable(seat.member.instance_id.as_deref()))
            })?;
            let (_throttle, error) = (reply.i32(), reply.i16());
            check(error)?;
            check_all(reply.structs(|member| (member.string(), member.string(), member.i16()).2))
        });
    }

    /// The state and the number of members.
    fn describe(&self) -> (String, usize) {
        self.wire.persist(&format!("a description of {}", self.id), || {
            let header = Header::new(api::DESCRIBE_GROUPS, 0);
            let mut reply = self.wire.call(&self.coordinator(), header, |body| body.length(1).string(&self.id))?;
            let (_groups, error, _id, state) = (reply.i32(), reply.i16(), reply.string(), reply.string());
            let (_kind, _assignor, members) = (reply.string(), reply.string(), reply.i32());
            check(error).map(|()| (state, members as usize))
        })
    }

    fn seat_of(&self, client_id: &str) -> usize {
        self.seats.iter().position(|seat| seat.member.client_id == client_id).expect("a member with that client id")
    }

    fn coordinator(&self) -> Route {
        Route::Group(self.id.clone())
    }
}
