//! The configuration file, the environment, and what wins.

use std::collections::BTreeMap;
use std::time::Duration;

use lagtop::config::{Flags, Settings, ThemeName, effective};
use rig::PASSWORD;

use crate::support::{GROUP, Home, LAG, PKI, address};

const EXAMPLE: &str = include_str!("../../config/lagtop.toml");
const TWO_CLUSTERS: &str = r#"
default_cluster = "staging"
interval = "2s"
timeout = "3s"
theme = "light"
[clusters.staging]
bootstrap = "staging:1"
match = "^team"
properties = { "client.id" = "staging" }
[clusters.production]
bootstrap = ["production:1", "production:2"]
interval = "4s"
theme = "dark"
"#;

fn resolve(home: &Home, flags: &Flags) -> Settings {
    Settings::resolve_in(flags, &home.environment()).expect("valid settings")
}

/// Each setting's value and origin.
fn rows(home: &Home, flags: &Flags) -> BTreeMap<String, (String, String)> {
    let rows = effective(flags, &home.environment()).expect("valid settings");
    rows.into_iter().map(|[name, value, origin]| (name, (value, origin))).collect()
}

fn on(cluster: &str) -> Flags {
    Flags { cluster: Some(cluster.into()), ..Flags::default() }
}

#[test]
fn the_example_is_the_defaults_and_leaves_none_out() {
    let home = Home::new();
    let defaults = rows(&home, &Flags::default());
    home.configure(EXAMPLE);

    for (name, (value, origin)) in rows(&home, &Flags::default()) {
        assert_eq!(value, defaults[&name].0, "{name}");
        let mentioned = EXAMPLE.contains(&format!("# {name} = ")) || ["config", "cluster", "ascii"].contains(&&*name);
        assert!(origin.contains("lagtop.toml:") || mentioned, "{name} is not in the example");
    }
    let thresholds = serde_json::to_value(resolve(&home, &Flags::default()).rules.thresholds).unwrap();
    assert!(thresholds.as_object().unwrap().keys().all(|name| defaults.contains_key(&format!("thresholds.{name}"))));
    assert_eq!(home.run(&["config", "--example"], &[]).stdout, EXAMPLE);
}

#[test]
fn the_examples_commented_lines_work_too() {
    let home = Home::new();
    home.write("kafka/production.properties", "bootstrap.servers=production:1");
    let setting = regex::Regex::new(r#"(?m)^# (\[.*\]$|[a-z_."]+ = )"#).unwrap();
    home.configure(&setting.replace_all(EXAMPLE, "$1"));

    let names =
        ["production", "staging", "forwarded"].map(|name| resolve(&home, &on(name)).connection.bootstrap.remove(0));

    assert_eq!(names, ["production:1", "kafka-1.staging.example:9093", "kafka-0.kafka.svc:9093"]);
}

#[test]
fn flags_beat_variables_which_beat_the_cluster_which_beats_the_top() {
    let home = Home::new();
    home.configure(TWO_CLUSTERS);
    assert_eq!(resolve(&home, &Flags::default()).interval.as_secs(), 2);
    let production = resolve(&home, &on("production"));
    assert_eq!((production.interval.as_secs(), production.connection.timeout.as_secs()), (4, 3));
    assert_eq!((&*production.cluster_name, production.look.theme), ("production", ThemeName::Dark));

    let home = home.with("LAGTOP_INTERVAL", "5s");
    assert_eq!(rows(&home, &on("production"))["interval"], ("5s".into(), "LAGTOP_INTERVAL".into()));
    let flags = Flags { interval: Some(Duration::from_secs(6)), ..on("production") };
    assert_eq!(rows(&home, &flags)["interval"], ("6s".into(), "--interval".into()));
}

#[test]
fn a_cluster_is_never_mixed_with_brokers_named_elsewhere() {
    let home = Home::new();
    home.configure(TWO_CLUSTERS);
    let elsewhere = Flags { bootstrap: Some("elsewhere".into()), ..Flags::default() };
    assert!(
        rows(&home, &Flags::default()).contains_key("client.id") && !rows(&home, &elsewhere).contains_key("client.id")
    );

    let home = home.with("LAGTOP_BOOTSTRAP", "elsewhere");
    assert_eq!(&*resolve(&home, &Flags::default()).cluster_name, "elsewhere:9092");
    assert_eq!(resolve(&home, &on("production")).connection.bootstrap, ["production:1", "production:2"]);
}

#[test]
fn groups_and_their_thresholds() {
    let home = Home::new();
    let rules = "ignore = ['^team-old', '(?i)TEST']\n[thresholds]\nfrozen = '2m'\n\
                 [[group_thresholds]]\nmatch = '^night'\nbehind = '1h'\n\
                 [[clusters.staging.group_thresholds]]\nmatch = '^nightly'\nbehind = '2h'\n";
    home.configure(&TWO_CLUSTERS.replacen("[clusters", &format!("{rules}[clusters"), 1));
    let settings = resolve(&home, &Flags::default());
    let admitted =
        |settings: &Settings| ["team-a", "team-old", "team-test", "x"].map(|id| settings.selection.admits(&id.into()));

    assert_eq!(admitted(&settings), [true, false, false, false]);
    assert_eq!(
        admitted(&resolve(&home, &Flags { groups: vec!["team-old".into()], ..Flags::default() })),
        [false, true, false, false]
    );
    let thresholds = ["day", "night", "nightly"].map(|id| settings.rules.thresholds_for(id));
    assert_eq!(
        thresholds.map(|each| (each.behind.as_secs(), each.frozen.as_secs())),
        [(10, 120), (3600, 120), (7200, 120)]
    );
}

#[test]
fn colour_and_glyphs_follow_the_environment() {
    let home = Home::new().with("NO_COLOR", "1").with("LANG", "de_DE.UTF-8");
    home.configure("theme = 'dark'");
    let look = resolve(&home, &Flags::default()).look;
    assert_eq!((look.theme, look.ascii), (ThemeName::Mono, false));
    assert_eq!(
        resolve(&home, &Flags { theme: Some(ThemeName::Light), ..Flags::default() }).look.theme,
        ThemeName::Light
    );

    let mut home = home;
    for (variable, value, ascii) in [
        ("LC_CTYPE", "C", true),
        ("LC_ALL", "C.utf8", false),
        ("TERM", "linux", true),
        ("LAGTOP_ASCII", "false", false),
    ] {
        home = home.with(variable, value);
        assert_eq!(resolve(&home, &Flags::default()).look.ascii, ascii, "{variable}");
    }
}

#[test]
fn mistakes_are_refused_with_their_line_and_a_way_out() {
    let home = Home::new();
    for (toml, words) in [
        ("\nintervall = '1s'", "lagtop.toml:2: `intervall` is not a setting here; did you mean `interval`?"),
        ("[clusters.a]\nbootstrap_servers = 'a'", "did you mean `bootstrap`?"),
        ("[thresholds]\nfrozn = '1s'", "did you mean `frozen`?"),
        ("[thresholds]\ntheme = 'dark'", "belongs at the top"),
        ("bootstrap = 'a'", "put it under [clusters.NAME]"),
        ("interval = 5", "write it like 500ms"),
        ("memory_budget = 'lots'", "like 500MB"),
        ("ignore = ['(']", "not a regular expression"),
        ("theme = ['dark']", "must be one value"),
        ("[[group_thresholds]]\nfrozen = '1s'", "needs a `match`"),
        ("default_cluster = 'prd'\n[clusters.prod]", "did you mean `prod`?"),
        ("default_cluster = 'prod'\n[clusters.prod]", "names no broker"),
        ("[clusters.a.properties]\n'sasl.password' = hunter2", "lagtop.toml:2: this is not valid TOML"),
        ("[clusters.a.properties]\nsasl.password = { cmd = 'echo hunter2' }", "{ command = "),
    ] {
        home.configure(toml);
        home.run(&["config"], &[]).expect(2, &[words]);
    }
    home.run(&["config"], &["--config", "missing.toml"]).expect(2, &["cannot read missing.toml"]);
}

#[test]
fn a_damaged_file_is_read_or_refused_and_never_quoted() {
    let (home, mut random) = (Home::new(), fastrand::Rng::with_seed(13));
    let sound = format!("{TWO_CLUSTERS}[clusters.production.properties]\nsasl.password = \"hunter2\"\n");
    let mut refused = 0;
    for _ in 0..400 {
        let mut text = sound.clone();
        let at = random.usize(..text.len());
        text.replace_range(at..=at, random.choice(["", "[", "]", "\"", "=", ".", "\n", "é", "{"]).unwrap());
        home.configure(&text);
        let outcome = effective(&on("production"), &home.environment()).map_err(|error| format!("{error:#}"));
        refused += usize::from(outcome.is_err());
        assert!(!format!("{outcome:?}").contains("hunter2"), "{text}\n{outcome:?}");
    }
    assert!((100..400).contains(&refused), "{refused}");
}

#[test]
fn a_recording_owes_nothing_to_the_default_cluster() {
    let home = Home::new();
    home.expect_lag(&["-b", &address("DIRECT"), "--record", "tape"]);
    home.configure("default_cluster = 'away'\n[clusters.away]\ncommand_config = 'missing'\nmatch = '^other'");

    assert_eq!(home.report(&["--from", "tape"]).group(GROUP)["lag"], LAG);
}

#[test]
fn a_named_clusters_paths_do_not_depend_on_the_current_directory() {
    let home = Home::new();
    home.configure("[clusters.tls]\ncommand_config = 'tls/client.properties'");
    home.write(".config/lagtop/tls/ca.pem", &PKI.text("root.crt"));
    let properties = format!("bootstrap.servers={}\nsecurity.protocol=SSL\nssl.ca.location=ca.pem", address("TLS"));
    home.write(".config/lagtop/tls/client.properties", &properties);

    home.expect_lag(&["-c", "tls"]);
}

#[test]
fn the_current_directory_is_never_searched() {
    let home = Home::new().with("XDG_CONFIG_HOME", ".");
    home.write("lagtop.toml", "interval = '7s'");
    home.write("lagtop/lagtop.toml", "interval = '7s'");
    let run = home.run(&["config"], &[]);
    assert!(run.stdout.contains(".config/lagtop/lagtop.toml") && !run.stdout.contains("7s"), "{run:?}");
}

#[test]
fn secrets_come_from_a_variable_a_file_or_a_command_and_only_when_needed() {
    let home = Home::new().with("KAFKA_PASSWORD", PASSWORD);
    home.write("clés/mot de passe", &format!("{PASSWORD}\r\n"));
    home.write(".config/lagtop/ca.pem", &PKI.text("root.crt"));
    for source in ["env = 'KAFKA_PASSWORD'", "file = '~/clés/mot de passe'", "command = 'touch ran; cat clés/mot*'"] {
        let toml = format!(
            "\u{feff}[clusters.'zürich']\nbootstrap = '{}'\n[clusters.'zürich'.properties]\nsecurity.protocol = 'SASL_SSL'\n\
             ssl.ca.location = 'ca.pem'\nsasl.mechanism = 'PLAIN'\nsasl.username = 'viewer'\nsasl.password = {{ {source} }}\n",
            address("SECURE")
        );
        home.configure(&toml.replace('\n', "  \r\n"));

        home.run(&["config"], &["-c", "zürich", "-Xssl.key.password=hunter2"])
            .expect(0, &["(from ", "lagtop.toml:8", "********"]);
        assert!(!std::path::Path::new(&home.path("ran")).exists());
        home.expect_lag(&["-c", "zürich"]);
    }
}
