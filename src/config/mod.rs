//! Flags, environment, the configuration file and client properties, as typed settings.

mod connection;
mod file;
mod flags;
mod keys;
mod layers;
mod rules;
mod settings;

pub use flags::{Flags, span};
pub use settings::{Job, Look, Settings, ThemeName, effective};

pub use crate::access::Connection;
