//! An audit with a token that Consul refuses. Its refusal of the peering list alone would outlast the timeout.

use serde_json::json;

use crate::support::{Chart, Consul, Namespace, User};

/// The requests that Consul answered with this status, each as `METHOD PATH`.
fn answered<'a>(trace: &'a str, status: &str) -> Vec<&'a str> {
    let request = |line: &'a str| line.split_once(" consul ")?.1.split_once(' ')?.1.split_once(status);
    trace.lines().filter_map(|line| Some(request(line)?.0.trim())).collect()
}

#[test]
fn a_wrong_weak_or_missing_token_is_named_and_no_server_is_called_slow() {
    let namespace = Namespace::new("bad-token");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let has_peering = consul.request(0, &consul.token, "GET", "peerings", &json!(null)).0 == 200;
    let user = User::admin(&namespace);
    let audit = |flags: &str, reason: &str| {
        let whole = user.run(&format!("doctor --observe 0 -o json {flags}"));
        assert!(!whole.stdout.contains("--request-timeout"), "{}", whole.stdout);
        let alone = user.run(&format!("doctor --only peering -o json {flags}"));
        if has_peering {
            assert_eq!(
                answered(&alone.exits(3).says(reason).stderr, " 403 ")
                    .iter()
                    .find(|one| one.contains("peerings")),
                None
            );
        } else {
            alone.exits(3).says("--only matched nothing");
        }
        whole
    };

    user.file("wrong", "0c5e0c5e-0000-4000-8000-000000000000");
    let wrong = audit("--consul-token-file wrong", "is not known to Consul");
    let refused = answered(&wrong.stderr, " 403 ");
    // Only a server's first question may go out before the token is known to be bad.
    let others = refused.iter().filter(|one| !one.contains("/v1/acl/token/self")).count();
    assert!(others < refused.len() && others <= 3, "{refused:?}");

    consul.put("acl/policy", &json!({ "Name": "agents", "Rules": r#"agent_prefix "" { policy = "read" }"# }));
    user.file("weak", consul.new_token("weak", "agents")["SecretID"].as_str().unwrap());
    audit("--consul-token-file weak", "lacks peering:read");

    namespace.run("delete secret consul-bootstrap-acl-token");
    audit("", "there is no Consul token");
}
