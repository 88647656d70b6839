//! Reading a dashboard's screen.

/// The group's row in the list.
pub fn row_of<'a>(screen: &'a str, group: &str) -> Option<&'a str> {
    let rows = screen.lines().skip_while(|line| !line.contains("GROUP"));
    rows.into_iter().find(|line| line.split_whitespace().take(3).any(|word| word == group))
}

/// Whether a row or a group's screen bears the mark of what cannot be read.
pub fn shows_trouble(text: &str) -> bool {
    text.lines().any(|line| line.trim_start_matches(|c: char| !c.is_ascii_graphic() || c == '>').starts_with("?  "))
}

pub fn number(word: &str) -> Option<i64> {
    word.replace(',', "").parse().ok()
}

/// What a group's row holds under a heading that is aligned to the right.
pub fn cell(screen: &str, group: &str, heading: &str) -> Option<String> {
    let head = screen.lines().find(|line| line.contains("GROUP"))?;
    let end = head[..head.find(heading)? + heading.len()].chars().count();
    let left: String = row_of(screen, group)?.chars().take(end).collect();
    left.rsplit(' ').next().map(String::from)
}
