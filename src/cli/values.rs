//! Parsers for the values of flags. Those with a fixed set of values offer it to completion.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use crate::areas;
use crate::audit::{AnyArea, Code, Filter, Severity};
use crate::consul::Credential;
use crate::consul::acl::permission::Permission;
use crate::model::Problem;

/// A parser that offers words to completion. Unlike clap's own, its error does not list seventy values.
#[derive(Clone)]
struct Suggesting<T> {
    parse: fn(&str) -> Result<T, String>,
    words: fn() -> Vec<String>,
}

pub fn code() -> impl TypedValueParser<Value = &'static Code> {
    Suggesting { parse: |text| areas::ALL.code(text), words: codes }
}

pub fn code_or_text() -> impl TypedValueParser<Value = String> {
    Suggesting { parse: |text| Ok(text.to_owned()), words: codes }
}

pub fn filter() -> impl TypedValueParser<Value = Filter> {
    Suggesting {
        parse: |text| areas::ALL.filter(text),
        words: || areas::ALL.areas().map(|area| AnyArea::name(area).to_owned()).chain(codes()).collect(),
    }
}

pub fn permission_or_text() -> impl TypedValueParser<Value = String> {
    Suggesting {
        parse: |text| Ok(text.to_owned()),
        words: || Permission::all().map(|one| one.right()).collect(),
    }
}

fn codes() -> Vec<String> {
    areas::ALL.codes().map(|code| code.name.to_owned()).collect()
}

pub fn credential() -> impl TypedValueParser<Value = Credential> {
    PossibleValuesParser::new(Credential::VARIANTS).try_map(|name| name.parse::<Credential>())
}

pub fn severity() -> impl TypedValueParser<Value = Severity> {
    PossibleValuesParser::new(Severity::VARIANTS).try_map(|name| name.parse::<Severity>())
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Suggesting<T> {
    type Value = T;

    fn parse_ref(
        &self,
        command: &clap::Command,
        flag: Option<&clap::Arg>,
        value: &OsStr,
    ) -> Result<T, clap::Error> {
        self.parse.parse_ref(command, flag, value)
    }

    fn possible_values(&self) -> Option<Box<dyn Iterator<Item = PossibleValue> + '_>> {
        Some(Box::new((self.words)().into_iter().map(PossibleValue::new)))
    }
}

/// Accepts the names that the API server accepts for a role.
pub fn role_name(text: &str) -> Result<String, String> {
    let is_valid = !["", ".", ".."].contains(&text) && !text.contains(['/', '%']);
    is_valid.then(|| text.to_owned()).ok_or_else(|| "expected a name with no / and no %".to_owned())
}

pub fn namespace(text: &str) -> Result<String, String> {
    let is_label =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_label
        .then(|| text.to_owned())
        .ok_or_else(|| "expected lower-case letters, digits and dashes".to_owned())
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExternalAddress {
    /// The word `none`.
    None,
    HostPort(String),
}

/// Validated here because Consul puts any text in a token. Only the dialer refuses it, after the last token was
/// cancelled.
pub fn external_address(text: &str) -> Result<ExternalAddress, String> {
    let text = text.trim();
    if text == "none" {
        return Ok(ExternalAddress::None);
    }
    let is_name = |host: &str| {
        let is_label = |label: &str| {
            !label.is_empty() && label.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        host.strip_suffix('.').unwrap_or(host).split('.').all(is_label)
    };
    let is_valid = text.rsplit_once(':').is_some_and(|(host, port)| {
        let is_port =
            port.chars().all(|c| c.is_ascii_digit()) && port.parse().is_ok_and(|port: u16| port > 0);
        is_port && (is_name(host) || text.parse::<std::net::SocketAddr>().is_ok())
    });
    is_valid.then(|| ExternalAddress::HostPort(text.to_owned())).ok_or_else(|| {
        "expected HOST:PORT, such as peering.example.com:8502 or [2001:db8::1]:8502; or none".to_owned()
    })
}

/// `None` if the flag was not given.
pub fn external_addresses(values: &[ExternalAddress]) -> Result<Option<Vec<String>>, Problem> {
    let mut addresses = Vec::new();
    for value in values {
        match value {
            ExternalAddress::HostPort(address) if !addresses.contains(address) => {
                addresses.push(address.clone());
            }
            _ => {}
        }
    }
    if !addresses.is_empty() && values.contains(&ExternalAddress::None) {
        return Err(Problem::new(
            "--peering-external-address is given both none and an address",
            "drop one of the two",
        ));
    }
    Ok((!values.is_empty()).then_some(addresses))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_external_address_is_a_host_and_a_port() {
        for text in ["lb.example.com:8502", "lb.example.com.:443", "10.0.0.1:1", "[2001:db8::1]:8502"] {
            assert_eq!(external_address(&format!(" {text}\r")), Ok(ExternalAddress::HostPort(text.into())));
        }
        for text in
            ["", "lb", ":1", "lb:0", "lb:+1", "lb:65536", "https://lb:443", "2001:db8::1:8502", "a b:1"]
        {
            assert!(external_address(text).is_err(), "{text}");
        }
    }

    #[test]
    fn none_asks_for_no_address_and_stands_alone() {
        let of = |texts: &[&str]| {
            external_addresses(&texts.iter().map(|text| external_address(text).unwrap()).collect::<Vec<_>>())
        };
        assert_eq!((of(&[]), of(&["none"])), (Ok(None), Ok(Some(vec![]))));
        assert_eq!(of(&["a:1", "b:1", "a:1"]), Ok(Some(vec!["a:1".into(), "b:1".into()])));
        assert!(of(&["none", "a:1"]).is_err());
    }
}
