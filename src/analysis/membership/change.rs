//! The difference between two descriptions of a group, and the names that its members go by.

use std::sync::Arc;

use foldhash::HashMap;

use crate::observation::{Description, GroupState, Member, Name, Partition, Protocol, TopicName};
use crate::text::{list, plural};

type Named<'a> = (&'a Member, &'a Name);

pub struct Change<'a> {
    pub left: Vec<Named<'a>>,
    pub joined: Vec<Named<'a>>,
    /// Static members: the old one, and the one that has its instance id now.
    pub replaced: Vec<(Named<'a>, &'a Member)>,
    /// Partitions that have an owner now that they did not have before.
    pub moved: usize,
}

impl<'a> Change<'a> {
    pub fn between(old: &'a Description, old_names: &'a [Name], new: &'a Description, new_names: &'a [Name]) -> Self {
        let only_in = |these: &'a Description, names: &'a [Name], those: &Description| -> Vec<Named<'a>> {
            these.members.iter().zip(names).filter(|(member, _)| those.member(&member.id).is_none()).collect()
        };
        let (mut left, mut joined) = (only_in(old, old_names, new), only_in(new, new_names, old));
        let mut replaced = Vec::new();
        left.retain(|&(member, name)| {
            let heir = joined.iter().position(|(heir, _)| member.instance_id.is_some() && member.is_same_client(heir));
            replaced.extend(heir.map(|index| ((member, name), joined.remove(index).0)));
            heir.is_none()
        });
        let before: HashMap<_, _> = owners(old).collect();
        let kept = |at, owner: &Member| {
            before
                .get(&at)
                .is_some_and(|was| was.id == owner.id || was.instance_id.is_some() && was.is_same_client(owner))
        };
        Self { moved: owners(new).filter(|(at, owner)| !kept(*at, owner)).count(), left, joined, replaced }
    }

    pub fn members(&self) -> String {
        let clause = |members: &[Named], verb| {
            (!members.is_empty()).then(|| format!("{} {verb}", list(members.iter().map(|(_, name)| &***name))))
        };
        [clause(&self.left, "left"), clause(&self.joined, "joined")]
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

fn owners(description: &Description) -> impl Iterator<Item = ((&TopicName, Partition), &Member)> {
    description.members.iter().flat_map(|member| {
        let topics = member.assignment.iter().flatten();
        topics
            .flat_map(move |(topic, partitions)| partitions.iter().map(move |partition| ((topic, *partition), member)))
    })
}

pub fn spread(description: &Description) -> String {
    let counts = || description.members.iter().map(Member::partition_count);
    match counts().min().zip(counts().max()) {
        None => String::new(),
        Some((_, most)) if description.members.len() == 1 => plural(most, "partition"),
        Some((least, most)) if least == most => format!("{} each", plural(most, "partition")),
        Some((least, most)) => format!("{least} to {most} partitions each"),
    }
}

/// Coordinators before 4.0 blank assignments during a rebalance, and all of them blank the assignor.
pub fn with_previous_assignment(new: &Arc<Description>, old: Option<&Description>) -> Arc<Description> {
    let blanked = new.protocol == Protocol::Classic && new.state.is_some_and(GroupState::is_rebalancing);
    let Some(old) = old.filter(|_| blanked) else { return new.clone() };
    let mut filled = Description::clone(new);
    filled.assignor = filled.assignor.or_else(|| old.assignor.clone());
    for member in filled.members.iter_mut().filter(|member| member.partition_count() == 0) {
        if let Some(before) = old.member(&member.id) {
            member.assignment.clone_from(&before.assignment);
        }
    }
    filled.into()
}

/// Real members often share a client id, so the host is added where needed, and then the end of the member id.
pub fn names(members: &[Member]) -> Vec<Name> {
    let plain = |member: &Member| member.instance_id.clone().unwrap_or_else(|| member.client_id.clone());
    let mut uses: HashMap<(Name, Option<&Name>), usize> = HashMap::default();
    for member in members {
        *uses.entry((plain(member), None)).or_default() += 1;
        *uses.entry((plain(member), Some(&member.host))).or_default() += 1;
    }
    let name = |member: &Member| {
        let name = plain(member);
        if uses[&(name.clone(), None)] == 1 && !name.is_empty() {
            return name;
        }
        let end = member.id.char_indices().nth_back(3).map_or(0, |(index, _)| index);
        let alone = uses[&(name.clone(), Some(&member.host))] == 1;
        let told = if alone { format!("{name}@{}", member.host) } else { format!("{name}#{}", &member.id[end..]) };
        told.as_str().into()
    };
    members.iter().map(name).collect()
}
