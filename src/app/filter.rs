//! The filter: a smart-case regex, inverted by a leading `!`.

use regex::{Regex, RegexBuilder};

#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub text: String,
    pattern: Option<Regex>,
    inverted: bool,
    /// The text does not parse yet, and the last pattern that did is still in force.
    pub incomplete: bool,
}

impl Filter {
    pub fn set(&mut self, text: String) {
        let source = text.strip_prefix('!').unwrap_or(&text);
        let built = RegexBuilder::new(source)
            .case_insensitive(!source.contains(char::is_uppercase))
            .size_limit(1 << 20)
            .build();
        self.incomplete = built.is_err();
        if let Ok(pattern) = built {
            (self.pattern, self.inverted) = ((!source.is_empty()).then_some(pattern), source.len() < text.len());
        }
        self.text = text;
    }

    pub fn is_on(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether a row with these names is shown.
    pub fn admits(&self, names: &[&str]) -> bool {
        self.pattern.as_ref().is_none_or(|pattern| names.iter().any(|name| pattern.is_match(name)) != self.inverted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(typed: &[&str]) -> Vec<&'static str> {
        let mut filter = Filter::default();
        typed.iter().for_each(|text| filter.set((*text).to_owned()));
        ["Orders", "orders", "billing"].into_iter().filter(|name| filter.admits(&[name])).collect()
    }

    #[test]
    fn case_counts_only_once_a_capital_is_typed() {
        assert_eq!(shown(&["ord"]), ["Orders", "orders"]);
        assert_eq!(shown(&["Ord"]), ["Orders"]);
    }

    #[test]
    fn a_bang_inverts_and_half_a_pattern_changes_nothing() {
        assert_eq!(shown(&["!ord"]), ["billing"]);
        assert_eq!(shown(&["bill", "bill("]), ["billing"]);
        assert_eq!(shown(&["!"]).len(), 3);
    }
}
