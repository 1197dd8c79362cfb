//! A running Consul, asked from inside the lab. Without the real chart, it also stands in for the init Job.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::fmt::Write;

use serde_json::{Value, json};

use super::agent_api::AgentApi;
use super::writer::Writer;
use super::{Chart, Namespace, Release, User, upstream, wait_for, wait_until};

pub struct Consul<'a> {
    pub namespace: &'a Namespace,
    pub chart: Chart,
    /// Where real Helm installed it.
    pub release: Option<Release<'a>>,
    /// A management token.
    pub token: String,
    /// A client certificate and its key, for servers that ask for one.
    pub identity: Option<String>,
    addresses: RefCell<Vec<String>>,
    /// For each server, the assignments of a token that `acl_state` leaves out.
    earlier_assignments: Vec<usize>,
    /// Every secret that was ever seen, for the search for leaks.
    secrets: RefCell<BTreeSet<String>>,
}

impl<'a> Consul<'a> {
    /// Servers that have a leader, and nothing else yet.
    pub fn start(namespace: &'a Namespace, chart: Chart) -> Self {
        let consul = Self::apply(namespace, chart);
        consul.await_leader();
        consul
    }

    /// Servers that the test has installed itself, once they have a leader.
    pub fn running(namespace: &'a Namespace, chart: Chart) -> Self {
        let consul = Self::new(namespace, chart, None);
        consul.await_leader();
        consul
    }

    /// Servers that may not even be running yet.
    pub fn apply(namespace: &'a Namespace, chart: Chart) -> Self {
        namespace.apply(&chart.render(&namespace.name));
        Self::new(namespace, chart, None)
    }

    fn new(namespace: &'a Namespace, chart: Chart, release: Option<Release<'a>>) -> Self {
        Self {
            namespace,
            chart,
            release,
            earlier_assignments: Vec::new(),
            token: String::new(),
            identity: None,
            addresses: RefCell::default(),
            secrets: RefCell::default(),
        }
    }

    /// The servers of an installed release, as its init Job left them. `chart` must describe them.
    pub fn of_release(release: Release<'a>, chart: Chart) -> Self {
        let mut consul = Self::new(release.namespace, chart, Some(release));
        consul.await_leader();
        let secret = consul.namespace.secret(&consul.chart.name("bootstrap-acl-token"), "token");
        consul.token = secret.unwrap_or_default();
        consul.admit_writer();
        consul
    }

    /// Like `install`, with a token on every server, and by real Helm in both suites.
    pub fn install_by_helm(namespace: &'a Namespace, chart: Chart) -> Self {
        let (release, all) = (Release::of(namespace, &chart), (0..chart.replicas).collect::<Vec<_>>());
        release.upgrade(json!({}));
        let mut consul = Self::of_release(release, chart);
        if upstream().is_none() {
            // A Job that has ended removes itself after 30 s, which a slow install outlasts.
            wait_until("the Jobs to end", || {
                let jobs = namespace.get("jobs").unwrap()["items"].take();
                jobs.as_array().unwrap().iter().all(|job| job["status"]["succeeded"] == 1)
            });
            namespace.run("delete job --all --ignore-not-found");
            consul.bootstrap();
        }
        consul.keep_tokens(&all);
        consul
    }

    /// The real Job gives tokens to whichever servers DNS lists when it looks. This leaves one on exactly these.
    pub fn keep_tokens(&mut self, with_tokens: &[usize]) {
        for server in 0..self.chart.replicas {
            let token = self.tokens().into_iter().find(|one| one["Description"] == self.description(server));
            match (token, with_tokens.contains(&server)) {
                (None, true) => self.assign(server, &self.server_token(server)),
                (Some(token), false) => {
                    self.assign(server, &json!({ "SecretID": "" }));
                    self.delete("token", &token);
                }
                _ => {}
            }
        }
        let earlier = |server| self.assignments(server).saturating_sub(with_tokens.contains(&server).into());
        self.earlier_assignments = (0..self.chart.replicas).map(earlier).collect();
    }

    /// Bootstrapped, with the agent policy, and a token on each of these servers. The upstream suite uses Helm.
    pub fn install(namespace: &'a Namespace, chart: Chart, with_tokens: &[usize]) -> Self {
        if let Some(values) = upstream().and(chart.values()).filter(|_| chart.manage_acls) {
            let mut consul = Self::of_release(Release::install(namespace, chart.prefix, values), chart);
            consul.keep_tokens(with_tokens);
            return consul;
        }
        let mut consul = Self::start(namespace, chart);
        consul.bootstrap();
        for &server in with_tokens {
            consul.assign(server, &consul.server_token(server));
        }
        consul
    }

    /// Only the bootstrap and its Secret.
    pub fn bootstrap_at(&mut self, server: usize) {
        let created =
            wait_for("the bootstrap", || self.try_call(server, "PUT", "acl/bootstrap", &Value::Null));
        self.token = self.remember(&created);
        self.namespace.put_secret(&self.chart.name("bootstrap-acl-token"), "token", &self.token);
    }

    pub fn bootstrap(&mut self) {
        self.bootstrap_at(0);
        self.prepare();
    }

    /// Waits until every server takes the management token, and creates the agent policy.
    pub fn prepare(&self) {
        self.admit_writer();
        for server in 0..self.chart.replicas {
            wait_until("the end of legacy mode", || self.accepts(server, &self.token));
        }
        let rules = r#"node_prefix "" { policy = "write" } service_prefix "" { policy = "read" }"#;
        self.put(
            "acl/policy",
            &json!({ "Name": "agent-token", "Description": "Agent Token Policy", "Rules": rules }),
        );
    }

    pub fn api(&self) -> AgentApi {
        let (lab, identity) = (self.namespace.lab.clone(), self.identity.clone());
        AgentApi { lab, tls: self.chart.tls, port: self.chart.port(), identity }
    }

    fn admit_writer(&self) {
        *self.namespace.writer.lock().unwrap() = Some(Writer {
            api: self.api(),
            namespace: self.namespace.name.clone(),
            token: self.token.clone(),
        });
    }

    /// One of its own, as applications have.
    pub fn give_the_writer_a_token(&self) {
        self.put(
            "acl/policy",
            &json!({ "Name": "writer", "Rules": r#"key_prefix "" { policy = "write" }"# }),
        );
        let token = self.remember(&self.new_token("writer", "writer"));
        self.namespace.writer.lock().unwrap().as_mut().unwrap().token = token;
    }

    pub fn await_leader(&self) {
        self.admit_writer();
        for server in 0..self.chart.replicas {
            wait_until("a leader", || {
                self.find_addresses();
                self.try_call(server, "GET", "status/leader", &Value::Null).is_some_and(|leader| leader != "")
            });
        }
    }

    pub fn find_addresses(&self) {
        let pods = self.namespace.get("pods").unwrap_or_default();
        let address = |n| {
            let pod = pods["items"].as_array()?.iter().find(|pod| pod["metadata"]["name"] == self.pod(n))?;
            pod["status"]["podIP"].as_str().map(str::to_owned)
        };
        *self.addresses.borrow_mut() =
            (0..self.chart.replicas).map(|n| address(n).unwrap_or_default()).collect();
    }

    pub fn pod(&self, server: usize) -> String {
        self.chart.name(&format!("server-{server}"))
    }

    pub fn address(&self, server: usize) -> String {
        self.addresses.borrow()[server].clone()
    }

    /// The reply's status, `X-Consul-Index` and body.
    pub fn request(
        &self,
        server: usize,
        token: &str,
        method: &str,
        path: &str,
        body: &Value,
    ) -> (u16, String, String) {
        let body = if body.is_null() { String::new() } else { body.to_string() };
        let reply = self.api().send(&self.address(server), token, method, path, body.into());
        (reply.status, reply.index, String::from_utf8(reply.body).unwrap())
    }

    pub fn save_snapshot(&self) -> Vec<u8> {
        let reply = self.api().send(&self.address(0), &self.token, "GET", "snapshot", Vec::new());
        assert_eq!(reply.status, 200);
        reply.body
    }

    pub fn restore_snapshot(&self, snapshot: Vec<u8>) {
        assert_eq!(self.api().send(&self.address(0), &self.token, "PUT", "snapshot", snapshot).status, 200);
    }

    /// By one curl, for each token, method, path and body. Gives the replies.
    pub fn send_all<'t>(
        &self,
        all: impl Iterator<Item = (&'t str, &'static str, String, Value)>,
    ) -> Vec<Value> {
        let (mut requests, address) = (String::new(), self.address(0));
        for (token, verb, path, body) in all {
            let body = json!(body.to_string());
            writeln!(requests, "next\nfail-with-body\nnoproxy *\nwrite-out \" \"\nrequest {verb}\nurl http://{address}:8500/v1/{path}\nheader \"X-Consul-Token: {token}\"\ndata {body}").unwrap();
        }
        let file = tempfile::NamedTempFile::new_in(&self.namespace.lab.folder).unwrap();
        std::fs::write(&file, requests.trim_start_matches("next\n")).unwrap();
        let replies = super::stdout_of(
            self.namespace.lab.enter("curl").args(["-sS", "--fail-early", "-K"]).arg(file.path()),
            "",
        );
        serde_json::Deserializer::from_str(&replies).into_iter().map(Result::unwrap).collect()
    }

    pub fn try_call(&self, server: usize, method: &str, path: &str, body: &Value) -> Option<Value> {
        let (status, _, body) = self.request(server, &self.token, method, path, body);
        (status == 200).then(|| serde_json::from_str(&body).unwrap_or_default())
    }

    #[track_caller]
    fn call(&self, method: &str, path: &str, body: &Value) -> Value {
        // A server that has just started, or is in an election, says one of these and does nothing.
        const NOT_YET: [&str; 3] = ["in legacy mode", "No cluster leader", "ACL not found"];
        let (status, body) = wait_for(&format!("Consul to take {method} {path}"), || {
            let (status, _, body) = self.request(0, &self.token, method, path, body);
            (status == 200 || !NOT_YET.iter().any(|words| body.contains(words))).then_some((status, body))
        });
        assert_eq!(status, 200, "{method} {path}: {body}");
        serde_json::from_str(&body).unwrap_or_default()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.call("GET", path, &Value::Null)
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: &Value) -> Value {
        self.call("PUT", path, body)
    }

    /// `kind` is `token` or `policy`.
    pub fn delete(&self, kind: &str, object: &Value) {
        let id = object["AccessorID"].as_str().or(object["ID"].as_str()).unwrap();
        self.call("DELETE", &format!("acl/{kind}/{id}"), &Value::Null);
    }

    pub fn accepts(&self, server: usize, secret: &str) -> bool {
        self.request(server, secret, "GET", "acl/token/self?stale", &Value::Null).0 == 200
    }

    /// As the init Job words it: by address from chart 1.0 on, and by name before.
    pub fn description(&self, server: usize) -> String {
        if self.release.is_some() {
            return format!("Server Token for {}", self.address(server));
        }
        format!(
            "Server Token for {}.{}.{}.svc",
            self.pod(server),
            self.chart.name("server"),
            self.namespace.name
        )
    }

    pub fn new_token(&self, description: &str, policy: &str) -> Value {
        let token =
            self.put("acl/token", &json!({ "Description": description, "Policies": [{ "Name": policy }] }));
        self.remember(&token);
        token
    }

    pub fn server_token(&self, server: usize) -> Value {
        self.new_token(&self.description(server), "agent-token")
    }

    pub fn assign(&self, server: usize, token: &Value) {
        let body = json!({ "Token": token["SecretID"] });
        wait_until("the assignment", || self.try_call(server, "PUT", "agent/token/agent", &body).is_some());
    }

    /// Oldest first.
    pub fn tokens(&self) -> Vec<Value> {
        let mut tokens = self.get("acl/tokens").as_array().unwrap().clone();
        tokens.sort_by_key(|token| token["CreateIndex"].as_u64());
        tokens
    }

    pub fn token_of(&self, server: usize) -> Value {
        let token = self.tokens().into_iter().rfind(|token| token["Description"] == self.description(server));
        self.get(&format!("acl/token/{}", token.unwrap()["AccessorID"].as_str().unwrap()))
    }

    pub fn log(&self, server: usize) -> String {
        self.namespace.log(&self.pod(server), "")
    }

    /// A denial that comes soon after a token change may be of the old token, so it is passed over.
    pub fn await_denial(&self, server: usize) {
        let called_at = jiff::Timestamp::now();
        wait_until("a denied update", || {
            let log = self.namespace.log(&self.pod(server), "timestamps=true");
            let last = |words: &str| {
                log.lines()
                    .rfind(|line| line.contains(words))?
                    .split(' ')
                    .next()?
                    .parse::<jiff::Timestamp>()
                    .ok()
            };
            let settled_at =
                last("Updated agent's ACL token").map(|at| at + jiff::SignedDuration::from_secs(12));
            last("Coordinate update") > settled_at.max(Some(called_at))
        });
    }

    fn assignments(&self, server: usize) -> usize {
        self.log(server).matches("Updated agent's ACL token").count()
    }

    /// Everything that a write to the ACL system would change: tokens, policies, and assignments.
    pub fn acl_state(&self) -> Value {
        let earlier = |n| self.earlier_assignments.get(n).copied().unwrap_or(0);
        let assignments = |n| self.assignments(n).saturating_sub(earlier(n));
        json!([
            self.tokens(),
            self.get("acl/policies"),
            (0..self.chart.replicas).map(assignments).collect::<Vec<_>>()
        ])
    }

    /// Changes each time Consul stores a write of this server's. A lone server only moves the index.
    pub fn last_write(&self, server: usize) -> String {
        let path = format!("coordinate/node/{}", self.pod(server));
        let (status, index, body) = self.request(server, &self.token, "GET", &path, &Value::Null);
        assert!(matches!(status, 200 | 404), "{status} {body}");
        if self.chart.replicas == 1 { index } else { body }
    }

    /// Returns once Consul has stored a write that the server made after this call.
    pub fn await_write(&self, server: usize) {
        let before = self.last_write(server);
        wait_until("an accepted write", || self.last_write(server) != before);
    }

    pub fn leader(&self) -> usize {
        let leader = self.get("status/leader");
        (0..self.chart.replicas).find(|n| leader == format!("{}:8300", self.address(*n))).unwrap()
    }

    /// Restarts one server with flags of its own.
    pub fn restart_with(&self, server: usize, flags: &str) {
        let script = shlex::try_quote(&format!("echo '{flags}' > /consul/data/flags")).unwrap().into_owned();
        self.namespace.run(&format!("exec {} -- sh -c {script}", self.pod(server)));
        self.restart(server);
    }

    /// Signals one server's process from the node, since a container cannot stop its own first process.
    pub fn signal(&self, server: usize, name: &str) {
        let mut pkill = self.namespace.lab.enter("pkill");
        let own = format!("^consul agent -advertise={} ", self.address(server));
        super::stdout_of(pkill.args([&format!("-{name}"), "-f", &own]), "");
    }

    /// Replaces the pod, and waits until there is a leader again.
    pub fn restart(&self, server: usize) {
        self.namespace.run(&format!("delete pod {}", self.pod(server)));
        self.await_leader();
    }

    fn remember(&self, token: &Value) -> String {
        let secret = token["SecretID"].as_str().unwrap().to_owned();
        self.secrets.borrow_mut().insert(secret.clone());
        secret
    }

    /// Ends a scenario: the user saw no secret, and the next `helm upgrade` and its init Job still succeed.
    #[track_caller]
    pub fn conclude(&self, user: &User<'_>) {
        self.assert_no_secret_in(&user.transcript());
        if let Some(release) = &self.release {
            release.upgrade(json!({}));
        }
    }

    /// Searches for every secret that Consul holds or has held.
    #[track_caller]
    pub fn assert_no_secret_in(&self, text: &str) {
        for token in self.tokens().iter().filter(|token| token["Description"] != "Anonymous Token") {
            self.remember(&self.get(&format!("acl/token/{}", token["AccessorID"].as_str().unwrap())));
        }
        for secret in &*self.secrets.borrow() {
            assert!(!text.contains(secret), "a secret was printed:\n{text}");
        }
    }
}
