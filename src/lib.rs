//! lagtop, as a library for its own binary, tests and benchmarks. `docs/architecture.md` is the map.

pub mod access;
pub mod analysis;
pub mod app;
pub mod calendar;
pub mod cli;
pub mod clock;
pub mod collector;
pub mod config;
pub mod doctor;
pub mod export;
pub mod history;
pub mod kafka;
pub mod observation;
pub mod poller;
pub mod recording;
pub mod report;
pub mod session;
pub mod terminal;
pub mod text;
pub mod view;
