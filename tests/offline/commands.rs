//! Commands on a recording, and commands that are put wrongly.

use std::process::Stdio;

use crate::{VERSION_1, lagtop, printed, run};

fn at_205_seconds(arguments: &[&str]) -> (Option<i32>, String) {
    let (code, output, _) = run(&[arguments, &["--from", VERSION_1, "--at", "+205s"]].concat());
    (code, output)
}

#[test]
fn reports_by_snapshot() {
    for format in ["table", "json", "csv", "markdown", "prometheus"] {
        let (code, output) = at_205_seconds(&["report", "-o", format, "--match", r"catalog|inventory\.prod\.v1"]);
        assert_eq!(code, Some(0));
        insta::assert_snapshot!(format, output);
    }
    insta::assert_snapshot!("check", at_205_seconds(&["check"]).1);
    insta::assert_snapshot!("events", at_205_seconds(&["events", "--match", "notify|audit"]).1);
}

#[test]
fn a_topic_selects_its_readers() {
    let table = at_205_seconds(&["report", "-t", "library.loan.returned"]).1;
    let groups: Vec<_> = table.lines().filter_map(|line| line.strip_prefix("# libraryd.")?.split(':').next()).collect();
    assert_eq!(groups, ["inventory.prod.v2", "search.prod.v3"]);
}

#[test]
fn wrong_usage_names_the_cause_and_exits_2() {
    let cases: [(&[&str], &str); 9] = [
        (&[], "use `lagtop report`"),
        (&["report", "--interval", "5"], "500ms"),
        (&["report", "--match", "("], "unclosed group"),
        (&["report", "-b", "kafka:port"], "HOST:PORT"),
        (&["report", "--timezone", "Mars"], "Europe/Berlin"),
        (&["report", "--from", "demo", "--at", "noon"], "07:31"),
        (&["offsets"], "name one group"),
        (&["shot", "screen.jpg"], ".png"),
        (&["shot", "screen.png", "--size", "9999x1"], "80x24"),
    ];
    for (arguments, cause) in cases {
        let (code, output, errors) = run(arguments);
        assert!(code == Some(2) && output.is_empty() && errors.contains(cause), "{arguments:?}: {code:?} {errors}");
    }
    assert_eq!(run(&["check", "--fail-on", "sometimes"]).0, Some(3));
}

#[test]
fn what_a_recording_does_not_hold_is_an_error() {
    let (code, _, errors) = run(&["report", "--from", "demo", "--at", "2001-01-01 00:00"]);
    assert!(code == Some(1) && errors.contains("the recording runs from"), "{errors}");
    assert_eq!(at_205_seconds(&["report", "-g", "nobody"]).0, Some(1));
    assert_eq!(at_205_seconds(&["check", "-g", "nobody", "-g", "libraryd.fines.prod.v2"]).0, Some(3));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = lagtop(&["report", "--from", "demo"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), String::from_utf8_lossy(&output.stderr).as_ref()), (Some(0), ""));
}

#[test]
fn shells_and_man_get_their_files() {
    assert!(printed(&["completions", "bash"]).contains("--bootstrap-server"));
    assert!(printed(&["man"]).contains(".TH lagtop 1"));
}
