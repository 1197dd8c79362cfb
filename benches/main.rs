//! The figures of `docs/performance.md`. `tests/bench` runs it, with the folder of a release build.

#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::print_stdout,
    clippy::unwrap_used
)]

mod delay;
#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
#[path = "../tests/cluster/doubles/mod.rs"]
mod doubles;
mod manifests;
mod measure;
mod mesh;
#[allow(dead_code, unused_imports, reason = "the cluster tests use the rest")]
#[path = "../tests/cluster/support/mod.rs"]
mod support;
mod who_can;

use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use measure::{cost, once, race};
use support::{Chart, Consul, Kubeadm, Lab, Namespace, wait_until};

type Scene = fn(&Bench<'_>);

/// A scene may leave the cluster larger, so the order matters.
const SCENES: [(&str, Scene); 12] = [
    ("healthy", healthy),
    ("contexts", contexts),
    ("delay", delay),
    ("kubeadm", kubeadm),
    ("manifests", manifests::manifests),
    ("sets", sets),
    ("mesh", mesh::mesh),
    ("unrelated", unrelated),
    ("log", busy_log),
    ("tokens", tokens),
    ("who-can", who_can::who_can),
    ("frozen", frozen),
];

struct Bench<'a> {
    plugins: PathBuf,
    consul: Consul<'a>,
}

fn main() {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let (plugins, chosen) = arguments.split_first().unwrap();
    assert!(chosen.iter().all(|name| SCENES.iter().any(|scene| scene.0 == name)), "no such scene");
    let namespace = Namespace::new("consul");
    let bench =
        Bench { plugins: plugins.into(), consul: Consul::install(&namespace, Chart::default(), &[0, 1, 2]) };
    bench.await_health();
    for (name, scene) in SCENES {
        if chosen.is_empty() || chosen.iter().any(|one| one == name) {
            println!("\n{name}");
            scene(&bench);
        }
    }
}

impl Bench<'_> {
    fn lab(&self) -> &Lab {
        &self.consul.namespace.lab
    }

    fn command(&self, lab: &Lab, line: &str) -> Command {
        let words = shlex::split(line).unwrap();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .env("PATH", format!("{}:{}", self.plugins.display(), std::env::var("PATH").unwrap()));
        command
            .env("KUBECONFIG", lab.folder.join("kubeconfig"))
            .env("KUBECACHEDIR", lab.folder.join("cache"));
        command
    }

    fn doctor(&self, flags: &str) -> Command {
        self.command(self.lab(), &format!("kubectl-aclctl doctor {flags}"))
    }

    fn get_pods(&self, flags: &str) -> Command {
        self.command(self.lab(), &format!("kubectl get pods -n consul {flags}"))
    }

    fn await_health(&self) {
        wait_until("a first look to decide", || {
            self.doctor("--observe 0").output().unwrap().status.success()
        });
    }

    /// Writes a changed copy of the kubeconfig, and gives the flag for it.
    fn kubeconfig(&self, change: impl FnOnce(&mut Value)) -> String {
        let mut config: Value = self.consul.namespace.run("config view --raw -o json").parse().unwrap();
        change(&mut config);
        let path = self.lab().folder.join("changed.json");
        std::fs::write(&path, config.to_string()).unwrap();
        format!("--kubeconfig {}", path.display())
    }

    /// Prints how many times each command, given these flags, waits for the network.
    fn round_trips<const N: usize>(&self, names: [&str; N], commands: impl Fn(&str) -> [Command; N]) {
        let far = self.kubeconfig(|config| {
            let server = &mut config["clusters"][0]["cluster"]["server"];
            let relay = delay::start(server.as_str().unwrap().replace("https://", ""));
            *server = json!(format!("https://{relay}"));
        });
        let (near, far) = (race(commands("")), race(commands(&far)));
        for (name, (near, far)) in names.iter().zip(near.iter().zip(far)) {
            let trips = (far - near) / delay::ROUND_TRIP.as_secs_f64() / 1e3;
            println!("  {name}: {far:.0} ms with the delay, {trips:.1} sequential round trips");
        }
    }
}

fn healthy(bench: &Bench<'_>) {
    let runbook = bench.command(bench.lab(), concat!(env!("CARGO_MANIFEST_DIR"), "/benches/runbook consul"));
    let as_plugin = bench.command(bench.lab(), "kubectl aclctl doctor");
    let [by_hand, pods, doctor, as_plugin] = race([runbook, bench.get_pods(""), bench.doctor(""), as_plugin]);
    println!("  runbook {by_hand:.0} ms, kubectl get pods {pods:.0} ms");
    for (name, time) in [("doctor", doctor), ("through kubectl", as_plugin)] {
        println!(
            "  {name} {time:.0} ms: {:.1} times faster, {:.2} times its time",
            by_hand / time,
            time / pods
        );
    }
    println!("  {}", cost(&bench.doctor("")));
    bench.round_trips(["kubectl get pods", "doctor"], |flags| [bench.get_pods(flags), bench.doctor(flags)]);
}

fn contexts(bench: &Bench<'_>) {
    let kubeconfig = bench.kubeconfig(|config| {
        let context = config["contexts"][0]["context"].clone();
        config["contexts"] =
            (0..10).map(|n| json!({ "name": format!("c{n}"), "context": context })).collect();
    });
    let doctor = |flag| bench.doctor(&format!("{kubeconfig} {flag}"));
    let [one, ten] = race(["--context c0", "--all-contexts"].map(doctor));
    println!(
        "  1: {one:.0} ms; 10: {ten:.0} ms, {:.1} times; {}",
        ten / one,
        cost(&doctor("--all-contexts"))
    );
}

fn delay(bench: &Bench<'_>) {
    let (five, tls) = (Namespace::new("five"), Namespace::new("tls"));
    Consul::install(&five, Chart { replicas: 5, ..Chart::default() }, &[0, 1, 2, 3, 4]);
    Consul::install(&tls, Chart { tls: true, ..Chart::default() }, &[0, 1, 2]);
    bench.await_health();
    bench.round_trips(["3 servers", "5 servers", "3 servers with TLS"], |flags| {
        ["consul", "five", "tls"].map(|namespace| bench.doctor(&format!("-n {namespace} {flags}")))
    });
    five.run("delete namespace five tls");
}

/// The shared cluster has none of kubeadm's objects, so there that area ends after its first reads.
fn kubeadm(bench: &Bench<'_>) {
    let kubeadm = Kubeadm::initialised("bench");
    let command = |line| bench.command(&kubeadm.system.lab, line);
    let [pods, doctor] = race(["kubectl get pods -A", "kubectl-aclctl doctor"].map(command));
    println!(
        "  doctor {doctor:.0} ms, {:.2} times kubectl; {}",
        doctor / pods,
        cost(&command("kubectl-aclctl doctor"))
    );
}

/// On a cluster with no node. The pods stay pending there, which is a stall.
fn sets(bench: &Bench<'_>) {
    let lab = Lab::start("sets");
    let namespaces = [100, 1_000].map(|size| {
        let namespace = lab.namespace(&format!("sets-{size}"));
        submit(&namespace, "create", 0..size, |name| {
            let labels = json!({ "app": name });
            let pod = json!({
                "containers": [{
                    "name": "main", "image": "lab/busybox:1", "envFrom": [{ "secretRef": { "name": name } }],
                    "volumeMounts": [{ "name": "config", "mountPath": "/config" }],
                }],
                "volumes": [{ "name": "config", "configMap": { "name": name } }],
            });
            let template = json!({ "metadata": { "labels": labels }, "spec": pod });
            let spec = json!({ "selector": { "matchLabels": labels }, "template": template });
            let set = json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": name }, "spec": spec });
            [sources(name, 100), vec![set]].concat()
        });
        for step in 1..=size / 100 {
            wait_until("their pods", || namespace.run("get pods --no-headers").lines().count() >= step * 100);
        }
        namespace
    });
    let doctor = |index: usize| {
        bench.command(
            &lab,
            &format!("kubectl-aclctl doctor -n {} --skip ordering/rollout-stalled", namespaces[index].name),
        )
    };
    let [few, many] = race([0, 1].map(doctor));
    println!("  100: {few:.0} ms, {}", cost(&doctor(0)));
    println!("  1,000: {many:.0} ms, {:.1} times; {}", many / few, cost(&doctor(1)));
    lab.stop();
}

fn unrelated(bench: &Bench<'_>) {
    submit(bench.consul.namespace, "create", 0..10_000, |name| sources(name, 8_000));
    bench.await_health();
    healthy(bench);
}

fn busy_log(bench: &Bench<'_>) {
    let chatter =
        "yes '2026-01-01T00:00:00.000Z [INFO]  agent.http: Request finished: method=GET url=/v1/kv/a'";
    bench
        .consul
        .namespace
        .run(&format!("exec consul-server-0 -- sh -c \"{chatter} | head -n 50000 > /proc/1/fd/1\""));
    bench.await_health();
    against_kubectl(bench, "50,000 lines");
    wait_until("the flood to pass", || {
        bench.consul.namespace.run("logs consul-server-0 --since 75s").lines().count() < 100
    });
}

fn tokens(bench: &Bench<'_>) {
    let consul = &bench.consul;
    let times = [(1_000, "1,000"), (9_000, "10,000")].map(|(more, name)| {
        let mut curl = bench.lab().enter("curl");
        curl.args([
            "-sfZ",
            "--noproxy",
            "*",
            "-X",
            "PUT",
            "-d",
            r#"{"ServiceIdentities": [{"ServiceName": "web"}]}"#,
        ]);
        curl.args(["-H", &format!("X-Consul-Token: {}", consul.token)]);
        once(
            curl.arg(format!("http://{}:8500/v1/acl/token?n=[1-{more}]", consul.address(consul.leader()))),
            0,
        );
        bench.await_health();
        against_kubectl(bench, name)
    });
    println!("  {:.1} times", times[1] / times[0]);
}

fn frozen(bench: &Bench<'_>) {
    let follower = usize::from(bench.consul.leader() == 0);
    bench.consul.signal(follower, "STOP");
    println!("  one follower: {:.1} s", once(&mut bench.doctor(""), 3) / 1e3);
    bench.consul.signal(follower, "CONT");
}

fn against_kubectl(bench: &Bench<'_>, name: &str) -> f64 {
    let [pods, doctor] = race([bench.get_pods(""), bench.doctor("")]);
    println!("  {name}: {doctor:.0} ms, {:.2} times kubectl; {}", doctor / pods, cost(&bench.doctor("")));
    doctor
}

fn sources(name: &str, bytes: usize) -> Vec<Value> {
    let object = |(kind, field): (&str, &str)| json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name }, field: { "key": "x".repeat(bytes) } });
    [("ConfigMap", "data"), ("Secret", "stringData")].map(object).into()
}

fn submit(namespace: &Namespace, verb: &str, numbers: Range<usize>, objects: impl Fn(&str) -> Vec<Value>) {
    let file = tempfile::NamedTempFile::new().unwrap();
    for batch in numbers.collect::<Vec<_>>().chunks(500) {
        let items: Vec<Value> = batch.iter().flat_map(|number| objects(&format!("o{number}"))).collect();
        std::fs::write(&file, json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string())
            .unwrap();
        namespace.run(&format!("{verb} --validate=false -f {}", file.path().display()));
    }
}
