//! Two clusters that peer: `east` dials `west`. The upstream suite has the real chart in two labs, and the other
//! suite has doubles. A scenario cannot tell which.

mod real;
mod simulated;

use std::cell::RefCell;

use base64::Engine;
use serde_json::{Value, json};

use crate::support::{Namespace, Outcome, User, upstream, wait_for, wait_until};

pub const DIALER: &str = "peeringdialer/to-west";
pub const ACCEPTOR: &str = "peeringacceptor/from-east";
pub const INJECTOR: &str = "deployment/consul-connect-injector";

#[derive(Clone, Copy, PartialEq)]
pub enum Side {
    East,
    West,
}

impl Side {
    const BOTH: [Self; 2] = [Self::East, Self::West];

    fn datacenter(self) -> &'static str {
        ["east", "west"][self as usize]
    }
}

/// What the doubles and the real programs do in different ways.
pub trait Stack {
    /// The status and the body of a request to Consul's peering API, with a management token.
    fn request(&self, side: Side, method: &str, path: &str, body: &Value) -> (u16, String);
    /// Returns once the controllers that run have nothing more to do. A change in Consul then goes unnoticed.
    fn await_rest(&self);
    /// The dialer's record goes, and the acceptor is not told.
    fn lose_dialer_record(&self);
    /// The acceptor's only server comes back at another address.
    fn replace_acceptor_server(&self);
    /// The dialer's servers have no route to the acceptor's.
    fn block_acceptor_server(&self);
    /// Starts to forward another address to the acceptor's server, and returns it.
    fn open_load_balancer(&self) -> String;
    /// Has the acceptor peer through a double of a mesh gateway, `edge-7d9f`.
    fn set_gateway(&self, is_up: bool);
    /// Scales the injector to zero. Its webhook then refuses every edit of a resource.
    fn stop_controllers(&self, side: Side);
    /// The name of the injector's `MutatingWebhookConfiguration`.
    fn webhook(&self, side: Side) -> String;
    /// Brings back what was stopped. With the real chart, `helm upgrade` and its init Job must then succeed.
    fn upgrade(&self);
    /// The secrets that only this stack knows of.
    fn secrets(&self) -> Vec<String>;
}

pub struct Pair<'a> {
    pub east: &'a Namespace,
    pub west: &'a Namespace,
    pub stack: &'a dyn Stack,
    /// With a context for each side, in which it may see only that namespace.
    pub user: User<'a>,
    tokens: RefCell<Vec<String>>,
}

/// Runs a scenario on two clusters that have not peered yet. `prefix` sets the doubles' namespaces apart.
pub fn with_pair(prefix: &str, scenario: impl FnOnce(&Pair<'_>)) {
    let run = |[east, west]: [&Namespace; 2], stack: &dyn Stack| {
        let [mut user, other] =
            [east, west].map(|namespace| User::with_rules(namespace, "operator", &["* *"]));
        user.add_context(&other);
        let pair = Pair { east, west, stack, user, tokens: RefCell::default() };
        scenario(&pair);
        pair.remember_tokens();
        let transcript = pair.user.transcript();
        let is_printed = |secret: &String| transcript.contains(secret);
        assert!(!pair.tokens.borrow().iter().chain(&stack.secrets()).any(is_printed), "a secret was printed");
    };
    if upstream().is_some() { real::with_stack(run) } else { simulated::with_stack(prefix, run) }
}

impl Pair<'_> {
    /// As people do it: the token is copied by hand, under another name and key.
    pub fn create_resources(&self) {
        self.west.apply(&[resource("PeeringAcceptor", "from-east", "issued", "data")]);
        wait_until("the first token", || self.west.secret("issued", "data").is_some());
        self.stack.await_rest();
        let token = self.west.secret("issued", "data").unwrap();
        self.east.apply(&[json!({
            "apiVersion": "v1", "kind": "Secret", "stringData": { "token": format!("{token}\n") },
            "metadata": { "name": "copied", "labels": { "consul.hashicorp.com/peering-token": "true" } },
        })]);
        self.east.apply(&[resource("PeeringDialer", "to-west", "copied", "token")]);
        self.remember_tokens();
    }

    pub fn connect(&self) {
        self.create_resources();
        wait_until("the first stream", || self.is_connected() && self.dialer_is_synced());
        self.stack.await_rest();
    }

    /// Until then an audit does not take the stream for healthy.
    pub fn await_heartbeats(&self) {
        for side in Side::BOTH {
            wait_for("a heartbeat", || {
                self.record(side)?["StreamStatus"]["LastHeartbeat"].as_str().map(drop)
            });
        }
    }

    pub fn await_dialer_error(&self, words: &str) {
        wait_until(words, || self.east.shows(DIALER, words));
    }

    pub fn record(&self, side: Side) -> Option<Value> {
        let (status, body) = wait_for("Consul's peerings", || {
            Some(self.stack.request(side, "GET", "peerings", &Value::Null)).filter(|reply| reply.0 == 200)
        });
        let records: Value = body.parse().unwrap_or_else(|_| panic!("{status} {body}"));
        records.get(0).cloned()
    }

    /// A connected peer is told, and turns TERMINATED.
    pub fn delete_record(&self, side: Side) {
        self.stack.await_rest();
        let path = format!("peering/{}", self.record(side).unwrap()["Name"].as_str().unwrap());
        assert_eq!(self.stack.request(side, "DELETE", &path, &Value::Null).0, 200);
        let other = if side == Side::East { Side::West } else { Side::East };
        wait_until("the deletion", || self.record(side).is_none() && self.is_in_state(other, "TERMINATED"));
    }

    fn is_in_state(&self, side: Side, state: &str) -> bool {
        self.record(side).is_some_and(|record| record["State"] == state)
    }

    pub fn is_connected(&self) -> bool {
        Side::BOTH.iter().all(|side| self.is_in_state(*side, "ACTIVE"))
    }

    /// Synced, with the version that its Secret has now.
    pub fn dialer_is_synced(&self) -> bool {
        let (dialer, secret) =
            (self.east.get(DIALER).unwrap(), self.east.get("secret/copied").unwrap_or_default());
        dialer["status"]["conditions"][0]["status"] == "True"
            && dialer["status"]["secret"]["resourceVersion"] == secret["metadata"]["resourceVersion"]
    }

    /// Changes with each token that the acceptor makes.
    pub fn record_version(&self, side: Side) -> Value {
        self.record(side).map(|record| json!([record["ID"], record["ModifyIndex"]])).unwrap_or_default()
    }

    /// What the product can have changed in Consul. A controller that retries rewrites the dialer's record itself.
    pub fn consul_state(&self) -> Value {
        let is_retrying = self.east.get(DIALER).unwrap()["status"]["conditions"][0]["status"] == "False";
        json!([self.record_version(Side::West), (!is_retrying).then(|| self.record_version(Side::East))])
    }

    /// The flags for both contexts.
    pub fn both(&self) -> String {
        format!("--only peering --context {} --context {}", self.east.name, self.west.name)
    }

    pub fn run(&self, line: &str) -> Outcome {
        self.user.finish(&mut self.user.command(line))
    }

    /// Every finding of both contexts.
    pub fn doctor(&self) -> Vec<String> {
        self.run(&format!("doctor -v -o json {}", self.both())).all_findings()
    }

    /// Repairs with both contexts by the contract, and upgrades.
    #[track_caller]
    pub fn repair(&self, flags: &str) -> Vec<String> {
        self.repair_with(&format!("{} {flags}", self.both())).repairs()
    }

    #[track_caller]
    pub fn repair_with(&self, flags: &str) -> Outcome {
        let outcome = self.user.repairs_by_contract(flags, || self.consul_state());
        self.remember_tokens();
        self.stack.upgrade();
        outcome
    }

    /// For the search for leaks: the tokens that the two Secrets hold now, and the secrets inside them.
    fn remember_tokens(&self) {
        for token in
            [self.west.secret("issued", "data"), self.east.secret("copied", "token")].iter().flatten()
        {
            let content = base64::engine::general_purpose::STANDARD.decode(token.trim()).unwrap();
            let content: Value = serde_json::from_slice(&content).unwrap();
            let secret = content["EstablishmentSecret"].as_str().unwrap();
            self.tokens.borrow_mut().extend([token.trim().to_owned(), secret.to_owned()]);
        }
    }
}

fn resource(kind: &str, name: &str, secret: &str, key: &str) -> Value {
    json!({
        "apiVersion": "consul.hashicorp.com/v1alpha1", "kind": kind, "metadata": { "name": name },
        "spec": { "peer": { "secret": { "name": secret, "key": key, "backend": "kubernetes" } } },
    })
}

fn scale_injector_to_zero(namespace: &Namespace) {
    namespace.run(&format!("scale {INJECTOR} --replicas 0"));
    wait_until("the injector to go", || namespace.names("pods -l component=connect-injector").is_empty());
}

pub fn is_injector_ready(namespace: &Namespace) -> bool {
    let pods = namespace.get("pods -l component=connect-injector").unwrap_or_default();
    matches!(pods["items"].as_array().map(Vec::as_slice), Some([pod]) if pod["status"]["containerStatuses"][0]["ready"] == true)
}

/// `Ignore` lets edits through while no injector runs, and `Fail` is the chart's own policy.
pub fn set_webhook_policy(namespace: &Namespace, name: &str, policy: &str) {
    let object = format!("mutatingwebhookconfiguration/{name}");
    let config = namespace.get(&object).unwrap();
    let names = config["webhooks"].as_array().unwrap().iter().map(|hook| hook["name"].as_str().unwrap());
    let hooks = names
        .filter(|name| name.contains("peering"))
        .map(|name| json!({ "name": name, "failurePolicy": policy }));
    namespace.run(&format!("patch {object} -p '{}'", json!({ "webhooks": hooks.collect::<Vec<_>>() })));
}
