//! What consul-k8s has changed since 1.2. Each test names the first release with the change, and is written from
//! that release's source: none of them was run.

use serde_json::{Value, json};

use crate::areas::acl::fixture::*;
use crate::areas::acl::verdict;
use crate::consul::acl::consumer::{self, AclConsumer};
use crate::consul::acl::naming;

const METHOD: &str = "consul-k8s-component-auth-method";

fn consumer_of(component: &str, container: &Value) -> AclConsumer {
    let pod = json!({
        "metadata": { "name": "a", "labels": { "chart": "consul-helm", "release": "consul", "component": component } },
        "spec": { "serviceAccountName": format!("consul-{component}"), "containers": [container] },
    });
    consumer::of_pod(&healthy().installation, &serde_json::from_value(pod).unwrap()).unwrap()
}

fn methods(consumer: &AclConsumer) -> Vec<&str> {
    consumer.methods.iter().map(|method| method.name.as_str()).collect()
}

#[test]
fn under_chart_1_4_0_a_stopped_server_leaves_raft_and_the_rest_can_spare_none() {
    let mut consul = healthy();
    pod(&mut consul, 2).trouble = "Terminating".parse().ok();
    cut_off(&mut consul.servers[2], "the server is not running");
    found(&mut consul.raft).peers.pop();
    let report = report(&consul, &Selection::default());
    assert_eq!(lines(&report), NONE);
    assert_eq!(crate::testing::table(&report, "installations")[0]["failureTolerance"], 0);
}

#[test]
fn the_dns_proxy_of_chart_1_6_0_logs_in_as_a_component() {
    let args = ["-mode=dns-proxy", "-credential-type=login", &format!("-login-auth-method={METHOD}")];
    let proxy = consumer_of("dns-proxy", &json!({ "name": "dns-proxy", "args": args }));
    assert_eq!((methods(&proxy), proxy.service_account.as_str()), (vec![METHOD], "consul-dns-proxy"));
}

#[test]
fn the_cleanup_jobs_of_chart_1_6_1_are_not_expected_to_have_a_binding_rule() {
    let container = json!({ "name": "a", "env": [{ "name": "CONSUL_LOGIN_AUTH_METHOD", "value": METHOD }] });
    assert_eq!(methods(&consumer_of("sync-catalog-cleanup", &container)), NONE);
    assert_eq!(methods(&consumer_of("sync-catalog", &container)), [METHOD]);
}

#[test]
fn chart_1_8_13_gives_the_global_log_level_to_the_servers() {
    let mut consul = healthy();
    consul.installation.settings.log_level = Some("ERROR".into());
    assert_eq!(verdict::log_level(&consul, &consul.servers[0]), Some(Level::Error));
}

#[test]
fn under_chart_1_9_0_raft_puts_an_ipv6_address_in_brackets_and_the_init_job_does_not() {
    let mut consul = healthy();
    pod(&mut consul, 1).ip = Some("fd00:10:244::7".into());
    consul.installation.addressed_by_ip = true;
    let installation = &consul.installation;
    let server = installation.server_at("[fd00:10:244::7]:8300").unwrap();
    let description = naming::description(installation, server, &[]);
    assert_eq!(
        (server.name.as_str(), description.as_str()),
        ("consul-server-1", "Server Token for fd00:10:244::7")
    );
    assert!(naming::is_host_of(installation, server, naming::made_for(&description).unwrap()));
}

#[test]
fn the_injector_of_chart_2_0_0_needs_the_secret_that_its_flag_names() {
    let script = "exec consul-k8s-control-plane inject-connect \\\n  \
                  -global-config-acl-token-secret-name=consul-global-config-acl-token \\\n  \
                  -global-config-acl-token-secret-key=token";
    let injector = consumer_of("connect-injector", &json!({ "name": "a", "command": ["sh", "-ec", script] }));
    assert_eq!(injector.secrets.keys().collect::<Vec<_>>(), ["consul-global-config-acl-token"]);
}
