//! The command line. One file for each command; this wires the rest together.

mod check;
mod config;
mod dashboard;
mod doctor;
mod events;
mod offsets;
mod record;
mod report;
mod save;
mod serve;
mod shot;
mod stage;
mod watch;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

pub use stage::Stage;

use crate::config::{Flags, Settings};
use crate::{collector, poller, text};

/// Printed, but something that lag depends on could not be read.
const INCOMPLETE: u8 = 3;
const WRONG_USAGE: u8 = 2;

/// A read-only dashboard for Kafka consumer groups: who is behind, why, and what is about to be lost.
///
/// With no command it opens the dashboard; with exactly one -g, on that group. Try `lagtop demo` first.
#[derive(Parser)]
#[command(name = "lagtop", version, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    /// Also record to this new file
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Subcommand)]
enum Command {
    /// Open the dashboard on a bundled recording of real incidents; no Kafka needed
    Demo,
    /// Print what the dashboard knows
    Report(report::Args),
    /// Watch, print the findings, and exit 0 ok, 1 warning, 2 critical or 3 unknown
    Check(check::Args),
    /// Print a group's committed offsets as a file for --reset-offsets --from-file
    Offsets(offsets::Args),
    /// Stream events and findings, a line each
    Events(events::Args),
    /// Serve Prometheus metrics
    Serve(serve::Args),
    /// Record to a new file, without a screen
    Record(record::Args),
    /// Open a recording in the dashboard
    Replay(dashboard::ReplayArgs),
    /// Draw one screen to a PNG, SVG or text file
    Shot(shot::Args),
    /// Check each step of connecting and each permission, and say how to mend it
    Doctor,
    /// Print the settings in force and where each came from, with secrets masked
    Config(config::Args),
    /// Print a completion script
    Completions { shell: clap_complete::Shell },
    /// Print the man page
    Man,
}

impl Command {
    fn reads_a_recording(&self) -> bool {
        match self {
            Self::Demo | Self::Replay(_) => true,
            Self::Report(report::Args { source, .. })
            | Self::Check(check::Args { source, .. })
            | Self::Offsets(offsets::Args { source, .. })
            | Self::Events(events::Args { source, .. })
            | Self::Shot(shot::Args { source, .. }) => source.from.is_some(),
            _ => false,
        }
    }
}

/// The command was put wrongly, as opposed to having failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct Usage(String);

pub fn main() -> ExitCode {
    if std::env::args_os().nth(1).is_some_and(|first| first == collector::COMMAND) {
        collect();
    }
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(error) => {
            // A closed pipe is no reason to say more.
            let _ = error.print();
            let checking = std::env::args_os().any(|argument| argument == "check");
            return if !error.use_stderr() {
                0
            } else if checking {
                INCOMPLETE
            } else {
                WRONG_USAGE
            }
            .into();
        }
    };
    let checking = matches!(cli.command, Some(Command::Check(_)));
    match run(cli) {
        Ok(code) => code.into(),
        Err(error)
            if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        // A monitoring system reads only standard output.
        Err(error) if checking => {
            let _ = writeln!(io::stdout(), "UNKNOWN: {}", text::harmless(&format!("{error:#}")));
            INCOMPLETE.into()
        }
        Err(error) => {
            tell(&format!("{error:#}"));
            if error.is::<Usage>() { WRONG_USAGE } else { 1 }.into()
        }
    }
}

/// Everything that is not a result goes to standard error.
fn tell(message: &str) {
    let lines: Vec<_> = message.lines().map(text::harmless).collect();
    // There is nowhere left to report that this failed.
    let _ = writeln!(io::stderr(), "lagtop: {}", lines.join("\n"));
}

fn run(Cli { command, record, flags }: Cli) -> anyhow::Result<u8> {
    let resolve = if command.as_ref().is_some_and(Command::reads_a_recording) {
        Settings::for_recording
    } else {
        Settings::resolve
    };
    let settings = || resolve(&flags).map_err(|error| Usage(format!("{error:#}")));
    if record.is_some() && command.is_some() {
        return Err(Usage("--record goes after the command that it belongs to".into()).into());
    }
    match command {
        None => dashboard::live(&settings()?, record.as_deref()),
        Some(Command::Demo) => dashboard::demo(&settings()?),
        Some(Command::Replay(args)) => dashboard::replay(&settings()?, &args),
        Some(Command::Report(args)) => report::run(&settings()?, &args),
        Some(Command::Check(args)) => check::run(&settings()?, &args),
        Some(Command::Offsets(args)) => offsets::run(&settings()?, &args),
        Some(Command::Events(args)) => events::run(&settings()?, &args),
        Some(Command::Serve(args)) => serve::run(&settings()?, &args),
        Some(Command::Record(args)) => record::run(&settings()?, &args),
        Some(Command::Shot(args)) => shot::run(&settings()?, &args),
        Some(Command::Doctor) => doctor::run(&settings()?, flags.redact),
        Some(Command::Config(args)) => config::run(&flags, &args),
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "lagtop", &mut script);
            Ok(io::stdout().write_all(&script).map(|()| 0)?)
        }
        Some(Command::Man) => Ok(clap_mangen::Man::new(Cli::command()).render(&mut io::stdout()).map(|()| 0)?),
    }
}

/// A core file would hold the credentials.
fn forbid_core_files() {
    use rustix::process::{Resource, Rlimit, setrlimit};
    let _ = setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) });
}

/// The collector never returns: librdkafka's threads are still running, and would race the usual clean-up.
fn collect() -> ! {
    forbid_core_files();
    // A collector that has hung would not see its input close.
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL));
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        signal_hook::low_level::exit(101);
    }));
    // The parent has pointed standard error at the log file, or at nothing.
    tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).init();
    let outcome = poller::collect(io::stdin().lock(), io::stdout());
    signal_hook::low_level::exit(outcome.inspect_err(|error| tracing::error!("{error:#}")).map_or(1, |()| 0))
}
