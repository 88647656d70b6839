//! Time goes wrong on the machine that lagtop runs on.

use std::process::Command;
use std::time::Duration;
use std::{fs, thread};

use jiff::{SignedDuration, Timestamp};
use rig::{PATIENCE, Process, Signal};

use crate::alone;
use crate::stage::Audience;

#[test]
fn steps_of_the_wall_clock_move_only_the_time_that_is_shown() {
    let stage = alone();
    let library = Process::run(Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]), PATIENCE);
    let library = String::from_utf8(library.stdout).expect("a path");
    let folder = tempfile::tempdir().expect("a folder for the clock");
    let (clock, draft) = (folder.path().join("clock"), folder.path().join("draft"));
    let step_to = |days: i64| {
        fs::write(&draft, format!("{days:+}d")).and_then(|()| fs::rename(&draft, &clock)).expect("the clock's file");
    };
    step_to(0);
    let audience = Audience::seat_with(&stage, &stage.lagtop(), |command| {
        command.env("LD_PRELOAD", library.trim()).env("FAKETIME_TIMESTAMP_FILE", &clock);
        command.env("FAKETIME_CACHE_DURATION", "1").env("DONT_FAKE_MONOTONIC", "1");
    });

    for days in [9, -9] {
        step_to(days);
        let date = || (Timestamp::now() + SignedDuration::from_hours(24 * days)).strftime("%F").to_string();
        for dashboard in audience.all() {
            dashboard.terminal.wait_for("the new date", |screen| screen.contains(&date()));
        }
        audience.await_fresh();
        audience.assert_no_spike();
    }

    audience.assert_recovers();
}

#[test]
fn a_suspended_lagtop_carries_on() {
    let stage = alone();
    let audience = Audience::seat(&stage);

    audience.signal(Signal::STOP);
    // The fault is the time itself: every call in flight must run out. The chaos run sleeps for minutes.
    thread::sleep(Duration::from_secs(5));
    audience.signal(Signal::CONT);

    audience.await_fresh();
    audience.assert_no_spike();
    audience.assert_recovers();
}
