//! Real Kafka on loopback, and the means to put it into an exact state and watch a program react.
//!
//! Everything here panics when it cannot do what was asked: a scene that was not set makes its test meaningless.
//! Whatever is started ends with the test process, however that ends.

mod cache;
mod clients;
mod cluster;
mod java;
mod port;
mod process;
mod relay;
mod terminal;
mod tools;
mod wait;
mod wire;

pub use clients::{Clients, Consumer, ConsumerSpec, Producer};
pub use cluster::{Cluster, ClusterBuilder, Listener, PASSWORD};
pub use java::DEFAULT_VERSION;
pub use port::Port;
pub use process::{Process, Signal, children_of, is_running, send_signal};
pub use relay::{Disguise, Relay, Request, Traffic};
pub use terminal::{Modes, Terminal};
pub use tools::{OffsetRow, StateRow, Tools};
pub use wait::{Outcome, PATIENCE, until};
pub use wire::{
    Acl, ClassicGroup, ConsumerMember, Fleet, Member, Operation, PerPartition, Protocol, Resource, Transaction, Wire,
    api,
};
