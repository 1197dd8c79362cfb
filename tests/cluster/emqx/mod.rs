//! EMQX's config against its mounts, under the double of its operator. `emqx_operators.rs` has the real ones.

mod scenarios;

use scenarios::foreseen;

use crate::doubles::Brokers;
use crate::doubles::emqx::{ACCEPTED, Order};
use crate::support::{Namespace, User, wait_until};

#[test]
fn with_one_set_the_deadlock_is_foreseen_found_and_broken() {
    scenarios::the_deadlock_is_foreseen_found_and_broken(&Namespace::new("emqx-one-set"), Order::ConfigFirst);
}

#[test]
fn with_one_set_a_kill_in_each_phase_loses_nothing_even_of_a_config_too_large_for_the_journal() {
    scenarios::a_kill_loses_nothing_of_a_config_too_large_for_the_journal(
        &Namespace::new("emqx-kill-one"),
        Order::ConfigFirst,
    );
}

#[test]
fn with_two_sets_a_kill_in_each_phase_loses_nothing() {
    scenarios::a_kill_in_each_phase_loses_nothing(&Namespace::new("emqx-kill-two"), Order::WorkloadsFirst);
}

#[test]
fn neither_a_sync_tool_nor_an_edit_by_someone_else_is_overwritten() {
    scenarios::nothing_that_others_write_is_overwritten(&Namespace::new("emqx-others"), Order::ConfigFirst);
}

#[test]
fn the_mirror_image_is_found_and_its_way_out_works() {
    scenarios::a_moved_mount_is_found_and_its_way_out_works(
        &Namespace::new("emqx-mirror"),
        Order::WorkloadsFirst,
    );
}

#[test]
fn under_operator_2_3_a_moved_mount_is_found_and_its_way_out_works() {
    scenarios::a_moved_mount_is_found_and_its_way_out_works(
        &Namespace::new("emqx-moved"),
        Order::MapBeforePush,
    );
}

#[test]
fn a_set_that_never_came_up_is_retired_with_no_warning() {
    scenarios::a_set_that_never_came_up_is_retired_with_no_warning(
        &Namespace::new("emqx-crashed"),
        Order::WorkloadsFirst,
    );
}

#[test]
fn a_rehearsal_of_several_patches_outlives_a_write_by_someone_else() {
    scenarios::a_rehearsal_outlives_a_write_by_someone_else(&Namespace::new("emqx-busy"), Order::ConfigFirst);
}

#[test]
fn under_the_later_operator_2_3_a_first_config_is_not_pushed_as_foreseen() {
    scenarios::a_first_config_is_pushed_unless_foreseen(&Namespace::new("emqx-first"), Order::BaseBeforePush);
}

#[test]
fn under_the_later_operator_2_3_an_unpushed_config_a_stripped_port_and_the_deadlock_are_each_told() {
    let namespace = Namespace::new("emqx-2-3");
    let brokers = Brokers::start_empty(&namespace, Order::BaseBeforePush);
    let (user, plain) = (User::admin(&namespace), Brokers::config(None));
    let wanted = Brokers::config(Some(Brokers::ACL));
    let foreseen = |config: &str, folders: &[&str]| foreseen(&user, &brokers.manifests(config, folders));
    assert_eq!(foreseen(&plain, &[]), ["ordering/config-not-pushed mq manual"]);
    assert_eq!(foreseen(&wanted, &[Brokers::ACL]), [""; 0], "new pods would boot with it");

    // The order that the finding gives.
    brokers.apply_until_recorded("# no settings");
    assert_eq!(foreseen(&plain, &[]), [""; 0]);
    brokers.apply_until_recorded(&plain);
    assert_eq!(brokers.config_in(&brokers.pods()[0]), plain);

    namespace.apply(
        &brokers.manifests(&format!("{plain}mqtt.max_inflight = 8\ndashboard.listeners.http.bind = 80"), &[]),
    );
    wait_until("the rest of it", || {
        brokers.resource()["metadata"]["annotations"][ACCEPTED].as_str().unwrap().contains("max_inflight")
    });
    user.run("doctor --fail-on warning")
        .exits(1)
        .says("PartialConfigUpdate")
        .says("dashboard.listeners.http.bind");

    brokers.apply_until_recorded(&plain);
    brokers.stall(&wanted);
    user.run("doctor").exits(1).says("the ConfigMap names it already");
    scenarios::repair(&user, "ordering/config-ahead");
    brokers.assert_in_force(&wanted, Brokers::ACL);
    assert!(!user.transcript().contains(Brokers::PASSWORD));
}
