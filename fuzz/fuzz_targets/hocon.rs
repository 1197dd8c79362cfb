//! No text may crash the reader, and every line that it names must exist.
#![no_main]

// Included by path, so that the library need not export it.
#[path = "../../src/areas/ordering/emqx/hocon.rs"]
mod hocon;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let lines = 1..=text.matches('\n').count() + 1;
    match hocon::parse(text) {
        Ok(config) => {
            assert!(config.partial_at.is_none_or(|line| lines.contains(&line)));
            for (path, entry) in &config.entries {
                assert!(lines.contains(&entry.line) && !path.is_empty());
                assert!(entry.value.len() <= text.len() + (16 << 10));
            }
        }
        Err(error) => assert!(lines.contains(&error.line)),
    }
});
