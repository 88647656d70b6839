//! Share and streams groups, each with one member that sends a heartbeat only to join or to leave.

use super::codec::{Decoder, Encoder};
use super::routing::Route;
use super::transport::{Header, check};
use super::{SESSION_MS, Wire, api};
use crate::{PATIENCE, until};

const MEMBER: &str = "AAAAAAAAAAAAAAAAAAAAAQ";
const JOINING: i32 = 0;
const LEAVING: i32 = -1;
const SHARE: (i16, i16) = (api::SHARE_GROUP_HEARTBEAT, 1);
const STREAMS: (i16, i16) = (api::STREAMS_GROUP_HEARTBEAT, 0);
const NULL: i32 = -1;

impl Wire {
    pub fn join_share_group(&self, group: &str, topic: &str) {
        self.heartbeat(group, SHARE, JOINING, |body| body.nullable(None).array([topic], Encoder::string));
    }

    /// Returns once the member has been given the tasks of its topology, which has one subtopology.
    pub fn join_streams_group(&self, group: &str, sources: &[&str]) {
        until("tasks", PATIENCE, || {
            let mut reply = self.streams_join(group, sources);
            let (_message, _member, _epoch) = (reply.string(), reply.string(), reply.i32());
            let (_interval, _recovery_lag, _offset_interval) = (reply.i32(), reply.i32(), reply.i32());
            let _statuses = reply.structs(|status| (status.i8(), status.string()));
            !reply.structs(|tasks| (tasks.string(), tasks.array(Decoder::i32))).is_empty()
        });
    }

    /// For a topology that can be given no tasks.
    pub fn join_streams_group_in_vain(&self, group: &str, sources: &[&str]) {
        self.streams_join(group, sources);
    }

    fn streams_join(&self, group: &str, sources: &[&str]) -> Decoder {
        self.heartbeat(group, STREAMS, JOINING, |body| streams_fields(body, Some(sources)))
    }

    pub fn leave_streams_group(&self, group: &str) {
        self.heartbeat(group, STREAMS, LEAVING, |body| streams_fields(body, None));
    }

    /// Returns what follows the reply's error code.
    fn heartbeat(
        &self,
        group: &str,
        (api_key, version): (i16, i16),
        epoch: i32,
        rest: impl Fn(&mut Encoder) -> &mut Encoder,
    ) -> Decoder {
        self.persist(&format!("a heartbeat into {group}"), || {
            let (route, header) = (Route::Group(group.into()), Header::flexible(api_key, version));
            let mut reply = self.call(&route, header, |body| rest(body.string(group).string(MEMBER).i32(epoch)))?;
            let _throttle = reply.i32();
            check(reply.i16()).map(|()| reply)
        })
    }
}

fn streams_fields<'a>(body: &'a mut Encoder, sources: Option<&[&str]>) -> &'a mut Encoder {
    body.i32(0).nullable(None).nullable(None).i32(SESSION_MS);
    match sources {
        Some(sources) => body
            .i8(1)
            .i32(0)
            .structs([sources], |body, sources| {
                (0..5).fold(body.string("0").array(sources.iter().copied(), Encoder::string), |body, _| body.length(0))
            })
            .tags(),
        None => body.i8(-1),
    };
    // No tasks, a process id, and none of the optional fields.
    body.length(0).length(0).length(0).string("process").i8(-1).length(NULL).length(NULL).length(NULL).i8(0)
}
