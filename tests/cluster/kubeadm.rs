//! What the real kubeadm leaves behind, and what its real `join` makes of a repair.

use expectrl::Expect;
use serde_json::{Value, json};

use crate::support::{Kubeadm, Namespace, User, choose, new_ca, wait_until};

const TOKEN_GROUP: &str = "system:bootstrappers:kubeadm:default-node-token";

/// Every finding as `code name grade`. Objects here are minutes old at most, so `info` counts too.
fn findings(user: &User<'_>) -> Vec<String> {
    let doctor = user.finish(&mut user.command("doctor --only kubeadm -o json -v"));
    assert_eq!(doctor.report()["unchecked"], json!([]));
    doctor.all_findings()
}

fn repair(user: &User<'_>, flags: &str) -> Vec<String> {
    user.repairs_by_contract(&format!("--only kubeadm {flags}"), Value::default).repairs()
}

#[test]
fn a_cluster_that_kubeadm_did_not_make_is_left_in_peace() {
    let namespace = Namespace::new("not-kubeadm");
    let user = User::admin(&namespace);
    let doctor = user
        .finish(&mut user.command("doctor --skip consul,acl,helm,mesh,peering,ordering -o json"))
        .exits(3);
    assert_eq!(doctor.all_findings(), [""; 0]);
    user.finish(&mut user.command("doctor --only kubeadm")).exits(3).says("--only matched nothing");
}

#[test]
fn an_init_that_is_cut_short_after_each_phase_is_placed() {
    let kubeadm = Kubeadm::start("phases");
    let user = User::admin(&kubeadm.system);
    kubeadm.add_api_server_pod();
    let unlabelled = "kubeadm/node-unlabelled lab-node safe";
    assert_eq!(findings(&user), ["kubeadm/init-incomplete kubeadm:cluster-admins manual", unlabelled]);

    let before_tokens = "kubeadm/init-incomplete kubeadm:get-nodes safe";
    let no_proxy = "kubeadm/addon-missing kube-proxy manual";
    let expected: [&[&str]; 7] = [
        &["kubeadm/init-incomplete kubelet-config manual", unlabelled],
        &[before_tokens, unlabelled],
        &[before_tokens, unlabelled],
        &[before_tokens],
        &[no_proxy, "kubeadm/addon-missing coredns manual"],
        &[no_proxy],
        &[],
    ];
    for (phase, expected) in Kubeadm::PHASES.into_iter().zip(expected) {
        kubeadm.phase(phase);
        if phase == "bootstrap-token" {
            kubeadm.await_signature();
        }
        assert_eq!(findings(&user), expected, "after {phase}");
    }
    let (_, requests) = user.recorded(|| user.finish(&mut user.command("doctor --fail-on info")).exits(0));
    assert!(requests.iter().all(|request| !request.is_write()), "{requests:?}");
    let (_, requests) = user.recorded(|| user.run("doctor").exits(3));
    assert!(requests.iter().all(|request| request.resource != "configmaps"), "-n leaves the area out");

    // The repairs of single objects.
    let system = &kubeadm.system;
    system.run("label node lab-node node-role.kubernetes.io/control-plane-");
    system.run(
        "delete serviceaccount/coredns clusterrole/system:coredns clusterrolebinding/kubeadm:node-proxier",
    );
    let expected = [
        "kubeadm/node-unlabelled lab-node repaired",
        "kubeadm/addon-incomplete kubeadm:node-proxier repaired",
        "kubeadm/addon-incomplete coredns repaired",
        "kubeadm/addon-incomplete system:coredns repaired",
    ];
    assert_eq!(repair(&user, "--yes"), expected);
    assert!(system.run("get nodes -l node-role.kubernetes.io/control-plane -o name").contains("lab-node"));
    system.run("auth can-i watch endpointslices -A --as system:serviceaccount:kube-system:coredns");

    system.run("patch secret bootstrap-token-abcdef -p '{\"data\": {\"expiration\": null}}'");
    assert_eq!(
        repair(&user, "--allow kubeadm/token-permanent"),
        ["kubeadm/token-permanent bootstrap-token-abcdef repaired"]
    );
    assert_eq!(system.get("secret/bootstrap-token-abcdef"), None);
    user.finish(&mut user.command("snapshot")).exits(0);
    assert!(!user.transcript().contains(Kubeadm::TOKEN_SECRET));
}

#[test]
fn a_half_done_init_is_finished_as_far_as_consent_goes() {
    let kubeadm = Kubeadm::start("half-done");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    kubeadm.phase("upload-config all");
    system.run(&format!(
        "create secret generic bootstrap-token-abcdef --type bootstrap.kubernetes.io/token --from-literal token-id=abcdef \
         --from-literal token-secret={} --from-literal expiration=2999-01-01T00:00:00Z --from-literal auth-extra-groups={TOKEN_GROUP} \
         --from-literal usage-bootstrap-signing=true --from-literal usage-bootstrap-authentication=true",
        Kubeadm::TOKEN_SECRET
    ));

    let repairs = repair(&user, "--yes");
    assert_eq!(repairs[0], "kubeadm/init-incomplete kubeadm:get-nodes repaired");
    assert_eq!(repairs.iter().filter(|repair| repair.ends_with("needs-consent")).count(), 4, "{repairs:?}");
    assert!(kubeadm.join().unwrap_err().contains("User \"system:anonymous\" cannot get resource"));
    user.finish(&mut user.command("repair --allow kubeadm/rbac-missing")).exits(2).says("fits 2 subjects");

    repair(&user, "--allow kubeadm/cluster-info-private,kubeadm/joins-unapproved");
    for binding in ["kubeadm:kubelet-bootstrap", "kubeadm:node-autoapprove-certificate-rotation"] {
        repair(&user, &format!("--allow kubeadm/rbac-missing --subject clusterrolebinding/{binding}"));
    }
    kubeadm.join().unwrap();
    system.run(&format!("auth can-i create certificatesigningrequests --subresource nodeclient --as a --as-group {TOKEN_GROUP}"));
    assert_eq!(
        findings(&user),
        ["kubeadm/addon-missing kube-proxy manual", "kubeadm/addon-missing coredns manual"]
    );
}

#[test]
fn join_works_again_after_a_repair_that_keeps_what_others_added() {
    let kubeadm = Kubeadm::initialised("join");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    kubeadm.join().unwrap();

    system.run("delete configmap cluster-info -n kube-public");
    system.run("delete role/kubeadm:nodes-kubeadm-config rolebinding/kubeadm:nodes-kubeadm-config clusterrolebinding/kubeadm:get-nodes");
    let only_alice = json!({ "metadata": { "labels": { "team": "a" } }, "subjects": [{ "kind": "User", "name": "alice" }] });
    system.run(&format!("patch rolebinding kubeadm:kubelet-config --type merge -p '{only_alice}'"));
    system.run("delete clusterrolebinding kubeadm:node-autoapprove-bootstrap");
    let error = "failed to request the cluster-info ConfigMap: configmaps \"cluster-info\" not found";
    assert!(kubeadm.join().unwrap_err().contains(error));
    user.finish(&mut user.command("doctor")).exits(1).says(error).says("repair --context lab --only kubeadm");

    assert_eq!(repair(&user, "--yes").len(), 4);
    kubeadm.join().unwrap();
    let binding = system.get("rolebinding/kubeadm:kubelet-config").unwrap();
    assert_eq!(
        (&binding["subjects"][0]["name"], &binding["metadata"]["labels"]["team"]),
        (&json!("alice"), &json!("a"))
    );
    assert_eq!(
        findings(&user),
        ["kubeadm/joins-unapproved kubeadm:node-autoapprove-bootstrap opt-in"],
        "hardening stays"
    );
    assert!(system.run("describe rolebinding kubeadm:kubelet-config").contains("alice"));
    assert!(
        system
            .run("get events --field-selector reason=RepairApplied")
            .contains("patch rolebinding/kubeadm:kubelet-config")
    );

    // An equivalent grant under another name is healthy.
    system.run(&format!("create clusterrolebinding approve --group {TOKEN_GROUP} --clusterrole system:certificates.k8s.io:certificatesigningrequests:nodeclient"));
    assert_eq!(findings(&user), [""; 0]);

    let ca = user.file("other.crt", &new_ca(user.home.path(), "consul"));
    let stale = user.home.path().join("stale");
    let set = format!(
        "config set-cluster stale --server https://10.244.0.1:6443 --embed-certs --certificate-authority {}",
        ca.display()
    );
    system.run(&format!("{set} --kubeconfig {}", stale.display()));
    let data = json!({ "data": { "kubeconfig": std::fs::read_to_string(stale).unwrap().replace("name: stale", "name: \"\"") } });
    system.run(&format!("patch configmap cluster-info -n kube-public -p '{data}'"));
    kubeadm.join().unwrap_err();
    assert_eq!(
        repair(&user, "--allow kubeadm/cluster-info-stale"),
        ["kubeadm/cluster-info-stale cluster-info repaired"]
    );
    kubeadm.join().unwrap();
}

#[test]
fn consent_covers_only_what_was_shown() {
    let kubeadm = Kubeadm::initialised("consent");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    system.run("delete clusterrolebinding kubeadm:get-nodes");
    system.run("create clusterrolebinding kubeadm:get-nodes --clusterrole view --user alice");
    let role = || system.get("clusterrolebinding/kubeadm:get-nodes").unwrap()["roleRef"]["name"].clone();

    let mut session = user.choosing("repair --only kubeadm", " ");
    session.expect("type kubeadm:get-nodes").unwrap();
    system.run("set subject clusterrolebinding kubeadm:get-nodes --user intern");
    session.send_line("kubeadm:get-nodes").unwrap();
    session.expect("has changed meanwhile").unwrap();
    assert!(choose(&mut session, " ").contains("intern"));
    session.expect("type kubeadm:get-nodes").unwrap();
    session.send_line("yes").unwrap();
    session.expect("declined").unwrap();
    assert_eq!(role(), "view");

    let mut session = user.choosing("repair --only kubeadm", " ");
    session.expect("type kubeadm:get-nodes").unwrap();
    session.send_line("kubeadm:get-nodes").unwrap();
    session.expect("repaired").unwrap();
    assert_eq!(role(), "kubeadm:get-nodes");
}

#[test]
fn limited_rights_sync_tools_and_admission_are_met_before_the_first_write() {
    let kubeadm = Kubeadm::initialised("limits");
    let (system, admin) = (&kubeadm.system, User::admin(&kubeadm.system));

    // The server cannot rehearse this caller's binding, since its Role does not exist yet. Events are forbidden.
    let limited = User::with_rules(system, "limited", &["create roles,rolebindings"]);
    system.run("create clusterrole look --verb get,list --resource '*.*'");
    system.run(&format!("create clusterrolebinding look --clusterrole look --user {}", limited.name));
    let remove = "delete role/kubeadm:nodes-kubeadm-config rolebinding/kubeadm:nodes-kubeadm-config";
    system.run(remove);
    limited
        .finish(&mut limited.command("repair --dry-run"))
        .exits(3)
        .says("forbidden: create subjectaccessreviews")
        .says("not rehearsed in full: role/kubeadm:nodes-kubeadm-config does not exist yet");
    assert_eq!(repair(&limited, "--yes"), ["kubeadm/rbac-missing kubeadm:nodes-kubeadm-config repaired"]);
    kubeadm.join().unwrap();

    // One repair is refused and one belongs to Flux; the third goes on.
    system.run(remove);
    system.run("delete clusterrolebinding/kubeadm:get-nodes role/kubeadm:kubelet-config");
    system.run("patch rolebinding kubeadm:kubelet-config --type merge -p '{\"subjects\": []}'");
    system.run("label rolebinding kubeadm:kubelet-config kustomize.toolkit.fluxcd.io/name=base");
    let mixed = limited.finish(&mut limited.command("repair --yes -A -o json")).exits(3);
    let expected = [
        "kubeadm:kubelet-config manual",
        "kubeadm:get-nodes refused",
        "kubeadm:nodes-kubeadm-config repaired",
    ];
    let mut repairs =
        mixed.says("Flux (Kustomization base) owns").says("forbidden: create clusterrolebindings").repairs();
    repairs.sort_by_key(|line| expected.iter().position(|end| line.ends_with(end)));
    assert_eq!(repairs, expected.map(|rest| format!("kubeadm/rbac-missing {rest}")));
    assert_eq!(system.get("role/kubeadm:kubelet-config"), None, "the owner was found before the first write");

    // A second step that admission would refuse stops the first one too.
    system.run(remove);
    system.apply(&[
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": { "name": "frozen" },
            "spec": {
                "matchConstraints": { "resourceRules": [{ "apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["rolebindings"] }] },
                "validations": [{ "expression": "false", "message": "change freeze" }],
            },
        }),
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding", "metadata": { "name": "frozen" },
            "spec": { "policyName": "frozen", "validationActions": ["Deny"] },
        }),
    ]);
    wait_until("the policy", || system.try_run("create rolebinding a --role a --dry-run=server").is_none());
    for flags in ["--dry-run", "--yes"] {
        admin.finish(&mut admin.command(&format!("repair {flags} -A"))).exits(3).says("change freeze");
    }
    assert_eq!(system.get("role/kubeadm:nodes-kubeadm-config"), None);

    // kubeadm's own administrator, locked out.
    system.run("delete clusterrolebinding kubeadm:cluster-admins");
    let own = std::fs::read_to_string(system.lab.folder.join("root/etc/kubernetes/admin.conf")).unwrap();
    let server = system.run("config view -o jsonpath={.clusters[0].cluster.server}");
    admin.file("admin.conf", &own.replace("https://10.244.0.1:6443", &server));
    let doctor = admin.finish(&mut admin.command("doctor --kubeconfig admin.conf")).exits(1);
    doctor
        .says("kubeadm/admins-unbound")
        .says("--kubeconfig /etc/kubernetes/super-admin.conf create clusterrolebinding");
}

#[test]
fn the_kubelet_client_binding_is_missed_only_if_a_kubelet_refuses() {
    let kubeadm = Kubeadm::start_with_node("kubelet-client");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    let only = "--only kubeadm/kubelet-client-unbound";
    let doctor = || user.finish(&mut user.command(&format!("doctor {only} --fail-on info -o json")));
    // The kubeadm of that version would bind the user by name. This one does not.
    kubeadm.set_kubernetes_version("v1.34.9");
    kubeadm.phase("upload-config all");
    kubeadm.phase("bootstrap-token");
    system.run("delete clusterrolebinding lab:kubelet-api kubeadm:cluster-admins");
    kubeadm.add_api_server_pod_of("lab/busybox:1");
    system.run("wait --for condition=Ready pod/kube-apiserver-lab-node --timeout 120s");
    let logs_work = || system.try_run("logs kube-apiserver-lab-node").is_some();

    // A kubelet remembers for five minutes that it has allowed a user, so the refusal comes first.
    assert!(!logs_work());
    let binding = "kubeadm:apiserver-kubelet-client";
    assert_eq!(doctor().exits(1).findings(), [format!("kubeadm/kubelet-client-unbound {binding} opt-in")]);
    user.repairs_by_contract(&format!("{only} --allow kubeadm/kubelet-client-unbound"), Value::default);
    system.run("auth can-i get nodes --subresource proxy --as kube-apiserver-kubelet-client");

    system.run(&format!("delete clusterrolebinding {binding}"));
    system.run("create clusterrolebinding kubeadm:cluster-admins --clusterrole cluster-admin --group kubeadm:cluster-admins");
    wait_until("the kubelet to forget its refusal", logs_work);
    assert_eq!(doctor().exits(0).report()["notes"], json!([]));
}

#[test]
fn a_join_token_in_the_wrong_place_is_never_shown() {
    let kubeadm = Kubeadm::initialised("misplaced");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    let secret = "fedcba9876543210";
    let token = format!("ghijkl.{secret}");
    for name in [format!("bootstrap-token-{token}"), token.clone()] {
        system.run(&format!(
            "create secret generic {name} --type bootstrap.kubernetes.io/token --from-literal token-id=ghijkl \
             --from-literal token-secret={secret} --from-literal auth-extra-groups=system:bootstrappers:{secret}"
        ));
    }
    system.run("delete clusterrolebinding kubeadm:get-nodes");
    system.run(&format!(
        "create clusterrolebinding kubeadm:get-nodes --clusterrole view --user {token} --user system:bootstrap:{token}"
    ));
    system.run(&format!("annotate clusterrolebinding kubeadm:get-nodes for={token}"));
    let data = json!({ "data": { "kubeconfig": format!("kubeadm join --token {token}\n") } });
    system.run(&format!("patch configmap cluster-info -n kube-public -p '{data}'"));
    let container = json!({ "name": "a", "image": "a", "envFrom": [{ "secretRef": { "name": format!("bootstrap-token-mnopqr.{secret}") } }] });
    let (labels, spec) = (json!({ "a": "a" }), json!({ "containers": [container] }));
    system.apply(&[json!({
        "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": "joiner" },
        "spec": { "selector": { "matchLabels": labels }, "template": { "metadata": { "labels": labels }, "spec": spec } },
    })]);

    let run = |line: &str| user.finish(&mut user.command(&format!("{line} -v")));
    for format in ["text", "json", "yaml", "junit"] {
        run(&format!("doctor -o {format}")).exits(1).says("ghijkl.REDACTED").says("mnopqr.REDACTED");
    }
    run("doctor -o prometheus").exits(1);
    run("snapshot").exits(0);
    for name in [token.as_str(), "ghijkl.REDACTED"] {
        let doctor = run(&format!("doctor -o json --subject secret/bootstrap-token-{name}"));
        assert_eq!(doctor.findings(), ["kubeadm/token-malformed bootstrap-token-ghijkl.REDACTED manual"]);
    }
    let allow = "--allow kubeadm/token-malformed,kubeadm/binding-misdirected,kubeadm/cluster-info-stale";
    let ((), requests) = user.recorded(|| {
        run(&format!("repair --only kubeadm {allow} --dry-run")).says("--token ghijkl.REDACTED");
        run(&format!("repair --only kubeadm {allow} --dry-run -o json"));
        run(&format!("repair --only kubeadm {allow} --yes")).says("repaired");
    });
    assert!(!format!("{requests:?}").contains(secret));
    assert!(!system.run("get events -A -o json --field-selector reason=RepairApplied").contains(secret));
    assert!(!user.transcript().contains(secret), "{}", user.transcript());
}

#[test]
fn an_address_that_nothing_serves_and_a_signer_with_no_right_each_fail_a_real_join() {
    let kubeadm = Kubeadm::initialised("unserved");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    kubeadm.add_api_server_pod();
    let public = system.lab.existing("kube-public");
    let rewrite = |system: &Namespace, object: &str, key: &str, from: &str, to: &str| {
        let text = system.get(object).unwrap()["data"][key].as_str().unwrap().replace(from, to);
        let patch = serde_json::json!({ "data": { key: text } }).to_string();
        system.run(&format!("patch {object} -p {}", shlex::try_quote(&patch).unwrap()));
    };
    let doctor = || user.run("doctor --only kubeadm -o json");
    rewrite(
        system,
        "configmap/kubeadm-config",
        "ClusterConfiguration",
        "controlPlaneEndpoint: 10.244.0.1:6443\n",
        "",
    );
    rewrite(&public, "configmap/cluster-info", "kubeconfig", ":6443", ":6444");
    kubeadm.join().unwrap_err();
    assert_eq!(doctor().exits(1).findings(), ["kubeadm/cluster-info-stale cluster-info opt-in"]);
    repair(&user, "--allow kubeadm/cluster-info-stale");
    kubeadm.join().unwrap();

    system.run("delete role system:controller:bootstrap-signer -n kube-public");
    crate::support::wait_until("the authorizer", || doctor().exit == 1);
    system
        .run(r#"patch configmap cluster-info -n kube-public -p '{"data": {"jws-kubeconfig-abcdef": null}}'"#);
    kubeadm.join().unwrap_err();
    assert_eq!(doctor().root_causes(), ["kubeadm/signer-denied"]);
    for command in doctor().commands("kubeadm/signer-denied") {
        user.shell(&command);
    }
    kubeadm.await_signature();
    kubeadm.join().unwrap();
}

#[test]
fn a_config_that_join_refuses_is_found_and_passes_once_it_is_corrected() {
    let kubeadm = Kubeadm::initialised("contents");
    let (user, system) = (User::admin(&kubeadm.system), &kubeadm.system);
    let unusable = || {
        findings(&user)
            .into_iter()
            .filter(|one| one.contains("unusable") || one.contains("socket"))
            .collect::<Vec<_>>()
    };
    kubeadm.add_api_server_pod();
    for (name, good, bad) in [
        ("kubeadm-config", "kubeadm.k8s.io/v1beta4", "kubeadm.k8s.io/v1beta2"),
        ("kubeadm-config", "kubernetesVersion: v1.34", "kubernetesVersion: v1.32"),
        ("kubeadm-config", "controlPlaneEndpoint: ", "controlPlaneEndpoint: https://"),
        ("kubelet-config", "kubelet.config.k8s.io/v1beta1", "kubelet.config.k8s.io/v1alpha1"),
    ] {
        for (from, to, is_broken) in [(good, bad, true), (bad, good, false)] {
            let path = format!("configmaps/{name}");
            let edited = system.call("GET", &path, &Value::Null).unwrap().to_string().replace(from, to);
            system.call("PUT", &path, &edited.parse().unwrap());
            let expected =
                Vec::from_iter(is_broken.then(|| format!("kubeadm/config-unusable {name} manual")));
            assert_eq!((kubeadm.join().is_err(), unusable()), (is_broken, expected), "{to}");
        }
    }
    let status = json!({ "status": { "nodeInfo": { "containerRuntimeVersion": "containerd://2.1.0", "kubeletVersion": "v1.34.3" } } });
    system.run(&format!("patch node lab-node --subresource status -p '{status}'"));
    system.run("annotate node lab-node --overwrite kubeadm.alpha.kubernetes.io/cri-socket=unix:///run/dockershim.sock");
    user.shell(
        &user
            .finish(&mut user.command("doctor --only kubeadm -o json"))
            .commands("kubeadm/node-socket-stale")[0],
    );
    assert_eq!(unusable(), [""; 0]);
}
