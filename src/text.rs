//! Counts and durations as people read them, and foreign text made harmless and measured in cells.

use std::borrow::Cow;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// `1,234,567`.
pub fn exact(number: u64) -> String {
    let digits = number.to_string();
    let mut grouped = String::with_capacity(digits.len() * 4 / 3);
    for (index, digit) in digits.chars().enumerate() {
        if index > 0 && (digits.len() - index).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}

/// At most five cells: `9,999`, `28.9k`, `1.92M`.
pub fn count(number: u64) -> String {
    if number < 10_000 {
        return exact(number);
    }
    let mut value = number as f64 / 1000.0;
    let mut units = "kMGTPE".chars();
    while value >= 999.5 {
        value /= 1000.0;
        units.next();
    }
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$}{}", units.next().unwrap_or('E'))
}

/// Records a second, without the unit. A trickle is never shown as zero.
pub fn rate(per_second: f64) -> String {
    match per_second {
        rate if rate <= 0.0 => "0".into(),
        rate if rate < 0.05 => "<0.1".into(),
        rate if rate < 9.95 => format!("{rate:.1}"),
        rate => count(rate.round() as u64),
    }
}

/// At most two units: `41s`, `4m02s`, `9h12m`, `6d14h`.
pub fn duration(span: Duration) -> String {
    let seconds = span.as_secs();
    let pair = |large: u64, unit, small: u64, small_unit| match small {
        0 => format!("{large}{unit}"),
        _ => format!("{large}{unit}{small:02}{small_unit}"),
    };
    match seconds {
        0..60 => format!("{seconds}s"),
        60..3600 => pair(seconds / 60, 'm', seconds % 60, 's'),
        3600..86_400 => pair(seconds / 3600, 'h', seconds / 60 % 60, 'm'),
        86_400..8_640_000 => pair(seconds / 86_400, 'd', seconds / 3600 % 24, 'h'),
        _ => format!("{}d", seconds / 86_400),
    }
}

/// One unit: `88s`, `4m`, `20h`, `6d`.
pub fn rough(span: Duration) -> String {
    match span.as_secs() {
        seconds @ 0..100 => format!("{seconds}s"),
        seconds @ 100..6000 => format!("{}m", seconds / 60),
        seconds @ 6000..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// With tenths where they matter: `0.4s`, `6.0s`, `41s`.
pub fn fine(span: Duration) -> String {
    if span.as_millis() < 9950 {
        format!("{:.1}s", span.as_secs_f64())
    } else {
        duration(span.max(Duration::from_secs(10)))
    }
}

/// `1 member`, `3 members`.
pub fn plural(number: usize, noun: &str) -> String {
    format!("{} {noun}{}", exact(number as u64), if number == 1 { "" } else { "s" })
}

/// `a`, `a and b`, `a, b and c`, `a, b and 7 more`.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<T> = items.into_iter().collect();
    match items.iter().map(AsRef::as_ref).collect::<Vec<_>>().as_slice() {
        [] => String::new(),
        [only] => (*only).to_owned(),
        [first, second] => format!("{first} and {second}"),
        [first, second, third] => format!("{first}, {second} and {third}"),
        [first, second, rest @ ..] => format!("{first}, {second} and {} more", rest.len()),
    }
}

pub fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Whether a terminal would act on this character, or terminals disagree about the room it takes: controls,
/// direction overrides, joiners, variation selectors, combining marks and skin tones.
pub fn is_unsafe(letter: char) -> bool {
    letter.is_control()
        || !matches!(letter.width(), Some(1 | 2))
        || matches!(letter, '\u{2028}' | '\u{2029}' | '\u{1f3fb}'..='\u{1f3ff}')
}

/// The text with each such character shown as `?`.
pub fn harmless(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        return text.into();
    }
    text.chars().map(|letter| if is_unsafe(letter) { '?' } else { letter }).collect()
}

pub fn width(text: &str) -> usize {
    harmless(text).width()
}

/// Harmless, and no wider than `cells`. The middle goes, since names differ most at their ends.
pub fn shorten(text: &str, cells: usize) -> Cow<'_, str> {
    let text = harmless(text);
    if text.width() <= cells {
        return text;
    }
    let Some(room) = cells.checked_sub(1) else { return "".into() };
    let head = &text[..bytes_within(text.graphemes(true), room.div_ceil(2))];
    let tail = &text[text.len() - bytes_within(text.graphemes(true).rev(), room - head.width())..];
    format!("{head}…{tail}").into()
}

/// Like [`shorten`], for a sentence: its end goes.
pub fn clip(text: &str, cells: usize) -> Cow<'_, str> {
    let text = harmless(text);
    match cells.checked_sub(1) {
        _ if text.width() <= cells => text,
        Some(room) => format!("{}…", &text[..bytes_within(text.graphemes(true), room)]).into(),
        None => "".into(),
    }
}

fn bytes_within<'a>(graphemes: impl Iterator<Item = &'a str>, cells: usize) -> usize {
    let mut used = 0;
    let fitting = graphemes.take_while(|grapheme| {
        used += grapheme.width();
        used <= cells
    });
    fitting.map(str::len).sum()
}

/// Harmless lines no wider than `cells`, broken between words.
pub fn wrap(text: &str, cells: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ').filter(|word| !word.is_empty()).map(|word| shorten(word, cells)) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= cells => line.extend([" ", &word]),
            _ => lines.push(word.into_owned()),
        }
    }
    lines
}

/// The word as a POSIX shell needs it in a suggested command.
pub fn shell_word(word: &str) -> String {
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "._-:/,=@".contains(letter);
    if !word.is_empty() && word.chars().all(plain) {
        return word.to_owned();
    }
    format!("'{}'", harmless(word).replace('\'', r"'\''"))
}

/// A part of a file name that cannot leave its folder or start an option.
pub fn file_stem(name: &str) -> String {
    let plain = |letter: char| letter.is_ascii_alphanumeric() || "._-".contains(letter);
    let stem: String = name.chars().take(80).map(|letter| if plain(letter) { letter } else { '_' }).collect();
    stem.replace("..", "_").trim_start_matches(['.', '-']).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_round_without_growing_wider() {
        let shown = [0, 9999, 10_000, 28_940, 99_960, 999_499, 999_500, 1_920_000, u64::MAX].map(count);
        assert_eq!(shown, ["0", "9,999", "10.0k", "28.9k", "100k", "999k", "1.00M", "1.92M", "18.4E"]);
    }

    #[test]
    fn durations_keep_two_units() {
        let shown = [0, 59, 60, 242, 33_120, 568_800, 604_800].map(|seconds| duration(Duration::from_secs(seconds)));
        assert_eq!(shown, ["0s", "59s", "1m", "4m02s", "9h12m", "6d14h", "7d"]);
    }

    #[test]
    fn names_lose_their_middle() {
        assert_eq!(shorten("libraryd.inventory.prod.v2", 16), "libraryd…prod.v2");
        assert_eq!(shorten("注文注文注文", 8), "注文…文");
    }

    #[test]
    fn any_text_comes_out_harmless_and_within_its_cells() {
        let alphabet: Vec<char> = "a .\x1b\n\t\u{9b}\u{202e}\u{200d}\u{fe0f}\u{301}注😀🏽é".chars().collect();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let text: String = (0..random.usize(..30)).filter_map(|_| random.choice(&alphabet)).collect();
            let cells = random.usize(..25);
            for line in wrap(&text, cells).into_iter().chain([shorten(&text, cells).into_owned()]) {
                assert!(line.width() <= cells && !line.chars().any(is_unsafe), "{text:?} in {cells}: {line:?}");
            }
        }
    }

    #[test]
    fn names_stay_text_in_commands_and_file_names() {
        assert_eq!(shell_word("a'; rm -rf $HOME"), r"'a'\''; rm -rf $HOME'");
        assert_eq!(file_stem("../../etc/passwd"), "____etc_passwd");
    }
}
