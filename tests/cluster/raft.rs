//! Raft's voters against the pods.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_for, wait_until};

const LOST: &str = "consul/quorum-lost";
/// Gossip takes a while to miss the servers that are gone.
const ONE_LEFT: &str = "3 voters, 1 alive, 2 needed";

fn peers(consul: &Consul<'_>) -> Option<Value> {
    let configuration = consul.try_call(0, "GET", "operator/raft/configuration", &Value::Null)?;
    let mut peers: Vec<String> = configuration["Servers"]
        .as_array()?
        .iter()
        .map(|peer| format!("{} {}", peer["Node"].as_str().unwrap(), peer["Voter"]))
        .collect();
    peers.sort();
    Some(json!(peers))
}

fn set_autopilot(consul: &Consul<'_>, key: &str, value: Value) {
    let mut settings = crate::support::wait_for("autopilot", || {
        consul.try_call(0, "GET", "operator/autopilot/configuration", &Value::Null)
    });
    settings[key] = value;
    consul.put("operator/autopilot/configuration", &settings);
}

fn scale_to_one(consul: &Consul<'_>) {
    consul.namespace.run("scale sts/consul-server --replicas 1");
    wait_until("the others to go", || consul.uids().len() == 1);
}

#[test]
fn a_scale_down_in_one_step_is_taken_back_or_else_recovered_by_the_printed_peers_json() {
    let namespace = Namespace::new("quorum");
    let mut consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    let user = User::admin(&namespace);
    consul.await_margin();
    consul.put("kv/kept", &json!("yes"));
    // It could otherwise remove the server that stops first, before the second does.
    set_autopilot(&consul, "CleanupDeadServers", json!(false));
    scale_to_one(&consul);

    let doctor = user.await_finding_with("", LOST, ONE_LEFT).exits(1);
    assert_eq!(doctor.root_causes(), [LOST]);
    assert_eq!(doctor.finding("acl/no-leader")["causedBy"]["code"], LOST);
    assert_eq!(
        user.run("repair --yes --only consul -o json").exits(1).repairs(),
        [format!("{LOST} consul-server needs-consent")]
    );
    user.repairs_by_contract(&format!("-n quorum --only {LOST} --allow {LOST}"), || Value::Null).exits(0);
    consul.await_margin();
    user.run(&format!("undo --yes --allow {LOST}")).exits(3).says("leave 1 of the 2 voters");
    assert_eq!(consul.get("kv/kept?raw"), "yes");
    consul.conclude(&user);

    scale_to_one(&consul);
    namespace.run("delete pvc data-quorum-consul-server-1 data-quorum-consul-server-2");
    let doctor = user.await_finding_with("--only consul", LOST, ONE_LEFT);
    assert_eq!(doctor.findings(), [format!("{LOST} consul-server manual")]);
    let before = consul.uids();
    doctor.commands(LOST).iter().for_each(|command| drop(user.shell(command)));
    consul.chart.replicas = 1;
    wait_until("a new pod", || consul.uids().iter().any(|uid| !before.contains(uid)));
    consul.await_leader();
    assert_eq!(wait_for("the data", || consul.try_call(0, "GET", "kv/kept?raw", &Value::Null)), "yes");
    wait_until("a quiet audit", || user.run("doctor --only consul --fail-on info").exit == 0);
}

/// A server that no StatefulSet knows of, as on a VM.
fn outside_server(consul: &Consul<'_>) -> Value {
    let script = format!(
        "exec consul agent -server -node=vm -data-dir=/tmp/data -advertise=$(hostname -i) -retry-join={} \
         -hcl='disable_update_check=true acl {{ enabled=true default_policy=\"deny\" }}'",
        consul.address(0)
    );
    let container = json!({ "name": "vm", "image": "lab/consul:1", "command": ["sh", "-ec", script] });
    json!({ "apiVersion": "v1", "kind": "Pod", "metadata": { "name": "vm" }, "spec": { "containers": [container] } })
}

#[test]
fn a_server_elsewhere_is_healthy_until_it_dies_and_is_then_removed() {
    const DEAD: &str = "consul/peer-dead";
    let namespace = Namespace::new("dead-peer");
    let consul = Consul::install(&namespace, Chart { replicas: 2, ..Chart::default() }, &[0, 1]);
    let user = User::admin(&namespace);
    set_autopilot(&consul, "CleanupDeadServers", json!(false));
    namespace.apply(&[outside_server(&consul)]);
    wait_until("its vote", || {
        peers(&consul) == Some(json!(["consul-server-0 true", "consul-server-1 true", "vm true"]))
    });
    assert_eq!(user.run("doctor --only consul -o json").exits(0).all_findings(), [""; 0]);

    namespace.run("delete pod vm");
    let doctor =
        user.await_finding("--only consul", DEAD).exits(1).says("is no pod, and gossip reports it as failed");
    assert_eq!(doctor.says("vm (").findings(), [format!("{DEAD} consul-server opt-in")]);
    user.repairs_by_contract(&format!("-n dead-peer --only consul --allow {DEAD}"), || json!(peers(&consul)))
        .exits(0);
    assert_eq!(peers(&consul), Some(json!(["consul-server-0 true", "consul-server-1 true"])));
    consul.conclude(&user);
}

#[test]
fn a_server_that_is_never_promoted_and_servers_that_never_form_a_cluster_are_errors() {
    const NOT_VOTING: &str = "consul/server-not-voting";
    let namespace = Namespace::new("no-vote");
    let few = Chart {
        prefix: "few",
        manage_acls: false,
        extra_config: json!({ "bootstrap_expect": 3 }),
        ..Chart::lone()
    };
    namespace.apply(&few.render(&namespace.name));
    let consul = Consul::install(&namespace, Chart { replicas: 2, ..Chart::default() }, &[0, 1]);
    // Autopilot promotes only a server that it deems healthy.
    set_autopilot(&consul, "LastContactThreshold", json!("1ns"));
    namespace.run("scale sts/consul-server --replicas 3");
    wait_until("the third peer", || peers(&consul).is_some_and(|peers| peers.get(2).is_some()));
    let user = User::admin(&namespace);

    let doctor = user.await_finding("--only consul --subject sts/consul-server", NOT_VOTING).exits(1);
    assert_eq!(
        doctor.says("has no vote in Raft").findings(),
        [format!("{NOT_VOTING} consul-server-2 manual")]
    );
    assert_eq!(peers(&consul).unwrap()[2], "consul-server-2 false");
    let unformed = user.await_finding("--subject sts/few-server", NOT_VOTING).exits(1);
    assert_eq!(
        unformed.says("bootstrap_expect is 3, and the StatefulSet has 1 replica").root_causes(),
        [NOT_VOTING]
    );

    set_autopilot(&consul, "LastContactThreshold", json!("10s"));
    wait_until("a quiet audit", || {
        user.run("doctor --only consul --subject sts/consul-server --fail-on info").exit == 0
    });
}
