//! The undo of writes to Kubernetes, on clusters of their own.

use serde_json::{Value, json};

use crate::support::{Kubeadm, Namespace, User};

/// Every object of the kinds that the area writes, less what the API server keeps for itself.
fn contents(system: &Namespace) -> Value {
    let kinds = "configmaps,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,nodes";
    let mut list: Value = system.run(&format!("get {kinds} -A -o json")).parse().unwrap();
    for object in list["items"].as_array_mut().unwrap() {
        object["metadata"]["resourceVersion"].take();
        object["status"].take();
        if object["kind"] == "Node" {
            // Its controller taints a node that has no kubelet.
            *object = json!([object["metadata"]["labels"], object["metadata"]["annotations"]]);
        }
    }
    list["items"].take()
}

#[test]
fn what_a_repair_has_made_goes_unless_it_has_changed_or_is_elsewhere() {
    let kubeadm = Kubeadm::initialised("undo");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    system.run("label node lab-node node-role.kubernetes.io/control-plane-");
    system.run("delete serviceaccount/coredns clusterrolebinding/kubeadm:node-proxier");
    system.run("delete configmap/cluster-info -n kube-public");
    user.undoes_by_contract("--only kubeadm --yes", || contents(system));
    assert!(kubeadm.join().is_err());

    // The narrowed role is enough for its area, and gives nothing of another.
    let narrow = User::new(system, "narrow");
    narrow.apply_manifest("rbac --repair --only kubeadm --name kubeadm-only");
    system
        .run(&format!("create clusterrolebinding narrow --clusterrole kubeadm-only --user {}", narrow.name));
    let may = |what| system.try_run(&format!("auth can-i {what} --as {}", narrow.name)).is_some();
    crate::support::wait_until("the role", || may("patch nodes"));
    assert!(!may("patch secrets") && system.get("clusterrole/aclctl").is_none());
    let repair = narrow.finish(&mut narrow.command("repair --only kubeadm --yes -o json")).exits(0);
    kubeadm.join().unwrap();

    let record = narrow.home.path().join(".local/state/kubectl-aclctl/record.jsonl");
    let undo = format!("undo --record {} --yes --allow kubeadm/cluster-info-missing", record.display());
    system.run("annotate configmap/cluster-info -n kube-public owner=platform");
    let before = contents(system);
    user.finish(&mut user.command(&undo))
        .exits(3)
        .says("has been written by kubectl-annotate since the repair");
    assert_eq!(contents(system), before);

    // Its context has the same name.
    let namespace = Namespace::new("undo-elsewhere");
    let (stranger, id) = (User::admin(&namespace), repair.json()["record"].take());
    stranger.finish(&mut stranger.command(&undo)).exits(2).says("no repair of this cluster");
    let named = format!("{undo} {}", id.as_str().unwrap());
    stranger.finish(&mut stranger.command(&named)).exits(2).says("changed another cluster");
}
