//! `who-can` against curl, which lists the tokens and reads each policy through a port-forward.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::Bench;
use crate::measure::{fastest, peak_megabytes};
use crate::support::{Chart, Consul, Namespace};

const POLICIES: usize = 1_000;

pub fn who_can(bench: &Bench<'_>) {
    let namespace = Namespace::new("who-can");
    let consul = Consul::install(&namespace, Chart::lone(), &[0]);
    let put = |kind: &str, body| (&*consul.token, "PUT", format!("acl/{kind}"), body);
    let policy = |n| {
        put(
            "policy",
            json!({ "Name": format!("p{n}"), "Rules": format!(r#"key_prefix "app{n}/" {{ policy = "write" }} service_prefix "" {{ policy = "read" }}"#) }),
        )
    };
    let policies = consul.send_all((0..POLICIES).map(policy));

    let mut forward = bench
        .command(bench.lab(), "kubectl port-forward -n who-can consul-server-0 :8500")
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(forward.stdout.take().unwrap()).lines();
    let address = lines.next().unwrap().unwrap().split(' ').nth(2).unwrap().to_owned();
    let mut curl = bench.command(
        bench.lab(),
        &format!("curl -fsS --noproxy * -H 'X-Consul-Token: {}' {address}/v1/acl/tokens", consul.token),
    );
    curl.args(
        policies.iter().map(|policy| format!("{address}/v1/acl/policy/{}", policy["ID"].as_str().unwrap())),
    );
    let mut ours = bench.command(bench.lab(), "kubectl-aclctl who-can -n who-can key:write app7/config");
    let times = [0..1_000, 1_000..10_000].map(|numbers| {
        let tokens = numbers.end;
        consul.send_all(
            numbers.map(|n| put("token", json!({ "Policies": [{ "Name": format!("p{}", n % POLICIES) }] }))),
        );
        let (time, peer) = (fastest(&mut ours), fastest(&mut curl));
        println!(
            "  {tokens} tokens: {time:.0} ms, {:.2} times curl's {peer:.0} ms; {:.1} MB",
            time / peer,
            peak_megabytes(&ours)
        );
        time
    });
    println!("  {:.1} times", times[1] / times[0]);
    forward.kill().unwrap();
    forward.wait().unwrap();
}
