//! Which groups are watched, and by what they are judged.

use anyhow::Context;
use regex::Regex;

use super::keys::THRESHOLDS;
use super::layers::{Given, Layers};
use super::settings::duration;
use crate::analysis::{Rules, Thresholds};
use crate::observation::Selection;

pub fn selection(layers: &mut Layers) -> anyhow::Result<Selection> {
    // Named groups and matching ones add up, so `-g` must also put away the file's pattern.
    let level = layers.get("groups").level.max(layers.get("match").level);
    for (name, other) in [("groups", "match"), ("match", "groups")] {
        if layers.get(name).level < level && !layers.get(name).items.is_empty() {
            layers.set(name, Given { items: Vec::new(), ..layers.get(other).clone() });
        }
    }
    Ok(Selection {
        groups: layers.each("groups", |group| Ok(group.into()))?,
        pattern: any_of("match", layers.get("match"))?,
        ignore: any_of("ignore", layers.get("ignore"))?,
        topics: layers.each("topics", |topic| Ok(topic.into()))?,
    })
}

pub fn rules(layers: &Layers) -> anyhow::Result<Rules> {
    let mut rules = Rules {
        throwaway: any_of("throwaway", layers.get("throwaway"))?,
        offsets_retention: layers.optional("offsets_retention", duration)?,
        ..Rules::default()
    };
    rules.thresholds = adjusted(rules.thresholds, |name| Some(layers.get(&format!("thresholds.{name}"))))?;
    for rule in &layers.group_thresholds {
        let pattern =
            any_of("match", &rule["match"])?.with_context(|| format!("match ({}) is empty", rule["match"].origin))?;
        rules.by_group.push((pattern, adjusted(rules.thresholds, |name| rule.get(name))?));
    }
    Ok(rules)
}

fn adjusted<'a>(mut thresholds: Thresholds, given: impl Fn(&str) -> Option<&'a Given>) -> anyhow::Result<Thresholds> {
    for (name, field) in THRESHOLDS {
        if let Some(span) =
            given(name).map(|given| given.parse(name, duration)).transpose()?.and_then(|mut all| all.pop())
        {
            *field(&mut thresholds) = span;
        }
    }
    Ok(thresholds)
}

fn any_of(name: &str, given: &Given) -> anyhow::Result<Option<Regex>> {
    let compile = |text: &str| Regex::new(text).context("it is not a regular expression");
    let mut patterns = given.parse(name, compile)?;
    if patterns.len() < 2 {
        return Ok(patterns.pop());
    }
    let either: Vec<_> = patterns.iter().map(|pattern| format!("(?:{pattern})")).collect();
    compile(&either.join("|")).map(Some).with_context(|| format!("{name} ({})", given.origin))
}
