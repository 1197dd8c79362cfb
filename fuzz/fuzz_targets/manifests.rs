//! No file may crash the reader, and every line that it names must exist.
#![no_main]

// Included by path, so that the library need not export them.
#[path = "../../src/documents/json.rs"]
mod json;
#[path = "../../src/documents/syntax.rs"]
mod syntax;

libfuzzer_sys::fuzz_target!(|file: &str| {
    let lines = 1..=file.matches(['\r', '\n']).count() + 1;
    for (line, text) in syntax::documents(file) {
        assert!(lines.contains(&line));
        let offsets =
            syntax::read(&text).map_or_else(|(offset, _)| vec![offset], |_| syntax::item_starts(&text));
        assert!(offsets.iter().all(|offset| lines.contains(&(line + offset))));
    }
});
