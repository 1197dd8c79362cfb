//! An audit reads each thing once, and only what its checks need: by the API server's audit log, and by `-v`.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::{Chart, Consul, Namespace, Request, User, wait_until};

fn repeated<'a>(requests: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    requests.into_iter().filter(|request| !seen.insert(*request)).collect()
}

/// Port-forwards are connections, not reads.
fn reads(requests: &[Request]) -> impl Iterator<Item = &str> {
    let reads = requests.iter().filter(|request| request.resource != "pods/portforward");
    reads.filter(|request| request.verb != "create").map(|request| request.uri.as_str())
}

/// Each as `POD METHOD PATH STATUS`.
fn consul_requests(trace: &str) -> Vec<&str> {
    trace.lines().filter_map(|line| Some(line.split_once(" consul ")?.1.rsplit_once(" in ")?.0)).collect()
}

fn lists_of(requests: &[Request], resource: &str) -> usize {
    requests.iter().filter(|request| request.verb == "list" && request.resource == resource).count()
}

fn assert_reads_once(name: &str, chart: Chart) {
    let namespace = Namespace::new(name);
    let consul = Consul::install(&namespace, chart, &[0, 1, 2]);
    consul.put("acl/policy", &json!({ "Name": "sync-token", "Rules": r#"operator = "read""# }));
    let token = consul.new_token("sync-token Token", "sync-token");
    namespace.put_secret("consul-sync-acl-token", "token", token["SecretID"].as_str().unwrap());
    namespace.deploy("sync", &json!({ "envFrom": [{ "secretRef": { "name": "consul-sync-acl-token" } }] }));
    let user = User::admin(&namespace);
    wait_until("a first look to decide", || user.run("doctor --observe 0").exit == 0);

    let (doctor, requests) = user.recorded(|| user.run("doctor --observe 0").exits(0));
    assert_eq!(repeated(reads(&requests)), [""; 0]);
    // All StatefulSets, Consul's and those of other charts; the pods of the first two, of the mesh, and of the namespace.
    assert_eq!([lists_of(&requests, "statefulsets"), lists_of(&requests, "pods")], [3, 4]);
    let asked = consul_requests(&doctor.stderr);
    assert_eq!(repeated(asked.iter().copied()), [""; 0]);
    assert_eq!(asked.iter().filter(|request| request.contains("/v1/status/leader")).count(), 3, "{asked:?}");

    let (doctor, requests) = user.recorded(|| user.run("doctor --only consul").exits(0));
    // Each server's leader, the leader's Raft peers and members, its confirmation, and the datacenters.
    assert_eq!(consul_requests(&doctor.stderr).len(), 7, "{}", doctor.stderr);
    let is_unneeded = |uri: &&str| {
        let is_wide_list = uri.ends_with("limit=500") && !uri.contains("/poddisruptionbudgets");
        uri.contains("server-0/log?") || uri.contains("sync-acl-token") || is_wide_list
    };
    assert_eq!(reads(&requests).find(is_unneeded), None);

    let (_, requests) = user.recorded(|| user.run("doctor --only ordering/reference-missing").exits(0));
    assert!(!requests.iter().any(|request| request.resource.starts_with("pods/")), "{requests:?}");
}

#[test]
fn a_healthy_audit_reads_each_thing_once() {
    assert_reads_once("once", Chart::default());
}

#[test]
fn a_healthy_audit_reads_each_thing_once_over_tls() {
    assert_reads_once("once-tls", Chart { tls: true, ..Chart::default() });
}

#[test]
fn a_dry_run_reads_the_token_once_for_each_audit_and_each_repair() {
    let namespace = Namespace::new("once-dry");
    let consul = Consul::install(&namespace, Chart::default(), &[0, 1]);
    consul.await_denial(2);
    let user = User::admin(&namespace);

    let (repair, requests) = user.recorded(|| user.run("repair --dry-run --observe 0 -o json"));
    assert_eq!(repair.repairs(), ["acl/server-token-missing consul-server-2 rehearsed"]);
    let of_token = requests.iter().filter(|request| request.name == "consul-bootstrap-acl-token");
    assert_eq!(of_token.count(), 3, "{}", repair.stderr);
    assert!(reads(&requests).count() + consul_requests(&repair.stderr).len() < 130, "{}", repair.stderr);
}

#[test]
fn a_refused_wide_list_of_pods_costs_no_verdict_on_consul() {
    let namespace = Namespace::new("once-narrow");
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    consul.await_denial(0);
    let user = User::with_rules(&namespace, "narrow", &["get,list,create *"]);
    namespace.run("delete clusterrole,clusterrolebinding once-narrow --ignore-not-found");
    namespace.run("create clusterrole once-narrow --verb list --resource statefulsets");
    namespace.run(&format!(
        "create clusterrolebinding once-narrow --clusterrole once-narrow --user {}",
        user.name
    ));

    // Other tests' installations are in scope too, and are refused.
    let doctor = || user.finish(&mut user.command("doctor -A --observe 0 -o json"));
    let (doctor, requests) = user.recorded(doctor);
    assert!(requests.iter().any(|request| request.uri.starts_with("/api/v1/pods?") && request.status == 403));
    let findings = doctor.report()["findings"].as_array().unwrap().clone();
    let own = findings.iter().filter(|finding| finding["subject"]["namespace"] == "once-narrow");
    assert!(
        own.map(|finding| &finding["code"]).any(|code| code == "acl/server-token-missing"),
        "{findings:?}"
    );
}
