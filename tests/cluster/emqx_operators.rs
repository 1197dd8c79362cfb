//! The built plugin against the EMQX operators that `tests/upstream --emqx` is given. Only the broker is a double.
#![allow(
    clippy::expect_used,
    clippy::indexing_slicing,
    clippy::panic,
    clippy::print_stderr,
    clippy::unwrap_used
)]

#[allow(dead_code, unused_imports, reason = "some helpers serve only the other suites")]
mod doubles;
#[allow(dead_code, unused_imports, reason = "some helpers serve only the other suites")]
mod support;

mod emqx {
    pub mod real_operator;
    pub mod scenarios;
}

/// Each scenario as a test under each operator, in a namespace that ends in the given word.
macro_rules! under_each_operator {
    ($($word:literal: $scenario:ident,)*) => {
        under_each_operator!(operator_2_2, "2.2", WorkloadsFirst, $($word: $scenario,)*);
        under_each_operator!(operator_2_3, "2.3", MapBeforePush, $($word: $scenario,)*);
    };
    ($module:ident, $release:literal, $order:ident, $($word:literal: $scenario:ident,)*) => {
        mod $module {
            use crate::doubles::emqx::Order;
            use crate::emqx::real_operator::RealOperator;

            $(#[test]
            fn $scenario() {
                let (operator, namespace) = RealOperator::install($release, Order::$order, $word);
                crate::emqx::scenarios::$scenario(&namespace, operator);
            })*
        }
    };
}

under_each_operator! {
    "deadlock": the_deadlock_is_foreseen_found_and_broken,
    "kill": a_kill_in_each_phase_loses_nothing,
    "large": a_kill_loses_nothing_of_a_config_too_large_for_the_journal,
    "others": nothing_that_others_write_is_overwritten,
    "moved": a_moved_mount_is_found_and_its_way_out_works,
    "crashed": a_set_that_never_came_up_is_retired_with_no_warning,
    "busy": a_rehearsal_outlives_a_write_by_someone_else,
    "first": a_first_config_is_pushed_unless_foreseen,
}
