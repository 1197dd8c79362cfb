//! EMQX with no operator: a StatefulSet that its variables configure, as EMQX's Helm chart makes it.

use k8s_openapi::api::core::v1::{Container, PodSpec};

use super::config::{self, Environment};
use super::hocon;
use crate::areas::ordering::facts::Template;
use crate::inventory::volumes::{Contents, Layout, NamedFile};
use crate::model::{ObjectRef, Reading};

/// In the order in which EMQX lays them over each other.
const CONFIG_FILES: [&str; 2] = ["/opt/emqx/etc/base.hocon", "/opt/emqx/etc/emqx.conf"];

/// EMQX's container: by its image, in any registry; or by its name, for an image of the user's own.
pub fn container(pod: &PodSpec) -> Option<&Container> {
    let is_emqx = |name: &str| matches!(name, "emqx" | "emqx-enterprise");
    pod.containers.iter().find(|container| {
        let image =
            container.image.as_deref().and_then(|image| image.rsplit('/').next()?.split([':', '@']).next());
        is_emqx(&container.name) || image.is_some_and(is_emqx)
    })
}

pub fn template(namespace: &str, container: &Container, layout: Layout, contents: &Contents) -> Template {
    let mounted =
        CONFIG_FILES.iter().filter_map(|path| layout.texts_at(&container.name, path, contents).ok());
    let text: Vec<&str> = mounted.flatten().map(|file| file.content).collect();
    let config = hocon::parse(&text.join("\n")).unwrap_or_default();
    let with_source = |file: NamedFile| {
        let names_it = |source: &&ObjectRef| {
            contents
                .get(*source)
                .and_then(Reading::found)
                .is_some_and(|content| content.texts.paths_from(&file.place.path).next().is_some())
        };
        NamedFile { source: layout.sources().find(names_it).cloned(), line: None, ..file.clone() }
    };
    let files = config::files(&config, &Environment::of(namespace, container, contents))
        .into_iter()
        .map(with_source)
        .collect();
    Template { layout, files, unread: None }
}
