//! `lagtop offsets`.

use std::io::{self, Write};

use anyhow::bail;

use super::Usage;
use super::watch::{Depth, SourceArgs, Watch};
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
    let mut watch = Watch::start(settings, &args.source, Depth::Quick)?;
    watch.gather(args.source.watch_for)?;
    let group = watch.session.named()[0].clone();
    let offsets = watch.session.history().analysis().last_offsets(&group);
    let code = watch.conclude();
    match (offsets.is_empty(), code) {
        (true, 0) => bail!("group {group} has no committed offsets"),
        (true, _) => return Ok(1),
        (false, _) => io::stdout().write_all(csv::reset_file(&offsets).as_bytes())?,
    }
    let command = csv::reset_command(super::save::bootstrap(settings, args.source.from.is_none()), &group, "FILE");
    super::tell(&format!("to restore these, save them as FILE, stop the group's members, and run:\n{command}"));
    Ok(code)
}
