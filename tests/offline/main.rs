//! Screens, recordings, exports and the terminal. No broker is needed.

#[path = "../support/incidents.rs"]
mod recorded;
#[path = "../support/samples.rs"]
mod samples;

mod commands;
mod manual;
mod names;
mod recordings;
mod screens;
mod terminal;
mod travel;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crossterm::event::KeyCode;
use lagtop::analysis::Rules;
use lagtop::cli::Stage;
use lagtop::config::{Flags, Look, Settings, ThemeName};
use lagtop::observation::{Observation, Selection};
use lagtop::recording::{Recorder, RecordingFile};

/// A recording in format version 1. It must open, whole, in every release: never replace it.
const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/version-1.lagtop");

/// The defaults, whatever the configuration and the locale of whoever runs the tests.
fn settings() -> Settings {
    let look = Look { theme: ThemeName::Terminal, ascii: false, zone: jiff::tz::TimeZone::UTC };
    let flags = Flags { config: Some("/dev/null".into()), ..Flags::default() };
    Settings {
        look,
        rules: Rules::default(),
        selection: Selection::default(),
        ..Settings::resolve(&flags).expect("the defaults")
    }
}

fn lagtop(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_lagtop"));
    command.args(arguments).env("XDG_CONFIG_HOME", env!("CARGO_TARGET_TMPDIR")).env("LC_ALL", "C.UTF-8");
    command.env("TERM", "xterm-256color").env_remove("NO_COLOR").env_remove("TMUX");
    command
}

/// The exit code, standard output and standard error.
fn run(arguments: &[&str]) -> (Option<i32>, String, String) {
    let output = rig::Process::run(&mut lagtop(arguments), Duration::from_mins(2));
    let text = |bytes| String::from_utf8(bytes).expect("lagtop prints UTF-8");
    (output.status.code(), text(output.stdout), text(output.stderr))
}

#[track_caller]
fn printed(arguments: &[&str]) -> String {
    let (code, output, errors) = run(arguments);
    assert_eq!(code, Some(0), "{arguments:?}: {errors}");
    output
}

fn record<'a>(folder: &Path, observations: impl IntoIterator<Item = &'a Observation>) -> PathBuf {
    let path = folder.join("test.lagtop");
    let mut recorder = Recorder::new(0, Some(RecordingFile::create(&path).expect("a new file")));
    observations
        .into_iter()
        .try_for_each(|observation| recorder.record(observation))
        .and_then(|()| recorder.flush())
        .expect("room on the disk");
    path
}

fn screen(stage: &mut Stage, size: (u16, u16)) -> String {
    let (look, now) = (stage.settings.look.clone(), stage.at());
    lagtop::export::text(&stage.render(size, &look, now).expect("a frame"))
}

/// Draws before each key, as the dashboard does.
fn press(stage: &mut Stage, keys: &str, size: (u16, u16)) {
    for letter in keys.chars() {
        screen(stage, size);
        let key = match letter {
            '\r' => KeyCode::Enter,
            '\x1b' => KeyCode::Esc,
            letter => KeyCode::Char(letter),
        };
        stage.press(key.into()).expect("a readable recording");
    }
}
