//! What is too large or too deep is refused, by a process that may take 1 GiB of memory.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::api_double::{Fault, Reply, page, serve};
use crate::home::Home;

#[track_caller]
fn assert_refused(home: &Home, line: &str, exit: i32, cause: &str) {
    let plugin = home.command(line);
    let mut capped = Command::new("/bin/sh");
    capped
        .args(["-c", r#"ulimit -v 1048576 && exec "$0" "$@""#])
        .arg(plugin.get_program())
        .args(plugin.get_args());
    capped.env_clear().envs(plugin.get_envs().filter_map(|(name, value)| Some((name, value?))));
    let output = capped.current_dir(&home.0).stdin(Stdio::null()).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.code() == Some(exit) && said.contains(cause), "{line}: {}: {said}", output.status);
}

#[test]
fn a_file_with_no_end() {
    let home = Home::new();
    for flag in ["--from", "--base /dev/null -f", "--ignore-file", "--consul-token-file"] {
        assert_refused(&home, &format!("doctor {flag} /dev/zero"), 2, "larger than 64 MiB");
    }
    assert_refused(&home, "doctor --kubeconfig /dev/zero", 2, "larger than 16 MiB");
}

#[test]
fn manifests() {
    let laughs = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}, *a{0}, *a{0}]\n", n - 1));
    for (text, cause) in [
        ("[".repeat(100_000), "nests deeper than 100"),
        ("- ".repeat(100_000), "nests deeper than 100"),
        (format!("[{}0]", r#"{"a":0},"#.repeat(3_000_000)), "over 1000000 values"),
        (format!("a0: &a0 [a]\n{}", laughs.collect::<Vec<_>>().concat()), "over 1000000 values"),
        (format!("a: &a {}\nb: [{}0]", "x".repeat(1 << 20), "*a,".repeat(10_000)), "over 1000000 values"),
        ("a\n---\n".repeat(200_000), "over 100000 documents"),
    ] {
        let home = Home::new();
        home.file("new.yaml", text);
        assert_refused(&home, "doctor --base /dev/null -f new.yaml", 2, cause);
    }
}

#[test]
fn the_manifests_together() {
    let home = Home::new();
    let document = format!("kind: A\na: &a {}\nb: [{}0]\n---\n", "x".repeat(10_000), "*a,".repeat(100));
    home.file("aliased.yaml", document.repeat(100));
    assert_refused(&home, "doctor --base /dev/null -f aliased.yaml", 2, "aliases that add over 32 MiB");

    std::fs::create_dir(home.0.path().join("folder")).unwrap();
    for n in 0..5 {
        std::fs::File::create(home.0.path().join(format!("folder/{n}.yaml")))
            .unwrap()
            .set_len(60 << 20)
            .unwrap();
    }
    assert_refused(&home, "doctor --base /dev/null -f folder", 2, "larger than 256 MiB together");
}

#[test]
fn snapshots() {
    let home = Home::new();
    let snapshot = |clusters: String| format!(r#"{{"snapshotVersion": 1, "clusters": [{clusters}{{}}]}}"#);
    home.file("wide.json", snapshot("{},".repeat(3_000_000)));
    assert_refused(&home, "doctor --from wide.json", 2, "over 5000000 values");
    home.file("deep.json", snapshot("[".repeat(1_000_000)));
    assert_refused(&home, "doctor --from deep.json", 2, "not a snapshot");
}

#[test]
fn configs() {
    let labels = json!({ "component": "server", "hasDNS": "true" });
    let consul = |hcl: String| {
        let container = json!({ "name": "consul", "args": ["agent", "-hcl", hcl] });
        let template = json!({ "metadata": { "labels": labels }, "spec": { "containers": [container] } });
        let (metadata, spec) =
            (json!({ "name": "a", "labels": labels }), json!({ "selector": {}, "template": template }));
        json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec })
    };
    let emqx = |hocon: String| {
        let spec = json!({ "image": "emqx:5", "config": { "data": hocon } });
        json!({ "apiVersion": "apps.emqx.io/v2beta1", "kind": "EMQX", "metadata": { "name": "a" }, "spec": spec })
    };
    for (object, cause) in [
        (consul(format!("a = {}", "[".repeat(100_000))), "nesting deeper than 32"),
        (consul(format!("{} = [{}]", "a".repeat(500_000), "0,".repeat(250_000))), "more than 16 MiB of keys"),
        (emqx("a {".repeat(100_000)), "nesting deeper than 32"),
        (emqx("a = 1\n".repeat(400_000)), "more than 2 MiB"),
    ] {
        let home = Home::new();
        home.file("new.json", object.to_string());
        assert_refused(&home, "doctor --base /dev/null -f new.json -o json", 3, cause);
    }
}

#[test]
fn replies() {
    let deep = || {
        Reply::Body(format!(
            r#"{{"items": [{{"metadata": {{"managedFields": [{{"fieldsV1": {}"#,
            "[".repeat(1_000_000)
        ))
    };
    let faults: [Fault; 3] = [
        (|| Reply::Endless, "larger than 64 MiB"),
        (deep, "not what Kubernetes would send"),
        (|| page(&[], "more"), "over 1000 pages"),
    ];
    for (fault, cause) in faults {
        let home = Home::new();
        serve(&home, move |path, _| if path.contains("statefulsets") { fault() } else { Reply::Nothing });
        assert_refused(&home, "doctor -o json", 3, cause);
    }
}
