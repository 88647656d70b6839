//! Names are foreign text: they stay text everywhere, and `--redact` leaves none of them.

use std::fs;
use std::path::Path;

use lagtop::observation::{Description, Fact, Observation, Time};
use rig::Terminal;
use unicode_width::UnicodeWidthStr;

use crate::{lagtop, printed, record, recorded, samples};

const GROUPS: [&str; 5] = [
    "evil\x1b[31m\x1b]0;title\x07\u{9b}2J\nname",
    "<script>&</script>|*x*",
    "../../escape",
    "注文😀処理",
    "=cmd,\"q\"\\",
];
const CLIENT: &str = "<b>\x1b[0m|客";

/// Five groups with a slow member, so that names get into sentences too.
fn hostile_recording(folder: &Path) -> String {
    let mut observations = Vec::new();
    for (index, (t, mut sample)) in recorded::samples("slow-member").into_iter().enumerate() {
        let mut description = Description::clone(&sample.description);
        description.members[1].client_id = CLIENT.into();
        sample.description = description.into();
        let now = samples::at(t);
        observations.extend(
            (index == 0).then(|| [vec![samples::cluster(now)], sample.layout(now)].concat()).into_iter().flatten(),
        );
        for group in GROUPS {
            sample.group = group.into();
            observations.extend(sample.poll(now));
        }
        observations.push(samples::tick(now.shifted(20)));
    }
    record(folder, &observations).to_string_lossy().into_owned()
}

#[track_caller]
fn assert_inert(text: &str) {
    assert!(!text.chars().any(|letter| letter.is_control() && letter != '\n'), "{text:?}");
}

#[test]
fn every_format_keeps_names_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let file = hostile_recording(folder.path());
    let report = |format| printed(&["report", "--from", &file, "-o", format]);
    for text in ["table", "json", "csv", "markdown", "prometheus"].map(report) {
        assert_inert(&text);
    }
    assert_inert(&printed(&["events", "--from", &file]));

    let json: serde_json::Value = serde_json::from_str(&report("json")).unwrap();
    let mut ids = GROUPS;
    ids.sort_unstable();
    assert!(json["groups"].as_array().unwrap().iter().map(|group| group["id"].as_str().unwrap()).eq(ids));

    let markdown = report("markdown");
    assert!(markdown.contains(r"\<script\>\&\</script\>\|\*x\*") && !markdown.contains("<b>"), "{markdown}");
    let cells = |line: &str| line.replace(r"\\", "").replace(r"\|", "").matches('|').count();
    assert!(
        markdown.lines().filter(|line| line.starts_with('|')).all(|line| [4, 8].contains(&cells(line))),
        "{markdown}"
    );
    assert!(report("csv").contains(r#","'=cmd,""q""\",Stable,"#));
    assert!(report("prometheus").contains(r#"{group="=cmd,\"q\"\\"}"#));
}

#[test]
fn pictures_stay_aligned_and_hold_no_markup() {
    let folder = tempfile::tempdir().unwrap();
    let file = hostile_recording(folder.path());
    let shot = |name: &str| {
        let path = folder.path().join(name);
        printed(&["shot", path.to_str().unwrap(), "--from", &file]);
        fs::read(path).unwrap()
    };
    let text = String::from_utf8(shot("screen.txt")).unwrap();
    assert_inert(&text);
    let columns: Vec<_> = text.lines().filter_map(|line| Some(line[..line.find(" Stable ")?].width())).collect();
    assert_eq!(columns, [columns[0]; 5], "{text}");
    let svg = String::from_utf8(shot("screen.svg")).unwrap();
    assert_inert(&svg);
    assert!(svg.contains("&lt;script&gt;&amp;") && !svg.contains("<script") && !svg.contains("<b>"));
    let picture = png::Decoder::new(std::io::Cursor::new(shot("screen.png"))).read_info().unwrap();
    assert_eq!(picture.info().size(), (80 * 18 + 48, 24 * 36 + 48));
}

fn open_at_end(file: &str, folder: &Path, flags: &[&str]) -> Terminal {
    let terminal = Terminal::start(lagtop(&["replay", file, "--at", "-0s"]).args(flags).current_dir(folder), 80, 24);
    terminal.wait_for("the groups", |screen| screen.contains("5 warn"));
    terminal
}

#[test]
fn on_a_terminal_names_act_on_nothing_and_files_stay_in_their_folder() {
    let folder = tempfile::tempdir().unwrap();
    let (file, inner) = (hostile_recording(folder.path()), folder.path().join("a/b"));
    fs::create_dir_all(&inner).unwrap();
    let terminal = open_at_end(&file, &inner, &[]);
    let screen = terminal.screen();
    let state_column = |row| {
        (0..70).find(|x| (0..6).map(|dx| screen.cell(row, x + dx).unwrap().contents()).collect::<String>() == "Stable")
    };
    assert_eq!([3, 4, 5, 6, 7].map(state_column), [Some(state_column(3).unwrap()); 5]);
    assert!(!terminal.output().windows(4).any(|bytes| bytes == b"\x1b]0;"));

    terminal.send("/escape\r\re");
    terminal.wait_for("the pictures", |screen| screen.contains("Saved"));
    terminal.send("w");
    terminal.wait_for("the offsets", |screen| screen.contains("To restore"));
    assert_eq!((fs::read_dir(&inner).unwrap().count(), fs::read_dir(folder.path()).unwrap().count()), (4, 2));
}

#[test]
fn a_redacted_bundle_has_none_of_the_names() {
    let folder = tempfile::tempdir().unwrap();
    let (file, inner) = (hostile_recording(folder.path()), folder.path().join("out"));
    fs::create_dir(&inner).unwrap();
    let terminal = open_at_end(&file, &inner, &["--redact"]);
    terminal.send("E");
    let shown = terminal.wait_for("the bundle", |screen| screen.contains("postmortem.md"));

    let bundle = fs::read_dir(&inner).unwrap().next().unwrap().unwrap().path();
    let tape = lagtop::recording::open(&bundle.join("recording.lagtop")).unwrap();
    let mut facts: Vec<Observation> = Vec::new();
    tape.read(&mut tape.position_before(Time(0)), Time::MAX, |observation| facts.push(observation)).unwrap();
    assert_eq!(
        facts.iter().filter(|observation| matches!(*observation.fact, Fact::Commits { .. })).count(),
        recorded::samples("slow-member").len() * 5
    );
    let document = fs::read_to_string(bundle.join("postmortem.md")).unwrap();
    assert!(
        document.contains("**Slow member** (warning, first seen at") && document.contains("client-2 on host-1"),
        "{document}"
    );
    let files: Vec<_> = fs::read_dir(&bundle).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert_eq!(files.len(), 2 + document.matches(".png)").count());
    let everything = format!("{shown}{document}{files:?}{facts:?}");
    for name in ["evil", "script>", "escape", "注文", "=cmd", "客", "slow2", "prod-eu", "10.0.4.17", "b698e0b0"] {
        assert!(!everything.contains(name), "{name} is still there");
    }
}
