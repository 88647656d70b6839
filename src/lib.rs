//! lagtop, as a library for its own binary, tests and benchmarks. `docs/architecture.md` is the map.

pub mod analysis;
pub mod clock;
pub mod collector;
pub mod config;
pub mod kafka;
pub mod observation;
pub mod poller;
pub mod recording;
pub mod text;
