//! What a Consul server's log shows since its config was written. Newer versions log no reload that succeeds through
//! the API, so a log can prove a reload, and never that there was none.

use std::time::Duration;

use jiff::Timestamp;

use super::facts::{Set, SetPod};
use crate::client::clock::{Clock, elapsed};
use crate::client::kube::{Kube, LogPart};
use crate::consul::CONTAINER;
use crate::inventory::volumes::KUBELET_DELAY;
use crate::model::Problem;

const MAX_LINES: usize = 2_000;
/// This tool has made a request within this time, and at the level DEBUG a server logs each.
pub const DEBUG_WINDOW: Duration = Duration::from_secs(15);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ServerLog {
    /// Late enough for the kubelet to have updated the files.
    pub has_reloaded: bool,
    pub has_failed_reload: bool,
    pub has_new_token: bool,
    /// `None` if the log could not be read.
    pub is_at_debug: Option<bool>,
}

/// By the clock of the pod's node, which stamps its log.
struct Times {
    /// The last write to a source that the server may not have applied.
    written: Timestamp,
    /// The last write to any source, which may have corrected the cause of a failed reload.
    corrected: Timestamp,
    now: Timestamp,
}

pub async fn read(
    kube: &Kube,
    node_clock: &Clock,
    set: &Set,
    pod: &SetPod,
    written: Timestamp,
) -> Result<ServerLog, Problem> {
    let window = (elapsed(written, kube.clock().now()) + Duration::from_secs(1)).max(DEBUG_WINDOW);
    let part = LogPart::Recent { window, lines: MAX_LINES };
    let text = kube.log(&set.name_of(pod), CONTAINER, part).await?;
    let on_node = |time| node_clock.translate(time, kube.clock());
    let corrected = on_node(set.last_write().unwrap_or(written));
    Ok(parse(&text, &Times { written: on_node(written), corrected, now: node_clock.now() }))
}

fn parse(text: &str, times: &Times) -> ServerLog {
    let mut log = ServerLog { is_at_debug: Some(false), ..ServerLog::default() };
    for line in crate::consul::log::lines(text) {
        if line.is_debug() {
            log.is_at_debug = Some(elapsed(line.at, times.now) < DEBUG_WINDOW);
        } else if line.is_failed_reload() {
            (log.has_reloaded, log.has_failed_reload) = (false, line.at >= times.corrected);
        } else if line.is_reload() {
            (log.has_reloaded, log.has_failed_reload) =
                (elapsed(times.written, line.at) >= KUBELET_DELAY, false);
        } else if line.is_token_assignment() {
            log.has_new_token |= line.at >= times.written;
        }
    }
    log
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::ago;

    macro_rules! recorded {
        ($name:literal) => {
            include_str!(concat!("../../../tests/recorded/consul-", $name, ".log"))
        };
    }

    /// The config was written 10 min ago, and each text was logged so many seconds ago.
    fn log(texts: &[(u64, &str)]) -> ServerLog {
        let stamped =
            texts.iter().flat_map(|(age, text)| text.lines().map(|line| format!("{} {line}", ago(*age))));
        parse(
            &stamped.collect::<Vec<_>>().join("\n"),
            &Times { written: ago(600), corrected: ago(600), now: ago(0) },
        )
    }

    #[test]
    fn a_reload_counts_only_once_the_kubelet_has_had_its_time() {
        for text in [recorded!("1.7.3/reload-by-signal"), recorded!("1.17.0-dev/reload-by-signal")] {
            assert!(log(&[(300, text)]).has_reloaded, "{text}");
            assert!(!log(&[(590, text)]).has_reloaded, "{text}");
        }
    }

    #[test]
    fn the_last_reload_since_the_write_decides_whether_one_has_failed() {
        let success = recorded!("1.17.0-dev/reload-by-signal");
        for failure in [
            recorded!("1.7.3/reload-failed-by-api"),
            recorded!("1.7.3/reload-failed-by-signal"),
            recorded!("1.17.0-dev/reload-failed-by-api"),
            recorded!("1.17.0-dev/reload-failed-by-signal"),
            recorded!("1.17.0-dev/reload-failed-automatic"),
        ] {
            let failed = log(&[(400, success), (300, failure)]);
            assert!(failed.has_failed_reload && !failed.has_reloaded, "{failure}");
            let mended = log(&[(400, failure), (300, success)]);
            assert!(!mended.has_failed_reload && mended.has_reloaded, "{failure}");
            assert!(!log(&[(605, failure)]).has_failed_reload, "{failure}");
        }
        for refusal in [recorded!("1.7.3/reload-denied"), recorded!("1.17.0-dev/reload-denied")] {
            assert!(!log(&[(300, refusal)]).has_failed_reload, "{refusal}");
        }
    }

    #[test]
    fn only_a_recent_line_shows_the_level_debug() {
        for text in [recorded!("1.7.3/request-at-debug"), recorded!("1.17.0-dev/request-at-debug")] {
            assert_eq!([1, 60].map(|age| log(&[(age, text)]).is_at_debug), [Some(true), Some(false)]);
        }
    }
}
