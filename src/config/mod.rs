//! Flags, environment, the configuration file and client properties, as typed settings.

mod connection;
mod flags;
mod settings;

pub use connection::Connection;
pub use flags::{Flags, span};
pub use settings::{Job, Look, Settings, ThemeName};
