//! Going back shows a moment as it was, and the past stays within its budget.

use std::time::Duration;

use lagtop::app::{Mode, Playhead};
use lagtop::cli::Stage;
use lagtop::config::Settings;
use lagtop::session::Session;

use crate::{press, recorded, samples, screen, settings};

const SIZE: (u16, u16) = (100, 40);

/// Without the lines that say whether it is live.
fn body(stage: &mut Stage) -> String {
    let shown = screen(stage, SIZE);
    let lines = shown.lines().skip(1).filter(|line| !line.contains("q quit") && !line.contains("history reaches"));
    lines.map(str::trim_end).filter(|line| !line.is_empty() && !line.contains('┤')).collect::<Vec<_>>().join("\n")
}

#[test]
fn every_screen_shows_a_past_moment_as_it_was() {
    let settings = settings();
    for keys in ["1", "2", "3", "4", "1\r", "1\rv"] {
        let (mut session, mut seen) = (Session::live(&settings, true, None), Vec::new());
        for (index, (_, batch)) in recorded::batches("poison-changes-owner").into_iter().enumerate() {
            session.receive(batch).unwrap();
            session.catch_up(None);
            if index % 13 == 12 {
                let mut stage = Stage::new(&settings, &mut session, Playhead::live());
                press(&mut stage, keys, SIZE);
                seen.push((stage.at(), body(&mut stage)));
            }
        }
        let mut stage = Stage::new(&settings, &mut session, Playhead::live());
        press(&mut stage, keys, SIZE);
        for (time, then) in seen.iter().rev().skip(1) {
            stage.app.playhead.mode = Mode::Paused(*time);
            assert_eq!(body(&mut stage), *then, "after {keys:?}");
        }
    }
}

#[test]
fn keys_step_jump_and_come_back_to_live() {
    let settings = settings();
    let mut session = Session::live(&settings, true, None);
    session.receive(recorded::batches("stop-all").into_iter().flat_map(|(_, batch)| batch).collect()).unwrap();
    session.catch_up(None);
    let mut stage = Stage::new(&settings, &mut session, Playhead::live());
    let now = stage.at();
    press(&mut stage, "[[[]", SIZE);
    assert_eq!(now - stage.at(), Duration::from_secs(2));
    press(&mut stage, "t07:30:10\r", SIZE);
    let shown = screen(&mut stage, SIZE);
    assert!(shown.contains("07:30:10 UTC") && shown.contains(" Empty "), "{shown}");
    press(&mut stage, "{3", SIZE);
    assert!(
        screen(&mut stage, SIZE).contains("07:30:02 stop-all Stable → Empty: all 3 members left"),
        "{}",
        screen(&mut stage, SIZE)
    );
    press(&mut stage, "t-1h\r", SIZE);
    assert!(screen(&mut stage, SIZE).contains("history reaches back to 07:29:50"));
    press(&mut stage, " ", SIZE);
    assert_eq!((stage.app.playhead.mode, stage.at()), (Mode::Live, now));
}

#[test]
fn a_small_budget_thins_the_past_and_keeps_its_peak() {
    let settings = Settings { memory_budget: 600_000, ..settings() };
    let mut session = Session::live(&settings, true, None);
    let (_, mut sample) = recorded::samples("healthy-java").pop().unwrap();
    for second in (0..4 * 3600).step_by(5) {
        let spike = if second == 3 * 3600 { 1_000_000 } else { second % 35 };
        sample.ends.values_mut().flatten().for_each(|end| end.1 = 2_000_000 + second * 100);
        sample.committed.values_mut().flatten().for_each(|commit| commit.1 = 2_000_000 + second * 100 - spike);
        session.receive(sample.batch(samples::at(second as f64), second == 0)).unwrap();
        session.catch_up(None);
        assert!(session.history().bytes() < 260_000, "{} bytes at {second} s", session.history().bytes());
    }
    let history = session.history();
    let peak =
        history.past(&sample.group).unwrap().samples_until(history.now()).iter().filter_map(|sample| sample.lag).max();
    assert_eq!((history.is_thinned(), peak), (true, Some(6_000_000)));
}
