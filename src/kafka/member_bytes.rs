//! What classic members tell their coordinator. Brokers pass these bytes on unchecked.

use bytes::{Buf, Bytes};
use kafka_protocol::messages::{ConsumerProtocolAssignment, ConsumerProtocolSubscription};
use kafka_protocol::protocol::{Decodable, StrBytes};

use crate::observation::{Assignment, TopicName};

/// Every version begins as version 0 does, so that is read whatever the bytes claim to be.
fn decode<T: Decodable>(bytes: &[u8]) -> Option<T> {
    let mut bytes = Bytes::copy_from_slice(bytes);
    bytes.try_get_i16().ok().filter(|version| *version >= 0)?;
    T::decode(&mut bytes, 0).ok()
}

/// `None` when unreadable. No bytes at all is how "nothing yet" is written.
pub fn assignment(bytes: &[u8]) -> Option<Assignment> {
    if bytes.is_empty() {
        return Some(Vec::new());
    }
    let topics = decode::<ConsumerProtocolAssignment>(bytes)?.assigned_partitions;
    let owned = topics
        .iter()
        .flat_map(|topic| topic.partitions.iter().map(|raw| Some((topic.topic.as_str(), super::partition(*raw)?))));
    Some(grouped(owned.collect::<Option<Vec<_>>>()?))
}

pub fn subscription(bytes: &[u8]) -> Option<Vec<TopicName>> {
    Some(sorted(decode::<ConsumerProtocolSubscription>(bytes)?.topics.iter().map(StrBytes::as_str)))
}

/// Without repeats.
pub fn sorted<'a>(topics: impl Iterator<Item = &'a str>) -> Vec<TopicName> {
    let mut topics: Vec<_> = topics.map(TopicName::from).collect();
    topics.sort();
    topics.dedup();
    topics
}

/// Items by topic, sorted and without repeats.
pub fn grouped<N: AsRef<str>, T: Ord>(items: impl IntoIterator<Item = (N, T)>) -> Vec<(TopicName, Vec<T>)> {
    let mut topics: Vec<(TopicName, Vec<T>)> = Vec::new();
    for (name, item) in items {
        match topics.last_mut() {
            Some((topic, items)) if **topic == *name.as_ref() => items.push(item),
            _ => topics.push((name.as_ref().into(), vec![item])),
        }
    }
    topics.sort_by(|a, b| a.0.cmp(&b.0));
    topics.dedup_by(|later, first| {
        let same = later.0 == first.0;
        if same {
            first.1.append(&mut later.1);
        }
        same
    });
    for (_, items) in &mut topics {
        items.sort_unstable();
        items.dedup();
        items.shrink_to_fit();
    }
    topics.shrink_to_fit();
    topics
}

#[cfg(test)]
mod tests {
    use super::*;

    const TWO_PARTITIONS: &[u8] = b"\0\x03\0\0\0\x01\0\x01t\0\0\0\x02\0\0\0\x05\0\0\0\x02\xff\xff\xff\xff";

    #[test]
    fn newer_versions_and_trailing_bytes_are_read() {
        let expected = Some(vec![("t".into(), vec![2, 5])]);
        assert_eq!(assignment(TWO_PARTITIONS), expected);
        assert_eq!(assignment(&[b"\0\x63", &TWO_PARTITIONS[2..], b"extra"].concat()), expected);
    }

    #[test]
    fn one_byte_and_huge_counts_are_unreadable() {
        assert_eq!(assignment(b"\0"), None);
        assert_eq!(assignment(b"\0\0\x7f\xff\xff\xff"), None);
        assert_eq!(assignment(b""), Some(Vec::new()));
    }

    #[test]
    fn damaged_bytes_never_give_more_than_they_hold() {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let mut bytes = TWO_PARTITIONS.to_vec();
            bytes[random.usize(..TWO_PARTITIONS.len())] = random.u8(..);
            bytes.truncate(random.usize(..=TWO_PARTITIONS.len() + 10));
            let partitions: usize = assignment(&bytes).iter().flatten().map(|(_, owned)| owned.len()).sum();
            assert!(partitions * 4 <= bytes.len());
            assert!(subscription(&bytes).unwrap_or_default().len() * 2 <= bytes.len());
        }
    }
}
