//! The dashboard in a pty, on the bundled recording.

use std::process::Command;
use std::{env, fs};

use base64::Engine;
use rig::{PATIENCE, Signal, Terminal, until};

use crate::{lagtop, printed};

fn demo(command: &Command) -> Terminal {
    let terminal = Terminal::start(command, 80, 24);
    terminal.wait_for("the demo", |screen| screen.contains("REPLAY") && screen.contains("q quit"));
    terminal
}

#[track_caller]
fn assert_restored(terminal: &Terminal) {
    until("the main screen, with its cursor", PATIENCE, || {
        !terminal.screen().alternate_screen() && !terminal.screen().hide_cursor()
    });
    assert_eq!(terminal.modes(), *terminal.initial_modes());
}

#[test]
fn the_demo_opens_on_its_incidents() {
    let terminal = demo(&lagtop(&["demo"]));
    terminal.send(" ");
    let screen = terminal.wait_for("the pause", |screen| screen.contains("paused"));
    for told in ["no members", "expires 8h", "hot p2", "rebalance loop", "2 idle", " 158 "] {
        assert!(screen.contains(told), "{told} is not in\n{screen}");
    }
    assert!(fs::metadata(concat!(env!("CARGO_MANIFEST_DIR"), "/assets/demo.lagtop")).unwrap().len() < 1_000_000);
}

#[test]
fn a_recording_plays_faster_and_stops_at_its_end() {
    let terminal = demo(&lagtop(&["demo"]));
    terminal.send(">>>>>>");
    let screen = terminal.wait_for("the end", |screen| screen.contains("REPLAY paused"));
    let footer: Vec<_> = screen.lines().last().unwrap().split_whitespace().rev().take(3).collect();
    assert_eq!((footer[0], footer[1]), (footer[2], "of"));
}

#[test]
fn no_color_keeps_bold_and_drops_every_colour() {
    let count = |command: &Command, test: fn(&vt100::Cell) -> bool| {
        let screen = demo(command).screen();
        (0..24)
            .flat_map(|y| (0..80).map(move |x| (y, x)))
            .filter(|(y, x)| screen.cell(*y, *x).is_some_and(test))
            .count()
    };
    let coloured: fn(&vt100::Cell) -> bool = |cell| cell.fgcolor() != vt100::Color::Default;
    assert!(count(&lagtop(&["demo"]), coloured) > 0);
    assert_eq!(count(lagtop(&["demo"]).env("NO_COLOR", "1"), coloured), 0);
    assert!(count(lagtop(&["demo"]).env("NO_COLOR", "1"), vt100::Cell::bold) > 0);
}

#[test]
fn ascii_by_flag_by_locale_and_on_the_linux_console() {
    assert!(!demo(&lagtop(&["demo"])).output().is_ascii());
    for command in [
        &lagtop(&["demo", "--ascii"]),
        &*lagtop(&["demo"]).env("LC_ALL", "C"),
        &*lagtop(&["demo"]).env("TERM", "linux"),
    ] {
        assert!(demo(command).output().is_ascii(), "{command:?}");
    }
}

#[test]
fn it_follows_a_resize_down_to_one_cell_and_back() {
    let terminal = demo(&lagtop(&["demo"]));
    terminal.resize(160, 45);
    terminal.wait_for("the wide columns", |screen| screen.contains("CATCH-UP"));
    terminal.resize(20, 5);
    terminal.wait_for("the note", |screen| screen.contains("Too small"));
    terminal.resize(1, 1);
    terminal.send("?");
    terminal.resize(80, 24);
    terminal.wait_for("the help", |screen| screen.contains("Keys"));
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let mut terminal = demo(&lagtop(&["demo"]));
    terminal.send("\x1a");
    assert_restored(&terminal);
    let stat = format!("/proc/{}/stat", terminal.id());
    until("the process to stop", PATIENCE, || fs::read_to_string(&stat).unwrap().contains(") T "));
    terminal.signal(Signal::CONT);
    terminal.wait_for("the dashboard again", |screen| screen.contains("hot p2"));
    assert!(terminal.modes().is_raw());
}

#[test]
fn y_copies_the_screen_and_capital_q_leaves_it_in_the_scrollback() {
    let mut terminal = demo(&lagtop(&["demo"]));
    terminal.send("y");
    terminal.wait_for("the notice", |screen| screen.contains("Copied"));
    let output = String::from_utf8_lossy(&terminal.output()).into_owned();
    let encoded = output.split("\x1b]52;c;").nth(1).unwrap().split('\x07').next().unwrap();
    let copied = String::from_utf8(base64::engine::general_purpose::STANDARD.decode(encoded).unwrap()).unwrap();
    assert!(copied.lines().count() == 24 && copied.contains("hot p2"), "{copied}");

    terminal.send("Q");
    assert!(terminal.wait_for_exit(PATIENCE).success());
    assert_restored(&terminal);
    terminal.wait_for("the screen in the scrollback", |screen| screen.contains("hot p2"));
}

#[test]
fn the_bundle_replays_to_the_same_report() {
    let folder = tempfile::tempdir().unwrap();
    let terminal = demo(lagtop(&["demo"]).current_dir(folder.path()));
    terminal.send("E");
    terminal.wait_for("the bundle", |screen| screen.contains("postmortem.md"));
    let recording = fs::read_dir(folder.path()).unwrap().next().unwrap().unwrap().path().join("recording.lagtop");
    let report = |file| printed(&["report", "-o", "json", "--from", file]);
    assert_eq!(report(recording.to_str().unwrap()), report("demo"));
}

#[test]
fn a_folder_that_cannot_be_written_is_a_notice_and_not_an_exit() {
    let terminal = demo(lagtop(&["demo"]).current_dir("/proc"));
    terminal.send("e");
    terminal.wait_for("the notice", |screen| screen.contains("Cannot write"));
    terminal.send("?");
    terminal.wait_for("the help", |screen| screen.contains("Keys"));
}

/// The test runs itself in a pty, as a program that panics with the terminal in raw mode.
#[test]
fn a_panic_restores_the_terminal() {
    const INSIDE: &str = "LAGTOP_TEST_PANIC";
    if env::var_os(INSIDE).is_some() {
        let _terminal = lagtop::terminal::Terminal::enter(drop).unwrap();
        std::thread::spawn(|| panic!("on purpose")).join().unwrap();
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["--exact", "terminal::a_panic_restores_the_terminal", "--nocapture"])
        .env(INSIDE, "1")
        .env("RUST_BACKTRACE", "0");
    let mut terminal = Terminal::start(&command, 80, 24);
    assert_eq!(terminal.wait_for_exit(PATIENCE).code(), Some(101));
    terminal.wait_for("the message", |screen| screen.contains("on purpose"));
    assert!(terminal.output().windows(8).any(|bytes| bytes == b"\x1b[?1049h"), "it had been entered");
    assert_restored(&terminal);
}
