//! However lagtop ends, the terminal is as it was and no process is left.

use std::process::{Command, ExitStatus};
use std::sync::LazyLock;
use std::time::Duration;

use rig::{PATIENCE, Signal, Terminal, is_running, until};

use crate::support::{KAFKA_4, Lagtop, has_row};

const HANG_UP_LIMIT: Duration = Duration::from_secs(1);

static LAGTOP: LazyLock<Lagtop> = LazyLock::new(|| {
    let (wire, id) = (KAFKA_4.wire(), "on-screen");
    wire.create_topic(id, 1);
    wire.produce(id, [500]);
    wire.commit(id, id, [79]);
    Lagtop::on(&KAFKA_4).group(id)
});

/// Returns the running dashboard and its collector's process id.
fn open(command: &Command) -> (Terminal, u32) {
    let terminal = Terminal::start(command, 80, 24);
    terminal.wait_for("the group's lag", |screen| has_row(screen, &["421"]));
    let modes = terminal.modes();
    assert!(modes.is_raw() && modes.alternate_screen, "{modes:?}");
    let [collector] = terminal.children()[..] else { panic!("lagtop should have one child, its collector") };
    (terminal, collector)
}

#[track_caller]
fn assert_restored_after(end: impl FnOnce(&mut Terminal)) -> ExitStatus {
    let (mut terminal, collector) = open(&LAGTOP.command(&[]));
    end(&mut terminal);
    let status = terminal.wait_for_exit(PATIENCE);
    assert_eq!(&terminal.modes(), terminal.initial_modes());
    assert!(!terminal.text().contains("panicked"), "{}", terminal.text());
    until("the collector to end", PATIENCE, || !is_running(collector));
    status
}

#[test]
fn q_restores_the_terminal() {
    assert!(assert_restored_after(|terminal| terminal.send("q")).success());
}

#[test]
fn ctrl_c_restores_the_terminal() {
    assert_restored_after(|terminal| terminal.send("\x03"));
}

#[test]
fn sigterm_restores_the_terminal() {
    assert_restored_after(|terminal| terminal.signal(Signal::TERM));
}

#[test]
fn sigint_restores_the_terminal() {
    assert_restored_after(|terminal| terminal.signal(Signal::INT));
}

#[test]
fn sighup_restores_the_terminal() {
    assert_restored_after(|terminal| terminal.signal(Signal::HUP));
}

#[test]
fn a_hang_up_ends_it_within_a_second() {
    assert_ends_on_hang_up(&LAGTOP.command(&[]));
}

/// The kernel sends SIGHUP only to the session's leader. Here that is a shell which ignores it, so lagtop has to
/// notice for itself.
#[test]
fn a_hang_up_without_a_signal_ends_it_within_a_second() {
    let lagtop = LAGTOP.command(&[]);
    let mut shell = Command::new("sh");
    shell.args(["-c", r#"trap '' HUP; "$@"; exit"#, "sh"]).arg(lagtop.get_program()).args(lagtop.get_args());
    for (name, value) in lagtop.get_envs() {
        match value {
            Some(value) => shell.env(name, value),
            None => shell.env_remove(name),
        };
    }
    assert_ends_on_hang_up(&shell);
}

#[track_caller]
fn assert_ends_on_hang_up(command: &Command) {
    let (mut terminal, child) = open(command);
    let descendants = [vec![child], rig::children_of(child)].concat();

    terminal.hang_up();

    terminal.wait_for_exit(HANG_UP_LIMIT);
    until("all of its processes to end", PATIENCE, || !descendants.iter().copied().any(is_running));
}

#[test]
fn the_collector_does_not_outlive_a_killed_dashboard() {
    let (mut terminal, collector) = open(&LAGTOP.command(&[]));

    terminal.signal(Signal::KILL);

    until("the collector to end", PATIENCE, || !is_running(collector));
}
