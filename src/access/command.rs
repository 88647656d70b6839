//! Runs the user's commands for secrets and tokens. Errors quote neither a command nor what it printed.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, bail, ensure};
use rustix::process::{Pid, Signal, kill_process_group};

const PATIENCE: Duration = Duration::from_secs(30);
const LARGEST_OUTPUT: u64 = 1 << 20;

/// Runs before any screen is drawn, so the command may ask for a passphrase and take its time.
pub fn attended(line: &str) -> anyhow::Result<String> {
    let output = shell(line).stdin(Stdio::inherit()).stderr(Stdio::inherit()).output().context("cannot start sh")?;
    printed(output.status, output.stdout)
}

/// Runs behind the dashboard, where nobody can answer a prompt.
pub fn unattended(line: &str) -> anyhow::Result<String> {
    unattended_within(line, PATIENCE)
}

fn unattended_within(line: &str, patience: Duration) -> anyhow::Result<String> {
    let mut command = shell(line);
    // A group of its own lets a whole pipeline be ended. Its complaints could quote a secret, so they are dropped.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut child = command.spawn().context("cannot start sh")?;
    let (group, output) = (Pid::from_child(&child), child.stdout.take().expect("it was piped"));
    let (done, outcome) = mpsc::channel();
    thread::spawn(move || {
        let mut bytes = Vec::new();
        let read = output.take(LARGEST_OUTPUT).read_to_end(&mut bytes);
        done.send(child.wait().and_then(|status| read.map(|_| (status, bytes))))
    });
    let Ok(outcome) = outcome.recv_timeout(patience) else {
        // It fails only if the group has ended by itself just now.
        let _ = kill_process_group(group, Signal::KILL);
        bail!("the command did not end within {}; it must not wait for input", humantime::format_duration(patience));
    };
    let (status, bytes) = outcome.context("cannot read from the command")?;
    printed(status, bytes)
}

fn shell(line: &str) -> Command {
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(line);
    shell
}

fn printed(status: ExitStatus, bytes: Vec<u8>) -> anyhow::Result<String> {
    ensure!(status.code() != Some(127), "the command was not found; check its name and PATH");
    ensure!(status.success(), "the command ended with {status}; run it by hand to see why");
    let text = String::from_utf8(bytes).ok().context("the command's output is not UTF-8 text")?;
    ensure!(!text.trim().is_empty(), "the command printed nothing");
    Ok(text.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_quotes_nothing() {
        let error = unattended("echo hunter2; echo hunter2 >&2; exit 3").unwrap_err();
        assert_eq!(format!("{error:#}"), "the command ended with exit status: 3; run it by hand to see why");
    }

    #[test]
    fn a_command_that_hangs_is_given_up() {
        let error = unattended_within("sleep 60 | cat", Duration::from_millis(50)).unwrap_err();
        assert!(error.to_string().contains("did not end within 50ms"), "{error}");
    }
}
