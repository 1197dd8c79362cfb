//! Each way in which the controllers fail, beside the healthy pair. All checks run together, because one cause must
//! give one finding.

use crate::areas::peering::fixture::*;
use crate::testing::table;

fn replaying() -> Pair {
    after(|pair| {
        touch(dialer(pair));
        refuse(dialer(pair));
    })
}

/// Adds a copy of a cluster's resource, changed.
fn twin(facts: &mut Facts, change: impl FnOnce(&mut Resource)) {
    let mut copy = found(&mut facts.resources)[0].clone();
    change(&mut copy);
    found(&mut facts.resources).push(copy);
}

fn summary(clusters: &[Facts]) -> String {
    report(clusters).findings[0].repair.clone().unwrap().summary
}

#[test]
fn a_healthy_pair_is_quiet_from_both_ends_and_from_each() {
    let pair = healthy();
    for clusters in [&pair[..], &pair[..1], &pair[1..]] {
        assert_eq!((findings(clusters), report(clusters).unchecked), (vec![], vec![]));
    }
    assert_eq!(table(&report(&pair), "peerings")[0]["pairedWith"]["context"], "1");
}

#[test]
fn consul_1_13_is_healthy_with_no_heartbeats_and_its_agents_ca() {
    let old = after(|pair| {
        for record in pair.iter_mut().flat_map(records) {
            (record.has_heartbeats, record.last_heartbeat, record.remote, record.peer_cas) =
                (false, None, None, Vec::new());
        }
    });
    assert_eq!(findings(&old), NONE);
}

#[test]
fn ends_are_paired_by_id_and_never_by_name() {
    let strangers = after(|pair| {
        records(&mut pair[0])[0].peer_id = Some("a third cluster's".into());
        records(&mut pair[0])[0].peer_server_name = "server.third".into();
    });
    assert!(table(&report(&strangers), "peerings").iter().all(|row| row["pairedWith"].is_null()));
}

#[test]
fn an_edited_secret_is_adopted_safely_only_with_both_ends() {
    let touched = after(|pair| touch(dialer(pair)));
    assert_eq!(findings(&touched), ["warning secret-version-drift dialer safe"]);
    assert_eq!(findings(&replaying()), ["warning token-spent dialer safe"]);
    assert_eq!(findings(&replaying()[..1]), ["warning token-spent dialer opt-in"]);
    assert!(summary(&touched).starts_with("adopt"));
}

#[test]
fn a_fresh_token_is_never_adopted() {
    let mut pair = after(|pair| touch(dialer(pair)));
    acceptor(&mut pair).status.last_synced = Some(ago(30));
    assert_eq!(findings(&pair), ["warning secret-version-drift dialer opt-in"]);
    assert!(summary(&pair).starts_with("rotate"));
}

#[test]
fn a_replay_that_has_put_back_an_old_ca_is_rotated_and_not_adopted() {
    let mut pair = replaying();
    records(&mut pair[0])[0].peer_cas = vec!["old".into()];
    assert_eq!(findings(&pair), ["warning token-spent dialer opt-in", "warning ca-stale dialer manual"]);
    fail(&mut pair);
    assert_eq!(findings(&pair), ["error token-spent dialer safe"]);
    assert!(summary(&pair).starts_with("rotate"));
}

#[test]
fn an_unlabelled_secret_is_never_labelled_by_itself() {
    assert_eq!(
        findings(&after(|pair| secret(dialer(pair)).is_labelled = false)),
        ["info secret-unlabelled dialer manual"]
    );
}

#[test]
fn a_shared_secret_is_found_for_two_dialers_and_across_roles() {
    for role in [Role::Dialer, Role::Acceptor] {
        let pair =
            after(|pair| twin(&mut pair[0], |other| other.object = role.kind().named("consul", "other")));
        assert_eq!(findings(&pair).iter().filter(|line| line.starts_with("error secret-shared")).count(), 2);
        assert!(findings(&pair).iter().all(|line| line.ends_with("manual")));
    }
}

#[test]
fn a_restore_of_kubernetes_leaves_both_ends_without_status() {
    let pair = after(|pair| (dialer(pair).status, acceptor(pair).status) = Default::default());
    assert_eq!(
        findings(&pair),
        ["warning secret-version-drift dialer opt-in", "warning status-missing acceptor safe"]
    );
}

#[test]
fn a_lost_dialer_record_is_paired_by_its_token_and_rotated_safely() {
    let mut pair = after(fail);
    records(&mut pair[0]).clear();
    assert_eq!(findings(&pair), ["error missing-in-consul dialer safe"]);
    assert_eq!(findings(&pair[..1]), ["error missing-in-consul dialer manual"]);
    pair[0].offered = Some(token("new"));
    assert_eq!(findings(&pair[..1]), ["error missing-in-consul dialer opt-in"]);
}

#[test]
fn an_acceptor_that_another_dialer_is_using_is_not_taken_over_unasked() {
    assert_eq!(
        findings(&after(|pair| records(&mut pair[0]).clear())),
        ["error missing-in-consul dialer opt-in"]
    );
}

#[test]
fn an_acceptor_that_was_made_anew_needs_consent() {
    let mut pair = after(fail);
    records(&mut pair[1]).clear();
    assert_eq!(
        findings(&pair),
        ["error stream-down dialer opt-in", "error missing-in-consul acceptor manual"]
    );
}

#[test]
fn an_annotation_that_is_no_number_comes_before_any_rotation() {
    let mut pair = replaying();
    dialer(&mut pair).version = Some("v2".into());
    assert_eq!(findings(&pair), ["error version-invalid dialer opt-in", "warning token-spent dialer manual"]);
    assert_eq!(
        findings(&after(|pair| acceptor(pair).version = Some("-1".into()))),
        ["error version-invalid acceptor opt-in"]
    );
}

#[test]
fn an_annotation_that_is_ahead_or_behind() {
    let at = |version: &str, end: fn(&mut Pair) -> &mut Resource| {
        findings(&after(|pair| {
            (end(pair).version, end(pair).status.latest_version) = (Some(version.into()), Some(2));
        }))
    };
    assert_eq!(at("3", dialer), ["warning version-ahead dialer safe"]);
    assert_eq!(at("3", acceptor), ["warning version-ahead acceptor manual"]);
    assert_eq!(at("1", acceptor), ["info version-behind acceptor none"]);
    assert_eq!(at("2", acceptor), NONE);
}

#[test]
fn a_name_that_the_other_role_holds_blames_only_the_wrong_resource() {
    let pair = after(|pair| {
        twin(&mut pair[0], |wrong| {
            wrong.object.kind = Role::Acceptor.kind();
            wrong.spec.as_mut().unwrap().name = "other".into();
        });
    });
    assert_eq!(findings(&pair), ["error role-conflict peeringacceptor/west manual"]);
}

#[test]
fn one_name_in_two_namespaces_is_a_conflict() {
    let pair = after(|pair| twin(&mut pair[0], |other| other.object.namespace = Some("team".into())));
    assert_eq!(findings(&pair), ["error role-conflict dialer manual"; 2]);
}

#[test]
fn a_finalizer_gets_five_minutes() {
    for (age, severity) in [(60, "info"), (600, "warning")] {
        assert_eq!(
            findings(&after(|pair| dialer(pair).deleted = Some(ago(age)))),
            [format!("{severity} deletion-stuck dialer opt-in")]
        );
    }
}

#[test]
fn a_record_with_no_resource_is_info() {
    assert_eq!(
        findings(&after(|pair| found(&mut pair[1].resources).clear())),
        ["info record-unmanaged east none"]
    );
}

#[test]
fn synced_says_nothing_about_the_stream() {
    assert_eq!(findings(&after(fail)), ["error stream-down dialer opt-in"]);
    assert_eq!(findings(&after(fail)[1..]), ["error stream-down acceptor opt-in"]);
    assert_eq!(findings(&after(|pair| refuse(dialer(pair)))), ["info condition-stale dialer safe"]);

    let mut blip = after(fail);
    records(&mut blip[0])[0].last_heartbeat = Some(ago(30));
    assert_eq!(findings(&blip), ["info stream-down dialer manual"]);
    assert_eq!(
        findings(&after(|pair| records(&mut pair[0])[0].last_heartbeat = Some(ago(300)))),
        ["error stream-silent dialer manual"]
    );
}

#[test]
fn a_stream_that_is_down_names_the_causes_that_a_token_cures() {
    let mut pair = after(fail);
    pair[1].meshes[0].addresses = Reading::Found(vec!["10.9.9.9".into()]);
    assert!(report(&pair).findings[0].evidence[0].contains("it dials 10.0.0.1"));
    records(&mut pair[0])[0].peer_addresses = vec!["gateway.example:443".into()];
    assert!(report(&pair).findings[0].evidence[0].contains("look at the network"));
}

#[test]
fn a_terminated_acceptor_is_cleared_only_with_consent() {
    let mut pair = after(|pair| records(&mut pair[1])[0].state = State::Terminated);
    records(&mut pair[0]).clear();
    assert_eq!(
        findings(&pair),
        ["error missing-in-consul dialer manual", "error terminated acceptor opt-in"]
    );
}

#[test]
fn a_secret_that_the_acceptor_cannot_replace() {
    let mut pair = after(|pair| secret(acceptor(pair)).is_frozen = true);
    assert_eq!(findings(&pair), ["warning secret-frozen acceptor manual"]);
    acceptor(&mut pair).version = Some("1".into());
    assert_eq!(findings(&pair)[0], "error secret-frozen acceptor manual");
}

#[test]
fn each_bad_token_and_spec_has_its_own_finding() {
    let holding = |token| findings(&after(|pair| secret(dialer(pair)).token = token));
    assert_eq!(holding(Err(Defect::Empty)), ["warning secret-missing dialer opt-in"]);
    assert_eq!(holding(Err(Defect::EncodedTwice)), ["warning token-malformed dialer opt-in"]);
    assert_eq!(
        holding(Ok(TokenFacts { server_name: "server.east".into(), ..token("b") }))[0],
        "error token-own dialer opt-in"
    );
    assert_eq!(holding(Ok(token("b"))), ["info tokens-differ dialer opt-in"]);
    assert_eq!(findings(&after(|pair| dialer(pair).spec = None)), ["error spec-invalid dialer manual"]);
    assert_eq!(
        findings(&after(|pair| secret(acceptor(pair)).token = Err(Defect::Empty))),
        ["warning token-dead acceptor opt-in"]
    );
}

#[test]
fn a_sync_tool_secret_is_not_fought_over() {
    let mut pair = after(fail);
    secret(dialer(&mut pair)).sync_tool = Some("External Secrets".into());
    assert_eq!(findings(&pair), ["error stream-down dialer manual"]);
    assert!(summary(&pair).starts_with("External Secrets owns secret/token"));
}

#[test]
fn a_rotation_is_unfinished_only_until_the_status_has_moved() {
    let mut pair = after(|pair| touch(dialer(pair)));
    secret(dialer(&mut pair)).rotated_from = Some("1".into());
    assert_eq!(findings(&pair), ["warning rotation-unfinished dialer safe"]);
    dialer(&mut pair).status.secret_version = Some("2".into());
    assert_eq!(findings(&pair), NONE);
}

#[test]
fn no_peering_is_a_fault_only_with_resources_and_unreadable_is_never_missing() {
    let mut pair = after(|pair| pair[0].meshes[0].records = Reading::Absent);
    assert_eq!(findings(&pair[..1]), ["error unavailable dialer manual"]);
    pair[0].resources = Reading::Absent;
    assert_eq!((findings(&pair[..1]), report(&pair[..1]).unchecked), (vec![], vec![]));

    let blind = after(|pair| {
        pair[0].meshes[0].records = Reading::Unreadable(problem("forbidden"));
        dialer(pair).secret = Reading::Unreadable(problem("forbidden"));
    });
    assert_eq!((findings(&blind), report(&blind).unchecked.len()), (vec![], 1));
    assert_eq!(
        findings(&after(|pair| pair[1].meshes[0].controller = Reading::Found(Controller::Down))),
        ["error controller-absent acceptor manual"]
    );
}

#[test]
fn a_replay_that_has_put_back_a_dead_id_is_found_though_the_stream_flows() {
    let mut pair = after(|pair| records(&mut pair[0])[0].peer_id = Some("dead".into()));
    secret(dialer(&mut pair)).token = Ok(TokenFacts { peer_id: "dead".into(), ..token("old") });
    assert_eq!(findings(&pair)[0], "error ends-mismatch dialer opt-in");
    assert!(summary(&pair).starts_with("rotate"));

    records(&mut pair[1])[0].remote = Some("north".into());
    assert_eq!(findings(&pair), NONE, "that acceptor's stream is another dialer's");
}

#[test]
fn a_refusal_that_is_older_than_the_token_does_not_make_it_spent() {
    let mut pair = replaying();
    acceptor(&mut pair).status.last_synced = Some(ago(30));
    assert_eq!(findings(&pair), ["warning token-spent dialer opt-in"]);
    assert!(summary(&pair).starts_with("rotate"));
}

#[test]
fn a_restored_copy_does_not_resume_the_original_rotation() {
    let mut pair = after(|pair| dialer(pair).status = Status::default());
    secret(dialer(&mut pair)).rotated_from = Some(dialer(&mut pair).progress_mark());
    assert_eq!(findings(&pair), ["warning rotation-unfinished dialer safe"]);
    records(&mut pair[0]).clear();
    assert_eq!(findings(&pair), ["error rotation-unfinished dialer opt-in"]);
    dialer(&mut pair).created = ago(600);
    assert_eq!(findings(&pair), ["error missing-in-consul dialer opt-in"]);
}

#[test]
fn a_passed_token_goes_only_to_the_dialer_that_it_is_for() {
    let mut pair = after(|pair| records(&mut pair[0]).clear());
    twin(&mut pair[0], |other| {
        (other.object.name, other.spec.as_mut().unwrap().name) = ("north".into(), "north".into());
        secret(other).token = Ok(TokenFacts { peer_id: "id-north".into(), ..token("n") });
    });
    pair[0].offered = Some(token("new"));
    let mut found = findings(&pair[..1]);
    found.sort();
    assert_eq!(
        found,
        ["error missing-in-consul dialer opt-in", "error missing-in-consul peeringdialer/north manual"]
    );
}

#[test]
fn resuming_with_a_passed_token_needs_consent_while_the_old_stream_hides_the_result() {
    let mut pair = after(|pair| touch(dialer(pair)));
    secret(dialer(&mut pair)).rotated_from = Some("1".into());
    pair[0].offered = Some(token("a"));
    assert_eq!(findings(&pair[..1]), ["warning rotation-unfinished dialer opt-in"]);
    fail(&mut pair);
    assert_eq!(findings(&pair[..1]), ["error rotation-unfinished dialer safe"]);
}

#[test]
fn a_resource_that_another_finalizer_holds_is_left_to_its_owner() {
    let pair = after(|pair| (dialer(pair).deleted, dialer(pair).has_finalizer) = (Some(ago(600)), false));
    assert_eq!(findings(&pair), ["warning deletion-stuck dialer manual"]);
}

#[test]
fn a_peering_that_never_connected_is_a_fault_only_on_its_dialer() {
    let pair = after(|pair| {
        for record in pair.iter_mut().flat_map(records) {
            (record.state, record.last_heartbeat, record.remote) = (State::Pending, None, None);
        }
    });
    assert_eq!(findings(&pair), ["error never-connected dialer safe"], "its token was used before");
    assert_eq!(findings(&pair[1..]), ["info never-connected acceptor manual"]);
}

#[test]
fn a_name_that_consul_refuses() {
    let pair = after(|pair| {
        records(&mut pair[0]).clear();
        dialer(pair).object.name = "a.b".into();
    });
    assert_eq!(findings(&pair[..1]), ["error name-invalid peeringdialer/a.b manual"]);
}

#[test]
fn a_record_whose_resource_could_not_be_read_is_not_rotated_behind_its_controller() {
    let mut pair = after(fail);
    pair[1].resources = Reading::Unreadable(problem("forbidden"));
    assert_eq!(findings(&pair), ["error stream-down dialer manual"]);
}

#[test]
fn a_kind_that_cannot_be_listed_does_not_hide_the_other() {
    let mut pair = replaying();
    pair[0].unlisted = Some(problem("forbidden"));
    assert_eq!(findings(&pair), ["warning token-spent dialer manual"]);
    assert_eq!(report(&pair).unchecked.len(), 1);
}

#[test]
fn an_unreadable_secret_or_record_hides_only_what_needs_it() {
    let blind = |change: fn(&mut Pair)| {
        after(|pair| {
            pair[0].meshes[0].records = Reading::Unreadable(problem("forbidden"));
            dialer(pair).secret = Reading::Unreadable(problem("forbidden"));
            change(pair);
        })
    };
    let behind = blind(|pair| {
        (dialer(pair).version, dialer(pair).status.latest_version) = (Some("1".into()), Some(2));
    });
    assert_eq!(findings(&behind[..1]), ["info version-behind dialer none"]);
    let stuck = blind(|pair| dialer(pair).deleted = Some(ago(600)));
    assert_eq!(findings(&stuck[..1]), ["warning deletion-stuck dialer manual"]);
}

#[test]
fn no_code_alone_is_healthy_on_a_record_that_could_not_be_read() {
    let pair = after(|pair| pair[1].meshes[0].records = Reading::Unreadable(problem("forbidden")));
    let is_quiet = |code: &&str| report_only(&pair[1..], code).unchecked.is_empty();
    let codes = crate::areas::ALL.codes().filter(|code| code.area() == "peering");
    let mut quiet: Vec<&str> = codes.map(|code| code.name).filter(is_quiet).collect();
    quiet.sort_unstable();
    let need_no_record = [
        "controller-absent",
        "name-invalid",
        "secret-frozen",
        "secret-shared",
        "secret-unlabelled",
        "spec-invalid",
        "version-behind",
        "version-invalid",
    ];
    assert_eq!(quiet, need_no_record.map(|code| format!("peering/{code}")));
}

#[test]
fn an_unreadable_consul_is_told_though_another_has_all_the_resources() {
    let mut pair = healthy();
    let mut other = Mesh { records: Reading::Unreadable(problem("forbidden")), ..pair[0].meshes[0].clone() };
    other.installation.namespace = "other".into();
    pair[0].meshes.push(other);
    assert_eq!((findings(&pair), report(&pair).unchecked.len()), (vec![], 1));

    // In a third namespace, a resource with no record may belong to the Consul that cannot be read.
    dialer(&mut pair).object.namespace = Some("team".into());
    assert_eq!(findings(&pair), NONE);
    records(&mut pair[0]).clear();
    assert_eq!(findings(&pair[..1]), NONE);
}

#[test]
fn an_unreadable_root_is_not_a_trusted_one() {
    let pair = after(|pair| pair[1].meshes[0].identity = Reading::Unreadable(problem("forbidden")));
    assert_eq!(report_only(&pair, "peering/ca-stale").unchecked.len(), 1);
}

#[test]
fn a_dead_stream_that_is_asked_for_alone_names_its_cause_or_finishes_its_rotation() {
    let mut pair = replaying();
    fail(&mut pair);
    let alone = report_only(&pair, "peering/stream-down");
    assert_eq!(crate::testing::lines(&alone), ["error peering/stream-down peeringdialer/west manual"]);
    assert_eq!(alone.findings[0].caused_by.as_ref().unwrap().code.name, "peering/token-spent");

    secret(dialer(&mut pair)).rotated_from = Some("1".into());
    let resumed = crate::testing::lines(&report_only(&pair, "peering/stream-down"));
    assert_eq!(resumed, ["error peering/rotation-unfinished peeringdialer/west safe"]);
}

#[test]
fn a_broken_dialer_says_when_its_record_has_other_addresses_than_its_token() {
    let mut pair = after(fail);
    let says_so =
        |pair: &Pair| report(pair).findings[0].evidence.concat().contains("its record has the addresses");
    assert!(!says_so(&pair));
    records(&mut pair[0])[0].peer_addresses = vec!["10.0.0.7:8502".into()];
    assert!(says_so(&pair));
}

#[test]
fn restoring_a_controller_has_a_warning_if_it_would_delete_a_live_peering() {
    let costs = |pair: &Pair| {
        let mut findings = report(pair).findings.into_iter();
        findings
            .find(|finding| finding.code.name == "peering/controller-absent")
            .unwrap()
            .repair
            .unwrap()
            .costs
    };
    let mut pair = after(|pair| pair[0].meshes[0].controller = Reading::Found(Controller::Down));
    assert_eq!(costs(&pair), NONE);
    dialer(&mut pair).deleted = Some(ago(10));
    assert!(costs(&pair)[0].contains("Restoring the controller finishes that deletion"));
    fail(&mut pair);
    assert_eq!(costs(&pair), NONE);
}
