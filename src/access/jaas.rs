//! JAAS, the syntax of `sasl.jaas.config`: `some.LoginModule required name="value" ...;`

use std::iter::Peekable;
use std::str::Chars;

use anyhow::{Context, bail, ensure};

use super::reading::Reading;
use super::{Properties, Value, read_text};

pub const KEY: &str = "sasl.jaas.config";
const FILE_OPTION: &str = "-Djava.security.auth.login.config=";
const SHAPE: &str =
    r#"write it like some.LoginModule required name="value" ...; with \ at the end of each line but the last"#;

#[derive(Default)]
pub struct Login {
    /// The class, without its package.
    pub module: String,
    pub options: Properties,
}

#[derive(PartialEq)]
enum Piece {
    Word(String),
    Mark(char),
}

/// From the property, or else from the file that `KAFKA_OPTS` gives to Kafka's own tools.
pub fn login(reading: &mut Reading) -> anyhow::Result<Login> {
    if let Some(text) = reading.text(KEY)? {
        let origin = format!("in {KEY}, {}", reading.origin(KEY));
        return pieces(&text).and_then(|pieces| entry(&pieces, &origin)).with_context(|| reading.place(KEY));
    }
    let mut options = reading.environment.get("KAFKA_OPTS").unwrap_or_default().split_whitespace();
    let named = options.find_map(|option| option.strip_prefix(FILE_OPTION));
    let Some(path) = named.filter(|_| reading.latest(&["sasl.username"]).is_none()) else {
        return Ok(Login::default());
    };
    let path = reading.environment.path(path, None);
    let read = || client_section(&read_text(&path)?, &format!("in {}", path.display()));
    read().with_context(|| format!("the JAAS file {}, named in KAFKA_OPTS", path.display()))
}

fn client_section(text: &str, origin: &str) -> anyhow::Result<Login> {
    let pieces = pieces(text)?;
    let opening = [Piece::Word("KafkaClient".into()), Piece::Mark('{')];
    let start = pieces.windows(2).position(|pair| pair == opening).context("it has no KafkaClient section")?;
    entry(pieces[start + 2..].split(|piece| *piece == Piece::Mark('}')).next().unwrap_or_default(), origin)
}

fn entry(pieces: &[Piece], origin: &str) -> anyhow::Result<Login> {
    let pieces = pieces.strip_suffix(&[Piece::Mark(';')]).unwrap_or(pieces);
    ensure!(!pieces.contains(&Piece::Mark(';')), "it must name exactly one login module; {SHAPE}");
    let [Piece::Word(class), Piece::Word(flag), options @ ..] = pieces else { bail!(SHAPE) };
    ensure!(["required", "requisite", "sufficient", "optional"].contains(&&*flag.to_lowercase()), SHAPE);
    let mut login = Login { module: class.rsplit('.').next().unwrap_or_default().into(), ..Login::default() };
    for option in options.chunks(3) {
        let [Piece::Word(name), Piece::Mark('='), Piece::Word(value)] = option else { bail!(SHAPE) };
        login.options.set(name, Value::Text(value.clone()), origin.into(), None);
    }
    Ok(login)
}

fn pieces(text: &str) -> anyhow::Result<Vec<Piece>> {
    let is_mark = |letter: char| "=;{}".contains(letter);
    let mut pieces = Vec::new();
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        match letter {
            '/' if letters.next_if_eq(&'/').is_some() => while letters.next_if(|next| *next != '\n').is_some() {},
            '/' if letters.next_if_eq(&'*').is_some() => {
                while letters.next().is_some_and(|next| next != '*' || letters.next_if_eq(&'/').is_none()) {}
            }
            '"' | '\'' => pieces.push(Piece::Word(quoted(&mut letters, letter).context("a quote is never closed")?)),
            '“' | '”' | '‘' | '’' => bail!("it has typographic quotes; write plain ones"),
            _ if is_mark(letter) => pieces.push(Piece::Mark(letter)),
            _ if letter.is_whitespace() => {}
            _ => {
                let rest = std::iter::from_fn(|| letters.next_if(|next| !next.is_whitespace() && !is_mark(*next)));
                pieces.push(Piece::Word(std::iter::once(letter).chain(rest).collect()));
            }
        }
    }
    Ok(pieces)
}

/// With the escapes of Java's `StreamTokenizer`, which is what Kafka reads this with.
fn quoted(letters: &mut Peekable<Chars>, quote: char) -> Option<String> {
    let mut word = String::new();
    loop {
        word.push(match letters.next()? {
            letter if letter == quote => return Some(word),
            '\\' => match letters.next()? {
                first @ '0'..='7' => {
                    let more = std::iter::from_fn(|| letters.next_if(|next| next.is_digit(8)));
                    let digits: String =
                        std::iter::once(first).chain(more.take(if first <= '3' { 2 } else { 1 })).collect();
                    u8::from_str_radix(&digits, 8).ok()?.into()
                }
                escaped => "abfnrtv".find(escaped).map_or(escaped, |index| b"\x07\x08\x0c\n\r\t\x0b"[index].into()),
            },
            letter => letter,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn options(login: &Login) -> Vec<(&str, String)> {
        let fetch = |value: &Value| value.fetch(&crate::access::Environment::default()).unwrap();
        login.options.by_key.iter().map(|(name, option)| (name.as_str(), fetch(&option.value))).collect()
    }

    fn read(text: &str) -> anyhow::Result<Login> {
        entry(&pieces(text)?, "")
    }

    #[test]
    fn reads_quotes_escapes_and_comments() {
        let login = read("a.b.Plain Required /* x */ u = 'o\"k' // y\n p=\"a;\\\"\\101\\t\" flag=true;").unwrap();
        assert_eq!(login.module, "Plain");
        assert_eq!(options(&login), [("flag", "true".into()), ("p", "a;\"A\t".into()), ("u", "o\"k".into())]);
    }

    #[test]
    fn finds_the_client_in_a_file() {
        let login = client_section("Client { Z required u=z; };\nKafkaClient {\n K required u=k;\n};", "").unwrap();
        assert_eq!((login.module.as_str(), options(&login)), ("K", vec![("u", "k".into())]));
    }

    #[test]
    fn any_password_survives_and_no_error_quotes_it() {
        let mut random = fastrand::Rng::with_seed(11);
        let letters: Vec<_> = "§§1n\"'\\;={}/* ".chars().collect();
        for _ in 0..3000 {
            let password: String = (0..random.usize(..10)).map(|_| *random.choice(&letters).unwrap()).collect();
            let escaped = password.replace('\\', r"\\").replace('"', "\\\"");
            let login = read(&format!("M required password=\"{escaped}\";")).unwrap();
            assert_eq!(options(&login), [("password", password.clone())]);
            if let Err(error) = read(&format!("M required password={password}")) {
                assert!(!format!("{error:#}").contains('§'), "{error:#}");
            }
        }
    }
}
