//! A large mesh. Its server, its catalog, its tokens and one client are real; its other pods are objects that no node runs.

use std::ops::Range;

use serde_json::{Value, json};

use crate::doubles::injector::{Injector, NAME};
use crate::measure::{cost, race};
use crate::support::{Mesh, Namespace};
use crate::{Bench, submit};

/// Clients, pods of the mesh, login tokens, and resources.
const SIZES: [(usize, usize, usize, usize); 2] = [(50, 500, 1_000, 100), (500, 5_000, 10_000, 1_000)];
/// Makes a pod about as large as one that the real injector has written.
const PADDING: usize = 6_000;

pub fn mesh(bench: &Bench<'_>) {
    let namespace = Namespace::new("mesh");
    let mesh = Mesh::install(&namespace);
    mesh.apps.run("create serviceaccount web");
    // Gossip has one client, so all the objects have its address.
    let address =
        namespace.get(&format!("pod/{}", mesh.pod_name("client"))).unwrap()["status"]["podIP"].take();
    let client = mesh.component_pod("client");
    let doctor = || bench.doctor("-n mesh --observe 0");
    // The DaemonSet would adopt the objects, and delete them.
    namespace.run("delete daemonset consul-client --cascade=orphan");
    namespace.run(&format!("delete deployment {NAME} --cascade=foreground"));
    let injector = Injector::install(&mesh.consul, &mesh.apps);
    let (mut made, mut times) = ((0, 0, 0, 0), Vec::new());
    for size @ (clients, pods, tokens, resources) in SIZES {
        // It would be called for each new pod.
        namespace.run(&format!("delete mutatingwebhookconfiguration {NAME}"));
        let names = add_pods(&namespace, made.0..clients, &client, &address);
        mesh.log_in("consul-k8s-component-auth-method", &namespace.run("create token consul-client"), &names);
        let names = add_pods(&mesh.apps, made.1..pods, &mesh.injected_pod("web", "web"), &address);
        let logins =
            names.iter().cycle().take(tokens - made.2 - (clients - made.0)).cloned().collect::<Vec<_>>();
        mesh.log_in("consul-k8s-auth-method", &mesh.apps.run("create token web"), &logins);
        add_to_consul(&mesh, made.1..pods, made.3..resources);
        injector.trust(&injector.ca);
        made = size;
        crate::support::wait_until("the server to use its token", || {
            doctor().output().unwrap().status.success()
        });
        let [time] = race([doctor()]);
        println!(
            "  {clients} clients, {pods} pods, {tokens} tokens, {resources} resources: {time:.0} ms; {}",
            cost(&doctor())
        );
        times.push(time);
    }
    println!("  {:.1} times", times[1] / times[0]);
    namespace
        .run(&format!("delete mutatingwebhookconfiguration/{NAME} crd/servicedefaults.consul.hashicorp.com"));
    for namespace in [&namespace, &mesh.apps] {
        namespace.run(&format!("delete --raw /api/v1/namespaces/{}/pods", namespace.name));
    }
}

/// Each pod as an instance in the catalog, and resources that are synced.
fn add_to_consul(mesh: &Mesh<'_>, pods: Range<usize>, resources: Range<usize>) {
    let resource = |name: &str| {
        let status = json!({ "conditions": [{ "type": "Synced", "status": "True" }] });
        vec![
            json!({ "apiVersion": "consul.hashicorp.com/v1alpha1", "kind": "ServiceDefaults", "metadata": { "name": name }, "status": status }),
        ]
    };
    submit(&mesh.apps, "create", resources.clone(), resource);
    submit(&mesh.apps, "replace --subresource=status", resources.clone(), resource);
    let entries = resources.map(|number| {
        ("PUT", "config".to_owned(), json!({ "Kind": "service-defaults", "Name": format!("o{number}") }))
    });
    let instances = pods.map(|number| {
        let meta = json!({
            "pod-name": format!("o{number}"), "k8s-namespace": mesh.apps.name, "k8s-service-name": "web", "managed-by": "consul-k8s-endpoints-controller",
        });
        let service = json!({ "ID": format!("o{number}"), "Service": "web", "Meta": meta });
        let node = json!({ "Node": format!("n{}-virtual", number / 10), "Address": "192.0.2.1", "NodeMeta": { "synthetic-node": "true" }, "Service": service });
        ("PUT", "catalog/register".to_owned(), node)
    });
    mesh.send_all(entries.chain(instances));
}

/// Pods that have been Ready for an hour. Gives each as `NAMESPACE/NAME`.
fn add_pods(namespace: &Namespace, numbers: Range<usize>, template: &Value, address: &Value) -> Vec<String> {
    let at = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - 3_600).unwrap().to_string();
    let status = |container: &Value, state| json!([{ "name": container["name"], "ready": true, "restartCount": 0, "image": "a", "imageID": "a", "state": state }]);
    let conditions = ["Initialized", "Ready"]
        .map(|name| json!({ "type": name, "status": "True", "lastTransitionTime": at }));
    let pod = |name: &str| {
        let mut pod = template.clone();
        (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!(name));
        (pod["spec"]["schedulerName"], pod["metadata"]["annotations"]) =
            (json!("none"), json!({ "padding": "x".repeat(PADDING) }));
        pod["status"] = json!({
            "phase": "Running", "podIP": address, "conditions": conditions,
            "initContainerStatuses": status(&pod["spec"]["initContainers"][0], json!({ "terminated": { "exitCode": 0, "finishedAt": at } })),
            "containerStatuses": status(&pod["spec"]["containers"][0], json!({ "running": { "startedAt": at } })),
        });
        vec![pod]
    };
    submit(namespace, "create", numbers.clone(), pod);
    submit(namespace, "replace --subresource=status", numbers.clone(), pod);
    numbers.map(|number| format!("{}/o{number}", namespace.name)).collect()
}
