//! Connecting with the files, tokens and tunnels that people have, and being told why when that fails.
//!
//! Everything talks to one real broker with many listeners, or to a mock on loopback. lagtop runs with an
//! environment that the test makes, so it never sees anyone's real credentials.

mod aws;
mod configuration;
mod faults;
mod mechanisms;
mod permissions;
mod properties;
mod stores;
mod support;
mod tokens;
mod tunnels;
