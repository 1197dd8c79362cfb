//! Two made-up areas, so that a cause lies in another area than its effect.

use super::*;
use crate::audit::{
    Area, Check, CheckInfo, CollectContext, Filter, Findings, Grade, Judged, Need, Needs, Registry, Remedy,
    Report, Scope, Selection, Severity, ignore, report_of,
};
use crate::model::Kind;
use crate::testing::ago;
use crate::writes::{Repair, Run};

const DOWN: Code = Code { name: "base/down", meaning: "", symptom: "", repair: "" };
const BROKEN: Code = Code { name: "app/broken", ..DOWN };
const SLOW: Code = Code { name: "app/slow", ..DOWN };
const PROBE: Need = Need("a probe");
const QUORUM: Prerequisite = Prerequisite("a quorum");
const AREAS: Registry = Registry { areas: &[&Base, &App], ..crate::areas::ALL };

struct Base;
struct App;

impl Area for Base {
    const NAME: &'static str = "base";
    const COVERS: &'static str = "";
    type Facts = ();

    fn checks() -> Vec<CheckInfo> {
        Check::<()>::infos(&[Check::new(&[&DOWN], &[Kind::StatefulSet], |(), _| Ok(()))
            .needs(&[PROBE])
            .may_take_away(&[QUORUM])])
    }

    async fn collect(_: CollectContext<'_>) {}

    fn judge(_: Vec<Judged<'_, ()>>, _: &Scope) {}
}

impl Area for App {
    const NAME: &'static str = "app";
    const COVERS: &'static str = "";
    type Facts = ();

    fn checks() -> Vec<CheckInfo> {
        let broken =
            Check::new(&[&BROKEN], &[Kind::Pod], |(), _| Ok(())).may_follow(&[Suspect::Loss(QUORUM)]);
        Check::<()>::infos(&[broken, Check::new(&[&SLOW], &[Kind::Pod], |(), _| Ok(()))])
    }

    async fn collect(_: CollectContext<'_>) {}

    fn judge(_: Vec<Judged<'_, ()>>, _: &Scope) {}
}

#[derive(Debug)]
struct NoWrite;

#[async_trait::async_trait(?Send)]
impl Repair for NoWrite {
    async fn apply(&self, _: &Run) -> anyhow::Result<()> {
        Ok(())
    }
}

fn set() -> ObjectRef {
    Kind::StatefulSet.named("a", "servers")
}

fn down() -> Finding {
    DOWN.at(Severity::Error, set(), "").takes_away(QUORUM, &set())
}

fn of_pod(code: &'static Code) -> Finding {
    code.at(Severity::Error, Kind::Pod.named("a", "pod"), "").repair(Remedy::safe("mend it", NoWrite))
}

fn needing_quorum() -> Finding {
    of_pod(&BROKEN).effect_of(QUORUM, &set()).repair(Remedy::safe("mend it", NoWrite).needs(QUORUM, &set()))
}

fn report(findings: Vec<Finding>, selection: &Selection) -> Report {
    let mut out = Findings::new("prod");
    for finding in findings {
        out.begin(finding.code.area());
        out.find(finding);
    }
    report_of(AREAS, out, selection)
}

/// Each finding as its code, its grade, and its cause's code.
fn brief(
    findings: Vec<Finding>,
    selection: &Selection,
) -> Vec<(&'static str, Option<Grade>, Option<&'static str>)> {
    let line = |finding: &Finding| {
        (finding.code.name, finding.grade(), finding.caused_by.as_ref().map(|cause| cause.code.name))
    };
    report(findings, selection).findings.iter().map(line).collect()
}

fn only(code: &'static Code) -> Selection {
    Selection { only: vec![Filter::Code(code)], ..Selection::default() }
}

fn ignoring(code: &Code) -> Selection {
    let rules = format!("- {{code: {}, reason: known}}", code.name);
    Selection { ignored: ignore::parse(AREAS, "f", &rules, ago(0)).unwrap(), ..Selection::default() }
}

#[test]
fn a_cause_holds_back_only_the_repairs_that_need_what_it_takes_away() {
    let findings = vec![down(), needing_quorum(), of_pod(&SLOW).effect_of(QUORUM, &set())];
    let expected = [
        ("base/down", None, None),
        ("app/broken", Some(Grade::Manual), Some("base/down")),
        ("app/slow", Some(Grade::Safe), Some("base/down")),
    ];
    assert_eq!(brief(findings, &Selection::default()), expected);
    assert_eq!(
        brief(vec![needing_quorum()], &Selection::default()),
        [("app/broken", Some(Grade::Safe), None)]
    );
}

#[test]
fn a_cause_that_is_left_out_or_ignored_is_still_read_and_still_holds_back() {
    assert!(Needs::of(AREAS, &only(&BROKEN)).has(PROBE));
    assert!(!Needs::of(AREAS, &only(&SLOW)).has(PROBE));
    for selection in [only(&BROKEN), ignoring(&DOWN)] {
        let expected = [("app/broken", Some(Grade::Manual), Some("base/down"))];
        assert_eq!(brief(vec![down(), needing_quorum()], &selection), expected);
    }
}

#[test]
fn a_part_is_listed_only_where_its_cause_is_not_selected() {
    let findings = || vec![down(), of_pod(&BROKEN).part_of(&DOWN, &set())];
    assert_eq!(brief(findings(), &Selection::default()), [("base/down", None, None)]);
    assert_eq!(brief(findings(), &ignoring(&DOWN)), []);
    assert_eq!(brief(findings(), &only(&BROKEN)), [("app/broken", Some(Grade::Safe), Some("base/down"))]);
}

#[test]
fn an_effect_of_a_part_names_the_finding_that_is_listed() {
    let part = of_pod(&BROKEN).part_of(&DOWN, &set());
    let effect = of_pod(&SLOW).effect_of(&BROKEN, &part.subject);
    assert_eq!(
        brief(vec![down(), part, effect], &Selection::default())[1],
        ("app/slow", Some(Grade::Safe), Some("base/down"))
    );
}

#[test]
fn a_repair_of_all_parts_gives_way_to_their_own_when_one_is_ignored() {
    let whole = down().repair(Remedy::safe("mend all", NoWrite).covering_parts());
    let findings = vec![whole, of_pod(&BROKEN).part_of(&DOWN, &set()), of_pod(&SLOW).part_of(&DOWN, &set())];
    let expected =
        [("base/down", Some(Grade::Manual), None), ("app/slow", Some(Grade::Safe), Some("base/down"))];
    assert_eq!(brief(findings, &ignoring(&BROKEN)), expected);
}

#[test]
fn findings_that_suspect_each_other_keep_one_root() {
    let pod = of_pod(&SLOW).subject;
    let findings = vec![of_pod(&BROKEN).part_of(&SLOW, &pod), of_pod(&SLOW).part_of(&BROKEN, &pod)];
    assert_eq!(brief(findings, &Selection::default()), [("app/slow", Some(Grade::Safe), None)]);
}

#[test]
fn a_cause_in_another_object_or_context_is_none() {
    let elsewhere = Site { context: Some("test".into()), object: set() };
    let finding = of_pod(&BROKEN)
        .effect_of(QUORUM, elsewhere)
        .effect_of(QUORUM, &Kind::StatefulSet.named("b", "servers"));
    assert_eq!(brief(vec![down(), finding], &Selection::default())[1].2, None);
}
