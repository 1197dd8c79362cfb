//! EMQX's config against its mounts. The operator is a double; the sets and pods are real.

use std::sync::atomic::Ordering;

use serde_json::{Value, json};

use crate::doubles::Brokers;
use crate::doubles::emqx::{ACCEPTED, Order};
use crate::support::{Namespace, Trap, User, wait_until};

const ACL: &str = Brokers::ACL;
const REPAIR: &str = "repair --only ordering --allow ordering/config-ahead -o json";
const PATCH: &str = "PATCH /apis/apps.emqx.io";

fn as_file(objects: &[Value]) -> String {
    objects
        .iter()
        .map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap()))
        .collect::<Vec<_>>()
        .concat()
}

#[test]
fn with_one_set_the_deadlock_is_foreseen_found_and_broken() {
    let namespace = Namespace::new("emqx-one-set");
    let brokers = Brokers::start(&namespace, Order::ConfigFirst, &["core", "replicant"], None);
    let (user, wanted) = (User::admin(&namespace), Brokers::config(Some(ACL)));
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);

    user.file("both.yaml", &as_file(&brokers.manifests(&wanted, &[ACL])));
    user.file("mount.yaml", &as_file(&brokers.manifests(&Brokers::config(None), &[ACL])));
    let (foreseen, requests) = user.recorded(|| user.run("doctor -f both.yaml -o json").exits(1));
    assert_eq!(foreseen.all_findings(), ["ordering/config-ahead mq manual"]);
    assert!(!requests.iter().any(crate::support::Request::is_write));
    assert_eq!(user.run("doctor -f mount.yaml -o json").exits(0).all_findings(), [""; 0]);

    brokers.stall(&wanted);
    assert_eq!((brokers.condition(), brokers.pods().len()), (json!("Ready"), 2));
    user.run("doctor").exits(1).says("failed_to_read_acl_file").says("NOT ACCEPTED");
    user.run("snapshot").exits(0);
    user.run("doctor --subject emqx/mq --only ordering/reference-missing").exits(0);
    assert_eq!(
        user.run("repair --yes -o json").exits(1).repairs(),
        ["ordering/config-ahead mq needs-consent"]
    );

    user.repairs_by_contract(&format!("-n {} --allow ordering/config-ahead", namespace.name), || Value::Null)
        .exits(0);
    brokers.assert_in_force(&wanted, ACL);
    assert!(!user.transcript().contains(Brokers::PASSWORD));
    // Helm 4 applies like this, and would fail on a field that the repair still owned.
    let file = user.file("next.json", &brokers.manifests(&format!("{wanted}a = 1"), &[ACL])[1].to_string());
    namespace.run(&format!("apply --server-side -f {}", file.display()));
}

fn survives_a_kill_in_each_phase(namespace: &Namespace, order: Order, wanted: &str, pods: usize) {
    let brokers = Brokers::start(namespace, order, &["core"], None);
    let user = User::admin(namespace);
    brokers.stall(wanted);
    assert_eq!(brokers.pods().len(), pods);
    assert_eq!(user.run("doctor -o json").exits(1).findings(), ["ordering/config-ahead mq opt-in"]);

    let (trap, repair) = (Trap::new(&user), format!("{REPAIR} -n {}", namespace.name));
    for config in [&Brokers::config(None), wanted] {
        trap.kill_after(&repair, PATCH);
        assert!(brokers.resource()["spec"]["config"]["data"] == config);
        assert!(
            user.run("doctor -o json").exits(1).findings()[0].starts_with("ordering/repair-unfinished mq")
        );
    }
    assert_eq!(user.run(REPAIR).exits(0).repairs(), ["ordering/repair-unfinished mq repaired"]);
    brokers.assert_in_force(wanted, ACL);
    assert_eq!(namespace.run("get secrets -o name"), "");
    assert!(!user.transcript().contains(Brokers::PASSWORD));
}

#[test]
fn with_one_set_a_kill_in_each_phase_loses_nothing_even_of_a_config_too_large_for_the_journal() {
    let wanted = format!("{}# {}\n", Brokers::config(Some(ACL)), "x".repeat(150_000));
    survives_a_kill_in_each_phase(&Namespace::new("emqx-kill-one"), Order::ConfigFirst, &wanted, 1);
}

#[test]
fn with_two_sets_a_kill_in_each_phase_loses_nothing() {
    survives_a_kill_in_each_phase(
        &Namespace::new("emqx-kill-two"),
        Order::WorkloadsFirst,
        &Brokers::config(Some(ACL)),
        2,
    );
}

#[test]
fn neither_a_sync_tool_nor_an_edit_by_someone_else_is_overwritten() {
    let namespace = Namespace::new("emqx-others");
    let brokers = Brokers::start(&namespace, Order::ConfigFirst, &["core"], None);
    let (user, wanted) = (User::admin(&namespace), Brokers::config(Some(ACL)));
    brokers.stall(&wanted);
    namespace.run("label emqx/mq kustomize.toolkit.fluxcd.io/name=apps");
    user.run("repair --yes --allow ordering/config-ahead")
        .exits(1)
        .says("First commit")
        .says("Nothing was written");
    namespace.run("label emqx/mq kustomize.toolkit.fluxcd.io/name-");

    brokers.operator.lingers.store(true, Ordering::Relaxed);
    let trap = Trap::new(&user);
    let run = trap.run_until(&format!("{REPAIR} -n {}", namespace.name), PATCH);
    trap.release();
    namespace.run(r#"patch emqx/mq --type merge -p '{"spec": {"config": {"data": "theirs = 1"}}}'"#);
    assert_eq!(run.wait_with_output().unwrap().status.code(), Some(3));
    brokers.operator.lingers.store(false, Ordering::Relaxed);

    user.run("repair --yes --allow ordering/config-ahead")
        .exits(1)
        .says("kubectl-patch has since written another");
    let resource = brokers.resource();
    assert_eq!(resource["spec"]["config"]["data"], "theirs = 1");
    let journal: Value =
        resource["metadata"]["annotations"]["aclctl/journal"].as_str().unwrap().parse().unwrap();
    assert_eq!(journal["wanted"], wanted);
}

#[test]
fn the_mirror_image_is_found_and_its_way_out_works() {
    const MOVED: &str = "/opt/emqx/data/moved";
    let namespace = Namespace::new("emqx-mirror");
    let brokers = Brokers::start(&namespace, Order::WorkloadsFirst, &["core"], Some(ACL));
    let (user, wanted) = (User::admin(&namespace), Brokers::config(Some(MOVED)));
    let moved = brokers.manifests(&wanted, &[MOVED]);
    namespace.apply(&moved);
    wait_until("a new pod to crash", || namespace.run("get pods").contains("CrashLoopBackOff"));
    let found = user.run("doctor -o json").exits(1);
    assert_eq!(found.findings(), ["ordering/config-behind mq manual"]);

    let command = found.json()["findings"][0]["repair"]["commands"][0].as_str().unwrap().to_owned();
    namespace.run(command.strip_prefix("kubectl --context=lab ").unwrap());
    wait_until("the third set", || brokers.condition() == "Available");
    let findings = ["ordering/set-abandoned mq opt-in", "ordering/config-ahead mq opt-in"];
    assert_eq!(user.run("doctor -o json").all_findings(), findings);
    user.repairs_by_contract(
        &format!("-n {} --allow ordering/set-abandoned,ordering/config-ahead", namespace.name),
        || Value::Null,
    )
    .exits(0);

    user.file("moved.yaml", &as_file(&moved));
    user.run("doctor -f moved.yaml").exits(0);
    namespace.apply(&moved);
    wait_until("the old mount to go", || !namespace.run("get pods -o json").contains(ACL));
    brokers.await_rest();
    brokers.assert_in_force(&wanted, MOVED);
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
}

#[test]
fn a_rehearsal_of_several_patches_outlives_a_write_by_someone_else() {
    let namespace = Namespace::new("emqx-busy");
    let brokers = Brokers::start(&namespace, Order::ConfigFirst, &["core"], None);
    brokers.stall(&Brokers::config(Some(ACL)));
    let user = User::admin(&namespace);
    let trap = Trap::new(&user);

    // The repair looks at the sets before its first patch, and again after it.
    let look = "GET /apis/apps/v1/namespaces/emqx-busy/statefulsets?limit=500&labelSelector=apps.emqx.io";
    trap.let_pass(look);
    let run = trap.run_until(&format!("{REPAIR} -n emqx-busy --dry-run --request-timeout 0"), look);
    namespace.run("label emqx/mq team=a");
    trap.release();
    let output = run.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
fn under_operator_2_3_an_unpushed_config_a_stripped_port_and_the_deadlock_are_each_told() {
    let namespace = Namespace::new("emqx-2-3");
    let brokers = Brokers::start_empty(&namespace);
    let (user, plain, wanted) = (User::admin(&namespace), Brokers::config(None), Brokers::config(Some(ACL)));
    let in_force = || brokers.operator.in_force.lock().unwrap().clone();
    let foreseen = |config: &str, folders: &[&str]| {
        user.file("next.yaml", &as_file(&brokers.manifests(config, folders)));
        user.run("doctor -f next.yaml -o json").all_findings()
    };
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
    assert_eq!(foreseen(&plain, &[]), ["ordering/config-not-pushed mq manual"]);
    assert_eq!(foreseen(&wanted, &[ACL]), [""; 0], "new pods would boot with it");

    // The order that the finding gives.
    brokers.apply_until_recorded("# no settings");
    assert_eq!((in_force(), foreseen(&plain, &[])), (String::new(), vec![]));
    brokers.apply_until_recorded(&plain);
    assert_eq!(in_force(), plain);

    namespace.apply(
        &brokers.manifests(&format!("{plain}mqtt.max_inflight = 8\ndashboard.listeners.http.bind = 80"), &[]),
    );
    wait_until("the rest of it", || {
        brokers.resource()["metadata"]["annotations"][ACCEPTED].as_str().unwrap().contains("max_inflight")
    });
    user.run("doctor --fail-on warning")
        .exits(1)
        .says("PartialConfigUpdate")
        .says("dashboard.listeners.http.bind");

    brokers.apply_until_recorded(&plain);
    brokers.stall(&wanted);
    user.run("doctor").exits(1).says("the ConfigMap names it already");
    user.repairs_by_contract(&format!("-n {} --allow ordering/config-ahead", namespace.name), || Value::Null)
        .exits(0);
    brokers.assert_in_force(&wanted, ACL);
    assert!(!user.transcript().contains(Brokers::PASSWORD));
}
