//! What must hold under EMQX's real operators and under their double. The sets and pods are real in both.

use serde_json::{Value, json};

use crate::doubles::emqx::Order;
use crate::doubles::{Brokers, Operator};
use crate::support::{Namespace, Request, Trap, User, wait_until};

const ACL: &str = Brokers::ACL;
const AHEAD: &str = "ordering/config-ahead";
const REPAIR: &str = "repair --only ordering --allow ordering/config-ahead -o json";
const PATCH: &str = "PATCH /apis/apps.emqx.io";

/// What `doctor -f` finds in an apply of these objects.
pub fn foreseen(user: &User<'_>, objects: &[Value]) -> Vec<String> {
    let documents = objects.iter().map(|object| format!("---\n{}", serde_saphyr::to_string(object).unwrap()));
    user.file("next.yaml", &documents.collect::<Vec<_>>().concat());
    let outcome = user.run("doctor -f next.yaml -o json");
    assert_eq!(outcome.report()["unchecked"], json!([]));
    outcome.all_findings()
}

#[track_caller]
pub fn repair(user: &User<'_>, codes: &str) {
    user.repairs_by_contract(&format!("-n {} --allow {codes}", user.namespace.name), || Value::Null).exits(0);
}

pub fn the_deadlock_is_foreseen_found_and_broken(namespace: &Namespace, operator: impl Operator) {
    let brokers = Brokers::start(namespace, operator, &["core", "replicant"], None);
    let (user, wanted) = (User::admin(namespace), Brokers::config(Some(ACL)));
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);

    let (findings, requests) = user.recorded(|| foreseen(&user, &brokers.manifests(&wanted, &[ACL])));
    assert_eq!(findings, ["ordering/config-ahead mq manual"]);
    assert!(!requests.iter().any(Request::is_write));
    user.run("doctor -f next.yaml").exits(1);
    assert_eq!(foreseen(&user, &brokers.manifests(&Brokers::config(None), &[ACL])), [""; 0]);

    brokers.stall(&wanted);
    let found = user.run("doctor").exits(1).says("failed_to_read_acl_file").says("NOT ACCEPTED");
    assert_eq!(found.stdout.contains("ConfigMap names it already"), brokers.order() == Order::MapBeforePush);
    user.run("snapshot").exits(0);
    user.run("doctor --subject emqx/mq --only ordering/reference-missing").exits(0);
    assert_eq!(
        user.run("repair --yes -o json").exits(1).repairs(),
        ["ordering/config-ahead mq needs-consent"]
    );

    repair(&user, AHEAD);
    brokers.assert_in_force(&wanted, ACL);
    assert!(!user.transcript().contains(Brokers::PASSWORD));
    // Helm 4 applies like this, and would fail on a field that the repair still owned.
    let file = user.file("next.json", &brokers.manifests(&format!("{wanted}a = 1"), &[ACL])[1].to_string());
    namespace.run(&format!("apply --server-side -f {}", file.display()));
}

pub fn a_kill_in_each_phase_loses_nothing(namespace: &Namespace, operator: impl Operator) {
    kill_in_each_phase(namespace, operator, &Brokers::config(Some(ACL)));
}

pub fn a_kill_loses_nothing_of_a_config_too_large_for_the_journal(
    namespace: &Namespace,
    operator: impl Operator,
) {
    let wanted = format!("{}# {}\n", Brokers::config(Some(ACL)), "x".repeat(150_000));
    kill_in_each_phase(namespace, operator, &wanted);
}

fn kill_in_each_phase(namespace: &Namespace, operator: impl Operator, wanted: &str) {
    let brokers = Brokers::start(namespace, operator, &["core"], None);
    let (user, secrets) = (User::admin(namespace), namespace.run("get secrets -o name"));
    brokers.stall(wanted);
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
    assert_eq!(namespace.run("get secrets -o name"), secrets);
    assert!(!user.transcript().contains(Brokers::PASSWORD));
}

pub fn nothing_that_others_write_is_overwritten(namespace: &Namespace, operator: impl Operator) {
    let brokers = Brokers::start(namespace, operator, &["core"], None);
    let (user, wanted) = (User::admin(namespace), Brokers::config(Some(ACL)));
    brokers.stall(&wanted);
    namespace.run("label emqx/mq kustomize.toolkit.fluxcd.io/name=apps");
    user.run("repair --yes --allow ordering/config-ahead")
        .exits(1)
        .says("First commit")
        .says("Nothing was written");
    namespace.run("label emqx/mq kustomize.toolkit.fluxcd.io/name-");

    // So the repair is still waiting for the old pods to go when the edit comes.
    brokers.without_operator(|| {
        let trap = Trap::new(&user);
        let run = trap.run_until(&format!("{REPAIR} -n {}", namespace.name), PATCH);
        trap.release();
        namespace.run(r#"patch emqx/mq --type merge -p '{"spec": {"config": {"data": "theirs = 1"}}}'"#);
        assert_eq!(run.wait_with_output().unwrap().status.code(), Some(3));
    });

    user.run("repair --yes --allow ordering/config-ahead")
        .exits(1)
        .says("kubectl-patch has since written another");
    let resource = brokers.resource();
    assert_eq!(resource["spec"]["config"]["data"], "theirs = 1");
    let journal: Value =
        resource["metadata"]["annotations"]["aclctl/journal"].as_str().unwrap().parse().unwrap();
    assert_eq!(journal["wanted"], wanted);
}

/// An operator that makes the new set first lets its pods crash. Any other stops at the refused config.
pub fn a_moved_mount_is_found_and_its_way_out_works(namespace: &Namespace, operator: impl Operator) {
    const MOVED: &str = "/opt/emqx/data/moved";
    let brokers = Brokers::start(namespace, operator, &["core"], Some(ACL));
    let (user, wanted) = (User::admin(namespace), Brokers::config(Some(MOVED)));
    let (moved, has_crashing_set) =
        (brokers.manifests(&wanted, &[MOVED]), brokers.order() == Order::WorkloadsFirst);
    namespace.apply(&moved);
    if has_crashing_set {
        wait_until("a new pod to crash", || namespace.shows("pods", "CrashLoopBackOff"));
    } else {
        brokers.await_refusal();
    }
    let found = user.run("doctor -o json").exits(1);
    let code = if has_crashing_set { "ordering/config-behind" } else { AHEAD };
    assert_eq!(found.findings(), [format!("{code} mq manual")]);

    let command = found.json()["findings"][0]["repair"]["commands"][0].as_str().unwrap().to_owned();
    namespace.run(command.strip_prefix("kubectl --context=lab ").unwrap());
    let codes: &[&str] = if has_crashing_set {
        wait_until("the third set", || brokers.condition() == "Available");
        brokers.await_refusal();
        &["ordering/set-abandoned", AHEAD]
    } else {
        &[AHEAD]
    };
    let expected: Vec<String> = codes.iter().map(|code| format!("{code} mq opt-in")).collect();
    let mut findings = user.run("doctor -o json").all_findings();
    findings.sort_by_key(|finding| finding.starts_with(AHEAD));
    assert_eq!(findings, expected);
    repair(&user, &codes.join(","));

    assert_eq!(foreseen(&user, &moved), [""; 0]);
    namespace.apply(&moved);
    wait_until("the old mount to go", || !namespace.shows("pods", ACL));
    brokers.await_rest();
    brokers.assert_in_force(&wanted, MOVED);
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
}

pub fn a_rehearsal_outlives_a_write_by_someone_else(namespace: &Namespace, operator: impl Operator) {
    let brokers = Brokers::start(namespace, operator, &["core"], None);
    brokers.stall(&Brokers::config(Some(ACL)));
    let (user, name) = (User::admin(namespace), &namespace.name);
    let trap = Trap::new(&user);

    // The repair looks at the sets before its first patch, and again after it.
    let look =
        format!("GET /apis/apps/v1/namespaces/{name}/statefulsets?limit=500&labelSelector=apps.emqx.io");
    trap.let_pass(&look);
    let run = trap.run_until(&format!("{REPAIR} -n {name} --dry-run --request-timeout 0"), &look);
    namespace.run("label emqx/mq team=a");
    trap.release();
    let output = run.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

/// Only some operators take an empty config for none. `doctor -f` must tell which this one is.
pub fn a_first_config_is_pushed_unless_foreseen(namespace: &Namespace, operator: impl Operator) {
    const FIRST: &str = "mqtt.max_inflight = 8";
    let brokers = Brokers::start_empty(namespace, operator);
    let user = User::admin(namespace);
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
    let findings = foreseen(&user, &brokers.manifests(FIRST, &[]));

    brokers.apply_until_recorded(FIRST);
    let is_pushed = brokers.config_in(&brokers.pods()[0]).contains("max_inflight");
    assert_eq!(findings.concat(), if is_pushed { "" } else { "ordering/config-not-pushed mq manual" });
}

/// A template that cannot start, and then its correction.
pub fn a_set_that_never_came_up_is_retired_with_no_warning(namespace: &Namespace, operator: impl Operator) {
    let brokers = Brokers::start(namespace, operator, &["core"], None);
    let (user, mut manifests) = (User::admin(namespace), brokers.manifests(&Brokers::config(None), &[ACL]));
    let corrected = manifests.clone();
    manifests[1]["spec"]["coreTemplate"]["spec"]["command"] = json!(["false"]);
    namespace.apply(&manifests);
    wait_until("a new pod to crash", || namespace.shows("pods", "CrashLoopBackOff"));

    namespace.apply(&corrected);
    wait_until("both earlier sets to go", || {
        user.run("doctor --fail-on warning").exits(0);
        brokers.condition() == "Ready" && brokers.pods().len() == 1
    });
    assert_eq!(user.run("doctor -o json").exits(0).all_findings(), [""; 0]);
}
