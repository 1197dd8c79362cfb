//! The descriptions that the init job gives to server tokens. It reuses a token only if the description matches
//! exactly.

use std::net::IpAddr;

use crate::client::consul::Token;
use crate::consul::{Installation, ServerPod};

const DESCRIPTION: &str = "Server Token for ";
const OLDEST_DESCRIPTION: &str = "Server Agent Token for ";

/// The pod, DNS name or address in a description that has the init job's form.
pub fn made_for(description: &str) -> Option<&str> {
    let host =
        description.strip_prefix(DESCRIPTION).or_else(|| description.strip_prefix(OLDEST_DESCRIPTION))?;
    Some(host).filter(|host| !host.contains(char::is_whitespace))
}

/// Whether `host` is one of the names that some version of the job has for this server.
pub fn is_host_of(installation: &Installation, server: &ServerPod, host: &str) -> bool {
    host == server.name || host == dns_name(installation, server) || Some(host) == address(server)
}

/// Whether none of the tokens made for these hosts can be this server's. `None` is a token made by hand.
pub fn lacks_token(installation: &Installation, server: &str, hosts: &[Option<&str>]) -> bool {
    let is_address = |host: &str| host.parse::<IpAddr>().is_ok();
    let is_known = |host: &str| installation.servers.iter().any(|pod| is_host_of(installation, pod, host));
    let by_name = hosts.iter().flatten().any(|host| !is_address(host) && is_known(host));
    // A pod keeps its token when its IP changes, so a token made for an unknown IP may belong to any server.
    let spare =
        hosts.iter().filter(|host| host.is_none_or(|host| !by_name && is_address(host) && !is_known(host)));
    let is_named = |pod: &ServerPod| hosts.iter().flatten().any(|host| is_host_of(installation, pod, host));
    let unnamed: Vec<&ServerPod> = installation.servers.iter().filter(|pod| !is_named(pod)).collect();
    unnamed.iter().any(|pod| pod.name == server) && unnamed.len() > spare.count()
}

/// The description that the next init job will look for, in the form that the last job used.
pub fn description(installation: &Installation, server: &ServerPod, tokens: &[Token]) -> String {
    let form_of = |token: &Token| {
        let host = made_for(&token.description)?;
        if host.parse::<IpAddr>().is_ok() {
            return address(server).map(str::to_owned);
        }
        let sibling = installation.servers.iter().find(|sibling| is_host_of(installation, sibling, host))?;
        Some(if host == sibling.name { server.name.clone() } else { dns_name(installation, server) })
    };
    let newest = tokens.iter().filter_map(|token| Some((token.create_index, form_of(token)?))).max();
    let by_chart = || address(server).filter(|_| installation.addressed_by_ip).map(str::to_owned);
    let host =
        newest.map(|(_, host)| host).or_else(by_chart).unwrap_or_else(|| dns_name(installation, server));
    format!("{DESCRIPTION}{host}")
}

fn dns_name(installation: &Installation, server: &ServerPod) -> String {
    format!("{}.{}.{}.svc", server.name, installation.service, installation.namespace)
}

fn address(server: &ServerPod) -> Option<&str> {
    server.pod.found()?.ip.as_deref()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::areas::acl::fixture::healthy;

    const BY_NAME: &str = "Server Token for consul-server-2.consul-server.consul.svc";
    const BY_ADDRESS: &str = "Server Token for 10.0.0.2";

    /// The description for the third server, after tokens that were made in this order.
    fn after(descriptions: &[&str], addressed_by_ip: bool) -> String {
        let installation = Installation { addressed_by_ip, ..healthy().shared.installation };
        let token = |(create_index, text): (u64, &&str)| Token {
            create_index,
            ..Token::new(String::new(), text, "")
        };
        description(
            &installation,
            &installation.servers[2],
            &(0..).zip(descriptions).map(token).collect::<Vec<_>>(),
        )
    }

    #[test]
    fn the_newest_sibling_decides_the_form() {
        let (name, address) =
            ("Server Token for consul-server-0.consul-server.consul.svc", "Server Token for 10.9.9.9");
        assert_eq!(after(&[name], true), BY_NAME);
        assert_eq!(after(&[name, address], false), BY_ADDRESS);
        assert_eq!(
            after(&["Server Agent Token for consul-server-0"], false),
            "Server Token for consul-server-2"
        );
    }

    #[test]
    fn with_no_sibling_the_chart_decides() {
        let strangers = ["Server Token for other-server-0", "Bootstrap Token (Global Management)"];
        assert_eq!(after(&strangers, false), BY_NAME);
        assert_eq!(after(&strangers, true), BY_ADDRESS);
    }
}
