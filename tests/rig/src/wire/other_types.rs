//! Share and streams groups, with one member that joins and is never heard from again.

use super::codec::Encoder;
use super::routing::Route;
use super::transport::{Header, check};
use super::{SESSION_MS, Wire, api};

const MEMBER: &str = "AAAAAAAAAAAAAAAAAAAAAQ";
const JOINING: i32 = 0;
const NULL: i32 = -1;

impl Wire {
    pub fn join_share_group(&self, group: &str, topic: &str) {
        self.join(group, Header::flexible(api::SHARE_GROUP_HEARTBEAT, 1), |body| {
            body.nullable(None).array([topic], Encoder::string)
        });
    }

    pub fn join_streams_group(&self, group: &str, topic: &str) {
        self.join(group, Header::flexible(api::STREAMS_GROUP_HEARTBEAT, 0), |body| {
            body.i32(0).nullable(None).nullable(None).i32(SESSION_MS);
            // A topology with one source and nothing else.
            body.i8(1).i32(0).structs([topic], |body, topic| {
                (0..5).fold(body.string("0").array([topic], Encoder::string), |body, _| body.length(0))
            });
            // No tasks, a process id, and none of the optional fields.
            body.tags().length(0).length(0).length(0).string("process").i8(-1);
            body.length(NULL).length(NULL).length(NULL).i8(0)
        });
    }

    fn join(&self, group: &str, header: Header, rest: impl Fn(&mut Encoder) -> &mut Encoder) {
        self.persist(&format!("a member into {group}"), || {
            let route = Route::Group(group.into());
            let mut reply = self.call(&route, header, |body| rest(body.string(group).string(MEMBER).i32(JOINING)))?;
            let _throttle = reply.i32();
            check(reply.i16())
        });
    }
}
