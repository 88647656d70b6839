//! A seeded model of a consumer group, for histories that no recording has.
//!
//! Members work as the Java client does: they take up to 500 records from one partition after another,
//! and commit their positions only between two batches, once their interval has passed.

use std::sync::Arc;

use fastrand::Rng;
use lagtop::observation::{Description, GroupState, Member, Partition, Protocol, TopicName};

use super::samples::{self, Sample};

const MAX_POLL_RECORDS: f64 = 500.0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Traffic {
    Steady,
    /// A third of it comes in bursts that take the group up to 15 s to clear.
    Bursty,
    /// It stops for minutes at a time.
    Quiet,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    SlowMember,
    HotPartition,
    Surge,
    StuckPartition,
    FrozenMember,
    Stalled,
    NoMembers,
}

#[derive(Debug, Clone)]
pub struct Setup {
    pub seed: u64,
    pub rate: f64,
    pub members: usize,
    pub partitions_each: usize,
    /// How many times its share of the input a member can read.
    pub headroom: f64,
    pub commit_interval: f64,
    pub poll_interval: f64,
    pub traffic: Traffic,
    pub shared_client_id: bool,
    pub eager: bool,
    /// The seconds between two members' restarts.
    pub deploy: Option<f64>,
    /// With the second at which it begins.
    pub fault: Option<(Fault, f64)>,
    pub seconds: f64,
}

fn log_uniform(random: &mut Rng, least: f64, most: f64) -> f64 {
    least * (most / least).powf(random.f64())
}

impl Setup {
    pub fn healthy(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let commit_interval = log_uniform(&mut random, 0.1, 120.0);
        Self {
            seed,
            rate: log_uniform(&mut random, 1.0, 100_000.0),
            members: log_uniform(&mut random, 1.0, 201.0) as usize,
            partitions_each: random.usize(1..=4),
            headroom: 2.0 + random.f64() * 6.0,
            commit_interval,
            poll_interval: if random.bool() { 1.0 } else { 5.0 },
            traffic: [Traffic::Steady, Traffic::Bursty, Traffic::Quiet][random.usize(..3)],
            shared_client_id: random.bool(),
            eager: random.bool(),
            deploy: (random.u8(..3) == 0).then(|| 12.0 + random.f64() * 30.0),
            fault: None,
            seconds: 300.0 + commit_interval * 6.0,
        }
    }

    /// The fault begins after a minute and three commits, and lasts for 90 s and six more.
    /// The shape is adjusted so that the fault can exist and can be told from its neighbours.
    pub fn faulty(seed: u64) -> Self {
        use Fault::{FrozenMember, HotPartition, NoMembers, SlowMember, Stalled, StuckPartition, Surge};
        let mut setup = Self::healthy(seed);
        let fault =
            [SlowMember, HotPartition, Surge, StuckPartition, FrozenMember, Stalled, NoMembers][seed as usize % 7];
        if matches!(fault, SlowMember | FrozenMember | HotPartition) {
            setup.members = setup.members.max(2);
        }
        if fault == StuckPartition {
            setup.partitions_each = setup.partitions_each.max(2);
        }
        // A partition that gets no records cannot fall behind.
        setup.rate = setup.rate.max((setup.members * setup.partitions_each) as f64 / 2.0);
        let begins = 60.0 + setup.commit_interval * 3.0;
        let traffic = if setup.traffic == Traffic::Quiet { Traffic::Steady } else { setup.traffic };
        Self {
            traffic,
            deploy: None,
            fault: Some((fault, begins)),
            seconds: begins + 90.0 + setup.commit_interval * 6.0,
            ..setup
        }
    }
}

#[derive(Default, Clone)]
struct Log {
    weight: f64,
    arriving: f64,
    end: u64,
    position: u64,
    committed: Option<u64>,
}

struct Consumer {
    generation: u32,
    present: bool,
    owns: Vec<usize>,
    next: usize,
    busy_until: f64,
    commit_due: f64,
}

/// The victim of a fault is always member 0, or its first partition, which is partition 0.
pub struct Simulation {
    pub setup: Setup,
    pub topic: TopicName,
    random: Rng,
    now: f64,
    logs: Vec<Log>,
    consumers: Vec<Consumer>,
    rebalancing_until: f64,
    next_burst: f64,
    silence: (f64, f64),
    deploy_step: usize,
    description: Option<Arc<Description>>,
}

impl Simulation {
    pub fn new(setup: Setup) -> Self {
        let mut random = Rng::with_seed(setup.seed ^ 0x5eed);
        let partitions = setup.members * setup.partitions_each;
        let mut logs: Vec<_> = (0..partitions)
            .map(|_| Log {
                weight: 0.8 + random.f64() * 0.4,
                arriving: random.f64(),
                committed: Some(0),
                ..Log::default()
            })
            .collect();
        let total: f64 = logs.iter().map(|log| log.weight).sum();
        logs.iter_mut().for_each(|log| log.weight /= total);
        let consumer = |_| Consumer {
            generation: 0,
            present: true,
            owns: Vec::new(),
            next: 0,
            busy_until: 0.0,
            commit_due: (random.f64() - 2.0) * setup.commit_interval,
        };
        let consumers = (0..setup.members).map(consumer).collect();
        let now = -2.0 * setup.commit_interval - 5.0;
        let mut simulation = Self {
            topic: "events".into(),
            now,
            logs,
            consumers,
            rebalancing_until: f64::MIN,
            next_burst: 20.0,
            silence: (0.0, 0.0),
            deploy_step: 0,
            description: None,
            random,
            setup,
        };
        simulation.consumers.iter_mut().for_each(|consumer| consumer.busy_until = now);
        simulation.assign();
        simulation
    }

    fn fault(&self) -> Option<Fault> {
        self.setup.fault.filter(|(_, begins)| self.now >= *begins).map(|(fault, _)| fault)
    }

    fn capacity(&self) -> f64 {
        (self.setup.rate / self.setup.members as f64 * self.setup.headroom).max(1.0)
    }

    fn assign(&mut self) {
        let present: Vec<_> = (0..self.consumers.len()).filter(|index| self.consumers[*index].present).collect();
        self.consumers.iter_mut().for_each(|consumer| consumer.owns.clear());
        for partition in (0..self.logs.len()).filter(|_| !present.is_empty()) {
            let home = partition / self.setup.partitions_each;
            let owner = match self.consumers[home].present {
                true if !self.setup.eager => home,
                false if !self.setup.eager => present[partition % present.len()],
                _ => present[partition * present.len() / self.logs.len()],
            };
            self.consumers[owner].owns.push(partition);
        }
        self.description = None;
    }

    fn produce(&mut self, step: f64) {
        let (setup, now) = (&self.setup, self.now);
        let mut records = setup.rate * step * (0.5 + self.random.f64());
        match setup.traffic {
            Traffic::Bursty if now >= self.next_burst => {
                let gap = 20.0 + self.random.f64() * 100.0;
                records += (setup.rate * gap / 2.0).min(setup.rate * (setup.headroom / 1.2 - 1.0) * 15.0);
                self.next_burst = now + gap;
            }
            Traffic::Quiet if now >= self.silence.1 => {
                let begins = now + self.random.f64() * 90.0;
                self.silence = (begins, begins + log_uniform(&mut self.random, 10.0, 400.0));
            }
            Traffic::Quiet if now >= self.silence.0 => records = 0.0,
            _ => {}
        }
        let (fault, capacity) = (self.fault(), self.capacity());
        let overload = capacity * setup.members as f64 / setup.rate * 2.0;
        for (partition, log) in self.logs.iter_mut().enumerate() {
            log.arriving += match fault {
                Some(Fault::Surge) => records * log.weight * overload,
                Some(Fault::HotPartition) if partition == 0 => capacity * 2.0 * step,
                _ => records * log.weight,
            };
            log.end += log.arriving as u64;
            log.arriving = log.arriving.fract();
        }
    }

    fn consume(&mut self, index: usize) {
        let (fault, victim, now) = (self.fault(), index == 0, self.now);
        if fault == Some(Fault::Stalled)
            || victim && fault == Some(Fault::FrozenMember)
            || self.setup.eager && now < self.rebalancing_until
        {
            return;
        }
        let slowed = victim && fault == Some(Fault::SlowMember);
        let speed = if slowed { self.setup.rate / self.setup.members as f64 * 0.4 } else { self.capacity() };
        // Whoever runs a slow handler lowers max.poll.records, so that a batch takes seconds and not minutes.
        let batch = (self.capacity() * 2.0).clamp(1.0, MAX_POLL_RECORDS) as u64;
        let consumer = &mut self.consumers[index];
        consumer.busy_until = consumer.busy_until.max(now - STEP);
        while consumer.busy_until <= now {
            if consumer.busy_until >= consumer.commit_due {
                consumer
                    .owns
                    .iter()
                    .for_each(|partition| self.logs[*partition].committed = Some(self.logs[*partition].position));
                consumer.commit_due = consumer.busy_until + self.setup.commit_interval;
            }
            let mut taken = 0;
            for _ in 0..consumer.owns.len() {
                consumer.next = (consumer.next + 1) % consumer.owns.len();
                let partition = consumer.owns[consumer.next];
                if partition > 0 || fault != Some(Fault::StuckPartition) {
                    let log = &mut self.logs[partition];
                    let count = (log.end - log.position).min(batch - taken);
                    log.position += count;
                    taken += count;
                }
                if taken == batch {
                    break;
                }
            }
            if taken == 0 {
                return;
            }
            consumer.busy_until += taken as f64 / speed;
        }
    }

    /// Each member in turn leaves, and is back five seconds later under a new id. Then the deploy is rolled back.
    fn deploy(&mut self) {
        let Some(gap) = self.setup.deploy else { return };
        let (turn, returning) = (self.deploy_step / 2, self.deploy_step % 2 == 1);
        if turn >= self.setup.members * 2 || self.now < 40.0 + turn as f64 * gap + if returning { 5.0 } else { 0.0 } {
            return;
        }
        self.deploy_step += 1;
        let owners: Vec<_> = self.consumers.iter().map(|consumer| consumer.owns.clone()).collect();
        let consumer = &mut self.consumers[turn % self.setup.members];
        (consumer.present, consumer.generation) = (returning, consumer.generation + u32::from(returning));
        self.rebalancing_until = self.now + 0.2 + self.random.f64() * 2.5;
        self.assign();
        // Whoever gives up a partition commits it first.
        for (consumer, owned) in self.consumers.iter_mut().zip(owners) {
            if self.setup.eager || owned.iter().any(|partition| !consumer.owns.contains(partition)) {
                owned
                    .iter()
                    .for_each(|partition| self.logs[*partition].committed = Some(self.logs[*partition].position));
                consumer.commit_due = self.now + self.setup.commit_interval;
            }
        }
    }

    fn describe(&self, state: GroupState) -> Description {
        let present = self.consumers.iter().enumerate().filter(|(_, consumer)| consumer.present);
        let members = present.map(|(index, consumer)| {
            let owned = [(self.topic.clone(), consumer.owns.iter().map(|partition| *partition as Partition).collect())];
            let client = if self.setup.shared_client_id { "app".to_owned() } else { format!("app-{index}") };
            Member {
                subscription: Some(vec![self.topic.clone()]),
                ..samples::member(&member_id(index, consumer.generation), &client, &owned)
            }
        });
        let assignor = if self.setup.eager { "range" } else { "cooperative-sticky" };
        Description {
            protocol: Protocol::Classic,
            state: Some(state),
            assignor: Some(assignor.into()),
            members: members.collect(),
        }
    }

    /// Runs on to `seconds`, and takes a sample there.
    pub fn sample_at(&mut self, seconds: f64, group: &str) -> Sample {
        while self.now < seconds {
            self.now += STEP;
            if self.fault() == Some(Fault::NoMembers) && self.consumers[0].present {
                self.consumers.iter_mut().for_each(|consumer| consumer.present = false);
                self.assign();
            }
            self.deploy();
            self.produce(STEP);
            (0..self.consumers.len()).for_each(|index| self.consume(index));
        }
        let state = match () {
            () if self.consumers.iter().all(|consumer| !consumer.present) => GroupState::Empty,
            () if self.now < self.rebalancing_until => GroupState::PreparingRebalance,
            () => GroupState::Stable,
        };
        let description = self
            .description
            .take()
            .filter(|last| last.state == Some(state))
            .unwrap_or_else(|| self.describe(state).into());
        self.description = Some(description.clone());
        let offsets = |pick: fn(&Log) -> Option<u64>| {
            let offsets = (0..).zip(&self.logs).filter_map(|(partition, log)| Some((partition, pick(log)?)));
            [(self.topic.clone(), offsets.collect())].into()
        };
        Sample {
            group: group.into(),
            description,
            committed: offsets(|log| log.committed),
            ends: offsets(|log| Some(log.end)),
        }
    }
}

const STEP: f64 = 0.1;

pub fn member_id(index: usize, generation: u32) -> String {
    format!("m{index:03}-{generation}")
}
