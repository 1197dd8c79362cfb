//! One fault in each area, with secrets planted all around it. These scenes are the demo, the manual's worked
//! repairs, and the search for leaks. `scripts/record-demo` records the first two again.

use std::sync::Mutex;

use base64::Engine;
use serde_json::{Value, json};

use crate::doubles::Brokers;
use crate::doubles::emqx::Order;
use crate::pair::with_pair;
use crate::support::{Chart, Consul, Kubeadm, Namespace, User, upstream, wait_until};

const PLANTED: &str = "planted-secret-0c5e";
const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn is_recording() -> bool {
    std::env::var_os("UPDATE_DEMO").is_some()
}

/// `scope` chooses the scene, and `consent` agrees to its repair.
fn play(user: &User<'_>, area: &str, scope: &str, consent: &str) {
    let run = |line: &str| user.finish(&mut user.command(&format!("{line} {scope} -v")));
    let snapshot = run("snapshot").exits(0).stdout;
    user.file("snapshot.json", &snapshot);
    let findings = run("doctor -o json --fail-on warning").exits(1).findings();
    assert_eq!(run("doctor --from snapshot.json -o json").findings(), findings);
    if is_recording() {
        record(area, &snapshot.parse().unwrap());
        // The areas that have no fault in the demo.
        if area == "acl" {
            let healthy = user.run("snapshot --only consul,mesh,helm").exits(0).stdout.parse().unwrap();
            for area in ["consul", "mesh", "helm"] {
                record(area, &healthy);
            }
        }
    } else {
        assert_eq!(run("doctor --demo -o json").findings(), findings);
    }
    user.assert_each_code_agrees_with_the_full_run(
        scope.replace(&format!("--only {area}"), "").trim(),
        &[area],
    );
    for format in ["text", "yaml", "junit", "prometheus"] {
        run(&format!("doctor -o {format} --fail-on warning")).exits(1);
    }
    run(&format!("repair {consent} --dry-run -o json")).exits(0);

    let dry = run(&format!("repair {consent} --dry-run")).exits(0).stdout;
    let plan = dry.get(dry.find("       1. ").unwrap()..dry.find("\n\nDry run").unwrap()).unwrap();
    let real = run(&format!("repair {consent}")).exits(0).stdout;
    let (outcome, _) = real.split_once("\n\n").unwrap();
    let command = format!("$ kubectl aclctl repair {scope} {consent}");
    let page = if area == "ordering" { "emqx" } else { area };
    assert_in_manual(page, &format!("{command} --dry-run\n...\n{plan}\n...\n{command}\n{outcome}\n...\n"));
}

/// Puts this area's part of a snapshot into the demo. A second cluster is the far end of a peering.
fn record(area: &str, snapshot: &Value) {
    static WRITING: Mutex<()> = Mutex::new(());
    let (_alone, path) = (WRITING.lock(), format!("{ROOT}/src/cli/demo.json"));
    let mut demo: Value = std::fs::read_to_string(&path).unwrap().parse().unwrap();
    for (index, cluster) in snapshot["clusters"].as_array().unwrap().iter().enumerate() {
        demo["clusters"][index][area] = cluster[area].clone();
    }
    for cluster in demo["clusters"].as_array_mut().unwrap() {
        cluster.as_object_mut().unwrap().entry(area).or_insert(Value::Null);
    }
    for key in ["snapshotVersion", "takenAt"] {
        demo[key] = snapshot[key].clone();
    }
    std::fs::write(path, format!("{demo:#}\n")).unwrap();
}

fn assert_in_manual(name: &str, session: &str) {
    const OPENING: &str = "```console\n";
    let path = format!("{ROOT}/docs/{name}.md");
    let page = std::fs::read_to_string(&path).unwrap();
    let (before, rest) = page.split_at(page.find(&format!("{OPENING}$ kubectl aclctl repair")).unwrap());
    let (shown, after) = rest.strip_prefix(OPENING).unwrap().split_once("```").unwrap();
    if is_recording() {
        return std::fs::write(path, format!("{before}{OPENING}{session}```{after}")).unwrap();
    }
    // Times, versions and IDs differ from run to run, and with them the line breaks.
    let lasting = |text: &str| {
        let words = text.split_whitespace().filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
        words.filter(|word| !["ms", "s", "min"].contains(word)).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(lasting(shown), lasting(session), "docs/{name}.md is stale: run scripts/record-demo");
}

/// In each place that every object has.
fn plant_in_metadata(namespace: &Namespace, kinds: &str) {
    let copy = format!("'kubectl.kubernetes.io/last-applied-configuration={}'", json!({ "data": PLANTED }));
    namespace.run(&format!("annotate --overwrite --all {kinds} planted={PLANTED} {copy}"));
}

fn assert_not_printed<'a>(user: &User<'_>, secrets: impl IntoIterator<Item = &'a str>) {
    let kubeconfig: Value =
        std::fs::read_to_string(user.home.path().join("kubeconfig")).unwrap().parse().unwrap();
    let (transcript, own) = (user.transcript(), kubeconfig["users"][0]["user"]["token"].as_str().unwrap());
    for secret in secrets.into_iter().map(str::to_owned).chain([PLANTED.to_owned(), own.to_owned()]) {
        let encoded = base64::engine::general_purpose::STANDARD_NO_PAD.encode(&secret);
        let leak = transcript.lines().find(|line| line.contains(&secret) || line.contains(&encoded));
        assert_eq!(leak, None);
    }
}

#[test]
fn a_server_that_the_init_job_skipped() {
    const GOSSIP_KEY: &str = "cGxhbnRlZC1nb3NzaXAtMQ==";
    let namespace = Namespace::new("consul");
    namespace.put_secret("licence", "text", PLANTED);
    let chart = Chart {
        tls: true,
        extra_config: json!({
            "encrypt": GOSSIP_KEY, "node_meta": { "planted": PLANTED }, "acl": { "tokens": { "replication": PLANTED } },
        }),
        template: |template| {
            let container = &mut template["spec"]["containers"][0];
            let script = container["command"][2].as_str().unwrap();
            container["command"][2] = json!(format!(
                "echo {PLANTED}\n{} -hcl='acl_agent_master_token=\"{PLANTED}\"'",
                script.trim_end()
            ));
            container["envFrom"] = json!([{ "secretRef": { "name": "licence" } }]);
            container["env"].as_array_mut().unwrap().push(json!({ "name": "PLANTED", "value": PLANTED }));
        },
        ..Chart::default()
    };
    // The real chart has no values for such a template.
    let chart = if upstream().is_some() { Chart { template: |_| {}, ..chart } } else { chart };
    let consul = Consul::install(&namespace, chart, &[0, 1]);
    let policy = json!({ "Name": "sync-token", "Description": PLANTED, "Rules": format!("operator = \"read\" # {PLANTED}") });
    consul.put("acl/policy", &policy);
    let component = consul.new_token(PLANTED, "sync-token");
    namespace.put_secret("consul-sync-acl-token", "token", component["SecretID"].as_str().unwrap());
    plant_in_metadata(&namespace, "statefulsets,pods,configmaps,secrets");
    let user = User::admin(&namespace);
    wait_until("a first look to decide", || {
        user.run("doctor --observe 0 -o json").verdicts() == ["working", "working", "missing"]
    });
    user.file("token", &consul.token);
    user.run("doctor --consul-token-file token").exits(1);
    user.run("snapshot").exits(0);

    play(&user, "acl", "-n consul --only acl", "--yes");
    consul.assert_no_secret_in(&user.transcript());
    let key = namespace.secret("consul-server-cert", "tls.key").unwrap();
    assert_not_printed(&user, [GOSSIP_KEY, &consul.token, key.lines().nth(1).unwrap()]);
}

#[test]
fn a_dialer_whose_secret_was_touched() {
    with_pair("", |pair| {
        pair.connect();
        pair.await_heartbeats();
        plant_in_metadata(pair.east, "secrets,peeringdialers");
        pair.await_dialer_error("invalid peering");

        play(&pair.user, "peering", &pair.both(), "--yes");
        assert_not_printed(&pair.user, [pair.west.secret("issued", "data").unwrap().as_str()]);
    });
}

#[test]
fn a_config_that_names_a_file_of_a_new_mount() {
    let namespace = Namespace::new("mq");
    let brokers = Brokers::start(&namespace, Order::ConfigFirst, &["core"], None);
    plant_in_metadata(&namespace, "pods,configmaps");
    let wanted = format!("{}node.cookie = \"{PLANTED}\"\n", Brokers::config(Some(Brokers::ACL)));
    let user = User::admin(&namespace);
    user.file("next.json", &json!(brokers.manifests(&wanted, &[Brokers::ACL])).to_string());
    user.run("doctor -f next.json").exits(1);
    brokers.stall(&wanted);

    play(&user, "ordering", "-n mq --only ordering", "--allow ordering/config-ahead");
    assert_not_printed(&user, [Brokers::PASSWORD]);
}

#[test]
fn a_cluster_that_no_node_can_join() {
    let kubeadm = Kubeadm::initialised("demo");
    let (system, user) = (&kubeadm.system, User::admin(&kubeadm.system));
    system.run("delete configmap cluster-info -n kube-public");
    kubeadm.add_api_server_pod();
    plant_in_metadata(system, "secrets,configmaps,deployments,daemonsets,roles,rolebindings");
    let certificates = system.get("secret/kubeadm-certs").unwrap();

    play(&user, "kubeadm", "--only kubeadm", "--yes");
    assert_not_printed(&user, [Kubeadm::TOKEN_SECRET, certificates["data"]["ca.key"].as_str().unwrap()]);
}
