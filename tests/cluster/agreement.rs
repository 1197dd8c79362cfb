//! `who-can` against Consul's own `authorize`, for random policies, roles, identities and requests.

use std::collections::BTreeSet;

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};

use crate::support::{Chart, Consul, Namespace, User, upstream};

const NAMES: [&str; 7] = ["", "a", "ab", "abc", "a-sidecar-proxy", "b", "é/\"x"];
const NAMED: [&str; 6] = ["agent", "event", "key", "node", "query", "session"];

struct Dice(TestRng);

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.0.next_u32() as usize % limit
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())].clone()
    }

    fn up_to<T>(&mut self, most: usize, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    fn datacenters(&mut self) -> Value {
        self.pick(&[json!([]), json!([]), json!([]), json!(["dc1", "dc2"]), json!(["dc2"])])
    }

    fn level(&mut self, kind: &str) -> &'static str {
        self.pick(&["read", "write", "deny", if kind == "key" { "list" } else { "write" }])
    }

    /// In HCL, where a block may come twice, or in JSON.
    fn policy(&mut self, name: &str, kinds: &[&str]) -> Value {
        let (mut hcl, mut document) = (Vec::new(), json!({}));
        for _ in 0..self.below(9) {
            let kind = self.pick(kinds);
            let level = self.level(kind);
            if unnamed().contains(&kind) {
                hcl.push(format!("{kind} = \"{level}\""));
                document[kind] = json!(level);
                continue;
            }
            let (block, name) = (format!("{kind}{}", self.pick(&["", "_prefix"])), self.pick(&NAMES));
            let intentions = (kind == "service" && self.below(2) == 0).then(|| self.level(kind));
            let more = intentions.map(|level| format!("intentions = \"{level}\"")).unwrap_or_default();
            hcl.push(format!("{block} {} {{\n policy = \"{level}\" # why\n {more} }}", json!(name)));
            document[&block][name] = intentions
                .map_or(json!({ "policy": level }), |own| json!({ "policy": level, "intentions": own }));
        }
        let rules = self.pick(&[hcl.join("\n"), document.to_string()]);
        json!({ "Name": name, "Rules": rules, "Datacenters": self.datacenters() })
    }

    fn grants(&mut self, policies: usize) -> Value {
        let identities = [("a", None), ("ab", Some("dc1")), ("b", Some("dc2"))]
            .map(|(name, only)| json!({ "ServiceName": name, "Datacenters": Vec::from_iter(only) }));
        let mut grants = json!({
            "Policies": self.up_to(3, |dice| json!({ "Name": format!("p{}", dice.below(policies)) })),
            "ServiceIdentities": self.up_to(1, |dice| dice.pick(&identities)),
        });
        if upstream().is_some() {
            grants["NodeIdentities"] = json!(self.up_to(
                1,
                |dice| json!({ "NodeName": dice.pick(&["a", "b"]), "Datacenter": dice.pick(&["dc1", "dc2"]) })
            ));
        }
        grants
    }
}

/// Consul 1.7.3 has neither `mesh` nor `peering`.
fn unnamed() -> Vec<&'static str> {
    ["acl", "keyring", "operator"]
        .into_iter()
        .chain(upstream().into_iter().flat_map(|_| ["mesh", "peering"]))
        .collect()
}

fn make_tokens(consul: &Consul<'_>, dice: &mut Dice, tokens: usize) -> Vec<Value> {
    let (policies, roles, kinds) = (60, 20, [unnamed(), NAMED.into(), vec!["key"; 2]].concat());
    let mut writes: Vec<_> =
        (0..policies).map(|n| ("policy", dice.policy(&format!("p{n}"), &kinds))).collect();
    for n in 0..roles {
        let mut role = dice.grants(policies);
        role["Name"] = json!(format!("r{n}"));
        writes.push(("role", role));
    }
    for n in 0..tokens {
        let mut token = dice.grants(policies);
        token["Roles"] = json!(dice.up_to(2, |dice| json!({ "Name": format!("r{}", dice.below(roles)) })));
        // Consul merges services' rules into its cached copy of a policy or an identity, so tokens that shared one would change each other.
        if n % 4 == 0 {
            (token["Roles"], token["ServiceIdentities"]) =
                (json!([]), json!(dice.up_to(1, |_| json!({ "ServiceName": format!("own{n}") }))));
        }
        for own in (0..2).filter(|_| n % 4 == 0).map(|part| format!("s{n}-{part}")) {
            writes.push(("policy", dice.policy(&own, &["service"])));
            token["Policies"].as_array_mut().unwrap().push(json!({ "Name": own }));
        }
        writes.push(("token", token));
    }
    let made = consul.send_all(
        writes.into_iter().map(|(kind, body)| (&*consul.token, "PUT", format!("acl/{kind}"), body)),
    );
    made.into_iter().filter(|one| one["SecretID"].is_string()).collect()
}

/// The upstream suite makes 50,000 requests for each default policy.
fn agrees(default_policy: &str, seed: u8) {
    let namespace = Namespace::new(&format!("agreement-{default_policy}"));
    let chart =
        Chart { extra_config: json!({ "acl": { "default_policy": default_policy } }), ..Chart::lone() };
    let (consul, user) = (Consul::install(&namespace, chart, &[0]), User::admin(&namespace));
    let mut dice = Dice(TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]));
    let tokens = make_tokens(&consul, &mut dice, if upstream().is_some() { 1_000 } else { 80 });
    let request = |n: usize| {
        let named = [&NAMED[..], &["key"; 3], &["service"; 4], &["intention"; 5]].concat();
        let (resource, segment) = match unnamed().get(n / 2) {
            Some(resource) => return json!({ "Resource": resource, "Access": (["read", "write"][n % 2]) }),
            None => (dice.pick(&named), dice.pick(&[&NAMES[..], &["abcd", "*", "*"]].concat())),
        };
        json!({ "Resource": resource, "Segment": segment, "Access": dice.pick(&["read", "write", if resource == "key" { "list" } else { "read" }]) })
    };
    let requests: Vec<Value> = (0..if upstream().is_some() { 50 } else { 24 }).map(request).collect();
    let authorize = |token: &Value| (token["SecretID"].as_str().unwrap().to_owned(), json!(requests));
    let questions: Vec<_> = tokens.iter().map(authorize).collect();
    let truths = consul.send_all(
        questions
            .iter()
            .map(|(secret, body)| (&**secret, "POST", "internal/acl/authorize".to_owned(), body.clone())),
    );

    let mut verdicts = BTreeSet::new();
    for (index, request) in requests.iter().enumerate() {
        let right =
            format!("{}:{}", request["Resource"].as_str().unwrap(), request["Access"].as_str().unwrap());
        let mut who_can = user.command(&format!("who-can -n {} -o json {right}", namespace.name));
        let answer: Value =
            user.finish(who_can.args(request["Segment"].as_str())).exits(0).stdout.parse().unwrap();
        let allowed: BTreeSet<_> =
            answer["tokens"].as_array().unwrap().iter().map(|token| token["accessor"].as_str()).collect();
        for (token, truth) in tokens.iter().zip(&truths) {
            let is_allowed = truth[index]["Allow"].as_bool().unwrap();
            let shown = || user.run(&format!("tokens {}", token["AccessorID"].as_str().unwrap())).stdout;
            assert_eq!(allowed.contains(&token["AccessorID"].as_str()), is_allowed, "{request}\n{}", shown());
            verdicts.insert(is_allowed);
        }
    }
    assert_eq!(verdicts.len(), 2);
}

#[test]
fn the_evaluator_agrees_with_a_consul_that_denies_by_default() {
    agrees("deny", 1);
}

#[test]
fn the_evaluator_agrees_with_a_consul_that_allows_by_default() {
    agrees("allow", 2);
}
