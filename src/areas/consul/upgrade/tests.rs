use std::rc::Rc;

use futures::FutureExt;
use serde_json::{Value, json};

use crate::audit::{Preview, PreviewBase, Selection, preview};
use crate::model::merged;

const KEYS: [&str; 2] =
    ["b2xkLW9sZC1vbGQtb2xkLW9sZC1vbGQtb2xkLW9sZC0=", "bmV3LW5ldy1uZXctbmV3LW5ldy1uZXctbmV3LW5ldy0="];

/// Three servers with ACLs. `values` may set `name`, `replicas`, `checksum`, `tag`, `gossip` (a Secret's name) and `config`.
fn render(values: &Value) -> Vec<Value> {
    let acl = json!({ "acl": { "enabled": true, "enable_token_persistence": true } });
    let values = merged(
        &json!({ "name": "consul-server", "replicas": 3, "tag": "1.16.2", "checksum": "", "config": acl }),
        values,
    );
    let labels = json!({ "component": "server", "hasDNS": "true", "release": "consul" });
    let flag = if values["gossip"].is_null() { "" } else { "-encrypt=${GOSSIP_KEY}" };
    let key = json!({ "name": "GOSSIP_KEY", "valueFrom": { "secretKeyRef": { "name": values["gossip"], "key": "key" } } });
    let container = json!({
        "name": "consul", "image": format!("registry:5000/consul:{}", values["tag"].as_str().unwrap()),
        "command": ["sh", "-c", format!("exec consul agent -config-dir=/consul/config {flag}")], "env": [key],
        "volumeMounts": [{ "name": "config", "mountPath": "/consul/config" }, { "name": "data", "mountPath": "/consul/data" }],
    });
    let pod = json!({ "containers": [container], "volumes": [{ "name": "config", "configMap": { "name": "config" } }] });
    let spec = json!({ "replicas": values["replicas"], "template": { "metadata": { "labels": labels, "annotations": { "checksum": values["checksum"] } }, "spec": pod }, "volumeClaimTemplates": [{ "metadata": { "name": "data" } }] });
    vec![
        json!({ "kind": "ConfigMap", "metadata": { "name": "config" }, "data": { "server.json": values["config"].to_string() } }),
        json!({ "kind": "StatefulSet", "metadata": { "name": values["name"], "labels": labels }, "spec": spec }),
    ]
}

fn judged(old: &[Value], new: &[Value]) -> String {
    let parse = |objects: &[Value]| {
        let text: Vec<String> = objects.iter().map(|object| format!("{object:#}")).collect();
        crate::documents::parse("f", &text.join("\n")).unwrap().into_iter().map(Rc::new).collect()
    };
    let selection = Selection { only: vec!["consul".parse().unwrap()], ..Selection::default() };
    let apply = Preview { manifests: parse(new), base: PreviewBase::Manifests(parse(old)) };
    let report = preview(crate::areas::ALL, &apply, &selection).now_or_never().unwrap().unwrap();
    assert!(report.findings.iter().all(|finding| finding.location.is_some()
        && !KEYS.iter().any(|key| json!(finding).to_string().contains(key))));
    let line = |finding: &crate::audit::Finding| {
        format!("{} {}", finding.severity, finding.code.name.trim_start_matches("consul/upgrade-"))
    };
    report.findings.iter().map(line).collect::<Vec<_>>().join(", ")
}

#[test]
fn each_hazard_is_found_beside_its_safe_look_alike() {
    let config = |config: Value| json!({ "config": config });
    let tls = |verifies: bool| {
        config(json!({ "tls": { "defaults": { "cert_file": "/a", "verify_outgoing": verifies } } }))
    };
    let verifying = |incoming: bool, outgoing: bool| {
        config(
            json!({ "encrypt": KEYS[0], "encrypt_verify_incoming": incoming, "encrypt_verify_outgoing": outgoing }),
        )
    };
    let (lenient, sending, strict) = (verifying(false, false), verifying(false, true), verifying(true, true));
    let unpersisted =
        |tokens: Value| config(json!({ "acl": { "enable_token_persistence": false, "tokens": tokens } }));
    let same = json!({});
    for (old, new, expected) in [
        (&same, &same, ""),
        (&same, &json!({ "name": "mesh-server" }), "error renamed"),
        (&same, &config(json!({ "datacenter": "east" })), "error datacenter"),
        (&same, &config(json!({ "datacenter": "DC1" })), ""),
        (&json!({ "gossip": "a" }), &json!({ "gossip": "b" }), "error gossip-key"),
        (&json!({ "gossip": "a" }), &json!({ "gossip": "a" }), ""),
        (&config(json!({ "encrypt": KEYS[0] })), &config(json!({ "encrypt": KEYS[1] })), "error gossip-key"),
        (&same, &json!({ "gossip": "a" }), "error gossip-key"),
        (&same, &lenient, ""),
        (&lenient, &sending, ""),
        (&sending, &strict, ""),
        (&strict, &sending, ""),
        (&same, &sending, "error gossip-key"),
        (&lenient, &strict, "error gossip-key"),
        (&strict, &lenient, "error gossip-key"),
        (&sending, &config(json!({ "encrypt": KEYS[1] })), "error gossip-key"),
        (&same, &json!({ "replicas": 1 }), "error quorum"),
        (&same, &json!({ "replicas": 2 }), ""),
        (&same, &json!({ "replicas": 2, "checksum": "2" }), "error quorum"),
        (&json!({ "replicas": 5 }), &same, ""),
        (&json!({ "replicas": 5, "checksum": "5" }), &same, "error quorum"),
        (&json!({ "replicas": 4, "checksum": "4" }), &same, "error quorum"),
        (&json!({ "replicas": 5, "checksum": "5" }), &json!({ "replicas": 4 }), ""),
        (&same, &json!({ "replicas": 5, "checksum": "5" }), ""),
        (&same, &tls(true), "error tls"),
        (&tls(true), &same, "error tls"),
        (&same, &tls(false), ""),
        (&tls(false), &tls(true), ""),
        (&same, &json!({ "tag": "1.9.17" }), "error downgrade"),
        (&same, &json!({ "tag": "1.16.1-ent" }), "warning downgrade"),
        (&same, &json!({ "tag": "1.16" }), ""),
        (&same, &json!({ "tag": "latest" }), ""),
        (&same, &unpersisted(json!({})), "error token-persistence"),
        (&same, &unpersisted(json!({ "agent": "a" })), ""),
        (&same, &unpersisted(json!({ "agent": "" })), "error token-persistence"),
        (&same, &config(json!({ "acl": { "enable_token_persistence": false }, "acl_agent_token": "a" })), ""),
    ] {
        assert_eq!(judged(&render(old), &render(new)), expected, "{old} to {new}");
    }
    assert_eq!(judged(&render(&same), &render(&same)[..1]), "error servers-removed");
    assert_eq!(judged(&[], &render(&same)), "");
}

#[test]
fn another_secret_with_the_same_key_is_no_change() {
    let with_secret = |name: &str| {
        let secret =
            json!({ "kind": "Secret", "metadata": { "name": name }, "stringData": { "key": KEYS[0] } });
        [render(&json!({ "gossip": name })), vec![secret]].concat()
    };
    assert_eq!(judged(&with_secret("a"), &with_secret("b")), "");
}
