//! `lagtop serve`, scraped by a real Prometheus, and the example alert rules.

use std::fs;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::process::{Command, Stdio};

use rig::{Member, PATIENCE, Port, Process, until};

use crate::support::{KAFKA_4, Lagtop};

const RULES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/config/alerts.yml");

fn get(address: SocketAddr, path: &str) -> std::io::Result<String> {
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    stream.read_to_string(&mut answer)?;
    Ok(answer.split_once("\r\n\r\n").unwrap_or_default().1.to_owned())
}

#[track_caller]
fn promtool(script: &str, file: &std::path::Path) {
    let output = Process::run(Command::new("sh").args(["-c", script]).arg(file), PATIENCE);
    assert!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
}

#[test]
fn prometheus_scrapes_it_and_its_rules_fire() {
    let (wire, topic, folder) = (KAFKA_4.wire(), "scraped", tempfile::tempdir().unwrap());
    wire.create_topic(topic, 2);
    wire.produce(topic, [100, 200]);
    wire.delete_records(topic, [(0, 30)]);
    wire.classic_group("scraped-app", [Member::new("app").owns(topic, [0, 1])]).commit(topic, [40, 102]);
    wire.commit("scraped-\"odd\\\n名", topic, [10, 200]);
    let (ours, theirs) = (Port::reserve(), Port::reserve());
    let serve = ["serve", "--partitions", "--listen", &ours.address().to_string()].map(str::to_owned);
    let _lagtop = Process::start(
        Lagtop::on(&KAFKA_4).matching("^scraped-").command(&serve.each_ref().map(String::as_str)).stderr(Stdio::null()),
    );
    let config = folder.path().join("prometheus.yml");
    let scrape = format!("[{{job_name: lagtop, static_configs: [{{targets: ['{}']}}]}}]", ours.address());
    fs::write(&config, format!("global: {{scrape_interval: 1s, evaluation_interval: 1s}}\nrule_files: ['{RULES}']\nscrape_configs: {scrape}\n")).unwrap();
    let mut prometheus = Command::new("prometheus");
    prometheus.arg("--config.file").arg(config).arg("--storage.tsdb.path").arg(folder.path().join("data"));
    let _prometheus =
        Process::start(prometheus.arg(format!("--web.listen-address={}", theirs.address())).stderr(Stdio::null()));

    let answers = |query: &str, expected: &str| {
        until(query, PATIENCE, || match get(theirs.address(), &format!("/api/v1/query?query={query}")) {
            Ok(answer) if answer.contains(expected) => Ok(()),
            other => Err(format!("{other:?}")),
        });
    };
    answers("sum(lagtop_group_lag)", r#","228"]"#);
    answers("sum(lagtop_partition_lag)", r#","228"]"#);
    answers("ALERTS", r#""finding":"records-lost""#);

    let page = folder.path().join("metrics");
    fs::write(&page, get(ours.address(), "/metrics").unwrap()).unwrap();
    promtool(r#"promtool check metrics < "$0""#, &page);
    promtool(r#"promtool check rules "$0""#, RULES.as_ref());

    KAFKA_4.tools().consumer_groups(&["--delete", "--group", "scraped-\"odd\\\n名"]);
    answers("count(lagtop_group_health)", r#","1"]"#);
}
