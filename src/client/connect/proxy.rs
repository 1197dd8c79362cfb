//! Which proxy kubectl would use.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;

/// The cluster's own `proxy-url` wins, whatever `NO_PROXY` says. The variables never apply to loopback.
pub fn choose(
    server: &Uri,
    own: Option<&str>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, String> {
    let either = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .find_map(|name| variable(name).filter(|value| !value.is_empty()))
    };
    let exempt = either("no_proxy").unwrap_or_default();
    let shared = either(&format!("{}_proxy", server.scheme_str().unwrap_or("https")))
        .filter(|_| !is_exempt(server, &exempt));
    let Some(proxy) = own.filter(|url| !url.is_empty()).map(str::to_owned).or(shared) else {
        return Ok(None);
    };
    let url = if proxy.contains("://") { proxy.parse() } else { format!("http://{proxy}").parse() };
    // The URL may hold a password.
    url.map(Some).map_err(|_| "has a proxy that is no URL".to_owned())
}

fn is_exempt(server: &Uri, list: &str) -> bool {
    let port = format!(
        ":{}",
        server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 })
    );
    // Go also takes `*.example.com`, and an entry with a port.
    let entries = list.split(',').map(str::trim).map(|entry| entry.strip_suffix(&port).unwrap_or(entry));
    let entries: Vec<&str> = entries.map(|entry| entry.strip_prefix("*.").unwrap_or(entry)).collect();
    let matcher =
        Matcher::builder().all("http://proxy").no(format!("localhost,127.0.0.0/8,::1,{}", entries.join(",")));
    entries.contains(&"*") || matcher.build().intercept(server).is_none()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_rules_are_those_of_go() {
        for (server, own, variables, expected) in [
            ("https://api.test", None, "HTTPS_PROXY=p:1", Some("http://p:1/")),
            ("https://api.test", None, "https_proxy=socks5://p:1 HTTPS_PROXY=", Some("socks5://p:1/")),
            ("https://api.test", None, "HTTP_PROXY=p:1", None),
            ("http://api.test", None, "HTTP_PROXY=p:1", Some("http://p:1/")),
            ("https://127.0.0.1:6443", None, "HTTPS_PROXY=p:1", None),
            ("https://[::1]:6443", None, "HTTPS_PROXY=p:1", None),
            ("https://10.1.2.3", None, "HTTPS_PROXY=p:1 NO_PROXY=<odd>,10.0.0.0/8", None),
            ("https://10.1.2.3", None, "HTTPS_PROXY=p:1 NO_PROXY=*", None),
            ("https://api.test:6443", None, "HTTPS_PROXY=p:1 no_proxy=*.test:6443", None),
            ("https://api.test:6443", None, "HTTPS_PROXY=p:1 NO_PROXY=api.test:1,est", Some("http://p:1/")),
            ("https://127.0.0.1", Some("http://own:1"), "HTTPS_PROXY=p:1 NO_PROXY=*", Some("http://own:1/")),
        ] {
            let variable = |name: &str| {
                variables
                    .split(' ')
                    .find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
                    .map(str::to_owned)
            };
            let chosen = super::choose(&server.parse().unwrap(), own, variable).unwrap();
            assert_eq!(chosen.map(|url| url.to_string()).as_deref(), expected, "{server} {variables}");
        }
    }
}
