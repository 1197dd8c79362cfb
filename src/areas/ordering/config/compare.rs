//! Compares the servers' config files with the config that one server reports. Only the keys leave this file.

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde::{Deserialize, Serialize};

use super::keys::{self, AppliedBy, DEFAULTS, LOG_LEVEL, NODE_META};
use crate::client::consul::{Field, ReportedConfig};
use crate::consul::config::{Effective, Setting};
use crate::model::ObjectRef;

/// The chart's script replaces these in `server.extraConfig`, and Consul expands `{{ … }}` in addresses.
const PLACEHOLDERS: [&str; 4] = ["HOST_IP", "POD_IP", "HOSTNAME", "{{"];

/// A setting that is not known to be in force.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Difference {
    pub key: String,
    /// `None` if no file sets it any more.
    pub source: Option<ObjectRef>,
    pub applied_by: AppliedBy,
    /// The server is seen to have another value. Otherwise it does not report this one.
    pub is_certain: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Verdict {
    Same,
    Unknown,
    Differs,
}

pub struct Comparer<'a> {
    pub config: &'a Effective<'a>,
    pub reported: &'a ReportedConfig,
    /// Whether the server logs at the level DEBUG just now, if that is known.
    pub is_at_debug: Option<bool>,
}

impl Comparer<'_> {
    pub fn differences(&self) -> Vec<Difference> {
        let mut by_key: BTreeMap<&str, Vec<&Setting<'_>>> = BTreeMap::new();
        for setting in &self.config.settings {
            by_key.entry(&setting.key).or_default().push(setting);
        }
        let mut differences = Vec::new();
        let mut add = |key: &str, source: Option<&ObjectRef>, verdict| {
            differences.extend((verdict != Verdict::Same).then(|| Difference {
                key: key.to_owned(),
                source: source.cloned(),
                applied_by: keys::applied_by(key),
                is_certain: verdict == Verdict::Differs,
            }));
        };
        for (key, settings) in by_key.iter().filter(|(key, _)| keys::is_comparable(key)) {
            let values: Option<Vec<&str>> =
                settings.iter().map(|setting| self.config.value(setting)).collect();
            let verdict = values.map_or(Verdict::Unknown, |values| self.judge(key, &values));
            // A list adds up over all files. Otherwise the last file wins, and a flag cannot have changed.
            let is_list = keys::fields(key, self.config, self.reported).any(|f| matches!(f, Field::List(_)));
            let deciding = settings.iter().rev().take(if is_list { usize::MAX } else { 1 });
            for source in deciding.filter_map(|setting| setting.source).collect::<BTreeSet<_>>() {
                add(key, Some(source), verdict);
            }
        }
        if !self.config.is_partial() {
            self.removed().for_each(|key| add(&key, None, Verdict::Differs));
        }
        differences
    }

    /// The keys that no file sets, and that the server has all the same.
    fn removed(&self) -> impl Iterator<Item = String> {
        let settings = DEFAULTS.iter().filter(|(spellings, default)| {
            spellings.iter().all(|key| self.config.get(key).is_none())
                && spellings.first().is_some_and(|key| self.judge(key, &[default]) == Verdict::Differs)
        });
        // Consul adds keys of its own, and `-node-meta` others.
        let meta = self.reported.node_meta.keys().filter(|name| !name.starts_with("consul-"));
        let meta = meta.map(|name| format!("{NODE_META}.{}", name.to_lowercase()));
        let meta = meta.filter(|key| self.config.get(key).or(self.config.get(NODE_META)).is_none());
        settings.filter_map(|(spellings, _)| spellings.first()).map(|key| (*key).to_owned()).chain(meta)
    }

    fn judge(&self, key: &str, values: &[&str]) -> Verdict {
        let Some(last) = values.last() else { return Verdict::Unknown };
        if values.iter().any(|value| PLACEHOLDERS.iter().any(|mark| value.contains(mark))) {
            return Verdict::Unknown;
        }
        // The chart leaves it empty in a federation's primary, and Consul then reports its own name.
        if key == "primary_datacenter" && last.is_empty() {
            let own = self.config.value_or("datacenter", "dc1").filter(|name| !name.is_empty());
            return own.map_or(Verdict::Unknown, |own| self.judge(key, &[own]));
        }
        if let Some((NODE_META, name)) = key.split_once('.') {
            let mut meta = self.reported.node_meta.iter();
            return verdict(meta.any(|(own, value)| own.eq_ignore_ascii_case(name) && value == last));
        }
        let of_field = |field: &Field| match field {
            Field::Scalar(reported) => verdict(is_equal(&keys::as_reported(key, last), reported)),
            Field::List(reported) => {
                let words: BTreeSet<&str> =
                    values.iter().flat_map(|value| value.split_whitespace()).collect();
                verdict(words == reported.iter().flat_map(|value| value.split_whitespace()).collect())
            }
        };
        let by_report = keys::fields(key, self.config, self.reported).map(of_field).max();
        match by_report.unwrap_or(Verdict::Unknown) {
            verdict if self.reported.follows_reloads => verdict,
            verdict if key == LOG_LEVEL => self.judge_log_level(last, verdict),
            // The report is of the server's start, and a reload may have applied the change since.
            Verdict::Differs if keys::applied_by(key) == AppliedBy::Reload => Verdict::Unknown,
            verdict => verdict,
        }
    }

    /// Where the report is of the server's start, the log still shows a change to or from DEBUG.
    fn judge_log_level(&self, wanted: &str, at_start: Verdict) -> Verdict {
        let is_debug = |level: &str| ["debug", "trace"].iter().any(|name| level.eq_ignore_ascii_case(name));
        let mut fields = keys::fields(LOG_LEVEL, self.config, self.reported);
        let was_debug = fields.any(|field| matches!(field, Field::Scalar(level) if is_debug(level)));
        match self.is_at_debug {
            Some(is_at_debug) if is_at_debug != is_debug(wanted) => Verdict::Differs,
            Some(is_at_debug) if is_at_debug != was_debug => Verdict::Same,
            _ => at_start.min(Verdict::Unknown),
        }
    }
}

fn verdict(is_same: bool) -> Verdict {
    if is_same { Verdict::Same } else { Verdict::Differs }
}

fn is_equal(wanted: &str, reported: &str) -> bool {
    // Consul reports a rate of -1, which means no limit, as that or as the largest number.
    let number =
        |text: &str| text.parse::<f64>().ok().map(|n| if n >= f64::MAX { -1.0 } else { n }.to_bits());
    let duration = |text: &str| text.parse::<SignedDuration>().ok();
    wanted.trim_end_matches('.').eq_ignore_ascii_case(reported.trim_end_matches('.'))
        || number(wanted).is_some_and(|wanted| Some(wanted) == number(reported))
        || duration(wanted).is_some_and(|wanted| Some(wanted) == duration(reported))
}
