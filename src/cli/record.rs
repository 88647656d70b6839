//! `lagtop record`.

use std::path::PathBuf;
use std::time::Duration;

use super::watch::{SourceArgs, Watch};
use crate::config::{self, Settings};
use crate::text;

#[derive(clap::Args)]
pub struct Args {
    /// The file to create
    file: PathBuf,
    /// Stop after this long [default: at Ctrl-C]
    #[arg(long = "for", value_name = "DURATION", value_parser = config::span)]
    watch_for: Option<Duration>,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let source = SourceArgs { record: Some(args.file.clone()), ..SourceArgs::default() };
    let mut watch = Watch::start(settings, &source)?;
    watch.stop_on_signals()?;
    if let Err(error) = watch.connect() {
        // This run made the file, and it holds nothing; left there, it would refuse the next try.
        std::fs::remove_file(&args.file)?;
        return Err(error);
    }
    let mut troubles = Troubles::default();
    while args.watch_for.is_none_or(|span| watch.elapsed() < span) && watch.step()? {
        troubles.tell(&mut watch);
        let elapsed = watch.elapsed();
        watch.show_progress(|| format!("recording, {} so far; Ctrl-C stops", text::duration(elapsed)));
    }
    watch.finish()?;
    let file = text::shell_word(&args.file.to_string_lossy());
    super::tell(&format!("recorded {}; open it with: lagtop replay {file}", text::duration(watch.elapsed())));
    Ok(0)
}

/// For commands that run on and on: says when brokers stop answering, and when they are back.
#[derive(Default)]
pub struct Troubles(Vec<String>);

impl Troubles {
    pub fn tell(&mut self, watch: &mut Watch) {
        let now: Vec<_> = watch
            .session
            .history()
            .analysis()
            .cluster()
            .problems()
            .map(|problem| problem.failure.to_string())
            .collect();
        if now != self.0 {
            watch.clear_progress();
            super::tell(&if now.is_empty() {
                "every broker that the cluster now lists answers".to_owned()
            } else {
                now.join("; ")
            });
            self.0 = now;
        }
    }
}
