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
    home.refuses("doctor -f old.yaml --base -", "the pipe of --base is empty");
    home.refuses("doctor -f - --base -", "stdin is named twice");
    home.refuses("doctor -f old.yaml --base old.yaml -n other", "is not in the namespace");
}
