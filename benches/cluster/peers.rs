//! What a user waits for, against the peers. Runs alternate, and each figure is a median.

use std::path::Path;
use std::time::{Duration, Instant};

use lagtop::observation::{Edge, Fact, Time};
use rig::{Fleet, Terminal};

use crate::measure::{heading, median, megabytes, row, run, shown_after, time};
use crate::scene::{Scene, kadm_calls, total_lag};

const RUNS: usize = 9;
const COLUMNS: &[&str] = &["What", "lagtop", "Peer", "Ratio", "Target"];

fn compare(what: &str, ours: &[Duration], (peer, theirs): (&str, &[Duration]), target: &str) {
    let (ours, theirs) = (median(ours.iter().copied()), median(theirs.iter().copied()));
    row(&[
        &what,
        &time(ours),
        &format!("{peer} {}", time(theirs)),
        &format!("{:.2}", ours.div_duration_f64(theirs)),
        &target,
    ]);
}

pub fn one_group(scene: &Scene) {
    let group = Fleet::group_name(5432);
    let [mut screen, mut cold, mut warm, mut report, mut tool] = [(); 5].map(|()| Vec::new());
    for _ in 0..RUNS {
        let first = run(scene.kadm(1, &[&group]));
        let lag = format!("lag {} ", lagtop::text::count(kadm_calls(&first.output)[0].0));
        cold.push(first.wall);
        let began = Instant::now();
        screen.push(shown_after(began, &Terminal::start(&scene.lagtop(&["-g", &group]), 80, 24), |shown| {
            shown.contains(&lag)
        }));
        warm.extend(kadm_calls(&run(scene.kadm(4, &[&group])).output).iter().skip(1).map(|call| call.1));
        report.push(run(scene.lagtop(&["report", "-g", &group])).wall);
        tool.push(run(scene.kafkas_tool(&group)).wall);
    }
    heading("One named group among 10,000", COLUMNS);
    compare("Start to lag on the screen", &screen, ("kadm cold", &cold), "0.6");
    compare("A refresh", &refreshes(scene, &group), ("kadm warm", &warm), "0.55");
    compare("A full `report`", &report, ("Kafka's tool", &tool), "0.2");
}

/// From asking for the commits to the last of their end offsets, as a recording has it.
fn refreshes(scene: &Scene, group: &str) -> Vec<Duration> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let file = folder.path().join("refreshes").to_string_lossy().into_owned();
    run(scene.lagtop(&["record", &file, "--for", "15s", "-g", group]));
    let tape = lagtop::recording::open(Path::new(&file)).expect("the recording");
    let mut spans: Vec<(Time, Time)> = Vec::new();
    let read = tape.read(&mut tape.position_before(Time(0)), Time::MAX, |observation| {
        match (&*observation.fact, spans.last_mut()) {
            (Fact::Commits { .. }, _) => spans.push((observation.asked, Time::MAX)),
            (Fact::Offsets { edge: Edge::End, .. }, Some(span)) => span.1 = observation.answered,
            _ => {}
        }
    });
    read.expect("a whole recording");
    spans.iter().skip(1).map(|(asked, answered)| *answered - *asked).collect()
}

pub fn all_groups(scene: &Scene) {
    let [mut cold, mut listed, mut filled, mut quick, mut full] = [(); 5].map(|()| Vec::new());
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let peer = run(scene.kadm(1, &[]));
        let report = run(scene.lagtop(&["report", "--quick", "-o", "json"]));
        assert_eq!(total_lag(&report.output), kadm_calls(&peer.output)[0].0, "both count the same lag");
        cold.push(peer.wall);
        quick.push(report.wall);
        theirs.push(peer.peak_bytes);
        ours.push(report.peak_bytes);
        full.push(run(scene.lagtop(&["report", "--no-scan", "-o", "json"])).wall);

        let began = Instant::now();
        let terminal = Terminal::start(&scene.lagtop(&[]), 80, 24);
        listed.push(shown_after(began, &terminal, |screen| screen.contains("10,000 groups")));
        let has_lag = |line: &&str| {
            line.contains(" fleet.group-")
                && line
                    .split_whitespace()
                    .skip(3)
                    .any(|cell| cell.len() >= 2 && cell.chars().all(|c| c.is_ascii_digit() || c == ','))
        };
        filled.push(shown_after(began, &terminal, |screen| screen.lines().filter(has_lag).count() >= 12));
        drop(terminal);
        // The brokers are still answering what it asked.
        std::thread::sleep(Duration::from_millis(500));
    }
    heading("All 10,000 groups", COLUMNS);
    compare("Start to the whole list, with states", &listed, ("kadm cold", &cold), "0.25");
    compare("Start to a first page with its lags", &filled, ("kadm cold", &cold), "");
    compare("`report --quick -o json`", &quick, ("kadm cold", &cold), "1.5, aiming for 1.0");
    let (ours, theirs) = (median(ours), median(theirs));
    row(&[
        &"Its peak memory",
        &megabytes(ours),
        &format!("kadm {}", megabytes(theirs)),
        &format!("{:.2}", ours as f64 / theirs as f64),
        &"0.6",
    ]);
    compare("`report` with ages, scan off", &full, ("`--quick`", &quick), "2.5");
}
