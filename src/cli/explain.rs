//! `explain`.

use serde_json::{Value, json};

use super::exit::Exit;
use super::global::Global;
use super::output;
use crate::audit::Code;
use crate::model::{KnownError, Problem, merged};
use crate::{areas, render};

/// No error repeats the text, which may be a log line with a token in it.
pub fn explain(global: &Global, text: &str) -> Result<Exit, Problem> {
    if let Ok(code) = areas::ALL.code(text) {
        return output::data(global.output, &entry(code), |style| render::explain(code, style), Exit::Clean);
    }
    let known = KnownError::of(text);
    let mut codes = if text.is_empty() { areas::ALL.codes().collect() } else { areas::ALL.search(text) };
    // The table's code fits the whole line, so it comes before those that only share some words with it.
    if let Some(code) =
        known.and_then(|error| areas::ALL.code(error.code).ok()).filter(|code| !codes.contains(code))
    {
        codes.insert(0, code);
    }
    let is_misspelt_code =
        !text.contains(' ') && text.split_once('/').is_some_and(|(area, _)| areas::ALL.filter(area).is_ok());
    if codes.is_empty() || is_misspelt_code {
        return Err(Problem::new(
            "no such code, and no known error text",
            "try fewer words; `kubectl aclctl explain` lists the codes",
        ));
    }
    let page = |style| match (known, codes.as_slice()) {
        (Some(error), _) => render::explain_error(error, &codes, style),
        _ if text.is_empty() => render::list_codes(areas::ALL, style),
        (None, [only]) => render::explain(only, style),
        (None, several) => render::explain_all(several, style),
    };
    let error = json!({ "error": known.map(|error| json!({ "text": error.text, "cause": error.cause, "nextStep": error.next_step })) });
    let entries: Value = codes.iter().map(|code| merged(&entry(code), &error)).collect();
    output::data(global.output, &entries, page, Exit::Clean)
}

fn entry(code: &Code) -> Value {
    json!({ "code": code.name, "meaning": code.meaning, "symptom": code.symptom, "repair": code.repair })
}
