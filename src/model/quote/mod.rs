//! Text that another program wrote. It enters a report only as a [`Quote`], which takes the values to hide.

mod credentials;
mod hidden;
mod known;
#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::join_token;
use super::text::plain_line;

pub use credentials::{contains_uuid, is_password_name};
pub use hidden::Hidden;
pub use known::{Effect, KnownError, Topic};

const HIDDEN: &str = "<hidden>";
const MAX_SHOWN_BYTES: usize = 300;
/// Far more than is shown, so that no secret is cut in two before it is found.
const MAX_SEARCHED_BYTES: usize = 8 << 10;

thread_local! {
    static STORES_FREE_TEXT: Cell<bool> = const { Cell::new(false) };
}

/// One short line, with no secret in it.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(from = "Stored")]
pub struct Quote {
    /// `None` in a snapshot that has the speaker in the text.
    speaker: Option<Speaker>,
    text: Option<String>,
    /// The known errors in the whole line. They are this tool's own words, so they are always kept.
    known: Vec<String>,
    /// Equal for two lines of one run that differ only in their numbers.
    likeness: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "camelCase")]
pub enum Speaker {
    #[strum(to_string = "its log")]
    Log,
    #[strum(to_string = "Helm says")]
    Helm,
    #[strum(to_string = "the kubelet")]
    Kubelet,
    #[strum(to_string = "its probe")]
    Probe,
    #[strum(to_string = "the scheduler")]
    Scheduler,
    #[strum(to_string = "the controller")]
    Controller,
    #[strum(to_string = "its claim")]
    Claim,
    /// Whatever answered a request of this tool's.
    #[strum(to_string = "the reply")]
    Reply,
}

impl Quote {
    /// Hides each of `hidden`, and whatever looks like a credential. If `hidden` is incomplete, no text is kept.
    pub fn new(speaker: Speaker, text: &str, hidden: &Hidden) -> Self {
        let line = plain_line(text.get(..text.floor_char_boundary(MAX_SEARCHED_BYTES)).unwrap_or_default());
        let rest = credentials::first(&line).map(|start| start..line.len());
        let ranges = hidden.ranges_in(&line).chain(credentials::random_words(&line)).chain(rest).collect();
        let shown = shortened(join_token::redact(&without(&line, ranges)));
        Self {
            speaker: Some(speaker),
            likeness: likeness(&shown),
            text: hidden.is_complete().then_some(shown),
            known: KnownError::all_in(text).map(|error| error.text.to_owned()).collect(),
        }
    }

    /// Only the known errors in the text, for a caller that has not read what must be hidden.
    pub fn of_known_errors(speaker: Speaker, text: &str) -> Self {
        Self::new(speaker, text, &Hidden::unknown())
    }

    /// The cause that it gives, also where its text is not kept.
    pub fn known_error(&self) -> Option<&'static KnownError> {
        let stored = KnownError::all().iter().find(|error| self.known.iter().any(|text| text == error.text));
        stored.or_else(|| KnownError::of(self.text.as_deref()?))
    }

    pub fn is_by(&self, speaker: Speaker) -> bool {
        self.speaker == Some(speaker)
    }

    /// With who said it, as a line of evidence.
    pub fn attributed(&self) -> String {
        self.speaker.map_or_else(|| self.to_string(), |speaker| format!("{speaker}: {self}"))
    }

    /// Whether both say the same, numbers aside. It needs no text.
    pub fn is_like(&self, other: &Self) -> bool {
        (self.speaker, self.likeness) == (other.speaker, other.likeness)
    }

    /// No pattern finds every secret, so the text of a log or of Helm is serialised only within this call.
    pub fn storing_free_text<T>(serialise: impl FnOnce() -> T) -> T {
        let before = STORES_FREE_TEXT.replace(true);
        let stored = serialise();
        STORES_FREE_TEXT.set(before);
        stored
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.text.as_deref().unwrap_or_default();
        let unshown =
            self.known.iter().filter(|text| KnownError::all_in(shown).all(|error| error.text != *text));
        match (&self.text, unshown.map(String::as_str).collect::<Vec<_>>().join("; ").as_str()) {
            (Some(text), "") => f.write_str(text),
            (Some(text), known) => write!(f, "{text} ({known})"),
            (None, "") => f.write_str("an error that is not quoted, since it may hold a secret"),
            (None, known) => write!(f, "{known} (the rest is not quoted, since it may hold a secret)"),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Stored {
    Parts {
        speaker: Option<Speaker>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        text: Option<String>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        known: Vec<String>,
        likeness: u32,
    },
    /// As earlier snapshots have it.
    Text(String),
}

impl Serialize for Quote {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { speaker, text, known, likeness } = self.clone();
        let is_free_text = matches!(speaker, None | Some(Speaker::Log | Speaker::Helm | Speaker::Probe));
        let text = text.filter(|_| !is_free_text || STORES_FREE_TEXT.get());
        Stored::Parts { speaker, text, known, likeness }.serialize(serializer)
    }
}

impl From<Stored> for Quote {
    fn from(stored: Stored) -> Self {
        match stored {
            Stored::Parts { speaker, text, known, likeness } => Self { speaker, text, known, likeness },
            Stored::Text(text) => {
                Self { speaker: None, likeness: likeness(&text), text: Some(text), known: Vec::new() }
            }
        }
    }
}

/// The key is random and is not stored, so nobody can test a guess of the text against the hash.
fn likeness(text: &str) -> u32 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    let hash = KEY.hash_one(text.replace(|c: char| c.is_ascii_digit(), ""));
    u32::try_from(hash >> 32).unwrap_or_default()
}

/// The ranges may overlap.
fn without(line: &str, mut ranges: Vec<Range<usize>>) -> String {
    ranges.sort_by_key(|range| range.start);
    let (mut shown, mut end) = (String::new(), 0);
    for range in ranges {
        if range.start > end || shown.is_empty() {
            shown.extend([line.get(end..range.start).unwrap_or_default(), HIDDEN]);
        }
        end = end.max(range.end);
    }
    shown + line.get(end..).unwrap_or_default()
}

fn shortened(mut text: String) -> String {
    if text.len() > MAX_SHOWN_BYTES {
        text.truncate(text.floor_char_boundary(MAX_SHOWN_BYTES));
        text.push('…');
    }
    text
}
