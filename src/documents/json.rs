//! Counts JSON values before parsing, since a parsed value can take a hundred times the memory of its text.

/// An upper bound on the number of values in the text, if it is JSON.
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
