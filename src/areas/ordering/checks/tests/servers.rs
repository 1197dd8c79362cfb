//! Three Consul servers with config and certificates.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::areas::ordering::facts::{ConsulState, Facts, Program};
use crate::areas::ordering::fixture::*;
use crate::consul::quorum::Quorum;
use crate::inventory::certificates::fixture::Pair;
use crate::model::Reading;

/// Seconds ago: before the servers started, and since.
pub const OLD: u64 = 3 * HOUR;
pub const NEW: u64 = 600;

pub fn secret(name: &str, data: &Value, written: u64) -> Value {
    json!({ "kind": "Secret", "metadata": metadata(name, &json!({ "f:data": {} }), written), "stringData": data })
}

/// Three servers with a claim, and with each of these Secrets mounted under `/consul/tls`.
pub fn servers(flags: &str, env: &Value, mounted: &[&str]) -> Vec<Value> {
    let mut spec = consul_spec(&[]);
    let container = &mut spec["containers"][0];
    container["command"][2] = json!(format!("exec consul agent -config-dir=/consul/config {flags}"));
    container["env"] = env.clone();
    let mounts =
        mounted.iter().map(|name| json!({ "name": name, "mountPath": format!("/consul/tls/{name}") }));
    let data = json!({ "name": "data", "mountPath": "/consul/data" });
    container["volumeMounts"].as_array_mut().unwrap().extend(mounts.chain([data]));
    let volumes = mounted.iter().map(|name| json!({ "name": name, "secret": { "secretName": name } }));
    spec["volumes"].as_array_mut().unwrap().extend(volumes);
    let claims = json!({ "spec": { "volumeClaimTemplates": [{ "metadata": { "name": "data" } }] } });
    running(&consul(&spec).with(claims), "Ready")
}

pub fn config(settings: &Value, written: u64) -> Value {
    config_map("config", &json!({ "server.json": settings.to_string() }), written)
}

pub fn chart_tls() -> Value {
    json!({ "tls": {
        "internal_rpc": { "verify_incoming": true, "verify_server_hostname": true },
        "defaults": {
            "ca_file": "/consul/tls/ca/tls.crt",
            "cert_file": "/consul/tls/server/tls.crt", "key_file": "/consul/tls/server/tls.key",
        },
    }})
}

pub fn with_tls(settings: &Value, ca: &str, leaf: &Pair, written: u64) -> Vec<Value> {
    let more = vec![
        config(settings, OLD),
        secret("ca", &json!({ "tls.crt": ca }), OLD),
        secret("server", &json!({ "tls.crt": leaf.certificate, "tls.key": leaf.key }), written),
    ];
    [servers("", &json!([]), &["ca", "server"]), more].concat()
}

/// With a margin of quorum, on the day that the fixtures' certificates are made.
pub fn facts(objects: &[Value], change: impl Fn(&mut ConsulState)) -> Facts {
    let mut facts = workloads(objects).facts();
    let set = &mut found(&mut facts.sets)[0];
    set.read_at = Timestamp::now();
    let Program::Consul(consul) = &mut set.program else { panic!("not Consul") };
    let voters = (0..3).map(|n| format!("consul-server-{n}")).collect();
    consul.quorum =
        Reading::Found(Quorum { is_healthy: true, failure_tolerance: 1, voters, ..Quorum::default() });
    change(consul);
    facts
}
