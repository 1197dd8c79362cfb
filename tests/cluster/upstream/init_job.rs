//! What the chart's own init Job leaves undone.

use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, Release, User};

fn accessors(consul: &Consul<'_>) -> Vec<Value> {
    consul.tokens().iter().map(|token| token["AccessorID"].clone()).collect()
}

/// The Job serves only the servers that DNS lists when it looks, so which it skips differs from run to run.
#[test]
fn after_a_plain_install_exactly_the_skipped_servers_are_healed_and_the_next_job_adopts_their_tokens() {
    let (namespace, chart) = (Namespace::new("plain"), Chart { tls: true, ..Chart::default() });
    let consul = Consul::of_release(Release::install(&namespace, "consul", chart.values().unwrap()), chart);
    let user = User::admin(&namespace);

    let skipped = (0..3).filter(|server| consul.acl_state()[2][server] == 0);
    let expected: Vec<_> =
        skipped.map(|server| format!("acl/server-token-missing consul-server-{server} repaired")).collect();
    assert_eq!(user.run("repair --yes -o json").exits(0).repairs(), expected);
    (0..3).for_each(|server| consul.await_write(server));

    let before = accessors(&consul);
    consul.conclude(&user);
    assert_eq!(accessors(&consul), before);
}

#[test]
fn servers_that_a_scale_up_adds_are_healed() {
    let namespace = Namespace::new("scaled-up");
    let mut consul = Consul::install(&namespace, Chart::default(), &[0, 1, 2]);
    namespace.run("scale statefulset consul-server --replicas 5");
    consul.chart.replicas = 5;
    consul.await_leader();
    (3..5).for_each(|server| consul.await_denial(server));
    let user = User::admin(&namespace);

    let repair = user.repairs_by_contract("--yes -n scaled-up", || consul.acl_state()).exits(0);
    assert_eq!(
        repair.repairs(),
        [3, 4].map(|n| format!("acl/server-token-missing consul-server-{n} repaired"))
    );
    (3..5).for_each(|server| consul.await_write(server));
    consul.assert_no_secret_in(&user.transcript());
    consul.release.unwrap().upgrade(json!({ "server": { "replicas": 5 } }));
}
