//! Splits a file into documents, and reads each as JSON or YAML within limits.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{DuplicateKeyPolicy, Error, ExternalMessageSource, Spanned};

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

/// Splits the text into documents, each with its first line that is neither blank nor a comment. Returns at most one
/// more than `MAX_DOCUMENTS`.
pub fn documents(text: &str) -> Vec<(usize, String)> {
    let mut documents: Vec<(usize, String)> = Vec::new();
    let mut is_open = false;
    // In YAML, a lone carriage return also ends a line.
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

/// Splits concatenated JSON values, as `jq` prints them.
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

/// Parses one document. An error holds the zero-based line and a cause that quotes none of the text.
pub fn read(text: &str) -> Result<Value, (usize, String)> {
    if text.trim_start().starts_with(['{', '[']) && super::json::values_in(text) > MAX_NODES {
        return Err((0, SyntaxError::TooLarge.to_string()));
    }
    serde_json::from_str(text).or_else(|_| serde_saphyr::from_str_with_options(text, options())).map_err(
        |error| {
            let line = error.location().and_then(|at| usize::try_from(at.line()).ok()).unwrap_or(1);
            let cause = paste_damage(text).or_else(|| cause_of(&error));
            let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
            // The parser may stop after the last line.
            (line.min(text.lines().count()).saturating_sub(1), format!("not valid YAML or JSON{cause}"))
        },
    )
}

/// Why a document does not parse. The parser's own messages are never shown, since they may quote a Secret.
#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error("it nests deeper than {MAX_DEPTH} or has over {MAX_NODES} values")]
    TooLarge,
    #[error("a tab indents a line")]
    Tab,
    #[error("the indentation is wrong, or a colon needs quotes")]
    Indentation,
    #[error("a quote or a bracket is not closed, or a comma is missing")]
    Unclosed,
    #[error("an alias has no anchor")]
    UnknownAnchor,
    #[error("a Markdown fence was pasted with it")]
    MarkdownFence,
    #[error("a no-break space stands for a space")]
    NoBreakSpace,
}

fn cause_of(error: &Error) -> Option<SyntaxError> {
    match error {
        Error::Budget { .. }
        | Error::AliasReplayLimitExceeded { .. }
        | Error::AliasExpansionLimitExceeded { .. }
        | Error::AliasReplayStackDepthExceeded { .. } => Some(SyntaxError::TooLarge),
        Error::UnknownAnchor { .. } => Some(SyntaxError::UnknownAnchor),
        Error::IndentationError { .. } | Error::FoldedBlockScalarMustIndentContent { .. } => {
            Some(SyntaxError::Indentation)
        }
        Error::AliasError { error, .. } => cause_of(error),
        Error::ExternalMessage { source, .. } => match source.as_ref() {
            ExternalMessageSource::Parser(error) => cause_of_scan(error.kind()),
            _ => None,
        },
        _ => None,
    }
}

fn cause_of_scan(kind: &ErrorKind) -> Option<SyntaxError> {
    match kind {
        ErrorKind::RecursionLimitExceeded => Some(SyntaxError::TooLarge),
        ErrorKind::TabNotAllowed
        | ErrorKind::TabInBlockIndentation
        | ErrorKind::TabAtBlockScalarStart
        | ErrorKind::TabInIndentation
        | ErrorKind::TabInPlainScalar => Some(SyntaxError::Tab),
        ErrorKind::InvalidIndentation
        | ErrorKind::InvalidBlockScalarIndent
        | ErrorKind::ExpectedBlockMappingKey
        | ErrorKind::ExpectedBlockSequenceEntry
        | ErrorKind::MappingValueNotAllowed => Some(SyntaxError::Indentation),
        ErrorKind::UnclosedQuotedScalar
        | ErrorKind::InvalidQuotedScalarIndent
        | ErrorKind::DocumentIndicatorInQuotedScalar
        | ErrorKind::InvalidTrailingSingleQuotedScalar
        | ErrorKind::InvalidTrailingDoubleQuotedScalar
        | ErrorKind::UnclosedFlowCollection { .. }
        | ErrorKind::MismatchedFlowCollectionEnd { .. }
        | ErrorKind::MisplacedFlowCollectionEnd
        | ErrorKind::InvalidFlowScalarIndent
        | ErrorKind::BlockEntryInFlowCollection
        | ErrorKind::ExpectedFlowMappingSeparator
        | ErrorKind::ExpectedFlowSequenceSeparator
        | ErrorKind::UnexpectedEofFlowMapping
        | ErrorKind::UnexpectedEofImplicitFlowMapping
        | ErrorKind::UnexpectedEofFlowSequence => Some(SyntaxError::Unclosed),
        ErrorKind::MissingAnchorOrAliasName => Some(SyntaxError::UnknownAnchor),
        _ => None,
    }
}

/// Damage from copying out of a chat or a web page, which the parser's error would not point to.
fn paste_damage(text: &str) -> Option<SyntaxError> {
    if text.lines().any(|line| line.starts_with("```")) {
        Some(SyntaxError::MarkdownFence)
    } else {
        (text.contains(":\u{a0}") || text.contains("\n\u{a0}")).then_some(SyntaxError::NoBreakSpace)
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
