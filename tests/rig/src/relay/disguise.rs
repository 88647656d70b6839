//! Rewrites replies, so that real brokers show the gaps of a managed service.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use crate::api;
use crate::wire::{Decoder, Encoder};

/// By default it changes nothing.
#[derive(Clone, Debug, Default)]
pub struct Disguise {
    /// `None` for a call that is not offered at all.
    versions: BTreeMap<i16, Option<RangeInclusive<i16>>>,
    hides_empty_groups: bool,
    listing_error: Option<i16>,
    also_listed: Option<(i32, String)>,
    loading_commits: bool,
}

impl Disguise {
    pub fn without(mut self, api_key: i16) -> Self {
        self.versions.insert(api_key, None);
        self
    }

    pub fn versions(mut self, api_key: i16, versions: RangeInclusive<i16>) -> Self {
        self.versions.insert(api_key, Some(versions));
        self
    }

    /// Works on listings that carry states, which is from version 4 on.
    pub fn hiding_empty_groups(mut self) -> Self {
        self.hides_empty_groups = true;
        self
    }

    /// Like the above, from version 4 on.
    pub fn failing_listings(mut self, error_code: i16) -> Self {
        self.listing_error = Some(error_code);
        self
    }

    /// Has `node` list a Stable classic group that it does not have. It needs version 5.
    pub fn also_listing(mut self, node: i32, group: &str) -> Self {
        self.also_listed = Some((node, group.into()));
        self
    }

    /// Has coordinators say that they are loading, in answer to an OffsetFetch for one group.
    pub fn loading_commits(mut self) -> Self {
        self.loading_commits = true;
        self
    }

    /// The frame to deliver in place of `frame`, if it is to change.
    pub(super) fn rewrite(&self, node: i32, api_key: i16, version: i16, frame: &[u8]) -> Option<Vec<u8>> {
        let extra = self.also_listed.as_ref().filter(|(lister, _)| *lister == node).map(|(_, group)| group.as_str());
        let changes_listing = self.hides_empty_groups || self.listing_error.is_some() || extra.is_some();
        let rewrite: &dyn Fn(&mut Decoder, &mut Encoder) = match api_key {
            api::OFFSET_FETCH if version >= 8 && self.loading_commits => return loading(frame),
            api::API_VERSIONS if version >= 3 && !self.versions.is_empty() => &|old, new| self.trim_versions(old, new),
            api::LIST_GROUPS if version >= 4 && changes_listing => {
                &|old, new| self.filter_listing(version, extra, old, new)
            }
            _ => return None,
        };
        let (mut old, mut new) = (Decoder::new(frame[4..].to_vec()).flexible(true), Encoder::default().flexible(true));
        let correlation = old.i32();
        rewrite(&mut old, new.i32(correlation));
        Some(Encoder::default().bytes(&new.raw(old.rest()).finish()).finish())
    }

    fn trim_versions(&self, old: &mut Decoder, new: &mut Encoder) {
        new.i16(old.i16());
        let offered = old.structs(|api| {
            let (key, real) = (api.i16(), api.i16()..=api.i16());
            Some((key, self.versions.get(&key).cloned().unwrap_or(Some(real))?))
        });
        let offered: Vec<_> = offered.into_iter().flatten().collect();
        new.structs(offered, |new, (key, versions)| new.i16(key).i16(*versions.start()).i16(*versions.end()));
    }

    fn filter_listing(&self, version: i16, extra: Option<&str>, old: &mut Decoder, new: &mut Encoder) {
        old.tags();
        let (throttle, error_code) = (old.i32(), old.i16());
        new.tags().i32(throttle).i16(self.listing_error.unwrap_or(error_code));
        // The id, the protocol type, the state and, later, the group type.
        let fields = if version >= 5 { 4 } else { 3 };
        let mut groups = old.structs(|group| (0..fields).map(|_| group.string()).collect::<Vec<_>>());
        groups.retain(|group| self.listing_error.is_none() && !(self.hides_empty_groups && group[2] == "Empty"));
        groups.extend(extra.map(|id| [id, "consumer", "Stable", "classic"].map(String::from).into()));
        new.structs(groups, |new, group| group.iter().fold(new, |new, field| new.string(field)));
    }
}

/// The reply ends in the last group's error code, its tagged fields and the reply's own.
fn loading(frame: &[u8]) -> Option<Vec<u8>> {
    const LOAD_IN_PROGRESS: u8 = 14;
    frame.strip_suffix(&[0; 4]).map(|start| [start, &[0, LOAD_IN_PROGRESS, 0, 0]].concat())
}
