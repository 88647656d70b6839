//! `lagtop events`.

use std::io::{self, BufWriter, Write};

use super::watch::{SourceArgs, Watch};
use crate::calendar::Calendar;
use crate::config::Settings;
use crate::report::events;
use crate::session::Session;
use crate::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_name = "FORMAT", ignore_case = true, default_value = "text")]
    output: Format,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let (mut output, mut told) = (BufWriter::new(io::stdout().lock()), 0);
    let mut print = |session: &Session| {
        let history = session.history();
        let calendar = Calendar::utc(history.analysis().cluster().tick.wall_step_ms);
        let (total, new) = history.events_after(told);
        told = total;
        for event in new {
            match args.output {
                Format::Text => events::write_text(event, &calendar, &mut output)?,
                Format::Json => events::write_json(event, &calendar, &mut output)?,
            }
        }
        Ok(output.flush()?)
    };
    if let Some(path) = &args.source.from {
        let (mut watch, until) = Watch::load(settings, path, args.source.at.as_deref())?;
        return watch.play(path, until, print).map(|()| 0);
    }
    let mut watch = Watch::start(settings, &args.source)?;
    watch.connect()?;
    watch.stop_on_signals()?;
    let mut troubles = super::record::Troubles::default();
    // A reader such as `head` may be gone long before the next event would find that out.
    let is_heard = || !terminal::has_hung_up(Some(&rustix::event::Timespec::default()));
    while is_heard() && args.source.watch_for.is_none_or(|span| watch.elapsed() < span) && watch.step()? {
        print(&watch.session)?;
        troubles.tell(&mut watch);
    }
    watch.finish().map(|()| 0)
}
