//! Reads a record one line at a time, so that neither its size nor a damaged line costs the rest.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;

use super::History;
use super::line::{Line, VERSION};
use super::writer::OPENING;
use crate::model::Problem;

/// The longest change lists the accessors of some ten thousand tokens.
const MAX_LINE_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Head {
    record_version: u32,
}

impl History {
    /// No error quotes the text, which may be some other file's.
    pub fn read(name: &str, source: impl Read) -> Result<Self, Problem> {
        let unreadable =
            |error: io::Error| Problem::new(format!("cannot read {name}: {error}"), "check the file");
        let mut source = BufReader::new(DecodeReaderBytesBuilder::new().strip_bom(true).build(source));
        let (mut history, mut has_opening, mut bytes, mut number) = (Self::default(), false, Vec::new(), 0);
        while (&mut source).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).map_err(unreadable)? > 0 {
            for text in bytes.trim_ascii_end().split(|byte| *byte == b'\r') {
                number += 1;
                // A power cut can leave NUL bytes in the place of a line, or before one.
                has_opening |= text.starts_with(OPENING.as_bytes()) || text.starts_with(b"\0\0\0\0");
                require_known_version(name, text)?;
                if !text.is_empty() {
                    history.add_line(number, serde_json::from_slice::<Line>(text).ok());
                }
            }
            bytes.clear();
        }
        if history.runs.is_empty() && !history.damaged_lines.is_empty() && !has_opening {
            return Err(Problem::new(format!("{name} is not a record of repairs"), "check --record"));
        }
        Ok(history.settled())
    }
}

fn require_known_version(name: &str, line: &[u8]) -> Result<(), Problem> {
    match serde_json::from_slice(line) {
        Ok(Head { record_version }) if record_version > VERSION => Err(Problem::new(
            format!("{name} is a record of version {record_version}, and this program reads up to {VERSION}"),
            "upgrade the plugin",
        )),
        _ => Ok(()),
    }
}
