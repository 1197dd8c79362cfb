//! What a component that is Ready keeps logging: a refusal, or work that it does again and again.

use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

use jiff::Timestamp;
use regex_lite::Regex;
use serde::{Deserialize, Serialize};

use crate::client::clock::{before, elapsed};
use crate::consul::timers::COMPONENT_LOG;
use crate::model::text::{regex, stamped_lines};
use crate::model::{Effect, KnownError, Quote};

/// Fewer may be one passing error, and its retry.
const MIN_LINES: usize = 3;
/// The lines of one failure come within this time.
const BURST: Duration = Duration::from_secs(2);
/// The node's clock and the API server's may differ by this much.
const SLACK: Duration = Duration::from_secs(10);

static TO_CONSUL: LazyLock<Regex> = LazyLock::new(|| regex(r":(?:8300|850[0-3])\b|connection-manager"));
static UNDOING: LazyLock<Regex> =
    LazyLock::new(|| regex(r"(?i)\b(?:deregistering|deleting|scheduling for delete)\b"));
static FAILED: LazyLock<Regex> = LazyLock::new(|| regex(r"(?i)\berror (?:deregistering|deleting)\b"));
static TIMES: LazyLock<Regex> = LazyLock::new(|| regex(r#"\d{4}-\d\d-\d\d[T ][\d:.]+|"ts":[\d.e+]+"#));

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Complaint {
    pub quote: Quote,
    /// It is refused nothing, and something else keeps undoing its work.
    pub is_churn: bool,
    pub lasted: Duration,
}

/// Lines of one kind, which have not stopped.
#[derive(Debug, PartialEq)]
pub struct Repetition<'a> {
    pub line: &'a str,
    pub is_churn: bool,
    pub first: Timestamp,
    pub last: Timestamp,
}

/// Only lines after `since` count.
pub fn repetition(log: &str, since: Timestamp, now: Timestamp) -> Option<Repetition<'_>> {
    let mut runs = BTreeMap::<Option<String>, Vec<(Timestamp, &str)>>::new();
    for (at, line) in stamped_lines(log).filter(|(at, _)| *at >= since) {
        if is_refusal(line) {
            runs.entry(None).or_default().push((at, line));
        } else if (line.contains("elet") || line.contains("eregister")) && UNDOING.is_match(line) {
            // Work that has failed is tried again, which does not show that anyone undoes it.
            if FAILED.is_match(line) {
                runs.retain(|work, _| work.is_none());
            } else {
                runs.entry(Some(TIMES.replace_all(line, "").into_owned())).or_default().push((at, line));
            }
        }
    }
    runs.into_iter().find_map(|(work, mut lines)| {
        let (last, line) = (lines.last()?.0, cause(&lines)?);
        lines.dedup_by(|(later, _), (earlier, _)| elapsed(*earlier, *later) < BURST);
        let gaps = lines.iter().zip(lines.iter().skip(1)).map(|((one, _), (next, _))| elapsed(*one, *next));
        // A program that backs off doubles its pause.
        let goes_on = elapsed(last, now) <= gaps.rev().take(MIN_LINES).max()? * 2 + SLACK;
        (lines.len() >= MIN_LINES && goes_on).then_some(Repetition {
            line,
            is_churn: work.is_some(),
            first: lines.first()?.0,
            last,
        })
    })
}

/// The refusals of the last minutes, if they have not stopped.
pub fn current(log: &str, now: Timestamp) -> Option<Repetition<'_>> {
    repetition(log, before(now, COMPONENT_LOG), now).filter(|found| !found.is_churn)
}

/// For a log of which only the start and the end were read, since its refusals come so fast.
pub fn in_parts<'a>(
    start: &'a str,
    end: &'a str,
    since: Timestamp,
    now: Timestamp,
) -> Option<Repetition<'a>> {
    let Some(first) = first_refusal(start, since) else { return repetition(end, since, now) };
    let all = stamped_lines(start).chain(stamped_lines(end));
    let refusals: Vec<_> = all.filter(|(at, line)| *at >= since && is_refusal(line)).collect();
    match refusals.iter().nth_back(MIN_LINES - 1).filter(|(at, _)| elapsed(*at, now) <= SLACK) {
        Some(_) => {
            Some(Repetition { line: cause(&refusals)?, is_churn: false, first, last: refusals.last()?.0 })
        }
        None => repetition(end, since, now),
    }
}

/// The last of these lines that says most. A component that Consul has refused goes on to dial an address that it
/// never got, so an error of the network counts only where it stands alone.
fn cause<'a>(lines: &[(Timestamp, &'a str)]) -> Option<&'a str> {
    let is_cause = |line: &str| KnownError::of(line).is_some_and(|error| error.effect != Effect::Network);
    lines.iter().rfind(|(_, line)| is_cause(line)).or(lines.last()).map(|(_, line)| *line)
}

/// When the first refusal in this log was.
pub fn first_refusal(log: &str, since: Timestamp) -> Option<Timestamp> {
    stamped_lines(log).find(|(at, line)| *at >= since && is_refusal(line)).map(|(at, _)| at)
}

/// The area `peering` judges what the far end of a peering answers. A server's handshake error is about its caller.
fn is_refusal(line: &str) -> bool {
    let is_about_others =
        || line.to_lowercase().contains("peering") || line.contains("TLS handshake error from");
    KnownError::of(line).is_some_and(|error| match error.effect {
        Effect::Refusal | Effect::Stale | Effect::Misfit => !is_about_others(),
        Effect::Network => TO_CONSUL.is_match(line) && !is_about_others(),
        Effect::Other | Effect::Config | Effect::Passing => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ago;

    fn lasted(lines: &[(u64, &str)]) -> Option<(u64, bool)> {
        let log: Vec<String> =
            lines.iter().map(|(age, line)| format!("{} {} {line}", ago(*age), ago(*age))).collect();
        repetition(&log.join("\n"), ago(200), ago(0))
            .map(|one| (elapsed(one.first, one.last).as_secs(), one.is_churn))
    }

    #[test]
    fn only_what_goes_on_counts() {
        let refused = r#"[WARN] to-consul/sink: error registering service: err="Unexpected response code: 403 (ACL not found)""#;
        let undone = "[INFO] to-consul/sink: deregistering service: service-id=web-1";
        let each = |line, ages: &[u64]| lasted(&ages.iter().map(|age| (*age, line)).collect::<Vec<_>>());
        assert_eq!(each(refused, &[65, 35, 5]), Some((60, false)));
        assert_eq!(each(undone, &[65, 35, 5]), Some((60, true)));
        for (line, ages) in [
            (refused, &[35, 5][..]),
            (refused, &[5, 5, 5, 4]),
            (refused, &[150, 140, 130]),
            (refused, &[290, 250, 210, 5]),
            ("[ERROR] Reconciler error: the object has been modified", &[65, 35, 5]),
            ("[ERROR] dial tcp 10.0.0.1:9411: connection refused", &[65, 35, 5]),
            ("ERROR peering-dialer: dial tcp 10.0.0.1:8502: connection refused", &[65, 35, 5]),
        ] {
            assert_eq!(each(line, ages), None, "{line} {ages:?}");
        }
        let of_three = [(65, "deregistering a"), (35, "deregistering b"), (5, "deregistering c")];
        assert_eq!(lasted(&of_three), None);
        let failed = r#"[WARN] to-consul/sink: error deregistering service: service-id=web-1 err="EOF""#;
        assert_eq!(lasted(&[(65, undone), (64, failed), (35, undone), (34, failed), (5, undone)]), None);
    }

    #[test]
    fn the_refusal_is_quoted_and_not_the_failed_dial_that_follows_it() {
        let refused = "[ERROR] consul-server-connection-manager: connection error: code = Unauthenticated desc = ACL not found";
        let dial = r#"[WARN] to-consul/sink: err="Put https://<nil>:8501/v1/catalog/register: lookup <nil>: no such host""#;
        let log = [(65, refused), (35, dial), (5, dial)]
            .map(|(age, line)| format!("{} {line}\n", ago(age)))
            .concat();
        assert_eq!(repetition(&log, ago(200), ago(0)).unwrap().line, refused);
    }
}
