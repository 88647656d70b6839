//! Every command at three sizes, and shapes of cluster that lagtop was not tuned to.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use rig::{ConsumerMember, Fleet, Member, PATIENCE, Port, Process, Terminal, until};

use crate::measure::{self, heading, median, row, run, shown_after, time};
use crate::scene::{Scene, kadm_calls, total_lag};

fn median_time(mut once: impl FnMut() -> Duration) -> String {
    time(median([once(), once(), once()]))
}

pub fn commands() {
    let columns =
        [(10, 10), (1000, 200), (10_000, 1000)].map(|(groups, topics)| at_one_size(&Scene::with_fleet(groups, topics)));
    heading("Every command, by size", &["What", "10 groups", "1,000", "10,000"]);
    for (index, (what, small)) in columns[0].iter().enumerate() {
        row(&[what, small, &columns[1][index].1, &columns[2][index].1]);
    }
}

fn at_one_size(scene: &Scene) -> Vec<(String, String)> {
    let folder = tempfile::tempdir().expect("a temporary folder");
    let (group, file) = (Fleet::group_name(4), folder.path().join("recording").to_string_lossy().into_owned());
    run(scene.lagtop(&["record", &file, "--for", "20s"]));
    let mut rows = vec![("kadm, cold".to_owned(), median_time(|| run(scene.kadm(1, &[])).wall))];
    let live: [&[&str]; 5] =
        [&["report", "--quick"], &["report", "--no-scan"], &["report"], &["offsets", "-g", &group], &["doctor"]];
    for arguments in live {
        rows.push((
            format!("`{}`", arguments.join(" ").replace(&group, "GROUP")),
            median_time(|| run(scene.lagtop(arguments)).wall),
        ));
    }
    for format in ["table", "json", "csv", "markdown", "prometheus"] {
        rows.push((
            format!("`report -o {format}` from a 20 s recording"),
            median_time(|| run(measure::lagtop(&["report", "-o", format, "--from", &file])).wall),
        ));
    }
    rows.push(("`events` from it".into(), median_time(|| run(measure::lagtop(&["events", "--from", &file])).wall)));
    for ending in ["png", "svg"] {
        let picture = folder.path().join(format!("shot.{ending}")).to_string_lossy().into_owned();
        let shoot = || {
            let wall = run(measure::lagtop(&["shot", &picture, "--from", &file])).wall;
            std::fs::remove_file(&picture).expect("the picture");
            wall
        };
        rows.push((format!("`shot` to {} from it", ending.to_uppercase()), median_time(shoot)));
    }

    let terminal = Terminal::start(scene.lagtop(&[]).current_dir(folder.path()), 80, 24);
    thread::sleep(Duration::from_secs(10));
    for (key, what, done) in
        [("e", "`e`: three pictures", ".svg and"), ("E", "`E`: a postmortem bundle", "postmortem.md")]
    {
        let began = Instant::now();
        terminal.send(key);
        rows.push((what.into(), time(shown_after(began, &terminal, |screen| screen.contains(done)))));
    }
    drop(terminal);
    rows.push(("A scrape of `serve`".into(), scrape(scene)));
    rows
}

fn scrape(scene: &Scene) -> String {
    let port = Port::reserve();
    let address = port.address().to_string();
    let _server = Process::start(scene.lagtop(&["serve", "--listen", &address]).stderr(Stdio::null()));
    let fetch = || -> std::io::Result<String> {
        let (mut stream, mut page) = (TcpStream::connect(&address)?, String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
        stream.read_to_string(&mut page).map(|_| page)
    };
    thread::sleep(Duration::from_secs(10));
    until("a complete page", PATIENCE, || fetch().is_ok_and(|page| page.contains("lagtop_complete 1")));
    let times: Vec<_> = (0..40)
        .map(|_| {
            thread::sleep(Duration::from_millis(330));
            let began = Instant::now();
            fetch().expect("a page");
            began.elapsed()
        })
        .collect();
    format!("{} (worst of 40: {})", time(median(times.clone())), time(measure::percentile(times, 100)))
}

pub fn shapes() {
    heading("Other shapes", &["Shape", "kadm, cold", "`report --quick`", "`report --no-scan`"]);
    shape("1,000 KIP-848 groups", |scene| {
        let wire = scene.kafka.wire();
        wire.fleet(&Fleet::new(0, 100));
        for number in 0..1000 {
            let topic = Fleet::topic_name(number % 100);
            let mut member = wire.join_consumer_group(&Fleet::group_name(number), "app", &[&topic]);
            ConsumerMember::reconcile(&mut [&mut member]);
            member.commit(&topic, [number as i64 % 100; 12]);
        }
    });
    shape("1,000 groups on one topic", |scene| scene.kafka.wire().fleet(&Fleet::new(1000, 1)));
    shape("1,000 groups with names of 240 characters", |scene| {
        let (wire, topic) = (scene.kafka.wire(), "t".repeat(240));
        wire.create_topic(&topic, 12);
        wire.produce(&topic, [100; 12]);
        (0..1000).for_each(|number| wire.commit(&format!("{number:g>240}"), &topic, [number % 100; 12]));
    });
    let scene = shape("One group of 500 members on 5,000 partitions", |scene| {
        let wire = scene.kafka.wire();
        wire.create_topic("wide", 5000);
        wire.produce("wide", vec![100; 5000]);
        let members =
            (0..500).map(|number| Member::new(&format!("app-{number}")).owns("wide", number * 10..number * 10 + 10));
        wire.classic_group("wide", members)
            .commit("wide", (0..5000).map(|partition| partition % 100).collect::<Vec<i64>>());
    });
    let terminal = Terminal::start(&scene.lagtop(&["-g", "wide"]), 80, 24);
    thread::sleep(Duration::from_secs(45));
    heading("Keys in that group", &["What", "lagtop", "Target"]);
    crate::watch::keys(&terminal, "among 5,000 partitions");
}

fn shape(name: &str, build: impl FnOnce(&Scene)) -> Scene {
    let scene = Scene::empty();
    build(&scene);
    scene.warm_up();
    let (ours, theirs) = (run(scene.lagtop(&["report", "--quick", "-o", "json"])), run(scene.kadm(1, &[])));
    assert_eq!(total_lag(&ours.output), kadm_calls(&theirs.output)[0].0, "both count the same lag");
    let report = |flag| median_time(|| run(scene.lagtop(&["report", flag, "-o", "json"])).wall);
    row(&[&name, &median_time(|| run(scene.kadm(1, &[])).wall), &report("--quick"), &report("--no-scan")]);
    scene
}
