//! Every form of every stored snapshot's report, and the rights of the printed roles, to the byte.
//! After a change that is meant, `UPDATE_DOCS=1 cargo test` writes them anew.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::home::{Home, ROOT};

const SNAPSHOTS: [&str; 3] = ["v1-every-area", "v1-skipped-server", "v1-spent-peering-token"];
/// Recorded from chart 1.2.9 with real sidecars.
const CHART_HEALTHY: &str = include_str!("../snapshots/v2-chart-healthy.json");
const CHART_FAULTS: &str = include_str!("../snapshots/v2-chart-mesh-faults.json");
const FORMATS: [(&str, &str); 6] = [
    ("text", "txt"),
    ("wide", "wide.txt"),
    ("json", "json"),
    ("yaml", "yaml"),
    ("junit", "xml"),
    ("prometheus", "prom"),
];

#[track_caller]
fn assert_pinned(name: &str, output: &str) {
    let path = format!("{ROOT}/tests/snapshots/reports/{name}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(&path, output).unwrap();
    }
    assert_eq!(output, std::fs::read_to_string(path).unwrap(), "{name}");
}

#[test]
fn each_stored_snapshot_gives_the_same_report_in_every_form() {
    // A snapshot with no time of its own gets the present one.
    const TIME: &str = "aclctl_last_run_timestamp_seconds ";
    for snapshot in SNAPSHOTS {
        for (format, ending) in FORMATS {
            let stored = std::fs::File::open(format!("{ROOT}/tests/snapshots/{snapshot}.json")).unwrap();
            let home = Home::new();
            let output =
                home.command(&format!("doctor --from - -o {format}")).stdin(stored).output().unwrap();
            let timeless =
                |line: &str| if line.starts_with(TIME) { format!("{TIME}TIME\n") } else { line.to_owned() };
            let report: String =
                String::from_utf8(output.stdout).unwrap().split_inclusive('\n').map(timeless).collect();
            assert_pinned(&format!("{snapshot}.{ending}"), &report);
        }
    }
}

/// Its outcomes, and its errors.
fn judge(snapshot: &str) -> (String, String) {
    let home = Home::new();
    home.file("stored.json", snapshot);
    let report: Value = home.run("doctor --from stored.json -o json").stdout.parse().unwrap();
    let lines = |list: &str, keys: [&str; 2]| -> BTreeSet<String> {
        let line = |one: &Value| keys.map(|key| one[key].as_str().unwrap()).join(" ");
        report[list].as_array().unwrap().iter().map(line).collect()
    };
    let errors: Vec<_> =
        lines("findings", ["severity", "code"]).into_iter().filter(|one| one.starts_with("error")).collect();
    (Vec::from_iter(lines("outcomes", ["state", "name"])).join(", "), errors.join(", "))
}

#[test]
fn real_gateways_are_quiet_until_one_moves() {
    let (outcomes, errors) = judge(include_str!("../snapshots/v2-peering-healthy.json"));
    assert!(
        outcomes.starts_with("working") && outcomes.contains("proxies") && outcomes.contains("upstreams"),
        "{outcomes}"
    );
    assert_eq!(errors, "");
    let (outcomes, errors) = judge(include_str!("../snapshots/v2-federation-gateway-moved.json"));
    assert!(outcomes.starts_with("failing datacenters, failing upstreams, working"), "{outcomes}");
    assert_eq!(
        errors,
        "error acl/replication-broken, error consul/datacenter-unreachable, error mesh/upstream-unreachable"
    );
}

#[test]
fn a_mesh_on_the_real_chart_works_until_faults_are_planted() {
    let working = "working admission, working agents, working components, working mesh pods, working releases, \
                   working resources, working rollouts, working servers";
    assert_eq!(judge(CHART_HEALTHY), (working.to_owned(), String::new()));
    let (outcomes, errors) = judge(CHART_FAULTS);
    assert!(
        outcomes.starts_with(
            "failing admission, failing mesh pods, failing releases, failing resources, working"
        ),
        "{outcomes}"
    );
    assert_eq!(
        errors,
        "error mesh/instance-stale, error mesh/pod-not-injected, error mesh/pod-stuck, error mesh/resource-unsynced, \
         error mesh/webhook-failing"
    );
}

#[test]
fn a_healthy_report_fits_in_a_glance_and_says_when_it_was_taken() {
    let home = Home::new();
    home.file("a.json", CHART_HEALTHY);
    let report = home.run("doctor --from a.json").stdout;
    assert!(report.starts_with("Seen working") && report.lines().count() < 15, "{report}");
    assert!(report.contains("2026-12-31") && !report.contains("SERVER"), "{report}");
    assert!(home.run("doctor --from a.json -o wide").stdout.contains("SERVER"));
}

#[test]
fn each_printed_role_grants_the_same_rights() {
    for (name, flags) in [
        ("audit", ""),
        ("audit-namespace", " -n a"),
        ("repair", " --repair"),
        ("repair-namespace", " --repair -n a"),
    ] {
        let role: Value = Home::new().run(&format!("manifest rbac -o json{flags}")).stdout.parse().unwrap();
        let mut rights = BTreeSet::new();
        for rule in role["rules"].as_array().unwrap() {
            let list = |key: &str| {
                rule[key]
                    .as_array()
                    .map_or(vec![""], |all| all.iter().map(|one| one.as_str().unwrap()).collect())
            };
            for resource in list("resources") {
                let resource = format!("{resource}.{}", list("apiGroups").concat());
                for verb in list("verbs") {
                    let right = |name| {
                        format!("{verb} {} {name}", resource.trim_end_matches('.')).trim_end().to_owned()
                            + "\n"
                    };
                    rights.extend(list("resourceNames").into_iter().map(right));
                }
            }
        }
        assert_pinned(&format!("rights-{name}.txt"), &rights.into_iter().collect::<String>());
    }
}
