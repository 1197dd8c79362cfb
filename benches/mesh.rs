//! A large mesh. Its server, its tokens and one client are real; its other pods are objects that no node runs.

use serde_json::{Value, json};

use crate::measure::{cost, race};
use crate::support::{Mesh, Namespace};
use crate::{Bench, submit};

/// Clients, pods of the mesh, and login tokens.
const SIZES: [(usize, usize, usize); 2] = [(50, 500, 1_000), (500, 5_000, 10_000)];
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
    let (mut made, mut times) = ((0, 0, 0), Vec::new());
    for size @ (clients, pods, tokens) in SIZES {
        let names = add_pods(&namespace, made.0..clients, &client, &address);
        mesh.log_in("consul-k8s-component-auth-method", &namespace.run("create token consul-client"), &names);
        let names = add_pods(&mesh.apps, made.1..pods, &mesh.injected_pod("web", "web"), &address);
        let logins =
            names.iter().cycle().take(tokens - made.2 - (clients - made.0)).cloned().collect::<Vec<_>>();
        mesh.log_in("consul-k8s-auth-method", &mesh.apps.run("create token web"), &logins);
        made = size;
        let [time] = race([doctor()]);
        println!("  {clients} clients, {pods} pods, {tokens} tokens: {time:.0} ms; {}", cost(&doctor()));
        times.push(time);
    }
    println!("  {:.1} times", times[1] / times[0]);
    let trace = String::from_utf8(doctor().arg("-v").output().unwrap().stderr).unwrap();
    println!(
        "  requests for a client's log or port: {}",
        trace.matches("/pods/o").count() + trace.matches("/pods/consul-client").count()
    );
    for namespace in [&namespace, &mesh.apps] {
        namespace.run(&format!("delete --raw /api/v1/namespaces/{}/pods", namespace.name));
    }
}

/// Pods that have been Ready for an hour. Gives each as `NAMESPACE/NAME`.
fn add_pods(
    namespace: &Namespace,
    numbers: std::ops::Range<usize>,
    template: &Value,
    address: &Value,
) -> Vec<String> {
    let at = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() - 3_600).unwrap().to_string();
    let status = |container: &Value, state| json!([{ "name": container["name"], "ready": true, "restartCount": 0, "image": "a", "imageID": "a", "state": state }]);
    let pod = |name: &str| {
        let mut pod = template.clone();
        (pod["apiVersion"], pod["kind"], pod["metadata"]["name"]) = (json!("v1"), json!("Pod"), json!(name));
        (pod["spec"]["schedulerName"], pod["metadata"]["annotations"]) =
            (json!("none"), json!({ "padding": "x".repeat(PADDING) }));
        pod["status"] = json!({
            "phase": "Running", "podIP": address, "conditions": [{ "type": "Ready", "status": "True" }],
            "initContainerStatuses": status(&pod["spec"]["initContainers"][0], json!({ "terminated": { "exitCode": 0, "finishedAt": at } })),
            "containerStatuses": status(&pod["spec"]["containers"][0], json!({ "running": { "startedAt": at } })),
        });
        vec![pod]
    };
    submit(namespace, "create", numbers.clone(), pod);
    submit(namespace, "replace --subresource=status", numbers.clone(), pod);
    numbers.map(|number| format!("{}/o{number}", namespace.name)).collect()
}
