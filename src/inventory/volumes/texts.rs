//! The values of a ConfigMap or Secret. Thousands of workloads may share one, so clones share them, and what is worked
//! out from them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

/// It has no `Debug`, since it holds secrets.
#[derive(Clone, Default)]
pub struct Texts(Arc<Shared>);

#[derive(Default)]
struct Shared {
    values: BTreeMap<String, String>,
    keys: OnceLock<Keys>,
    digest: OnceLock<Vec<u8>>,
    paths: OnceLock<BTreeSet<(String, String)>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, derive_more::Deref)]
#[deref(forward)]
#[serde(from = "BTreeSet<String>", into = "BTreeSet<String>")]
pub struct Keys(Arc<BTreeSet<String>>);

impl Texts {
    pub fn key_set(&self) -> Keys {
        self.0.keys.get_or_init(|| self.keys().cloned().collect::<BTreeSet<_>>().into()).clone()
    }

    /// Each absolute path that a value spells out and that starts with `prefix`, with that value's key.
    pub fn paths_from<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a (String, String)> {
        let all = self.0.paths.get_or_init(|| {
            self.iter().flat_map(|(key, text)| paths_in(text).map(move |path| (path, key.clone()))).collect()
        });
        all.range((prefix.to_owned(), String::new())..).take_while(move |(path, _)| path.starts_with(prefix))
    }

    fn digest(&self) -> &[u8] {
        self.0.digest.get_or_init(|| {
            let mut digest = ring::digest::Context::new(&ring::digest::SHA256);
            for text in self.iter().flat_map(|(key, value)| [key, value]) {
                digest.update(&text.len().to_le_bytes());
                digest.update(text.as_bytes());
            }
            digest.finish().as_ref().to_vec()
        })
    }
}

/// The absolute paths in a text of any format, outside its comments.
pub fn paths_in(text: &str) -> impl Iterator<Item = String> {
    let is_separator = |c: char| !c.is_alphanumeric() && !"/-_.".contains(c);
    let lines = text
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.starts_with(['#', ';']) && !line.starts_with("//"));
    // After `file:` come three slashes, and after any other scheme two.
    let words = lines
        .flat_map(move |line| line.split(is_separator))
        .map(|word| word.strip_prefix("//").unwrap_or(word));
    words.filter(|word| word.starts_with('/') && word.len() > 1).map(str::to_owned)
}

impl PartialEq for Texts {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest()
    }
}

impl std::ops::Deref for Texts {
    type Target = BTreeMap<String, String>;

    fn deref(&self) -> &Self::Target {
        &self.0.values
    }
}

impl FromIterator<(String, String)> for Texts {
    fn from_iter<T: IntoIterator<Item = (String, String)>>(values: T) -> Self {
        Self(Arc::new(Shared { values: values.into_iter().collect(), ..Shared::default() }))
    }
}

impl From<BTreeSet<String>> for Keys {
    fn from(keys: BTreeSet<String>) -> Self {
        Self(Arc::new(keys))
    }
}

impl From<Keys> for BTreeSet<String> {
    fn from(keys: Keys) -> Self {
        Arc::unwrap_or_clone(keys.0)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_whole_path_outside_a_comment_counts() {
        let names = |text| super::paths_in(text).any(|path| path == "/etc/a.conf");
        for text in ["include /etc/a.conf;", "ca: \"/etc/a.conf\"", "url=file:///etc/a.conf"] {
            assert!(names(text), "{text}");
        }
        for text in ["# include /etc/a.conf", "/etc/a.conf.bak", "/usr/etc/a.conf", "https://etc/a.conf"] {
            assert!(!names(text), "{text}");
        }
    }
}
