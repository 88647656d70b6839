//! The two kinds of properties file. They look alike, but a backslash means something only in Java's.

use std::fmt;

/// Keys that only librdkafka and kcat know, and keys that only Java knows.
const NATIVE_SIGNS: &[&str] = &[
    "metadata.broker.list",
    "sasl.mechanisms",
    "sasl.username",
    "sasl.password",
    "sasl.oauthbearer.method",
    "ssl.ca.",
    "ssl.certificate.",
    "ssl.key.location",
    "ssl.key.pem",
];
const JAVA_SIGNS: &[&str] = &["sasl.jaas.config", "ssl.truststore.", "ssl.keystore.type", "ssl.keystore.key"];

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub line: usize,
    pub key: String,
    pub value: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub struct BadEscape {
    line: usize,
}

impl fmt::Display for BadEscape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, r"line {}: \u must be followed by four hex digits; write \\ for a backslash", self.line)
    }
}

pub fn parse(text: &str) -> Result<Vec<Entry>, BadEscape> {
    let text = text.replace("\r\n", "\n");
    // Kafka trims every value, and a space after a continuing backslash is never meant.
    let lines: Vec<_> = text.split(['\n', '\r']).map(str::trim).collect();
    let has = |signs: &[&str]| lines.iter().any(|line| signs.iter().any(|sign| line.starts_with(sign)));
    let native = has(NATIVE_SIGNS) && !has(JAVA_SIGNS);

    let mut entries = Vec::new();
    let mut lines = (1..).zip(lines);
    while let Some((line, first)) = lines.find(|(_, text)| !text.is_empty() && !text.starts_with(['#', '!'])) {
        let mut whole = first.to_owned();
        while !native && whole.chars().rev().take_while(|letter| *letter == '\\').count() % 2 == 1 {
            whole.pop();
            whole.extend(lines.next().map(|(_, next)| next));
        }
        let (key, value) = split(&whole);
        let read = |text: &str| if native { Ok(text.to_owned()) } else { unescape(text).ok_or(BadEscape { line }) };
        entries.push(Entry { line, key: read(key)?, value: read(value)? });
    }
    Ok(entries)
}

/// A key ends at the first `=`, `:` or space that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|letter: char| {
        let ends = !escaped && (matches!(letter, '=' | ':') || letter.is_whitespace());
        escaped = !escaped && letter == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(text: &str) -> Option<String> {
    // Java writes a character beyond the first plane as two escapes.
    let mut units = Vec::new();
    let mut letters = text.chars();
    while let Some(letter) = letters.next() {
        let letter = match (letter == '\\').then(|| letters.next()).flatten() {
            Some('u') => {
                let digits = (0..4).try_fold(0, |unit, _| Some(unit * 16 + letters.next()?.to_digit(16)?))?;
                units.push(digits as u16);
                continue;
            }
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('f') => '\x0c',
            escaped => escaped.unwrap_or(letter),
        };
        units.extend_from_slice(letter.encode_utf16(&mut [0; 2]));
    }
    String::from_utf16(&units).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> Vec<String> {
        parse(text).unwrap().into_iter().map(|entry| format!("{}:{}→{}", entry.line, entry.key, entry.value)).collect()
    }

    #[test]
    fn reads_all_of_javas_separators_comments_and_continuations() {
        let text =
            "# C:\\users\\\na=1\r\n ! no\r\nb : 2  \nc 3\nd\\=e=x \\  \n   y\nf\ng=\\ud83d\\ude00\\t\\\\\nh=end\\";
        assert_eq!(pairs(text), ["2:a→1", "4:b→2", "5:c→3", "6:d=e→x y", "8:f→", "9:g→😀\t\\", "10:h→end"]);
    }

    #[test]
    fn a_backslash_is_itself_in_a_librdkafka_file() {
        assert_eq!(pairs("sasl.password=a\\u\\\nx=1"), ["1:sasl.password→a\\u\\", "2:x→1"]);
    }

    #[test]
    fn a_bad_escape_names_its_line() {
        assert_eq!(parse("a=1\nb=C:\\users"), Err(BadEscape { line: 2 }));
    }

    #[test]
    fn whatever_java_would_write_is_read_back() {
        let mut random = fastrand::Rng::with_seed(7);
        let letters: Vec<_> = "au0=: \\#!\"\n\té😀".chars().collect();
        for _ in 0..2000 {
            let mut word = || (0..random.usize(1..8)).map(|_| *random.choice(&letters).unwrap()).collect::<String>();
            let (key, value, noise) = (word(), word(), word());
            let escape = |text: &str| -> String {
                let letter = |letter: char| match letter {
                    '=' | ':' | '\\' | '#' | '!' => format!("\\{letter}"),
                    'a' | 'u' | 'é' => letter.to_string(),
                    _ => letter
                        .encode_utf16(&mut [0; 2])
                        .iter()
                        .map(|unit| format!("\\u{unit:04x}"))
                        .collect::<Vec<_>>()
                        .concat(),
                };
                text.chars().map(letter).collect()
            };
            let text = format!("{} = \\\r\n  {}", escape(&key), escape(&value));
            assert_eq!(parse(&text), Ok(vec![Entry { line: 1, key, value }]), "{text:?}");
            assert!(parse(&noise).map_or(true, |entries| entries.len() <= noise.lines().count()));
        }
    }
}
