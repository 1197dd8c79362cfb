//! No text may crash the reader, and the line that it names must exist.
#![no_main]

// Included by path, so that the library need not export it.
#[allow(dead_code, reason = "the product uses the rest")]
#[path = "../../src/consul/config/syntax.rs"]
mod syntax;

libfuzzer_sys::fuzz_target!(|text: &str| {
    match syntax::flatten(text) {
        Ok(entries) => {
            assert!(entries.iter().all(|entry| !entry.path.is_empty() && entry.value.len() <= text.len()))
        }
        Err(error) => assert!(error.line <= text.matches('\n').count() + 1),
    }
});
