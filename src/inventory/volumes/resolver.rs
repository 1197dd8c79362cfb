//! Does this pod, or this template, provide this file?

use serde::{Deserialize, Serialize};

use super::{Layout, Mount, Projection, Sources, Volume};
use crate::model::{ObjectRef, Problem};

#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    Provided,
    Missing(Absence),
    /// It may be in the image, on a claim, or written by the program.
    Unknown,
    /// A ConfigMap or a Secret would tell, and could not be read.
    Unreadable(Problem),
}

/// Why a pod does not get a file, or a variable.
#[derive(Clone, Debug, PartialEq)]
pub enum Absence {
    Source(ObjectRef),
    Key(ObjectRef, String),
    /// No object is missing, but the mounts do not give the file.
    Mount(String),
}

impl std::fmt::Display for Absence {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Source(source) => write!(f, "{source} does not exist"),
            Self::Key(source, key) => write!(f, "{source} has no key {key}"),
            Self::Mount(why) => f.write_str(why),
        }
    }
}

fn not_mounted(why: impl Into<String>) -> Answer {
    Answer::Missing(Absence::Mount(why.into()))
}

/// What is known of a program's container before anything is mounted.
pub struct Image<'a> {
    pub container: &'a str,
    /// The files and folders that the image has.
    pub has: &'static [&'static str],
    /// Folders that hold nothing but what is mounted.
    pub mounted_only: &'static [&'static str],
}

/// An absolute path in a container.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Place {
    pub path: String,
    pub is_folder: bool,
}

/// With one leading slash, and no `.`, `..` or empty segment.
pub fn normalised(path: &str) -> String {
    let mut segments = Vec::new();
    for segment in path.split('/') {
        match segment {
            "" | "." => {}
            ".." => drop(segments.pop()),
            name => segments.push(name),
        }
    }
    format!("/{}", segments.join("/"))
}

/// The rest of `path`, if it is `folder` or lies below it by whole segments.
pub(super) fn within<'a>(path: &'a str, folder: &str) -> Option<&'a str> {
    let rest = path.strip_prefix(folder.trim_end_matches('/'))?;
    (rest.is_empty() || rest.starts_with('/')).then_some(rest)
}

impl Layout {
    pub fn resolve(&self, image: &Image<'_>, place: &Place, sources: &Sources) -> Answer {
        self.resolve_in(image.container, place, sources).unwrap_or_else(|| {
            if image.has.iter().any(|own| within(&place.path, own).is_some()) {
                Answer::Provided
            } else if image.mounted_only.iter().any(|folder| within(&place.path, folder).is_some()) {
                not_mounted("nothing is mounted there")
            } else {
                Answer::Unknown
            }
        })
    }

    /// `None` if no mount covers it, so that only the image could have it.
    pub fn resolve_in(&self, container: &str, place: &Place, sources: &Sources) -> Option<Answer> {
        if place.is_folder && self.mounts_below(container, &place.path).next().is_some() {
            return Some(Answer::Provided);
        }
        self.mount_of(container, &place.path).map(|mount| mount.resolve(place, sources))
    }

    /// The longest mount that covers a normalised path. It hides all shorter ones.
    pub fn mount_of(&self, container: &str, path: &str) -> Option<&Mount> {
        let covering =
            self.mounts.iter().filter(|m| m.container == container && within(path, &m.path).is_some());
        covering.max_by_key(|mount| mount.path.len())
    }

    pub(super) fn mounts_below(&self, container: &str, folder: &str) -> impl Iterator<Item = &Mount> {
        let is_below = move |mount: &Mount| within(&mount.path, folder).is_some_and(|rest| !rest.is_empty());
        self.mounts.iter().filter(move |mount| mount.container == container && is_below(mount))
    }
}

impl Mount {
    /// Where a file of the volume appears in the container, if it does.
    pub(super) fn place_of(&self, name: &str) -> Option<String> {
        let (name, root) = (normalised(name), normalised(self.sub_path.as_deref().unwrap_or_default()));
        within(&name, &root).map(|rest| normalised(&format!("{}{rest}", self.path)))
    }

    fn resolve(&self, place: &Place, sources: &Sources) -> Answer {
        let (projections, others) = match &self.volume {
            Volume::Objects { projections, others } => (projections, others),
            Volume::Undefined => return not_mounted(format!("the mount {} has no volume", self.name)),
            _ if place.is_folder && place.path == self.path => return Answer::Provided,
            Volume::Scratch | Volume::Opaque => return Answer::Unknown,
        };
        if place.is_folder && place.path == self.path && self.sub_path.is_none() {
            return Answer::Provided;
        }
        let others = others.iter().map(|name| match name.as_str() {
            "" => Answer::Unknown,
            name if self.gives(name, place) => Answer::Provided,
            _ => not_mounted(format!("the volume {} has no such file", self.name)),
        });
        let answers = projections.iter().map(|projection| self.ask(projection, place, sources)).chain(others);
        let rank = |answer: &Answer| match answer {
            Answer::Provided => 0,
            Answer::Unreadable(_) => 1,
            Answer::Unknown => 2,
            Answer::Missing(_) => 3,
        };
        answers.min_by_key(rank).unwrap_or_else(|| not_mounted(format!("the volume {} is empty", self.name)))
    }

    fn gives(&self, name: &str, place: &Place) -> bool {
        let rest = self.place_of(name).and_then(|file| within(&file, &place.path).map(str::is_empty));
        rest.is_some_and(|is_itself| is_itself != place.is_folder)
    }

    fn ask(&self, projection: &Projection, place: &Place, sources: &Sources) -> Answer {
        let source = &projection.source;
        let inside = within(&place.path, &self.path).unwrap_or_default();
        let name = normalised(&format!("{}{inside}", self.sub_path.as_deref().unwrap_or_default()));
        let key = match projection.items.iter().find(|item| self.gives(&item.path, place)) {
            Some(item) => &item.key,
            None if projection.items.is_empty() => name.trim_start_matches('/'),
            None => return not_mounted(format!("the items of the volume {} leave it out", self.name)),
        };
        match sources.get(source) {
            _ if key.contains('/') || (place.is_folder && projection.items.is_empty()) => {
                not_mounted(format!("{source} is mounted at {}, and gives no folders", self.path))
            }
            Err(problem) => Answer::Unreadable(problem),
            Ok(None) => Answer::Missing(Absence::Source(source.clone())),
            Ok(Some(_)) if key.is_empty() => not_mounted(format!("{source} is mounted there as a folder")),
            Ok(Some(found)) if found.has(key) => Answer::Provided,
            Ok(Some(_)) => Answer::Missing(Absence::Key(source.clone(), key.to_owned())),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;
    use crate::inventory::volumes::{Content, Contents};
    use crate::model::Kind;
    use crate::model::Reading;
    use crate::testing::{problem, seeded};

    const IMAGE: Image<'_> = Image { container: "main", has: &["/etc/own.conf"], mounted_only: &["/tls"] };

    /// The volume `v` is mounted so, beside a claim at `/data`.
    fn answer(mut volume: Value, mut mount: Value, path: &str) -> &'static str {
        (volume["name"], mount["name"]) = (json!("v"), json!("v"));
        let mounts = json!([mount, { "name": "data", "mountPath": "/data" }]);
        let pod = json!({ "volumes": [volume], "containers": [{ "name": "main", "volumeMounts": mounts }] });
        let layout = Layout::of("a", &serde_json::from_value(pod).unwrap(), &["data"]);
        let content = Content {
            texts: [("acl.conf".into(), String::new())].into_iter().collect(),
            ..Content::default()
        };
        let contents = Contents::from([
            (Kind::ConfigMap.named("a", "acl"), Reading::Found(content)),
            (Kind::ConfigMap.named("a", "gone"), Reading::Absent),
            (Kind::Secret.named("a", "hidden"), Reading::Unreadable(problem("forbidden"))),
        ]);
        let place = Place { path: normalised(path), is_folder: path.ends_with('/') };
        match layout.resolve(&IMAGE, &place, &Sources::of(contents.keys(), &contents)) {
            Answer::Provided => "provided",
            Answer::Missing(_) => "missing",
            Answer::Unknown => "unknown",
            Answer::Unreadable(_) => "unreadable",
        }
    }

    fn at(path: &str) -> Value {
        json!({ "mountPath": path })
    }

    fn acl() -> Value {
        json!({ "configMap": { "name": "acl" } })
    }

    #[test]
    fn the_longest_mount_decides_by_whole_segments() {
        for (path, expected) in [
            ("/data/acl/acl.conf", "provided"),
            ("/data//x/../acl/./acl.conf", "provided"),
            ("/data/acl/other.conf", "missing"),
            ("/data/acl/deeper/acl.conf", "missing"),
            ("/data/acl", "missing"),
            ("/data/acl/", "provided"),
            ("/data/acl2/acl.conf", "unknown"),
            ("/elsewhere/acl.conf", "unknown"),
            ("/tls/ca.crt", "missing"),
            ("/tlsx/ca.crt", "unknown"),
        ] {
            assert_eq!(answer(acl(), at("/data/acl/"), path), expected, "{path}");
        }
    }

    #[test]
    fn a_mount_hides_the_image_files() {
        assert_eq!(answer(acl(), at("/data/acl"), "/etc/own.conf"), "provided");
        assert_eq!(answer(acl(), at("/etc"), "/etc/own.conf"), "missing");
        assert_eq!(answer(json!({ "emptyDir": {} }), at("/etc"), "/etc/own.conf"), "unknown");
    }

    #[test]
    fn items_and_sub_paths_rename_and_leave_out() {
        let items = json!([{ "key": "acl.conf", "path": "rules/a" }, { "key": "absent", "path": "b" }]);
        let volume = json!({ "configMap": { "name": "acl", "items": items, "optional": true } });
        for (path, expected) in [
            ("/m/rules/a", "provided"),
            ("/m/rules/", "provided"),
            ("/m/acl.conf", "missing"),
            ("/m/b", "missing"),
        ] {
            assert_eq!(answer(volume.clone(), at("/m"), path), expected, "{path}");
        }
        let part = |sub_path| json!({ "mountPath": "/m", "subPath": sub_path });
        assert_eq!(answer(volume, part("rules"), "/m/a"), "provided");
        assert_eq!(answer(acl(), part("acl.conf"), "/m"), "provided");
        assert_eq!(answer(acl(), part("acl.conf"), "/m/acl.conf"), "missing");
        assert_eq!(answer(acl(), part("typo"), "/m"), "missing");
        assert_eq!(answer(acl(), json!({ "mountPath": "/m", "subPathExpr": "$(POD)" }), "/m"), "unknown");
    }

    #[test]
    fn any_source_of_a_projection_will_do_and_forbidden_is_not_missing() {
        let gone = json!({ "configMap": { "name": "gone", "optional": true } });
        let (hidden, token) =
            (json!({ "secret": { "name": "hidden" } }), json!({ "serviceAccountToken": { "path": "t" } }));
        for (sources, path, expected) in [
            (json!([gone, hidden, acl()]), "/m/acl.conf", "provided"),
            (json!([gone, hidden]), "/m/acl.conf", "unreadable"),
            (json!([gone, token]), "/m/acl.conf", "missing"),
            (json!([gone, token]), "/m/t", "provided"),
            (json!([gone]), "/m/", "provided"),
            (json!([gone, { "future": {} }]), "/m/acl.conf", "unknown"),
        ] {
            assert_eq!(answer(json!({ "projected": { "sources": sources } }), at("/m"), path), expected);
        }
    }

    proptest! {
        #![proptest_config(seeded())]
        #[test]
        fn a_key_is_provided_below_its_mount_and_not_beside_it(folder in "(/[ab]{1,2}){1,3}/?", tail in "[ab]") {
            prop_assert_eq!(answer(acl(), at(&folder), &format!("{folder}/acl.conf")), "provided");
            let beside = format!("{}{tail}/acl.conf", folder.trim_end_matches('/'));
            prop_assert_eq!(answer(acl(), at(&folder), &beside), "unknown");
        }
    }
}
