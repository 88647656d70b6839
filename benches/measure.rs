//! Measuring programs from outside, and printing the results as rows of a Markdown table.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use rig::{PATIENCE, Terminal, children_of};

/// Whether the command line asks for this part. With no part named, all run.
pub fn wanted(part: &str) -> bool {
    let parts: Vec<_> = env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    parts.is_empty() || parts.iter().any(|named| named == part)
}

pub fn heading(title: &str, columns: &[&str]) {
    println!("\n## {title}\n\n| {} |\n|{}", columns.join(" | "), "---|".repeat(columns.len()));
}

pub fn row(cells: &[&dyn std::fmt::Display]) {
    println!("| {} |", cells.iter().map(ToString::to_string).collect::<Vec<_>>().join(" | "));
}

pub fn time(span: Duration) -> String {
    match span.as_secs_f64() {
        seconds if seconds < 0.01 => format!("{:.1} ms", seconds * 1000.0),
        seconds if seconds < 1.0 => format!("{:.0} ms", seconds * 1000.0),
        seconds => format!("{seconds:.2} s"),
    }
}

pub fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}

pub fn percentile<T: Ord + Copy>(values: impl IntoIterator<Item = T>, percent: usize) -> T {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_unstable();
    values[(values.len() * percent / 100).min(values.len() - 1)]
}

pub fn median<T: Ord + Copy>(values: impl IntoIterator<Item = T>) -> T {
    percentile(values, 50)
}

/// The binary, cut off from the configuration of whoever runs the benchmark.
pub fn lagtop(arguments: &[&str]) -> Command {
    let mut command = Command::new(env::var("LAGTOP_BINARY").as_deref().unwrap_or(env!("CARGO_BIN_EXE_lagtop")));
    command.args(arguments).env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR")).env("LC_ALL", "C.UTF-8");
    command
}

fn family(process: u32) -> impl Iterator<Item = u32> {
    std::iter::once(process).chain(children_of(process))
}

fn status_bytes(process: u32, field: &str) -> Option<u64> {
    let status = fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    Some(
        status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().next()?.parse::<u64>().ok()?
            * 1024,
    )
}

/// Resident memory of a process and its children. They run one binary, whose pages count once.
pub fn resident(process: u32) -> u64 {
    let bytes = |field| family(process).filter_map(move |process| status_bytes(process, field));
    bytes("RssAnon:").sum::<u64>() + bytes("RssFile:").max().unwrap_or(0)
}

/// CPU time so far of a process and its children.
pub fn cpu(process: u32) -> Duration {
    let ticks = family(process).filter_map(|process| {
        let stat = fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
        stat.rsplit_once(") ")?
            .1
            .split(' ')
            .skip(11)
            .take(2)
            .map(|field| field.parse::<u64>().ok())
            .sum::<Option<u64>>()
    });
    Duration::from_millis(ticks.sum::<u64>() * 10)
}

pub struct Run {
    pub wall: Duration,
    pub cpu: Duration,
    pub peak_bytes: u64,
    pub output: String,
}

/// Runs a command, which must succeed, with its output going to a file.
pub fn run(mut command: Command) -> Run {
    let file = tempfile::NamedTempFile::new().expect("a temporary file");
    let began = Instant::now();
    let mut child =
        command.stdout(file.reopen().expect("the file")).stderr(Stdio::piped()).spawn().expect("the program starts");
    let (mut peaks, mut used, mut processes) = (std::collections::BTreeMap::new(), Duration::ZERO, vec![child.id()]);
    for turn in 0.. {
        if child.try_wait().expect("the program's status").is_some() {
            break;
        }
        if turn % 20 == 19 {
            used = used.max(cpu(child.id()));
            processes = family(child.id()).collect();
        }
        if turn % 5 == 4 {
            peaks.extend(processes.iter().filter_map(|process| Some((*process, status_bytes(*process, "VmHWM:")?))));
        }
        thread::sleep(Duration::from_millis(1));
    }
    let wall = began.elapsed();
    let ended = child.wait_with_output().expect("the program's end");
    assert!(ended.status.success(), "{command:?}: {}\n{}", ended.status, String::from_utf8_lossy(&ended.stderr));
    Run {
        wall,
        cpu: used,
        peak_bytes: peaks.values().sum(),
        output: fs::read_to_string(file.path()).expect("its output"),
    }
}

/// How long from `began` until the screen satisfies `accept`, to a fraction of a millisecond.
pub fn shown_after(began: Instant, terminal: &Terminal, accept: impl Fn(&str) -> bool) -> Duration {
    while !accept(&terminal.text()) {
        assert!(began.elapsed() < PATIENCE, "it was never shown:\n{}", terminal.text());
        thread::sleep(Duration::from_micros(300));
    }
    began.elapsed()
}

/// Presses `keys` in turn, `count` times in all, and times each until the part of the screen
/// that `mark` picks out has changed.
pub fn key_times(terminal: &Terminal, keys: &[&str], count: usize, mark: impl Fn(&str) -> String) -> Vec<Duration> {
    let press = |(index, key): (usize, &&str)| {
        // An uneven pace, so that presses fall on every phase of the polling.
        thread::sleep(Duration::from_millis(20 + index as u64 * 7 % 40));
        let (before, began) = (mark(&terminal.text()), Instant::now());
        terminal.send(key);
        shown_after(began, terminal, |screen| mark(screen) != before)
    };
    keys.iter().cycle().take(count).enumerate().map(press).collect()
}
