//! `--ignore-file`: findings and unchecked entries that someone has decided to live with.

use jiff::Timestamp;
use jiff::civil::Date;
use serde::Deserialize;
use serde_json::Value;

use super::{Code, Filter, Registry, SubjectFilter};
use crate::documents;
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug)]
pub struct Rule {
    pub what: Filter,
    context: Option<String>,
    namespace: Option<String>,
    subject: Option<SubjectFilter>,
    pub reason: String,
    /// Its last day, if that is over. Such a rule suppresses nothing.
    pub expired: Option<Date>,
}

/// A misspelt key would widen a rule, so it is an error.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RawRule {
    code: Option<String>,
    area: Option<String>,
    context: Option<String>,
    namespace: Option<String>,
    subject: Option<String>,
    reason: Option<String>,
    #[serde(alias = "expiry")]
    expires: Option<String>,
}

const KEYS: &str = "code or area, reason, and perhaps context, namespace, subject and expires";

/// A YAML or JSON list, bare or under the key `ignore`.
pub fn parse(registry: Registry, file: &str, text: &str, now: Timestamp) -> Result<Vec<Rule>, Problem> {
    let entries = match documents::document(file, text)? {
        Value::Object(mut fields) if fields.len() == 1 => fields.remove("ignore").unwrap_or(false.into()),
        document => document,
    };
    let entries = match entries {
        Value::Null => Vec::new(),
        Value::Array(entries) => entries,
        _ => return Err(Problem::new(format!("{file} is not a list"), format!("give each entry {KEYS}"))),
    };
    let rule = |(number, entry): (usize, Value)| {
        Rule::of(registry, entry, now)
            .map_err(|why| Problem::new(format!("{file}: entry {number} {why}"), "correct it"))
    };
    (1..).zip(entries).map(rule).collect()
}

impl Rule {
    fn of(registry: Registry, entry: Value, now: Timestamp) -> Result<Self, String> {
        // An unset template variable leaves a null, which would widen the rule.
        let mut fields = entry.as_object().into_iter().flatten();
        if fields.any(|(_, value)| value.is_null()) {
            return Err("has a key with nothing after it".to_owned());
        }
        let raw = RawRule::deserialize(entry).map_err(|_| format!("may have only {KEYS}, each as text"))?;
        let what = match (raw.code, raw.area) {
            (Some(name), None) | (None, Some(name)) => {
                registry.filter(&name).map_err(|why| format!("names {why}"))?
            }
            _ => return Err("needs either a code or an area".to_owned()),
        };
        let expires =
            raw.expires.map(|text| text.trim().split('T').next().unwrap_or_default().parse::<Date>());
        let expires = expires.transpose().map_err(|_| "has an expiry that is no date such as 2027-01-31")?;
        Ok(Self {
            what,
            context: raw.context,
            namespace: raw.namespace,
            subject: raw
                .subject
                .map(|text| text.parse())
                .transpose()
                .map_err(|why| format!("has a bad subject: {why}"))?,
            reason: raw.reason.filter(|reason| !reason.trim().is_empty()).ok_or("has no reason")?,
            expired: expires.filter(|last| *last < jiff::tz::Offset::UTC.to_datetime(now).date()),
        })
    }

    /// `code` is `None` for an unchecked entry, which only a rule for its whole area covers.
    pub fn covers(
        &self,
        area: &str,
        code: Option<&Code>,
        context: &str,
        subject: Option<&ObjectRef>,
    ) -> bool {
        let is_meant = match self.what {
            Filter::Area(named) => named == area,
            Filter::Code(named) => Some(named) == code,
        };
        is_meant
            && self.context.as_ref().is_none_or(|named| named == context)
            && (self.namespace.is_none()
                || subject.is_some_and(|subject| subject.namespace == self.namespace))
            && self.subject.as_ref().is_none_or(|named| subject.is_some_and(|subject| named.matches(subject)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::ALL;
    use crate::model::Kind;
    use crate::testing::ago;

    fn rules(text: &str) -> Result<Vec<Rule>, String> {
        parse(ALL, "f", text, ago(0)).map_err(|problem| problem.reason)
    }

    #[test]
    fn every_field_of_a_rule_narrows_it() {
        let rule =
            &rules("- {code: acl/no-leader, context: prod, namespace: a, subject: sts/b, reason: known}")
                .unwrap()[0];
        let (code, set) = (ALL.code("acl/no-leader").ok(), Kind::StatefulSet.named("a", "b"));
        assert!(rule.covers("acl", code, "prod", Some(&set)));
        assert!(!rule.covers("acl", None, "prod", Some(&set)));
        assert!(!rule.covers("acl", code, "test", Some(&set)));
        for other in [None, Some(Kind::StatefulSet.named("c", "b")), Some(Kind::Pod.named("a", "b"))] {
            assert!(!rule.covers("acl", code, "prod", other.as_ref()));
        }
        assert!(rules("ignore:\n- {area: acl, reason: known}").unwrap()[0].covers("acl", None, "test", None));
    }

    #[test]
    fn a_rule_holds_through_its_last_day() {
        let has_expired =
            |day| rules(&format!("- {{area: acl, reason: a, expires: {day}}}")).unwrap()[0].expired.is_some();
        assert_eq!(
            ["2025-12-31", "2026-01-01", "2026-01-01T00:00:00Z"].map(has_expired),
            [true, false, false]
        );
    }

    #[test]
    fn a_slip_is_an_error_and_never_a_wider_rule() {
        assert!(rules("# nothing yet\n").unwrap().is_empty());
        for (text, cause) in [
            ("- {area: acl}", "entry 1 has no reason"),
            ("- {reason: a}", "needs either a code or an area"),
            ("- {area: acl, reason: a, contxt: prod}", "may have only"),
            ("- {code: acl/typo, reason: a}", "neither an area"),
            ("- {area: acl, reason: a, subject: b}", "KIND/NAME"),
            ("- {area: acl, reason: a, expires: 01/02/2027}", "no date"),
            ("- {area: acl, reason: a, subject: }", "nothing after it"),
            ("area: acl", "is not a list"),
        ] {
            assert!(rules(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
