//! `lagtop doctor`.

use std::io::{self, Write};

use anyhow::Context;

use super::{INCOMPLETE, Usage};
use crate::config::Settings;
use crate::doctor::{self, Grade};

/// It returns only to refuse: librdkafka's threads run in this process, and would race the usual clean-up.
pub fn run(settings: &Settings, asked_to_redact: bool) -> anyhow::Result<u8> {
    if asked_to_redact {
        return Err(Usage("doctor prints the names that must be mended, so it cannot take --redact".into()).into());
    }
    super::forbid_core_files();
    if let Some(path) = &settings.log {
        let log = std::fs::File::options().append(true).create(true).open(path);
        let log = log.with_context(|| format!("cannot write to {}", path.display()))?;
        tracing_subscriber::fmt().with_writer(log).with_target(false).init();
    }
    // With nobody reading, the exit code still tells.
    let worst = doctor::examine(settings, |check| drop(writeln!(io::stdout(), "{check}")));
    signal_hook::low_level::exit(match worst {
        Grade::Fine | Grade::Note => 0,
        Grade::Incomplete => INCOMPLETE.into(),
        Grade::Failed => 1,
    })
}
