//! The table of known error texts. A finding and `explain` take a cause and a next step from it.

use std::sync::LazyLock;

#[derive(Debug, PartialEq)]
pub struct KnownError {
    pub text: &'static str,
    pub effect: Effect,
    pub topic: Option<Topic>,
    /// The finding under which it mostly shows.
    pub code: &'static str,
    pub cause: &'static str,
    pub next_step: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    #[strum(serialize = "-")]
    Other,
    /// Two of Consul, the chart, Kubernetes and a CRD do not fit each other.
    Misfit,
    /// A misfit, or a mistake in the config.
    Config,
    /// Consul or Kubernetes refuses the caller.
    Refusal,
    /// The same, and a restart gives the caller what it lacks.
    Stale,
    /// The caller reaches nobody. Programs log that while they start.
    Network,
    /// It mostly ends by itself.
    Passing,
}

/// What the error is about, so that it can be compared with the objects around the pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Topic {
    Name,
    Path,
    Password,
}

static TABLE: LazyLock<Vec<KnownError>> = LazyLock::new(|| {
    let row = |line: &'static str| {
        let [text, effect, code, cause, next_step] = line.split(" | ").collect::<Vec<_>>().try_into().ok()?;
        let (effect, topic) =
            effect.split_once(' ').map_or((effect, None), |(effect, topic)| (effect, Some(topic)));
        Some(KnownError {
            text,
            effect: effect.parse().ok()?,
            topic: topic.map(str::parse).transpose().ok()?,
            code,
            cause,
            next_step,
        })
    };
    include_str!("known.txt").lines().filter_map(row).collect()
});

impl KnownError {
    pub fn all() -> &'static [Self] {
        &TABLE
    }

    /// Those that the line has. The first is its cause.
    pub fn all_in(line: &str) -> impl Iterator<Item = &'static Self> + use<> {
        let line = line.to_ascii_lowercase();
        TABLE.iter().filter(move |error| error.is_in(&line))
    }

    /// The cause that the line gives.
    pub fn of(line: &str) -> Option<&'static Self> {
        Self::all_in(line).next()
    }

    /// As the summary of a manual repair.
    pub fn advice(&self) -> String {
        format!("{}; {}", self.cause, self.next_step)
    }

    pub fn is_transient(&self) -> bool {
        matches!(self.effect, Effect::Network | Effect::Passing)
    }

    fn is_in(&self, lower_case: &str) -> bool {
        let after =
            |rest, part: &str| str::split_once(rest, &part.to_ascii_lowercase()).map(|(_, rest)| rest);
        self.text.split('…').try_fold(lower_case, after).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows(file: &str) -> impl Iterator<Item = &str> {
        file.lines().filter(|line| !line.is_empty() && !line.starts_with('#'))
    }

    #[test]
    fn each_row_parses_names_a_code_and_is_the_cause_of_its_own_line() {
        let lines: Vec<&str> = rows(include_str!("../../../tests/cases/errors.txt")).collect();
        assert_eq!([TABLE.len(), lines.len()], [rows(include_str!("known.txt")).count(); 2]);
        for (error, line) in TABLE.iter().zip(lines) {
            assert_eq!(KnownError::of(line), Some(error), "{line}");
        }
        let unknown = TABLE.iter().filter(|error| crate::areas::ALL.code(error.code).is_err());
        assert_eq!(unknown.map(|error| error.code).collect::<Vec<_>>(), [""; 0]);
    }
}
