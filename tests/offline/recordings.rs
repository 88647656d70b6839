//! The file format: what goes in comes out, and whatever is wrong with a file is said plainly.

use std::fs;
use std::path::Path;

use lagtop::history::History;
use lagtop::observation::{Fact, Observation, Time};
use lagtop::recording::{self, Decoder, Encoder, Error};

use crate::{VERSION_1, printed, record, recorded, run, settings};

const PREAMBLE: usize = 12;
const HEADER: usize = 29;

fn read_from(path: &Path, time: Time) -> Result<Vec<Observation>, Error> {
    let (tape, mut read) = (recording::open(path)?, Vec::new());
    tape.read(&mut tape.position_before(time), Time::MAX, |observation| read.push(observation))?;
    Ok(read)
}

fn incident(name: &str, seconds: usize) -> Vec<Observation> {
    recorded::batches(name).into_iter().take(seconds).flat_map(|(_, batch)| batch).collect()
}

#[test]
fn a_version_1_recording_opens_whole() {
    let read = read_from(VERSION_1.as_ref(), Time(0)).unwrap();
    let mut kinds: Vec<_> = read
        .iter()
        .map(|observation| format!("{:?}", observation.fact).split(['(', ' ']).next().unwrap().to_owned())
        .collect();
    kinds.sort();
    let tally: Vec<_> = kinds.chunk_by(|a, b| a == b).map(|run| format!("{} {}", run[0], run.len())).collect();
    // The encoding of all that was read changes if any field is read differently.
    let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
    read.iter().for_each(|observation| encoder.encode(observation, &mut bytes));
    insta::assert_snapshot!(format!("{}\nchecksum {:08x}", tally.join("\n"), crc32fast::hash(&bytes)));
    assert!(printed(&["report", "--from", VERSION_1, "--at", "+205s"]).contains("lag 158"));
}

#[test]
fn what_is_recorded_is_read_back_exactly() {
    let (folder, written) = (tempfile::tempdir().unwrap(), read_from(VERSION_1.as_ref(), Time(0)).unwrap());
    assert!(read_from(&record(folder.path(), &written), Time(0)).unwrap() == written);
}

#[test]
fn a_reader_can_start_in_the_middle() {
    let lags = |observations: Vec<Observation>| {
        let mut history = History::new(settings().rules, Vec::new(), 1 << 30);
        observations.iter().for_each(|observation| history.apply(observation));
        let groups = history
            .groups_at(history.now())
            .map(|summary| (summary.id.clone(), summary.state, summary.lag, summary.members));
        (observations.len(), groups.collect::<Vec<_>>())
    };
    let (whole, late) = (
        lags(read_from(VERSION_1.as_ref(), Time(0)).unwrap()),
        lags(read_from(VERSION_1.as_ref(), Time::MAX).unwrap()),
    );
    assert!(late.0 < whole.0 / 2, "{} of {}", late.0, whole.0);
    assert_eq!(late.1, whole.1);
}

#[test]
fn cut_at_any_byte_it_gives_all_its_whole_chunks_or_a_refusal() {
    let (folder, written) = (tempfile::tempdir().unwrap(), incident("rolling-eager", 25));
    let path = record(folder.path(), &written);
    let bytes = fs::read(&path).unwrap();
    let mut chunk_ends = vec![PREAMBLE];
    while let Some(header) = bytes.get(chunk_ends[chunk_ends.len() - 1]..).filter(|rest| !rest.is_empty()) {
        chunk_ends.push(
            chunk_ends[chunk_ends.len() - 1] + HEADER + u32::from_le_bytes(header[4..8].try_into().unwrap()) as usize,
        );
    }
    let mut known = 0;
    for length in 0..=bytes.len() {
        fs::write(&path, &bytes[..length]).unwrap();
        match read_from(&path, Time(0)) {
            Err(error) => assert!(length < chunk_ends[1] && matches!(error, Error::Empty), "{length}: {error}"),
            Ok(read) => {
                assert!(written.starts_with(&read) && matches!(*read.last().unwrap().fact, Fact::Tick(_)), "{length}");
                assert_eq!(read.len() > known, chunk_ends.contains(&length), "{length}");
                known = read.len();
            }
        }
    }
    assert_eq!(known, written.len());
}

#[test]
fn a_changed_byte_is_never_read_as_data() {
    let (folder, written) = (tempfile::tempdir().unwrap(), incident("rolling-eager", 25));
    let path = record(folder.path(), &written);
    let bytes = fs::read(&path).unwrap();
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..3000 {
        let mut damaged = bytes.clone();
        damaged[random.usize(PREAMBLE..bytes.len())] ^= random.u8(1..);
        fs::write(&path, damaged).unwrap();
        if let Ok(read) = read_from(&path, Time(0)) {
            assert!(written.starts_with(&read) && read.len() < written.len());
        }
    }
}

/// Past the checksum: entries that decode to nonsense must not panic the fold or the screens either.
#[test]
fn fuzzed_entries_are_refused_or_folded() {
    let (mut encoder, mut bytes) = (Encoder::default(), Vec::new());
    incident("poison-changes-owner", 60).iter().for_each(|observation| encoder.encode(observation, &mut bytes));
    let (mut random, mut refused, settings) = (fastrand::Rng::with_seed(7), 0, settings());
    for _ in 0..1500 {
        let mut damaged = bytes.clone();
        for _ in 0..random.usize(1..4) {
            let at = random.usize(..bytes.len());
            let huge = [0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01];
            damaged.splice(at..=at, if random.u8(..4) == 0 { huge.to_vec() } else { vec![random.u8(..)] });
        }
        let mut batch = Vec::new();
        refused += usize::from(Decoder::default().decode(&damaged, |observation| batch.push(observation)).is_err());
        let mut session = lagtop::session::Session::live(&settings, false, None);
        session.receive(batch).unwrap();
        session.catch_up(None);
        let mut stage = lagtop::cli::Stage::new(&settings, &mut session, lagtop::app::Playhead::live());
        crate::press(&mut stage, "\r4", (80, 24));
    }
    assert!((100..1400).contains(&refused), "{refused} were refused, so one of the two paths is hardly tried");
}

#[test]
fn wrong_files_are_refused_with_the_reason() {
    let folder = tempfile::tempdir().unwrap();
    let good = fs::read(VERSION_1).unwrap();
    let with = |at: usize, patch: &[u8]| [&good[..at], patch, &good[at + patch.len()..]].concat();
    let cases = [
        (b"GROUP TOPIC PARTITION\n".to_vec(), "not a lagtop recording"),
        (with(10, &[2, 0]), "format version 2"),
        (with(PREAMBLE + 8, &[0xff; 4]), "the limit is"),
        (Vec::new(), "holds nothing"),
        (with(good.len() / 2, b"damage"), "damaged"),
    ];
    for (bytes, reason) in cases {
        let path = folder.path().join("wrong");
        fs::write(&path, bytes).unwrap();
        let (code, output, errors) = run(&["report", "--from", path.to_str().unwrap()]);
        assert!(code == Some(1) && output.is_empty() && errors.contains(reason), "{reason}: {code:?} {errors}");
    }
}

#[test]
fn a_file_is_never_overwritten() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("precious.png");
    fs::write(&path, "precious").unwrap();
    let port = rig::Port::reserve();
    for arguments in [["record", "-b", &port.address().to_string()], ["shot", "--from", "demo"]] {
        let (code, _, errors) = run(&[&arguments[..], &[path.to_str().unwrap()]].concat());
        assert!(code == Some(1) && errors.contains("never overwrites"), "{errors}");
    }
    assert_eq!(fs::read_to_string(path).unwrap(), "precious");
}
