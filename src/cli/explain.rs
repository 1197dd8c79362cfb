//! `explain`.

use serde_json::{Value, json};

use super::exit::Exit;
use super::global::Global;
use super::output;
use crate::areas;
use crate::audit::Code;
use crate::model::Problem;
use crate::render;

/// No error repeats the text, which may be a log line with a token in it.
pub fn explain(global: &Global, text: &str) -> Result<Exit, Problem> {
    if let Ok(code) = areas::ALL.code(text) {
        return output::data(
            global.output,
            &entry(code),
            || Ok(render::explain(code, output::style())),
            Exit::Clean,
        );
    }
    let codes = if text.is_empty() { areas::ALL.codes().collect() } else { areas::ALL.search(text) };
    let is_misspelt_code =
        !text.contains(' ') && text.split_once('/').is_some_and(|(area, _)| areas::ALL.filter(area).is_ok());
    if codes.is_empty() || is_misspelt_code {
        return Err(Problem::new(
            "no such code, and no known error text",
            "try fewer words; `kubectl aclctl explain` lists the codes",
        ));
    }
    let page = || {
        Ok(match codes.as_slice() {
            _ if text.is_empty() => render::list_codes(areas::ALL, output::style()),
            [only] => render::explain(only, output::style()),
            several => render::explain_all(several, output::style()),
        })
    };
    output::data(global.output, &codes.iter().copied().map(entry).collect::<Value>(), page, Exit::Clean)
}

fn entry(code: &Code) -> Value {
    json!({ "code": code.name, "meaning": code.meaning, "symptom": code.symptom, "repair": code.repair })
}
