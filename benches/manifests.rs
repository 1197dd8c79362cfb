//! `doctor -f NEW --base OLD` on large files. It needs no cluster.

use std::path::Path;

use serde_json::{Value, json};

use crate::Bench;
use crate::measure::{fastest, peak_megabytes};

pub fn manifests(bench: &Bench<'_>) {
    let folder = tempfile::tempdir().unwrap();
    let command = |line: &str| {
        let mut command = bench.command(bench.lab(), line);
        command.current_dir(&folder);
        command
    };
    let doctor = || command("kubectl-aclctl doctor -f new.yaml --base old.yaml");
    let annotate = || command("kubectl annotate --local -o name -f new.yaml -f old.yaml a=b");

    let times = [5, 50].map(|megabytes| {
        write(folder.path(), megabytes * 1_000_000 / application(0, "own-0", "1").len(), false);
        let (time, kubectl) = (fastest(&mut doctor()), fastest(&mut annotate()));
        let memory = peak_megabytes(&doctor());
        println!(
            "  two of {megabytes} MB: {time:.0} ms, {:.2} times kubectl annotate; {memory:.0} MB",
            time / kubectl
        );
        time
    });
    println!("  {:.1} times", times[1] / times[0]);

    let [few, many] = [200, 2_000].map(|sets| {
        write(folder.path(), sets, true);
        fastest(&mut doctor())
    });
    println!("  sets that share a ConfigMap: 200: {few:.0} ms; 2,000: {many:.0} ms, {:.1} times", many / few);
}

/// Each set gets a new image, and each ConfigMap a new line.
fn write(folder: &Path, sets: usize, shares_config: bool) {
    for (file, version) in [("old.yaml", "1"), ("new.yaml", "2")] {
        let of = |n| {
            if shares_config {
                yaml(&set(n, "shared", version))
            } else {
                application(n, &format!("own-{n}"), version)
            }
        };
        let shared = shares_config.then(|| yaml(&config("shared", version)));
        std::fs::write(folder.join(file), (0..sets).map(of).chain(shared).collect::<String>()).unwrap();
    }
}

fn application(number: usize, map: &str, version: &str) -> String {
    let spec = json!({ "selector": { "app": map }, "ports": [{ "name": "http", "port": 80 }] });
    let service = json!({ "apiVersion": "v1", "kind": "Service", "metadata": { "name": map }, "spec": spec });
    [set(number, map, version), config(map, version), service].iter().map(yaml).collect()
}

fn config(name: &str, version: &str) -> Value {
    let lines: Vec<String> = (0..40).map(|n| format!("setting_{n} = /var/lib/app/{n}")).collect();
    let data = json!({ "app.conf": format!("{}\nversion = {version}\n", lines.join("\n")) });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": name }, "data": data })
}

fn set(number: usize, map: &str, version: &str) -> Value {
    let labels = json!({ "app": format!("app-{number}") });
    let variables: Vec<Value> =
        (0..10).map(|n| json!({ "name": format!("SETTING_{n}"), "value": "on" })).collect();
    let container = json!({
        "name": "main", "image": format!("app:{version}"), "args": ["--config=/etc/app/app.conf"], "env": variables,
        "volumeMounts": [{ "name": "config", "mountPath": "/etc/app" }],
    });
    let pod =
        json!({ "containers": [container], "volumes": [{ "name": "config", "configMap": { "name": map } }] });
    let template = json!({ "metadata": { "labels": labels }, "spec": pod });
    let spec = json!({ "replicas": 3, "selector": { "matchLabels": labels }, "template": template });
    json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": labels["app"] }, "spec": spec })
}

fn yaml(object: &Value) -> String {
    format!("---\n{}", serde_saphyr::to_string(object).unwrap())
}
