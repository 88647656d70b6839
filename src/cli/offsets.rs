//! `lagtop offsets`.

use std::io::{self, Write};

use anyhow::bail;

use super::watch::{Depth, SourceArgs, Watch};
use super::{Usage, save};
use crate::config::Settings;
use crate::report::csv;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub source: SourceArgs,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    if settings.selection.groups.len() != 1 {
        return Err(Usage("name one group: lagtop offsets -g GROUP > offsets.csv".into()).into());
    }
    save::refuse_redacted_offsets(settings)?;
    let watch = Watch::gather(settings, &args.source, Depth::Quick)?;
    let group = watch.session.named()[0].clone();
    let offsets = watch.session.history().analysis().last_offsets(&group);
    let code = watch.conclude();
    match (offsets.is_empty(), code) {
        (true, 0) => bail!("group {group} has no committed offsets"),
        (true, _) => return Ok(1),
        (false, _) => io::stdout().write_all(csv::reset_file(&offsets).as_bytes())?,
    }
    let command = save::restore_command(settings, args.source.from.is_none(), &group, "FILE");
    super::tell(&format!("to restore these, save them as FILE, stop the group's members, and run:\n{command}"));
    Ok(code)
}
