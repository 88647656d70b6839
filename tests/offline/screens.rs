//! Each screen by snapshot, and all of them at every size. `cargo insta review` accepts a change.

use std::time::Duration;

use lagtop::app::{Mode, Playhead};
use lagtop::cli::Stage;
use lagtop::config::{Settings, ThemeName};
use lagtop::observation::{Cause, ConnectFault, Fact, Failure, Observation, Subject};
use lagtop::session::Session;

use crate::{VERSION_1, press, recorded, samples, screen, settings};

const SMALL: (u16, u16) = (80, 24);
const LARGE: (u16, u16) = (160, 45);

fn on_recording<T>(settings: &Settings, look: impl FnOnce(&mut Stage) -> T) -> T {
    let mut session = Session::replay(settings, lagtop::recording::open(VERSION_1.as_ref()).expect("the recording"));
    let moment = session.span().expect("its span").0 + Duration::from_secs(205);
    session.play_to(moment).expect("a whole recording");
    look(&mut Stage::new(settings, &mut session, Playhead::replay(Mode::Paused(moment))))
}

fn after(keys: &str, size: (u16, u16)) -> String {
    on_recording(&settings(), |stage| {
        press(stage, keys, size);
        screen(stage, size)
    })
}

fn live(observations: Vec<Observation>, keys: &str) -> String {
    let settings = settings();
    let mut session = Session::live(&settings, true, None);
    session.receive(observations).expect("no file is written");
    session.catch_up(None);
    let mut stage = Stage::new(&settings, &mut session, Playhead::live());
    press(&mut stage, keys, SMALL);
    screen(&mut stage, SMALL)
}

#[test]
fn every_screen() {
    let screens = [
        ("groups", ""),
        ("topics", "2"),
        ("events", "3"),
        ("retention", "4"),
        ("group", "/catalog\r\r"),
        ("group_by_partition", "/search\r\rv"),
        ("heat_map", "/search\r\rvv"),
        ("member", "/holds\r\r\r"),
        ("partition", "/search\r\rj\r"),
        ("help", "?"),
        ("sorted_and_filtered", "s/!v1\r"),
        ("no_match", "/zzz"),
    ];
    for (name, keys) in screens {
        insta::assert_snapshot!(name, after(keys, SMALL));
    }
    insta::assert_snapshot!("groups_large", after("", LARGE));
    insta::assert_snapshot!("group_large", after("/holds\r\r", LARGE));
}

#[test]
fn ascii_has_nothing_else() {
    let mut settings = settings();
    settings.look.ascii = true;
    for keys in ["", "2", "3", "4", "?G", "/search\r\r", "/search\r\rvv"] {
        let shown = on_recording(&settings, |stage| {
            press(stage, keys, SMALL);
            screen(stage, SMALL)
        });
        assert!(shown.is_ascii() && !shown.contains("??"), "{shown}");
    }
}

#[test]
fn colours_by_snapshot_and_none_in_mono() {
    let styled = |theme| {
        let mut settings = settings();
        settings.look.theme = theme;
        on_recording(&settings, |stage| stage.render(SMALL, &settings.look, stage.at()).unwrap())
    };
    crossterm::style::force_color_output(true);
    insta::assert_snapshot!(
        "groups_in_colour",
        lagtop::export::ansi(&styled(ThemeName::Terminal)).replace('\x1b', "␛")
    );
    assert!(styled(ThemeName::Mono).content.iter().all(|cell| cell.fg == ratatui::style::Color::Reset));
    for theme in [ThemeName::Terminal, ThemeName::Dark, ThemeName::Light, ThemeName::Mono] {
        assert!(
            styled(theme).content.iter().all(|cell| cell.bg == ratatui::style::Color::Reset),
            "the terminal's background stays"
        );
    }
}

#[test]
fn screens_for_when_there_is_nothing_to_show() {
    let now = samples::EPOCH;
    let cause = Cause::Connect { address: "localhost:9092".into(), fault: ConnectFault::Refused, detail: "".into() };
    let refused = Observation::new(now, now, Fact::Failure(Failure { subject: Subject::Cluster, cause }));
    insta::assert_snapshot!("connecting", live(vec![samples::tick(now)], ""));
    insta::assert_snapshot!("refused", live(vec![refused, samples::tick(now)], ""));
    insta::assert_snapshot!("no_groups", live(vec![samples::cluster(now), samples::tick(now)], ""));
}

#[test]
fn a_silent_coordinator_leaves_old_values_that_look_old() {
    let mut observations: Vec<_> =
        recorded::batches("healthy-java").into_iter().take(60).flat_map(|(_, batch)| batch).collect();
    let last = observations.last().unwrap().answered;
    let failure = Failure { subject: Subject::Broker(samples::BROKER), cause: Cause::TimedOut };
    observations.extend([
        Observation::new(last, last.shifted(10_000), Fact::Failure(failure)),
        samples::tick(last.shifted(10_000)),
    ]);
    observations.push(samples::tick(last.shifted(40_000)));
    insta::assert_snapshot!("silent_broker", live(observations, ""));
}

#[test]
fn the_slow_member_of_the_drain() {
    let batches = recorded::batches("uneven3").into_iter().take_while(|(t, _)| *t < -14.0);
    insta::assert_snapshot!("drain", live(batches.flat_map(|(_, batch)| batch).collect(), "\r"));
}

#[test]
fn any_keys_at_any_size_keep_a_header_and_a_footer() {
    let keys: Vec<char> = "jjjkgG\r\r\r\x1b1234hlsSvv[]{}+-? /t".chars().collect();
    let mut random = fastrand::Rng::with_seed(5);
    on_recording(&settings(), |stage| {
        for _ in 0..1500 {
            let size = if random.bool() {
                (random.u16(50..130), random.u16(12..40))
            } else {
                (random.u16(..60), random.u16(..16))
            };
            press(stage, &random.choice(&keys).unwrap().to_string(), size);
            let shown = screen(stage, size);
            if size.0 >= 50 && size.1 >= 12 {
                assert!(shown.lines().next().unwrap().contains("REPLAY"), "{shown}");
                assert!(stage.app.prompt.is_some() || shown.lines().last().unwrap().contains("q quit"), "{shown}");
            } else if size.0 >= 20 && size.1 >= 1 {
                assert!(shown.starts_with("Too small"), "{shown}");
            }
        }
    });
}

#[test]
fn a_table_of_more_than_65535_rows_scrolls_to_its_end() {
    let (_, mut sample) = recorded::samples("healthy-java").pop().unwrap();
    let wide: Vec<_> = (0..70_000).map(|partition| (partition, 5)).collect();
    (sample.committed, sample.ends) = ([("wide".into(), wide.clone())].into(), [("wide".into(), wide)].into());
    let shown = live(sample.batch(samples::EPOCH, true), "\rvG");
    assert!(shown.contains("wide 69999"), "{shown}");
}

#[test]
fn the_cursor_stays_on_its_group_when_rows_move() {
    on_recording(&settings(), |stage| {
        press(stage, "t-3m\rGk", SMALL);
        let (held, place) = (stage.app.current_group().cloned(), stage.app.cursor().index);
        press(stage, "t+3m\r", SMALL);
        screen(stage, SMALL);
        assert_eq!(stage.app.current_group().cloned(), held);
        assert_ne!(stage.app.cursor().index, place, "the rows have moved");
    });
}
