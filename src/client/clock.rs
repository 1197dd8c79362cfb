//! Other machines' clocks. A laptop that is two minutes off must not turn a fresh denial into an old one.

use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

use super::Shared;

/// `Date` is cut to whole seconds and arrives late, so a smaller difference is none.
const PRECISION: SignedDuration = SignedDuration::from_secs(2);

/// A server's clock, learnt from the `Date` header of a reply.
#[derive(Clone, Default)]
pub struct Clock(Shared<Estimate>);

#[derive(Default)]
struct Estimate {
    skew: Option<SignedDuration>,
    is_current: bool,
}

impl Clock {
    pub(super) fn observe(&self, headers: &http::HeaderMap) {
        let mut estimate = self.0.lock();
        if !estimate.is_current
            && let Some(date) = headers.get(http::header::DATE)
            && let Ok(date) = DateTimeParser::new().parse_timestamp(date)
        {
            let seen = skew_of(date, Timestamp::now());
            let unchanged = estimate.skew.filter(|known| (*known - seen).abs() < PRECISION);
            *estimate = Estimate { skew: unchanged.or(Some(seen)), is_current: true };
        }
    }

    /// Has the next reply correct the skew: either clock may be set during a long run.
    pub(super) fn expire(&self) {
        self.0.lock().is_current = false;
    }

    /// How far this clock is ahead of ours, once a reply has shown it.
    fn skew(&self) -> Option<SignedDuration> {
        self.0.lock().skew
    }

    pub fn now(&self) -> Timestamp {
        shift(Timestamp::now(), self.skew().unwrap_or_default())
    }

    /// What this clock showed when `other` showed `time`. An unknown clock is taken to agree.
    pub fn translate(&self, time: Timestamp, other: &Self) -> Timestamp {
        other.skew().map_or(time, |theirs| shift(time, self.skew().unwrap_or_default() - theirs))
    }
}

fn skew_of(date: Timestamp, now: Timestamp) -> SignedDuration {
    let skew = date.duration_since(now) + SignedDuration::from_millis(500);
    if skew.abs() < PRECISION { SignedDuration::ZERO } else { skew }
}

fn shift(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(time)
}

/// The time from `earlier` to `later`, or zero if they are the other way round.
pub fn elapsed(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

pub fn before(time: Timestamp, by: Duration) -> Timestamp {
    time.checked_sub(by).unwrap_or(Timestamp::MIN)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reply_ahead_by(seconds: i64) -> http::HeaderMap {
        let date = shift(Timestamp::now(), SignedDuration::from_secs(seconds));
        let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&date).unwrap();
        http::HeaderMap::from_iter([(http::header::DATE, date.parse().unwrap())])
    }

    fn clock_ahead_by(seconds: i64) -> Clock {
        let clock = Clock::default();
        clock.observe(&reply_ahead_by(seconds));
        clock
    }

    #[test]
    fn the_skew_holds_for_a_round_and_follows_a_clock_that_is_set_between_rounds() {
        let clock = clock_ahead_by(3_600);
        let minutes = || (clock.skew().unwrap().as_secs() + 30) / 60;
        clock.observe(&reply_ahead_by(7_200));
        clock.expire();
        assert_eq!(minutes(), 60);
        clock.observe(&reply_ahead_by(7_200));
        assert_eq!(minutes(), 120);
    }

    #[test]
    fn the_rounding_of_the_date_header_is_no_skew() {
        let date = Timestamp::UNIX_EPOCH;
        assert!(skew_of(date, shift(date, SignedDuration::from_millis(1_400))).is_zero());
    }

    #[test]
    fn a_time_is_translated_between_two_skewed_clocks() {
        let (api_server, node) = (clock_ahead_by(3_600), clock_ahead_by(-3_600));
        let translated = api_server.translate(Timestamp::UNIX_EPOCH, &node);
        assert_eq!((translated.as_second() + 30) / 60, 120);
        assert_eq!(api_server.translate(Timestamp::UNIX_EPOCH, &Clock::default()), Timestamp::UNIX_EPOCH);
    }
}
