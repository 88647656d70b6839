//! Random faults from a seed, against three dashboards that run throughout. Too long for CI.
//!
//!     cargo bench --profile dev --bench chaos -- SEED COUNT

#[path = "../tests/faults/stage/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it is shared with the fault tests")]
mod stage;
#[path = "../tests/kafka/support/mod.rs"]
#[allow(dead_code, unused_imports, reason = "it is shared with the tests on Kafka")]
mod support;

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use fastrand::Rng;
use rig::{PATIENCE, Signal, api, until};
use stage::{Audience, NODES, Stage, TOPIC};
use support::has_row;

const PROMISED: Duration = Duration::from_secs(10);
/// Longer than any of lagtop's windows for a stall.
const LONG_SLEEP: Duration = Duration::from_mins(2);
/// So small that history and ring reach it early, and whatever grows after that is a leak.
const CONFIGURATION: &str = "memory_budget = '1MiB'";
const MOST_GROWTH_KIB: u64 = 1 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fault {
    BlackHole,
    BlackHoleThenCut,
    LongBlackHole,
    Isolation,
    Cut,
    TornReply,
    SlowNetwork,
    SlowCall,
    Suspension,
    Pause,
    Kill,
    Restart,
    Outage,
}

impl Fault {
    /// How often each is drawn. The slow ones are rare.
    const WEIGHTS: [(Self, usize); 13] = [
        (Self::BlackHole, 36),
        (Self::BlackHoleThenCut, 24),
        (Self::LongBlackHole, 4),
        (Self::Isolation, 12),
        (Self::Cut, 34),
        (Self::TornReply, 34),
        (Self::SlowNetwork, 16),
        (Self::SlowCall, 20),
        (Self::Suspension, 12),
        (Self::Pause, 5),
        (Self::Kill, 3),
        (Self::Restart, 3),
        (Self::Outage, 3),
    ];

    fn draw(random: &mut Rng) -> Self {
        let urn: Vec<_> = Self::WEIGHTS.into_iter().flat_map(|(fault, weight)| vec![fault; weight]).collect();
        urn[random.usize(..urn.len())]
    }

    /// Returns once the fault is over.
    fn inflict(self, stage: &Stage, audience: &Audience, random: &mut Rng) {
        let (cluster, relay) = (&stage.cluster, stage.cluster.relay());
        let node = NODES[random.usize(..NODES.len())];
        // Either side of the time-out.
        let span = Duration::from_millis(random.u64(200..5000));
        let calls = [api::METADATA, api::LIST_GROUPS, api::DESCRIBE_GROUPS, api::OFFSET_FETCH, api::LIST_OFFSETS];
        let call = calls[random.usize(..calls.len())];
        match self {
            Self::BlackHole | Self::BlackHoleThenCut | Self::LongBlackHole => relay.black_hole(node),
            Self::Isolation => NODES.into_iter().for_each(|node| relay.black_hole(node)),
            Self::Cut => return relay.cut(node),
            Self::TornReply => {
                relay.tear_next_reply(node);
                return until("a reply to be torn", PATIENCE, || !relay.will_tear(node));
            }
            Self::SlowNetwork => relay.set_round_trip(span),
            Self::SlowCall => relay.delay_api(call, span),
            Self::Suspension => audience.signal(Signal::STOP),
            Self::Pause => cluster.pause(node),
            Self::Kill => cluster.kill(node),
            Self::Restart => cluster.stop(node),
            Self::Outage => NODES.into_iter().for_each(|node| cluster.kill(node)),
        }
        sleep(match self {
            // It must be able to outlast the broker's session.
            Self::Pause => span * 3,
            // By then the list has begun to search for the broker's groups elsewhere.
            Self::LongBlackHole => span + Duration::from_secs(35),
            _ => span,
        });
        audience.signal(Signal::CONT);
        audience.assert_keys_answer();
        if self == Self::BlackHoleThenCut {
            relay.cut(node);
        }
        relay.delay_api(call, Duration::ZERO);
        stage.mend();
    }
}

fn main() -> ExitCode {
    let numbers: Vec<u64> = std::env::args().filter_map(|argument| argument.parse().ok()).collect();
    let [seed, count] = numbers[..] else {
        println!("chaos runs only when given a seed and a count: cargo bench --profile dev --bench chaos -- 1 200");
        return ExitCode::SUCCESS;
    };
    let (stage, mut random, began) = (Stage::start(), Rng::with_seed(seed), Instant::now());
    let configuration = tempfile::NamedTempFile::new().expect("a file");
    std::fs::write(&configuration, CONFIGURATION).expect("room for a line");
    let mut audience = Audience::seat_with(&stage, &stage.lagtop(), |command| {
        command.arg("--config").arg(configuration.path());
    });
    let (mut tally, mut recoveries, mut memory) = (BTreeMap::<_, u32>::new(), Vec::new(), Vec::new());
    let mut busiest = 0.0_f64;
    for number in 1..=count {
        let fault = Fault::draw(&mut random);
        *tally.entry(fault).or_default() += 1;
        println!("{:5}s {number:3} {fault:?}", began.elapsed().as_secs());
        fault.inflict(&stage, &audience, &mut random);
        // Otherwise the next fault strikes while lagtop is still recovering.
        if random.bool() || fault >= Fault::Pause || fault == Fault::LongBlackHole {
            let took = audience.await_fresh();
            let requests = audience.assert_no_storm();
            println!("           fresh in {took:.1?}; {requests:.0} requests a second");
            recoveries.push(took);
            busiest = busiest.max(requests);
        }
        memory.push(audience.processes().into_iter().map(resident_kib).collect::<Vec<_>>());
    }

    audience.signal(Signal::STOP);
    sleep(LONG_SLEEP);
    audience.signal(Signal::CONT);
    println!("suspended for {LONG_SLEEP:?}, then fresh in {:.1?}", audience.await_fresh());
    audience.assert_no_spike();
    assert_agrees_with_kafka(&stage, &audience);
    let untrue = audience.leave();

    println!("\nseed {seed}: {count} faults in {:.0?}: {tally:?}", began.elapsed());
    println!("no process ended, and every offset on the screens equals Kafka's own tool's");
    println!("most requests a second, from three dashboards together: {busiest:.0}");
    summarise_recoveries(&mut recoveries);
    let level = summarise_memory(&memory);
    println!("false events and findings: {}\n{}", untrue.len(), untrue.join("\n"));
    if level && untrue.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

fn assert_agrees_with_kafka(stage: &Stage, audience: &Audience) {
    stage.stop_input();
    stage.await_consumers();
    let groups: Vec<_> = stage.live.iter().chain(&stage.gauges).map(String::as_str).collect();
    let rows = stage.cluster.tools().offsets(&groups);
    for group in groups {
        let lag: i64 = rows.iter().filter(|row| row.group == group).map(|row| row.lag.expect("a lag")).sum();
        let shown = |screen: &str| stage::cell(screen, group, "LAG") == Some(lag.to_string());
        audience.sweep.terminal.wait_for(&format!("a lag of {lag} for {group}"), shown);
    }
    for row in rows.iter().filter(|row| row.group == stage.subject() && row.topic == TOPIC) {
        let [committed, end] = [row.committed, row.end].map(|offset| offset.expect("an offset").to_string());
        for dashboard in [&audience.open, &audience.named] {
            dashboard.terminal.wait_for(&format!("{row:?}"), |screen| {
                let plain = screen.replace(',', "");
                plain.lines().any(|line| has_row(line, &[&end]) && line.matches(&committed).count() == 2)
            });
        }
    }
}

fn summarise_recoveries(times: &mut [Duration]) {
    times.sort_unstable();
    let Some(worst) = times.last() else { return };
    let late = times.iter().filter(|time| **time > PROMISED).count();
    let (median, count) = (times[times.len() / 2], times.len());
    println!("fresh again, {count} times: median {median:.1?}, worst {worst:.1?}, {late} over {PROMISED:?}");
}

/// Returns whether every process stayed level from a quarter of the way in, once its caches were warm.
fn summarise_memory(samples: &[Vec<u64>]) -> bool {
    let names = ["list", "its collector", "open group", "its collector", "-g", "its collector"];
    let mut level = true;
    println!("KiB of resident memory of its own after each quarter of the faults:");
    for (index, name) in names.iter().enumerate().filter(|_| !samples.is_empty()) {
        let quarters = [1, 2, 3, 4].map(|quarter| samples[(samples.len() - 1) * quarter / 4][index]);
        println!("  {name:14} {quarters:?}");
        level &= quarters[3] <= quarters[0] + MOST_GROWTH_KIB;
    }
    level
}

/// Leaves out the program's own file, whose pages the kernel drops as it likes.
fn resident_kib(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).expect("a process that still runs");
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).expect("a process that still runs");
    line.trim_end_matches("kB").trim().parse().expect("a size")
}
