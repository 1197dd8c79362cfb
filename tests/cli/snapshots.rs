//! `doctor --from` and `--demo`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::home::{Home, SAMPLE, SECRET};

#[test]
fn the_demo_needs_no_cluster_says_what_it_is_and_has_a_finding_in_each_area() {
    let demo = Home::new().run("-o json doctor --demo");
    let report = demo.json();
    let codes =
        report["findings"].as_array().unwrap().iter().map(|finding| finding["code"].as_str().unwrap());
    let areas: BTreeSet<&str> = codes.filter_map(|code| code.split('/').next()).collect();
    assert_eq!((demo.exit, Vec::from_iter(areas)), (1, vec!["acl", "kubeadm", "ordering", "peering"]));
    assert!(report["notes"][0]["message"].as_str().unwrap().contains("This is a demo"));
    assert_eq!(report["unchecked"], json!([]));
}

#[test]
fn a_snapshot_reads_the_same_however_it_was_saved() {
    let (home, snapshot) = (Home::new(), SAMPLE);
    let windows = format!("\u{feff}{}", snapshot.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let reports = [snapshot.as_bytes(), windows.as_bytes(), &utf16].map(|bytes| {
        home.file("saved.json", bytes);
        home.run("doctor --from saved.json").stdout
    });
    assert!(reports[0].contains("acl/server-token-missing"));
    assert!(reports.iter().all(|report| *report == reports[0]));
}

#[test]
fn a_file_that_is_no_snapshot_or_a_newer_one_is_refused() {
    let home = Home::new();
    home.file("other.json", format!(r#"{{"snapshotVersion": "{SECRET}"}}"#));
    home.refuses("doctor --from other.json", "other.json is not a snapshot (line 1");
    home.file("newer.json", r#"{"snapshotVersion": 99}"#);
    home.refuses("doctor --from newer.json", "upgrade the plugin");
}

/// These files were stored by released versions. They are never recorded again.
#[test]
fn stored_snapshots_still_open_whole() {
    let home = Home::new();
    home.file("stored.json", include_str!("../snapshots/v1-skipped-server.json"));
    let report: Value = home.run("doctor -o json --from stored.json").stdout.parse().unwrap();
    assert_eq!(report["findings"][0]["code"], "acl/server-token-missing");
    assert_eq!((&report["summary"]["error"], &report["summary"]["unchecked"]), (&json!(1), &json!(0)));

    home.file("stored.json", include_str!("../snapshots/v1-spent-peering-token.json"));
    let report: Value = home.run("doctor -o json --from stored.json").stdout.parse().unwrap();
    assert_eq!(report["findings"][0]["code"], "peering/token-spent");
    assert_eq!(report["findings"][0]["repair"]["grade"], "safe");
    assert_eq!(report["peerings"][0]["pairedWith"]["context"], "west");

    home.file("stored.json", include_str!("../snapshots/v1-every-area.json"));
    let report = home.run("doctor -o json --from stored.json").json();
    let codes: Vec<&Value> =
        report["findings"].as_array().unwrap().iter().map(|finding| &finding["code"]).collect();
    let expected = [
        "acl/server-token-missing",
        "peering/token-spent",
        "ordering/config-ahead",
        "kubeadm/cluster-info-missing",
    ];
    assert_eq!((json!(codes), &report["unchecked"]), (json!(expected), &json!([])));
}

#[test]
fn a_snapshot_never_speaks_for_what_it_does_not_hold() {
    let home = Home::new();
    home.file("narrow.json", SAMPLE.replacen('{', r#"{"scope": ["--only=acl"],"#, 1));
    assert!(home.run("doctor --from narrow.json").stdout.contains("--only=acl"));
    for (flags, exit) in
        [("-n typo", 3), ("--context west --only peering", 0), ("--context west --only acl", 3)]
    {
        assert_eq!(home.run(&format!("doctor --demo {flags}")).exit, exit, "{flags}");
    }
    home.refuses("doctor --demo --context north", "it has east, west");
    home.file("empty.json", r#"{"snapshotVersion": 1, "clusters": []}"#);
    home.refuses("doctor --from empty.json", "a snapshot of no cluster");
}
