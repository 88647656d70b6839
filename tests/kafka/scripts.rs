//! What scripts rely on: `check`'s exit codes, the event stream, and recordings of a real run.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use rig::{ConsumerSpec, Member, PATIENCE, Port, Process, Signal, until};

use crate::support::{CLIENTS, KAFKA_4, Lagtop, has_row};

#[track_caller]
fn assert_check(lagtop: &Lagtop, flags: &[&str], code: i32, first_line: &str) {
    let run = lagtop.flags(flags).run(&["check"]);
    assert!(
        run.status.code() == Some(code) && run.stdout.lines().next().is_some_and(|line| line.starts_with(first_line)),
        "{run:#?}"
    );
}

#[test]
fn check_has_an_exit_code_for_each_verdict() {
    let (wire, topic) = (KAFKA_4.wire(), "checked");
    wire.create_topic(topic, 1);
    wire.produce(topic, [1000]);
    wire.delete_records(topic, [(0, 200)]);
    for (group, offset) in [("check-ok", 1000), ("check-past-end", 5000), ("check-lost", 100), ("check-pending", 900)] {
        wire.classic_group(group, [Member::new("app").owns(topic, [0])]).commit(topic, [offset]);
    }
    let (lagtop, briefly) = (Lagtop::on(&KAFKA_4), ["--for", "1s"]);

    assert_check(&lagtop.group("check-ok"), &briefly, 0, "OK: 1 group healthy");
    assert_check(&lagtop.group("check-past-end"), &briefly, 1, "WARNING: 1 of 1 group: check-past-end (past end)");
    assert_check(&lagtop.group("check-past-end"), &["--for", "1s", "--fail-on", "critical"], 0, "OK");
    assert_check(&lagtop.matching("^check-"), &briefly, 2, "CRITICAL: 3 of 4 groups: check-lost (100 lost)");
    assert_check(&lagtop.group("check-pending"), &briefly, 3, "UNKNOWN: 1 of 1 group: check-pending (pending)");
    assert_check(
        &lagtop.group("check-ok").group("check-nobody"),
        &briefly,
        3,
        "UNKNOWN: group check-nobody does not exist",
    );
    assert_check(&lagtop.matching("^check-nothing$"), &briefly, 3, "UNKNOWN: no consumer group matches");
    assert_check(&Lagtop::at(&Port::reserve().address().to_string()), &[], 3, "UNKNOWN: cannot connect");
}

#[test]
fn the_deploy_gate_opens_once_the_backlog_is_read() {
    let (wire, id) = (KAFKA_4.wire(), "gated");
    wire.create_topic(id, 2);
    wire.produce(id, [3000, 3000]);
    wire.commit(id, id, [0, 0]);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);
    assert_check(&lagtop, &["--caught-up", "--for", "2s"], 1, "WARNING: 1 of 1 group: gated (not caught up)");

    let producer = CLIENTS.produce(id, 20.0);
    let consumer =
        CLIENTS.consume(&ConsumerSpec::new(id, "app", &[id]).time_per_record(std::time::Duration::from_millis(2)));

    assert_check(&lagtop, &["--caught-up", "--for", "150s"], 0, "OK: 1 group caught up");
    assert!(wire.committed(id, id).values().all(|offset| *offset >= 3000));
    producer.stop();
    consumer.stop();
}

#[test]
fn events_end_quietly_when_their_reader_has_gone() {
    let (wire, id) = (KAFKA_4.wire(), "headed");
    wire.create_topic(id, 1);
    wire.classic_group(id, [Member::new("app").owns(id, [0])]).commit(id, [7]);
    let (mut errors, error_end) = std::io::pipe().unwrap();
    let mut process =
        Process::start(Lagtop::on(&KAFKA_4).group(id).command(&["events"]).stdout(Stdio::piped()).stderr(error_end));

    let first = BufReader::new(process.take_stdout()).lines().next().unwrap().unwrap();

    assert!(has_row(&first, &[id, "finding-raised", "warning", "commit-past-end"]), "{first}");
    let (status, mut said) = (until("lagtop to end", PATIENCE, || process.status()), String::new());
    errors.read_to_string(&mut said).unwrap();
    assert_eq!((status.code(), said.as_str()), (Some(0), ""));
}

#[test]
fn a_report_from_the_recording_equals_the_live_one() {
    let (wire, id, folder) = (KAFKA_4.wire(), "taped", tempfile::tempdir().unwrap());
    wire.create_topic(id, 3);
    wire.produce(id, [50, 60, 70]);
    wire.commit("taped-idle", id, [10, 20, 30]);
    let (producer, consumer) = (CLIENTS.produce(id, 50.0), CLIENTS.consume(&ConsumerSpec::new(id, "app", &[id])));
    let file = folder.path().join("run.lagtop").into_os_string().into_string().unwrap();

    let live =
        Lagtop::on(&KAFKA_4).matching("^taped").run(&["report", "-o", "json", "--for", "15s", "--record", &file]);

    assert_eq!(live.report().ids(), [id, "taped-idle"]);
    assert_eq!(live.printed(), Lagtop::on(&KAFKA_4).run(&["report", "-o", "json", "--from", &file]).printed());
    producer.stop();
    consumer.stop();
}

#[test]
fn a_recording_outlives_a_kill_and_a_full_disk() {
    let (wire, id, folder) = (KAFKA_4.wire(), "cut-off", tempfile::tempdir().unwrap());
    wire.create_topic(id, 1);
    wire.produce(id, [90]);
    wire.commit(id, id, [48]);
    let lagtop = Lagtop::on(&KAFKA_4).group(id);
    let [killed, full] =
        ["killed", "full"].map(|name| folder.path().join(name).into_os_string().into_string().unwrap());
    let lag_in = |file: &str| {
        let run = lagtop.run(&["report", "-o", "json", "--from", file]);
        run.status.success().then(|| run.report().group(id).lag).flatten()
    };

    let mut recorder = Process::start(&mut lagtop.command(&["record", &killed]));
    until("a readable recording", PATIENCE, || lag_in(&killed));
    recorder.signal(Signal::KILL);
    until("the recorder to end", PATIENCE, || recorder.status());
    assert_eq!(lag_in(&killed), Some(42));

    // A limit on the file's size fails writes as a full disk does.
    let record = lagtop.command(&["record", &full]);
    let mut limited = std::process::Command::new("bash");
    limited
        .args(["-c", r#"trap "" XFSZ; ulimit -f 2; exec "$@""#, "bash"])
        .arg(record.get_program())
        .args(record.get_args());
    let output = Process::run(limited.envs(record.get_envs().filter_map(|(key, value)| Some((key, value?)))), PATIENCE);
    assert!(
        output.status.code() == Some(1) && String::from_utf8_lossy(&output.stderr).contains("can be read"),
        "{output:?}"
    );
    assert_eq!(lag_in(&full), Some(42));
}

#[test]
fn the_bell_rings_when_a_group_turns_critical() {
    let (wire, id) = (KAFKA_4.wire(), "rung");
    wire.create_topic(id, 1);
    wire.produce(id, [900]);
    wire.commit(id, id, [123]);
    let dashboard = Lagtop::on(&KAFKA_4).group(id).flags(&["--bell"]).dashboard();
    dashboard.wait_for("the lag", |screen| screen.contains("lag 777"));
    assert!(!dashboard.output().contains(&7));

    wire.delete_records(id, [(0, 500)]);

    until("the bell", PATIENCE, || dashboard.output().contains(&7));
}
