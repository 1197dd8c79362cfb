use std::time::Duration;

use super::*;
use crate::audit::{Code, Findings, Remedy, report_of};
use crate::model::{Grace, Kind};

const STUCK: Code = Code { name: "ordering/stuck", meaning: "", symptom: "", repair: "" };

fn text(findings: impl IntoIterator<Item = Finding>, is_wide: bool) -> String {
    let (mut out, selection) = (Findings::new("prod"), Selection { is_wide, ..Selection::default() });
    out.begin("ordering");
    findings.into_iter().for_each(|finding| out.find(finding));
    audit(&report_of(crate::areas::ALL, out, &selection), &selection, None, Style::PLAIN)
}

fn stuck(number: usize, secret: &str) -> Finding {
    let (name, namespace) = (format!("db{number}"), format!("team-{number}"));
    let message = format!("{name}-0 has waited {} min for secret/{secret} in {namespace}.", 3 + number);
    STUCK
        .at(Severity::Error, Kind::StatefulSet.named(&namespace, &name), message)
        .evidence([format!("{name}-0 is Pending")])
        .repair(Remedy::manual("create it"))
}

#[test]
fn one_cause_is_one_finding_whatever_the_number_of_subjects() {
    let all = || (0..300).map(|number| stuck(number, "licence"));
    let short = text(all(), false);
    assert!(
        short.starts_with("300 errors in prod.\n\nerror  ordering/stuck  300 × StatefulSet\n"),
        "{short}"
    );
    assert!(short.lines().count() < 20 && short.contains("and 290"), "{short}");
    assert_eq!(text(all(), true).matches("error  ordering/stuck").count(), 300);
}

#[test]
fn a_group_hides_no_second_cause() {
    let odd = stuck(3, "licence").evidence(["its node is gone"]);
    let report = text([stuck(0, "licence"), stuck(1, "keys1"), stuck(2, "keys2"), odd], false);
    assert_eq!(report.matches("error  ").count(), 3, "{report}");
    assert!(report.contains("- db3: its node is gone"), "{report}");
}

#[test]
fn what_is_pending_is_spelt_out_with_its_end_and_other_info_is_a_line() {
    let grace = Grace::new(Duration::from_secs(20), Duration::from_secs(120));
    let report = text([0, 1].map(|number| stuck(number, "a").passing(grace, "the pod to start")), false);
    assert!(report.contains("pending  ordering/stuck  2 × StatefulSet"), "{report}");
    assert!(
        report.contains("waiting for the pod to start: 20 s so far, and a fault if it takes 100 s"),
        "{report}"
    );
    assert!(!report.contains("repair ("), "{report}");

    let report = text([Finding { severity: Severity::Info, ..stuck(0, "a") }], false);
    assert!(report.contains("info   ordering/stuck (see -o wide)") && !report.contains("db0"), "{report}");
}
