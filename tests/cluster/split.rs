//! Servers that are not one cluster.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User};

#[test]
fn servers_that_elected_themselves_are_split_and_the_good_secret_is_left_alone() {
    let namespace = Namespace::new("split");
    let chart = Chart { replicas: 2, extra_config: json!({ "bootstrap_expect": 1 }), ..Chart::default() };
    let mut consul = Consul::start(&namespace, chart);
    consul.bootstrap_at(1);
    let user = User::admin(&namespace);

    let doctor = user.run("doctor -o json").exits(1);
    assert_eq!(doctor.all_findings(), ["consul/split consul-server manual"]);
    assert_eq!(doctor.verdicts(), ["unknown"; 2]);
    assert_eq!(doctor.report()["workloads"], json!([]), "only a finding of its own area lists a workload");
    doctor.says(
        "consul-server-1: led by consul-server-1, and knows the token from secret/consul-bootstrap-acl-token",
    );

    let allow = "--yes --allow acl/bootstrap-token-invalid -o json";
    assert_eq!(user.run(&format!("repair {allow}")).exits(1).repairs(), [""; 0]);
    user.run(&format!("repair {allow} --only acl")).exits(3).says("the servers follow different leaders");
    assert_eq!(namespace.secret("consul-bootstrap-acl-token", "token").as_ref(), Some(&consul.token));
    assert!(consul.try_call(0, "PUT", "acl/bootstrap", &Value::Null).is_some(), "server 0 was bootstrapped");
}
