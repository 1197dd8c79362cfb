//! The engine, with no cluster.

mod fixture;

use std::cell::Cell;
use std::time::Duration;

use serde_json::json;
use tokio::time::Instant;

use crate::audit::{Finding, Hold, Prerequisite, Remedy};
use crate::writes::{Repair, Run};
use fixture::*;

const MANAGEMENT_TOKEN: Prerequisite = Prerequisite("a management token");

const JOB: Hold = Hold { what: "the job", limit: Duration::from_secs(60) };

fn one_of_each(world: &World) -> Vec<Option<Finding>> {
    vec![world.safe_fault("a"), world.safe_fault("b"), world.opt_in_fault("c")]
}

#[tokio::test]
async fn each_flag_agrees_to_its_own_grade_only() {
    for (yes, allow, expected) in [
        (false, vec![], ["a needs consent", "b needs consent", "c needs consent"]),
        (true, vec![], ["a repaired", "b repaired", "c needs consent"]),
        (false, vec![&OTHER], ["a needs consent", "b needs consent", "c repaired"]),
        (true, vec![&OTHER], ["a repaired", "b repaired", "c repaired"]),
    ] {
        let (world, allows) = (World::default(), !allow.is_empty());
        let ledger = User { yes, allow, ..User::default() }.repairs(&world, &one_of_each).await;
        assert_eq!(statuses(&ledger), expected);
        assert_eq!((world.has("a"), world.has("c"), ledger.unconfirmed), (yes, allows, !yes));
    }
}

#[tokio::test]
async fn one_yes_covers_the_safe_repairs_and_only_its_name_an_opt_in_one() {
    for (answers, expected) in [
        (["y", "y"], ["a repaired", "b repaired", "c declined"]),
        (["", "c"], ["a declined", "b declined", "c repaired"]),
    ] {
        assert_eq!(
            statuses(&User::answering(&answers).repairs(&World::default(), &one_of_each).await),
            expected
        );
    }
}

#[tokio::test]
async fn the_list_ticks_the_safe_repairs_and_only_selects() {
    for (ticks, answers, expected) in [
        (&["b"][..], &["y"][..], ["a declined", "b repaired", "c declined"]),
        (&["a", "c"], &["", ""], ["a declined", "b declined", "c declined"]),
        (&[], &[], ["a declined", "b declined", "c declined"]),
    ] {
        let user = User { ticks: Some(ticks), ..User::answering(answers) };
        assert_eq!(statuses(&user.repairs(&World::default(), &one_of_each).await), expected);
        assert_eq!(*user.preselected.lock().unwrap(), ["a", "b"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_safe_repair_is_planned_once_its_hold_ends() {
    let (user, started) = (User::with_yes(), Instant::now());
    let checks = |world: &World| {
        let remedy = world.safe(&[create("a")]);
        let is_held = started.elapsed().as_secs() < 10;
        vec![world.fault(&FAULT, "a", if is_held { remedy.after(JOB).costing("It races.") } else { remedy })]
    };
    assert_eq!(statuses(&user.repairs(&World::default(), &checks).await), ["a repaired"]);
    assert_eq!(user.seen(), ["Waiting for the job", "a"]);
    assert!(started.elapsed() < JOB.limit);
}

#[tokio::test(start_paused = true)]
async fn the_hold_of_an_opt_in_repair_is_waited_for_last_and_only_if_that_is_allowed() {
    let checks = |world: &World| {
        let held = world.safe(&[delete("c")]).costing("It deletes.").opt_in_after(JOB);
        vec![world.fault(&OTHER, "c", held), world.safe_fault("a")]
    };
    let (user, started) = (User::with_yes(), Instant::now());
    assert_eq!(statuses(&user.repairs(&World::default(), &checks).await), ["a repaired", "c needs consent"]);
    assert_eq!(started.elapsed(), Duration::ZERO);

    let user = User { allow: vec![&OTHER], ..User::with_yes() };
    assert_eq!(statuses(&user.repairs(&World::default(), &checks).await), ["a repaired", "c repaired"]);
    assert_eq!(user.seen(), ["a", "Waiting for the job", "c"]);
}

#[tokio::test]
async fn a_safe_repair_that_deletes_is_refused_before_its_first_write() {
    let world = World::default();
    let checks = |world: &World| vec![world.fault(&FAULT, "a", world.safe(&[create("a"), delete("b")]))];
    let ledger = User::with_yes().repairs(&world, &checks).await;
    assert_eq!(statuses(&ledger), ["a refused"]);
    assert!(ledger.entries[0].detail[0].text.starts_with("a safe repair may not delete secret/b in a"));
    assert_eq!(*world.written.borrow(), []);
}

#[tokio::test]
async fn each_stage_of_a_fault_needs_consent_of_its_own() {
    let checks = |world: &World| {
        let restart = world.safe(&[delete("pod")]).costing("It restarts.");
        let second = FAULT.at(crate::audit::Severity::Error, object("a"), "").repair(restart);
        vec![world.safe_fault("a").or((!world.has("pod")).then_some(Finding { stage: 1, ..second }))]
    };
    let ledger = User::with_yes().repairs(&World::default(), &checks).await;
    assert_eq!(statuses(&ledger), ["a needs consent", "a partly repaired"]);
    let ledger = User::answering(&["y", "a"]).repairs(&World::default(), &checks).await;
    assert_eq!(statuses(&ledger), ["a repaired", "a repaired"]);
}

#[tokio::test]
async fn a_repair_that_fails_stops_no_other_and_one_without_effect_is_not_repeated() {
    let world = World { broken: Some(object("a")), ..World::default() };
    let checks = |world: &World| {
        vec![
            world.safe_fault("a"),
            world.safe_fault("b"),
            world.fault(&FAULT, "c", world.safe(&[create("d")])),
        ]
    };
    let ledger = User::with_yes().repairs(&world, &checks).await;
    assert_eq!(statuses(&ledger), ["a failed", "b repaired", "c unverified"]);
    assert_eq!(*world.written.borrow(), [create("b"), create("d")]);
}

#[tokio::test]
async fn a_dry_run_asks_nothing_writes_nothing_and_takes_the_steps_of_the_real_run() {
    let world = World::default();
    let dry = User { dry_run: true, ..User::answering(&[]) }.repairs(&world, &one_of_each).await;
    assert_eq!(statuses(&dry), ["a rehearsed", "b rehearsed", "c needs consent"]);
    assert_eq!((world.written.borrow().len(), dry.forecast.len(), dry.unconfirmed), (0, 1, false));

    let real = User::with_yes().repairs(&world, &one_of_each).await;
    let planned: Vec<_> = dry.entries.iter().take(2).flat_map(|entry| entry.planned.list()).collect();
    let applied: Vec<_> = real.entries.iter().flat_map(|entry| entry.applied.list()).collect();
    assert_eq!((applied.len(), json!(planned)), (2, json!(applied)));
}

/// The cause `c` holds back the repair of `a`, which turns into `later` once that is repaired.
fn cause_and_effect(world: &World, later: Remedy) -> Vec<Option<Finding>> {
    let servers = object("servers");
    let first = world.safe(&[create("a")]).costing("It races.");
    let remedy = if world.has("c") { later } else { first }.needs(MANAGEMENT_TOKEN, &servers);
    vec![
        world.opt_in_fault("c").map(|cause| cause.takes_away(MANAGEMENT_TOKEN, &servers)),
        world.fault(&FAULT, "a", remedy).map(|effect| effect.effect_of(MANAGEMENT_TOKEN, &servers)),
    ]
}

fn as_shown(world: &World) -> Vec<Option<Finding>> {
    cause_and_effect(world, world.safe(&[create("a")]).costing("It races."))
}

#[tokio::test]
async fn the_answer_for_a_cause_covers_the_effects_that_were_listed() {
    let user = User::answering(&["c"]);
    assert_eq!(statuses(&user.repairs(&World::default(), &as_shown).await), ["a repaired", "c repaired"]);
    assert_eq!(user.seen(), ["c, a, It races.", "a"]);

    // A part of its cause is not among the report's findings.
    let as_part = |world: &World| {
        let (servers, mut findings) = (object("servers"), as_shown(world));
        let remedy = world.safe(&[create("a")]).needs(MANAGEMENT_TOKEN, &servers);
        findings[1] = world.fault(&FAULT, "a", remedy).map(|part| part.part_of(MANAGEMENT_TOKEN, &servers));
        findings
    };
    let user = User::answering(&["c"]);
    assert_eq!(statuses(&user.repairs(&World::default(), &as_part).await), ["a repaired", "c repaired"]);
    assert_eq!(user.seen(), ["c, a", "a"]);
}

#[tokio::test]
async fn it_covers_no_new_cost_no_unsafe_change_and_no_other_finding() {
    let new_cost =
        |world: &World| cause_and_effect(world, world.safe(&[create("a")]).costing("It costs more."));
    let deletes = |world: &World| cause_and_effect(world, world.safe(&[delete("a")]).costing("It races."));
    let unlisted = |world: &World| vec![world.opt_in_fault("c").or(world.safe_fault("a"))];
    for checks in [&new_cost as &dyn Fn(&World) -> _, &deletes, &unlisted] {
        let ledger = User::answering(&["c", ""]).repairs(&World::default(), checks).await;
        assert_eq!(statuses(&ledger), ["a declined", "c repaired"]);
    }
}

#[tokio::test]
async fn a_covered_repair_stays_safe_even_if_it_would_do_more_than_its_rehearsal() {
    /// It deletes from its second call on, as if the cluster had changed.
    #[derive(Debug, Default)]
    struct Drifts(Cell<bool>);

    #[async_trait::async_trait(?Send)]
    impl Repair for Drifts {
        async fn apply(&self, run: &Run) -> anyhow::Result<()> {
            let change = if self.0.replace(true) { delete("a") } else { create("a") };
            run.write(change, async { anyhow::Ok(()) }).await
        }
    }

    let checks =
        |world: &World| cause_and_effect(world, Remedy::opt_in("mend it", Drifts::default(), "It races."));
    let ledger = User::answering(&["c"]).repairs(&World::default(), &checks).await;
    assert_eq!(statuses(&ledger), ["a failed", "c repaired"]);
    assert!(!ledger.entries[1].applied.any_write());
}

#[tokio::test]
async fn a_flag_that_allows_a_cause_covers_none_of_its_effects() {
    let user = User { allow: vec![&OTHER], ..User::with_yes() };
    assert_eq!(
        statuses(&user.repairs(&World::default(), &as_shown).await),
        ["a needs consent", "c repaired"]
    );
    let user = User { allow: vec![&OTHER], ..User::answering(&[""]) };
    assert_eq!(statuses(&user.repairs(&World::default(), &as_shown).await), ["a declined", "c repaired"]);
    assert_eq!(user.seen(), ["c", "a"]);
}
