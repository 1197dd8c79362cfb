//! No part of a password shows in a snapshot or a report, however it is written.

use proptest::prelude::*;
use serde_json::json;

use crate::areas::ordering::emqx::events::Events;
use crate::areas::ordering::emqx::fixture::*;
use crate::areas::ordering::emqx::hocon;
use crate::areas::ordering::fixture::{ago, found, report, workloads};
use crate::testing::seeded;

/// Every word of a password holds one of these.
const MARKS: [&str; 3] = ["zq", "ZQ", "7319"];

const PLACES: [&str; 10] = [
    "dashboard.default_password = PW",
    "dashboard { default_password = \"PW\" }",
    "authentication = [{ backend = redis, password = PW }]",
    "authorization.sources = [{ password = PW, type = file, path = \"/opt/emqx/data/a\" }]",
    "listeners.ssl.a.ssl_options { password = PW, keyfile = \"/a/b\" }",
    "connectors.http.a { url = \"https://user:PW@host/a\" }",
    "connectors.redis.a { server = user:PW@host }",
    "connectors.http { \"https://user:PW@host\" { enable = true } }",
    "listeners.ssl.a.ssl_options.certfile = \"https://user:PW@host/a.pem\"",
    "license.key = \"file://user:PW@host/a\"",
];

fn password() -> impl Strategy<Value = String> {
    let word = "(zq|ZQ|7319)[a-z_]{0,2}";
    let signs =
        [",", "=", ":", ".", ", ", " ", "\n", "@", "/", "{", "}", "[", "]", "#", "\"", "\",", "=\"", "${"];
    // Random punctuation rarely parses, so this builds fragments that a parser reads as keys.
    let key = ("[, \n]", word, "[=:]").prop_map(|(before, key, after)| format!("{before}{key}{after}"));
    let joint = prop_oneof![prop::sample::select(signs.to_vec()).prop_map(str::to_owned), key];
    (word, prop::collection::vec((joint, word), 0..3))
        .prop_map(|(first, rest)| rest.into_iter().fold(first, |text, (joint, word)| text + &joint + &word))
}

/// The snapshot and the report for this config, used as the wanted one and as the accepted one.
fn outputs(config: &str, password: &str) -> String {
    // As an operator prints it anew, with each key on a line of its own.
    let entries = hocon::parse(config).unwrap_or_default().entries;
    let lines = entries.iter().map(|(path, entry)| format!("{} = {}", path.join("."), json!(entry.value)));
    let reprinted = lines.collect::<Vec<_>>().join("\n");
    let key = entries.keys().last().map(|path| path.join("."));
    let reply = json!({ "reason": password, "path": key, "value": config });
    let event = json!({
        "metadata": {}, "reason": "ReconcilerFailed", "lastTimestamp": ago(1),
        "message": format!("failed to put API http://a/api/v5/configs, body: {reply}"),
    });
    let scenes = [(config, PLAIN), (PLAIN, config), (PLAIN, &reprinted)].map(|(wanted, accepted)| {
        let mut resource = emqx(wanted, accepted, &[]);
        resource["spec"]["coreTemplate"]["spec"]["env"] =
            json!([{ "name": "EMQX_LISTENERS__SSL__A__SSL_OPTIONS__PASSWORD", "value": password }]);
        let mut workloads = workloads(&[vec![resource], brokers("core", "old", &[], "Ready")].concat());
        found(&mut workloads.emqx_resources)[0].events =
            Events::of(&[serde_json::from_value(event.clone()).unwrap()]);
        json!([workloads.facts(), crate::render::audit_json(&report(workloads.facts()))])
    });
    json!(scenes).to_string()
}

#[test]
fn the_rest_of_an_unquoted_password_is_not_shown_as_a_key() {
    let outputs = outputs("dashboard { default_password = ab,XYZ=1 }", "ab,XYZ=1");
    assert!(
        outputs.contains("it differs in dashboard.*, dashboard.default_password") && !outputs.contains("XYZ")
    );
}

proptest! {
    #![proptest_config(seeded())]
    #[test]
    fn no_part_of_a_password_is_kept(password in password(), place in prop::sample::select(PLACES.to_vec())) {
        let outputs = outputs(&place.replace("PW", &password), &password);
        prop_assert!(!MARKS.iter().any(|mark| outputs.contains(mark)), "{}", outputs);
    }
}
