//! What a kustomization says of the files beside it. Nothing here builds it.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Manifest, first_document};
use crate::model::Location;

pub struct Kustomization {
    /// Files that hold parts of objects.
    pub patches: Vec<PathBuf>,
    /// Itself, and an empty object for each ConfigMap and Secret that it generates.
    pub objects: Vec<Manifest>,
}

impl Kustomization {
    pub fn is_named(file: &Path) -> bool {
        file.file_name().is_some_and(|name| {
            ["kustomization.yaml", "kustomization.yml", "Kustomization"].iter().any(|known| name == *known)
        })
    }

    pub fn of(file: &Path, text: &str) -> Self {
        let document = first_document(text).unwrap_or_default();
        let items = |key: &str| document.get(key).and_then(Value::as_array).into_iter().flatten();
        let patches = ["patches", "patchesStrategicMerge", "patchesJson6902"].into_iter().flat_map(items);
        let patches = patches.filter_map(|patch| patch.get("path").unwrap_or(patch).as_str());
        let generated = [("ConfigMap", "configMapGenerator"), ("Secret", "secretGenerator")].into_iter().flat_map(|(kind, key)| {
            items(key).filter_map(move |generator| {
                let metadata = json!({ "name": generator.get("name")?.as_str()?, "namespace": generator.get("namespace") });
                Some(json!({ "kind": kind, "metadata": metadata }))
            })
        });
        let start = Location { file: file.display().to_string(), line: 1 };
        let objects = generated
            .chain([json!({ "kind": "Kustomization" })])
            .map(|object| Manifest::new(&object, start.clone(), Some("")));
        Self {
            patches: patches.map(|patch| file.with_file_name(patch)).collect(),
            objects: objects.collect(),
        }
    }
}
