//! JSON, at little cost in memory and in code.

/// Reads a large type from a value. It goes by way of text, as a reply does, so that the type's parser is compiled once.
pub fn typed<T: serde::de::DeserializeOwned>(value: &serde_json::Value) -> serde_json::Result<T> {
    serde_json::from_slice(&serde_json::to_vec(value)?)
}

/// An upper bound on the number of values in the text, if it is JSON. A parsed one can take a hundred times its text's memory.
pub fn values_in(text: &str) -> usize {
    let (mut values, mut in_string, mut bytes) = (1, false, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b',' | b'[' | b'{' if !in_string => values += 1,
            _ => {}
        }
    }
    values
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_strings_hold_is_not_counted() {
        assert_eq!(super::values_in(r#"{"a": [1, 2], "b": "[,\",{\\"}"#), 5);
    }
}
