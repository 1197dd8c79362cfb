//! A rotation that is cut between its own calls to Consul. The real chart peers only with TLS, which hides those
//! calls from the trap.

use crate::pair::{Side, with_pair};
use crate::peering::{assert_rotation_survives, patch_of};

#[test]
fn a_direct_rotation_that_is_killed_after_any_write_is_finished_by_the_next_run() {
    with_pair("cut-direct-", |pair| {
        pair.connect();
        pair.stack.stop_controllers(Side::East);
        pair.stack.stop_controllers(Side::West);
        let writes = [
            "POST /v1/peering/token".to_owned(),
            patch_of(pair.west, "secrets/issued"),
            patch_of(pair.west, "peeringacceptors/from-east/status"),
            patch_of(pair.east, "secrets/copied"),
            "POST /v1/peering/establish".to_owned(),
        ];
        assert_rotation_survives(pair, &writes);
    });
}
