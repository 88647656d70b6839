//! Recordings and history, driven with simulated time. `cargo bench --bench offline [-- PART...]`, with the
//! parts `hour`, `day`, `picture` and `memory`.

#[expect(dead_code, reason = "the other benchmark uses the rest")]
#[path = "../measure.rs"]
mod measure;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/samples.rs"]
mod samples;

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use lagtop::config::{Flags, Settings};
use lagtop::observation::{Description, GroupState, Observation, Protocol, TopicName};
use lagtop::recording::{Recorder, RecordingFile};
use lagtop::session::Session;
use measure::{
    heading, key_times, lagtop, median, megabytes, percentile, resident, row, run, shown_after, time, wanted,
};
use rig::Terminal;
use samples::Sample;

/// Groups that keep up with a noisy input, on up to a thousand topics.
struct Fleet {
    groups: Vec<Sample>,
    /// Every nth group moves. The rest are asked once a minute.
    moving: usize,
}

const TOPICS: usize = 1000;

impl Fleet {
    fn new(groups: usize, partitions: u32, moving: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(1);
        let group = |number| {
            let topic = TopicName::from(format!("shop.topic-{:03}", number % TOPICS).as_str());
            let member = |index: u32| {
                samples::member(
                    &format!("app-{index}-{:032x}", random.u128(..)),
                    &format!("app-{index}"),
                    &[(topic.clone(), (index..partitions).step_by(3).collect())],
                )
            };
            let members = (0..3).map(member).collect();
            let description = Description {
                protocol: Protocol::Classic,
                state: Some(GroupState::Stable),
                assignor: Some("range".into()),
                members,
            };
            let offsets: samples::Offsets =
                [(topic, (0..partitions).map(|partition| (partition, 1_000_000)).collect())].into();
            Sample {
                group: format!("shop.group-{number:05}").as_str().into(),
                description: Arc::new(description),
                committed: offsets.clone(),
                ends: offsets,
            }
        };
        Self { groups: (0..groups).map(group).collect(), moving }
    }

    fn batch(&mut self, second: u32, interval: u32) -> Vec<Observation> {
        let now = samples::at(second.into());
        let mut batch = vec![samples::cluster(now)];
        for (number, group) in self.groups.iter_mut().enumerate() {
            let moves = number % self.moving == 0;
            // A topic's readers draw the same numbers, and so see the same ends.
            let mut random = fastrand::Rng::with_seed(u64::from(second) << 16 | (number % TOPICS) as u64);
            let partitions = group.committed.values_mut().flatten().zip(group.ends.values_mut().flatten());
            for (committed, end) in partitions.filter(|_| moves) {
                end.1 += random.u64(50..150) * u64::from(interval);
                if second.is_multiple_of(5) {
                    committed.1 = end.1 - random.u64(..50);
                }
            }
            if second.is_multiple_of(300) {
                batch.extend(group.layout(now));
            }
            if moves || (second / interval + number as u32).is_multiple_of(12) || second == 0 {
                batch.extend(group.poll(now));
            }
        }
        batch.push(samples::tick(now.shifted(20)));
        batch
    }

    fn record(mut self, path: &Path, seconds: u32, interval: u32) -> u64 {
        let mut recorder = Recorder::new(0, Some(RecordingFile::create(path).expect("a new file")));
        for second in (0..seconds).step_by(interval as usize) {
            self.batch(second, interval)
                .iter()
                .try_for_each(|observation| recorder.record(observation))
                .expect("room on the disk");
        }
        recorder.flush().expect("room on the disk");
        path.metadata().expect("the file").len()
    }
}

fn main() {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let path = |name: &str| folder.path().join(name);
    heading("Recordings and history", &["What", "lagtop", "Target"]);
    if wanted("memory") {
        memory("10,000 groups, a tenth busy", Fleet::new(10_000, 24, 10), 3);
        row(&[
            &"How far back the past of 1,000 busy groups reaches",
            &lagtop::text::duration(simulate(Fleet::new(1000, 24, 1), 2).1),
            &"1h",
        ]);
    }
    if wanted("hour") {
        row(&[
            &"An hour of one busy group of 50 partitions",
            &megabytes(Fleet::new(1, 50, 1).record(&path("hour"), 3600, 1)),
            &"2 MB",
        ]);
    }
    if wanted("day") {
        row(&[
            &"A day of 100 busy groups of 24 partitions",
            &megabytes(Fleet::new(100, 24, 1).record(&path("day"), 86_400, 5)),
            &"",
        ]);
        day(&path("day").to_string_lossy());
    }
    if wanted("picture") {
        for size in ["80x24", "160x45"] {
            let shoot = |number| {
                run(lagtop(&[
                    "shot",
                    &path(&format!("{size}-{number}.png")).to_string_lossy(),
                    "--from",
                    "demo",
                    "--size",
                    size,
                ]))
                .wall
            };
            row(&[&format!("`shot` of the demo to a PNG, {size}"), &time(median((0..5).map(shoot))), &"300 ms"]);
        }
    }
}

fn day(file: &str) {
    let began = Instant::now();
    let terminal = Terminal::start(&lagtop(&["replay", file]), 80, 24);
    row(&[&"Its first screen", &time(shown_after(began, &terminal, |screen| screen.contains("100 groups"))), &"2 s"]);
    let (mut random, mut most) = (fastrand::Rng::with_seed(2), 0);
    let mut seek = |turn| {
        // Half of the seeks are inside a group, where its partitions are needed too.
        terminal.send(if turn == 20 { "\r" } else { "" });
        let clock = format!("{:02}:{:02}:30", random.u8(8..24), random.u8(..60));
        terminal.send(&format!("t{clock}"));
        terminal.wait_for("the prompt", |screen| screen.contains(&format!("go to: {clock}")));
        let began = Instant::now();
        terminal.send("\r");
        let took = shown_after(began, &terminal, |screen| screen.contains(&format!("{clock} UTC")));
        most = most.max(resident(terminal.id()));
        took
    };
    let seeks: Vec<_> = (0..40).map(&mut seek).collect();
    row(&[
        &"A seek: median, worst of 40",
        &format!("{}, {}", time(median(seeks.clone())), time(percentile(seeks, 100))),
        &"250 ms",
    ]);
    let steps = key_times(&terminal, &["["], 300, |screen| screen.lines().next().unwrap_or_default().to_owned());
    row(&[
        &"A step back: median, worst of 300",
        &format!("{}, {}", time(median(steps.clone())), time(percentile(steps, 100))),
        &"",
    ]);
    terminal.send(" >>>>>>>>>>");
    for _ in 0..20 {
        std::thread::sleep(Duration::from_secs(1));
        most = most.max(resident(terminal.id()));
    }
    row(&[&"Most memory, with 20 s of playing at full speed", &megabytes(most), &"256 MB"]);
    let whole = run(lagtop(&["report", "--from", file]));
    row(&[&"`report` from all of it", &format!("{}, {}", time(whole.wall), megabytes(whole.peak_bytes)), &""]);
}

/// This process stands for the dashboard's main one, and also holds the simulated cluster.
fn memory(what: &str, fleet: Fleet, hours: u32) {
    let (levels, reach) = simulate(fleet, hours);
    let kept = format!("{} hour by hour; it reaches back {}", levels.join(", "), lagtop::text::duration(reach));
    row(&[&format!("Main process at {what}, in simulated time"), &kept, &"level"]);
}

/// The memory at the end of each hour, and the least that it reached back in the last half hour.
fn simulate(mut fleet: Fleet, hours: u32) -> (Vec<String>, Duration) {
    let settings = Settings::resolve(&Flags::default()).expect("the default settings");
    let (mut session, mut levels) = (Session::live(&settings, true, None), Vec::new());
    let mut reach = Duration::MAX;
    for second in (0..=hours * 3600).step_by(5) {
        session.receive(fleet.batch(second, 5)).expect("no file is written");
        session.catch_up(None);
        if let Some((first, last)) = session.span().filter(|_| second > hours * 3600 - 1800) {
            reach = reach.min(last - first);
        }
        if second > 0 && second % 3600 == 0 {
            levels.push(megabytes(resident(std::process::id())));
        }
    }
    (levels, reach)
}
