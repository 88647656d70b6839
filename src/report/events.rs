//! `lagtop events`: a line for each event.

use std::io::{self, Write};

use super::json;
use crate::analysis::Event;
use crate::calendar::Calendar;
use crate::text;

pub fn write_text(event: &Event, calendar: &Calendar, output: &mut impl Write) -> io::Result<()> {
    let finding =
        event.kind.finding().map_or(String::new(), |(kind, severity)| format!(" {} {}", severity.name(), kind.name()));
    let line =
        format!("{} {} {}{finding}: {}", calendar.rfc3339(event.time), event.group, event.kind.name(), event.summary);
    writeln!(output, "{}", text::harmless(&line))
}

pub fn write_json(event: &Event, calendar: &Calendar, output: &mut impl Write) -> io::Result<()> {
    let mut line = Vec::new();
    json::serialise(&json::Event::new(event, calendar), &mut line)?;
    line.push(b'\n');
    output.write_all(&line)
}
