//! The forms of the report, `--fail-on` and `--ignore-file`.

use serde_json::{Value, json};

use crate::home::{Home, NOWHERE, SAMPLE};

const FORMATS: [&str; 8] = ["text", "wide", "json", "yaml", "junit", "prometheus", "sarif", "github"];
/// It would end a string or a tag in each format, start a new line, and clear the screen.
const ODD: &str = "a b'\"\\<&]]>\n\u{1b}[2J\u{9b}\u{202e}";

fn with_sample(snapshot: &str) -> Home {
    let home = Home::new();
    home.file("sample.json", snapshot);
    home
}

/// Each test case as its class and the tag of its outcome.
fn cases(xml: &str) -> Vec<String> {
    let document = roxmltree::Document::parse(xml).unwrap();
    let cases = document.descendants().filter(|node| node.has_tag_name("testcase"));
    let line = |case: roxmltree::Node<'_, '_>| {
        let outcome = case.first_element_child().map_or("passed", |child| child.tag_name().name());
        format!("{} {outcome}", case.attribute("classname").unwrap())
    };
    cases.map(line).collect()
}

#[test]
fn the_exit_code_never_depends_on_the_format() {
    let home = with_sample(SAMPLE);
    home.kubeconfig(NOWHERE, &json!({}));
    for (line, exit) in [
        ("doctor --demo", 1),
        ("doctor --from sample.json --skip acl/server-token-missing", 0),
        ("doctor", 3),
    ] {
        assert_eq!(FORMATS.map(|format| home.run(&format!("{line} -o {format}")).exit), [exit; 8], "{line}");
    }
}

#[test]
fn fail_on_moves_the_exit_code_and_the_failures_together() {
    let home = Home::new();
    let set = |image: &str| {
        let template = json!({ "spec": { "containers": [{ "name": "a", "image": image }] } });
        let strategy = json!({ "rollingUpdate": { "partition": 2 } });
        let spec = json!({ "replicas": 2, "selector": {}, "template": template, "updateStrategy": strategy });
        json!({ "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": { "name": "a" }, "spec": spec })
    };
    home.file("old.json", set("a:1").to_string());
    home.file("new.json", set("a:2").to_string());
    for (level, exit, outcome) in
        [("error", 0, "system-out"), ("warning", 1, "failure"), ("info", 1, "failure")]
    {
        let junit = home.run(&format!("doctor -f new.json --base old.json -o junit --fail-on {level}"));
        assert_eq!(
            (junit.exit, &cases(&junit.stdout)[1]),
            (exit, &format!("ordering/partition-held {outcome}"))
        );
    }
}

#[test]
fn names_from_a_cluster_stay_text_in_every_format() {
    let home = with_sample(&SAMPLE.replace(r#""context": "demo""#, &format!(r#""context": {}"#, json!(ODD))));
    let [text, wide, json, yaml, junit, metrics, sarif, github] =
        FORMATS.map(|format| home.run(&format!("doctor --from sample.json -o {format}")));
    for outcome in [&text, &wide, &json, &yaml, &junit, &metrics, &sarif, &github] {
        assert!(!outcome.stdout.contains(['\u{1b}', '\u{9b}', '\u{202e}']), "{}", outcome.stdout);
    }
    let spelt_out = r#"a b'"\<&]]>\n\u{1b}[2J\u{9b}\u{202e}"#;

    let next = shlex::split(text.stdout.lines().last().unwrap()).unwrap();
    assert_eq!(next[4..7], ["--context", spelt_out, "-n"]);
    assert_eq!(json.json()["findings"][0]["context"], ODD);
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml.stdout).unwrap(), json.json());
    let xml = roxmltree::Document::parse(&junit.stdout).unwrap();
    assert_eq!(xml.root_element().first_element_child().unwrap().attribute("name"), Some(spelt_out));
    let label = r#"aclctl_context_reached{context="a b'\"\\<&]]>\\n\\u{1b}[2J\\u{9b}\\u{202e}"} 1"#;
    assert!(metrics.stdout.lines().any(|line| line == label), "{}", metrics.stdout);
}

#[test]
fn yaml_is_the_same_document_as_json() {
    let [json, yaml] = ["json", "yaml"].map(|format| Home::new().run(&format!("doctor --demo -o {format}")));
    assert!(yaml.stdout.starts_with("schemaVersion: 1\n"));
    assert_eq!(serde_saphyr::from_str::<Value>(&yaml.stdout).unwrap(), json.json());
}

#[test]
fn a_dead_audit_does_not_look_quiet() {
    let home = Home::new();
    home.kubeconfig(NOWHERE, &json!({}));
    let started = jiff::Timestamp::now().as_second();
    let metrics = home.run("doctor -o prometheus").stdout;
    let value = |series: &str| -> i64 {
        metrics.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap()
    };
    assert!(value("aclctl_last_run_timestamp_seconds") >= started);
    assert_eq!(value(r#"aclctl_context_reached{context="test"}"#), 0);
    assert!(value(r#"aclctl_unchecked{context="test"}"#) > 0);
    assert_eq!(value(r#"aclctl_findings{context="test",severity="error"}"#), 0);
    assert!(cases(&home.run("doctor -o junit").stdout).contains(&"acl error".to_owned()));
}

#[test]
fn text_fits_80_columns_when_piped_but_for_commands() {
    let text = Home::new().run("doctor --demo").stdout;
    let too_long = text.lines().filter(|line| line.chars().count() > 80 && !line.contains("kubectl "));
    assert_eq!(too_long.collect::<Vec<_>>(), [""; 0]);
    assert!(!text.contains('\u{1b}') && !text.contains(" \n"));
}

#[cfg(unix)]
#[test]
fn a_terminal_gets_colour_unless_it_is_unwanted() {
    let home = Home::new();
    for (variable, is_coloured) in
        [(("TERM", "xterm"), true), (("TERM", "dumb"), false), (("NO_COLOR", "1"), false)]
    {
        let mut command = home.command("doctor --demo");
        command.envs([variable]);
        let mut terminal = expectrl::Session::spawn(command).unwrap();
        terminal.set_expect_timeout(None);
        let shown = expectrl::Expect::expect(&mut terminal, "Next:").unwrap();
        assert_eq!(shown.before().contains(&0x1b), is_coloured, "{variable:?}");
    }
}

#[test]
fn an_ignored_finding_is_counted_until_its_entry_expires() {
    let home = with_sample(SAMPLE);
    let run = |entry: &str, format: &str| {
        home.file(
            "ignore.yaml",
            format!("\u{feff}- code: acl/server-token-missing\r\n  reason: known\r\n  {entry}\r\n"),
        );
        home.run(&format!("doctor --from sample.json --ignore-file ignore.yaml -o {format}"))
    };
    let ignored = run("expires: 2999-01-01", "json");
    let report = ignored.json();
    assert_eq!(
        (ignored.exit, &report["findings"], &report["summary"]["suppressed"]),
        (0, &json!([]), &json!(1))
    );
    assert_eq!(report["suppressed"][0]["reason"], "known");
    assert!(run("context: demo", "text").stdout.ends_with("1 suppressed\n"));
    assert_eq!(cases(&run("context: demo", "junit").stdout)[1], "acl/server-token-missing skipped");

    assert_eq!(run("subject: sts/consul-server", "text").exit, 0);
    assert_eq!(run("subject: pod/consul-server-0", "text").exit, 1);
    let expired = run("expires: 2020-01-01", "text");
    assert!(expired.exit == 1 && expired.stdout.contains("2020-01-01"));
    assert_eq!(run("contxt: prod", "text").exit, 2);
}

#[test]
fn an_entry_for_one_area_does_not_hide_a_dead_cluster() {
    let home = Home::new();
    home.kubeconfig(NOWHERE, &json!({}));
    home.file("ignore.yaml", "- {area: acl, reason: no Consul here}");
    assert_eq!(home.run("doctor --ignore-file ignore.yaml").exit, 3);
    assert_eq!(home.run("doctor --ignore-file ignore.yaml --only acl").exit, 0);
    assert_eq!(home.run("doctor --demo --ignore-file ignore.yaml --only acl --subject pod/typo").exit, 3);
}
