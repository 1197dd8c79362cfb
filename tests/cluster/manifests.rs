//! What `manifest` prints, put to use. `least_privilege.rs` and the peering tests do the same for Consul.

use serde_json::{Value, json};

use crate::doubles::Brokers;
use crate::doubles::emqx::Order;
use crate::support::{Kubeadm, Namespace, Scope, Trap, User, wait_until};

const BOTH: &[Scope] = &[Scope::Cluster, Scope::Namespace];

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
            let is_consuls = words("apiGroups").eq(["consul.hashicorp.com"]);
            let is_plain = resource == "pods/log" || is_consuls || !resource.contains(['/', '*']);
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
    let reader = ["create pods/portforward", "get pods/portforward", "create subjectaccessreviews"];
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
