//! Parsers for the values of flags. Those with a fixed set of values offer it to completion.

use std::ffi::OsStr;

use clap::builder::{PossibleValue, TypedValueParser};

use crate::audit::{Area, Code, Filter, registry};

/// Unlike clap's own, its error does not list seventy values.
#[derive(Clone)]
struct Listed<T> {
    parse: fn(&str) -> Result<T, String>,
    with_areas: bool,
}

pub fn code() -> impl TypedValueParser<Value = &'static Code> {
    Listed { parse: registry::find, with_areas: false }
}

pub fn filter() -> impl TypedValueParser<Value = Filter> {
    Listed { parse: str::parse, with_areas: true }
}

impl<T: Clone + Send + Sync + 'static> TypedValueParser for Listed<T> {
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
        let areas = Area::ALL.into_iter().filter(|_| self.with_areas).map(Area::name);
        Some(Box::new(areas.chain(registry::codes().map(|code| code.name)).map(PossibleValue::new)))
    }
}

pub fn namespace(text: &str) -> Result<String, String> {
    let is_label =
        !text.is_empty() && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    is_label
        .then(|| text.to_owned())
        .ok_or_else(|| "expected lower-case letters, digits and dashes".to_owned())
}
