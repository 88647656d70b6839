//! `lagtop check`.

use std::io;
use std::time::Duration;

use super::watch::{SourceArgs, Watch};
use crate::analysis::{Health, Severity};
use crate::config::Settings;
use crate::report::check::{self, Goal, Status};
use crate::text;

/// Long enough for a frozen member to show at the default commit interval.
const WATCH: Duration = Duration::from_secs(45);
/// Long enough for a commit at the longest sane interval.
const WHILE_PENDING: Duration = Duration::from_secs(150);
const DEPLOY: Duration = Duration::from_mins(10);

#[derive(clap::Args)]
pub struct Args {
    /// The least severity that fails the check
    #[arg(long, value_name = "SEVERITY", ignore_case = true, default_value = "warning")]
    fail_on: Level,
    /// Instead, wait until the groups are Stable and keep up, for at most --for [default: 10m]
    #[arg(long, conflicts_with = "fail_on")]
    caught_up: bool,
    #[command(flatten)]
    pub source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Level {
    Warning,
    Critical,
}

pub fn run(settings: &Settings, args: &Args) -> anyhow::Result<u8> {
    let goal = match args.fail_on {
        _ if args.caught_up => Goal::CaughtUp,
        Level::Warning => Goal::Healthy(Severity::Warning),
        Level::Critical => Goal::Healthy(Severity::Critical),
    };
    let mut watch = Watch::start(settings, &args.source)?;
    watch.connect()?;
    let is_over = |watch: &Watch| match (goal, args.source.watch_for) {
        (Goal::CaughtUp, limit) => {
            watch.elapsed() >= limit.unwrap_or(DEPLOY) || check::status(&watch.report(), goal) == Status::Ok
        }
        (_, Some(span)) => watch.elapsed() >= span,
        (_, None) if watch.elapsed() < WATCH => false,
        (_, None) => {
            watch.elapsed() >= WHILE_PENDING || watch.report().groups().all(|summary| summary.health != Health::Pending)
        }
    };
    while !is_over(&watch) && watch.step()? {
        let elapsed = watch.elapsed();
        watch.show_progress(|| format!("watching, {} so far", text::duration(elapsed)));
    }
    if goal != Goal::CaughtUp {
        watch.look_up()?;
    }
    watch.finish()?;
    let report = watch.report();
    // The exit code is the result, even when nobody reads the text to its end.
    check::write(&report, goal, &mut io::stdout().lock())
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })?;
    Ok(check::status(&report, goal) as u8)
}
