//! Moments as people write them.

use jiff::civil::{DateTime, Time as TimeOfDay};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan, ZonedDateTime};

use crate::observation::Time;

#[derive(Debug, Clone)]
pub struct Calendar {
    pub zone: TimeZone,
    /// How far the wall clock has been stepped since lagtop's own clock was tied to it.
    pub wall_step_ms: i64,
}

impl Calendar {
    pub fn utc(wall_step_ms: i64) -> Self {
        Self { zone: TimeZone::UTC, wall_step_ms }
    }

    fn timestamp(&self, time: Time) -> Timestamp {
        let range = Timestamp::MIN.as_millisecond()..=Timestamp::MAX.as_millisecond();
        let milliseconds = time.shifted(self.wall_step_ms).0.clamp(*range.start(), *range.end());
        Timestamp::from_millisecond(milliseconds).unwrap_or(Timestamp::MAX)
    }

    fn zoned(&self, time: Time) -> ZonedDateTime {
        ZonedDateTime::new(self.timestamp(time), self.zone.clone())
    }

    /// `07:35:28`.
    pub fn clock(&self, time: Time) -> String {
        self.zoned(time).strftime("%H:%M:%S").to_string()
    }

    /// `2027-01-02 07:35:28 UTC`.
    pub fn full(&self, time: Time) -> String {
        self.zoned(time).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
    }

    /// `2027-01-02T07:35:28.120Z`.
    pub fn rfc3339(&self, time: Time) -> String {
        format!("{:.3}", self.timestamp(time))
    }

    /// `20270102T073528Z`.
    pub fn for_file_name(&self, time: Time) -> String {
        self.timestamp(time).strftime("%Y%m%dT%H%M%SZ").to_string()
    }

    /// Reads `-5m` or `+30s` from `from`, `07:31` as its last occurrence up to `latest`, or a full date and time.
    pub fn parse(&self, text: &str, from: Time, latest: Time) -> Result<Time, String> {
        let text = text.trim();
        let span = |text: &str| humantime::parse_duration(text).ok();
        let relative = match text.split_at_checked(1) {
            Some(("-", rest)) => span(rest).map(|span| from - span),
            Some(("+", rest)) => span(rest).map(|span| from + span),
            _ => None,
        };
        let absolute = || {
            let text = text.strip_suffix(" UTC").map_or_else(|| text.to_owned(), |civil| format!("{civil}Z"));
            let dated = || self.zone.to_zoned_datetime(text.parse::<DateTime>().ok()?).ok();
            let today = || {
                let time: TimeOfDay = format!("{}{text}", if text.find(':')? == 1 { "0" } else { "" }).parse().ok()?;
                let latest = self.zoned(latest.shifted(60_000));
                let zoned = latest.with().time(time).build().ok()?;
                if zoned > latest { zoned.checked_sub(1.day()).ok() } else { Some(zoned) }
            };
            let timestamp = text.parse().ok().or_else(|| dated().or_else(today).map(|zoned| zoned.timestamp()))?;
            // A time names its whole second, as the screen shows it.
            let within = if timestamp.subsec_millisecond() == 0 { 999 } else { 0 };
            Some(Time(timestamp.as_millisecond() + within).shifted(-self.wall_step_ms))
        };
        relative
            .or_else(absolute)
            .ok_or_else(|| format!("`{text}` is not a time; write 07:31, -5m or 2027-01-02T07:31:00Z"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_they_are_typed() {
        let calendar = Calendar { zone: TimeZone::get("Europe/Berlin").unwrap(), wall_step_ms: 0 };
        let now = Time(1_798_875_328_000);
        assert_eq!(calendar.full(now), "2027-01-02 08:35:28 CET");
        for (typed, meant) in [
            ("-5m", "2027-01-02 08:30:28 CET"),
            (" 8:31 ", "2027-01-02 08:31:00 CET"),
            ("23:59:10", "2027-01-01 23:59:10 CET"),
            ("2027-01-02 08:00", "2027-01-02 08:00:00 CET"),
            ("2027-01-02T07:00:00Z", "2027-01-02 08:00:00 CET"),
            ("2027-01-02 07:00:00 UTC", "2027-01-02 08:00:00 CET"),
        ] {
            assert_eq!(calendar.full(calendar.parse(typed, now, now).unwrap()), meant, "{typed}");
        }
        assert!(calendar.parse("soon", now, now).unwrap_err().contains("07:31"));
    }
}
