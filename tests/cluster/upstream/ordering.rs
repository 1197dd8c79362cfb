//! Reloads and rollouts as only the real chart and a newer Consul have them.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, wait_until};

fn findings(user: &User<'_>) -> Vec<String> {
    user.run("doctor --only ordering -o json").all_findings()
}

/// Waits until the repair is offered, since a dry run waits for nothing.
fn by_contract(user: &User<'_>, code: &str) {
    wait_until("the repair to be offered", || {
        findings(user).contains(&format!("{code} consul-server opt-in"))
    });
    let flags = format!("-n {} --only {code} --allow {code}", user.namespace.name);
    user.repairs_by_contract(&flags, || Value::Null).exits(0);
}

fn racks(consul: &Consul<'_>) -> [Value; 3] {
    consul.await_margin();
    [0, 1, 2].map(|server| consul.node_meta(server, "rack"))
}

fn in_rack(name: &str) -> Value {
    json!({ "node_meta": { "rack": name } })
}

fn values_in_rack(name: &str) -> Value {
    json!({ "server": { "extraConfig": crate::support::Release::config(in_rack(name)) } })
}

#[test]
fn servers_that_reload_by_themselves_are_left_to_it_until_that_fails() {
    let namespace = Namespace::new("auto-reload");
    let chart = Chart { tls: true, extra_config: json!({ "auto_reload_config": true }), ..Chart::lone() };
    let (consul, user) = (Consul::install(&namespace, chart, &[0]), User::admin(&namespace));

    consul.renew_certificate();
    consul.put_config(&in_rack("b"));
    assert!(findings(&user).iter().all(|finding| finding.ends_with(" manual")));
    wait_until("both", || consul.serves_stored_certificate(0) && consul.node_meta(0, "rack") == "b");
    assert_eq!(findings(&user), [""; 0]);

    consul.put_config(&json!({ "no_such_key": true }));
    wait_until("the reload to fail", || consul.log(0).contains("invalid config key"));
    let doctor = user.run("doctor --only ordering -o json").says("could not reload this config");
    assert_eq!(doctor.findings(), ["ordering/config-stale consul-server manual"]);
    consul.put_config(&in_rack("b"));
    assert_eq!(findings(&user), [""; 0]);
    consul.conclude(&user);
}

#[test]
fn extra_config_is_a_copy_that_no_reload_sees_and_a_restart_renews_the_certificate_too() {
    let namespace = Namespace::new("extra-config");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::default() }, &[0, 1, 2]);
    let user = User::admin(&namespace);
    consul.edit_extra_config(in_rack("b"));
    let mounted = "exec consul-server-0 -c consul -- cat /consul/tmp/extra-config/extra-from-values.json";
    wait_until("the kubelet to update the file", || namespace.run(mounted).contains("rack"));
    consul.reload(0);
    assert_eq!(consul.node_meta(0, "rack"), Value::Null);

    by_contract(&user, "ordering/config-stale");
    assert_eq!(racks(&consul), ["b"; 3]);
    assert_eq!(findings(&user), [""; 0]);
    consul.edit_extra_config(json!({}));
    consul.conclude(&user);

    // That upgrade has issued a certificate, and the config has changed back.
    by_contract(&user, "ordering/certificate-stale");
    assert_eq!(racks(&consul), [const { Value::Null }; 3]);
    assert!((0..3).all(|server| consul.serves_stored_certificate(server)));
    consul.conclude(&user);
}

#[test]
fn a_partition_is_lowered_one_server_at_a_time() {
    let namespace = Namespace::new("server-partition");
    let (consul, user) = (Consul::install(&namespace, Chart::default(), &[0, 1, 2]), User::admin(&namespace));
    let (release, mut values) = (consul.release.as_ref().unwrap(), values_in_rack("b"));
    values["server"]["updatePartition"] = json!(2);
    release.upgrade(values);

    by_contract(&user, "ordering/partition-held");
    assert_eq!(racks(&consul), ["b"; 3]);
    release.upgrade(json!({ "server": { "updatePartition": 0 } }));
    assert_eq!(findings(&user), [""; 0]);
    consul.assert_no_secret_in(&user.transcript());
}

#[test]
fn servers_that_wait_to_be_deleted_are_evicted() {
    let namespace = Namespace::new("server-on-delete");
    let (consul, user) = (Consul::install(&namespace, Chart::default(), &[0, 1, 2]), User::admin(&namespace));
    let strategy = json!({ "spec": { "updateStrategy": { "type": "OnDelete", "rollingUpdate": null } } });
    namespace.run(&format!("patch statefulset consul-server -p '{strategy}'"));
    consul.release.as_ref().unwrap().upgrade(values_in_rack("b"));

    by_contract(&user, "ordering/update-pending");
    assert_eq!(racks(&consul), ["b"; 3]);
    consul.conclude(&user);
}

/// With the chart's own `Parallel` the controller replaces such a pod itself, so the set is made anew as `OrderedReady`.
#[test]
fn a_server_of_a_reverted_template_is_evicted() {
    let namespace = Namespace::new("server-stuck");
    let (consul, user) = (Consul::install(&namespace, Chart::default(), &[0, 1, 2]), User::admin(&namespace));
    let remove_set = || namespace.run("delete statefulset consul-server --cascade=orphan");
    let mut set = namespace.get("statefulset/consul-server").unwrap();
    set["metadata"] = json!({ "name": "consul-server", "labels": set["metadata"]["labels"] });
    set["spec"]["podManagementPolicy"] = json!("OrderedReady");
    consul.await_margin();
    remove_set();
    let (mut broken, before) = (set.clone(), consul.uids());
    broken["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{ "configMapRef": { "name": "gone" } }]);
    namespace.apply(&[broken]);
    wait_until("a broken pod", || namespace.shows("pods", "CreateContainerConfigError"));
    namespace.apply(&[set]);

    by_contract(&user, "ordering/rollout-stuck");
    consul.await_margin();
    assert_eq!(consul.uids()[..2], before[..2]);
    remove_set();
    consul.conclude(&user);
}
