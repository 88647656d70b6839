//! The dashboard, left running: what it costs, and how fast it answers meanwhile.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use rig::{ClassicGroup, Fleet, Member, Terminal};

use crate::measure::{cpu, heading, key_times, megabytes, percentile, resident, row, run, shown_after, time};
use crate::scene::Scene;

const COLUMNS: &[&str] = &["What", "lagtop", "Target"];
const ROUND: Duration = Duration::from_secs(5);
const COMPARED: Duration = Duration::from_mins(5);
const PEER_CALLS: u32 = 12;

/// Runs `work` while records arrive on a tenth of the topics and a tenth of the groups commit, every 5 s.
fn while_busy(scene: &Scene, work: impl FnOnce()) {
    let (done, wire) = (AtomicBool::new(false), scene.kafka.wire());
    thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                let (began, end) = (Instant::now(), wire.log_end(&Fleet::topic_name(0), 0));
                (0..=scene.fleet.topics / 10).for_each(|topic| wire.produce(&Fleet::topic_name(topic), [20; 12]));
                scene.movers.iter().for_each(|mover| scene.commit(mover, &[end + 15; 12]));
                thread::sleep(ROUND.saturating_sub(began.elapsed()));
            }
        });
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(work));
        done.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

pub fn one_group(scene: &Scene) {
    while_busy(scene, || {
        let terminal = Terminal::start(&scene.lagtop(&["-g", &Fleet::group_name(2)]), 80, 24);
        thread::sleep(ROUND * 2);
        let (used, written, span) = (cpu(terminal.id()), terminal.output().len(), Duration::from_mins(1));
        scene.take_traffic();
        thread::sleep(span);
        heading("Watching one busy group", COLUMNS);
        let share = cpu(terminal.id()).saturating_sub(used).div_duration_f64(span);
        row(&[&"CPU", &format!("{:.2}% of a core", share * 100.0), &"1%"]);
        row(&[&"Memory", &megabytes(resident(terminal.id())), &"30 MB"]);
        row(&[
            &"Output to an 80x24 terminal",
            &format!("{} B/s", (terminal.output().len() - written) as u64 / span.as_secs()),
            &"2,000 B/s",
        ]);
        row(&[&"Requests", &format!("{}/s", scene.take_traffic().requests / span.as_secs()), &""]);
    });
}

pub fn busy_cluster(scene: &mut Scene, minutes: u32) {
    let (wire, quiet) = (scene.kafka.wire(), Fleet::topic_name(777));
    let mut probes: Vec<_> = (0..6)
        .map(|number| wire.classic_group(&format!("probe-{number}"), [Member::new("app").owns(&quiet, 0..12)]))
        .collect();
    probes.iter().for_each(|probe| probe.commit(&quiet, [Fleet::RECORDS; 12]));
    let scene = &*scene;
    while_busy(scene, || {
        scene.take_traffic();
        let peer = run(scene.kadm(PEER_CALLS as usize, &[]));
        let (peer_traffic, scale) = (scene.take_traffic(), (COMPARED.as_secs() / ROUND.as_secs()) as u32 / PEER_CALLS);

        let (began, terminal) = (Instant::now(), Terminal::start(&scene.lagtop(&[]), 80, 24));
        let mut memory = Vec::new();
        let mut rest_until = |minute: u32| {
            for minute in memory.len() as u32 + 1..=minute {
                thread::sleep(Duration::from_mins(minute.into()).saturating_sub(began.elapsed()));
                memory.push(resident(terminal.id()));
            }
        };
        rest_until(5);
        let (used, traffic) = (cpu(terminal.id()), scene.take_traffic());
        heading("10,000 groups, a tenth of them moving", COLUMNS);
        let (peer_cpu, peer_bytes) = (peer.cpu * scale, peer_traffic.bytes * u64::from(scale));
        row(&[
            &"CPU in 5 minutes",
            &format!("{}, {:.2} of kadm's {}", time(used), used.div_duration_f64(peer_cpu), time(peer_cpu)),
            &"0.5",
        ]);
        let ratio = traffic.bytes as f64 / peer_bytes as f64;
        row(&[
            &"Bytes in 5 minutes",
            &format!("{}, {ratio:.2} of kadm's {}", megabytes(traffic.bytes), megabytes(peer_bytes)),
            &"0.5",
        ]);
        let rates =
            [traffic.requests, peer_traffic.requests * u64::from(scale)].map(|requests| requests / COMPARED.as_secs());
        row(&[&"Requests", &format!("{}/s; kadm {}/s", rates[0], rates[1]), &""]);
        keys(&terminal, "at 10,000 groups");
        changes(scene, &terminal, &mut probes);
        rest_until(minutes);
        let shown: Vec<_> = memory
            .iter()
            .zip(1..)
            .filter(|(_, minute)| *minute == 1 || minute % 5 == 0)
            .map(|(bytes, minute)| format!("{} at {minute} min", megabytes(*bytes)))
            .collect();
        row(&[&"Memory", &shown.join(", "), &"level, 256 MB"]);
    });
}

pub fn keys(terminal: &Terminal, place: &str) {
    let line = |wanted: &'static str| {
        move |screen: &str| {
            screen
                .lines()
                .enumerate()
                .find(|(_, line)| line.contains(wanted))
                .map(|(y, line)| format!("{y} {}", &line[..line.floor_char_boundary(28)]))
                .unwrap_or_default()
        }
    };
    let report = |what: &str, times: Vec<Duration>, target: &str| {
        row(&[
            &format!("{what} {place}: median, 99th percentile"),
            &format!("{}, {}", time(percentile(times.clone(), 50)), time(percentile(times, 99))),
            &target,
        ]);
    };
    let cursor = |screen: &str| screen.lines().position(|line| line.starts_with('>')).unwrap_or(0).to_string();
    terminal.send("g");
    report("Move", key_times(terminal, &["j", "k"], 300, cursor), "16 ms");
    report("Sort", key_times(terminal, &["s"], 140, line("sorted by")), "16 ms");
    terminal.send("/");
    terminal.wait_for("the prompt", |screen| screen.contains("Enter keeps"));
    report("Filter", key_times(terminal, &["p", "-", "0", "\x7f", "\x7f", "\x7f"], 120, line("Enter keeps")), "16 ms");
    terminal.send("\r ");
    terminal.wait_for("the pause", |screen| screen.contains("PAUSED"));
    let clock = |screen: &str| {
        screen.split(" UTC").next().and_then(|head| head.rsplit(' ').next()).unwrap_or_default().to_owned()
    };
    report("A step in time", key_times(terminal, &["[", "[", "]"], 60, clock), "100 ms");
    terminal.send(" ");
}

/// The worst of several changes, each made to a group that has long been quiet and is not on the screen.
fn changes(scene: &Scene, terminal: &Terminal, probes: &mut [ClassicGroup]) {
    // Sorted by state, a group that starts rebalancing comes into view by itself, once lagtop knows of it.
    let sort_by = |name: &str| {
        while !terminal.text().contains(&format!("sorted by {name}")) {
            terminal.send("s");
            thread::sleep(Duration::from_millis(100));
        }
    };
    sort_by("state");
    // The groups that are Empty would come before it.
    terminal.send("/!group-....[13579]\r");
    let (open, listed) = probes.split_last_mut().expect("some probes");
    let mut worst = Duration::ZERO;
    for (number, probe) in listed.iter_mut().enumerate() {
        thread::sleep(Duration::from_millis(1100) * number as u32);
        let began = Instant::now();
        probe.hold_rebalance(Member::new("late"));
        let name = format!("probe-{number} ");
        worst = worst.max(shown_after(began, terminal, |screen| {
            screen.lines().any(|line| line.contains(&name) && line.contains("Preparing"))
        }));
    }
    row(&[&"A quiet group's change of state, to its row: worst of 5", &time(worst), &"10 s"]);

    sort_by("lag");
    let began = Instant::now();
    scene.kafka.wire().produce(&Fleet::topic_name(777), [(0, 900_000)]);
    row(&[
        &"New input for a quiet group, to its row",
        &time(shown_after(began, terminal, |screen| screen.contains(" 900k "))),
        &"10 s",
    ]);

    terminal.send("\x1b");
    terminal.wait_for("the filter to go", |screen| !screen.contains("filter /"));
    terminal.send(&format!("/probe-{}\r\r", listed.len()));
    terminal.wait_for("the open group", |screen| screen.contains("MEMBER / PARTITION"));
    thread::sleep(ROUND);
    let (mut worst, mut oldest) = (Duration::ZERO, 0.0_f64);
    for turn in 0..20 {
        for _ in 0..20 + turn {
            thread::sleep(Duration::from_millis(50));
            let age = terminal
                .text()
                .lines()
                .next()
                .and_then(|header| header.split("LIVE ").nth(1)?.trim().trim_end_matches('s').parse().ok());
            oldest = oldest.max(age.expect("an age in the header"));
        }
        let is_state = |state: &'static str| {
            move |screen: &str| screen.lines().nth(1).is_some_and(|status| status.trim_start().starts_with(state))
        };
        open.hold_rebalance(Member::new(&format!("late-{turn}")));
        worst = worst.max(shown_after(Instant::now(), terminal, is_state("Preparing")));
        open.rebalance();
        worst = worst.max(shown_after(Instant::now(), terminal, is_state("Stable")));
    }
    row(&[&"The open group's change of state, to the screen: worst of 40", &time(worst), &"0.5 s"]);
    row(&[&"The open group's oldest data meanwhile", &format!("{oldest} s"), &"about `--interval`, 1 s"]);
    terminal.send("1");
}
