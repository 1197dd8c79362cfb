//! A reply of Consul's, and how it is parsed.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::Deserializer as _;
use serde::de::{DeserializeOwned, SeqAccess, Visitor};

use super::ConsulError;
use super::error::failure;

#[derive(Clone)]
pub(super) struct Reply {
    /// `X-Consul-Index`.
    pub index: Option<u64>,
    /// Consul has left out what the token may not read.
    pub is_filtered: bool,
    pub default_policy: Option<String>,
    pub body: Arc<Vec<u8>>,
}

impl Reply {
    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.body).into_owned()
    }

    pub fn json<T: DeserializeOwned>(&self) -> Result<T, ConsulError> {
        serde_json::from_slice(&self.body).map_err(|_| malformed())
    }

    /// Hands over an array's items one by one, so that a long one is never in memory whole.
    pub fn each<T: DeserializeOwned>(&self, take: impl FnMut(T)) -> Result<(), ConsulError> {
        let mut parser = serde_json::Deserializer::from_slice(&self.body);
        parser.deserialize_seq(Each(take, PhantomData)).and_then(|()| parser.end()).map_err(|_| malformed())
    }
}

/// serde's own message would quote the offending value, which may be a token.
fn malformed() -> ConsulError {
    failure("the reply is not what Consul would send", "check which port the pod names http or https")
}

struct Each<T, F>(F, PhantomData<T>);

impl<'de, T: DeserializeOwned, F: FnMut(T)> Visitor<'de> for Each<T, F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            self.0(item);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn item_by_item_it_takes_and_refuses_what_it_does_whole() {
        for body in ["[]", " [1, 2, 3]\n", "[1, 2", "[1, \"2\"]", "[1] 2", "null", "{}", ""] {
            let reply =
                Reply { index: None, is_filtered: false, default_policy: None, body: Arc::new(body.into()) };
            let mut items = Vec::new();
            let outcome = reply.each(|item: u8| items.push(item));
            assert_eq!(outcome.ok().map(|()| items), reply.json::<Vec<u8>>().ok(), "{body}");
        }
    }
}
