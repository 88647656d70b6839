//! The two kinds of record in `__consumer_offsets` that hold the times from which offsets expire.

use bytes::Buf;

use crate::observation::{CommitTime, Partition, Time};

pub const NAME: &str = "__consumer_offsets";

#[derive(Debug, PartialEq, Eq)]
pub enum Record<'a> {
    /// No commit: it was deleted.
    Commit { group: &'a str, topic: &'a str, partition: Partition, commit: Option<CommitTime> },
    /// No time: the classic group has members, has never had any, or was deleted or converted.
    ClassicGroup { group: &'a str, empty_since: Option<Time> },
}

/// The partition that holds `group`: Java's `String.hashCode`, then Kafka's `Utils.abs`.
pub fn partition_for(group: &str, partitions: u32) -> Partition {
    let hash = group.encode_utf16().fold(0_i32, |hash, unit| hash.wrapping_mul(31).wrapping_add(unit.into()));
    hash.checked_abs().unwrap_or(0) as u32 % partitions.max(1)
}

/// `None` for other types of record. A value of an unknown version counts as deleted, so that an older
/// time for the same key is not taken for the current one.
pub fn decode<'a>(key: &'a [u8], value: Option<&[u8]>) -> Option<Record<'a>> {
    let mut key = Fields { bytes: key, flexible: false };
    let kind = key.bytes.try_get_i16().ok()?;
    let group = str::from_utf8(key.string()?).ok()?;
    match kind {
        0 | 1 => Some(Record::Commit {
            group,
            topic: str::from_utf8(key.string()?).ok()?,
            partition: super::partition(key.bytes.try_get_i32().ok()?)?,
            commit: value.and_then(commit),
        }),
        2 => Some(Record::ClassicGroup { group, empty_since: value.and_then(empty_since) }),
        _ => None,
    }
}

fn commit(value: &[u8]) -> Option<CommitTime> {
    let (version, mut value) = Fields::versioned(value)?;
    let offset = super::offset(value.bytes.try_get_i64().ok()?)?;
    if version >= 3 {
        let _leader_epoch = value.bytes.try_get_i32().ok()?;
    }
    let _metadata = value.string()?;
    let committed_at = value.time()?;
    Some(CommitTime { offset, committed_at, expires_at: (version == 1).then(|| value.time()).flatten() })
}

fn empty_since(value: &[u8]) -> Option<Time> {
    let (version, mut value) = Fields::versioned(value)?;
    // The record that a first join writes has no protocol type, and is not a real Empty.
    value.string().filter(|protocol_type| version >= 2 && !protocol_type.is_empty())?;
    let _generation = value.bytes.try_get_i32().ok()?;
    let (_protocol, _leader) = (value.string()?, value.string()?);
    let since = value.time()?;
    let members = if value.flexible { value.compact_length()? } else { value.bytes.try_get_u32().ok()? as usize };
    (members == 0).then_some(since)
}

struct Fields<'a> {
    bytes: &'a [u8],
    flexible: bool,
}

impl<'a> Fields<'a> {
    fn versioned(mut bytes: &'a [u8]) -> Option<(i16, Self)> {
        let version = bytes.try_get_i16().ok().filter(|version| (0..=4).contains(version))?;
        Some((version, Self { bytes, flexible: version == 4 }))
    }

    /// Null reads as empty.
    fn string(&mut self) -> Option<&'a [u8]> {
        let length =
            if self.flexible { self.compact_length()? } else { self.bytes.try_get_i16().ok()?.max(0) as usize };
        self.bytes.split_off(..length)
    }

    fn compact_length(&mut self) -> Option<usize> {
        let (length, rest) = postcard::take_from_bytes::<u32>(self.bytes).ok()?;
        self.bytes = rest;
        Some(length.saturating_sub(1) as usize)
    }

    fn time(&mut self) -> Option<Time> {
        self.bytes.try_get_i64().ok().filter(|milliseconds| *milliseconds >= 0).map(Time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMIT_KEY: &[u8] = b"\0\x01\0\x01g\0\x01t\0\0\0\x03";
    const GROUP_KEY: &[u8] = b"\0\x02\0\x01g";

    fn values() -> [Vec<u8>; 5] {
        let (offset, time, later) = (42_i64.to_be_bytes(), 1000_i64.to_be_bytes(), 2000_i64.to_be_bytes());
        [
            [b"\0\x01", &offset[..], b"\0\x02hi", &time, &later].concat(),
            [b"\0\x03", &offset[..], b"\0\0\0\x07\0\x02hi", &time].concat(),
            [b"\0\x04", &offset[..], b"\0\0\0\x07\x03hi", &time, b"\x01\0\x100123456789abcdef"].concat(),
            [b"\0\x03\0\x08consumer\0\0\0\x02\xff\xff\xff\xff", &time[..], b"\0\0\0\0"].concat(),
            [b"\0\x04\x09consumer\0\0\0\x02\0\0", &time[..], b"\x01\0"].concat(),
        ]
    }

    #[test]
    fn groups_hash_as_in_java() {
        let ids = ["orders", "my-group", "payments-service", "polygenelubricants", "grüppe", "g😀"];
        assert_eq!(ids.map(|id| partition_for(id, 50)), [31, 12, 43, 0, 12, 32]);
    }

    #[test]
    fn every_version_gives_its_times() {
        let [v1, v3, v4, group_v3, group_v4] = values();
        for (value, expires_at) in [(v1, Some(Time(2000))), (v3, None), (v4, None)] {
            let commit = Some(CommitTime { offset: 42, committed_at: Time(1000), expires_at });
            let expected = Record::Commit { group: "g", topic: "t", partition: 3, commit };
            assert_eq!(decode(COMMIT_KEY, Some(&value)), Some(expected));
        }
        for value in [group_v3, group_v4] {
            let expected = Record::ClassicGroup { group: "g", empty_since: Some(Time(1000)) };
            assert_eq!(decode(GROUP_KEY, Some(&value)), Some(expected));
        }
    }

    #[test]
    fn unknown_types_and_versions_give_no_time() {
        assert_eq!(decode(b"\0\x63\0\x01g", Some(b"\0\0")), None);
        let newer = [b"\0\x05", &values()[2][2..]].concat();
        assert!(matches!(decode(COMMIT_KEY, Some(&newer)), Some(Record::Commit { commit: None, .. })));
    }

    #[test]
    fn fuzzed_records_never_panic_or_give_a_negative_time() {
        let mut random = fastrand::Rng::with_seed(3);
        let values = values();
        for round in 0..200_000 {
            let mut record = [[COMMIT_KEY, GROUP_KEY][round % 2].to_vec(), values[round % 5].clone()];
            for _ in 0..random.usize(1..4) {
                let part = &mut record[random.usize(..2)];
                match random.usize(..=part.len()) {
                    index if index < part.len() && random.bool() => part[index] = random.u8(..),
                    index => part.truncate(index),
                }
            }
            let time = match decode(&record[0], Some(&record[1])) {
                Some(Record::Commit { commit, .. }) => commit.map(|commit| commit.committed_at),
                Some(Record::ClassicGroup { empty_since, .. }) => empty_since,
                None => None,
            };
            assert!(time.is_none_or(|time| time >= Time(0)));
        }
    }
}
