//! The pods of a release besides its servers, and which of gossip's members a client's pod is.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;

use super::release::is_chart_label;
use super::{Installation, consul_container};
use crate::client::consul::{Member, MemberStatus};

impl Installation {
    /// The chart's name for what this pod is, if it belongs to this release.
    pub fn component_of<'a>(&self, labels: Option<&'a BTreeMap<String, String>>) -> Option<&'a str> {
        let labels = labels?;
        let is_own =
            labels.get("chart").is_some_and(|chart| chart.starts_with("consul") || is_chart_label(chart))
                && labels.get("release") == self.release.as_ref();
        labels.get("component").filter(|_| is_own).map(String::as_str)
    }

    pub fn has_client(&self, pod: &Pod) -> bool {
        self.component_of(pod.metadata.labels.as_ref()) == Some("client")
            && pod.spec.as_ref().and_then(consul_container).is_some()
    }
}

/// Gossip's client agents, by the address that each advertises.
pub struct ClientMembers<'a>(BTreeMap<&'a str, &'a Member>);

impl<'a> ClientMembers<'a> {
    pub fn of(members: &'a [Member]) -> Self {
        let mut clients: Vec<&Member> = members.iter().filter(|member| !member.is_server).collect();
        // A new agent may have the address of one that has left.
        clients.sort_by_key(|member| member.status == MemberStatus::Alive);
        Self(clients.into_iter().map(|member| (member.host.as_str(), member)).collect())
    }

    /// A client advertises its pod's address, or its node's if the chart exposes its gossip ports.
    pub fn at(&self, hosts: &[String]) -> Option<&'a Member> {
        let members = hosts.iter().filter_map(|host| self.0.get(host.as_str()).copied());
        members.min_by_key(|member| member.status != MemberStatus::Alive)
    }

    pub fn alive_at(&self, hosts: &[String]) -> Option<&'a Member> {
        self.at(hosts).filter(|member| member.status == MemberStatus::Alive)
    }
}
