//! Splits a file into documents, and reads each as JSON or YAML within limits.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Spanned};

/// The schemas in real CRDs nest about 40 deep.
const MAX_DEPTH: usize = 100;
/// Keys and values in one document; the largest real CRDs have about 100,000.
const MAX_NODES: usize = 1_000_000;
pub const MAX_DOCUMENTS: usize = 100_000;

/// The offset of each item's first line.
pub fn item_starts(list: &str) -> Vec<usize> {
    #[derive(Deserialize)]
    struct List {
        items: Vec<Spanned<IgnoredAny>>,
    }
    let items = serde_saphyr::from_str_with_options::<List>(list, options()).map(|list| list.items);
    let offset =
        |item: &Spanned<IgnoredAny>| usize::try_from(item.referenced.line()).unwrap_or(0).saturating_sub(1);
    items.unwrap_or_default().iter().map(offset).collect()
}

/// Each with the number of its first line that is neither blank nor a comment. It stops one past the limit.
pub fn documents(text: &str) -> Vec<(usize, String)> {
    let mut documents: Vec<(usize, String)> = Vec::new();
    let mut is_open = false;
    // To YAML, a carriage return ends a line by itself too.
    let lines = text.lines().flat_map(|line| line.split('\r'));
    // Files that were joined keep their byte-order marks.
    for (number, mut line) in (1..).zip(lines.map(|line| line.trim_start_matches('\u{feff}'))) {
        let marker = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        if let Some(rest) = marker.filter(|rest| rest.is_empty() || rest.starts_with([' ', '\t'])) {
            (is_open, line) = (false, rest.trim_start());
        }
        if !is_open && !is_blank(line) && !line.starts_with('%') {
            if documents.len() > MAX_DOCUMENTS {
                break;
            }
            documents.push((number, String::new()));
            is_open = true;
        }
        if let Some((_, text)) = documents.last_mut().filter(|_| is_open) {
            text.extend([line, "\n"]);
        }
    }
    documents
        .into_iter()
        .flat_map(|(line, text)| json_values(line, &text).unwrap_or_else(|| vec![(line, text)]))
        .take(MAX_DOCUMENTS + 1)
        .collect()
}

/// `jq` prints one value after another.
fn json_values(mut line: usize, text: &str) -> Option<Vec<(usize, String)>> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut values, mut start) = (Vec::new(), 0);
    while let Some(value) =
        stream.next().filter(|_| text.trim_start().starts_with('{') && values.len() <= MAX_DOCUMENTS)
    {
        let raw = value.ok().and(text.get(start..stream.byte_offset()))?;
        let value = raw.trim_start();
        line += raw.matches('\n').count();
        values.push((line - value.matches('\n').count(), value.to_owned()));
        start = stream.byte_offset();
    }
    Some(values).filter(|values| !values.is_empty())
}

pub fn is_blank(line: &str) -> bool {
    line.trim_start().is_empty() || line.trim_start().starts_with('#')
}

/// An error is the offset of its line, and its cause.
pub fn read(text: &str) -> Result<Value, (usize, String)> {
    let too_large = format!("it nests deeper than {MAX_DEPTH} or has over {MAX_NODES} values");
    if text.trim_start().starts_with(['{', '[']) && crate::documents::json::values_in(text) > MAX_NODES {
        return Err((0, too_large));
    }
    serde_json::from_str(text).or_else(|_| serde_saphyr::from_str_with_options(text, options())).map_err(
        |error| {
            let line = error.location().and_then(|at| usize::try_from(at.line()).ok()).unwrap_or(1);
            let said = error.to_string().to_lowercase();
            let causes = [
                (&["budget", "limit", "recursion"][..], too_large),
                (&["tab"], "a tab indents a line".to_owned()),
                (
                    &["indent", "expected key", "mapping values"],
                    "the indentation is wrong, or a colon needs quotes".to_owned(),
                ),
                (
                    &["quoted scalar", "unclosed", "flow"],
                    "a quote or a bracket is not closed, or a comma is missing".to_owned(),
                ),
                (&["anchor", "alias"], "an alias has no anchor".to_owned()),
            ];
            let cause = causes.into_iter().find(|(words, _)| words.iter().any(|word| said.contains(word)));
            let cause = paste_damage(text).map(str::to_owned).or(cause.map(|(_, cause)| cause));
            (
                // The parser may stop only after the last line.
                line.min(text.lines().count()).saturating_sub(1),
                format!(
                    "not valid YAML or JSON{}",
                    cause.map(|cause| format!(": {cause}")).unwrap_or_default()
                ),
            )
        },
    )
}

/// What a copy from a chat or a web page brings along, and the parser's words would not point to.
fn paste_damage(text: &str) -> Option<&'static str> {
    if text.lines().any(|line| line.starts_with("```")) {
        Some("a Markdown fence was pasted with it")
    } else {
        (text.contains(":\u{a0}") || text.contains("\n\u{a0}"))
            .then_some("a no-break space stands for a space")
    }
}

/// As lenient as kubectl, whose YAML has octal modes and lets a repeated key win.
fn options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        strict_booleans: false,
        strict_indentation: false,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    }
}
