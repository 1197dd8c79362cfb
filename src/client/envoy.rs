//! Envoy's admin port, through a port-forward. That port can also stop a proxy and dump its keys, so only the reads of
//! [`Read`] can be sent, and only what is parsed here is kept.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::kube::{Kube, PodPort};
use super::tunnel::Tunnel;
use super::{encode, root_cause};
use crate::model::Problem;

const MAX_REPLY_BYTES: usize = 16 << 20;

/// The allow-list. Each is a GET.
#[derive(Clone, Copy)]
enum Read {
    Stats,
    Clusters,
}

pub struct Envoy {
    http: reqwest::Client,
    tunnel: Tunnel,
    target: PodPort,
}

/// How a proxy stands with the servers that configure it.
#[derive(Debug, PartialEq)]
pub struct Feed {
    pub is_connected: bool,
    /// If it has ever rejected some kind of config: when it last accepted that kind. Of several, the earliest.
    pub accepted_despite_rejection: Option<Timestamp>,
}

impl Read {
    fn path(self) -> String {
        match self {
            Self::Stats => {
                format!("/stats?filter={}", encode("(connected_state|update_rejected|update_time)$"))
            }
            Self::Clusters => "/clusters".to_owned(),
        }
    }
}

impl Envoy {
    pub fn open(kube: &Kube, target: PodPort) -> Result<Self, Problem> {
        let tunnel = Tunnel::open(kube.clone(), target.clone())?;
        let http =
            tunnel.client().tls_certs_only([]).timeout(kube.timeout().unwrap_or(Duration::MAX)).build();
        Ok(Self { http: http.map_err(|error| failure(&target, &root_cause(&error)))?, tunnel, target })
    }

    pub async fn feed(&self) -> Result<Feed, Problem> {
        Feed::of(&self.get(Read::Stats).await?)
            .ok_or_else(|| failure(&self.target, "its reply is not Envoy's"))
    }

    pub async fn cluster_names(&self) -> Result<BTreeSet<String>, Problem> {
        let text = self.get(Read::Clusters).await?;
        Ok(text.lines().filter_map(|line| Some(line.split_once("::")?.0.to_owned())).collect())
    }

    async fn get(&self, read: Read) -> Result<String, Problem> {
        let (path, started) = (read.path(), Instant::now());
        let failed = |error: reqwest::Error| {
            self.tunnel.failure().unwrap_or_else(|| failure(&self.target, &root_cause(&error)))
        };
        let mut response = self.http.get(format!("http://localhost{path}")).send().await.map_err(failed)?;
        log::debug!(
            "envoy {} GET {path} {} in {} ms",
            self.target.pod,
            response.status(),
            started.elapsed().as_millis()
        );
        response.error_for_status_ref().map_err(failed)?;
        let mut body = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(failed)? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_REPLY_BYTES {
                return Err(failure(&self.target, "its reply is larger than 16 MiB"));
            }
        }
        Ok(String::from_utf8_lossy(&body).into_owned())
    }
}

impl Feed {
    fn of(stats: &str) -> Option<Self> {
        let pairs = stats.lines().filter_map(|line| line.rsplit_once(": "));
        let stats: BTreeMap<&str, i64> =
            pairs.filter_map(|(name, value)| Some((name, value.parse().ok()?))).collect();
        let rejected = stats
            .iter()
            .filter(|(_, count)| **count > 0)
            .filter_map(|(name, _)| name.strip_suffix("_rejected"));
        let accepted =
            rejected.map(|kind| stats.get(format!("{kind}_time").as_str()).copied().unwrap_or(0)).min();
        Some(Self {
            is_connected: *stats.get("control_plane.connected_state")? > 0,
            accepted_despite_rejection: accepted.and_then(|time| Timestamp::from_millisecond(time).ok()),
        })
    }
}

fn failure(target: &PodPort, why: &str) -> Problem {
    Problem::new(
        format!("Envoy in {} did not answer on port {}: {why}", target.pod, target.port),
        "look at its log",
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rejection_is_dated_by_the_last_config_of_its_kind() {
        let stats = |connected, rejected| {
            Feed::of(&format!(
                "cluster_manager.cds.update_rejected: {rejected}\ncluster_manager.cds.update_time: 5000\n\
                 control_plane.connected_state: {connected}\nlistener_manager.lds.update_rejected: 0\n\
                 listener_manager.lds.update_time: 1000\n"
            ))
        };
        assert_eq!(stats(1, 0), Some(Feed { is_connected: true, accepted_despite_rejection: None }));
        assert_eq!(
            stats(0, 5),
            Some(Feed { is_connected: false, accepted_despite_rejection: Timestamp::from_second(5).ok() })
        );
        assert_eq!(Feed::of("<html>"), None);
    }
}
