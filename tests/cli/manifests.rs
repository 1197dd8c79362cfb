//! `doctor -f` with `--base`.

use serde_json::{Value, json};

use crate::home::{Home, SECRET};

const BEFORE: &str = include_str!("../manifests/before.yaml");
const AFTER: &str = include_str!("../manifests/mount-and-config.yaml");

#[test]
fn a_change_is_checked_with_no_cluster_however_its_files_were_saved() {
    let home = Home::new();
    home.file("old.yaml", BEFORE);
    std::fs::create_dir_all(home.0.path().join("new/chart")).unwrap();
    home.file("new/values.yaml", "replicas: 2");
    home.file("new/notes.txt", "{{ not: [yaml");
    let windows = format!("\u{feff}{}", AFTER.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [AFTER.as_bytes(), AFTER.replace('\n', "\r").as_bytes(), windows.as_bytes(), &utf16] {
        home.file("new/chart/all.yaml", bytes);
        let outcome = home.run("doctor -f new --base old.yaml -o json");
        let findings = &outcome.json()["findings"];
        assert_eq!(
            (outcome.exit, &findings[0]["code"], &findings[1]),
            (1, &json!("ordering/config-ahead"), &Value::Null)
        );
        assert_eq!(findings[0]["location"], json!({ "file": "new/chart/all.yaml", "line": 26 }));
    }
    let mount_alone: Vec<&str> = AFTER.lines().filter(|line| !line.contains("authorization")).collect();
    home.file("mount.yaml", mount_alone.join("\n"));
    let piped = home
        .command("doctor -f - --base old.yaml")
        .stdin(std::fs::File::open(home.0.path().join("mount.yaml")).unwrap())
        .output();
    assert_eq!(piped.unwrap().status.code(), Some(0));
}

#[test]
fn manifests_that_cannot_be_read_are_refused_by_place_and_never_quoted() {
    let home = Home::new();
    home.file("old.yaml", BEFORE);
    home.file("bad.yaml", format!("{BEFORE}---\nkind: Secret\nstringData:\n\tkey: {SECRET}\n"));
    home.refuses("doctor -f bad.yaml --base old.yaml", "bad.yaml:16: not valid YAML or JSON: a tab");
    home.refuses("doctor -f old.yaml --base absent.yaml", "cannot read absent.yaml");
    home.refuses("doctor -f - --base old.yaml", "-f names no Kubernetes object");
    home.refuses("doctor -f old.yaml --base -", "stdin is an empty pipe");
    home.refuses("doctor -f - --base -", "stdin is named twice");
    home.refuses("doctor -f old.yaml --base old.yaml -n other", "is not in the namespace");
}

#[test]
fn the_items_of_a_typed_list_are_judged() {
    let home = Home::new();
    home.file("old.yaml", include_str!("../manifests/typed-list/old.yaml"));
    home.file("new.yaml", include_str!("../manifests/typed-list/new.yaml"));
    let outcome = home.run("doctor -f new.yaml --base old.yaml -o json");
    let finding = &outcome.json()["findings"][0];
    assert_eq!((outcome.exit, &finding["code"]), (1, &json!("ordering/config-ahead")));
    assert_eq!(finding["location"]["line"], 15);
}

#[test]
fn a_render_that_failed_is_not_taken_for_an_empty_one() {
    let home = Home::new();
    home.file("good.yaml", AFTER);
    std::fs::create_dir(home.0.path().join("folder")).unwrap();
    let status =
        r#"{"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "code": 403}"#;
    for (text, cause) in [
        ("Error: chart not found\n", "bad.yaml:1: an error message"),
        ("Error from server (NotFound): namespaces \"mq\" not found\n", "bad.yaml:1: an error message"),
        (status, "bad.yaml:1: an error message"),
        ("kind: A\n---\nerror: no such file\n", "bad.yaml:3: an error message"),
        ("404: Not Found", "bad.yaml:1 is some other text; check the path, or the command that renders it"),
        ("# values\nreplicas: 2\n", "bad.yaml:2 is some other text"),
        (SECRET, "bad.yaml:1 is some other text"),
    ] {
        home.file("folder/bad.yaml", text);
        for flags in ["--base folder/bad.yaml", "--base folder", "--base good.yaml -f folder/bad.yaml"] {
            home.refuses(&format!("doctor -f good.yaml {flags}"), cause);
        }
    }
    home.refuses("doctor -f good.yaml -f - --base good.yaml", "stdin is an empty pipe");
    std::fs::remove_file(home.0.path().join("folder/bad.yaml")).unwrap();
    home.file("folder/all.out", BEFORE);
    home.refuses("doctor -f good.yaml --base folder", "all.out is not named .yaml, .yml or .json");
}

#[test]
fn a_base_may_be_empty() {
    let home = Home::new();
    home.file("new.yaml", AFTER);
    std::fs::create_dir(home.0.path().join("folder")).unwrap();
    home.file("folder/.gitkeep", "");
    assert_eq!(home.run("doctor -f new.yaml --base folder").exit, 0);
    for text in ["", "\n", "---\n# Source: chart/a.yaml\n---\n", "kind: List\nitems: []\n", "[]", "{}"] {
        home.file("old.yaml", text);
        let outcome = home.run("doctor -f new.yaml --base old.yaml");
        assert!(outcome.exit == 0 && outcome.stdout.contains("The base holds no workload"), "{text}");
        home.refuses("doctor -f old.yaml --base new.yaml", "-f names no Kubernetes object");
    }
}

#[test]
fn annotations_and_sarif_have_the_file_and_line_whatever_the_file_is_called() {
    let home = Home::new();
    home.file("old.yaml", BEFORE);
    home.file("a,b:%.yaml", AFTER);
    let run = |format: &str| home.run(&format!("doctor -f ./a,b:%.yaml --base old.yaml -o {format}"));
    let github = run("github");
    let start = "::error file=a%2Cb%3A%25.yaml,line=26,title=ordering/config-ahead::emqx/";
    assert!(github.exit == 1 && github.stdout.starts_with(start), "{}", github.stdout);
    assert_eq!(github.stdout.lines().count(), 2);

    let sarif: Value = run("sarif").stdout.parse().unwrap();
    let (result, rule) = (&sarif["runs"][0]["results"][0], &sarif["runs"][0]["tool"]["driver"]["rules"][0]);
    assert_eq!(
        json!([sarif["version"], result["level"], result["ruleId"]]),
        json!(["2.1.0", "error", rule["id"]])
    );
    assert_eq!(
        result["locations"][0]["physicalLocation"],
        json!({ "artifactLocation": { "uri": "a%2Cb%3A%25.yaml" }, "region": { "startLine": 26 } })
    );
}

#[test]
fn a_kustomization_is_not_taken_for_its_output() {
    let home = Home::new();
    std::fs::create_dir(home.0.path().join("app")).unwrap();
    let pod = json!({ "containers": [{ "name": "a", "envFrom": [{ "configMapRef": { "name": "made" } }] }] });
    let set = json!({ "kind": "StatefulSet", "metadata": { "name": "a" }, "spec": { "template": { "spec": pod } } });
    home.file("app/set.json", set.to_string());
    home.file(
        "app/kustomization.yaml",
        "resources: [set.json]\nconfigMapGenerator: [{name: made, literals: [a=b]}]",
    );
    home.file("empty.yaml", "");
    let report = home.run("doctor -f app --base empty.yaml -o json").json();
    assert_eq!(report["findings"], json!([]));
    assert!(report["notes"][0]["message"].as_str().unwrap().contains("kubectl kustomize app"), "{report}");
}
