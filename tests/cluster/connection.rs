//! kubectl's connection flags and kubeconfig rules. The real kubectl gets the same flags, files and
//! environment as the plugin, and the API server's audit log says who each of them was.

use std::collections::BTreeSet;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::Outcome;
use crate::support::{Chart, Consul, Namespace, Proxy, Request, User, new_ca, wait_for, wait_until};

/// What a case expects if no request is made in anyone's name.
const FAILS: &str = "";

/// A credential plugin that keeps a record of its runs. It gives the file that its argument names, and then
/// lets `next.json` take that file's place.
const LOGIN: &str = r#"#!/bin/sh
echo "$KUBERNETES_EXEC_INFO" | grep . >>"$HOME/runs"
cat "$HOME/$1"
[ ! -e "$HOME/next.json" ] || mv "$HOME/next.json" "$HOME/$1"
exit "${STATUS:-0}"
"#;

/// The users `ann`, `bob` and, by certificate, `cat`, who may do anything in one namespace.
///
/// Commands run in Ann's home, with the kubeconfig `etc/config`, whose paths are relative to `etc`.
struct Scene<'a> {
    ann: User<'a>,
    server: String,
    token_of_ann: String,
    token_of_bob: String,
}

impl<'a> Scene<'a> {
    fn new(namespace: &'a Namespace) -> Self {
        let [ann, bob] = ["ann", "bob"].map(|name| User::with_rules(namespace, name, &["* *"]));
        let [of_ann, of_bob] = [&ann, &bob].map(|user| {
            std::fs::read_to_string(user.home.path().join("kubeconfig")).unwrap().parse::<Value>().unwrap()
        });
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        let scene = Self {
            ann,
            server: text(&of_ann["clusters"][0]["cluster"]["server"]),
            token_of_ann: text(&of_ann["users"][0]["user"]["token"]),
            token_of_bob: text(&of_bob["users"][0]["user"]["token"]),
        };
        std::fs::create_dir(scene.path("etc")).unwrap();
        let pki = namespace.lab.folder.join("root/etc/kubernetes/pki");
        std::fs::copy(pki.join("ca.crt"), scene.path("etc/ca.crt")).unwrap();
        // With no extension, OpenSSL before 3.2 makes a certificate of version 1, as many clusters have them.
        let issue = "openssl req -new -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout cat.key -subj /CN=cat \
                     | openssl x509 -req -CA ca.crt -CAkey \"$0\" -set_serial 1 -out cat.crt";
        let mut shell = Command::new("sh");
        scene
            .ann
            .finish(shell.args(["-c", issue]).arg(pki.join("ca.key")).current_dir(scene.path("etc")))
            .exits(0);
        namespace.run("create rolebinding others --role ann --user cat --group team");
        wait_until("the bindings", || namespace.try_run("auth can-i list pods --as cat").is_some());
        scene.write_config(&json!({}), &json!({}));
        scene
    }

    fn path(&self, name: &str) -> PathBuf {
        self.ann.home.path().join(name)
    }

    /// Adds clusters, each as its difference from the lab, and users.
    fn write_config(&self, clusters: &Value, users: &Value) {
        let lab = json!({ "server": self.server, "certificate-authority": "ca.crt" });
        let mut all_clusters = json!({ "lab": lab });
        for (name, difference) in clusters.as_object().unwrap() {
            all_clusters[name] = lab.clone();
            all_clusters[name].as_object_mut().unwrap().extend(difference.as_object().unwrap().clone());
        }
        let mut users = users.clone();
        users["ann"] = json!({ "token": self.token_of_ann });
        users["bob"] = json!({ "token": self.token_of_bob });
        let own = &self.ann.namespace.name;
        let context =
            |user, namespace: &str| json!({ "cluster": "lab", "user": user, "namespace": namespace });
        let contexts = json!({
            "ann": context("ann", own), "bob": context("bob", own), "away": context("ann", &format!("{own}-away")),
            "nobody": context("undefined", own),
        });
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "ann",
            "clusters": named("cluster", &all_clusters), "users": named("user", &users), "contexts": named("context", &contexts),
        });
        self.ann.file("etc/config", &config.to_string());
    }

    /// A case is variables, then flags. An `@` marks the subcommand's place, if that is not the first.
    fn commands(&self, case: &str) -> [Command; 2] {
        let case = case
            .replace("$SERVER", &self.server)
            .replace("$BOB", &self.token_of_bob)
            .replace("$NS", &self.ann.namespace.name);
        let words: Vec<&str> = case.split_whitespace().collect();
        let (variables, flags) =
            words.split_at(words.iter().take_while(|word| !word.starts_with('-')).count());
        let flags = if flags.contains(&"@") { flags.join(" ") } else { format!("@ {}", flags.join(" ")) };

        let mut plugin = self.ann.command(&flags.replace('@', "doctor"));
        plugin
            .env("KUBECONFIG", "etc/config")
            .envs(variables.iter().map(|pair| pair.split_once('=').unwrap()));
        [kubectl_beside(&plugin, &flags.replace('@', "get statefulsets")), plugin]
    }

    /// Both programs must be whom each case expects, and succeed unless it says that they fail or are refused.
    #[track_caller]
    fn assert_alike(&self, cases: &[(&str, &str)]) {
        let namespace = self.ann.namespace;
        let mut wrong = Vec::new();
        for &(case, expected) in cases {
            let (outcomes, requests) = namespace.recorded(std::slice::from_ref(&namespace.name), || {
                self.commands(case).map(|mut command| self.ann.finish(&mut command))
            });
            for (outcome, program) in outcomes.iter().zip(["kubectl", "kubectl-aclctl"]) {
                let own = requests.iter().filter(|request| {
                    request.program == program
                        && request.resource == "statefulsets"
                        && request.namespace.starts_with(&namespace.name)
                        && request.status != 401
                });
                let seen: BTreeSet<String> = own.map(|request| identity(request, &namespace.name)).collect();
                let seen = Vec::from_iter(seen).join(" and ");
                if seen != expected || has_read(outcome) == (seen == FAILS || seen.ends_with("refused")) {
                    let (exit, said) = (outcome.exit, format!("{}{}", outcome.stdout, outcome.stderr));
                    wrong.push(format!(
                        "{case}: {program} was {seen:?}, not {expected:?}; exit {exit}\n{said}"
                    ));
                }
            }
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
        let transcript = self.ann.transcript();
        assert!(!transcript.contains(&self.token_of_ann) && !transcript.contains(&self.token_of_bob));
    }

    fn proxy(&self) -> Proxy {
        Proxy::start(self.server.strip_prefix("https://").unwrap())
    }
}

fn named(kind: &str, entries: &Value) -> Value {
    entries.as_object().unwrap().iter().map(|(name, entry)| json!({ "name": name, kind: entry })).collect()
}

/// `kubectl LINE`, in the folder and environment of another command.
fn kubectl_beside(other: &Command, line: &str) -> Command {
    let mut kubectl = Command::new("kubectl");
    kubectl.args(shlex::split(line).unwrap()).current_dir(other.get_current_dir().unwrap()).env_clear();
    kubectl.envs(other.get_envs().map(|(name, value)| (name, value.unwrap())));
    kubectl
}

/// These namespaces are empty, so an audit that has read them has checked nothing.
fn has_read(outcome: &Outcome) -> bool {
    outcome.exit == 0 || outcome.stdout.starts_with("Nothing was checked")
}

/// As in `ann as dan 7 team`, or `ann in away refused`.
fn identity(request: &Request, namespace: &str) -> String {
    let mut words = vec![request.user.rsplit(':').next().unwrap()];
    if let Some(name) = request.impersonated["username"].as_str() {
        let groups = request.impersonated["groups"].as_array().unwrap().iter().filter_map(Value::as_str);
        words.extend(["as", name].into_iter().chain(request.impersonated["uid"].as_str()));
        words.extend(groups.filter(|group| !group.starts_with("system:")));
    }
    if let Some(other) = request.namespace.strip_prefix(&format!("{namespace}-")) {
        words.extend(["in", other]);
    }
    words.extend(request.is_refused().then_some("refused"));
    words.join(" ")
}

#[test]
fn kubeconfigs_are_found_merged_and_chosen_from_as_by_kubectl() {
    let namespace = Namespace::new("kubeconfigs");
    let scene = Scene::new(&namespace);
    let users = json!({
        "file": { "tokenFile": "token" }, "renewed": { "token": scene.token_of_ann, "tokenFile": "token" },
        "cat": { "client-certificate": "cat.crt", "client-key": "cat.key" },
    });
    scene.write_config(&json!({}), &users);
    let ann = &scene.ann;
    ann.file("etc/token", &format!("{}\n", scene.token_of_bob));
    ann.file("empty", "");
    ann.file(
        "unchosen",
        "apiVersion: v1\nkind: Config\nclusters: null\ncurrent-context: \"\"\npreferences: {}\n",
    );
    ann.file("chooses-bob", "current-context: bob\n");
    ann.file(
        "swaps",
        &json!({ "users": named("user", &json!({ "ann": { "tokenFile": "etc/token" } })) }).to_string(),
    );
    ann.file("broken", &format!("users:\n- user: {{token: {}\n", scene.token_of_bob));
    std::fs::create_dir(scene.path(".kube")).unwrap();
    std::fs::copy(scene.path("kubeconfig"), scene.path(".kube/config")).unwrap();

    scene.assert_alike(&[
        ("KUBECONFIG=", "ann"),
        ("KUBECONFIG=gone::empty:unchosen:etc/config:gone", "ann"),
        ("KUBECONFIG=chooses-bob:etc/config", "bob"),
        ("KUBECONFIG=swaps:etc/config", "bob"),
        ("KUBECONFIG=etc/config:swaps:chooses-bob", "ann"),
        ("KUBECONFIG=etc/config:broken", FAILS),
        ("KUBECONFIG=chooses-bob:broken --kubeconfig etc/config", "ann"),
        ("--kubeconfig gone", FAILS),
        ("--context bob", "bob"),
        ("--context=bob @", "bob"),
        ("--user ann @ --user bob", "bob"),
        ("--context undefined", FAILS),
        ("--context nobody", FAILS),
        ("--cluster undefined", FAILS),
        ("--user undefined", FAILS),
        ("--user file", "bob"),
        ("--user renewed", "bob"),
        ("--user cat", "cat"),
        ("--context away", "ann in away refused"),
        ("-n $NS @ --context away", "ann"),
    ]);
}

#[test]
fn what_kubectl_makes_of_an_untidy_kubeconfig_is_made_of_it() {
    let namespace = Namespace::new("untidy");
    let scene = Scene::new(&namespace);
    let (ann, bob) = (&scene.ann, &scene.token_of_bob);
    let wrapped = |name: &str| ann.finish(Command::new("base64").arg(scene.path(name))).stdout;
    let plugin = |status: Value| {
        let api = "client.authentication.k8s.io/v1beta1";
        let reply = json!({ "apiVersion": api, "kind": "ExecCredential", "status": status }).to_string();
        let exec = json!({
            "apiVersion": api, "command": "echo", "args": [reply], "interactiveMode": "", "env": [{ "name": "A" }],
        });
        json!({ "exec": exec, "token": "", "client-certificate-data": "" })
    };
    let clusters = json!({
        "wrapped": { "certificate-authority": "", "certificate-authority-data": wrapped("etc/ca.crt") },
        "blanks": { "certificate-authority-data": "", "proxy-url": "", "tls-server-name": null, "extensions": [{ "name": "a" }] },
    });
    let users = json!({
        "wrapped": { "client-certificate-data": wrapped("etc/cat.crt"), "client-key-data": wrapped("etc/cat.key").replace('\n', "\r\n") },
        "blanks": { "token": bob, "client-certificate-data": "", "client-key": "", "tokenFile": "", "as": "", "exec": null },
        "key-alone": { "token": bob, "client-key": "cat.key" },
        "empty-file": { "token": bob, "tokenFile": "empty" },
        "two-lines": { "tokenFile": "two-lines" },
        "blank-reply": plugin(json!({ "token": bob, "clientCertificateData": "", "clientKeyData": "" })),
        "for-ever": plugin(json!({ "token": bob, "expirationTimestamp": "9999-12-31T23:59:59Z" })),
        "unused": { "auth-provider": { "config": null }, "exec": { "interactiveMode": "odd", "args": null } },
    });
    scene.write_config(&clusters, &users);
    ann.file("etc/empty", "");
    ann.file("etc/two-lines", &format!("{bob}\n{bob}\n"));
    ann.file("sparse", "kind: ''\nclusters:\n-\ncontexts:\n- name: a\n  context: {user: a}\n- context:\n");
    ann.file("repeats", "current-context: ann\ncurrent-context: bob\n---\ncurrent-context: [\n");
    ann.file("twins", "users: [{name: a}, {name: a}]\n");

    scene.assert_alike(&[
        ("--cluster wrapped --user wrapped", "cat"),
        ("--cluster blanks --user blanks", "bob"),
        ("--user key-alone", "bob"),
        ("--user empty-file", "bob"),
        ("--user two-lines", FAILS),
        ("--user blank-reply", "bob"),
        ("--user for-ever", "bob"),
        ("KUBECONFIG=sparse:etc/config", "ann"),
        ("KUBECONFIG=repeats:etc/config", "bob"),
        ("KUBECONFIG=twins:etc/config", FAILS),
    ]);

    // kubectl sends the space around a token, and so fails.
    ann.file("etc/windows", &format!("\u{feff}{bob}\r\n"));
    scene.write_config(
        &json!({}),
        &json!({ "block": { "token": format!("{bob}\n") }, "windows": { "tokenFile": "windows" } }),
    );
    for flags in [["--user", "block"], ["--user", "windows"], ["--token", &format!("{bob}\r")]] {
        let [_, mut doctor] = scene.commands("");
        ann.finish(doctor.args(flags)).exits(3).says("Nothing was checked");
    }
}

#[test]
fn flags_override_the_server_its_certificate_and_the_user_as_for_kubectl() {
    let namespace = Namespace::new("overrides");
    let scene = Scene::new(&namespace);
    new_ca(&scene.path("etc"), "other");
    let clusters = json!({
        "other-ca": { "certificate-authority": "other-agent-ca.pem" }, "misnamed": { "tls-server-name": "other.invalid" },
        "insecure": { "certificate-authority": null, "insecure-skip-tls-verify": true },
    });
    scene.write_config(&clusters, &json!({ "none": {} }));

    scene.assert_alike(&[
        ("--token $BOB", "bob"),
        ("--token wrong", FAILS),
        ("--context nobody --token $BOB", "bob"),
        ("KUBECONFIG=gone -s $SERVER @ --token $BOB --certificate-authority etc/ca.crt -n $NS", "bob"),
        ("KUBECONFIG=gone --server $SERVER --token $BOB --insecure-skip-tls-verify -n $NS", "bob"),
        ("KUBECONFIG=gone --server $SERVER --token $BOB -n $NS", FAILS),
        ("--client-certificate etc/cat.crt --client-key etc/cat.key", "cat"),
        ("--user none --client-certificate etc/cat.crt", FAILS),
        ("--client-certificate etc/cat.crt --client-key etc/other-agent-ca-key.pem", FAILS),
        ("--cluster other-ca", FAILS),
        ("--cluster other-ca --certificate-authority etc/ca.crt", "ann"),
        ("--cluster other-ca --insecure-skip-tls-verify", "ann"),
        ("--cluster other-ca --insecure-skip-tls-verify=false", FAILS),
        ("--cluster insecure", "ann"),
        ("--cluster insecure --certificate-authority etc/other-agent-ca.pem", FAILS),
        ("--certificate-authority etc/ca.crt --insecure-skip-tls-verify", FAILS),
        ("--cluster misnamed", FAILS),
        ("--cluster misnamed --tls-server-name kubernetes", "ann"),
        ("--cluster misnamed --server $SERVER", "ann"),
    ]);
}

#[test]
fn impersonation_and_the_proxy_cover_the_port_forward_too() {
    let namespace = Namespace::new("impersonation");
    let (consul, scene) = (Consul::apply(&namespace, Chart::lone()), Scene::new(&namespace));
    let rules =
        json!([{ "apiGroups": ["*"], "resources": ["users", "groups", "uids"], "verbs": ["impersonate"] }]);
    let (api, name) = ("rbac.authorization.k8s.io/v1", json!({ "name": "impersonation" }));
    namespace.apply(&[
        json!({ "apiVersion": api, "kind": "ClusterRole", "metadata": name, "rules": rules }),
        json!({
            "apiVersion": api, "kind": "ClusterRoleBinding", "metadata": name,
            "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "impersonation" }, "subjects": [{ "kind": "User", "name": scene.ann.name }],
        }),
    ]);
    let proxy = scene.proxy();
    // Only the proxy can reach this name.
    let hidden = json!({
        "server": "https://api.invalid", "tls-server-name": "kubernetes", "proxy-url": format!("http://{}", proxy.address),
    });
    let masked = json!({ "token": scene.token_of_ann, "as": "dan", "as-uid": "7", "as-groups": ["team"] });
    scene.write_config(&json!({ "hidden": hidden }), &json!({ "masked": masked }));
    consul.await_leader();

    let [_, mut doctor] =
        scene.commands("--cluster hidden -n $NS --as dan --as-uid 7 --as-group team --observe 0");
    let (_, requests) = scene.ann.recorded(|| scene.ann.finish(&mut doctor));
    assert!(requests.iter().any(|request| request.resource == "pods/portforward" && request.status == 101));
    assert!(
        requests.iter().all(|request| identity(request, &namespace.name) == "ann as dan 7 team"),
        "{requests:?}"
    );

    namespace.run("delete statefulset consul-server");
    scene.assert_alike(&[
        ("--as cat", "ann as cat"),
        ("--as dan", "ann as dan refused"),
        ("--as-group team @ --as dan --as-group b --as-uid 7", "ann as dan 7 team b"),
        ("--as zoë --as-group team", "ann as zoë team"),
        ("--as-group team", FAILS),
        ("--as-uid 7", FAILS),
        ("--user masked", "ann as dan 7 team"),
        ("--user masked --as cat --as-group b", "ann as cat 7 b"),
        ("--user bob --as cat", "bob refused"),
    ]);
}

#[test]
fn credential_plugins_are_run_as_by_kubectl() {
    let namespace = Namespace::new("credentials");
    let scene = Scene::new(&namespace);
    let (ann, api) = (&scene.ann, "client.authentication.k8s.io/v1");
    std::fs::set_permissions(ann.file("etc/login", LOGIN), PermissionsExt::from_mode(0o755)).unwrap();
    let read = |name: &str| std::fs::read_to_string(scene.path(name)).unwrap();
    let reply = |name: &str, status: Value| {
        ann.file(name, &json!({ "apiVersion": api, "kind": "ExecCredential", "status": status }).to_string());
    };
    reply("bob.json", json!({ "token": scene.token_of_bob }));
    reply(
        "cat.json",
        json!({ "clientCertificateData": read("etc/cat.crt"), "clientKeyData": read("etc/cat.key") }),
    );
    let user = |difference: Value| {
        let mut exec = json!({ "apiVersion": api, "command": "./login", "args": ["bob.json"], "interactiveMode": "IfAvailable" });
        exec.as_object_mut().unwrap().extend(difference.as_object().unwrap().clone());
        json!({ "exec": exec })
    };
    let users = json!({
        "plain": user(json!({})), "informed": user(json!({ "provideClusterInfo": true })),
        "cat": user(json!({ "args": ["cat.json"] })), "asking": user(json!({ "interactiveMode": "Always" })),
        "failing": user(json!({ "env": [{ "name": "STATUS", "value": "1" }] })),
        "absent": user(json!({ "command": "no-such-login", "installHint": "Ask your administrator." })),
    });
    scene.write_config(&json!({}), &users);

    for case in ["--user plain", "--user informed"] {
        ann.file("runs", "");
        scene.assert_alike(&[(case, "bob")]);
        // kubectl writes out a field that is not set.
        let runs = read("runs").replace(r#","config":null"#, "");
        let runs: Vec<Value> = runs.lines().map(|line| line.parse().unwrap()).collect();
        assert_eq!(runs.len(), 2, "each program runs it once");
        assert_eq!(runs[1], runs[0], "KUBERNETES_EXEC_INFO");
    }
    ann.file("runs", "");
    scene.assert_alike(&[
        ("--user cat --token $BOB", "bob"),
        ("--user plain --client-certificate etc/cat.crt --client-key etc/cat.key", "cat"),
        ("--user asking", FAILS),
    ]);
    assert_eq!(read("runs"), "");
    scene.assert_alike(&[("--user cat", "cat"), ("--user failing", FAILS)]);
    for mut command in scene.commands("--user absent") {
        assert_ne!(ann.finish(&mut command).says("Ask your administrator.").exit, 0);
    }

    // A token that is rejected, and one that has expired, are each replaced by one more run.
    let expired = json!({ "token": scene.token_of_ann, "expirationTimestamp": "2020-01-01T00:00:00Z" });
    for first in [json!({ "token": "revoked" }), expired] {
        ann.file("runs", "");
        reply("bob.json", first);
        reply("next.json", json!({ "token": scene.token_of_bob }));
        let [_, mut doctor] = scene.commands("--user plain");
        ann.finish(&mut doctor).exits(3).says("Nothing was checked");
        assert_eq!(read("runs").lines().count(), 2);
    }
}

#[test]
fn proxies_are_chosen_as_by_kubectl() {
    let namespace = Namespace::new("proxies");
    let scene = Scene::new(&namespace);
    let (own, shared) = (scene.proxy(), scene.proxy());
    let clusters = json!({
        "own": { "proxy-url": format!("http://me:p%40ss@{}", own.address) },
        "remote": { "server": "https://api.invalid:6443", "tls-server-name": "kubernetes" },
    });
    scene.write_config(&clusters, &json!({}));

    // Which proxies are used, and what each request to them holds.
    for (case, used, part) in [
        ("", [false, false], ""),
        ("NO_PROXY=* --cluster own", [true, false], "Basic bWU6cEBzcw=="),
        ("NO_PROXY=other.invalid --cluster remote", [false, true], "CONNECT api.invalid:6443 "),
    ] {
        for mut command in scene.commands(&format!("HTTPS_PROXY={} {case}", shared.address)) {
            let outcome = scene.ann.finish(&mut command);
            assert!(has_read(&outcome), "{command:?}: {}", outcome.stderr);
            let heads = [own.take_requests(), shared.take_requests()];
            assert_eq!(heads.each_ref().map(|heads| !heads.is_empty()), used, "{command:?}");
            assert!(heads.concat().iter().all(|head| head.contains(part)), "{command:?}: {heads:?}");
        }
    }
}

#[test]
fn kubectl_completes_namespaces_through_the_plugin() {
    let namespace = Namespace::new("completed");
    let (user, stranger) = (User::admin(&namespace), User::new(&namespace, "stranger"));
    symlink(crate::support::plugin_path(), user.home.path().join("kubectl_complete-aclctl")).unwrap();
    let complete = |line: &str| {
        let mut kubectl = kubectl_beside(&user.command(""), &format!("__complete aclctl {line}"));
        kubectl.env("PATH", format!("{}:{}", user.home.path().display(), path_of(&user.command(""))));
        user.finish(&mut kubectl).exits(0).stdout
    };
    // Completion gives up on a server that is slow, as this one is while the other tests start.
    let offered =
        |line: &str| wait_for("candidates", || Some(complete(line)).filter(|reply| reply != ":4\n"));

    let all = offered("doctor -n ''");
    assert!(all.contains("completed\n") && all.contains("kube-system\n") && all.ends_with("\n:4\n"), "{all}");
    assert_eq!(offered("repair --yes --namespace=complete"), "completed\n:4\n");
    assert_eq!(complete("--context ''"), "lab\n:4\n");
    // The flags that were typed before count: this user may not list namespaces.
    assert_eq!(complete(&format!("--as {} doctor -n ''", stranger.name)), ":4\n");
}

fn path_of(command: &Command) -> String {
    let path = command.get_envs().find_map(|(name, value)| value.filter(|_| name == "PATH"));
    path.unwrap().display().to_string()
}
