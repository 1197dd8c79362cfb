//! `doctor -f`: the upgrades of Consul's servers that lose data or quorum.

mod checks;
mod servers;
#[cfg(test)]
mod tests;

pub use checks::CHECKS;

use crate::audit::{Findings, Preview, PreviewBase};
use crate::model::{Kind, Problem};
use servers::{Render, RenderedServers};

/// A release's ServiceAccounts show that a render is of the whole of it.
pub const KINDS: &[&str] = &["StatefulSet", "ConfigMap", "Secret", "ServiceAccount"];

pub struct Upgrade {
    old: RenderedServers,
    /// `None` if the manifests have no servers in their place.
    new: Option<RenderedServers>,
    /// What the manifests leave out is certainly deleted.
    prunes: bool,
}

pub async fn run(preview: &Preview<'_>, chosen: Option<&str>, out: &mut Findings) -> Result<(), Problem> {
    let render = Render::new(&preview.manifests, preview.default_namespace(chosen));
    let (mut old, mut new, prunes) = match &preview.base {
        PreviewBase::Manifests(base) => (
            Render::new(base, preview.default_namespace(chosen)).servers(None).await?,
            render.servers(None).await?,
            true,
        ),
        PreviewBase::Cluster(cluster) => match Box::pin(render.live_servers(&cluster.kube)).await {
            Ok(live) => (live, render.servers(Some(&cluster.kube)).await?, false),
            Err(problem) => {
                out.unchecked(None, problem);
                return Ok(());
            }
        },
    };
    let mut upgrades = Vec::new();
    let is_only_pair = prunes && old.len() == 1 && new.len() == 1;
    // A set of the same name is the successor, before any other of the release.
    for by_name in [true, false] {
        let is_successor = |old: &RenderedServers, new: &RenderedServers| {
            if by_name { old.name == new.name } else { is_only_pair || old.is_of_release_of(new) }
        };
        for one in std::mem::take(&mut old) {
            let successor = new.extract_if(.., |new| is_successor(&one, new)).next();
            match successor {
                Some(new) => upgrades.push(Upgrade { old: one, new: Some(new), prunes }),
                None => old.push(one),
            }
        }
    }
    let removed = old.into_iter().filter(|old| prunes || render.has_of_release(Kind::ServiceAccount, old));
    for upgrade in upgrades.into_iter().chain(removed.map(|old| Upgrade { old, new: None, prunes })) {
        out.within(&upgrade.new.as_ref().unwrap_or(&upgrade.old).name, |out| out.run(CHECKS, &upgrade));
    }
    Ok(())
}
