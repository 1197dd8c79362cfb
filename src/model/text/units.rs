//! Counts and durations.

use std::time::Duration;

/// "1 error", "2 errors".
pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

/// "a, b, c, d, e and 2 more".
pub fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    const MAX_SHOWN: usize = 5;
    let names: Vec<T> = names.into_iter().collect();
    let shown = names.iter().take(MAX_SHOWN).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    if names.len() > MAX_SHOWN { format!("{shown} and {} more", names.len() - MAX_SHOWN) } else { shown }
}

/// "45 s", "12 min", "3 h", "9 d".
pub fn span(duration: Duration) -> String {
    match duration.as_secs() {
        0 if !duration.is_zero() => format!("{} ms", duration.as_millis()),
        s @ 0..180 => format!("{s} s"),
        s @ 180..7_200 => format!("{} min", s / 60),
        s @ 7_200..172_800 => format!("{} h", s / 3_600),
        s => format!("{} d", s / 86_400),
    }
}

/// Parses a duration as kubectl does: a bare number is seconds.
pub fn duration(text: &str) -> Result<Duration, String> {
    let friendly = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let seconds = text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into()));
    seconds.or_else(friendly).ok_or_else(|| "expected a duration, such as 45s or 1m30s".to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_by_kubectl() {
        let millis = |text| duration(text).map(|duration| duration.as_millis()).ok();
        assert_eq!(
            ["0", "45", "1m30s", "500ms", "1.5s"].map(millis),
            [0, 45_000, 90_000, 500, 1_500].map(Some)
        );
        assert_eq!(["-5s", "soon", ""].map(millis), [None; 3]);
    }

    #[test]
    fn span_picks_a_readable_unit() {
        let spans = [500, 70_000, 600_000, 10_800_000].map(|ms| span(Duration::from_millis(ms)));
        assert_eq!(spans, ["500 ms", "70 s", "10 min", "3 h"]);
    }
}
