//! Granting, denying and revoking permissions.

use super::codec::Encoder;
use super::routing::Route;
use super::transport::{Header, check};
use super::{Wire, api};
use crate::{PATIENCE, until};

/// The name `*` stands for every topic or group.
#[derive(Clone, Copy, Debug)]
pub enum Resource<'a> {
    Cluster,
    Topic(&'a str),
    TopicPrefix(&'a str),
    Group(&'a str),
    GroupPrefix(&'a str),
}

/// The values are Kafka's codes.
#[derive(Clone, Copy, Debug)]
pub enum Operation {
    Read = 3,
    Describe = 8,
    DescribeConfigs = 10,
}

#[derive(Clone, Copy, Debug)]
pub struct Acl<'a> {
    user: &'a str,
    operation: Operation,
    resource: Resource<'a>,
    allowed: bool,
}

impl<'a> Acl<'a> {
    pub fn allow(user: &'a str, operation: Operation, resource: Resource<'a>) -> Self {
        Self { user, operation, resource, allowed: true }
    }

    pub fn deny(user: &'a str, operation: Operation, resource: Resource<'a>) -> Self {
        Self { user, operation, resource, allowed: false }
    }

    /// An ACL and the filter that matches only it are written alike.
    fn write<'e>(&self, body: &'e mut Encoder) -> &'e mut Encoder {
        const LITERAL: i8 = 3;
        const PREFIXED: i8 = 4;
        let (resource_type, name, pattern) = match self.resource {
            Resource::Topic(name) => (2, name, LITERAL),
            Resource::TopicPrefix(prefix) => (2, prefix, PREFIXED),
            Resource::Group(name) => (3, name, LITERAL),
            Resource::GroupPrefix(prefix) => (3, prefix, PREFIXED),
            Resource::Cluster => (4, "kafka-cluster", LITERAL),
        };
        body.i8(resource_type).string(name).i8(pattern).string(&format!("User:{}", self.user)).string("*");
        body.i8(self.operation as i8).i8(if self.allowed { 3 } else { 2 })
    }
}

impl Wire {
    pub fn add_acl(&self, acl: Acl) {
        self.change_acl(api::CREATE_ACLS, acl);
    }

    pub fn remove_acl(&self, acl: Acl) {
        self.change_acl(api::DELETE_ACLS, acl);
    }

    fn change_acl(&self, api_key: i16, acl: Acl) {
        self.persist(&format!("a change to {acl:?}"), || {
            let mut reply = self.call(&Route::Any, Header::new(api_key, 1), |body| acl.write(body.length(1)))?;
            let (_throttle, _results, error) = (reply.i32(), reply.i32(), reply.i16());
            check(error)
        });
        for broker in self.persist("the list of brokers", || self.brokers()) {
            until(&format!("{broker} to apply the change to {acl:?}"), PATIENCE, || {
                let reply = self.pool.call(broker, Header::new(api::DESCRIBE_ACLS, 1), |body| acl.write(body));
                reply.is_ok_and(|mut reply| {
                    let (_throttle, error, _message, matches) = (reply.i32(), reply.i16(), reply.string(), reply.i32());
                    error == 0 && (matches > 0) == (api_key == api::CREATE_ACLS)
                })
            });
        }
    }
}
