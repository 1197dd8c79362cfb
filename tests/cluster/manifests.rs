//! What `manifest` prints, put to use. The peering tests do the same for their area.

use serde_json::{Value, json};

use crate::doubles::Brokers;
use crate::doubles::emqx::Order;
use crate::support::{Chart, Consul, Kubeadm, Namespace, Scope, Trap, User, wait_for, wait_until};

const BOTH: &[Scope] = &[Scope::Cluster, Scope::Namespace];

/// The secret of a token that has only what `manifest consul-policy FLAGS` prints.
fn token_with_policy(consul: &Consul<'_>, user: &User<'_>, name: &str, flags: &str) -> String {
    let rules = user.run(&format!("manifest consul-policy {flags}")).exits(0).stdout;
    consul.put("acl/policy", &json!({ "Name": name, "Rules": rules }));
    consul.new_token(name, name)["SecretID"].as_str().unwrap().to_owned()
}

/// The rights in a role that are more than reads, as `verb resource`, and `by-name` where it is limited so.
fn beyond_reading(user: &User<'_>, flags: &str) -> Vec<String> {
    let role = user
        .finish(&mut user.command(&format!("manifest rbac {flags} -o json")))
        .exits(0)
        .stdout
        .parse::<Value>()
        .unwrap();
    let mut rights = Vec::new();
    for rule in role["rules"].as_array().unwrap() {
        let words = |key: &str| rule[key].as_array().unwrap().iter().map(|word| word.as_str().unwrap());
        let limit = if rule["resourceNames"][0].is_string() { " by-name" } else { "" };
        for resource in words("resources") {
            // A GET of most subresources, such as exec, is no read.
            let is_plain = resource == "pods/log" || !resource.contains(['/', '*']);
            let verbs = words("verbs").filter(|verb| !(is_plain && ["get", "list", "watch"].contains(verb)));
            rights.extend(verbs.map(|verb| format!("{verb} {resource}{limit}")));
        }
    }
    rights
}

#[test]
fn no_role_allows_more_than_it_says() {
    let namespace = Namespace::new("rights");
    let user = User::admin(&namespace);
    let reader = ["get pods/portforward", "create pods/portforward", "create subjectaccessreviews"];
    assert_eq!(beyond_reading(&user, ""), reader);
    assert_eq!(beyond_reading(&user, "-n a"), reader[..2]);
    for right in ["--repair", "--repair -n a"].into_iter().flat_map(|flags| beyond_reading(&user, flags)) {
        let is_fair = match right.split(' ').collect::<Vec<_>>()[..] {
            ["bind" | "escalate" | "patch", _, "by-name"] | [_, "pods/portforward"] => true,
            ["create" | "patch", resource] => !resource.starts_with("pods") && !resource.contains('*'),
            _ => false,
        };
        assert!(is_fair, "{right}");
    }

    // With nothing to find, the audit asks whether the namespace exists.
    assert_eq!(user.audits_with_roles("-n rights", &[Scope::Namespace, Scope::Cluster]), [""; 0]);
    namespace.put_secret("kept", "key", "value");
    for write in ["create configmap new", "label secret kept a=b", "delete secret kept"] {
        let line = format!("{write} --dry-run=server");
        assert_eq!(namespace.try_run(&format!("{line} --as {}", user.name)), None, "{write}");
        namespace.run(&line);
    }
}

#[test]
fn the_roles_and_policies_suffice_for_consul_acls() {
    let namespace = Namespace::new("rights-acl");
    let consul = Consul::install(&namespace, Chart { tls: true, ..Chart::lone() }, &[]);
    consul.put(
        "acl/policy",
        &json!({ "Name": "client-token", "Rules": r#"node_prefix "" { policy = "read" }"# }),
    );
    let script = "sleep 3600 # acl-init -secret-name=\"consul-client-acl-token\"";
    namespace.deploy("client", &json!({ "command": ["sh", "-c", script] }));
    let user = User::admin(&namespace);
    user.file("reader", &token_with_policy(&consul, &user, "reader", ""));
    user.file("writer", &token_with_policy(&consul, &user, "writer", "--repair"));
    consul.await_denial(0);

    let expected = [
        "acl/server-token-missing consul-server-0 safe",
        "acl/component-token-missing consul-client-acl-token safe",
    ];
    assert_eq!(user.audits_with_roles("-n rights-acl", BOTH), expected);
    let by_policy = user.run("doctor --consul-token-file reader -o json").exits(1);
    assert_eq!(by_policy.report()["unchecked"], json!([]));
    assert_eq!(by_policy.all_findings(), expected);

    user.take_repair_role(Scope::Namespace);
    let before = consul.acl_state();
    assert_ne!(user.run("repair --yes --consul-token-file reader").exit, 0);
    assert_eq!(consul.acl_state(), before, "the read-only policy allowed a write");
    let (repair, requests) = user.recorded(|| user.run("repair --yes --consul-token-file writer -o json"));
    assert_eq!(repair.exits(0).repairs(), expected.map(|finding| finding.replace("safe", "repaired")));
    assert!(requests.iter().all(|request| request.status != 403), "{requests:?}");
    assert!(consul.accepts(0, &namespace.secret("consul-client-acl-token", "token").unwrap()));

    // A healthy server is judged by other reads than a faulty one.
    let healthy = user.run("doctor --prove --consul-token-file reader -o json").exits(0);
    assert_eq!(healthy.verdicts(), ["working"]);
}

#[test]
fn the_roles_suffice_for_ordering() {
    let namespace = Namespace::new("rights-ordering");
    let brokers = Brokers::start(&namespace, Order::ConfigFirst, &["core", "replicant"], None);
    let (user, wanted) = (User::admin(&namespace), Brokers::config(Some(Brokers::ACL)));
    brokers.stall(&wanted);
    assert_eq!(user.audits_with_roles("-n rights-ordering", BOTH), ["ordering/config-ahead mq opt-in"]);

    // The one safe repair of this area finishes what an administrator has begun.
    let starter = User::with_rules(&namespace, "starter", &["* *"]);
    Trap::new(&starter)
        .kill_after("repair -n rights-ordering --allow ordering/config-ahead", "PATCH /apis/apps.emqx.io");
    let left = user.run("doctor -o json").exits(1);
    assert_eq!(left.findings(), ["ordering/repair-unfinished mq safe"]);
    assert_eq!(left.report()["unchecked"], json!([]));
    user.take_repair_role(Scope::Namespace);
    assert_eq!(
        user.run("repair --yes -o json").exits(0).repairs(),
        ["ordering/repair-unfinished mq repaired"]
    );
    brokers.assert_in_force(&wanted, Brokers::ACL);
}

#[test]
fn the_cluster_roles_suffice_for_kubeadm() {
    let kubeadm = Kubeadm::initialised("rights");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    kubeadm.add_api_server_pod();
    system.run("label node lab-node node-role.kubernetes.io/control-plane-");
    system.run("delete configmap cluster-info -n kube-public");
    system.run("delete serviceaccount coredns");
    let (roles, cluster_roles) = (
        "kubeadm:kubelet-config kubeadm:nodes-kubeadm-config kube-proxy",
        "kubeadm:get-nodes system:coredns",
    );
    system.run(&format!("delete role,rolebinding {roles}"));
    system.run(&format!("delete clusterrole,clusterrolebinding {cluster_roles}"));
    system.run("delete clusterrolebinding kubeadm:node-proxier");
    let found = user.audits_with_roles("-A", &[Scope::Cluster]);
    assert!(found.len() == 9 && found.iter().all(|finding| finding.ends_with(" safe")), "{found:?}");

    user.take_repair_role(Scope::Cluster);
    let repairs_all = |count: usize| {
        let (repair, requests) = user.recorded(|| user.finish(&mut user.command("repair --yes -A -o json")));
        let repair = repair.exits(0);
        assert_eq!((repair.repairs().len(), repair.all_findings()), (count, Vec::new()), "{}", repair.stdout);
        assert!(requests.iter().all(|request| request.status != 403), "{requests:?}");
    };
    repairs_all(9);

    // The same objects, now to be patched. The rule that is left is one that the user does not hold.
    let foreign = json!({ "rules": [{ "apiGroups": [""], "resources": ["limitranges"], "verbs": ["get"] }] });
    system.run(&format!("patch role {roles} --type merge -p '{foreign}'"));
    system.run(&format!("patch clusterrole {cluster_roles} --type merge -p '{foreign}'"));
    let nobody = r#"--type merge -p '{"subjects": []}'"#;
    system.run(&format!("patch rolebinding {roles} {nobody}"));
    system.run(&format!("patch clusterrolebinding {cluster_roles} kubeadm:node-proxier {nobody}"));
    system.run(r#"patch configmap cluster-info -n kube-public -p '{"data": {"kubeconfig": null}}'"#);
    repairs_all(7);
    kubeadm.join().unwrap();

    // The cluster-wide schedule brings a namespace, and meets the strictest standard for pods.
    user.apply_manifest("rbac");
    user.apply_manifest("cronjob --image lab/aclctl:1");
    system.run("label namespace aclctl pod-security.kubernetes.io/warn=restricted");
    system.run("create job now --from cronjob/aclctl -n aclctl --dry-run=server --warnings-as-errors");
    wait_until("its binding", || {
        system.try_run("auth can-i list statefulsets -A --as system:serviceaccount:aclctl:aclctl").is_some()
    });
}

#[test]
fn the_scheduled_audit_runs_in_a_pod() {
    let namespace = Namespace::new("scheduled");
    let image = namespace.lab.import_plugin();
    let consul = Consul::install(&namespace, Chart::lone(), &[]);
    let user = User::new(&namespace, "author");
    namespace.put_secret("auditor", "token", &token_with_policy(&consul, &user, "auditor", ""));
    // So that only the supplied token can open Consul.
    namespace.run("delete secret consul-bootstrap-acl-token");
    user.apply_manifest("rbac -n scheduled");
    user.apply_manifest(&format!(
        "cronjob -n scheduled --image {image} --consul-token-secret auditor --schedule '0 0 29 2 *'"
    ));
    let spec = &namespace.get("cronjob/aclctl").unwrap()["spec"];
    let job = &spec["jobTemplate"]["spec"];
    assert_eq!(
        json!([spec["concurrencyPolicy"], job["backoffLimit"], job["activeDeadlineSeconds"]]),
        json!(["Forbid", 0, 600])
    );

    // The lab has no kube-proxy, so the API server's Service leads nowhere.
    namespace.run("set env cronjob/aclctl KUBERNETES_SERVICE_HOST=10.244.0.1 KUBERNETES_SERVICE_PORT=6443");
    consul.await_denial(0);
    let account = ["system:serviceaccount:scheduled:aclctl".to_owned()];
    let (status, mut requests) = namespace.recorded(&account, || {
        namespace.run("create job now --from cronjob/aclctl");
        wait_for("the Job's end", || {
            Some(namespace.get("job/now")?["status"].take()).filter(|status| status["conditions"].is_array())
        })
    });
    let log = namespace.run("logs job/now");
    let pods: Value = namespace.get("pods -l job-name=now").unwrap();
    let pods = pods["items"].as_array().unwrap();
    assert_eq!(
        (pods.len(), &status["conditions"][0]["reason"]),
        (1, &json!("BackoffLimitExceeded")),
        "{log}"
    );
    assert_eq!(pods[0]["status"]["containerStatuses"][0]["state"]["terminated"]["exitCode"], 1, "{log}");
    for expected in ["acl/server-token-missing", "acl/bootstrap-token-missing", " 0 not checked"] {
        assert!(log.contains(expected), "{log}");
    }
    requests.retain(|request| account.contains(&request.user));
    assert!(requests.iter().any(|request| request.resource == "pods/portforward"), "{requests:?}");
    assert!(requests.iter().all(|request| request.status != 403 && !request.is_write()), "{requests:?}");
    consul.assert_no_secret_in(&log);
}
