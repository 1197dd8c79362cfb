//! An init Job that only repeats an error, and its run from Helm's record.

use serde_json::json;

use crate::support::{Chart, Consul, Namespace, User};

const RUNNING: &str = "acl/init-job-running";

#[test]
fn a_job_that_holds_an_old_token_is_not_waited_for_and_is_run_again_once_the_secret_is_repaired() {
    const OLD_TOKEN: &str = "0c5e0c5e-0000-4000-8000-000000000001";
    let namespace = Namespace::new("stuck-job");
    let consul = Consul::install_by_helm(&namespace, Chart::lone());
    let user = User::admin(&namespace);
    namespace.put_secret("consul-bootstrap-acl-token", "token", OLD_TOKEN);
    consul.release.as_ref().unwrap().fail(json!({}));

    let doctor = user.await_finding_with("", RUNNING, "ACL not found").exits(1);
    assert_eq!(doctor.root_causes(), ["acl/bootstrap-token-invalid"]);
    assert_eq!(doctor.finding(RUNNING)["repair"]["grade"], "manual");

    namespace.put_secret("consul-bootstrap-acl-token", "token", &consul.token);
    let doctor = user.await_finding("", RUNNING).says("it holds the token that it read at its start");
    assert_eq!(doctor.root_causes(), [RUNNING]);
    let repair = user
        .repairs_by_contract(&format!("-n stuck-job --only {RUNNING} --allow {RUNNING}"), || {
            json!(consul.tokens())
        })
        .exits(0);
    assert!(!repair.stderr.contains("Waiting for the ACL init job"), "{}", repair.stderr);
    assert_eq!(namespace.run("get job consul-server-acl-init consul-acl-init-aclctl --ignore-not-found"), "");
    assert!(!user.transcript().contains(OLD_TOKEN));
    consul.conclude(&user);
}
