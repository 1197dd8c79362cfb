//! Finds the files that the config of an unknown program names. Its keys are not known, so this searches its text for
//! the exact path of a file that only the new template mounts.

use jiff::Timestamp;

use crate::areas::ordering::facts::NamedFile;
use crate::inventory::volumes::{Answer, Contents, Layout, Place, Sources};
use crate::model::Kind;

/// The files that only `template` provides, and that the ConfigMaps of `pod` mention. A ConfigMap that is older
/// than the pod does not count: the pod has started with it, so its image has the file.
pub fn files(
    pod: &Layout,
    template: &Layout,
    sources: &Sources,
    contents: &Contents,
    created: Timestamp,
) -> Vec<NamedFile> {
    let mut named = Vec::new();
    for mount in template.mounts.iter().filter(|mount| !pod.mounts.contains(mount)) {
        let used = pod
            .references
            .iter()
            .filter(|r| r.source.kind == Kind::ConfigMap && r.container.as_ref() == Some(&mount.container));
        let maps = used.filter_map(|reference| Some((reference, contents.get(&reference.source)?.found()?)));
        let maps = maps.filter(|(_, content)| content.written.is_none_or(|written| written >= created));
        for place in mount.files(sources).into_iter().map(|path| Place { path, is_folder: false }) {
            if pod.resolve_in(&mount.container, &place, sources) == Some(Answer::Provided) {
                continue;
            }
            let mention = maps.clone().find_map(|(reference, content)| {
                let mut texts = content
                    .texts
                    .iter()
                    .filter(|(key, _)| reference.key.as_ref().is_none_or(|used| used == *key));
                texts
                    .find(|(_, text)| mentions(text, &place.path))
                    .map(|(key, _)| (key.clone(), reference.source.clone()))
            });
            named.extend(mention.map(|(key, source)| NamedFile {
                place,
                key,
                line: None,
                source: Some(source),
            }));
        }
    }
    named
}

fn mentions(text: &str, path: &str) -> bool {
    let is_separator = |c: char| !c.is_alphanumeric() && !"/-_.".contains(c);
    let mut lines = text
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.starts_with(['#', ';']) && !line.starts_with("//"));
    lines.any(|line| {
        line.split(is_separator)
            .any(|word| word.strip_suffix(path).is_some_and(|before| before.chars().all(|c| c == '/')))
    })
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn only_the_whole_path_outside_a_comment_counts() {
        for text in ["include /etc/a.conf;", "ca: \"/etc/a.conf\"", "url=file:///etc/a.conf"] {
            assert!(mentions(text, "/etc/a.conf"), "{text}");
        }
        for text in ["# include /etc/a.conf", "/etc/a.conf.bak", "/usr/etc/a.conf"] {
            assert!(!mentions(text, "/etc/a.conf"), "{text}");
        }
    }
}
